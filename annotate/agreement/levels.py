"""The levels at which annotators are compared, all put in one form: marks in columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack

from mieds.annotate.agreement.judgements import Judgements, Numbers, number_answers, one_hot
from mieds.core.errors import MiedsError
from mieds.schemas.ontology import Ontology

MOST_COMPARISONS = 20_000_000
_NEARLY_ALWAYS, _ENOUGH_TO_TELL = 0.8, 30  # a share of the answers, and their number


@dataclass(frozen=True, eq=False)
class Panel:
    """Who judged what: an entry per rating. Every case has two ratings or more."""

    case: Numbers
    annotator: Numbers
    dialogue: Numbers

    @cached_property
    def heads(self) -> Numbers:
        """How many ratings each rating's case has."""
        return np.bincount(self.case)[self.case]

    @cached_property
    def comparisons(self) -> tuple[Numbers, Numbers]:
        """Every two ratings of one case, with the annotators in alphabetical order."""
        if (count := int((self.heads - 1).sum()) // 2) > MOST_COMPARISONS:
            raise MiedsError(
                f"These annotations make {count:,} comparisons of two answers; the limit is "
                f"{MOST_COMPARISONS:,}. Measure agreement on a sample of the units or annotators."
            )
        order = np.lexsort((self.annotator, self.case))
        later = np.searchsorted(self.case[order], self.case[order], "right") - np.arange(len(order)) - 1
        first = np.repeat(np.arange(len(order)), later)
        step = np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later) + 1
        return order[first], order[first + step]

    def take(self, rows: Numbers) -> "Panel":
        return Panel(self.case[rows], self.annotator[rows], self.dialogue[rows])


@dataclass(frozen=True, eq=False)
class Ratings:
    """Annotations seen at one level, with a row of `marks` per rating.

    At a yes-or-no level each column is a question of its own. At the others the columns are classes, of which
    a rating marks exactly one, and column 0 is the empty set.
    """

    panel: Panel
    marks: csr_array
    yes_or_no: bool

    @property
    def questions(self) -> int:
        return int(self.marks.shape[1]) if self.yes_or_no else 1

    def positive(self, marks: csr_array) -> csr_array:
        """The columns that say that something is there."""
        return marks if self.yes_or_no else marks[:, 1:]

    def kinds(self, columns: Numbers) -> Numbers:
        """What chance is reckoned on. All yes-or-no questions are pooled, so every yes is of one kind."""
        return np.zeros_like(columns) if self.yes_or_no else columns

    def of_rows(self, rows: Numbers) -> Self:
        return replace(self, panel=self.panel.take(rows), marks=self.marks[rows])


def _rarer_answers(full: Ratings) -> Ratings:
    """Where a label is nearly always given, its absence is the mark.

    Chance is reckoned on all labels pooled, so it would not expect people to agree on that one.
    """
    height = full.marks.shape[0]
    usual = (full.marks.sum(axis=0) >= _NEARLY_ALWAYS * height) & (height >= _ENOUGH_TO_TELL)
    if not usual.any():
        return full
    absent = csr_array(1 - full.marks[:, usual].toarray())
    return replace(full, marks=hstack([full.marks[:, ~usual], absent], format="csr"))


@dataclass(frozen=True, eq=False)
class Levels:
    """Some annotations, every one of a shared unit, at each level and for each category and item."""

    judgements: Judgements
    rows: Numbers

    @cached_property
    def ontology(self) -> Ontology | None:
        return None if self.judgements.windows is None else self.judgements.windows.ontology

    @cached_property
    def panel(self) -> Panel:
        unit = self.judgements.unit[self.rows]
        return Panel(unit, self.judgements.annotator[self.rows], self.judgements.dialogue[unit])

    @cached_property
    def full(self) -> Ratings:
        return Ratings(self.panel, self.judgements.marks[self.rows], yes_or_no=True)

    @cached_property
    def whole(self) -> dict[str, Ratings]:
        full = self.full
        exact = self._classes(self.judgements.answer[self.rows], len(self.judgements.answers))
        if self.ontology is None:
            return {"full": exact if self.judgements.single_label else _rarer_answers(full), "exact": exact}
        return {
            "category": self._merged(full, self._category_of_label),
            "item": self._merged(full, self._item_of_label),
            "full": full,
            "status": self._statuses[0],
            "exact": exact,
        }

    def by_category(self) -> Iterator[tuple[str, dict[str, Ratings]]]:
        for number, category in enumerate(self.ontology.categories if self.ontology else ()):
            inside = self._category_of_label == number
            labels = set(np.flatnonzero(inside).tolist())
            parts, part = number_answers(labels.intersection(answer) for answer in self.judgements.answers)
            exact = self._classes(part[self.judgements.answer[self.rows]], len(parts))
            whether = self._columns("category", np.array([number]))
            yield category.name, {"category": whether, **self._within(np.flatnonzero(inside)), "exact": exact}

    def by_item(self) -> Iterator[tuple[str | None, str, dict[str, Ratings]]]:
        """Each item with its category or, for a CSV, each label."""
        if self.ontology is None:
            for number, label in enumerate(self.judgements.labels):
                yield None, label, {"full": self._columns("full", np.array([number]))}
        else:
            for number, (category, item) in enumerate(self.ontology.items):
                yield category, item, self._within(np.flatnonzero(self._item_of_label == number))

    def confusable(self) -> tuple[Ratings, Sequence[str]]:
        """The classes that annotators choose between, with their names: status sets, or a CSV's answers."""
        if self.ontology is None:
            return self.whole["exact"], list(map(self.judgements.spell, self.judgements.answers))
        return self._statuses[0], self._statuses[2]

    def _classes(self, chosen: Numbers, count: int) -> Ratings:
        return Ratings(self.panel, one_hot(chosen, count), yes_or_no=False)

    def _merged(self, full: Ratings, column_of_label: Numbers) -> Ratings:
        merged = full.marks @ one_hot(column_of_label, column_of_label.max() + 1)
        return replace(full, marks=merged.sign())

    def _columns(self, level: str, columns: Numbers) -> Ratings:
        return replace(self.full, marks=self._by_column[level][:, columns])

    def _within(self, labels: Numbers) -> dict[str, Ratings]:
        items = np.unique(self._item_of_label[labels])
        status, item, _ = self._statuses
        return {
            "item": self._columns("item", items),
            "full": self._columns("full", labels),
            # The ontology lists a category's items side by side.
            "status": status.of_rows(np.flatnonzero((item >= items[0]) & (item <= items[-1]))),
        }

    @cached_property
    def _by_column(self) -> dict[str, csr_array]:
        levels = self.whole | {"full": self.full}
        return {level: ratings.marks.tocsc() for level, ratings in levels.items() if ratings.yes_or_no}

    def _numbered_by(self, parts: int) -> Numbers:
        """For each label, the number of its category (1 part) or of its item (2 parts)."""
        assert self.ontology is not None
        seen: dict[tuple[str, ...], int] = {}
        return np.array(
            [seen.setdefault(label[:parts], len(seen)) for label in self.ontology.labels], np.intp
        )

    @cached_property
    def _category_of_label(self) -> Numbers:
        return self._numbered_by(1)

    @cached_property
    def _item_of_label(self) -> Numbers:
        return self._numbered_by(2)

    @cached_property
    def _statuses(self) -> tuple[Ratings, Numbers, list[str]]:
        """The status sets of items that two annotators or more marked, their items, and the sets' names."""
        assert self.ontology is not None
        items = len(self.ontology.items)
        rating, label = self.judgements.marks[self.rows].nonzero()
        marked, owner = np.unique(rating * np.intp(items) + self._item_of_label[label], return_inverse=True)
        rating, item = np.divmod(marked, items)
        cases = self.panel.case[rating] * items + item
        _, case, heads = np.unique(cases, return_inverse=True, return_counts=True)

        # A set is a sum of powers of two, in Python's integers, which hold any number of statuses.
        statuses = self.ontology.statuses
        bit = np.array([1 << statuses.index(each.status) for each in self.ontology.labels], object)
        sums = np.zeros(len(marked), object)
        np.add.at(sums, owner, bit[label])
        sets = {bits: number for number, bits in enumerate(sorted({0, *sums}))}
        names = ["+".join(name for i, name in enumerate(statuses) if bits >> i & 1) for bits in sets]

        chosen = np.fromiter(map(sets.__getitem__, sums), np.intp)
        ratings = Ratings(replace(self.panel.take(rating), case=case), one_hot(chosen, len(sets)), False)
        shared = np.flatnonzero(heads[case] > 1)
        return ratings.of_rows(shared), item[shared], names
