"""Since when a patient has had something. A time is tied to a term only where the words tie them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from mieds.notes.drafts import Span
from mieds.notes.faithful import cues
from mieds.notes.faithful.mentions import Mention, exchanges
from mieds.notes.faithful.phrasebook import DURATION, ONSET
from mieds.notes.faithful.stance import Clause


class Time(NamedTuple):
    text: str
    evidence: tuple[Span, ...]


def find_times(clauses: Sequence[Clause], mentions: Sequence[Mention]) -> defaultdict[str, dict[str, Time]]:
    """Per concept, the first time given for each slot."""
    times: defaultdict[str, dict[str, Time]] = defaultdict(dict)
    following = {a.span: b for a, b in pairwise(clauses) if a.span.utterance == b.span.utterance}
    complaints = [mention for mention in mentions if mention.is_complaint and not mention.answer]
    for mention in complaints:
        for slot, time in _stated_times(mention, following.get(mention.clause.span)):
            times[mention.concept].setdefault(slot, time)
    for questions, reply in exchanges(clauses):
        asking = [q for q in questions if cues.HOW_LONG.search(q.text) and not cues.TREATED.search(q.text)]
        answers = [(duration, clause) for clause in reply[:3] if (duration := _bare_duration(clause))]
        ambiguous = any(cues.HOW_OLD.search(question.text) for question in questions)
        if len(asking) == len(answers) == 1 and not (ambiguous and "月" in answers[0][0]):
            (question,), ((duration, answer),) = asking, answers
            # "How long has it been?" is about the complaint with which the patient came.
            vague = cues.VAGUE_HOW_LONG.fullmatch(question.text)
            for mention in complaints[:1] if vague else [m for m in mentions if m.clause is question]:
                times[mention.concept].setdefault(DURATION, Time(duration, (question.span, answer.span)))
    return times


def _bare_duration(clause: Clause) -> str | None:
    """The length of time, if the clause says no more than "about three days now"."""
    match = cues.DURATION.search(clause.text)
    if match and cues.AROUND_DURATION.fullmatch(clause.text[: match.start()] + clause.text[match.end() :]):
        return match[0]
    return None


def _stated_times(mention: Mention, following: Clause | None) -> Iterator[tuple[str, Time]]:
    text, start, end, evidence = mention.clause.text, mention.start, mention.end, (mention.clause.span,)
    for match in cues.DURATION.finditer(text, max(0, start - 30), end + 40):
        if match.start() >= end:
            tied = cues.TERM_TO_DURATION.fullmatch(text, end, match.start())
            if tied and not cues.RATE_OR_AGE.match(text, match.end()):
                yield DURATION, Time(match[0], evidence)
        elif text.startswith("前", match.end()) and cues.ONSET_TO_TERM.fullmatch(
            text, match.end() + 1, start
        ):
            yield ONSET, Time(f"{match[0]}前", evidence)
    for match in cues.ONSET.finditer(text, max(0, start - 30), start):
        if cues.ONSET_TO_TERM.fullmatch(text, match.end(), start):
            yield ONSET, Time(match[0], evidence)
    if following and len(text) - end < 4 and following.text.endswith("了"):
        duration = _bare_duration(following)
        if duration and "月" not in duration:  # months may be a baby's age
            yield DURATION, Time(duration, (*evidence, following.span))
