"""The cues of `cues.yaml`, and finding them in a text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cache, lru_cache, reduce
from itertools import product
from operator import or_
from pathlib import Path
from typing import Any, NamedTuple

from mieds.core.errors import MiedsError
from mieds.core.reading import parse_yaml, read_text
from mieds.text.clauses import clauses, is_chinese, sentences
from mieds.text.terms import Matcher, fold

CUES_FILE = Path(__file__).with_suffix(".yaml")
FORWARD, BACKWARD, BOTH, REPLY = "forward", "backward", "both", "reply"
_PART = re.compile(r"\((?P<words>(?:[^()]|\([^()]*\))*)\)\??|\[(?P<characters>[^]]*)\]\??|.\??")
_ALTERNATIVE = re.compile(r"\|(?![^(]*\))")
_REPEATED = re.compile(r"(?=(\w)([不没])\1)")
_PARTICLES = re.compile(r"[了的啊呀哦啦哈呢哟过]{0,3}")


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


@dataclass(frozen=True, eq=False)
class Rule:
    """The fields are explained in `cues.yaml`."""

    kind: str
    sets: Flag
    yields: Flag
    reads: str
    covers: str
    reach: int
    sure: int
    commas: bool
    stops: frozenset[str]
    speaker: str
    who: str
    weak: bool


class Cue(NamedTuple):
    start: int
    end: int
    rule: Rule


class _Phrase(NamedTuple):
    rule: Rule
    opens: bool  # it must start a clause
    closes: bool
    look_alike: bool


@dataclass(frozen=True)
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
        first, last = (bisect_right(self.cues, at - 1, key=lambda cue: cue.start) for at in (start, end))
        return [cue for cue in self.cues[first:last] if cue.end <= end]

    @property
    def flags(self) -> Flag:
        """All that its cues could set, for a short text that is taken whole."""
        return reduce(or_, (cue.rule.sets for cue in self.cues), Flag(0))

    @property
    def people(self) -> list[str]:
        return [cue.rule.who for cue in self.cues if cue.rule.who]

    def kinds(self, start: int = 0, end: int | None = None) -> set[str]:
        return {cue.rule.kind for cue in self.within(start, len(self.text) if end is None else end)}


@lru_cache(maxsize=1 << 12)
def scan(text: str, speaker: str = "") -> Scan:
    """The cues in a folded text. Without a speaker, the rules for both apply."""
    pieces = (clauses if is_chinese(text) else sentences)(text) or [(0, len(text), "")]
    sentence, number = [], 0
    for *_, mark in pieces:
        sentence.append(number)
        number += bool(mark.strip(", "))
    found = Scan(text, [piece[0] for piece in pieces], [piece[1] for piece in pieces], sentence, [])
    hits, look_alikes = list[Cue](), set[tuple[Rule, int, int]]()
    for start, end, phrases in _hits(text):
        for rule, opens, closes, look_alike in phrases:
            if speaker and rule.speaker and rule.speaker != speaker:
                continue
            if opens and found.starts[found.clause_at(start)] != start:
                continue
            if closes and not _PARTICLES.fullmatch(text, end, max(found.ends[found.clause_at(end - 1)], end)):
                continue
            if look_alike:
                look_alikes.update((rule, at, end) for at in range(start, end))
            else:
                hits.append(Cue(start, end, rule))
    if look_alikes:
        hits = [
            c for c in hits if not any((c.rule, c.start, c.end + more) in look_alikes for more in range(8))
        ]
    found.cues.extend(_longest(hits))
    return found


def _hits(text: str) -> Iterator[tuple[int, int, list[_Phrase]]]:
    matcher, repeated = _phrases()
    yield from matcher.find(text)
    for match in _REPEATED.finditer(text):
        yield match.start(), match.start() + 3, repeated.get(match[2], [])


def _longest(hits: list[Cue]) -> Iterator[Cue]:
    """Without the cues that lie inside a longer one. Only those that reach a term hide others."""
    outer_start = outer_end = -1
    last = None
    for cue in sorted(hits, key=lambda cue: (cue.start, -cue.end)):
        hidden = cue.end <= outer_end and (cue.start, cue.end) != (outer_start, outer_end)
        if cue != last and not (hidden and cue.rule.reads != REPLY and cue.rule.kind != "bridge"):
            yield (last := cue)
            if cue.rule.reads not in ("", REPLY) and cue.end > outer_end:
                outer_start, outer_end = cue.start, cue.end


@cache
def _phrases() -> tuple[Matcher[list[_Phrase]], dict[str, list[_Phrase]]]:
    plain: dict[str, list[_Phrase]] = {}
    repeated: dict[str, list[_Phrase]] = {}
    for entry in parse_yaml(read_text(CUES_FILE), CUES_FILE):
        rule = _rule(entry)
        for key in "phrases", "unless":
            for written in dict.fromkeys(
                t for pattern in entry.get(key, "").split() for t in _spelt(pattern)
            ):
                phrase = _Phrase(rule, written.startswith("^"), written.endswith("$"), key == "unless")
                words = written.strip("^$").replace("_", " ")
                if words[0] == words[-1] == "A":
                    repeated.setdefault(words[1], []).append(phrase)
                else:
                    plain.setdefault(fold(words), []).append(phrase)
    return Matcher(plain), repeated


def _rule(entry: dict[str, Any]) -> Rule:
    unknown = entry.keys() - {*Rule.__annotations__, "phrases", "unless"}
    unknown |= {name for name in entry.get("sets", ()) if name.upper() not in Flag.__members__}
    if unknown:
        raise MiedsError(
            f"{CUES_FILE}: the rule {entry.get('kind')} has {min(unknown)}. See the file's head."
        )
    reach = int(entry.get("reach", 30))
    sets, yields = (Flag(sum(Flag[name.upper()] for name in entry.get(k, ()))) for k in ("sets", "yields"))
    return Rule(
        entry["kind"],
        sets,
        yields,
        entry.get("reads", ""),
        entry.get("covers", "list"),
        reach,
        int(entry.get("sure", reach)),
        entry.get("commas") == "yes",
        frozenset(entry.get("stops", ())),
        entry.get("speaker", ""),
        entry.get("who", ""),
        entry.get("weak") == "yes",
    )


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
