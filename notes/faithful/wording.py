"""The ways in which a fact can be worded, and choosing a section's statements among them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mieds.notes.drafts import Statement
from mieds.notes.faithful.facts import Fact, Stance, Time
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
from mieds.notes.faithful.quoting import quoted
from mieds.notes.rouge import units_of
from mieds.schemas.dialogue import DOCTOR, PATIENT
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
        fact.stance in (Stance.DENIED, Stance.PAST) or _SUBJECT.search(pattern)
    ):
        return False
    if "child" in scan(pattern).people:
        return about_child and not ("小儿" in pattern and DOSAGE_FORM.search(fact.text))
    return True


Ranked = list[tuple[Wording, float]]  # each with the share of it that a note is expected to repeat

# Gains beyond a wording's own characters, in characters matched: most notes have something in each section,
# a further statement brings a comma, and since when is worth knowing.
_FIRST, _LATER, _DATED = 0.6, -0.1, 0.3
_LEAST_OF_THRESHOLD = 0.65  # of the threshold; a term that is strange to the section must reach all of it


def compose(ranked: Ranked, style: SectionStyle, threshold: float) -> list[Wording]:
    """Take the best wordings in turn. A character raises F1 if its chance of a match passes `threshold`."""
    worthwhile = []
    for wording, share in ranked:
        gain = (share - threshold) * len(units_of(wording.text))
        gain += _FIRST if wording.frame.opens else _LATER
        gain += _DATED * (wording.frame.opens and bool(wording.times))
        usage = style.usage.get(lower(wording.fact.text))
        strange = wording.fact.mentions and not (usage and usage.times > 1)
        if gain > 0 and share >= threshold * (1 if strange else _LEAST_OF_THRESHOLD):
            worthwhile.append((gain, wording))
    best_first = [wording for _, wording in sorted(worthwhile, key=lambda pair: -pair[0])]
    if PATIENT not in style.speakers and any(w.fact.stance == Stance.SUSPECTED for w in best_first):
        # A complaint "to be looked into" must not displace what the doctor thinks it is.
        best_first = [wording for wording in best_first if wording.fact.speaker != PATIENT]
    chosen = [wording for wording in best_first if wording.frame.opens][:1]
    for wording in best_first:
        room = len(chosen) < style.most_statements
        if room and not wording.frame.opens and not any(_repeats(wording, other) for other in chosen):
            chosen.append(wording)
    return sorted(chosen, key=_order)


def _order(wording: Wording) -> tuple[object, ...]:
    """As in the dialogue, except that an opening such as "the patient has" stays in front."""
    fact = wording.fact
    leads = wording.frame.opens and wording.frame.before
    return not leads, fact.clause.span, fact.mentions[0].start if fact.mentions else 0


def _repeats(one: Wording, other: Wording) -> bool:
    if one.fact.concepts & other.fact.concepts:
        return True
    if set(joints(*one.frame[:2])) & set(joints(*other.frame[:2])):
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
