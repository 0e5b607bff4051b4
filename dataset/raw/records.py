"""What every reader yields: dialogues as they stand in a file, before any check."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa

from mieds.core.errors import MiedsError
from mieds.dataset.raw.options import RawOptions
from mieds.dataset.raw.speakers import Speakers
from mieds.dataset.raw.tally import Examples, Tally

BATCH_MESSAGES = 100_000
BATCH_CHARACTERS = 8_000_000


class Record(NamedTuple):
    """One dialogue. `lines` and `orders` have an entry for each message, where the format gives them."""

    id: str | None
    line: int
    speakers: Sequence[str]
    texts: Sequence[str]
    orders: Sequence[str] = ()
    lines: Sequence[int] = ()


@dataclass(frozen=True)
class Broken:
    file: Path
    line: int
    problem: str  # the cause and the way out
    record: Any


def refuse(broken: Broken) -> NoReturn:
    raise MiedsError(
        f"{broken.file}, line {broken.line}: {broken.problem}. "
        "To set such records aside instead, run `mieds segment` with --skip-broken."
    )


@dataclass
class Run:
    """What the readers and later stages of one run share."""

    options: RawOptions
    examples: Examples = field(default_factory=Examples)
    on_broken: Callable[[Broken], None] = refuse
    tally: Tally = field(default_factory=Tally)

    def __post_init__(self) -> None:
        self.speakers = Speakers(self.options.speakers)

    def reject(self, path: Path, line: int, problem: str, record: Any) -> None:
        self.on_broken(Broken(path, line, problem, record))
        self.tally.skipped += 1

    def leave_out(self, what: str, text: str) -> None:
        self.tally.left_out[what] += 1
        self.examples.add(f"left out: {what}", "", text, "")


@dataclass(frozen=True)
class Batch:
    """Whole dialogues, each with its file and id."""

    paths: list[Path]
    ids: list[str]
    messages: pa.Table  # dialogue (a position in `ids`, ascending), line, speaker, text, order


def default_id(path: Path, position: int) -> str:
    return f"{file_stem(path)}-{position}"


def file_stem(path: Path) -> str:
    return path.name.removesuffix(".gz").rsplit(".", 1)[0]


def text_array(texts: Sequence[str]) -> pa.Array:
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:
        # JSON can hold half an emoji, where a message was cut short. UTF-8 cannot.
        return pa.array([t.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for t in texts])


def batch_records(records: Iterable[Record | None], path: Path, first: int = 0) -> Iterator[Batch]:
    """Gather a file's records. None stands for a broken one, so that skipping it changes no other id."""
    held: list[Record] = []
    ids: list[str] = []
    messages = characters = 0
    for position, record in enumerate(records, first):
        if record is None:
            continue
        held.append(record)
        ids.append(record.id or default_id(path, position))
        messages += len(record.texts) + 1
        characters += len("".join(record.texts))
        if messages >= BATCH_MESSAGES or characters >= BATCH_CHARACTERS:
            yield _batch(held, ids, path)
            held, ids, messages, characters = [], [], 0, 0
    if held:
        yield _batch(held, ids, path)


def _batch(records: list[Record], ids: list[str], path: Path) -> Batch:
    def flat(lists: Iterable[Sequence[Any]]) -> list[Any]:
        return list(chain.from_iterable(lists))

    counts = [len(record.texts) for record in records]
    lines, orders = np.repeat([record.line for record in records], counts), pa.repeat("", sum(counts))
    if any(record.lines for record in records):
        lines = np.array(flat(r.lines or [r.line] * len(r.texts) for r in records))
    if any(record.orders for record in records):
        orders = text_array(flat(r.orders or [""] * len(r.texts) for r in records))
    columns = {
        "dialogue": pa.array(np.repeat(np.arange(len(records)), counts), pa.int64()),
        "line": pa.array(lines, pa.int64()),
        "speaker": text_array(flat(record.speakers for record in records)),
        "text": text_array(flat(record.texts for record in records)),
        "order": orders,
    }
    return Batch([path] * len(ids), ids, pa.table(columns))


def merge_small(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Put small files together, since each batch has a fixed cost."""
    paths: list[Path] = []
    ids: list[str] = []
    parts: list[pa.Table] = []
    messages = size = 0
    for batch in batches:
        parts.append(batch.messages.set_column(0, "dialogue", [batch.messages[0].to_numpy() + len(ids)]))
        paths += batch.paths
        ids += batch.ids
        messages += len(batch.messages)
        size += batch.messages.nbytes
        if messages >= BATCH_MESSAGES or size >= 2 * BATCH_CHARACTERS:
            yield Batch(paths, ids, pa.concat_tables(parts))
            paths, ids, parts, messages, size = [], [], [], 0, 0
    if ids:
        yield Batch(paths, ids, pa.concat_tables(parts))
