"""The cues of `cues.yaml`, and finding them in a text."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cache, lru_cache, partial, reduce
from operator import itemgetter, or_
from pathlib import Path
from typing import Any, NamedTuple

from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.core.reading import parse_yaml, read_text
from mieds.text.clauses import clauses, is_chinese, sentences
from mieds.text.terms import Matcher, fold
from mieds.text.words import grammar, spelt

CUES_FILE = Path(__file__).with_suffix(".yaml")
FORWARD, BACKWARD, BOTH, SEQUEL, REPLY, SUBJECT = "forward", "backward", "both", "sequel", "reply", "subject"
ILLNESS, MEASURE, PROCEDURE, DRUG, OTHER = SORTS = "illness", "measure", "procedure", "drug", "other"
_NOT = re.compile("[不没]")
# On a form, the next entry's number may follow.
_CLOSING = grammar(r"<particle>{0,3}(?:$|<going-on>|\d[.、])")
_LEAD_IN = grammar("(?:<lead-in>|<empty>){0,9}")
# A clause that says only when, and names no other thing, still speaks of the last term.
_SEQUEL_LEAD_IN = grammar("(?!.{0,30}[其别])(?:<when>|<lead-in>|<empty>){0,12}+")
_UNTYPED_PAUSE = grammar("<said-of-last>(?=<said-of-next>)")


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
    sorts: frozenset[str]  # of the terms that it reaches, from `only` and `spares`
    after: frozenset[str]
    speaker: str
    who: str
    weak: bool
    hides: bool  # the cues inside it, as it does unless it applies only now and then
    waits: bool  # until the other cues have been read, since it depends on their flags


class Cue(NamedTuple):
    start: int
    end: int
    rule: Rule


class _Phrase(NamedTuple):
    rule: Rule
    opens: str  # ^ or ~ if it must start a clause
    closes: bool
    look_alike: bool


class _Spelling(NamedTuple):
    """The phrases that some words spell. If none has to be checked, their rules always hold."""

    rules: list[Rule]
    phrases: tuple[_Phrase, ...]


_Hit = tuple[int, int, list[Rule]]  # the end is negated, so that the longest sorts first


@dataclass(slots=True)
class Scan:
    """A folded text with its clauses and cues."""

    text: str
    starts: list[int]  # of its clauses
    ends: list[int]
    sentence: list[int]  # each clause's
    cues: list[Cue]  # by their start

    def clause_at(self, position: int) -> int:
        return bisect_right(self.starts, position, 1) - 1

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
    starts, ends, sentence = _layout(text)
    hits: list[_Hit] = []
    look_alikes: list[tuple[int, int, Rule]] = []
    for start, end, (rules, phrases) in _spellings_in(text, speaker):
        if not rules:
            rules = []
            first, last = (
                starts[bisect_right(starts, start, 1) - 1],
                ends[bisect_right(starts, end - 1) - 1],
            )
            for rule, opens, closes, look_alike in phrases:
                if closes and end < last and not _CLOSING.match(text, end, last):
                    continue
                lead_in = _SEQUEL_LEAD_IN if rule.reads == SEQUEL else _LEAD_IN
                if opens and first != start and (opens == "^" or not lead_in.fullmatch(text, first, start)):
                    continue
                if look_alike:
                    look_alikes.append((start, end, rule))
                elif rule not in rules:
                    rules.append(rule)
        if rules:
            hits.append((start, -end, rules))
    hits.sort(key=_SPAN)
    if look_alikes:
        _drop_look_alikes(hits, look_alikes)
    return Scan(text, starts, ends, sentence, _longest(hits))


def _layout(text: str) -> tuple[list[int], list[int], list[int]]:
    """Each clause's start, end and sentence."""
    pauses = [pause.end() for pause in _UNTYPED_PAUSE.finditer(text)]  # 造影没做只做了彩超
    if text.isalnum() and not pauses:
        return [0], [len(text)], [0]
    starts: list[int] = []
    ends: list[int] = []
    sentence, number = [], 0
    for start, end, mark in (clauses if is_chinese(text) else sentences)(text) or [(0, len(text), "")]:
        inner = pauses[bisect_right(pauses, start) : bisect_left(pauses, end)]
        starts += start, *inner
        ends += *inner, end
        sentence += [number] * (len(inner) + 1)
        number += bool(mark.strip(", "))
    return starts, ends, sentence


def _drop_look_alikes(hits: list[_Hit], look_alikes: Iterable[tuple[int, int, Rule]]) -> None:
    for first, last, rule in look_alikes:
        for at in range(bisect_left(hits, (first,)), bisect_left(hits, (last,))):
            start, end, rules = hits[at]
            if -end <= last and rule in rules:
                hits[at] = start, end, [other for other in rules if other is not rule]


def people_in(text: str) -> set[str]:
    """Whom a text may name besides the writer, found faster than by a scan. A word on who writes gives ""."""
    return {who for _, _, who in _people().find(text)}


@cache
def _people() -> Matcher[str]:
    return Matcher(
        {
            words: phrase.rule.who
            for phrase, spellings in _written()
            if phrase.rule.who not in ("", "self") or phrase.rule.kind in ("proxy", "myself")
            for words in spellings
            if not phrase.look_alike
        }
    )


def _spellings_in(text: str, speaker: str) -> list[tuple[int, int, _Spelling]]:
    matcher, repeated = _spellings(speaker)
    hits = matcher.find(text)
    for no in _NOT.finditer(text, 1):
        at = no.start()
        # 晕不晕 and 恶心不恶心 ask, but 不慌不慌 does not.
        for length in 1, 2:
            word = text[max(at - length, 0) : at]
            if len(word) == length and word.isalnum() and text.startswith(word, at + 1):
                if word[-1] not in "不没" and not text.endswith(no[0], 0, at - length):
                    hits.append((at - 1, at + 2, repeated[no[0]]))
                break
    return hits


_SPAN = itemgetter(0, 1)


def _longest(hits: Iterable[_Hit]) -> list[Cue]:
    """Without the cues that lie inside a longer one. Only those that reach a term hide others."""
    outer_start = outer_end = asking_end = -1
    found = []
    for start, end, rules in hits:
        end = -end
        shown = end > outer_end or (start == outer_start and end == outer_end)
        for rule in rules:
            if rule.kind == "whether" and rule.reads == FORWARD:
                asking_end = end
            elif start < asking_end and Flag.DENIED in rule.sets:
                continue  # the 没有查 of 有没有查
            if shown or rule.kind in _NEVER_HIDDEN or rule.reads in (REPLY, SEQUEL):
                found.append(_cue((start, end, rule)))
                if rule.hides and end > outer_end:
                    outer_start, outer_end = start, end
    return found


_cue = partial(tuple.__new__, Cue)  # thrice as fast as Cue(...)
_NEVER_HIDDEN = {"likewise", "heredity", "proxy", "myself", "choice"}


@cache
def _spellings(speaker: str) -> tuple[Matcher[_Spelling], dict[str, _Spelling]]:
    """A speaker's phrases, and apart from them A不A and A没A."""

    @cache
    def spelling(phrases: tuple[_Phrase, ...]) -> _Spelling:
        plain = not any(phrase.opens or phrase.closes or phrase.look_alike for phrase in phrases)
        return _Spelling([phrase.rule for phrase in phrases] if plain else [], phrases)

    by_words: dict[str, _Spelling] = {}
    with collector_paused():
        for phrase, spellings in _written():
            if not speaker or phrase.rule.speaker in ("", speaker):
                shared = {w: spelling((*by_words[w].phrases, phrase)) for w in spellings if w in by_words}
                by_words |= dict.fromkeys(spellings, spelling((phrase,))) | shared
        repeated = {no: by_words.pop(f"A{no}A", spelling(())) for no in "不没"}
        return Matcher(by_words), repeated


@cache
def _written() -> list[tuple[_Phrase, list[str]]]:
    found = []
    for entry in parse_yaml(read_text(CUES_FILE), CUES_FILE):
        rule = _rule(entry)
        for key in "phrases", "unless":
            by_anchors = defaultdict[tuple[str, bool], list[str]](list)
            for pattern in entry.get(key, "").split():
                opens = pattern[0] if pattern[0] in "^~" else ""
                spellings = spelt(pattern.removeprefix(opens))
                by_anchors[opens, False] += [words for words in spellings if words[-1:] != "$"]
                by_anchors[opens, True] += [words[:-1] for words in spellings if words[-1:] == "$"]
            for anchors, spellings in by_anchors.items():
                lines = fold("\n".join(spellings))
                lines = lines.replace("a不a", "A不A").replace("a没a", "A没A")
                if "】" in lines:
                    lines += "\n" + lines.replace("【", "[").replace("】", "]")
                if spellings:
                    found.append((_Phrase(rule, *anchors, key == "unless"), [*set(lines.split("\n")) - {""}]))
    return found


def _rule(entry: dict[str, Any]) -> Rule:
    flags = {key: entry.get(key, ()) for key in ("sets", "clears", "needs", "yields")}
    unknown = entry.keys() - {*Rule.__annotations__, "phrases", "unless", "only", "spares"}
    unknown |= {*entry.get("only", ()), *entry.get("spares", ())} - {*SORTS}
    unknown |= {name for names in flags.values() for name in names if name.upper() not in Flag.__members__}
    if unknown:
        raise MiedsError(
            f"{CUES_FILE}: the rule {entry.get('kind')} has {min(unknown)}. See the file's head."
        )
    reach = int(entry.get("reach", 30))
    fields: dict[str, Any] = {key: Flag(sum(Flag[n.upper()] for n in names)) for key, names in flags.items()}
    fields |= {key: entry.get(key, "") for key in ("kind", "reads", "speaker", "who")}
    fields |= {key: frozenset(entry.get(key, ())) for key in ("stops", "barriers", "about", "after")}
    fields["sorts"] = frozenset(entry.get("only", SORTS)).difference(entry.get("spares", ()))
    conditional = entry.keys() & {"about", "needs", "after", "only"}
    fields["hides"] = fields["reads"] not in ("", REPLY, SEQUEL) and not conditional
    fields["waits"] = fields["reads"] != SEQUEL and ("needs" in entry or "yields" in entry)
    fields |= {key: entry.get(key) == "yes" for key in ("commas", "weak")}
    fields["weak"] |= "only" in entry or "about" in entry
    return Rule(covers=entry.get("covers", "list"), reach=reach, sure=int(entry.get("sure", reach)), **fields)
