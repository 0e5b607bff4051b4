"""How a speaker stands to what they name: do they state it, deny it, or only ask or suppose?

The rules are cautious. Whatever they cannot place is UNCLEAR, and is then quoted whole or left out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from mieds.notes.drafts import Span
from mieds.notes.faithful import cues
from mieds.schemas.dialogue import DOCTOR, Dialogue
from mieds.text.clauses import clauses, is_chinese, sentences

# How far a negation or a question reaches in Chinese typed without punctuation, in characters.
_REACH = 8
LONGEST_CLAUSE = 1000  # a longer run of text without any pause is not read


class Stance(IntEnum):
    STATED = 0
    DENIED = 1
    SUSPECTED = 2
    CONDITIONAL = 3
    PAST = 4
    UNCLEAR = 5


@dataclass(frozen=True)
class Clause:
    """The least that can be quoted without changing its sense: in English, a whole sentence."""

    span: Span
    speaker: str
    text: str
    asked: bool
    sentence: Span
    earlier: str  # the last of what the sentence says before it


def _is_question(text: str, speaker: str) -> bool:
    patterns = [cues.YES_OR_NO, cues.OPEN_QUESTION, cues.QUESTION_END]
    return any(p.search(text) for p in patterns + [cues.DOCTORS_QUESTION_END] * (speaker == DOCTOR))


def _parts(sentence: str, speaker: str) -> Iterator[tuple[int, int]]:
    if not is_chinese(sentence):
        yield 0, len(sentence)
        return
    for start, end, _ in clauses(sentence):
        # Advice must not be parted from its condition.
        if speaker == DOCTOR and cues.CONDITION.search(sentence[start:end]):
            yield start, len(sentence)
            return
        yield start, end


def read_clauses(dialogue: Dialogue) -> list[Clause]:
    found = []
    for number, (speaker, text) in enumerate(dialogue.utterances):
        for first, last, mark in sentences(text):
            sentence = text[first:last]
            parts = [
                (start, end) for start, end in _parts(sentence, speaker) if end - start <= LONGEST_CLAUSE
            ]
            asked = [_is_question(sentence[start:end], speaker) for start, end in parts]
            if parts and ("?" in mark or "？" in mark):
                asked[-1] = True
            for position, (start, end) in enumerate(parts):
                # A doctor's question takes in the list that leads up to it.
                asks = any(asked[position : position + (4 if speaker == DOCTOR else 1)])
                span = Span(number, first + start, first + end)
                whole, earlier = Span(number, first, last), sentence[max(0, start - 40) : start]
                found.append(Clause(span, speaker, sentence[start:end], asks, whole, earlier))
    return found


def _before_list(text: str, start: int, terms: Sequence[tuple[int, int, str]]) -> str:
    """The text before the list of terms that reaches to `start`: a denial covers the whole list."""
    for earlier_start, earlier_end, _ in reversed(terms):
        if earlier_end <= start and cues.LIST_JOINT.fullmatch(text[earlier_end:start]):
            start = earlier_start
    return text[:start]


def _is_asked_about(clause: Clause, before: str, after: str) -> bool:
    if not clause.asked:
        return False
    if cues.HOW_LONG.match(after.removeprefix("有")):  # "How long have you coughed?" takes the cough as known
        return False
    if clause.speaker == DOCTOR or not is_chinese(clause.text) or cues.YES_OR_NO.search(before):
        return True
    if cues.ASKED_AS_TOPIC.match(after) or not _is_question(clause.text, clause.speaker):
        return True
    # In "coughing for three days what shall I do", the cough is not in question.
    if cues.REPORTING.search(before) and cues.QUESTION_OPENING.search(after):
        return bool(cues.QUESTION_OPENING.search(before.removesuffix("是")))
    if cues.OPEN_QUESTION.search(after) and not cues.QUESTION_OPENING.search(before[-3:]):
        return False
    return len(after) <= 3 or bool(
        cues.QUESTION_OPENING.search(before[-_REACH:]) or cues.YES_OR_NO.match(after)
    )


def stance_on(
    clause: Clause, start: int, end: int, terms: Sequence[tuple[int, int, str]], about_child: bool
) -> Stance:
    """The stance on characters `start` to `end` of the clause, among whose `terms` they are."""
    before, after = clause.text[:start], clause.text[end:]
    chinese, doctor = is_chinese(clause.text), clause.speaker == DOCTOR
    head = _before_list(clause.text, start, terms)
    near = head[-_REACH:] if chinese and not doctor else head
    if _is_asked_about(clause, before, after) or cues.OTHER_PERSON.search(before):
        return Stance.UNCLEAR
    if doctor and cues.MOTHERS_DIET.search(clause.earlier):
        return Stance.UNCLEAR
    if about_child and cues.PARENT_SPEAKING.search(head):
        return Stance.UNCLEAR
    if cues.CONDITION.search(clause.text if doctor else before):
        own = before[max(map(before.rfind, "，,")) + 1 :][-_REACH:]
        advised = doctor and chinese and cues.CONDITION.search(before) and cues.ACTION.search(own)
        spoiled = cues.NEGATION.search(own[-4:]) or cues.RULED_OUT.search(own) or cues.GONE.match(after)
        return Stance.CONDITIONAL if advised and not spoiled else Stance.UNCLEAR
    if denial := cues.DENIAL.search(head):
        doubled = cues.NEGATION.search(head[: denial.start()][-2:]) or cues.HEDGE.search(near)
        return Stance.UNCLEAR if doubled else Stance.DENIED
    if cues.ADVISED_AGAINST.match(after) if doctor else cues.PLANNED.search(head[-12:] if chinese else head):
        return Stance.UNCLEAR
    if cues.NEGATION.search(near) or cues.RULED_OUT.search(near) or cues.GONE.match(after):
        return Stance.UNCLEAR
    if not head and cues.LIST_END.match(after) and _opens_a_list(clause.earlier):
        return Stance.UNCLEAR
    if cues.HEDGE.search(near) or (doctor and cues.LIKELY.match(after)):
        return Stance.SUSPECTED if doctor else Stance.UNCLEAR
    return Stance.PAST if cues.PAST.search(near) else Stance.STATED


def _opens_a_list(earlier: str) -> bool:
    """Whether a bare term may continue "no fever, cough, ...", whose commas hide where the denial ends."""
    for start, end, _ in reversed(clauses(earlier)):
        part = earlier[start:end]
        if cues.RULED_OUT.search(part) or any(
            cues.DENIAL.search(part[:stop]) for stop in range(1, len(part))
        ):
            return True
        if len(part) > 4:
            break
    return False


def stands_alone(clause: Clause) -> bool:
    """Whether the clause keeps its sense when it is quoted without its sentence."""
    in_list = (len(clause.text) <= 4 or cues.LIST_END.match(clause.text, 2)) and _opens_a_list(clause.earlier)
    return not (
        clause.asked
        or in_list
        or cues.UNFINISHED.search(clause.text)
        or cues.MOTHERS_DIET.search(clause.earlier)
    )
