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
from mieds.dataset.readers.messages import UniqueIds, check_batch
from mieds.dataset.readers.records import (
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
from mieds.dataset.turns import Turns, join_messages
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import TableResult, Usual, destination, is_path, table_writer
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


def stream_windows(
    paths: Paths, ontology: Ontology, size: int = 5, step: int = 1, options: RawOptions = DEFAULTS
) -> Iterator[Table]:
    """The windows of raw files or folders, in tables that each hold whole dialogues."""
    check_shape(size, step)
    run = Run(options)
    for utterances in _for_another_command(paths, run):
        yield Table(
            Kind.WINDOWS, _windows(utterances, size, step), ontology, stored_options(size, step, options)
        )


def read_dialogues(paths: Paths, options: RawOptions = DEFAULTS) -> Iterator[Dialogue]:
    """The dialogues of raw files or folders. Those with no message are left out."""
    run = Run(options)
    for utterances in _for_another_command(paths, run):
        yield from (dialogue for dialogue in utterances.dialogues() if dialogue.utterances)


def _for_another_command(paths: Paths, run: Run) -> Iterator[Turns]:
    """The readers' errors name options that only `segment` has."""
    try:
        yield from read_utterances(paths, run)
    except MiedsError as error:
        if " --" not in error.message:
            raise
        raise MiedsError(
            f"{error.message} Those options are `mieds segment`'s: run it first, and use its table."
        ) from error
    log.info(run.tally.summary())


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
    return [
        dialogue for turns in _prepared(batch_records(parsed(), path), run) for dialogue in turns.dialogues()
    ]


def stored_options(size: int, step: int, options: RawOptions) -> dict[str, Any]:
    rules = options.rules and Path(options.rules).name
    switches = {"join": options.join, "clean": options.clean, "mask": options.mask, "rules": rules}
    return {"segment": {"size": size, "step": step, **switches}}


def read_utterances(paths: Paths, run: Run) -> Iterator[Turns]:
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
        batches = chain.from_iterable(read_file(path, run) for path in find_files(named, run))
    yield from filter(len, _prepared(batches, run))
    if not run.tally.dialogues:
        cause = "no message with text was found. Check that these are the right files"
        if run.tally.skipped:
            cause = "every record is broken. Leave out --skip-broken to see why"
        elif run.tally.dropped:
            cause = "every message was dropped. To keep them, pass --no-clean"
        raise MiedsError(f"{', '.join(map(str, named))}: {cause}.")


def _messages(batches: Iterable[Batch], run: Run) -> Generator[tuple[Turns, list[int]], None, None]:
    ids = UniqueIds(run)
    rules = load_rules(run.options.rules) if run.options.clean else None
    for batch in merge_small(batches):
        messages, broken = check_batch(ids.assign(batch), run)
        yield clean_messages(messages, rules, run) if rules else messages, broken


def _prepared(batches: Iterable[Batch], run: Run) -> Iterator[Turns]:
    options, tally = run.options, run.tally
    for turns, broken in one_ahead(_messages(batches, run)):
        spoken = np.bincount(turns.dialogue, pc.binary_length(turns.texts), len(turns.ids)) > 0
        turns = turns.where(spoken[turns.dialogue])
        if options.join:
            turns = _joined(turns, run)
        # After joining, a cue and its detail meet even when they were sent as two messages.
        if options.mask:
            turns = mask_turns(turns, run)
        for position in np.setdiff1d(np.flatnonzero(~spoken), broken):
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


def segment(
    raw: Paths,
    output: str | Path | None = Usual("windows.parquet"),
    *,
    size: int = 5,
    step: int = 1,
    ontology: str | Path | Ontology | None = None,
    options: RawOptions = DEFAULTS,
    skip_broken: bool = False,
    preview: bool = False,
) -> Segmentation:
    """Cut raw consultations, from files or folders, into cleaned and masked windows.

    With `skip_broken`, broken records go to a file beside the output rather than stop the run.
    With `preview`, nothing is written, and the result holds examples of each kind of change.
    """
    check_shape(size, step)
    path = None if preview else destination(output, "" if named_paths(raw) is not None else raw)
    scheme, kept = load_ontology(ontology), list[pa.Table]()
    skipped_file = path and path.with_name(path.stem + SKIPPED_SUFFIX)
    run = Run(options, Examples(PREVIEW_EXAMPLES if preview else 0))
    with ExitStack() as stack:
        stack.enter_context(collector_paused())
        if skip_broken and not skipped_file:
            run.on_broken = lambda b: run.examples.add("skipped", f"{b.file}, line {b.line}", b.problem, "")
        elif skip_broken and skipped_file:
            run.on_broken = stack.enter_context(_set_aside(skipped_file))
        stored = stored_options(size, step, options)
        write = stack.enter_context(table_writer(path, Kind.WINDOWS, scheme, stored)) if path else kept.append
        parts = one_ahead(_windows(utterances, size, step) for utterances in read_utterances(raw, run))
        for windows in track(stack.enter_context(closing(parts)), "Segmenting batches"):
            run.tally.windows += len(windows)
            if not preview:
                write(windows)
    changes = [change for changes in run.examples.changes.values() for change in changes]
    made = Table(Kind.WINDOWS, pa.concat_tables(kept), scheme, stored) if kept else path
    return Segmentation(path, skipped_file if run.tally.skipped else None, run.tally, changes, _made=made)


@contextmanager
def _set_aside(path: Path) -> Iterator[Callable[[Broken], None]]:
    """Yield a function that saves a broken record. The file is made only if there is one."""
    opened: list[IO[bytes]] = []

    def save(broken: Broken) -> None:
        if not opened:
            opened.append(stack.enter_context(stack.enter_context(atomic_file(path)).open("wb")))
        try:
            line = to_json(broken)
        except orjson.JSONEncodeError:
            line = to_json(replace(broken, problem=ascii(broken.problem), record=ascii(broken.record)))
        opened[0].write(line + b"\n")

    with ExitStack() as stack:
        yield save
