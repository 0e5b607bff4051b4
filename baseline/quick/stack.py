"""Settling a candidate's logits from its mentions and its situation: a second regression."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.quick.candidates import Candidates, Floats, Stance, Targets
from mieds.baseline.quick.regression import fit_logistic
from mieds.core.trees import Trees
from mieds.schemas.dialogue import DOCTOR
from mieds.schemas.scores import expit


@dataclass(frozen=True)
class Situation:
    """The numbers that describe a candidate. All vary by about 1, so that one penalty suits them all."""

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


_SPREAD = 0.18  # the standard deviation of the weights' prior
# A few dialogues give many candidates but little evidence, so with fewer than this the prior tightens.
_ENOUGH_CANDIDATES = 500


@dataclass(frozen=True)
class Stack:
    """A row of weights per logit, opinions then facts, and a last row that all the statuses share."""

    weights: Floats

    def logits(self, situation: Situation) -> Floats:
        own = self.weights[:-1].copy()
        own[1:] += self.weights[-1]
        on_opinions, on_facts = np.hsplit(own, [situation.opinions.shape[2]])
        opinions = np.einsum("clf,lf->cl", situation.opinions, on_opinions)
        return np.asarray(situation.pooled + opinions + np.einsum("cf,lf->cl", situation.facts, on_facts))


def fit_stack(situation: Situation, targets: Targets) -> Stack:
    def gather(
        slope: Floats, opinions: Floats = situation.opinions, facts: Floats = situation.facts
    ) -> Floats:
        own = np.hstack([np.einsum("clf,cl->lf", opinions, slope), np.einsum("cf,cl->lf", facts, slope)])
        return np.vstack([own, own[1:].sum(axis=0)])

    mass = gather(targets.weights, situation.opinions**2, situation.facts**2)
    seen = 1 + targets.weights[:, 0].sum()
    spread = np.full(mass.shape, _SPREAD * np.sqrt(seen / (seen + _ENOUGH_CANDIDATES)), dtype=np.float32)

    def forward(weights: Floats) -> Floats:
        return Stack(weights).logits(situation) - situation.pooled

    return Stack(fit_logistic(forward, gather, situation.pooled, targets, spread, mass))


def correct(
    trees: Mapping[int, Trees], candidates: Candidates, situation: Situation, logits: Floats
) -> Floats:
    """Models of format 1 that learned from many dialogues have boosted trees for some of the logits."""
    if trees and len(candidates):
        rows = flat_rows(candidates, situation, logits)
        for column, booster in trees.items():
            logits[:, column] += booster.raw_scores(rows)[:, 0]
    return logits


def flat_rows(c: Candidates, situation: Situation, logits: Floats) -> Floats:
    """The item itself is left out: models that knew it suppressed rare items."""
    transcript, last = c.transcript, c.mention_turn[c.stop - 1]
    lengths = np.array(list(map(len, transcript.texts)))
    reply = transcript.reply[last]
    columns = [
        *(logits, situation.opinions.reshape(len(c), -1), situation.facts, transcript.depth[last]),
        *(lengths[last], c.end - c.mention_turn[c.first]),
        np.where(reply < c.end, lengths[np.minimum(reply, c.end - 1)], -1),
    ]
    return np.column_stack([np.asarray(column, dtype=np.float32) for column in columns])
