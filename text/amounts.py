"""What is said beside a term: how long it has lasted, a drug's dose, and a measurement's value."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from mieds.schemas.dialogue import DOCTOR
from mieds.text.mentions import Said
from mieds.text.quantities import DURATION, HOW_LONG, bare_duration, temperatures, times_of
from mieds.text.transcript import Transcript
from mieds.text.words import grammar

_DECIMAL = r"\d+(?:[.。]\d+)?"
_COUNT = rf"(?:{_DECIMAL}(?:[-~到至/]{_DECIMAL})?|[一二两三四五六七八九十半]{{1,3}}(?:分之[一二三])?)"
_PORTION = rf"{_COUNT}\s?(?:<dose-symbol>(?![a-z/])|<dose-unit>)"
_DOSE_PART = rf"(?:(?:<dose-time>{{1,2}}[吃服用喝涂擦]?)?(?:{_PORTION}|{_COUNT}次)|\b(?:qd|bid|tid|qid|qn)\b)"
_DOSE = grammar(rf"{_DOSE_PART}(?:[,、\s]{{0,2}}{_DOSE_PART})*")
_DOSE_MARK = grammar(rf"{_PORTION}|[一每][天日晚周]|早中?晚|[a-z]")
# The rest of a drug's name, and the verbs between it and its dose.
_TO_DOSE = re.compile(r"[^\W\d]{0,7}?(?:[,:(\s]{1,2}(?:口服|外用|[是吃用喝了的,])*)?")
_FEVER = re.compile("[发低高][热烧]|^烧|体温")
_VALUE = grammar(
    r"(?:<before-value>|[:=,(\s]){0,5}"
    r"(?P<value>(?>\d+(?:\.\d+)?(?:\s?[-~/*x×]\s?\d+(?:\.\d+)?){0,2}多?(?:\s?<value-unit>)?))"
    r"(?![、:]|\.\d|<no-value>)"
)
_FEVERISH = 37.0
_ONSET_MARK = grammar("<onset>")
_BRIEF_QUESTION = 12
_ABOUT_ANOTHER_THING = re.compile("[吃用喝服做]|多大|一次|怀孕|月经|出生")


class Amount(NamedTuple):
    turn: int
    start: int
    end: int


class Amounts:
    """Finds them for the terms of one dialogue. Each is tied to a term only by the words."""

    def __init__(self, transcript: Transcript, terms: Sequence[Said]) -> None:
        self.transcript, self._terms = transcript, dict[int, list[Said]]()
        for said in terms:
            self._terms.setdefault(said.turn, []).append(said)

    def duration(self, said: Said) -> Amount | None:
        """How long, or else since when."""
        found = self.transcript.scan(said.turn)
        start, end = said.match[:2]
        number = found.clause_at(start)
        first, last = found.starts[number], max(found.ends[number], end)
        alike = [
            (other.match.start - first, other.match.end - first)
            for other in self._terms[said.turn]
            if first <= other.match.start < other.match.end <= last
            and other.reading.sort == said.reading.sort
        ]
        times = list(times_of(found.text[first:last], start - first, end - first, alike))
        for time, is_onset in sorted(times, key=lambda time: time[1]):
            if not is_onset or _ONSET_MARK.search(found.text, first, start):
                return self._at(said.turn, time, max(first, start - 30))
        if self.transcript.turns[said.turn].speaker == DOCTOR:
            return self._reply_to_how_long(said.turn) if HOW_LONG.search(found.text, end, last) else None
        following = next(self._clauses(said.turn, number + 1), "")
        duration = bare_duration(following) if last - end < 4 else None
        # Months may be a baby's age.
        plain = duration and ("月" not in duration or following.endswith("了"))
        return self._at(said.turn, duration, last) if plain else None

    def duration_of_complaint(self, said: Said) -> Amount | None:
        """The answer to a bare "how long?" that follows the patient's words."""
        asking = int(self.transcript.reply[said.turn])
        if asking == len(self.transcript.turns) or asking in self._terms:
            return None
        questions = [clause for clause in self._clauses(asking) if HOW_LONG.search(clause)]
        plain = len(questions) == 1 and len(questions[0]) <= _BRIEF_QUESTION
        other = _ABOUT_ANOTHER_THING.search(self.transcript.texts[asking])
        return self._reply_to_how_long(asking) if plain and not other else None

    def dose(self, said: Said) -> Amount | None:
        text, end = self.transcript.texts[said.turn], said.match.end
        stop = min((s.match.start for s in self._terms[said.turn] if s.match.start >= end), default=len(text))
        dose = _DOSE.search(text, end, min(stop, end + 60))
        if dose and _TO_DOSE.fullmatch(text, end, dose.start()) and _DOSE_MARK.search(dose[0]):
            return Amount(said.turn, *dose.span())
        return None

    def value(self, said: Said, is_test: bool) -> Amount | None:
        """Only a test's may be a bare whole number: elsewhere that is a date, or the next point of a list."""
        if _FEVER.search(said.match.phrase.text):
            return self._highest_temperature
        found = _VALUE.match(self.transcript.texts[said.turn], said.match.end)
        if found and (not found["value"].isdigit() or (is_test and len(found["value"]) > 1)):
            return Amount(said.turn, *found.span("value"))
        return None

    @cached_property
    def _highest_temperature(self) -> Amount | None:
        readings = [
            (degrees, Amount(turn, start, end))
            for turn, text in enumerate(self.transcript.texts)
            if self.transcript.turns[turn].speaker != DOCTOR
            for degrees, start, end in temperatures(text)
        ]
        highest = max(readings, key=lambda reading: reading[0], default=None)
        return highest[1] if highest and highest[0] >= _FEVERISH else None

    def _reply_to_how_long(self, turn: int) -> Amount | None:
        reply = int(self.transcript.reply[turn])
        if reply == len(self.transcript.turns):
            return None
        answers = [clause for clause in islice(self._clauses(reply), 3) if DURATION.search(clause)]
        return self._at(reply, bare_duration(answers[0]), 0) if len(answers) == 1 else None

    def _clauses(self, turn: int, first: int = 0) -> Iterator[str]:
        found = self.transcript.scan(turn)
        return (found.text[found.starts[n] : found.ends[n]] for n in range(first, len(found.starts)))

    def _at(self, turn: int, words: str | None, after: int) -> Amount | None:
        start = self.transcript.texts[turn].find(words, after) if words else -1
        return Amount(turn, start, start + len(words)) if words and start >= 0 else None
