"""The ways in which a fact can be worded, and choosing a section's statements among them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mieds.notes.drafts import Statement
from mieds.notes.faithful.claims import Role, Stance
from mieds.notes.faithful.facts import Case, Fact
from mieds.notes.faithful.phrasebook import (
    DENIED,
    DURATION,
    ONSET,
    SUSPECTED,
    UNEXPLAINED,
    Frame,
    Kind,
    Phrasebook,
    Purpose,
    SectionStyle,
    Usage,
    joints,
)
from mieds.notes.faithful.quoting import quoted
from mieds.notes.faithful.restating import Time
from mieds.notes.rouge import units_of
from mieds.notes.routes import Route, routes_in
from mieds.schemas.dialogue import DOCTOR
from mieds.text.clauses import is_chinese
from mieds.text.cues import scan
from mieds.text.terms import DOSAGE_FORM, lower

# The words that keep a stance in the note, in Chinese and in English.
_MARKERS = {
    Stance.STATED: ("", ""),
    Stance.DENIED: ("无", "no "),
    Stance.SUSPECTED: ("考虑", "possible "),
    Stance.CONDITIONAL: ("必要时", "if needed, "),
    Stance.PAST: ("既往", "history of "),
}
# These markers suit only some terms: "no fever" is a phrase, "no drinks milk" is not.
_MUST_BE_SEEN = {Stance.DENIED: DENIED, Stance.SUSPECTED: SUSPECTED}
_SUBJECT = re.compile(r"患[儿者]|\b\w+ ")
_OF_ANY_SYMPTOM = re.compile(r"(?:患[儿者])?(?:\{duration\}前)?(?:出现)?(?:\{duration\})?")
_UNUSED = Usage()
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


class Way(NamedTuple):
    """One way to word a fact in a section."""

    frame: Frame
    before: str  # the frame's words, with those that keep the claim as it was made
    shape: tuple[float, ...]  # what the trees know of it


class Wording(NamedTuple):
    fact: Fact
    way: Way

    @property
    def text(self) -> str:
        before, after = self.way.before, self.way.frame.after
        for slot, time in self.fact.times.items():
            before, after = before.replace(slot, time.text), after.replace(slot, time.text)
        return before + self.fact.text + after

    @property
    def times(self) -> list[Time]:
        return [time for slot, time in self.fact.times.items() if slot in self.way.frame.pattern]

    @property
    def statement(self) -> Statement:
        spans = {*self.fact.evidence, *(span for time in self.times for span in time.evidence)}
        return Statement(self.text, tuple(sorted(spans)))


class _Claim(NamedTuple):
    """All that a fact's ways depend on. A quote has no term."""

    term: str
    role: Role
    stance: Stance
    kind: Kind
    route: Route | None
    slots: tuple[str, ...]
    speaker: str
    chinese: bool
    about_child: bool
    past: bool
    agreed: bool


class Ways:
    """The ways to word a fact, each with its section's number. Most claims recur, so they are kept."""

    def __init__(self, book: Phrasebook) -> None:
        self._book, self._known = book, dict[_Claim, list[tuple[int, list[Way]]]]()

    def of(self, fact: Fact, case: Case, chinese: bool) -> list[tuple[int, list[Way]]]:
        term = lower(fact.text) if fact.mentions else ""
        past = fact.stance is Stance.PAST or (not term and fact.clause.cued.past)
        past = past or any(mention.lasting for mention in fact.mentions)
        claim = term, fact.role, fact.stance, fact.kind, fact.route, tuple(fact.times), fact.speaker
        key = _Claim(*claim, chinese, case.about_child, past, fact.agreed)
        if key not in self._known:
            sections = zip(self._book.styles.values(), self._book.purposes.values(), strict=True)
            found = (list(_ways(key, *section)) for section in sections)
            self._known[key] = [(number, ways) for number, ways in enumerate(found) if ways]
        return self._known[key]


def _belongs(claim: _Claim, style: SectionStyle, purpose: Purpose) -> bool:
    if not claim.chinese and not claim.term:  # a whole sentence says for itself what it is
        return claim.speaker in style.speakers or (claim.speaker == DOCTOR and claim.role is Role.HAS)
    if purpose not in _HOMES[claim.role]:
        return False
    if purpose is Purpose.ASSESSMENT and claim.role is Role.HAS:
        return bool(claim.term) and claim.stance is Stance.STATED and claim.agreed
    if purpose is Purpose.PAST:
        return claim.past
    return purpose is not Purpose.TESTS or claim.kind is Kind.TEST


def _ways(claim: _Claim, style: SectionStyle, purpose: Purpose) -> Iterator[Way]:
    """A frame takes a term only if training notes have put the two side by side. A quote takes none."""
    usage = style.usage.get(claim.term, _UNUSED)
    if not _belongs(claim, style, purpose) or usage.share < _LEAST_SHARE:
        return
    if claim.stance in _MUST_BE_SEEN and _MUST_BE_SEEN[claim.stance] not in usage.company:
        return
    marker = _MARKERS[claim.stance][not claim.chinese]
    if claim.role is Role.ADVICE and (purpose is Purpose.MIXED if claim.chinese else claim.term):
        marker = ("建议" if claim.chinese else "advised: ") + marker
    patterns = {frame.pattern for frame in style.frames if not frame.after}
    for number, frame in enumerate(style.frames):
        pattern = frame.pattern
        fit = min((usage.company.get(j, 0) / (usage.times or 1) for j in joints(*frame[:2])), default=1.0)
        if claim.term and claim.kind is Kind.SYMPTOM and pattern and pattern + "出现" in patterns:
            continue  # 患儿出现奶瓣, not 患儿奶瓣
        seen = usage.times and fit >= _LEAST_FIT
        if not pattern or ((seen or _suits_any(pattern, claim)) and _allows(pattern, claim, purpose)):
            shape = (
                frame.opens,
                frame.share,
                fit,
                DURATION in pattern,
                ONSET in pattern,
                number,
                usage.times,
                usage.share,
            )
            yield Way(frame, marker + frame.before + _verb(pattern, claim, purpose), shape)


def _verb(pattern: str, claim: _Claim, purpose: Purpose) -> str:
    """The bare name of a drug or test does not say that it was taken or done."""
    if claim.role is not Role.DONE or claim.stance is Stance.DENIED or not (claim.chinese and claim.term):
        return ""
    if claim.kind is Kind.TEST:
        return "" if purpose is Purpose.TESTS or _TESTS.search(pattern + claim.term) else "查"
    if not claim.route or _GIVES.search(pattern) or routes_in(claim.term):
        return ""
    return "打" if claim.route is Route.INJECTED and claim.term.endswith(("苗", "针")) else "用"


def _suits_any(pattern: str, claim: _Claim) -> bool:
    """Any symptom can appear, and any account by the patient can start with its subject."""
    if not claim.term:
        return claim.speaker != DOCTOR and claim.kind is not Kind.TREATMENT and pattern in ("患儿", "患者")
    return claim.role is Role.HAS and claim.kind is Kind.SYMPTOM and bool(_OF_ANY_SYMPTOM.fullmatch(pattern))


def _allows(pattern: str, claim: _Claim, purpose: Purpose) -> bool:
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
    if "child" in scan(pattern).people:
        drug = claim.kind is Kind.TREATMENT or DOSAGE_FORM.search(claim.term)
        return claim.about_child and not ("小儿" in pattern and (drug or purpose is not Purpose.ASSESSMENT))
    return True


Ranked = list[
    tuple[Wording, float, int]
]  # each with the share of it that a note should repeat, and its length

# Gains beyond a wording's own characters, in characters matched: most notes have something in each section,
# a further statement brings a comma, which a long section is likelier to match, and since when is
# worth knowing.
_FIRST, _LATER, _PER_COMMA, _DATED = 0.6, -0.3, 0.05, 0.3
_LEAST_OF_THRESHOLD = 0.65  # of the threshold; a term that is strange to the section must reach all of it


def least_share(threshold: float) -> float:
    return threshold * _LEAST_OF_THRESHOLD


def compose(ranked: Ranked, style: SectionStyle, purpose: Purpose, threshold: float) -> list[Wording]:
    """Take the best wordings in turn. A character raises F1 if its chance of a match passes `threshold`."""
    worthwhile, later = [], _LATER + _PER_COMMA * min(style.most_statements, 8)
    for wording, share, length in ranked:
        opens, fact = wording.way.frame.opens, wording.fact
        gain = (share - threshold) * length + (_FIRST + _DATED * bool(wording.times) if opens else later)
        known = not fact.mentions or style.usage.get(lower(fact.text), _UNUSED).times > 1
        if gain > 0 and share >= (least_share(threshold) if known else threshold):
            worthwhile.append((gain, wording))
    best_first = [wording for _, wording in sorted(worthwhile, key=lambda pair: -pair[0])]
    verdicts = [w for w in best_first if w.fact.role is Role.VERDICT and w.fact.kind is Kind.DISEASE]
    if purpose is Purpose.ASSESSMENT and verdicts:
        # A complaint must not displace what the doctor thinks it is.
        best_first = [wording for wording in best_first if wording.fact.role is Role.VERDICT]
    chosen = [wording for wording in best_first if wording.way.frame.opens][:1]
    for wording in best_first:
        if len(chosen) == style.most_statements:
            break
        if not wording.way.frame.opens and not any(_repeats(wording, other) for other in chosen):
            chosen.append(wording)
    return sorted(chosen, key=_order)


def _order(wording: Wording) -> tuple[object, ...]:
    """An opening such as "the patient has"; then complaints, denials and what was done, each as said."""
    fact, frame = wording.fact, wording.way.frame
    group = 2 if fact.role is Role.DONE else 1 if fact.stance is Stance.DENIED else 0
    place = fact.clause.span, fact.mentions[0].start if fact.mentions else 0
    return not (frame.opens and frame.before), group if is_chinese(fact.text) else 0, place


def _repeats(one: Wording, other: Wording) -> bool:
    if one.fact.concepts & other.fact.concepts:
        return True
    if set(joints(*one.way.frame[:2])) & set(joints(*other.way.frame[:2])):
        return True
    ours, theirs = set(units_of(one.fact.text)), set(units_of(other.fact.text))
    return len(ours & theirs) > 0.6 * min(len(ours), len(theirs))


def statements(sections: Mapping[str, Sequence[Wording]]) -> dict[str, list[Statement]]:
    """What the patient later took back or got over is added once, in the fullest section that names it."""
    written = {name: [wording.statement for wording in chosen] for name, chosen in sections.items()}
    added = {
        wording.fact.clause for chosen in sections.values() for wording in chosen if not wording.fact.mentions
    }
    for name in sorted(sections, key=lambda name: -sum(len(wording.text) for wording in sections[name])):
        for clause in filter(None, (wording.fact.retraction for wording in sections[name])):
            if clause not in added:
                added.add(clause)
                written[name].append(Statement(quoted(clause), (clause.span,)))
    return written
