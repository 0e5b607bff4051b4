"""The one path from raw consultations to cleaned, masked dialogues and their windows."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log, track
from mieds.core.writing import atomic_file, to_json
from mieds.dataset.clean.boilerplate import clean_messages, load_rules
from mieds.dataset.clean.mask import mask_turns
from mieds.dataset.readers.detect import SKIPPED_SUFFIX, find_files, read_file
from mieds.dataset.readers.json_files import read_values
from mieds.dataset.readers.json_records import JsonShapes
from mieds.dataset.readers.messages import check_batch
from mieds.dataset.readers.records import (
    CARRIED,
    DEFAULTS,
    Batch,
    Broken,
    Change,
    Examples,
    RawOptions,
    Record,
    Run,
    Tally,
    batch_records,
    merge_small,
)
from mieds.dataset.sources import REGISTER, Register, folder_locked
from mieds.dataset.turns import Turns, join_messages
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import load_ontology, ontology_from_data, ontology_to_data
from mieds.schemas.parquet import (
    TableResult,
    Usual,
    check_overwrite,
    destination,
    is_path,
    is_table,
    table_writer,
)
from mieds.schemas.table import Kind, Table, check_shape, cut_windows

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")


def one_ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """The same items, each made on another thread while the one before it is in use."""
    with closing(items), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _windows(utterances: Turns, size: int, step: int) -> pa.Table:
    return cut_windows(
        utterances.ids, utterances.counts(), utterances.by_doctor, utterances.texts, size, step
    )


# Files and folders; or, in memory, a DataFrame or a list whose rows are messages or dialogues.
Paths: TypeAlias = "str | Path | Sequence[str | Path] | Sequence[Mapping[str, Any]] | DataFrame"
_IN_MEMORY = Path("The input")


def named_paths(raw: Paths) -> list[str | Path] | None:
    """None for consultations that are in memory."""
    if is_path(raw):
        return [raw]
    given: Any = raw
    return None if hasattr(given, "to_json") or not all(map(is_path, given)) else list(given)


def is_raw(source: Any) -> bool:
    """Whether these are consultations, as against a table of windows in any of its forms."""
    if is_path(source):
        return not is_table(Path(source))
    columns = getattr(source, "columns", ())
    return not isinstance(source, Table | TableResult) and "window_index" not in columns


def stream_windows(
    paths: Paths,
    ontology: Ontology,
    size: int = 5,
    step: int = 1,
    options: RawOptions = DEFAULTS,
    offered: bool = False,
) -> Iterator[Table]:
    """The windows of raw files or folders, in tables that each hold whole dialogues.

    Carried columns come in a table's options, under `carried`, by id. They are private: do not store them.
    `offered` says that the calling command has the options for speakers and columns.
    """
    check_shape(size, step)
    for utterances in _for_another_command(paths, Run(options), offered):
        stored = stored_options(size, step, options)
        if options.carry and utterances.sources:
            columns = {
                name.removeprefix(CARRIED): values for name, values in utterances.sources.carried.items()
            }
            rows = pa.table(columns).to_pylist() if columns else [{}] * len(utterances.ids)
            spoken = zip(utterances.ids, rows, utterances.counts(), strict=True)
            stored["carried"] = {
                name: {h: row.get(h, "") for h in options.carry} for name, row, count in spoken if count
            }
        yield Table(Kind.WINDOWS, _windows(utterances, size, step), ontology, stored)


def read_dialogues(paths: Paths, options: RawOptions = DEFAULTS) -> Iterator[Dialogue]:
    """The dialogues of raw files or folders. Those with no message are left out."""
    for utterances in _for_another_command(paths, Run(options)):
        yield from (dialogue for dialogue in utterances.dialogues() if dialogue.utterances)


def _for_another_command(paths: Paths, run: Run, offered: bool = False) -> Iterator[Turns]:
    """The readers' errors name options that only `segment` may have."""
    try:
        yield from Register().named(read_utterances(paths, run), run.tally)
        _check_carried(run, run.options.carry)
    except MiedsError as error:
        if (" --no-clean" if offered else " --") not in error.message:
            raise
        raise MiedsError(
            f"{error.message} Those options are `mieds segment`'s: run it first, and use its table."
        ) from error
    run.tally.labels_dropped = False
    if not offered:
        run.tally.columns_left_out = []
    log.info(run.tally.summary())


def _check_carried(run: Run, headers: Iterable[str]) -> None:
    if missing := [header for header in headers if header not in run.carried_found]:
        others = ", ".join(run.tally.columns_left_out) or "none"
        raise MiedsError(
            f"--carry {missing[0]}: no file has such a column or key. Those left out are: {others}."
        )


def prepare_dialogues(
    records: Iterable[tuple[int, Any]], path: Path, options: RawOptions = DEFAULTS
) -> list[Dialogue]:
    """Exactly one dialogue for each record that the caller read from `path`, even if it has no message.

    Each comes with its line number, and is a parsed JSON dialogue, `{"id", "transcript"}` or a transcript.
    """

    def fail(broken: Broken) -> None:
        raise MiedsError(f"{broken.file}, line {broken.line}: {broken.problem}.")

    def parsed() -> Iterator[Record]:
        for line, value in records:
            try:
                yield shapes.record(value, line)
            except ValueError as error:
                run.reject(path, line, str(error), value)

    run = Run(options, on_broken=fail)
    shapes = JsonShapes(run)
    prepared = _prepared(_messages(batch_records(parsed(), path), run), run)
    return [dialogue for turns in Register().named(prepared, run.tally) for dialogue in turns.dialogues()]


def stored_options(size: int, step: int, options: RawOptions) -> dict[str, Any]:
    """What a table says of how it was made. It is published, so it names no file, speaker or column."""
    switches = {"join": options.join, "clean": options.clean, "mask": options.mask}
    return {"segment": {"size": size, "step": step, **switches, "rules": bool(options.rules) or None}}


def read_utterances(
    paths: Paths, run: Run, is_whole: Callable[[Path], bool] = lambda _: False
) -> Iterator[Turns]:
    """With the ids that the files give. `is_whole` says which files are known to be one dialogue."""

    def read(path: Path, usual: RawOptions = run.options) -> Iterator[Batch]:
        run.options = replace(usual, columns={"id": "none", **usual.columns}) if is_whole(path) else usual
        return read_file(path, run)

    named = named_paths(paths)
    if named is None:
        frame: Any = paths
        rows = (
            orjson.loads(frame.to_json(orient="records", date_format="iso"))
            if hasattr(frame, "to_json")
            else frame
        )
        named, batches = [_IN_MEMORY], read_values(lambda _: enumerate(rows, 1), _IN_MEMORY, run)
    else:
        batches = chain.from_iterable(map(read, find_files(named, run)))
    yield from filter(len, _prepared(one_ahead(_messages(batches, run)), run))
    if not run.tally.dialogues:
        cause = "no message with text was found. Check that these are the right files"
        if run.tally.skipped:
            cause = "every record is broken. Leave out --skip-broken to see why"
        elif run.tally.dropped:
            cause = "every message was dropped. To keep them, pass --no-clean"
        raise MiedsError(f"{', '.join(map(str, named))}: {cause}.")


def _messages(batches: Iterable[Batch], run: Run) -> Generator[tuple[Turns, list[int]], None, None]:
    rules = load_rules(run.options.rules) if run.options.clean else None
    for batch in merge_small(batches):
        messages, broken = check_batch(batch, run)
        yield clean_messages(messages, rules, run) if rules else messages, broken


def _prepared(messages: Iterable[tuple[Turns, list[int]]], run: Run) -> Iterator[Turns]:
    options, tally = run.options, run.tally
    for turns, broken in messages:
        spoken = np.bincount(turns.dialogue, pc.binary_length(turns.texts), len(turns.ids)) > 0
        turns = turns.where(spoken[turns.dialogue])
        if options.join:
            turns = _joined(turns, run)
        # After joining, a cue and its detail meet even when they were sent as two messages.
        if options.mask:
            turns = mask_turns(turns, run, turns.sources.names if turns.sources else None)
        for position in sorted({*np.flatnonzero(~spoken).tolist()} - {*broken}):
            run.leave_out("dialogues with no text", turns.ids[position])
        tally.dialogues += int(spoken.sum())
        tally.utterances += len(turns)
        yield turns


def _joined(messages: Turns, run: Run) -> Turns:
    utterances, firsts = join_messages(messages)
    run.tally.joined += len(messages) - len(utterances)
    counts = np.diff(firsts, append=len(messages))
    for at in np.flatnonzero(counts > 1)[: run.examples.room("joined")]:
        before = " ⏎ ".join(messages.texts.slice(firsts[at], counts[at]).to_pylist())
        run.examples.add("joined", utterances.id_at(at), before, utterances.texts[at].as_py())
    return utterances


PREVIEW_EXAMPLES = 5


@dataclass(frozen=True)
class Segmentation(TableResult):
    output: Path | None  # None if nothing was written
    skipped_file: Path | None
    tally: Tally
    changes: list[Change]  # filled only by a preview
    sources_file: Path | None = None  # each id's file and line; only its owner can read it
    remembered: tuple[str, ...] = ()  # the options that were taken from an earlier run


_USUAL = {"size": 5, "step": 1, "join": True, "clean": True, "mask": True}


def _earlier_choices(register: Register, table: Path) -> dict[str, Any]:
    """Those that made this table, or else the folder's latest. But a new table is always masked."""
    windows = {
        path: {
            name: value
            for name, value in header.options["segment"].items()
            if name != "rules" or isinstance(value, str)
        }
        | {"ontology": ontology_to_data(header.ontology)}
        for path, header in register.neighbours.items()
        if "segment" in header.options and (header.kind == Kind.WINDOWS or not register.choices)
    }
    if table.name in register.choices or table in windows:
        return windows.get(table, {}) | register.choices.get(table.name, {})
    latest: dict[str, Any] = next(chain(reversed(register.choices.values()), windows.values()), {})
    return latest | {"mask": True}


def _choices(said: dict[str, Any], earlier: dict[str, Any], folder: Path) -> tuple[dict[str, Any], list[str]]:
    """What was said, over what was chosen earlier. Also gives the flags that the latter stands for."""
    said = {name: value for name, value in said.items() if value or value in (False, 0)}
    kept = {name: value for name, value in earlier.items() if name not in said and value is not None}
    if "rules" in kept and not (folder / kept["rules"]).is_file():
        raise MiedsError(
            f"{folder / kept['rules']}: the cleaning rules of the last run are gone. Name them with --rules, "
            "or start from the defaults with --forget."
        )
    if kept.get("step", 1) > said.get("size", kept.get("step", 1)):
        del kept["step"]
    speakers = {
        n: role for n, role in earlier.get("speakers", {}).items() if n not in said.get("speakers", ())
    }
    columns = {
        n: header for n, header in earlier.get("columns", {}).items() if n not in said.get("columns", ())
    }
    flags = [
        f"--{name} {kept[name]}"
        for name in ("size", "step", "rules")
        if kept.get(name, _USUAL.get(name)) != _USUAL.get(name)
    ]
    flags += [f"--no-{name}" for name in ("join", "clean", "mask") if kept.get(name) is False]
    flags += [f"--speaker {name}={role}" for name, role in speakers.items()]
    flags += [f"--{name}-column {header}" for name, header in columns.items()]
    flags += [f"--carry {','.join(kept['carry'])}"] if kept.get("carry") else []
    if "ontology" in kept:
        kept["ontology"] = ontology_from_data(kept["ontology"], folder / REGISTER)
        flags += [f"--ontology {kept['ontology'].name}"] * (kept["ontology"] != load_ontology())
    merged = {
        "speakers": speakers | dict(said.get("speakers", {})),
        "columns": columns | dict(said.get("columns", {})),
    }
    return _USUAL | kept | said | merged, flags


def segment(
    raw: Paths,
    output: str | Path | None = Usual("windows.parquet"),
    *,
    size: int | None = None,
    step: int | None = None,
    ontology: str | Path | Ontology | None = None,
    options: RawOptions | Mapping[str, Any] | None = None,
    skip_broken: bool = False,
    preview: bool = False,
    forget: bool = False,
) -> Segmentation:
    """Cut raw consultations, from files or folders, into cleaned and masked windows.

    Dialogues that the output's folder has met keep their ids. What is not given is as in the last run
    there, unless `forget` is set; at first, `size` is 5 and `step` 1. `options` may map only some fields.
    With `skip_broken`, broken records go to a file beside the output rather than stop the run.
    With `preview`, nothing is written, and the result holds examples of each kind of change.
    """
    table = destination(output, "" if named_paths(raw) is not None else raw)
    path, folder = None if preview else table, table.parent if table else Path()
    said = dict(vars(options) if isinstance(options, RawOptions) else options or {})
    kept, skipped_file, listed = list[pa.Table](), path and path.with_name(path.stem + SKIPPED_SUFFIX), None
    with ExitStack() as stack:
        stack.enter_context(collector_paused())
        if path:
            check_overwrite(path, Kind.WINDOWS)
            stack.enter_context(folder_locked(folder))
        register = Register(table)
        earlier = _earlier_choices(register, table) if table and not forget else {}
        said |= {"size": size, "step": step, "ontology": ontology}
        chosen, flags = _choices(said, earlier, folder)
        size, step, scheme = int(chosen["size"]), int(chosen["step"]), load_ontology(chosen.get("ontology"))
        check_shape(size, step)
        rules = said.get("rules") or (chosen.get("rules") and folder / chosen["rules"])
        switches = {name: chosen[name] for name in ("join", "clean", "mask", "speakers")}
        columns = said.get("columns") or {}
        reading = RawOptions(
            **switches,
            rules=rules,
            columns=columns,
            carry=chosen.get("carry", ()),
            usual_columns=chosen["columns"],
        )
        run = Run(reading, Examples(PREVIEW_EXAMPLES if preview else 0))
        if skip_broken and not skipped_file:
            run.on_broken = lambda b: run.examples.add("skipped", f"{b.file}, line {b.line}", b.problem, "")
        elif skip_broken and skipped_file:
            run.on_broken = stack.enter_context(_set_aside(skipped_file))
        whole_files = set() if columns.get("id", "none") != "none" else set(chosen.get("whole_files", ()))

        def is_whole(file: Path) -> bool:
            if columns.get("id") == "none":
                whole_files.add(register.place_of(file))
            return bool(whole_files) and register.place_of(file) in whole_files

        stored = stored_options(size, step, reading)
        write = stack.enter_context(table_writer(path, Kind.WINDOWS, scheme, stored)) if path else kept.append
        named = register.named(read_utterances(raw, run, is_whole), run.tally)
        parts = one_ahead(_windows(utterances, size, step) for utterances in named)
        for windows in track(stack.enter_context(closing(parts)), "Segmenting batches"):
            run.tally.windows += len(windows)
            if not preview:
                write(windows)
        _check_carried(run, reading.carry if said.get("carry") else ())
        if path:
            # Before the table is in place, so that none of its ids is ever unrecorded.
            private = {
                "rules": rules and register.place_of(Path(rules)),
                "whole_files": sorted(whole_files),
                "carry": reading.carry,
            }
            listed = register.save(chosen | private | {"ontology": ontology_to_data(scheme)})
    changes = [change for changes in run.examples.changes.values() for change in changes]
    made = Table(Kind.WINDOWS, pa.concat_tables(kept), scheme, stored) if kept else path
    skipped = skipped_file if run.tally.skipped else None
    return Segmentation(path, skipped, run.tally, changes, listed, tuple(flags), _made=made)


@contextmanager
def _set_aside(path: Path) -> Iterator[Callable[[Broken], None]]:
    """Yield a function that saves a broken record. The file is made only if there is one."""
    opened: list[IO[bytes]] = []

    def save(broken: Broken) -> None:
        if not opened:
            opened.append(
                stack.enter_context(stack.enter_context(atomic_file(path, private=True)).open("wb"))
            )
        try:
            line = to_json(broken)
        except orjson.JSONEncodeError:
            line = to_json(replace(broken, problem=ascii(broken.problem), record=ascii(broken.record)))
        opened[0].write(line + b"\n")

    with ExitStack() as stack:
        yield save
