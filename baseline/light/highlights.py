"""Marking the characters behind a label."""

import numpy as np

from mieds.baseline.extractor import Highlight
from mieds.baseline.light.decoding import support
from mieds.baseline.light.mentions import Candidates, Floats
from mieds.schemas.scores import Scorer
from mieds.schemas.windows import Label, Window

_REACH = 12  # characters tried on each side of a mention, and at the start of its reply
_MOST_MENTIONS = 3
_BLANK = "□"


def mark_mentions(window: Window, label: Label, candidates: Candidates, view_logits: Floats) -> Highlight:
    """The item's mentions, as strong as they speak for the label. `candidates` are this window's alone."""
    ontology = candidates.ontology
    item, status = list(ontology.items).index(label[:2]), ontology.statuses.index(label.status)
    strength = support(candidates, view_logits)[:, status].tolist()
    weights = [[0.0] * len(text) for text in window.utterances]
    for number, weight in zip(candidates.pair_mention, strength, strict=True):
        mention = candidates.mentions[number]
        if mention.item == item:
            start, end = mention.match[:2]
            weights[mention.turn - len(window.turns)][start:end] = [weight] * (end - start)
    return Highlight("Mentions", weights)


def mark_cues(window: Window, label: Label, candidates: Candidates, model: Scorer) -> Highlight:
    """Around the mentions: the share of the label's probability that goes when a character is blanked."""
    item, transcript = list(model.ontology.items).index(label[:2]), candidates.transcript
    mentions = [mention for mention in candidates.mentions if mention.item == item]
    near = set()
    for mention in mentions[-_MOST_MENTIONS:]:
        near |= {(mention.turn, at) for at in range(mention.match.start - _REACH, mention.match.end + _REACH)}
        near |= {(int(transcript.reply[mention.turn]), at) for at in range(_REACH)}
    near -= {(mention.turn, at) for mention in mentions for at in range(*mention.match[:2])}
    turns = len(transcript.turns)
    places = [
        (turn - turns, at) for turn, at in near if turn < turns and 0 <= at < len(transcript.texts[turn])
    ]

    # Windows with the same index are scored apart, so no copy serves as another's history.
    copies = [window, *(_blanked(window, slot, at) for slot, at in places)]
    chances = model.score(copies).probabilities[:, model.ontology.label_index[label]]
    weights = [[0.0] * len(text) for text in window.utterances]
    for (slot, at), lost in zip(places, np.maximum(1 - chances[1:] / chances[0], 0).tolist(), strict=True):
        weights[slot][at] = lost
    return Highlight("Cues for the status", weights)


def _blanked(window: Window, slot: int, at: int) -> Window:
    texts = list(window.utterances)
    texts[slot] = texts[slot][:at] + _BLANK + texts[slot][at + 1 :]
    return window._replace(utterances=tuple(texts))
