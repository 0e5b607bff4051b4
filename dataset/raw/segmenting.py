"""The one path from raw consultations to cleaned, masked dialogues and windows."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.dataset.raw.checking import UniqueIds, check_batch
from mieds.dataset.raw.cleaning import clean_messages, load_rules
from mieds.dataset.raw.json_records import JsonShapes
from mieds.dataset.raw.lookahead import one_ahead
from mieds.dataset.raw.masking import mask_turns
from mieds.dataset.raw.options import DEFAULTS, RawOptions
from mieds.dataset.raw.records import Batch, Broken, Record, Run, batch_records, merge_small
from mieds.dataset.raw.sources import find_files, read_file
from mieds.dataset.raw.turns import Turns, join_messages
from mieds.dataset.raw.windowing import check_shape, cut_windows
from mieds.schemas.columns import Kind
from mieds.schemas.ontology import Ontology
from mieds.schemas.table import Table
from mieds.schemas.windows import Dialogue

Paths = str | Path | Sequence[str | Path]


def stream_windows(
    paths: Paths, ontology: Ontology, size: int = 5, step: int = 1, options: RawOptions = DEFAULTS
) -> Iterator[Table]:
    """The windows of raw files or folders, in tables that each hold whole dialogues."""
    check_shape(size, step)
    run = Run(options)
    for utterances in _for_another_command(paths, run):
        yield Table(
            Kind.WINDOWS, cut_windows(utterances, size, step), ontology, stored_options(size, step, options)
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
        if " --" not in str(error):
            raise
        raise MiedsError(
            f"{error} Those options are `mieds segment`'s: run it first, and use its table."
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
    named = [paths] if isinstance(paths, str | Path) else paths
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
