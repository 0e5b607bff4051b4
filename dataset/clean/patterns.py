"""Searching whole columns with RE2, in linear time, and the detectors of personal details built on it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2
from numpy.typing import NDArray

# Arrow compiles a pattern anew at each call, which takes longer than searching this many texts.
_FEW_TEXTS = 600
_OPTIONS = re2.Options()
_OPTIONS.never_capture, _OPTIONS.max_mem = True, 64 << 20


def any_of(patterns: Iterable[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns if pattern)


def strings(texts: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Four times as quick as `to_pylist`."""
    return list(texts.to_numpy(zero_copy_only=False).tolist())


def matching(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    if len(texts) <= _FEW_TEXTS:
        return np.array([bool(_compiled(pattern).search(text.encode())) for text in strings(texts)], bool)
    return np.asarray(pc.match_substring_regex(texts, pattern), bool)


def may_match(texts: pa.Array, hint: str) -> list[int]:
    """The positions of the few texts that hold a large pattern, and now and then that of a neighbour.

    The texts are searched end to end, which is four times as quick as `matching`.
    """
    if not len(texts):
        return []
    _, offsets, data = pc.binary_join_element_wise(texts, "", "\n").buffers()
    starts = np.frombuffer(offsets, np.int32, len(texts) + 1)
    spans = [match.span() for match in _compiled(f"(?m){hint}").finditer(data[: starts[-1]].to_pybytes())]
    touched = np.searchsorted(starts, np.reshape(spans, (-1, 2)) - [0, 1], "right") - 1
    return sorted({at for first, last in touched.tolist() for at in range(first, last + 1)})


def which_match(hints: Iterable[str]) -> Callable[[str], list[int]]:
    """A function that gives the numbers of the patterns that a text holds, in one pass over it."""
    patterns = re2.Set.SearchSet(_OPTIONS)
    for hint in hints:
        patterns.Add(f"(?m){hint}")
    patterns.Compile()
    return lambda text: patterns.Match(text) or []


@lru_cache(256)
def _compiled(pattern: str) -> Any:
    """For UTF-8, by the same engine as Arrow's, but which keeps the automaton that it builds."""
    return re2.compile(pattern.encode(), _OPTIONS)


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
