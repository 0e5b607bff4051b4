"""The patient's answers that make sense only when restated: a thermometer's reading, and a bare no."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mieds.notes.faithful import cues
from mieds.notes.faithful.mentions import exchanges
from mieds.notes.faithful.quoting import quoted
from mieds.notes.faithful.stance import Clause, Stance, stance_on
from mieds.schemas.dialogue import PATIENT

_TEMPERATURE = re.compile(
    r"(?<![\d.])(?<![\d度℃][~到至-])"
    r"(3[5-9]|4[01])(?:\.(\d)[度℃]?|度(\d)(?![\d天次个小])|度|℃)多?(?![\d度℃天周斤克~到至以kcm-]|\.\d|不到)"
)
_SPEAKS_OF_FEVER = re.compile(r"体温|温度|[烧热度℃量]")
# The opening of an English question, and what takes its place if the answer is no.
_DENIALS = {
    r"(?:(?:do|did) you have|have you (?:ever )?(?:had|noticed)|is there|are there) (?:any |a |an )?": "no ",
    r"any ": "no ",
    r"do you ": "does not ",
    r"are you ": "not ",
    r"have you ever ": "has never ",
}


class Restatement(NamedTuple):
    text: str
    clauses: tuple[Clause, ...]


def restatements(clauses: Sequence[Clause], about_child: bool) -> Iterator[Restatement]:
    yield from _highest_temperature(clauses, about_child)
    yield from _denied_questions(clauses)


def _highest_temperature(clauses: Sequence[Clause], about_child: bool) -> Iterator[Restatement]:
    readings = [
        (float(f"{match[1]}.{match[2] or match[3] or 0}"), match[0], clause)
        for clause in clauses
        if clause.speaker == PATIENT and _SPEAKS_OF_FEVER.search(clause.text)
        for match in _TEMPERATURE.finditer(clause.text)
        if stance_on(clause, match.start(), match.end(), [], about_child) == Stance.STATED
    ]
    if readings:
        _, text, clause = max(readings, key=lambda reading: reading[0])
        highest = "最高" in clause.text or len({reading[0] for reading in readings}) > 1
        yield Restatement(f"体温{'最高' * highest}{text}", (clause,))


def _denied_questions(clauses: Sequence[Clause]) -> Iterator[Restatement]:
    for questions, reply in exchanges(clauses):
        question = quoted(questions[-1])
        plain = (
            len(questions) == 1
            and not cues.NEGATION.search(question)
            and not cues.OPEN_QUESTION.search(question)
        )
        if plain and cues.NO.match(reply[0].text) and not any(cues.EXCEPTION.search(c.text) for c in reply):
            for opening, denial in _DENIALS.items():
                if match := re.match(opening, question, re.IGNORECASE):
                    text = denial + question[match.end() :]
                    yield Restatement(text, (questions[0], reply[0]))
                    break
