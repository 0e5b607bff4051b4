"""Precision, recall and F1, counted once per window or dialogue, with their intervals and paired tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mieds.core.bootstrap import Interval, interval, resampled_sums, sum_by_group
from mieds.schemas.dialogue import Label, Window
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import to_label_sets, to_matrix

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
    if len(starts) == len(keys):
        return matrix
    rows, columns = np.nonzero(matrix)
    merged = np.zeros((len(matrix), len(starts)), np.bool_)
    merged[rows, np.searchsorted(starts, columns, "right") - 1] = True
    return merged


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


def record_answers(scoped: Answers, records: Sequence[Sequence[Label]], ontology: Ontology) -> Answers:
    """The dialogue scope, with each dialogue's record as it was given and not merged from windows."""
    allowed = [[label for label in record if label in ontology.label_index] for record in records]
    return replace(scoped, predicted=to_matrix(allowed, ontology))


def full_f1(windows: Sequence[Window], chosen: Matrix, ontology: Ontology) -> dict[str, float]:
    """The headline full-level F1 at each scope. At least one window must be labelled."""
    scoped = answers(windows, chosen, ontology)
    return {scope: float(per_example(a.gold, a.predicted)[:, 2].mean()) for scope, a in scoped.items()}


@dataclass(frozen=True)
class Rates:
    precision: float | None
    recall: float | None
    f1: float | None

    @classmethod
    def from_counts(cls, right: float, predicted: float, gold: float) -> Self:
        return cls(_ratio(right, predicted), _ratio(right, gold), _ratio(2 * right, predicted + gold))


@dataclass(frozen=True)
class LevelScore:
    """The mean over windows or dialogues, as the paper reports it, with the pooled figures beside it."""

    precision: float
    recall: float
    f1: float
    ci: Interval | None  # of f1; None with one dialogue
    micro: Rates
    macro: Rates


@dataclass(frozen=True)
class PartScore:
    """Pooled full-level figures over the windows, for one item, status or label."""

    name: str
    gold: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class Difference:
    f1: float
    other_f1: float
    difference: float
    ci: Interval | None
    p_value: float


def level_scores(answers: Answers, ontology: Ontology, resamples: int, seed: int) -> dict[str, LevelScore]:
    scores = {}
    for level in LEVELS:
        gold, predicted = (at_level(m, ontology, level) for m in (answers.gold, answers.predicted))
        examples = per_example(gold, predicted)
        counts = _column_counts(Answers(gold, predicted, answers.dialogue))
        precision, recall, f1 = examples.mean(axis=0).tolist()
        ci = _interval_of_mean(examples[:, 2], answers.dialogue, resamples, seed)
        micro = Rates.from_counts(*counts.sum(axis=0).tolist())
        scores[level] = LevelScore(precision, recall, f1, ci, micro, _macro(counts))
    return scores


def part_scores(answers: Answers, names: Sequence[str]) -> list[PartScore]:
    """Pool the labels that share a name, given one name per label. Parts that never occur are left out."""
    totals: dict[str, NDArray[np.int64]] = {}
    for name, counts in zip(names, _column_counts(answers), strict=True):
        totals[name] = totals.get(name, 0) + counts
    parts = [
        PartScore(name, int(c[2]), int(c[1]), **vars(Rates.from_counts(*c.tolist())))
        for name, c in totals.items()
        if c.any()
    ]
    return sorted(parts, key=lambda part: -part.gold)


def paired_difference(first: Answers, other: Answers, resamples: int, seed: int) -> Difference:
    """How much better `first` is in full-level F1, with a permutation test that swaps whole dialogues."""
    f1, other_f1 = (per_example(a.gold, a.predicted)[:, 2] for a in (first, other))
    gaps = np.bincount(first.dialogue, weights=f1 - other_f1)
    random = np.random.default_rng(seed)
    swapped = np.array([random.choice([-1.0, 1.0], len(gaps)) @ gaps for _ in range(resamples)])
    as_large = np.count_nonzero(np.abs(swapped) >= abs(gaps.sum()) - 1e-9)
    return Difference(
        float(f1.mean()),
        float(other_f1.mean()),
        float(f1.mean() - other_f1.mean()),
        _interval_of_mean(f1 - other_f1, first.dialogue, resamples, seed),
        (int(as_large) + 1) / (resamples + 1),
    )


def _interval_of_mean(
    values: NDArray[np.float64], dialogue: NDArray[np.intp], resamples: int, seed: int
) -> Interval | None:
    per_dialogue = sum_by_group(np.stack([values, np.ones_like(values)], axis=1), dialogue)
    if len(per_dialogue) < 2:
        return None
    sums = resampled_sums(per_dialogue, resamples, seed)
    return interval(sums[:, 0] / sums[:, 1])


def _column_counts(answers: Answers) -> NDArray[np.int64]:
    """Right, predicted and gold counts, with a row per column of the answers."""
    matrices = (answers.gold & answers.predicted, answers.predicted, answers.gold)
    return np.stack([np.count_nonzero(matrix, axis=0) for matrix in matrices], axis=1)


def _macro(counts: NDArray[np.int64]) -> Rates:
    """The mean over the candidates in gold or predictions; a rate with nothing to divide by counts as 0."""
    rates = [Rates.from_counts(*row) for row in counts[counts.any(axis=1)].tolist()]
    columns = ([r.precision for r in rates], [r.recall for r in rates], [r.f1 for r in rates])
    return Rates(*(_ratio(sum(filter(None, column)), len(rates)) for column in columns))


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
