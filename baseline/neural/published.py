"""The five extractors of Zhang et al. (ACL 2020): training them, using them, and their files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from mieds.baseline.extractor import Highlight, TrainingJob
from mieds.baseline.light.phrases import fold
from mieds.baseline.neural.alphabet import Alphabet, known_characters
from mieds.baseline.neural.classifiers import Classifier, PlainClassifier
from mieds.baseline.neural.device import best_device, fast_dtype
from mieds.baseline.neural.fitting import seeded
from mieds.baseline.neural.mie import Mie
from mieds.baseline.neural.network import Network, Sizes
from mieds.baseline.neural.packing import Batch, pack_windows
from mieds.baseline.neural.skipgram import Vectors, load_vectors, train_vectors
from mieds.baseline.neural.training import Recipe, train_network
from mieds.baseline.neural.weights import load_tensors, save_tensors
from mieds.baseline.scoring import per_example
from mieds.core.errors import MiedsError
from mieds.core.progress import track
from mieds.core.reading import read_json
from mieds.core.writing import to_json
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import check_version
from mieds.schemas.scores import Scores, to_matrix
from mieds.schemas.windows import Label, Window

SETTINGS_FILE = "network.json"
WEIGHTS_FILE = "network.safetensors"
FORMAT_VERSION = 1
DEFAULT_THRESHOLD = 0.5
THRESHOLDS = (DEFAULT_THRESHOLD, 0.4, 0.6, 0.3, 0.2)  # the first wins a tie
# What one batch may hold when predicting, which bounds memory whatever the input's size.
MOST_CANDIDATE_SLOTS = 100_000
MOST_CHARACTERS = 12_000


@dataclass(frozen=True)
class PublishedModel:
    name: str
    ontology: Ontology
    alphabet: Alphabet
    sizes: Sizes
    network: Network
    threshold: float = DEFAULT_THRESHOLD

    def score(self, windows: Sequence[Window]) -> Scores:
        device, count = self.network.prior.device, len(self.ontology.labels)
        probabilities = np.empty((len(windows), count), np.float32)
        evidence = np.empty((len(windows), count), np.int16)
        labels = torch.arange(count, device=device)
        with torch.no_grad():
            for rows in track(list(_batches(windows, count)), "Predicting"):
                batch = self._pack(windows[rows])
                verdict = self.network(batch, labels, fast_dtype(device))
                probabilities[rows] = verdict.logits.sigmoid().cpu().numpy()
                padding = [[batch.slots.shape[1] - len(window.utterances)] for window in windows[rows]]
                evidence[rows] = verdict.winners.cpu().numpy() - padding
        return Scores(probabilities, self.choose(probabilities, self.threshold), evidence)

    def choose(self, probabilities: NDArray[np.float32], threshold: float) -> NDArray[np.bool_]:
        """The labels above one half, and the likeliest status of each item whose statuses sum to `threshold`.

        Where an item is plainly there and only its status is in doubt, a threshold on single labels would
        give no status or two that contradict each other.
        """
        item = self.network.item_of.cpu().numpy()
        starts = np.flatnonzero(np.diff(item, prepend=-1))
        present = np.add.reduceat(probabilities, starts, axis=1) > threshold
        chosen = probabilities > 0.5
        for number, statuses in enumerate(np.split(probabilities, starts[1:], axis=1)):
            rows = np.flatnonzero(present[:, number])
            chosen[rows, starts[number] + statuses[rows].argmax(axis=1)] = True
        return chosen

    def explain(self, window: Window, label: Label) -> list[Highlight]:
        """The attention over each utterance's characters, scaled so that a map's highest weight is 1."""
        batch = self._pack([window])
        with torch.no_grad():
            maps = self.network.heat_maps(batch, self.ontology.label_index[label])
        highlights = []
        for title, weights in maps.items():
            # Each utterance's first weight is that of the mark which starts it.
            shown = [part[1:].tolist() for part in weights.split(batch.lengths[0].tolist())]
            highest = max((weight for part in shown for weight in part), default=0) or 1
            highlights.append(Highlight(title, [[weight / highest for weight in part] for part in shown]))
        return highlights

    def save(self, folder: Path) -> None:
        settings = {
            "version": FORMAT_VERSION,
            "name": self.name,
            "sizes": self.sizes,
            "threshold": self.threshold,
            "characters": [ord(character) for character in self.alphabet.characters],
        }
        (folder / SETTINGS_FILE).write_bytes(to_json(settings))
        save_tensors(folder / WEIGHTS_FILE, self.network.state_dict())

    def _pack(self, windows: Sequence[Window]) -> Batch:
        return pack_windows(
            windows, self.alphabet.encode, self.network.joins_utterances, self.network.prior.device
        )


def build(
    name: str, ontology: Ontology, characters: Sequence[str], sizes: Sizes, seed: int = 0
) -> PublishedModel:
    """An untrained model."""
    alphabet = Alphabet(characters, ontology)
    with seeded(seed):
        if name == "plain-classifier":
            network: Network = PlainClassifier(ontology, alphabet, sizes)
        else:
            family, aggregation = name.split("-")
            kind = {"classifier": Classifier, "mie": Mie}[family]
            network = kind(ontology, alphabet, sizes, multi=aggregation == "multi")
    return PublishedModel(name, ontology, alphabet, sizes, network.to(best_device()).eval())


def train(job: TrainingJob, sizes: Sizes | None = None, recipe: Recipe | None = None) -> PublishedModel:
    if all(window.labels is None for window in job.train):
        raise MiedsError(
            f"{job.name} needs labelled windows to learn from. Without any, use the model lexicon."
        )
    sizes, recipe = sizes or Sizes(), recipe or Recipe()
    texts = list(dict.fromkeys(fold(text) for window in job.train for text in window.utterances))
    characters = known_characters(texts, job.ontology)
    vectors = _character_vectors(job, texts, characters, sizes.embedding)
    model = build(job.name, job.ontology, characters, replace(sizes, embedding=vectors.shape[1]), job.seed)
    model.network.embedding.start_from(torch.as_tensor(vectors))
    if not isinstance(model.network, Mie):
        recipe = replace(recipe, decoys=None)

    dev = [window for window in job.dev if window.labels is not None]
    gold = to_matrix([window.labels for window in dev], job.ontology)

    def dev_f1() -> NDArray[np.float64]:
        probabilities = model.score(dev).probabilities
        return np.array(
            [
                per_example(gold, model.choose(probabilities, threshold))[:, 2].mean()
                for threshold in THRESHOLDS
            ]
        )

    train_network(
        model.network, model.alphabet, job, recipe, (lambda: float(dev_f1().max())) if dev else None
    )
    return replace(model, threshold=THRESHOLDS[dev_f1().argmax()]) if dev else model


def load(folder: Path, ontology: Ontology) -> PublishedModel:
    path = folder / SETTINGS_FILE
    try:
        settings = read_json(path)
        check_version(settings["version"], FORMAT_VERSION, path)
        model = build(
            settings["name"], ontology, list(map(chr, settings["characters"])), Sizes(**settings["sizes"])
        )
        model.network.load_state_dict(load_tensors(folder / WEIGHTS_FILE))
        return replace(model, threshold=float(settings["threshold"]))
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise MiedsError(
            f"{path}: missing, damaged, or not a match for the model's weights and ontology. "
            "Copy the whole folder again, or train again."
        ) from error


def _character_vectors(
    job: TrainingJob, texts: Sequence[str], characters: Sequence[str], size: int
) -> Vectors:
    if job.embeddings:
        return load_vectors(job.embeddings, characters, job.seed)
    # A small corpus needs more passes before its vectors differ in more than one direction.
    passes = min(max(3, 1_000_000 // (sum(map(len, texts)) + 1)), 20)
    return train_vectors(texts, characters, size, job.seed, passes)


def _batches(windows: Sequence[Window], candidates: int) -> Iterator[slice]:
    start = slots = characters = 0
    for row, window in enumerate(windows):
        if slots * candidates > MOST_CANDIDATE_SLOTS or characters > MOST_CHARACTERS:
            yield slice(start, row)
            start, slots, characters = row, 0, 0
        slots += len(window.utterances)
        characters += sum(map(len, window.utterances))
    if windows:
        yield slice(start, len(windows))
