"""Ranking windows by how much likelier one small correction would make their labels.

Three things speak: a model that did not see the dialogue, the text, and the neighbouring windows' labels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mieds.dataset.items import labelled_items, mentions
from mieds.schemas.dialogue import Label
from mieds.schemas.scores import Scores, to_matrix
from mieds.schemas.table import Kind, Table

_PLAUSIBLE = 0.02  # a model's probability from which an item is worth a look
_ENOUGH_TO_LEARN = 500  # plausible labels

Positions = NDArray[np.intp]


class Odds(NamedTuple):
    """Cells of the window-by-label matrix, in row order: every status of each given or plausible item."""

    rows: Positions
    columns: Positions
    log_odds: NDArray[np.float64]


class Evidence:
    """What speaks for each label in each window. Rows must be in dialogue and window order."""

    def __init__(self, table: Table, scores: Scores | None) -> None:
        ontology = table.ontology
        numbers = {key: number for number, key in enumerate(ontology.items)}
        self.item_of = np.array([numbers[label[:2]] for label in ontology.labels])
        self.item_starts = np.flatnonzero(np.diff(self.item_of, prepend=-1))
        self.labelled = table.rows["labels"].is_valid().to_numpy()
        self.given = to_matrix([window.labels for window in table.windows], ontology)
        self.items = labelled_items(table)
        self.named, self.newly_named = mentions(table)
        self.scores = scores
        self.has = {offset: self._has_neighbour(table, offset) for offset in (-2, -1, 1, 2)}

    def _has_neighbour(self, table: Table, offset: int) -> NDArray[np.bool_]:
        """For each window, whether the one `offset` windows on is there, is labelled and shares its text."""
        dialogue, index = table.dialogue_numbers(), table.rows["window_index"].to_numpy()
        other = np.clip(np.arange(len(table)) + offset, 0, len(table) - 1)
        there = self.labelled[other] & (dialogue[other] == dialogue) & (index[other] == index + offset)
        return np.asarray(there & (abs(offset) * table.step < len(table.windows[0].utterances)))

    def near(self, matrix: NDArray[Any], rows: Positions, columns: Positions, offset: int) -> NDArray[Any]:
        """The values `offset` windows on, or NaN where there is no such labelled window."""
        there = self.has[offset][rows]
        return np.where(there, matrix[rows + offset * there, columns], np.nan).astype(np.float32)

    def plausible(self) -> NDArray[np.bool_]:
        """The items of each window that something other than its own labels points to."""
        found = self.named.copy()
        found[1:] |= self.items[:-1] & self.has[-1][1:, None]
        found[:-1] |= self.items[1:] & self.has[1][:-1, None]
        if self.scores:
            found |= np.logical_or.reduceat(self.scores.probabilities > _PLAUSIBLE, self.item_starts, axis=1)
        return found


def estimate_odds(evidence: Evidence, seed: int) -> Odds:
    plausible = evidence.plausible() & evidence.labelled[:, None]
    rows, columns = np.nonzero((plausible | evidence.items)[:, evidence.item_of])
    expected = plausible[rows, evidence.item_of[columns]]
    # A label that nothing points to is as likely as such labels are in this table.
    surprises = evidence.given[rows, columns][~expected].sum()
    chances = evidence.labelled.sum() * len(evidence.item_of) - expected.sum()
    log_odds = np.full(len(rows), np.log((surprises + 1) / (chances + 1)))
    log_odds[expected] = _log_odds(evidence, rows[expected], columns[expected], seed)
    return Odds(rows, columns, log_odds)


def _log_odds(evidence: Evidence, rows: Positions, columns: Positions, seed: int) -> NDArray[Any]:
    """A rule of thumb, corrected by boosted trees that learn how far this table's neighbours agree."""
    items = evidence.item_of[columns]
    before, after = (evidence.near(evidence.given, rows, columns, offset) for offset in (-1, 1))
    neighbours = np.nan_to_num(before - 0.5) + np.nan_to_num(after - 0.5)
    if not evidence.scores:
        return np.asarray(5 * neighbours + evidence.named[rows, items] - 1)
    probabilities = evidence.scores.probabilities
    model = np.clip(probabilities[rows, columns], 1e-4, 1 - 1e-4)
    guess = 3 * neighbours + 0.5 * np.log(model / (1 - model))
    if len(rows) < _ENOUGH_TO_LEARN:
        return np.asarray(guess)
    item_probabilities = np.add.reduceat(probabilities, evidence.item_starts, axis=1)
    features = [before, after, guess, model, item_probabilities[rows, items]]
    features += [evidence.named[rows, items], evidence.newly_named[rows, items]]
    for offset in (-1, 1):
        features += [
            evidence.near(evidence.given, rows, columns, 2 * offset),
            evidence.near(evidence.items, rows, items, offset),
            evidence.near(evidence.named, rows, items, offset),
            evidence.near(probabilities, rows, columns, offset) - model,
            evidence.near(item_probabilities, rows, items, offset) - item_probabilities[rows, items],
        ]
    import lightgbm

    matrix = np.stack(features, axis=1).astype(np.float32)
    # Small trees with large leaves cannot learn single mistakes by heart.
    settings = {"objective": "binary", "num_leaves": 8, "min_data_in_leaf": 50, "lambda_l2": 5, "seed": seed}
    settings |= {"deterministic": True, "force_col_wise": True, "verbose": -1}
    data = lightgbm.Dataset(matrix, evidence.given[rows, columns], init_score=guess)
    return np.asarray(guess + lightgbm.train(settings, data, 80).predict(matrix, raw_score=True))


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
