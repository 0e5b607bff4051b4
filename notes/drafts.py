"""Notes, the evidence behind them, and the interface that every writer stands behind."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from mieds.core.parallel import in_parallel
from mieds.schemas.dialogue import Dialogue
from mieds.text.clauses import is_chinese, join_clauses

# Each writer that can be trained, and its module.
WRITERS = {"faithful": "faithful.writer", "rules": "rules", "pointer-generator": "pointer.writer"}
DEFAULT_WRITER = "faithful"
OPTIMISERS = ("adam", "adadelta")
TRAIN, DEV = "train", "dev"

SPEECH_MODEL = "openai/whisper-small"

_DIALOGUES_AT_ONCE = 300
_WORTH_PROCESSES = 10_000  # utterances

T = TypeVar("T")
Note = Mapping[str, str]  # each section's text, in order

DRAFT_NOTICE = "Draft written by a program. A clinician must check it against the dialogue."


def in_chinese(dialogue: Dialogue) -> bool:
    return any(is_chinese(text) for _, text in dialogue.utterances)


class Span(NamedTuple):
    """Characters `start` to `end` of one of a dialogue's utterances."""

    utterance: int
    start: int
    end: int

    def quote(self, dialogue: Dialogue) -> str:
        return dialogue.utterances[self.utterance].text[self.start : self.end]


@dataclass(frozen=True)
class Statement:
    text: str
    evidence: tuple[Span, ...]
    words: tuple[Span, ...] = ()  # to mark on a page, where the evidence is whole utterances


@dataclass(frozen=True)
class Draft:
    dialogue: Dialogue
    sections: Mapping[str, Sequence[Statement]]
    seen: str = ""  # TRAIN or DEV, if the writer learned from this dialogue or was tuned on it
    digest: str = ""  # of the dialogue's text: see `mieds.dataset.identity`

    @property
    def note(self) -> dict[str, str]:
        chinese = in_chinese(self.dialogue)
        return {
            name: join_clauses([s.text for s in section], chinese) for name, section in self.sections.items()
        }


@dataclass(frozen=True)
class Example:
    """A dialogue and the notes that people wrote for it."""

    dialogue: Dialogue
    notes: tuple[Note, ...]


def section_names(examples: Sequence[Example]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for example in examples for note in example.notes for name in note))


@dataclass(frozen=True)
class NoteJob:
    train: Sequence[Example]
    dev: Sequence[Example] = ()  # for early stopping and the length of notes; may be empty
    seed: int = 0
    # The rest concerns the pointer-generator only.
    epochs: int | None = None
    keep_fillers: bool = False
    optimiser: str = "adam"
    as_published: bool = False
    checkpoint: Path | None = None


class Writer(Protocol):
    def write(self, dialogues: Sequence[Dialogue]) -> list[Draft]: ...


class TrainedWriter(Writer, Protocol):
    def save(self, folder: Path) -> None:
        """Write JSON and safetensors files into an existing folder."""
        ...


def in_parts(
    work: Callable[..., T],
    items: Sequence[Any],
    dialogues: Sequence[Dialogue],
    description: str,
    *more: object,
) -> Iterator[T]:
    """`work(part, *more)` for each part of the items. They are even, and the same on every machine."""
    count = 2 * -(-len(items) // (2 * _DIALOGUES_AT_ONCE)) if len(items) > _DIALOGUES_AT_ONCE else 1
    bounds = [len(items) * part // count for part in range(count + 1)]
    jobs = [(items[start:stop], *more) for start, stop in pairwise(bounds) if start < stop]
    return in_parallel(work, jobs, description, sum(len(d.utterances) for d in dialogues) > _WORTH_PROCESSES)
