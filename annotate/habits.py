"""What lies behind a kappa: each annotator's habits, the classes that get confused, the disputed units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mieds.annotate.coefficients import ratio
from mieds.annotate.judgements import Judgements, Numbers, one_hot, tally
from mieds.annotate.levels import Levels
from mieds.annotate.pairs import Pair

_LEANINGS = 3


@dataclass(frozen=True)
class Leaning:
    label: str
    own: int  # how often this annotator marked it in shared units
    others: float  # how often the average colleague did, in the same units


@dataclass(frozen=True)
class Habits:
    """From `kappa` to `underused`, the figures compare with colleagues on the units that they share."""

    annotator: str
    annotations: int
    shared: int
    kappa: float | None  # the mean of this annotator's pairs, weighted by their units
    labels_per_unit: float | None
    others_labels_per_unit: float | None
    added: float | None  # the share of own labels that a colleague lacks
    missed: float | None  # the share of a colleague's labels that this annotator lacks
    overused: Sequence[Leaning]
    underused: Sequence[Leaning]
    empty: float | None  # the share of all annotations that say "nothing here"
    median_seconds: float | None
    suggestions: int
    suggestions_kept: float | None


@dataclass(frozen=True)
class Confusion:
    between: tuple[str, str]
    count: int


@dataclass(frozen=True)
class Dispute:
    unit: str
    differences: float  # the labels on which two of its annotators differ, on average


def find_habits(levels: Levels, pairs: Sequence[Pair], headline: str) -> list[Habits]:
    judgements, panel, marks = levels.judgements, levels.panel, levels.whole["full"].marks
    people, width = len(judgements.annotators), (len(judgements.annotators), len(judgements.units))
    in_unit = one_hot(panel.case, len(judgements.units)).T @ marks
    # Each colleague counts for a share, so that a unit weighs the same however many labelled it.
    share = 1 / (panel.heads - 1)
    own = tally(panel.annotator, np.arange(len(share)), (people, len(share))) @ marks
    own_share = tally(panel.annotator, np.arange(len(share)), (people, len(share)), share) @ marks
    others = tally(panel.annotator, panel.case, width, share) @ in_unit - own_share
    matches = (marks.multiply(in_unit[panel.case]) - marks).sum(axis=1)
    matched = np.bincount(panel.annotator, matches * share, people)
    shared = np.bincount(panel.annotator, minlength=people)

    kappas = {name: np.zeros(2) for name in judgements.annotators}
    for pair in pairs:
        if (kappa := pair.levels[headline].kappa) is not None:
            for name in pair.annotators:
                kappas[name] += kappa * pair.units, pair.units

    habits = []
    everyone = one_hot(judgements.annotator, people).tocsc()
    for person, name in enumerate(judgements.annotators):
        rows = everyone.indices[everyone.indptr[person] : everyone.indptr[person + 1]]
        mine, theirs = own[[person]].toarray()[0], others[[person]].toarray()[0]
        # The gap in standard deviations of a count; under 2 it may well be noise.
        gap = (mine - theirs) / np.sqrt(np.maximum(mine + theirs, 1))
        more, fewer = (
            [
                Leaning(judgements.labels[label], int(mine[label]), float(theirs[label]))
                for label in np.argsort(-lean, kind="stable")[:_LEANINGS]
                if lean[label] >= 2
            ]
            for lean in (gap, -gap)
        )
        seconds = judgements.seconds[rows][~np.isnan(judgements.seconds[rows])]
        suggested = rows[judgements.suggested[rows]]
        habits.append(
            Habits(
                name,
                annotations=len(rows),
                shared=int(shared[person]),
                kappa=ratio(*kappas[name]),
                labels_per_unit=ratio(mine.sum(), shared[person]),
                others_labels_per_unit=ratio(theirs.sum(), shared[person]),
                added=ratio(max(mine.sum() - matched[person], 0), mine.sum()),
                missed=ratio(max(theirs.sum() - matched[person], 0), theirs.sum()),
                overused=more,
                underused=fewer,
                empty=ratio((judgements.answer[rows] == 0).sum(), len(rows)),
                median_seconds=float(np.median(seconds)) if len(seconds) else None,
                suggestions=len(suggested),
                suggestions_kept=ratio(judgements.suggestion_kept[suggested].sum(), len(suggested)),
            )
        )
    return habits


def find_confusions(levels: Levels) -> list[Confusion]:
    """How often two annotators chose each two different classes for one case, commonest first."""
    ratings, names = levels.confusable()
    low, high = np.sort([ratings.marks.indices[side] for side in ratings.panel.comparisons], axis=0)
    counts = tally(low[low != high], high[low != high], (len(names), len(names))).tocoo()
    found = zip(counts.row.tolist(), counts.col.tolist(), counts.data.tolist(), strict=True)
    return sorted((Confusion((names[a], names[b]), int(n)) for a, b, n in found), key=lambda c: -c.count)


def find_disputes(judgements: Judgements, rows: Numbers) -> dict[int, float]:
    """The units where these annotations differ, worst first, with `Dispute.differences`."""
    heads = np.bincount(judgements.unit[rows], minlength=len(judgements.units))
    votes = (one_hot(judgements.unit[rows], len(heads)).T @ judgements.marks[rows]).tocoo()
    splits = np.bincount(votes.row, votes.data * (heads[votes.row] - votes.data), len(heads))
    differences = splits / np.maximum(heads * (heads - 1) / 2, 1)
    worst = np.argsort(-differences, kind="stable")[: np.count_nonzero(differences)]
    return dict(zip(worst.tolist(), differences[worst].tolist(), strict=True))
