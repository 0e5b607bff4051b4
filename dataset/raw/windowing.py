"""Cutting utterances into padded sliding windows."""

import numpy as np
import pyarrow as pa

from mieds.core.errors import MiedsError
from mieds.dataset.raw.turns import Turns
from mieds.schemas.columns import SCHEMAS, Kind
from mieds.schemas.windows import DOCTOR, PADDING, PATIENT

MAX_SIZE = 100


def check_shape(size: int, step: int) -> None:
    if not 1 <= size <= MAX_SIZE:
        raise MiedsError(f"--size {size}: a window holds from 1 to {MAX_SIZE} utterances.")
    if not 1 <= step <= size:
        raise MiedsError(
            f"--step {step}: must be from 1 to the window's size, {size}, "
            "or some utterances would be in no window."
        )


def cut_windows(utterances: Turns, size: int, step: int) -> pa.Table:
    """A window ends at every `step`th utterance, and at each dialogue's last."""
    counts = utterances.counts()
    place = np.arange(len(utterances)) - (np.cumsum(counts) - counts)[utterances.dialogue]
    ends = np.flatnonzero(((place + 1) % step == 0) | (place + 1 == counts[utterances.dialogue]))
    back = np.arange(size - 1, -1, -1)
    # The padding stands after the last utterance.
    shown = np.where(back <= place[ends, None], ends[:, None] - back, len(utterances)).ravel()
    speakers = np.append(utterances.by_doctor.astype(np.int8), np.int8(2))[shown]
    texts = pa.concat_arrays([utterances.texts, pa.array([PADDING])]).take(shown)
    offsets = np.arange(0, len(shown) + 1, size, dtype=np.int32)
    schema = SCHEMAS[Kind.WINDOWS]
    columns = [
        pa.array(utterances.ids, pa.string()).take(utterances.dialogue[ends]),
        (place[ends] // step).astype(np.int32),
        pa.ListArray.from_arrays(offsets, pa.array([PATIENT, DOCTOR, PADDING]).take(speakers)),
        pa.ListArray.from_arrays(offsets, texts),
        pa.nulls(len(ends), schema.field("labels").type),
    ]
    return pa.table(columns, schema=schema)
