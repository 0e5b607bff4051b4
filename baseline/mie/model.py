"""The five extractors of Zhang et al. (ACL 2020): training them, using them, and their files."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mieds.baseline.evaluation.metrics import per_example
from mieds.baseline.extractor import Highlight, TrainingJob
from mieds.baseline.mie.batches import (
    CATEGORY,
    CHARACTER,
    UNKNOWN,
    WORD,
    Alphabet,
    Batch,
    Codes,
    known_characters,
    pack_windows,
    spelling,
)
from mieds.baseline.mie.encoder import Design
from mieds.baseline.mie.networks import Classifier, Mie, Network, PlainClassifier
from mieds.baseline.neural.fitting import (
    Plan,
    best_device,
    fast_dtype,
    fit_module,
    load_tensors,
    save_tensors,
    seeded,
)
from mieds.baseline.neural.skipgram import Vectors, load_vectors, train_vectors
from mieds.core.errors import MiedsError
from mieds.core.progress import track
from mieds.core.reading import check_version, read_json
from mieds.core.writing import to_json
from mieds.schemas.dialogue import Label, Utterance, Window, group_dialogues
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scores, to_matrix


@dataclass(frozen=True)
class Recipe:
    batch: int = 35
    run: int = 12  # neighbouring windows that stay together, since they share most of their utterances
    rate: float = 1e-3
    decoys: int | None = 8  # items scored beyond those that a batch labels or mentions; None for all
    window_decoys: int | None = 4  # of the batch's items, those that a window scores beyond its own
    # Text is blurred, so that a small corpus is not learned by heart. These are the shares of:
    blanked: float = 0.1  # characters that are read as unknown
    nameless: float = 0.3  # utterances whose items' words are read as unknown, since status cues are shared
    unmarked: float = 0.03  # utterances in which those words are not pointed out


AS_PUBLISHED = Recipe(run=1, decoys=None, window_decoys=None, blanked=0, nameless=0, unmarked=0)
_SORTED_TOGETHER = 60  # runs
_PUBLISHED_EPOCHS, _PUBLISHED_PATIENCE = 100, 10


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
    runs = [runs[number] for number in generator.permutation(len(runs))]
    if recipe.run > 1:
        # An LSTM takes as many steps as a batch's longest text has characters, so long texts go together.
        groups = (runs[start : start + _SORTED_TOGETHER] for start in range(0, len(runs), _SORTED_TOGETHER))
        runs = [run for group in groups for run in sorted(group, key=_longest_text)]
    order = [window for run in runs for window in run]
    count = math.ceil(len(order) / recipe.batch)
    cuts = [len(order) * step // count for step in range(count + 1)]
    return [
        Step(order[cuts[n] : cuts[n + 1]], int(generator.integers(2**63)))
        for n in generator.permutation(count)
    ]


def _longest_text(windows: Sequence[Window]) -> int:
    return max((len(text) for window in windows for text in window.utterances), default=0)


def step_loss(network: Network, alphabet: Alphabet, ontology: Ontology, recipe: Recipe, step: Step) -> Tensor:
    """Binary cross-entropy, summed over labels. Sampled ones are weighted to stand for those left out."""
    device, generator = network.prior.device, np.random.default_rng(step.seed)
    gold = to_matrix([window.labels for window in step.windows], ontology)
    item_of = network.item_of.cpu().numpy()
    named: dict[Utterance, NDArray[np.bool_]] = {}

    def blurred(utterance: Utterance) -> Codes:
        codes = alphabet.encode(utterance)
        named[utterance] = np.asarray(alphabet.word_names_item[codes[:, WORD:]].any((0, 1)))
        codes[1:][generator.random(len(codes) - 1) < recipe.blanked, CHARACTER] = UNKNOWN
        if generator.random() < recipe.nameless:
            codes[codes[:, WORD] > 0, CHARACTER] = UNKNOWN
        if generator.random() < recipe.unmarked:
            codes[:, CATEGORY:] = 0
        return codes

    batch = pack_windows(step.windows, blurred, network.joins_utterances, device)
    needed = np.logical_or.reduceat(gold, np.flatnonzero(np.diff(item_of, prepend=-1)), axis=1)  # [W, I]
    for own, window in zip(needed, step.windows, strict=True):
        for turn in window.turns:
            own |= named[turn]
    shares = item_weights(np.asarray(needed.any(0)), recipe.decoys, generator)
    weights, drawn = np.zeros(needed.shape), shares > 0
    weights[:, drawn] = [
        item_weights(own[drawn], recipe.window_decoys, generator) * shares[drawn] for own in needed
    ]
    labels = np.flatnonzero(weights.sum(0)[item_of])
    wanted = torch.as_tensor(weights > 0, device=device)
    logits = network(batch, torch.as_tensor(labels, device=device), fast_dtype(device), wanted).logits
    targets, weight = (torch.as_tensor(array[:, labels]).to(logits) for array in (gold, weights[:, item_of]))
    if not network.adapted:
        weight = weight / torch.bincount(network.category_of)[network.category_of]  # each category's mean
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
    learned = [weights for weights in network.parameters() if weights.requires_grad]
    return torch.optim.Adam(learned, recipe.rate, betas=(0.9, 0.98 if network.adapted else 0.999), fused=True)


def make_plan(job: TrainingJob, steps: int, stops_early: bool) -> Plan:
    """Limits count steps as well as epochs, since an epoch of a small corpus teaches little."""
    if job.as_published:
        most = job.epochs or _PUBLISHED_EPOCHS
        return Plan(most, _PUBLISHED_PATIENCE, job.seed, rate=lambda done: 0.1 ** (int(done) / most))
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
    if network.adapted:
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


SETTINGS_FILE = "network.json"
WEIGHTS_FILE = "network.safetensors"
FORMAT_VERSION = 2  # which added the networks as published
DEFAULT_THRESHOLD = 0.5
THRESHOLDS = (DEFAULT_THRESHOLD, 0.4, 0.6, 0.3, 0.2)  # the first wins a tie
# What one batch may hold when predicting, which bounds memory whatever the input's size.
MOST_CANDIDATE_SLOTS = 100_000
MOST_CHARACTERS = 6_000


@dataclass(frozen=True)
class PublishedModel:
    name: str
    ontology: Ontology
    alphabet: Alphabet
    design: Design
    network: Network
    threshold: float = DEFAULT_THRESHOLD

    def score(self, windows: Sequence[Window]) -> Scores:
        device, count = self.network.prior.device, len(self.ontology.labels)
        probabilities = np.empty((len(windows), count), np.float32)
        evidence = np.empty((len(windows), count), np.int16)
        labels = torch.arange(count, device=device)
        # A shortlist leaves about a vector per item, where otherwise there is one per label.
        shortlists = isinstance(self.network, Mie) and self.design.adapted
        batches = _batches(
            windows, len(self.ontology.items) if shortlists else count, self.network.joins_utterances
        )
        with torch.no_grad():
            for rows in track(list(batches), "Predicting"):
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
        if not self.design.adapted:
            return probabilities > 0.5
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
            parts = zip(
                weights.split(batch.lengths[0].tolist()), window.speakers, window.utterances, strict=True
            )
            # As published, the end of a long utterance is not read.
            shown = [
                (part[self.alphabet.lead(who) :].tolist() + [0.0] * len(text))[: len(text)]
                for part, who, text in parts
            ]
            highest = max((weight for part in shown for weight in part), default=0) or 1
            highlights.append(Highlight(title, [[weight / highest for weight in part] for part in shown]))
        return highlights

    def save(self, folder: Path) -> None:
        settings = {
            "version": 1 if self.design.adapted else FORMAT_VERSION,
            "name": self.name,
            "sizes": self.design,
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
    name: str, ontology: Ontology, characters: Sequence[str], design: Design, seed: int = 0
) -> PublishedModel:
    """An untrained model."""
    alphabet = Alphabet(characters, ontology, design.adapted)
    with seeded(seed):
        if name == "plain-classifier":
            network: Network = PlainClassifier(ontology, alphabet, design)
        else:
            family, aggregation = name.split("-")
            kind = {"classifier": Classifier, "mie": Mie}[family]
            network = kind(ontology, alphabet, design, multi=aggregation == "multi")
    return PublishedModel(name, ontology, alphabet, design, network.to(best_device()).eval())


def train(job: TrainingJob, design: Design | None = None, recipe: Recipe | None = None) -> PublishedModel:
    if all(window.labels is None for window in job.train):
        raise MiedsError(
            f"{job.name} needs labelled windows to learn from. Without any, use the model lexicon."
        )
    design = replace(design or Design(), adapted=not job.as_published)
    recipe = recipe or (AS_PUBLISHED if job.as_published else Recipe())
    turns = dict.fromkeys(turn for window in job.train for turn in window.turns)
    texts = list(dict.fromkeys(spelling(turn, design.adapted) for turn in turns))
    characters = known_characters(texts, job.ontology, design.adapted)
    vectors = _character_vectors(job, texts, characters, design.embedding)
    model = build(job.name, job.ontology, characters, replace(design, embedding=vectors.shape[1]), job.seed)
    model.network.embedding.start_from(torch.as_tensor(vectors))
    if not isinstance(model.network, Mie):
        recipe = replace(recipe, decoys=None, window_decoys=None)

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
            settings["name"], ontology, list(map(chr, settings["characters"])), Design(**settings["sizes"])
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


def _batches(windows: Sequence[Window], candidates: int, joined: bool) -> Iterator[slice]:
    start = slots = characters = 0
    for row, window in enumerate(windows):
        if slots * candidates > MOST_CANDIDATE_SLOTS or characters > MOST_CHARACTERS:
            yield slice(start, row)
            start, slots, characters = row, 0, 0
        read = () if joined or row == start else windows[row - 1].utterances
        slots += len(window.utterances)
        characters += sum(len(text) for text in window.utterances if text not in read)
    if windows:
        yield slice(start, len(windows))
