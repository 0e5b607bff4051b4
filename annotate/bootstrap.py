"""Sums over resampled dialogues, for thousands of statistics at once.

Every array of samples has a row per statistic. Its first column is the data as it is; each other column is
a resample.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from mieds.annotate.judgements import Floats, Numbers, one_hot, tally
from mieds.core import resampling
from mieds.core.resampling import Interval, resample_weights

# Past this, dialogues are dealt at random into bundles that are drawn whole. The bundles are as independent
# as their dialogues, so the interval means the same, and the weights stay small.
MOST_BUNDLES = 4096
_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Bootstrap:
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
    found = resampling.intervals(samples[:, 1:])
    return [bounds if show else None for bounds, show in zip(found, shown.tolist(), strict=True)]
