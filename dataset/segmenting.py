"""The one path from raw consultations to cleaned, masked dialogues and their windows."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log, track
from mieds.core.writing import atomic_open, to_json
from mieds.dataset.choices import choose, earlier_choices, public_choices, reading_choices
from mieds.dataset.clean.boilerplate import clean_messages, load_rules
from mieds.dataset.clean.mask import mask_turns
from mieds.dataset.readers.detect import SKIPPED_SUFFIX, read_files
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
from mieds.dataset.sources import Register, folder_locked
from mieds.dataset.turns import Turns, join_messages
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import (
    TableResult,
    Usual,
    check_overwrite,
    is_path,
    is_table,
    table_parts,
    table_writer,
)
from mieds.schemas.table import SCHEMAS, Kind, Table, check_shape

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")
# Files and folders; or, in memory, a DataFrame or a list whose rows are messages or dialogues.
Paths: TypeAlias = "str | Path | Sequence[str | Path] | Sequence[Mapping[str, Any]] | DataFrame"

PREVIEW_EXAMPLES = 5
_IN_MEMORY = Path("The input")


@dataclass(frozen=True)
class Segmentation(TableResult):
    output: Path | None  # None if nothing was written
    skipped_file: Path | None
    tally: Tally
    changes: list[Change]  # filled only by a preview
    sources_file: Path | None = None  # each id's file and line; only its owner can read it
    remembered: tuple[str, ...] = ()  # the options that were taken from an earlier run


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
    unasked = isinstance(output, Usual) and _named_paths(raw) is None
    table = Path(output) if output and not unasked else None
    written, folder = None if preview else table, table.parent if table else Path()
    skipped_file = written and written.with_name(written.stem + SKIPPED_SUFFIX)
    said = {"size": size, "step": step, "ontology": ontology}
    said |= vars(options) if isinstance(options, RawOptions) else options or {}
    with collector_paused(), ExitStack() as stack:
        if written:
            check_overwrite(written, Kind.WINDOWS)
            stack.enter_context(folder_locked(folder))
        choices = choose(said, earlier_choices(table) if table and not forget else {}, folder)
        run = Run(choices.options, Examples(PREVIEW_EXAMPLES if preview else 0), choices.whole_files)
        if skip_broken:
            run.on_broken = stack.enter_context(_set_aside(skipped_file)) if skipped_file else run.show_broken
        made_by = {"segment": public_choices(choices.size, choices.step, choices.options)}
        kept: list[pa.Table] = []
        write: Callable[[pa.Table], None] = kept.append
        if written:
            writer = table_writer(written, Kind.WINDOWS, choices.ontology, made_by, sharing=True)
            write = stack.enter_context(writer)
        register = Register(table)
        named = _one_ahead(register.named(_read(raw, run), run.tally))
        for utterances in track(stack.enter_context(closing(named)), "Segmenting batches"):
            windows = utterances.windows(choices.size, choices.step)
            run.tally.windows += len(windows)
            if not preview:
                write(windows)
        if said.get("carry"):
            run.check_carried()
        # Before the table is in place, so that none of its ids is ever unrecorded.
        sources_file = written and register.save(choices.to_data(folder))
    return Segmentation(
        written,
        skipped_file if run.tally.skipped else None,
        run.tally,
        [change for changes in run.examples.changes.values() for change in changes],
        sources_file,
        choices.remembered,
        _made=_windows(pa.concat_tables(kept), choices.ontology, made_by) if kept else written,
    )


def _windows(sharing: pa.Table, ontology: Ontology, options: Mapping[str, Any]) -> Table:
    return Table(Kind.WINDOWS, sharing.cast(SCHEMAS[Kind.WINDOWS]), ontology, options)


@contextmanager
def _set_aside(path: Path) -> Iterator[Callable[[Broken], None]]:
    """Yield a function that saves a broken record. The file is made only if there is one."""

    def save(broken: Broken) -> None:
        try:
            line = to_json(broken)
        except orjson.JSONEncodeError:
            line = to_json(replace(broken, problem=ascii(broken.problem), record=ascii(broken.record)))
        file().write(line + b"\n")

    with ExitStack() as stack:
        file = cache(lambda: stack.enter_context(atomic_open(path, private=True)))
        yield save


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
    folder: Path | None = None,
) -> Iterator[Table]:
    """The windows of raw files or folders, in tables that each hold whole dialogues.

    Carried columns come in a table's options, under `carried`, by id. They are private: do not store them.
    `offered` says that the calling command has the options for speakers and columns.
    Those that `segment` remembers in `folder` hold here too.
    """
    check_shape(size, step)
    for utterances in _for_another_command(paths, options, folder, offered):
        described = {"segment": public_choices(size, step, options)}
        if utterances.sources and (columns := utterances.sources.carried):
            rows = pa.table({name.removeprefix(CARRIED): columns[name] for name in columns}).to_pylist()
            spoken = zip(utterances.ids, rows, utterances.counts(), strict=True)
            described["carried"] = {name: row for name, row, count in spoken if count}
        yield _windows(utterances.windows(size, step), ontology, described)


def read_dialogues(
    paths: Paths, options: RawOptions = DEFAULTS, folder: str | Path | None = None
) -> Iterator[Dialogue]:
    """The dialogues of raw files or folders. Those with no message are left out.

    The speakers, columns and rules that `segment` remembers in `folder` hold here too.
    """
    for utterances in _for_another_command(paths, options, Path(folder) if folder else None):
        yield from (dialogue for dialogue in utterances.dialogues() if dialogue.utterances)


def stream_dialogues(source: Any, folder: Path | None = None) -> Iterator[Dialogue]:
    """The dialogues of a table in any form, or of raw consultations."""
    if is_raw(source):
        return read_dialogues(source, folder=folder)
    return (dialogue for part in table_parts(source)[1] for dialogue in part.dialogues())


def _for_another_command(
    paths: Paths, options: RawOptions, folder: Path | None, offered: bool = False
) -> Iterator[Turns]:
    earlier = reading_choices(folder, carry=offered) if folder else {}
    try:
        choices = choose(vars(options), earlier, folder or Path())
        if choices.remembered:
            log.info(f"As `mieds segment` last had it in this folder: {' '.join(choices.remembered)}.")
        run = Run(choices.options, whole_files=choices.whole_files)
        yield from Register().named(_read(paths, run), run.tally)
        if options.carry:
            run.check_carried()
    except MiedsError as error:
        # The readers' errors name options that the calling command may lack.
        if not any(flag in error.message for flag in ((" --no-clean", " --forget") if offered else [" --"])):
            raise
        raise MiedsError(
            f"{error.message} Those options are `mieds segment`'s: run it first, and use its table."
        ) from error
    left_out = run.tally.columns_left_out if offered else []
    log.info(replace(run.tally, labels_dropped=False, columns_left_out=left_out).summary())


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
    prepared = _masked(_utterances(batch_records(parsed(), path), run), run)
    return [dialogue for turns in Register().named(prepared, run.tally) for dialogue in turns.dialogues()]


def _named_paths(raw: Any) -> list[Path] | None:
    """None for consultations that are in memory."""
    if is_path(raw):
        return [Path(raw)]
    return None if hasattr(raw, "to_json") or not all(map(is_path, raw)) else list(map(Path, raw))


def _read(raw: Any, run: Run) -> Iterator[Turns]:
    """The utterances, with the ids that the files give."""
    if (paths := _named_paths(raw)) is None:
        rows = (
            orjson.loads(raw.to_json(orient="records", date_format="iso")) if hasattr(raw, "to_json") else raw
        )
        batches = read_values(lambda _: enumerate(rows, 1), _IN_MEMORY, run)
    else:
        batches = read_files(paths, run)
    yield from filter(len, _masked(_one_ahead(_utterances(batches, run)), run))
    if not run.tally.dialogues:
        cause = "no message with text was found. Check that these are the right files"
        if run.tally.skipped:
            cause = "every record is broken. Leave out --skip-broken to see why"
        elif run.tally.dropped:
            cause = "every message was dropped. To keep them, pass --no-clean"
        raise MiedsError(f"{', '.join(map(str, paths or [_IN_MEMORY]))}: {cause}.")


def _one_ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """The same items, each made on another thread while the one before it is in use."""
    with closing(items), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _utterances(batches: Iterable[Batch], run: Run) -> Generator[Turns, None, None]:
    rules = load_rules(run.options.rules) if run.options.clean else None
    for batch in merge_small(batches):
        turns, broken = check_batch(batch, run)
        turns = clean_messages(turns, rules, run) if rules else turns
        spoken = np.bincount(turns.dialogue, pc.binary_length(turns.texts), len(turns.ids)) > 0
        for position in sorted({*np.flatnonzero(~spoken).tolist()} - {*broken}):
            run.leave_out("dialogues with no text", turns.ids[position])
        turns = turns.where(spoken[turns.dialogue])
        turns = _joined(turns, run) if run.options.join else turns
        run.tally.dialogues += int(spoken.sum())
        run.tally.utterances += len(turns)
        yield turns


def _masked(utterances: Iterable[Turns], run: Run) -> Iterator[Turns]:
    """After joining, a cue and its detail meet even when they were sent as two messages."""
    return (mask_turns(turns, run) if run.options.mask else turns for turns in utterances)


def _joined(messages: Turns, run: Run) -> Turns:
    utterances, firsts = join_messages(messages)
    run.tally.joined += len(messages) - len(utterances)
    counts = np.diff(firsts, append=len(messages))
    for at in np.flatnonzero(counts > 1)[: run.examples.room("joined")]:
        before = " ⏎ ".join(messages.texts.slice(firsts[at], counts[at]).to_pylist())
        run.examples.add("joined", utterances.id_at(at), before, utterances.texts[at].as_py())
    return utterances
