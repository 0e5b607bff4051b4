"""The page that shows where an extractor goes wrong."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mieds.core.pages import write_page
from mieds.schemas.dialogue import Label, Window, group_dialogues, rebuild_dialogue
from mieds.schemas.table import Table

NONE = "(none)"
_MATRIX_ITEMS = 20
_WEAKEST_ITEMS = 10
_WORST_WINDOWS = 25
_BENEFIT_OF_DOUBT = 20  # right labels that each item is granted, so that one mention does not make it weakest

Pair = tuple[set[Label], set[Label]]  # gold and predicted


@dataclass(frozen=True)
class Confusion:
    """Counts of gold (rows) against predicted (columns)."""

    names: list[str]
    counts: dict[tuple[str, str], float]
    all_names: int  # of which `names` are those with most errors

    def row_total(self, gold: str) -> float:
        return sum(count for (name, _), count in self.counts.items() if name == gold)


@dataclass
class ItemErrors:
    """Counted in windows or records that have the item, on either side."""

    right: int = 0
    missed: int = 0
    extra: int = 0
    statuses: Counter[tuple[str, str]] = field(
        default_factory=Counter
    )  # gold and predicted, where they differ

    @property
    def weakness(self) -> float:
        wrong = self.missed + self.extra + 2 * self.statuses.total()
        return wrong / (wrong + 2 * (self.right + _BENEFIT_OF_DOUBT))


@dataclass(frozen=True)
class WrongWindow:
    window: Window
    right: list[Label]
    missed: list[Label]
    extra: list[Label]


def write_error_report(
    path: Path,
    result: object,
    gold: Table,
    predictions: Table,
    records: Mapping[str, Sequence[Label]] | None = None,
) -> None:
    """The tables have the same rows. With `records`, whole dialogues stand in for the windows."""
    windows, said = gold.windows, [set(window.labels or ()) for window in predictions.windows]
    if records is not None:
        windows = [_as_one_window(group, gold) for group in group_dialogues(windows).values()]
        said = [set(records.get(w.dialogue_id, ())) & gold.ontology.label_index.keys() for w in windows]
    pairs = [(set(window.labels or ()), own) for window, own in zip(windows, said, strict=True)]
    statuses, errors = [], defaultdict[tuple[str, str], ItemErrors](ItemErrors)
    for pair in pairs:
        for item in {label[:2] for side in pair for label in side}:
            truth, own = ({label.status for label in side if label[:2] == item} for side in pair)
            errors[item].right += truth == own
            errors[item].missed += not own
            errors[item].extra += not truth
            if truth and own:
                statuses.append((truth, own))
                errors[item].statuses.update(
                    [("+".join(sorted(truth)), "+".join(sorted(own)))] * (truth != own)
                )
    weakest = sorted(errors.items(), key=lambda entry: (-entry[1].weakness, entry[0]))[:_WEAKEST_ITEMS]
    worst = _worst(windows, pairs)
    write_page(
        path,
        "mieds.baseline",
        "evaluation.html",
        result=result,
        weakest={"/".join(item): counts for item, counts in weakest if counts.weakness},
        items=confusion([({x.item for x in truth}, {x.item for x in own}) for truth, own in pairs]),
        statuses=confusion(statuses),
        none_name=NONE,
        worst=worst[:_WORST_WINDOWS],
        dialogues_with_errors=len(worst),
    )


def _as_one_window(windows: Sequence[Window], gold: Table) -> Window:
    speakers, texts = zip(*rebuild_dialogue(windows)[0].utterances, strict=True)
    labels = gold.ontology.merge(window.labels or () for window in windows)
    return Window(windows[0].dialogue_id, 0, speakers, texts, tuple(labels))


def confusion(pairs: Sequence[tuple[set[str], set[str]]]) -> Confusion:
    """A missed name is shared among the wrong names said in its place, so a row sums to its gold count."""
    counts = defaultdict[tuple[str, str], float](float)
    errors: Counter[str] = Counter()
    for truth, said in pairs:
        missed, extra = truth - said, said - truth
        errors.update(missed | extra)
        for name in truth & said:
            counts[name, name] += 1
        for name in missed or [NONE]:
            for other in extra or [NONE] * bool(missed):
                counts[name, other] += 1 / len(extra) if missed and extra else 1
    names = sorted(
        {name for pair in counts for name in pair} - {NONE}, key=lambda name: (-errors[name], name)
    )
    return Confusion([*names[:_MATRIX_ITEMS], NONE], dict(counts), len(names))


def _worst(gold: Sequence[Window], pairs: Sequence[Pair]) -> list[WrongWindow]:
    """Each dialogue's worst window: its neighbours would only repeat it."""
    worst: dict[str, WrongWindow] = {}
    for window, (truth, said) in sorted(zip(gold, pairs, strict=True), key=lambda x: -len(x[1][0] ^ x[1][1])):
        if truth != said and window.dialogue_id not in worst:
            worst[window.dialogue_id] = WrongWindow(
                window, *map(sorted, (truth & said, truth - said, said - truth))
            )
    return list(worst.values())
