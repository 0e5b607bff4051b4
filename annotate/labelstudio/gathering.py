"""A campaign's tasks, from the server or from export files, and whose account gave each answer."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mieds.annotate.labelstudio.campaign import (
    Campaign,
    LabelHistory,
    campaign_name,
    given_ontology,
    load_campaign,
    newest,
    read_stamp,
)
from mieds.annotate.labelstudio.client import Client, connect
from mieds.annotate.labelstudio.export_files import read_exports
from mieds.annotate.labelstudio.matching import with_own_ids
from mieds.annotate.labelstudio.projects import account_emails, fetch_tasks, find_campaign, list_projects
from mieds.annotate.labelstudio.snapshots import drop_copies
from mieds.annotate.labelstudio.tasks import Task
from mieds.annotate.server.launcher.logins import email_of
from mieds.core.errors import MiedsError
from mieds.core.progress import track
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import is_table, read_header

WINDOWS_FILE = "windows.parquet"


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
        gathered = _from_files(paths, folder)
    else:
        with connect(url, token, timeout) as client:
            gathered = _from_server(client, campaign_name(folder, name) or fallback, project_ids, folder)
    return replace(gathered, tasks=with_own_ids(gathered.tasks, folder))


def label_history(gathered: Gathered, ontology: str | Path | None, *tables: Path) -> LabelHistory:
    """The labels to accept: those of `ontology`, else the campaign's, else a table's, else cardiology's."""
    campaign = gathered.campaign
    if ontology:
        given = given_ontology(ontology)
        return LabelHistory(given, campaign.with_ontology(given).retired if campaign else ())
    if campaign:
        return LabelHistory(campaign.ontology, campaign.retired)
    return LabelHistory(
        next((read_header(t).ontology for t in tables if is_table(t)), None) or load_ontology()
    )


def _from_server(client: Client, name: str | None, project_ids: Sequence[int], folder: Path) -> Gathered:
    """A campaign's projects or, if given, the projects with these ids."""
    campaign: Campaign | None
    if project_ids:
        projects = [project for project in list_projects(client) if project.id in project_ids]
        if absent := set(project_ids) - {project.id for project in projects}:
            raise MiedsError(f"{client.url}: has no project {min(absent)}. Its number is in its address.")
        campaign = next((project.campaign for project in projects if project.campaign), None)
    else:
        campaign, projects = find_campaign(client, name)
    own = load_campaign(folder)
    home = folder if own and campaign and own.name == campaign.name else None
    tasks = [task for project in track(projects, "Pulling") for task in fetch_tasks(client, project, home)]
    if home and own and campaign:
        campaign = replace(campaign, options=own.options)
        if not project_ids:
            drop_copies(home, but=(project.shelf for project in projects))
    attribution = Attribution(tasks, account_emails(client), {project.creator for project in projects})
    name = _one_campaign(tasks, client.url) or (campaign.name if campaign else None)
    return Gathered(name, campaign, tasks, attribution, from_server=True)


def _from_files(paths: Sequence[Path], folder: Path) -> Gathered:
    tasks = read_exports(paths)
    name = _one_campaign(tasks, ", ".join(map(str, paths)))
    stamped = (read_stamp(task.stamp, str(paths[0])) for task in reversed(tasks) if task.stamp)
    known = [campaign for campaign in (load_campaign(folder), *stamped) if campaign and campaign.name == name]
    return Gathered(
        name, newest(known) if known else None, tasks, Attribution(tasks, {}, ()), from_server=False
    )


def _one_campaign(tasks: Sequence[Task], source: str) -> str | None:
    names = sorted({task.campaign for task in tasks if task.campaign})
    if len(names) > 1:
        raise MiedsError(
            f"{source}: tasks of several campaigns ({', '.join(names)}). Pull each to its own table with -o."
        )
    return names[0] if names else None
