"""Independent jobs on every core. Each runs on one thread, so results do not depend on the machine."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from mieds.core.progress import track

T = TypeVar("T")

_in_job = False


def cores() -> int:
    """The cores that this process may use. LOKY_MAX_CPU_COUNT lowers it; within a job it is 1."""
    from joblib import cpu_count

    return 1 if _in_job else int(cpu_count())


def in_parallel(
    function: Callable[..., T], jobs: Sequence[Sequence[Any]], description: str, worthwhile: bool = True
) -> Iterator[T]:
    """`function(*job)` for each job, in order. Put the longest first.

    Processes take a second to start, so work that is not `worthwhile` stays in this one.
    They do not import the calling script, which therefore needs no main guard.
    """
    from joblib import Parallel, delayed, parallel_config

    workers = min(cores(), len(jobs)) if worthwhile else 1
    if workers < 2:
        return iter(track((_run(function, job) for job in jobs), description, len(jobs)))
    if len(jobs) < 3 * workers and 2 * (left_over := len(jobs) % workers) <= workers:
        workers += left_over  # five folds on two cores take two and a half rounds, not three
    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(workers, return_as="generator", batch_size=1, max_nbytes=None)
        return iter(track(pool(delayed(_run)(function, job) for job in jobs), description, len(jobs)))


def _run(function: Callable[..., T], job: Sequence[Any]) -> T:
    from threadpoolctl import threadpool_limits

    global _in_job
    outer, _in_job = _in_job, True
    try:
        with threadpool_limits(1):
            return function(*job)
    finally:
        _in_job = outer
