"""Everything that a note may say about a dialogue, each with the words that support it."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import groupby, pairwise
from typing import NamedTuple

from mieds.notes.drafts import Span
from mieds.notes.faithful.phrasebook import DURATION, ONSET, TREATED, Phrasebook
from mieds.notes.faithful.quoting import Clause, in_third_person, quoted, read_clauses, stands_alone
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue
from mieds.text.clauses import is_chinese
from mieds.text.cues import Flag, scan
from mieds.text.mentions import Said, Transcript, read_matches
from mieds.text.quantities import HOW_LONG, bare_duration, times_of
from mieds.text.stance import Reading, Term, read_reply, read_terms
from mieds.text.terms import Match, Phrase, fold, is_part_of_name, is_part_of_word, listed_terms

_LONGEST_QUOTE = 200
_SHORTEST_QUOTE_WITHOUT_TERM = 5
_VAGUE_HOW_LONG = re.compile(
    r"(?:请问|宝宝|宝贝|孩子|这[种个样]?|情况|症状|现象|出现|持续|已经|大概|生?病|有)*"
    r"(?:几天|多久|多长时间|多少天)[了啦呢啊呀]*"
)
_HOW_OLD = re.compile(r"多大|几岁|几个月|年龄")
# Where the doctor says this, "I" may be a relative.
_ABOUT_A_THIRD = re.compile(r"\b(?:s?he|his|her|him|your (?:son|daughter|child|baby))\b", re.IGNORECASE)
_READ_BACK = re.compile(r"\b(?:you|s?he|patient)(?: (?:ha[sdv]e?|are|is|was|were)|['’](?:re|ve|s))\b", re.I)
# English with a subject, and with no "it" whose meaning would be left behind.
_WHOLE_SENTENCE = re.compile(
    r"(?!.*\bit\b)(?:\w+,? ){0,2}(?:i|my|he|she|his|her|we|you|your|the|there|they)\b.*", re.IGNORECASE
)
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


class Stance(IntEnum):
    """What a note may say of a term. One that is UNCLEAR is quoted with its whole clause, or left out."""

    STATED = 0
    DENIED = 1
    SUSPECTED = 2
    CONDITIONAL = 3
    PAST = 4
    UNCLEAR = 5


def stance_of(reading: Reading, speaker: str) -> Stance:
    """The notes' policy, which is more cautious than the extractors'."""
    flags, doctor = reading.flags, speaker == DOCTOR
    if reading.is_open or flags & (Flag.SOMEONE_ELSES | Flag.RESOLVED | Flag.NORMAL | Flag.PLANNED):
        return Stance.UNCLEAR
    if reading.doubts & (Flag.DENIED | Flag.ANSWERED) or (flags & Flag.ADVISED and not doctor):
        return Stance.UNCLEAR
    if flags & Flag.DENIED:
        plain = not flags & (Flag.SUPPOSED | Flag.HEDGED | Flag.ADVISED | Flag.DIAGNOSED)
        return Stance.DENIED if plain else Stance.UNCLEAR
    if flags & Flag.SUPPOSED:
        advised = flags & Flag.ADVISED and not any(
            c.rule.kind != "condition" and c.rule.sets & Flag.SUPPOSED for c in reading.cues
        )
        return Stance.CONDITIONAL if advised else Stance.UNCLEAR
    if flags & Flag.HEDGED:
        return Stance.SUSPECTED if doctor else Stance.UNCLEAR
    return Stance.PAST if flags & Flag.PAST else Stance.STATED


class Mention(NamedTuple):
    """A term in a clause, and what one speaker makes of it."""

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
        kinds = self.clause.kinds
        particular = kinds & {"particular", "verdict", "person"} or HOW_LONG.search(self.clause.text)
        general = kinds & {"general", "condition", "hedge", "advice"}
        return self.stance == Stance.STATED and bool(particular) and not general

    @property
    def is_complaint(self) -> bool:
        return self.speaker == PATIENT and self.stance == Stance.STATED


class Time(NamedTuple):
    text: str
    evidence: tuple[Span, ...]


@dataclass(frozen=True)
class Fact:
    """A term on which one speaker takes one stance or, with no mentions, a quoted or restated clause."""

    text: str
    speaker: str
    stance: Stance
    clause: Clause  # where it first comes up
    evidence: tuple[Span, ...]
    concepts: frozenset[str]
    mentions: Sequence[Mention] = ()
    times: Mapping[str, Time] = field(default_factory=dict)  # by the slot that each can fill
    retraction: Clause | None = None  # where the speaker later denies it

    @property
    def is_history(self) -> bool:
        """Whether it tells of this patient, whoever says it: English notes are often read back to them."""
        if self.mentions:
            return any(mention.is_complaint or mention.is_finding for mention in self.mentions)
        return self.speaker == DOCTOR and bool(_READ_BACK.search(self.text))

    @property
    def is_advice(self) -> bool:
        clauses = [mention.clause for mention in self.mentions] or [self.clause]
        return all("advice" in clause.kinds for clause in clauses)


def is_about_child(dialogue: Dialogue) -> bool:
    return any("child" in scan(fold(text), speaker).people for speaker, text in dialogue.utterances)


def find_facts(dialogue: Dialogue, book: Phrasebook) -> list[Fact]:
    transcript = Transcript.whole(dialogue)
    clauses = read_clauses(transcript)
    mentions = _find_mentions(transcript, clauses, book)
    inside: defaultdict[Span, list[Mention]] = defaultdict(list)
    for mention in mentions:
        inside[mention.clause.span].append(mention)
    by_concept: defaultdict[str, list[Mention]] = defaultdict(list)
    for mention in mentions:
        by_concept[mention.concept].append(mention)
    times = _find_times(clauses, mentions)
    facts = [f for concept, named in by_concept.items() for f in _term_facts(named, times[concept], book)]
    for text, sources in (
        *_highest_temperature(clauses, transcript),
        *_denied_questions(clauses, transcript),
    ):
        concepts = frozenset(mention.concept for mention in inside[sources[0].span] if len(sources) > 1)
        facts.append(Fact(text, PATIENT, Stance.STATED, sources[0], tuple(c.span for c in sources), concepts))
    accompanied = any(_ABOUT_A_THIRD.search(text) for who, text in dialogue.utterances if who == DOCTOR)
    for clause in clauses:
        if len(clause.text) <= _LONGEST_QUOTE and stands_alone(
            clause, transcript.scan(clause.span.utterance)
        ):
            text, concepts = quoted(clause), frozenset(mention.concept for mention in inside[clause.span])
            if clause.speaker == PATIENT and not accompanied:
                text = in_third_person(text)
            length = len(text) if is_chinese(text) else 2 * len(text.split())
            if not concepts and not is_chinese(text) and not _WHOLE_SENTENCE.fullmatch(clause.text):
                continue
            if length >= (3 if concepts else _SHORTEST_QUOTE_WITHOUT_TERM):
                facts.append(Fact(text, clause.speaker, Stance.STATED, clause, (clause.span,), concepts))
    return facts


def _term_facts(named: Sequence[Mention], times: Mapping[str, Time], book: Phrasebook) -> Iterator[Fact]:
    """A fact for each stance that a speaker takes on one concept, unless it is overturned."""
    # Of the dialogue's own words for the concept, the one that notes prefer. One character is too few.
    worded = max(named, key=lambda mention: (len(mention.term) > 1, book.terms[mention.term]))
    text = worded.clause.text[worded.start : worded.end] if len(worded.term) > 1 else worded.concept
    plain = [mention for mention in named if mention.stance in (Stance.STATED, Stance.DENIED)]
    last = {m.speaker: m for m in sorted(plain, key=lambda mention: (mention.answer or mention.clause).span)}
    denials = {speaker: mention for speaker, mention in last.items() if mention.stance == Stance.DENIED}
    for speaker, stance in dict.fromkeys((m.speaker, m.stance) for m in named if m.stance != Stance.UNCLEAR):
        same = [mention for mention in named if (mention.speaker, mention.stance) == (speaker, stance)]
        first = max(same, key=lambda m: (speaker == DOCTOR and m.is_finding, m.term == worded.term))
        denial = denials.get(speaker) if stance != Stance.DENIED else None
        if stance == Stance.DENIED and any(mention.is_complaint for mention in named):
            continue
        if speaker == DOCTOR and (denial or (PATIENT in denials and not any(m.is_complaint for m in named))):
            continue
        sources = [first] if first.term == worded.term else [first, worded]
        evidence = tuple(
            sorted({c.span for mention in sources for c in (mention.clause, mention.answer) if c})
        )
        dated = times if first.is_complaint or (stance == Stance.STATED and PATIENT not in last) else {}
        retraction = denial.clause if denial and not denial.answer and not denial.clause.asked else None
        yield Fact(
            text,
            speaker,
            stance,
            same[0].clause,
            evidence,
            frozenset([first.concept]),
            same,
            dated,
            retraction,
        )


def _find_mentions(transcript: Transcript, clauses: Sequence[Clause], book: Phrasebook) -> list[Mention]:
    """Each term as its speaker means it; then the doctor's questions again, as the patient answered them."""
    matches: dict[int, list[Match]] = {}
    concepts, terms = dict[str, int](), dict[Phrase, str]()
    nested = set()
    for turn, (_, text) in enumerate(transcript.turns):
        matches[turn] = []
        found = book.finder.find_all(text) if len(text) <= 20 * _LONGEST_QUOTE else []
        for start, end, term in found:
            around = [
                other for left, right, other in found if left <= start and end <= right and other != term
            ]
            # "Cough" is not named by "cough syrup", nor "bronchitis" by "bronchiolitis".
            if any(other in listed_terms() for other in around) or is_part_of_word(text, start, end):
                continue
            if not is_part_of_name(text, end) or term in book.drugs:
                number = concepts.setdefault(listed_terms().get(term, term), len(concepts))
                terms[phrase := Phrase(fold(term), number)] = term
                matches[turn].append(Match(start, end, phrase))
                nested |= {(turn, start, end)} if around else set()
    starts = [clause.span[:2] for clause in clauses]
    read: list[tuple[Mention, Said]] = []
    for said in read_matches(transcript, matches):
        start, end = said.match[:2]
        clause = clauses[at - 1] if (at := bisect_right(starts, (said.turn, start))) else None
        if clause and clause.span.utterance == said.turn and end <= clause.span.end:
            stance, offset = stance_of(said.reading, clause.speaker), clause.span.start
            # "How long have you coughed?" takes the cough as known.
            if clause.asked and (clause.speaker == DOCTOR or not is_chinese(clause.text)):
                given = HOW_LONG.match(clause.text[end - offset :].removeprefix("有"))
                stance = Stance.STATED if given else Stance.UNCLEAR
            place = start - offset, end - offset, clause, clause.speaker
            read.append(
                (Mention(terms[said.match.phrase], *place, stance, (said.turn, start, end) in nested), said)
            )
    mentions = [mention for mention, _ in read]
    for questions, reply in _exchanges(clauses):
        asked = [pair for pair in read if pair[0].clause in questions]
        mentions += _answered(questions, asked, reply[0])
    return mentions


def _exchanges(clauses: Sequence[Clause]) -> Iterator[tuple[list[Clause], list[Clause]]]:
    """The questions of each of the doctor's utterances, with the patient's reply."""
    turns = [list(group) for _, group in groupby(clauses, lambda clause: clause.span.utterance)]
    for turn, reply in pairwise(turns):
        questions = [clause for clause in turn if clause.asked and clause.speaker == DOCTOR]
        if questions and reply[0].speaker == PATIENT:
            yield questions, reply


def _answered(
    questions: Sequence[Clause], asked: Sequence[tuple[Mention, Said]], reply: Clause
) -> Iterator[Mention]:
    """A no denies every term of a lone question. A yes to a list does not say which, and so states none."""
    if len({question.sentence for question in questions}) > 1 and not reply.text.startswith("都"):
        return
    alone = sum(not mention.nested for mention, _ in asked) == 1
    for mention, said in asked:
        answer = said.answer
        if answer and Flag.ANSWERED in answer.flags and answer.cues[0].end <= reply.span.end + 1:
            stance = stance_of(answer, PATIENT)
            if stance == Stance.DENIED or (alone and not said.reading.flags & Flag.DENIED):
                yield mention._replace(speaker=PATIENT, stance=stance, answer=reply)


def _find_times(clauses: Sequence[Clause], mentions: Sequence[Mention]) -> defaultdict[str, dict[str, Time]]:
    """Per concept, the first time given for each slot. A time is tied to a term only by the words."""
    times: defaultdict[str, dict[str, Time]] = defaultdict(dict)
    following = {a.span: b for a, b in pairwise(clauses) if a.span.utterance == b.span.utterance}
    complaints = [mention for mention in mentions if mention.is_complaint and not mention.answer]
    for mention in complaints:
        clause, own = mention.clause, times[mention.concept]
        for text, is_onset in times_of(clause.text, mention.start, mention.end):
            own.setdefault(ONSET if is_onset else DURATION, Time(text, (clause.span,)))
        after = following.get(clause.span)
        if after and len(clause.text) - mention.end < 4 and after.text.endswith("了"):
            duration = bare_duration(after.text)
            if duration and "月" not in duration:  # months may be a baby's age
                own.setdefault(DURATION, Time(duration, (clause.span, after.span)))
    for questions, reply in _exchanges(clauses):
        asking = [q for q in questions if HOW_LONG.search(q.text) and not TREATED.search(q.text)]
        answers = [(duration, clause) for clause in reply[:3] if (duration := bare_duration(clause.text))]
        ambiguous = any(_HOW_OLD.search(question.text) for question in questions)
        if len(asking) == len(answers) == 1 and not (ambiguous and "月" in answers[0][0]):
            (question,), ((duration, answer),) = asking, answers
            # "How long has it been?" is about the complaint with which the patient came.
            vague = _VAGUE_HOW_LONG.fullmatch(question.text)
            for mention in complaints[:1] if vague else [m for m in mentions if m.clause is question]:
                times[mention.concept].setdefault(DURATION, Time(duration, (question.span, answer.span)))
    return times


def _highest_temperature(
    clauses: Sequence[Clause], transcript: Transcript
) -> Iterator[tuple[str, tuple[Clause, ...]]]:
    """A thermometer's reading makes sense only when it is restated."""
    readings = []
    for clause in clauses:
        if clause.speaker == PATIENT and _SPEAKS_OF_FEVER.search(clause.text):
            turn, offset, _ = clause.span
            for match in _TEMPERATURE.finditer(clause.text):
                term = Term(offset + match.start(), offset + match.end(), match[0])
                if stance_of(read_terms(transcript.scan(turn), [term])[0], PATIENT) == Stance.STATED:
                    readings.append((float(f"{match[1]}.{match[2] or match[3] or 0}"), match[0], clause))
    if readings:
        _, text, clause = max(readings, key=lambda reading: reading[0])
        highest = "最高" in clause.text or len({reading[0] for reading in readings}) > 1
        yield f"体温{'最高' * highest}{text}", (clause,)


def _denied_questions(
    clauses: Sequence[Clause], transcript: Transcript
) -> Iterator[tuple[str, tuple[Clause, ...]]]:
    """So does a bare no to an English question."""
    for questions, reply in _exchanges(clauses):
        question = quoted(questions[-1])
        if is_chinese(question) or len(questions) > 1 or "denial" in questions[0].kinds:
            continue
        answer = read_reply(Reading(Flag.ASKED), transcript.scan(reply[0].span.utterance), ())
        if (
            answer
            and Flag.DENIED in answer.flags
            and not any("turnabout" in clause.kinds for clause in reply)
        ):
            for opening, denial in _DENIALS.items():
                if match := re.match(opening, question, re.IGNORECASE):
                    yield denial + question[match.end() :], (questions[0], reply[0])
                    break
