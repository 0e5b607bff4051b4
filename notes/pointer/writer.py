"""Training the pointer-generator, and writing notes with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mieds.baseline.neural.fitting import Plan, best_device, fit_module, load_tensors, save_tensors, seeded
from mieds.baseline.neural.skipgram import train_vectors
from mieds.core.progress import track
from mieds.core.reading import read_json
from mieds.core.writing import write_json
from mieds.notes.drafts import Draft, Example, NoteJob, section_names
from mieds.notes.pointer.network import (
    EMBEDDING_SIZE,
    PointerGenerator,
    PublishedPointerGenerator,
    beam_search,
)
from mieds.notes.pointer.vocabulary import (
    PAD,
    PASSAGE_STEPS,
    START,
    Source,
    Vocabulary,
    build_vocabulary,
    read_source,
    read_target,
)
from mieds.notes.rules import learn_clinical_words
from mieds.schemas.dialogue import Dialogue

BATCH_SIZE = 30
EPOCHS = 20


class _Pair(NamedTuple):
    source: Source
    targets: list[list[str]]


@dataclass(frozen=True)
class PointerWriter:
    network: PointerGenerator
    vocabulary: Vocabulary
    rates: Mapping[str, float]
    keep_fillers: bool

    def write(self, dialogues: Sequence[Dialogue]) -> list[Draft]:
        drafts = []
        for start in track(range(0, len(dialogues), BATCH_SIZE), "Writing"):
            batch = dialogues[start : start + BATCH_SIZE]
            sources = [
                read_source(dialogue, self.rates, self.keep_fillers, self.network.published)
                for dialogue in batch
            ]
            found = beam_search(self.network, *self._numbered(sources))
            drafts += [
                self.vocabulary.draft(source, *best) for source, best in zip(sources, found, strict=True)
            ]
        return drafts

    def save(self, folder: Path) -> None:
        save_tensors(folder / "network.safetensors", self.network.state_dict())
        settings = {"vocabulary": self.vocabulary, "rates": self.rates, "keep_fillers": self.keep_fillers}
        write_json(folder / "words.json", settings | {"as_published": self.network.published}, indent=False)

    def _padded(self, rows: Sequence[list[int]], multiple: int = 1) -> Tensor:
        width = -(-max(map(len, rows)) // multiple) * multiple
        device = self.network.output.weight.device
        return torch.tensor([row + [PAD] * (width - len(row)) for row in rows], device=device)

    def _numbered(self, sources: Sequence[Source]) -> tuple[Tensor, Tensor]:
        return (
            self._padded([self.vocabulary.inputs(s.words) for s in sources], PASSAGE_STEPS),
            self._padded([self.vocabulary.outputs(s.words, s) for s in sources], PASSAGE_STEPS),
        )

    def loss(self, batch: Sequence[_Pair]) -> Tensor:
        """The mean negative log chance of the notes' words. A dialogue's notes share its encoding."""
        source, copies = self._numbered([pair.source for pair in batch])
        notes = max(len(pair.targets) for pair in batch)
        rows = [(t, p.source) for p in batch for t in p.targets + [[]] * (notes - len(p.targets))]
        previous = self._padded([[START, *self.vocabulary.inputs(target[:-1])] for target, _ in rows])
        wanted = self._padded([self.vocabulary.outputs(*row) for row in rows]).view(len(batch), notes, -1, 1)
        generate, copy, _ = self.network.decode(self.network.encode(source), previous.view(wanted.shape[:3]))
        can_generate = wanted < self.vocabulary.generated
        in_source = copies[:, None, None] == wanted
        if self.network.published:  # a hard switch is taught its side: to copy whatever can be copied
            can_generate &= ~in_source.any(-1, keepdim=True)
        chance = generate.gather(-1, wanted * can_generate) * can_generate + (copy * in_source).sum(
            -1, keepdim=True
        )
        return -(chance[wanted != PAD] + 1e-9).log().mean()


def _batches(pairs: Sequence[_Pair], generator: np.random.Generator) -> list[Sequence[_Pair]]:
    """Batches of notes of about one length, in random order. The noise varies them between epochs."""
    lengths = np.array([max(map(len, pair.targets)) for pair in pairs]) * generator.uniform(
        1, 1.3, len(pairs)
    )
    ordered = [pairs[position] for position in np.argsort(lengths)]
    return [
        ordered[start : start + BATCH_SIZE]
        for start in generator.permutation(range(0, len(pairs), BATCH_SIZE))
    ]


def _start_from_word2vec(writer: PointerWriter, pairs: Sequence[_Pair], seed: int) -> None:
    texts = [[w.lower() for w in text] for pair in pairs for text in (pair.source.words, *pair.targets)]
    vectors = train_vectors(texts, writer.vocabulary.words, EMBEDDING_SIZE, seed)
    if not writer.network.published:
        # Skip-gram vectors of a small corpus share one large component, which would drown their differences.
        vectors -= vectors.mean(0)
        vectors *= 0.5 / vectors.std()
    vectors[PAD] = 0
    writer.network.embedding.weight.data.copy_(torch.from_numpy(vectors))


def _network(vocabulary: Vocabulary, published: bool) -> PointerGenerator:
    return (PublishedPointerGenerator if published else PointerGenerator)(
        len(vocabulary.words), vocabulary.generated
    )


def train(job: NoteJob) -> PointerWriter:
    sections = section_names(job.train)
    published = job.as_published
    rates = {} if published else {word: found.rate for word, found in learn_clinical_words(job.train).items()}

    def read(example: Example) -> _Pair:
        targets = [read_target(note, sections, published) for note in example.notes]
        return _Pair(read_source(example.dialogue, rates, job.keep_fillers, published), targets)

    pairs = list(map(read, job.train))
    dev = _batches(list(map(read, job.dev)), np.random.default_rng(0))
    vocabulary = build_vocabulary(
        [p.source for p in pairs], [t for p in pairs for t in p.targets], sections, published
    )
    with seeded(job.seed):
        network = _network(vocabulary, published).to(best_device())
    writer = PointerWriter(network, vocabulary, rates, job.keep_fillers)
    _start_from_word2vec(writer, pairs, job.seed)
    epochs = job.epochs or EPOCHS
    if job.optimiser == "adadelta":
        optimiser: torch.optim.Optimizer = torch.optim.Adadelta(
            network.parameters(), 0.001 if published else 1.0
        )
        plan = Plan(epochs, seed=job.seed, clip=2.0)
    else:
        optimiser = torch.optim.Adam(network.parameters(), 3e-3, betas=(0.9, 0.98), fused=True)
        plan = Plan(
            epochs, seed=job.seed, clip=2.0, rate=lambda done: min(3 * done, 1, 2 - 2 * done / epochs)
        )

    def dev_score() -> float:
        return -sum(writer.loss(batch).item() for batch in dev) / len(dev)

    fit_module(
        network,
        optimiser,
        lambda generator: _batches(pairs, generator),
        writer.loss,
        dev_score if dev else None,
        plan,
        job.checkpoint,
    )
    return writer


def load(folder: Path) -> PointerWriter:
    settings = read_json(folder / "words.json")
    vocabulary = Vocabulary(**settings["vocabulary"])
    network = _network(vocabulary, settings.get("as_published", False))
    network.load_state_dict(load_tensors(folder / "network.safetensors"))
    return PointerWriter(
        network.to(best_device()).eval(), vocabulary, settings["rates"], settings["keep_fillers"]
    )
