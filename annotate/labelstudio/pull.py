"""Pulling annotations into a table, without losing what earlier pulls put there."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from mieds.annotate.labelstudio.answers import Joined, Pile, Row, earlier_rows, join_rows, sort_out, to_table
from mieds.annotate.labelstudio.campaign import LabelHistory, former_names
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT
from mieds.annotate.labelstudio.gathering import WINDOWS_FILE, gather, label_history
from mieds.annotate.labelstudio.matching import differ, look_alike
from mieds.annotate.labelstudio.tasks import Task, finished_task, window_id
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.core.writing import locked
from mieds.schemas.dialogue import Label, Window, group_dialogues
from mieds.schemas.parquet import (
    WINDOW_KINDS,
    TableResult,
    check_overwrite,
    is_table,
    read_header,
    stream_table,
    table_writer,
)
from mieds.schemas.table import SCHEMAS, Kind, Outcome, Table

COMMAND = "pull-labelstudio"
ANNOTATIONS_FILE = "annotations.parquet"
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Problem:
    task: int | None
    window: str  # or the dialogue, if that was the task
    annotator: str
    problem: str


@dataclass(frozen=True)
class Pull(TableResult):
    """Up to `kept`, the counts are of the table written; from `tasks` on, of what was read just now."""

    output: Path
    campaign: str | None
    annotations: int  # labelled windows, as are `annotators` and `reviewed`
    dialogues: int  # answers to whole dialogues, which gave some of those
    annotators: dict[str, int]
    reviewed: int
    skipped: int
    invalid: int
    problems: list[Problem]
    to_check: list[
        Problem
    ]  # valid answers that may repeat a mistake which was corrected in an earlier window
    new: int
    kept: int  # from earlier pulls, and not met in this one
    tasks: int
    drafts: int  # tasks with only a draft
    untouched: int
    superseded: int  # the same person answered the same window again
    by_others: int  # submitted by somebody other than the task's assignee, and credited to them
    changed_since: list[str]  # windows whose text in windows.parquet is no longer the text that was labelled


def pull_labelstudio(
    exports: Sequence[str | Path] | str | Path = (),
    output: str | Path = ANNOTATIONS_FILE,
    *,
    url: str | None = None,
    token: str | None = None,
    campaign: str | None = None,
    projects: Sequence[int] = (),
    ontology: str | Path | None = None,
    folder: str | Path = ".",
    timeout: float = DEFAULT_TIMEOUT,
) -> Pull:
    """Add the annotations in export files or, without any, on the server to the table at `output`.

    Every label is checked against the ontology. An answer that fails becomes a row with the outcome `invalid`
    and its `problem`. `folder` is the campaign's folder, which holds `campaign.json`.
    """
    output, folder = Path(output), Path(folder)
    check_overwrite(output, Kind.ANNOTATIONS)
    with locked(output), collector_paused():
        earlier = read_header(output, Kind.ANNOTATIONS) if is_table(output) else None
        pulled_before = _campaign_of(earlier) if earlier is not None else None
        gathered = gather(exports, folder, url, token, campaign, projects, timeout, fallback=pulled_before)
        if pulled_before and gathered.name and pulled_before not in (gathered.name, *former_names(folder)):
            raise MiedsError(
                f"{output}: holds the campaign {pulled_before}, not {gathered.name}. Choose another with -o."
            )
        history = label_history(gathered, ontology, output, folder / WINDOWS_FILE)
        parts = () if earlier is None else stream_table(output, Kind.ANNOTATIONS, rows=_ROWS_AT_ONCE)
        piles = sort_out(gathered.tasks, (row for part in parts for row in earlier_rows(part, history)))
        edited = dict(_own_dialogues(folder / WINDOWS_FILE, piles))
        tally = _Tally(history)
        for name in dict.fromkeys((*edited, *piles)):
            table = edited.get(name, ())
            tally.add(join_rows(gathered, piles.pop(name), history, table), table)
        source, named = gathered.campaign or earlier, gathered.name or pulled_before
        tally.write(output, {**(source.options if source is not None else {}), COMMAND: {"campaign": named}})

    tasks = gathered.tasks
    return Pull(
        _made=output,
        output=output,
        campaign=named,
        annotations=tally.annotators.total(),
        annotators=dict(sorted(tally.annotators.items())),
        invalid=len(tally.problems),
        problems=tally.problems,
        to_check=tally.to_check,
        changed_since=list(tally.changed),
        **{
            name: tally.counts[name]
            for name in ("dialogues", "reviewed", "skipped", "new", "kept", "superseded")
        },
        tasks=len(tasks),
        drafts=sum(task.has_draft and not task.submissions for task in tasks),
        untouched=sum(task.untouched for task in tasks),
        by_others=sum(
            gathered.attribution.annotator(task, submission.account) != task.assignee
            for task in tasks
            for submission in task.submissions
            if task.assignee
        ),
    )


def pulled_tasks(path: Path, campaign: str, present: Sequence[Task]) -> list[Task]:
    """The campaign's finished tasks that are gone but for their rows, and must not be handed out again."""
    header = read_header(path) if is_table(path) else None
    if header is None or header.kind != Kind.ANNOTATIONS or _campaign_of(header) != campaign:
        return []
    origins = {task.window.dialogue_id: task.origin for task in present}
    names = {origin: name for name, origin in origins.items() if origin}
    held = {(*task.window.key, task.assignee, bool(task.cut)) for task in present}
    gone: dict[tuple[str, int, str, bool, str], list[Window]] = defaultdict(list)
    for part in stream_table(path, rows=_ROWS_AT_ONCE):
        for row in earlier_rows(part.labelled(), LabelHistory(header.ontology)):
            name = names.get(row.origin, row.window.dialogue_id)
            task = name, 0 if row.whole else row.window.window_index, row.assignee, row.whole
            if not row.review and task not in held and origins.get(name, row.origin) == row.origin:
                gone[*task, row.origin].append(
                    row.window._replace(dialogue_id=name, labels=None, mentions=None)
                )
    return [finished_task(windows, *task[2:]) for task, windows in gone.items()]


def _campaign_of(table: Table) -> str | None:
    name: str | None = table.options.get(COMMAND, {}).get("campaign")
    return name


def _own_dialogues(path: Path, piles: Mapping[str, Pile]) -> Iterator[tuple[str, Sequence[Window]]]:
    """The campaign's dialogues in the order of the user's table, with its text if that has been edited."""
    for part in stream_table(path, *WINDOW_KINDS, rows=_ROWS_AT_ONCE) if is_table(path) else ():
        for name, windows in group_dialogues(part.windows).items():
            if name in piles:
                pushed = piles[name].windows()
                yield name, windows if differ(windows, pushed) and look_alike(windows, pushed) else ()


@dataclass
class _Tally:
    """The new table, packed as it grows, and what there is to say of it."""

    history: LabelHistory
    counts: Counter[str] = field(default_factory=Counter)
    annotators: Counter[str] = field(default_factory=Counter)
    problems: list[Problem] = field(default_factory=list)
    to_check: list[Problem] = field(default_factory=list)
    changed: dict[str, None] = field(default_factory=dict)
    _used: set[Label] = field(default_factory=set)
    _rows: list[Row] = field(default_factory=list)
    _packed: list[pa.Buffer] = field(default_factory=list)

    def add(self, joined: Joined, table: Sequence[Window]) -> None:
        labelled = [row for row in joined.rows if row.outcome == Outcome.LABELLED]
        self.annotators.update(row.annotator for row in labelled)
        self.counts.update(new=joined.new, kept=joined.kept, superseded=joined.superseded)
        self.counts["reviewed"] += sum(row.review for row in labelled)
        for row in {(row.answer, row.outcome): row for row in joined.rows}.values():
            self.counts["skipped"] += row.outcome == Outcome.SKIPPED
            self.counts["dialogues"] += row.outcome == Outcome.LABELLED and row.whole
            if row.outcome == Outcome.INVALID or row.problem:
                place = row.window.dialogue_id if row.whole else window_id(row.window)
                listed = self.problems if row.outcome == Outcome.INVALID else self.to_check
                listed.append(Problem(row.task_id, place, row.annotator, row.problem or ""))
        for window in (row.window for row in labelled):
            self._used.update(window.labels or (), (mention.label for mention in window.mentions or ()))
            if table and differ(table, [window]):
                self.changed[window_id(window)] = None
        self._rows += joined.rows
        if len(self._rows) >= _ROWS_AT_ONCE:
            self._pack()

    def _pack(self) -> None:
        """Windows repeat each other's text, so they take a tenth of the room."""
        packed, options = (
            pa.BufferOutputStream(),
            pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False),
        )
        with pa.ipc.new_stream(packed, SCHEMAS[Kind.ANNOTATIONS], options=options) as writer:
            writer.write_table(to_table(self._rows, self.history.ontology).rows)
        self._packed.append(packed.getvalue())
        self._rows = []

    def write(self, output: Path, options: Mapping[str, Any]) -> None:
        if self._rows:
            self._pack()
        with table_writer(output, Kind.ANNOTATIONS, self.history.ontology_for(self._used), options) as write:
            for packed in self._packed:
                write(pa.ipc.open_stream(packed).read_all())
