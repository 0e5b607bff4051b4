"""What a folder remembers: which text each id stands for, where it came from, and how it was read.

All of it is private, since files are named after patients. It lies beside the tables and never in them.
"""

import os
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, lru_cache
from hashlib import sha256
from itertools import groupby, pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq, Levenshtein

from mieds.core.errors import MiedsError
from mieds.core.writing import atomic_file, locked, to_json
from mieds.dataset.clean.mask import personal_labels
from mieds.dataset.clean.patterns import strings
from mieds.dataset.identity import HIDDEN, Words, alike, marked_words
from mieds.dataset.readers.records import CARRIED, Tally
from mieds.dataset.turns import Turns, turns_shown
from mieds.schemas.parquet import is_table, read_header, read_table, stream_table
from mieds.schemas.table import Kind, Table

REGISTER = ".dialogues.parquet"
SOURCES_SUFFIX = ".sources.csv"

_COLUMNS = pa.schema(
    [
        ("id", pa.string()),
        ("digest", pa.string()),
        ("file", pa.string()),
        ("line", pa.int64()),
        ("source_id", pa.string()),
    ]
)
_CHOICES = b"choices"
# Without digits, an id is no number to a spreadsheet and no phone to a reader.
_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")
_DIGEST_BYTES, _ID_LETTERS, _SUFFIX_LETTERS = 10, 12, 6


def digests(turns: Turns) -> list[str]:
    """A checksum of each dialogue's exact text."""
    _, offsets, data = turns.texts.buffers()
    ends = np.frombuffer(offsets, np.int32)[turns.texts.offset + np.append(0, turns.counts().cumsum())]
    text = memoryview(data or b"")
    sums = b"".join(
        [sha256(text[start:end]).digest()[:_DIGEST_BYTES] for start, end in pairwise(ends.tolist())]
    )
    return sums.hex(" ", _DIGEST_BYTES).translate(_LETTERS).split()


class Origin(NamedTuple):
    file: str  # empty for a dialogue that is known only from a table
    source_id: str


class Register:
    """Gives ids. A dialogue that the folder of `table` has met keeps its id, which no other ever gets."""

    def __init__(self, table: Path | None = None) -> None:
        self._table, self._met = table, list[pa.Table]()
        self._known = _read_register(table.with_name(REGISTER)) if table else None
        metadata = (self._known.schema.metadata if self._known is not None else None) or {}
        self.choices: dict[str, dict[str, Any]] = orjson.loads(
            metadata.get(_CHOICES, b"{}")
        )  # by table, latest last
        self.neighbours = _neighbours(table) if table else {}
        self._taken: set[str] = set()
        self._repeats = Counter[str]()
        self.place_of = cache(self._place_of)

    def _place_of(self, file: Path) -> str:
        """From the folder, so that a project can be moved."""
        with suppress(ValueError):  # on another drive
            return Path(os.path.relpath(file, self._table.parent)).as_posix() if self._table else str(file)
        return str(file.resolve())

    def named(self, batches: Iterable[Turns], tally: Tally) -> Iterator[Turns]:
        """The batches, with final ids in the place of those that the files gave."""
        held = {path: _ids_in(path) for path in self.neighbours}
        self._learn_from(held)
        if self._known is None or not len(self._known):
            yield from (self._name(turns, self._rows(turns), {}, tally) for turns in batches)
            return
        self._taken.update(strings(self._known["id"]))
        # Any later batch may hold a better claim to an id, so all wait on disk.
        with TemporaryFile() as waiting:
            rows = []
            for turns in batches:
                pickle.dump(turns, waiting)
                rows.append(self._rows(turns))

            def again() -> Iterator[Turns]:
                waiting.seek(0)
                return (pickle.load(waiting) for _ in rows)

            replaced = held.get(self._table or Path(), set())
            kept = self._recognise(rows, again, held, replaced) if rows else {}
            tally.known, tally.gone = len(kept), len(replaced - set(kept.values()))
            for turns, own, first in zip(again(), rows, _firsts(rows), strict=False):
                names = {n - first: kept[n] for n in range(first, first + len(own)) if n in kept}
                yield self._name(turns, own, names, tally)

    def _rows(self, turns: Turns) -> pa.Table:
        """A row for each dialogue. One with no text has no digest."""
        assert turns.sources
        checksums = pa.array(digests(turns), pa.string(), mask=turns.counts() == 0)
        files: list[str] = []
        for path, same in groupby(turns.sources.paths):
            files += [self.place_of(path)] * len(list(same))
        columns = [turns.ids, checksums, files, turns.sources.lines, turns.ids]
        return pa.table(dict(zip(_COLUMNS.names, columns, strict=True)) | turns.sources.carried)

    def _name(self, turns: Turns, rows: pa.Table, kept: Mapping[int, str], tally: Tally) -> Turns:
        personal, ids = personal_labels(turns.ids), []
        for number, (given, digest) in enumerate(zip(turns.ids, strings(rows["digest"]), strict=True)):
            name = kept.get(number, "" if number in personal else given)
            if digest and number not in kept:
                tally.personal_ids += number in personal
                if not name or name in self._taken:
                    tally.renamed += bool(name)
                    stem = name = f"{name}-{digest[:_SUFFIX_LETTERS]}" if name else digest[:_ID_LETTERS]
                    while name in self._taken:
                        self._repeats[stem] += 1
                        name = f"{stem}-{self._repeats[stem] + 1}"
                self._taken.add(name)
            ids.append(name)
        if self._table:
            self._met.append(rows.set_column(0, "id", [ids]).filter(pc.is_valid(rows["digest"])))
        return replace(turns, ids=ids)

    def _learn_from(self, held: Mapping[Path, set[str]]) -> None:
        """Take in the tables that an earlier release made, or that came without their register."""
        known = _COLUMNS.empty_table() if self._known is None else self._known
        if not (missing := set().union(*held.values()) - set(strings(known["id"]))):
            return
        found = {
            name: digest
            for turns in _texts(held, missing)
            for name, digest in zip(turns.ids, digests(turns), strict=True)
        }
        names = [*found, *sorted(missing - found.keys())]
        rows = [{"id": name, "digest": found.get(name, ""), "file": "", "source_id": name} for name in names]
        self._known = pa.concat_tables(
            [known, pa.Table.from_pylist(rows, _COLUMNS)], promote_options="default"
        )

    def _recognise(
        self,
        rows: list[pa.Table],
        again: Callable[[], Iterable[Turns]],
        held: Mapping[Path, set[str]],
        replaced: Collection[str],
    ) -> dict[int, str]:
        """The id of each known dialogue, by its number in this run: by exact text first, then by likeness."""
        assert self._known is not None
        new = pa.concat_tables(rows)
        origins = list(map(Origin, strings(new["file"]), strings(new["source_id"])))
        waiting = defaultdict[str | None, dict[int, None]](dict)
        for number, digest in enumerate(strings(new["digest"])):
            waiting[digest][number] = None
        waiting.pop(None, None)
        old = list(
            zip(
                *(strings(self._known[name]) for name in ("id", "digest", "file", "source_id")),
                strict=True,
            )
        )
        kept: dict[int, str] = {}
        used: set[str] = set()
        # Of dialogues with one text, each first takes the id that it had under the same name.
        by_name = {
            (digest, origins[n].source_id): n for digest, some in waiting.items() for n in reversed(some)
        }
        for strict in True, False:
            for name, digest, _, source_id in old:
                number = (
                    by_name.get((digest, source_id), -1)
                    if strict
                    else next(iter(waiting.get(digest, ())), -1)
                )
                if name not in used and number in waiting.get(digest, ()):
                    del waiting[digest][number]
                    kept[number] = name
                    used.add(name)
        strangers = {number for some in waiting.values() for number in some}
        unclaimed = {name: Origin(*origin) for name, _, *origin in reversed(old) if name not in used}
        if not strangers or not unclaimed:
            return kept
        earlier = {
            name: words
            for turns in _texts(held, set(unclaimed))
            for name, words in zip(turns.ids, marked_words(turns), strict=True)
        }
        later: dict[int, Words] = {}
        for turns, first in zip(again(), _firsts(rows), strict=False):
            wanted = np.array([first + n in strangers for n in range(len(turns.ids))], bool)
            words = marked_words(turns.where(wanted[turns.dialogue])) if earlier else []
            later |= {first + n: own for n, own in enumerate(words) if wanted[n]}
        for _, number, name in sorted(_likenesses(earlier, later, unclaimed, origins, replaced)):
            if number not in kept and name not in used:
                kept[number] = name
                used.add(name)
        return kept

    def save(self, choices: dict[str, Any]) -> Path:
        """Write the register, and for people a list of this table's dialogues and files. Gives that list."""
        assert self._table
        met = pa.concat_tables(self._met)
        rows = met
        if self._known is not None:
            versions = [pc.binary_join_element_wise(t["id"], t["digest"], " ") for t in (self._known, met)]
            earlier = self._known.filter(pc.invert(pc.is_in(versions[0], versions[1].combine_chunks())))
            rows = pa.concat_tables([met, earlier], promote_options="default")
        others = {name: own for name, own in self.choices.items() if name != self._table.name}
        stored = rows.replace_schema_metadata({_CHOICES: to_json(others | {self._table.name: choices})})
        with (
            atomic_file(self._table.with_name(REGISTER), private=True) as partial,
            partial.open("wb") as file,
        ):
            pq.write_table(stored, file, use_dictionary=["file"], write_statistics=False)
        listed = self._table.with_name(self._table.stem + SOURCES_SUFFIX)
        shown = met.drop_columns("digest")
        # No cell may run as a formula.
        cells = [
            pc.replace_substring_regex(c.cast(pa.string()), r"^([=+\-@\t\r])", r"'\1") for c in shown.columns
        ]
        with atomic_file(listed, private=True) as partial, partial.open("wb") as file:
            file.write("\ufeff".encode())
            pyarrow.csv.write_csv(
                pa.table(cells, [name.removeprefix(CARRIED) for name in shown.column_names]), file
            )
        return listed


@contextmanager
def folder_locked(folder: Path) -> Iterator[None]:
    """One run at a time gives out a folder's ids. A first run that fails leaves nothing behind."""
    try:
        with locked(folder / "dialogues"):
            yield
    finally:
        if not (folder / REGISTER).exists():
            with suppress(OSError):
                (folder / ".dialogues.lock").unlink()


def _firsts(rows: Iterable[pa.Table]) -> list[int]:
    return [0, *np.cumsum(list(map(len, rows))).tolist()]


def _read_register(path: Path) -> pa.Table | None:
    if not path.exists():
        return None
    try:
        with path.open("rb") as file:
            return pq.ParquetFile(file).read()
    except (pa.ArrowException, PermissionError) as error:
        raise MiedsError(
            f"{path}: this list of the folder's ids cannot be read. Restore it, or delete it: the ids "
            "are then taken from the folder's tables."
        ) from error


def _neighbours(table: Path) -> dict[Path, Table]:
    """The headers of the folder's tables whose ids bind: this one first, then other windows, latest first."""
    headers = {}
    for path in dict.fromkeys([table, *table.parent.glob("[!.]*.parquet")]):
        with suppress(MiedsError, OSError):
            if is_table(path) and (header := read_header(path)).kind != Kind.PREDICTIONS:
                headers[path] = header
    order = sorted(headers, key=lambda p: (p != table, headers[p].kind != Kind.WINDOWS, -p.stat().st_mtime))
    return {path: headers[path] for path in order}


def _ids_in(path: Path) -> set[str]:
    with path.open("rb") as file:
        ids = pq.ParquetFile(file).read(["dialogue_id"])["dialogue_id"]
    return set(ids.unique().drop_null().cast(pa.string()).to_pylist())


def _texts(held: Mapping[Path, set[str]], wanted: set[str]) -> Iterator[Turns]:
    """Each wanted dialogue, from the first table that holds it."""
    for path, ids in held.items():
        if own := ids & wanted:
            wanted, listed = wanted - own, pa.array(list(own), pa.string())
            with suppress(MiedsError):  # a table that another program spoilt only keeps its ids taken
                for part in (
                    stream_table(path) if read_header(path).kind == Kind.WINDOWS else [read_table(path)]
                ):
                    if len(rows := part.rows.filter(pc.is_in(part.rows["dialogue_id"], listed))):
                        yield turns_shown(replace(part, rows=rows))[0]


class _Proof(NamedTuple):
    """What makes a changed text the same dialogue. A miss costs some labelling; a false match misleads."""

    continued: int  # characters that the shorter must have, where the other only goes on
    edited: int  # characters that the patient must have said, where words differ
    percent: int  # how alike each side's words must then be


_SAME_RECORD, _SAME_FILE, _ELSEWHERE = _Proof(4, 0, 70), _Proof(12, 12, 85), _Proof(30, 60, 95)
_MOST_EDITS = 3
_MOST_NAMESAKES = 20


def _likenesses(
    earlier: Mapping[str, Words],
    later: Mapping[int, Words],
    was: Mapping[str, Origin],
    now: list[Origin],
    replaced: Collection[str],
) -> Iterator[tuple[float, int, str]]:
    """Each pair that may be one dialogue, with a figure that is lowest for the likeliest."""
    holders = defaultdict[object, list[str]](list)
    for name, words in earlier.items():
        for key in (*_anchors(words), was[name]):
            holders[key].append(name)
    for number, words in later.items():
        origin = now[number]
        # mieds 0.1 put the file's stem before a position, or before an id that was taken.
        prefix = Path(origin.file).name.removesuffix(".gz").rsplit(".", 1)[0] + "-"
        released = origin.source_id, prefix + origin.source_id
        keys = (*_anchors(words), origin, *(Origin("", name) for name in released))
        found = (holders.get(key, ()) for key in keys)
        for name in dict.fromkeys(name for some in found if len(some) <= _MOST_NAMESAKES for name in some):
            unrecorded = not was[name].file and name in replaced
            if origin.source_id and (was[name] == origin or (unrecorded and name in released)):
                proof = _SAME_RECORD
            elif not origin.source_id and (was[name] == origin or (unrecorded and name.startswith(prefix))):
                proof = _SAME_FILE
            else:
                proof = _ELSEWHERE
            if likeness := _likeness(earlier[name], words, proof):
                yield -likeness - (proof == _SAME_RECORD), number, name


def _anchors(words: Words) -> list[tuple[int, str]]:
    """An edit in one place leaves most of these as they were."""
    patient, doctor = (side.replace(HIDDEN, "") for side in words)
    pieces = (
        patient + "\n" + doctor,
        patient[:4],
        patient[:12],
        patient[:40],
        patient[-12:],
        doctor[:12],
        doctor[12:30],
    )
    return [(kind, piece) for kind, piece in enumerate(pieces) if piece.strip()]


def _likeness(one: Words, other: Words, proof: _Proof) -> float:
    if alike(one, other):
        return 300
    short, long = sorted(
        ([side.replace(HIDDEN, "") for side in words] for words in (one, other)),
        key=lambda sides: sum(map(len, sides)),
    )
    if short[0] and len("".join(short)) >= proof.continued and all(map(str.startswith, long, short)):
        return 200
    # Messages were put in or taken out, or a reader no longer takes times and quotations for speech.
    within = all(
        LCSseq.similarity(ours, theirs) == len(ours) for ours, theirs in zip(short, long, strict=True)
    )
    if within and proof != _ELSEWHERE and len(short[0]) >= _SAME_FILE.edited:
        return 100
    if len(short[0]) < proof.edited:
        return 0
    scores, edits = [], 0
    for ours, theirs in zip(short, long, strict=True):
        # It may have gone on as well.
        score, part = max((fuzz.ratio(ours, part), part) for part in (theirs, theirs[: len(ours)]))
        if score < proof.percent:
            return 0
        scores.append(score)
        edits += sum(change.tag != "equal" for change in Levenshtein.opcodes(ours, part))
    # Two patients' answers to one form differ a little everywhere.
    return min(scores) if edits <= _MOST_EDITS or min(scores) >= _ELSEWHERE.percent else 0


def carried_beside(table: str | Path, ids: Iterable[str]) -> dict[str, dict[str, str]]:
    """The columns that `segment --carry` kept for these dialogues of a table in its folder."""
    register = Path(table).with_name(REGISTER)
    if not register.is_file() or "segment" not in read_header(table).options:
        return {}
    carried = _carried(register.resolve(), register.stat().st_mtime_ns)
    return {name: carried[name] for name in ids if carried.get(name)}


@lru_cache(1)
def _carried(register: Path, _changed: int) -> dict[str, dict[str, str]]:
    rows = _read_register(register) or _COLUMNS.empty_table()
    if not (names := [name for name in rows.column_names if name.startswith(CARRIED)]):
        return {}
    return {
        row["id"]: {name.removeprefix(CARRIED): row[name] for name in names if row[name] is not None}
        for row in reversed(rows.select(["id", *names]).to_pylist())
    }
