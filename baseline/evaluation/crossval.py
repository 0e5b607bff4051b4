"""Cross-validation by dialogue, and the learning curve that is made of it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log2
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa

from mieds.baseline.evaluation.evaluate import Candidate, Evaluation, score_predictions
from mieds.baseline.evaluation.metrics import SCOPES, full_f1
from mieds.baseline.evaluation.report import write_error_report
from mieds.baseline.extractor import PUBLISHED, TrainingJob
from mieds.baseline.model import Model, fit, prediction_rows
from mieds.core.bootstrap import RESAMPLES
from mieds.core.errors import MiedsError
from mieds.core.pages import write_page
from mieds.core.progress import track
from mieds.core.writing import to_frame
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import Corpus, is_splits, one_split
from mieds.schemas.dialogue import Window, group_dialogues
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import WINDOW_KINDS, Source, Usual, destination, read_table
from mieds.schemas.scores import Scores
from mieds.schemas.table import Kind, Table

# A dialogue with its repeats, which must stay on one side of any split.
Family = list[Window]


def cross_validate(
    source: Corpus = "labelled.parquet",
    model: str = "quick",
    *,
    folds: int = 5,
    epochs: int | None = None,
    report: str | Path | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score every labelled dialogue with a model trained on the other folds.

    `source` is a labelled table, or a folder of splits whose train and dev are used.
    """
    table = read_development_data(source)
    scores = out_of_fold(model, table, folds, seed, epochs)
    candidate = as_candidate(f"{model}, {folds}-fold", table, scores)
    result = score_predictions(candidate, table.labelled(), RESAMPLES, seed)
    result = replace(result, unlabelled_windows=len(table) - result.windows)
    if report:
        write_error_report(Path(report), result, table.labelled().windows, candidate.predictions.windows)
    return result


def read_development_data(source: Corpus) -> Table:
    names = ("train", "dev") if is_splits(source) else ("train",)
    tables = [read_table(one_split(source, name), Kind.LABELLED, *WINDOW_KINDS) for name in names]
    return replace(tables[0], rows=pa.concat_tables([table.rows for table in tables]))


def out_of_fold(name: str, table: Source, folds: int = 5, seed: int = 0, epochs: int | None = None) -> Scores:
    """Scores for each row of the table, from a model that saw neither its dialogue nor a repeat of it."""
    table = table if isinstance(table, Table) else read_table(table, Kind.LABELLED, *WINDOW_KINDS)
    row_of = {window.key: row for row, window in enumerate(table.windows)}
    shape = len(table), len(table.ontology.labels)
    scores = Scores(np.zeros(shape, np.float32), np.zeros(shape, np.bool_), np.zeros(shape, np.int16))
    for train, held_out in track(make_folds(table, folds, seed), "Folds"):
        fold = fit_on(name, table.ontology, train, seed, epochs).score(held_out)
        rows = [row_of[window.key] for window in held_out]
        scores.probabilities[rows], scores.chosen[rows] = fold.probabilities, fold.chosen
        scores.evidence[rows] = fold.evidence
    return scores


def make_folds(table: Table, folds: int, seed: int) -> list[tuple[list[Family], list[Window]]]:
    """For each fold, the labelled families to train on, in random order, and the windows held out."""
    groups = group_dialogues(table.windows)
    leader = {member: ids[0] for ids in find_repeats(table.dialogues()) for member in ids}
    families: dict[str, Family] = {}
    for dialogue_id, windows in groups.items():
        families.setdefault(leader.get(dialogue_id, dialogue_id), []).extend(windows)
    ordered = list(families.values())
    random.Random(seed).shuffle(ordered)
    # Labelled families first, so that the folds share them evenly.
    ordered.sort(key=lambda family: not _is_labelled(family))
    labelled = list(filter(_is_labelled, ordered))
    if len(labelled) < folds:
        raise MiedsError(
            f"{folds} folds need {folds} different labelled dialogues, not {len(labelled)}. Label more."
        )
    return [
        (
            [family for position, family in enumerate(labelled) if position % folds != fold],
            _joined(ordered[fold::folds]),
        )
        for fold in range(folds)
    ]


def fit_on(name: str, ontology: Ontology, families: Sequence[Family], seed: int, epochs: int | None) -> Model:
    # Only the published models need a dev split, to stop on.
    dev = len(families) // 8 if name in PUBLISHED else 0
    return fit(TrainingJob(name, ontology, _joined(families[dev:]), _joined(families[:dev]), seed, epochs))


def as_candidate(name: str, table: Table, scores: Scores) -> Candidate:
    """Scores for all of the table's rows, as predictions for its labelled ones."""
    rows = prediction_rows(table, scores, table.ontology, [False] * len(table))
    labelled = [row for row, window in enumerate(table.windows) if window.labels is not None]
    return Candidate(name, Table(Kind.PREDICTIONS, rows, table.ontology).take(labelled))


def _is_labelled(family: Family) -> bool:
    return any(window.labels is not None for window in family)


def _joined(families: Sequence[Family]) -> list[Window]:
    return [window for family in families for window in family]


_FOLDS = 5
_FEWEST_DIALOGUES = 4
_MOST_POINTS = 6


@dataclass(frozen=True)
class Spread:
    f1: float  # the mean over the repeats
    low: float
    high: float


@dataclass(frozen=True)
class Point:
    dialogues: int
    windows: int
    window: Spread
    dialogue: Spread


@dataclass(frozen=True)
class LearningCurve:
    model: str
    repeats: int
    points: list[Point]
    last_doubling: float | None  # the window F1 that the last doubling of the data brought

    def to_pandas(self) -> Any:
        return to_frame(self.points)


def learning_curve(
    source: Corpus = "labelled.parquet",
    output: str | Path | None = Usual("learning-curve.html"),
    model: str = "quick",
    *,
    repeats: int = 3,
    epochs: int | None = None,
    seed: int = 0,
) -> LearningCurve:
    """Train on doubling numbers of dialogues, and score each model on a held-out fifth.

    Each of up to five repeats holds out another fifth. Of a folder of splits, only train and dev are used.
    """
    table = read_development_data(source)
    folds = make_folds(table, _FOLDS, seed)[:repeats]
    most = min(len(train) for train, _ in folds)
    sizes = [most >> halvings for halvings in reversed(range(_MOST_POINTS))]
    points = []
    for size in track([size for size in sizes if size >= _FEWEST_DIALOGUES], "Sizes"):
        scores, windows = [], []
        for train, held_out in folds:
            chosen = fit_on(model, table.ontology, train[:size], seed, epochs).score(held_out).chosen
            scores.append(full_f1(held_out, chosen, table.ontology))
            windows.append(sum(window.labels is not None for family in train[:size] for window in family))
        by_scope = ([score[scope] for score in scores] for scope in SCOPES)
        points.append(
            Point(size, round(fmean(windows)), *(Spread(fmean(s), min(s), max(s)) for s in by_scope))
        )
    gain = points[-1].window.f1 - points[-2].window.f1 if len(points) > 1 else None
    curve = LearningCurve(model, len(folds), points, gain)
    if path := destination(output, source):
        write_page(path, "mieds.baseline", "curve.html", curve=curve, log2=log2)
    return curve
