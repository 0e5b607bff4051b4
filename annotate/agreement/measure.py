"""How well annotators agree: overall, by pair, by category and by item, and the habits behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from mieds import __version__
from mieds.annotate.agreement.judgements import Judgements, Numbers, one_hot, read_judgements, tally
from mieds.annotate.agreement.kappa import (
    Bootstrap,
    Coefficients,
    Estimate,
    Figure,
    Pair,
    compare_pairs,
    ratio,
)
from mieds.annotate.agreement.levels import Levels
from mieds.annotate.agreement.mentions import MentionAgreement, compare_mentions, find_readings
from mieds.core.bootstrap import RESAMPLES
from mieds.core.progress import collector_paused, track
from mieds.core.writing import to_frame
from mieds.schemas.parquet import Source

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
    judgements, panel, marks = levels.judgements, levels.panel, levels.full.marks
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


# An item marked fewer times than this is listed after the others: its kappa is mostly luck.
ENOUGH_SUPPORT = 10


@dataclass(frozen=True)
class Overall:
    """Agreement among all the annotators of some shared units, at each level."""

    units: int
    dialogues: int
    levels: Mapping[str, Figure]
    fleiss_kappa: Mapping[str, Estimate]
    krippendorff_alpha: Mapping[str, Estimate]

    def as_json(self) -> dict[str, Any]:
        figures = {
            level: {name: getattr(figure, name) for name in Figure.__slots__}
            | {"fleiss_kappa": self.fleiss_kappa[level].value, "fleiss_ci": self.fleiss_kappa[level].ci}
            | {"alpha": self.krippendorff_alpha[level].value, "alpha_ci": self.krippendorff_alpha[level].ci}
            for level, figure in self.levels.items()
        }
        return {"units": self.units, "dialogues": self.dialogues, **figures}


@dataclass(frozen=True)
class ItemAgreement:
    category: str | None  # None for a CSV's label
    item: str
    levels: Mapping[str, Figure]


@dataclass(frozen=True)
class ItemMean:
    """The plain mean of the items' kappas at the `full` level, over those where it is defined."""

    kappa: float | None
    defined: int
    undefined: int


@dataclass(frozen=True)
class Agreement:
    """All but `with_suggestions` rests on annotations made with no suggestion on screen."""

    headline: str  # the level to quote: `exact` for single labels, otherwise `full`
    overall: Overall
    pairs: Sequence[Pair]
    categories: Mapping[str, Mapping[str, Figure]]
    items: Sequence[ItemAgreement]
    item_mean: ItemMean
    annotators: Sequence[Habits]
    confusions: Sequence[Confusion]
    disputed: Sequence[Dispute]
    with_suggestions: Overall | None  # on the shared units where somebody saw one
    mentions: MentionAgreement | None  # where two people marked the same dialogues whole
    unshared: int  # units with one annotation
    left_out: Mapping[str, int]
    signature: str
    judgements: Judgements = field(repr=False)

    def to_pandas(self) -> Any:
        """A row per level of each thing compared: everything, each pair, each category and each item."""
        scopes = [
            ("overall", "", self.overall.levels),
            *(("pair", " / ".join(pair.annotators), pair.levels) for pair in self.pairs),
            *(("category", name, levels) for name, levels in self.categories.items()),
            *(("item", item.item, item.levels) for item in self.items),
        ]
        return to_frame(
            {"scope": scope, "name": name, "level": level, **asdict(figure)}
            for scope, name, levels in scopes
            for level, figure in levels.items()
        )

    def weakest_items(self) -> list[ItemAgreement]:
        """The items whose kappa is defined, lowest first, with rarely marked ones last."""
        scored = [item for item in self.items if item.levels["full"].kappa is not None]
        return sorted(
            scored, key=lambda i: (i.levels["full"].support < ENOUGH_SUPPORT, i.levels["full"].kappa)
        )

    def as_json(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "judgements"}
        return plain | {
            "overall": self.overall.as_json(),
            "pairs": [{"annotators": p.annotators, "units": p.units, **p.levels} for p in self.pairs],
            "categories": [{"name": name, **levels} for name, levels in self.categories.items()],
            "items": [{"name": i.item, "in_category": i.category, **i.levels} for i in self.items],
            "with_suggestions": self.with_suggestions and self.with_suggestions.as_json(),
        }


def measure_agreement(source: Source, resamples: int = RESAMPLES, seed: int = 0) -> Agreement:
    """Measure agreement in an annotations table, or in a CSV of `unit,annotator,label`.

    Intervals come from `resamples` draws of whole dialogues; with 0 they are None. Where no unit is shared
    yet, `pairs` is empty and every figure is undefined.
    """
    judgements = read_judgements(source)
    heads, unaided = judgements.heads(), ~judgements.suggested
    levels, bootstrap = _prepared(judgements, judgements.shared(unaided), resamples, seed)
    coefficients, headline = Coefficients(bootstrap), "exact" if judgements.single_label else "full"
    aided = judgements.shared((judgements.heads(judgements.suggested) > 0)[judgements.unit])
    left_out = {
        "answers given with a suggestion on screen": int(judgements.suggested.sum()),
        "reviewers' decisions": sum(map(len, judgements.reviews.values())),
    }
    with collector_paused():
        pairs = compare_pairs(levels.whole, judgements.annotators, bootstrap)
        items = [
            ItemAgreement(category, item, {level: coefficients.kappa(r) for level, r in ratings.items()})
            for category, item, ratings in track(levels.by_item(), "Comparing items")
        ]
        kappas = [kappa for item in items if (kappa := item.levels["full"].kappa) is not None]
        return Agreement(
            headline,
            _overall(levels, bootstrap),
            pairs,
            categories={
                category: {level: coefficients.kappa(r) for level, r in ratings.items()}
                for category, ratings in levels.by_category()
            },
            items=items,
            item_mean=ItemMean(fmean(kappas) if kappas else None, len(kappas), len(items) - len(kappas)),
            annotators=find_habits(levels, pairs, headline),
            confusions=find_confusions(levels),
            disputed=[Dispute(judgements.units[u], n) for u, n in judgements.disputes(levels.rows).items()],
            with_suggestions=_overall(*_prepared(judgements, aided, resamples, seed)) if len(aided) else None,
            mentions=compare_mentions(find_readings(judgements).values(), resamples, seed),
            unshared=int((heads == 1).sum()),
            left_out={**judgements.left_out, **{why: count for why, count in left_out.items() if count}},
            signature=f"mieds:{__version__}|resamples:{resamples}|seed:{seed}",
            judgements=judgements,
        )


def overall_agreement(judgements: Judgements, seed: int = 0) -> Overall:
    """`Agreement.overall` alone. It names nobody."""
    return _overall(*_prepared(judgements, judgements.shared(~judgements.suggested), RESAMPLES, seed))


def pair_agreement(source: Source, seed: int = 0) -> list[Pair]:
    """`Agreement.pairs` alone."""
    judgements = read_judgements(source)
    levels, bootstrap = _prepared(judgements, judgements.shared(~judgements.suggested), RESAMPLES, seed)
    return compare_pairs(levels.whole, judgements.annotators, bootstrap)


def _prepared(judgements: Judgements, rows: Numbers, resamples: int, seed: int) -> tuple[Levels, Bootstrap]:
    levels = Levels(judgements, rows)
    return levels, Bootstrap.over(levels.panel.dialogue, resamples, seed)


def _overall(levels: Levels, bootstrap: Bootstrap) -> Overall:
    coefficients = Coefficients(bootstrap)
    others = {level: coefficients.fleiss_and_alpha(ratings) for level, ratings in levels.whole.items()}
    return Overall(
        units=len(np.unique(levels.panel.case)),
        dialogues=len(np.unique(levels.panel.dialogue)),
        levels={level: coefficients.kappa(ratings) for level, ratings in levels.whole.items()},
        fleiss_kappa={level: fleiss for level, (fleiss, _) in others.items()},
        krippendorff_alpha={level: alpha for level, (_, alpha) in others.items()},
    )
