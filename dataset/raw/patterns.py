"""Searching whole columns of text with RE2, which takes linear time whatever the pattern."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def any_of(patterns: Iterable[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns if pattern)


def matching(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    # Each call compiles its pattern anew, so skip it when there is nothing to search.
    if not len(texts):
        return np.zeros(0, bool)
    return np.asarray(pc.match_substring_regex(texts, pattern), bool)
