"""The built-in list of clinical terms, and finding terms in a text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.resources import files

from mieds.text.clauses import HAN

# A match starts and ends with one of these, so "flu" is not found in "fluid".
_UNIT = re.compile(rf"[{HAN}]|[^\W{HAN}]+|\S")


def lower(text: str) -> str:
    """Lower case with every character in its place; "İ" alone would become two."""
    return text.replace("İ", "i").lower()


@cache
def listed_terms() -> Mapping[str, str]:
    """Each listed term, and the first name of its concept."""
    lines = files("mieds.notes").joinpath("terms.txt").read_text("utf-8").splitlines()
    concepts = [line.split("/") for line in lines if line and not line.startswith("#")]
    return {term: terms[0] for terms in concepts for term in terms}


class TermFinder:
    def __init__(self, terms: Iterable[str]) -> None:
        self._terms = set(terms)
        self._beginnings = {term[: unit.end()] for term in self._terms for unit in _UNIT.finditer(term)}

    def find_all(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Every match, those inside longer ones too: its start, its end and the term."""
        text = lower(text)
        units = [unit.span() for unit in _UNIT.finditer(text)]
        for first, (start, end) in enumerate(units):
            last = first
            while (piece := text[start:end]) in self._beginnings:
                if piece in self._terms:
                    yield start, end, piece
                if (last := last + 1) == len(units):
                    break
                end = units[last][1]

    def find_longest(self, text: str) -> list[tuple[int, int, str]]:
        """The matches that lie inside no other."""
        found: list[tuple[int, int, str]] = []
        for match in sorted(self.find_all(text), key=lambda match: (match[0], -match[1])):
            if not found or match[1] > found[-1][1]:
                found.append(match)
        return found
