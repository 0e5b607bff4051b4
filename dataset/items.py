"""Where the labels hold each item of the ontology, and where the text names it. Items are the columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mieds.schemas.table import Table
from mieds.text.terms import PhraseBook, fold, listed_phrases


def labelled_items(table: Table) -> NDArray[np.bool_]:
    """A row per window, true for the items of its labels."""
    return _labelled(table, np.arange(len(table), dtype=np.int32))


def items_by_dialogue(table: Table) -> NDArray[np.bool_]:
    """A row per dialogue, in order of first appearance, true for the items of its labels."""
    return _labelled(table, table.dialogue_numbers())


def _labelled(table: Table, groups: NDArray[np.int32]) -> NDArray[np.bool_]:
    lists = table.rows["labels"].combine_chunks()
    category, item, _ = pc.list_flatten(lists).flatten()
    names = pa.array(["\x1f".join(key) for key in table.ontology.items])
    columns = pc.index_in(pc.binary_join_element_wise(category, item, "\x1f"), names).to_numpy()
    held = np.zeros((groups.max(initial=-1) + 1, len(names)), np.bool_)
    held[np.repeat(groups, pc.list_value_length(lists).fill_null(0).to_numpy()), columns] = True
    return held


def named_items(table: Table) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """A row per window, true for the items that a listed word names: in it, and in its newest utterance."""
    lists = table.rows["utterances"].combine_chunks()
    texts = pc.dictionary_encode(pc.list_flatten(lists))
    book = PhraseBook(listed_phrases(table.ontology))
    named = np.zeros((len(texts.dictionary), len(table.ontology.items)), np.bool_)
    for row, text in enumerate(texts.dictionary.to_pylist()):
        for match in book.find_every(fold(text)):
            named[row, match.phrase.item] = True
    lengths = pc.list_value_length(lists).to_numpy()
    ends, codes = np.cumsum(lengths), texts.indices.to_numpy()
    newest = named[codes[ends - 1]]
    anywhere = newest.copy()
    for back in range(2, lengths.max() + 1):
        anywhere |= named[codes[ends - np.minimum(back, lengths)]]
    return anywhere, newest
