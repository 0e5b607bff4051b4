"""A table in memory: the columns of each kind, its Arrow rows, its ontology and its options."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from math import ceil
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.core.writing import to_json
from mieds.schemas.dialogue import (
    DOCTOR,
    PADDING,
    PATIENT,
    Dialogue,
    Finding,
    Label,
    Mention,
    Support,
    Window,
    dialogue_findings,
    group_dialogues,
    locate,
    rebuild_dialogue,
)
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import ontology_to_data

if TYPE_CHECKING:
    from pandas import DataFrame


class Kind(StrEnum):
    """What a table holds, which decides its columns."""

    WINDOWS = "windows"
    ANNOTATIONS = "annotations"
    LABELLED = "labelled"
    PREDICTIONS = "predictions"


class Outcome(StrEnum):
    """What came of showing a window to an annotator. Only `LABELLED` rows hold labels."""

    LABELLED = "labelled"
    SKIPPED = "skipped"
    INVALID = "invalid"


LABEL = pa.struct([("category", pa.string()), ("item", pa.string()), ("status", pa.string())])

MENTION = pa.struct(
    [
        *((name, pa.int32()) for name in ("utterance", "start", "end")),
        *LABEL,
        ("answer", pa.int32()),
        ("probability", pa.float64()),
    ]
)
# In the order of `Window`'s fields.
WINDOW_COLUMNS = [
    ("dialogue_id", pa.string()),
    ("window_index", pa.int32()),
    ("speakers", pa.list_(pa.string())),
    ("utterances", pa.list_(pa.string())),
    ("labels", pa.list_(LABEL)),
    ("position", pa.int32()),
    ("mentions", pa.list_(MENTION)),
]
MAX_WINDOW_SIZE = 100
PART_WINDOWS = 20_000
METADATA_KEY = "mieds"
FORMAT_VERSION = 2

SPEAKERS = {PATIENT, DOCTOR, PADDING}
SCHEMAS = {
    Kind.WINDOWS: pa.schema(WINDOW_COLUMNS),
    Kind.ANNOTATIONS: pa.schema(
        [
            *WINDOW_COLUMNS,
            ("annotator", pa.string()),
            ("outcome", pa.string()),
            ("seconds", pa.float64()),
            ("suggestion_shown", pa.bool_()),
            ("suggestion_changed", pa.bool_()),  # null when none was shown
            ("review", pa.bool_()),  # a reviewer's final decision
            ("updated_at", pa.timestamp("us", "UTC")),
            ("problem", pa.string()),  # why the outcome is `invalid`
            ("task_id", pa.int64()),  # in Label Studio
            ("source", pa.string()),  # tells a later pull that it has met this annotation before
        ]
    ),
    Kind.LABELLED: pa.schema([*WINDOW_COLUMNS, ("decision", pa.string())]),
    Kind.PREDICTIONS: pa.schema(
        [
            *WINDOW_COLUMNS,
            # One entry per label.
            ("probabilities", pa.list_(pa.float32())),
            ("evidence", pa.list_(pa.int32())),  # a position in `utterances`
            ("trained_on", pa.bool_()),  # the model learned from this dialogue
        ]
    ),
}
# Windows whose speakers and utterances point to one copy of each text. They are far quicker to cut and write.
_POINTERS = pa.list_(pa.dictionary(pa.int32(), pa.string()))
SHARING = pa.schema(dict(WINDOW_COLUMNS) | {"speakers": _POINTERS, "utterances": _POINTERS})


@dataclass(frozen=True, eq=False)
class Table:
    kind: Kind
    rows: pa.Table
    ontology: Ontology
    options: Mapping[str, Any] = field(default_factory=dict)  # keyed by the command that set them

    @classmethod
    def from_windows(
        cls,
        kind: Kind,
        windows: Sequence[Window],
        ontology: Ontology,
        options: Mapping[str, Any] | None = None,
        **columns: Sequence[Any],
    ) -> Self:
        """Build a table. `columns` holds the kind's further columns; those left out are null."""
        given: dict[str, Any] = {name: [w[i] for w in windows] for i, (name, _) in enumerate(WINDOW_COLUMNS)}
        if strangers := {name for names in set(map(tuple, given["speakers"])) for name in names} - SPEAKERS:
            raise MiedsError(
                f"{min(strangers)!r} is not a window's speaker. Use {PATIENT!r} or {DOCTOR!r}, "
                "or give the messages to the model itself: model([(speaker, text), ...])."
            )
        given["labels"] = struct_lists(given["labels"], LABEL)
        given["mentions"] = struct_lists(given["mentions"], MENTION)
        given |= {name: list(values) for name, values in columns.items()}
        schema = SCHEMAS[kind]
        data = {name: given.get(name, [None] * len(windows)) for name in schema.names}
        return cls(kind, pa.table(data, schema), ontology, options or {}).located(windows)

    @classmethod
    def from_dialogues(
        cls,
        dialogues: Sequence[Dialogue],
        ontology: Ontology,
        size: int = 5,
        step: int = 1,
        options: Mapping[str, Any] | None = None,
    ) -> Self:
        """Cut dialogues into windows. Their mentions, if any has them, make it a labelled table."""
        turns = [turn for dialogue in dialogues for turn in dialogue.utterances]
        if strangers := {speaker for speaker, _ in turns} - {PATIENT, DOCTOR}:
            raise MiedsError(f"{min(strangers)!r} is not a speaker. Use {PATIENT!r} or {DOCTOR!r}.")
        rows = cut_windows(
            [dialogue.id for dialogue in dialogues],
            np.array([len(dialogue.utterances) for dialogue in dialogues], np.int64),
            np.array([speaker == DOCTOR for speaker, _ in turns], np.bool_),
            pa.array([text for _, text in turns], pa.string()),
            size,
            step,
        )
        table = cls(Kind.WINDOWS, rows.cast(SCHEMAS[Kind.WINDOWS]), ontology, options or {})
        known = {d.id: sorted(d.mentions, key=lambda m: m[:6]) for d in dialogues if d.mentions is not None}
        if not known:
            return table
        windows = [w.showing(known[w[0]], ontology) if w[0] in known else w for w in table.windows]
        return cls.from_windows(Kind.LABELLED, windows, ontology, options)

    def located(self, windows: Sequence[Window] | None = None) -> Self:
        """With a position for every row. Format 1 stored none, and windows made by hand need none.

        `windows` are its own, if the caller has them already.
        """
        if not self.rows["position"].null_count:
            return self
        step = self.options.get("segment", {}).get("step")
        positions = self.rows["window_index"]
        if step != 1 or not self._advances_by_one():
            windows = windows or self.windows
            keys, found = [window[:2] for window in windows], dict[tuple[str, int], int]()
            for group in group_dialogues(dict(zip(keys, windows, strict=True)).values()).values():
                found.update(zip([window[:2] for window in group], locate(group, step), strict=True))
            positions = pa.array([found[key] for key in keys], pa.int32())
        return self.with_columns(position=positions)

    def _advances_by_one(self) -> bool:
        speakers = self.rows["speakers"].combine_chunks()
        spoken = pc.not_equal(pc.list_flatten(speakers), PADDING)
        shown = np.bincount(pc.list_parent_indices(speakers), np.asarray(spoken), len(self))
        return bool((shown <= self.rows["window_index"].to_numpy() + 1).all())

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def step(self) -> int:
        """How many utterances lie between one window and the next."""
        if step := self.options.get("segment", {}).get("step"):
            return int(step)
        positions, indexes = (self.rows[name].to_numpy() + 1 for name in ("position", "window_index"))
        return int(np.ceil(np.median(positions / indexes))) if len(self) else 1

    def column(self, name: str) -> list[Any]:
        return list(self.rows[name].to_pylist())

    def with_columns(self, **columns: pa.Array | pa.ChunkedArray) -> Self:
        own = dict(zip(self.rows.column_names, self.rows.columns, strict=True))
        return replace(self, rows=pa.table(own | columns))

    def dialogue_ids(self) -> list[str]:
        """Each once, in order of first appearance."""
        return list(self.rows["dialogue_id"].unique().to_pylist())

    def take(self, positions: Iterable[int]) -> Self:
        rows = positions if isinstance(positions, np.ndarray) else list(positions)
        return replace(self, rows=self.rows.take(pa.array(rows, pa.int64())))

    def of_dialogues(self, ids: Iterable[str]) -> Self:
        wanted = pc.is_in(self.rows["dialogue_id"], pa.array(list(ids), pa.string()))
        return replace(self, rows=self.rows.filter(wanted))

    def labelled(self) -> Self:
        """The rows that hold labels or "nothing here"."""
        return replace(self, rows=self.rows.filter(pc.is_valid(self.rows["labels"])))

    @cached_property
    def windows(self) -> list[Window]:
        """A window per row."""
        with collector_paused():
            *lists, mentions = (
                _tuples(self.rows[n]) for n in ("speakers", "utterances", "labels", "mentions")
            )
            indexes, positions = self.column("window_index"), self.column("position")
            return list(map(Window, _shared(self.rows["dialogue_id"]), indexes, *lists, positions, mentions))

    def dialogues(self) -> list[Dialogue]:
        """Each dialogue with its utterances and, where they are known, its mentions."""
        return list(self._dialogues)

    @cached_property
    def _dialogues(self) -> list[Dialogue]:
        parts = [self] if len(self) <= PART_WINDOWS else map(self.take, self.parts())
        return [rebuild_dialogue(g)[0] for part in parts for g in group_dialogues(part.windows).values()]

    def findings(self) -> dict[str, tuple[Finding, ...]]:
        """Each dialogue's record: its windows' labels merged, each with its evidence."""
        support: defaultdict[str, dict[int, Support]] = defaultdict(dict)
        if self.kind == Kind.PREDICTIONS:
            details = zip(self.column("probabilities"), self.column("evidence"), strict=True)
            for window, detail in zip(self.windows, details, strict=True):
                support[window.dialogue_id][window.window_index] = detail
        groups = group_dialogues(self.windows).items()
        return {name: dialogue_findings(group, self.ontology, support.get(name)) for name, group in groups}

    def dialogue_numbers(self) -> NDArray[np.int32]:
        """Each row's dialogue, numbered from 0 in order of first appearance."""
        return np.asarray(self.rows["dialogue_id"].combine_chunks().dictionary_encode().indices, np.int32)

    def parts(self, windows: int | None = None) -> list[NDArray[np.intp]]:
        """Row numbers in dialogue and window order, cut between dialogues into parts of about `windows` rows.

        Working part by part keeps a large table from being all Python objects at once.
        """
        dialogue = self.dialogue_numbers()
        order = np.lexsort((self.rows["window_index"].to_numpy(), dialogue))
        count = ceil(len(order) / (windows or PART_WINDOWS))
        marks = np.linspace(0, len(order), count, endpoint=False, dtype=np.intp)
        starts = np.unique(np.searchsorted(dialogue[order], dialogue[order[marks]]))
        return [order[start:end] for start, end in pairwise([*starts, len(order)])]

    def header(self) -> bytes:
        """The JSON that is stored with the rows."""
        ontology, options = ontology_to_data(self.ontology), dict(self.options)
        return to_json(
            {"version": FORMAT_VERSION, "kind": self.kind, "ontology": ontology, "options": options}
        )

    def to_pandas(self) -> "DataFrame":
        """A row per window. Its `attrs` keep the ontology, so every function takes it back as this table."""
        frame: DataFrame = self.rows.to_pandas()
        frame.attrs[METADATA_KEY] = self.header().decode()
        return frame

    def label_counts(self) -> Counter[Label]:
        labels = pa.Table.from_struct_array(pc.list_flatten(self.rows["labels"]).combine_chunks())
        counts = labels.group_by(list(Label._fields), use_threads=False).aggregate([([], "count_all")])
        return Counter({Label(*row[:3]): row[3] for row in zip(*counts.to_pydict().values(), strict=True)})


def check_shape(size: int, step: int) -> None:
    if not 1 <= size <= MAX_WINDOW_SIZE:
        raise MiedsError(f"--size {size}: a window holds from 1 to {MAX_WINDOW_SIZE} utterances.")
    if not 1 <= step <= size:
        raise MiedsError(
            f"--step {step}: must be from 1 to the window's size, {size}, "
            "or some utterances would be in no window."
        )


def cut_windows(
    ids: Sequence[str],
    counts: NDArray[np.int64],
    by_doctor: NDArray[np.bool_],
    texts: pa.Array,
    size: int,
    step: int,
) -> pa.Table:
    """Windows of dialogues with `counts` utterances. One ends at every `step`th, and at a dialogue's last.

    They are `SHARING`, and `cast` gives them the usual schema.
    """
    check_shape(size, step)
    dialogue = np.repeat(np.arange(len(counts)), counts)
    place = np.arange(len(texts)) - (np.cumsum(counts) - counts)[dialogue]
    ends = np.flatnonzero(((place + 1) % step == 0) | (place + 1 == counts[dialogue]))
    back = np.arange(size - 1, -1, -1)
    # The padding stands after the last utterance.
    shown = np.where(back <= place[ends, None], ends[:, None] - back, len(texts)).ravel()
    speakers = np.append(by_doctor.astype(np.int8), np.int8(2))[shown]
    said = pa.concat_arrays([texts, pa.array([PADDING])]).dictionary_encode()
    offsets = np.arange(0, len(shown) + 1, size, dtype=np.int32)
    columns = [
        pa.array(ids, pa.string()).take(dialogue[ends]),
        (place[ends] // step).astype(np.int32),
        pa.ListArray.from_arrays(
            offsets, pa.array([PATIENT, DOCTOR, PADDING]).dictionary_encode().take(speakers)
        ),
        pa.ListArray.from_arrays(offsets, said.take(shown)),
        pa.nulls(len(ends), pa.list_(LABEL)),
        place[ends].astype(np.int32),
        pa.nulls(len(ends), pa.list_(MENTION)),
    ]
    return pa.table(columns, schema=SHARING)


def struct_lists(rows: Sequence[Sequence[Any] | None], struct: pa.StructType) -> pa.Array:
    """Lists of labels or mentions as a column. Each is converted once, however many windows show it."""
    numbers: dict[Any, int] = {}
    flat = [numbers.setdefault(tuple(value), len(numbers)) for row in rows for value in row or ()]
    return pa.ListArray.from_arrays(
        pa.array(np.cumsum([0, *(len(row or ()) for row in rows)]), pa.int32()),
        pa.array(list(numbers), struct).take(pa.array(flat, pa.int64())),
        mask=pa.array([row is None for row in rows], pa.bool_()),
    )


def _shared(values: pa.ChunkedArray) -> list[Any]:
    """Python values, with one object for each distinct one: neighbouring windows repeat most of them."""
    encoded = pc.dictionary_encode(values.combine_chunks(), null_encoding="encode")
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    if values.type != pa.string():  # NumPy would turn null into NaN
        distinct = np.array(encoded.dictionary.to_pylist(), object)
    return list(distinct[encoded.indices.to_numpy()].tolist())


def _tuples(lists: pa.ChunkedArray) -> list[Any]:
    if lists.null_count == len(lists):
        return [None] * len(lists)
    flat = pc.list_flatten(lists)
    if record := {LABEL: Label, MENTION: Mention}.get(flat.type):
        values: list[Any] = list(map(record, *map(_shared, flat.flatten())))
    else:
        values = _shared(flat)
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy()).tolist()
    valid = pc.is_valid(lists).to_numpy().tolist()
    return [
        tuple(values[a:b]) if ok else None for (a, b), ok in zip(pairwise([0, *ends]), valid, strict=True)
    ]
