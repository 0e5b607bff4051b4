"""Corpora labelled by span, in and out, and another system's output laid over a table's dialogues.

A mention gives a window label only if the ontology has its label. So an unnamed span, or one whose status is
不标注, is kept and can be judged as a mention, but is in no window's labels and no patient's record.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa
from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from mieds.core.errors import MiedsError
from mieds.core.json_values import is_json
from mieds.core.progress import collector_paused
from mieds.core.reading import open_text
from mieds.core.writing import check_own_lines, check_suffix, write_json_lines
from mieds.dataset.clean.mask import mask_table
from mieds.dataset.identity import counterparts
from mieds.dataset.readers.json_records import SPAN_KEYS
from mieds.dataset.readers.span_files import SYMPTOM, UNSTATED, SpanReader, field_of, joined, json_values
from mieds.schemas.dialogue import Dialogue, Label, Mention
from mieds.schemas.ontology import STANDARD_ROLES, Category, Item, Ontology, Role
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import (
    WINDOW_KINDS,
    Source,
    TableResult,
    Usual,
    check_overwrite,
    destination,
    is_path,
    is_table,
    name_of,
    read_header,
    read_table,
    write_table,
)
from mieds.schemas.table import Kind, Table, check_shape
from mieds.text.mentions import read_matches
from mieds.text.terms import Match, Phrase, fold
from mieds.text.transcript import Transcript

NO_STATUS = ("", "不标注")  # general talk, or part of another thing's name

_ROLES = STANDARD_ROLES | {
    **dict.fromkeys(("positive", "present", "有"), Role.PATIENT_POSITIVE),
    **dict.fromkeys(("negative", "absent", "无"), Role.PATIENT_NEGATIVE),
    **dict.fromkeys(("其他", "不确定", "unknown", "unsure", "uncertain", "other"), Role.UNKNOWN),
}
_SAME_TEXT_PERCENT, _LIKE_TEXT_PERCENT, _LONG_TEXT = 90, 80, 200


@dataclass(frozen=True)
class ImportedSpans(TableResult):
    output: Path | None
    dialogues: int
    windows: int
    mentions: int
    notes: dict[str, int]  # what was masked, repaired or left out, and the mentions that give no label


@collector_paused()
def import_spans(
    source: str | Path,
    output: str | Path | None = Usual("labelled.parquet"),
    ontology: str | Path | Ontology | None = None,
    *,
    size: int | None = None,
    step: int | None = None,
    join: bool | None = None,
    mask: bool | None = None,
    speakers: Mapping[str, str] | None = None,
) -> ImportedSpans:
    """Turn CHIP-MDCFNPC, IMCS-21 or the lines of `export_spans` into a labelled table with mentions.

    What is not given is as in the table that this replaces. At first, the ontology is taken from the data,
    `size` is 5 and `step` 1, and messages are joined and masked.
    """
    path, reader = destination(output, source), SpanReader(speakers)
    chosen: dict[str, Any] = {"size": 5, "step": 1, "join": True, "clean": False, "mask": True}
    if path:
        check_overwrite(path, Kind.LABELLED, "import-spans")
    if path and is_table(path):
        earlier = read_header(path)
        chosen |= earlier.options["import-spans"]
        ontology = ontology or (earlier.ontology if chosen.get("ontology_given") else None)
    said = {"size": size, "step": step, "join": join, "mask": mask, "ontology_given": bool(ontology)}
    chosen |= {name: value for name, value in said.items() if value is not None}
    check_shape(chosen["size"], chosen["step"])
    dialogues, notes = reader.read(Path(source)), reader.notes
    if not any(dialogue.mentions for dialogue in dialogues):
        found = "".join(f" {what.capitalize()}: {count:,}." for what, count in (+notes).items())
        raise MiedsError(f"{source}: no message has a labelled span.{found} `mieds segment` reads the text.")
    dialogues = joined(dialogues) if chosen["join"] else dialogues
    if ontology:
        scheme = load_ontology(ontology)
        dialogues = _in_terms_of(scheme, dialogues, notes)
    elif not (scheme := extend_ontology(Ontology("spans", (), {}), _labels(dialogues))).categories:
        raise MiedsError(
            f"{source}: no span has both an item and a status. Name an ontology with --ontology."
        )
    dialogues = [_answered(dialogue, scheme) for dialogue in dialogues]
    table = Table.from_dialogues(dialogues, scheme, chosen["size"], chosen["step"], {"import-spans": chosen})
    table = table.with_columns(decision=pa.repeat("imported", len(table)))
    if chosen["mask"]:
        table = mask_table(table, details := Counter[str]())
        notes["personal details, masked"] = details.total()
    if path:
        write_table(table, path)
    labels = _labels(dialogues)
    notes["mentions kept, but in no label"] = sum(label not in scheme.label_index for label in labels)
    return ImportedSpans(path, len(dialogues), len(table), len(labels), dict(+notes), _made=table)


def _labels(dialogues: Iterable[Dialogue]) -> list[Label]:
    return [mention.label for dialogue in dialogues for mention in dialogue.mentions or ()]


def extend_ontology(ontology: Ontology, labels: Iterable[Label]) -> Ontology:
    """With whatever else the labels name."""
    categories = {category.name: category for category in ontology.categories}
    new = [label for label in dict.fromkeys(labels) if label.item and label.status not in NO_STATUS]
    roles = {label.status: role for label in new if (role := _ROLES.get(label.status.lower()))}
    for name in dict.fromkeys(label.category for label in new):
        own = [label for label in new if label.category == name]
        old = categories.get(name, Category(name, (), {}))
        items = sorted({label.item for label in own if label[:2] not in ontology.items})
        statuses = {label.status for label in own} - old.statuses.keys()
        ordered = sorted(statuses, key=lambda status: ([*Role, None].index(roles.get(status)), status))
        categories[name] = replace(
            old, items=(*old.items, *map(Item, items)), statuses={**old.statuses, **{s: s for s in ordered}}
        )
    return Ontology(ontology.name, tuple(categories.values()), roles | dict(ontology.roles))


def _in_terms_of(ontology: Ontology, dialogues: list[Dialogue], notes: Counter[str]) -> list[Dialogue]:
    """An item is found by its name or a synonym, and a status by its role. Other items become unnamed."""
    items = ontology.items.items()
    named = {fold(word): key for key, item in items for word in item.synonyms}
    named |= {fold(key[1]): key for key, _ in items}
    allowed = {category.name: category.statuses for category in ontology.categories}

    def fitted(m: Mention) -> Mention:
        key = m.label[:2]
        category, item = key if key in ontology.items else named.get(fold(m.item), (m.category, ""))
        statuses, role = allowed.get(category, {}), _ROLES.get(m.status.lower())
        alike = (s for s in statuses if role and m.status not in statuses and ontology.roles.get(s) == role)
        notes["items outside the ontology, kept unnamed"] += bool(m.item and not item)
        return m._replace(category=category, item=item, status=next(alike, m.status))

    return [replace(d, mentions=d.mentions and tuple(map(fitted, d.mentions))) for d in dialogues]


def _answered(dialogue: Dialogue, ontology: Ontology) -> Dialogue:
    """A question carries its answer's status, but not in a window that ends before the reply."""
    mentions, last = dialogue.mentions or (), len(dialogue.utterances) - 1
    if all(m.answer is None for m in mentions):
        return dialogue
    transcript, matches = Transcript.whole(dialogue), defaultdict[int, list[Match]](list)
    for m in mentions:
        matches[m.utterance].append(Match(m.start, m.end, Phrase(fold(dialogue.quote(m)), 0)))
    asked = {
        (said.turn, *said.match[:2]) for said in read_matches(transcript, matches) if said.reading.is_open
    }

    def answer(m: Mention) -> int | None:
        if m.answer is None or m.utterance < m.answer <= last:
            return m.answer
        settled = m.status not in NO_STATUS and ontology.roles.get(m.status) != Role.UNKNOWN
        reply = int(transcript.reply[m.utterance])
        return reply if settled and m[:3] in asked and reply <= last else None

    return replace(dialogue, mentions=tuple(m._replace(answer=answer(m)) for m in mentions))


@collector_paused()
def export_spans(source: Source, output: str | Path | None = None) -> list[dict[str, Any]]:
    """A record for each dialogue of a table with mentions, which `import_spans` reads back."""
    table = read_table(source, Kind.LABELLED, *WINDOW_KINDS)
    dialogues = table.dialogues()
    if all(dialogue.mentions is None for dialogue in dialogues):
        raise MiedsError(
            f"{name_of(source)}: has no mentions, which come from `mieds import-spans`, `mieds predict` or "
            "labelling by dialogue. For window labels, use `mieds export-mie`."
        )
    records = [_record(dialogue, table.ontology) for dialogue in dialogues]
    if output:
        check_suffix(Path(output), "spans are JSON Lines", ".jsonl", ".json")
        check_own_lines(Path(output), b'"messages":[{"speaker":"', "exported spans")
        check_own_lines(Path(output), b',"mentions":[', "exported spans")
        write_json_lines(Path(output), records)
    return records


def _record(dialogue: Dialogue, ontology: Ontology) -> dict[str, Any]:
    """A dialogue whose mentions are not known has no `mentions` keys."""
    messages: list[dict[str, Any]] = [turn._asdict() for turn in dialogue.utterances]
    if dialogue.mentions is not None:
        messages = [message | {"mentions": []} for message in messages]
        unstated = replace(dialogue, mentions=tuple(m._replace(answer=UNSTATED) for m in dialogue.mentions))
        for m, implied in zip(dialogue.mentions, _answered(unstated, ontology).mentions or (), strict=True):
            span = {"start": m.start, "end": m.end, **m.label._asdict()}
            span |= {"answer": m.answer} if m.answer != implied.answer else {}
            span |= {"probability": m.probability} if m.probability is not None else {}
            messages[m.utterance]["mentions"].append(span)
    return {"id": dialogue.id, "messages": messages}


@dataclass(frozen=True)
class SystemOutput:
    table: Table  # our windows of the dialogues that it covers; the ontology has what it invented too
    records: dict[str, tuple[Label, ...]] | None  # by our ids, if it gave records and not spans
    invented: Counter[Label]
    unmatched: int  # its dialogues that we lack
    unplaced: int  # its mentions or findings that have no place in our text


def is_system_output(source: object) -> bool:
    """Whether it is a file of spans or of records, as against a table, a model or raw consultations."""
    if not is_path(source) or not Path(source).is_file() or is_table(Path(source)):
        return False
    try:
        with open_text(Path(source)) as file:
            start = file.read(1_000_000)
    except MiedsError:
        return False
    return is_json(start) and any(f'"{key}"' in start for key in (*SPAN_KEYS, "findings"))


def read_system_output(path: str | Path, table: Source) -> SystemOutput:
    """Lay span lines, lines of `predict --records` or another table's mentions over this table's text."""
    ours, path = read_table(table, *WINDOW_KINDS), Path(path)
    dialogues = {dialogue.id: dialogue for dialogue in ours.dialogues()}
    first = None if is_table(path) else next(json_values(path), (0, None))[1]
    records: dict[str, tuple[Label, ...]] | None = None
    if isinstance(first, dict) and "findings" in first:
        matched = list(_records(path, dialogues))
        records = {own.id: tuple(dict.fromkeys(labels)) for own, labels in matched if own}
    else:
        matched = list(_spans(path, ours, dialogues))
    found = {own.id: own for own, _ in matched if own}
    if not found:
        raise MiedsError(
            f"{path}: none of its dialogues is in {name_of(table)}. Check that it is the right file."
        )
    given = [label for own, labels in matched if own for label in labels]
    ontology = extend_ontology(ours.ontology, given)
    mentions = {name: _answered(own, ontology).mentions or () for name, own in found.items()}
    windows = [w.showing(mentions[w.dialogue_id], ontology) for w in ours.of_dialogues(found).windows]
    return SystemOutput(
        Table.from_windows(Kind.LABELLED, windows, ontology, ours.options),
        records,
        Counter(x for x in given if x in ontology.label_index and x not in ours.ontology.label_index),
        sum(own is None for own, _ in matched),
        len(given) - sum(len(own.mentions or ()) for own, _ in matched if own),
    )


# Our dialogue with their mentions, if we have it, and all the labels that they gave it.
_Matched = tuple[Dialogue | None, list[Label]]


def _spans(path: Path, ours: Table, dialogues: Mapping[str, Dialogue]) -> Iterator[_Matched]:
    typed = read_table(path, *WINDOW_KINDS).dialogues() if is_table(path) else SpanReader().read(path)
    theirs = {d.id: d for d in joined(typed)} if typed else {}
    plain = Table.from_dialogues([replace(d, mentions=None) for d in theirs.values()], ours.ontology)
    names = counterparts(ours, plain) if theirs else {}
    for name in dialogues.keys() & theirs.keys() - names.keys():
        # A language model may mistype its text, and cleaning may take a good part of a long one.
        one, other = _whole(dialogues[name]), _whole(theirs[name])
        if fuzz.ratio(one, other) >= (_SAME_TEXT_PERCENT if len(one) < _LONG_TEXT else _LIKE_TEXT_PERCENT):
            names[name] = name
    for ours_name, name in names.items():
        yield move_mentions(theirs[name], dialogues[ours_name]), _labels([theirs[name]])
    yield from [(None, [])] * len(theirs.keys() - names.values())


def _whole(dialogue: Dialogue) -> str:
    return "\n".join(text for _, text in dialogue.utterances)


def move_mentions(theirs: Dialogue, ours: Dialogue) -> Dialogue:
    """Their mentions on our text, which may be cleaned, masked or joined otherwise."""
    if theirs.utterances == ours.utterances:
        return replace(ours, mentions=theirs.mentions or ())
    places: dict[int, int] = {}
    for a, b, size in Indel.opcodes(_whole(theirs), _whole(ours)).as_matching_blocks():
        places.update(zip(range(a, a + size), range(b, b + size), strict=True))
    old, new = (list(accumulate((len(t) + 1 for _, t in d.utterances), initial=0)) for d in (theirs, ours))
    mentions = []
    for m in theirs.mentions or ():
        kept = [
            places[at] for at in range(old[m.utterance] + m.start, old[m.utterance] + m.end) if at in places
        ]
        if 2 * len(kept) >= m.end - m.start and kept[-1] - kept[0] < 2 * (m.end - m.start):
            utterance = bisect_right(new, kept[0]) - 1
            start, end = kept[0] - new[utterance], min(kept[-1] + 1, new[utterance + 1] - 1) - new[utterance]
            mentions.append(Mention(utterance, start, end, *m.label, UNSTATED, m.probability))
    return replace(ours, mentions=tuple(mentions))


def _records(path: Path, dialogues: Mapping[str, Dialogue]) -> Iterator[_Matched]:
    """A record holds no whole dialogue, so it is known by what its findings quote, with its id or without."""
    holders = defaultdict[str, set[str]](set)
    for dialogue in dialogues.values():
        for _, text in dialogue.utterances:
            holders[text].add(dialogue.id)
    for line, record in json_values(path):
        findings = record.get("findings") if isinstance(record, dict) else None
        if not isinstance(findings, list) or not all(isinstance(finding, dict) for finding in findings):
            raise MiedsError(
                f'{path}, line {line}: not a record. Write {{"id": ..., "findings": [{{"category", "item", '
                '"status", "text"}]}.'
            )
        quotes = [quote for finding in findings if (quote := field_of(finding, "quote"))]
        ours = dialogues.get(str(record.get("id")))
        if not ours or 2 * sum(_quoted(quote, ours) is not None for quote in quotes) < len(quotes):
            sharing = set.intersection(*(holders[quote] for quote in quotes)) if quotes else set()
            ours = dialogues[sharing.pop()] if len(sharing) == 1 else None
        labels = [
            Label(field_of(f, "category") or SYMPTOM, field_of(f, "item"), field_of(f, "status"))
            for f in findings
        ]
        if ours:
            placed = filter(None, (_placed(*pair, ours) for pair in zip(findings, labels, strict=True)))
            ours = replace(ours, mentions=tuple(sorted(placed, key=lambda mention: mention[:6])))
        yield ours, labels


def _quoted(quote: str, dialogue: Dialogue, first: Sequence[int] = ()) -> int | None:
    """The utterance that holds the quotation, trying some first."""
    texts = [text for _, text in dialogue.utterances]
    order = [*first, *range(len(texts))]
    exact = (at for at in order if quote in texts[at])
    alike = (at for at in order if fuzz.ratio(quote, texts[at]) >= _LIKE_TEXT_PERCENT)
    return next(exact, next(alike, None))


def _placed(finding: Mapping[str, Any], label: Label, dialogue: Dialogue) -> Mention | None:
    """Its span if it gives one, or else its item's name, or else all that it quotes."""
    quote, stated = field_of(finding, "quote"), finding.get("utterance")
    first = [stated] if type(stated) is int and 0 <= stated < len(dialogue.utterances) else []
    if (utterance := _quoted(quote or label.item, dialogue, first)) is None:
        return None
    text, (start, end) = dialogue.utterances[utterance].text, map(finding.get, ("start", "end"))
    if not (quote == text and type(start) is int and type(end) is int and 0 <= start < end <= len(text)):
        within = quote if quote and quote in text else text
        words = label.item if label.item and label.item in within else within
        start = text.index(within) + within.index(words)
        end = start + len(words)
    probability = finding.get("probability")
    return Mention(
        utterance, start, end, *label, UNSTATED, probability if type(probability) is float else None
    )
