"""Finding terms in a text: an ontology's synonyms, phrases learned from labels, or any list of words."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from ahocorasick import Automaton

from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import general
from mieds.text.clauses import CLAUSE_BREAK

T = TypeVar("T")
_LATIN = re.compile("[a-z]{2}")
DOSAGE_FORM = re.compile("药|颗粒|糖浆|口服液|合剂|胶囊|冲剂|贴|灵|宁")
_NAME_ENDING = re.compile(f"{DOSAGE_FORM.pattern}|门诊|疫苗|科|仪|原|源|的人|患者")
_NO_SYMPTOM = re.compile(
    "[止退镇消][咳烧吐喘痛肿痒]|[咳吐][不出]|烧[烤开水坏伤]|吐[泡舌痰口字槽]|[红火燃]烧|咳喘|麻[烦醉辣花将药]|[芝大亚]麻|痛[苦快哭心恨]|[心无]痛"
    "|[乳光红]晕|晕[车船]药|膨胀|肿[瘤么]|抖音|[化祛]痰"
)
_SENSATIONS = "痛闷胀晕痒麻酸"
# What may stand inside a phrase that surely is one: 胃也不太舒服, 腰部两侧酸痛, 胸口又闷又痛.
_FILLING = (
    "(?:有[点些]儿?|一点|稍微?|比较|特别|非常|一直|[总老还倒]是|经常|偶尔|有时候?|突然|感觉|觉得|开始|隐隐作?|一阵一?阵的?|怎么|没有|明显"
    "|[左右两][边侧]|[上下里][面边]|[这那][里块]|附近|周围|位置|[很好也还就会又都不没太有是挺老总略偏部子处发得并算])"
)
_FILLED = re.compile(f"{_FILLING}*")
_SECOND_SENSATION = re.compile(f"{_FILLING}*[{_SENSATIONS}]+的?(?:, ?)?(?:但是?|而且|不过)?{_FILLING}*")
_LEVELS = "高低快慢"
# After 血压, this speaks of 血压高: 血压、血糖都不高, 血压是正常的.
_LEVEL = re.compile(
    rf"(?:[、,和及与 ]?(?:血[压糖脂]|心[率跳]|尿酸|胆固醇))*:?{_FILLING}*(?:正常|[{_LEVELS}])"
)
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


# The last four stand in both scripts, but in talk of illness have their traditional sense.
_FOLDING = _Folding(str.maketrans({"疼": "痛", "’": "'", "著": "着", "乾": "干", "後": "后", "麽": "么"}))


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


def is_part_of_name(text: str, end: int) -> bool:
    """Whether the term that ends here only starts another thing's name, as 感冒 does in 感冒药."""
    return _NAME_ENDING.match(text, end) is not None


def is_part_of_word(text: str, start: int, end: int) -> bool:
    """One character names a symptom only outside such words as 退烧 and 吐泡."""
    return end - start == 1 and _NO_SYMPTOM.search(text, max(start - 1, 0), end + 1) is not None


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

    def read(self, text: str) -> list[Match]:
        """As `find`, but close matches are certain, and none is left out for being one of many."""
        found = self.find_every(text)
        for phrase in self._stretchable(text):
            if text.count(phrase.text[0]) == text.count(phrase.text):
                continue
            found += (m for m in _stretched(phrase, text) if "、" not in text[m.start : m.end])
            found += _close(phrase, text)
        for start, end, phrases in self._stems.find(text):
            if (level := _LEVEL.match(text, end, end + 20)) and not text.startswith("压", level.end()):
                fitting = (p for p in phrases if level[0].endswith(("正常", p.text[-1])))
                found += (Match(start, end, p._replace(text=p.text[:-1]), close=True) for p in fitting)
        return _best(found, len(found)) if len(found) > 1 else found

    def _stretchable(self, text: str) -> list[Phrase]:
        characters, by_ends = set(text), self._by_ends
        return [
            phrase
            for first in characters.intersection(by_ends)
            for last in characters.intersection(by_ends[first])
            for phrase in by_ends[first][last]
        ]


def unshared(matches: list[Match]) -> list[Match]:
    """Without a match that borrows its first characters from a certain one: 晕倒 in 头晕倒是没有."""
    kept, outer = [], None
    for match in matches:
        if not (outer and outer.start < match.start < outer.end < match.end and match.end - match.start < 3):
            kept.append(match)
            outer = match if match.certain and not (outer and match.end <= outer.end) else outer
    return kept


def _close(phrase: Phrase, text: str) -> Iterator[Match]:
    words, start = phrase.text, -1
    while (start := text.find(words[0], start + 1)) >= 0:
        kept = 1
        while kept < len(words) and text.startswith(words[: kept + 1], start):
            kept += 1
        gap, rest = start + kept, words[kept:]
        if not rest or (at := text.find(rest, gap, gap + 8 + len(rest))) < 0:
            continue
        if _FILLED.fullmatch(text, gap, at) or (at == gap + 1 and text[gap] == "酸"):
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
    taken: set[tuple[int, int]] = set()
    for match in sorted(map(marked, found), key=rank):
        rivals = kept.setdefault(match.phrase.item, [])
        places = [(match.phrase.item, at) for at in range(match.start, match.end)]
        if not rivals or (match.certain and len(rivals) < most and taken.isdisjoint(places)):
            rivals.append(match)
            taken.update(places)
    return sorted(match for matches in kept.values() for match in matches)
