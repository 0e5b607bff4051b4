"""Splitting a labelled corpus by dialogue into train, dev and test, and keeping them as it grows."""

import random
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import file_digest
from mieds.core.writing import locked
from mieds.dataset.card import DEFAULT_TITLE, Counts, Description, count
from mieds.dataset.clean.mask import find_personal_details, mask_table, personal_labels
from mieds.dataset.items import items_by_dialogue
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import (
    CROISSANT,
    UNUSED,
    Corpus,
    SplitsResult,
    check_folder,
    is_splits,
    read_corpus,
    remembered,
    renamed,
    write_splits,
)
from mieds.dataset.split_key import (
    Key,
    Recognised,
    key_path,
    keys_in,
    opaque_ids,
    read_key,
    recognise,
    relative_path,
    updated_entries,
    write_key,
)
from mieds.dataset.stratify import FREE, balance, pack
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.parquet import SPLITS, Usual, destination, is_path, name_of
from mieds.schemas.table import Kind, Table

Sizes: TypeAlias = Sequence[int] | Literal["all"]

PAPER_SIZES = (800, 160, 160)
PARTS = (*SPLITS, UNUSED)
# One dialogue more or less of an item sways a score on dev or test, and hardly matters elsewhere.
_IMPORTANCE = (1, 16, 16, 1)
_DEFAULTS = {"sizes": None, "seed": 0, "mask": True, **vars(Description(DEFAULT_TITLE))}


@dataclass(frozen=True)
class BuiltSplits(SplitsResult):
    output: Path | None
    splits: dict[str, Counts]
    repeats: list[list[str]]  # groups of dialogue ids, as published; none lies in two splits
    kept: int  # dialogues that stayed where earlier splits had them
    unlabelled_dialogues: int  # left out
    personal_details: int  # still in the text
    masked: int
    sizes: list[int] | None  # as given or remembered
    key: Path | None  # which leads from the published ids to the table's
    _source_ids: Mapping[str, str] = field(repr=False, compare=False)

    def source_id(self, dialogue_id: str) -> str:
        """The id that a dialogue of the splits has in the labelled table."""
        return self._source_ids[dialogue_id]


def build_splits(
    source: Corpus = "labelled.parquet",
    output: str | Path | None = Usual("splits"),
    sizes: Sizes | None = None,
    seed: int | None = None,
    keep: "Corpus | None" = None,
    fresh: bool = False,
    title: str | None = None,
    license: str | None = None,
    *,
    creator: str | None = None,
    url: str | None = None,
    mask: bool | None = None,
) -> BuiltSplits:
    """Split a labelled table, or the tables of a splits folder, into a folder that is ready to publish.

    `sizes` are the dialogues in train, dev and test; "all" uses every one, as 800 to 160 to 160.
    Dialogues stay where earlier splits have them: those in `keep`, in `output` or beside it. Only `fresh`
    or another `seed` deals them anew. Whatever is not given is as it was before.
    """
    output, name = destination(output, source), name_of(source)
    if keep is not None and fresh:
        raise MiedsError("--keep and --fresh contradict each other. Give one of them.")
    if keep is not None and not is_splits(keep):
        raise MiedsError(f"{name_of(keep)}: is not a folder of splits. Give --keep the whole folder.")
    if output and Path(name).resolve() in [(output / f"{part}.parquet").resolve() for part in PARTS]:
        raise MiedsError(
            f"{source}: would be replaced, with the other splits. Choose another folder with -o."
        )
    given: dict[str, Any] = {
        "title": title,
        "license": license,
        "creator": creator,
        "url": url,
        "seed": seed,
        "mask": mask,
    }
    given = {option: value for option, value in given.items() if value is not None}
    if sizes is not None:
        given["sizes"] = None if isinstance(sizes, str) and sizes == "all" else _counts(sizes)
    with locked(output) if output else nullcontext():
        if output:
            check_folder(output)
        return _build(source, output, given, keep, fresh)


def _build(
    source: Corpus, output: Path | None, given: Mapping[str, Any], keep: "Corpus | None", fresh: bool
) -> BuiltSplits:
    name = name_of(source)
    digest = file_digest(Path(name)) if is_path(source) and Path(name).is_file() else None
    raw, unlabelled = _labelled_dialogues(source)
    masked = mask_table(raw)
    details = 0 if masked is raw else sum(not detail.in_id for detail in find_personal_details(raw))
    table = masked if given.get("mask", True) else raw
    known, before = _earlier(table.dialogues(), output, given, keep, fresh)
    settings = _DEFAULTS | {option: before[option] for option in _DEFAULTS if option in before} | dict(given)
    table = masked if settings["mask"] else raw
    dialogues, sizes, seed = table.dialogues(), settings["sizes"], settings["seed"]
    if fresh or (keep is None and seed != before.get("seed", seed)):
        if not fresh:
            log.warning(
                "Another seed deals every dialogue anew. Do not test an earlier model on these splits."
            )
        known = _without_splits(known)

    targets = _targets(sizes, len(dialogues), name, strict="sizes" in given)
    repeats, near = _repeats_that_fit(dialogues, max(targets))
    groups = _earlier_places(dialogues, repeats, near, known)
    places = {id_: entry.split for id_, entry in known.own.items() if entry.split}
    if sizes:
        unchanged = keep is None and len(known.own) == len(dialogues)
        _make_room(groups, targets, known, sizes != before.get("sizes"), unchanged, seed)
    elif aside := sum(len(ids) for ids, part in groups.items() if part == UNUSED):
        targets = [*_targets(None, len(dialogues) - aside, name)[:3], aside]
    parts = assign_splits(table, targets, groups, seed)
    if given.get("sizes"):
        _check_sizes(parts, targets, bool(places), name)
    part_of = {id_: part for part, ids in parts.items() for id_ in ids}
    kept = sum(part_of[id_] == split for id_, split in places.items())
    if moved := sum(part_of[id_] not in (split, UNUSED) for id_, split in places.items()):
        log.warning(f"To meet --sizes, {moved:,} dialogues left train or dev. Train your models again.")

    opaque = _needs_opaque_ids(table)
    ids = opaque_ids(dialogues, known) if opaque else {id_: id_ for id_ in part_of}
    grown = bool(places) and (kept < len(dialogues) - len(parts[UNUSED]) or before.get("grown", True))
    made = {option: settings[option] for option in ("seed", "sizes", "mask")}
    made |= {
        "grown": grown,
        "repeat_groups": len(repeats),
        "near_repeats_together": near,
        "opaque_ids": opaque,
    }
    table = replace(table, options={**table.options, "build-splits": made})
    table = renamed(table, ids)
    splits = {
        part: table.of_dialogues(map(ids.__getitem__, members))
        for part, members in parts.items()
        if members or part != UNUSED
    }
    entries = updated_entries(dialogues, ids, part_of, known)
    if output:
        description = Description(*(settings[option.name] for option in fields(Description)))
        counts = write_splits(splits, output, description)
        origin = relative_path(Path(name), output.parent) if digest else None
        write_key(Key(entries, settings | {"grown": grown}, origin, digest), key_path(output))
    else:
        counts = {part: count(split) for part, split in splits.items()}
    return BuiltSplits(
        output,
        counts,
        [[ids[id_] for id_ in group] for group in repeats],
        kept,
        unlabelled,
        personal_details=0 if settings["mask"] else details,
        masked=details if settings["mask"] else 0,
        sizes=sizes,
        key=output and output.parent / key_path(output).name,
        _source_ids={entry.id: entry.source_id for entry in reversed(entries)},
        _made=splits,
    )


def _earlier(
    dialogues: Sequence[Dialogue],
    output: Path | None,
    given: Mapping[str, Any],
    keep: "Corpus | None",
    fresh: bool,
) -> tuple[Recognised, Mapping[str, Any]]:
    """These dialogues in the splits that this run continues, and the settings to go on with."""
    here = remembered(output) if output and (output / CROISSANT).exists() and _is_whole(output) else None
    if keep is not None:
        key = remembered(keep)
        if not (known := recognise(key.entries, dialogues)).own:
            raise MiedsError(
                f"{name_of(keep)}: holds none of these dialogues. Check --keep, or leave it out."
            )
        settings = here.settings if here else {**key.settings, "sizes": None}
        return known, {**settings, "grown": key.settings.get("grown", True)}
    known = recognise(here.entries if here else (), dialogues)
    if here and known.own and len(known.own) == len(dialogues):
        return known, here.settings
    # Forgetting -o or --keep, or moving the folder away, must not bring test dialogues into train.
    keys = {path: read_key(path) for path in keys_in(output.resolve().parent)} if output else {}
    own_key, seed = output and key_path(output), given.get("seed", 0)
    if here and known.own:
        for path, key in keys.items():
            if path != own_key and key.settings.get("seed") == here.settings.get("seed"):
                for id_, entry in recognise(key.entries, dialogues).own.items():
                    if id_ not in known.own and (entry.split == "test" or not given.get("sizes")):
                        known.kin.setdefault(id_, set()).update(filter(None, [entry.split]))
        return known, here.settings
    for path in sorted(keys, key=lambda path: (path != own_key, keys[path].settings.get("seed") != seed)):
        settings = keys[path].settings if path == own_key else {**keys[path].settings, "sizes": None}
        found = recognise(keys[path].entries, dialogues)
        # With no new dialogues, other sizes in another folder are an experiment of their own.
        resized = "sizes" in given and given["sizes"] != keys[path].settings.get("sizes")
        if found.own and given.get("seed") in (None, settings.get("seed")):
            if fresh or (resized and len(found.own) == len(dialogues)):
                return _without_splits(found), settings
            log.info(f"Dialogues keep the splits that {path.name} gives them. To deal anew, pass --fresh.")
            return found._replace(departed=list(dict.fromkeys(found.departed + known.departed))), settings
    return known, {}


def _is_whole(folder: Path) -> bool:
    return all((folder / f"{split}.parquet").is_file() for split in SPLITS)


def _without_splits(known: Recognised) -> Recognised:
    """The dialogues keep only their ids."""
    return Recognised({id_: e._replace(split=None, in_use=False) for id_, e in known.own.items()}, {}, [])


# Dialogues that are dealt together, and the part that they must go to, if any.
Groups = dict[tuple[str, ...], str | None]


def _earlier_places(
    dialogues: Sequence[Dialogue], repeats: Sequence[Sequence[str]], near: bool, known: Recognised
) -> Groups:
    """A dialogue that would bridge two splits is set aside: a test dialogue must never train."""
    by_id = {dialogue.id: dialogue for dialogue in dialogues}
    places = {id_: entry.split for id_, entry in known.own.items() if entry.split}
    kin = known.kin if near else {}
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
    groups: Groups, sizes: Sequence[int], known: Recognised, resized: bool, unchanged: bool, seed: int
) -> None:
    """Take out of each split what it holds too many of: first those that it did without before."""

    def in_use(ids: Sequence[str]) -> bool:
        return any(id_ in known.own and known.own[id_].in_use for id_ in ids)

    for split, size in zip(SPLITS, sizes, strict=False):
        held = [ids for ids, part in groups.items() if part == split]
        random.Random(seed).shuffle(held)
        surplus = sum(map(len, held)) - size
        for ids in sorted(held, key=in_use):
            if len(ids) <= surplus and (resized or not in_use(ids)):
                groups[ids] = None if resized and unchanged and split != "test" else UNUSED
                surplus -= len(ids)


def assign_splits(table: Table, sizes: Sequence[int], groups: Groups, seed: int = 0) -> dict[str, list[str]]:
    """The dialogue ids of each of `PARTS`, in numbers as near to `sizes` as `groups` allow."""
    ids = table.rows["dialogue_id"].unique().to_pylist()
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


def _needs_opaque_ids(table: Table) -> bool:
    """Ids from `segment` may be file names or record numbers. An imported corpus keeps harmless ones."""
    if "segment" in table.options and not any(command.startswith("import-") for command in table.options):
        return True
    return bool(personal_labels(table.rows["dialogue_id"].unique().to_pylist()))


def _counts(sizes: Any) -> list[int]:
    if isinstance(sizes, str) or len(sizes) != len(SPLITS) or min(sizes) < 0 or not any(sizes):
        raise MiedsError("--sizes needs three counts of dialogues, not all 0, such as 800/160/160.")
    return list(map(int, sizes))


def _labelled_dialogues(source: Corpus) -> tuple[Table, int]:
    """The dialogues with at least one labelled window, and the number of the others."""
    table, _ = read_corpus(source, Kind.LABELLED)
    ids = table.labelled().rows["dialogue_id"].unique().to_pylist()
    if not ids:
        raise MiedsError(
            f"{name_of(source)}: no window is labelled. `mieds adjudicate` makes a labelled table."
        )
    return table.of_dialogues(ids), len(table.rows["dialogue_id"].unique()) - len(ids)


def _targets(sizes: Sequence[int] | None, available: int, source: str, strict: bool = False) -> list[int]:
    """Sizes that are only remembered give way, as the default ones do."""
    if sizes is None:
        held_out = max(round(available * PAPER_SIZES[1] / sum(PAPER_SIZES)), 1) if available > 2 else 0
        return [available - 2 * held_out, held_out, held_out, 0]
    if strict and sum(sizes) > available:
        raise MiedsError(
            f"{source}: --sizes asks for {sum(sizes):,} dialogues, but only {available:,} are labelled. "
            "Lower the sizes, or pass --sizes all."
        )
    return [*sizes, max(available - sum(sizes), 0)]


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
