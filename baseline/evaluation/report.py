"""The page that shows where an extractor goes wrong."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mieds.core.pages import write_page
from mieds.schemas.dialogue import Label, Window

_NONE = "(none)"
_MATRIX_ITEMS = 24
_WORST_WINDOWS = 25


@dataclass(frozen=True)
class Confusion:
    """Counts of gold (rows) against predicted (columns)."""

    names: list[str]
    counts: dict[tuple[str, str], float]

    def row_total(self, gold: str) -> float:
        return sum(count for (name, _), count in self.counts.items() if name == gold)


@dataclass(frozen=True)
class WrongWindow:
    window: Window
    right: list[Label]
    missed: list[Label]
    extra: list[Label]


def write_error_report(
    path: Path, result: object, gold: Sequence[Window], predicted: Sequence[Window]
) -> None:
    pairs = [(set(g.labels or ()), set(p.labels or ())) for g, p in zip(gold, predicted, strict=True)]
    items = [({x.item for x in truth}, {x.item for x in said}) for truth, said in pairs]
    statuses = [
        ({x.status for x in truth if x[:2] == item}, {x.status for x in said if x[:2] == item})
        for truth, said in pairs
        for item in {x[:2] for x in truth} & {x[:2] for x in said}
    ]
    write_page(
        path,
        "mieds.baseline",
        "evaluation.html",
        result=result,
        items=confusion(items),
        statuses=confusion(statuses),
        worst=_worst(gold, pairs),
    )


def confusion(pairs: Sequence[tuple[set[str], set[str]]]) -> Confusion:
    """A missed name is shared among the wrong names said in its place, so a row sums to its gold count."""
    counts: dict[tuple[str, str], float] = Counter()  # type: ignore[assignment]
    errors: Counter[str] = Counter()
    for truth, said in pairs:
        missed, extra = truth - said, said - truth
        errors.update(missed | extra)
        for name in truth & said:
            counts[name, name] += 1
        for name in missed or [_NONE]:
            for other in extra or [_NONE] * bool(missed):
                counts[name, other] += 1 / len(extra) if missed and extra else 1
    names = sorted(
        {name for pair in counts for name in pair} - {_NONE}, key=lambda name: (-errors[name], name)
    )
    return Confusion([*names[:_MATRIX_ITEMS], _NONE], dict(counts))


def _worst(gold: Sequence[Window], pairs: Sequence[tuple[set[Label], set[Label]]]) -> list[WrongWindow]:
    """Each dialogue's worst window: its neighbours would only repeat it."""
    worst: dict[str, WrongWindow] = {}
    for window, (truth, said) in sorted(zip(gold, pairs, strict=True), key=lambda x: -len(x[1][0] ^ x[1][1])):
        if truth == said or len(worst) == _WORST_WINDOWS:
            break
        wrong = WrongWindow(window, sorted(truth & said), sorted(truth - said), sorted(said - truth))
        worst.setdefault(window.dialogue_id, wrong)
    return list(worst.values())
