"""Making a model's probabilities true to how often it is right, and measuring how true they are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.evaluation.metrics import Matrix
from mieds.schemas.scores import expit, logit

# Nearly all candidates are hopeless. They would swamp the fit, and rescaling them changes nothing of use.
_HOPELESS = 1e-3
# A pull towards "no change", worth a few dozen labels, for small dev splits whose windows overlap.
_SPREAD = 0.3
_FLATTEST = 0.05  # a slope that keeps the order of the probabilities
_SUREST = 1e-6  # the nearest to 0 or 1 that a probability counts as


@dataclass(frozen=True)
class Calibration:
    slope: float = 1.0
    intercept: float = 0.0

    def apply(self, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
        if self == Calibration():
            return probabilities
        calibrated = probabilities.copy()
        hopeful = probabilities > _HOPELESS
        calibrated[hopeful] = expit(self.slope * logit(probabilities[hopeful], _SUREST) + self.intercept)
        return calibrated


def fit_calibration(probabilities: NDArray[np.float32], chosen: Matrix, gold: Matrix) -> Calibration:
    from mieds.baseline.quick.candidates import Targets
    from mieds.baseline.quick.regression import fit_logistic

    fitted = chosen | (probabilities > 0.1)
    logits, truth = logit(probabilities[fitted], _SUREST), gold[fitted].astype(np.float32)
    rows = np.column_stack([logits, np.ones_like(logits)])
    targets, spread = Targets(truth, np.ones_like(truth)), np.full(2, _SPREAD, np.float32)
    steeper, intercept = fit_logistic(rows.dot, rows.T.dot, logits, targets, spread, np.sum(rows**2, axis=0))
    return Calibration(max(1 + float(steeper), _FLATTEST), float(intercept))


def calibration_error(probabilities: NDArray[np.float64], right: Matrix) -> float | None:
    """The mean gap between stated probability and the share that is right, over ten equal-width bins."""
    if not len(probabilities):
        return None
    bins = np.minimum(probabilities * 10, 9).astype(np.intp)
    return float(np.abs(np.bincount(bins, weights=probabilities - right)).sum() / len(probabilities))
