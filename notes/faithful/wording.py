"""The sections in which a fact is read as it was meant, and the ways to word it there."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mieds.notes.faithful.claims import Role, Stance
from mieds.notes.faithful.facts import Case, Fact
from mieds.notes.faithful.phrasebook import (
    DENIED,
    DURATION,
    ONSET,
    SUSPECTED,
    UNEXPLAINED,
    UNUSED,
    Frame,
    Kind,
    Phrasebook,
    Purpose,
    SectionStyle,
    joints,
)
from mieds.notes.faithful.restating import NONE_YET
from mieds.notes.rouge import units
from mieds.notes.routes import Route, routes_in
from mieds.schemas.dialogue import DOCTOR
from mieds.text.terms import lower

# The words that keep a stance in the note, in Chinese and in English.
_MARKERS = {
    Stance.STATED: ("", ""),
    Stance.DENIED: ("无", "no "),
    Stance.SUSPECTED: ("考虑", "possible "),
    Stance.CONDITIONAL: ("必要时", "if needed, "),
    Stance.PAST: ("既往", "history of "),
}
_SUBJECT = re.compile(r"患[儿者]|\b\w+ ")
_OF_ANY_SYMPTOM = re.compile(r"(?:患[儿者])?(?:\{duration\}前)?(?:出现)?(?:\{duration\})?")
_CHILD = re.compile("患儿|小儿|新生儿")
_SLOTS = re.compile(r"\{\w+\}")
_TESTS = re.compile("[查验]|听诊")
_GIVES = re.compile("服|予|治疗")
_ADVISES = re.compile("建议|注意")
_LEAST_FIT = 0.02
_LEAST_SHARE = 0.07  # a term that notes nearly always put elsewhere does not belong here

# The purposes of the sections in which a claim is read as it was meant.
_HOMES = {
    Role.HAS: {Purpose.HISTORY, Purpose.PAST, Purpose.ASSESSMENT, Purpose.MIXED},
    Role.DONE: {Purpose.HISTORY, Purpose.TESTS, Purpose.MIXED},
    Role.VERDICT: {Purpose.ASSESSMENT, Purpose.MIXED},
    Role.ADVICE: {Purpose.PLAN, Purpose.MIXED},
    Role.REMARK: {Purpose.PLAN, Purpose.MIXED},
}


class Claim(NamedTuple):
    """All that a fact's sections and ways depend on. A quote has no term."""

    term: str
    role: Role
    stance: Stance
    kind: Kind
    route: Route | None
    slots: tuple[str, ...]
    speaker: str
    chinese: bool
    child_words: frozenset[str]
    past: bool
    agreed: bool


def claim_of(fact: Fact, case: Case) -> Claim:
    term = lower(fact.text) if fact.mentions else ""
    past = fact.stance is Stance.PAST or any(mention.lasting for mention in fact.mentions)
    what = term, fact.role, fact.stance, fact.kind, fact.route, tuple(fact.times), fact.speaker
    return Claim(*what, case.chinese, case.child_words, past, fact.agreed)


class Way(NamedTuple):
    """One way to word a fact in a section."""

    frame: Frame
    before: str  # the frame's words, with those that keep the claim as it was made
    length: int  # of all the words that it adds, as ROUGE counts them
    repeated: float  # how many of them a note is likely to have
    fit: float  # how often notes put these very words beside the term
    dated: bool


class Ways:
    """Most claims recur, so what is found for each is kept."""

    def __init__(self, book: Phrasebook) -> None:
        self._sections = list(zip(book.styles.values(), book.purposes.values(), strict=True))
        self._homes, self._ways = dict[Claim, list[int]](), dict[tuple[Claim, int], list[Way]]()

    def sections(self, claim: Claim) -> list[int]:
        if claim not in self._homes:
            self._homes[claim] = [n for n, section in enumerate(self._sections) if _belongs(claim, *section)]
        return self._homes[claim]

    def of(self, fact: Fact, case: Case, section: int) -> list[Way]:
        claim = claim_of(fact, case)
        if (claim, section) not in self._ways:
            self._ways[claim, section] = list(_ways(claim, *self._sections[section]))
        return self._ways[claim, section]


def _belongs(claim: Claim, style: SectionStyle, purpose: Purpose) -> bool:
    if not claim.chinese and not claim.term:  # a whole sentence says for itself what it is
        return claim.speaker in style.speakers or (claim.speaker == DOCTOR and claim.role is Role.HAS)
    usage = style.usage.get(claim.term, UNUSED)
    if purpose not in _HOMES[claim.role]:
        return False
    if claim.stance is Stance.DENIED and claim.kind is Kind.TEST:  # 暂无 needs its heading
        return purpose is Purpose.TESTS
    # Markers suit only some terms: "no fever" is a phrase, "no drinks milk" is not.
    if claim.stance is Stance.DENIED and DENIED not in usage.company:
        return False
    if claim.stance is Stance.SUSPECTED and SUSPECTED not in usage.company and claim.kind is not Kind.DISEASE:
        return False
    if purpose is Purpose.ASSESSMENT and claim.role is Role.HAS:
        return claim.stance is Stance.STATED and claim.agreed
    if usage.share < _LEAST_SHARE:
        return False
    if purpose is Purpose.PAST or (purpose is Purpose.HISTORY and claim.stance is Stance.PAST):
        return purpose is Purpose.PAST and claim.past
    return purpose is not Purpose.TESTS or claim.kind is Kind.TEST


def _ways(claim: Claim, style: SectionStyle, purpose: Purpose) -> Iterator[Way]:
    """A frame takes a term only if training notes have put the two side by side, or it suits any."""
    usage = style.usage.get(claim.term, UNUSED)
    marker = _MARKERS[claim.stance][not claim.chinese] if claim.term else ""
    if claim.stance is Stance.DENIED and claim.kind is Kind.TEST and claim.term and claim.chinese:
        marker = NONE_YET
    if claim.role is Role.ADVICE and claim.chinese and purpose is Purpose.MIXED:
        marker = "建议" + marker
    # A symptom that notes do not give as a diagnosis can only be one that is still to be explained.
    unexplained = purpose is Purpose.ASSESSMENT and claim.role is Role.HAS and usage.share < _LEAST_SHARE
    patterns = {frame.pattern for frame in style.frames if not frame.after}
    verb = claim.term.startswith(tuple("有没不未"))  # 没有大便 cannot appear, nor be of 三天前
    for frame in style.frames:
        pattern = frame.pattern
        fit = min((usage.company.get(j, 0) / (usage.times or 1) for j in joints(*frame[:2])), default=0.0)
        if (
            claim.term
            and not verb
            and claim.kind is Kind.SYMPTOM
            and pattern
            and pattern + "出现" in patterns
        ):
            continue  # 患儿出现奶瓣, not 患儿奶瓣
        if (verb and ("出现" in pattern or DURATION + "前" in pattern)) or frame.before.endswith(DURATION):
            continue
        if unexplained and not pattern.endswith(UNEXPLAINED):
            continue
        suits = fit >= _LEAST_FIT or _suits_any(pattern, claim, purpose)
        if not pattern or (suits and _allows(pattern, claim, purpose)):
            before = marker + frame.before + _verb(pattern, claim, purpose)
            added = units(_SLOTS.sub("", before + frame.after), claim.chinese)
            repeated = sum(style.rates.get(unit, 0) for unit in added)
            yield Way(frame, before, len(added), repeated, fit, bool(_SLOTS.search(pattern)))


def _verb(pattern: str, claim: Claim, purpose: Purpose) -> str:
    """The bare name of a drug or test does not say that it was taken or done."""
    if claim.role is not Role.DONE or claim.stance is Stance.DENIED or not (claim.chinese and claim.term):
        return ""
    if claim.kind is Kind.TEST:
        return "" if purpose is Purpose.TESTS or _TESTS.search(pattern + claim.term) else "查"
    if not claim.route or _GIVES.search(pattern) or routes_in(claim.term):
        return ""
    return "打" if claim.route is Route.INJECTED and claim.term.endswith(("苗", "针")) else "用"


def _suits_any(pattern: str, claim: Claim, purpose: Purpose) -> bool:
    """Any symptom can appear, any account can start with its subject, and any drug can be swallowed."""
    if pattern in ("患儿", "患者"):
        return claim.speaker != DOCTOR and (claim.kind is not Kind.TREATMENT or bool(claim.route))
    if not claim.term:
        return False
    if claim.kind is Kind.TREATMENT:
        return pattern in ("口服", "服用", "口服治疗") and not routes_in(claim.term)
    if purpose is Purpose.ASSESSMENT:
        return claim.kind is Kind.SYMPTOM and pattern.endswith(UNEXPLAINED)
    return claim.role is Role.HAS and claim.kind is Kind.SYMPTOM and bool(_OF_ANY_SYMPTOM.fullmatch(pattern))


def _allows(pattern: str, claim: Claim, purpose: Purpose) -> bool:
    if any(slot in pattern and slot not in claim.slots for slot in (DURATION, ONSET)):
        return False
    # A marker goes in front, where it cannot stand before a subject.
    if claim.stance in (Stance.DENIED, Stance.PAST) or (claim.stance and _SUBJECT.search(pattern)):
        return False
    if Route.ORAL in routes_in(pattern) and claim.route is not Route.ORAL:
        return False
    if (_ADVISES.search(pattern) and claim.role is not Role.ADVICE) or (
        UNEXPLAINED in pattern and (claim.kind is not Kind.SYMPTOM or claim.stance)
    ):
        return False
    if child := _CHILD.search(pattern):
        # Elsewhere, 小儿 would make another drug's name.
        return child[0] in claim.child_words and (child[0] == "患儿" or purpose is Purpose.ASSESSMENT)
    return True
