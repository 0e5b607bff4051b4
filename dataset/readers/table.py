"""CSV, Excel and Parquet files, with a row for each message or a whole transcript in each row."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from mieds.core.errors import MiedsError
from mieds.core.tables import LINE, OTHER_HEADERS, MissingColumnsError, find_separated_header, read_batches
from mieds.dataset.readers.json_records import JsonShapes
from mieds.dataset.readers.messages import group_rows
from mieds.dataset.readers.records import Batch, RawOptions, Record, Run, batch_records
from mieds.dataset.readers.transcript import break_lines

_FIELDS = ("id", "speaker", "text", "order")
# A column's own name counts as its header. This keeps `id` from matching when the user has named another.
_MARK = " as read"


def _columns(options: RawOptions, text: str = "text") -> dict[str, tuple[str, ...]]:
    names = {field: options.names_of(field) for field in _FIELDS}
    names["text"] = names["text"] if "text" in options.columns else options.names_of(text)
    return {field + _MARK: headers for field, headers in names.items() if headers}


def _rows(path: Path, options: RawOptions, text: str = "text") -> Iterator[pa.Table]:
    named = [field for field, header in options.columns.items() if header != "none"]
    required = [field + _MARK for field in dict.fromkeys(["text", *named])]
    try:
        for rows in read_batches(path, _columns(options, text), required):
            names = [name.removesuffix(_MARK) for name in rows.column_names]
            yield rows.rename_columns(names).replace_schema_metadata(rows.schema.metadata)
    except MissingColumnsError as error:
        raise MiedsError(
            f"{error.message} Or name them with --id-column, --speaker-column and --text-column."
        ) from error


def has_header(start: str, path: Path, options: RawOptions) -> bool:
    """Whether a text file starts like a table, as against a transcript."""
    header = find_separated_header(start, _columns(options), (), path)
    if header is None:
        return False
    return len(header.positions) > 1 or ("text" + _MARK in header.positions and header.line == 1)


def read_table_file(path: Path, run: Run) -> Iterator[Batch]:
    options = run.options
    rows = _rows(path, options)
    if (first := next(rows, None)) is None:
        return iter(())
    if "speaker" not in first.column_names:
        return batch_records(_transcripts(_rows(path, options, "transcript"), path, run), path)
    others = first.schema.metadata[OTHER_HEADERS].decode()
    if "id" not in first.column_names and "id" not in options.columns and others:
        raise MiedsError(
            f"{path}: no column is known to hold the dialogue's id (the others are {others}). "
            "Name it with --id-column, or pass --id-column none if the file is one dialogue."
        )
    return group_rows(
        map(_messages, chain([first], rows)), lambda _: map(_messages, _rows(path, options)), path, run
    )


def _messages(rows: pa.Table) -> pa.Table:
    cells = {name: rows[name] if name in rows.column_names else pa.repeat("", len(rows)) for name in _FIELDS}
    return pa.table({"id": cells.pop("id"), "line": rows[LINE], **cells})


def _transcripts(batches: Iterable[pa.Table], path: Path, run: Run) -> Iterator[Record | None]:
    """Rows that follow each other under one id are one dialogue, and so are single lines with no id."""

    def dialogue_of(row: dict[str, Any]) -> object:
        return row.get("id") or (
            row[LINE] if "\n" in break_lines(row["text"]) or row["text"][:1] == "[" else None
        )

    shapes = JsonShapes(run)
    rows = chain.from_iterable(batch.to_pylist() for batch in batches)
    for _, group in groupby(rows, dialogue_of):
        first, *rest = group
        transcript = "\n".join(row["text"] for row in (first, *rest))
        try:
            yield Record(first.get("id"), first[LINE], *shapes.messages(transcript))
        except ValueError as error:
            run.reject(path, first[LINE], str(error), {"id": first.get("id"), "transcript": transcript})
            yield None
