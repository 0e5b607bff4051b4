"""Training a note writer, and its folder on disk."""

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from mieds import __version__
from mieds.baseline.model_folder import FolderFormat, checkpoint_folder
from mieds.core.errors import MiedsError, require_extra
from mieds.core.progress import log
from mieds.core.reading import read_json
from mieds.core.writing import json_digest, to_json
from mieds.dataset.identity import identities
from mieds.notes.corpus import read_examples
from mieds.notes.drafts import (
    DEFAULT_WRITER,
    DEV,
    TRAIN,
    WRITERS,
    Example,
    NoteJob,
    TrainedWriter,
    in_chinese,
    section_names,
)
from mieds.notes.rouge import joined, mean_rouge
from mieds.schemas.parquet import Usual, destination

NOTE_MODEL = FolderFormat(
    "mieds note writer",
    3,
    "note-model.json",
    "`mieds train-notes` makes one; an extractor's folder or `lexicon` will also do.",
)
_DIGESTS = "digests.json"


class WriterModule(Protocol):
    def train(self, job: NoteJob) -> TrainedWriter: ...

    def load(self, folder: Path) -> TrainedWriter: ...


@dataclass(frozen=True)
class NoteModel:
    """A trained writer, and what it learned from."""

    name: str
    writer: TrainedWriter
    chinese: bool
    seen: Mapping[str, str]  # TRAIN or DEV, by the digest of a dialogue's text

    def save(self, folder: Path) -> None:
        self.writer.save(folder)
        (folder / _DIGESTS).write_bytes(to_json(self.seen))


@dataclass(frozen=True)
class NoteTraining:
    model: str
    seed: int
    sections: Sequence[str]
    chinese: bool
    train_dialogues: int
    dev_dialogues: int
    seconds: float
    dev_rouge: dict[str, float] | None  # a little hopeful, since dev also stops training or sets the length
    _trained: NoteModel = field(repr=False, compare=False)

    @property
    def trained(self) -> NoteModel:
        return self._trained

    @property
    def writer(self) -> TrainedWriter:
        return self._trained.writer


def writer_module(name: str) -> WriterModule:
    if name not in WRITERS:
        raise MiedsError(f"There is no note writer called {name}. Choose from {', '.join(WRITERS)}.")
    if name == "pointer-generator":
        require_extra("torch", "torch", "gensim")
    return cast(WriterModule, import_module(f"mieds.notes.{WRITERS[name]}"))


def open_writer(source: str | Path | NoteModel | NoteTraining) -> NoteModel:
    """Open a folder from `train_notes`. What that function returned is taken as it is."""
    if not isinstance(source, str | Path):
        return source.trained if isinstance(source, NoteTraining) else source
    folder = Path(source)
    manifest = NOTE_MODEL.open(folder)
    seen = read_json(folder / _DIGESTS) if _DIGESTS in manifest["files"] else {}
    return NoteModel(
        manifest["model"], writer_module(manifest["model"]).load(folder), manifest["chinese"], seen
    )


def train_notes(
    train: str | Path | Sequence[Example],
    dev: str | Path | Sequence[Example] | None = None,
    output: str | Path | None = Usual("note-model"),
    model: str = DEFAULT_WRITER,
    *,
    epochs: int | None = None,
    keep_fillers: bool = False,
    optimiser: str = "adam",
    as_published: bool = False,
    seed: int = 0,
) -> NoteTraining:
    """Train a writer on dialogues with notes, and save its folder.

    `dev` stops training early, or sets how much a note says. `epochs`, `keep_fillers`, `optimiser` and
    `as_published` are the pointer-generator's, which goes on from its last finished epoch after an interrupt.
    """
    output = destination(output, train)
    if model == "record":
        raise MiedsError("`record` needs no notes to learn from. Run: mieds write-notes EXTRACTOR INPUT")
    if model != "pointer-generator" and (epochs or keep_fillers or as_published or optimiser != "adam"):
        raise MiedsError(
            f"{model} takes no --epochs, --keep-fillers, --optimiser or --as-published. "
            "Leave them out, or use --model pointer-generator."
        )
    optimiser = "adadelta" if as_published else optimiser
    module = writer_module(model)
    if output:
        NOTE_MODEL.check_output(output)
    job = NoteJob(
        _usable(train), _usable(dev) if dev else [], seed, epochs, keep_fillers, optimiser, as_published
    )
    seen, dev_texts = (identities([example.dialogue for example in part]) for part in (job.train, job.dev))
    repeated = set(seen) & set(dev_texts)
    unseen = [example for example, text in zip(job.dev, dev_texts, strict=True) if text not in repeated]
    if len(unseen) < len(job.dev):
        log.info(f"Left out {len(job.dev) - len(unseen):,} dev dialogues that are also in the training set.")
    job, started = replace(job, dev=unseen), time.perf_counter()
    digest = json_digest([__version__, [model, job]])[:12]
    with checkpoint_folder(output, digest) if output else nullcontext() as checkpoint:
        writer = module.train(replace(job, checkpoint=checkpoint))
        seconds, sections = time.perf_counter() - started, section_names(job.train)
        chinese = 2 * sum(in_chinese(example.dialogue) for example in job.train) > len(job.train)
        sizes = len(job.train), len(job.dev)
        scores = mean_rouge(writer.write([e.dialogue for e in job.dev]), job.dev) if job.dev else None
        trained = NoteModel(
            model, writer, chinese, dict.fromkeys(dev_texts, DEV) | dict.fromkeys(seen, TRAIN)
        )
        training = NoteTraining(model, seed, sections, chinese, *sizes, seconds, scores, trained)
        options = {
            "epochs": epochs,
            "keep_fillers": keep_fillers,
            "optimiser": optimiser,
            "as_published": as_published,
        }
        if output:
            figures = {key: value for key, value in vars(training).items() if key != "_trained"}
            NOTE_MODEL.save(output, figures | options, trained.save)
    return training


def _usable(source: str | Path | Sequence[Example]) -> list[Example]:
    examples = read_examples(source) if isinstance(source, str | Path) else source
    usable = [e for e in examples if e.dialogue.utterances and any(map(joined, e.notes))]
    if not usable:
        place = f"{source}: " if isinstance(source, str | Path) else ""
        raise MiedsError(
            f"{place}no dialogue has both messages and a note with text. Add `messages` or a `dialogue` "
            "column, and fill in the notes."
        )
    if len(usable) < len(examples):
        log.info(f"Left out {len(examples) - len(usable):,} dialogues whose messages or notes are empty.")
    return usable
