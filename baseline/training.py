"""Training an extractor from a folder of splits."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from mieds.baseline.calibration import fit_calibration
from mieds.baseline.endpoint import llm_server
from mieds.baseline.evaluation.metrics import full_f1
from mieds.baseline.extractor import PUBLISHED, WITHOUT_LABELS, TrainingJob, extractor_module
from mieds.baseline.lexicon import Lexicon
from mieds.baseline.model import (
    EXTRACTOR_FOLDER,
    Extraction,
    Messages,
    Model,
    fit,
    job_digest,
    save_model,
)
from mieds.baseline.model_folder import checkpoint_folder
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.dataset.split_folder import Corpus, is_splits, one_split, outdated
from mieds.schemas.dialogue import in_dialogue_order
from mieds.schemas.parquet import WINDOW_KINDS, Usual, destination, name_of, read_table
from mieds.schemas.scores import to_matrix
from mieds.schemas.table import Kind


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
    _model: Model = field(repr=False, compare=False)

    @property
    def trained(self) -> Model:
        """The model. Every function that takes one takes this result too."""
        return self._model

    def __call__(self, messages: Messages) -> Extraction:
        return self._model(messages)


def train_baseline(
    splits: Corpus = "splits",
    output: str | Path | None = Usual("model"),
    model: str = "mie-multi",
    *,
    epochs: int | None = None,
    seed: int = 0,
    embeddings: str | Path | None = None,
    encoder: str | None = None,
    as_published: bool = False,
    llm_url: str | None = None,
    llm_model: str | None = None,
) -> Training:
    """Train on the train split, stop early and calibrate on the dev split, and save the model's folder.

    One table is all trained on. The test split is not read.
    After an interrupt, the same call goes on from the last finished epoch.
    """
    output, name = destination(output, splits), name_of(splits)
    if embeddings and model not in PUBLISHED:
        raise MiedsError(f"{model} uses no word2vec file. Leave out --embeddings, or use --model mie-multi.")
    if as_published and model not in PUBLISHED:
        raise MiedsError(f"{model} is from no paper. Leave out --as-published, or use --model mie-multi.")
    if encoder and model != "bert":
        raise MiedsError(f"{model} uses no Hugging Face encoder. Leave out --encoder, or use --model bert.")
    if (llm_url or llm_model) and model != "llm":
        raise MiedsError(f"{model} asks no server. Leave out --llm-url and --llm-model, or use --model llm.")
    if output:
        EXTRACTOR_FOLDER.check_output(output)
    train = read_table(one_split(splits, "train"), Kind.LABELLED, *WINDOW_KINDS)
    dev = read_table(one_split(splits, "dev"), *WINDOW_KINDS) if is_splits(splits) else train.take([])
    if not train.ontology.covers(dev.ontology):
        raise MiedsError(f"{name}: train and dev have different ontologies. Run build-splits again.")
    if model not in WITHOUT_LABELS and not train.label_counts():
        raise MiedsError(f"{name}: the train split holds no labels. Only `lexicon` and `llm` can do without.")
    if notice := outdated(splits):
        log.warning(notice)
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
        as_published=as_published,
    )
    with checkpoint_folder(output, job_digest(job)) if output else nullcontext() as checkpoint:
        started = time.perf_counter()
        with llm_server(llm_url, llm_model):
            trained = fit(replace(job, checkpoint=checkpoint))
        seconds = time.perf_counter() - started
        trained, dev_f1 = _calibrated(trained, job)
        floor = dev_f1 and full_f1(job.dev, Lexicon(job.ontology).score(job.dev).chosen, job.ontology)
        sizes = len(train.labelled()), len(dev.labelled())
        result = Training(
            model, seed, *sizes, len(train) + len(dev) - sum(sizes), seconds, dev_f1, floor, trained
        )
        figures = {key: value for key, value in vars(result).items() if key != "_model"}
        made = {key: train.options.get("segment", {}).get(key, True) for key in ("join", "clean")}
        trained = replace(trained, training=figures | {"epochs": epochs, "segment": made})
        if output:
            save_model(trained, output)
    return replace(result, _model=trained)


def _calibrated(model: Model, job: TrainingJob) -> tuple[Model, dict[str, float] | None]:
    if not job.dev:
        return model, None
    scores = model.score(job.dev)
    rows = [row for row, window in enumerate(job.dev) if window.labels is not None]
    gold = to_matrix([job.dev[row].labels for row in rows], job.ontology)
    calibration = fit_calibration(scores.probabilities[rows], scores.chosen[rows], gold)
    return replace(model, calibration=calibration), full_f1(job.dev, scores.chosen, job.ontology)
