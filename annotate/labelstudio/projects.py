"""Finding a campaign's projects on a server, and reading all that they hold."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from mieds.annotate.labelstudio.campaign import Campaign, read_stamp
from mieds.annotate.labelstudio.client import Client
from mieds.annotate.labelstudio.tasks import Task, read_task
from mieds.core.collector import collector_paused
from mieds.core.errors import MiedsError

_FIELDS = "id,title,label_config,model_version,task_number,created_by"


@dataclass(frozen=True)
class Project:
    id: int
    title: str
    form: str
    campaign: Campaign | None
    model_version: str  # whose predictions fill the form
    task_count: int
    creator: str

    @property
    def review(self) -> bool:
        return 'value="$answers"' in self.form


def read_project(client: Client, record: dict[str, Any]) -> Project:
    form = record.get("label_config") or ""
    return Project(
        record["id"],
        record.get("title") or "",
        form,
        read_stamp(form, f"a project at {client.url}"),
        record.get("model_version") or "",
        record.get("task_number") or 0,
        str((record.get("created_by") or {}).get("id")),
    )


def list_projects(client: Client) -> list[Project]:
    """Every project on the server, oldest first."""
    records: dict[int, Any] = {}
    for page in count(1):
        reply = client.request("GET", "projects/", page=page, page_size=100, include=_FIELDS)
        if not isinstance(reply, dict) or "results" not in reply:
            raise MiedsError(f"{client.url}: does not answer as Label Studio does. Check --url.")
        records |= {record["id"]: record for record in reply["results"]}
        if not reply.get("next"):
            break
    return [read_project(client, records[number]) for number in sorted(records)]


def of_campaign(projects: Sequence[Project], name: str) -> list[Project]:
    return [project for project in projects if project.campaign and project.campaign.name == name]


def find_campaign(client: Client, name: str | None) -> tuple[Campaign, list[Project]]:
    """The named campaign with its projects. Without a name, the server must hold just one."""
    projects = list_projects(client)
    campaigns = {project.campaign.name: project.campaign for project in projects if project.campaign}
    if name is None and len(campaigns) == 1:
        name = next(iter(campaigns))
    if name is None or name not in campaigns:
        wanted = f"has no campaign {name}" if name else "does not say which campaign is this folder's"
        if not campaigns:
            raise MiedsError(
                f"{client.url}: holds no mieds campaign. `mieds export-labelstudio` starts one; "
                "`mieds pull-labelstudio --project ID` reads a project that was made otherwise."
            )
        raise MiedsError(f"{client.url}: {wanted}. Pass --campaign with one of: {', '.join(campaigns)}.")
    own = of_campaign(projects, name)
    # A form uploaded by hand may be out of date. The newest has retired or added the most labels.
    forms = [p.campaign for p in own if p.campaign and not p.review] or [campaigns[name]]
    return max(forms, key=lambda form: (len(form.retired), len(form.ontology.labels))), own


def fetch_tasks(client: Client, project: Project, predictions: bool = False) -> list[Task]:
    """All of a project's tasks, through a snapshot: twice as fast as the plain export, and consistent."""
    if not project.task_count:
        return []
    exports = f"projects/{project.id}/exports/"
    options = {"title": "mieds", "serialization_options": {"predictions": {"only_id": not predictions}}}
    snapshot = client.request("POST", exports, options, rows=project.task_count)
    path = f"{exports}{snapshot['id']}"
    try:
        # A server with a job queue builds it in the background.
        deadline = time.monotonic() + client.timeout * (1 + project.task_count / 1000)
        while snapshot["status"] in ("created", "in_progress") and time.monotonic() < deadline:
            time.sleep(0.5)
            snapshot = client.request("GET", path)
        if snapshot["status"] != "completed":
            raise MiedsError(f"{client.url}: could not export {project.title}. Look at the server's log.")
        with collector_paused():
            records = client.request("GET", f"{path}/download", rows=project.task_count)
    finally:
        # It is one more copy of patients' text.
        with suppress(MiedsError):
            client.request("DELETE", path)
    if len(records or ()) != project.task_count:
        raise MiedsError(
            f"{client.url}: {project.title} has {project.task_count:,} tasks, but its export holds "
            f"{len(records or ()):,}. Wait until nobody is importing or deleting tasks, and run this again."
        )
    with collector_paused():
        tasks = [read_task(r, f"{project.title}, task {r.get('id')}", project.id) for r in records]
    return sorted(tasks, key=lambda task: task.id)


def account_emails(client: Client) -> dict[str, str]:
    return {str(user["id"]): user["email"] for user in client.request("GET", "users/")}
