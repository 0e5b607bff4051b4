"""How F1 grows with the number of labelled dialogues."""

from dataclasses import dataclass
from math import log2
from pathlib import Path
from statistics import fmean

from mieds.baseline.crossval import fit_on, make_folds, read_development_data
from mieds.baseline.scoring import SCOPES, full_f1
from mieds.core.pages import write_page
from mieds.core.progress import track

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


def learning_curve(
    source: str | Path = "labelled.parquet",
    output: str | Path | None = "learning-curve.html",
    model: str = "quick",
    *,
    repeats: int = 3,
    epochs: int | None = None,
    seed: int = 0,
) -> LearningCurve:
    """Train on doubling numbers of dialogues, and score each model on a held-out fifth.

    Each of up to five repeats holds out another fifth. Of a folder of splits, only train and dev are used.
    """
    table = read_development_data(Path(source))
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
    if output:
        write_page(Path(output), "mieds.baseline", "curve.html", curve=curve, log2=log2)
    return curve
