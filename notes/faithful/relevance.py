"""A linear model of where in the note a fact belongs, from the words in and around it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import Ridge

from mieds.notes.faithful.facts import Fact
from mieds.notes.rouge import units
from mieds.notes.text import is_chinese
from mieds.schemas.windows import Dialogue

Floats = NDArray[np.float32]

FEATURES = 1 << 17
_FOLDS = 4
_MOST_MENTIONS = 6


def _grams(tag: str, text: str) -> list[str]:
    parts = units(text, is_chinese(text))
    return [tag + part for part in parts] + [f"{tag}{a} {b}" for a, b in pairwise(["", *parts, ""])]


def _fact_words(fact: Fact, topic: str) -> Iterator[str]:
    voice = fact.speaker[0]
    if not fact.mentions:
        yield f"quote {voice}"
        yield f"quote {voice} {min(fact.clause.span.utterance, 3)}"
        yield f"quote {voice} length {len(fact.text).bit_length()}"
        yield from _grams(voice, fact.text)
        yield from _grams(f"lead {voice}", fact.clause.text.partition(fact.text)[0][-6:])
        return
    kind, (concept,) = f"{voice}{fact.stance}", fact.concepts
    opening = fact.clause.span.utterance == 0
    # Each is given twice, which weakens its penalty: the term says more than any word around it.
    yield from 2 * [kind, f"{kind} {opening}", concept + "?", f"{kind} {concept}", f"{opening} {concept}"]
    yield from 2 * [f"{topic} {voice} {concept}"]
    yield f"{kind} times {len(fact.mentions).bit_length()}"
    around = set()
    for mention in fact.mentions[:_MOST_MENTIONS]:
        text = mention.clause.text
        reach = 5 if is_chinese(text) else 20
        around.update(_grams(f"before {voice}", text[: mention.start][-reach:]))
        around.update(_grams(f"after {voice}", text[mention.end :][: reach - 2]))
    yield from sorted(around)


def _hashed(rows: Iterable[Iterable[str]]) -> Any:
    return FeatureHasher(FEATURES, input_type="string", dtype=np.float32).transform(rows)


def fact_rows(facts: Sequence[Sequence[Fact]]) -> Any:
    """A row per fact of each dialogue. The first term to come up stands for what the dialogue is about."""
    return _hashed(_fact_words(fact, min(found[0].concepts, default="")) for found in facts for fact in found)


def dialogue_rows(dialogues: Sequence[Dialogue]) -> Any:
    """A row of about unit length per dialogue, for telling which sections its note has."""
    grams = [sorted({g for _, text in d.utterances for g in _grams("", text)} | {"any"}) for d in dialogues]
    return _hashed(grams).multiply(np.array([len(row) ** -0.5 for row in grams])[:, None]).tocsr()


def fit_weights(rows: Any, targets: Floats, penalty: float) -> Floats:
    """Ridge regression: a column of weights per target."""
    ridge = Ridge(penalty, fit_intercept=False, solver="lsqr", tol=1e-3, max_iter=40).fit(rows, targets)
    return np.ascontiguousarray(ridge.coef_.reshape(-1, FEATURES).T, dtype=np.float32)


def fit_out_of_fold(rows: Any, targets: Floats, dialogue: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The weights, and each row's scores from models that have not seen its dialogue."""
    scores, weights = np.zeros_like(targets), []
    for fold in range(_FOLDS):
        held = dialogue % _FOLDS == fold
        if not held.all():
            weights.append(fit_weights(rows[~held], targets[~held], 60))
            scores[held] = rows[held] @ weights[-1]
    return np.mean(weights, axis=0), scores
