"""What all readers share: a run's options, the records that they yield, and the tally of what was read."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa

from mieds.core.console import counted
from mieds.core.errors import MiedsError
from mieds.core.reading import parse_yaml
from mieds.core.tables import ALSO
from mieds.dataset.readers.speakers import Speakers

_MOST_NAMED = 20
_FIELDS_FILE = Path(__file__).with_name("fields.yaml")
# The headers and keys under which people keep each field, best first, in any case and spacing.
FIELD_NAMES: dict[str, tuple[str, ...]] = {
    name: tuple(" ".join(lines).split())
    for name, lines in parse_yaml(_FIELDS_FILE.read_text("utf-8"), _FIELDS_FILE).items()
}
CARRIED = ALSO  # before the name of a carried column
PERSON = CARRIED + "#person"  # the patient's name, which is carried only so that it can be masked


@dataclass(frozen=True)
class RawOptions:
    join: bool = True
    clean: bool = True
    mask: bool = True
    rules: str | Path | None = None  # a file of further cleaning rules
    speakers: Mapping[str, str] = field(default_factory=dict)  # 护士 -> patient, doctor, drop or text
    columns: Mapping[str, str] = field(default_factory=dict)  # id, speaker, text or order -> its header
    carry: Sequence[str] = ()  # further headers or keys, whose values go to the records of `predict`
    usual_columns: Mapping[str, str] = field(default_factory=dict)  # like `columns`, for files that they fit

    def __post_init__(self) -> None:
        given = [self.carry] if isinstance(self.carry, str) else self.carry
        headers = (header.strip() for some in given for header in re.split("[,，、]", some))
        object.__setattr__(self, "carry", tuple(dict.fromkeys(filter(None, headers))))

    def names_of(self, name: str) -> tuple[str, ...]:
        """The headers or keys that may hold a field, best first."""
        option = "text" if name == "transcript" else name
        if option in self.columns:
            return () if self.columns[option] == "none" else (self.columns[option],)
        if (usual := self.usual_columns.get(option)) == "none":
            return () if name == "order" else FIELD_NAMES[name]
        return (usual, *FIELD_NAMES[name]) if usual else FIELD_NAMES[name]

    @property
    def carried_columns(self) -> dict[str, tuple[str, ...]]:
        """Each one's name in a batch, and the headers or keys that may hold it."""
        return {CARRIED + header: (header,) for header in self.carry} | {PERSON: FIELD_NAMES["person"]}

    @property
    def may_lack_ids(self) -> bool:
        """Whether a file with no column of dialogue ids is known to be one dialogue."""
        return "none" in (self.columns.get("id"), self.usual_columns.get("id"))


DEFAULTS = RawOptions()


@dataclass(frozen=True)
class Change:
    what: str
    dialogue_id: str
    before: str
    after: str


@dataclass
class Tally:
    files: int = 0
    dialogues_read: int = 0
    messages_read: int = 0
    dialogues: int = 0
    utterances: int = 0
    windows: int = 0
    joined: int = 0  # messages that went on the end of the one before
    reordered: int = 0  # dialogues that a time or sequence put in another order
    renamed: int = 0  # dialogues whose id was taken
    personal_ids: int = 0  # dialogues whose id was a name, a phone number or the like
    known: int = 0  # dialogues that the folder had met, and that keep their ids
    gone: int = 0  # dialogues that the table held before, and that the files no longer do
    labels_dropped: bool = False  # the files hold spans
    columns_left_out: list[str] = field(default_factory=list)
    skipped: int = 0  # broken records
    left_out: Counter[str] = field(default_factory=Counter)  # what is not a message, or holds none
    dropped: Counter[str] = field(default_factory=Counter)  # whole messages, by rule
    trimmed: Counter[str] = field(default_factory=Counter)  # messages that lost a part, by rule
    masked: Counter[str] = field(default_factory=Counter)  # personal details, by kind

    def summary(self) -> str:
        """A line for each thing that happened."""
        lines = [
            f"Read {counted(self.messages_read, 'message')} in {counted(self.dialogues_read, 'dialogue')} "
            f"from {counted(self.files, 'file')}."
        ]
        for verb, counts in (
            ("Left out", self.left_out),
            ("Dropped messages", self.dropped),
            ("Trimmed messages", self.trimmed),
            ("Masked", self.masked),
        ):
            if counts:
                lines.append(f"{verb}: {', '.join(f'{what} {n:,}' for what, n in counts.most_common())}.")
        for count, noun, sentence in (
            (self.joined, "message", "Joined {} to the same speaker's previous one."),
            (self.reordered, "dialogue", "Sorted the messages of {} by time or sequence."),
            (self.known, "dialogue", "Kept the ids of {} that this folder already knew."),
            (self.gone, "dialogue", "No longer in the table: {}, whose ids stay reserved."),
            (self.renamed, "id", "Put letters after {} already in use."),
            (self.personal_ids, "id", "Replaced {} that held a name or number."),
            (self.skipped, "broken record", "Skipped {}."),
        ):
            if count:
                lines.append(sentence.format(counted(count, noun)))
        if self.columns_left_out:
            names = self.columns_left_out[:_MOST_NAMED]
            lines.append(
                f"Left out columns: {', '.join(names)}. To keep some for the records: --carry {names[0]}"
            )
        if self.labels_dropped:
            lines.append("The files' labels were dropped. To keep them, use `mieds import-spans`.")
        return "\n".join(lines)


@dataclass
class Examples:
    """The first few changes of each kind, for a preview. They hold unmasked text and are never stored."""

    per_kind: int = 0
    changes: dict[str, list[Change]] = field(default_factory=dict)

    def room(self, what: str) -> int:
        return self.per_kind - len(self.changes.get(what, ()))

    def add(self, what: str, dialogue_id: str, before: str, after: str) -> None:
        if self.room(what) and all(before != shown.before for shown in self.changes.get(what, ())):
            self.changes.setdefault(what, []).append(Change(what, dialogue_id, before, after))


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
    carried: Mapping[str, str] = {}  # by the names of `RawOptions.carried_columns`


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
    whole_files: set[Path] = field(default_factory=set)  # known to be one dialogue each
    on_broken: Callable[[Broken], None] = refuse
    tally: Tally = field(default_factory=Tally)

    def __post_init__(self) -> None:
        self.speakers = Speakers(self.options.speakers)
        self.carried_found: set[str] = set()

    def reject(self, path: Path, line: int, problem: str, record: Any) -> None:
        self.on_broken(Broken(path, line, problem, record))
        self.tally.skipped += 1

    def show_broken(self, broken: Broken) -> None:
        self.examples.add("skipped", f"{broken.file}, line {broken.line}", broken.problem, "")

    def check_carried(self) -> None:
        if missing := [header for header in self.options.carry if header not in self.carried_found]:
            raise MiedsError(
                f"--carry {missing[0]}: no file has values under such a column or key. "
                f"Those left out are: {', '.join(self.tally.columns_left_out) or 'none'}."
            )

    def leave_out(self, what: str, text: str) -> None:
        self.tally.left_out[what] += 1
        self.examples.add(f"left out: {what}", "", text, "")

    def leave_out_columns(self, headers: Iterable[str]) -> None:
        known = self.tally.columns_left_out
        known += [header for header in headers if header not in known][: max(0, 5 * _MOST_NAMED - len(known))]


@dataclass(frozen=True)
class Batch:
    """Whole dialogues, each with its file and the id that it has there, which may be empty."""

    paths: list[Path]
    ids: list[str]
    messages: pa.Table  # dialogue (a position in `ids`, ascending), line, speaker, text, order, any carried


def text_array(texts: Sequence[str]) -> pa.Array:
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:
        # JSON can hold half an emoji, where a message was cut short. UTF-8 cannot.
        return pa.array([t.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for t in texts])


def batch_records(records: Iterable[Record], path: Path) -> Iterator[Batch]:
    held: list[Record] = []
    messages = characters = 0
    for record in records:
        held.append(record)
        messages += len(record.texts) + 1
        characters += len("".join(record.texts))
        if messages >= BATCH_MESSAGES or characters >= BATCH_CHARACTERS:
            yield _batch(held, path)
            held, messages, characters = [], 0, 0
    if held:
        yield _batch(held, path)


def _batch(records: list[Record], path: Path) -> Batch:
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
    for name in dict.fromkeys(name for record in records for name in record.carried):
        values = text_array([record.carried.get(name, "") for record in records])
        columns[name] = values.take(columns["dialogue"])
    return Batch([path] * len(records), [record.id or "" for record in records], pa.table(columns))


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
            yield Batch(paths, ids, pa.concat_tables(parts, promote_options="default"))
            paths, ids, parts, messages, size = [], [], [], 0, 0
    if ids:
        yield Batch(paths, ids, pa.concat_tables(parts, promote_options="default"))
