"""The numbers that describe a candidate: what its mentions say, who said it, and what was said before.

All are scaled to vary by about 1, so that one penalty suits them all.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mieds.baseline.light.mentions import Candidates, Floats
from mieds.baseline.light.stance import Stance
from mieds.schemas.windows import DOCTOR


@dataclass(frozen=True)
class Situation:
    pooled: Floats  # candidates x logits
    opinions: Floats  # candidates x logits x features: each speaks of one logit
    facts: Floats  # candidates x features


def describe(candidates: Candidates, view_logits: Floats) -> Situation:
    pooled, chances = candidates.pool(view_logits), expit(view_logits)
    by_doctor = np.array([candidates.transcript.turns[m.turn].speaker == DOCTOR for m in candidates.mentions])
    by_doctor = by_doctor.astype(np.bool_)
    opinions = [
        pooled,
        *_shown(candidates, view_logits, pooled),
        *_by_speaker(candidates, chances, expit(pooled), by_doctor),
        *_remembered(candidates, chances, expit(pooled), by_doctor),
        *_of_neighbours(candidates, chances, expit(pooled)),
    ]
    facts = _facts(candidates, by_doctor)
    return Situation(pooled, np.stack(opinions, axis=2, dtype=np.float32), facts)


def _shown(c: Candidates, view_logits: Floats, pooled: Floats) -> list[Floats]:
    """The extreme, first and last of the window's mentions, and what the rules make of them."""
    first, last = c.view(c.first, c.end), c.view(c.stop - 1, c.end)
    paired = view_logits[c.pair_view]
    readings = [c.highest(paired), -c.highest(-paired), view_logits[first], view_logits[last]]
    return [*(reading - pooled for reading in readings), c.highest(c.guesses[c.pair_view]), c.guesses[last]]


def _by_speaker(c: Candidates, chances: Floats, mean: Floats, by_doctor: NDArray[np.bool_]) -> list[Floats]:
    doctor = by_doctor[c.pair_mention, None].astype(np.float32)
    paired = chances[c.pair_view]
    return [3 * (c.highest(paired * spoke) - mean) * c.highest(spoke) for spoke in (doctor, 1 - doctor)]


def _remembered(c: Candidates, chances: Floats, mean: Floats, by_doctor: NDArray[np.bool_]) -> list[Floats]:
    """The item's last mention before the window, and all that the patient said of it before."""
    latest = np.where((c.first > c.earliest)[:, None], chances[c.view(c.first - 1, c.end)] - mean, 0)
    stated = chances[::2] * chances[::2, :1] * ~by_doctor[:, None]
    # Whole thousandths, so that other dialogues leave no trace in a difference of running sums.
    running = np.pad((1000 * stated).astype(np.int64), ((1, 0), (0, 0))).cumsum(axis=0)
    return [3 * latest, np.log1p((running[c.first] - running[c.earliest]) / 1000)]


def _of_neighbours(c: Candidates, chances: Floats, mean: Floats) -> list[Floats]:
    """The other items of the same turn, and of the same window: those in a list tend to share a status."""
    own = chances[c.view(c.stop - 1, c.end)].astype(np.float64)
    own[:, 1:] *= own[:, :1]
    opinions: list[Floats] = []
    for key in c.window * len(c.transcript.turns) + c.mention_turn[c.stop - 1], c.window:
        keys, group = np.unique(key, return_inverse=True)
        others = np.column_stack([np.bincount(group, column, len(keys)) for column in own.T])[group] - own
        shares = others / (others[:, :1] + 0.5)
        shares[:, 1:] -= mean[:, 1:] * shares[:, :1]
        opinions.append((3 * shares).astype(np.float32))
    return opinions


def _facts(c: Candidates, by_doctor: NDArray[np.bool_]) -> Floats:
    stances = {stance: number for number, stance in enumerate(Stance)}
    taken = np.array([stances[mention.stance] for mention in c.mentions], np.intp) + len(stances) * by_doctor
    doctor, last = by_doctor[c.pair_mention].astype(np.float32), c.mention_turn[c.stop - 1]
    columns: list[NDArray[Any]] = [
        np.ones(len(c)),
        c.highest(np.eye(2 * len(stances), dtype=np.float32)[taken[c.pair_mention]]),
        *(c.highest(doctor), c.highest(1 - doctor), np.log(c.stop - c.first)),
        *(c.first > c.earliest, np.log1p(c.first - c.earliest)),
        *(last == c.end - 1, last == c.start, np.log(c.end - last)),
    ]
    return np.column_stack(columns).astype(np.float32)
