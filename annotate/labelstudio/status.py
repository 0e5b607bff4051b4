"""How far each annotator has come."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import NamedTuple

from mieds.annotate.labelstudio.answers import ROWS_AT_ONCE, Row, join_rows, sort_out, to_table, update_times
from mieds.annotate.labelstudio.campaign import ANNOTATIONS_FILE, DIALOGUE, UNITS, WINDOW
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT
from mieds.annotate.labelstudio.gathering import Exports, Gathered, gather
from mieds.annotate.labelstudio.tasks import Task
from mieds.core.progress import collector_paused
from mieds.schemas.dialogue import PATIENT
from mieds.schemas.parquet import is_table, stream_table
from mieds.schemas.table import Kind, Outcome, Table


@dataclass(frozen=True)
class Progress:
    annotator: str
    review: bool
    by: str  # what the counts and seconds are of: window or dialogue
    done: int
    skipped: int
    invalid: int
    left: int
    drafts: int  # among those left
    median_seconds: float | None
    seconds_to_finish: float | None  # at their own median pace or, before they have one, at everybody's
    suggestions_shown: int
    suggestions_changed: int


@dataclass(frozen=True)
class PairSoFar:
    annotators: Sequence[str]
    units: int
    kappa: float | None  # at the `full` level
    ci: Sequence[float] | None


@dataclass(frozen=True)
class Status:
    campaign: str | None
    annotators: list[Progress]
    pairs: list[PairSoFar]
    unpulled: int = 0  # answers that the folder's annotations lack, or hold as they were before a correction


_Who = tuple[bool, str, str]  # whether they review, the unit, and their name


class _Answer(NamedTuple):
    outcome: str
    seconds: float
    suggestion_shown: bool | None
    suggestion_changed: bool | None
    source: str | None
    updated_at: datetime | None


def campaign_status(
    exports: Exports = (),
    *,
    url: str | None = None,
    token: str | None = None,
    campaign: str | None = None,
    seed: int = 0,
    folder: str | Path = ".",
    timeout: float = DEFAULT_TIMEOUT,
) -> Status:
    """Progress and agreement so far, from export files or, without any, from the server."""
    with collector_paused():
        gathered = gather(exports, Path(folder), campaign, (url, token, timeout))
        answered, shared = _survey(gathered)
        progress = list(_progress(answered, gathered.tasks))
        name, unpulled = gathered.name, _unpulled(answered, Path(folder) / ANNOTATIONS_FILE)
        del gathered, answered  # they make room for the statistics
    return Status(name, progress, _pairs(shared, seed), unpulled)


def _survey(gathered: Gathered) -> tuple[dict[_Who, list[_Answer]], Table]:
    """Everybody's answers, and the rows of the windows that several people have, without their text."""
    answered: dict[_Who, list[_Answer]] = defaultdict(list)
    shared: list[Row] = []
    for pile in sort_out(gathered.tasks).values():
        rows = join_rows(gathered, pile).rows
        seconds: dict[object, float] = defaultdict(float)
        for row in rows:
            seconds[row.answer] += row.seconds or 0
        for answer, row in {row.answer: row for row in rows}.items():
            details = row.suggestion_shown, row.suggestion_changed, row.source, row.updated_at
            who = row.review, DIALOGUE if row.whole else WINDOW, row.annotator
            answered[who].append(_Answer(row.outcome, seconds[answer], *details))
        people = Counter(row.window.window_index for row in rows if not row.review)
        for row in (row for row in rows if people[row.window.window_index] > 1):
            window = row.window._replace(speakers=(PATIENT,), utterances=("",), position=0, mentions=None)
            shared.append(row._replace(window=window, source=None))
    return answered, to_table(shared, gathered.history.widest)


def _unpulled(answered: Mapping[_Who, list[_Answer]], table: Path) -> int:
    """Counting would not do: the table also holds the answers of projects that have been deleted."""
    times = {a.source: a.updated_at for own in answered.values() for a in own if a.outcome != Outcome.SKIPPED}
    for part in stream_table(table, Kind.ANNOTATIONS, rows=ROWS_AT_ONCE) if is_table(table) else ():
        for source, pulled_at in zip(part.column("source"), update_times(part), strict=True):
            if source in times and not ((time := times[source]) and pulled_at and time > pulled_at):
                del times[source]
    return len(times)


def _median_seconds(rows: Iterable[_Answer]) -> float | None:
    seconds = [row.seconds for row in rows if row.seconds and row.outcome == Outcome.LABELLED]
    return median(seconds) if seconds else None


def _progress(answered: Mapping[_Who, list[_Answer]], tasks: Sequence[Task]) -> Iterator[Progress]:
    waiting: dict[_Who, list[Task]] = defaultdict(list)
    for task in tasks:
        if not task.submissions:
            waiting[task.review, task.by, task.assignee or "(anybody)"].append(task)
    usual = {
        by: _median_seconds(a for who in answered if who[1] == by for a in answered[who]) for by in UNITS
    }
    for who in sorted({*answered, *waiting}):
        (review, by, name), answers, left = who, answered.get(who, []), waiting[who]
        outcomes, own = Counter(answer.outcome for answer in answers), _median_seconds(answers)
        pace = own or usual[by]
        yield Progress(
            annotator=name,
            review=review,
            by=by,
            done=outcomes[Outcome.LABELLED],
            skipped=outcomes[Outcome.SKIPPED],
            invalid=outcomes[Outcome.INVALID],
            left=len(left),
            drafts=sum(task.has_draft for task in left),
            median_seconds=own,
            seconds_to_finish=len(left) * (pace or 0) if pace or not left else None,
            suggestions_shown=sum(bool(answer.suggestion_shown) for answer in answers),
            suggestions_changed=sum(bool(answer.suggestion_changed) for answer in answers),
        )


def _pairs(table: Table, seed: int) -> list[PairSoFar]:
    if len(set(table.labelled().column("annotator"))) < 2:
        return []
    from mieds.annotate.agreement.measure import pair_agreement

    figures = ((pair, pair.levels["full"]) for pair in pair_agreement(table, seed))
    return [PairSoFar(pair.annotators, pair.units, figure.kappa, figure.ci) for pair, figure in figures]
