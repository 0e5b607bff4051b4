"""Working through a large table in parts, so that its windows are never all Python objects at once."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mieds.dataset.items import dialogue_numbers
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.table import Table

PART_WINDOWS = 20_000


def cut_into_parts(table: Table) -> list[NDArray[np.intp]]:
    """Row numbers in dialogue and window order, cut between dialogues into parts of like size."""
    dialogue = dialogue_numbers(table)
    order = np.lexsort((table.rows["window_index"].to_numpy(), dialogue))
    ordered = dialogue[order]
    marks = np.linspace(0, len(order), -(-len(order) // PART_WINDOWS), endpoint=False, dtype=np.intp)
    starts = np.unique(np.searchsorted(ordered, ordered[marks]))
    return [order[start:end] for start, end in pairwise([*starts, len(order)])]


def dialogues_of(table: Table) -> list[Dialogue]:
    return [dialogue for rows in cut_into_parts(table) for dialogue in table.take(rows).dialogues()]
