"""Precision, recall and F1 of label sets, counted once per window or dialogue."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import to_label_sets, to_matrix
from mieds.schemas.windows import Window

SCOPES = ("window", "dialogue")
# How many of a label's three parts each level compares.
LEVELS = {"category": 1, "item": 2, "full": 3}

Matrix = NDArray[np.bool_]


@dataclass(frozen=True)
class Answers:
    """Gold and predicted labels, with a row per window or dialogue."""

    gold: Matrix
    predicted: Matrix
    dialogue: NDArray[np.intp]  # each row's dialogue, numbered from 0


def at_level(matrix: Matrix, ontology: Ontology, level: str) -> Matrix:
    """Merge the columns that are the same at this level, which the ontology lists side by side."""
    keys = [label[: LEVELS[level]] for label in ontology.labels]
    starts = [column for column, key in enumerate(keys) if column == 0 or key != keys[column - 1]]
    return matrix if len(starts) == len(keys) else np.logical_or.reduceat(matrix, starts, axis=1)


def per_example(gold: Matrix, predicted: Matrix) -> NDArray[np.float64]:
    """Each row's precision, recall and F1. Two empty sets score 1; one empty set scores 0."""
    right, said, wanted = (np.count_nonzero(m, axis=1) for m in (gold & predicted, predicted, gold))
    scores = right[:, None] / np.maximum(np.stack([said, wanted, (said + wanted) / 2], axis=1), 0.5)
    scores[said + wanted == 0] = 1
    return np.asarray(scores, dtype=np.float64)


def answers(windows: Sequence[Window], chosen: Matrix, ontology: Ontology) -> dict[str, Answers]:
    """Line up the labelled windows with the predictions, at both scopes. Unlabelled windows take no part."""
    rows = [row for row, window in enumerate(windows) if window.labels is not None]
    numbers: dict[str, int] = {}
    dialogue = [numbers.setdefault(windows[row].dialogue_id, len(numbers)) for row in rows]
    members: list[list[int]] = [[] for _ in numbers]
    for position in sorted(range(len(rows)), key=lambda position: windows[rows[position]].window_index):
        members[dialogue[position]].append(position)

    def merged(matrix: Matrix) -> Matrix:
        label_sets = to_label_sets(matrix, ontology)
        return to_matrix([ontology.merge(label_sets[i] for i in group) for group in members], ontology)

    gold, predicted = to_matrix([windows[row].labels for row in rows], ontology), chosen[rows]
    return {
        "window": Answers(gold, predicted, np.array(dialogue, dtype=np.intp)),
        "dialogue": Answers(merged(gold), merged(predicted), np.arange(len(members))),
    }


def full_f1(windows: Sequence[Window], chosen: Matrix, ontology: Ontology) -> dict[str, float]:
    """The headline full-level F1 at each scope. At least one window must be labelled."""
    scoped = answers(windows, chosen, ontology)
    return {scope: float(per_example(a.gold, a.predicted)[:, 2].mean()) for scope, a in scoped.items()}
