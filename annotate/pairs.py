"""Cohen's kappa for every two annotators who share a unit.

statsmodels gives each kappa. It takes one dense table at a time, so the resamples, millions of tables for a
crowd, go through `beyond_chance`, as does a table with too many classes to hold.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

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
        block = slice(start, end)
        figures = _block(ratings, first[block], second[block], pair[block] - pair[start], bootstrap)
        yield from zip(pairs[pair[start] : pair[end - 1] + 1].tolist(), figures, strict=True)


def _block(
    ratings: Ratings, first: Numbers, second: Numbers, pair: Numbers, bootstrap: Bootstrap
) -> Iterator[Figure]:
    """The figures of some pairs, numbered from 0, from their comparisons in order of pair."""
    from statsmodels.stats.inter_rater import cohens_kappa

    count, dialogue = int(pair[-1]) + 1, ratings.panel.dialogue[first]
    left, right = ratings.marks[first], ratings.marks[second]
    both = left.multiply(right)
    size = bootstrap.sums(pair, dialogue, count, np.full(len(pair), float(ratings.questions)))
    matched = bootstrap.sums(pair, dialogue, count, 2 * both.sum(axis=1))
    if ratings.yes_or_no:
        mine, theirs = (bootstrap.sums(pair, dialogue, count, side.sum(axis=1)) for side in (left, right))
        marked, alike = mine + theirs, mine * theirs
        tables = _two_by_two(size[:, 0], mine[:, 0], theirs[:, 0], matched[:, 0] / 2)
        support = marked[:, 0] - matched[:, 0] / 2
        agreed = size[:, 0] - marked[:, 0] + matched[:, 0]
        positives, positives_matched = marked[:, 0], matched[:, 0]
    else:
        chosen = np.stack([left.indices, right.indices])
        cells, cell = np.unique(pair * left.shape[1] + chosen, return_inverse=True)
        cell, owner = cell.reshape(chosen.shape), cells // left.shape[1]
        mine, theirs = (bootstrap.counts(side, dialogue, len(cells)) for side in cell)
        marked, alike = 2 * size, bootstrap.products(mine, theirs, owner, count)
        tables = _class_tables(cell - np.searchsorted(owner, pair), pair)
        support, agreed = size[:, 0], matched[:, 0] / 2
        positives = np.bincount(pair, np.count_nonzero(chosen, axis=0))
        positives_matched = 2 * np.bincount(pair, (chosen[0] == chosen[1]) & (chosen[0] > 0))

    samples = beyond_chance(marked, matched, 2 * alike / np.maximum(size, 1))
    marked_in = bootstrap.counts(pair, dialogue, count, (left + right).sum(axis=1))
    for i, (table, ci) in enumerate(
        zip(tables, intervals(samples, marked_in.sign().sum(axis=1)), strict=True)
    ):
        kappa = samples[i, 0]
        if table is not None and kappa == kappa:
            kappa = cohens_kappa(table, return_results=False)
        raw, positive = ratio(agreed[i], size[i, 0]), ratio(positives_matched[i], positives[i])
        yield figure(kappa, ci, int(support[i]), raw, positive)


def _two_by_two(size: Floats, mine: Floats, theirs: Floats, both: Floats) -> Iterator[Floats | None]:
    cells = [both, mine - both, theirs - both, size - mine - theirs + both]
    return iter(np.stack(cells, axis=1).reshape(-1, 2, 2))


def _class_tables(chosen: Numbers, pair: Numbers) -> Iterator[Floats | None]:
    """Each pair's table over the classes that it used, which `chosen` numbers from 0 for each pair."""
    for mine, theirs in np.split(chosen, np.flatnonzero(np.diff(pair)) + 1, axis=1):
        classes = max(mine.max(), theirs.max()) + 1
        if classes > _MOST_DENSE_CLASSES:
            yield None
        else:
            counts = np.bincount(mine * classes + theirs, minlength=classes**2)
            yield counts.reshape(classes, classes).astype(np.float64)
