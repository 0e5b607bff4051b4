"""Everything that a note may say about a dialogue, each with the words that support it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from mieds.notes.drafts import Span, in_chinese
from mieds.notes.faithful.claims import Mention, Role, Stance, names_another, read_mentions
from mieds.notes.faithful.phrasebook import ENDS_AS_DRUG, Kind, Phrasebook
from mieds.notes.faithful.quoting import Clause, addressed_as, in_third_person, quoted, stands_alone
from mieds.notes.faithful.restating import Time, find_times, read_exchanges, restatements
from mieds.notes.routes import Route
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue
from mieds.text import quantities
from mieds.text.clauses import is_chinese
from mieds.text.cues import Flag
from mieds.text.mentions import Transcript

_LONGEST_QUOTE = 200
_SHORTEST_QUOTE_WITHOUT_TERM = 5
_STILL = re.compile("现在|今天|目前|已经|了$")
# Where the doctor says this, "I" may be a relative.
_ABOUT_A_THIRD = re.compile(r"\b(?:s?he|his|her|him|your (?:son|daughter|child|baby))\b", re.IGNORECASE)
_READ_BACK = re.compile(
    r"\b(?:you|s?he|patient)(?: (?:ha[sdv]e?|are|is|was|were|do(?:es)?(?:n['’]t)?|\w+ed(?<!eed))"
    r"|['’](?:re|ve|s))\b|^(?:your|his|her|there)\b",
    re.IGNORECASE,
)
# English with a subject, and with no "it" whose meaning would be left behind.
_WHOLE_SENTENCE = re.compile(
    r"(?!.*\bit\b)(?:\w+,? ){0,2}"
    r"(?:i|my|he|she|his|her|we|you|your|the|there|they|patient|no|all|everything)\b.{6,}",
    re.IGNORECASE,
)


class Fact(NamedTuple):
    """A term of which one speaker makes one claim or, with no mentions, a quoted or restated clause."""

    text: str
    speaker: str
    stance: Stance
    role: Role
    clause: Clause  # where it first comes up
    evidence: tuple[Span, ...]
    concepts: frozenset[str]
    kind: Kind = Kind.OTHER
    mentions: Sequence[Mention] = ()
    times: Mapping[str, Time] = {}  # by the slot that each can fill
    retraction: Clause | None = None  # where the speaker later denies it
    route: Route | None = None
    agreed: bool = False  # a symptom; or an illness that the patient names, and not only as their own idea


class Case(NamedTuple):
    dialogue: Dialogue
    facts: list[Fact]
    about_child: bool


def read_case(dialogue: Dialogue, book: Phrasebook) -> Case:
    transcript = Transcript.whole(dialogue)
    clauses, mentions, subject = read_mentions(transcript, book)
    inside: defaultdict[Span, list[Mention]] = defaultdict(list)
    by_concept: defaultdict[str, list[Mention]] = defaultdict(list)
    for mention in mentions:
        inside[mention.clause.span].append(mention)
        by_concept[mention.concept].append(mention)
    exchanges = list(read_exchanges(clauses))
    times = find_times(clauses, exchanges, mentions)
    facts = [f for concept, named in by_concept.items() for f in _term_facts(named, times[concept], book)]
    own = [c for turn in clauses for c in turn if c.speaker == PATIENT and not names_another(c, subject)]
    for text, sources in restatements(own, exchanges, transcript):
        concepts = frozenset(mention.concept for mention in inside[sources[0].span] if len(sources) > 1)
        spans = tuple(clause.span for clause in sources)
        facts.append(Fact(text, PATIENT, Stance.STATED, Role.HAS, sources[0], spans, concepts, Kind.SYMPTOM))
    facts += _quotes(dialogue, chain.from_iterable(clauses), inside, subject)
    return Case(dialogue, facts, subject == "child")


def _quotes(
    dialogue: Dialogue, clauses: Iterable[Clause], inside: Mapping[Span, Sequence[Mention]], subject: str
) -> Iterator[Fact]:
    chinese = in_chinese(dialogue)
    doctors = "" if chinese else " ".join(text for speaker, text in dialogue.utterances if speaker == DOCTOR)
    as_said, sex = chinese or _ABOUT_A_THIRD.search(doctors), addressed_as(doctors)
    for clause in clauses:
        named = inside.get(clause.span, ())
        least = 3 if named else _SHORTEST_QUOTE_WITHOUT_TERM
        if not (least <= len(clause.text) <= _LONGEST_QUOTE and stands_alone(clause)):
            continue
        if not clause.cued.denies and any(m.ruled_out or m.stance is Stance.DENIED for m in named):
            continue  # its denial stands in another clause
        role = _role_of_quote(clause, named)
        if not chinese:
            safe = bool(named or _WHOLE_SENTENCE.fullmatch(clause.text))
        elif clause.speaker == PATIENT:
            safe = _is_own_account(clause, named, subject)
        else:
            safe = role is not Role.REMARK or _is_advice_without_cue(clause, named)
        if not safe:
            continue
        text = quoted(clause) if as_said else in_third_person(quoted(clause), clause.speaker, sex)
        if chinese and clause.speaker == PATIENT and _says_nothing_of_patient(text, named, subject):
            continue
        if (len(text) if chinese else 2 * len(text.split())) >= least:
            concepts = frozenset([mention.concept for mention in named])
            yield Fact(
                text, clause.speaker, Stance.STATED, role, clause, (clause.span,), concepts, _topic(named)
            )


def _topic(named: Sequence[Mention]) -> Kind:
    if named and named[0].kind is Kind.TREATMENT and named[0].start < 3:
        return Kind.TREATMENT
    kinds = {m.kind for m in named if m.stance is Stance.STATED and m.role in (Role.HAS, Role.DONE)}
    return max(kinds & {Kind.SYMPTOM, Kind.TEST}, default=Kind.OTHER)


def _says_nothing_of_patient(text: str, named: Sequence[Mention], subject: str) -> bool:
    """It tells what a parent will do, or gives only an age or how long something unnamed has lasted."""
    if subject != "self" and text.startswith("我"):
        return True
    return not named and len(quantities.DURATION.sub("", text)) < _SHORTEST_QUOTE_WITHOUT_TERM - 1


def _is_own_account(clause: Clause, named: Sequence[Mention], subject: str) -> bool:
    """Whether a patient's clause tells what happened, and to the patient."""
    if clause.conditional or clause.cued.unreal or names_another(clause, subject):
        return False
    if ENDS_AS_DRUG.search(clause.text) and not (named or "in-use" in clause.cued.kinds):
        return False
    # A name on its own may be a drug at home or an illness that is feared.
    unclear = [
        m
        for m in named
        if m.stance is Stance.UNCLEAR
        and (m.someone_elses or not (Flag.RESOLVED in m.flags or m.kind is Kind.OTHER))
    ]
    return not unclear or (clause.cued.denies and not any(mention.someone_elses for mention in unclear))


def _is_advice_without_cue(clause: Clause, named: Sequence[Mention]) -> bool:
    """A doctor's 多晒太阳 is advice. A drug's bare name may only repeat what the patient takes."""
    if (
        clause.cued.denies
        or "explanation" in clause.cued.kinds
        or any(m.kind in (Kind.SYMPTOM, Kind.DISEASE) for m in named)
    ):
        return False
    return clause.after_advice or all(mention.kind is Kind.OTHER for mention in named)


def _role_of_quote(clause: Clause, named: Sequence[Mention]) -> Role:
    if clause.speaker == PATIENT or _READ_BACK.search(clause.text):
        return Role.HAS
    if "explanation" in clause.cued.kinds and not clause.cued.kinds & {"order", "needless"}:
        return Role.REMARK
    roles = {mention.role for mention in named if mention.stance is not Stance.UNCLEAR}
    if clause.cued.advises or Role.ADVICE in roles:
        return Role.ADVICE
    return Role.VERDICT if Role.VERDICT in roles else Role.DONE if Role.DONE in roles else Role.REMARK


def _term_facts(named: Sequence[Mention], times: Mapping[str, Time], book: Phrasebook) -> Iterator[Fact]:
    """A fact for each claim that a speaker makes of one concept, unless it is overturned."""
    claims: dict[tuple[str, Stance, Role], list[Mention]] = {}
    for mention in named:
        if mention.stance is not Stance.UNCLEAR:
            claims.setdefault((mention.speaker, mention.stance, mention.role), []).append(mention)
    own = [m for m in named if m.speaker == PATIENT and m.stance <= Stance.DENIED]
    last = max(own, key=lambda mention: (mention.answer or mention.clause).span, default=None)
    denial = last if last and last.stance is Stance.DENIED else None
    stated = any(mention.stance is Stance.STATED for mention in own)
    for (speaker, stance, role), same in claims.items():
        if (stance is Stance.DENIED and stated) or (role is Role.VERDICT and denial and not stated):
            continue
        # "Such infections show as fever" diagnoses nobody.
        unconfirmed = role is Role.VERDICT and same[0].kind is Kind.SYMPTOM and not (stance or stated)
        if unconfirmed and not any("particular" in m.clause.cued.kinds or m.is_most_of_clause for m in same):
            continue
        if speaker == DOCTOR and any(m.ruled_out and m.clause.span > same[-1].clause.span for m in named):
            continue
        if stance is Stance.CONDITIONAL and (speaker, Stance.STATED, role) in claims:
            continue
        # Of the dialogue's own words for it, the one that notes prefer. One character is too few.
        first = max(same, key=lambda m: (len(m.term) > 1, book.terms[m.term], m.route is Route.ORAL))
        text = first.clause.text[first.start : first.end] if len(first.term) > 1 else first.concept
        evidence = tuple(sorted({c.span for c in (first.clause, first.answer) if c} | {*first.context}))
        dated = times if first.is_complaint else {}
        taken_back = denial and role is Role.HAS and stance is Stance.STATED and not denial.answer
        retraction = denial.clause if denial and taken_back and _takes_back(denial.clause) else None
        if denial and taken_back and not retraction and denial.clause.span[0] == same[-1].clause.span[0]:
            continue  # said and unsaid in one breath
        concepts, text = frozenset([first.concept]), book.renamed.get(text, text)
        agreed = first.kind is Kind.SYMPTOM or (first.kind is Kind.DISEASE and _is_agreed(same, named))
        own_idea = first.kind is Kind.DISEASE and first.is_complaint and not (agreed or first.answer)
        if own_idea and is_chinese(text) and not first.lasting:
            continue
        details = first.kind, same, dated, retraction, first.route, agreed
        yield Fact(text, speaker, stance, role, same[0].clause, evidence, concepts, *details)


def _takes_back(clause: Clause) -> bool:
    now = not (clause.cued.past or "occasion" in clause.cued.kinds or "前" in clause.text)
    return now and stands_alone(clause) and bool(_STILL.search(clause.text) or not is_chinese(clause.text))


def _is_agreed(own: Sequence[Mention], named: Sequence[Mention]) -> bool:
    doctors = [m for m in named if m.speaker == DOCTOR and not m.someone_elses]
    taken_up = any(not m.clause.cued.unreal and not m.clause.conditional for m in doctors)
    return not any(m.ruled_out for m in doctors) and (taken_up or any(Flag.DIAGNOSED in m.flags for m in own))
