"""Numbers and lengths of time in a text, however they are written: 3天, 三天, 38度5, "seventy six"."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mieds.text.words import grammar

_DIGITS = dict(zip("零一二三四五六七八九", range(10), strict=True)) | {"两": 2, "俩": 2}
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {
    **{word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
}
_ORDINALS = {"first": "one", "second": "two", "third": "three", "fifth": "five", "eighth": "eight"}
_ORDINALS |= {"ninth": "nine", "twelfth": "twelve", "twentieth": "twenty", "thirtieth": "thirty"}
_ORDINALS |= {f"{word}th": word for word in _WORDS} | {"once": "one", "twice": "two"}
_SCALES = {"十": 10, "百": 100, "千": 1000, "hundred": 100, "thousand": 1000}
_UNITS = {
    **dict.fromkeys(("天", "日", "day"), "day"),
    **dict.fromkeys(("周", "星期", "礼拜", "week"), "week"),
    **dict.fromkeys(("月", "month"), "month"),
    **dict.fromkeys(("周岁", "年", "岁", "year"), "year"),
    **dict.fromkeys(("小时", "hour"), "hour"),
    **dict.fromkeys(("次", "遍", "回"), "times"),
    **dict.fromkeys(("度", "°", "分钟", "毫", "克", "斤", "片", "粒", "袋", "包", "滴", "支"), ""),
}
_NUMBER_WORD = "|".join([*_WORDS, *_ORDINALS, "hundred", "thousand"])
_HAN_NUMBER = f"[{''.join(_DIGITS)}十百千]{{1,8}}"
_NUMBER = re.compile(
    rf"(?:(?P<digits>\d{{1,12}}(?:\.\d+)?)|(?P<han>{_HAN_NUMBER})"
    rf"|\b(?P<words>(?:{_NUMBER_WORD})(?:[ -](?:and |point |o )?(?:{_NUMBER_WORD})\b){{0,6}})\b)"
    rf"(?:[度°点](?P<tenth>[\d{''.join(_DIGITS)}])(?![\d天次个]))?"
    rf"(?:[个多来余半 -]{{0,3}}(?P<unit>{'|'.join(sorted(_UNITS, key=len, reverse=True))}))?"
)
# "1." before an item of a list, and the commas in 1,000.
_NOT_PART = re.compile(r"(?:^|(?<=[\s。；;]))\d{1,2}[.、)](?!\d)|(?<=\d),(?=\d{3}\b)")

_COUNT = r"(?:\d+(?:\.\d+)?|[一二两三四五六七八九]?十几|[一二两俩三四五六七八九十]{1,3}|半)"
_ENGLISH_COUNT = r"(?:\d+|a|one|two|three|four|five|six|seven|eight|nine|ten)"
_DURATION = (
    rf"(?<![\d.第月一二两三四五六七八九十零-])(?:{_COUNT}[-~到至])?{_COUNT}[来多余]?个?[多半]?"
    r"(?:天|日|周(?!岁)|星期|礼拜|月(?![\d份])|年|小时)[多半余]?"
    rf"|(?<!ty )\b{_ENGLISH_COUNT} (?:hour|day|week|month|year)s?\b"
)
_ONSET = (
    r"[今昨前][天日](?:早上|早晨|上午|中午|下午|傍晚|晚上|夜里|半夜|凌晨)?|[今昨前][晚早晨夜]|\byesterday\b"
)
DURATION = re.compile(_DURATION, re.IGNORECASE)
ONSET = re.compile(_ONSET, re.IGNORECASE)
_AROUND_DURATION = re.compile(
    r"(?:已经|大概|差不多|持续|将近|左右|时间|[有了吧啊的快就都]|about|around|for|now|it['’]s been|[ ,])*",
    re.IGNORECASE,
)
_TERM_TO_DURATION = re.compile(
    r"(?:已经?|大概|差不多|[持连]续|断断续续|反反复复|反复|将近|症状|[一总]共|[有了快都也约近咳烧拉伴和、])*"
    r"| for (?:about |the past |the last )?"
)
_ONSET_TO_TERM = re.compile(
    r"(?:开始|突然|出现|发[现生]|宝宝|孩子|有[点些]|轻微|一直|反复|到现在|到今天|夜里|半夜"
    r"|[\d一二两三四五六七八九十]{1,2}点[多钟半]?(?:左右)?|[就起有发、])*"
)
_NTH_DAY = re.compile(rf"(?:今天|已经|是|了)*第({_COUNT}天)了?$")
# 三天没大便. More days than these may be a baby's age.
_DAYS_WITHOUT = re.compile(
    r"(?<![\d一二两三四五六七八九十生满前])(?:[1-9]|10|十|[一二两俩三四五六七八九]{1,2})天(?=了?[都也还]?$)"
)
_DAYS_AGO = {"昨": "1天", "前": "2天"}
# "Three times a day", "two days ago" and "three months old" are not how long something has lasted.
_RATE_OR_AGE = re.compile(r"[前后大内]|的?[宝孩婴]|.{0,3}[\d一二两三四五六七八九十几多][次遍回]| (?:ago|old)")
HOW_LONG = re.compile(r"几天|多久|多长时间|多少天|\bhow long\b", re.IGNORECASE)
_TEMPERATURE = re.compile(
    r"(?<![\d.])(?:(?:3[5-9]|4[0-2])(?:[.。点]\d多?[度°℃]?|多?[度°℃][\d一二三四五六七八九多]?)"
    r"|(?:三十[七八九]|四十)多?[度点][一二三四五六七八九多]?"
    r"|(?:(?<=烧到)|(?<=体温)|(?<=最高))(?:3[5-9]|4[0-2]))(?![\d周岁斤天])"
)
_THRESHOLD = grammar("<threshold>")
_AS_DIGITS = str.maketrans("一二三四五六七八九", "123456789")


class Number(NamedTuple):
    text: str
    values: frozenset[float]  # more than one where it can be read in several ways
    unit: str  # a unit of time or "times"; otherwise empty
    certain: bool  # false for the 一 of 一起 or the "one" of "no one"

    def agrees_with(self, other: "Number") -> bool:
        return bool(self.values & other.values) and (
            self.unit == other.unit or not (self.unit and other.unit)
        )


def _groups(parts: list[str]) -> list[int]:
    """The whole numbers that the parts spell in turn: 三四 is 3 and 4, "nineteen sixty eight" 19 and 68."""
    groups, total, last = [], 0, 0
    for position, part in enumerate(parts):
        if part in _SCALES:
            total, last = total + (last or 1) * _SCALES[part], 0
            continue
        value = (_DIGITS | _WORDS)[_ORDINALS.get(part, part)]
        if position and last and not (last >= 20 and last % 10 == 0 and value < 10):
            groups.append(total + last)
            total = last = 0
        last += value
    return [*groups, total + last]


def _values(match: re.Match[str]) -> set[float]:
    if match["digits"]:
        values = {float(match["digits"])}
    else:
        parts = list(match["han"]) if match["han"] else re.findall(rf"\b(?:{_NUMBER_WORD})\b", match["words"])
        groups = _groups(parts)
        values = set(map(float, groups))
        if "point" in match[0]:
            whole, _, fraction = (
                re.findall(rf"\b(?:{_NUMBER_WORD})\b", p) for p in match["words"].partition("point")
            )
            digits = "".join(str(_groups([word])[0]) for word in fraction)
            values.add(float(f"{_groups(whole)[-1]}.{digits}"))
        elif len(groups) > 1 and match["words"]:
            values.add(float(("0" if " o " in match[0] else "").join(map(str, groups))))
    if tenth := match["tenth"]:
        return {
            round(value + _DIGITS.get(tenth, 0) / 10 + (int(tenth) / 10 if tenth.isdigit() else 0), 1)
            for value in values
        }
    return values


def find_numbers(text: str) -> Iterator[Number]:
    for match in _NUMBER.finditer(_NOT_PART.sub("", unicodedata.normalize("NFKC", text).lower())):
        spelled = match["words"] and match["words"] not in ("one", *_ORDINALS)
        certain = bool(match["digits"] or match["unit"] or match["tenth"] or spelled)
        yield Number(match[0], frozenset(_values(match)), _UNITS.get(match["unit"], ""), certain)


def temperatures(text: str) -> Iterator[tuple[float, int, int]]:
    """The body temperatures that a folded text reports: the degrees, the start and the end."""
    for found in _TEMPERATURE.finditer(text):
        if not _THRESHOLD.search(text, max(found.start() - 4, 0), found.end() + 2):
            digits = re.sub(r"\D", "", found[0].replace("四十", "40").translate(_AS_DIGITS))
            yield int(digits.ljust(3, "0")) / 10, *found.span()


def bare_duration(clause: str) -> str | None:
    """The length of time, if the clause says no more than "about three days now"."""
    match = DURATION.search(clause)
    if match and _AROUND_DURATION.fullmatch(clause[: match.start()] + clause[match.end() :]):
        return match[0]
    return None


def time_since(onset: str) -> str | None:
    """As clinicians count it: what began yesterday has lasted 1天."""
    return onset[:-1] if onset.endswith("前") else _DAYS_AGO.get(onset[0])


def times_of(
    clause: str, start: int, end: int, alike: Iterable[tuple[int, int]]
) -> Iterator[tuple[str, bool]]:
    """The times that a clause's words tie to the term at `start` to `end`, and whether each is its onset.

    A time reaches it over the terms at `alike`: 咳嗽流鼻涕三天.
    """
    for first, last in alike:
        if last <= start or end <= first:
            clause = clause[:first] + "、" * (last - first) + clause[last:]
    if clause[start] in "没不未" and (days := _DAYS_WITHOUT.search(clause, max(start - 6, 0), start)):
        yield days[0], False
    if nth := _NTH_DAY.match(clause, end):
        yield nth[1], False
    for match in DURATION.finditer(clause, max(0, start - 30), end + 40):
        if match.start() >= end:
            tied = _TERM_TO_DURATION.fullmatch(clause, end, match.start())
            if tied and not _RATE_OR_AGE.match(clause, match.end()):
                yield match[0], False
        elif clause.startswith("前", match.end()) and _ONSET_TO_TERM.fullmatch(
            clause, match.end() + 1, start
        ):
            yield f"{match[0]}前", True
    for match in ONSET.finditer(clause, max(0, start - 30), start):
        if _ONSET_TO_TERM.fullmatch(clause, match.end(), start):
            yield match[0], True
