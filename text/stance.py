"""A term, and how its speaker means it."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Self

from mieds.text.cues import DRUG, ILLNESS, MEASURE, OTHER, PROCEDURE, Cue, Flag
from mieds.text.words import grammar, listed

OVER = "…"  # the words of a term that is only implied, by a remark that it is over
ECHOES = frozenset(listed("echo")) | {"高", "快"}
_ALSO_SAID = str.maketrans({words[0]: words for words in listed("also-said")})
_MEASURES, _COMPLAINT = frozenset(listed("measure")), grammar("<complaint>")
_SORTS = {
    DRUG: re.compile("药|drug|medic", re.IGNORECASE),
    PROCEDURE: re.compile("检查|检验|化验|手术|治疗|test|surgery|procedure", re.IGNORECASE),
    ILLNESS: re.compile("症|疾病|诊断|证候|symptom|diagnos|disease", re.IGNORECASE),
}
_NONE = Flag(0)
_OPEN = Flag.ASKED | Flag.ANSWERED


@cache
def sort_of(category: str) -> str:
    """What a category's items are, going by its name."""
    return next((sort for sort, name in _SORTS.items() if name.search(category)), OTHER)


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
    person: str = ""  # whom the text names as having it
    start: int = 0  # where the term stands
    words: str = ""
    group: str = ""
    complains: bool = False  # its words name a trouble: 失眠 as against 睡眠
    sort: str = OTHER

    @classmethod
    def of(cls, term: Term) -> Self:
        """Before any cue is read."""
        start, _, words, group = term
        sort = sort_of(group)
        sort = MEASURE if sort == ILLNESS and words in _MEASURES else sort
        flags = Flag.RESOLVED if words == OVER else _NONE
        return cls(flags, _NONE, [], "", start, words, group, _COMPLAINT.search(words) is not None, sort)

    def add(self, cue: Cue, sure: bool = True) -> None:
        rule = cue.rule
        if (rule.yields and rule.yields & self.flags) or (rule.needs and not rule.needs & self.flags):
            return
        if rule.about and rule.about.isdisjoint(self.words + self.group):
            return
        if self.sort not in rule.sorts:
            return
        if rule.clears:
            self.flags &= ~rule.clears
        if sets := rule.sets:
            if self.doubts or not sure:
                self.doubts = self.doubts & ~sets if sure else self.doubts | (sets & ~self.flags)
            self.flags |= sets
        self.person = rule.who or self.person
        self.cues.append(cue)

    def is_echoed_by(self, said: str) -> bool:
        """Whether a short remark can be about this term: 不晕 can be about 头晕, and not about 恶心."""
        echoes = ECHOES.intersection(said)
        return not (echoes and self.words) or not echoes.isdisjoint(self.words.translate(_ALSO_SAID))

    def shares_a_word(self, said: str) -> bool:
        return not set(said).isdisjoint(self.words.translate(_ALSO_SAID))

    def cue(self, flag: Flag) -> Cue | None:
        """The cue that set a flag."""
        people = flag == Flag.SOMEONE_ELSES and flag in self.flags
        return next((cue for cue in self.cues if (cue.rule.who if people else flag & cue.rule.sets)), None)

    @property
    def kinds(self) -> set[str]:
        return {cue.rule.kind for cue in self.cues}

    @property
    def is_open(self) -> bool:
        """Whether it is a question that a yes or no would settle."""
        return self.flags & _OPEN == Flag.ASKED
