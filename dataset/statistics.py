"""The counts by which a corpus is described, as in the MIE paper's tables."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow.compute as pc

from mieds.schemas.table import Table

Rows = list[list[str | int]]


@dataclass(frozen=True)
class Counts:
    dialogues: int
    windows: int
    empty_windows: int  # "nothing here"
    unlabelled_windows: int
    labels: int
    by_category: dict[str, dict[str, int]]  # labels by category, then by allowed status


def count(table: Table) -> Counts:
    by_category = {c.name: dict.fromkeys(c.statuses, 0) for c in table.ontology.categories}
    label_counts = table.label_counts()
    for label, times in label_counts.items():
        by_category[label.category][label.status] += times
    labels = table.rows["labels"]
    return Counts(
        dialogues=len(pc.unique(table.rows["dialogue_id"])),
        windows=len(table),
        empty_windows=pc.sum(pc.equal(pc.list_value_length(labels), 0), min_count=0).as_py(),
        unlabelled_windows=labels.null_count,
        labels=label_counts.total(),
        by_category=by_category,
    )


def size_table(splits: Mapping[str, Counts]) -> tuple[list[str], Rows]:
    """Dialogues, windows and labels per split, with the labels of each category."""
    categories = next(iter(splits.values())).by_category
    figures = {
        name: [c.dialogues, c.windows, c.empty_windows, c.unlabelled_windows, c.labels]
        + [sum(statuses.values()) for statuses in c.by_category.values()]
        for name, c in splits.items()
    }
    rows: Rows = [[name, *row] for name, row in figures.items()]
    if len(rows) > 1:
        rows.append(["total", *map(sum, zip(*figures.values(), strict=True))])
    return ["split", "dialogues", "windows", "empty", "unlabelled", "labels", *categories], rows


def status_table(splits: Mapping[str, Counts]) -> tuple[list[str], Rows]:
    """Labels per category and status, over all splits. A dash marks a status that is not allowed."""
    totals: dict[str, Counter[str]] = {}
    for counts in splits.values():
        for category, by_status in counts.by_category.items():
            totals.setdefault(category, Counter()).update(by_status)
    statuses = list(dict.fromkeys(status for by_status in totals.values() for status in by_status))
    rows: Rows = [[name, *(by.get(status, "-") for status in statuses)] for name, by in totals.items()]
    return ["category", *statuses], rows
