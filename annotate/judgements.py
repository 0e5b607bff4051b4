"""Who gave which answer for which unit: the one long table behind agreement and adjudication."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mieds.schemas.table import Table

Numbers = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]

# A set of labels, as their positions in `Judgements.labels`, in rising order.
Answer = tuple[int, ...]
NOTHING = "(nothing)"


@dataclass(frozen=True, eq=False)
class Judgements:
    """The annotations of windows, or of a CSV's units. An annotator has at most one for each unit."""

    units: Sequence[str]
    annotators: Sequence[str]  # sorted
    labels: Sequence[str]
    answers: Sequence[Answer]  # the distinct ones; the first is always the empty set

    # One entry per annotation.
    unit: Numbers
    annotator: Numbers
    answer: Numbers
    suggested: Mask
    suggestion_kept: Mask
    seconds: Floats

    dialogue: Numbers  # one entry per unit
    reviews: Mapping[int, Sequence[Answer]]  # reviewers' decisions, by unit
    left_out: Mapping[str, int]  # rows that are not annotations, by reason
    windows: Table | None = None  # a row per unit; a CSV has no text

    @cached_property
    def marks(self) -> csr_array:
        """A row per annotation, with a 1 in the column of each of its labels."""
        return indicator(self.answers, len(self.labels))[self.answer]

    @cached_property
    def single_label(self) -> bool:
        return self.windows is None and all(len(answer) <= 1 for answer in self.answers)

    def heads(self, among: Mask | None = None) -> Numbers:
        """How many annotations each unit has."""
        return np.bincount(self.unit if among is None else self.unit[among], minlength=len(self.units))

    def shared(self, among: Mask) -> Numbers:
        """The positions of those annotations that have another, also among them, for the same unit."""
        return np.flatnonzero(among & (self.heads(among)[self.unit] > 1))

    def of_units(self, units: Iterable[int], among: Mask | None = None) -> dict[int, list[int]]:
        """The positions of each of these units' annotations."""
        found: dict[int, list[int]] = {unit: [] for unit in units}
        rows = np.flatnonzero(np.isin(self.unit, list(found)) & (True if among is None else among))
        for row, unit in zip(rows.tolist(), self.unit[rows].tolist(), strict=True):
            found[unit].append(row)
        return found

    def names(self, labels: Iterable[int]) -> list[str]:
        return [self.labels[label] for label in labels]

    def spell(self, answer: Answer) -> str:
        return "; ".join(self.names(answer)) or NOTHING


def number_answers(label_sets: Iterable[Iterable[int]]) -> tuple[list[Answer], Numbers]:
    """The distinct sets, starting with the empty one, and the position there of each set given."""
    seen: dict[Answer, int] = {(): 0}
    numbers = [seen.setdefault(tuple(sorted(set(labels))), len(seen)) for labels in label_sets]
    return list(seen), np.array(numbers, np.intp)


def indicator(answers: Sequence[Answer], columns: int) -> csr_array:
    ends = np.cumsum([0, *map(len, answers)])
    positions = np.fromiter(chain.from_iterable(answers), np.intp)
    return csr_array((np.ones(len(positions)), positions, ends), (len(answers), columns))


def tally(rows: Numbers, columns: Numbers, shape: tuple[int, int], values: Floats | None = None) -> csr_array:
    """How often each (row, column) occurs or, with `values`, what those add up to."""
    if shape[0] * shape[1] < 4 * len(rows):  # counting in place is several times quicker than sorting
        cells = np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1])
        return csr_array(cells.reshape(shape), dtype=np.float64)
    return csr_array((np.ones(len(rows)) if values is None else values, (rows, columns)), shape)


def one_hot(columns: Numbers, width: int) -> csr_array:
    return csr_array((np.ones(len(columns)), columns, np.arange(len(columns) + 1)), (len(columns), width))
