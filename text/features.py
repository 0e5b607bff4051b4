"""Turning lists of named features into sparse rows of ones."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np
from scipy import sparse


class Vocabulary:
    def __init__(self, names: Iterable[str] = ()) -> None:
        self._columns = {name: column for column, name in enumerate(names)}

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def learn(self, rows: Iterable[Iterable[str]]) -> sparse.csr_array:
        """Encode the rows, giving each new name the next column."""
        self._columns = defaultdict(count(len(self._columns)).__next__, self._columns)
        return self._matrix(rows)

    def encode(self, rows: Iterable[Iterable[str]]) -> sparse.csr_array:
        """Encode the rows, leaving out unknown names."""
        return self._matrix(filter(self._columns.__contains__, row) for row in rows)

    def _matrix(self, rows: Iterable[Iterable[str]]) -> sparse.csr_array:
        columns, ends = array("i"), array("i", [0])
        for row in rows:
            columns.extend(set(map(self._columns.__getitem__, row)))
            ends.append(len(columns))
        ones = np.ones(len(columns), dtype=np.float32)
        return sparse.csr_array((ones, columns, ends), (len(ends) - 1, len(self._columns)))
