"""Splitting a labelled corpus by dialogue into train, dev and test, and keeping them as it grows."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.writing import check_replaceable
from mieds.dataset.card import DEFAULT_TITLE, Counts, Description, count
from mieds.dataset.clean.mask import find_personal_details
from mieds.dataset.identity import identities
from mieds.dataset.items import items_by_dialogue
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import (
    CROISSANT,
    UNUSED,
    Corpus,
    SplitsResult,
    one_split,
    read_corpus,
    read_splits,
    write_splits,
)
from mieds.dataset.stratify import FREE, balance, pack
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.parquet import (
    SPLITS,
    Usual,
    destination,
    name_of,
    read_table,
)
from mieds.schemas.table import Kind, Table


def earlier_places(earlier: Corpus, dialogues: Sequence[Dialogue]) -> dict[str, str]:
    """The split in which `earlier` has each dialogue that it has, as it is now or before an edit."""
    splits = read_splits(earlier)
    # Train comes last, and so wins: a model may already have learnt the dialogue.
    old = [replace(d, id=split) for split in reversed(SPLITS) for d in splits[split].dialogues()]
    before, now = identities(old), identities(dialogues)
    split_of = {identity: dialogue.id for identity, dialogue in zip(before, old, strict=True)}
    places = {
        d.id: split_of[identity] for d, identity in zip(dialogues, now, strict=True) if identity in split_of
    }
    present = set(now)
    if gone := [
        replace(d, id=f"\0{d.id}") for d, identity in zip(old, before, strict=True) if identity not in present
    ]:
        for group in find_repeats([*gone, *(d for d in dialogues if d.id not in places)]):
            if was := [name[1:] for name in group if name[0] == "\0"]:
                places |= {name: was[-1] for name in group if name[0] != "\0"}
    if not places:
        raise MiedsError(f"{name_of(earlier)}: holds none of these dialogues. Check --keep, or leave it out.")
    return places


def grown_from(folder: Path, dialogues: Sequence[Dialogue], request: Mapping[str, Any]) -> bool:
    """Whether `folder` holds splits of this corpus that the `request` (seed and sizes) only continues."""
    try:
        earlier, _ = read_corpus(folder)
    except MiedsError:
        return False
    made = earlier.options.get("build-splits", {})
    if made.get("seed") != request["seed"]:
        return False
    before, now = set(identities(earlier.dialogues())), set(identities(dialogues))
    same_corpus = 2 * len(before & now) > len(before)
    return same_corpus and (made.get("sizes") == request["sizes"] or bool(now - before))


PAPER_SIZES = (800, 160, 160)
PARTS = (*SPLITS, UNUSED)
# One dialogue more or less of an item sways a score on dev or test, and hardly matters elsewhere.
_IMPORTANCE = (1, 16, 16, 1)


@dataclass(frozen=True)
class BuiltSplits(SplitsResult):
    output: Path | None
    splits: dict[str, Counts]
    repeats: list[list[str]]  # groups of dialogue ids, each within one split
    kept: int  # dialogues that stayed where earlier splits had them
    unlabelled_dialogues: int  # left out
    personal_details: int  # still in the text


def build_splits(
    source: Corpus = "labelled.parquet",
    output: str | Path | None = Usual("splits"),
    sizes: Sequence[int] | None = None,
    seed: int = 0,
    keep: "Corpus | None" = None,
    fresh: bool = False,
    title: str = DEFAULT_TITLE,
    license: str | None = None,
) -> BuiltSplits:
    """Split a labelled table, or the tables of a splits folder, into a folder that is ready to publish.

    `sizes` are the dialogues in train, dev and test; by default all are used, as 800 to 160 to 160.
    Dialogues stay where the splits in `keep` have them. Unless `fresh` is set, `keep` defaults to `output`
    when that holds an earlier version of this corpus, split with the same seed.
    """
    output, name = destination(output, source), name_of(source)
    if keep and fresh:
        raise MiedsError("--keep and --fresh contradict each other. Give one of them.")
    if output:
        check_replaceable(output, CROISSANT)
    if output and Path(name).resolve() in [(output / f"{part}.parquet").resolve() for part in PARTS]:
        raise MiedsError(
            f"{source}: would be replaced, with the other splits. Choose another folder with -o."
        )
    table, unlabelled = _labelled_dialogues(source)
    dialogues = table.dialogues()
    targets = _targets(sizes, len(dialogues), name)
    request = {"seed": seed, "sizes": list(sizes) if sizes else None}
    if not keep and not fresh and output and grown_from(output, dialogues, request):
        keep = output
        log.info(f"Dialogues already in {output} keep their splits. To deal them anew, pass --fresh.")
    places = {} if keep is None else earlier_places(keep, dialogues)
    repeats, near = _repeats_that_fit(dialogues, max(targets))
    parts = assign_splits(table, targets, repeats, places, seed)
    if sizes:
        _check_sizes(parts, targets, bool(places), name)
    kept = sum(places.get(id_) == part for part, ids in parts.items() for id_ in ids)
    if kept < len(places):
        log.warning(f"{len(places) - kept:,} earlier dialogues moved, to join repeats in another split.")
    grown = keep is not None and (kept < sum(targets[:3]) or _has_grown(keep))
    made = request | {"grown": grown, "repeat_groups": len(repeats), "near_repeats_together": near}
    table = replace(table, options={**table.options, "build-splits": made})
    splits = {part: table.of_dialogues(ids) for part, ids in parts.items() if ids or part != UNUSED}
    counts = (
        write_splits(splits, output, Description(title, license))
        if output
        else {n: count(t) for n, t in splits.items()}
    )
    return BuiltSplits(
        output, counts, repeats, kept, unlabelled, len(find_personal_details(table)), _made=splits
    )


def assign_splits(
    table: Table,
    sizes: Sequence[int],
    repeats: Sequence[Sequence[str]],
    places: Mapping[str, str],
    seed: int = 0,
) -> dict[str, list[str]]:
    """The dialogue ids of each of `PARTS`, in numbers as near to `sizes` as `repeats` and `places` allow."""
    ids = table.rows["dialogue_id"].unique().to_pylist()
    leaders = {id_: group[0] for group in repeats for id_ in group}
    numbers: dict[str, int] = {}
    group_of = np.array([numbers.setdefault(leaders.get(id_, id_), len(numbers)) for id_ in ids])
    members = np.bincount(group_of)
    items = np.zeros((len(members), len(table.ontology.items)), np.int32)
    rows, columns = np.nonzero(items_by_dialogue(table))
    np.add.at(items, (group_of[rows], columns), 1)
    fixed = np.full(len(members), FREE)
    # Train comes last and wins a group that lay in several splits: a model may already have learnt it.
    for part in reversed(range(len(SPLITS))):
        fixed[group_of[[places.get(id_) == SPLITS[part] for id_ in ids]]] = part
    rng = random.Random(seed)
    start = pack(members, fixed, sizes, rng)
    parts = balance(start, members, fixed == FREE, items, _IMPORTANCE, rng)[group_of]
    return {name: [ids[i] for i in np.flatnonzero(parts == part)] for part, name in enumerate(PARTS)}


def _labelled_dialogues(source: Corpus) -> tuple[Table, int]:
    """The dialogues with at least one labelled window, and the number of the others."""
    table, _ = read_corpus(source, Kind.LABELLED)
    ids = table.labelled().rows["dialogue_id"].unique().to_pylist()
    if not ids:
        raise MiedsError(
            f"{name_of(source)}: no window is labelled. `mieds adjudicate` makes a labelled table."
        )
    return table.of_dialogues(ids), len(table.rows["dialogue_id"].unique()) - len(ids)


def _targets(sizes: Sequence[int] | None, available: int, source: str) -> list[int]:
    if sizes is None:
        held_out = max(round(available * PAPER_SIZES[1] / sum(PAPER_SIZES)), 1) if available > 2 else 0
        return [available - 2 * held_out, held_out, held_out, 0]
    if len(sizes) != len(SPLITS) or min(sizes) < 0 or not any(sizes):
        raise MiedsError("--sizes needs three counts of dialogues, not all 0, such as 800/160/160.")
    if sum(sizes) > available:
        raise MiedsError(
            f"{source}: --sizes asks for {sum(sizes):,} dialogues, but only {available:,} are labelled. "
            "Lower the sizes, or leave --sizes out to split them all."
        )
    return [*sizes, available - sum(sizes)]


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


def _check_sizes(parts: Mapping[str, Sequence[str]], targets: Sequence[int], kept: bool, source: str) -> None:
    reached = [len(ids) for ids in parts.values()]
    if reached != list(targets):
        cause = "earlier dialogues keep their splits and " if kept else ""
        raise MiedsError(
            f"{source}: --sizes cannot be met while {cause}repeats stay on one side. "
            f"Try --sizes {'/'.join(map(str, reached[:3]))}{', or --fresh' if kept else ''}."
        )


def _has_grown(folder: Corpus) -> bool:
    """Whether the folder's splits depend on earlier ones, so that their seed alone does not give them."""
    return bool(read_table(one_split(folder, "train")).options.get("build-splits", {}).get("grown", True))
