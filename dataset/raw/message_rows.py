"""Sources with a row for each message, in which a dialogue's rows need not stand together."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mieds.core.errors import MiedsError
from mieds.dataset.raw.records import Batch, Run, default_id

_DIALOGUES_AT_ONCE = 4_000
# How a spreadsheet writes a long id, having lost its last digits.
_ROUNDED = re.compile(r"\d(?:\.\d+)?[eE]\+(?:1[1-9]|[2-9]\d)")
_NO_ID = ["", "NaN", "nan", "NULL", "null", "None", "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"]


def group_rows(
    tables: Iterable[pa.Table], read_again: Callable[[Run], Iterable[pa.Table]], path: Path, run: Run
) -> Iterator[Batch]:
    """Gather rows of id, line, speaker, text and order into dialogues, in order of first appearance.

    A long file is read twice, first to learn where each dialogue ends, so that few rows are ever held.
    """
    parts = _with_ids(tables, path, run)
    first = list(islice(parts, 2))
    quiet = Run(run.options, on_broken=lambda _: None)
    last_part: dict[str, int] = {}
    rows = 0
    for number, part in enumerate(first if len(first) < 2 else _with_ids(read_again(quiet), path, quiet)):
        last_part.update(dict.fromkeys(pc.unique(part["id"]).to_pylist(), number))
        rows += len(part)
    if rows == len(last_part) > 3 and "id" not in run.options.columns:
        raise MiedsError(
            f"{path}: every row has another id, so these number the messages, not the dialogues. Name the "
            "dialogues' column with --id-column, or pass --id-column none if the file is one dialogue."
        )
    if rounded := next(filter(_ROUNDED.fullmatch, last_part), None):
        raise MiedsError(
            f"{path}: a spreadsheet rounded an id to {rounded}, so dialogues cannot be told apart. "
            "Export the file again with the ids formatted as text."
        )
    # Dialogues leave in order, each once it and all before it have ended.
    ends = np.maximum.accumulate(np.fromiter(last_part.values(), np.int64))
    ids = list(last_part)
    positions = last_part
    positions.update(zip(ids, range(len(ids)), strict=True))
    held: list[pa.Table] = []
    done = 0
    for number, part in enumerate(chain(first, parts)):
        names = pc.dictionary_encode(part["id"].combine_chunks())
        known = np.array([positions[name] for name in names.dictionary.to_pylist()], np.int64)
        held.append(part.set_column(0, "dialogue", [known[names.indices.to_numpy()]]))
        if (ended := int(np.searchsorted(ends, number, "right"))) > done:
            waiting = pa.concat_tables(held).sort_by("dialogue")
            dialogue = waiting["dialogue"].to_numpy()
            for start in range(done, ended, _DIALOGUES_AT_ONCE):
                stop = min(ended, start + _DIALOGUES_AT_ONCE)
                low, high = np.searchsorted(dialogue, [start, stop])
                messages = waiting[low:high].set_column(0, "dialogue", [dialogue[low:high] - start])
                yield Batch([path] * (stop - start), ids[start:stop], messages)
            held, done = [waiting[high:]], ended


def _with_ids(parts: Iterable[pa.Table], path: Path, run: Run) -> Iterator[pa.Table]:
    """Fill in blank ids where, as in merged cells, each id stands only on its dialogue's first row."""
    above = None
    for part in parts:
        ids = part["id"].combine_chunks()
        if (blank := np.asarray(pc.is_in(ids, pa.array(_NO_ID)))).any():
            given = ids.filter(~blank)
            if pc.count_distinct(given).as_py() == len(given):
                ids = pc.fill_null_forward(pc.if_else(blank, None, ids)).fill_null(
                    above or default_id(path, 0)
                )
                part = part.set_column(0, "id", ids)
            else:
                for row in part.filter(blank).to_pylist():
                    run.reject(path, row.pop("line"), "a message has no dialogue id. Fill it in", row)
                part = part.filter(~blank)
        if len(part):
            above = part["id"][-1].as_py()
            yield part
