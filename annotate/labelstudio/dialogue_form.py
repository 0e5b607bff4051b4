"""The form that shows a whole dialogue, and mentions as the `result` that it gives back.

A mention is two entries of a result that share an id: its item and its status. Their offsets count code
points in one text, which has a line for each utterance.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, cycle, groupby
from typing import Any

from mieds.annotate.labelstudio.campaign import Campaign
from mieds.annotate.labelstudio.forms import (
    NOTHING,
    Answer,
    Result,
    entries,
    entry,
    project_settings,
    read_paragraphs,
    says_nothing,
    to_paragraphs,
)
from mieds.schemas.dialogue import CHINESE_SPEAKERS, DOCTOR, Dialogue, Label, Mention, Utterance
from mieds.schemas.ontology import Ontology, Role

ITEM, STATUS = "item", "status"
DOUBTFUL = 0.6  # a suggestion that is less probable stands out

# In a review, a mention's status may also be one of these.
UNDECIDED = "待定"
SIDES = {f"回答{key}": key for key in "QWERT"}

Dispute = Sequence[Mention | None]  # what each side made of one place; None if it marked nothing there

# An item is a line of synonyms to search through, and under it this one choice, which shows its bare name.
_LEAF = "·"
_LEAD_IN = len("患者：")
# These would break a line, or be dropped by the browser and shift what follows.
_UNSHOWN = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029]")
_COLOURS = dict(zip(Role, ("#2e7d32", "#c62828", "#1565c0", "#8e24aa", "#757575"), strict=True))
_SPARE_COLOURS = ("#00838f", "#9e9d24", "#6d4c41", "#d81b60", "#3949ab")


def dialogue_settings(campaign: Campaign, review: bool) -> dict[str, str]:
    ontology = campaign.ontology
    # Categories that word their statuses alike share a number, by which the style shows the right words.
    wordings = list(dict.fromkeys(tuple(category.statuses.items()) for category in ontology.categories))
    words = {
        status: " / ".join(dict.fromkeys(meaning for each in wordings for s, meaning in each if s == status))
        for status in ontology.statuses
    }
    roles, spare = ontology.roles, cycle(_SPARE_COLOURS)
    return project_settings(
        campaign,
        review,
        "dialogue.xml",
        colours={status: _COLOURS[roles[status]] if status in roles else next(spare) for status in words},
        wordings=[dict(wording) for wording in wordings],
        shown={s: w if [*words.values()].count(w) == 1 else f"{w}（{s}）" for s, w in words.items()},
        sides=SIDES,
        undecided=UNDECIDED,
        leaf=_LEAF,
    )


def task_data(dialogue: Dialogue, progress: tuple[int, int] | None = None) -> dict[str, Any]:
    """What a task shows. `progress` is its number, from 1, among those that one person is given at once."""
    return {
        "dialogue_id": dialogue.id,
        "dialogue": to_paragraphs(dialogue.utterances),
        "text": _shown_text(dialogue),
        "progress": f"本批第 {progress[0]} 段，之后还有 {progress[1] - progress[0]} 段" if progress else "",
    }


def read_dialogue(data: Mapping[str, Any]) -> Dialogue:
    """The dialogue of a task's `data`."""
    return Dialogue(str(data["dialogue_id"]), tuple(map(Utterance, *read_paragraphs(data["dialogue"]))))


def _shown_text(dialogue: Dialogue) -> str:
    """The patient speaks on odd lines and the doctor on even ones: a style sheet can tell no other way."""
    lines: list[str] = []
    for speaker, text in dialogue.utterances:
        if len(lines) % 2 != (speaker == DOCTOR):
            lines.append("")
        lines.append(_UNSHOWN.sub(" ", f"{CHINESE_SPEAKERS[speaker]}：{text}"))
    return "\n".join(lines)


def _starts(dialogue: Dialogue) -> list[int]:
    """Where each utterance begins in the shown text."""
    lines = _shown_text(dialogue).split("\n")
    offsets = accumulate((len(line) + 1 for line in lines), initial=_LEAD_IN)
    return [offset for offset, line in zip(offsets, lines, strict=False) if line]


def to_result(dialogue: Dialogue, mentions: Iterable[Mention], ontology: Ontology) -> Result:
    """What the form submits with those of the mentions that it offers; with none, "nothing here"."""
    return _marks(dialogue, mentions, ontology) or [entry(NOTHING, "text", "choices", ["none"])]


def _marks(dialogue: Dialogue, mentions: Iterable[Mention], ontology: Ontology) -> Result:
    starts, result = _starts(dialogue), []
    for number, mention in enumerate(m for m in mentions if m.label in ontology.label_index):
        doubtful = mention.probability is not None and mention.probability < DOUBTFUL
        # The id ends up in the mark's class, where the form's style finds it.
        result += _mark(f"{'doubt' if doubtful else 'mark'}{number}", dialogue, starts, mention)
    return result


def _mark(name: str, dialogue: Dialogue, starts: Sequence[int], mention: Mention) -> Result:
    """The text shows the first entry's words, and takes its colour from the status."""
    start = starts[mention.utterance]
    span = {"start": start + mention.start, "end": start + mention.end, "text": dialogue.quote(mention)}
    return [
        {"id": name, **entry(ITEM, "text", "taxonomy", [[mention.category, mention.item, _LEAF]], **span)},
        {"id": name, **entry(STATUS, "text", "labels", [mention.status], **span)},
    ]


def review_form(
    dialogue: Dialogue, settled: Iterable[Mention], disputes: Iterable[Dispute], note: str, ontology: Ontology
) -> tuple[dict[str, Any], Result]:
    """A review task's data and prefilled result, in which only the disputed places are left to decide."""
    places = sorted(filter(any, map(_distinct, disputes)), key=lambda sides: _first(sides)[:3])
    starts, lines = _starts(dialogue), [note] if note else []
    result: Result = []
    for number, sides in enumerate(places):
        undecided = _first(sides)._replace(status=UNDECIDED)
        # With the status first, the text says that it is undecided, and the form can insist on a decision.
        result += reversed(_mark(f"dispute{number}", dialogue, starts, undecided))
        lines.append(f"{number + 1}“{dialogue.quote(undecided)}”")
        lines += [
            f"　{key} {_in_words(side, ontology)}" for key, side in zip(SIDES.values(), sides, strict=False)
        ]
    result += _marks(dialogue, (m._replace(probability=None) for m in settled), ontology)
    stored = [[side and list(side[:7]) for side in sides] for sides in places]
    data = task_data(dialogue) | {"answers": "\n".join(lines), "note": note, "disputes": stored}
    return data, result or to_result(dialogue, (), ontology)


def _distinct(sides: Dispute) -> list[Mention | None]:
    """Each answer once. They are sorted, so that their order does not give a name away."""
    answers = {side.label: side for side in sorted(filter(None, sides), key=lambda side: side[:6])}
    return [*(answers[label] for label in sorted(answers)), *[None] * (None in sides)][: len(SIDES)]


def _first(sides: Dispute) -> Mention:
    return next(filter(None, sides))


def _in_words(side: Mention | None, ontology: Ontology) -> str:
    if side is None:
        return "不标"
    meanings = (c.statuses.get(side.status) for c in ontology.categories if c.name == side.category)
    return f"{side.item} {next(meanings, None) or side.status}"


def read_mentions(
    result: object, dialogue: Dialogue, ontology: Ontology, data: Mapping[str, Any] | None = None
) -> Answer:
    """What was marked, with the labels not yet checked against the ontology. A review needs its `data`."""
    disputes = [[side and Mention(*side) for side in sides] for sides in (data or {}).get("disputes") or ()]
    starts, marks = _starts(dialogue), _paired(entries(result))
    mentions, problems = [], []
    for name, mark in marks:
        try:
            if mention := _mention(name, mark, dialogue, starts, disputes):
                mentions.append(mention)
        except ValueError as problem:
            problems.append(str(problem))
    if not marks and not says_nothing(entries(result)):
        problems.append('nothing is marked, and "nothing here" is not ticked')
    ordered = with_answers(dialogue, sorted({m[:6]: m for m in mentions}.values()), ontology)
    return Answer(tuple(dict.fromkeys(m.label for m in ordered)), next(iter(problems), None), ordered)


def _paired(result: Result) -> list[tuple[str, dict[str, Any]]]:
    """Each mark's id, and its two values as one."""
    marks: dict[tuple[str, str, int], dict[str, Any]] = {}
    seen: Counter[tuple[str, str, str]] = Counter()
    for each in result:
        if (control := each.get("from_name")) in (ITEM, STATUS):
            # The flat exports drop the ids, but keep the order.
            key = str(each.get("id") or ""), repr((each["value"].get("start"), each["value"].get("end")))
            seen[*key, control] += 1
            marks.setdefault((*key, seen[*key, control]), {}).update(each["value"])
    return [(key[0], mark) for key, mark in marks.items()]


def _mention(
    name: str, mark: Mapping[str, Any], dialogue: Dialogue, starts: Sequence[int], disputes: Sequence[Dispute]
) -> Mention | None:
    """None where a reviewer sided with somebody who marked nothing."""
    place = _place(mark, dialogue, starts)
    what = f"the mark on {dialogue.utterances[place[0]].text[place[1] : place[2]][:20]!r}"
    match mark.get("labels"):
        case [str(status)] if status in SIDES and disputes:
            # The id tells two disputes at one place apart, and survives a change of the span.
            named = [sides for number, sides in enumerate(disputes) if name == f"dispute{number}"]
            found = named or [sides for sides in disputes if _first(sides)[:3] == place]
            if len(found) != 1 or (side := list(SIDES).index(status)) >= len(found[0]):
                raise ValueError(f"{what} takes an answer that nobody gave")
            return found[0][side]
        case [str(status)] if status != UNDECIDED or not disputes:
            pass
        case _:
            raise ValueError(f"{what} has no status")
    match mark.get("taxonomy"):
        case [[str(category), str(item), *_]]:
            return Mention(*place, *Label(category, item, status))
        case [_, _, *_]:
            raise ValueError(f"{what} has several items")
    raise ValueError(f"{what} has no item")


def _place(mark: Mapping[str, Any], dialogue: Dialogue, starts: Sequence[int]) -> tuple[int, int, int]:
    """A drag that overshoots is cut to the utterance that holds most of it."""
    start, end = mark.get("start"), mark.get("end")
    places = []
    if isinstance(start, int) and isinstance(end, int):
        for position in range(max(bisect_right(starts, start) - 1, 0), bisect_right(starts, end)):
            length = len(dialogue.utterances[position].text)
            places.append((position, max(start - starts[position], 0), min(end - starts[position], length)))
    best = max(places, key=lambda place: place[2] - place[1], default=(0, 0, 0))
    if best[2] <= best[1]:
        raise ValueError("a mark lies outside what was said")
    return best


def with_answers(dialogue: Dialogue, mentions: Sequence[Mention], ontology: Ontology) -> tuple[Mention, ...]:
    """Ordered mentions, in which a question that was given a status names the utterance that answered it."""
    from mieds.text.reading import read_terms
    from mieds.text.stance import Term
    from mieds.text.transcript import Transcript

    transcript, answered = Transcript.whole(dialogue), []
    for turn, own in ((turn, list(group)) for turn, group in groupby(mentions, lambda m: m.utterance)):
        reply = int(transcript.reply[turn])
        settled = [m.answer is None and m.status != ontology.unknown(m.category) for m in own]
        if reply < len(transcript.turns) and any(settled):
            terms = [Term(m.start, m.end, transcript.texts[turn][m.start : m.end], m.category) for m in own]
            read = zip(own, settled, read_terms(transcript.scan(turn), terms), strict=True)
            own = [m._replace(answer=reply) if is_settled and r.is_open else m for m, is_settled, r in read]
        answered += own
    return tuple(answered)
