"""Fine-tuning the mention reader."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from mieds.baseline.extractor import TrainingJob
from mieds.baseline.light.mentions import Candidates
from mieds.baseline.neural.bert_network import MentionReader
from mieds.baseline.neural.bert_passages import Passage, batched, passages
from mieds.baseline.neural.device import autocast, best_device
from mieds.baseline.neural.fitting import Plan, fit_module

EPOCHS = 3
_BATCH_CHARACTERS = 500
_SORTED_TOGETHER = 200  # passages; enough to find like lengths, few enough to keep batches random
_WARM_UP = 0.1
_TYPICAL_BATCH_WEIGHT = 50


def fine_tune(
    reader: MentionReader, candidates: Candidates, job: TrainingJob, dev_score: Callable[[], float] | None
) -> None:
    """An epoch reads each run of mentions once, with or without its reply, by the weight of each view."""
    targets = candidates.view_targets(candidates.targets(job.train))
    values, weights = (
        torch.tensor(array, device=best_device()) for array in (targets.values, targets.weights)
    )
    runs = []
    for run in passages(candidates):
        shown = np.array([targets.weights[list(passage.views), 0].sum() for passage in run], dtype=float)
        if shown.any():
            odds = shown / shown.sum()
            runs.append((run, odds))
            for passage, chance in zip(run, odds.tolist(), strict=True):
                weights[list(passage.views)] /= chance or 1

    def batches(generator: np.random.Generator) -> list[list[Passage]]:
        shuffled = (runs[number] for number in generator.permutation(len(runs)))
        drawn = [run[generator.choice(len(run), p=odds)] for run, odds in shuffled]
        chunks = (drawn[start : start + _SORTED_TOGETHER] for start in range(0, len(drawn), _SORTED_TOGETHER))
        made = [batch for chunk in chunks for batch in batched(chunk, _BATCH_CHARACTERS)]
        return [made[number] for number in generator.permutation(len(made))]

    def loss(batch: list[Passage]) -> Tensor:
        views = [view for passage in batch for view in passage.views]
        with autocast(best_device()):
            logits = reader(batch)
        total = binary_cross_entropy_with_logits(logits, values[views], weights[views], reduction="sum")
        return total / _TYPICAL_BATCH_WEIGHT

    epochs = job.epochs or EPOCHS

    def rate(done: float) -> float:
        return min(done / epochs / _WARM_UP, (1 - done / epochs) / (1 - _WARM_UP))

    with torch.no_grad():
        reader.head.bias[:] = torch.logit(((values * weights).sum(dim=0) + 1) / (weights.sum(dim=0) + 2))
    plan = Plan(epochs, seed=job.seed, clip=1.0, rate=rate)
    fit_module(reader, reader.optimizer(), batches, loss, dev_score, plan, job.checkpoint)
