"""The linear models: how much each section is likely to repeat of a fact, and which sections a note has."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import mmh3
import numpy as np
from numpy.typing import NDArray

from mieds.core.parallel import cores
from mieds.notes.faithful.facts import Case, Fact
from mieds.notes.rouge import units_of
from mieds.schemas.dialogue import Dialogue
from mieds.text.clauses import is_chinese

Floats = NDArray[np.float32]

FEATURES = 1 << 17
_FOLDS = 4
_MOST_MENTIONS = 6
_STEPS = 12
_COLUMNS_AT_ONCE = 16


def _grams(tag: str, text: str) -> list[str]:
    parts = units_of(text)
    singles = [tag + part for part in parts]
    return singles + [f"{a} {b}" for a, b in zip([tag, *singles], [*parts, ""], strict=True)]


def _fact_words(fact: Fact, topic: str) -> list[str]:
    voice, turn = fact.speaker[0], fact.clause.span.utterance
    if not fact.mentions:
        kind, lead = f"quote {voice}", fact.clause.text.partition(fact.text)[0][-6:]
        shape = [kind, f"{kind} {min(turn, 3)}", f"{kind} length {len(fact.text).bit_length()}"]
        shape += [f"{kind} {t} {concept}" for concept in sorted(fact.concepts) for t in ("", topic)]
        shape += 2 * [f"{kind} {fact.text}"]
        return shape + _grams(voice, fact.text) + _grams(f"lead {voice}", lead)
    kind, (concept,), opening = f"{voice}{fact.stance}", fact.concepts, turn == 0
    own = [kind, f"{kind} {opening}", f"{concept}?", f"{kind} {concept}", f"{opening} {concept}"]
    around = []
    for mention in fact.mentions[:_MOST_MENTIONS]:
        text = mention.clause.text
        reach = 5 if is_chinese(text) else 20
        around += _grams(f"before {voice}", text[: mention.start][-reach:])
        around += _grams(f"after {voice}", text[mention.end :][: reach - 2])
    # The term's own are given twice, which weakens their penalty: it says more than any word around it.
    own = 2 * [
        *own,
        f"{topic} {voice} {concept}",
        f"{fact.role} {fact.text}",
        f"{fact.role} kind {fact.kind}",
    ]
    own += [f"{fact.role} part {part}" for part in units_of(fact.text)]
    return [*own, f"{kind} times {len(fact.mentions).bit_length()}", *dict.fromkeys(around)]


class Rows(NamedTuple):
    """A sparse matrix. Only training needs scipy, which is slow to load."""

    values: Floats
    columns: NDArray[np.int32]
    starts: NDArray[np.int32]  # of each row, which is never empty; and the end of the last

    def times(self, weights: Floats) -> Floats:
        if not len(self.values):
            return weights[:0]
        return np.add.reduceat(weights.take(self.columns, axis=0) * self.values[:, None], self.starts[:-1])


def _hashed(rows: Iterable[Sequence[str]]) -> Rows:
    """Signed MurmurHash, as in scikit-learn's FeatureHasher, which stored writers were trained with."""
    parts = [np.fromiter(map(mmh3.hash, row), np.int32, len(row)) for row in rows]
    codes = np.concatenate(parts) if parts else np.zeros(0, np.int32)
    signs = np.where(codes < 0, np.float32(-1), np.float32(1))
    return Rows(signs, np.abs(codes) % FEATURES, np.cumsum([0, *map(len, parts)], dtype=np.int32))


def fact_rows(cases: Sequence[Case]) -> Rows:
    """A row per fact. The first term to come up stands for what the dialogue is about."""
    return _hashed(
        _fact_words(f, min(case.facts[0].concepts, default="")) for case in cases for f in case.facts
    )


def dialogue_rows(dialogues: Sequence[Dialogue]) -> Rows:
    """A row of about unit length per dialogue."""
    grams = (chain(["any"], *(_grams("", text) for _, text in d.utterances)) for d in dialogues)
    rows = _hashed(list(dict.fromkeys(found)) for found in grams)
    lengths = np.diff(rows.starts)
    return rows._replace(values=rows.values * np.repeat(lengths**-0.5, lengths).astype(np.float32))


def fit_weights(
    blocks: Sequence[Rows], targets: Floats, penalty: float, used: Floats | None = None
) -> Floats:
    """Ridge regression by conjugate gradients: a column of weights per target, from the rows that it `used`.

    The rows come in blocks, and are never copied.
    """
    from scipy.sparse import csr_array

    bounds = np.cumsum([0, *(len(block.starts) - 1 for block in blocks)]).tolist()
    counts = sum(np.bincount(block.columns, block.values**2, FEATURES) for block in blocks)
    known = np.flatnonzero(counts)
    place = np.zeros(FEATURES, np.int32)
    place[known] = np.arange(len(known))
    parts = [
        (csr_array((b.values, place[b.columns], b.starts), (stop - start, len(known))), slice(start, stop))
        for b, start, stop in zip(blocks, bounds, bounds[1:], strict=False)
    ]
    scale = (1 / (np.asarray(counts)[known] + penalty)).astype(np.float32)[:, None]
    mask = np.ones_like(targets) if used is None else used

    def solve(columns: slice) -> Floats:
        residual: Any = sum(b.T @ (targets[at, columns] * mask[at, columns]) for b, at in parts)
        weights, direction = np.zeros_like(residual), scale * residual
        size = (residual * direction).sum(axis=0)
        for _ in range(_STEPS):
            change = penalty * direction + sum(b.T @ (b @ direction * mask[at, columns]) for b, at in parts)
            step = size / np.maximum((direction * change).sum(axis=0), 1e-20)
            weights += step * direction
            residual -= step * change
            earlier, size = size, (scale * residual**2).sum(axis=0)
            direction = scale * residual + size / np.maximum(earlier, 1e-20) * direction
        return np.asarray(weights)

    weights = np.zeros((FEATURES, targets.shape[1]), np.float32)
    groups = [slice(at, at + _COLUMNS_AT_ONCE) for at in range(0, targets.shape[1], _COLUMNS_AT_ONCE)]
    with ThreadPoolExecutor(cores()) as pool:
        weights[known] = np.hstack(list(pool.map(solve, groups)))
    return weights


def fit_out_of_fold(
    blocks: Sequence[Rows], targets: Floats, dialogue: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """The weights, and each row's scores from a model that has not seen its dialogue."""
    from scipy.sparse import csr_array

    folds, width = dialogue % _FOLDS, targets.shape[1]
    used = np.repeat(folds[:, None] != np.arange(_FOLDS), width, axis=1)
    weights = fit_weights(blocks, np.tile(targets, _FOLDS), 60, used)
    products = [csr_array(tuple(block), (len(block.starts) - 1, FEATURES)) @ weights for block in blocks]
    scores = np.concatenate(products).reshape(-1, _FOLDS, width)
    return weights.reshape(FEATURES, _FOLDS, width).mean(axis=1), scores[np.arange(len(folds)), folds]
