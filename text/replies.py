"""Which part of a reply answers which of a turn's questions."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from mieds.text.cues import Flag, Scan
from mieds.text.people import SELF
from mieds.text.stance import Reading, Term, read_reply

QUESTION = Flag.ASKED | Flag.QUERIED
ABSENT = Flag.DENIED | Flag.RESOLVED | Flag.NORMAL
UNASSERTED = Flag.SOMEONE_ELSES | Flag.SUPPOSED | Flag.NAMING
_ANSWERED_CLAUSES = 6
_WHICH = re.compile("(前者|第一个|前面的?)|后者|第二个|后面的?")


@dataclass(frozen=True)
class Exchange:
    """A turn that asks, and its reply."""

    question: Scan
    by_doctor: bool
    asked: set[int]  # the turn's items
    first: int  # where the first of them stands
    reply: Scan
    terms: Sequence[Term]  # the reply's
    echoes: Mapping[int, Reading]  # the reply's last reading of each item
    patient: str

    def answer(self, item: int, reading: Reading) -> Reading | None:
        if not (reading.is_open or self.by_doctor):
            return None
        if (echo := self.echoes.get(item)) and Flag.SOMEONE_ELSES not in echo.flags:
            return None if echo.is_open or not reading.is_open else echo
        questions = self._questions
        place = bisect_left(questions, self.question.clause_at(reading.start))
        clauses = [
            n for n in range(min(len(self.reply.starts), _ANSWERED_CLAUSES)) if self._may_answer(n, reading)
        ]
        in_order = len(questions) == len(self.reply.starts) > 1
        answer = read_reply(
            reading, self.reply, self.terms, [n for n in clauses if n == place or not in_order]
        )
        if answer is None:
            return self._presupposed(reading)
        several = len(self.asked) > 1 and not answer.flags & ABSENT and "都" not in self.reply.text
        if (
            several
            and not in_order
            and not self.asked.isdisjoint(self.echoes)
            and answer.cues[0].end - answer.cues[0].start < 3
            and self.reply.text[answer.cues[0].start] in "有是对嗯会"
        ):
            return None  # 有，胸闷: the yes is for the one that is named
        # A bare word may answer the last question alone.
        if (
            not in_order
            and place < len(questions) - 1
            and "都" not in self.reply.text
            and len(self.asked) < len(questions)
        ):
            answer.doubts |= Flag.ANSWERED
        return answer

    @cached_property
    def _questions(self) -> list[int]:
        """The clauses that ask."""
        return sorted(
            {self.question.clause_at(c.start) for c in self.question.cues if c.rule.sets & QUESTION}
        )

    def _may_answer(self, clause: int, reading: Reading) -> bool:
        """Not a clause about a relative, nor one about the other of two things."""
        start, end = self.reply.starts[clause], self.reply.ends[clause]
        people = {cue.rule.who for cue in self.reply.within(start, end)} - {"", SELF, self.patient}
        if people and Flag.SOMEONE_ELSES not in reading.flags:
            return False
        if which := _WHICH.match(self.reply.text, start):
            return bool(which[1]) == (reading.start == self.first)
        return True

    def _presupposed(self, reading: Reading) -> Reading | None:
        """胸痛多久了？三天。To answer such a question is to accept what it takes as given."""
        kinds, heard = reading.kinds, self.reply.kinds(0, _ANSWERED_CLAUSES * 4)
        given = (
            self.by_doctor and kinds & {"inquiry", "degree"} and not kinds & {"manner", "whether", "advice"}
        )
        refused = "no" in heard and "inquiry" in kinds
        if (
            not given
            or refused
            or reading.flags & ABSENT
            or heard & {"unsure", "inquiry"}
            or not self.reply.text
        ):
            return None
        return Reading(
            reading.flags & UNASSERTED | Flag.ANSWERED | Flag.QUERIED, Flag.ANSWERED, reading.cues[:1]
        )
