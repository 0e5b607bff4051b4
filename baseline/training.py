"""Training an extractor from a folder of splits."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from mieds.baseline.evaluation.metrics import full_f1
from mieds.baseline.extractor import PUBLISHED, TrainingJob, extractor_module
from mieds.baseline.lexicon import Lexicon
from mieds.baseline.model import EXTRACTOR_FOLDER, Model, fit, fit_calibration, job_digest, save_model
from mieds.baseline.model_folder import checkpoint_folder
from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import in_dialogue_order
from mieds.schemas.parquet import read_split
from mieds.schemas.scores import to_matrix


@dataclass(frozen=True)
class Training:
    model: str
    seed: int
    train_windows: int
    dev_windows: int
    unlabelled_windows: int  # read as context, not learned from
    seconds: float
    dev_f1: dict[str, float] | None  # full-level F1 per scope; None without a dev split
    lexicon_dev_f1: dict[str, float] | None


def train_baseline(
    splits: str | Path = "splits",
    output: str | Path = "model",
    model: str = "mie-multi",
    *,
    epochs: int | None = None,
    seed: int = 0,
    embeddings: str | Path | None = None,
    encoder: str | None = None,
) -> Training:
    """Train on the train split, stop early and calibrate on the dev split, and save the model's folder.

    The test split is not read. After an interrupt, the same call goes on from the last finished epoch.
    """
    output = Path(output)
    if embeddings and model not in PUBLISHED:
        raise MiedsError(f"{model} uses no word2vec file. Leave out --embeddings, or use --model mie-multi.")
    if encoder and model != "bert":
        raise MiedsError(f"{model} uses no Hugging Face encoder. Leave out --encoder, or use --model bert.")
    EXTRACTOR_FOLDER.check_output(output)
    train, dev = read_split(splits, "train"), read_split(splits, "dev")
    if not train.ontology.covers(dev.ontology):
        raise MiedsError(f"{splits}: train and dev have different ontologies. Run build-splits again.")
    if model != "lexicon" and not train.label_counts():
        raise MiedsError(f"{splits}: the train split holds no labels. Only `lexicon` can do without.")
    extractor_module(model)

    job = TrainingJob(
        model,
        train.ontology,
        in_dialogue_order(train.windows),
        in_dialogue_order(dev.windows) if len(dev.labelled()) else [],
        seed,
        epochs,
        Path(embeddings) if embeddings else None,
        encoder,
    )
    with checkpoint_folder(output, job_digest(job)) as checkpoint:
        started = time.perf_counter()
        trained = fit(replace(job, checkpoint=checkpoint))
        seconds = time.perf_counter() - started
        trained, dev_f1 = _calibrated(trained, job)
        floor = dev_f1 and full_f1(job.dev, Lexicon(job.ontology).score(job.dev).chosen, job.ontology)
        sizes = len(train.labelled()), len(dev.labelled())
        training = Training(model, seed, *sizes, len(train) + len(dev) - sum(sizes), seconds, dev_f1, floor)
        save_model(replace(trained, training=vars(training) | {"epochs": epochs}), output)
    return training


def _calibrated(model: Model, job: TrainingJob) -> tuple[Model, dict[str, float] | None]:
    if not job.dev:
        return model, None
    scores = model.score(job.dev)
    rows = [row for row, window in enumerate(job.dev) if window.labels is not None]
    gold = to_matrix([job.dev[row].labels for row in rows], job.ontology)
    calibration = fit_calibration(scores.probabilities[rows], scores.chosen[rows], gold)
    return replace(model, calibration=calibration), full_f1(job.dev, scores.chosen, job.ontology)
