"""A second regression, which settles a candidate's logits from those of its mentions and its situation."""

from dataclasses import dataclass

import numpy as np

from mieds.baseline.light.logistic import fit_logistic
from mieds.baseline.light.mentions import Floats, Targets
from mieds.baseline.light.situation import Situation

_SPREAD = 0.18  # the standard deviation of the weights' prior
# A few dialogues give many candidates but little evidence, so with fewer than this the prior tightens.
_ENOUGH_CANDIDATES = 500


@dataclass(frozen=True)
class Stack:
    """A row of weights per logit, opinions then facts, and a last row that all the statuses share."""

    weights: Floats

    def logits(self, situation: Situation) -> Floats:
        own = self.weights[:-1].copy()
        own[1:] += self.weights[-1]
        on_opinions, on_facts = np.hsplit(own, [situation.opinions.shape[2]])
        opinions = np.einsum("clf,lf->cl", situation.opinions, on_opinions)
        return np.asarray(situation.pooled + opinions + np.einsum("cf,lf->cl", situation.facts, on_facts))


def fit_stack(situation: Situation, targets: Targets) -> Stack:
    def gather(
        slope: Floats, opinions: Floats = situation.opinions, facts: Floats = situation.facts
    ) -> Floats:
        own = np.hstack([np.einsum("clf,cl->lf", opinions, slope), np.einsum("cf,cl->lf", facts, slope)])
        return np.vstack([own, own[1:].sum(axis=0)])

    mass = gather(targets.weights, situation.opinions**2, situation.facts**2)
    seen = 1 + targets.weights[:, 0].sum()
    spread = np.full(mass.shape, _SPREAD * np.sqrt(seen / (seen + _ENOUGH_CANDIDATES)), dtype=np.float32)
    return Stack(
        fit_logistic(lambda weights: Stack(weights).logits(situation), gather, targets, spread, mass)
    )
