"""Recognising a corpus's dialogues in splits that were built before it grew."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mieds.core.errors import MiedsError
from mieds.dataset.split_folder import read_corpus
from mieds.dataset.table_parts import dialogues_of
from mieds.schemas.parquet import SPLITS, read_split
from mieds.schemas.windows import Dialogue


def earlier_places(folder: Path, dialogues: Sequence[Dialogue]) -> dict[str, str]:
    """The split in which `folder` has each dialogue that it has.

    Text counts first, since ids made from positions shift when a file grows. Ids find edited dialogues.
    """
    texts = {dialogue.utterances for dialogue in dialogues}
    earlier = [(old, split) for split in reversed(SPLITS) for old in dialogues_of(read_split(folder, split))]
    by_text = {old.utterances: split for old, split in earlier}
    by_id = {old.id: split for old, split in earlier if old.utterances not in texts}
    places = {d.id: split for d in dialogues if (split := by_text.get(d.utterances) or by_id.get(d.id))}
    if not places:
        raise MiedsError(f"{folder}: holds none of these dialogues. Check --keep, or leave it out.")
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
    before = {old.utterances for old in dialogues_of(earlier)}
    now = {dialogue.utterances for dialogue in dialogues}
    same_corpus = 2 * len(before & now) > len(before)
    return same_corpus and (made.get("sizes") == request["sizes"] or bool(now - before))
