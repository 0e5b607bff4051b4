"""Labelling dialogues with a model, in parts, so that a table of any size fits in memory."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from mieds.baseline.model import Model, load_model, shared_ontology
from mieds.baseline.seen_text import seen_dialogues
from mieds.core.progress import log, track
from mieds.core.writing import atomic_file, check_own_lines, to_json
from mieds.schemas.dialogue import Label, group_dialogues, rebuild_dialogue
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import cardiology, load_ontology
from mieds.schemas.parquet import WINDOW_KINDS, is_table, read_header, stream_table, table_writer
from mieds.schemas.scores import Scores
from mieds.schemas.table import LABEL, SCHEMAS, Kind, Table


@dataclass(frozen=True)
class Finding:
    category: str
    item: str
    status: str
    probability: float  # in the window that is surest of it
    utterance: int  # the evidence's position in the dialogue, from 0
    speaker: str
    text: str

    @property
    def label(self) -> Label:
        return Label(self.category, self.item, self.status)


@dataclass(frozen=True)
class Record:
    id: str
    findings: tuple[Finding, ...]


def dialogue_records(predictions: Table) -> list[Record]:
    """One record per dialogue of a predictions table, as `predict_table` returns it."""
    details = zip(predictions.column("probabilities"), predictions.column("evidence"), strict=True)
    details_of = {window.key: detail for window, detail in zip(predictions.windows, details, strict=True)}
    records = []
    for dialogue_id, windows in group_dialogues(predictions.windows).items():
        dialogue, newest = rebuild_dialogue(windows, predictions.step)
        surest: dict[Label, tuple[float, int]] = {}
        for window, last in zip(windows, newest, strict=True):
            for label, probability, slot in zip(window.labels or (), *details_of[window.key], strict=True):
                position = last - min(len(window.utterances) - 1 - slot, len(window.turns) - 1)
                surest[label] = max(surest.get(label, (-1, 0)), (round(probability, 4), position))
        labels = predictions.ontology.merge(window.labels or () for window in windows)
        findings = (Finding(*x, *surest[x], *dialogue.utterances[surest[x][1]]) for x in labels)
        records.append(Record(dialogue_id, tuple(findings)))
    return records


# Scores are dense, with a column per label, so this bounds the memory.
_WINDOWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Prediction:
    model: str
    dialogues: int
    windows: int
    labels: int


def predict(
    model: str | Path,
    source: str | Path,
    output: str | Path = "predictions.parquet",
    *,
    records: str | Path | None = None,
    ontology: str | Path | None = None,
) -> Prediction:
    """Label a table of windows, or raw consultations, which are cleaned and masked as `segment` does.

    `model` is a folder or `lexicon`, which looks up the synonyms of `ontology`, by default the table's.
    `records` names a JSON Lines file for each dialogue's merged labels.
    """
    if records:
        check_own_lines(Path(records), b'"findings":', "records")
    loaded, header, parts = open_inputs(model, source, ontology)
    dialogues = windows = labels = 0
    with ExitStack() as stack:
        empty = predict_table(loaded, header)
        write = stack.enter_context(table_writer(output, empty.kind, empty.ontology, empty.options))
        lines = records and stack.enter_context(stack.enter_context(atomic_file(Path(records))).open("wb"))
        for part in track(parts, "Predicting"):
            predicted = predict_table(loaded, part)
            write(predicted.rows)
            if lines:
                lines.writelines(to_json(record) + b"\n" for record in dialogue_records(predicted))
            dialogues += len(predicted.rows["dialogue_id"].unique())
            windows += len(predicted)
            labels += predicted.label_counts().total()
    return Prediction(loaded.name, dialogues, windows, labels)


def open_inputs(
    model: str | Path, source: str | Path, ontology: str | Path | None = None
) -> tuple[Model, Table, Iterable[Table]]:
    """The model, the source as a table without rows, and its windows in parts of whole dialogues."""
    source = Path(source)
    chosen = load_ontology(ontology) if ontology else None
    if not is_table(source):
        from mieds.dataset.segmenting import stream_windows

        loaded = load_model(model, chosen)
        header = Table.from_windows(Kind.WINDOWS, [], loaded.ontology)
        return loaded, header, stream_windows([source], loaded.ontology, size=loaded.window_size)
    header = read_header(source, *WINDOW_KINDS)
    loaded = load_model(model, chosen or header.ontology)
    if header.kind == Kind.WINDOWS and header.ontology == cardiology():
        # `segment` gave the table this ontology by default, so it says nothing of what the user wants.
        if not loaded.ontology.covers(header.ontology):
            log.info("Labelling with the model's ontology, %s.", loaded.ontology.name)
    else:
        shared_ontology(loaded.ontology, header.ontology, source)
    return loaded, header, stream_table(source, *WINDOW_KINDS, rows=_WINDOWS_AT_ONCE)


def predict_table(model: Model, table: Table) -> Table:
    """The table's windows with the model's labels, each with its probability and evidence."""
    windows = table.windows
    row_of = {window.key: row for row, window in enumerate(windows)}
    batches: list[list[int]] = [[]]
    for group in group_dialogues(windows).values():
        if len(batches[-1]) >= _WINDOWS_AT_ONCE:
            batches.append([])
        batches[-1].extend(row_of[window.key] for window in group)
    seen = seen_dialogues(windows, model.train_digests)
    parts = [SCHEMAS[Kind.PREDICTIONS].empty_table()]
    for rows in filter(None, batches):
        scores = model.score([windows[row] for row in rows])
        trained_on = [windows[row].dialogue_id in seen for row in rows]
        parts.append(prediction_rows(table.take(rows), scores, model.ontology, trained_on))
    in_input_order = np.argsort(np.array([row for rows in batches for row in rows], dtype=np.intp))
    options = {**table.options, "predict": {"model": model.name, "version": model.version}}
    return Table(Kind.PREDICTIONS, pa.concat_tables(parts).take(in_input_order), model.ontology, options)


def prediction_rows(table: Table, scores: Scores, ontology: Ontology, trained_on: Sequence[bool]) -> pa.Table:
    rows, columns = np.nonzero(scores.chosen)
    offsets = pa.array(np.searchsorted(rows, np.arange(len(table) + 1)), pa.int32())
    per_label = {
        "labels": pa.array(ontology.labels, LABEL).take(columns),
        "probabilities": pa.array(scores.probabilities[rows, columns], pa.float32()),
        "evidence": pa.array(scores.evidence[rows, columns], pa.int32()),
    }
    data = {name: table.rows[name] for name in table.rows.column_names}
    data |= {name: pa.ListArray.from_arrays(offsets, values) for name, values in per_label.items()}
    return pa.table(data | {"trained_on": trained_on}, SCHEMAS[Kind.PREDICTIONS])
