"""Searching whole columns with RE2, in linear time, and the detectors of personal details built on it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# Arrow compiles a pattern anew at each call, which takes longer than searching this many texts.
FEW_TEXTS = 100


def any_of(patterns: Iterable[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns if pattern)


def strings(texts: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Four times as quick as `to_pylist`."""
    return list(texts.to_numpy(zero_copy_only=False).tolist())


def matching(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    if len(texts) <= FEW_TEXTS:
        return np.array([bool(_compiled(pattern).search(text.encode())) for text in strings(texts)], bool)
    return np.asarray(pc.match_substring_regex(texts, pattern), bool)


@lru_cache(256)
def _compiled(pattern: str) -> Any:
    """For UTF-8, by the same engine as Arrow's, but which keeps the automaton that it builds."""
    import re2

    options = re2.Options()
    options.never_capture, options.max_mem = True, 64 << 20
    return re2.compile(pattern.encode(), options)


class Haystack:
    """Texts laid end to end, to be searched for hints that few of them hold."""

    def __init__(self, lines: bytes, ends: Sequence[int], positions: Sequence[int]) -> None:
        self._lines, self._ends, self._positions = lines, ends, positions

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        if not len(texts):
            return cls.joining({})
        _, offsets, data = pc.binary_join_element_wise(texts, "", "\n").buffers()
        ends = memoryview(offsets).cast("B").cast("i")[: len(texts) + 1]
        return cls(data[: ends[-1]].to_pybytes(), ends, range(len(texts)))

    @classmethod
    def joining(cls, lines: Mapping[int, bytes]) -> Self:
        return cls(
            b"".join(lines.values()), list(accumulate(map(len, lines.values()), initial=0)), list(lines)
        )

    def holding(self, hint: str) -> dict[int, bytes]:
        """The texts that a match touches, each with a line break after it, by position."""
        ends, found = self._ends, {}
        for match in _compiled(f"(?m){hint}").finditer(self._lines) if self._lines else ():
            start, end = match.span()
            for at in range(bisect_right(ends, start), bisect_left(ends, end) + 1):
                found[self._positions[at - 1]] = self._lines[ends[at - 1] : ends[at]]
        return found


Span = tuple[int, int]

# For hints, which are RE2.
DIGIT = "[0-9０-９]"
LETTER = "[A-Za-zＡ-Ｚａ-ｚ]"


@dataclass(frozen=True)
class Detector:
    """Its pattern and hint see simplified characters. The pattern also sees full-width ones as ASCII."""

    kind: str
    hint: str  # a simple RE2 pattern that matches at least wherever `pattern` leads to a detail
    pattern: str
    locate: Callable[[re.Match[str]], Span | None]

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def spans(self, text: str) -> Iterator[Span]:
        return filter(None, map(self.locate, self._regex.finditer(text)))


def detector(kind: str, hint: str, pattern: str, check: Callable[[re.Match[str]], object] = bool) -> Detector:
    """Finds the pattern's group `it`, or else the whole match, wherever `check` agrees."""
    group = "it" if "(?P<it>" in pattern else 0
    return Detector(kind, hint, f"(?ai){pattern}", lambda match: match.span(group) if check(match) else None)
