"""Writing the windows, and the broken records beside them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import orjson

from mieds.core.collector import collector_paused
from mieds.core.progress import track
from mieds.core.writing import atomic_file, to_json
from mieds.dataset.raw.lookahead import one_ahead
from mieds.dataset.raw.options import DEFAULTS, RawOptions
from mieds.dataset.raw.records import Broken, Run
from mieds.dataset.raw.segmenting import Paths, read_utterances, stored_options
from mieds.dataset.raw.sources import SKIPPED_SUFFIX
from mieds.dataset.raw.tally import Change, Examples, Tally
from mieds.dataset.raw.windowing import check_shape, cut_windows
from mieds.schemas.columns import Kind
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import table_writer

PREVIEW_EXAMPLES = 5


@dataclass(frozen=True)
class Segmentation:
    output: Path | None  # None after a preview
    skipped_file: Path | None
    tally: Tally
    changes: list[Change]  # filled only by a preview


def segment(
    raw: Paths,
    output: str | Path = "windows.parquet",
    *,
    size: int = 5,
    step: int = 1,
    ontology: str | Path | None = None,
    options: RawOptions = DEFAULTS,
    skip_broken: bool = False,
    preview: bool = False,
) -> Segmentation:
    """Cut raw consultations, from files or folders, into cleaned and masked windows.

    With `skip_broken`, broken records go to a file beside the output rather than stop the run.
    With `preview`, nothing is written, and the result holds examples of each kind of change.
    """
    check_shape(size, step)
    output, scheme = Path(output), load_ontology(Path(ontology) if ontology else None)
    skipped_file = output.with_name(output.stem + SKIPPED_SUFFIX)
    run = Run(options, Examples(PREVIEW_EXAMPLES if preview else 0))
    with ExitStack() as stack:
        stack.enter_context(collector_paused())
        if skip_broken and preview:
            run.on_broken = lambda b: run.examples.add("skipped", f"{b.file}, line {b.line}", b.problem, "")
        elif skip_broken:
            run.on_broken = stack.enter_context(_set_aside(skipped_file))
        stored = stored_options(size, step, options)
        write = None if preview else stack.enter_context(table_writer(output, Kind.WINDOWS, scheme, stored))
        parts = one_ahead(cut_windows(utterances, size, step) for utterances in read_utterances(raw, run))
        for windows in track(stack.enter_context(closing(parts)), "Segmenting batches"):
            run.tally.windows += len(windows)
            if write:
                write(windows)
    changes = [change for changes in run.examples.changes.values() for change in changes]
    saved = skipped_file if run.tally.skipped and not preview else None
    return Segmentation(None if preview else output, saved, run.tally, changes)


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
