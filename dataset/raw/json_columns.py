"""The quick way through JSON Lines: Arrow parses a block whose records all have one plain shape."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from mieds.dataset.raw.json_records import JsonShapes
from mieds.dataset.raw.json_values import parse_json
from mieds.dataset.raw.patterns import matching
from mieds.dataset.raw.records import Batch

_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def read_uniform_block(first_line: int, block: str, path: Path, shapes: JsonShapes) -> Batch | None:
    """What `read_records` would give, or None if the block holds anything unusual or broken."""
    try:
        return _parsed(first_line, block, path, shapes)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _fields(example: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
    return [(key, _TYPES[type(value)]) for key, value in example.items()]


def _parsed(first_line: int, block: str, path: Path, shapes: JsonShapes) -> Batch | None:
    head = parse_json(block[: block.index("\n")])
    keys = shapes.keys(head)
    message = head.pop(keys["messages"])[0]
    inner = shapes.keys(message)
    if "opening" in keys or not shapes.is_message(message):
        return None
    # Any other key or type is an error, so the first record speaks for all.
    schema = pa.schema([*_fields(head), (keys["messages"], pa.list_(pa.struct(_fields(message))))])
    data = block.encode()
    rows = pyarrow.json.read_json(
        pa.py_buffer(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )
    lines = np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n")) + 1
    lists = rows[keys["messages"]].combine_chunks()
    cells = dict(zip(message, lists.flatten().flatten(), strict=True))
    columns = {field: _text(cells[inner[field]]) for field in ("speaker", "text", "order") if field in inner}
    ids = pc.utf8_trim_whitespace(_text(rows[keys["id"]].combine_chunks())).to_pylist()
    if len(rows) != lines or lists.null_count or not all(ids) or matching(columns["text"], r"^\[\s*\{").any():
        return None
    dialogue = pc.list_parent_indices(lists).to_numpy().astype(np.int64)
    order = columns.get("order", pa.repeat("", len(dialogue)))
    messages = [dialogue, dialogue + first_line, columns["speaker"], columns["text"], order]
    return Batch([path] * len(ids), ids, pa.table(messages, ["dialogue", "line", "speaker", "text", "order"]))


def _text(values: pa.Array) -> pa.Array:
    if values.null_count or values.type not in (pa.string(), pa.int64()):
        raise TypeError(values.type)
    values.validate(full=True)  # half an emoji is not UTF-8
    return values.cast(pa.string())
