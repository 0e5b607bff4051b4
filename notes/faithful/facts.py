"""Everything that a note may say about a dialogue, each with the words that support it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from mieds.notes.drafts import Span, in_chinese
from mieds.notes.faithful import english
from mieds.notes.faithful.claims import Mention, Role, Stance
from mieds.notes.faithful.phrasebook import Kind, Phrasebook
from mieds.notes.faithful.quoting import Clause, quoted
from mieds.notes.faithful.reading import names_another, read_mentions
from mieds.notes.faithful.restating import Time, find_times, presupposed, read_exchanges, restatements
from mieds.notes.faithful.weighing import may_have_had, withdraw_doubtful
from mieds.notes.routes import Route
from mieds.schemas.dialogue import PATIENT, Dialogue
from mieds.text.clauses import is_chinese
from mieds.text.cues import Flag
from mieds.text.mentions import Transcript
from mieds.text.quantities import DURATION

_LONGEST_SENTENCE = 300
_LONGEST_ACCOUNT = 20
_NEWBORN = re.compile(
    r"新生儿|刚出生|(?:出生|宝宝|孩子)(?:才|刚|今天|现在|已经|第)*(?:1?\d|2[0-8]|二?十[一二三四五六七八]?)天了?$"
)
# A clause that names no term says what it is about only with one of these.
_BODY = re.compile("[大小]便|便便|粑粑|[拉尿痰鼻嗓喉咽肚腹胸脸眼嘴舌]|精神|食欲|胃口|吃奶|睡|皮肤|喂养")
# These lean on another clause, or on the speaker.
_LEANS = re.compile(
    r"(?:[前后]|时候?|期间|[以之]外|的话)$|^(?:[就才也再]|只要|估计|医生说|试试)|网[上络]|[我你您（(）)]|[这那][个样]|这些|什么"
)
_LACKS_OBJECT = tuple("吃用喂喝做")
# Advice that names no term, and is no everyday care, has to say at least what kind of thing to do.
_DEED = re.compile("药|医院|儿科|门诊|就[医诊]|复[诊查]|治疗|观察|[揉敷擦按晒洗喂查验食奶水泥粥淡]")
# Words before a directive that set no condition.
_ONLY_LEADS = re.compile(
    "(?:那就?|等|一下|[还就]?是|需?要|可能|建议呢?|可以|现在|目前|能够?|最基本|其次的话|比如|并且?|尽量|最好|再|还好|[,，])*+"
)
_SWALLOW = re.compile("^[吃喝喂](?!口服)")


class Fact(NamedTuple):
    """A term of which one speaker makes one claim or, with no mentions, a quoted or restated clause."""

    text: str
    speaker: str
    stance: Stance
    role: Role
    kind: Kind
    clause: Clause  # where it first comes up
    evidence: tuple[Span, ...]
    concepts: frozenset[str]
    covers: frozenset[str]  # with the concepts inside and above its own, none of which needs saying again
    mentions: Sequence[Mention] = ()
    times: Mapping[str, Time] = {}  # by the slot that each can fill
    retraction: Clause | None = None  # where the speaker later denies it
    route: Route | None = None
    agreed: bool = False  # a symptom that is still there, or an illness that a doctor has named


class Case(NamedTuple):
    dialogue: Dialogue
    facts: list[Fact]
    chinese: bool
    child_words: frozenset[str]  # those that a note may use for this patient
    mentions: Mapping[str, Sequence[Mention]]  # by concept, with those that claim nothing


_Inside = Mapping[Span, Sequence[Mention]]
_Quotes = Iterator[tuple[str, Role, Clause]]


def read_case(dialogue: Dialogue, book: Phrasebook) -> Case:
    transcript, chinese = Transcript.whole(dialogue), in_chinese(dialogue)
    turns, mentions, subject = read_mentions(transcript, book)
    exchanges, clauses = list(read_exchanges(turns)), list(chain.from_iterable(turns))
    mentions += list(presupposed(exchanges, mentions))
    inside: defaultdict[Span, list[Mention]] = defaultdict(list)
    by_concept: defaultdict[str, list[Mention]] = defaultdict(list)
    for mention in mentions:
        inside[mention.clause.span].append(mention)
        by_concept[mention.concept].append(mention)
    tested = any(m.kind is Kind.TEST and may_have_had(m) and not m.clause.asked for m in mentions)
    withdraw_doubtful(mentions, by_concept, turns, subject)

    times = find_times(turns, exchanges, mentions)
    facts = [f for concept, named in by_concept.items() for f in _term_facts(named, times[concept], book)]
    own = [c for c in clauses if c.speaker == PATIENT and not names_another(c, subject)]
    for text, sources, kind in restatements(own, exchanges, transcript):
        concepts = frozenset(m.concept for m in inside[sources[0].span] if len(sources) > 1)
        claim = (Stance.DENIED, Role.DONE) if kind is Kind.TEST else (Stance.STATED, Role.HAS)
        if not (tested and kind is Kind.TEST):
            spans = tuple(clause.span for clause in sources)
            facts.append(Fact(text, PATIENT, *claim, kind, sources[0], spans, concepts, concepts))
    quotes = (
        chain(_accounts(own, inside), _directives(clauses, inside))
        if chinese
        else _sentences(dialogue, clauses)
    )
    facts += (_quote(text, role, clause, inside[clause.span], book) for text, role, clause in quotes)
    return Case(
        dialogue, facts, chinese, _child_words(own) if subject == "child" else frozenset(), by_concept
    )


def _child_words(own: Sequence[Clause]) -> frozenset[str]:
    newborn = any(_NEWBORN.search(clause.text) for clause in own if clause.opening)
    return frozenset(("患儿", "小儿", "新生儿") if newborn else ("患儿", "小儿"))


def _term_facts(named: Sequence[Mention], times: Mapping[str, Time], book: Phrasebook) -> Iterator[Fact]:
    """A fact for each claim that a speaker makes of one concept."""
    claims: dict[tuple[str, Stance, Role], list[Mention]] = {}
    for mention in named:
        if mention.stance is not Stance.UNCLEAR and mention.role is not Role.REMARK:
            claims.setdefault((mention.speaker, mention.stance, mention.role), []).append(mention)
    for (speaker, stance, role), same in claims.items():
        # Of the dialogue's own words for it, the one that notes prefer. One character is too few.
        best = max(same, key=lambda m: (len(m.term) > 1, book.terms[m.term], m.route is Route.ORAL))
        text = best.clause.text[best.start : best.end] if len(best.term) > 1 else best.concept
        last = [mention for mention in named if mention.speaker == speaker][-1]
        over = best.is_complaint and (last.takes_back or Flag.RESOLVED in last.flags)
        telling = len(last.clause.text) <= _LONGEST_ACCOUNT and not _LEANS.search(last.clause.text)
        diagnosed = any(m.reported for m in same) and not any(m.ruled_out for m in named)
        own_idea = best.kind is Kind.DISEASE and best.is_complaint and not (diagnosed or best.answer)
        if own_idea and is_chinese(text) and not best.lasting:
            continue
        if stance is Stance.CONDITIONAL and (speaker, Stance.STATED, role) in claims:
            continue
        yield Fact(
            book.renamed.get(text, text),
            speaker,
            stance,
            role,
            best.kind,
            same[0].clause,
            tuple(sorted({c.span for c in (best.clause, best.answer) if c} | {*best.context})),
            frozenset([best.concept]),
            book.covers(best.term),
            same,
            times if best.is_complaint and not over else {},
            last.clause if over and last.takes_back and telling else None,
            best.route,
            agreed=not over if best.kind is Kind.SYMPTOM else diagnosed,
        )


def _quote(text: str, role: Role, clause: Clause, named: Sequence[Mention], book: Phrasebook) -> Fact:
    claimed = [mention for mention in named if mention.stance is not Stance.UNCLEAR]
    kinds = {m.kind for m in claimed if m.stance is Stance.STATED and m.role in (Role.HAS, Role.DONE)}
    kind = max(kinds & {Kind.SYMPTOM, Kind.TEST}, default=Kind.OTHER)
    if named and named[0].kind is Kind.TREATMENT and named[0].start < 3:
        kind = Kind.TREATMENT
    concepts = frozenset(mention.concept for mention in named)
    covers = frozenset[str]().union(*(book.covers(mention.term) for mention in claimed))
    return Fact(text, clause.speaker, Stance.STATED, role, kind, clause, (clause.span,), concepts, covers)


def _accounts(clauses: Iterable[Clause], inside: _Inside) -> _Quotes:
    """The patient's clauses that tell what happened, and can be understood alone."""
    for clause in clauses:
        if clause.asked or clause.conditional or clause.past or clause.cued.unreal:
            continue
        named, text = inside[clause.span], quoted(clause.text)
        # A name that claims nothing may be a drug at home or an illness that is feared.
        unclear = any(m.stance is Stance.UNCLEAR and (m.kind is not Kind.OTHER or m.flags) for m in named)
        # Its verb or its denial stands in another clause.
        parted = any(m.context or (m.stance is Stance.DENIED and not clause.cued.denies) for m in named)
        more = len(DURATION.sub("", text).rstrip("了")) - max((len(m.term) for m in named), default=1)
        telling = more > 1 and len(text) <= _LONGEST_ACCOUNT and (named or _BODY.search(text))
        if telling and not (unclear or parted or _LEANS.search(text)):
            yield text, Role.HAS, clause


def _directives(clauses: Iterable[Clause], inside: _Inside) -> _Quotes:
    """The doctor's advice, with all that stands before it unless that is only a preamble."""
    for clause in clauses:
        named, directive = inside[clause.span], clause.directive
        if not directive or directive.listed or any(mention.withdrawn for mention in named):
            continue
        another = clause.person not in ("", "child")
        if another and "person" not in clause.cued.kinds and "妈" not in clause.text:
            continue  # 妈妈不要吃辣，清淡饮食 is all for the mother
        bare = directive.bare or _ONLY_LEADS.fullmatch(clause.text, 0, directive.start)
        text = quoted(clause.text[directive.start if bare and not another else 0 : directive.end])
        if any(m.route is Route.ORAL and m.start - directive.start < 4 for m in named):
            text = _SWALLOW.sub("口服", text)
        deed = clause.text[directive.start : directive.end]
        definite = directive.care or any(m.start >= directive.start for m in named) or _DEED.search(deed)
        whole = definite and not _LEANS.search(text) and (named or not text.endswith(_LACKS_OBJECT))
        if whole and 2 < len(text) <= _LONGEST_SENTENCE:
            yield text, Role.ADVICE, clause


def _sentences(dialogue: Dialogue, clauses: Iterable[Clause]) -> _Quotes:
    """An English sentence says for itself whose it is, when, and on what condition."""
    report = english.reporter(dialogue)
    for clause in clauses:
        text = "" if clause.asked or len(clause.text) > _LONGEST_SENTENCE else report(clause)
        if len(text.split()) > 2:
            doctors = Role.ADVICE if "advice" in clause.cued.kinds else Role.REMARK
            yield (
                text,
                Role.HAS if clause.speaker == PATIENT or english.reads_back(clause) else doctors,
                clause,
            )
