"""How the published networks are trained: batches, sampled candidates, the loss and the schedule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mieds.baseline.extractor import TrainingJob
from mieds.baseline.neural.alphabet import CATEGORY, CHARACTER, UNKNOWN, WORD, Alphabet, Codes
from mieds.baseline.neural.device import fast_dtype
from mieds.baseline.neural.fitting import Plan, fit_module
from mieds.baseline.neural.network import Network
from mieds.baseline.neural.packing import pack_windows
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import to_matrix
from mieds.schemas.windows import Utterance, Window, group_dialogues


@dataclass(frozen=True)
class Recipe:
    batch: int = 35
    run: int = 7  # neighbouring windows that stay together, since they share most of their utterances
    rate: float = 1e-3
    decoys: int | None = 8  # items scored beyond those that a batch labels or mentions; None for all
    # Text is blurred, so that a small corpus is not learned by heart. These are the shares of:
    blanked: float = 0.1  # characters that are read as unknown
    nameless: float = 0.3  # utterances whose items' words are read as unknown, since status cues are shared
    unmarked: float = 0.03  # utterances in which those words are not pointed out


@dataclass(frozen=True)
class Step:
    windows: Sequence[Window]
    seed: int


def draw_steps(windows: Sequence[Window], recipe: Recipe, generator: np.random.Generator) -> list[Step]:
    """One epoch: every window once, in shuffled runs."""
    runs = []
    for dialogue in group_dialogues(windows).values():
        starts = range(-int(generator.integers(recipe.run)), len(dialogue), recipe.run)
        runs += [dialogue[max(start, 0) : start + recipe.run] for start in starts]
    order = [window for run in generator.permutation(len(runs)) for window in runs[run]]
    count = math.ceil(len(order) / recipe.batch)
    cuts = [len(order) * step // count for step in range(count + 1)]
    return [Step(order[cuts[step] : cuts[step + 1]], int(generator.integers(2**63))) for step in range(count)]


def step_loss(network: Network, alphabet: Alphabet, ontology: Ontology, recipe: Recipe, step: Step) -> Tensor:
    """Binary cross-entropy, summed over labels. Sampled ones are weighted to stand for those left out."""
    device, generator = network.prior.device, np.random.default_rng(step.seed)
    gold = to_matrix([window.labels for window in step.windows], ontology)
    item_of = network.item_of.cpu().numpy()
    needed = np.zeros(len(ontology.items), np.bool_)
    needed[item_of[gold.any(0)]] = True

    def blurred(utterance: Utterance) -> Codes:
        codes = alphabet.encode(utterance)
        needed[alphabet.word_names_item[codes[:, WORD:]].any((0, 1))] = True
        codes[1:][generator.random(len(codes) - 1) < recipe.blanked, CHARACTER] = UNKNOWN
        if generator.random() < recipe.nameless:
            codes[codes[:, WORD] > 0, CHARACTER] = UNKNOWN
        if generator.random() < recipe.unmarked:
            codes[:, CATEGORY:] = 0
        return codes

    batch = pack_windows(step.windows, blurred, network.joins_utterances, device)
    weights = item_weights(needed, recipe.decoys, generator)[item_of]
    labels = np.flatnonzero(weights)
    logits = network(batch, torch.as_tensor(labels, device=device), fast_dtype(device)).logits
    targets, weight = (torch.as_tensor(array[..., labels]).to(logits) for array in (gold, weights))
    return functional.binary_cross_entropy_with_logits(logits, targets, weight, reduction="sum") / len(gold)


def item_weights(
    needed: NDArray[np.bool_], decoys: int | None, generator: np.random.Generator
) -> NDArray[np.float64]:
    """1 for the needed items and 0 for the rest, but for a few whose weight keeps every item's mean at 1."""
    weights, rest = needed.astype(np.float64), np.flatnonzero(~needed)
    drawn = generator.permutation(rest)[:decoys]
    weights[drawn] = len(rest) / max(len(drawn), 1)
    return weights


def make_optimizer(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    return torch.optim.Adam(network.parameters(), recipe.rate, betas=(0.9, 0.98), fused=True)


def make_plan(job: TrainingJob, steps: int, stops_early: bool) -> Plan:
    """Limits count steps as well as epochs, since an epoch of a small corpus teaches little."""
    falling = max(4, math.ceil(400 / steps))  # epochs in which the rate falls to a tenth
    epochs = job.epochs or (3 * falling if stops_early else falling)
    return Plan(
        epochs,
        patience=max(2, math.ceil(150 / steps)),
        seed=job.seed,
        clip=5.0,
        rate=lambda done: min(0.1 + done * steps / 20, 0.1 ** min(done / min(falling, epochs), 1)),
        averaging=100 / steps,
    )


def train_network(
    network: Network,
    alphabet: Alphabet,
    job: TrainingJob,
    recipe: Recipe,
    dev_score: Callable[[], float] | None,
) -> None:
    windows = [window for window in job.train if window.labels is not None]
    columns = [job.ontology.label_index[label] for window in windows for label in set(window.labels or ())]
    counts = torch.bincount(torch.tensor(columns, dtype=torch.long), minlength=len(job.ontology.labels))
    network.start_at((counts + 0.5) / (len(windows) + 1))
    fit_module(
        network,
        make_optimizer(network, recipe),
        lambda generator: draw_steps(windows, recipe, generator),
        lambda step: step_loss(network, alphabet, job.ontology, recipe, step),
        dev_score,
        make_plan(job, math.ceil(len(windows) / recipe.batch), dev_score is not None),
        job.checkpoint,
    )
