"""A trained extractor with its calibration and what it learned from, and its folder on disk."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from mieds import __version__
from mieds.baseline.evaluation.metrics import Matrix
from mieds.baseline.extractor import Extractor, TrainingJob, extractor_module
from mieds.baseline.model_folder import FolderFormat
from mieds.baseline.seen_text import exchange_digests
from mieds.core.errors import MiedsError
from mieds.core.reading import file_digest, read_json
from mieds.core.writing import to_json
from mieds.schemas.dialogue import Window
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import cardiology, ontology_from_data, ontology_to_data
from mieds.schemas.scores import Scores

# Nearly all candidates are hopeless. They would swamp the fit, and rescaling them changes nothing of use.
_HOPELESS = 1e-3
# A pull towards "no change", worth a few dozen labels, for small dev splits whose windows overlap.
_PRIOR_WEIGHT = 5.0


@dataclass(frozen=True)
class Calibration:
    slope: float = 1.0
    intercept: float = 0.0

    def apply(self, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
        if self == Calibration():
            return probabilities
        calibrated = probabilities.copy()
        hopeful = probabilities > _HOPELESS
        calibrated[hopeful] = 1 / (1 + np.exp(-self.slope * _logit(probabilities[hopeful]) - self.intercept))
        return calibrated


def fit_calibration(probabilities: NDArray[np.float32], chosen: Matrix, gold: Matrix) -> Calibration:
    from scipy.optimize import minimize

    fitted = chosen | (probabilities > 0.1)
    logits, truth = _logit(probabilities[fitted]), gold[fitted]

    def loss(parameters: NDArray[np.float64]) -> float:
        slope, intercept = parameters
        scaled = slope * logits + intercept
        prior = _PRIOR_WEIGHT * ((slope - 1) ** 2 + intercept**2)
        return float((np.logaddexp(0, scaled) - truth * scaled).sum() + prior)

    return Calibration(*map(float, minimize(loss, [1.0, 0.0], bounds=[(0.05, 5), (-5, 5)]).x))


def calibration_error(probabilities: NDArray[np.float64], right: Matrix) -> float | None:
    """The mean gap between stated probability and the share that is right, over ten equal-width bins."""
    if not len(probabilities):
        return None
    bins = np.minimum(probabilities * 10, 9).astype(np.intp)
    return float(np.abs(np.bincount(bins, weights=probabilities - right)).sum() / len(probabilities))


def _logit(probabilities: NDArray[np.float32]) -> NDArray[np.float64]:
    clipped = probabilities.astype(np.float64).clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(clipped / (1 - clipped)))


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
