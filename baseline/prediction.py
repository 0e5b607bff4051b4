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
from mieds.core.writing import atomic_open, check_own_lines, check_suffix, to_json
from mieds.dataset.readers.records import DEFAULTS, RawOptions
from mieds.dataset.segmenting import Paths, is_raw, stream_windows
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
    read_table,
    table_parts,
    table_writer,
)
from mieds.schemas.table import Kind, Table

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
    folder = next((file.parent for file in (path, records) if file), None)
    loaded, header, parts = open_inputs(model, source, ontology, options, folder)
    dialogues = windows = labels = 0
    kept, book = list[pa.Table](), Workbook(records, loaded) if records and for_people else None
    with ExitStack() as stack:
        empty = predict_table(loaded, header)
        write = (
            stack.enter_context(table_writer(path, empty.kind, empty.ontology, empty.options))
            if path
            else kept.append
        )
        lines = stack.enter_context(atomic_open(records)) if records and not book else None
        for part in track(parts, "Predicting"):
            predicted = predict_table(loaded, part)
            write(predicted.rows)
            carried = _carried(part, source, options.carry) if records else {}
            if lines:
                lines.writelines(_line(record, carried) for record in dialogue_records(predicted))
            if book:
                book.add(predicted, carried)
            dialogues += len(predicted.dialogue_ids())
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
    check_suffix(path, "records are a workbook, CSV or JSON Lines", *SUFFIXES, ".jsonl", ".json")
    if path.suffix.lower() in SUFFIXES:
        check_overwrite(path)
    else:
        check_own_lines(path, b'"findings":', "records")


def _carried(part: Table, source: Input, wanted: Sequence[str]) -> Mapping[str, Mapping[str, str]]:
    """The raw file's further columns, by dialogue. For a table, `segment --carry` kept them beside it."""
    if "carried" in part.options:
        return dict(part.options["carried"])
    ids = part.dialogue_ids()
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
    folder: Path | None = None,
) -> tuple[Model, Table, Iterable[Table]]:
    """The model, the source as a table without rows, and its windows in parts of whole dialogues.

    Raw files are read with the options that `segment` was last given in `folder`.
    """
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
            given, loaded.ontology, loaded.window_size, 1, reading, offered=bool(options), folder=folder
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
