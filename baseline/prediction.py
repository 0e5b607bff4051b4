"""Labelling dialogues with a model, in parts, so that a table of any size fits in memory."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from mieds.baseline.extractor import WITHOUT_LABELS
from mieds.baseline.model import Model, ModelSource, load_model, predict_table, shared_ontology
from mieds.baseline.workbook import SUFFIXES, Workbook, check_overwrite
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.core.writing import atomic_file, check_own_lines, to_json
from mieds.dataset.readers.records import DEFAULTS, RawOptions
from mieds.dataset.segmenting import Paths, stream_windows
from mieds.dataset.sources import carried_beside
from mieds.dataset.split_folder import CROISSANT, Corpus, one_split
from mieds.schemas.dialogue import Finding
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import cardiology, load_ontology
from mieds.schemas.parquet import (
    WINDOW_KINDS,
    Source,
    TableResult,
    Usual,
    destination,
    is_path,
    is_table,
    name_of,
    read_header,
    read_table,
    stream_table,
    table_writer,
)
from mieds.schemas.table import PART_WINDOWS, Kind, Table

# A table, splits (whose test split is used) or raw consultations.
Input: TypeAlias = "Corpus | Paths"


@dataclass(frozen=True)
class Record:
    id: str
    findings: tuple[Finding, ...]


def dialogue_records(predictions: Source) -> list[Record]:
    """One record per dialogue of a table with labels, such as `predict_table` returns."""
    return [Record(*pair) for pair in read_table(predictions, *WINDOW_KINDS).findings().items()]


@dataclass(frozen=True)
class Prediction(TableResult):
    model: str
    dialogues: int
    windows: int
    labels: int
    findings: int | None = None  # the rows of a workbook
    left_out: Mapping[str, int] = field(default_factory=dict)  # mentions that are no findings, by reason
    dropped: Mapping[str, int] = field(default_factory=dict)  # of an llm's answers, by reason
    files: Sequence[Path] = ()


def predict(
    model: ModelSource,
    source: Input,
    output: str | Path | None = Usual("predictions.parquet"),
    *,
    records: str | Path | None = None,
    ontology: str | Path | Ontology | None = None,
    options: RawOptions = DEFAULTS,
) -> Prediction:
    """Label a table of windows, or raw consultations, which are cleaned and masked as `segment` does.

    `model` is a folder; or `lexicon` or `llm`, which look for `ontology`'s items, by default the table's.
    `records` names a file for each dialogue's findings: .xlsx or .csv for people, or else JSON Lines.
    """
    path, records = destination(output, source), Path(records) if records else None
    for_people = records is not None and records.suffix.lower() in SUFFIXES
    if records:
        _check_records(records, path)
    elif options.carry:
        raise MiedsError(
            "--carry adds columns to the records. Name their file, as in --records findings.xlsx"
        )
    loaded, header, parts = open_inputs(model, source, ontology, options)
    dialogues = windows = labels = 0
    kept, book = list[pa.Table](), Workbook(records, loaded) if records and for_people else None
    with ExitStack() as stack:
        empty = predict_table(loaded, header)
        write = (
            stack.enter_context(table_writer(path, empty.kind, empty.ontology, empty.options))
            if path
            else kept.append
        )
        lines = (
            records and not book and stack.enter_context(stack.enter_context(atomic_file(records)).open("wb"))
        )
        for part in track(parts, "Predicting"):
            predicted = predict_table(loaded, part)
            write(predicted.rows)
            carried = _carried(part, source, options.carry) if records else {}
            if lines:
                lines.writelines(_line(record, carried) for record in dialogue_records(predicted))
            if book:
                book.add(predicted, carried)
            dialogues += len(predicted.rows["dialogue_id"].unique())
            windows += len(predicted)
            labels += predicted.label_counts().total()
        if book:
            book.write()
    return Prediction(
        loaded.name,
        dialogues,
        windows,
        labels,
        book.findings if book else None,
        dict(book.chart.left_out) if book else {},
        dict(getattr(loaded.extractor, "dropped", {})),
        [file for file in (path, *(book.paths if book else [records])) if file],
        _made=path or replace(empty, rows=pa.concat_tables([empty.rows, *kept])),
    )


def _check_records(path: Path, table: Path | None) -> None:
    if table and table.resolve() == path.resolve():
        raise MiedsError(f"{path}: -o and --records name the same file. Choose another for one of them.")
    if path.suffix.lower() in (".xls", ".xlsm", ".ods", ".et", ".tsv", ".parquet", ".html", ".sav", ".gz"):
        raise MiedsError(f"{path}: give --records a name that ends in .xlsx, .csv or .jsonl.")
    if path.suffix.lower() in SUFFIXES:
        check_overwrite(path)
    else:
        check_own_lines(path, b'"findings":', "records")


def _carried(part: Table, source: Input, wanted: Sequence[str]) -> Mapping[str, Mapping[str, str]]:
    """The raw file's further columns, by dialogue. For a table, `segment --carry` kept them beside it."""
    if "carried" in part.options:
        return dict(part.options["carried"])
    ids = part.rows["dialogue_id"].unique().to_pylist()
    carried = carried_beside(source, ids) if is_path(source) and is_table(Path(source)) else {}
    if missing := set(wanted).difference(*carried.values()):
        raise MiedsError(
            f"{name_of(source)}: was segmented without --carry {min(missing)}. Give predict the raw file."
        )
    return {name: {h: own.get(h, "") for h in wanted or own} for name, own in carried.items()}


def _line(record: Record, carried: Mapping[str, Mapping[str, str]]) -> bytes:
    further = {"carried": carried[record.id]} if record.id in carried else {}
    return to_json(vars(record) | further) + b"\n"


def open_inputs(
    model: ModelSource,
    source: Input,
    ontology: str | Path | Ontology | None = None,
    options: RawOptions | None = None,
) -> tuple[Model, Table, Iterable[Table]]:
    """The model, the source as a table without rows, and its windows in parts of whole dialogues."""
    chosen = load_ontology(ontology) if ontology else None
    given: Any = source
    if isinstance(given, Mapping) or (is_path(given) and (Path(given) / CROISSANT).is_file()):
        given = one_split(given, "test")
    if is_raw(given):
        loaded = _load(model, chosen)
        header = Table.from_windows(Kind.WINDOWS, [], loaded.ontology)
        asked, trained = options or DEFAULTS, loaded.raw_options
        reading = replace(asked, join=asked.join and trained.join, clean=asked.clean and trained.clean)
        if not chosen and str(model) in WITHOUT_LABELS:
            log.info("Looking for the items of cardiology. For all specialities, pass --ontology general.")
        windows = stream_windows(
            given, loaded.ontology, loaded.window_size, 1, reading, offered=bool(options)
        )
        return loaded, header, windows
    if options and (options.speakers or options.columns or options.rules):
        raise MiedsError(f"{name_of(given)}: is segmented already. Leave out the options for raw files.")
    header, parts = table_parts(given)
    loaded = _load(model, chosen, header.ontology)
    if header.kind == Kind.WINDOWS and header.ontology == cardiology():
        # `segment` gave the table this ontology by default, so it says nothing of what the user wants.
        if not loaded.ontology.covers(header.ontology):
            log.info("Labelling with the model's ontology, %s.", loaded.ontology.name)
    else:
        shared_ontology(loaded.ontology, header.ontology, name_of(given))
    return loaded, header, parts


def _load(model: ModelSource, chosen: Ontology | None, otherwise: Ontology | None = None) -> Model:
    loaded = load_model(model, chosen or otherwise)
    if chosen and chosen != loaded.ontology:
        log.warning("This model keeps its own ontology, %s: --ontology is not used.", loaded.ontology.name)
    return loaded


def is_raw(source: Any) -> bool:
    if is_path(source):
        return not is_table(Path(source))
    return not isinstance(source, Table | TableResult) and "window_index" not in getattr(
        source, "columns", ()
    )


def table_parts(source: Source) -> tuple[Table, Iterable[Table]]:
    """A table without its rows, and its rows in parts. A file is read as they are needed."""
    if is_path(source):
        return read_header(source, *WINDOW_KINDS), stream_table(source, *WINDOW_KINDS, rows=2 * PART_WINDOWS)
    table = read_table(source, *WINDOW_KINDS)
    return table.take([]), [table]
