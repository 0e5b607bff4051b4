"""Finding the phrases that name an ontology's items in a text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mieds.schemas.ontology import Ontology

CLAUSE_BREAK = re.compile(r"[,。;!?~…\s]|(?<!\d)\.|\.(?!\d)")
_LATIN = re.compile("[a-z]{2}")
_MOST_SKIPPED = 5  # characters that a loose match may skip: 胸口有时会痛 is 胸痛
_MOST_PER_ITEM = 3  # mentions of one item kept in one utterance


class _Folding(dict[int, str]):
    """One character for one, so that positions in folded text are positions in the original."""

    def __missing__(self, code: int) -> str:
        folded = unicodedata.normalize("NFKC", chr(code)).lower()
        return self.setdefault(code, folded if len(folded) == 1 else chr(code))


_FOLDING = _Folding({ord("疼"): "痛"})


def fold(text: str) -> str:
    """Lower case, half-width forms and one word for pain."""
    return text.translate(_FOLDING)


class Phrase(NamedTuple):
    text: str  # folded
    item: int  # a position in `Ontology.items`
    precision: float = 1.0  # below 1 for a phrase that was learned from labels, not listed in the ontology


class Match(NamedTuple):
    start: int
    end: int
    phrase: Phrase
    nested: bool = False  # inside a longer listed phrase of another item, as ct is in 冠脉ct

    @property
    def skipped(self) -> int:
        return self.end - self.start - len(self.phrase.text)

    @property
    def certain(self) -> bool:
        """A listed phrase, whole and on its own."""
        return self.phrase.precision == 1 and not self.skipped and not self.nested


def listed_phrases(ontology: Ontology) -> list[Phrase]:
    named = ((number, (item.name, *item.synonyms)) for number, item in enumerate(ontology.items.values()))
    return list(dict.fromkeys(Phrase(fold(name), number) for number, names in named for name in names))


class PhraseBook:
    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self.phrases = list(phrases)
        self._by_ends: dict[str, dict[str, list[Phrase]]] = {}
        for phrase in self.phrases:
            self._by_ends.setdefault(phrase.text[0], {}).setdefault(phrase.text[-1], []).append(phrase)

    def find(self, text: str) -> list[Match]:
        """The matches in a folded text, left to right. Doubtful ones give way to an item's certain ones."""
        characters = set(text)
        found = [
            match
            for first in characters & self._by_ends.keys()
            for last in characters & self._by_ends[first].keys()
            for phrase in self._by_ends[first][last]
            for match in _occurrences(phrase, text)
        ]
        return _best(found) if len(found) > 1 else found


def _occurrences(phrase: Phrase, text: str) -> Iterator[Match]:
    # Only listed Chinese phrases stretch: letters spell other words, and learned phrases are doubtful enough.
    slack = _MOST_SKIPPED if phrase.precision == 1 and not phrase.text.isascii() else 0
    start = -1
    while (start := text.find(phrase.text[0], start + 1)) >= 0:
        end, limit = start + 1, start + len(phrase.text) + slack
        for character in phrase.text[1:]:
            if not (end := text.find(character, end, limit) + 1):
                break
        else:
            crosses_clauses = end - start > len(phrase.text) and CLAUSE_BREAK.search(text, start, end)
            if not (crosses_clauses or _inside_word(text, start) or _inside_word(text, end)):
                yield Match(start, end, phrase)


def _inside_word(text: str, position: int) -> bool:
    return position > 0 and _LATIN.match(text, position - 1) is not None


def _best(found: list[Match]) -> list[Match]:
    covered: dict[int, list[Match]] = {}
    for match in found:
        if match.certain:
            for position in range(match.start, match.end):
                covered.setdefault(position, []).append(match)

    def marked(match: Match) -> Match:
        around = (m for m in covered.get(match.start, ()) if m.phrase.item != match.phrase.item)
        nested = any(m.end >= match.end and m.end - m.start > match.end - match.start for m in around)
        return match._replace(nested=True) if nested else match

    def rank(m: Match) -> tuple[object, ...]:
        return not m.certain, -m.phrase.precision, m.skipped, -len(m.phrase.text), -m.start, m.phrase

    kept: dict[int, list[Match]] = {}
    for match in sorted(map(marked, found), key=rank):
        rivals = kept.setdefault(match.phrase.item, [])
        apart = all(match.end <= rival.start or rival.end <= match.start for rival in rivals)
        if not rivals or (match.certain and apart and len(rivals) < _MOST_PER_ITEM):
            rivals.append(match)
    return sorted(match for matches in kept.values() for match in matches)
