"""Ranking runs of labels, and single windows, by how much likelier one correction would make them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from mieds.core.language import gettext
from mieds.dataset.auditing.evidence import (
    Evidence,
    Floats,
    Readings,
    Runs,
    status_chances,
    window_odds,
)
from mieds.schemas.dialogue import Label, Mention
from mieds.schemas.scores import Scores, logit
from mieds.schemas.table import Kind, Table
from mieds.text.mentions import Said
from mieds.text.transcript import Indices

LIKELY = 0.1  # the score from which a suspect is worth a person's time
MOST_LISTED = 30_000  # unless more than that are likely
_FEWEST_WEIGHED = 2000

# What each kind of mistake weighs against the others. A model is too sure of itself about missed runs.
_WRONG_STATUS, _MISSED, _INVENTED = 0.05, 0.001, 0.0005  # through a run
_CHANGED, _DROPPED, _ADDED = 0.001, 0.01, 0.00003  # in one window
_NONE = -1
_QUOTED = 30  # characters


class Reason(NamedTuple):
    text: str  # in English, which is its key in the translations
    values: Mapping[str, object]


@dataclass(frozen=True)
class Suspect:
    dialogue_id: str
    window_index: int  # the first of the windows that the correction changes
    score: float  # from 0 to 1; higher is worse
    remove: Label | None  # the likeliest correction: one label to remove, one to add, or both
    add: Label | None
    reasons: list[str]
    last_window_index: int
    mentions: tuple[Mention, ...]  # where mentions are known: those that give the label, or the one to add
    _reasons: list[Reason] = field(repr=False, compare=False)

    @property
    def label(self) -> Label:
        """The label that is in question."""
        return next(filter(None, (self.remove, self.add)))

    @property
    def window_indexes(self) -> range:
        return range(self.window_index, self.last_window_index + 1)

    def corrected(self, labels: Sequence[Label]) -> list[Label]:
        return [label for label in dict.fromkeys([*labels, self.add]) if label and label != self.remove]

    def dispute(self, mention: Mention) -> tuple[Mention, Mention | None]:
        """One of its mentions, and what may be right in its place."""
        return mention, mention._replace(status=self.add.status) if self.add and self.remove else None

    def translated_reasons(self) -> list[str]:
        return [gettext(text) % values for text, values in self._reasons]


class _Corrections(NamedTuple):
    first: Indices  # a row
    last: Indices
    remove: Indices  # a label's column, or _NONE
    add: Indices
    odds: Floats  # of the result, times the chance of that very mistake


def find_suspects(table: Table, scores: Scores | None = None, most: int = MOST_LISTED) -> list[Suspect]:
    """Suspects, worst first. Rows must be in dialogue and window order.

    `scores` are a model's, from folds that left each dialogue out; without them the reader stands in.
    The list has every likely suspect, and goes on to at most `most`, or one for every three windows.
    """
    evidence = Evidence(table, scores)
    readings = None if scores else evidence.read(evidence.dialogue)
    kinds = [_slips(evidence), *_wrong_runs(evidence, readings), *_missed_runs(evidence)]
    found = _Corrections(*map(np.concatenate, zip(*kinds, strict=True)))
    readings = readings or evidence.read(evidence.dialogue[found.first[found.odds >= LIKELY]])
    weighed = max(min(most, max(len(table) // 3, _FEWEST_WEIGHED)), np.count_nonzero(found.odds >= LIKELY))
    order = np.argsort(-found.odds, kind="stable")[:weighed]
    # A reviewer's decision is final.
    decisions = table.column("decision") if table.kind == Kind.LABELLED else []
    reviewed = {row for row, decision in enumerate(decisions) if decision == "review"}
    taken, suspects = set[tuple[int, int]](), []
    for first, last, old, new, odds in zip(*(part[order].tolist() for part in found), strict=True):
        rows, changed = range(first, last + 1), [column for column in (old, new) if column != _NONE]
        # One mistake, one suspect: other corrections of the same label in the same windows say nothing new.
        is_open = reviewed.isdisjoint(rows) and taken.isdisjoint(product(rows, changed[:1]))
        if is_open and (suspect := _suspect(evidence, readings, rows, old, new, odds)):
            taken.update(product(rows, changed))
            suspects.append(suspect)
    return suspects


def _suspect(
    evidence: Evidence, readings: Readings, rows: range, old: int, new: int, odds: float
) -> Suspect | None:
    """None for a correction that has no reason to give, or no words to mark where mentions are known."""
    labels, windows, first = evidence.table.ontology.labels, evidence.table.windows, rows[0]
    remove, add = (None if column == _NONE else labels[column] for column in (old, new))
    mentions: tuple[Mention, ...] = ()
    if evidence.from_mentions[first]:
        if remove:
            mentions = _mentions_behind(evidence, first, remove)
        else:
            mentions = _mention_to_add(evidence, readings, first, labels[new])
        if not mentions:
            return None
    reasons = list(_reasons(evidence, readings, rows, [column for column in (old, new) if column != _NONE]))
    if remove and add and not reasons:
        reasons = [Reason("the dialogue's other labels point to %(label)s", _named(add))]
    if not reasons:
        return None
    (name, start), end = windows[first].key, windows[rows[-1]].window_index
    said = [text % values for text, values in reasons]
    return Suspect(name, start, round(odds / (1 + odds), 6), remove, add, said, end, mentions, reasons)


def _named(label: Label) -> dict[str, object]:
    return {"label": f"{label.item}/{label.status}"}


def _mentions_behind(evidence: Evidence, row: int, label: Label) -> tuple[Mention, ...]:
    """The newest of the window's mentions that give the label."""
    window = evidence.table.windows[row]
    own = [m for m in window.mentions or () if m.label == label and (m.answer or 0) <= (window.position or 0)]
    newest = max((m.answer or m.utterance for m in own), default=0)
    return tuple(m for m in own if (m.answer or m.utterance) == newest)


def _mention_to_add(evidence: Evidence, readings: Readings, row: int, label: Label) -> tuple[Mention, ...]:
    """The window's last listed word for the item, unless it is marked as something else."""
    item = int(evidence.item_of[evidence.table.ontology.label_index[label]])
    spans = [
        (int(readings.transcript.depth[s.turn]), *s.match[:2]) for s, _ in readings.of_run(row, row, item)
    ]
    marked = {(m.utterance, at) for m in evidence.table.windows[row].mentions or () for at in range(*m[1:3])}
    free = [(turn, a, b) for turn, a, b in spans if marked.isdisjoint((turn, at) for at in range(a, b))]
    return tuple(Mention(*span, *label) for span in free[-1:])


def _wrong_runs(evidence: Evidence, readings: Readings | None) -> Iterator[_Corrections]:
    """Runs with the wrong status, and runs of an item that nobody spoke of."""
    first, last, column = runs = evidence.labelled_runs()
    if not len(first):
        return
    items = evidence.item_of[column]
    columns, chances = evidence.columns[items], status_chances(evidence, runs, readings)
    own, others = columns == column[:, None], (columns >= 0).sum(axis=1) - 1
    rivals = chances * ~own * (columns >= 0)
    odds = _WRONG_STATUS * rivals.sum(axis=1) / (chances[own] + 1e-6) / np.maximum(others, 1)
    likeliest = columns[np.arange(len(first)), rivals.argmax(axis=1)]
    yield _Corrections(*(part[others > 0] for part in (first, last, column, likeliest, odds)))
    if evidence.scores:
        present = runs.mean(evidence.item_probabilities, items[:, None])[:, 0]
        odds = _INVENTED * np.exp(-logit(present, 0.02))
        yield _Corrections(first, last, column, np.full(len(first), _NONE), odds)


def _missed_runs(evidence: Evidence) -> Iterator[_Corrections]:
    if not evidence.scores:
        return
    missed = (evidence.item_probabilities > 0.5) & ~evidence.items & evidence.labelled[:, None]
    first, last, items = runs = Runs.of(missed, evidence.has[-1])
    if len(first):
        columns = evidence.columns[items]
        chances = runs.mean(evidence.scores.probabilities, columns) * (columns >= 0)
        likeliest = columns[np.arange(len(first)), chances.argmax(axis=1)]
        odds = _MISSED * np.exp(logit(chances.sum(axis=1), 0.01))
        yield _Corrections(first, last, np.full(len(first), _NONE), likeliest, odds)


def _slips(evidence: Evidence) -> _Corrections:
    rows, columns, log_odds = window_odds(evidence)
    given, items = evidence.given[rows, columns], evidence.item_of[columns]
    statuses = np.bincount(evidence.item_of)
    present, absent = np.flatnonzero(given), np.flatnonzero(~given)
    # An item's statuses stand side by side, so its other cells lie within a few places.
    reach = np.arange(1 - statuses.max(), statuses.max())
    old, new = np.repeat(present, len(reach)), np.clip(present[:, None] + reach, 0, len(rows) - 1).ravel()
    swaps = (rows[old] == rows[new]) & (items[old] == items[new]) & ~given[new]
    old, new = old[swaps], new[swaps]
    odds = [
        _ADDED * np.exp(-log_odds[present]),
        _DROPPED * np.exp(log_odds[absent]),
        _CHANGED * np.exp(log_odds[new] - log_odds[old]) / (statuses[items[old]] - 1),
    ]
    changed = rows[np.concatenate([present, absent, old])]
    return _Corrections(
        changed,
        changed,
        np.concatenate([columns[present], np.full(len(absent), _NONE), columns[old]]),
        np.concatenate([np.full(len(present), _NONE), columns[absent], columns[new]]),
        np.concatenate(odds),
    )


def _reasons(evidence: Evidence, readings: Readings, rows: range, changed: Sequence[int]) -> Iterator[Reason]:
    labels, first, last = evidence.table.ontology.labels, rows[0], rows[-1]
    item, span = int(evidence.item_of[changed[0]]), slice(first, last + 1)
    values = {"item": labels[changed[0]].item}
    read = readings.of_run(first, last, item)
    for column in changed:
        given, label = evidence.given[first, column], labels[column]
        named = _named(label)
        if not given and (said := next((said for said, status in read if status == label.status), None)):
            yield Reason("“%(words)s” reads as %(label)s", named | {"words": _quotation(readings, said)})
        if evidence.scores:
            chance = float(evidence.scores.probabilities[span, column].sum()) / len(rows)
            if given != (chance >= 0.5):
                yield Reason(_DOUBTED if given else _EXPECTED, named | {"chance": chance})
        sides = ((first, -1), (last, 1)) if first == last or not given else ()
        known = [evidence.given[row + offset, column] for row, offset in sides if evidence.has[offset][row]]
        if known and all(side != given for side in known):
            yield Reason(_FLICKERS[bool(given), len(known)], named)
    if evidence.given[first, changed[0]] and not evidence.named[span, item].any():
        yield Reason("the text has no listed word for %(item)s", values)
    if evidence.named[first, item] and not evidence.items[first, item]:
        yield Reason("the text names %(item)s, but no label does", values)


_DOUBTED = "the model doubts %(label)s (probability %(chance).2f)"
_EXPECTED = "the model expects %(label)s (probability %(chance).2f)"
_FLICKERS = {
    (True, 1): "%(label)s flickers: it is absent from the neighbouring window",
    (True, 2): "%(label)s flickers: it is absent from the windows on both sides",
    (False, 1): "%(label)s flickers: it is present in the neighbouring window",
    (False, 2): "%(label)s flickers: it is present in the windows on both sides",
}


def _quotation(readings: Readings, said: Said) -> str:
    """The term with the cues that the reader went by, and those of its answer."""
    transcript = readings.transcript

    def stretch(turn: int, spans: Sequence[tuple[int, int]]) -> str:
        text = transcript.turns[turn].text
        text = text[min(start for start, _ in spans) : max(end for _, end in spans)] if spans else text
        return text if len(text) <= _QUOTED else f"{text[: _QUOTED // 2]}…{text[-_QUOTED // 2 :]}"

    words = stretch(said.turn, [said.match[:2], *(cue[:2] for cue in said.reading.cues)])
    if said.answer:
        words += " → " + stretch(int(transcript.reply[said.turn]), [cue[:2] for cue in said.answer.cues])
    return words
