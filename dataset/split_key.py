"""What a folder of splits remembers, in a private key beside it: each dialogue's own id, and its split.

The key also lists dialogues that have left the corpus, so that one which comes back returns to its split.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from mieds.core.reading import own_json
from mieds.core.writing import relative_path as relative_path
from mieds.core.writing import write_json
from mieds.dataset.identity import identities
from mieds.dataset.repeats import find_repeats, likeness
from mieds.schemas.dialogue import PATIENT, Dialogue, Utterance, fingerprint
from mieds.schemas.parquet import SPLITS

KEY_SUFFIX = ".key.json"
FORMAT_VERSION = 1
OPAQUE_ID = re.compile(r"d-[0-9a-f]{10}")

# How alike a new dialogue must be to an earlier one, to be taken for an edit of it.
_EDITED, _EDITED_NAMESAKE, _EDITED_BESIDE = 0.65, 0.4, 0.75
_LEAST_PART = 12  # of the patient's characters, for a part under another id
_MOST_SHARERS = 5  # an utterance that more dialogues hold is a stock phrase


class Entry(NamedTuple):
    id: str  # as published
    source_id: str  # in the labelled table
    split: str | None  # the last of train, dev and test that held it
    in_use: bool  # whether that split holds it now
    utterances: tuple[Utterance, ...]


@dataclass(frozen=True)
class Key:
    entries: Sequence[Entry] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)  # `build_splits`' arguments
    source: str | None = None  # the labelled table, from the key's folder
    source_digest: str | None = None


def key_path(folder: Path) -> Path:
    return folder.resolve().with_name(folder.resolve().name + KEY_SUFFIX)


def keys_in(folder: Path) -> list[Path]:
    """The keys of the splits that stand in `folder`, newest first."""
    return sorted(folder.glob(f"*{KEY_SUFFIX}"), key=lambda path: -path.stat().st_mtime_ns)


def read_key(path: Path) -> Key:
    """An empty key, if there is no such file."""
    if not path.exists():
        return Key()
    with own_json(path, FORMAT_VERSION, "not the key to a folder of splits. Move it away.") as data:
        entries = [
            Entry(**entry | {"utterances": tuple(Utterance(*turn) for turn in entry["utterances"])})
            for entry in data["dialogues"]
        ]
        return Key(entries, data["settings"], data["source"], data["source_digest"])


def write_key(key: Key, path: Path) -> None:
    dialogues = [entry._asdict() | {"utterances": list(map(list, entry.utterances))} for entry in key.entries]
    origin = {"settings": key.settings, "source": key.source, "source_digest": key.source_digest}
    write_json(
        path, {"version": FORMAT_VERSION, **origin, "dialogues": dialogues}, indent=False, private=True
    )


class Recognised(NamedTuple):
    own: dict[str, Entry]  # by a dialogue's id: itself, as it was
    kin: dict[str, set[str]]  # by a dialogue's id: the splits of other entries that it is a version of
    departed: list[Entry]


def recognise(entries: Sequence[Entry], dialogues: Sequence[Dialogue]) -> Recognised:
    """Pair dialogues with their entries by text: exact, then as cleaning leaves it, then as edited."""
    old, new = dict(enumerate(entries)), {dialogue.id: dialogue for dialogue in dialogues}
    own: dict[str, Entry] = {}

    def pair(old_marks: Sequence[object], new_marks: Sequence[object]) -> None:
        waiting = defaultdict(list)
        for number, mark in reversed(list(zip(old, old_marks, strict=True))):
            waiting[mark].append(number)
        for name, mark in list(zip(new, new_marks, strict=True)):
            if waiting.get(mark):
                own[new.pop(name).id] = old.pop(waiting[mark].pop())

    def gone() -> list[Dialogue]:
        return [Dialogue(f"\0{number}", entry.utterances) for number, entry in old.items()]

    # Among copies of one text, the id says which is which.
    pair([(e.source_id, e.utterances) for e in old.values()], [(d.id, d.utterances) for d in new.values()])
    pair([e.utterances for e in old.values()], [d.utterances for d in new.values()])
    if old and new:
        pair(identities(gone()), identities(list(new.values())))
    kin: dict[str, set[str]] = defaultdict(set)
    unsure = {d.id: d for d in dialogues if d.id in new or not own[d.id].in_use}
    if old and unsure:
        links = {*_lookalikes(old, list(new.values()))}
        for group in find_repeats([*gone(), *unsure.values()]):
            # One of each split is enough, however many follow one pattern.
            was = {entries[int(name[1:])].split: int(name[1:]) for name in group if name[0] == "\0"}
            links |= {(name, number) for name in group if name[0] != "\0" for number in was.values()}
        scored = sorted((-likeness(unsure[name].utterances, old[n].utterances), name, n) for name, n in links)
        for _, name, number in scored:
            if name in new and number in old:
                own[new.pop(name).id] = old.pop(number)
        for name, number in links:
            if (name in new or number in old) and (split := entries[number].split):
                kin[name].add(split)
    # A correction may have got an id of its own, and so stand beside its original.
    placed = {n: entry for n, entry in enumerate(own.values()) if entry.split}
    for name, number in _lookalikes(placed, list(new.values()), beside=True) if new else ():
        kin[name].add(str(placed[number].split))
    return Recognised(own, dict(kin), list(old.values()))


def _lookalikes(
    old: Mapping[int, Entry], new: Sequence[Dialogue], beside: bool = False
) -> Iterator[tuple[str, int]]:
    """Edits that are too deep, or of dialogues too short, to count as repeats.

    It takes more to be one `beside` its original: an utterance that only those two hold.
    """
    holders: dict[object, list[int]] = defaultdict(list)
    for number, entry in old.items():
        for clue in {*entry.utterances, *[entry.source_id] * (not beside)}:
            holders[clue].append(number)
    for dialogue in new:
        clues = (holders.get(clue, ()) for clue in (dialogue.id, *dialogue.utterances))
        for number in {n for found in clues if len(found) <= (1 if beside else _MOST_SHARERS) for n in found}:
            namesake, texts = (
                old[number].source_id == dialogue.id,
                (dialogue.utterances, old[number].utterances),
            )
            needed = _EDITED_BESIDE if beside else _EDITED_NAMESAKE if namesake else _EDITED
            if likeness(*texts) >= needed or _is_part(*texts, 0 if namesake else _LEAST_PART):
                yield dialogue.id, number


def _is_part(one: Sequence[Utterance], other: Sequence[Utterance], characters: int) -> bool:
    """As when only a dialogue's first windows had been labelled."""
    part, whole = sorted((set(one), set(other)), key=len)
    return part <= whole and sum(len(turn.text) for turn in part if turn.speaker == PATIENT) >= characters


def opaque_ids(dialogues: Sequence[Dialogue], known: Recognised) -> dict[str, str]:
    """An id for each dialogue that says nothing of its file or its patient, and that it keeps."""
    earlier = {name: entry.id for name, entry in known.own.items() if OPAQUE_ID.fullmatch(entry.id)}
    taken, ids = {*earlier.values(), *(entry.id for entry in known.departed)}, {}
    tries: dict[str, Iterator[int]] = defaultdict(count)
    for dialogue in dialogues:
        if not (name := earlier.get(dialogue.id)):
            # Every fifth character is too little to confirm a guess at a name that is later taken out.
            sample, name = "".join(turn.text for turn in dialogue.utterances)[::5], dialogue.id
            while name in taken or not OPAQUE_ID.fullmatch(name):
                name = "d-" + fingerprint([(str(next(tries[sample])), sample)])[:10]
            taken.add(name)
        ids[dialogue.id] = name
    return ids


def updated_entries(
    dialogues: Sequence[Dialogue], ids: Mapping[str, str], parts: Mapping[str, str], known: Recognised
) -> list[Entry]:
    """The key's entries once each dialogue has its published id and its part."""
    entries = []
    for dialogue in dialogues:
        was, part = known.own.get(dialogue.id), parts[dialogue.id]
        # Splits that are built from splits still lead back to the first table.
        source_id = was.source_id if was and was.id == dialogue.id else dialogue.id
        split = part if part in SPLITS else was.split if was else None
        entries.append(Entry(ids[dialogue.id], source_id, split, part in SPLITS, dialogue.utterances))
    return entries + [entry._replace(in_use=False) for entry in known.departed if entry.split]
