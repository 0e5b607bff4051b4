"""Finding the personal details in many dialogues' texts at once."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

from mieds.dataset.clean.contacts import ACCOUNTS, ADDRESSES, INTERNET, QQ_CUE, WECHAT_CUE
from mieds.dataset.clean.names import (
    FOREIGN,
    NAME_CUE,
    NAMES,
    SURNAME,
    is_name,
    simplified,
    spellings,
)
from mieds.dataset.clean.numbers import LONG_NUMBER, NUMBERS, PLATE, RECORD_CUE
from mieds.dataset.clean.patterns import any_of, may_match, strings, which_match
from mieds.dataset.turns import Turns
from mieds.text.terms import Matcher

PLACEHOLDERS = {
    "phone": "[电话]",
    "national id": "[证件号]",
    "card": "[卡号]",
    "record number": "[病历号]",
    "number": "[号码]",
    "email": "[邮箱]",
    "account": "[账号]",
    "link": "[链接]",
    "plate": "[车牌]",
    "address": "[地址]",
    "name": "[姓名]",
}
# Where two overlap, the earlier one here names the kind.
DETECTORS = [*INTERNET, *NUMBERS, *ACCOUNTS, LONG_NUMBER, PLATE, *ADDRESSES, *NAMES]

# A hint's number is its detector's rank, or one of these.
_REQUEST, _TRADITIONAL = len(DETECTORS), len(DETECTORS) + 1

_PLACEHOLDER = re.compile(any_of(map(re.escape, PLACEHOLDERS.values())))
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("\u3000\xa0—–", "  --")

# A request marks its answer, each part of which is read as though it began with a cue.
# For each cue: the kind of detail, and the words that ask for it.
_REQUESTS = {
    "我叫": (
        "name",
        "姓名|全名|称呼|(?:[你您他她]|孩子|宝宝|患者|病人|家属)的?(?:叫什么|叫啥|名字)"
        "|[留报].{0,3}名字|名字.?(?:电话|手机|年龄)",
    ),
    "我姓": ("name", "贵姓"),
    "微信:": ("account", WECHAT_CUE),
    "QQ:": ("account", QQ_CUE),
    "电话:": ("phone", "电话|手机号|联系方式"),
    "住院号:": ("record number", RECORD_CUE),
    "身份证:": ("national id", "身份证|证件号|护照"),
    "地址:": ("address", "[地住]址|住在?哪"),
}
_RANKS_BY_KIND = {kind: [r for r, d in enumerate(DETECTORS) if d.kind == kind] for kind in PLACEHOLDERS}
_ASKING = re.compile(
    r"[?？]|多少|什么|啥|哪|贵姓|称呼|请|麻烦|[发给说告留报填写]|提供|登记|核对|确认|^.{0,8}$"
)
_LAST_SENTENCE = re.compile(r"[^。！!\n]{1,60}(?=[。！!\s]*(?:谢谢.{0,2})?$)")
_PART_START = re.compile(
    r"^|(?<=[ ,。;:、/\n])(?=\w)|(?<=\d)(?=[\u4e00-\u9fff])|(?<=[\u4e00-\u9fff])(?=[!-~])|(?<=[叫是])"
)
_STARTS_LIKE_NAME = re.compile(rf"{SURNAME}|{FOREIGN}{{3}}|(.)\1$|[小阿].$|.+·|[A-Z]")
_LONGEST_ANSWER = 80
_SHORTEST_NUMBER = 5  # that is taken for the same one wherever it stands
_TAKEN = re.compile("[吃喝服拉][了点过]?$")
_RUNS_ON = re.compile(r"(?<=\d)\d")


class Found(NamedTuple):
    start: int
    end: int
    rank: int  # of its detector

    @property
    def kind(self) -> str:
        return DETECTORS[self.rank].kind


def scan(turns: Turns, names: Mapping[int, Sequence[str]]) -> dict[int, tuple[str, list[Found]]]:
    """Each text that holds details, by position. `names` are known to be in a dialogue, by its number."""
    found: dict[int, list[Found]] = defaultdict(list)
    # RE2 picks out the few texts on which a detector need run, and which detectors.
    any_cue, hints_in = _hints()
    cued = may_match(turns.texts, any_cue)
    for position, text in zip(cued, strings(turns.texts.take(np.array(cued, np.int64))), strict=True):
        if _TRADITIONAL in (hints := hints_in(text)):
            hints = hints_in(text := simplified(text))
        if (ranks := [hint for hint in hints if hint < len(DETECTORS)]) and (details := detect(text, ranks)):
            found[position] += details
        if _REQUEST in hints and (cues := _requested(text)):
            for answer in _answers(turns, position):
                if details := _in_answer(cues, turns.texts[answer].as_py()):
                    found[answer] += details
    return _spread(turns, found, names) if found or names else {}


@cache
def _hints() -> tuple[str, Callable[[str], list[int]]]:
    """A pattern that every text with a hint holds, and a function that gives a text's hints by number."""
    request = any_of(words for _, words in _REQUESTS.values())
    # Those outside GB2312, as `fold` has it, and one that it converts although it is inside.
    han = "".join(map(chr, range(0x4E00, 0xA000)))
    traditional = f"[後{''.join(sorted({*han} - {*han.encode('gb2312', 'ignore').decode('gb2312')}))}]"
    # The names' own hints together make a slow automaton.
    others = dict.fromkeys(detector.hint for detector in DETECTORS if detector.kind != "name")
    hints = [*(detector.hint for detector in DETECTORS), request, traditional]
    return any_of([*others, NAME_CUE, request, traditional]), which_match(hints)


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return self.setdefault(code, simplified(chr(code)))


_FOLDED = _Folding({code: chr(half) if isinstance(half, int) else half for code, half in _HALF_WIDTH.items()})


def detect(text: str, ranks: Iterable[int] = range(len(DETECTORS))) -> list[Found]:
    folded = text.translate(_FOLDED)
    return [Found(*span, rank) for rank in ranks for span in DETECTORS[rank].spans(folded)]


def _requested(text: str) -> list[str]:
    """The cues for the details that an utterance ends by asking for."""
    sentence = _LAST_SENTENCE.search(_PLACEHOLDER.sub("", text)[-70:])
    if not sentence or not _ASKING.search(sentence[0]):
        return []
    return [cue for cue, (_, words) in _REQUESTS.items() if re.search(words, sentence[0])]


def _answers(turns: Turns, position: int) -> Iterator[int]:
    """The other speaker's turns that follow, which are several where messages are not joined."""
    for later in range(position + 1, min(position + 4, len(turns))):
        if (
            turns.dialogue[later] != turns.dialogue[position]
            or turns.by_doctor[later] == turns.by_doctor[position]
        ):
            return
        yield later


def _in_answer(cues: Sequence[str], answer: str) -> list[Found]:
    folded, details = answer[:_LONGEST_ANSWER].translate(_FOLDED), []
    for start in (match.start() for match in islice(_PART_START.finditer(folded), 8)):
        for cue in cues:
            for a, b, rank in detect(cue + folded[start:], _RANKS_BY_KIND[_REQUESTS[cue][0]]):
                a, b = a + start - len(cue), b + start - len(cue)
                # A request may go unanswered, so what follows it must at least start like a name.
                looks_right = is_name if start else _STARTS_LIKE_NAME.match
                doubtful = DETECTORS[rank].kind == "name" and not looks_right(folded[a:b])
                if 0 <= a - start <= 3 and not doubtful:
                    details.append(Found(a, b, rank))
    return details


def _spread(
    turns: Turns, found: dict[int, list[Found]], names: Mapping[int, Sequence[str]]
) -> dict[int, tuple[str, list[Found]]]:
    """A name or number that its context marks once is masked throughout its dialogue."""
    texts = dict(zip(found, strings(turns.texts.take(np.array(list(found), np.int64))), strict=True))
    known = defaultdict[int, dict[str, int]](dict)  # by dialogue: each such word, and its rank
    for number, own in names.items():
        known[number] = {word: _RANKS_BY_KIND["name"][-1] for name in own for word in spellings(name)}
    for position, details in found.items():
        for detail in merged(details):
            text = texts[position][detail.start : detail.end].translate(_FOLDED)
            if detail.kind == "name" or len(text) >= _SHORTEST_NUMBER:
                words = spellings(text) if detail.kind == "name" else [text]
                known[int(turns.dialogue[position])] |= dict.fromkeys(words, detail.rank)
    for number, ranks in known.items():
        if ranks:
            first, stop = np.searchsorted(turns.dialogue, [number, number + 1]).tolist()
            own = strings(turns.texts[first:stop])
            for at, detail in _occurrences(ranks, own):
                texts[first + at] = own[at]
                found[first + at].append(detail)
    return {position: (texts[position], merged(found[position])) for position in sorted(found)}


def _occurrences(ranks: Mapping[str, int], texts: Sequence[str]) -> Iterator[tuple[int, Found]]:
    """Where the words stand in a dialogue's texts."""
    whole, starts = "\0".join(texts), list(accumulate((len(text) + 1 for text in texts), initial=0))
    # Folding takes most of the time, and changes no name in simplified text.
    traditional = whole.encode("gb2312", "replace").count(b"?") > whole.count("?")
    if traditional or any(DETECTORS[rank].kind != "name" for rank in ranks.values()):
        whole = whole.translate(_FOLDED)
    places = Matcher(ranks).find(whole)
    # A drug may pass for a name once, but nobody is swallowed.
    taken = {whole[start:end] for start, end, _ in places if _TAKEN.search(whole, max(0, start - 2), start)}
    for start, end, rank in places:
        if not (whole[start:end] in taken or _RUNS_ON.match(whole, start) or _RUNS_ON.match(whole, end)):
            at = bisect_right(starts, start) - 1
            yield at, Found(start - starts[at], end - starts[at], rank)


def merged(details: Iterable[Found]) -> list[Found]:
    """In order, with those that overlap made one."""
    apart: list[Found] = []
    for found in sorted(details):
        if apart and found.start < apart[-1].end:
            earlier = apart.pop()
            found = Found(earlier.start, max(earlier.end, found.end), min(earlier.rank, found.rank))
        apart.append(found)
    return apart
