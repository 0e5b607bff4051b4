"""The last stage: from a candidate's logits in its window, to those in its dialogue's merged record too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from mieds.baseline.quick.candidates import Candidates, Floats, Targets
from mieds.baseline.quick.stack import Situation, Stack, fit_stack, flat_rows
from mieds.schemas.dialogue import Window, group_dialogues
from mieds.schemas.scores import expit

FEWEST_CANDIDATES = 15_000  # with fewer, the network learns only noise
_HIDDEN, _BATCH, _RATE, _DECAY, _DROPOUT = 64, 256, 3e-3, 0.05, 0.25
_EPOCHS, _MOST_STEPS = 8, 3000


@dataclass(frozen=True)
class Record:
    stack: Stack
    # A hidden layer that corrects both kinds of logits. Boosted trees score no better, and are slower.
    layers: tuple[Floats, ...] = ()

    def logits(self, candidates: Candidates, situation: Situation, logits: Floats) -> tuple[Floats, Floats]:
        """In the window, and in the record."""
        so_far = _so_far(candidates, situation, logits)
        both = np.hstack([logits, self.stack.logits(so_far)])
        if self.layers and len(candidates):
            both += np.maximum(_inputs(candidates, so_far) @ self.layers[0], 0) @ self.layers[1]
        return both[:, : logits.shape[1]], both[:, logits.shape[1] :]

    def to_arrays(self) -> dict[str, Floats]:
        return {"record": self.stack.weights} | {f"layer {n}": layer for n, layer in enumerate(self.layers)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self:
        return cls(Stack(arrays["record"]), tuple(arrays[key] for key in sorted(arrays) if "layer" in key))


def fit_record(
    candidates: Candidates,
    situation: Situation,
    logits: Floats,
    own: Targets,
    windows: Sequence[Window],
    seed: int,
) -> Record:
    merge = candidates.ontology.merge
    records = {
        name: merge(labels or () for labels, _ in groupby(w.labels for w in group))
        for name, group in group_dialogues(windows).items()
    }
    merged = candidates.targets([None if w.labels is None else records[w.dialogue_id] for w in windows])
    so_far = _so_far(candidates, situation, logits)
    stack = fit_stack(so_far, merged)
    if own.weights[:, 0].sum() < FEWEST_CANDIDATES:
        return Record(stack)
    targets = Targets(np.hstack([own.values, merged.values]), np.hstack([own.weights, merged.weights]))
    with threadpool_limits(1):
        layers = _fit_layers(
            _inputs(candidates, so_far), np.hstack([logits, stack.logits(so_far)]), targets, seed
        )
    return Record(stack, layers)


def _so_far(c: Candidates, situation: Situation, logits: Floats) -> Situation:
    """The situation, with what the dialogue's earlier windows made of the item."""
    chances = expit(logits)
    highest, mean, seen = np.zeros_like(chances), chances.copy(), np.zeros(len(c), np.float32)
    for number, step in enumerate(c.steps[1:], 1):
        before = c.previous[step]
        highest[step] = np.maximum(highest[before], chances[before])
        mean[step], seen[step] = 0.7 * mean[before] + 0.3 * chances[before], number
    last = chances[np.where(c.previous < 0, np.arange(len(c)), c.previous)]
    past = 3 * np.stack([np.maximum(highest - chances, 0), last - chances, mean - chances, chances], axis=2)
    return Situation(
        logits,
        np.concatenate([situation.opinions, logits[:, :, None], past], axis=2),
        np.column_stack([situation.facts, seen == 0, np.log1p(seen), chances]),
    )


def _inputs(candidates: Candidates, situation: Situation) -> Floats:
    rows = flat_rows(candidates, situation, situation.pooled)
    rows[:, -4:] = np.log(2 + rows[:, -4:])  # these are counts
    rows[:, 0] = 1  # the opinions repeat it
    return rows


def _fit_layers(rows: Floats, logits: Floats, targets: Targets, seed: int) -> tuple[Floats, Floats]:
    """By Adam, with dropout, on standardised rows. The first column is all ones."""
    generator = np.random.default_rng(seed % 2**64)
    mean, scale = rows.mean(axis=0), rows.std(axis=0) + np.float32(0.1)
    mean[0], scale[0] = 0, 1
    rows -= mean
    rows /= scale
    first = generator.standard_normal((rows.shape[1], _HIDDEN), np.float32) / np.float32(rows.shape[1] ** 0.5)
    second = np.zeros((_HIDDEN, logits.shape[1]), np.float32)
    moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in (first, second)]
    order = np.concatenate([generator.permutation(len(rows)) for _ in range(_EPOCHS)])[: _MOST_STEPS * _BATCH]
    batches = np.array_split(order, -(-len(order) // _BATCH))
    for step, batch in enumerate(batches, 1):
        inputs, kept = rows[batch], generator.random((len(batch), _HIDDEN), np.float32) > _DROPOUT
        hidden = np.maximum(inputs @ first, 0) * kept / np.float32(1 - _DROPOUT)
        error = targets.weights[batch] * (expit(logits[batch] + hidden @ second) - targets.values[batch])
        slopes = inputs.T @ (error @ second.T * (hidden > 0)), hidden.T @ error
        for layer, (drift, spread), slope in zip((first, second), moments, slopes, strict=True):
            drift += 0.1 * (slope - drift)
            spread += 0.01 * (slope * slope - spread)
            change = drift / (np.sqrt(spread / (1 - 0.99**step)) + 1e-6) + _DECAY * layer
            layer -= _RATE * (1 - step / len(batches)) * change
    first /= scale[:, None]
    first[0] -= mean @ first
    return first, second
