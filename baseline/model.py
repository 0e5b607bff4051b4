"""A trained extractor with what is known about it, and its folder on disk."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson

from mieds import __version__
from mieds.baseline.calibration import Calibration
from mieds.baseline.extractor import Extractor, TrainingJob, extractor_module
from mieds.baseline.model_folder import FolderFormat
from mieds.baseline.seen_text import exchange_digests
from mieds.core.errors import MiedsError
from mieds.core.reading import file_digest, read_json
from mieds.core.writing import to_json
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import cardiology, ontology_from_data, ontology_to_data
from mieds.schemas.scores import Scores
from mieds.schemas.windows import Window

MANIFEST = "model.json"
EXTRACTOR_FOLDER = FolderFormat(
    "mieds extractor", 1, MANIFEST, "`mieds train-baseline` makes one; `lexicon` needs none."
)
_DIGESTS = "digests.json"


@dataclass(frozen=True)
class Model:
    name: str
    extractor: Extractor
    version: str  # a digest of its files or, before it is saved, of its training job
    window_size: int = 5
    calibration: Calibration = field(default_factory=Calibration)
    train_digests: frozenset[str] = frozenset()
    dev_digests: frozenset[str] = frozenset()
    training: dict[str, Any] = field(default_factory=dict)  # its options, sizes and dev scores

    @property
    def ontology(self) -> Ontology:
        return self.extractor.ontology

    def score(self, windows: Sequence[Window]) -> Scores:
        scores = self.extractor.score(windows)
        return replace(scores, probabilities=self.calibration.apply(scores.probabilities))


def job_digest(job: TrainingJob) -> str:
    """Changes with anything that would change the result of training."""
    embeddings = job.embeddings and file_digest(job.embeddings)
    settings = [__version__, job.name, job.seed, job.epochs, embeddings, job.encoder]
    data = [ontology_to_data(job.ontology), job.train, job.dev]
    return hashlib.sha256(orjson.dumps(settings + data, default=list)).hexdigest()[:12]


def fit(job: TrainingJob) -> Model:
    """Train in memory, without calibration."""
    return Model(
        job.name,
        extractor_module(job.name).train(job),
        job_digest(job),
        window_size=len(job.train[0].utterances) if job.train else Model.window_size,
        train_digests=exchange_digests(job.train),
        dev_digests=exchange_digests(job.dev),
    )


def save_model(model: Model, folder: str | Path) -> None:
    def write(partial: Path) -> None:
        model.extractor.save(partial)
        digests = {"train": sorted(model.train_digests), "dev": sorted(model.dev_digests)}
        (partial / _DIGESTS).write_bytes(to_json(digests))

    fields = {
        "model": model.name,
        "window_size": model.window_size,
        "calibration": model.calibration,
        "training": model.training,
        "ontology": ontology_to_data(model.ontology),
    }
    EXTRACTOR_FOLDER.save(Path(folder), fields, write)


def load_model(source: str | Path, ontology: Ontology | None = None) -> Model:
    """Open a model's folder. The name `lexicon` needs none: it looks up the synonyms of `ontology`."""
    folder = Path(source)
    if str(source) == "lexicon" and not folder.exists():
        return fit(TrainingJob("lexicon", ontology or cardiology(), []))
    manifest = EXTRACTOR_FOLDER.open(folder)
    own_ontology = ontology_from_data(manifest["ontology"], folder / MANIFEST)
    digests = read_json(folder / _DIGESTS)
    return Model(
        manifest["model"],
        extractor_module(manifest["model"]).load(folder, own_ontology),
        hashlib.sha256(to_json([manifest["files"], manifest["ontology"]])).hexdigest()[:12],
        manifest["window_size"],
        Calibration(**manifest["calibration"]),
        frozenset(digests["train"]),
        frozenset(digests["dev"]),
        manifest["training"],
    )


def shared_ontology(model: Ontology, data: Ontology, source: str | Path) -> Ontology:
    """The ontology that allows the labels of both, where one has grown from the other."""
    if data.covers(model):
        return data
    if model.covers(data):
        return model
    stranger = next(label for label in model.labels if label not in data.label_index)
    raise MiedsError(
        f"{source}: its ontology, {data.name}, is not the model's, {model.name}: it has no {stranger}. "
        "Use a model and a table that were made with the same ontology."
    )
