"""Agreement beyond chance among any number of annotators.

Cohen's, Conger's and Fleiss' kappa and Krippendorff's alpha are one formula, `beyond_chance`. They differ in
how much each rating weighs, and in whom chance is allowed to pair it with.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mieds.annotate.bootstrap import Bootstrap, intervals
from mieds.annotate.judgements import Floats, Numbers
from mieds.annotate.levels import Panel, Ratings
from mieds.core.resampling import Interval

NEVER_MARKED = "nobody marked it"
NOT_COMPARED = "no two annotators marked it in the same place"
NO_VARIATION = "every answer is the same, so chance alone explains the agreement"


@dataclass(frozen=True, slots=True)
class Figure:
    """Agreement at one level. Whatever is undefined is None, and `undefined` says why kappa is."""

    kappa: float | None
    ci: Interval | None
    support: int  # the cases that anyone marked, or at `status` and `exact`, all the cases compared
    raw_agreement: float | None
    positive_agreement: float | None
    undefined: str | None


@dataclass(frozen=True)
class Estimate:
    value: float | None
    ci: Interval | None


def beyond_chance(marked: Floats, matched: Floats, by_chance: Floats) -> Floats:
    """Of the marks that chance would leave unmatched by another annotator, the share that was matched."""
    room = marked - by_chance
    # Rounding can leave a trace of room where there is none.
    return np.divide(matched - by_chance, room, out=np.full_like(room, np.nan), where=room > 1e-10 * marked)


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def defined(value: float) -> float | None:
    return None if value != value else float(value)


def figure(
    kappa: float, ci: Interval | None, support: int, raw: float | None, positive: float | None
) -> Figure:
    reason = NO_VARIATION if support else NOT_COMPARED if raw is None else NEVER_MARKED
    return Figure(defined(kappa), ci, support, raw, positive, reason if kappa != kappa else None)


class Coefficients:
    """Works out coefficients on one set of resamples."""

    def __init__(self, bootstrap: Bootstrap) -> None:
        self._bootstrap = bootstrap
        self._workloads: dict[Panel, tuple[Floats, Floats]] = {}  # most items share one panel

    def kappa(self, ratings: Ratings) -> Figure:
        """Conger's kappa, which for two annotators is Cohen's.

        Every comparison of two ratings weighs the same. Chance pairs ratings of different annotators, so each
        keeps their own habits.
        """
        marks = _Marks(ratings, self._bootstrap)
        weight, panel = marks.heads - 1.0, ratings.panel
        size, own_size = self._workload(panel)
        kind_of_annotator = marks.kind * (panel.annotator.max(initial=0) + 1) + panel.annotator[marks.rating]
        alike = marks.squares(marks.kind, weight) - marks.squares(kind_of_annotator, weight)
        samples = marks.coefficient(weight, alike * size, (size**2 - own_size) * ratings.questions)

        unmatched = (weight - marks.matches).sum()
        compared = size[0, 0] * ratings.questions
        # One annotator's unmatched yes is also another's unmatched no.
        raw = ratio(compared - unmatched * (2 if ratings.yes_or_no else 1), compared)
        counted = np.full(len(weight), ratings.yes_or_no) | (marks.column > 0)
        positive = ratio(marks.matches[counted].sum(), weight[counted].sum())
        support = round((1 / (marks.matches + 1 if ratings.yes_or_no else marks.heads)).sum())
        return figure(samples[0, 0], marks.estimate(samples).ci, support, raw, positive)

    def fleiss_and_alpha(self, ratings: Ratings) -> tuple[Estimate, Estimate]:
        """Fleiss' kappa and Krippendorff's nominal alpha.

        For Fleiss every case weighs the same, and chance pairs any two ratings. For Krippendorff every rating
        weighs the same, and chance never pairs a rating with itself.
        """
        marks, panel = _Marks(ratings, self._bootstrap), ratings.panel
        share, ones = 1 / marks.heads, np.ones(len(marks.heads))
        cases = self._bootstrap.total(panel.dialogue, ratings.questions / panel.heads)
        fleiss = marks.coefficient(share, marks.squares(marks.kind, share), cases)
        size = self._bootstrap.total(panel.dialogue, np.full(len(panel.heads), float(ratings.questions)))
        alpha = marks.coefficient(ones, marks.squares(marks.kind, ones) - marks.total(ones), size - 1)
        return marks.estimate(fleiss), marks.estimate(alpha)

    def _workload(self, panel: Panel) -> tuple[Floats, Floats]:
        """The comparisons that each annotator takes part in: their sum, and the sum of their squares."""
        if panel not in self._workloads:
            people = panel.annotator.max(initial=0) + 1
            each = self._bootstrap.sums(panel.annotator, panel.dialogue, people, panel.heads - 1.0)
            self._workloads[panel] = each.sum(0, keepdims=True), (each**2).sum(0, keepdims=True)
        return self._workloads[panel]


class _Marks:
    """Arrays with an entry per mark. Nothing here grows with the questions that nobody marked."""

    def __init__(self, ratings: Ratings, bootstrap: Bootstrap) -> None:
        self._ratings, self._bootstrap = ratings, bootstrap
        self.rating, self.column = (np.asarray(part, np.intp) for part in ratings.marks.nonzero())
        self.kind = ratings.kinds(self.column)
        self.heads = ratings.panel.heads[self.rating]
        self.dialogue = ratings.panel.dialogue[self.rating]

    @cached_property
    def matches(self) -> Floats:
        """How many other annotators made the same mark."""
        cells = self._ratings.panel.case[self.rating] * self._ratings.marks.shape[1] + self.column
        _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
        return np.asarray(counts[cell] - 1.0)

    def total(self, weight: Floats) -> Floats:
        return self._bootstrap.total(self.dialogue, weight)

    def squares(self, keys: Numbers, weight: Floats) -> Floats:
        """The weight of the marks that share a key, squared, and added up over the keys."""
        distinct, row = np.unique(keys, return_inverse=True)
        counts = self._bootstrap.counts(row, self.dialogue, len(distinct), weight)
        return self._bootstrap.products(counts, counts, np.zeros_like(distinct), 1)

    def coefficient(self, weight: Floats, alike: Floats, possible: Floats) -> Floats:
        """`alike / possible` is the weight of the marks that chance would match."""
        by_chance = np.divide(alike, possible, out=np.full_like(alike, np.nan), where=possible > 0)
        matched = self.total(weight * self.matches / (self.heads - 1))
        return beyond_chance(self.total(weight), matched, by_chance)

    def estimate(self, samples: Floats) -> Estimate:
        dialogues = np.array([np.count_nonzero(np.bincount(self.dialogue))])
        return Estimate(defined(samples[0, 0]), intervals(samples, dialogues)[0])
