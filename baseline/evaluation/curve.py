"""The learning curve: what each doubling of the labelled dialogues has brought."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import log2
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.evaluation.crossval import Fold, fold_rows, read_development_data, run_folds
from mieds.baseline.evaluation.metrics import SCOPES, answers, per_example
from mieds.baseline.model import Model
from mieds.core.bootstrap import RESAMPLES, Interval, interval, resampled_sums, sum_by_group
from mieds.core.errors import MiedsError
from mieds.core.pages import check_page, write_page
from mieds.core.writing import to_frame
from mieds.dataset.split_folder import Corpus
from mieds.schemas.parquet import Usual, destination
from mieds.schemas.scores import windows_at_once
from mieds.schemas.table import Table

_FOLDS = 5
_FEWEST_DIALOGUES = 4
_MOST_POINTS = 6
_SMALL_GAIN = 0.01

# A row per held-out dialogue: the sum of its F1s, and how many they are.
Tally = NDArray[np.float64]


@dataclass(frozen=True)
class Spread:
    f1: float  # the mean over the repeats
    low: float
    high: float


@dataclass(frozen=True)
class Gain:
    """The F1 that a doubling brought. The interval is from resampling the held-out dialogues."""

    f1: float
    ci: Interval | None


@dataclass(frozen=True)
class Point:
    dialogues: int
    windows: int
    window: Spread
    dialogue: Spread
    gain: dict[str, Gain] | None  # by scope, over the point before


@dataclass(frozen=True)
class LearningCurve:
    model: str
    repeats: int
    points: list[Point]
    last_doubling: float | None  # the window F1 that the last doubling of the data brought
    last_doubling_ci: Interval | None
    trend: Literal["rising", "level", "unclear"]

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
    if not 1 <= repeats <= _FOLDS:
        raise MiedsError(f"--repeats {repeats}: must be from 1 to {_FOLDS}, since each holds out a fifth.")
    if path := destination(output, source):
        check_page(path, "curve.html")
    table = read_development_data(source)
    folds = fold_rows(table, _FOLDS, seed, unlabelled=False)[:repeats]
    most, known = min(len(fold.train) for fold in folds), table.rows["labels"].is_valid().to_numpy()
    sizes = [size for halvings in range(_MOST_POINTS) if (size := most >> halvings) >= _FEWEST_DIALOGUES]
    jobs = [Fold(train[:size], held_out) for size in sizes for train, held_out in folds]
    results = list(run_folds(_tallies, model, table, jobs, seed, epochs))
    points, earlier = list[Point](), dict[str, list[Tally]]()
    for number, size in reversed(list(enumerate(sizes))):
        own = slice(number * repeats, (number + 1) * repeats)
        tallies = {scope: [result[scope] for result in results[own]] for scope in SCOPES}
        windows = round(fmean(known[np.concatenate(job.train)].sum() for job in jobs[own]))
        gain = {scope: _gain(earlier[scope], tallies[scope], seed) for scope in earlier}
        points.append(
            Point(size, windows, _spread(tallies["window"]), _spread(tallies["dialogue"]), gain or None)
        )
        earlier = tallies
    last = gain.get("window")
    curve = LearningCurve(
        model, repeats, points, last.f1 if last else None, last.ci if last else None, trend(gain)
    )
    if path:
        write_page(path, "mieds.baseline", "curve.html", curve=curve, log2=log2)
    return curve


def trend(gains: Mapping[str, Gain]) -> Literal["rising", "level", "unclear"]:
    """Only what the last doubling shows beyond chance, with neither scope against it."""
    bounds = [gain.ci for gain in gains.values() if gain.ci]
    if any(low > 0 for low, _ in bounds) and all(gain.f1 >= 0 for gain in gains.values()):
        return "rising"
    return "level" if bounds and all(high < _SMALL_GAIN for _, high in bounds) else "unclear"


def _tallies(model: Model, held_out: Table) -> dict[str, Tally]:
    found: dict[str, list[Tally]] = {scope: [] for scope in SCOPES}
    for rows in held_out.parts(windows_at_once(held_out.ontology)):
        windows = held_out.take(rows).windows
        for scope, own in answers(windows, model.score(windows).chosen, held_out.ontology).items():
            f1 = per_example(own.gold, own.predicted)[:, 2]
            found[scope].append(sum_by_group(np.stack([f1, np.ones_like(f1)], axis=1), own.dialogue))
    return {scope: np.concatenate(parts) for scope, parts in found.items()}


def _spread(tallies: Sequence[Tally]) -> Spread:
    scores = [float(tally[:, 0].sum() / tally[:, 1].sum()) for tally in tallies]
    return Spread(fmean(scores), min(scores), max(scores))


def _gain(before: Sequence[Tally], after: Sequence[Tally], seed: int) -> Gain:
    """Both models of a repeat scored the same dialogues, so their differences are resampled."""
    sums = [
        resampled_sums(later - earlier * [1, 0], RESAMPLES, seed + repeat)
        for repeat, (earlier, later) in enumerate(zip(before, after, strict=True))
    ]
    ci = interval(np.mean([each[:, 0] / each[:, 1] for each in sums], axis=0))
    return Gain(_spread(after).f1 - _spread(before).f1, ci if min(map(len, after)) > 1 else None)
