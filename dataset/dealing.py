"""Which split each dialogue goes to: repeats on one side, earlier dialogues in place, items in proportion."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mieds.core.progress import log
from mieds.dataset.items import items_by_dialogue
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import UNUSED
from mieds.dataset.split_key import Recognised
from mieds.dataset.stratify import FREE, balance, pack
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.parquet import SPLITS
from mieds.schemas.table import Table

PAPER_SIZES = (800, 160, 160)
PARTS = (*SPLITS, UNUSED)
# One dialogue more or less of an item sways a score on dev or test, and hardly matters elsewhere.
_IMPORTANCE = (1, 16, 16, 1)

# Dialogues that are dealt together, and the part that they must go to, if any.
Groups = dict[tuple[str, ...], str | None]


class Deal(NamedTuple):
    parts: dict[str, list[str]]  # the dialogue ids of each of `PARTS`
    repeats: list[list[str]]
    near: bool  # whether near repeats are kept together too


def deal(
    table: Table, known: Recognised, sizes: Sequence[int] | None, seed: int, resized: bool, may_move: bool
) -> Deal:
    """The parts come as near to `sizes` as repeats and earlier splits allow.

    Only where the sizes are new (`resized`) does a split lose dialogues that it has in use. These are left
    over, unless those of train and dev `may_move` to another split.
    """
    dialogues = table.dialogues()
    targets = _targets(sizes, len(dialogues))
    repeats, near = _repeats_that_fit(dialogues, max(targets))
    groups = _earlier_places(dialogues, repeats, near, known)
    if sizes:
        _make_room(groups, sizes, known, resized, may_move, seed)
    elif aside := sum(len(ids) for ids, part in groups.items() if part == UNUSED):
        targets = [*_targets(None, len(dialogues) - aside)[:3], aside]
    return Deal(_assign(table, targets, groups, seed), repeats, near)


def _targets(sizes: Sequence[int] | None, available: int) -> list[int]:
    if sizes:
        return [*sizes, max(available - sum(sizes), 0)]
    held_out = max(round(available * PAPER_SIZES[1] / sum(PAPER_SIZES)), 1) if available > 2 else 0
    return [available - 2 * held_out, held_out, held_out, 0]


def _repeats_that_fit(dialogues: Sequence[Dialogue], largest_part: int) -> tuple[list[list[str]], bool]:
    """The groups to keep together, and whether they include near repeats."""
    repeats = find_repeats(dialogues)
    largest = max(map(len, repeats), default=0)
    if largest <= max(largest_part, 3):
        return repeats, True
    log.warning(
        f"{largest:,} of the {len(dialogues):,} dialogues follow one pattern, more than any split holds. "
        "Only exact repeats are kept together, so expect test scores to be too high."
    )
    return find_repeats(dialogues, near=False), False


def _earlier_places(
    dialogues: Sequence[Dialogue], repeats: Sequence[Sequence[str]], near: bool, known: Recognised
) -> Groups:
    """A dialogue that would bridge two splits is set aside: a test dialogue must never train."""
    by_id = {dialogue.id: dialogue for dialogue in dialogues}
    places, kin = known.places(), known.kin if near else {}
    repeated = {id_ for group in repeats for id_ in group}
    groups: Groups = {}
    for group in [*repeats, *([id_] for id_ in by_id if id_ not in repeated)]:
        sides = {side for id_ in group for side in (places.get(id_), *kin.get(id_, ())) if side}
        if len(sides) < 2:
            groups[tuple(group)] = min(sides, default=None)
            continue
        staying = {
            id_: places[id_] for id_ in group if id_ in places and kin.get(id_, set()) <= {places[id_]}
        }
        for copies in find_repeats([by_id[id_] for id_ in staying], near):
            learnt = min((staying[id_] for id_ in copies), key=SPLITS.index)
            staying = {id_: side for id_, side in staying.items() if id_ not in copies or side == learnt}
        groups |= {(id_,): staying.get(id_, UNUSED) for id_ in group}
    if aside := sum(part == UNUSED for part in groups.values()):
        log.warning(f"Dialogues set aside in {UNUSED}.parquet, since they would link two splits: {aside:,}.")
    return groups


def _make_room(
    groups: Groups, sizes: Sequence[int], known: Recognised, resized: bool, may_move: bool, seed: int
) -> None:
    """Take out of each split what it holds too many of: first those that it did without before."""

    def in_use(ids: Sequence[str]) -> bool:
        return any(id_ in known.own and known.own[id_].in_use for id_ in ids)

    for split, size in zip(SPLITS, sizes, strict=True):
        held = [ids for ids, part in groups.items() if part == split]
        random.Random(seed).shuffle(held)
        surplus = sum(map(len, held)) - size
        for ids in sorted(held, key=in_use):
            if len(ids) <= surplus and (resized or not in_use(ids)):
                groups[ids] = None if resized and may_move and split != "test" else UNUSED
                surplus -= len(ids)


def _assign(table: Table, sizes: Sequence[int], groups: Groups, seed: int) -> dict[str, list[str]]:
    ids = table.dialogue_ids()
    group_with = {id_: group for group in groups for id_ in group}
    numbers: dict[tuple[str, ...], int] = {}
    group_of = np.array([numbers.setdefault(group_with[id_], len(numbers)) for id_ in ids])
    members = np.bincount(group_of)
    items = np.zeros((len(members), len(table.ontology.items)), np.int32)
    rows, columns = np.nonzero(items_by_dialogue(table))
    np.add.at(items, (group_of[rows], columns), 1)
    fixed = np.array([PARTS.index(part) if (part := groups[group]) else FREE for group in numbers])
    rng = random.Random(seed)
    start = pack(members, fixed, sizes, rng)
    parts = balance(start, members, fixed == FREE, items, _IMPORTANCE, rng)[group_of]
    return {name: [ids[i] for i in np.flatnonzero(parts == part)] for part, name in enumerate(PARTS)}
