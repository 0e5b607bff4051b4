"""A simulated annotator who corrects a dialogue's marks until they give the corpus's window labels.

The corpus has no spans, so it takes whichever edit mends the most window labels, again and again. That is a
best case: it knows the answers, and an added mark lands on the words most like the item, right or not.
"""

import re
from typing import NamedTuple

from mieds.annotate.labelstudio.dialogue_form import with_answers
from mieds.schemas.dialogue import Mention, rebuild_dialogue

# An edit that mends one label of one window mostly copies a slip of the corpus. Chosen on the tuning half.
LEAST_GAIN = 2


class Edit(NamedTuple):
    old: Mention | None
    new: Mention | None


def fit(windows, suggested, ontology, least_gain=LEAST_GAIN):
    """The edits, and the marks that they leave."""
    dialogue, ends = rebuild_dialogue(windows)
    windows = [window._replace(position=end) for window, end in zip(windows, ends, strict=True)]
    suggested = [m._replace(answer=None, probability=None) for m in suggested]
    items = dict.fromkeys([m.label[:2] for m in suggested] + [x[:2] for w in windows for x in w.labels])
    edits, marks = [], []
    for item in items:
        start = {m for m in suggested if m.label[:2] == item}
        end = _fit_item(dialogue, windows, item, start, ontology, least_gain)
        added = {m[:3]: m for m in sorted(end - start)}
        changed = [Edit(m, added.pop(m[:3], None)) for m in sorted(start - end)]
        edits += changed + [Edit(None, m) for m in sorted(end - start - {edit.new for edit in changed})]
        marks += end
    return edits, with_answers(dialogue, sorted(marks), ontology)


def _fit_item(dialogue, windows, item, marks, ontology, least_gain):
    gold = [{label for label in window.labels if label[:2] == item} for window in windows]
    statuses = sorted({label.status for labels in gold for label in labels})
    terms = (item[1], *ontology.items[item].synonyms)
    spans = [
        (turn, *span) for turn, (_, text) in enumerate(dialogue.utterances) if (span := _span(text, terms))
    ]
    # Of equal edits the first is taken, so the likeliest words come first.
    spans = [span[:3] for span in sorted(spans, key=lambda span: -span[3])]
    answered = {}

    def errors(marks):
        for mark in marks - answered.keys():
            [answered[mark]] = with_answers(dialogue, [mark], ontology)
        ordered = [answered[mark] for mark in sorted(marks)]
        return sum(
            len({*w.showing(ordered, ontology).labels} ^ g) for w, g in zip(windows, gold, strict=True)
        )

    while wrong := errors(marks):
        options = [marks - {m} for m in sorted(marks)]
        options += [marks - {m} | {m._replace(status=s)} for m in sorted(marks) for s in statuses]
        options += [marks | {Mention(*span, *item, s)} for span in spans for s in statuses]
        best = min(options, key=errors)
        if wrong - errors(best) < least_gain:
            break
        marks = best
    return marks


def _span(text, terms):
    """The start and end of the few characters that are most like a term, and how alike they are."""
    pieces = [
        (start, start + size)
        for run in re.finditer(r"\w+", text)
        for size in range(1, 6)
        for start in range(run.start(), run.end() - size + 1)
    ]

    def likeness(piece):
        words = set(text[slice(*piece)].lower())
        return max(len(words & set(term.lower())) / (piece[1] - piece[0] + len(term)) for term in terms)

    best = max(pieces, key=lambda piece: (likeness(piece), -abs(piece[1] - piece[0] - 2)), default=None)
    return best and (*best, likeness(best))


def f1(gold, given):
    """Micro F1 over the windows' labels."""
    pairs = [({*ours.labels}, {*(theirs.labels or ())}) for ours, theirs in zip(gold, given, strict=True)]
    return 200 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)
