"""Finding terms in a text: an ontology's synonyms, phrases learned from labels, or any list of words."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

from ahocorasick import Automaton

from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import general
from mieds.text.clauses import CLAUSE_BREAK, is_word
from mieds.text.words import grammar, listed

T = TypeVar("T")
_LATIN = re.compile("[a-z]{2}")
DOSAGE_FORM = grammar("<dosage-form>")
_NAME_ENDING = grammar("<dosage-form>|<name-ending>")
_NO_SYMPTOM = grammar("<no-symptom>")
_SENSATIONS, _PREDICATES, _LEVELS = (frozenset(listed(name)) for name in ("sensation", "predicate", "level"))
_LENDING = frozenset(listed("lending"))
_AFTER_SYMPTOM = frozenset(listed("after-symptom"))
_FILLED = grammar("<filling>*酸?")
_FILLED_PAIN = grammar("<filling>*<pain>?")
_SECOND_SENSATION = grammar("<filling>*<sensation>+的?(?:, ?)?(?:但是?|而且|不过)?<filling>*")
# After 血压, this speaks of 血压高: 血压、血糖都不高, 血压是正常的.
_LEVEL = grammar("(?:[、,和及与 ]?<measure>)*:?<filling>*(?:正常|<level>)")
_MOST_SKIPPED = 5  # characters that a loose match may skip: 胸口有时会痛 is 胸痛
_MOST_PER_ITEM = 3  # mentions of one item that `PhraseBook.find` keeps in one utterance


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


class _Folding(dict[int, str]):
    """One character for one, so that positions in folded text are positions in the original."""

    def __missing__(self, code: int) -> str:
        folded = unicodedata.normalize("NFKC", chr(code)).lower()
        if "\u3400" <= folded <= "\u9fff" and not folded.encode("gb2312", "ignore"):
            folded = _simplifier().convert(folded)
        return self.setdefault(code, folded if len(folded) == 1 else chr(code))


# From 著 on, these stand in both scripts or are variants, but in talk of illness have one sense.
_FOLDING = _Folding(zip(map(ord, "疼’\t著乾後麽菸"), "痛' 着干后么烟", strict=True))


def fold(text: str) -> str:
    """Lower case, half-width forms, simplified characters and one word for pain."""
    return text.translate(_FOLDING)


def lower(text: str) -> str:
    """Lower case with every character in its place; "İ" alone would become two."""
    return text.replace("İ", "i").lower()


class Matcher(Generic[T]):
    """Every place where one of many folded phrases stands, in one pass. "flu" is not found in "fluid"."""

    def __init__(self, phrases: Mapping[str, T]) -> None:
        self._automaton = Automaton()
        for text, value in phrases.items():
            self._automaton.add_word(text, (len(text), text[0].isascii() or text[-1].isascii(), value))
        self._automaton.make_automaton()

    def find(self, text: str) -> list[tuple[int, int, T]]:
        return [
            (last + 1 - length, last + 1, value)
            for last, (length, latin, value) in (self._automaton.iter(text) if len(self._automaton) else ())
            if not (latin and (_inside_word(text, last + 1 - length) or _inside_word(text, last + 1)))
        ]


def _inside_word(text: str, position: int) -> bool:
    return position > 0 and _LATIN.match(text, position - 1) is not None


def outermost(matches: Iterable[tuple[int, int, T]]) -> list[tuple[int, int, T]]:
    """The matches that lie inside no other, left to right."""
    found: list[tuple[int, int, T]] = []
    for match in sorted(matches, key=lambda match: (match[0], -match[1])):
        if not found or match[1] > found[-1][1]:
            found.append(match)
    return found


@cache
def listed_terms() -> Mapping[str, str]:
    """Each term of general medicine, in Chinese or English, and the name of its item."""
    items = [*general().items.values(), *general(english=True).items.values()]
    return {lower(term): lower(item.name) for item in items for term in (item.name, *item.synonyms)}


@cache
def listed_categories() -> Mapping[str, str]:
    """Each folded Chinese term of general medicine, and the name of its category."""
    categories = [category for category, _ in general().items]
    return {phrase.text: categories[phrase.item] for phrase in listed_phrases(general())}


def is_part_of_name(text: str, end: int) -> bool:
    """Whether the term that ends here only starts another thing's name, as 感冒 does in 感冒药."""
    return _NAME_ENDING.match(text, end) is not None


def is_part_of_word(text: str, start: int, end: int) -> bool:
    """One character names a symptom only outside such words as 退烧, 吐血 and 晕车."""
    if end - start > 1:
        return False
    if _NO_SYMPTOM.match(text, start) or (start and _NO_SYMPTOM.match(text, start - 1, end + 1)):
        return True
    follows = text[end : end + 1]
    return bool(follows) and follows not in _AFTER_SYMPTOM and is_word(text[start] + follows)


class TermFinder:
    """Finds the words of a plain list, and gives each as the list spells it."""

    def __init__(self, terms: Iterable[str]) -> None:
        spellings: dict[str, list[str]] = {}
        for term in filter(None, terms):
            spellings.setdefault(fold(term), []).append(term)
        self._matcher = Matcher(spellings)

    def find_all(self, text: str) -> list[tuple[int, int, str]]:
        """Every match, those inside longer ones too: its start, its end and the term."""
        return sorted(
            (start, end, typed if (typed := lower(text[start:end])) in spellings else spellings[0])
            for start, end, spellings in self._matcher.find(fold(text))
        )


class Phrase(NamedTuple):
    text: str  # folded
    item: int  # a position in `Ontology.items`
    precision: float = 1.0  # below 1 for a phrase that was learned from labels, not listed in the ontology
    marked: bool = False  # people marked these very words, in most dialogues that hold them


class Match(NamedTuple):
    start: int
    end: int
    phrase: Phrase
    nested: bool = False  # inside a longer listed phrase of another item, as ct is in 冠脉ct
    close: bool = False  # stretched over nothing but words of degree, place or denial: 胸口有点痛

    @property
    def skipped(self) -> int:
        return self.end - self.start - len(self.phrase.text)

    @property
    def certain(self) -> bool:
        """A listed or marked phrase, whole and on its own."""
        start, end, (text, _, precision, marked), nested, close = self
        return (precision == 1 or marked) and not nested and (close or end - start == len(text))


def listed_phrases(ontology: Ontology) -> list[Phrase]:
    named = ((number, (item.name, *item.synonyms)) for number, item in enumerate(ontology.items.values()))
    return list(dict.fromkeys(Phrase(fold(name), number) for number, names in named for name in names))


class PhraseBook:
    """Finds the phrases that name an ontology's items, in folded text."""

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self.phrases = list(phrases)
        by_text: dict[str, list[Phrase]] = {}
        self._by_ends: dict[str, dict[str, list[Phrase]]] = {}
        for phrase in self.phrases:
            by_text.setdefault(phrase.text, []).append(phrase)
            # Only listed Chinese phrases stretch: letters spell other words, and learned ones are doubtful.
            if phrase.precision == 1 and len(phrase.text) > 1 and not phrase.text.isascii():
                self._by_ends.setdefault(phrase.text[0], {}).setdefault(phrase.text[-1], []).append(phrase)
        self._matcher = Matcher(by_text)
        self._initials = frozenset(text[0] for text in by_text)
        stems: dict[str, list[Phrase]] = {}
        for phrase in (p for lasts in self._by_ends.values() for some in lasts.values() for p in some):
            if len(phrase.text) > 2 and phrase.text[-1] in _LEVELS:
                stems.setdefault(phrase.text[:-1], []).append(phrase)
        self._stems = Matcher(stems)

    def find_every(self, text: str) -> list[Match]:
        """The phrases that stand in the text as they are."""
        return [Match(start, end, phrase) for start, end, some in self._matcher.find(text) for phrase in some]

    def find_whole(self, text: str) -> list[Match]:
        """Those of them that lie inside no longer one."""
        found = outermost(self._matcher.find(text))
        return [Match(start, end, phrase) for start, end, phrases in found for phrase in phrases]

    def find(self, text: str) -> list[Match]:
        """Nested and stretched matches too, in order. Doubtful ones give way to an item's certain ones."""
        found = self.find_every(text)
        found += (match for phrase in self._stretchable(text) for match in _stretched(phrase, text))
        return _best(found, _MOST_PER_ITEM) if len(found) > 1 else found

    def read(self, text: str, doubtful: bool = True) -> list[Match]:
        """As `find`, but close matches are certain, and none is left out for being one of many."""
        if self._initials.isdisjoint(text):
            return []
        found = self.find_every(text)
        for phrase in self._stretchable(text):
            if text.count(phrase.text[0]) == text.count(phrase.text):
                continue
            if doubtful:
                found += (m for m in _stretched(phrase, text) if "、" not in text[m.start : m.end])
            found += _close(phrase, text)
        for start, end, phrases in self._stems.find(text):
            if (level := _LEVEL.match(text, end, end + 20)) and not text.startswith("压", level.end()):
                fitting = (p for p in phrases if level[0].endswith(("正常", p.text[-1])))
                found += (Match(start, end, p._replace(text=p.text[:-1]), close=True) for p in fitting)
        found = _best(found, len(found)) if len(found) > 1 else found
        return found if doubtful else [match for match in found if match.certain]

    def _stretchable(self, text: str) -> list[Phrase]:
        characters, by_ends = set(text), self._by_ends
        return [
            phrase
            for first in by_ends.keys() & characters
            for last in by_ends[first].keys() & characters
            for phrase in by_ends[first][last]
            if characters.issuperset(phrase.text)
        ]


def unshared(matches: list[Match]) -> list[Match]:
    """Without a short match that borrows from a certain one: 晕倒 in 头晕倒是没有, 查血 in 查血常规."""
    kept: list[Match] = []
    outer, outer_at = None, 0
    for match in matches:
        if outer and outer.start < match.start < outer.end < match.end:
            first = outer.phrase.text[0]  # 没有大便困难 denies the one, and is no 没有大便
            lends = first in _LENDING and (match.start == outer.end - 1 or (first == "没" and match.certain))
            if match.end - match.start < 3 and not lends:
                continue
            if (lends or outer.end - outer.start < 3) and match.certain and not match.close:
                del kept[outer_at]
                outer = None
        if match.certain and not (outer and match.end <= outer.end):
            outer, outer_at = match, len(kept)
        kept.append(match)
    return kept


def _close(phrase: Phrase, text: str) -> Iterator[Match]:
    words, start = phrase.text, -1
    if len(words) == 2 and words[1] not in _PREDICATES:
        return  # 两口就不吃 is no 口吃
    while (start := text.find(words[0], start + 1)) >= 0:
        kept = 1
        while kept < len(words) and text.startswith(words[: kept + 1], start):
            kept += 1
        gap, rest = start + kept, words[kept:]
        if not rest or (at := text.find(rest, gap, gap + 8 + len(rest))) < 0:
            continue
        if rest in _SENSATIONS and is_part_of_word(text, at, at + 1):
            continue  # 也是个麻烦
        if (_FILLED_PAIN if rest == "痛" else _FILLED).fullmatch(text, gap, at):
            yield Match(start, at + len(rest), phrase, close=True)
        elif rest in _SENSATIONS and _SECOND_SENSATION.fullmatch(text, gap, at):
            # 胸口闷，不痛: the second is a mention of its own, so that each can be denied alone.
            yield Match(at, at + 1, phrase._replace(text=rest), close=True)


def _stretched(phrase: Phrase, text: str) -> Iterator[Match]:
    start = -1
    while (start := text.find(phrase.text[0], start + 1)) >= 0:
        end, limit = start + 1, start + len(phrase.text) + _MOST_SKIPPED
        for character in phrase.text[1:]:
            if not (end := text.find(character, end, limit) + 1):
                break
        else:
            apart = (
                CLAUSE_BREAK.search(text, start, end) or _inside_word(text, start) or _inside_word(text, end)
            )
            if end - start > len(phrase.text) and not apart:
                yield Match(start, end, phrase)


def _best(found: list[Match], most: int) -> list[Match]:
    """Of each item, up to `most` certain matches that do not overlap, or else its best doubtful one."""
    found.sort(key=lambda match: (match.start, -match.end))
    if all(a.end <= b.start for a, b in pairwise(found)) and len({m.phrase.item for m in found}) == len(
        found
    ):
        return found
    by_item: dict[int, list[Match]] = {}
    around: list[Match] = []  # the certain matches that reach the one at hand
    for match in found:
        start, end, phrase, _, close = match
        around = [other for other in around if other.end > start]
        nested = bool(around) and any(
            other.end >= end and other[:2] != (start, end) and other.phrase.item != phrase.item
            for other in around
        )
        if match.certain:
            around.append(match)
        by_item.setdefault(phrase.item, []).append(
            Match(start, end, phrase, True, close) if nested else match
        )
    kept: list[Match] = []
    for rivals in by_item.values():
        kept += rivals if len(rivals) == 1 else _best_of_item(rivals, most)
    return sorted(kept)


def _best_of_item(rivals: list[Match], most: int) -> list[Match]:
    def rank(m: Match) -> tuple[object, ...]:
        return -m.phrase.precision, m.skipped, -len(m.phrase.text), -m.start, m.phrase

    certain = sorted((match for match in rivals if match.certain), key=rank)
    kept: list[Match] = []
    taken: set[int] = set()
    for match in certain or [min(rivals, key=rank)]:
        if len(kept) < most and taken.isdisjoint(places := range(match.start, match.end)):
            kept.append(match)
            taken.update(places)
    return kept
