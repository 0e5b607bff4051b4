"""Which part of a reply answers which of a turn's questions, and what it says."""

import re
from bisect import bisect_left
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from mieds.text.cues import DRUG, ILLNESS, MEASURE, PROCEDURE, REPLY, Cue, Flag, Scan
from mieds.text.people import SELF
from mieds.text.stance import ECHOES, Reading, Term
from mieds.text.words import grammar

QUESTION = Flag.ASKED | Flag.QUERIED
ABSENT = Flag.DENIED | Flag.RESOLVED | Flag.NORMAL
UNASSERTED = Flag.SOMEONE_ELSES | Flag.SUPPOSED | Flag.NAMING
_STATES = ABSENT | Flag.ABNORMAL
_RESULT = Flag.NORMAL | Flag.ABNORMAL
_ANSWERED_CLAUSES, _REPLY_LENGTH = 6, 24
_MODAL, _PERMITTING = grammar("<modal>"), grammar("<permitting>")
_FORMERLY, _CORRECTION = grammar("<formerly>"), grammar(r"<correction>\W")
_BEFORE_RESULT = grammar("<before-result>*")
_AFTER_ANSWER = grammar("(?:<lead-in>|<reply-filler>|<empty>)*+(?:<going-on>|$)")
_REPORTING = grammar(r"说(?:没有?|有)<particle>*(?!\w)")  # 我妈说没有 is not about the mother
_WHICH = re.compile("(前者|[第前]一个|前面)|后者|第二个|后一个|后面")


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
        if not reading.flags & QUESTION:
            return self._answer_to_all(reading)
        if not self.by_doctor and reading.sort in (PROCEDURE, DRUG) and not self._asks_for_advice(reading):
            return None  # 心电图有辐射吗？没有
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
            return self._answer_to_all(reading) or self._presupposed(reading)
        word = answer.cues[0]
        if (
            word.rule.sure < 0
            and self.reply.text[word.start] not in "有没不无嗯恩对是会都用"
            and self._has_inquiry
        ):
            return None  # 多久了？有水肿吗？半年了
        if not self.by_doctor and word.rule.reads != REPLY and reading.sort == ILLNESS:
            return None  # 是心梗吗？没事的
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

    @cached_property
    def _word_for_all(self) -> Cue | None:
        return next((cue for cue in self.reply.cues if cue.rule.covers == "all"), None)

    @cached_property
    def _has_inquiry(self) -> bool:
        return "inquiry" in self.question.kinds()

    def _asks_for_advice(self, reading: Reading) -> bool:
        found = self.question
        clause = found.clause_at(reading.start)
        return bool(
            _MODAL.search(found.text, found.starts[clause], found.ends[min(clause + 1, len(found.ends) - 1)])
        )

    def _may_answer(self, clause: int, reading: Reading) -> bool:
        """Not a clause about a relative, nor a question, nor one about the other of two things."""
        start, end = self.reply.starts[clause], self.reply.ends[clause]
        named = (
            cue for cue in self.reply.within(start, end) if not _REPORTING.match(self.reply.text, cue.end)
        )
        people = {cue.rule.who for cue in named} - {"", SELF, self.patient}
        if people and Flag.SOMEONE_ELSES not in reading.flags:
            return False
        if any(
            c.rule.sets & Flag.ASKED and self.reply.text[c.start] in "吗么"
            for c in self.reply.within(start, end)
        ):
            return False
        if which := _WHICH.match(self.reply.text, start):
            return bool(which[1]) == (reading.start == self.first)
        return True

    def _answer_to_all(self, reading: Reading) -> Reading | None:
        """你说的这些我都有 answers for all that the doctor named, asked or not."""
        if not self.by_doctor or len(self.asked) < 2 or reading.sort not in (ILLNESS, MEASURE):
            return None
        if reading.flags & (Flag.DIAGNOSED | Flag.NAMING) or "manner" in reading.kinds:
            return None
        cue = self._word_for_all
        return cue and Reading(reading.flags & Flag.SOMEONE_ELSES | Flag.ANSWERED | cue.rule.sets, cues=[cue])

    def _presupposed(self, reading: Reading) -> Reading | None:
        """胸痛多久了？三天。To answer such a question is to accept what it takes as given."""
        kinds, heard = reading.kinds, self.reply.kinds(0, _ANSWERED_CLAUSES * 4)
        given = self.by_doctor and kinds & {"inquiry", "degree"} and not kinds & {"whether", "advice"}
        # 睡眠怎么样 takes no trouble as given, but 头晕怎么样了 does.
        given = given and ("manner" not in kinds or "progress" in kinds)
        # 痛得厉害就吃药 asks nothing.
        given = given and (Flag.ASKED in reading.flags or "inquiry" in kinds)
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


def read_reply(
    question: Reading, reply: Scan, terms: Sequence[Term], clauses: Container[int] | None = None
) -> Reading | None:
    """What a reply that does not repeat the term says of it, if it is a plain answer.

    `terms` are the reply's own, whose clauses answer for themselves alone. Only `clauses` are read.
    """
    kinds = question.kinds
    if not question.is_open and "manner" not in kinds:
        return None
    answers = _answers(question, reply, terms[:_REPLY_LENGTH], clauses)
    if any(cue.rule.kind == "unsure" for cue in answers):
        return None
    over = [cue for cue in answers if Flag.RESOLVED in cue.rule.sets]
    if over and "progress" in kinds and "relapse" not in reply.kinds():
        answers = over
    elif "manner" in kinds:
        # 一天一次，很干: one fault outweighs what is well.
        faults = [c for c in answers if Flag.ABNORMAL in c.rule.sets and not _is_superseded(c, reply)]
        answers = faults or [cue for cue in answers if cue.rule.sets & _RESULT]
    elif kinds & {"inquiry", "degree"}:
        return None
    elif Flag.NORMAL not in question.flags:
        answers = [
            cue for cue in answers if cue.rule.reads != REPLY or cue.rule.kind != "normal"
        ]  # a bare 好
    if Flag.DENIED in question.flags:  # 可以 means no after 可以不做吗, but yes after 不能做吗
        answers = [cue for cue in answers if not _PERMITTING.fullmatch(reply.text, cue.start, cue.end)]
    if not answers:
        return None
    answers = [cue for cue in answers if not _is_superseded(cue, reply)] or answers
    # 对，没有 and 不，有的: the later word is the answer. A result outranks the 没 that it starts with.
    agreed = {cue.start for cue in answers if cue.rule.kind == "agreement"}
    plain = [cue for cue in answers if cue.start not in agreed and (cue.rule.sure >= 0 or not agreed)]
    if Flag.DENIED in question.flags and any(c.rule.kind == "yes" and c.rule.sure >= 0 for c in plain):
        plain = [cue for cue in plain if cue.rule.kind == "yes"]
    cue = min(plain or answers, key=lambda cue: (cue.rule.sure < 0, cue.start, -cue.end))
    said = reply.text[cue.start : cue.end]
    kept = question.flags & (Flag.SOMEONE_ELSES | Flag.PAST | Flag.SUPPOSED | Flag.ADVISED | Flag.NAMING)
    if Flag.DONE in question.flags:
        kept &= ~Flag.ADVISED  # 复查了吗
    answer = Reading(kept | Flag.ANSWERED | _meaning(question, cue, said, bool(plain)), cues=[cue])
    if cue.rule.sure < 0 or reply.clause_at(min(agreed, default=cue.start)) > 1:
        answer.doubts |= Flag.ANSWERED
    return answer


def _is_superseded(cue: Cue, reply: Scan) -> bool:
    """The first answer of 以前没有，现在有 and of 没有，不对，有过."""
    formerly = _FORMERLY.match(reply.text, reply.starts[reply.clause_at(cue.start)])
    return bool(formerly or _CORRECTION.search(reply.text, cue.end, _REPLY_LENGTH))


def _answers(
    question: Reading, reply: Scan, terms: Sequence[Term], clauses: Container[int] | None
) -> list[Cue]:
    found = []
    for cue in reply.within(0, _REPLY_LENGTH):
        rule = cue.rule
        if rule.reads != REPLY and not (rule.sets & _RESULT):
            continue
        clause = reply.clause_at(cue.start)
        first, last = reply.starts[clause], reply.ends[clause]
        # 没有就是头晕 answers before it goes on to its own term.
        if any(first <= t.start < last and "turnabout" not in reply.kinds(cue.end, t.start) for t in terms):
            continue
        if rule.reads != REPLY:
            bare = _BEFORE_RESULT.fullmatch(reply.text, first, cue.start) and last - cue.end < 3
            if not (rule.reach and bare) or (clause and question.sort == ILLNESS):
                continue
        elif rule.sure < 0 and not (
            _AFTER_ANSWER.match(reply.text, cue.end, max(last, cue.end))
            or question.shares_a_word(reply.text[cue.end : last])
        ):
            continue  # 没有做过胸片 is no answer to 有湿疹吗
        if (
            (clauses is None or clause in clauses)
            and (rule.sure >= 0 or not clause or cue.start > reply.starts[-1])
            and (question.sort in rule.sorts or rule.reads != REPLY)
            and (not rule.about or not rule.about.isdisjoint(question.words))
            and (rule.about or question.is_echoed_by(reply.text[cue.start : cue.end]))
        ):
            found.append(cue)
    return found


def _meaning(question: Reading, cue: Cue, said: str, plain: bool) -> Flag:
    """A yes or no takes its sense from the question: 没有 after 好了吗 is not 没有 after 有吗."""
    asked, sets = question.flags & _STATES, cue.rule.sets
    if not plain:
        return asked
    if sets != Flag.DENIED:
        return sets or asked & Flag.ABNORMAL
    if Flag.RESOLVED in asked:
        return Flag(0)
    if Flag.ABNORMAL in asked or (Flag.NORMAL in asked and said[0] == "没"):
        return Flag.NORMAL  # 有问题吗, 没问题吧
    return Flag.ABNORMAL if Flag.NORMAL in asked and ECHOES.isdisjoint(said) else sets
