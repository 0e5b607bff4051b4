"""Cross-validation by dialogue, with the folds side by side on every core."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from mieds.baseline.evaluation.evaluate import Candidate, Evaluation, score_predictions
from mieds.baseline.evaluation.mentions import SpanStatuses, span_statuses
from mieds.baseline.evaluation.report import write_error_report
from mieds.baseline.extractor import PUBLISHED, TrainingJob, extractor_module
from mieds.baseline.model import Model, predict_table
from mieds.core.bootstrap import RESAMPLES
from mieds.core.errors import MiedsError
from mieds.core.pages import check_page
from mieds.core.parallel import in_parallel
from mieds.core.progress import collector_paused, track
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import Corpus, is_splits, one_split
from mieds.schemas.parquet import WINDOW_KINDS, Source, read_table
from mieds.schemas.scores import Scores
from mieds.schemas.table import Kind, Table
from mieds.text.transcript import Indices

T = TypeVar("T")

_WORTH_PROCESSES = 15_000  # windows trained on and scored, in all


class Fold(NamedTuple):
    """Rows of a table. A family is a dialogue with its repeats, which must stay on one side."""

    train: list[Indices]  # each labelled family's, in random order
    held_out: Indices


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
    if report:
        check_page(Path(report), "evaluation.html")
    table = read_development_data(source)
    parts = fold_rows(table, folds, seed, unlabelled=False)
    predicted, statuses = zip(*run_folds(_predicted, model, table, parts, seed, epochs), strict=True)
    held_out = np.concatenate([fold.held_out for fold in parts])
    order = np.argsort(held_out)
    rows = pa.concat_tables(predicted).take(
        order[table.rows["labels"].is_valid().to_numpy()[held_out[order]]]
    )
    candidate = Candidate(
        f"{model}, {folds}-fold",
        Table(Kind.PREDICTIONS, rows, table.ontology),
        span_statuses={name: own for fold in statuses for name, own in (fold or {}).items()},
    )
    gold = table.labelled()
    with collector_paused():
        result = score_predictions(candidate, gold, RESAMPLES, seed)
    result = replace(result, unlabelled_windows=len(table) - result.windows)
    if report:
        write_error_report(Path(report), result, gold, candidate.predictions)
    return result


def _predicted(model: Model, held_out: Table) -> tuple[pa.Table, SpanStatuses | None]:
    return predict_table(model, held_out).rows, span_statuses(model.extractor, held_out)


def read_development_data(source: Corpus) -> Table:
    names = ("train", "dev") if is_splits(source) else ("train",)
    tables = [read_table(one_split(source, name), Kind.LABELLED, *WINDOW_KINDS) for name in names]
    return replace(tables[0], rows=pa.concat_tables([table.rows for table in tables]))


def out_of_fold(
    name: str,
    table: Source,
    folds: int = 5,
    seed: int = 0,
    epochs: int | None = None,
    train_windows: int | None = None,
) -> Scores:
    """Scores for each row of the table, from a model that saw neither its dialogue nor a repeat of it.

    With `train_windows`, each model learns from no more dialogues than hold about that many.
    """
    table = table if isinstance(table, Table) else read_table(table, Kind.LABELLED, *WINDOW_KINDS)
    shape, parts = (len(table), len(table.ontology.labels)), fold_rows(table, folds, seed)
    for train, _ in parts if train_windows else ():
        del train[1 + np.searchsorted(np.cumsum(list(map(len, train))), train_windows or 0) :]
    scores = Scores(np.zeros(shape, np.float32), np.zeros(shape, np.bool_), np.zeros(shape, np.int16))
    for fold, (_, rows) in zip(run_folds(_scored, name, table, parts, seed, epochs), parts, strict=True):
        scores.probabilities[rows], scores.chosen[rows] = fold.probabilities, fold.chosen
        scores.evidence[rows] = fold.evidence
    return scores


def _scored(model: Model, held_out: Table) -> Scores:
    return replace(model.score(held_out.windows), mentions=None)


def run_folds(
    use: Callable[[Model, Table], T],
    name: str,
    table: Table,
    folds: Sequence[Fold],
    seed: int,
    epochs: int | None,
) -> Iterator[T]:
    """For each fold, what `use` makes of its model and its held-out windows."""
    extractor_module(name)
    # A copy has no Python objects to send along with its rows.
    jobs = [(use, name, replace(table), fold, seed, epochs) for fold in folds]
    if name not in ("quick", "lexicon"):  # a network uses every core itself
        return (_run_fold(*job) for job in track(jobs, "Folds"))
    work = sum(len(rows) for fold in folds for rows in (*fold.train, fold.held_out))
    return in_parallel(_run_fold, jobs, "Folds", work >= _WORTH_PROCESSES)


def _run_fold(
    use: Callable[[Model, Table], T], name: str, table: Table, fold: Fold, seed: int, epochs: int | None
) -> T:
    with collector_paused() if name == "quick" else nullcontext():
        return use(fit_fold(name, table, fold, seed, epochs), table.take(fold.held_out))


def fold_rows(table: Table, folds: int, seed: int, unlabelled: bool = True) -> list[Fold]:
    """With `unlabelled`, the families that have no labels are held out too."""
    known = table.rows["labels"].is_valid().to_numpy()
    ids, dialogue = table.dialogue_ids(), table.dialogue_numbers()
    order = np.lexsort((table.rows["window_index"].to_numpy(), dialogue))
    with collector_paused():
        leader = {member: group[0] for group in find_repeats(table.dialogues()) for member in group}
    members: dict[str, list[Indices]] = {}
    for name, rows in zip(ids, np.split(order, np.cumsum(np.bincount(dialogue))), strict=False):
        members.setdefault(leader.get(name, name), []).append(rows)
    families = list(map(np.concatenate, members.values()))
    random.Random(seed).shuffle(families)
    labelled = [rows for rows in families if known[rows].any()]
    if len(labelled) < folds:
        raise MiedsError(
            f"{folds} folds need {folds} different labelled dialogues, not {len(labelled)}. Label more."
        )
    # Labelled families first, so that the folds share them evenly.
    ordered = labelled + [rows for rows in families if unlabelled and not known[rows].any()]
    return [
        Fold(
            [rows for n, rows in enumerate(labelled) if n % folds != fold],
            np.concatenate(ordered[fold::folds]),
        )
        for fold in range(folds)
    ]


def fit_fold(name: str, table: Table, fold: Fold, seed: int = 0, epochs: int | None = None) -> Model:
    """A model to score with, which is not for saving: it keeps no record of its training."""
    windows = table.take(np.concatenate(fold.train)).windows
    # Only the published models need a dev split, to stop on.
    held = sum(map(len, fold.train[: len(fold.train) // 8])) if name in PUBLISHED else 0
    job = TrainingJob(name, table.ontology, windows[held:], windows[:held], seed, epochs)
    return Model(name, extractor_module(name).train(job), "unsaved", len(windows[0].utterances))
