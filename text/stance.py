"""How a speaker means each term: which cues reach it, whose it is, and what a reply makes of a question."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mieds.schemas.dialogue import PATIENT
from mieds.text.clauses import HAN
from mieds.text.cues import BACKWARD, BOTH, FORWARD, REPLY, Cue, Flag, Scan

_UNIT = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
# What may stand between two terms of a list, which may also hold short entries that are no terms.
_JOINT = re.compile(
    r"(?:的?(?:症状|感觉|情况|病?史))?[啊呀]?"
    r"(?:(?:[、/和及与或跟]|以及|或[者是])(?:[^、]{1,6}[、/和及或])*[^、,]{0,4}|,? (?:or|and|nor) |, |[、/])?"
)
_ENTRY_START = re.compile(r"(?:[和及与或]|以及|或者)?")
_ENTRY_END = re.compile(r"[啊呀吗么嘛呢吧]?|(?:等|之类|什么的|这些|的|病史|史|症状).{0,5}|、.{1,8}")
_NONE = Flag(0)
_FARTHEST = 60  # characters; some people never punctuate
_SHORT_ENTRY = 4
_REPLY_LENGTH = 24


class Term(NamedTuple):
    """A span to read. `words` are the term's own, which are no cues: the 不 of 心律不齐."""

    start: int
    end: int
    words: str
    group: str = ""  # terms of different groups form a list only with a word between them


@dataclass(slots=True)
class Reading:
    """How a term is meant, and the cues that say so."""

    flags: Flag = _NONE
    doubts: Flag = _NONE  # the flags that are only likely
    cues: list[Cue] = field(default_factory=list)

    def add(self, cue: Cue, sure: bool = True) -> None:
        if cue.rule.yields and cue.rule.yields & self.flags:
            return
        if sets := cue.rule.sets:
            self.doubts = self.doubts & ~sets if sure else self.doubts | (sets & ~self.flags)
            self.flags |= sets
        self.cues.append(cue)

    def cue(self, flag: Flag) -> Cue | None:
        """The cue that set a flag."""
        people = flag == Flag.SOMEONE_ELSES and flag in self.flags
        return next((cue for cue in self.cues if (cue.rule.who if people else flag & cue.rule.sets)), None)

    @property
    def kinds(self) -> set[str]:
        return {cue.rule.kind for cue in self.cues}

    @property
    def person(self) -> str:
        return next((cue.rule.who for cue in self.cues if cue.rule.who), "")

    @property
    def is_open(self) -> bool:
        """Whether it is a question that a yes or no would settle."""
        return self.flags & (Flag.ASKED | Flag.ANSWERED) == Flag.ASKED


@dataclass(slots=True)
class _List:
    """Terms that stand together in one clause, and so share their cues."""

    start: int
    end: int
    clause: int
    readings: list[Reading]


def read_terms(found: Scan, terms: Sequence[Term]) -> list[Reading]:
    """A reading for each term of an utterance. Of terms that overlap, the longest speaks for all."""
    readings: dict[Term, Reading] = {}
    outer: list[Term] = []
    for term in sorted(terms, key=lambda term: (term.start, -term.end)):
        if not outer or term.start >= outer[-1].end:
            outer.append(term)
            readings[term] = Reading()
        readings[term] = readings[outer[-1]]
    if outer:
        _Utterance(found, outer, [readings[term] for term in outer]).read()
    return [readings[term] for term in terms]


class _Utterance:
    def __init__(self, found: Scan, terms: Sequence[Term], readings: Sequence[Reading]) -> None:
        self.found, self.cues, self.lists = found, list[Cue](), list[_List]()
        ends = [term.end for term in terms]
        # The text without its terms and bridges, in which distances are counted.
        rest = list(found.text)
        for cue in found.cues:
            at = bisect_left(ends, cue.start + 1)
            # A cue that starts before a term counts: the 没有 of 没有痰, where 有痰 is the term.
            if at < len(terms) and terms[at].start <= cue.start:
                term, own = terms[at], found.text[cue.start : cue.end] in terms[at].words
                if cue.rule.kind == "complaint":
                    readings[at].cues += [cue] * own
                elif not own and cue.end <= term.end and cue.rule.reads not in ("", REPLY):
                    readings[at].add(cue)  # 胸口不痛
                elif cue.end > term.end and cue.rule.kind == "whether":
                    readings[at].add(cue)  # 头晕不晕
            elif cue.rule.kind == "bridge":
                rest[cue.start : cue.end] = " " * (cue.end - cue.start)
            else:
                self.cues.append(cue)
        self.starts = [cue.start for cue in self.cues]
        for number, (term, reading) in enumerate(zip(terms, readings, strict=True)):
            rest[term.start : term.end] = " " * (term.end - term.start)
            if number and self._joins(terms[number - 1], term):
                self.lists[-1].end = term.end
                self.lists[-1].readings.append(reading)
            else:
                self.lists.append(_List(term.start, term.end, found.clause_at(term.start), [reading]))
        self.rest = "".join(rest)

    def _joins(self, earlier: Term, later: Term) -> bool:
        if earlier.end == later.start:
            return earlier.group == later.group
        return (
            later.start - earlier.end < 30
            and self.found.clause_at(earlier.start) == self.found.clause_at(later.start)
            and _JOINT.fullmatch(self.found.text, earlier.end, later.start) is not None
            and not any(
                cue.rule.sets & ~Flag.GENERAL or cue.rule.kind in ("affirmation", "turnabout", "experience")
                for cue in self._between(earlier.end, later.start)
            )
        )

    def _between(self, start: int, end: int) -> list[Cue]:
        near = self.cues[bisect_left(self.starts, start) : bisect_left(self.starts, end)]
        return [cue for cue in near if cue.end <= end and not cue.rule.weak]

    def read(self) -> None:
        starts = [entries.start for entries in self.lists]
        for cue in self.cues:
            if cue.rule.reads in (FORWARD, BACKWARD, BOTH):
                following = bisect_left(starts, cue.start)
                ways = {FORWARD: range(following, len(starts)), BACKWARD: range(following - 1, -1, -1)}
                for way, numbers in ways.items():
                    if cue.rule.reads in (way, BOTH) and numbers:
                        for entries, sure in self._reached(cue, numbers, way == FORWARD):
                            for reading in entries.readings:
                                reading.add(cue, sure)

    def _reached(self, cue: Cue, numbers: range, forward: bool) -> Iterator[tuple[_List, bool]]:
        """The lists in a cue's scope, nearest first, and whether each is so for certain."""
        rule, found = cue.rule, self.found
        clause, last = found.clause_at(cue.start), None
        for entries in map(self.lists.__getitem__, numbers):
            start, end = (cue.end, entries.start) if forward else (entries.end, cue.start)
            if found.sentence[entries.clause] != found.sentence[clause]:
                return
            if entries.clause != clause and rule.covers != "sentence":
                if not (rule.commas and self._goes_on(cue, last, entries, forward)):
                    return
                # 没有发烧，咳嗽 can be read both ways; 都没有 cannot.
                yield entries, not (forward and rule.sets & Flag.DENIED)
            else:
                if end - start > _FARTHEST or (last and rule.covers == "list"):
                    return
                if rule.stops and any(other.rule.kind in rule.stops for other in self._between(start, end)):
                    return
                # The entries before a 、 are part of the list, though they are no terms.
                gap = self.rest[start:end].partition("、")[0] if forward else self.rest[start:end]
                distance = len(_UNIT.findall(gap))
                if distance > rule.reach and not (last and rule.covers == "sentence"):
                    return
                yield entries, distance <= rule.sure or (rule.sure >= 0 and "、" in self.rest[start:end])
            last = entries

    def _goes_on(self, cue: Cue, last: _List | None, entries: _List, forward: bool) -> bool:
        """Whether `entries` continue, across commas, the list that the cue has reached so far."""
        found, sets = self.found, cue.rule.sets
        near = last.clause if last else found.clause_at(cue.start)
        bare = self._opens(entries) and self._closes(entries)
        if forward:
            joined = last is not None and bare and self._closes(last)
        elif last is None:
            joined = bare and cue.start == found.starts[near] and Flag.DENIED in sets  # 高血压，我都没有
        elif Flag.ASKED in sets:
            joined = self._opens(last) and (bare if cue.rule.speaker == PATIENT else self._closes(entries))
        else:
            joined = self._opens(last) and bare and "都" in found.text[last.end : cue.end]
        skipped = range(min(near, entries.clause) + 1, max(near, entries.clause))
        return joined and all(
            found.ends[n] - found.starts[n] <= _SHORT_ENTRY
            and not self._between(found.starts[n], found.ends[n])
            for n in skipped
        )

    def _opens(self, entries: _List) -> bool:
        return bool(_ENTRY_START.fullmatch(self.found.text, self.found.starts[entries.clause], entries.start))

    def _closes(self, entries: _List) -> bool:
        end = max(self.found.ends[entries.clause], entries.end)
        return bool(_ENTRY_END.fullmatch(self.found.text, entries.end, end))


class People:
    """Who the patient is, as far as a dialogue has shown it. A relative often writes for them."""

    def __init__(self) -> None:
        self.patient, self._family_asked, self._named = "", False, ""
        self._said = False  # whether the writer has named a complaint as their own

    def attribute(self, found: Scan, speaker: str, readings: Sequence[Reading]) -> None:
        """Flag the terms of the next utterance that are someone else's. Readings are in the text's order."""
        if not self.patient:
            named = [who for who in found.people if who != "self"]
            if speaker != PATIENT:
                self._family_asked = "bystander" in named
            else:
                history = self._family_asked or "heredity" in found.kinds()
                others = [who for who in named if who == "child" or not (history or who == "bystander")]
                self._named = self._named or next(iter(others), "")
                if readings:
                    first = readings[0].person
                    own = first == "self" and self._named != "child"
                    self.patient = "self" if own else first if first in others else self._named or "self"
        elif self.patient == "self" and not self._said and any(r.person == "child" for r in readings):
            self.patient = "child" if speaker == PATIENT else self.patient
        self._said |= self.patient == "self" and any(reading.person == "self" for reading in readings)
        for reading in readings:
            # A doctor speaks of "the child" also when nobody has yet said that the patient is one.
            person = reading.person
            if person not in ("", self.patient) and (speaker == PATIENT or person != "child"):
                reading.flags |= Flag.SOMEONE_ELSES if self.patient or person == "bystander" else _NONE


def read_reply(question: Reading, reply: Scan, terms: Sequence[Term]) -> Reading | None:
    """What a reply that does not repeat the term says of it, if it is a plain answer.

    `terms` are the reply's own, whose clauses answer for themselves alone.
    """
    if not question.is_open or question.kinds & {"inquiry", "degree"}:
        return None
    taken = {reply.clause_at(term.start) for term in terms}
    answers = [
        cue
        for cue in reply.within(0, _REPLY_LENGTH)
        if (cue.rule.reads == REPLY or cue.rule.sets & (Flag.NORMAL | Flag.ABNORMAL))
        and reply.clause_at(cue.start) not in taken
        and (cue.rule.sure >= 0 or not reply.clause_at(cue.start) or cue.start > reply.starts[-1])
    ]
    if not answers or any(cue.rule.kind == "unsure" for cue in answers):
        return None
    # 对，没有: the later word is the answer. A result outranks the 没 that it starts with.
    agreed = {cue.start for cue in answers if cue.rule.kind == "agreement"}
    plain = [cue for cue in answers if cue.start not in agreed]
    cue = min(plain or answers, key=lambda cue: (cue.start, -cue.end, cue.rule.sure < 0))
    kept = question.flags & (Flag.SOMEONE_ELSES | Flag.PAST | Flag.SUPPOSED | Flag.ADVISED)
    if not plain:
        kept |= question.flags & (Flag.DENIED | Flag.NORMAL)  # 没有高血压吧？对。
    answer = Reading(kept | Flag.ANSWERED)
    answer.add(cue)
    if cue.rule.sure < 0 or cue.rule.reads != REPLY or reply.clause_at(min(agreed, default=cue.start)):
        answer.doubts |= Flag.ANSWERED
    return answer
