"""Pulling annotations into a table, without losing what earlier pulls put there."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mieds.annotate.labelstudio.answers import (
    ROWS_AT_ONCE,
    Joined,
    Pile,
    Row,
    earlier_rows,
    join_rows,
    sort_out,
    to_table,
)
from mieds.annotate.labelstudio.campaign import (
    ANNOTATIONS_FILE,
    PULL,
    WINDOWS_FILE,
    former_names,
    pulled_campaign,
)
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT
from mieds.annotate.labelstudio.gathering import Exports, Gathered, gather
from mieds.annotate.labelstudio.matching import Dialogues, differ, look_alike
from mieds.annotate.labelstudio.tasks import window_id
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.core.writing import locked
from mieds.schemas.dialogue import Window, group_dialogues
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import (
    WINDOW_KINDS,
    TableResult,
    check_overwrite,
    is_table,
    read_header,
    stream_table,
    table_writer,
)
from mieds.schemas.table import Kind, Outcome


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
    to_check: list[Problem]  # valid, but they may repeat a mistake that was corrected in an earlier window
    new: int
    kept: int  # from earlier pulls, and not met in this one
    tasks: int
    drafts: int  # tasks with only a draft
    untouched: int
    superseded: int  # the same person answered the same window again
    by_others: int  # submitted by somebody other than the task's assignee, and credited to them
    changed_since: list[str]  # windows whose text in windows.parquet is no longer the text that was labelled


def pull_labelstudio(
    exports: Exports = (),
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
        gathered = gather(exports, folder, campaign, (url, token, timeout), projects, ontology, output)
        before = pulled_campaign(output)
        if before and gathered.name and before not in (gathered.name, *former_names(folder)):
            raise MiedsError(
                f"{output}: holds the campaign {before}, not {gathered.name}. Choose another with -o."
            )
        piles = sort_out(gathered.tasks, earlier_rows(output, gathered.history))
        edited = dict(_own_dialogues(folder / WINDOWS_FILE, piles))
        edited |= dict.fromkeys((name for name in piles if name not in edited), ())
        source = gathered.campaign or (read_header(output) if is_table(output) else None)
        named, tally, rows = gathered.name or before, _Tally(), list[Row]()
        options = {**({} if source is None else source.options), PULL: {"campaign": named}}
        with table_writer(output, Kind.ANNOTATIONS, _ontology(gathered, piles, edited), options) as write:
            for name, table in edited.items():
                joined = join_rows(gathered, piles.pop(name), table)
                tally.add(joined, table)
                rows += joined.rows
                if len(rows) >= ROWS_AT_ONCE or not piles:
                    write(to_table(rows, gathered.history.widest).rows)
                    rows = []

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
        **tally.counts,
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


def _own_dialogues(path: Path, piles: Mapping[str, Pile]) -> Iterator[tuple[str, Sequence[Window]]]:
    """The campaign's dialogues in the order of the user's table, with its text if that has been edited."""
    for part in stream_table(path, *WINDOW_KINDS, rows=ROWS_AT_ONCE) if is_table(path) else ():
        for name, windows in group_dialogues(part.windows).items():
            if name in piles:
                pushed = piles[name].windows()
                yield name, windows if differ(windows, pushed) and look_alike(windows, pushed) else ()


def _ontology(gathered: Gathered, piles: Mapping[str, Pile], edited: Dialogues) -> Ontology:
    """With the dropped labels that answers hold. A table names its ontology first: hence a dry run."""
    history = gathered.history
    if history.widest is history.ontology:
        return history.ontology
    windows = (row.window for name in piles for row in join_rows(gathered, piles[name], edited[name]).rows)
    return history.ontology_for(
        {x for w in windows for x in (*(w.labels or ()), *(m.label for m in w.mentions or ()))}
    )


class _Tally:
    """What there is to say of the new table."""

    def __init__(self) -> None:
        self.counts = Counter(dialogues=0, reviewed=0, skipped=0, new=0, kept=0, superseded=0)
        self.annotators: Counter[str] = Counter()
        self.problems: list[Problem] = []
        self.to_check: list[Problem] = []
        self.changed: dict[str, None] = {}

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
        if table:
            self.changed |= {window_id(row.window): None for row in labelled if differ(table, [row.window])}
