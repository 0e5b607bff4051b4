"""The ways in which a fact can be worded in a section."""

from collections.abc import Iterator
from typing import NamedTuple

from mieds.notes.drafts import Statement
from mieds.notes.faithful import cues
from mieds.notes.faithful.facts import Fact
from mieds.notes.faithful.phrasebook import (
    DENIED,
    DURATION,
    ONSET,
    SUSPECTED,
    UNEXPLAINED,
    Frame,
    SectionStyle,
    Usage,
    joints,
)
from mieds.notes.faithful.stance import Stance
from mieds.notes.faithful.timing import Time
from mieds.notes.terms import lower
from mieds.notes.text import is_chinese
from mieds.schemas.windows import DOCTOR, PATIENT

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
_LEAST_FIT = 0.02
_LEAST_SHARE = 0.07  # a term that notes nearly always put elsewhere does not belong here


class Wording(NamedTuple):
    fact: Fact
    frame: Frame
    text: str
    fit: float  # the share of the term's uses in this section in which the frame's words touch it

    @property
    def times(self) -> list[Time]:
        return [time for slot, time in self.fact.times.items() if slot in self.frame.pattern]

    @property
    def statement(self) -> Statement:
        spans = {*self.fact.evidence, *(span for time in self.times for span in time.evidence)}
        return Statement(self.text, tuple(sorted(spans)))


def wordings(fact: Fact, style: SectionStyle, about_child: bool) -> Iterator[Wording]:
    """A frame takes a term only if training notes have put the two side by side. A quote takes none."""
    if fact.speaker not in style.speakers and not fact.is_history:
        return
    if fact.speaker == DOCTOR and PATIENT in style.speakers and fact.is_advice:
        return  # a test that the doctor advises has not been done
    usage = style.usage.get(lower(fact.text), Usage()) if fact.mentions else Usage()
    if usage.share < _LEAST_SHARE:
        return
    if fact.stance in _MUST_BE_SEEN and _MUST_BE_SEEN[fact.stance] not in usage.company:
        return
    marker = _MARKERS[fact.stance][not is_chinese(fact.clause.text)]
    for frame in style.frames:
        if (frame.pattern and not usage.times) or not _allows(frame, fact, style, about_child):
            continue
        touching = joints(frame.before, frame.after)
        fit = min((usage.company.get(joint, 0) / usage.times for joint in touching), default=1.0)
        if fit >= _LEAST_FIT:
            before, after = frame.before, frame.after
            for slot, time in fact.times.items():
                before, after = before.replace(slot, time.text), after.replace(slot, time.text)
            yield Wording(fact, frame, marker + before + fact.text + after, fit)


def _allows(frame: Frame, fact: Fact, style: SectionStyle, about_child: bool) -> bool:
    pattern = frame.pattern
    # In a section that gives the doctor's view, the opening complaint can stand only as "cause to be found".
    if (
        fact.speaker == PATIENT
        and PATIENT not in style.speakers
        and not (UNEXPLAINED in pattern and fact.clause.span.utterance < 2)
    ):
        return False
    if not pattern:
        return True
    if any(slot in pattern and slot not in fact.times for slot in (DURATION, ONSET)):
        return False
    # A marker goes in front, where it cannot stand before a subject.
    if fact.stance != Stance.STATED and (
        fact.stance in (Stance.DENIED, Stance.PAST) or cues.SUBJECT.search(pattern)
    ):
        return False
    if cues.CHILD.search(pattern):
        return about_child and not ("小儿" in pattern and cues.DOSAGE_FORM.search(fact.text))
    return True
