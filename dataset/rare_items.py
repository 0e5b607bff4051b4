"""Items in too few dialogues to be learnt or tested."""

from collections.abc import Mapping
from dataclasses import dataclass

from mieds.dataset.item_matrices import items_by_dialogue
from mieds.dataset.splits import PAPER_SIZES
from mieds.schemas.parquet import SPLITS
from mieds.schemas.table import Table

# Dialogues, not windows: one mention labels five windows in a row.
MIN_TO_LEARN = 10
MIN_TO_TEST = 5


@dataclass(frozen=True)
class RareItem:
    category: str
    item: str
    dialogues: int
    train: int  # for a single table, what a default split would give
    test: int
    too_rare_to: list[str]  # "learn", "test" or both


def find_rare_items(table: Table, splits: Mapping[str, Table]) -> list[RareItem]:
    """Rarest first. `splits` are the table's, and may be empty."""
    totals = items_by_dialogue(table).sum(axis=0)
    train, _, test = (
        items_by_dialogue(splits[name]).sum(axis=0) if splits else (totals * size / sum(PAPER_SIZES)).round()
        for name, size in zip(SPLITS, PAPER_SIZES, strict=True)
    )
    tested = not splits or len(splits["test"]) > 0
    found = []
    for key, total, in_train, in_test in zip(table.ontology.items, totals, train, test, strict=True):
        lacking = {"learn": in_train < MIN_TO_LEARN, "test": tested and in_test < MIN_TO_TEST}
        if purposes := [purpose for purpose, lacks in lacking.items() if lacks]:
            found.append(RareItem(*key, int(total), int(in_train), int(in_test), purposes))
    return sorted(found, key=lambda rare: rare.dialogues)
