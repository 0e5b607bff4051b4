"""Cohen's kappa for every two annotators who share a unit.

statsmodels gives each kappa. It takes one dense table at a time, so the resamples, millions of tables for a
crowd, go through `beyond_chance`, as does a table with too many classes to hold.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mieds.annotate.bootstrap import Bootstrap, intervals
from mieds.annotate.coefficients import Figure, beyond_chance, figure, ratio
from mieds.annotate.judgements import Floats, Numbers
from mieds.annotate.levels import Panel, Ratings
from mieds.core.progress import track

_PAIRS_AT_ONCE = 256
_MOST_DENSE_CLASSES = 1000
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
