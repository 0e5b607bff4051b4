"""The odds of each label in each window, from everything but that window's own labels.

Three things speak: a model that did not see the dialogue, the text, and the neighbouring windows' labels.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mieds.dataset.item_matrices import dialogue_numbers, labelled_items, mentions
from mieds.schemas.scores import Scores, to_matrix
from mieds.schemas.table import Table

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
        dialogue, index = dialogue_numbers(table), table.rows["window_index"].to_numpy()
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
