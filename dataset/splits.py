"""Splitting a labelled corpus by dialogue into train, dev and test, and keeping them as it grows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log
from mieds.core.reading import file_digest
from mieds.core.writing import locked, relative_path
from mieds.dataset.card import Counts, Description, count
from mieds.dataset.clean.mask import mask_table, personal_labels
from mieds.dataset.dealing import PARTS, deal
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
    updated_entries,
    write_key,
)
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.parquet import SPLITS, Usual, destination, is_path, name_of
from mieds.schemas.table import Kind, Table

Sizes: TypeAlias = Sequence[int] | Literal["all"]

_DEFAULTS = {"sizes": None, "seed": 0, "mask": True, **vars(Description())}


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
    said = {"title": title, "license": license, "creator": creator, "url": url, "seed": seed, "mask": mask}
    given: dict[str, Any] = {option: value for option, value in said.items() if value is not None}
    if sizes is not None:
        given["sizes"] = _counts(sizes)
    with collector_paused(), locked(output) if output else nullcontext():
        if output:
            check_folder(output)
        return _build(source, output, given, keep, fresh)


def _counts(sizes: Sizes) -> list[int] | None:
    if isinstance(sizes, str) and sizes == "all":
        return None
    if isinstance(sizes, str) or len(sizes) != len(SPLITS) or min(sizes) < 0 or not any(sizes):
        raise MiedsError("--sizes needs three counts of dialogues, not all 0, such as 800/160/160.")
    return list(map(int, sizes))


def _build(
    source: Corpus, output: Path | None, given: Mapping[str, Any], keep: "Corpus | None", fresh: bool
) -> BuiltSplits:
    name, details = name_of(source), Counter[str]()
    digest = file_digest(Path(name)) if is_path(source) and Path(name).is_file() else None
    raw, unlabelled = _labelled_dialogues(source)
    masked = mask_table(raw, details)
    known, before = _earlier(
        (masked if given.get("mask", True) else raw).dialogues(), output, given, keep, fresh
    )
    settings = {option: given.get(option, before.get(option, usual)) for option, usual in _DEFAULTS.items()}
    table, sizes, seed = masked if settings["mask"] else raw, settings["sizes"], settings["seed"]
    dialogues = table.dialogues()
    reseeded = keep is None and seed != before.get("seed", seed)
    if reseeded and not fresh:
        log.warning("Another seed deals every dialogue anew. Do not test an earlier model on these splits.")
    if reseeded or fresh:
        known = known.without_splits()

    # Sizes that are only remembered give way, as the default ones do.
    if given.get("sizes") and sum(sizes) > len(dialogues):
        raise MiedsError(
            f"{name}: --sizes asks for {sum(sizes):,} dialogues, but only {len(dialogues):,} are labelled. "
            "Lower the sizes, or pass --sizes all."
        )
    same_corpus, places = keep is None and len(known.own) == len(dialogues), known.places()
    parts, repeats, near = deal(table, known, sizes, seed, sizes != before.get("sizes"), same_corpus)
    if given.get("sizes"):
        _check_sizes([len(parts[split]) for split in SPLITS], sizes, bool(places), name)
    part_of = {id_: part for part, ids in parts.items() for id_ in ids}
    kept = sum(part_of[id_] == split for id_, split in places.items())
    if moved := sum(part_of[id_] not in (split, UNUSED) for id_, split in places.items()):
        log.warning(f"To meet --sizes, {moved:,} dialogues left train or dev. Train your models again.")

    opaque = _needs_opaque_ids(table)
    ids = opaque_ids(dialogues, known) if opaque else {id_: id_ for id_ in part_of}
    grown = bool(places) and (kept < len(dialogues) - len(parts[UNUSED]) or before.get("grown", True))
    made = {"seed": seed, "sizes": sizes, "mask": settings["mask"], "grown": grown}
    made |= {"repeat_groups": len(repeats), "near_repeats_together": near, "opaque_ids": opaque}
    table = replace(table, options={**table.options, "build-splits": made})
    splits = {
        part: renamed(table.of_dialogues(parts[part]), ids) for part in PARTS if parts[part] or part in SPLITS
    }
    entries = updated_entries(dialogues, ids, part_of, known)
    if output:
        write_splits(splits, output, Description(*(settings[option.name] for option in fields(Description))))
        origin = relative_path(Path(name), output.parent) if digest else None
        write_key(Key(entries, settings | {"grown": grown}, origin, digest), key_path(output))
    return BuiltSplits(
        output,
        {part: count(split) for part, split in splits.items()},
        [[ids[id_] for id_ in group] for group in repeats],
        kept,
        unlabelled,
        personal_details=0 if settings["mask"] else details.total(),
        masked=details.total() if settings["mask"] else 0,
        sizes=sizes,
        key=output and output.parent / key_path(output).name,
        _source_ids={entry.id: entry.source_id for entry in reversed(entries)},
        _made=splits,
    )


def _labelled_dialogues(source: Corpus) -> tuple[Table, int]:
    """The dialogues with at least one labelled window, and the number of the others."""
    table, _ = read_corpus(source, Kind.LABELLED)
    if not (ids := table.labelled().dialogue_ids()):
        raise MiedsError(
            f"{name_of(source)}: no window is labelled. `mieds adjudicate` makes a labelled table."
        )
    return table.of_dialogues(ids), len(table.dialogue_ids()) - len(ids)


def _earlier(
    dialogues: Sequence[Dialogue],
    output: Path | None,
    given: Mapping[str, Any],
    keep: "Corpus | None",
    fresh: bool,
) -> tuple[Recognised, Mapping[str, Any]]:
    """These dialogues in the splits that this run continues, and the settings to go on with.

    Forgetting -o or --keep, or moving the folder away, must not bring test dialogues into train. So the keys
    beside the output speak for the dialogues that it does not hold itself.
    """
    here = remembered(output) if output and _is_whole(output) else None
    if keep is not None:
        key = remembered(keep)
        if not (known := recognise(key.entries, dialogues)).own:
            raise MiedsError(
                f"{name_of(keep)}: holds none of these dialogues. Check --keep, or leave it out."
            )
        settings = here.settings if here else {**key.settings, "sizes": None}
        return known, {**settings, "grown": key.settings.get("grown", True)}
    known = recognise(here.entries if here else (), dialogues)
    if output and here and known.own:
        if len(known.own) < len(dialogues):
            _follow_neighbours(known, dialogues, output, here.settings.get("seed"), bool(given.get("sizes")))
        return known, here.settings
    return (output and _from_a_key(known, dialogues, output, given, fresh)) or (known, {})


def _is_whole(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (CROISSANT, *(f"{split}.parquet" for split in SPLITS)))


def _follow_neighbours(
    known: Recognised, dialogues: Sequence[Dialogue], output: Path, seed: int | None, only_test: bool
) -> None:
    """Tie the dialogues that are new here to the splits that folders with the same seed give them."""
    for path in keys_in(output.resolve().parent):
        if path != key_path(output) and (key := read_key(path)).settings.get("seed") == seed:
            for id_, split in recognise(key.entries, dialogues).places().items():
                if id_ not in known.own and (split == "test" or not only_test):
                    known.kin.setdefault(id_, set()).add(split)


def _from_a_key(
    known: Recognised, dialogues: Sequence[Dialogue], output: Path, given: Mapping[str, Any], fresh: bool
) -> tuple[Recognised, Mapping[str, Any]] | None:
    """For an output that holds none of the dialogues: the first key that knows some, its own above all."""
    keys = {path: read_key(path) for path in keys_in(output.resolve().parent)}
    own_key, seed = key_path(output), given.get("seed")
    for path in sorted(
        keys, key=lambda path: (path != own_key, keys[path].settings.get("seed") != (seed or 0))
    ):
        key = keys[path]
        if seed in (None, key.settings.get("seed")) and (found := recognise(key.entries, dialogues)).own:
            settings = key.settings if path == own_key else {**key.settings, "sizes": None}
            # With no new dialogues, other sizes in another folder are an experiment of their own.
            resized = "sizes" in given and given["sizes"] != key.settings.get("sizes")
            if fresh or (resized and len(found.own) == len(dialogues)):
                return found.without_splits(), settings
            log.info(f"Dialogues keep the splits that {path.name} gives them. To deal anew, pass --fresh.")
            return found._replace(departed=list(dict.fromkeys(found.departed + known.departed))), settings
    return None


def _check_sizes(reached: list[int], sizes: list[int], kept: bool, source: str) -> None:
    if reached != sizes:
        cause = "earlier dialogues keep their splits and " if kept else ""
        raise MiedsError(
            f"{source}: --sizes cannot be met while {cause}repeats stay on one side. "
            f"Try --sizes {'/'.join(map(str, reached))}{', or --fresh' if kept else ''}."
        )


def _needs_opaque_ids(table: Table) -> bool:
    """Ids from `segment` may be file names or record numbers. An imported corpus keeps harmless ones."""
    if "segment" in table.options and not any(command.startswith("import-") for command in table.options):
        return True
    return bool(personal_labels(table.dialogue_ids()))
