"""The interface that every extractor stands behind, and the list of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast, runtime_checkable

import numpy as np

from mieds.core.errors import MiedsError, require_extra
from mieds.schemas.dialogue import PADDING, Dialogue, Label, Mention, Window, window_labels
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scorer, Scores
from mieds.text.mentions import Said
from mieds.text.transcript import Transcript

PUBLISHED = ("plain-classifier", "classifier-single", "classifier-multi", "mie-single", "mie-multi")
MODULES = {
    "lexicon": "lexicon",
    "quick": "quick.model",
    "bert": "bert.model",
    **dict.fromkeys(PUBLISHED, "mie.model"),
    "llm": "llm",
}
WITHOUT_LABELS = ("lexicon", "llm")  # these need no training, and so no folder
_UNMENTIONED = 0.001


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
    as_published: bool = False  # the paper's own network, with no departure


class Extractor(Scorer, Protocol):
    def save(self, folder: Path) -> None:
        """Write JSON and safetensors files into an existing folder. `model.json` is taken."""
        ...


def scores_of_mentions(
    transcript: Transcript, shown: list[tuple[Mention, ...]], ontology: Ontology, given: float, others: float
) -> Scores:
    """The scores of a model that only marks each window's mentions, and has no probabilities of its own.

    A label that they give has the probability `given`. A mentioned item's statuses share `others`.
    """
    shape, columns = (len(shown), len(ontology.labels)), dict[tuple[str, str], list[int]]()
    for label, column in ontology.label_index.items():
        columns.setdefault(label[:2], []).append(column)
    probabilities, chosen = np.full(shape, _UNMENTIONED, np.float32), np.zeros(shape, np.bool_)
    newest, lasts = transcript.size - 1, transcript.depth[transcript.end - 1].tolist()
    evidence = np.repeat(newest.astype(np.int16)[:, None], shape[1], axis=1)
    for row, (mentions, last) in enumerate(zip(shown, lasts, strict=True)):
        places = {m.label: newest[row] - last + m.utterance for m in mentions}
        for label, place in places.items():
            own = columns[label[:2]]
            probabilities[row, own], evidence[row, own] = others / len(own), place
        for label in window_labels(mentions, last, ontology):
            cell = row, ontology.label_index[label]
            probabilities[cell], chosen[cell] = given, True
            evidence[cell] = places.get(label, evidence[cell])
    return Scores(probabilities, chosen, evidence, lambda: shown)


@dataclass(frozen=True)
class Highlight:
    """How much each character of each of a window's utterances counts, from 0 to 1."""

    title: str
    weights: Sequence[Sequence[float]]


def highlight_spans(title: str, window: Window, spans: Iterable[tuple[int, int, int, float]]) -> Highlight:
    """Each span is one of the window's turns, a start, an end and a weight."""
    weights, padding = [[0.0] * len(text) for text in window.utterances], window.speakers.count(PADDING)
    for turn, start, end, weight in spans:
        weights[padding + turn][start:end] = [weight] * (end - start)
    return Highlight(title, weights)


def highlight_cues(window: Window, transcript: Transcript, terms: Iterable[Said]) -> Highlight:
    """The cues that the reader went by, for terms of a transcript that holds only this window."""
    spans = [
        (turn, cue.start, cue.end, 1.0)
        for said in terms
        for turn, reading in ((said.turn, said.reading), (int(transcript.reply[said.turn]), said.answer))
        for cue in (reading.cues if reading else ())
        if cue.rule.sets or cue.rule.who or turn != said.turn
    ]
    return highlight_spans("Cues for the status", window, spans)


@runtime_checkable
class Explainable(Protocol):
    def explain(self, window: Window, label: Label) -> list[Highlight]: ...


@runtime_checkable
class SpanReader(Protocol):
    def read_spans(self, dialogues: Sequence[Dialogue]) -> list[tuple[Mention, ...]]:
        """Each dialogue's own mentions, in their order, with the model's status in place of theirs."""
        ...


class ExtractorModule(Protocol):
    def train(self, job: TrainingJob) -> Extractor: ...

    def load(self, folder: Path, ontology: Ontology) -> Extractor: ...


def extractor_module(name: str) -> ExtractorModule:
    if name not in MODULES:
        raise MiedsError(f"There is no model called {name}. Choose from {', '.join(MODULES)}.")
    if name == "bert":
        require_extra("bert", "torch", "transformers")
    elif name == "llm":
        require_extra("llm", "openai")
    elif name in PUBLISHED:
        require_extra("torch", "torch", "gensim")
    return cast(ExtractorModule, import_module(f"mieds.baseline.{MODULES[name]}"))
