"""The spreadsheet of disputes, in which a reviewer may write verdicts, and the record of those verdicts.

A verdict belongs to the text beside it, not to the unit's name, which may have changed since.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from mieds.annotate.adjudication.by_mention import Spot
from mieds.annotate.adjudication.vote import Decision, Vote
from mieds.annotate.agreement.judgements import NOTHING, Answer, Judgements
from mieds.annotate.labelstudio.campaign import LabelHistory
from mieds.core.errors import MiedsError
from mieds.core.reading import own_json
from mieds.core.tables import read_rows
from mieds.core.writing import relative_path, write_csv, write_json
from mieds.dataset.identity import identities
from mieds.schemas.dialogue import CHINESE_SPEAKERS, Dialogue, Label, Utterance

FORMAT_VERSION = 1

_COLUMNS = {"unit": ["unit_id"], "verdict": ["裁决"], "text": ["原文"]}
_SEPARATORS = re.compile(r"\s*[;；\n]\s*")
_SPOT = re.compile(r".*#(\d+):(\d+)-(\d+):([^#]*)", re.DOTALL)
_SPEAKER = re.compile(f"^({'|'.join(CHINESE_SPEAKERS.values())})：", re.MULTILINE)
_ANSWERS_SHOWN = 5
_CELL_CHARACTERS = 30_000  # Excel cuts a cell a little after this


class Dispute(NamedTuple):
    unit: str
    decision: Decision
    settled: str  # empty for a tie
    answers: Sequence[str]  # one for each side
    text: str | None  # a CSV's units have none


def list_disputes(
    judgements: Judgements, result: Vote, units: list[int], spots: Sequence[Spot]
) -> list[Dispute]:
    """The rows for these units, and for the disputed ones among these spots, ties first."""
    windows, listed = judgements.windows, []
    texts = [_transcript(w.turns) for w in windows.take(units).windows] if windows else [None] * len(units)
    for unit, text in zip(units, texts, strict=True):
        (answer, decision), given = result.rulings[unit], list(map(judgements.spell, result.disputes[unit]))
        settled = "" if answer is None else judgements.spell(answer)
        listed.append(Dispute(judgements.units[unit], decision, settled, given, text))
    for spot in (spot for spot in spots if spot.disputed):
        settled, *given = (str(m.label) if m else NOTHING for m in (spot.settled, *spot.sides))
        settled = "" if spot.decision == Decision.TIE else settled
        listed.append(Dispute(spot.name, spot.decision, settled, given, _spot_text(spot)))
    return sorted(listed, key=lambda dispute: dispute.decision != Decision.TIE)


def _transcript(turns: Iterable[Utterance]) -> str:
    return "\n".join(f"{CHINESE_SPEAKERS[speaker]}：{text}" for speaker, text in turns)


def _spot_text(spot: Spot) -> str:
    """The mention in brackets, with the utterance before it and the two after."""
    at, start, end = spot.shown[:3]
    turns = spot.dialogue.utterances
    speaker, text = turns[at]
    marked = Utterance(speaker, f"{text[:start]}【{text[start:end]}】{text[end:]}")
    return _transcript([*turns[max(at - 1, 0) : at], marked, *turns[at + 1 : at + 3]])


def write_sheet(output: Path, disputes: Sequence[Dispute]) -> Path | None:
    """List the disputes, if any, in the first sheet beside `output` that nobody has written verdicts in.

    Each distinct answer is shown, commonest first, and no annotator's name.
    """
    names = (f"{output.stem}-disputes{f'-{number}' if number > 1 else ''}.csv" for number in count(1))
    sheet = next(s for s in map(output.with_name, names) if not s.exists() or not _has_verdicts(s))
    tallies = [Counter(sorted(dispute.answers)).most_common(_ANSWERS_SHOWN) for dispute in disputes]
    width, with_text = max(map(len, tallies), default=2), any(d.text is not None for d in disputes)
    header = ["unit", "decision", "verdict", "settled on", "votes"]
    header += [*(f"answer {number + 1}" for number in range(width)), *["text"] * with_text]
    rows = []
    for (unit, decision, settled, _, text), tally in zip(disputes, tallies, strict=True):
        given = [answer for answer, _ in tally] + [""] * (width - len(tally))
        # Excel would read 2:1 as a time, and 2-1 as a date.
        votes = " to ".join(str(votes) for _, votes in tally)
        rows.append([unit, decision.value, "", settled, votes, *given, *[text] * with_text])
    if rows or sheet.exists():
        write_csv(sheet, header, rows)
    return sheet if rows else None


def _has_verdicts(sheet: Path) -> bool:
    return any(row["verdict"] for _, row in _rows(sheet))


def _rows(sheet: Path) -> Iterator[tuple[int, dict[str, str]]]:
    return read_rows(sheet, _COLUMNS, required=["unit", "verdict"])


class Verdict(NamedTuple):
    sheet: str  # its path from the output's folder
    line: int
    unit: str
    verdict: str  # empty once the reviewer has cleared it
    text: str  # for a CSV's unit, that file's name

    def labels(self, known: Mapping[str, object]) -> list[str]:
        if self.verdict in known:
            return [self.verdict]
        names = [name for name in _SEPARATORS.split(self.verdict) if name]
        return [] if self.verdict == NOTHING else names or [self.verdict]


@dataclass
class Verdicts:
    """What reviewers wrote in sheets, and what it settles."""

    all: Sequence[Verdict] = ()  # a later one overrules an earlier
    units: dict[int, list[Answer]] = field(default_factory=dict)
    spots: dict[str, Label | None] = field(default_factory=dict)
    undone: set[str] = field(default_factory=set)  # the dialogues in which one was cleared
    unplaced: int = 0


def read_verdicts(
    judgements: Judgements, spots: Sequence[Spot], source: str, named: Sequence[Path], output: Path | None
) -> Verdicts:
    """Those in the `named` sheets and those known to `output`. `source` is the judgements' file name."""
    beside = _sheets_beside(output) if output else []
    if not (named or (output and _record_of(output).exists()) or any(map(_has_verdicts, beside))):
        return Verdicts()
    windows = judgements.windows
    units = {unit: number for number, unit in enumerate(judgements.units)}
    labels = {label: number for number, label in enumerate(judgements.labels)}
    if windows is None:
        written, new = _written(named, output, dict.fromkeys(units, source), source)
        places = {v: [v.unit] if v.text == source and v.unit in units else [] for v in written}
    else:
        texts = {unit: _transcript(w.turns) for unit, w in zip(units, windows.windows, strict=True)}
        texts |= {spot.name: _spot_text(spot) for spot in spots}
        written, new = _written(named, output, texts, None)
        disputed = {judgements.units[unit] for unit in judgements.disputes()}
        disputed |= {spot.name for spot in spots if len({m and m.label for m in spot.marks}) > 1}
        places = _places(written, texts, disputed)
        # An item may have been renamed since.
        strange = {text for verdict in written for text in verdict.labels(labels)} - labels.keys()
        old = [Label(*text.split("/")) for text in strange if text.count("/") == 2]
        history = LabelHistory(windows.ontology, old)
        labels |= {str(label): labels[str(now)] for label in old for now in history.offered([label])}

    verdicts = Verdicts(written)
    # One that still has its own name goes last, and so wins over another that only has the same text.
    for verdict in sorted(written, key=lambda v: places[v] == [v.unit]):
        if verdict in new and verdict.unit not in places[verdict]:
            # Version 0.1 went by the name, and may have put it on another patient.
            verdicts.undone.add(verdict.unit.rpartition("#")[0])
        if not verdict.verdict:
            verdicts.undone.update(unit.rpartition("#")[0] for unit in places[verdict])
            continue
        line = f"{(output.parent if output else Path()) / verdict.sheet}, line {verdict.line}"
        unknown = [label for label in verdict.labels(labels) if label not in labels]
        if unknown and places[verdict] and verdict in new:
            raise MiedsError(
                f"{line}: {unknown[0]!r} is not a label. Copy one of the answers, or write labels such as "
                f"{next(iter(labels), NOTHING)} with ; between them, or {NOTHING}."
            )
        verdicts.unplaced += bool(unknown or not places[verdict])
        for unit in () if unknown else places[verdict]:
            answer = tuple(sorted({labels[label] for label in verdict.labels(labels)}))
            if len(answer) > 1 and (judgements.single_label or unit not in units):
                raise MiedsError(
                    f"{line}: every annotator gave one label, but the verdict has several. Keep one."
                )
            if unit in units:
                verdicts.units[units[unit]] = [answer]
            elif windows is not None:
                verdicts.spots[unit] = windows.ontology.labels[answer[0]] if answer else None
    return verdicts


def _written(
    named: Sequence[Path], output: Path | None, texts: Mapping[str, str], csv_name: str | None
) -> tuple[list[Verdict], set[Verdict]]:
    """Those on record for `output`, then those in the sheets that it knows, then in the `named` sheets.

    Also which of them are new, or in a named sheet. `texts` stands in where a sheet has no text.
    """
    folder = output.parent if output else Path()
    recorded = _read_record(output) if output else []
    held = {(v.sheet, v.unit, _plain(v.text)): v for v in recorded}
    sheets = dict.fromkeys((v.sheet for v in recorded if (folder / v.sheet).is_file()), False)
    sheets |= dict.fromkeys((sheet.name for sheet in _sheets_beside(output)), False) if output else {}
    for sheet in (relative_path(path, folder) for path in named):
        sheets.pop(sheet, None)
        sheets[sheet] = True
    new = set()
    for sheet, is_named in sheets.items():
        path, before = folder / sheet, {v.unit: v for v in recorded if v.sheet == sheet}
        found: dict[tuple[str, str], str] = {}
        for line, row in _rows(path):
            unit, verdict, text = row["unit"], row["verdict"], row.get("text") or csv_name
            if unit in before and before[unit].verdict == verdict and not row.get("text"):
                text = before[unit].text
            elif verdict and not row.get("text"):
                if csv_name and not is_named and not before:
                    raise MiedsError(
                        f"{path}: holds a reviewer's verdicts, which would be ignored. "
                        f"Add --verdicts {path}, or move the file if they no longer apply."
                    )
                if unit not in texts:
                    raise MiedsError(
                        f"{path}, line {line}: the annotations have no unit {unit!r}. If a spreadsheet "
                        "rewrote the name, type it again as text."
                    )
            read = Verdict(sheet, line, unit, verdict, (is_named and csv_name) or text or texts.get(unit, ""))
            key = sheet, unit, _plain(read.text)
            if verdict and found.setdefault(key[1:], verdict) != verdict:
                raise MiedsError(f"{path}, line {line}: a second, different verdict for {unit}. Keep one.")
            changed = verdict != (held[key].verdict if key in held else "")
            if (changed or is_named) if verdict else (changed and key[1:] not in found):
                held.pop(key, None)
                held[key] = read
                new.add(read)
        if is_named and not found and not before:
            raise MiedsError(
                f"{path}: the verdict column is empty. Copy the right answers into it, and save."
            )
    return list(held.values()), new


def _sheets_beside(output: Path) -> list[Path]:
    ours = re.compile(rf"{re.escape(output.stem)}-disputes(?:-(\d+))?\.csv")
    found = filter(None, (ours.fullmatch(path.name) for path in output.parent.glob("*-disputes*.csv")))
    return [output.with_name(name[0]) for name in sorted(found, key=lambda name: int(name[1] or 1))]


def _record_of(output: Path) -> Path:
    return output.with_name(f"{output.name}.verdicts.json")


def _read_record(output: Path) -> list[Verdict]:
    if not _record_of(output).exists():
        return []
    with own_json(_record_of(output), FORMAT_VERSION, "not a record of verdicts. Move it away.") as data:
        return [Verdict(**verdict) for verdict in data["verdicts"]]


def write_record(verdicts: Verdicts, output: Path) -> None:
    """Cleared verdicts go: they have undone their reviews by now."""
    if (standing := [v for v in verdicts.all if v.verdict]) or _record_of(output).exists():
        write_json(_record_of(output), {"version": FORMAT_VERSION, "verdicts": standing})


def _places(
    verdicts: Sequence[Verdict], texts: Mapping[str, str], disputed: set[str]
) -> dict[Verdict, list[str]]:
    """The units that show each verdict's text now. Among several, its own name or else the disputed ones."""
    by_text: dict[str, list[str]] = defaultdict(list)
    for unit, text in texts.items():
        by_text[_plain(text)].append(unit)
    found = {}
    for verdict in verdicts:
        alike = by_text.get(_plain(verdict.text), [])
        units = [unit for unit in alike if _same_place(unit, verdict.unit)]
        dialogue, _, place = verdict.unit.rpartition("#")
        units = [unit for unit in units if unit.rpartition("#")[0] == dialogue] or units
        units = [unit for unit in units if unit.rpartition("#")[2] == place] or units
        found[verdict] = units if len(units) == 1 else [unit for unit in units if unit in disputed]
    # The text may have been masked or cleaned further since.
    lost = [verdict for verdict in verdicts if not found[verdict] and verdict.unit in texts]
    digests = identities([_dialogue(text) for v in lost for text in (v.text, texts[v.unit])])
    return found | {v: [v.unit] for v, a, b in zip(lost, digests[::2], digests[1::2], strict=True) if a == b}


def _plain(text: str) -> str:
    """What is left of a cell whichever way it was saved. Excel writes ? for what GBK lacks."""
    text = text[:_CELL_CHARACTERS].encode("gbk", "ignore").decode("gbk")
    return re.sub(r"[\s?【】]", "", text.replace("_x000D_", ""))


def _same_place(unit: str, other: str) -> bool:
    """Whether both are windows, or mentions whose spans overlap."""
    one, two = _SPOT.fullmatch(unit), _SPOT.fullmatch(other)
    if not one or not two:
        return not one and not two
    return one[1] == two[1] and int(one[2]) < int(two[3]) and int(two[2]) < int(one[3])


def _dialogue(text: str) -> Dialogue:
    parts, speakers = _SPEAKER.split(text), {name: speaker for speaker, name in CHINESE_SPEAKERS.items()}
    return Dialogue("", tuple(map(Utterance, map(speakers.__getitem__, parts[1::2]), parts[2::2])))
