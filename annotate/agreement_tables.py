"""Agreement as rows of text, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mieds.annotate.agreement import Agreement, ItemAgreement, Overall
from mieds.annotate.coefficients import Figure
from mieds.annotate.habits import Habits, Leaning
from mieds.annotate.pairs import Pair
from mieds.core.console import percent


class TextTable(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    text_columns: int = 1


def decimal(value: float | None, places: int = 3) -> str:
    return "undefined" if value is None else f"{value:z.{places}f}"


def with_interval(value: float | None, ci: tuple[float, float] | None) -> str:
    return decimal(value) + (f" [{ci[0]:z.2f}, {ci[1]:z.2f}]" if ci else "")


def overall_table(overall: Overall) -> TextTable:
    rows = [
        [level, *_cells(figure)]
        + [
            with_interval(e[level].value, e[level].ci)
            for e in (overall.fleiss_kappa, overall.krippendorff_alpha)
        ]
        for level, figure in overall.levels.items()
    ]
    return TextTable(["level", *_FIGURE_HEADER, "Fleiss' kappa", "Krippendorff's alpha"], rows)


def pair_table(pairs: Sequence[Pair], headline: str) -> TextTable:
    rows = [[" and ".join(p.annotators), p.units, *_kappas(p.levels, headline)] for p in pairs]
    return TextTable(["pair", "units", *pairs[0].levels], rows)


def category_table(agreement: Agreement) -> TextTable:
    rows = [
        [name, levels["full"].support, *_kappas(levels, "full")]
        for name, levels in agreement.categories.items()
    ]
    return TextTable(["kappa within", "support", *agreement.overall.levels], rows)


def item_table(items: Sequence[ItemAgreement]) -> TextTable:
    """The `full` figures, then the kappas that tell whether the item was missed or its status confused."""
    others = [level for level in items[0].levels if level != "full"]
    rows = [
        [f"{i.category}/{i.item}" if i.category else i.item, *_cells(i.levels["full"])]
        + [decimal(i.levels[level].kappa) for level in others]
        for i in items
    ]
    first = "item" if items[0].category else "label"
    return TextTable([first, *_FIGURE_HEADER, *(f"{level} kappa" for level in others)], rows)


def habit_table(people: Sequence[Habits]) -> TextTable:
    rows = [
        [
            *(h.annotator, h.annotations, h.shared, decimal(h.kappa), decimal(h.labels_per_unit, 2)),
            *(decimal(h.others_labels_per_unit, 2), percent(h.added), percent(h.missed), percent(h.empty)),
        ]
        for h in people
    ]
    header = ["annotator", "annotations", "shared", "kappa", "labels", "colleagues'", "added %", "missed %"]
    return TextTable([*header, "empty %"], rows)


def leanings(found: Sequence[Leaning]) -> str:
    return "; ".join(f"{each.label} ({each.own:,} against {each.others:,.0f})" for each in found)


def left_out(annotations: Mapping[str, int], unshared: int = 0) -> str:
    counts = {"units with one annotator": unshared, **annotations}
    return "; ".join(f"{reason} ({count:,})" for reason, count in counts.items() if count)


def weakest_first(people: Sequence[Habits], enough: int = 20) -> list[Habits]:
    """Those with too little shared work to judge come last."""
    return sorted(people, key=lambda h: (h.kappa is None, h.shared < enough, h.kappa or 0))


_FIGURE_HEADER = ("kappa [95% interval]", "support", "raw %", "positive %")


def _cells(figure: Figure) -> list[object]:
    kappa = with_interval(figure.kappa, figure.ci)
    return [kappa, figure.support, percent(figure.raw_agreement), percent(figure.positive_agreement)]


def _kappas(levels: Mapping[str, Figure], headline: str) -> list[str]:
    return [with_interval(f.kappa, f.ci if level == headline else None) for level, f in levels.items()]
