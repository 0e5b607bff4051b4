"""The kinds of personal detail, and how each is found.

A detector sees text in which full-width characters are folded to ASCII. Its hint sees the text as typed.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

Span = tuple[int, int]

# For hints, which are RE2.
DIGIT = "[0-9０-９]"
LETTER = "[A-Za-zＡ-Ｚａ-ｚ]"


@dataclass(frozen=True)
class Detector:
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
