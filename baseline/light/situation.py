"""The numbers that describe a candidate to the trees: what its mentions say, and where they stand."""

import numpy as np
from scipy.special import expit

from mieds.baseline.light.cues import Cue, cues_in
from mieds.baseline.light.mentions import Candidates, Floats
from mieds.baseline.light.transcript import Indices
from mieds.schemas.windows import DOCTOR

_ANSWERS = np.array([Cue.YES, Cue.NO, Cue.QUESTION, Cue.DENIAL, Cue.NORMAL, Cue.THANKS])


def describe(candidates: Candidates, view_logits: Floats) -> Floats:
    """A row per candidate. NaN stands where there is nothing to describe."""
    chances = expit(view_logits)
    blocks = [
        candidates.pool(view_logits),
        *_mentions(candidates, chances),
        *_history(candidates, chances),
        *_neighbours(candidates, chances),
        *_layout(candidates),
    ]
    return np.column_stack([np.asarray(block, dtype=np.float32) for block in blocks])


def _mentions(c: Candidates, chances: Floats) -> list[Floats]:
    paired = chances[c.pair_view]
    by_doctor = _doctor_turns(c)[c.mention_turn[c.pair_mention], None]
    return [
        chances[c.view(c.stop - 1, c.end)],
        chances[c.view(c.first, c.end)],
        chances[2 * (c.stop - 1)],
        c.highest(paired * by_doctor),
        c.highest(paired * ~by_doctor),
        c.total(paired[:, 0]),
    ]


def _history(c: Candidates, chances: Floats) -> list[Floats]:
    """What was said of the item in turns that have left the window."""
    count = c.first - c.earliest
    latest = np.where(count[:, None] > 0, chances[c.view(c.first - 1, c.end)], np.nan)
    # The waiting view of old mentions would forget their replies, and the other may lie in the future.
    by_patient = ~_doctor_turns(c)[c.mention_turn, None]
    stated = _sums(chances[::2] * chances[::2, :1] * by_patient, c.earliest, c.first)
    return [count, latest, stated]


def _neighbours(c: Candidates, chances: Floats) -> list[Floats]:
    """What is said of other items: those in a list tend to share a status, and rivals share a phrase."""
    own = chances[c.view(c.stop - 1, c.end)]
    turn = c.mention_turn[c.stop - 1]
    starts = np.array([mention.match.start for mention in c.mentions], dtype=np.intp)[c.stop - 1]
    blocks = []
    for keys in [c.window, turn], [c.window], [c.window, turn, starts // 3]:
        group = np.unique(np.ravel_multi_index(keys, [k.max() + 1 for k in keys]), return_inverse=True)[1]
        weighted = np.column_stack([own[:, :1], own[:, 1:] * own[:, :1]]).astype(np.float64)
        others = np.column_stack([np.bincount(group, column) for column in weighted.T])[group] - weighted
        blocks.append(np.column_stack([others[:, 0], others[:, 1:] / (others[:, :1] + 0.5)]).round(4))
    return [blocks[0], blocks[1], blocks[2][:, 0]]


def _layout(c: Candidates) -> list[Indices]:
    transcript, doctor = c.transcript, _doctor_turns(c)
    first, last = c.mention_turn[c.first], c.mention_turn[c.stop - 1]
    lengths = np.array(list(map(len, transcript.texts)))
    tail = np.array([mention.match.end for mention in c.mentions], dtype=np.intp)[c.stop - 1]
    reply = np.minimum(transcript.reply[last], c.end)
    answers = (np.array([cues_in(text[:24]) for text in transcript.texts])[:, None] & _ANSWERS) > 0
    categories = [number for number, category in enumerate(c.ontology.categories) for _ in category.items]
    return [
        np.array(categories)[c.item],
        *(c.end - last, c.end - first, first - c.start, c.stop - c.first, transcript.depth[last]),
        *(doctor[first], doctor[last], doctor[c.end - 1], lengths[last], lengths[last] - tail),
        np.where(reply < c.end, lengths[np.minimum(reply, c.end - 1)], -1),
        _sums(answers & ~doctor[:, None], last + 1, c.end),
        _sums(answers[:, :2] & doctor[:, None], last + 1, c.end),
    ]


def _doctor_turns(c: Candidates) -> Indices:
    return np.array([turn.speaker == DOCTOR for turn in c.transcript.turns])


def _sums(rows: Floats, start: Indices, end: Indices) -> Floats:
    """The sum of `rows[start:end]` for each range, in whole thousandths so that other rows leave no trace."""
    running = np.cumsum(np.vstack([np.zeros_like(rows[:1]), rows * 1000]).astype(np.int64), axis=0)
    return running[end] - running[start]
