"""How well annotators agree: overall, by pair, by category and by item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from mieds import __version__
from mieds.annotate.bootstrap import Bootstrap
from mieds.annotate.coefficients import Coefficients, Estimate, Figure
from mieds.annotate.habits import Confusion, Dispute, Habits, find_confusions, find_disputes, find_habits
from mieds.annotate.judgements import Judgements, Numbers
from mieds.annotate.levels import Levels
from mieds.annotate.pairs import Pair, compare_pairs
from mieds.annotate.sources import read_judgements
from mieds.core.collector import collector_paused
from mieds.core.progress import track
from mieds.core.resampling import RESAMPLES
from mieds.schemas.table import Table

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
    unshared: int  # units with one annotation
    left_out: Mapping[str, int]
    signature: str
    judgements: Judgements = field(repr=False)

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


def measure_agreement(source: str | Path | Table, resamples: int = RESAMPLES, seed: int = 0) -> Agreement:
    """Measure agreement in an annotations table, or in a CSV of `unit,annotator,label`.

    Intervals come from `resamples` draws of whole dialogues; with 0 they are None. Where no unit is shared
    yet, `pairs` is empty and every figure is undefined.
    """
    judgements = read_judgements(source)
    heads, unaided = judgements.heads(), ~judgements.suggested
    levels, bootstrap = _prepared(judgements, judgements.shared(unaided), resamples, seed)
    coefficients, headline = Coefficients(bootstrap), headline_level(judgements)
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
            disputed=[
                Dispute(judgements.units[u], n) for u, n in find_disputes(judgements, levels.rows).items()
            ],
            with_suggestions=_overall(*_prepared(judgements, aided, resamples, seed)) if len(aided) else None,
            unshared=int((heads == 1).sum()),
            left_out={**judgements.left_out, **{why: count for why, count in left_out.items() if count}},
            signature=f"mieds:{__version__}|resamples:{resamples}|seed:{seed}",
            judgements=judgements,
        )


def overall_agreement(judgements: Judgements, seed: int = 0) -> Overall:
    """`Agreement.overall` alone. It names nobody."""
    return _overall(*_prepared(judgements, judgements.shared(~judgements.suggested), RESAMPLES, seed))


def headline_level(judgements: Judgements) -> str:
    return "exact" if judgements.single_label else "full"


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
