"""Choosing a section's statements, and writing them out.

A character raises ROUGE's F1 if its chance of a match passes a threshold, which is about half of that F1.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from mieds.notes.drafts import Statement
from mieds.notes.faithful.claims import Role, Stance
from mieds.notes.faithful.facts import Fact
from mieds.notes.faithful.phrasebook import Kind, Purpose, SectionStyle, joints
from mieds.notes.faithful.quoting import Clause, quoted
from mieds.notes.faithful.restating import Time
from mieds.notes.faithful.wording import Way
from mieds.notes.rouge import units_of
from mieds.text.clauses import is_chinese

# Gains beyond a statement's own words, in characters matched: most notes have something in each section,
# a further statement brings a comma, which a long section is likelier to match, and a date is worth knowing.
_FIRST, _LATER, _PER_COMMA, _DATED = 0.8, -0.3, 0.05, 0.6
_IN_ORDER = 0.8  # of the frame words that a note has, those that stand where ours do
_LIKELY = 0.75  # of the threshold; a frame or a comma must not carry in what notes hardly ever repeat
_OPENINGS_TRIED = 4


class Candidate(NamedTuple):
    fact: Fact
    share: float  # of its words, that a note is likely to repeat in this section
    length: int
    ways: Callable[[], Sequence[Way]]  # most candidates are never worded


class Wording(NamedTuple):
    fact: Fact
    way: Way

    @property
    def times(self) -> dict[str, Time]:
        return {slot: time for slot, time in self.fact.times.items() if slot in self.way.frame.pattern}

    def around(self, words: str) -> str:
        before, after = self.way.before, self.way.frame.after
        for slot, time in self.times.items():
            before, after = before.replace(slot, time.text), after.replace(slot, time.text)
        return before + words + after


def compose(
    candidates: Sequence[Candidate], style: SectionStyle, purpose: Purpose, threshold: float
) -> list[Wording]:
    """The best opening, and then each statement that is worth its length."""
    ranked = sorted(candidates, key=lambda candidate: (threshold - candidate.share) * candidate.length)
    likely = [candidate for candidate in ranked if candidate.share >= _LIKELY * threshold]
    if purpose is Purpose.ASSESSMENT and any(_is_diagnosis(candidate.fact) for candidate in likely):
        # A complaint must not displace what the doctor thinks it is.
        ranked = likely = [candidate for candidate in likely if candidate.fact.role is Role.VERDICT]
    fitting = [c for c in ranked if c.fact.mentions or c.share >= _LIKELY * threshold / 2]
    openings = (pair for c in fitting[:_OPENINGS_TRIED] for pair in _wordings(c, True, threshold))
    gain, first = max(openings, key=itemgetter(0), default=(0, None))
    if not first or gain + _FIRST <= 0:
        return []
    chosen, taken = [first], set(_frame_words(first))
    comma = _LATER + _PER_COMMA * min(style.most_statements, 8)
    for candidate in likely:
        if len(chosen) == style.most_statements:
            break
        if not any(_repeats(candidate.fact, other.fact) for other in chosen):
            fresh = (
                p for p in _wordings(candidate, False, threshold) if taken.isdisjoint(_frame_words(p[1]))
            )
            gain, wording = max(fresh, key=itemgetter(0), default=(0, None))
            if wording and gain + comma > 0:
                chosen.append(wording)
                taken.update(_frame_words(wording))
    return sorted(chosen, key=_order)


def _is_diagnosis(fact: Fact) -> bool:
    return fact.role is Role.VERDICT and fact.kind is Kind.DISEASE


def _wordings(candidate: Candidate, opens: bool, threshold: float) -> Iterator[tuple[float, Wording]]:
    """Each with the matches that it should gain, beyond what its length costs."""
    fact, share, length, ways = candidate
    for way in ways():
        if way.frame.opens == opens:
            framing = _IN_ORDER * (way.repeated + way.fit * share * way.length) + _DATED * way.dated
            yield share * length + framing - threshold * (length + way.length), Wording(fact, way)


def _frame_words(wording: Wording) -> list[str]:
    return joints(wording.way.frame.before, wording.way.frame.after)


def _order(wording: Wording) -> tuple[object, ...]:
    """An opening such as "the patient has"; then complaints, denials and what was done, each as said."""
    fact, frame = wording.fact, wording.way.frame
    group = 2 if fact.role is Role.DONE else 1 if fact.stance is Stance.DENIED else 0
    place = fact.clause.span, fact.mentions[0].start if fact.mentions else 0
    leads = frame.opens and frame.before and (fact.role is Role.HAS or frame.before.startswith("患"))
    return not leads, group if is_chinese(fact.text) else 0, place


def _repeats(one: Fact, other: Fact) -> bool:
    if one.covers & other.covers:
        return True
    ours, theirs = set(units_of(one.text)), set(units_of(other.text))
    return len(ours & theirs) > 0.6 * min(len(ours), len(theirs))


def statements(sections: Mapping[str, Sequence[Wording]]) -> dict[str, list[Statement]]:
    """What the patient later took back or got over is added once, in the fullest section that names it."""
    written = {name: list(_written(chosen)) for name, chosen in sections.items()}
    added: set[Clause] = set()
    for name in reversed(sorted(written, key=lambda name: len(written[name]))):
        for clause in filter(None, (wording.fact.retraction for wording in sections[name])):
            if clause not in added:
                added.add(clause)
                written[name].append(Statement(quoted(clause.text), (clause.span,)))
    return written


def _written(chosen: Sequence[Wording]) -> Iterator[Statement]:
    """Drugs that were taken in the same way share one statement."""

    def together(wording: Wording) -> object:
        fact = wording.fact
        taken = fact.role is Role.DONE and fact.route and is_chinese(fact.text) and wording.way.length
        return (fact.stance, fact.route) if taken else id(wording)

    dated = False
    for _, group in groupby(chosen, together):
        listed = list(group)
        lead = max(listed, key=lambda wording: wording.way.length)
        spans = {span for w in listed for span in w.fact.evidence}
        spans.update(span for time in lead.times.values() for span in time.evidence)
        text, fact = lead.around("、".join(w.fact.text for w in listed)), lead.fact
        complaint = fact.kind is Kind.SYMPTOM and any(mention.is_complaint for mention in fact.mentions)
        # 两天前出现咳嗽，发热 would date the fever too.
        if dated and complaint and not (lead.way.before or lead.times):
            text = "伴" + text
        dated = is_chinese(text) and any(slot in lead.way.before for slot in lead.times)
        yield Statement(text, tuple(sorted(spans)))
