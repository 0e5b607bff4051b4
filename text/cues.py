"""The cues of `cues.yaml`, and finding them in a text."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cache, lru_cache, reduce
from itertools import product
from operator import itemgetter, or_
from pathlib import Path
from typing import Any, NamedTuple

from mieds.core.errors import MiedsError
from mieds.core.reading import parse_yaml, read_text
from mieds.text.clauses import clauses, is_chinese, sentences
from mieds.text.terms import Matcher, fold

CUES_FILE = Path(__file__).with_suffix(".yaml")
FORWARD, BACKWARD, BOTH, SEQUEL, REPLY, SUBJECT = "forward", "backward", "both", "sequel", "reply", "subject"
_PART = re.compile(r"\((?P<words>(?:[^()]|\([^()]*\))*)\)\??|\[(?P<characters>[^]]*)\]\??|.\??")
_ALTERNATIVE = re.compile(r"\|(?![^(]*\))")
_REPEATED = re.compile(r"(?=([^\W不没])([不没])\1)")
# People who do not punctuate go straight on with 就是 or 但是; on a form, the next entry's number follows.
_CLOSING = re.compile(
    r"[了的啊呀哦啦哈呢哟过诶哎嘞滴噢喔~]{0,3}(?:$|就是|但|只是|不过|可是|医生$|大夫$|谢谢|\d[.、])"
)
# The characters of pronouns, adverbs and particles. Strung together in any way, they name nothing.
EMPTY_WORDS = (
    "我他她这那个些样种项两俩几都也还倒是并真确实的当然肯定绝对完全部基本上根压儿"
    "一直点目现在暂时至今从来应该好像似乎感觉嗯恩哦啊额呃噢症状况"
)
_LEAD_IN = re.compile(
    rf"(?:[{EMPTY_WORDS}]|医生|大夫|[你您]好|放心|其[他它实]|别的|目前|今天|最近|[早晚]上|白天|夜[里间]|平时|多少|[前后]者|第[一二]|看来?|[爸妈]|[父母]亲|宝宝|孩子|老人家?"
    r"|自己|本人|情况|但|不过|可是|答:){0,9}"
)


class Flag(IntFlag):
    """How a term is meant. The flags are independent, and each user of the reader applies its own policy."""

    DENIED = auto()  # 没有胸闷
    ASKED = auto()  # 胸闷吗
    QUERIED = auto()  # 胸闷多久了, which takes it as given
    ANSWERED = auto()  # 胸闷：无; or a question, as its reply leaves it
    HEDGED = auto()  # 可能是早搏
    SUPPOSED = auto()  # 如果胸闷
    GENERAL = auto()  # 熬夜容易早搏
    PLANNED = auto()  # 打算做造影
    ADVISED = auto()  # 建议做造影; with DENIED, 不用做造影
    DONE = auto()  # 做过心电图
    PAST = auto()  # 去年得过肺炎
    RESOLVED = auto()  # 咳嗽已经好了
    DIAGNOSED = auto()  # 考虑早搏; with DENIED, 不考虑早搏
    NORMAL = auto()  # 心电图正常
    ABNORMAL = auto()  # 睡眠不好
    SOMEONE_ELSES = auto()  # 我父亲有冠心病
    UNDONE = auto()  # with DENIED, 没查过: no test was done, which says nothing of an illness
    PARTIAL = auto()  # a denial that leaves an earlier complaint standing: 白天不咳嗽
    NAMING = auto()  # 感冒药

    # IntFlag's own operators take ten times as long.
    def __or__(self, other: int) -> "Flag":
        return _FLAGS[int.__or__(self, other)]

    def __and__(self, other: int) -> "Flag":
        return _FLAGS[int.__and__(self, other)]

    def __contains__(self, other: "Flag") -> bool:
        return int.__and__(self, other) == other


class _Flags(dict[int, Flag]):
    def __missing__(self, value: int) -> Flag:
        return self.setdefault(value, Flag(value))


_FLAGS = _Flags()


@dataclass(frozen=True, eq=False, slots=True)
class Rule:
    """The fields are explained in `cues.yaml`."""

    kind: str
    sets: Flag
    clears: Flag
    needs: Flag
    yields: Flag
    reads: str
    covers: str
    reach: int
    sure: int
    commas: bool
    stops: frozenset[str]
    barriers: frozenset[str]
    about: frozenset[str]
    spares: frozenset[str]
    speaker: str
    who: str
    weak: bool


class Cue(NamedTuple):
    start: int
    end: int
    rule: Rule


class _Phrase(NamedTuple):
    rule: Rule
    opens: str  # ^ or ~ if it must start a clause
    closes: bool
    look_alike: bool


@dataclass(slots=True)
class Scan:
    """A folded text with its clauses and cues."""

    text: str
    starts: list[int]  # of its clauses
    ends: list[int]
    sentence: list[int]  # each clause's
    cues: list[Cue]  # by their start

    def clause_at(self, position: int) -> int:
        return max(bisect_right(self.starts, position) - 1, 0)

    def within(self, start: int, end: int) -> list[Cue]:
        """The cues that lie between two positions."""
        first = bisect_left(self.cues, (start,))
        return [cue for cue in self.cues[first : bisect_left(self.cues, (end,), first)] if cue.end <= end]

    @property
    def flags(self) -> Flag:
        """All that its cues could set, for a short text that is taken whole."""
        return reduce(or_, (cue.rule.sets for cue in self.cues), Flag(0))

    @property
    def people(self) -> list[str]:
        return [cue.rule.who for cue in self.cues if cue.rule.who]

    def kinds(self, start: int = 0, end: int | None = None) -> set[str]:
        return {cue.rule.kind for cue in self.within(start, len(self.text) if end is None else end)}


@lru_cache(maxsize=1 << 16)
def scan(text: str, speaker: str = "") -> Scan:
    """The cues in a folded text. Without a speaker, the rules for both apply."""
    starts, ends, sentence, number = [], [], [], 0
    for start, end, mark in (clauses if is_chinese(text) else sentences)(text) or [(0, len(text), "")]:
        starts.append(start)
        ends.append(end)
        sentence.append(number)
        number += bool(mark.strip(", "))
    hits, look_alikes = list[tuple[int, int, Rule]](), list[tuple[int, int, Rule]]()
    for start, end, phrases in _hits(text, speaker):
        for rule, opens, closes, look_alike in phrases:
            if opens:
                first = starts[max(bisect_right(starts, start) - 1, 0)]
                if first != start and (opens == "^" or not _LEAD_IN.fullmatch(text, first, start)):
                    continue
            if closes and not _CLOSING.match(text, end, max(ends[bisect_right(starts, end - 1) - 1], end)):
                continue
            (look_alikes if look_alike else hits).append((start, -end, rule))
    if look_alikes:
        reached: dict[tuple[Rule, int], int] = {}
        for start, end, rule in sorted(look_alikes, key=_SPAN, reverse=True):
            for at in range(start, -end):
                reached[rule, at] = min(end, reached.get((rule, at), 0))
        hits = [hit for hit in hits if reached.get((hit[2], hit[0]), 0) > hit[1]]
    return Scan(text, starts, ends, sentence, _longest(hits))


def may_name_people(text: str) -> bool:
    """A quick test, to spare most utterances that hold no term their scan."""
    return bool(_people().find(text))


@cache
def _people() -> Matcher[None]:
    return Matcher(
        {
            words: None
            for phrase, spellings in _written()
            if (phrase.rule.who not in ("", "self") or phrase.rule.kind == "proxy") and not phrase.look_alike
            for words in spellings
        }
    )


def _hits(text: str, speaker: str) -> list[tuple[int, int, list[_Phrase]]]:
    matcher, repeated = _phrases(speaker)
    hits = matcher.find(text)
    if "不" in text or "没" in text:
        hits += ((m.start(), m.start() + 3, repeated.get(m[2], [])) for m in _REPEATED.finditer(text))
    return hits


_SPAN = itemgetter(0, 1)


def _longest(hits: list[tuple[int, int, Rule]]) -> list[Cue]:
    """Without the cues that lie inside a longer one. Only those that reach a term hide others.

    Ends come negated, so that the longest sort first.
    """
    outer_start = outer_end = -1
    found, last = [], None
    for hit in sorted(hits, key=_SPAN):
        start, end, rule = hit[0], -hit[1], hit[2]
        if hit != last and (
            end > outer_end
            or (start == outer_start and end == outer_end)
            or rule.kind in _NEVER_HIDDEN
            or rule.reads in (REPLY, SEQUEL)
        ):
            last = hit
            found.append(Cue(start, end, rule))
            if end > outer_end and rule.reads not in ("", REPLY, SEQUEL) and not (rule.about or rule.needs):
                outer_start, outer_end = start, end
    return found


_NEVER_HIDDEN = {"bridge", "complaint", "likewise", "heredity", "proxy"}


@cache
def _phrases(speaker: str) -> tuple[Matcher[list[_Phrase]], dict[str, list[_Phrase]]]:
    plain: dict[str, list[_Phrase]] = {}
    for phrase, spellings in _written():
        if not speaker or phrase.rule.speaker in ("", speaker):
            for words in spellings:
                plain.setdefault(words, []).append(phrase)
    repeated = {no: plain.pop(f"A{no}A", []) for no in "不没"}
    return Matcher(plain), repeated


_AS_FOLDED = str.maketrans("_？（）：", " ?():")


@cache
def _written() -> list[tuple[_Phrase, list[str]]]:
    found = []
    for entry in parse_yaml(read_text(CUES_FILE), CUES_FILE):
        rule = _rule(entry)
        for key in "phrases", "unless":
            by_anchors: dict[tuple[str, bool], list[str]] = {}
            for pattern in entry.get(key, "").split():
                opens, spelt = pattern[0] if pattern[0] in "^~" else "", _spelt(pattern.lstrip("^~"))
                if "$" in pattern:
                    by_anchors.setdefault((opens, True), []).extend(w[:-1] for w in spelt if w[-1] == "$")
                    spelt = [words for words in spelt if words[-1] != "$"]
                by_anchors.setdefault((opens, False), []).extend(spelt)
            for anchors, spelt in by_anchors.items():
                lines = fold("\n".join(spelt).translate(_AS_FOLDED))
                lines = lines.replace("a不a", "A不A").replace("a没a", "A没A")
                if "】" in lines:
                    lines += "\n" + lines.replace("【", "[").replace("】", "]")
                found.append(
                    (_Phrase(rule, *anchors, key == "unless"), [*filter(None, set(lines.split("\n")))])
                )
    return found


def _rule(entry: dict[str, Any]) -> Rule:
    flags = {key: entry.get(key, ()) for key in ("sets", "clears", "needs", "yields")}
    unknown = entry.keys() - {*Rule.__annotations__, "phrases", "unless"}
    unknown |= {name for names in flags.values() for name in names if name.upper() not in Flag.__members__}
    if unknown:
        raise MiedsError(
            f"{CUES_FILE}: the rule {entry.get('kind')} has {min(unknown)}. See the file's head."
        )
    reach = int(entry.get("reach", 30))
    fields: dict[str, Any] = {key: Flag(sum(Flag[n.upper()] for n in names)) for key, names in flags.items()}
    fields |= {key: entry.get(key, "") for key in ("kind", "reads", "speaker", "who")}
    fields |= {key: frozenset(entry.get(key, ())) for key in ("stops", "barriers", "about", "spares")}
    fields |= {key: entry.get(key) == "yes" for key in ("commas", "weak")}
    return Rule(covers=entry.get("covers", "list"), reach=reach, sure=int(entry.get("sure", reach)), **fields)


def _spelt(pattern: str) -> list[str]:
    """Every phrase that a pattern stands for."""
    parts = []
    for part in _PART.finditer(pattern):
        if part["words"] is not None:
            choices = [text for words in _ALTERNATIVE.split(part["words"]) for text in _spelt(words)]
        else:
            choices = list(part["characters"] or part[0][0])
        parts.append(choices + [""] * (len(part[0]) > 1 and part[0].endswith("?")))
    return list(map("".join, product(*parts)))
