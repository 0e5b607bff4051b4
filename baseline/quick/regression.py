"""Logistic regression from the wording around a mention to the logits of its two views."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy import sparse

from mieds.baseline.quick.candidates import Floats, Sightings, Targets
from mieds.baseline.quick.wording import Hashes, Wording
from mieds.core.parallel import cores
from mieds.schemas.ontology import Ontology, Role
from mieds.schemas.scores import expit, logit
from mieds.text.transcript import Indices

_MOST_STEPS, _REMEMBERED_STEPS, _SETTLED = 40, 5, 3e-4


def log_loss(logits: Floats, targets: Targets) -> float:
    misfit = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - targets.values * logits
    return float((targets.weights * misfit).sum(dtype=float))


def fit_logistic(
    forward: Callable[[Floats], Floats],
    backward: Callable[[Floats], Floats],
    offset: Floats,
    targets: Targets,
    spread: Floats,
    mass: Floats,
) -> Floats:
    """The likeliest weights under a normal prior with standard deviations `spread`, by L-BFGS.

    The logits are `offset` plus what `forward` makes of the weights; `backward` is its transpose. `mass` is
    shaped like the weights, and holds the sum of squares of each one's feature. The logits are linear in the
    weights, so a step's length costs no further pass over the data. That makes this thrice as fast as scipy.
    """

    def dot(a: Floats, b: Floats) -> float:
        return float(np.einsum("i,i", a.ravel(), b.ravel()))  # BLAS would round by its number of threads

    precision = np.asarray(spread**-2, np.float32)
    # Searching in units of each weight's curvature makes common and rare features converge together.
    unit = np.asarray(1 / (0.1 * mass + precision), np.float32)
    weights, logits, loss = np.zeros_like(unit), offset, log_loss(offset, targets)
    slope = backward(targets.weights * (expit(logits) - targets.values))
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_REMEMBERED_STEPS)
    scale = 1.0
    for _ in range(_MOST_STEPS):
        way, shares = -slope, []
        for step, change, curvature in reversed(history):
            shares.append(dot(step, way) / curvature)
            way -= shares[-1] * change
        way *= scale * unit
        for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
            way += (share - dot(change, way) / curvature) * step
        if (descent := dot(slope, way)) > -1e-6:
            break
        moved, chances = forward(way), expit(logits)
        length = -descent / (
            dot(targets.weights * chances * (1 - chances), moved**2) + dot(precision * way, way)
        )
        for _ in range(20):
            tried = weights + length * way
            lower = log_loss(logits + length * moved, targets) + dot(precision * tried, tried) / 2
            if lower <= loss:
                break
            length /= 2
        gain, loss, weights, logits = loss - lower, lower, tried, logits + length * moved
        if gain < _SETTLED * loss:
            break
        change = backward(targets.weights * (expit(logits) - targets.values)) + precision * weights - slope
        slope = slope + change
        history.append((length * way, change, length * dot(way, change)))
        scale = history[-1][2] / dot(unit * change, change)
    return weights


_CUE_SPREAD, _GRAM_SPREAD = 0.35, 0.25  # standard deviations of the weights' prior
_SPREAD_AROUND_START = 0.72  # of those: less is left to learn
PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
# Among the pretrained logits, of this regression and of `bert`.
ROLE_COLUMNS: dict[Role | None, int] = {role: column for column, role in enumerate(Role, 1)}
_RAREST = 2  # a feature seen fewer times is dropped


@dataclass(frozen=True)
class Regression:
    features: Hashes
    weights: Floats  # features x logits

    @cached_property
    def _sorted(self) -> tuple[Hashes, NDArray[np.int32]]:
        """The features in order and their columns, then a place for what is past them all."""
        order = np.argsort(self.features)
        return np.append(self.features[order], np.uint64(0)), np.append(order, -1).astype(np.int32)

    def view_logits(self, seen: Sightings) -> Floats:
        return self.corrections(*_features(seen)[:2], len(seen.mentions)) + _prior(seen)

    def corrections(self, rows: NDArray[np.int32], hashes: Hashes, mentions: int) -> Floats:
        encoded, (known, order) = pa.array(hashes).dictionary_encode(), self._sorted
        names = np.asarray(encoded.dictionary)
        places = known[:-1].searchsorted(names)
        columns = np.where(known[places] == names, order[places], np.int32(-1))[np.asarray(encoded.indices)]
        return _views(_matrix(rows, columns, mentions, len(self.features)) @ self.weights)

    def __add__(self, other: "Regression") -> "Regression":
        features, rows = np.unique(np.concatenate([self.features, other.features]), return_inverse=True)
        weights = np.zeros((len(features), self.weights.shape[1]), np.float32)
        np.add.at(weights, rows, np.concatenate([self.weights, other.weights]))
        return Regression(features, weights)


def pretrained_regression(ontology: Ontology) -> Regression | None:
    """What fictional consultations taught, for an ontology with one status in each role. See pretraining/.

    Corpora without the doctor's statuses are labelled by other rules, and gained nothing from it.
    """
    roles = [ontology.roles.get(status) for status in ontology.statuses]
    if Counter(roles) != Counter(Role):
        return None
    arrays, columns = load_file(PRETRAINED), [0, *(ROLE_COLUMNS[role] for role in roles)]
    return Regression(arrays["features"], arrays["weights"][:, columns].astype(np.float32))


class Lesson(NamedTuple):
    seen: Sightings
    targets: Targets  # per view


def fit_regression(
    lessons: Sequence[Lesson], fold: Indices, start: Regression | None
) -> tuple[Regression, list[Floats]]:
    """The model, and each lesson's logits from models that never saw the fold of a view's turn."""
    ends = np.cumsum([len(lesson.seen.mentions) for lesson in lessons])
    found = [_features(lesson.seen) for lesson in lessons]
    rows = np.concatenate([each[0] + np.int32(3 * end) for each, end in zip(found, [0, *ends], strict=False)])
    encoded = pa.array(np.concatenate([each[1] for each in found])).dictionary_encode()
    columns = np.asarray(encoded.indices)
    spread: Floats = np.full(len(encoded.dictionary), _CUE_SPREAD, np.float32)
    spread[columns[np.concatenate([each[2] for each in found])]] = _GRAM_SPREAD
    common = np.bincount(columns) >= _RAREST
    places = np.where(common, np.cumsum(common) - 1, -1).astype(np.int32)
    matrix, spread = _matrix(rows, places[columns], ends[-1], int(common.sum())), spread[common]
    prior = np.concatenate([_prior(lesson.seen) for lesson in lessons])
    if start:
        prior += start.corrections(rows, np.concatenate([each[1] for each in found]), ends[-1])
        spread *= _SPREAD_AROUND_START
    del found, rows, columns

    values = np.concatenate([lesson.targets.values for lesson in lessons])
    weights = np.concatenate([lesson.targets.weights for lesson in lessons])
    fold = fold[np.concatenate([lesson.seen.mention_turn for lesson in lessons])]

    def solve(left_out: int) -> Floats:
        mentions = np.flatnonzero(fold != left_out)
        parts, views = (np.ravel(n * mentions[:, None] + np.arange(n)) for n in (3, 2))
        return _solve(matrix[parts], prior[views], Targets(values[views], weights[views]), spread)

    unseen, numbers = prior.copy(), np.unique(fold).tolist()
    # numpy and scipy let go of the interpreter's lock, so threads will do.
    with ThreadPoolExecutor(cores()) as pool:
        whole, *partial = pool.map(solve, [-1, *numbers])
    for number, own in zip(numbers, partial, strict=True):
        unseen[np.repeat(fold == number, 2)] += _views(matrix[np.repeat(fold == number, 3)] @ own)
    learned = Regression(np.asarray(encoded.dictionary)[common], whole)
    return learned + start if start else learned, np.split(unseen, 2 * ends[:-1])


def _features(seen: Sightings) -> tuple[NDArray[np.int32], Hashes, NDArray[np.bool_]]:
    rows, hashes, weak = zip(*Wording(seen).features(), strict=True)
    return np.concatenate(rows, dtype=np.int32), np.concatenate(hashes), np.repeat(weak, list(map(len, rows)))


def _matrix(
    rows: NDArray[np.int32], columns: NDArray[np.int32], mentions: int, width: int
) -> sparse.csr_array:
    """Ones, however often a feature is named. A column of -1 is left out."""
    known = columns >= 0
    ones = np.ones(int(known.sum()), np.bool_)
    return sparse.csr_array((ones, (rows[known], columns[known])), (3 * mentions, width)).astype(np.float32)


def _views(parts: Floats) -> Floats:
    """From a mention's shared, waiting and reply parts to its two views."""
    by_mention = parts.reshape(-1, 3, parts.shape[1])
    return (by_mention[:, :1] + by_mention[:, 1:]).reshape(-1, parts.shape[1])


def _prior(seen: Sightings) -> Floats:
    """What the look-up and the cue words say. The weights correct it, so few labels cannot do much harm."""
    chances = 0.55 * seen.guesses + 0.4 / len(seen.ontology.statuses)
    chances[:, 0] = np.repeat(np.select([seen.certain, seen.borrowed], [0.9, 0.2], 0.35), 2)
    return logit(chances)


def _solve(rows: sparse.csr_array, prior: Floats, targets: Targets, spread: Floats) -> Floats:
    def gather(slope: Floats) -> Floats:
        by_mention = slope.reshape(-1, 2, slope.shape[1])
        by_part = np.concatenate([by_mention[:, :1] + by_mention[:, 1:], by_mention], axis=1)
        return np.asarray(rows.T @ by_part.reshape(-1, slope.shape[1]))

    mass = gather(targets.weights)
    return fit_logistic(lambda weights: _views(rows @ weights), gather, prior, targets, spread[:, None], mass)
