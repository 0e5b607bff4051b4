"""`bert`: `quick`'s mentions, read again by a fine-tuned encoder. The two readings are blended."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from mieds.baseline.extractor import Highlight, TrainingJob
from mieds.baseline.light import quick
from mieds.baseline.light.highlights import mark_mentions
from mieds.baseline.light.logistic import log_loss
from mieds.baseline.light.mentions import Candidates, Floats
from mieds.baseline.neural.bert_network import MentionReader, pretrained_reader, saved_reader
from mieds.baseline.neural.bert_passages import batched, passages
from mieds.baseline.neural.bert_training import fine_tune
from mieds.baseline.neural.device import autocast, best_device, fast_dtype
from mieds.baseline.neural.fitting import seeded
from mieds.core.progress import track
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scores
from mieds.schemas.windows import Label, Window

DEFAULT_ENCODER = "google-bert/bert-base-chinese"
_ENCODER_SHARE = 0.4
_BATCH_CHARACTERS = 1500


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
        return [mark_mentions(window, label, candidates, self.view_logits(candidates))]

    def view_logits(self, candidates: Candidates) -> Floats:
        logits = self.base.regression.view_logits(candidates)
        batches = batched([passage for run in passages(candidates) for passage in run], _BATCH_CHARACTERS)
        with torch.no_grad(), autocast(best_device()):
            for batch in track(batches, "Reading"):
                views = [view for passage in batch for view in passage.views]
                logits[views] += _ENCODER_SHARE * (self.reader(batch).cpu().numpy() - logits[views])
        return logits

    def save(self, folder: Path) -> None:
        self.base.save(folder)
        self.reader.save(folder)


def train(job: TrainingJob) -> Bert:
    with seeded(job.seed):
        reader = pretrained_reader(job.encoder or DEFAULT_ENCODER, job.ontology).to(best_device())
    base, candidates = quick.fit_quick(job)
    model = Bert(base, reader)
    fine_tune(reader, candidates, job, partial(_likelihood, model, job.dev) if job.dev else None)
    return Bert(base, _ready(reader))


def load(folder: Path, ontology: Ontology) -> Bert:
    return Bert(quick.load(folder, ontology), _ready(saved_reader(folder, ontology)))


def _likelihood(model: Bert, windows: Sequence[Window]) -> float:
    """The mean log-likelihood of the windows' labels. On a small dev split it is far steadier than F1."""
    candidates = model.base.candidates(windows)
    logits = model.base.logits(candidates, model.view_logits(candidates))
    return -log_loss(logits, candidates.targets(windows)) / len(windows)


def _ready(reader: MentionReader) -> MentionReader:
    """Convert the encoder once, not at every call. In bfloat16 it also takes half the disk."""
    reader.encoder.to(fast_dtype(best_device()))
    return reader.to(best_device()).eval()
