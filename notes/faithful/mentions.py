"""Where a dialogue names terms, and what a yes or no says about those that the doctor asked for."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from mieds.notes.faithful import cues
from mieds.notes.faithful.phrasebook import Phrasebook
from mieds.notes.faithful.stance import Clause, Stance, stance_on
from mieds.notes.terms import listed_terms
from mieds.schemas.dialogue import DOCTOR, PATIENT


class Mention(NamedTuple):
    term: str
    start: int
    end: int
    clause: Clause
    speaker: str
    stance: Stance
    nested: bool  # inside a longer term
    answer: Clause | None = None  # the patient's reply, if the clause is the doctor's question

    @property
    def concept(self) -> str:
        return listed_terms().get(self.term, self.term)

    @property
    def is_finding(self) -> bool:
        """Whether a doctor says that this patient has it."""
        text = self.clause.text
        general = cues.IN_GENERAL.search(self.clause.earlier[-12:] + text)
        return self.stance == Stance.STATED and bool(cues.ABOUT_THIS_PATIENT.search(text)) and not general

    @property
    def is_complaint(self) -> bool:
        return self.speaker == PATIENT and self.stance == Stance.STATED


def mentions_in(clause: Clause, book: Phrasebook, about_child: bool) -> Iterator[Mention]:
    terms = list(book.finder.find_all(clause.text))
    for start, end, term in terms:
        around = [other for left, right, other in terms if left <= start and end <= right and other != term]
        # "Cough" is not named by "cough syrup", nor "bronchitis" by "bronchiolitis".
        if any(other in listed_terms() for other in around):
            continue
        if cues.PART_OF_NAME.match(clause.text, end) and term not in book.drugs:
            continue
        if len(term) == 1 and cues.NOT_A_SYMPTOM.search(clause.text[max(start - 1, 0) : end + 1]):
            continue
        stance = stance_on(clause, start, end, terms, about_child)
        yield Mention(term, start, end, clause, clause.speaker, stance, bool(around))


def exchanges(clauses: Sequence[Clause]) -> Iterator[tuple[list[Clause], list[Clause]]]:
    """The questions of each of the doctor's utterances, with the patient's reply."""
    turns = [list(group) for _, group in groupby(clauses, lambda clause: clause.span.utterance)]
    for turn, reply in pairwise(turns):
        questions = [clause for clause in turn if clause.asked and clause.speaker == DOCTOR]
        if questions and reply[0].speaker == PATIENT:
            yield questions, reply


def answered(questions: Sequence[Clause], asked: Sequence[Mention], reply: Clause) -> Iterator[Mention]:
    """A no denies every term of a lone question. A yes to a list does not say which, and so states none."""
    if len({question.sentence for question in questions}) > 1 and not cues.ALL_OF_THEM.match(reply.text):
        return
    for mention in asked:
        question = mention.clause.text
        if cues.NO_PLAIN_ANSWER.search(question) or cues.OTHER_PERSON.search(question):
            continue
        if cues.NO.match(reply.text):
            yield mention._replace(speaker=PATIENT, stance=Stance.DENIED, answer=reply)
        elif cues.YES.match(reply.text) and sum(not other.nested for other in asked) == 1:
            doubts = cues.NEGATION.search(cues.YES_OR_NO.sub("", question)) or cues.CHOICE.search(question)
            if not doubts:
                stance = Stance.PAST if cues.PAST.search(question) else Stance.STATED
                yield mention._replace(speaker=PATIENT, stance=stance, answer=reply)
