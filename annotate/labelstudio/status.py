"""How far each annotator has come."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

from mieds.annotate.labelstudio.answers import Row, join_rows, sort_out, to_table
from mieds.annotate.labelstudio.campaign import DIALOGUE, WINDOW, LabelHistory
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT
from mieds.annotate.labelstudio.gathering import WINDOWS_FILE, Gathered, gather, label_history
from mieds.annotate.labelstudio.tasks import Task
from mieds.core.bootstrap import RESAMPLES
from mieds.core.progress import collector_paused
from mieds.schemas.dialogue import PATIENT
from mieds.schemas.table import Outcome, Table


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


class _Answer(NamedTuple):
    outcome: str
    seconds: float
    suggestion_shown: bool | None
    suggestion_changed: bool | None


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
    """Progress and agreement so far, from export files or, without any, from the server."""
    with collector_paused():
        gathered = gather(exports, Path(folder), url, token, campaign, (), timeout)
        name, history = gathered.name, label_history(gathered, None, Path(folder) / WINDOWS_FILE)
        progress, shared = _survey(gathered, history)
        del gathered  # the tasks make room for the statistics
    return Status(name, progress, _pairs(shared, seed))


def _survey(gathered: Gathered, history: LabelHistory) -> tuple[list[Progress], Table]:
    """Everybody's progress, and the answers to the windows that several people have, without their text."""
    answered: dict[tuple[bool, str, str], list[_Answer]] = defaultdict(list)
    waiting: dict[tuple[bool, str, str], list[Task]] = defaultdict(list)
    shared: list[Row] = []
    for pile in sort_out(gathered.tasks).values():
        rows = join_rows(gathered, pile, history).rows
        answers = defaultdict(list)
        for row in rows:
            answers[row.answer].append(row)
        for own in answers.values():
            row, seconds = own[-1], sum(each.seconds or 0 for each in own)
            answered[row.review, DIALOGUE if row.whole else WINDOW, row.annotator].append(
                _Answer(row.outcome, seconds, row.suggestion_shown, row.suggestion_changed)
            )
        people = Counter(row.window.window_index for row in rows if not row.review)
        for row in (row for row in rows if people[row.window.window_index] > 1):
            window = row.window._replace(speakers=(PATIENT,), utterances=("",), position=0, mentions=None)
            shared.append(row._replace(window=window, source=None))
    for task in gathered.tasks:
        if not task.submissions:
            waiting[task.review, task.by, task.assignee or "(anybody)"].append(task)
    pace = {
        by: _median_seconds(answer for who, given in answered.items() if who[1] == by for answer in given)
        for by in (WINDOW, DIALOGUE)
    }
    progress = [
        _progress(*who, answered[who], waiting[who], pace[who[1]]) for who in sorted({*answered, *waiting})
    ]
    return progress, to_table(shared, history.widest)


def _median_seconds(rows: Iterable[_Answer]) -> float | None:
    seconds = [row.seconds for row in rows if row.seconds and row.outcome == Outcome.LABELLED]
    return median(seconds) if seconds else None


def _progress(
    review: bool, by: str, name: str, rows: Sequence[_Answer], left: Sequence[Task], usual: float | None
) -> Progress:
    outcomes = [row.outcome for row in rows]
    own = _median_seconds(rows)
    pace = own or usual
    return Progress(
        annotator=name,
        review=review,
        by=by,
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
    if len(set(table.labelled().column("annotator"))) < 2:
        return []
    from mieds.annotate.agreement.judgements import read_judgements
    from mieds.annotate.agreement.kappa import Bootstrap, compare_pairs
    from mieds.annotate.agreement.levels import Levels

    judgements = read_judgements(table)
    levels = Levels(judgements, judgements.shared(~judgements.suggested))
    bootstrap = Bootstrap.over(levels.panel.dialogue, RESAMPLES, seed)
    pairs = compare_pairs(levels.whole, judgements.annotators, bootstrap)
    return [PairSoFar(p.annotators, p.units, p.levels["full"].kappa, p.levels["full"].ci) for p in pairs]
