"""A table in memory: the columns of each kind, its Arrow rows, its ontology and its options."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mieds.core.progress import collector_paused
from mieds.schemas.dialogue import Dialogue, Label, Window, group_dialogues, rebuild_dialogue
from mieds.schemas.ontology import Ontology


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

WINDOW_COLUMNS = [
    ("dialogue_id", pa.string()),
    ("window_index", pa.int32()),
    ("speakers", pa.list_(pa.string())),
    ("utterances", pa.list_(pa.string())),
    ("labels", pa.list_(LABEL)),
]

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
        given = {name: [window[i] for window in windows] for i, (name, _) in enumerate(WINDOW_COLUMNS)}
        given |= {name: list(values) for name, values in columns.items()}
        schema = SCHEMAS[kind]
        data = {name: given.get(name, [None] * len(windows)) for name in schema.names}
        return cls(kind, pa.table(data, schema), ontology, options or {})

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def step(self) -> int:
        return int(self.options.get("segment", {}).get("step", 1))

    def column(self, name: str) -> list[Any]:
        return list(self.rows[name].to_pylist())

    def take(self, positions: Iterable[int]) -> Self:
        return replace(self, rows=self.rows.take(pa.array(list(positions), pa.int64())))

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
            lists = (_tuples(self.rows[name]) for name in ("speakers", "utterances", "labels"))
            return list(map(Window, _shared(self.rows["dialogue_id"]), self.column("window_index"), *lists))

    def dialogues(self) -> list[Dialogue]:
        return [rebuild_dialogue(group, self.step)[0] for group in group_dialogues(self.windows).values()]

    def label_counts(self) -> Counter[Label]:
        labels = pa.Table.from_struct_array(pc.list_flatten(self.rows["labels"]).combine_chunks())
        counts = labels.group_by(list(Label._fields), use_threads=False).aggregate([([], "count_all")])
        return Counter({Label(*row[:3]): row[3] for row in zip(*counts.to_pydict().values(), strict=True)})


def _shared(values: pa.ChunkedArray) -> list[Any]:
    """Python values, with one object for each distinct string: neighbouring windows repeat most text."""
    encoded = pc.dictionary_encode(values.combine_chunks(), null_encoding="encode")
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    return list(distinct[encoded.indices.to_numpy()].tolist())


def _tuples(lists: pa.ChunkedArray) -> list[Any]:
    flat = pc.list_flatten(lists)
    if flat.type == LABEL:
        values = list(map(Label, *(_shared(part) for part in flat.flatten())))
    else:
        values = _shared(flat)
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy()).tolist()
    valid = pc.is_valid(lists).to_numpy().tolist()
    return [
        tuple(values[a:b]) if ok else None for (a, b), ok in zip(pairwise([0, *ends]), valid, strict=True)
    ]
