"""Everything that a note may say about a dialogue, each with the words that support it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from mieds.notes.drafts import Span, in_chinese
from mieds.notes.faithful import english
from mieds.notes.faithful.claims import Mention, Role, Stance
from mieds.notes.faithful.phrasebook import BROADER, Kind, Phrasebook
from mieds.notes.faithful.quoting import Clause, quoted
from mieds.notes.faithful.reading import names_another, read_mentions
from mieds.notes.faithful.restating import (
    Time,
    bare_answers,
    find_times,
    highest_temperature,
    no_tests,
    presupposed,
    read_exchanges,
)
from mieds.notes.routes import Route
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue
from mieds.text.clauses import is_chinese
from mieds.text.cues import Flag
from mieds.text.mentions import Transcript
from mieds.text.quantities import DURATION

_LONGEST_SENTENCE = 300
_LONGEST_ACCOUNT = 20
_NEWBORN = re.compile(
    r"新生儿|(?:出生|宝宝|孩子)(?:才|刚|今天|现在|已经|第)*(?:1?\d|2[0-8]|二?十[一二三四五六七八]?)天了?$|刚出生"
)
_STILL = re.compile("现在|今天|目前|已经|了$")
# A clause that names no term says what it is about only with one of these.
_BODY = re.compile("[大小]便|便便|粑粑|[拉尿痰鼻嗓喉咽肚腹胸脸眼嘴舌]|精神|食欲|胃口|吃奶|睡|皮肤|喂养")
# These lean on another clause, or on the speaker.
_LEANS = re.compile(
    r"(?:[以之]?[前后]|时候?|期间|[以之]外|的话)$|^[就才也再]|[我你您（(）)]|这个|那个|这样|那样|这些"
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
    covers: frozenset[str]  # with the concepts inside and above its own, none of which needs saying again
    kind: Kind = Kind.OTHER
    mentions: Sequence[Mention] = ()
    times: Mapping[str, Time] = {}  # by the slot that each can fill
    retraction: Clause | None = None  # where the speaker later denies it
    route: Route | None = None
    agreed: bool = False  # a symptom that is still there, or an illness that a doctor has named


class Case(NamedTuple):
    dialogue: Dialogue
    facts: list[Fact]
    chinese: bool
    patient: frozenset[str]  # the words that a note may use for a child
    mentions: Mapping[str, Sequence[Mention]]  # by concept, with those that claim nothing


_Inside = Mapping[Span, Sequence[Mention]]


def read_case(dialogue: Dialogue, book: Phrasebook) -> Case:
    transcript = Transcript.whole(dialogue)
    turns, mentions, subject = read_mentions(transcript, book)
    exchanges, clauses = list(read_exchanges(turns)), list(chain.from_iterable(turns))
    mentions += list(presupposed(exchanges, mentions))
    inside: defaultdict[Span, list[Mention]] = defaultdict(list)
    by_concept: defaultdict[str, list[Mention]] = defaultdict(list)
    for mention in mentions:
        inside[mention.clause.span].append(mention)
        by_concept[mention.concept].append(mention)
    times = find_times(turns, exchanges, mentions)
    facts = [
        fact for concept in by_concept for fact in _term_facts(concept, by_concept, times[concept], book)
    ]
    own = [c for c in clauses if c.speaker == PATIENT and not names_another(c, subject)]
    tested = any(m.kind is Kind.TEST and _may_have_had(m) and not m.clause.asked for m in mentions)
    for text, sources, kind in chain(
        no_tests(own), highest_temperature(own, transcript), bare_answers(exchanges, transcript)
    ):
        concepts = frozenset(mention.concept for mention in inside[sources[0].span] if len(sources) > 1)
        claim = (Stance.DENIED, Role.DONE) if kind is Kind.TEST else (Stance.STATED, Role.HAS)
        if not (tested and kind is Kind.TEST):
            facts.append(
                Fact(
                    text,
                    PATIENT,
                    *claim,
                    sources[0],
                    tuple(c.span for c in sources),
                    concepts,
                    concepts,
                    kind,
                )
            )
    if chinese := in_chinese(dialogue):
        quotes = chain(_accounts(own, inside), _directives(clauses, inside, by_concept))
    else:
        quotes = chain(_sentences(dialogue, clauses))
    for text, role, clause in quotes:
        named = inside.get(clause.span, ())
        concepts = frozenset([mention.concept for mention in named])
        facts.append(
            Fact(
                text,
                clause.speaker,
                Stance.STATED,
                role,
                clause,
                (clause.span,),
                concepts,
                _covered(named, book),
                _topic(named),
            )
        )
    return Case(
        dialogue, facts, chinese, _child_words(own) if subject == "child" else frozenset(), by_concept
    )


_Quotes = Iterator[tuple[str, Role, Clause]]


def _accounts(clauses: Iterable[Clause], inside: _Inside) -> _Quotes:
    """The patient's clauses that tell what happened, and can be understood alone."""
    for clause in clauses:
        if clause.asked or clause.conditional or clause.past or clause.cued.unreal:
            continue
        named, text = inside.get(clause.span, ()), quoted(clause.text)
        # A name that claims nothing may be a drug at home or an illness that is feared.
        if any(m.stance is Stance.UNCLEAR and (m.kind is not Kind.OTHER or m.flags) for m in named):
            continue
        if any(m.context for m in named):
            continue  # a drug's name, whose verb stands elsewhere
        if not clause.cued.denies and any(m.stance is Stance.DENIED for m in named):
            continue  # its denial stands in another clause
        if len(DURATION.sub("", text).rstrip("了")) < 2 + max((len(m.term) for m in named), default=1):
            continue  # its term and its time say it all
        if len(text) <= _LONGEST_ACCOUNT and (named or _BODY.search(text)) and not _LEANS.search(text):
            yield text, Role.HAS, clause


def _directives(
    clauses: Iterable[Clause], inside: _Inside, by_concept: Mapping[str, Sequence[Mention]]
) -> _Quotes:
    """The doctor's advice, with all that stands before it unless that is only a preamble."""
    for clause in clauses:
        if not (directive := clause.directive) or directive.listed:
            continue
        if any(_is_overruled(m, by_concept[m.concept]) for m in inside.get(clause.span, ())):
            continue
        first = directive.start if directive.bare and clause.person in ("", "child") else 0
        text = quoted(clause.text[first : directive.end])
        if any(m.route is Route.ORAL and m.start - directive.start < 4 for m in inside.get(clause.span, ())):
            text = re.sub("^[吃喝喂](?!口服)", "口服", text)
        if len(text) > 2 and len(clause.text) <= _LONGEST_SENTENCE and not _LEANS.search(text):
            yield text, Role.ADVICE, clause


def _sentences(dialogue: Dialogue, clauses: Iterable[Clause]) -> _Quotes:
    """An English sentence says for itself whose it is, when, and on what condition."""
    report = english.reporter(dialogue)
    for clause in clauses:
        if (
            not clause.asked
            and len(clause.text) <= _LONGEST_SENTENCE
            and len((text := report(clause)).split()) > 2
        ):
            own = clause.speaker == PATIENT or english.reads_back(clause)
            yield (
                text,
                Role.HAS if own else Role.ADVICE if "advice" in clause.cued.kinds else Role.REMARK,
                clause,
            )


def _child_words(own: Sequence[Clause]) -> frozenset[str]:
    newborn = any(_NEWBORN.search(clause.text) for clause in own if clause.span.utterance < 2)
    return frozenset(("患儿", "小儿", "新生儿") if newborn else ("患儿", "小儿"))


def _covered(named: Sequence[Mention], book: Phrasebook) -> frozenset[str]:
    return frozenset().union(*(book.covers(m.term) for m in named if m.stance is not Stance.UNCLEAR))


def _topic(named: Sequence[Mention]) -> Kind:
    if named and named[0].kind is Kind.TREATMENT and named[0].start < 3:
        return Kind.TREATMENT
    kinds = {m.kind for m in named if m.stance is Stance.STATED and m.role in (Role.HAS, Role.DONE)}
    return max(kinds & {Kind.SYMPTOM, Kind.TEST}, default=Kind.OTHER)


def _is_overruled(mention: Mention, named: Sequence[Mention]) -> bool:
    """The weaker claim stands: the doctor later rules it out, or has first tied it to a condition."""
    if mention.speaker != DOCTOR or mention.stance is Stance.UNCLEAR:
        return False
    if any(m.ruled_out and m.clause.span > mention.clause.span for m in named):
        return True
    urged = mention.role is Role.ADVICE and mention.stance is Stance.STATED and mention.kind is not Kind.OTHER
    earlier = (m for m in named if m.speaker == DOCTOR and m.clause.span < mention.clause.span)
    first = next((m for m in earlier if m.role is Role.ADVICE or m.clause.conditional), None)
    return urged and first is not None and first.clause.conditional


def _term_facts(
    concept: str, by_concept: Mapping[str, Sequence[Mention]], times: Mapping[str, Time], book: Phrasebook
) -> Iterator[Fact]:
    """A fact for each claim that a speaker makes of one concept, unless it is overturned."""
    named, claims = by_concept[concept], dict[tuple[str, Stance, Role], list[Mention]]()
    for mention in named:
        if (
            mention.stance is not Stance.UNCLEAR
            and mention.role is not Role.REMARK
            and not _is_overruled(mention, named)
        ):
            claims.setdefault((mention.speaker, mention.stance, mention.role), []).append(mention)
    if not claims:
        return
    own = [m for m in named if m.speaker == PATIENT and m.stance <= Stance.DENIED]
    last = max(own, key=lambda mention: (mention.answer or mention.clause).span, default=None)
    denial = last if last and last.stance is Stance.DENIED else None
    narrower = (
        m for name, broader in BROADER.items() if broader == concept for m in by_concept.get(name, ())
    )
    stated = any(m.speaker == PATIENT and m.stance is Stance.STATED for m in chain(own, narrower))
    over = any(Flag.RESOLVED in m.flags for m in [m for m in named if m.speaker == PATIENT][-1:])
    for (speaker, stance, role), same in claims.items():
        if stance is Stance.DENIED and role is Role.DONE and any(_may_have_had(m) for m in named):
            continue
        if (stance is Stance.DENIED and stated) or (role is Role.VERDICT and denial and not stated):
            continue
        # "Such infections show as fever" diagnoses nobody.
        unconfirmed = role is Role.VERDICT and same[0].kind is Kind.SYMPTOM and not (stance or stated)
        if unconfirmed and not any("particular" in m.clause.cued.kinds or m.is_most_of_clause for m in same):
            continue
        if stance is Stance.CONDITIONAL and (speaker, Stance.STATED, role) in claims:
            continue
        # Of the dialogue's own words for it, the one that notes prefer. One character is too few.
        first = max(same, key=lambda m: (len(m.term) > 1, book.terms[m.term], m.route is Route.ORAL))
        text = first.clause.text[first.start : first.end] if len(first.term) > 1 else concept
        retraction = None
        if denial and first.is_complaint and not denial.answer:
            retraction = denial.clause if _takes_back(denial.clause) else None
            if not retraction and denial.clause.span.utterance == same[-1].clause.span.utterance:
                continue  # said and unsaid in one breath
        agreed = not (over or retraction) if first.kind is Kind.SYMPTOM else _is_diagnosed(same, named)
        own_idea = first.kind is Kind.DISEASE and first.is_complaint and not (agreed or first.answer)
        if own_idea and is_chinese(text) and not first.lasting:
            continue
        evidence = tuple(sorted({c.span for c in (first.clause, first.answer) if c} | {*first.context}))
        claim = book.renamed.get(text, text), speaker, stance, role, same[0].clause, evidence
        details = first.kind, same, times if first.is_complaint else {}, retraction, first.route, agreed
        yield Fact(*claim, frozenset([concept]), book.covers(first.term), *details)


def _may_have_had(mention: Mention) -> bool:
    return mention.stance is not Stance.DENIED and (mention.speaker == PATIENT or mention.role is Role.DONE)


def _takes_back(clause: Clause) -> bool:
    now = not (clause.past or clause.asked or "occasion" in clause.cued.kinds or "前" in clause.text)
    return (
        now
        and is_chinese(clause.text)
        and bool(_STILL.search(clause.text))
        and not _LEANS.search(clause.text)
    )


def _is_diagnosed(own: Sequence[Mention], named: Sequence[Mention]) -> bool:
    """Whether the patient has the illness from a doctor, and this one does not rule it out."""
    reported = any(m.reported for m in own)
    return own[0].kind is Kind.DISEASE and reported and not any(m.ruled_out for m in named)
