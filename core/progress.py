"""Long work: its messages and progress bars, which are silent until the `mieds` logger is set to INFO."""

import gc
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from mieds.core.errors import in_python_terms

T = TypeVar("T")

log = logging.getLogger("mieds")
log.addHandler(logging.NullHandler())


def _in_python_terms(record: logging.LogRecord) -> bool:
    record.msg, record.args = in_python_terms(record.getMessage()), ()
    return True


log.addFilter(_in_python_terms)


@contextmanager
def messages_shown() -> Iterator[None]:
    """Send messages and progress to standard error for the length of the block."""
    earlier = log.handlers, log.level, log.propagate
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    log.removeFilter(_in_python_terms)
    try:
        yield
    finally:
        log.handlers, level, log.propagate = earlier
        log.setLevel(level)
        log.addFilter(_in_python_terms)


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show a bar on standard error once the work has lasted two seconds."""
    if not log.isEnabledFor(logging.INFO):
        return steps
    from tqdm import tqdm

    # A log file gets a line now and then, not ten a second.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(steps, description, total, leave=False, delay=max(2, interval), mininterval=interval)


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
