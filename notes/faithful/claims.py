"""What a note may claim of each term in a dialogue: the notes' policy on the reader's flags.

It is more cautious than the extractors'. A term needs words that make it a complaint, a treatment that was
given, a diagnosis or advice. Without them it is quoted with its whole clause, or left out.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from mieds.notes.drafts import Span
from mieds.notes.faithful.phrasebook import Kind, Phrasebook
from mieds.notes.faithful.quoting import Clause, read_clauses
from mieds.notes.routes import OTHER_FORM, Route, is_bare_name, route_of, routes_in
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.text.clauses import is_chinese
from mieds.text.cues import Flag, Scan
from mieds.text.mentions import Said, Transcript, read_matches
from mieds.text.stance import Reading
from mieds.text.terms import Match, Phrase, is_part_of_name, is_part_of_word, listed_terms

_LONGEST_UTTERANCE = 4000
_YEARS = re.compile("病?史|.{1,4}年")
_ALREADY = re.compile("在[吃喝服用输]|[了过的着]")
_NARROWER = {"高热", "低热", "干咳"}  # each still names the symptom inside it
_WHICH = re.compile("什么|啥|哪些")


class Stance(IntEnum):
    STATED = 0
    DENIED = 1
    SUSPECTED = 2
    CONDITIONAL = 3
    PAST = 4
    UNCLEAR = 5


class Role(IntEnum):
    HAS = auto()  # the patient's own state
    DONE = auto()  # a treatment or test that they have had
    VERDICT = auto()
    ADVICE = auto()
    REMARK = auto()  # any other words of the doctor's, which can only be quoted


class Mention(NamedTuple):
    """A term in a clause, and what one speaker makes of it."""

    term: str
    concept: str
    kind: Kind
    start: int  # in the clause
    end: int
    clause: Clause
    nested: bool  # inside a longer term
    speaker: str
    stance: Stance = Stance.UNCLEAR
    role: Role = Role.REMARK
    route: Route | None = None
    answer: Clause | None = None  # the patient's reply, if the clause is the doctor's question
    context: tuple[Span, ...] = ()  # other words that the claim rests on
    someone_elses: bool = False
    over: bool = False
    diagnosed: bool = False
    ruled_out: bool = False  # the doctor excludes it, or advises against it

    @property
    def lasting(self) -> bool:
        """Whether an illness is named as one that the patient lives with: 有高血压, 糖尿病十年."""
        before, after = self.clause.text[: self.start], self.clause.text[self.end :]
        return (
            self.kind is Kind.DISEASE
            and not self.answer
            and bool(before.endswith("有") or _YEARS.match(after))
        )

    @property
    def is_most_of_clause(self) -> bool:
        return 3 * len(self.term) >= len(self.clause.text)

    @property
    def is_complaint(self) -> bool:
        return self.role is Role.HAS and self.stance is Stance.STATED


def stance_of(reading: Reading, speaker: str, kind: Kind = Kind.SYMPTOM) -> Stance:
    warns = any(
        cue.rule.kind not in ("condition", "proviso") and Flag.SUPPOSED in cue.rule.sets
        for cue in reading.cues
    )
    return _stance(reading.flags, reading.doubts, speaker == DOCTOR, kind is Kind.TEST, warns)


@lru_cache(maxsize=1 << 12)
def _stance(flags: Flag, doubts: Flag, doctor: bool, test: bool, warns: bool) -> Stance:
    if flags & (Flag.ASKED | Flag.ANSWERED) == Flag.ASKED or (flags & Flag.NORMAL and not test):
        return Stance.UNCLEAR
    if flags & (Flag.SOMEONE_ELSES | Flag.RESOLVED | Flag.PLANNED) or doubts & (Flag.DENIED | Flag.ANSWERED):
        return Stance.UNCLEAR
    if flags & Flag.ADVISED and not doctor:
        return Stance.UNCLEAR
    if flags & Flag.DENIED:
        unsure = doctor or flags & (Flag.SUPPOSED | Flag.HEDGED | Flag.ADVISED | Flag.DIAGNOSED | Flag.PAST)
        return Stance.UNCLEAR if unsure else Stance.DENIED
    if flags & Flag.SUPPOSED:
        return Stance.CONDITIONAL if flags & Flag.ADVISED and not warns else Stance.UNCLEAR
    if flags & Flag.HEDGED:
        return Stance.SUSPECTED if doctor else Stance.UNCLEAR
    return Stance.PAST if flags & Flag.PAST else Stance.STATED


_FINDS = Flag.DONE | Flag.NORMAL | Flag.ABNORMAL
_OF_ANYONE = Flag.GENERAL | Flag.QUERIED
_ILLS = Kind.SYMPTOM, Kind.DISEASE


def _by_patient(mention: Mention, reading: Reading, stance: Stance, prompted: bool) -> tuple[Stance, Role]:
    kind, clause, flags = mention.kind, mention.clause, reading.flags
    if clause.conditional or (clause.asked and not is_chinese(clause.text)):
        return Stance.UNCLEAR, Role.REMARK
    if kind is Kind.TREATMENT or kind is Kind.TEST:
        at = clause.span.start + mention.start
        done = any(Flag.DONE in cue.rule.sets and 0 <= at - cue.end <= 3 for cue in reading.cues)
        if kind is Kind.TEST:
            sure = done or (bool(flags & _FINDS) and not clause.asked)
        else:
            sure = done or (not clause.asked and not clause.cued.unreal and (prompted or bool(mention.route)))
        return (stance if sure or stance is Stance.DENIED else Stance.UNCLEAR), Role.DONE
    # 咳嗽怎么办 takes the cough as given, but an illness in a question is often only feared.
    if clause.asked and kind is not Kind.SYMPTOM and clause.cued.kinds & {"question", "whether"}:
        return Stance.UNCLEAR, Role.REMARK
    if kind is Kind.OTHER and (clause.cued.unreal or not mention.is_most_of_clause):
        return Stance.UNCLEAR, Role.REMARK
    if kind is Kind.DISEASE and (clause.cued.unreal or Flag.GENERAL in flags):
        return Stance.UNCLEAR, Role.REMARK
    return stance, Role.HAS


def _by_doctor(mention: Mention, reading: Reading, stance: Stance) -> tuple[Stance, Role]:
    kind, clause, flags = mention.kind, mention.clause, reading.flags
    if clause.asked or clause.listed or stance is Stance.UNCLEAR:
        return Stance.UNCLEAR, Role.REMARK
    if kind in _ILLS:
        named = Flag.DIAGNOSED in flags or (stance is Stance.SUSPECTED and kind is Kind.DISEASE)
        # 孩子这个便秘 takes it as this patient's, as 便秘的孩子 does not.
        named = named or (
            "particular" in clause.cued.kinds and not (clause.cued.unreal or flags & _OF_ANYONE)
        )
        if (
            named
            and not clause.cued.denies
            and stance in (Stance.STATED, Stance.SUSPECTED)
            and not clause.conditional
        ):
            return stance, Role.VERDICT
    elif stance in (Stance.STATED, Stance.CONDITIONAL):
        if kind is Kind.TEST and flags & _FINDS and not clause.cued.unreal and not clause.conditional:
            return stance, Role.DONE
        # What is no drug or test is a phrase of the notes, such as 多喝水, and needs no "should".
        given = (
            mention.route and Flag.DONE not in flags and not _ALREADY.search(clause.text, 0, mention.start)
        )
        advised = Flag.ADVISED in flags or given or (kind is Kind.OTHER and mention.is_most_of_clause)
        if advised and not (clause.cued.denies or Flag.QUERIED in flags):
            return (Stance.CONDITIONAL if clause.conditional else stance), Role.ADVICE
    return Stance.UNCLEAR, Role.REMARK


def _matches(transcript: Transcript, book: Phrasebook) -> tuple[dict[int, list[Match]], list[str]]:
    """Each turn's terms, and the concepts by their numbers."""
    listed, kinds, matches, numbers = listed_terms(), book.kinds, dict[int, list[Match]](), dict[str, int]()
    for turn, (_, text) in enumerate(transcript.turns):
        matches[turn] = []
        found = book.finder.find_all(text) if len(text) <= _LONGEST_UTTERANCE else []
        for start, end, term in found:
            around = [
                other for left, right, other in found if left <= start and end <= right and other != term
            ]
            # "Cough" is not named by "cough syrup", nor "bronchitis" by "bronchiolitis".
            if any(o in listed and listed[o] not in _NARROWER for o in around) or is_part_of_word(
                text, start, end
            ):
                continue
            if kinds[term] is Kind.TREATMENT or not is_part_of_name(text, end):
                number = numbers.setdefault(listed.get(term, term), len(numbers))
                matches[turn].append(Match(start, end, Phrase(term, number)))
    return matches, list(numbers)


def read_mentions(transcript: Transcript, book: Phrasebook) -> tuple[list[list[Clause]], list[Mention], str]:
    """The clauses; each term as it is meant, and again as a question was answered; and who the patient is."""
    matches, concepts = _matches(transcript, book)
    clauses = read_clauses(transcript, matches)
    read = read_matches(transcript, matches)
    subject = _subject(transcript, read, book)
    starts = [[clause.span.start for clause in turn] for turn in clauses]
    mentions, questions = list[Mention](), dict[int, list[tuple[Mention, Said]]]()
    for said in read:
        (start, end), turn, reading = said.match[:2], said.turn, said.reading
        at = bisect_right(starts[turn], start) - 1
        if at < 0 or end > (clause := clauses[turn][at]).span.end:
            continue
        term, speaker, offset = said.match.phrase.text, clause.speaker, clause.span.start
        nested = any(m.start <= start and end <= m.end and m is not said.match for m in matches[turn])
        kind = book.kinds[term]
        mention = Mention(
            term, concepts[said.item], kind, start - offset, end - offset, clause, nested, speaker
        )
        prompt = None
        if kind is Kind.TREATMENT:
            prompt = _asks_which_drug(clauses[turn - 1]) if turn and speaker == PATIENT else None
            mention = _with_route(mention, transcript.scan(turn), prompt)
        stance = stance_of(reading, speaker, kind)
        if speaker == PATIENT:
            stance, role = _by_patient(mention, reading, stance, bool(mention.context))
        else:
            stance, role = _by_doctor(mention, reading, stance)
        other = Flag.SOMEONE_ELSES in reading.flags or names_another(clause, subject)
        over = Flag.RESOLVED in reading.flags
        ruled_out = speaker == DOCTOR and Flag.DENIED in reading.flags and not clause.conditional
        claim = Stance.UNCLEAR if other else stance, role
        mentions.append(
            Mention(
                *mention[:8], *claim, *mention[10:13], other, over, Flag.DIAGNOSED in reading.flags, ruled_out
            )
        )
        if speaker == DOCTOR and clause.asked and not other:
            questions.setdefault(turn, []).append((mention, said))
    for turn, asked in questions.items():
        if turn + 1 < len(clauses) and (reply := clauses[turn + 1]) and reply[0].speaker == PATIENT:
            mentions += _answered(clauses[turn], asked, reply[0], transcript.scan(turn))
    return clauses, _without_echoes(mentions, subject), subject


def _subject(transcript: Transcript, read: Sequence[Said], book: Phrasebook) -> str:
    """Where notes are about children, a dialogue that names one is about it, whatever else the parent has."""
    if book.is_paediatric and any("child" in transcript.scan(n).people for n in range(len(transcript.turns))):
        return "child"
    own = (s.reading for s in read if transcript.turns[s.turn].speaker == PATIENT)
    return next((r.person for r in own if r.person and Flag.SOMEONE_ELSES not in r.flags), "self")


def names_another(clause: Clause, subject: str) -> bool:
    # A doctor speaks of the child before anyone else has.
    return clause.person not in ("", subject) and not (clause.speaker == DOCTOR and clause.person == "child")


def _asks_which_drug(turn: Sequence[Clause]) -> Clause | None:
    """The doctor's 吃的什么药, after which a drug's bare name says that it is taken."""
    asked = [c for c in turn if c.asked and c.speaker == DOCTOR and "药" in c.text]
    taken = [c for c in asked if _WHICH.search(c.text) and routes_in(c.text) and not c.cued.past]
    return taken[0] if taken and taken == asked else None


def _with_route(mention: Mention, found: Scan, prompt: Clause | None) -> Mention:
    clause = mention.clause
    turn, offset, _ = clause.span
    route, end = route_of(found, offset + mention.start, offset + mention.end), mention.end
    # 红霉素 alone would be taken for the tablets.
    if form := OTHER_FORM.match(clause.text, end):
        end = form.end()
    context: tuple[Span, ...] = ()
    if route and not routes_in(clause.text):
        lead = found.clause_at(offset) - 1
        while lead > 0 and not routes_in(found.text[found.starts[lead] : found.ends[lead]]):
            lead -= 1
        context = (Span(turn, found.starts[lead], found.ends[found.clause_at(offset) - 1]),)
    elif not route and prompt and is_bare_name(clause.text[: mention.start]):
        # People answer "what does he take?" with drips and sprays too.
        route, context = Route.UNSAID, (prompt.span,)
    return mention._replace(route=route, end=end, context=context)


def _answered(
    turn: Sequence[Clause], asked: Sequence[tuple[Mention, Said]], reply: Clause, found: Scan
) -> Iterator[Mention]:
    """A no denies every term of a lone question. A yes to a list does not say which, and so states none."""
    questions = [clause for clause in turn if clause.asked]
    sentences = {found.sentence[found.clause_at(question.span.start)] for question in questions}
    several = len(sentences) > 1 or sum(question.cued.asks for question in questions) > 1
    if several and not reply.text.startswith("都"):
        return
    alone = sum(not mention.nested for mention, _ in asked) == 1
    for mention, said in asked:
        answer, kind = said.answer, mention.kind
        if (
            answer
            and Flag.ANSWERED in answer.flags
            and answer.cues
            and answer.cues[0].end <= reply.span.end + 1
        ):
            stance, done = stance_of(answer, PATIENT, kind), kind in (Kind.TREATMENT, Kind.TEST)
            had = not done or bool(mention.route) or Flag.DONE in said.reading.flags
            if had and (stance is Stance.DENIED or (alone and Flag.DENIED not in said.reading.flags)):
                yield mention._replace(
                    speaker=PATIENT, stance=stance, role=Role.DONE if done else Role.HAS, answer=reply
                )


def _without_echoes(mentions: Sequence[Mention], subject: str) -> list[Mention]:
    """A term that came up as someone else's stays theirs, and a test that was advised stays undone."""
    first: dict[str, Mention] = {}
    kept = []
    for mention in mentions:
        earlier = first.setdefault(mention.concept, mention)
        theirs = earlier.someone_elses and mention.speaker == PATIENT and mention.clause.person != subject
        undone = mention.speaker == DOCTOR and mention.role is Role.DONE and earlier.role is Role.ADVICE
        kept.append(mention._replace(stance=Stance.UNCLEAR) if theirs or undone else mention)
    return kept
