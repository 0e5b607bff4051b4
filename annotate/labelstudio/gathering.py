"""Getting a campaign's tasks, from a server or from export files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mieds.annotate.labelstudio.attribution import Attribution
from mieds.annotate.labelstudio.campaign import (
    Campaign,
    campaign_name,
    given_ontology,
    load_campaign,
    read_stamp,
)
from mieds.annotate.labelstudio.client import Client, connect
from mieds.annotate.labelstudio.exports import read_export
from mieds.annotate.labelstudio.projects import account_emails, fetch_tasks, find_campaign, list_projects
from mieds.annotate.labelstudio.retired import LabelHistory
from mieds.annotate.labelstudio.tasks import Task
from mieds.core.errors import MiedsError
from mieds.core.progress import track
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import WINDOW_KINDS, is_table, read_table
from mieds.schemas.table import Table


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
