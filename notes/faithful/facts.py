"""Everything that a note may say about a dialogue, each with the words that support it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mieds.notes.drafts import Span
from mieds.notes.faithful import cues
from mieds.notes.faithful.mentions import Mention, answered, exchanges, mentions_in
from mieds.notes.faithful.phrasebook import Phrasebook
from mieds.notes.faithful.quoting import in_third_person, quoted
from mieds.notes.faithful.restating import restatements
from mieds.notes.faithful.stance import Clause, Stance, read_clauses, stands_alone
from mieds.notes.faithful.timing import Time, find_times
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue
from mieds.text.clauses import is_chinese

_LONGEST_QUOTE = 200
_SHORTEST_QUOTE_WITHOUT_TERM = 5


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
        return self.speaker == DOCTOR and bool(cues.READ_BACK.search(self.text))

    @property
    def is_advice(self) -> bool:
        clauses = [mention.clause for mention in self.mentions] or [self.clause]
        return all(cues.ADVICE.search(clause.earlier[-12:] + clause.text) for clause in clauses)


def is_about_child(dialogue: Dialogue) -> bool:
    return any(cues.CHILD.search(text) for _, text in dialogue.utterances)


def find_facts(dialogue: Dialogue, book: Phrasebook) -> list[Fact]:
    clauses, about_child = read_clauses(dialogue), is_about_child(dialogue)
    inside = {clause.span: list(mentions_in(clause, book, about_child)) for clause in clauses}
    mentions = [mention for found in inside.values() for mention in found]
    for questions, reply in exchanges(clauses):
        mentions += answered(
            questions, [m for question in questions for m in inside[question.span]], reply[0]
        )
    by_concept: defaultdict[str, list[Mention]] = defaultdict(list)
    for mention in mentions:
        by_concept[mention.concept].append(mention)
    times = find_times(clauses, mentions)
    facts = [f for concept, named in by_concept.items() for f in _term_facts(named, times[concept], book)]
    for text, sources in restatements(clauses, about_child):
        concepts = frozenset(mention.concept for mention in inside[sources[0].span] if len(sources) > 1)
        facts.append(Fact(text, PATIENT, Stance.STATED, sources[0], tuple(c.span for c in sources), concepts))
    accompanied = any(cues.ABOUT_A_THIRD.search(text) for who, text in dialogue.utterances if who == DOCTOR)
    for clause in clauses:
        if len(clause.text) <= _LONGEST_QUOTE and stands_alone(clause):
            text, concepts = quoted(clause), frozenset(mention.concept for mention in inside[clause.span])
            if clause.speaker == PATIENT and not accompanied:
                text = in_third_person(text)
            length = len(text) if is_chinese(text) else 2 * len(text.split())
            if not concepts and not is_chinese(text) and not cues.WHOLE_SENTENCE.fullmatch(clause.text):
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
