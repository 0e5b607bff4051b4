"""`bert`: `quick`'s mentions, read again by a fine-tuned encoder. The two readings are blended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from mieds.baseline.bert.adapters import add_adapters, learned, merge_adapters, start_from_fiction
from mieds.baseline.bert.network import (
    MentionReader,
    Passage,
    batched,
    passages,
    pretrained_reader,
    saved_reader,
)
from mieds.baseline.extractor import Highlight, TrainingJob
from mieds.baseline.neural.fitting import Plan, autocast, best_device, fast_dtype, fit_module, seeded
from mieds.baseline.quick import model as quick
from mieds.baseline.quick.candidates import Floats, Sightings, Targets
from mieds.baseline.quick.regression import Lesson, log_loss
from mieds.baseline.quick.spans import read_spans
from mieds.core.progress import track
from mieds.schemas.dialogue import Dialogue, Label, Mention, Window
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scores

DEFAULT_ENCODER = "google-bert/bert-base-chinese"
# Marked mentions teach the encoder more than window labels, which only hint at each mention's status.
_ENCODER_SHARE, _SHARE_WITH_MARKS = 0.5, 0.7
_BATCH_CHARACTERS = 1500
_EPOCHS, _EPOCHS_AFTER_FICTION = 4, 2
_DEFAULT_CHARACTERS = 400_000  # as many as two cores without bfloat16 learn from in about twelve minutes
_STEP_CHARACTERS = 500
_SORTED_TOGETHER = 200  # passages; enough to find like lengths, few enough to keep batches random
_RATE, _WARM_UP = 1e-3, 0.1
_TYPICAL_BATCH_WEIGHT = 50


def _runs(lessons: Sequence[Lesson]) -> tuple[list[list[Passage]], Targets]:
    """The passages that teach something, with views numbered through all the lessons, and their targets."""
    runs, first = [], 0
    marked = {(m.turn, at) for seen, _ in lessons[1:] for m in seen.mentions for at in range(*m.match[:2])}
    for seen, targets in lessons:
        weights = targets.weights
        # A match on a marked span is read as that span.
        new = np.repeat([(m.turn, m.match.start) not in marked for m in seen.mentions], 2).astype(np.bool_)
        for run in passages(seen, np.flatnonzero(weights.any(axis=1))):
            views = [view for passage in run for view in passage.views]
            if weights[views, 1:].any() or new[views].any() or (first and views):
                runs.append([replace(p, views=tuple(first + view for view in p.views)) for p in run])
        first += len(weights)
    values = np.concatenate([lesson.targets.values for lesson in lessons])
    weights = np.concatenate([lesson.targets.weights for lesson in lessons])
    # A span that has a status is labelled, which sets it off from the matches that nobody marked.
    weights[:, 0] = weights.max(axis=1)
    return runs, Targets(values, weights)


def fine_tune(
    reader: MentionReader, lessons: Sequence[Lesson], job: TrainingJob, dev_score: Callable[[], float] | None
) -> None:
    """An epoch reads each run of mentions once, with or without its reply, by the weight of each view."""
    found, targets = _runs(lessons)
    values, weights = (
        torch.tensor(array, device=best_device()) for array in (targets.values, targets.weights)
    )
    runs = []
    for run in found:
        shown = np.array([targets.weights[list(passage.views), 0].sum() for passage in run], dtype=float)
        odds = shown / shown.sum()
        runs.append((run, odds))
        for passage, chance in zip(run, odds.tolist(), strict=True):
            weights[list(passage.views)] /= chance or 1

    def batches(generator: np.random.Generator) -> list[list[Passage]]:
        shuffled = (runs[number] for number in generator.permutation(len(runs)))
        drawn = [run[generator.choice(len(run), p=odds)] for run, odds in shuffled]
        chunks = (drawn[start : start + _SORTED_TOGETHER] for start in range(0, len(drawn), _SORTED_TOGETHER))
        made = [batch for chunk in chunks for batch in batched(chunk, _STEP_CHARACTERS)]
        return [made[number] for number in generator.permutation(len(made))]

    def loss(batch: list[Passage]) -> Tensor:
        views = [view for passage in batch for view in passage.views]
        with autocast(best_device()):
            logits = reader(batch)
        total = binary_cross_entropy_with_logits(logits, values[views], weights[views], reduction="sum")
        return total / _TYPICAL_BATCH_WEIGHT

    affordable = max(_DEFAULT_CHARACTERS // (1 + sum(len(run[-1]) for run in found)), 1)
    epochs = job.epochs or min(affordable, _EPOCHS_AFTER_FICTION if _knows_fiction(job) else _EPOCHS)

    def rate(done: float) -> float:
        return min(done / epochs / _WARM_UP, (1 - done / epochs) / (1 - _WARM_UP))

    rates = ((values * weights).sum(dim=0) + 1) / (weights.sum(dim=0) + 2)
    reader.head.bias.data = torch.where(reader.head.bias == 0, rates.logit(), reader.head.bias.data)
    plan = Plan(epochs, seed=job.seed, clip=1.0, rate=rate)
    # Only these are checkpointed. The encoder stays without dropout, which costs a sixth of the time.
    adapters = torch.nn.ParameterList(learned(reader.eval()).values())
    optimizer = torch.optim.AdamW(adapters.parameters(), _RATE, betas=(0.9, 0.98), fused=True)
    fit_module(adapters, optimizer, batches, loss, dev_score, plan, job.checkpoint)


@dataclass(frozen=True)
class Bert:
    base: quick.Quick
    reader: MentionReader

    @property
    def ontology(self) -> Ontology:
        return self.base.ontology

    def score(self, windows: Sequence[Window]) -> Scores:
        candidates = self.base.candidates(windows)
        return self.base.decide(candidates, self.view_logits(candidates))

    def explain(self, window: Window, label: Label) -> list[Highlight]:
        candidates = self.base.candidates([window])
        return quick.highlights(window, label, candidates, self.view_logits(candidates))

    def read_spans(self, dialogues: Sequence[Dialogue]) -> list[tuple[Mention, ...]]:
        return read_spans(dialogues, self.ontology, self.view_logits, self.base.span_stack)

    def view_logits(self, candidates: Sightings) -> Floats:
        logits = self.base.regression.view_logits(candidates)
        batches = batched(
            [passage for run in passages(candidates, candidates.shown_views) for passage in run],
            _BATCH_CHARACTERS,
        )
        share = _SHARE_WITH_MARKS if self.base.span_stack else _ENCODER_SHARE
        with torch.no_grad(), autocast(best_device()):
            for batch in track(batches, "Reading"):
                views = [view for passage in batch for view in passage.views]
                logits[views] += share * (self.reader(batch).cpu().numpy() - logits[views])
        return logits

    def save(self, folder: Path) -> None:
        self.base.save(folder)
        self.reader.save(folder)


def train(job: TrainingJob) -> Bert:
    with seeded(job.seed):
        reader = pretrained_reader(job.encoder or DEFAULT_ENCODER, job.ontology).to(best_device())
        add_adapters(reader)
    if _knows_fiction(job):
        start_from_fiction(reader, job.ontology)
    base, lessons = quick.fit_quick(job)
    model = Bert(base, reader)
    fine_tune(reader, lessons, job, partial(_likelihood, model, job.dev) if job.dev else None)
    merge_adapters(reader)
    return Bert(base, _ready(reader))


def load(folder: Path, ontology: Ontology) -> Bert:
    return Bert(quick.load(folder, ontology), _ready(saved_reader(folder, ontology)))


def _knows_fiction(job: TrainingJob) -> bool:
    """The shipped adapters fit one encoder, which may be a copy in a folder of its name."""
    return Path(job.encoder or DEFAULT_ENCODER).name == Path(DEFAULT_ENCODER).name


def _likelihood(model: Bert, windows: Sequence[Window]) -> float:
    """The mean log-likelihood of the windows' labels. On a small dev split it is far steadier than F1."""
    candidates = model.base.candidates(windows)
    logits, _ = model.base.logits(candidates, model.view_logits(candidates))
    return -log_loss(logits, candidates.targets([window.labels for window in windows])) / len(windows)


def _ready(reader: MentionReader) -> MentionReader:
    """Convert the encoder once, not at every call. In bfloat16 it also takes half the disk."""
    reader.encoder.to(fast_dtype(best_device()))
    return reader.to(best_device()).eval()
