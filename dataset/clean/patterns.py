"""Searching whole columns with RE2, in linear time, and the detectors of personal details built on it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# Arrow compiles a pattern anew at each call, which takes longer than searching this many texts.
FEW_TEXTS = 100


def any_of(patterns: Iterable[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns if pattern)


def matching(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    if len(texts) <= FEW_TEXTS:
        return np.array([compiled(pattern)(text) for text in as_bytes(texts)], bool)
    return np.asarray(pc.match_substring_regex(texts, pattern), bool)


def as_bytes(texts: pa.Array) -> list[bytes]:
    return list(texts.view(pa.binary()).to_pylist()) if len(texts) else []


@lru_cache(256)
def compiled(pattern: str) -> Callable[[bytes], object]:
    """A search of UTF-8 text, by the same engine as Arrow's."""
    import re2

    options = re2.Options()
    options.never_capture = True
    search: Callable[[bytes], object] = re2.compile(pattern.encode(), options).search
    return search


Span = tuple[int, int]

# For hints, which are RE2.
DIGIT = "[0-9０-９]"
LETTER = "[A-Za-zＡ-Ｚａ-ｚ]"


@dataclass(frozen=True)
class Detector:
    """Its pattern and hint see simplified characters. The pattern also sees full-width ones as ASCII."""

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
