"""The Arrow schema of each kind of table."""

from enum import StrEnum

import pyarrow as pa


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
