"""What a note may claim of each term in a dialogue: the notes' policy on the reader's flags.

It is more cautious than the extractors'. A term needs words that make it a complaint, a treatment that was
given, a diagnosis or advice. Without them it is quoted with its whole clause, or left out.
"""

import re
from bisect import bisect_left
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import lru_cache

from mieds.notes.drafts import Span
from mieds.notes.faithful.phrasebook import Kind
from mieds.notes.faithful.quoting import Clause, Directive
from mieds.notes.routes import Route
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.text.clauses import is_chinese
from mieds.text.cues import Flag, Scan
from mieds.text.stance import Reading

_YEARS = re.compile(".{1,4}年")
_IF = re.compile("如果|假如|若|要是|一旦|必要时|超过|以上")
_IF_POSSIBLE = re.compile("方便|条件|担心|不过敏")
_TESTS = re.compile("[查验测]")
_OWNS = re.compile("的(?!检|化验|治疗|药|$)")  # 可以减少胆红素的循环 advises no test
_LONG_OVER = re.compile(".*[月周期]前.*好了")
_FORESEEN = re.compile("说还?会|一感冒就")
_STILL = re.compile("现在|今天|目前|已经|了$")
_LOOSELY = re.compile("[或像]|考虑")
_WARNS = re.compile("注意|不一定")
_WEIGHED = re.compile("考虑|诊断|确诊")
_ONLY_TEACHES = re.compile(
    """
      即[使便] | 就算 | 就属于 | (?<![不全])排除 | 只能 | (?:诊断|确诊).{2,8}(?:要|靠|得).  # a criterion
    | [进发]展 | ^(?:再就是|还有(?!考虑)|另一个|或者|病因|也有?可能) | 是[^还]{2,14}还是  # another option
    | (?:[多都]是|是由|(?:病|疹|感冒)属于).{0,12}(?:病毒|细菌|霉菌)  # an illness's usual cause
    """,
    re.VERBOSE,
)
# What may follow a diagnosis. With any other words it is their subject: 中耳炎也会让人发烧, 哮喘的原理.
_AFTER_VERDICT = re.compile(
    """(?:
      的?(?:一个)?(?:症状|表现|情况|状态|现象|缘故|原因|恢复期|诊断明确) | 咳嗽 | 发[烧热]
    | [的都]?有?可能性?(?:是|非常|比较|[较很最大]|一些)*+ | 也?不能?(?:完全)?(?:排除|除外)
    | (?:引起来?|导致|造成)(?:的(?![就才用吃可需要]).{0,8}|[^的]{0,8})
    | (?:或|合并|伴|加上).{2,12} | [(（].*+ | [了的啊呀吧呢哦奥啦后]{1,3}
    ){0,4}""",
    re.VERBOSE,
)
_LONGEST_GUESS = 14  # characters beside its term; a longer one is an explanation
_DENIAL_REACH = 12
_CLOSE = 3  # characters between a cue and its term
_DEEPEST = {Kind.SYMPTOM: 14, Kind.DISEASE: 2}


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


@dataclass(slots=True, eq=False)
class Mention:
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
    reported: bool = False  # the patient passes it on as another doctor's diagnosis
    context: tuple[Span, ...] = ()  # other words that the claim rests on
    withdrawn: bool = False  # it made a claim, which other words put in doubt

    def withdraw(self) -> None:
        self.withdrawn, self.stance = self.withdrawn or self.stance is not Stance.UNCLEAR, Stance.UNCLEAR

    @property
    def takes_back(self) -> bool:
        """Whether the patient says that it is not there now: 今天不烧了."""
        clause = self.clause
        now = _STILL.search(clause.text) and not (
            clause.past or "occasion" in clause.cued.kinds or "前" in clause.text
        )
        plain = clause.speaker == PATIENT and not (clause.asked or clause.conditional or self.someone_elses)
        return bool(now) and plain and Flag.DENIED in self.flags and Flag.DIAGNOSED not in self.flags

    @property
    def ruled_out(self) -> bool:
        """Whether the doctor excludes it, or advises against it."""
        return (
            self.speaker == DOCTOR
            and Flag.DENIED in self.flags
            and not (self.clause.conditional and self.kind not in GIVEN)
        )

    @property
    def lasting(self) -> bool:
        """Whether an illness is named as one that the patient lives with: 有高血压, 糖尿病十年."""
        if self.kind is not Kind.DISEASE or self.answer:
            return False
        return self.clause.text[: self.start] in ("有", "我有", "患有", "还有", "也有") or bool(
            _YEARS.match(self.clause.text, self.end)
        )

    @property
    def is_most_of_clause(self) -> bool:
        return 3 * len(self.term) >= len(self.clause.text)

    @property
    def is_complaint(self) -> bool:
        return self.role is Role.HAS and self.stance is Stance.STATED


def stance_of(reading: Reading, speaker: str, kind: Kind = Kind.SYMPTOM) -> Stance:
    return _stance(reading.flags, reading.doubts, speaker == DOCTOR, kind is Kind.TEST)


_NOT_A_CLAIM = Flag.SOMEONE_ELSES | Flag.RESOLVED | Flag.PLANNED | Flag.PARTIAL | Flag.SUPPOSED | Flag.NAMING


@lru_cache(maxsize=1 << 12)
def _stance(flags: Flag, doubts: Flag, doctor: bool, test: bool) -> Stance:
    if flags & (Flag.ASKED | Flag.ANSWERED) == Flag.ASKED or (flags & Flag.NORMAL and not test):
        return Stance.UNCLEAR
    if (
        flags & _NOT_A_CLAIM
        or doubts & (Flag.DENIED | Flag.ANSWERED)
        or (flags & Flag.ADVISED and not doctor)
    ):
        return Stance.UNCLEAR
    if flags & Flag.DENIED:
        unsure = doctor or flags & (Flag.HEDGED | Flag.DIAGNOSED | Flag.PAST)
        return Stance.UNCLEAR if unsure or (flags & Flag.UNDONE and not test) else Stance.DENIED
    if flags & Flag.HEDGED or (doctor and doubts & Flag.DIAGNOSED):
        return Stance.SUSPECTED if doctor else Stance.UNCLEAR
    return Stance.PAST if flags & Flag.PAST else Stance.STATED


_FINDS = Flag.DONE | Flag.NORMAL | Flag.ABNORMAL
_UNREAL = Flag.ASKED | Flag.QUERIED | Flag.SUPPOSED | Flag.PLANNED | Flag.ADVISED
GIVEN = Kind.TREATMENT, Kind.TEST
_NO_CLAIM = Stance.UNCLEAR, Role.REMARK


def by_patient(mention: Mention, reading: Reading, found: Scan) -> tuple[Stance, Role]:
    kind, clause, stance = mention.kind, mention.clause, stance_of(reading, PATIENT, mention.kind)
    if stance is Stance.UNCLEAR or clause.conditional or (clause.past and stance is not Stance.PAST):
        return _NO_CLAIM
    if kind in GIVEN:
        given = stance is Stance.DENIED or _was_given(mention, reading, found)
        return (stance, Role.DONE) if given else _NO_CLAIM
    if kind is Kind.OTHER or (kind is Kind.DISEASE and clause.cued.unreal):
        return _NO_CLAIM
    if not is_chinese(clause.text):
        return _NO_CLAIM if clause.asked else (stance, Role.HAS)
    if _FORESEEN.search(clause.text, 0, mention.start):
        return _NO_CLAIM
    if _LONG_OVER.fullmatch(clause.text) or clause.text.startswith("的话", mention.end):
        return _NO_CLAIM
    # 咳嗽吃什么药 opens a consultation with the cough as given. A later question may be about anything.
    if clause.asked and not (clause.opening and kind is Kind.SYMPTOM):
        return _NO_CLAIM
    if stance is Stance.DENIED:  # 不吐了 takes a complaint back, but is no ground for 无呕吐
        return stance, Role.REMARK if clause.text.endswith("了") else Role.HAS
    # After the opening account, a term deep in a clause is as often a worry or a story.
    told = reading.flags & (Flag.DIAGNOSED | Flag.PAST) or mention.lasting
    plain = clause.opening or told or mention.start <= _DEEPEST[kind]
    return (stance, Role.HAS) if plain and not _follows_denial(mention, found) else _NO_CLAIM


def _follows_denial(mention: Mention, found: Scan) -> bool:
    """Further than the reader takes a denial to reach: 没有听说小区里有手足口病."""
    first = mention.clause.span.start
    for cue in reversed(found.within(first + max(mention.start - _DENIAL_REACH, 0), first + mention.start)):
        if cue.rule.kind in ("denial", "needless", "turnabout", "occasion"):
            return cue.rule.kind in ("denial", "needless")
    return False


def _was_given(mention: Mention, reading: Reading, found: Scan) -> bool:
    """Whether words such as 吃了 or 在输 lead to it, or the doctor asked what is taken."""
    clause, (turn, first, last) = mention.clause, mention.clause.span
    if _follows_denial(mention, found) or (mention.kind is Kind.TREATMENT and not mention.route):
        return False
    earlier = found.within(found.starts[bisect_left(found.sentence, clause.sentence)], first)
    if any(Flag.PLANNED in cue.rule.sets for cue in earlier):
        return False  # 家里有蒲地蓝，还有小孩吃的头孢
    if any(
        Flag.DONE in cue.rule.sets and 0 <= first + mention.start - cue.end <= _CLOSE for cue in reading.cues
    ):
        return not clause.asked or turn == 0
    if clause.asked or clause.cued.unreal:
        return False
    if mention.kind is Kind.TEST:
        return bool(reading.flags & _FINDS)
    if mention.context and mention.context[0].utterance != turn:
        return True
    cues = found.within(mention.context[0].start if mention.context else first, last)
    if any(cue.rule.sets & _UNREAL for cue in cues if cue.start < first):
        return False
    narrates = turn == 0 or clause.text.endswith("了") or not is_chinese(clause.text)
    return narrates or any(cue.rule.kind == "in-use" for cue in cues)


def by_doctor(mention: Mention, reading: Reading) -> tuple[Stance, Role]:
    kind, clause, flags, cued = mention.kind, mention.clause, reading.flags, mention.clause.cued
    if kind not in (Kind.SYMPTOM, Kind.DISEASE) and clause.directive:
        return _advised(mention, clause.directive)
    stance = stance_of(reading, DOCTOR, kind)
    if stance not in (Stance.STATED, Stance.SUSPECTED) or clause.asked or clause.conditional:
        return _NO_CLAIM
    if cued.denies or cued.past or "explanation" in cued.kinds or Flag.QUERIED in flags:
        return _NO_CLAIM
    if kind is Kind.TEST and flags & _FINDS and not (cued.unreal or Flag.GENERAL in flags):
        return stance, Role.DONE
    verdict = reading.cue(Flag.DIAGNOSED) if Flag.DIAGNOSED in flags else None
    # 考虑是感染引起的咳嗽 diagnoses no cough, and 注意继发肺炎可能 only warns.
    direct = verdict and abs(clause.span.start + mention.start - verdict.end) <= _CLOSE
    brief = len(clause.text) - len(mention.term) <= _LONGEST_GUESS
    suspected = (
        brief and stance is Stance.SUSPECTED and Flag.ADVISED not in flags and not _WARNS.search(clause.text)
    )
    if not (direct if kind is Kind.SYMPTOM else kind is Kind.DISEASE and (verdict or suspected)):
        return _NO_CLAIM
    weighed = _WEIGHED.search(clause.text, 0, mention.start)
    ends_verdict = weighed or _AFTER_VERDICT.fullmatch(clause.text, mention.end)
    if not ends_verdict or _ONLY_TEACHES.search(clause.text):
        return _NO_CLAIM
    return stance if direct and not _LOOSELY.search(clause.text) else Stance.SUSPECTED, Role.VERDICT


def _advised(mention: Mention, directive: Directive) -> tuple[Stance, Role]:
    """A term stands for a directive only if it is what the directive is about."""
    clause = mention.clause
    if not directive.start <= mention.start < mention.end <= directive.plain_until:
        return _NO_CLAIM
    # 必要时 can stand for an "if" or a threshold, but not for any words that may be a condition.
    before = clause.text[: directive.start]
    needed = mention.kind in GIVEN and _IF.search(before) and not _IF_POSSIBLE.search(before)
    if mention.end == directive.plain_until < directive.end or not (
        needed if clause.conditional else directive.bare
    ):
        return _NO_CLAIM
    leads = mention.start == directive.start and not directive.listed
    if mention.kind in GIVEN:
        qualified = mention.term.endswith(("药", "药物")) and clause.text.endswith("的", 0, mention.start)
        about = leads or not (directive.care or qualified or Flag.DENIED in mention.flags)
        about &= not _OWNS.match(clause.text, mention.end)
    else:  # a phrase of the notes, such as 多喝水
        filling = 2 * len(mention.term) >= directive.end - directive.start
        filling &= not _TESTS.search(clause.text, directive.start, mention.start)
        about = leads or (filling and not (directive.forbids or directive.listed or clause.cued.denies))
        about &= len(mention.term) > 2 or filling
    if not about:
        return _NO_CLAIM
    return Stance.CONDITIONAL if clause.conditional else Stance.STATED, Role.ADVICE
