"""A server's projects: finding a campaign's, and reading their tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from mieds.annotate.labelstudio.campaign import WINDOW, Campaign, newest, read_stamp
from mieds.annotate.labelstudio.client import Client
from mieds.annotate.labelstudio.snapshots import Shelf, read_tasks
from mieds.annotate.labelstudio.tasks import Task
from mieds.core.errors import MiedsError

_FIELDS = "id,title,label_config,model_version,task_number,created_by,created_at"


@dataclass(frozen=True)
class Project:
    id: int
    title: str
    form: str
    campaign: Campaign | None
    model_version: str  # whose predictions fill the form
    task_count: int
    creator: str
    created_at: str

    @property
    def review(self) -> bool:
        return 'value="$answers"' in self.form

    @property
    def by(self) -> str:
        return self.campaign.by if self.campaign else WINDOW

    @property
    def shelf(self) -> Shelf:
        return Shelf(self.id, self.title, self.task_count, self.created_at)


def read_project(client: Client, record: Any) -> Project:
    form = record.get("label_config") or ""
    return Project(
        record["id"],
        record.get("title") or "",
        form,
        read_stamp(form, f"a project at {client.url}"),
        record.get("model_version") or "",
        record.get("task_number") or 0,
        str((record.get("created_by") or {}).get("id")),
        str(record.get("created_at")),
    )


def list_projects(client: Client) -> list[Project]:
    """Every project on the server, oldest first."""
    records: dict[int, Any] = {}
    for page in count(1):
        # The SDK's pager takes a failure for the end, and its projects take a second to import.
        reply = client.send("GET", "projects/", page=page, page_size=100, include=_FIELDS).content
        if not isinstance(reply, dict) or not isinstance(reply.get("results"), list):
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
                f"{client.url}: holds no mieds campaign. `mieds export-labelstudio --by dialogue` starts "
                "one; `mieds pull-labelstudio --project ID` reads a project that was made otherwise."
            )
        raise MiedsError(f"{client.url}: {wanted}. Pass --campaign with one of: {', '.join(campaigns)}.")
    own = of_campaign(projects, name)
    return newest([p.campaign for p in own if p.campaign and not p.review] or [campaigns[name]]), own


def fetch_tasks(client: Client, project: Project, folder: Path | None = None) -> list[Task]:
    return read_tasks(client, project.shelf, folder)


def account_emails(client: Client) -> dict[str, str]:
    return {str(user.id): user.email for user in client.call(client.sdk.users.list)}
