"""The agreement report: one page that says which items, people and windows need attention."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mieds.annotate import agreement_tables as tables
from mieds.annotate.agreement import ENOUGH_SUPPORT, Agreement
from mieds.annotate.judgements import Answer
from mieds.core.pages import write_page
from mieds.schemas.windows import Window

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
        tables=tables,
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
