"""A campaign's answers as rows: gathered, credited, checked, and joined with those of earlier pulls."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from mieds.annotate.labelstudio.assign import Key
from mieds.annotate.labelstudio.campaign import (
    Campaign,
    LabelHistory,
    campaign_name,
    given_ontology,
    load_campaign,
    read_stamp,
)
from mieds.annotate.labelstudio.client import Client, connect
from mieds.annotate.labelstudio.projects import account_emails, fetch_tasks, find_campaign, list_projects
from mieds.annotate.labelstudio.tasks import Submission, Task, read_export, window_id
from mieds.annotate.server.serving import email_of
from mieds.core.errors import MiedsError
from mieds.core.progress import track
from mieds.schemas.dialogue import Label, Window
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import WINDOW_KINDS, is_table, read_table
from mieds.schemas.table import Kind, Outcome, Table


def has_address(name: str, email: str) -> bool:
    return name.casefold() in (email.casefold(), email.casefold().split("@")[0]) or email == email_of(name)


class Attribution:
    """`emails` maps accounts to addresses, and is empty for export files. `leads` made the projects."""

    def __init__(self, tasks: Sequence[Task], emails: Mapping[str, str], leads: Collection[str]) -> None:
        self._emails, self._leads = emails, leads
        used: dict[str, Counter[str]] = defaultdict(Counter)
        for task in tasks:
            if task.assignee:
                used[task.assignee].update(submission.account for submission in task.submissions)
        # A project lead may enter anybody's answers, so a lead's account proves nothing.
        self._named = {
            account: name
            for account, email in emails.items()
            for name in used
            if has_address(name, email) and account not in leads
        }
        self._usual = {
            name: max(free, key=lambda a: (a in self._named, a not in leads, accounts[a]))
            for name, accounts in used.items()
            if (free := [account for account in accounts if self._named.get(account, name) == name])
        }
        claims = Counter(self._usual.values())
        self._known = {a: name for name, a in self._usual.items() if claims[a] == 1 and a not in leads}
        self._known |= self._named

    def annotator(self, task: Task, account: str) -> str:
        if task.assignee and self._usual.get(task.assignee) == account:
            return task.assignee
        if account in self._known:
            return self._known[account]
        on_behalf = account in self._leads or not self._emails
        if task.assignee and on_behalf and all(s.account == account for s in task.submissions):
            return task.assignee
        return self._emails.get(account) or (f"user-{account or 0}" if "@" not in account else account)


@dataclass(frozen=True)
class Gathered:
    name: str | None  # the campaign's; None for tasks that mieds did not make
    campaign: Campaign | None  # None also where the files do not describe it
    tasks: list[Task]
    attribution: Attribution
    from_server: bool


def gather(
    exports: Sequence[str | Path] | str | Path,
    folder: Path,
    url: str | None,
    token: str | None,
    name: str | None,
    project_ids: Sequence[int],
    timeout: float,
    fallback: str | None = None,
) -> Gathered:
    """The tasks in `exports` or, without any, those of the named campaign, the folder's or `fallback`."""
    if paths := [Path(path) for path in ([exports] if isinstance(exports, str | Path) else exports)]:
        return _from_files(paths, folder)
    with connect(url, token, timeout) as client:
        return _from_server(client, campaign_name(folder, name) or fallback, project_ids)


def own_windows(folder: Path) -> Table | None:
    path = folder / "windows.parquet"
    return read_table(path, *WINDOW_KINDS) if is_table(path) else None


def label_history(gathered: Gathered, ontology: str | Path | None, at_hand: Table | None) -> LabelHistory:
    """The labels to accept: those of `ontology`, else the campaign's, else a table's, else cardiology's."""
    campaign = gathered.campaign
    if ontology:
        given = given_ontology(ontology)
        return LabelHistory(given, campaign.with_ontology(given).retired if campaign else ())
    if campaign:
        return LabelHistory(campaign.ontology, campaign.retired)
    return LabelHistory(at_hand.ontology if at_hand else load_ontology())


def _from_server(client: Client, name: str | None, project_ids: Sequence[int]) -> Gathered:
    """A campaign's projects or, if given, the projects with these ids."""
    campaign: Campaign | None
    if project_ids:
        projects = [project for project in list_projects(client) if project.id in project_ids]
        if absent := set(project_ids) - {project.id for project in projects}:
            raise MiedsError(f"{client.url}: has no project {min(absent)}. Its number is in its address.")
        campaign = next((project.campaign for project in projects if project.campaign), None)
    else:
        campaign, projects = find_campaign(client, name)
    tasks = [task for project in track(projects, "Pulling") for task in fetch_tasks(client, project)]
    attribution = Attribution(tasks, account_emails(client), {project.creator for project in projects})
    name = _one_campaign(tasks, client.url) or (campaign.name if campaign else None)
    return Gathered(name, campaign, tasks, attribution, from_server=True)


def _from_files(paths: Sequence[Path], folder: Path) -> Gathered:
    files = [file for path in paths for file in (_exports_in(path) if path.is_dir() else [path])]
    tasks = _distinct(task for file in files for task in read_export(file))
    name = _one_campaign(tasks, ", ".join(map(str, paths)))
    stamped = (read_stamp(task.stamp, str(paths[0])) for task in reversed(tasks) if task.stamp)
    known = [load_campaign(folder), *stamped]
    campaign = next((campaign for campaign in known if campaign and campaign.name == name), None)
    return Gathered(name, campaign, tasks, Attribution(tasks, {}, ()), from_server=False)


def _distinct(tasks: Iterable[Task]) -> list[Task]:
    """A task that stands in several exports counts once, with all that any of them holds."""
    found: dict[object, Task] = {}
    for task in tasks:
        identity = task.campaign, task.id, task.window, task.assignee, task.review
        if other := found.get(identity):
            submissions = tuple(dict.fromkeys(other.submissions + task.submissions))
            has_draft, stamp = other.has_draft or task.has_draft, other.stamp or task.stamp
            task = replace(task, submissions=submissions, has_draft=has_draft, stamp=stamp)
        found[identity] = task
    return list(found.values())


def _exports_in(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".json", ".csv", ".tsv"))
    if not files:
        raise MiedsError(f"{folder}: holds no .json, .csv or .tsv file. Name the exports themselves.")
    return files


def _one_campaign(tasks: Sequence[Task], source: str) -> str | None:
    names = sorted({task.campaign for task in tasks if task.campaign})
    if len(names) > 1:
        raise MiedsError(
            f"{source}: tasks of several campaigns ({', '.join(names)}). Pull each to its own table with -o."
        )
    return names[0] if names else None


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
