"""Personal details that are still in a table's text."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from mieds.dataset.raw.masking import find_details
from mieds.schemas.table import Table


@dataclass(frozen=True)
class PersonalDetail:
    dialogue_id: str
    window_index: int  # the first window that shows it
    kind: str
    text: str


def find_personal_details(table: Table) -> list[PersonalDetail]:
    """What `segment` would mask, once for each utterance that holds it."""
    lists = table.rows["utterances"].combine_chunks()
    texts = pc.list_flatten(lists).dictionary_encode()
    details: dict[int, list[tuple[str, str]]] = {}
    for position, kind, text in find_details(texts.dictionary.to_pylist()):
        details.setdefault(position, []).append((kind, text))
    codes = texts.indices.to_numpy()
    places = np.flatnonzero(np.isin(codes, list(details)))
    rows = pc.list_parent_indices(lists).to_numpy()[places]
    first: dict[tuple[str, int], int] = {}
    for window, code in zip(table.take(rows).windows, codes[places].tolist(), strict=True):
        first.setdefault((window.dialogue_id, code), window.window_index)
    return [
        PersonalDetail(id_, index, *detail)
        for (id_, code), index in first.items()
        for detail in details[code]
    ]
