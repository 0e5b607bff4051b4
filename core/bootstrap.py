"""The bootstrap over groups, such as dialogues. Count once per group; resampling only reweighs the counts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
_CELLS_AT_ONCE = 4_000_000

Interval = tuple[float, float]


def resample_weights(groups: int, resamples: int, seed: int) -> Iterator[NDArray[np.float64]]:
    """How often each group is drawn, with a row per resample, in blocks of rows that bound the memory."""
    random = np.random.default_rng(seed)
    block = max(1, _CELLS_AT_ONCE // max(groups, 1))
    for start in range(0, resamples, block):
        rows = min(block, resamples - start)
        draws = random.integers(groups, size=(rows, groups)) + groups * np.arange(rows)[:, None]
        yield np.bincount(draws.ravel(), minlength=rows * groups).reshape(rows, groups).astype(np.float64)


def resampled_sums(per_group: Any, resamples: int, seed: int) -> NDArray[np.float64]:
    """The column sums of a dense or sparse matrix with a row per group: a row of sums per resample."""
    sums = [weights @ per_group for weights in resample_weights(per_group.shape[0], resamples, seed)]
    return np.concatenate([np.empty((0, per_group.shape[1])), *sums])


def intervals(samples: NDArray[np.floating[Any]]) -> list[Interval | None]:
    """The central 95% of each row's resampled values, leaving out those that are undefined (NaN)."""
    # np.nanpercentile would loop over the rows in Python, and a crowd of annotators has tens of thousands.
    ordered = np.sort(samples, axis=1)  # NaN sorts last
    defined = np.count_nonzero(~np.isnan(ordered), axis=1)
    rows = np.flatnonzero(defined > 1)[:, None]
    position = (defined[rows] - 1) * np.array([0.025, 0.975])
    below = position.astype(np.intp)
    low, high = ordered[rows, below], ordered[rows, below + 1]
    bounds = low + (high - low) * (position - below)
    found = dict(zip(rows.ravel().tolist(), map(tuple, bounds.tolist()), strict=True))
    return [found.get(row) for row in range(len(samples))]


def interval(samples: NDArray[np.floating[Any]]) -> Interval | None:
    return intervals(samples[None])[0]


def sum_by_group(values: NDArray[Any], group: NDArray[np.intp]) -> NDArray[np.float64]:
    """Add up the rows of `values` that share a group number. Groups are numbered from 0."""
    return np.stack([np.bincount(group, weights=column) for column in values.T], axis=1).astype(np.float64)
