"""Agreement as rows of text, and the page that says which items, people and windows need attention."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mieds.annotate.agreement.judgements import Answer
from mieds.annotate.agreement.kappa import Figure, Pair
from mieds.annotate.agreement.measure import (
    ENOUGH_SUPPORT,
    Agreement,
    Habits,
    ItemAgreement,
    Leaning,
    Overall,
)
from mieds.annotate.agreement.mentions import MentionAgreement
from mieds.core import console
from mieds.core.language import gettext as _
from mieds.core.pages import write_page
from mieds.schemas.dialogue import Window


class TextTable(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    text_columns: int = 1


def decimal(value: float | None, places: int = 3) -> str:
    return _("undefined") if value is None else f"{value:z.{places}f}"


def percent(value: float | None) -> str:
    return _("undefined") if value is None else console.percent(value)


def level_name(level: str) -> str:
    # Other pages translate the bare words in other senses.
    return _(f"level: {level}").removeprefix("level: ")


def with_interval(value: float | None, ci: tuple[float, float] | None) -> str:
    return decimal(value) + (f" [{ci[0]:z.2f}, {ci[1]:z.2f}]" if ci else "")


def overall_table(overall: Overall) -> TextTable:
    rows = [
        [level_name(level), *_cells(figure)]
        + [
            with_interval(e[level].value, e[level].ci)
            for e in (overall.fleiss_kappa, overall.krippendorff_alpha)
        ]
        for level, figure in overall.levels.items()
    ]
    return TextTable([_("level"), *_figure_header(), "Fleiss' kappa", "Krippendorff's alpha"], rows)


def mention_table(found: MentionAgreement) -> TextTable:
    figures = {
        _("span F1, overlapping"): found.span_f1,
        _("span F1, same ends"): found.exact_span_f1,
        _("item kappa, where matched"): found.item_kappa,
        _("status kappa, where matched"): found.status_kappa,
    }
    rows = [[name, with_interval(figure.value, figure.ci)] for name, figure in figures.items()]
    return TextTable([_("figure"), _("value [95% interval]")], rows)


def pair_table(pairs: Sequence[Pair], headline: str) -> TextTable:
    rows = [[_(" and ").join(p.annotators), p.units, *_kappas(p.levels, headline)] for p in pairs]
    return TextTable([_("pair"), _("units"), *map(level_name, pairs[0].levels)], rows)


def category_table(agreement: Agreement) -> TextTable:
    rows = [
        [name, levels["full"].support, *_kappas(levels, "full")]
        for name, levels in agreement.categories.items()
    ]
    return TextTable([_("kappa within"), _("support"), *map(level_name, agreement.overall.levels)], rows)


def item_table(items: Sequence[ItemAgreement]) -> TextTable:
    """The `full` figures, then the kappas that tell whether the item was missed or its status confused."""
    others = [level for level in items[0].levels if level != "full"]
    rows = [
        [f"{i.category}/{i.item}" if i.category else i.item, *_cells(i.levels["full"])]
        + [decimal(i.levels[level].kappa) for level in others]
        for i in items
    ]
    first = _("item") if items[0].category else _("label")
    return TextTable([first, *_figure_header(), *(f"{level_name(level)} kappa" for level in others)], rows)


def habit_table(people: Sequence[Habits]) -> TextTable:
    rows = [
        [
            *(h.annotator, h.annotations, h.shared, decimal(h.kappa), decimal(h.labels_per_unit, 2)),
            *(decimal(h.others_labels_per_unit, 2), percent(h.added), percent(h.missed), percent(h.empty)),
        ]
        for h in people
    ]
    header = ["annotator", "annotations", "shared", "kappa", "labels", "colleagues'", "added %", "missed %"]
    return TextTable([_(name) for name in (*header, "empty %")], rows)


def leanings(found: Sequence[Leaning]) -> str:
    counts = ({"label": f.label, "own": f"{f.own:,}", "others": f"{f.others:,.0f}"} for f in found)
    return _("; ").join(_("%(label)s (%(own)s against %(others)s)") % each for each in counts)


def left_out(annotations: Mapping[str, int], unshared: int = 0) -> str:
    counts = {"units with one annotator": unshared, **annotations}
    return _("; ").join(f"{_(reason)} ({count:,})" for reason, count in counts.items() if count)


def weakest_first(people: Sequence[Habits], enough: int = 20) -> list[Habits]:
    """Those with too little shared work to judge come last."""
    return sorted(people, key=lambda h: (h.kappa is None, h.shared < enough, h.kappa or 0))


def _figure_header() -> list[str]:
    return [_("kappa [95% interval]"), _("support"), _("raw %"), _("positive %")]


def _cells(figure: Figure) -> list[object]:
    kappa = with_interval(figure.kappa, figure.ci)
    return [kappa, figure.support, percent(figure.raw_agreement), percent(figure.positive_agreement)]


def _kappas(levels: Mapping[str, Figure], headline: str) -> list[str]:
    return [with_interval(f.kappa, f.ci if level == headline else None) for level, f in levels.items()]


_ANNOTATORS_MAPPED = 20
_CLASSES_MAPPED = 8
_ROWS_SHOWN = 15
_DISPUTES_SHOWN = 200


@dataclass(frozen=True)
class _Side:
    annotators: Sequence[str]
    labels: Sequence[str]  # those that not everybody gave


@dataclass(frozen=True)
class _Case:
    unit: str
    window: Window | None
    agreed: Sequence[str]
    sides: Sequence[_Side]
    reviewed: bool


def write_agreement_report(agreement: Agreement, path: str | Path) -> None:
    """Write the page. It holds annotators' names and patients' text."""
    path = Path(path)
    busiest = sorted((h for h in agreement.annotators if h.shared), key=lambda h: -h.shared)
    mapped = sorted(h.annotator for h in busiest[:_ANNOTATORS_MAPPED])
    confused: Counter[str] = Counter()
    for confusion in agreement.confusions:
        confused.update(dict.fromkeys(confusion.between, confusion.count))
    common = [name for name, _ in confused.most_common(_CLASSES_MAPPED)]
    confusions = {
        frozenset(c.between): c.count for c in agreement.confusions if set(c.between) <= set(common)
    }
    undefined: dict[str | None, list[str]] = {}
    for item in agreement.items:
        if item.levels["full"].kappa is None:
            undefined.setdefault(item.levels["full"].undefined, []).append(item.item)
    write_page(
        path,
        "mieds.annotate",
        "agreement.html",
        result=agreement,
        tables=sys.modules[__name__],
        of_windows=agreement.judgements.windows is not None,
        mapped=mapped,
        sharing=len(busiest),
        pairs={frozenset(pair.annotators): pair for pair in agreement.pairs},
        classes=[name for name in common if any(name in between for between in confusions)],
        confusions=confusions,
        either_order=lambda *names: frozenset(names),
        undefined_items=undefined,
        cases=_cases(agreement),
        rows_shown=_ROWS_SHOWN,
        enough_support=ENOUGH_SUPPORT,
    )


def _cases(agreement: Agreement) -> list[_Case]:
    judgements = agreement.judgements
    numbers = {name: unit for unit, name in enumerate(judgements.units)}
    units = [numbers[dispute.unit] for dispute in agreement.disputed[:_DISPUTES_SHOWN]]
    table = judgements.windows
    windows = dict(zip(units, table.take(units).windows, strict=True)) if table is not None else {}
    cases = []
    for unit, rows in judgements.of_units(units, ~judgements.suggested).items():
        givers: dict[Answer, list[str]] = {}
        for person, answer in sorted(zip(judgements.annotator[rows], judgements.answer[rows], strict=True)):
            givers.setdefault(judgements.answers[answer], []).append(judgements.annotators[person])
        agreed = set.intersection(*map(set, givers))
        sides = [
            _Side(names, judgements.names(label for label in answer if label not in agreed))
            for answer, names in sorted(givers.items(), key=lambda side: -len(side[1]))
        ]
        name, reviewed = judgements.units[unit], unit in judgements.reviews
        cases.append(_Case(name, windows.get(unit), judgements.names(sorted(agreed)), sides, reviewed))
    return cases
