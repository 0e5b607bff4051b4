"""Labelling dialogues with a model, in parts, so that a table of any size fits in memory."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from mieds.baseline.model import Model, ModelSource, load_model, predict_table, shared_ontology
from mieds.core.progress import log, track
from mieds.core.writing import atomic_file, check_own_lines, to_json
from mieds.dataset.segmenting import Paths, stream_windows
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
from mieds.schemas.scores import WINDOWS_SCORED_AT_ONCE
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


def predict(
    model: ModelSource,
    source: Input,
    output: str | Path | None = Usual("predictions.parquet"),
    *,
    records: str | Path | None = None,
    ontology: str | Path | Ontology | None = None,
) -> Prediction:
    """Label a table of windows, or raw consultations, which are cleaned and masked as `segment` does.

    `model` is a folder or `lexicon`, which looks up the synonyms of `ontology`, by default the table's.
    `records` names a JSON Lines file for each dialogue's merged labels.
    """
    if records:
        check_own_lines(Path(records), b'"findings":', "records")
    loaded, header, parts = open_inputs(model, source, ontology)
    dialogues = windows = labels = 0
    path, kept = destination(output, source), list[pa.Table]()
    with ExitStack() as stack:
        empty = predict_table(loaded, header)
        write = (
            stack.enter_context(table_writer(path, empty.kind, empty.ontology, empty.options))
            if path
            else kept.append
        )
        lines = records and stack.enter_context(stack.enter_context(atomic_file(Path(records))).open("wb"))
        for part in track(parts, "Predicting"):
            predicted = predict_table(loaded, part)
            write(predicted.rows)
            if lines:
                lines.writelines(to_json(record) + b"\n" for record in dialogue_records(predicted))
            dialogues += len(predicted.rows["dialogue_id"].unique())
            windows += len(predicted)
            labels += predicted.label_counts().total()
    made = path or replace(empty, rows=pa.concat_tables([empty.rows, *kept]))
    return Prediction(loaded.name, dialogues, windows, labels, _made=made)


def open_inputs(
    model: ModelSource, source: Input, ontology: str | Path | Ontology | None = None
) -> tuple[Model, Table, Iterable[Table]]:
    """The model, the source as a table without rows, and its windows in parts of whole dialogues."""
    chosen = load_ontology(ontology) if ontology else None
    given: Any = source
    if isinstance(given, Mapping) or (is_path(given) and (Path(given) / CROISSANT).is_file()):
        given = one_split(given, "test")
    if is_raw(given):
        loaded = load_model(model, chosen)
        header = Table.from_windows(Kind.WINDOWS, [], loaded.ontology)
        return (
            loaded,
            header,
            stream_windows(given, loaded.ontology, loaded.window_size, 1, loaded.raw_options),
        )
    header, parts = table_parts(given)
    loaded = load_model(model, chosen or header.ontology)
    if header.kind == Kind.WINDOWS and header.ontology == cardiology():
        # `segment` gave the table this ontology by default, so it says nothing of what the user wants.
        if not loaded.ontology.covers(header.ontology):
            log.info("Labelling with the model's ontology, %s.", loaded.ontology.name)
    else:
        shared_ontology(loaded.ontology, header.ontology, name_of(given))
    return loaded, header, parts


def is_raw(source: Any) -> bool:
    if is_path(source):
        return not is_table(Path(source))
    return not isinstance(source, Table | TableResult) and "window_index" not in getattr(
        source, "columns", ()
    )


def table_parts(source: Source) -> tuple[Table, Iterable[Table]]:
    """A table without its rows, and its rows in parts. A file is read as they are needed."""
    if is_path(source):
        return read_header(source, *WINDOW_KINDS), stream_table(
            source, *WINDOW_KINDS, rows=WINDOWS_SCORED_AT_ONCE
        )
    table = read_table(source, *WINDOW_KINDS)
    return table.take([]), [table]
