"""Pulling annotations into a table, without losing what earlier pulls put there."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mieds.annotate.labelstudio.answers import (
    earlier_rows,
    gather,
    join_rows,
    label_history,
    own_windows,
    to_table,
)
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT
from mieds.annotate.labelstudio.tasks import window_id
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.schemas.parquet import TableResult, check_overwrite, read_table, write_table
from mieds.schemas.table import Kind, Outcome

COMMAND = "pull-labelstudio"


@dataclass(frozen=True)
class Problem:
    task: int | None
    window: str
    annotator: str
    problem: str


@dataclass(frozen=True)
class Pull(TableResult):
    """Up to `kept`, the counts are of the table written; from `tasks` on, of what was read just now."""

    output: Path
    campaign: str | None
    annotations: int
    annotators: dict[str, int]
    reviewed: int
    skipped: int
    invalid: int
    problems: list[Problem]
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
    output: str | Path = "annotations.parquet",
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
    earlier = read_table(output, Kind.ANNOTATIONS) if output.exists() and output.stat().st_size else None
    pulled_before = earlier.options.get(COMMAND, {}).get("campaign") if earlier else None
    gathered = gather(exports, folder, url, token, campaign, projects, timeout, fallback=pulled_before)
    if pulled_before and gathered.name and pulled_before != gathered.name:
        raise MiedsError(
            f"{output}: holds the campaign {pulled_before}, not {gathered.name}. Choose another with -o."
        )
    table = own_windows(folder)
    history = label_history(gathered, ontology, earlier or table)
    with collector_paused():
        windows = table.windows if table else []
        joined = join_rows(gathered, history, earlier_rows(earlier, history) if earlier else (), windows)
        name = gathered.name or pulled_before
        source = gathered.campaign or earlier
        options = {**(source.options if source else {}), COMMAND: {"campaign": name}}
        write_table(to_table(joined.rows, history, options), output)

    rows, tasks = joined.rows, gathered.tasks
    labelled = [row for row in rows if row.outcome == Outcome.LABELLED]
    invalid = [row for row in rows if row.outcome == Outcome.INVALID]
    texts = {window.key: window for window in windows}
    changed = (r.window for r in labelled if texts.get(r.window.key, r.window).turns != r.window.turns)
    return Pull(
        _made=output,
        output=output,
        campaign=name,
        annotations=len(labelled),
        annotators=dict(sorted(Counter(row.annotator for row in labelled).items())),
        reviewed=sum(row.review for row in labelled),
        skipped=len(rows) - len(labelled) - len(invalid),
        invalid=len(invalid),
        problems=[Problem(r.task_id, window_id(r.window), r.annotator, r.problem or "") for r in invalid],
        new=joined.new,
        kept=joined.kept,
        tasks=len(tasks),
        drafts=sum(task.has_draft and not task.submissions for task in tasks),
        untouched=sum(task.untouched for task in tasks),
        superseded=joined.superseded,
        by_others=sum(
            gathered.attribution.annotator(task, submission.account) != task.assignee
            for task in tasks
            for submission in task.submissions
            if task.assignee
        ),
        changed_since=list(dict.fromkeys(map(window_id, changed))),
    )
