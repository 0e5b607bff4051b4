"""Logistic regression from the wording around a mention to the logits of its two views."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import logit

from mieds.baseline.light.logistic import fit_logistic
from mieds.baseline.light.mentions import Candidates, Floats, Targets
from mieds.baseline.light.sparse_rows import Vocabulary
from mieds.baseline.light.transcript import Indices
from mieds.baseline.light.wording import WEAK, view_features

_CUE_SPREAD, _GRAM_SPREAD = 0.35, 0.25  # standard deviations of the weights' prior
_RAREST = 2  # a feature seen fewer times is dropped


@dataclass(frozen=True)
class Regression:
    vocabulary: Vocabulary
    weights: Floats  # features x logits

    def view_logits(self, candidates: Candidates) -> Floats:
        rows = self.vocabulary.encode(view_features(candidates))
        return _views(rows @ self.weights) + _prior(candidates)


def fit_regression(candidates: Candidates, targets: Targets, fold: Indices) -> tuple[Regression, Floats]:
    """The model, and every view's logits from a model that never saw the fold of its mention."""
    vocabulary = Vocabulary()
    rows = vocabulary.learn(view_features(candidates))
    kept = np.flatnonzero(rows.sum(axis=0) >= _RAREST)
    everything = vocabulary.names
    names = [everything[column] for column in kept]
    spread = np.array([_GRAM_SPREAD if name[0] == WEAK else _CUE_SPREAD for name in names], dtype=np.float32)
    rows, prior = rows[:, kept], _prior(candidates)

    def solve(mentions: Indices) -> Floats:
        parts, views = (np.ravel(n * mentions[:, None] + np.arange(n)) for n in (3, 2))
        return _solve(
            rows[parts], prior[views], Targets(targets.values[views], targets.weights[views]), spread
        )

    unseen = prior.copy()
    for number in np.unique(fold):
        held = np.repeat(fold == number, 2)
        unseen[held] += _views(rows @ solve(np.flatnonzero(fold != number)))[held]
    return Regression(Vocabulary(names), solve(np.arange(len(fold)))), unseen


def _views(parts: Floats) -> Floats:
    """From a mention's shared, waiting and reply parts to its two views."""
    by_mention = parts.reshape(-1, 3, parts.shape[1])
    return (by_mention[:, :1] + by_mention[:, 1:]).reshape(-1, parts.shape[1])


def _prior(candidates: Candidates) -> Floats:
    """What the look-up and the cue words say. The weights correct it, so few labels cannot do much harm."""
    chances = 0.55 * candidates.guesses + 0.4 / len(candidates.ontology.statuses)
    chances[:, 0] = np.repeat([0.9 if mention.match.certain else 0.35 for mention in candidates.mentions], 2)
    return np.asarray(logit(chances))


def _solve(rows: sparse.csr_array, prior: Floats, targets: Targets, spread: Floats) -> Floats:
    def gather(slope: Floats) -> Floats:
        by_mention = slope.reshape(-1, 2, slope.shape[1])
        by_part = np.concatenate([by_mention[:, :1] + by_mention[:, 1:], by_mention], axis=1)
        return np.asarray(rows.T @ by_part.reshape(-1, slope.shape[1]))

    mass = gather(targets.weights)
    return fit_logistic(
        lambda weights: _views(rows @ weights) + prior, gather, targets, spread[:, None], mass
    )
