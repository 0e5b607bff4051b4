"""A campaign's answers as rows: checked, and joined with those of earlier pulls, a dialogue at a time."""

import pickle
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count, groupby
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from mieds.annotate.labelstudio.campaign import Campaign, LabelHistory, pulled_campaign
from mieds.annotate.labelstudio.gathering import Gathered
from mieds.annotate.labelstudio.matching import agree, differ, look_alike, other_id
from mieds.annotate.labelstudio.runs import mended
from mieds.annotate.labelstudio.tasks import (
    Submission,
    Task,
    as_one,
    read_task,
    read_ticked,
    same_turns,
    to_task,
    window_id,
)
from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import Label, Window, fingerprint
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import is_table, stream_table
from mieds.schemas.table import Kind, Outcome, Table

STALE = "the window's text has changed since this answer"

ROWS_AT_ONCE = 8192
_UNPACKED_ROWS = 20_000  # a row takes a kilobyte of memory, and a tenth of that when packed
_LONG_AGO = datetime.min.replace(tzinfo=UTC)
# A row's `source` begins with the one if a whole dialogue was answered; the other precedes `Task.origin`.
_WHOLE, _ORIGIN = "*", "#"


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

    @property
    def whole(self) -> bool:
        return (self.source or "").startswith(_WHOLE)

    @property
    def origin(self) -> str:
        return (self.source or "").partition(_ORIGIN)[2]

    @property
    def assignee(self) -> str:
        return (self.source or "").removeprefix(_WHOLE).partition("/")[0] or self.annotator

    @property
    def answer(self) -> object:
        """The same for all of a dialogue's rows that one press of Submit gave."""
        return self.source, self.annotator, None if self.whole else self.window.window_index

    def invalid(self, problem: str, labels: Sequence[Label] | None) -> "Row":
        """The row without its labels, which the problem's text goes on showing."""
        ticked = f" (ticked: {', '.join(map(str, labels))})" if labels else ""
        window = self.window._replace(labels=None, mentions=None)
        return self._replace(window=window, outcome=Outcome.INVALID.value, problem=problem + ticked)


@dataclass
class Pile:
    """All that is known of one dialogue."""

    tasks: list[Task] = field(default_factory=list)
    runs: list[list[Row] | bytes] = field(default_factory=list)  # of rows from earlier pulls, perhaps packed

    def earlier(self) -> list[Row]:
        runs = (pickle.loads(zlib.decompress(run)) if isinstance(run, bytes) else run for run in self.runs)
        return [row for run in runs for row in run]

    def windows(self) -> list[Window]:
        return [row.window for row in self.earlier()] + [w for task in self.tasks for w in task.windows]


@dataclass(frozen=True)
class Joined:
    rows: list[Row]
    new: int
    kept: int  # from earlier pulls, and not met in this one
    superseded: int  # the same person answered the same window again


def earlier_rows(path: Path, history: LabelHistory) -> Iterator[Row]:
    """Those of an annotations table, if there is one. `history` learns to allow their labels."""
    for table in stream_table(path, Kind.ANNOTATIONS, rows=ROWS_AT_ONCE) if is_table(path) else ():
        history.allow(table.label_counts())
        windows = map(history.current_window, table.windows) if history.renamed else table.windows
        columns = (
            update_times(table) if name == "updated_at" else table.column(name) for name in Row._fields[1:]
        )
        yield from map(Row, windows, *columns)


def update_times(table: Table) -> list[datetime | None]:
    """Arrow is ten times slower at making times with a zone."""
    times = table.rows["updated_at"].cast("timestamp[us]").to_numpy().tolist()
    return [time and time.replace(tzinfo=UTC) for time in times]


def pulled_tasks(path: Path, campaign: Campaign, present: Sequence[Task]) -> list[Task]:
    """The campaign's finished tasks that are gone but for their rows, and must not be handed out again."""
    if pulled_campaign(path) != campaign.name:
        return []
    origins = {task.window.dialogue_id: task.origin for task in present}
    names = {origin: name for name, origin in origins.items() if origin}
    held = {(*task.window.key, task.assignee, bool(task.cut)) for task in present}
    gone: dict[tuple[str, int, str, bool, str], list[Window]] = defaultdict(list)
    for row in earlier_rows(path, campaign.history()):
        if row.outcome == Outcome.LABELLED and not row.review:
            name = names.get(row.origin, row.window.dialogue_id)
            task = name, 0 if row.whole else row.window.window_index, row.assignee, row.whole
            if task not in held and origins.get(name, row.origin) == row.origin:
                gone[*task, row.origin].append(row.window._replace(dialogue_id=name, mentions=None))
    tasks = []
    for (_, _, assignee, whole, origin), windows in gone.items():
        window, cut = as_one(windows) if whole else (windows[0], None)
        record = to_task(window, campaign.name, assignee, origin=origin, cut=cut)
        tasks.append(read_task(record | {"id": -1, "annotations": [{}]}, str(path)))
    return tasks


def to_table(rows: Sequence[Row], ontology: Ontology) -> Table:
    columns: dict[str, Any] = {name: [row[i] for row in rows] for i, name in enumerate(Row._fields) if i}
    return Table.from_windows(Kind.ANNOTATIONS, [row.window for row in rows], ontology, **columns)


def sort_out(tasks: Iterable[Task], earlier: Iterable[Row] = ()) -> dict[str, Pile]:
    """Each dialogue's tasks and rows, under its id. Two that were handed out under one id are kept apart."""
    piles: dict[str, Pile] = defaultdict(Pile)
    names: dict[str, str] = {}  # by origin
    held = 0
    for name, run in groupby(earlier, lambda row: row.window.dialogue_id):
        rows = list(run)
        held += len(rows)
        piles[name].runs.append(rows if held <= _UNPACKED_ROWS else zlib.compress(pickle.dumps(rows), 1))
        names |= {row.origin: name for row in rows if row.origin}
    groups: dict[tuple[str, str, bool], list[Task]] = defaultdict(list)
    for task in tasks:
        groups[task.window.dialogue_id, task.origin, task.review].append(task)
    taken = set(names.values())
    # Reviews come last, since they go by the ids that an earlier pull gave.
    for (name, origin, review), group in sorted(
        groups.items(), key=lambda item: (item[0][2], bool(item[0][1]))
    ):
        own = names.get(origin, name)
        if name in piles and origin not in names and group[0].campaign and not review:
            ours, theirs = Pile(group).windows(), piles[name].windows()
            if origin and (name in taken or not agree(ours, theirs)):
                own = other_id(name, origin)
            elif not origin and differ(ours, theirs) and not look_alike(ours, theirs):
                own = other_id(name, fingerprint(min(ours, key=lambda window: window.window_index).turns))
        if origin:
            names[origin] = own
            taken.add(own)
        piles[own].tasks += group if own == name else [task.renamed(own) for task in group]
    return dict(piles)


def join_rows(gathered: Gathered, pile: Pile, table: Sequence[Window] = ()) -> Joined:
    """One row per window and annotator. `table` holds the dialogue as the user has it, where that differs."""
    earlier, history, from_server = pile.earlier(), gathered.history, bool(gathered.attribution.emails)
    met = {(row.window.window_index, row.source or n): row for n, row in enumerate(earlier)}
    known, fresh = set(met), set()
    doubts = dict(_carried_on(pile.tasks, history))
    for task in pile.tasks:
        for submission in task.submissions:
            annotator = gathered.attribution.annotator(task, submission.account)
            for row in _rows(task, submission, annotator, history, doubts.get(id(submission))):
                identity = row.window.window_index, row.source or 0
                met[identity] = _updated(met[identity], row, from_server) if identity in met else row
                fresh.add(identity)

    current = _current_texts(pile.tasks, earlier, table, ours=gathered.name is not None)
    best: dict[tuple[int, bool, str], tuple[int, str | int]] = {}
    for identity, row in met.items():
        window = current.get(row.window.window_index, row.window)
        if not same_turns(window, row.window):
            row = row if row.outcome == Outcome.SKIPPED else row.invalid(STALE, row.window.labels)
            row = met[identity] = row._replace(window=window._replace(labels=None, mentions=None))
        slot = row.window.window_index, row.review, row.annotator
        if slot not in best or _rank(row) >= _rank(met[best[slot]]):
            best[slot] = identity
    chosen = set(best.values())
    rows = [met[best[slot]] for slot in sorted(best)]
    return Joined(rows, len(chosen - known), len(chosen - fresh), len(met) - len(best))


def _rows(
    task: Task, submission: Submission, annotator: str, history: LabelHistory, doubt: str | None
) -> list[Row]:
    """A row for each window that the answer covers. They share its time, and all or none are valid."""
    created = submission.created_at.isoformat() if submission.created_at else ""
    source = f"{task.assignee}/{submission.account}/{submission.id}/{created}"
    windows = task.windows
    details = (
        annotator,
        (Outcome.SKIPPED if submission.skipped else Outcome.LABELLED).value,
        submission.seconds and submission.seconds / len(windows),
        submission.suggestion_shown,
        submission.suggestion_changed,
        task.review,
        submission.updated_at,
        doubt,
        task.id,
        (_WHOLE if task.cut else "") + source + (task.origin and _ORIGIN + task.origin),
    )
    if not submission.skipped:
        answer = task.answer(submission, history)
        if answer.problem:
            return [Row(w, *details).invalid(answer.problem, answer.labels) for w in windows]
        if answer.mentions is None:
            windows = [task.window._replace(labels=answer.labels)]
        elif runs := task.disputes and orjson.loads(task.disputes)["runs"]:
            windows = mended(windows, runs, answer.mentions, history)
        else:
            windows = [window.showing(answer.mentions, history.widest) for window in windows]
    return [Row(window, *details) for window in windows]


def _carried_on(tasks: Sequence[Task], history: LabelHistory) -> Iterator[tuple[int, str]]:
    """The answers, by `id`, that were prefilled from a window which has since been corrected, and why."""
    if not any(submission.suggestion_shown for task in tasks for submission in task.submissions):
        return
    # By account and window.
    streams: dict[str, dict[int, list[Submission]]] = defaultdict(lambda: defaultdict(list))
    for task in tasks:
        for submission in () if task.cut or task.review else task.submissions:
            if not submission.skipped:
                streams[submission.account][task.window.window_index].append(submission)
    for stream in streams.values():
        last = {index: max(answers, key=_time) for index, answers in stream.items()}
        for index, corrected in last.items():
            first, wrong = min(answer.created_at or _LONG_AGO for answer in stream[index]), None
            for later in () if corrected.edited_by_another else map(last.get, count(index + 1)):
                if not (later and later.suggestion_shown and first < _time(later) < _time(corrected)):
                    break
                held, right = (set(history.current(read_ticked(s.result).labels)) for s in (later, corrected))
                if not (wrong := (held & (wrong or held)) - right):
                    break
                labels = ", ".join(map(str, sorted(wrong)))
                yield id(later), f"{labels} may be carried on from window {index}, which was corrected since"


def _time(submission: Submission) -> datetime:
    return submission.updated_at or _LONG_AGO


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


def _current_texts(
    tasks: Sequence[Task], earlier: Sequence[Row], table: Sequence[Window], ours: bool
) -> dict[int, Window]:
    """Of a window's texts, the one in the user's table, or else the one pushed last to an annotator."""
    seen = [(not t.review, t.id, window) for t in tasks if not t.edited for window in t.windows]
    seen += [(not r.review, r.task_id or 0, r.window) for r in earlier if r.outcome != Outcome.INVALID]
    wanted = {window.window_index: window for window in table}
    current: dict[int, Window] = {}
    for _, _, window in sorted(seen, key=lambda each: each[:2]):
        index = window.window_index
        rival = current.setdefault(index, window)
        if not same_turns(rival, window):
            if not ours:
                raise MiedsError(
                    f"The window {window_id(window)} stands twice with different text, so these exports and "
                    "earlier pulls are not of the same dialogues. Pull each into its own table with -o."
                )
            if index not in wanted or wanted[index].turns != rival.turns:
                current[index] = window
    return current
