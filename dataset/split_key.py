"""What a folder of splits remembers, in a private key beside it: each dialogue's own id, and its split.

The key also lists dialogues that have left the corpus, so that one which comes back returns to its split.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, product
from pathlib import Path
from typing import Any, NamedTuple

from mieds.core.reading import own_json
from mieds.core.writing import write_json
from mieds.dataset.identity import identities, pair_best, pair_off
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

    def places(self) -> dict[str, str]:
        return {name: entry.split for name, entry in self.own.items() if entry.split}

    def without_splits(self) -> "Recognised":
        """The dialogues keep only their ids."""
        return Recognised(
            {name: e._replace(split=None, in_use=False) for name, e in self.own.items()}, {}, []
        )


def recognise(entries: Sequence[Entry], dialogues: Sequence[Dialogue]) -> Recognised:
    """Pair dialogues with their entries by text: exact, then as cleaning leaves it, then as edited."""
    pairs: dict[str, int] = {}  # a dialogue's id, and its entry's number

    def unpaired() -> tuple[dict[int, Entry], list[Dialogue]]:
        paired = set(pairs.values())
        old = {number: entry for number, entry in enumerate(entries) if number not in paired}
        return old, [dialogue for dialogue in dialogues if dialogue.id not in pairs]

    # Among copies of one text, the id says which is which.
    named = [(entry.source_id, entry.utterances) for entry in entries]
    pair_off(enumerate(named), ((d.id, (d.id, d.utterances)) for d in dialogues), pairs)
    pair_off(enumerate(e.utterances for e in entries), ((d.id, d.utterances) for d in dialogues), pairs)
    old, new = unpaired()
    if old and new:
        was = identities([Dialogue("", entry.utterances) for entry in old.values()])
        pair_off(zip(old, was, strict=True), zip((d.id for d in new), identities(new), strict=True), pairs)
        old, new = unpaired()
    unsure = {d.id: d for d in dialogues if d.id not in pairs or not entries[pairs[d.id]].in_use}
    links = {*_lookalikes(old, new), *_repeated(old, unsure.values())} if old and unsure else set()
    pair_best(((-likeness(unsure[name].utterances, old[n].utterances), name, n) for name, n in links), pairs)
    old, new = unpaired()
    versions = [(name, entries[number]) for name, number in links if name not in pairs or number in old]
    # A correction may have got an id of its own, and so stand beside its original.
    placed = {number: entries[number] for number in pairs.values() if entries[number].split}
    versions += [(name, placed[n]) for name, n in (_lookalikes(placed, new, beside=True) if new else ())]
    kin: dict[str, set[str]] = {}
    for name, entry in versions:
        if entry.split:
            kin.setdefault(name, set()).add(entry.split)
    return Recognised({name: entries[number] for name, number in pairs.items()}, kin, list(old.values()))


def _repeated(old: Mapping[int, Entry], dialogues: Iterable[Dialogue]) -> Iterator[tuple[str, int]]:
    """Each dialogue with entries that it repeats: one of each split, however many follow one pattern."""
    numbers = {f"\0{number}": number for number in old}  # under ids that no dialogue has
    gone = [Dialogue(name, old[number].utterances) for name, number in numbers.items()]
    for group in find_repeats([*gone, *dialogues]):
        by_split = {old[numbers[name]].split: numbers[name] for name in group if name in numbers}
        yield from product((name for name in group if name not in numbers), by_split.values())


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
            namesake = old[number].source_id == dialogue.id
            texts = dialogue.utterances, old[number].utterances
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
