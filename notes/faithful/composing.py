"""Choosing a section's statements among the ranked wordings, and putting them in order."""

from collections.abc import Mapping, Sequence

from mieds.notes.drafts import Statement
from mieds.notes.faithful.phrasebook import SectionStyle, joints
from mieds.notes.faithful.quoting import quoted
from mieds.notes.faithful.ranking import units_of
from mieds.notes.faithful.stance import Stance
from mieds.notes.faithful.wording import Wording
from mieds.notes.terms import lower
from mieds.schemas.windows import PATIENT

Ranked = list[tuple[Wording, float]]  # each with the share of it that a note is expected to repeat

# Gains beyond a wording's own characters, in characters matched: most notes have something in each section,
# a further statement brings a comma, and since when is worth knowing.
_FIRST, _LATER, _DATED = 0.6, -0.1, 0.3
_LEAST_SHARE = 0.65  # of the threshold; a term that is strange to the section must reach all of it


def compose(ranked: Ranked, style: SectionStyle, threshold: float) -> list[Wording]:
    """Take the best wordings in turn. A character raises F1 if its chance of a match passes `threshold`."""
    worthwhile = []
    for wording, share in ranked:
        gain = (share - threshold) * len(units_of(wording.text))
        gain += _FIRST if wording.frame.opens else _LATER
        gain += _DATED * (wording.frame.opens and bool(wording.times))
        usage = style.usage.get(lower(wording.fact.text))
        strange = wording.fact.mentions and not (usage and usage.times > 1)
        if gain > 0 and share >= threshold * (1 if strange else _LEAST_SHARE):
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
