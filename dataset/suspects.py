"""Ranking windows by how much likelier one small correction would make their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mieds.dataset.label_odds import Evidence, Odds, estimate_odds
from mieds.schemas.columns import Kind
from mieds.schemas.scores import Scores
from mieds.schemas.table import Table
from mieds.schemas.windows import Label

LIKELY = 0.1  # the score from which a window is worth a person's time
MOST_LISTED = 20_000  # unless more than that are likely

# The assumed chance, per window, of each kind of slip: a label added, dropped or given another status.
_SLIP_RATE = 0.01
_ADDABLE = 100  # the labels among which one that is added by mistake is drawn
_NONE = -1


@dataclass(frozen=True)
class Suspect:
    dialogue_id: str
    window_index: int
    score: float  # from 0 to 1; higher is worse
    remove: Label | None  # the likeliest correction: one label to remove, one to add, or both
    add: Label | None
    reasons: list[str]

    def corrected(self, labels: Sequence[Label]) -> list[Label]:
        return [label for label in labels if label != self.remove] + ([self.add] if self.add else [])


class _Corrections(NamedTuple):
    rows: NDArray[np.intp]
    remove: NDArray[np.intp]  # a label's column, or _NONE
    add: NDArray[np.intp]
    odds: NDArray[np.float64]


def find_suspects(
    table: Table, scores: Scores | None = None, seed: int = 0, most: int = MOST_LISTED
) -> list[Suspect]:
    """Suspect windows, worst first. Rows must be in dialogue and window order.

    `scores` are a model's, from folds that left each dialogue out; without them only the text and the
    neighbouring windows speak. The list ends at `most` windows, or after the last likely one.
    """
    evidence = Evidence(table, scores)
    corrections = _corrections(evidence, estimate_odds(evidence, seed))
    order = np.argsort(-corrections.odds, kind="stable")
    best_of_each_row = order[np.sort(np.unique(corrections.rows[order], return_index=True)[1])]
    labels = table.ontology.labels
    settled = _reviewed_rows(table)
    suspects: list[Suspect] = []
    for row, old, new, odds in zip(*(part[best_of_each_row].tolist() for part in corrections), strict=True):
        score = round(odds / (1 + odds), 6)
        if score < LIKELY and len(suspects) >= most:
            break
        if row in settled:
            continue
        changed = [column for column in (old, new) if column != _NONE]
        if reasons := [why for column in changed for why in _reasons(evidence, row, column, labels[column])]:
            remove, add = (None if column == _NONE else labels[column] for column in (old, new))
            dialogue_id, index = table.windows[row].key
            suspects.append(Suspect(dialogue_id, index, score, remove, add, reasons))
    return suspects


def _reviewed_rows(table: Table) -> set[int]:
    """A reviewer's decision is final."""
    decisions = table.column("decision") if table.kind == Kind.LABELLED else []
    return {row for row, decision in enumerate(decisions) if decision == "review"}


def _corrections(evidence: Evidence, cells: Odds) -> _Corrections:
    """Every one-step correction, with the odds of its result times the chance of that very slip."""
    rows, columns, log_odds = cells
    given, items = evidence.given[rows, columns], evidence.item_of[columns]
    held = evidence.given.sum(axis=1)[rows]
    statuses = np.bincount(evidence.item_of)
    present, absent = np.flatnonzero(given), np.flatnonzero(~given)
    # An item's statuses stand side by side, so its other cells lie within a few places.
    reach = np.arange(1 - statuses.max(), statuses.max())
    old, new = np.repeat(present, len(reach)), np.clip(present[:, None] + reach, 0, len(rows) - 1).ravel()
    swaps = (rows[old] == rows[new]) & (items[old] == items[new]) & ~given[new]
    old, new = old[swaps], new[swaps]
    odds = [
        np.exp(-log_odds[present]) / _ADDABLE,
        np.exp(log_odds[absent]) / (held[absent] + 1),
        np.exp(log_odds[new] - log_odds[old]) / (held[old] * (statuses[items[old]] - 1)),
    ]
    return _Corrections(
        rows[np.concatenate([present, absent, old])],
        np.concatenate([columns[present], np.full(len(absent), _NONE), columns[old]]),
        np.concatenate([np.full(len(present), _NONE), columns[absent], columns[new]]),
        np.concatenate(odds) * _SLIP_RATE,
    )


def _reasons(evidence: Evidence, row: int, column: int, label: Label) -> Iterator[str]:
    given, name = evidence.given[row, column], f"{label.item}/{label.status}"
    if evidence.scores and (evidence.scores.probabilities[row, column] >= 0.5) != given:
        chance = evidence.scores.probabilities[row, column]
        yield f"the model {'doubts' if given else 'expects'} {name} (probability {chance:.2f})"
    item = evidence.item_of[column]
    if given and not evidence.named[row, item]:
        yield f"the text has no listed word for {label.item}"
    if evidence.named[row, item] and not evidence.items[row, item]:
        yield f"the text names {label.item}, but no label does"
    known = [evidence.given[row + offset, column] for offset in (-1, 1) if evidence.has[offset][row]]
    if known and all(side != given for side in known):
        where = "the windows on both sides" if len(known) == 2 else "the neighbouring window"
        yield f"{name} flickers: it is {'absent from' if given else 'present in'} {where}"
