"""Boosted trees that correct the stack's logits. They are grown only from hundreds of dialogues."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mieds.baseline.light.mentions import Candidates, Floats, Targets
from mieds.baseline.light.situation import Situation

FEWEST_EXAMPLES = 3000  # of a logit's rarer answer
_ROUNDS = 120
_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.08,
    "num_leaves": 24,
    "min_data_in_leaf": 60,
    "lambda_l2": 30,
    "feature_fraction": 0.4,
    "extra_trees": True,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


class Trees:
    def __init__(self, texts: Iterable[str | None]) -> None:
        """A booster per logit, in LightGBM's text format, or None."""
        self.texts = list(texts)
        self._boosters = {n: _lightgbm().Booster(model_str=text) for n, text in enumerate(self.texts) if text}

    def correct(self, candidates: Candidates, situation: Situation, logits: Floats) -> Floats:
        if not (self._boosters and len(candidates)):
            return logits
        rows, corrected = _rows(candidates, situation, logits), logits.copy()
        for column, booster in self._boosters.items():
            corrected[:, column] += booster.predict(rows, raw_score=True)
        return corrected


def fit_trees(
    candidates: Candidates, situation: Situation, logits: Floats, targets: Targets, seed: int
) -> Trees:
    known = targets.weights > 0
    rarer = np.minimum((known * targets.values).sum(axis=0), (known * (1 - targets.values)).sum(axis=0))
    texts: list[str | None] = [None] * len(rarer)
    if columns := np.flatnonzero(rarer >= FEWEST_EXAMPLES).tolist():
        lightgbm, rows = _lightgbm(), _rows(candidates, situation, logits)
        for column in columns:
            cells = known[:, column], column
            data = lightgbm.Dataset(rows[cells[0]], targets.values[cells], init_score=logits[cells])
            texts[column] = lightgbm.train(
                _SETTINGS | {"seed": seed % 2**31}, data, _ROUNDS
            ).model_to_string()
    return Trees(texts)


def _rows(c: Candidates, situation: Situation, logits: Floats) -> Floats:
    """The item itself is left out: trees that knew it suppressed rare items."""
    transcript, last = c.transcript, c.mention_turn[c.stop - 1]
    lengths = np.array(list(map(len, transcript.texts)))
    reply = transcript.reply[last]
    columns = [
        *(logits, situation.opinions.reshape(len(c), -1), situation.facts, transcript.depth[last]),
        *(lengths[last], c.end - c.mention_turn[c.first]),
        np.where(reply < c.end, lengths[np.minimum(reply, c.end - 1)], -1),
    ]
    return np.column_stack([np.asarray(column, dtype=np.float32) for column in columns])


def _lightgbm() -> Any:
    import lightgbm

    return lightgbm
