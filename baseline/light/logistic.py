"""Fitting any linear map to logits. scikit-learn has no soft targets, offsets or penalty per weight."""

from collections.abc import Callable

import numpy as np
from scipy import optimize
from scipy.special import expit

from mieds.baseline.light.mentions import Floats, Targets

_SEARCH = {"maxiter": 40, "maxcor": 5, "ftol": 1e-4}


def log_loss(logits: Floats, targets: Targets) -> float:
    misfit = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - targets.values * logits
    return float((targets.weights * misfit).sum(dtype=float))


def fit_logistic(
    forward: Callable[[Floats], Floats],
    backward: Callable[[Floats], Floats],
    targets: Targets,
    spread: Floats,
    mass: Floats,
) -> Floats:
    """The likeliest weights under a normal prior with standard deviations `spread`.

    `forward` takes weights to logits, and `backward` is its transpose. `mass` is shaped like the weights,
    and holds the sum of squares of each one's feature.
    """
    precision = spread**-2
    # Searching in units of each weight's curvature makes common and rare features converge together.
    unit = np.asarray((0.1 * mass + precision) ** -0.5, dtype=np.float32)

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = np.asarray(flat.reshape(unit.shape) * unit, dtype=np.float32)
        logits = forward(weights)
        slope = backward(targets.weights * (expit(logits) - targets.values)) + precision * weights
        penalty = float((precision * weights**2).sum(dtype=float)) / 2
        return log_loss(logits, targets) + penalty, np.asarray(slope * unit).ravel()

    if not unit.size:
        return np.zeros(unit.shape, dtype=np.float32)
    found = optimize.minimize(loss, np.zeros(unit.size), jac=True, method="L-BFGS-B", options=_SEARCH)
    return np.asarray(found.x.reshape(unit.shape) * unit, dtype=np.float32)
