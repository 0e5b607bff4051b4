"""Searching whole columns with RE2, in linear time, and the detectors of personal details built on it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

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


Span = tuple[int, int]

# For hints, which are RE2.
DIGIT = "[0-9０-９]"
LETTER = "[A-Za-zＡ-Ｚａ-ｚ]"


@dataclass(frozen=True)
class Detector:
    """Its pattern sees full-width characters folded to ASCII. Its hint sees the text as typed."""

    kind: str
    hint: str  # a simple RE2 pattern that matches at least wherever `pattern` leads to a detail
    pattern: re.Pattern[str]
    locate: Callable[[re.Match[str]], Span | None]

    def spans(self, text: str) -> Iterator[Span]:
        return filter(None, map(self.locate, self.pattern.finditer(text)))


def detector(kind: str, hint: str, pattern: str, check: Callable[[re.Match[str]], object] = bool) -> Detector:
    """Finds the pattern's group `it`, or else the whole match, wherever `check` agrees."""
    compiled = re.compile(pattern, re.ASCII | re.IGNORECASE)
    group = "it" if "it" in compiled.groupindex else 0
    return Detector(kind, hint, compiled, lambda match: match.span(group) if check(match) else None)
