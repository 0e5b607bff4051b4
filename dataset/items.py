"""Where the labels hold each item of the ontology, and where the text names it. Items are the columns."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mieds.schemas.table import Table


def dialogue_numbers(table: Table) -> NDArray[np.int32]:
    """Each row's dialogue, numbered from 0 in order of first appearance."""
    return np.asarray(table.rows["dialogue_id"].combine_chunks().dictionary_encode().indices, np.int32)


def labelled_items(table: Table) -> NDArray[np.bool_]:
    """A row per window, true for the items of its labels."""
    return _labelled(table, np.arange(len(table), dtype=np.int32))


def items_by_dialogue(table: Table) -> NDArray[np.bool_]:
    """A row per dialogue, in order of first appearance, true for the items of its labels."""
    return _labelled(table, dialogue_numbers(table))


def _labelled(table: Table, groups: NDArray[np.int32]) -> NDArray[np.bool_]:
    lists = table.rows["labels"].combine_chunks()
    category, item, _ = pc.list_flatten(lists).flatten()
    names = pa.array(["\x1f".join(key) for key in table.ontology.items])
    columns = pc.index_in(pc.binary_join_element_wise(category, item, "\x1f"), names).to_numpy()
    held = np.zeros((groups.max(initial=-1) + 1, len(names)), np.bool_)
    held[np.repeat(groups, pc.list_value_length(lists).fill_null(0).to_numpy()), columns] = True
    return held


def mentions(table: Table) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """A row per window, true for the items that a listed word names: in it, and in its newest utterance."""
    lists = table.rows["utterances"].combine_chunks()
    texts = pc.dictionary_encode(pc.list_flatten(lists))
    patterns = [_any_of((item.name, *item.synonyms)) for item in table.ontology.items.values()]
    # Most utterances name nothing, and one pass sets them aside.
    naming = np.flatnonzero(_matches(texts.dictionary, "|".join(patterns)))
    candidates = texts.dictionary.take(naming)
    named = np.zeros((len(texts.dictionary), len(patterns)), np.bool_)
    named[naming] = np.stack([_matches(candidates, pattern) for pattern in patterns], axis=1)
    lengths = pc.list_value_length(lists).to_numpy()
    ends, codes = np.cumsum(lengths), texts.indices.to_numpy()
    newest = named[codes[ends - 1]]
    anywhere = newest.copy()
    for back in range(2, lengths.max() + 1):
        anywhere |= named[codes[ends - np.minimum(back, lengths)]]
    return anywhere, newest


def _any_of(phrases: Iterable[str]) -> str:
    return "|".join(map(re.escape, phrases))


def _matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(texts, pattern, ignore_case=True), np.bool_)
