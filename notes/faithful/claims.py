"""What a note may claim of each term in a dialogue: the notes' policy on the reader's flags.

It is more cautious than the extractors'. A term needs words that make it a complaint, a treatment that was
given, a diagnosis or advice. Without them it is quoted with its whole clause, or left out.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from functools import lru_cache
from itertools import chain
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
from mieds.text.terms import Match, Phrase, fold, is_part_of_name, is_part_of_word, listed_terms

_LONGEST_UTTERANCE = 4000
_YEARS = re.compile("病?史|.{1,4}年")
_PURPOSE = re.compile("(?:治疗?|针对|[防止退平抗降])$")
_DRUG_FOR = re.compile("的.{0,2}药")
_NARROWER = {"高热", "低热", "干咳"}  # each still names the symptom inside it
_DEEPEST = 14  # characters
_NEAR = 12  # matches on either side, among which one may hold another
_IT_IS_ME = re.compile(r"(?<!\w)是我(?:自己|本人)?(?!\w)")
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
    flags: Flag  # the reader's
    someone_elses: bool
    stance: Stance = Stance.UNCLEAR
    role: Role = Role.REMARK
    route: Route | None = None
    answer: Clause | None = None  # the patient's reply, if the clause is the doctor's question
    context: tuple[Span, ...] = ()  # other words that the claim rests on

    @property
    def ruled_out(self) -> bool:
        """Whether the doctor excludes it, or advises against it."""
        return self.speaker == DOCTOR and Flag.DENIED in self.flags and not self.clause.conditional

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
    def is_purpose(self) -> bool:
        """Whether it only says what a drug is for."""
        return bool(
            _PURPOSE.search(self.clause.text, 0, self.start) or _DRUG_FOR.match(self.clause.text, self.end)
        )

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
    if flags & (Flag.SOMEONE_ELSES | Flag.RESOLVED | Flag.PLANNED | Flag.PARTIAL) or doubts & (
        Flag.DENIED | Flag.ANSWERED
    ):
        return Stance.UNCLEAR
    if flags & Flag.ADVISED and not doctor:
        return Stance.UNCLEAR
    if flags & Flag.DENIED:
        unsure = doctor or flags & (Flag.SUPPOSED | Flag.HEDGED | Flag.ADVISED | Flag.DIAGNOSED | Flag.PAST)
        return Stance.UNCLEAR if unsure or (flags & Flag.UNDONE and not test) else Stance.DENIED
    if flags & Flag.SUPPOSED:
        return Stance.CONDITIONAL if flags & Flag.ADVISED and not warns else Stance.UNCLEAR
    if flags & Flag.HEDGED:
        return Stance.SUSPECTED if doctor else Stance.UNCLEAR
    return Stance.PAST if flags & Flag.PAST else Stance.STATED


_FINDS = Flag.DONE | Flag.NORMAL | Flag.ABNORMAL
_OF_ANYONE = Flag.GENERAL | Flag.QUERIED
_UNREAL = Flag.ASKED | Flag.QUERIED | Flag.SUPPOSED | Flag.PLANNED | Flag.ADVISED
_OF_CAUSE = (
    Flag.DIAGNOSED | Flag.NAMING | Flag.SUPPOSED | Flag.ADVISED
)  # 是溶血引起的黄疸吗 asks of no jaundice
_TOLD = Flag.DIAGNOSED | Flag.PAST | Flag.DENIED
_ILLS = Kind.SYMPTOM, Kind.DISEASE


_NO_CLAIM = Stance.UNCLEAR, Role.REMARK


def _by_patient(mention: Mention, reading: Reading, stance: Stance, found: Scan) -> tuple[Stance, Role]:
    kind, clause, flags = mention.kind, mention.clause, reading.flags
    if clause.conditional or (clause.asked and not is_chinese(clause.text)):
        return _NO_CLAIM
    turn, first, _ = clause.span
    at = first + mention.start
    lead = [cue.rule for cue in found.within(first, at)]
    if kind is Kind.TREATMENT or kind is Kind.TEST:
        if stance is Stance.DENIED:
            return stance, Role.DONE
        done = any(Flag.DONE in cue.rule.sets and 0 <= at - cue.end <= 3 for cue in reading.cues)
        if kind is Kind.TEST:
            sure = done or (bool(flags & _FINDS) and not clause.asked)
        else:
            sure = done or (not clause.asked and not clause.cued.unreal and _is_in_use(mention, found))
        refused = any(Flag.DENIED in rule.sets for rule in lead) or "allergy" in reading.kinds
        return (stance, Role.DONE) if sure and not refused else _NO_CLAIM
    if Flag.NAMING in flags or mention.is_purpose:
        return _NO_CLAIM
    # 咳嗽怎么办 opens a consultation with the cough as given. A later question may be about anything.
    if clause.asked and (turn > 1 or kind is not Kind.SYMPTOM or any(Flag.ADVISED in r.sets for r in lead)):
        return _NO_CLAIM
    turned = max((n for n, rule in enumerate(lead) if rule.kind == "turnabout"), default=0)
    if stance is Stance.STATED and any(Flag.PAST in rule.sets for rule in lead[turned:]):
        return _NO_CLAIM
    # After the opening account, a term deep in a long clause is as often a worry or a story.
    if turn > 1 and mention.start > _DEEPEST and is_chinese(clause.text) and Flag.DIAGNOSED not in flags:
        return _NO_CLAIM
    if kind is Kind.OTHER and (clause.cued.unreal or not mention.is_most_of_clause):
        return _NO_CLAIM
    if kind is Kind.DISEASE:
        told = (
            turn < 2 or flags & _TOLD or mention.start < 3 or mention.lasting or not is_chinese(clause.text)
        )
        return (stance, Role.HAS) if told and not clause.cued.unreal else _NO_CLAIM
    return stance, Role.HAS


def _is_in_use(mention: Mention, found: Scan) -> bool:
    """Whether a verb gives the drug, and is no question's or plan's; or the doctor asked what is taken."""
    turn, first, last = mention.clause.span
    if not mention.route or (mention.context and mention.context[0].utterance != turn):
        return bool(mention.route)
    cues = found.within(mention.context[0].start if mention.context else first, last)
    if any(cue.rule.sets & _UNREAL for cue in cues if cue.start < first):
        return False
    return any(cue.rule.kind == "in-use" for cue in cues) or not is_chinese(mention.clause.text)


def _by_doctor(mention: Mention, reading: Reading, stance: Stance, found: Scan) -> tuple[Stance, Role]:
    kind, clause, flags, cued = mention.kind, mention.clause, reading.flags, mention.clause.cued
    if clause.asked or clause.listed or cued.denies or "explanation" in cued.kinds:
        return _NO_CLAIM
    if kind in _ILLS:
        if stance not in (Stance.STATED, Stance.SUSPECTED) or clause.conditional or Flag.NAMING in flags:
            return _NO_CLAIM
        named = Flag.DIAGNOSED in flags or (stance is Stance.SUSPECTED and kind is Kind.DISEASE)
        # 孩子这个便秘 takes it as this patient's, as 便秘的孩子 does not.
        named = named or ("particular" in cued.kinds and not (cued.unreal or flags & _OF_ANYONE))
        return (stance, Role.VERDICT) if named and not mention.is_purpose else _NO_CLAIM
    if stance not in (Stance.STATED, Stance.CONDITIONAL) or Flag.QUERIED in flags:
        return _NO_CLAIM
    first = clause.span.start
    part = found.clause_at(first + mention.start)
    if clause.conditional and found.starts[part] == first and found.ends[part] < clause.span.end:
        return _NO_CLAIM  # 如果吃头孢没用，就换药
    if kind is Kind.TEST:
        lead = found.kinds(first, first + mention.end)
        if flags & _FINDS and not cued.unreal and not clause.conditional:
            ordered = "order" in found.kinds(first, first + mention.start)
            ordered = ordered and "的" not in clause.text[: mention.start]
            return _NO_CLAIM if ordered else (stance, Role.DONE)
        advised = Flag.ADVISED in flags and (
            "order" in lead or mention.start < 3 or not is_chinese(clause.text)
        )
    elif kind is Kind.TREATMENT:
        told = "in-use" in found.kinds(first, first + mention.start) and Flag.DONE in flags
        advised = not told and (Flag.ADVISED in flags or (bool(mention.route) and mention.is_most_of_clause))
    else:  # a phrase of the notes, such as 多喝水, which needs no "should"
        advised = (
            mention.is_most_of_clause if Flag.ADVISED in flags else len(clause.text) - len(mention.term) < 5
        )
    return (Stance.CONDITIONAL if clause.conditional else stance, Role.ADVICE) if advised else _NO_CLAIM


def _terms(text: str, found: Scan, book: Phrasebook) -> Iterator[tuple[int, int, str, bool]]:
    """Where an utterance names a term, and whether that lies inside a longer one."""
    listed, spans = listed_terms(), book.finder.find_all(text) if len(text) <= _LONGEST_UTTERANCE else []
    look_alikes = [cue for cue in found.cues if cue.rule.kind == "look-alike"] if spans else []
    for number, (start, end, term) in enumerate(spans):
        near, kind = spans[max(number - _NEAR, 0) : number + _NEAR], book.kinds[term]
        around = [other for left, right, other in near if left <= start and end <= right and other != term]
        # "Cough" is not named by "cough syrup", nor "bronchitis" by "bronchiolitis".
        if around and any(other in listed and listed[other] not in _NARROWER for other in around):
            continue
        if any(start < c.end and c.start < end and not start <= c.start < c.end <= end for c in look_alikes):
            continue
        if end - start == 1 and (is_part_of_word(text, start, end) or text.endswith("不会", 0, start)):
            continue
        # 糖耐 in 乳糖耐受, or 水样 alone, is a piece of something else, unless notes use it.
        piece = end - start == 2 and not book.terms[term] and term not in book.renamed
        if piece and (
            kind is Kind.TEST or (kind is Kind.SYMPTOM and book.renamed and listed.get(term) != term)
        ):
            continue
        if kind is Kind.TREATMENT or not is_part_of_name(text, end):
            yield start, end, term, bool(around)


def read_mentions(transcript: Transcript, book: Phrasebook) -> tuple[list[list[Clause]], list[Mention], str]:
    """The clauses; each term as it is meant, and again as a question was answered; and who the patient is."""
    listed, numbers = listed_terms(), dict[str, int]()
    terms = [list(_terms(text, transcript.scan(n), book)) for n, (_, text) in enumerate(transcript.turns)]
    matches = {
        turn: [
            Match(a, b, Phrase(fold(t), numbers.setdefault(listed.get(t, t), len(numbers))))
            for a, b, t, _ in own
        ]
        for turn, own in enumerate(terms)
    }
    clauses = read_clauses(transcript, [[(a, b) for a, b, term, _ in own if term in listed] for own in terms])
    read = read_matches(transcript, matches)
    subject, starts = _subject(transcript, read, book), [[c.span.start for c in turn] for turn in clauses]
    mentions, questions = list[Mention](), dict[int, list[tuple[Mention, Said]]]()
    for said, (start, end, term, nested) in zip(read, chain.from_iterable(terms), strict=True):
        turn, reading = said.turn, said.reading
        at = bisect_right(starts[turn], start) - 1
        if at < 0 or end > (clause := clauses[turn][at]).span.end:
            continue
        speaker, offset, kind, found = (
            clause.speaker,
            clause.span.start,
            book.kinds[term],
            transcript.scan(turn),
        )
        other = Flag.SOMEONE_ELSES in reading.flags or names_another(clause, subject)
        place = start - offset, end - offset, clause
        mention = Mention(term, listed.get(term, term), kind, *place, nested, speaker, reading.flags, other)
        if kind is Kind.TREATMENT:
            prompt = _asks_which_drug(clauses[turn - 1]) if turn and speaker == PATIENT else None
            mention = _with_route(mention, found, prompt)
        if not other and (stance := stance_of(reading, speaker, kind)) is not Stance.UNCLEAR:
            stance, role = (_by_patient if speaker == PATIENT else _by_doctor)(
                mention, reading, stance, found
            )
            mention = mention._replace(stance=stance, role=role)
        mentions.append(mention)
        if speaker == DOCTOR and clause.asked and not other:
            questions.setdefault(turn, []).append((mention, said))
    for turn, asked in questions.items():
        if turn + 1 < len(clauses) and (reply := clauses[turn + 1]) and reply[0].speaker == PATIENT:
            mentions += _answered(clauses[turn], asked, reply[0], transcript.scan(turn))
    return clauses, _without_echoes(mentions, subject), subject


def _subject(transcript: Transcript, read: Sequence[Said], book: Phrasebook) -> str:
    """Where notes are about children, a dialogue that names one is about it, whatever else the parent has."""
    if (
        book.is_paediatric
        and not any(_IT_IS_ME.search(t) for who, t in transcript.turns if who == PATIENT)
        and any("child" in transcript.scan(n).people for n in range(len(transcript.turns)))
    ):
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
        answer, flags, given = said.answer, mention.flags, mention.kind in (Kind.TREATMENT, Kind.TEST)
        if not (answer and answer.cues and answer.flags & (Flag.ANSWERED | Flag.QUERIED) == Flag.ANSWERED):
            continue
        if answer.cues[0].end > reply.span.end + 1 or (given and not (mention.route or Flag.DONE in flags)):
            continue
        if flags & _OF_CAUSE or mention.clause.cued.kinds & {"verdict", "explanation"}:
            continue
        stance = stance_of(answer, PATIENT, mention.kind)
        if stance is Stance.DENIED or (alone and Flag.DENIED not in flags):
            yield mention._replace(
                speaker=PATIENT, stance=stance, role=Role.DONE if given else Role.HAS, answer=reply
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
