"""Tables that people saved: CSV, TSV, Excel and Parquet, with their columns found by header."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import (
    MAX_LINE_CHARACTERS,
    check_file,
    check_unpacked_size,
    read_blocks,
    read_bytes,
    read_start,
)
from mieds.core.writing import to_json

HEADER_ROWS = 50
ALSO = "also:"  # before the name of a column that may be one of the others too
SEPARATORS = ",\t;|，；"
LINE = "#line"
SECTION = "#section"
HEADERS = b"headers"
BATCH_ROWS = 65_536

Columns = Mapping[str, Sequence[str]]  # each wanted column, and the headers that may hold it, best first

_PARQUET, _ZIP, _OLD_EXCEL = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# The apostrophe that `write_csv` puts before a formula, as against one that opens a quotation: '+'.
_GUARD = re.compile(r"^'(?!-[\d.]+$)(?=[=+\-@\t\n])(?!.*'$)", re.DOTALL)
_LONGEST_HEADER = 100_000


class MissingColumnsError(MiedsError):
    """No row holds the headers that are needed."""


@dataclass(frozen=True)
class Header:
    line: int
    cells: Sequence[str]
    positions: Mapping[str, int]  # of each wanted column that the table has
    separator: str = ""


@lru_cache(4096)
def plain_name(name: str) -> str:
    """A header, key or speaker, less the case, spacing and punctuation in which spellings differ."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_header(
    rows: Sequence[Sequence[str]], columns: Columns, required: Collection[str], path: Path
) -> Header | None:
    """The first row that has the most wanted columns, the required ones among them."""
    known = _plain_names(tuple(map(tuple, columns.values())))
    candidates = (
        Header(line, cells, _positions(cells, columns))
        for line, cells in enumerate(rows, 1)
        if not known.isdisjoint(map(plain_name, cells))  # every transcript is tried as a table first
    )
    fitting = (header for header in candidates if header.positions and header.positions.keys() >= {*required})
    if best := max(fitting, key=lambda header: len(header.positions), default=None):
        names = list(map(plain_name, best.cells))
        if twice := [best.cells[at] for at in best.positions.values() if names.count(names[at]) > 1]:
            raise MiedsError(f"{path}, line {best.line}: two columns are headed {twice[0]}. Rename one.")
    return best


@lru_cache(32)
def _plain_names(headers: tuple[tuple[str, ...], ...]) -> set[str]:
    return set(map(plain_name, chain(*headers)))


def _positions(cells: Sequence[str], columns: Columns) -> dict[str, int]:
    places = {name: at for at, cell in reversed(list(enumerate(cells))) if (name := plain_name(cell))}
    positions: dict[str, int] = {}
    for column, headers in columns.items():
        found = [places[name] for name in map(plain_name, headers) if name in places]
        if free := [at for at in found if column.startswith(ALSO) or at not in positions.values()]:
            positions[column] = free[0]
    return positions


def find_separated_header(
    text: str, columns: Columns, required: Collection[str], path: Path
) -> Header | None:
    """The header near the start of a text, under whichever separator shows the most wanted columns."""
    lines = [line[:_LONGEST_HEADER] for line in text.split("\n", HEADER_ROWS)[:HEADER_ROWS]]
    headers = []
    # The first also stands for a table of one column.
    for separator in (each for each in SEPARATORS if each == "," or any(each in line for line in lines)):
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
        if header := find_header(rows, columns, required, path):
            headers.append(replace(header, separator=separator))
    return max(headers, key=lambda header: (len(header.positions), len(header.cells)), default=None)


def missing_columns(
    path: Path, rows: Sequence[Sequence[str]], columns: Columns, required: Collection[str]
) -> MissingColumnsError:
    filled = [", ".join(filter(None, row)) for row in rows[:HEADER_ROWS] if any(map(str.strip, row))]
    if not filled:
        return MissingColumnsError(f"{path}: is empty.")
    needed = "; ".join(" or ".join(list(dict.fromkeys(columns[name]))[:4]) for name in required or columns)
    # A row that is no header may hold a patient's details.
    is_header = all(len(cell) <= 24 for cell in re.split(f"[{SEPARATORS}]", filled[0])) and re.fullmatch(
        rf"[^\d@{SEPARATORS}]*(?:\d?[{SEPARATORS}][^\d@{SEPARATORS}]*)+", filled[0]
    )
    start = f" It starts: {filled[0][:120]!r}." if is_header else ""
    return MissingColumnsError(
        f"{path}: no row holds the headers needed ({needed}).{start} Add or rename the headers."
    )


def is_binary_table(path: Path) -> bool:
    return read_start(path, 4) in (_PARQUET, _ZIP, _OLD_EXCEL)


def read_rows(
    path: Path, columns: Columns, required: Collection[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line number and its cells, as text without surrounding spaces.

    A column's own name is a header too; case, spaces and underscores do not matter.
    A column that the file lacks is an error if it is `required`, and is otherwise absent from the rows.
    """
    guarded = not is_binary_table(path)
    for batch in read_batches(path, _with_own_names(columns), required):
        for row in batch.to_pylist():
            line, _ = row.pop(LINE), row.pop(SECTION)
            yield line, {k: _GUARD.sub("", v) if guarded and v[:1] == "'" else v for k, v in row.items()}


def frame_rows(
    frame: Any, columns: Columns, required: Collection[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """The same for a pandas DataFrame, whose rows are numbered from 1."""
    header = _only_header(
        list(map(str, frame.columns)), _with_own_names(columns), required, Path("The table")
    )
    for line, row in enumerate(frame.astype(object).fillna("").itertuples(index=False), 1):
        yield line, {name: _cell_text(row[at]).strip() for name, at in header.positions.items()}


def _with_own_names(columns: Columns) -> Columns:
    return {name: (*headers, name) for name, headers in columns.items()}


def _only_header(names: Sequence[str], columns: Columns, required: Collection[str], path: Path) -> Header:
    if header := find_header([names], columns, required, path):
        return header
    raise missing_columns(path, [names], columns, required)


def read_batches(path: Path, columns: Columns, required: Collection[str] = ()) -> Iterator[pa.Table]:
    """The rows as Arrow tables, found by the headers alone, with the line in `LINE` and apostrophes kept.

    `SECTION` counts the headers so far: one for each sheet, and for each file appended to another.
    The metadata lists each header with the column that it gave, if any, as JSON under `HEADERS`.
    """
    start = read_start(path, 4)
    reader = _parquet if start == _PARQUET else _workbook if start in (_ZIP, _OLD_EXCEL) else _separated
    section, previous = 0, None
    for header, lines, cells in reader(path, columns, required):
        text = {name: pc.utf8_trim_whitespace(cells[name].fill_null("")) for name in header.positions}
        empty = repeated_header = np.ones(len(lines), bool)
        for name, values in text.items():
            title = header.cells[header.positions[name]].strip()
            # A file that was appended to another may have kept its BOM.
            titles = pa.array([title, "\ufeff" + title, f'\ufeff"{title}"'])
            repeated_header = repeated_header & np.asarray(pc.is_in(values, titles))
            empty = empty & (name.startswith(ALSO) | np.asarray(pc.equal(values, "")))
        sections = section + (header is not previous) + np.cumsum(np.append(0, repeated_header))
        section, previous = sections[-1], header
        taken = {at: name for name, at in header.positions.items() if not name.startswith(ALSO)}
        headers = [(cell, taken.get(at)) for at, cell in enumerate(header.cells) if cell]
        batch = pa.table(
            {LINE: pa.array(lines, pa.int64()), SECTION: sections[1:], **text},
            metadata={HEADERS: to_json(headers)},
        )
        if (unwanted := empty | repeated_header).any():
            batch = batch.filter(~unwanted)
        if len(batch):
            yield batch


_Part = tuple[Header, Any, Mapping[str, Any]]  # the header, line numbers, and an Arrow array per column


def _picked(header: Header, rows: Iterable[tuple[int, Sequence[str]]]) -> _Part:
    numbered = list(rows)
    cells = {
        name: pa.array([row[at] if at < len(row) else "" for _, row in numbered], pa.string())
        for name, at in header.positions.items()
    }
    return header, [line for line, _ in numbered], cells


def _separated(path: Path, columns: Columns, required: Collection[str]) -> Iterator[_Part]:
    blocks = read_blocks(path)
    _, start = next(blocks, (1, ""))
    header = find_separated_header(start, columns, required, path)
    if header is None:
        raise missing_columns(path, [[line] for line in start.split("\n", HEADER_ROWS)], columns, required)
    held, first = "", header.line + 1
    for _, block in chain([(0, "".join(start.split("\n", header.line)[header.line :]))], blocks):
        held += block
        # An odd number of quotes means that a cell goes on in the next block, unless one is a stray.
        if held.count('"') % 2 == 0 or len(held) > MAX_LINE_CHARACTERS:
            yield _parsed(held, first, header, path)
            held, first = "", first + held.count("\n")
    yield _parsed(held, first, header, path)


def _parsed(text: str, first: int, header: Header, path: Path) -> _Part:
    """Arrow reads regular text quickly. The csv module reads the rest, and says where it is broken."""
    if '"' not in text or _well_quoted(text, header.separator):
        names = list(map(str, range(len(header.cells))))
        try:
            rows = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * len(text) + 9),
                pyarrow.csv.ParseOptions(
                    delimiter=header.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except ValueError:
            pass
        else:
            spans = np.ones(len(rows), np.int64)
            if len(rows) != text.count("\n"):
                spans += sum(np.asarray(pc.count_substring(column, "\n")) for column in rows.columns)
            cells = {name: rows.column(at) for name, at in header.positions.items()}
            return header, first + np.cumsum(spans) - spans, cells
    return _picked(header, _csv_rows(text, first, header, path))


def _well_quoted(text: str, separator: str) -> bool:
    """Whether all quotes stand around whole cells. Arrow would drop the others in silence."""
    cell = f'(?:"(?:[^"]|"")*"|[^"\n{separator}]*)'
    return bool(pc.match_substring_regex(text, f"^{cell}(?:[\n{separator}]{cell})*$").as_py())


def _csv_rows(text: str, first: int, header: Header, path: Path) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader(io.StringIO(text), delimiter=header.separator, skipinitialspace=True, strict=True)
    line, width = first, len(header.cells)
    try:
        for row in reader:
            if "".join(row[width:]).strip():
                raise MiedsError(
                    f"{path}, line {line}: {len(row)} cells under {width} headers. "
                    f"Put double quotes around text that holds {header.separator!r}."
                )
            yield line, row
            line = first + reader.line_num
    except csv.Error as error:
        raise MiedsError(
            f"{path}, line {line}: a cell starts with a double quote but does not end with one. "
            'Put quotes around the whole cell, and write each quote inside it as "".'
        ) from error


def _workbook(path: Path, columns: Columns, required: Collection[str]) -> Iterator[_Part]:
    from python_calamine import CalamineError, CalamineWorkbook

    data = read_bytes(path)
    try:
        if data.startswith(_ZIP):
            unpacked = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist())
            check_unpacked_size(unpacked, len(data), path)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise MiedsError(
            f"{path}: not an Excel workbook that can be opened ({error}). Unpack it if it is an archive; "
            "otherwise save it again as .xlsx without a password, or as CSV or plain text."
        ) from error
    seen: list[list[str]] = []
    passed_over = []
    filled = {name: sheet for name, sheet in sheets.items() if sheet.height}
    for name, sheet in filled.items():
        rows = (list(map(_cell_text, row)) for row in sheet.iter_rows())
        top = list(islice(rows, HEADER_ROWS))
        if header := find_header(top, columns, required, path):
            numbered = enumerate(chain(top[header.line :], rows), header.line + 1)
            while batch := list(islice(numbered, BATCH_ROWS)):
                yield _picked(header, batch)
        else:
            seen += top
            passed_over.append(name)
    if len(passed_over) == len(filled):
        raise missing_columns(path, seen, columns, required)
    if passed_over:
        log.info("%s: left out sheets that lack the columns: %s.", path, ", ".join(passed_over))


def _cell_text(value: object) -> str:
    # Excel keeps every number as a float, with 15 digits.
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value)


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    check_file(path, "a table")
    # Python opens the file, since Arrow mishandles some non-ASCII paths on Windows.
    with path.open("rb") as file:
        try:
            yield pq.ParquetFile(file)
        except (pa.ArrowException, OSError) as error:
            raise MiedsError(
                f"{path}: not a whole Parquet file ({str(error).splitlines()[0]}). Copy or make it again."
            ) from error


def _parquet(path: Path, columns: Columns, required: Collection[str]) -> Iterator[_Part]:
    with open_parquet(path) as file:
        names, row = file.schema_arrow.names, 1
        header = _only_header(names, columns, required, path)
        for batch in file.iter_batches(
            BATCH_ROWS, columns=list({names[at] for at in header.positions.values()})
        ):
            cells = {name: _column_text(batch[names[at]], path) for name, at in header.positions.items()}
            yield header, np.arange(row, row + len(batch)), cells
            row += len(batch)


def _column_text(values: pa.Array, path: Path) -> pa.Array:
    if pa.types.is_nested(values.type):
        raise MiedsError(
            f"{path}: a column holds {values.type}, not plain values. Give each a row of its own."
        )
    if pa.types.is_floating(values.type):
        # pandas turns whole numbers into floats when one is missing.
        return pa.array(
            ["" if v is None or v != v else _cell_text(v) for v in values.to_pylist()], pa.string()
        )
    return values.cast(pa.string())
