"""What a folder remembers: which text each id stands for, where it came from, and how it was read.

All of it is private, since files are named after patients. It lies beside the tables and never in them.
"""

import pickle
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mieds.core.errors import MiedsError
from mieds.core.tables import open_parquet
from mieds.core.writing import atomic_open, locked, relative_path, to_json, write_csv
from mieds.dataset.clean.mask import personal_labels
from mieds.dataset.clean.patterns import strings
from mieds.dataset.edits import Origin, likenesses
from mieds.dataset.identity import Words, marked_words, pair_best, pair_off
from mieds.dataset.readers.records import CARRIED, Tally
from mieds.dataset.turns import Turns, turns_shown
from mieds.schemas.parquet import is_table, read_header, read_table, stream_table
from mieds.schemas.table import Kind, Table

REGISTER = ".dialogues.parquet"
SOURCES_SUFFIX = ".sources.csv"

# A row for each text that an id has stood for, latest first. Carried columns follow these.
_COLUMNS = pa.schema(
    {
        "id": pa.string(),
        "digest": pa.string(),
        "file": pa.string(),
        "line": pa.int64(),
        "source_id": pa.string(),
    }
)
_CHOICES = b"choices"
# Without digits, an id is no number to a spreadsheet and no phone to a reader.
_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")
_DIGEST_BYTES, _ID_LETTERS, _SUFFIX_LETTERS = 10, 12, 6

# Gives the run's batches once more, each with the number in the run of its first dialogue.
_Replay = Callable[[], Iterator[tuple[int, Turns]]]


class Register:
    """Gives ids. A dialogue that the folder of `table` has met keeps its id, which no other ever gets."""

    def __init__(self, table: Path | None = None) -> None:
        self._table, self._met = table, list[pa.Table]()
        self._held = {path: _ids_in(path) for path in neighbours(table)} if table else {}
        self._known = _with_unrecorded(
            _recorded(table.parent) if table else _COLUMNS.empty_table(), self._held
        )
        self._taken = set(strings(self._known["id"]))
        self._repeats = Counter[str]()

    def named(self, batches: Iterable[Turns], tally: Tally) -> Generator[Turns, None, None]:
        """The batches, with final ids in the place of those that the files gave."""
        if not self._table or not self._taken:
            yield from (self._name(turns, self._rows(turns), {}, tally) for turns in batches)
            return
        # Any later batch may hold a better claim to an id, so all wait on disk.
        with TemporaryFile() as waiting:
            rows, first = [], 0
            for turns in batches:
                pickle.dump((first, turns), waiting)
                rows.append(self._rows(turns))
                first += len(turns.ids)

            def replay() -> Iterator[tuple[int, Turns]]:
                waiting.seek(0)
                return (pickle.load(waiting) for _ in rows)

            replaced = self._held.get(self._table, set())
            kept = self._recognise(pa.concat_tables(rows), replay, replaced)
            tally.known, tally.gone = len(kept), len(replaced - set(kept.values()))
            for (first, turns), own in zip(replay(), rows, strict=True):
                names = {n: kept[first + n] for n in range(len(own)) if first + n in kept}
                yield self._name(turns, own, names, tally)

    def _rows(self, turns: Turns) -> pa.Table:
        """A row for each dialogue. One with no text has no digest."""
        assert turns.sources
        paths, lines, carried, _ = turns.sources
        places = {p: relative_path(p, self._table.parent) if self._table else "" for p in set(paths)}
        checksums = pa.array(_digests(turns), pa.string(), mask=turns.counts() == 0)
        columns = [turns.ids, checksums, [places[path] for path in paths], lines, turns.ids]
        return pa.table(dict(zip(_COLUMNS.names, columns, strict=True)) | carried)

    def _name(self, turns: Turns, rows: pa.Table, kept: Mapping[int, str], tally: Tally) -> Turns:
        personal, ids = personal_labels(turns.ids), []
        for number, (given, digest) in enumerate(zip(turns.ids, strings(rows["digest"]), strict=True)):
            name = kept.get(number, "" if number in personal else given)
            if digest and number not in kept:
                tally.personal_ids += number in personal
                if not name or name in self._taken:
                    tally.renamed += bool(name)
                    name = self._free(f"{name}-{digest[:_SUFFIX_LETTERS]}" if name else digest[:_ID_LETTERS])
                self._taken.add(name)
            ids.append(name)
        if self._table:
            self._met.append(rows.set_column(0, "id", [ids]).filter(pc.is_valid(rows["digest"])))
        return replace(turns, ids=ids)

    def _free(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._repeats[stem] += 1
            name = f"{stem}-{self._repeats[stem] + 1}"
        return name

    def _recognise(self, new: pa.Table, replay: _Replay, replaced: set[str]) -> dict[int, str]:
        """The id of each known dialogue, by its number in this run: by exact text first, then by likeness."""
        (ids, old_digests, old_origins), (_, digests, origins) = _listed(self._known), _listed(new)
        kept: dict[int, str] = {}
        # Of dialogues with one text, each first takes the id that it had under the same name.
        pair_off(
            zip(ids, zip(old_digests, strings(self._known["source_id"]), strict=True), strict=True),
            enumerate(zip(digests, strings(new["source_id"]), strict=True)),
            kept,
        )
        pair_off(zip(ids, old_digests, strict=True), enumerate(digests), kept)
        used = set(kept.values())
        unclaimed = {
            i: origin for i, origin in zip(ids[::-1], old_origins[::-1], strict=True) if i not in used
        }
        strangers = np.array([bool(digest) and number not in kept for number, digest in enumerate(digests)])
        if not unclaimed or not strangers.any():
            return kept
        earlier = {
            name: words
            for turns in _texts(self._held, set(unclaimed))
            for name, words in zip(turns.ids, marked_words(turns), strict=True)
        }
        later: dict[int, Words] = {}
        for first, turns in replay() if earlier else ():
            words = marked_words(turns.where(strangers[first + turns.dialogue]))
            later |= {number: own for number, own in enumerate(words, first) if strangers[number]}
        pair_best(likenesses(earlier, later, unclaimed, origins, replaced), kept)
        return kept

    def save(self, choices: dict[str, Any]) -> Path:
        """Write the register, and for people a list of this table's dialogues and files. Gives that list."""
        assert self._table
        table, met = self._table, pa.concat_tables(self._met)
        was, now = (
            pc.binary_join_element_wise(rows["id"], rows["digest"], " ") for rows in (self._known, met)
        )
        others = self._known.filter(pc.invert(pc.is_in(was, now.combine_chunks())))
        rows = pa.concat_tables([met, others], promote_options="default")
        by_table = {name: own for name, own in stored_choices(table.parent).items() if name != table.name}
        rows = rows.replace_schema_metadata({_CHOICES: to_json(by_table | {table.name: choices})})
        with atomic_open(table.with_name(REGISTER), private=True) as file:
            pq.write_table(rows, file, use_dictionary=["file"], write_statistics=False)
        listed, shown = table.with_name(table.stem + SOURCES_SUFFIX), met.drop_columns("digest")
        header = [name.removeprefix(CARRIED) for name in shown.column_names]
        write_csv(listed, header, zip(*map(strings, shown.columns), strict=True), private=True)
        return listed


def _listed(rows: pa.Table) -> tuple[list[str], list[str | None], list[Origin]]:
    ids, digests, files, source_ids = (strings(rows[name]) for name in ("id", "digest", "file", "source_id"))
    return ids, digests, list(map(Origin, files, source_ids))


def _digests(turns: Turns) -> list[str]:
    """A checksum of each dialogue's exact text."""
    _, offsets, data = turns.texts.buffers()
    ends = np.frombuffer(offsets, np.int32)[turns.texts.offset + np.append(0, turns.counts().cumsum())]
    text = memoryview(data or b"")
    sums = [sha256(text[start:end]).digest()[:_DIGEST_BYTES] for start, end in pairwise(ends.tolist())]
    return b"".join(sums).hex(" ", _DIGEST_BYTES).translate(_LETTERS).split()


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


def _recorded(folder: Path, columns: list[str] | None = None) -> pa.Table:
    if not (path := folder / REGISTER).exists():
        return _COLUMNS.empty_table()
    try:
        with open_parquet(path) as file:
            return file.read(columns)
    except (MiedsError, PermissionError) as error:
        raise MiedsError(
            f"{path}: this list of the folder's ids cannot be read. Restore it, or delete it: the ids "
            "are then taken from the folder's tables."
        ) from error


def stored_choices(folder: Path) -> dict[str, dict[str, Any]]:
    """How `segment` made each of the folder's tables, by the table's name, latest last."""
    metadata = _recorded(folder, []).schema.metadata or {}
    return dict(orjson.loads(metadata.get(_CHOICES, b"{}")))


def _with_unrecorded(known: pa.Table, held: Mapping[Path, set[str]]) -> pa.Table:
    """Take in the tables that an earlier release made, or that came without their register."""
    if not (missing := set().union(*held.values()) - set(strings(known["id"]))):
        return known
    found = {
        name: digest
        for turns in _texts(held, missing)
        for name, digest in zip(turns.ids, _digests(turns), strict=True)
    }
    names = [*found, *sorted(missing - found.keys())]
    rows = [{"id": name, "digest": found.get(name, ""), "file": "", "source_id": name} for name in names]
    return pa.concat_tables([known, pa.Table.from_pylist(rows, _COLUMNS)], promote_options="default")


def neighbours(table: Path) -> dict[Path, Table]:
    """The headers of the folder's tables whose ids bind: this one first, then other windows, latest first."""
    headers = {}
    for path in dict.fromkeys([table, *table.parent.glob("[!.]*.parquet")]):
        with suppress(MiedsError, OSError):
            if is_table(path) and (header := read_header(path)).kind != Kind.PREDICTIONS:
                headers[path] = header
    order = sorted(headers, key=lambda p: (p != table, headers[p].kind != Kind.WINDOWS, -p.stat().st_mtime))
    return {path: headers[path] for path in order}


def _ids_in(path: Path) -> set[str]:
    with open_parquet(path) as file:
        ids = file.read(["dialogue_id"])["dialogue_id"]
    return set(ids.unique().drop_null().cast(pa.string()).to_pylist())


def _texts(held: Mapping[Path, set[str]], wanted: set[str]) -> Iterator[Turns]:
    """Each wanted dialogue, from the first table that holds it."""
    for path, ids in held.items():
        if own := ids & wanted:
            wanted = wanted - own
            with suppress(MiedsError):  # a table that another program spoilt only keeps its ids taken
                parts = stream_table(path) if read_header(path).kind == Kind.WINDOWS else [read_table(path)]
                yield from (turns_shown(some)[0] for part in parts if len(some := part.of_dialogues(own)))


def carried_beside(table: str | Path, ids: Iterable[str]) -> dict[str, dict[str, str]]:
    """The columns that `segment --carry` kept for these dialogues of a table in its folder."""
    register = Path(table).with_name(REGISTER)
    if not register.is_file() or "segment" not in read_header(table).options:
        return {}
    carried = _carried(register.parent.resolve(), register.stat().st_mtime_ns)
    return {name: carried[name] for name in ids if carried.get(name)}


@lru_cache(1)
def _carried(folder: Path, _changed: int) -> dict[str, dict[str, str]]:
    rows = _recorded(folder)
    if not (names := [name for name in rows.column_names if name.startswith(CARRIED)]):
        return {}
    return {
        row["id"]: {name.removeprefix(CARRIED): row[name] for name in names if row[name] is not None}
        for row in reversed(rows.select(["id", *names]).to_pylist())
    }
