"""Tables in and out: versioned Parquet files, and the DataFrames and results that stand for them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mieds.core.errors import MiedsError
from mieds.core.reading import check_version
from mieds.core.tables import open_parquet
from mieds.core.writing import atomic_open, check_suffix
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import cardiology, ontology_from_data
from mieds.schemas.table import (
    FORMAT_VERSION,
    METADATA_KEY,
    PART_WINDOWS,
    SCHEMAS,
    SHARING,
    SPEAKERS,
    WINDOW_COLUMNS,
    Kind,
    Outcome,
    Table,
)

if TYPE_CHECKING:
    from pandas import DataFrame

SPLITS = ("train", "dev", "test")
BATCH_ROWS = 32_768

_KEYS = ["dialogue_id", "window_index"]
_MADE_BY = {
    Kind.WINDOWS: "segment",
    Kind.ANNOTATIONS: "pull-labelstudio",
    Kind.LABELLED: "adjudicate",
    Kind.PREDICTIONS: "predict",
}
# The kinds with one row per window.
WINDOW_KINDS = (Kind.WINDOWS, Kind.LABELLED, Kind.PREDICTIONS)


@dataclass(frozen=True, kw_only=True)
class TableResult:
    """The result of a function that made a table. Any other function takes it in place of that table."""

    _made: Table | Path | None = field(default=None, repr=False, compare=False)

    @property
    def table(self) -> Table:
        if self._made is None:
            raise MiedsError(f"This {type(self).__name__} holds no table.")
        return read_table(self._made)

    def to_pandas(self) -> "DataFrame":
        return self.table.to_pandas()


Source: TypeAlias = "str | Path | Table | TableResult | DataFrame"


class Usual(str):
    """An output's default name, which is written only when the input is a path too."""


def is_path(source: object) -> TypeGuard[str | Path]:
    return isinstance(source, str | PathLike)


def name_of(source: object) -> str:
    """What an error calls the source."""
    return str(source) if is_path(source) else "The table"


def destination(output: str | Path | None, source: object) -> Path | None:
    return Path(output) if output and (is_path(source) or not isinstance(output, Usual)) else None


def is_table(path: Path) -> bool:
    """Whether the file is meant as one of our tables, as against raw consultations or a CSV."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            return False
    with open_parquet(path) as parquet:
        return "window_index" in parquet.schema_arrow.names


def read_table(path: Source, *kinds: Kind) -> Table:
    """A whole table, from its file or a DataFrame. If `kinds` are given, any other kind is refused."""
    name = name_of(path)
    if isinstance(path, Table | TableResult):
        table = path if isinstance(path, Table) else path.table
        _check_kind(table.kind, kinds, name)
    elif is_path(path):
        with open_parquet(Path(path)) as file:
            table = _filled(_header(file.schema_arrow, name, kinds), file.read(), name)
    else:
        rows = _frame_rows(path)
        table = _filled(_header(rows.schema, name, kinds), rows, name)
    if table.kind != Kind.ANNOTATIONS and len(table.rows.group_by(_KEYS).aggregate([])) < len(table):
        raise MiedsError(f"{name}: some windows stand twice. Give each dialogue its own dialogue_id.")
    return table.located()


def _frame_rows(frame: Any) -> pa.Table:
    if not hasattr(frame, "attrs"):
        raise MiedsError(f"A {type(frame).__name__} is not a table. Give a Table, a DataFrame or a path.")
    try:
        rows = pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise MiedsError(f"The table: a column mixes values of several types ({error}).") from error
    return rows.replace_schema_metadata({METADATA_KEY: frame.attrs.get(METADATA_KEY, "")})


def read_header(path: str | Path, *kinds: Kind) -> Table:
    """A table's kind, ontology and options, with no rows."""
    with open_parquet(Path(path)) as file:
        return _header(file.schema_arrow, str(path), kinds)


def stream_table(path: str | Path, *kinds: Kind, rows: int = BATCH_ROWS) -> Iterator[Table]:
    """Read a table in parts of about `rows` rows. A run of one dialogue's rows is never cut."""
    path = Path(path)
    with open_parquet(path) as file:
        header = _header(file.schema_arrow, str(path), kinds)
        held = header.rows
        for batch in file.iter_batches(rows):
            held = pa.concat_tables([held, _filled(header, pa.table(batch), str(path)).rows])
            ids = held["dialogue_id"]
            others = pc.indices_nonzero(pc.not_equal(ids, ids[-1]))
            if len(others):
                cut = others[-1].as_py() + 1
                yield replace(header, rows=held.slice(0, cut)).located()
                held = held.slice(cut)
        if len(held):
            yield replace(header, rows=held).located()


def table_parts(source: Source) -> tuple[Table, Iterable[Table]]:
    """A table of windows without its rows, and its rows in parts. A file is read as they are needed."""
    if is_path(source):
        return read_header(source, *WINDOW_KINDS), stream_table(source, *WINDOW_KINDS, rows=2 * PART_WINDOWS)
    table = read_table(source, *WINDOW_KINDS)
    return table.take([]), [table]


def split_path(folder: str | Path, split: str) -> Path:
    path = Path(folder) / f"{split}.parquet"
    if not path.is_file():
        raise MiedsError(f"{folder}: holds no {path.name}. `mieds build-splits` makes a folder of splits.")
    return path


def read_split(folder: str | Path, split: str) -> Table:
    """Read `train`, `dev` or `test` from a folder of splits."""
    return read_table(split_path(folder, split), *WINDOW_KINDS)


def write_table(table: Source, path: str | Path) -> None:
    """Write a table with its ontology and options. It may replace only a table of its own kind."""
    table = table if isinstance(table, Table) else read_table(table)
    with table_writer(path, table.kind, table.ontology, table.options) as write:
        write(table.rows)


@contextmanager
def table_writer(
    path: str | Path, kind: Kind, ontology: Ontology, options: Mapping[str, Any], sharing: bool = False
) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends rows. The file appears, whole, when the block ends.

    Rows that are `SHARING` read back as any others do, since Arrow's own schema is not stored.
    """
    check_overwrite(Path(path), kind)
    # Every row group would repeat all the shared texts, so such rows are not cut into several.
    schema, group_rows = (SHARING, None) if sharing else (SCHEMAS[kind], BATCH_ROWS)
    header = Table(kind, SCHEMAS[kind].empty_table(), ontology, options).header()
    tuning = {"compression": "zstd", "write_statistics": _KEYS, "write_batch_size": 16384}
    with (
        atomic_open(Path(path)) as file,
        pq.ParquetWriter(file, schema, store_schema=False, **tuning) as writer,
    ):
        writer.add_key_value_metadata({METADATA_KEY: header})
        yield lambda rows: writer.write_table(rows.cast(schema), group_rows)


def check_overwrite(path: Path, kind: Kind, made_by: str | None = None) -> None:
    """Only a table of the same kind may be replaced: anything else may be somebody's work.

    With `made_by`, it must also be that command's, and hold no labels that annotators added.
    """
    check_suffix(path, "a table is a Parquet file", ".parquet")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if not is_table(path):
        what = "something else"
    elif (header := read_header(path)).kind != kind:
        what = f"a table of kind '{header.kind}'"
    elif made_by and "adjudicate" in header.options:
        what = "labels that your annotators made"
    elif made_by and made_by not in header.options:
        what = "another command's table"
    else:
        return
    raise MiedsError(f"{path}: already holds {what}, which would be lost. Choose another with -o.")


def _header(schema: pa.Schema, name: str, kinds: tuple[Kind, ...]) -> Table:
    if missing := [column for column, _ in WINDOW_COLUMNS[:5] if column not in schema.names]:
        raise MiedsError(
            f"{name}: not a mieds table: it lacks {', '.join(missing)}. Run `mieds segment` on it."
        )
    metadata = schema.metadata or {}
    through_pandas = orjson.loads(metadata.get(b"PANDAS_ATTRS", b"{}"))
    if stored := metadata.get(METADATA_KEY.encode()) or through_pandas.get(METADATA_KEY):
        header = orjson.loads(stored)
        check_version(header.get("version"), FORMAT_VERSION, Path(name))
        kind, options = Kind(header["kind"]), header["options"]
        ontology = ontology_from_data(header["ontology"], Path(name))
    else:
        # pandas drops the metadata of a file that it read itself.
        marks = {"annotator": Kind.ANNOTATIONS, "probabilities": Kind.PREDICTIONS, "decision": Kind.LABELLED}
        plain = next((wanted for wanted in kinds if wanted != Kind.ANNOTATIONS), Kind.LABELLED)
        kind = next((marks[column] for column in marks if column in schema.names), plain)
        ontology, options = cardiology(), {}
    _check_kind(kind, kinds, name)
    return Table(kind, SCHEMAS[kind].empty_table(), ontology, options)


def _check_kind(kind: Kind, kinds: tuple[Kind, ...], name: str) -> None:
    if kinds and kind not in kinds:
        raise MiedsError(
            f"{name}: a table of kind '{kind}', where '{kinds[0]}' is needed. "
            f"`mieds {_MADE_BY[kinds[0]]}` makes one."
        )


def _filled(header: Table, rows: pa.Table, path: str) -> Table:
    """The rows in the newest format. Columns that an older one lacks are null."""
    columns = {}
    for column in header.rows.schema:
        values = rows[column.name] if column.name in rows.column_names else pa.nulls(len(rows))
        try:
            columns[column.name] = values.cast(column.type)
        except pa.ArrowException as error:
            raise MiedsError(f"{path}: column {column.name} is {values.type}, not {column.type}.") from error
    for name, _ in WINDOW_COLUMNS[:4]:
        if columns[name].null_count:
            raise MiedsError(f"{path}: column {name} has empty cells. Fill them in or remove those rows.")
    if strangers := set(pc.list_flatten(columns["speakers"]).unique().to_pylist()) - SPEAKERS:
        raise MiedsError(f"{path}: has the speaker {strangers.pop()!r}. Write patient or doctor there.")
    if header.kind == Kind.ANNOTATIONS:
        implied = pc.if_else(pc.is_valid(columns["labels"]), Outcome.LABELLED.value, Outcome.SKIPPED.value)
        columns["outcome"] = pc.coalesce(columns["outcome"], implied)
        columns |= {name: columns[name].fill_null(False) for name in ("suggestion_shown", "review")}
    table = replace(header, rows=pa.table(columns))
    if problems := table.ontology.describe_problems(table.label_counts()):
        raise MiedsError(
            f"{path}: labels outside its ontology, {table.ontology.name}: {problems}. If another program "
            "saved the file, the ontology was lost: save it with mieds.schemas.write_table."
        )
    return table
