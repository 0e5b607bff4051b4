"""Logistic regression from the wording around a mention to the logits of its two views."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, logit

from mieds.baseline.light.mentions import Candidates, Floats, Targets
from mieds.baseline.light.sparse_rows import Vocabulary
from mieds.baseline.light.transcript import Indices
from mieds.baseline.light.wording import WEAK, view_features

_CUE_SPREAD, _GRAM_SPREAD = 0.35, 0.25  # standard deviations of the weights' prior
_RAREST = 2  # a feature seen fewer times is dropped
_STEPS = 40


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
    statuses = {status: column for column, status in enumerate(candidates.ontology.statuses, 1)}
    guesses = [statuses[guess] for m in candidates.mentions for guess in (m.guess, m.answered_guess)]
    chances = np.full((len(guesses), 1 + len(statuses)), 0.4 / len(statuses), dtype=np.float32)
    chances[:, 0] = np.repeat([0.9 if mention.match.certain else 0.35 for mention in candidates.mentions], 2)
    chances[np.arange(len(guesses)), guesses] += 0.55
    return np.asarray(logit(chances))


def _solve(rows: sparse.csr_array, prior: Floats, targets: Targets, spread: Floats) -> Floats:
    """L-BFGS on all logits at once. scikit-learn has no soft targets, offsets or prior per feature."""
    shape = rows.shape[1], prior.shape[1]
    if not rows.nnz:
        return np.zeros(shape, dtype=np.float32)
    # Searching in units of each feature's curvature makes common and rare features converge together.
    unit = ((0.1 * rows.sum(axis=0) + spread**-2) ** -0.5)[:, None]
    precision = spread[:, None] ** -2

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(shape).astype(np.float32) * unit
        logits = _views(rows @ weights) + prior
        chances = expit(logits)
        misfit = targets.weights * (np.log1p(np.exp(logits.clip(max=60))) - targets.values * logits)
        slope = (targets.weights * (chances - targets.values)).reshape(-1, 2, shape[1])
        slope = np.concatenate([slope[:, :1] + slope[:, 1:], slope], axis=1).reshape(-1, shape[1])
        value = misfit.sum(dtype=float) + (precision * weights**2).sum(dtype=float) / 2
        return value, ((rows.T @ slope + precision * weights) * unit).ravel()

    options = {"maxiter": _STEPS, "maxcor": 5, "ftol": 1e-4}
    found = optimize.minimize(loss, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x.reshape(shape) * unit, dtype=np.float32)
