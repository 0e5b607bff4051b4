"""Gathering rows, a message in each, into dialogues, so that no two patients become one."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mieds.core.errors import MiedsError
from mieds.core.tables import SECTION
from mieds.dataset.readers.ordering import order_keys
from mieds.dataset.readers.records import Batch, Run

_FIRST_TIMESTAMP = 5e8  # seconds since 1970; smaller numbers are a sequence
_TWO_WEEKS = 14 * 86_400
_DIALOGUES_AT_ONCE = 4_000
_AGAIN = "\x1e"  # parts an id from the section in which it stands for another dialogue
# How a spreadsheet writes a long id, having lost its last digits.
_ROUNDED = re.compile(r"\d(?:\.\d+)?[eE]\+(?:1[1-9]|[2-9]\d)")
# What spreadsheets, databases and people write for no id.
_NO_ID = r"(?i)^(?:|-|无|nan|n/?a|null|none|\\N|#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!))$"


def group_rows(
    tables: Iterable[pa.Table], read_again: Callable[[Run], Iterable[pa.Table]], path: Path, run: Run
) -> Iterator[Batch]:
    """Gather rows of id, line, speaker, text and order into dialogues, in order of first appearance.

    A long file is read twice, first to learn where each dialogue ends, so that few rows are ever held.
    """
    parts = _by_section(_with_ids(tables, path, run))
    first, quiet = list(islice(parts, 2)), Run(run.options, on_broken=lambda _: None)
    surveyed = first if len(first) < 2 else _by_section(_with_ids(read_again(quiet), path, quiet))
    last_part: dict[str, int] = {}
    rows = 0
    for number, part in enumerate(surveyed):
        last_part.update(dict.fromkeys(pc.unique(part["id"]).to_pylist(), number))
        rows += len(part)
    numbers_messages = rows == len(last_part) > 1 and "id" not in run.options.columns
    if numbers_messages and run.options.may_lack_ids:
        whole = pa.concat_tables(chain(first, parts))
        yield Batch([path], [""], whole.set_column(0, "dialogue", [np.zeros(len(whole), np.int64)]))
        return
    if numbers_messages and rows > 3:
        raise MiedsError(
            f"{path}: every row has another id, so these number the messages, not the dialogues. Name the "
            "dialogues' column with --id-column, or pass --id-column none if the file is one dialogue."
        )
    if rounded := next(filter(_ROUNDED.fullmatch, last_part), None):
        raise MiedsError(
            f"{path}: a spreadsheet rounded an id to {rounded}, so dialogues cannot be told apart. "
            "Export the file again with the ids formatted as text."
        )
    yield from _as_they_end(chain(first, parts), last_part, path)


def _as_they_end(parts: Iterable[pa.Table], last_part: Mapping[str, int], path: Path) -> Iterator[Batch]:
    """Dialogues leave in order, each once it and all before it have ended."""
    ends = np.maximum.accumulate(np.fromiter(last_part.values(), np.int64))
    ids = list(last_part)
    positions = {name: position for position, name in enumerate(ids)}
    held: list[pa.Table] = []
    done, previous = 0, -1
    for number, part in enumerate(parts):
        names = pc.dictionary_encode(part["id"].combine_chunks())
        known = np.array([positions[name] for name in names.dictionary.to_pylist()], np.int64)
        numbers = known[names.indices.to_numpy()]
        opens = np.diff(numbers, prepend=previous) != 0
        held.append(part.set_column(0, "dialogue", [numbers]).append_column("opens", [opens]))
        previous = numbers[-1]
        if (ended := int(np.searchsorted(ends, number, "right"))) > done:
            waiting = pa.concat_tables(held).sort_by("dialogue")
            dialogue = waiting["dialogue"].to_numpy()
            for start in range(done, ended, _DIALOGUES_AT_ONCE):
                stop = min(ended, start + _DIALOGUES_AT_ONCE)
                low, high = np.searchsorted(dialogue, [start, stop])
                messages = waiting[low:high].set_column(0, "dialogue", [dialogue[low:high] - start])
                yield _parted(messages, [name.partition(_AGAIN)[0] for name in ids[start:stop]], path)
            held, done = [waiting[high:]], ended


def _parted(rows: pa.Table, ids: list[str], path: Path) -> Batch:
    """An export that was appended without its header shows where an id comes back after other dialogues.

    It then opens as it did at first, and either its sequence starts again or weeks have gone by.
    """
    dialogue, opens = rows["dialogue"].to_numpy(), rows["opens"].to_numpy()
    rows, begins = rows.drop_columns("opens"), np.diff(dialogue, prepend=-1) != 0
    back = np.flatnonzero(opens & ~begins & ~np.append(opens[1:], True))
    if len(back):
        first = np.searchsorted(dialogue, dialogue[back])
        alike = np.asarray(pc.equal(rows["speaker"].take(back), rows["speaker"].take(first)))
        values = rows["order"].take(np.concatenate([back, back - 1, first])).combine_chunks()
        now, before, opening = order_keys(values).reshape(3, len(back), 2)
        restarts = (now == opening) & (before > now) & (now >= 0) & (now < _FIRST_TIMESTAMP)
        seconds = (now - before) / np.where(now > 1000 * _FIRST_TIMESTAMP, 1000, 1)
        later = (now > _FIRST_TIMESTAMP) & (np.abs(seconds) > _TWO_WEEKS)
        begins[back] = alike & (restarts | later).all(axis=1)
    parts = rows.set_column(0, "dialogue", [np.cumsum(begins) - 1])
    return Batch([path] * int(begins.sum()), [ids[number] for number in dialogue[begins]], parts)


def _with_ids(parts: Iterable[pa.Table], path: Path, run: Run) -> Iterator[pa.Table]:
    """Fill in blank ids where, as in merged cells, each id stands only on its dialogue's first row."""
    above = ""
    for part in parts:
        ids = part["id"].combine_chunks()
        if (blank := np.asarray(pc.match_substring_regex(ids, _NO_ID))).any():
            given = ids.filter(~blank)
            if pc.count_distinct(given).as_py() == len(given):
                ids = pc.fill_null_forward(pc.if_else(blank, None, ids)).fill_null(above)
                part = part.set_column(0, "id", ids)
            else:
                for row in part.filter(blank).to_pylist():
                    row.pop(SECTION, None)
                    run.reject(path, row.pop("line"), "a message has no dialogue id. Fill it in", row)
                part = part.filter(~blank)
        if len(part):
            above = part["id"][-1].as_py()
            yield part


def _by_section(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Each sheet, and each export appended to a file, numbers its dialogues anew.

    Only a header that is repeated at the top of a page may stand inside a dialogue.
    """
    section, opener = 0, None  # the section being read, and its first id
    last_id, last_key, last_line = None, "", 0  # of the row above
    going_on: dict[str, str] = {}  # the key of the dialogue that the section began inside
    for part in parts:
        if SECTION not in part.column_names:
            yield part
            continue
        numbers, part = part[SECTION].to_numpy(), part.drop_columns(SECTION)
        pieces = []
        for start, end in pairwise([0, *np.flatnonzero(np.diff(numbers)) + 1, len(part)]):
            ids = part["id"][start:end].combine_chunks()
            if numbers[start] != section:
                first_id = ids[0].as_py()
                inside = first_id == last_id != opener and part["line"][start].as_py() > last_line
                section, opener, going_on = numbers[start], first_id, {first_id: last_key} if inside else {}
            keys = ids if section == 1 else pc.binary_join_element_wise(ids, str(section), _AGAIN)
            for name, key in going_on.items():
                keys = pc.if_else(pc.equal(ids, name), key, keys)
            last_id, last_key, last_line = ids[-1].as_py(), keys[-1].as_py(), part["line"][end - 1].as_py()
            pieces.append(keys)
        yield part.set_column(0, "id", pa.concat_arrays(pieces))
