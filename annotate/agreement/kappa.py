"""Agreement beyond chance, among all annotators and for each pair, with its intervals.

Cohen's, Conger's and Fleiss' kappa and Krippendorff's alpha are one formula, `beyond_chance`. They differ in
how much each rating weighs, and in whom chance is allowed to pair it with. statsmodels gives the values of
the kappas that it has: Cohen's, and Fleiss' where all units have equally many annotators. It takes one dense
table at a time, so the formula gives the rest, and all resamples: millions of tables for a crowd.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mieds.annotate.agreement.judgements import Floats, Numbers, one_hot, tally
from mieds.annotate.agreement.levels import Panel, Ratings
from mieds.core import bootstrap as core_bootstrap
from mieds.core.bootstrap import Interval, resample_weights
from mieds.core.progress import track

# Past this, dialogues are dealt at random into bundles that are drawn whole. The bundles are as independent
# as their dialogues, so the interval means the same, and the weights stay small.
MOST_BUNDLES = 4096
_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Sums over resampled dialogues. Samples have a row per statistic: the data, then each resample."""

    bundle: Numbers  # each dialogue's row of `weights`
    weights: Floats

    @classmethod
    def over(cls, dialogues: Numbers, resamples: int, seed: int) -> Self:
        present = np.unique(dialogues)
        count = min(len(present), MOST_BUNDLES)
        bundle = np.zeros(dialogues.max(initial=0) + 1, np.intp)
        bundle[present] = np.random.default_rng(seed).permutation(len(present)) % MOST_BUNDLES
        draws = resample_weights(count, resamples, seed) if count else [np.zeros((resamples, 0))]
        return cls(bundle, np.vstack([np.ones(count), *draws]).T.copy())

    def counts(
        self, rows: Numbers, dialogues: Numbers, height: int, values: Floats | None = None
    ) -> csr_array:
        """What `values`, or ones, add up to in each row and dialogue. Times `weights`, they are samples."""
        return tally(rows, self.bundle[dialogues], (height, len(self.weights)), values)

    def sums(self, rows: Numbers, dialogues: Numbers, height: int, values: Floats | None = None) -> Floats:
        return np.asarray(self.counts(rows, dialogues, height, values) @ self.weights)

    def total(self, dialogues: Numbers, values: Floats) -> Floats:
        return self.sums(np.zeros_like(dialogues), dialogues, 1, values)

    def products(self, first: csr_array, second: csr_array, group: Numbers, groups: int) -> Floats:
        """Multiply the samples of two `counts` row by row, and add up the rows of each group."""
        result = np.zeros((groups, self.weights.shape[1]))
        rows = np.flatnonzero((np.diff(first.indptr) > 0) & (np.diff(second.indptr) > 0))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = rows[start : start + _ROWS_AT_ONCE]
            product = first[block] @ self.weights
            product *= product if second is first else second[block] @ self.weights
            reached, owner = np.unique(group[block], return_inverse=True)
            result[reached] += one_hot(owner, len(reached)).T @ product
        return result


def intervals(samples: Floats, dialogues: Numbers) -> list[Interval | None]:
    """The central 95% of each row's defined resamples. One dialogue alone cannot show any spread."""
    shown = (dialogues > 1) & ~np.isnan(samples[:, 0])
    found = core_bootstrap.intervals(samples[:, 1:])
    return [bounds if show else None for bounds, show in zip(found, shown.tolist(), strict=True)]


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
        return figure(
            _published_value(ratings, samples[0, 0], _cohen),
            marks.estimate(samples).ci,
            support,
            raw,
            positive,
        )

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
        fleiss[0, 0] = _published_value(ratings, fleiss[0, 0], _fleiss)
        return marks.estimate(fleiss), marks.estimate(alpha)

    def _workload(self, panel: Panel) -> tuple[Floats, Floats]:
        """The comparisons that each annotator takes part in: their sum, and the sum of their squares."""
        if panel not in self._workloads:
            people = panel.annotator.max(initial=0) + 1
            each = self._bootstrap.sums(panel.annotator, panel.dialogue, people, panel.heads - 1.0)
            self._workloads[panel] = each.sum(0, keepdims=True), (each**2).sum(0, keepdims=True)
        return self._workloads[panel]


def _published_value(ratings: Ratings, general: float, library: Callable[[Ratings], float | None]) -> float:
    """statsmodels' value where it has one, and the table fits in memory."""
    cells = ratings.marks.shape[0] * (
        ratings.questions if ratings.yes_or_no else len(np.unique(ratings.marks.indices))
    )
    value = library(ratings) if general == general and cells <= _MOST_DENSE_CELLS else None
    return general if value is None else value


def _cohen(ratings: Ratings) -> float | None:
    from statsmodels.stats.inter_rater import cohens_kappa

    if len(np.unique(ratings.panel.annotator)) != 2:
        return None
    left, right = (ratings.marks[side] for side in ratings.panel.comparisons)
    if ratings.yes_or_no:
        yes, a, b, n = left.multiply(right).sum(), left.sum(), right.sum(), left.shape[0] * ratings.questions
        table: Floats | None = np.array([[yes, a - yes], [b - yes, n - a - b + yes]])
    else:
        chosen = np.stack([left.indices, right.indices])
        table = _class_table(np.unique(chosen, return_inverse=True)[1].reshape(chosen.shape))
    return None if table is None else float(cohens_kappa(table, return_results=False))


def _fleiss(ratings: Ratings) -> float | None:
    from statsmodels.stats.inter_rater import fleiss_kappa

    heads, (rating, column) = ratings.panel.heads, ratings.marks.nonzero()
    if heads.min() != heads.max():
        return None
    cases, case = np.unique(ratings.panel.case, return_inverse=True)
    columns, column = np.unique(column, return_inverse=True)
    table = np.zeros((len(cases), ratings.questions if ratings.yes_or_no else len(columns)))
    np.add.at(table, (case[rating], column), 1)
    return float(fleiss_kappa(np.c_[table.ravel(), heads[0] - table.ravel()] if ratings.yes_or_no else table))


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


_PAIRS_AT_ONCE = 256
_MOST_DENSE_CLASSES, _MOST_DENSE_CELLS = 1000, 4_000_000
_NOT_COMPARED = figure(np.nan, None, 0, None, None)


@dataclass(frozen=True, slots=True)
class Pair:
    annotators: tuple[str, str]
    units: int
    levels: Mapping[str, Figure]


def compare_pairs(
    levels: Mapping[str, Ratings], annotators: Sequence[str], bootstrap: Bootstrap
) -> list[Pair]:
    people = len(annotators)
    figures = {level: dict(_figures(ratings, people, bootstrap)) for level, ratings in levels.items()}
    pairs, units = np.unique(_pair_numbers(levels["exact"].panel, people), return_counts=True)
    return [
        Pair(
            (annotators[pair // people], annotators[pair % people]),
            count,
            {level: found.get(pair, _NOT_COMPARED) for level, found in figures.items()},
        )
        for pair, count in zip(pairs.tolist(), units.tolist(), strict=True)
    ]


def _pair_numbers(panel: Panel, people: int) -> Numbers:
    first, second = panel.comparisons
    return panel.annotator[first] * people + panel.annotator[second]


def _figures(ratings: Ratings, people: int, bootstrap: Bootstrap) -> Iterator[tuple[int, Figure]]:
    numbers = _pair_numbers(ratings.panel, people)
    order = np.argsort(numbers, kind="stable")
    pairs, starts, pair = np.unique(numbers[order], return_index=True, return_inverse=True)
    first, second = (side[order] for side in ratings.panel.comparisons)
    edges = [*starts[::_PAIRS_AT_ONCE].tolist(), len(order)]
    for start, end in track(list(pairwise(edges)), "Comparing pairs"):
        mine, theirs = first[start:end], second[start:end]
        dialogue, marks = ratings.panel.dialogue[mine], ratings.marks
        compared = _Comparisons(pair[start:end] - pair[start], dialogue, marks[mine], marks[theirs])
        figures = _block(ratings, compared, bootstrap)
        yield from zip(pairs[pair[start] : pair[end - 1] + 1].tolist(), figures, strict=True)


class _Comparisons(NamedTuple):
    """The comparisons of some pairs, in order of pair. The pairs are numbered from 0."""

    pair: Numbers
    dialogue: Numbers
    left: csr_array  # the first annotator's marks
    right: csr_array

    @property
    def pairs(self) -> int:
        return int(self.pair[-1]) + 1

    def samples(self, values: Floats, bootstrap: Bootstrap) -> Floats:
        return bootstrap.sums(self.pair, self.dialogue, self.pairs, values)


def _block(ratings: Ratings, compared: _Comparisons, bootstrap: Bootstrap) -> Iterator[Figure]:
    from statsmodels.stats.inter_rater import cohens_kappa

    pair, dialogue, left, right = compared
    size = compared.samples(np.full(len(pair), float(ratings.questions)), bootstrap)
    both = compared.samples(left.multiply(right).sum(axis=1), bootstrap)
    tables: Iterable[Floats | None]
    marked: Floats
    alike: Floats
    support: Floats
    agreed: Floats
    if ratings.yes_or_no:
        mine, theirs = (compared.samples(side.sum(axis=1), bootstrap) for side in (left, right))
        marked, alike = mine + theirs, mine * theirs
        n, a, b, yes = (samples[:, 0] for samples in (size, mine, theirs, both))
        tables = np.stack([yes, a - yes, b - yes, n - a - b + yes], axis=1).reshape(-1, 2, 2)
        support, agreed = a + b - yes, n - a - b + 2 * yes
    else:
        alike, tables = _classes(compared, bootstrap)
        marked, support, agreed = 2 * size, size[:, 0], both[:, 0]
    kappas = beyond_chance(marked, 2 * both, 2 * alike / np.maximum(size, 1))

    marked_in = bootstrap.counts(pair, dialogue, compared.pairs, (left + right).sum(axis=1))
    bounds = intervals(kappas, dialogues=marked_in.sign().sum(axis=1))
    positives, matched = (
        np.bincount(pair, ratings.positive(marks).sum(axis=1))
        for marks in (left + right, left.multiply(right))
    )
    for i, table in enumerate(tables):
        kappa = kappas[i, 0]
        if table is not None and not np.isnan(kappa):
            kappa = cohens_kappa(table, return_results=False)
        raw, positive = ratio(agreed[i], size[i, 0]), ratio(2 * matched[i], positives[i])
        yield figure(kappa, bounds[i], int(support[i]), raw, positive)


def _classes(compared: _Comparisons, bootstrap: Bootstrap) -> tuple[Floats, Iterator[Floats | None]]:
    """For each pair: the samples of its margins' products, added up, and its table of the classes it used."""
    chosen, width = np.stack([compared.left.indices, compared.right.indices]), compared.left.shape[1]
    cells, cell = np.unique(compared.pair * width + chosen, return_inverse=True)
    cell, owner = cell.reshape(chosen.shape), cells // width
    mine, theirs = (bootstrap.counts(side, compared.dialogue, len(cells)) for side in cell)
    from_zero = cell - np.searchsorted(owner, compared.pair)
    by_pair = np.split(from_zero, np.flatnonzero(np.diff(compared.pair)) + 1, axis=1)
    return bootstrap.products(mine, theirs, owner, compared.pairs), map(_class_table, by_pair)


def _class_table(chosen: Numbers) -> Floats | None:
    classes = chosen.max() + 1
    if classes > _MOST_DENSE_CLASSES:
        return None
    counts = np.bincount(chosen[0] * classes + chosen[1], minlength=classes**2)
    return counts.reshape(classes, classes).astype(np.float64)
