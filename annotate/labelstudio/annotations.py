"""Tasks as rows of the annotations table: checked, and joined with those of earlier pulls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from mieds.annotate.labelstudio.assignment import Key
from mieds.annotate.labelstudio.gathering import Gathered
from mieds.annotate.labelstudio.retired import LabelHistory
from mieds.annotate.labelstudio.tasks import Submission, Task, window_id
from mieds.core.errors import MiedsError
from mieds.schemas.columns import Kind, Outcome
from mieds.schemas.table import Table
from mieds.schemas.windows import Label, Window

STALE = "the window's text has changed since this answer"

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class Row(NamedTuple):
    window: Window
    annotator: str
    outcome: str
    seconds: float | None
    suggestion_shown: bool | None
    suggestion_changed: bool | None
    review: bool
    updated_at: datetime | None
    problem: str | None
    task_id: int | None
    source: str | None

    def invalid(self, problem: str, labels: Sequence[Label] | None) -> "Row":
        """The row without its labels, which the problem's text goes on showing."""
        ticked = f" (ticked: {', '.join(map(str, labels))})" if labels else ""
        window = self.window._replace(labels=None)
        return self._replace(window=window, outcome=Outcome.INVALID.value, problem=problem + ticked)


@dataclass(frozen=True)
class Joined:
    rows: list[Row]
    new: int
    kept: int  # from earlier pulls, and not met in this one
    superseded: int  # the same person answered the same window again


def earlier_rows(table: Table, history: LabelHistory) -> list[Row]:
    history.allow(table.label_counts())
    windows = (w._replace(labels=history.current(w.labels)) if w.labels else w for w in table.windows)
    return list(map(Row, windows, *map(table.column, Row._fields[1:])))


def to_table(rows: Sequence[Row], history: LabelHistory, options: Mapping[str, Any]) -> Table:
    windows = [row.window for row in rows]
    columns = {name: [row[i] for row in rows] for i, name in enumerate(Row._fields) if i}
    ontology = history.ontology_for({label for window in windows for label in window.labels or ()})
    return Table.from_windows(Kind.ANNOTATIONS, windows, ontology, options, **columns)


def join_rows(
    gathered: Gathered, history: LabelHistory, earlier: Sequence[Row] = (), table: Sequence[Window] = ()
) -> Joined:
    """One row per window and annotator. `table`, the user's windows, gives the order."""
    met = {(row.window.key, row.source or position): row for position, row in enumerate(earlier)}
    known, fresh = set(met), set()
    for task in gathered.tasks:
        for submission in task.submissions:
            row = _row(task, submission, gathered.attribution.annotator(task, submission.account), history)
            identity = row.window.key, row.source or 0
            met[identity] = _updated(met[identity], row, gathered.from_server) if identity in met else row
            fresh.add(identity)

    current = _current_texts(gathered, earlier, table)
    best: dict[tuple[Key, str, bool], tuple[Key, str | int]] = {}
    for identity, row in met.items():
        window = current.get(row.window.key, row.window)
        if window.utterances != row.window.utterances and window.turns != row.window.turns:
            row = row if row.outcome == Outcome.SKIPPED else row.invalid(STALE, row.window.labels)
            row = met[identity] = row._replace(window=window._replace(labels=None))
        slot = row.window.key, row.annotator, row.review
        if slot not in best or _rank(row) >= _rank(met[best[slot]]):
            best[slot] = identity

    ids = (window.dialogue_id for window in (*table, *(row.window for row in met.values())))
    order = {dialogue: position for position, dialogue in enumerate(dict.fromkeys(ids))}
    slots = sorted(best, key=lambda slot: (order[slot[0][0]], slot[0][1], slot[2], slot[1]))
    chosen = set(best.values())
    return Joined(
        [met[best[s]] for s in slots], len(chosen - known), len(chosen - fresh), len(met) - len(best)
    )


def _row(task: Task, submission: Submission, annotator: str, history: LabelHistory) -> Row:
    labels = history.current(submission.answer.labels)
    created = submission.created_at.isoformat() if submission.created_at else ""
    row = Row(
        task.window if submission.skipped else task.window._replace(labels=labels),
        annotator,
        (Outcome.SKIPPED if submission.skipped else Outcome.LABELLED).value,
        submission.seconds,
        submission.suggestion_shown,
        submission.suggestion_changed,
        task.review,
        submission.updated_at,
        None,
        task.id,
        f"{task.assignee or ''}/{submission.account}/{submission.id}/{created}",
    )
    if submission.skipped:
        return row
    edited = "the task's text was edited in Label Studio" if task.edited else None
    problem = edited or submission.answer.problem or history.problem_with(labels)
    return row.invalid(problem, labels) if problem else row


def _updated(old: Row, new: Row, from_server: bool) -> Row:
    """The same annotation met twice. An older export, or one in a poorer format, must take nothing away."""
    if (new.updated_at or _LONG_AGO) < (old.updated_at or _LONG_AGO):
        return old
    if new.suggestion_shown is None:
        changed = old.suggestion_changed if new.window.labels == old.window.labels else None
        new = new._replace(suggestion_shown=old.suggestion_shown, suggestion_changed=changed)
    return new if from_server else new._replace(annotator=old.annotator)


def _rank(row: Row) -> tuple[bool, bool, datetime]:
    stale = (row.problem or "").startswith(STALE)
    return not stale, row.outcome != Outcome.SKIPPED, row.updated_at or _LONG_AGO


def _current_texts(gathered: Gathered, earlier: Sequence[Row], table: Sequence[Window]) -> dict[Key, Window]:
    """Of a window's texts, the one in the user's table, or else the one pushed last."""
    seen = [(task.id, task.window) for task in gathered.tasks if not task.edited]
    seen += [(row.task_id or 0, row.window) for row in earlier if row.outcome != Outcome.INVALID]
    wanted = {window.key: window for window in table}
    current: dict[Key, Window] = {}
    for _, window in sorted(seen, key=lambda pair: pair[0]):
        rival = current.setdefault(window.key, window)
        if rival is not window and rival.turns != window.turns:
            if gathered.name is None:
                raise MiedsError(
                    f"The window {window_id(window)} stands twice with different text, so these exports and "
                    "earlier pulls are not of the same dialogues. Pull each into its own table with -o."
                )
            if window.key not in wanted or wanted[window.key].turns != rival.turns:
                current[window.key] = window
    return current
