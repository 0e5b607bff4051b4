"""The interface that every extractor stands behind, and the list of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast, runtime_checkable

from mieds.core.errors import MiedsError, require_extra
from mieds.schemas.dialogue import Label, Window
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scorer

PUBLISHED = ("plain-classifier", "classifier-single", "classifier-multi", "mie-single", "mie-multi")
MODULES = {
    "lexicon": "lexicon",
    "quick": "quick.model",
    "bert": "bert.model",
    **dict.fromkeys(PUBLISHED, "mie.model"),
}


@dataclass(frozen=True)
class TrainingJob:
    """Windows are in dialogue order. Those whose labels are None are context only: never learn from them."""

    name: str
    ontology: Ontology
    train: Sequence[Window]
    dev: Sequence[Window] = ()  # for stopping and thresholds, never for weights; may be empty
    seed: int = 0
    epochs: int | None = None  # the most to run; None leaves it to the model
    embeddings: Path | None = None  # a word2vec file, for the published models
    encoder: str | None = None  # a Hugging Face name or folder, for `bert`
    checkpoint: Path | None = None  # a folder, made for this very job, to save progress in and resume from


class Extractor(Scorer, Protocol):
    def save(self, folder: Path) -> None:
        """Write JSON and safetensors files into an existing folder. `model.json` is taken."""
        ...


@dataclass(frozen=True)
class Highlight:
    """How much each character of each of a window's utterances counts, from 0 to 1."""

    title: str
    weights: Sequence[Sequence[float]]


@runtime_checkable
class Explainable(Protocol):
    def explain(self, window: Window, label: Label) -> list[Highlight]: ...


class ExtractorModule(Protocol):
    def train(self, job: TrainingJob) -> Extractor: ...

    def load(self, folder: Path, ontology: Ontology) -> Extractor: ...


def extractor_module(name: str) -> ExtractorModule:
    if name not in MODULES:
        raise MiedsError(f"There is no model called {name}. Choose from {', '.join(MODULES)}.")
    if name == "bert":
        require_extra("bert", "torch", "transformers")
    elif name in PUBLISHED:
        require_extra("torch", "torch", "gensim")
    return cast(ExtractorModule, import_module(f"mieds.baseline.{MODULES[name]}"))
