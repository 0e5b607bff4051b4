"""How far each annotator has come."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from mieds.annotate.labelstudio.answers import Row, gather, join_rows, label_history, own_windows, to_table
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT
from mieds.annotate.labelstudio.tasks import Task
from mieds.schemas.table import Outcome, Table


@dataclass(frozen=True)
class Progress:
    annotator: str
    review: bool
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


def campaign_status(
    exports: Sequence[str | Path] | str | Path = (),
    *,
    url: str | None = None,
    token: str | None = None,
    campaign: str | None = None,
    seed: int = 0,
    folder: str | Path = ".",
    timeout: float = DEFAULT_TIMEOUT,
) -> Status:
    """Progress and agreement so far, from export files or, without any, from the server. Writes nothing."""
    gathered = gather(exports, Path(folder), url, token, campaign, (), timeout)
    history = label_history(gathered, None, None if gathered.campaign else own_windows(Path(folder)))
    rows = join_rows(gathered, history).rows
    answered: dict[tuple[bool, str], list[Row]] = defaultdict(list)
    waiting: dict[tuple[bool, str], list[Task]] = defaultdict(list)
    for row in rows:
        answered[row.review, row.annotator].append(row)
    for task in gathered.tasks:
        if not task.submissions:
            waiting[task.review, task.assignee or "(anybody)"].append(task)
    pace = _median_seconds(rows)
    people = [_progress(*who, answered[who], waiting[who], pace) for who in sorted({*answered, *waiting})]
    return Status(gathered.name, people, _pairs(to_table(rows, history, {}), seed))


def _median_seconds(rows: Sequence[Row]) -> float | None:
    seconds = [row.seconds for row in rows if row.seconds and row.outcome == Outcome.LABELLED]
    return median(seconds) if seconds else None


def _progress(
    review: bool, name: str, rows: Sequence[Row], left: Sequence[Task], usual: float | None
) -> Progress:
    outcomes = [row.outcome for row in rows]
    own = _median_seconds(rows)
    pace = own or usual
    return Progress(
        annotator=name,
        review=review,
        done=outcomes.count(Outcome.LABELLED),
        skipped=outcomes.count(Outcome.SKIPPED),
        invalid=outcomes.count(Outcome.INVALID),
        left=len(left),
        drafts=sum(task.has_draft for task in left),
        median_seconds=own,
        seconds_to_finish=len(left) * (pace or 0) if pace or not left else None,
        suggestions_shown=sum(bool(row.suggestion_shown) for row in rows),
        suggestions_changed=sum(bool(row.suggestion_changed) for row in rows),
    )


def _pairs(table: Table, seed: int) -> list[PairSoFar]:
    from mieds.annotate.agreement.measure import measure_agreement

    if len(set(table.labelled().column("annotator"))) < 2:
        return []
    pairs = measure_agreement(table, seed=seed).pairs
    return [PairSoFar(p.annotators, p.units, p.levels["full"].kappa, p.levels["full"].ci) for p in pairs]
