"""The next answer, from the annotator's last one and what the model sees change.

Neighbouring windows share most of their text, and about that text the annotator is a better judge than the
model. So the model is asked only what differs between the two windows.
"""

from collections.abc import Sequence
from itertools import takewhile

from mieds.schemas.scores import Scorer, to_label_sets
from mieds.schemas.windows import Label, Window

# How far a label's probability must move for its coming or going to count. Anything from 0.2 to 0.4 will do.
MARGIN = 0.3


def suggest(model: Scorer, earlier: Sequence[Window], window: Window, step: int = 1) -> list[Label]:
    """`earlier` holds the dialogue's windows before this one, in order, with the annotator's own labels."""
    span = -(-len(window.utterances) // step)  # how many windows show an utterance
    answered = [w for w in earlier if w.labels is not None]
    if not answered or window.window_index - answered[-1].window_index >= span:
        return list(to_label_sets(model.score([window]).chosen, model.ontology)[0])
    previous = answered[-1]
    scores = model.score([previous._replace(labels=None), window])
    before, now = to_label_sets(scores.chosen, model.ontology)
    rise = scores.probabilities[1] - scores.probabilities[0]
    column = model.ontology.label_index
    answer = previous.labels or ()

    def has_gone(label: Label) -> bool:
        if label in now:
            return False
        shown_by = list(takewhile(lambda w: label in (w.labels or ()), reversed(answered)))
        return (
            window.window_index - shown_by[-1].window_index == span  # the utterance that brought it has left
            or (_names(before, label) and not _names(now, label))
            or (label in before and rise[column[label]] < -MARGIN)
        )

    def has_come(label: Label) -> bool:
        declined = _names(before, label) and not _names(answer, label)
        return label not in before and label not in answer and rise[column[label]] > MARGIN and not declined

    return [label for label in answer if not has_gone(label)] + [label for label in now if has_come(label)]


def _names(labels: Sequence[Label], label: Label) -> bool:
    """Whether the labels hold this one's item, in any status."""
    return any(other[:2] == label[:2] for other in labels)
