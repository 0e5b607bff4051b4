"""Boosted trees that correct a candidate's pooled logits, given its situation."""

from dataclasses import dataclass

import lightgbm
import numpy as np

from mieds.baseline.light.mentions import Floats, Targets

_FEWEST_EXAMPLES = 100  # of the rarer answer; with fewer, the regression's logit stands
_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.06,
    "num_leaves": 8,
    "min_data_in_leaf": 40,
    "lambda_l2": 30,
    "feature_fraction": 0.4,
    "extra_trees": True,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
_ROUNDS = 150


@dataclass(frozen=True)
class Trees:
    boosters: list[lightgbm.Booster | None]  # one per logit

    def correct(self, pooled: Floats, situations: Floats) -> Floats:
        logits = pooled.copy()
        for column, booster in enumerate(self.boosters):
            if booster:
                logits[:, column] += booster.predict(situations, raw_score=True)
        return logits


def fit_trees(pooled: Floats, situations: Floats, targets: Targets, seed: int) -> Trees:
    def fit(column: int) -> lightgbm.Booster | None:
        known = targets.weights[:, column] > 0
        answers = targets.values[known, column]
        if min(answers.sum(), (1 - answers).sum()) < _FEWEST_EXAMPLES:
            return None
        data = lightgbm.Dataset(situations[known], answers, init_score=pooled[known, column])
        return lightgbm.train(_SETTINGS | {"seed": seed % 2**31}, data, _ROUNDS)

    return Trees([fit(column) for column in range(pooled.shape[1])])
