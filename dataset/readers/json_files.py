"""JSON, JSON Lines and nested Parquet files, whose values are dialogues or single messages."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from mieds.core.json_values import parse_json, read_document
from mieds.core.reading import read_start, read_utf8_blocks
from mieds.core.tables import open_parquet
from mieds.dataset.clean.patterns import matching, strings
from mieds.dataset.readers.grouping import group_rows
from mieds.dataset.readers.json_records import JsonShapes, read_records
from mieds.dataset.readers.records import BATCH_MESSAGES, Batch, Run, batch_records, text_array

Values = Iterator[tuple[int, Any]]  # each after the line on which it starts

_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def read_json_file(path: Path, start: str, run: Run) -> Iterator[Batch]:
    example = _value_on_a_line(start)
    if example is None:
        return read_values(lambda _: read_document(path), path, run)
    if JsonShapes(run).is_lone_message(example):
        return read_values(lambda which: _parse_lines(read_utf8_blocks(path), path, which), path, run)
    return _dialogue_lines(path, run)


def _value_on_a_line(start: str) -> Any:
    """An early line's value if the file is JSON Lines, or else None."""
    lines = list(islice(filter(str.strip, start.split("\n")), 20))
    values = []
    for line in lines:
        with suppress(ValueError):
            if line.lstrip()[0] in "[{" and (value := parse_json(line)):
                values.append(value)
    # A document that is spread over lines may also have one that parses alone.
    first = lines[0].strip()
    opens_document = first in ("[", "{") or (first.endswith((",", "[", "{")) and 2 * len(values) < len(lines))
    return values[0] if values and len(lines) > 1 and not opens_document else None


def _parse_lines(blocks: Iterable[tuple[int, bytes]], path: Path, run: Run) -> Values:
    for first, block in blocks:
        for line, data in enumerate(block.rstrip().splitlines(), first):
            if data and not data.isspace():
                try:
                    yield line, parse_json(data.removeprefix(BOM_UTF8).strip(b","))
                except ValueError as error:
                    run.reject(path, line, str(error), data.decode(errors="backslashreplace"))


def _dialogue_lines(path: Path, run: Run) -> Iterator[Batch]:
    shapes = JsonShapes(run)
    for line, block in read_utf8_blocks(path):
        try:
            yield _uniform_block(line, block, path, shapes)
        except (ValueError, LookupError, TypeError, AttributeError):
            yield from batch_records(read_records(_parse_lines([(line, block)], path, run), path, run), path)


def _uniform_block(first_line: int, block: bytes, path: Path, shapes: JsonShapes) -> Batch:
    """What `read_records` would give, but parsed by Arrow. Raises if anything is unusual or broken."""
    head = parse_json(block[: block.index(b"\n")])
    keys = shapes.keys(head)
    message = head.pop(keys["messages"])[0]
    inner, further = shapes.keys(message), keys.keys() & {"opening", "answer", "system", "person"}
    if further or shapes.run.options.carry or not shapes.is_message(message):
        raise ValueError("not only messages")
    # Any other key or type is an error, so the first record speaks for all.
    schema = pa.schema([*_fields(head), (keys["messages"], pa.list_(pa.struct(_fields(message))))])
    rows = pyarrow.json.read_json(
        pa.py_buffer(block),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )
    lines = np.count_nonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n")) + 1
    lists = rows[keys["messages"]].combine_chunks()
    cells = dict(zip(message, lists.flatten().flatten(), strict=True))
    speakers, texts = _text(cells[inner["speaker"]]), _text(cells[inner["text"]])
    orders = _text(cells[inner["order"]]) if "order" in inner else pa.repeat("", len(texts))
    ids = _text(rows[keys["id"]].combine_chunks()) if "id" in keys else pa.repeat("", len(rows))
    has_parts = matching(texts.filter(pc.starts_with(texts, "[")), r"^\[\s*\{").any()
    if len(rows) != lines or lists.null_count or has_parts:
        raise ValueError("not a record of plain messages to a line")
    shapes.note_left_out(head)
    dialogue = pc.list_parent_indices(lists).to_numpy().astype(np.int64)
    columns = {"dialogue": dialogue, "line": dialogue + first_line, "speaker": speakers, "text": texts}
    return Batch(
        [path] * len(ids), strings(pc.utf8_trim_whitespace(ids)), pa.table(columns | {"order": orders})
    )


def _fields(example: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
    return [(key, _TYPES[type(value)]) for key, value in example.items()]


def _text(values: pa.Array) -> pa.Array:
    if values.null_count or values.type not in (pa.string(), pa.int64()):
        raise TypeError(values.type)
    values.validate(full=True)  # Arrow's parser lets through what is not UTF-8, such as half an emoji
    return values.cast(pa.string())


def has_nested_messages(path: Path, run: Run) -> bool:
    """Whether this is a Parquet file with a list of messages in each row."""
    if read_start(path, 4) != b"PAR1":
        return False
    with open_parquet(path) as file:
        schema = file.schema_arrow
    keys = JsonShapes(run).keys(dict.fromkeys(schema.names))
    lists = (keys[field] for field in ("messages", "history", "question") if field in keys)
    return any(pa.types.is_nested(schema.field(key).type) for key in lists)


def parquet_values(path: Path) -> Values:
    with open_parquet(path) as file:
        batches = file.iter_batches(2_000)
        yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)


def read_values(read: Callable[[Run], Values], path: Path, run: Run) -> Iterator[Batch]:
    """`read` gives the values from the start, and tells a run of those that are broken."""
    values = read(run)
    first = list(islice(values, 1))
    values = chain(first, values)
    if first and JsonShapes(run).is_lone_message(first[0][1]):
        return group_rows(_rows(values, path, run), lambda quiet: _rows(read(quiet), path, quiet), path, run)
    return batch_records(read_records(values, path, run), path)


def _rows(values: Values, path: Path, run: Run) -> Iterator[pa.Table]:
    """Values that are each a message, as the rows of a table."""
    shapes, further = JsonShapes(run), list(run.options.carried_columns)

    def messages() -> Iterator[tuple[Any, ...]]:
        for line, value in values:
            head = value if isinstance(value, dict) else {}
            try:
                name, carried = shapes.id_of(head) or "", shapes.carried(head)
                shapes.note_left_out(head)
                for message in shapes.message(value):
                    yield name, line, *message, *(carried.get(column, "") for column in further)
            except ValueError as error:
                run.reject(path, line, str(error), value)

    rows = messages()
    while part := list(islice(rows, BATCH_MESSAGES)):
        ids, lines, *cells = zip(*part, strict=True)
        columns = [text_array(ids), pa.array(lines, pa.int64()), *map(text_array, cells)]
        yield pa.table(columns, ["id", "line", "speaker", "text", "order", *further])
