"""Reviewing window labels in their dialogue: each run of a label is shown as one mark, and mended whole.

The marks only stand for the runs. What comes back is window labels again, changed where a mark was changed.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mieds.annotate.labelstudio.campaign import LabelHistory
from mieds.schemas.dialogue import Label, Mention, Window, rebuild_dialogue
from mieds.schemas.ontology import Ontology

# A label, its first and last window, and its mark's utterance, start and end, if the text names it.
Run = tuple[tuple[str, str, str], int, int, tuple[int, int, int] | None]


class Doubt(NamedTuple):
    """A label to remove from some windows, one to add to them, or both."""

    windows: range
    remove: Label | None
    add: Label | None


class Marks(NamedTuple):
    settled: list[Mention]
    disputes: list[tuple[Mention, Mention | None]]
    runs: list[Run]


def mark_runs(windows: Sequence[Window], doubts: Sequence[Doubt], ontology: Ontology) -> Marks | None:
    """Marks for all of a dialogue's windows, in order. None unless each doubt has a word of its own."""
    from mieds.text.matches import listed_matches
    from mieds.text.terms import PhraseBook, fold, listed_phrases

    dialogue, newest = rebuild_dialogue(windows)
    book, items = PhraseBook(listed_phrases(ontology)), list(ontology.items)
    free = {
        (place, start, end): items[phrase.item]
        for place, (_, text) in enumerate(dialogue.utterances)
        for start, end, phrase, *_ in listed_matches(book, fold(text))
    }
    marks = Marks([], [], [])

    def mark(label: Label, indexes: range) -> Mention | None:
        """The newest free word for the item in the run's first window."""
        last, shown = newest[indexes[0]], len(windows[indexes[0]].utterances)
        span = max(
            (s for s, item in free.items() if item == label[:2] and 0 <= last - s[0] < shown), default=None
        )
        marks.runs.append(((*label,), indexes[0], indexes[-1], span))
        if span:
            del free[span]
        return span and Mention(*span, *label)

    for indexes, remove, add in doubts:
        if not (first := mark(next(filter(None, (remove, add))), indexes)):
            return None
        marks.disputes.append((first, first._replace(status=add.status) if add and remove else None))
    doubted = {(index, doubt.remove) for doubt in doubts for index in doubt.windows}
    # Where a question and its answer have one word between them, the answer gets it.
    for label, indexes in sorted(_runs(windows, doubted), key=lambda run: -len(run[1])):
        marks.settled.extend(filter(None, [mark(label, indexes)]))
    marks.settled.sort()
    return marks


def _runs(windows: Sequence[Window], without: set[tuple[int, Label | None]]) -> Iterator[tuple[Label, range]]:
    held = defaultdict[Label, set[int]](set)
    for index, window in enumerate(windows):
        for label in window.labels or ():
            if (index, label) not in without:
                held[label].add(index)
    for label, indexes in held.items():
        firsts, lasts = (sorted(n for n in indexes if n + step not in indexes) for step in (-1, 1))
        yield from ((label, range(first, last + 1)) for first, last in zip(firsts, lasts, strict=True))


def mended(
    windows: Sequence[Window], runs: Sequence[Run], answer: Sequence[Mention], history: LabelHistory
) -> list[Window]:
    """Each run with its mark's label. A new mark labels the windows that show it."""
    new, labels = list(answer), defaultdict[int, list[Label]](list)
    spans = {tuple(span) for *_, span in runs if span}
    for old, first, last, span in runs:
        kept = history.current([Label(*old)])
        if span:
            place, start, end = span
            there = (m for m in new if m.utterance == place and m.start < end and start < m.end)
            # It may have been drawn anew, a little longer or shorter.
            mark = next((m for m in there if m[1:3] == (start, end) or m[:3] not in spans), None)
            kept = (new.pop(new.index(mark)).label,) if mark else ()
        for index in range(first, last + 1):
            labels[index] += kept
    ontology = history.widest
    added = (window.showing(new, ontology).labels or () for window in windows)
    return [
        window._replace(labels=tuple(ontology.merge([labels[window.window_index], more])))
        for window, more in zip(windows, added, strict=True)
    ]
