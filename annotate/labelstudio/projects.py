"""The two places that hold a campaign's tasks: projects on a server, or files to upload by hand."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from mieds.annotate.labelstudio.campaign import Campaign, read_stamp
from mieds.annotate.labelstudio.client import Client, connect
from mieds.annotate.labelstudio.forms import guidelines, labelling_form, project_settings
from mieds.annotate.labelstudio.tasks import Task, read_export, read_task
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, track
from mieds.core.reading import read_text
from mieds.core.writing import write_bytes, write_json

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


def read_project(client: Client, record: Any) -> Project:
    form = record.label_config or ""
    return Project(
        record.id,
        record.title or "",
        form,
        read_stamp(form, f"a project at {client.url}"),
        record.model_version or "",
        getattr(record, "task_number", 0) or 0,
        str(record.created_by and record.created_by.id),
    )


def list_projects(client: Client) -> list[Project]:
    """Every project on the server, oldest first."""
    records: dict[int, Any] = {}
    for page in count(1):
        # Page by page, since the SDK's pager takes a failure for the end.
        reply = client.call(
            client.sdk.projects.with_raw_response.list, page=page, page_size=100, include=_FIELDS
        ).response
        if not isinstance(getattr(reply, "results", None), list):
            raise MiedsError(f"{client.url}: does not answer as Label Studio does. Check --url.")
        records |= {record.id: record for record in reply.results}
        if not reply.next:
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
    exports = client.sdk.projects.exports
    options: dict[str, Any] = {
        "title": "mieds",
        "serialization_options": {"predictions": {"only_id": not predictions}},
    }
    snapshot = client.call(exports.create, project.id, rows=project.task_count, **options)
    try:
        # A server with a job queue builds it in the background.
        deadline = time.monotonic() + client.timeout * (1 + project.task_count / 1000)
        while snapshot.status in ("created", "in_progress") and time.monotonic() < deadline:
            time.sleep(0.5)
            snapshot = client.call(exports.get, project.id, snapshot.id)
        if snapshot.status != "completed":
            raise MiedsError(f"{client.url}: could not export {project.title}. Look at the server's log.")
        with collector_paused():
            records = client.call(exports.download, project.id, snapshot.id, rows=project.task_count)
    finally:
        # It is one more copy of patients' text.
        with suppress(MiedsError):
            client.call(exports.delete, project.id, snapshot.id)
    if len(records or ()) != project.task_count:
        raise MiedsError(
            f"{client.url}: {project.title} has {project.task_count:,} tasks, but its export holds "
            f"{len(records or ()):,}. Wait until nobody is importing or deleting tasks, and run this again."
        )
    with collector_paused():
        tasks = [read_task(r, f"{project.title}, task {r.get('id')}", project.id) for r in records]
    return sorted(tasks, key=lambda task: task.id)


def account_emails(client: Client) -> dict[str, str]:
    return {str(user.id): user.email for user in client.call(client.sdk.users.list)}


IMPORT_ROWS = 10_000
MAX_TITLE = 50
FORM_FILE = "form.xml"


class Destination(Protocol):
    """A campaign's tasks of one kind: for annotators, or for review."""

    campaign: Campaign
    tasks: list[Task]  # those that earlier pushes left

    def update_forms(self) -> None: ...

    def add(self, assignee: str, tasks: Sequence[dict[str, Any]]) -> None: ...

    def place(self, assignee: str) -> str | None:
        """Where the person finds their tasks."""
        ...


@contextmanager
def open_destination(
    campaign: Campaign, output: Path | None, url: str | None, token: str | None, timeout: float, review: bool
) -> Iterator[Destination]:
    if output:
        yield TaskFiles(output, campaign, review)
    else:
        with connect(url, token, timeout) as client:
            yield ServerProjects(client, campaign, review)


def campaign_of_files(folder: Path) -> str | None:
    form = folder / FORM_FILE
    campaign = read_stamp(read_text(form), str(form)) if form.is_file() else None
    return campaign.name if campaign else None


def _continued(campaign: Campaign, earlier: Sequence[Campaign | None]) -> Campaign:
    """The campaign, remembering its rules and every label that its earlier forms offered."""
    offered = [label for old in earlier if old for label in (*old.retired, *old.ontology.labels)]
    rules = campaign.rules or next((old.rules for old in earlier if old), "")
    return replace(campaign, retired=(*campaign.retired, *offered), rules=rules).with_ontology(
        campaign.ontology
    )


class TaskFiles:
    """A folder with a form, guidelines and a file of tasks per person. A later push adds further files."""

    def __init__(self, folder: Path, campaign: Campaign, review: bool) -> None:
        self.folder, self.review = folder, review
        self._prefix = "review-" if review else ""
        self._form = folder / f"{self._prefix}{FORM_FILE}"
        self._written: dict[str, Path] = {}
        if folder.is_file():
            raise MiedsError(f"{folder}: a file, where a folder is needed. Choose another with -o.")
        earlier = read_stamp(read_text(self._form), str(self._form)) if self._form.exists() else None
        if self._form.exists() and (earlier is None or earlier.name != campaign.name):
            whose = f"belongs to the campaign {earlier.name}" if earlier else "was not written by mieds"
            raise MiedsError(f"{self._form}: {whose}. Choose another folder with -o.")
        self.campaign = _continued(campaign, [earlier])
        paths = sorted(folder.glob(f"{self._prefix}tasks-*.json"))
        self.tasks = [task for path in paths for task in read_export(path)]

    def update_forms(self) -> None:
        write_bytes(self._form, labelling_form(self.campaign, self.review).encode())
        page = '<meta charset="utf-8">\n' + guidelines(self.campaign, self.review)
        write_bytes(self.folder / f"{self._prefix}guidelines.html", page.encode())

    def add(self, assignee: str, tasks: Sequence[dict[str, Any]]) -> None:
        stem = f"{self._prefix}tasks-{assignee}"
        paths = (self.folder / (f"{stem} ({n}).json" if n > 1 else f"{stem}.json") for n in count(1))
        self._written[assignee] = next(path for path in paths if not path.exists())
        # With the stamp on one task, a JSON export can be pulled anywhere, whatever the ontology.
        first = tasks[0] | {"meta": {"mieds": self.campaign.stamp}}
        write_json(self._written[assignee], [first, *tasks[1:]], indent=False)

    def place(self, assignee: str) -> str | None:
        return str(self._written[assignee]) if assignee in self._written else None


class ServerProjects:
    """One project per person, since the free edition has no other way to assign work."""

    def __init__(self, client: Client, campaign: Campaign, review: bool) -> None:
        self.client, self.review = client, review
        self._all = of_campaign(list_projects(client), campaign.name)
        self.campaign = _continued(campaign, [project.campaign for project in self._all])
        self._projects = {project.id: project for project in self._all if project.review == review}
        self._counts = {number: project.task_count for number, project in self._projects.items()}
        self.tasks = [
            task
            for project in track(self._projects.values(), "Reading projects")
            for task in fetch_tasks(client, project, predictions=True)
        ]
        self._settings = cache(partial(project_settings, self.campaign))
        self._homes = {t.assignee: t.project for t in reversed(self.tasks) if t.assignee and t.project}

    def update_forms(self) -> None:
        """Changes that the user made to a form or its instructions stay, until the ontology changes."""
        for project in self._all:
            current = project.campaign and project.campaign.shows_the_same(self.campaign)
            if not current and (project.review or not self.review):
                self.client.call(
                    self.client.sdk.projects.update, project.id, rows=0, **self._settings(project.review)
                )

    def _home(self, assignee: str) -> int:
        if assignee not in self._homes:
            suffix = f"{' 审核' if self.review else ''} · {self.campaign.name}"
            title = f"{assignee}{suffix}"[:MAX_TITLE].strip()
            taken = set(self._homes.values())
            # An interrupted push may have left the project made but empty.
            left = [p for p in self._projects.values() if p.title == title and p.id not in taken]
            project = left[0] if left else self._create(title, assignee)
            self._homes[assignee] = project.id
        return self._homes[assignee]

    def _create(self, title: str, assignee: str) -> Project:
        settings: dict[str, Any] = {
            "title": title,
            "description": f"仅供 {assignee} 使用。请点 Label All Tasks 开始。",
            "enable_empty_annotation": False,
            "show_collab_predictions": True,
            **self._settings(self.review),
        }
        project = read_project(self.client, self.client.call(self.client.sdk.projects.create, **settings))
        self._projects[project.id], self._counts[project.id] = project, 0
        return project

    def add(self, assignee: str, tasks: Sequence[dict[str, Any]]) -> None:
        home = self._home(assignee)
        tasks = [tasks[0] | {"meta": {"mieds": self.campaign.stamp}}, *tasks[1:]]
        for start in range(0, len(tasks), IMPORT_ROWS):
            batch = tasks[start : start + IMPORT_ROWS]
            self.client.call(self.client.sdk.projects.import_tasks, home, request=batch, rows=len(batch))
        self._counts[home] += len(tasks)
        if predicted := next((task for task in tasks if "predictions" in task), None):
            self.show_predictions(home, predicted["predictions"][0]["model_version"])

    def place(self, assignee: str) -> str | None:
        return f"{self.client.url}/projects/{self._homes[assignee]}" if assignee in self._homes else None

    def show_predictions(self, project: int, model_version: str) -> None:
        """Only predictions of the project's own model version fill its form."""
        if self._projects[project].model_version != model_version:
            self.client.call(self.client.sdk.projects.update, project, model_version=model_version)

    def add_predictions(self, project: int, predictions: Sequence[dict[str, Any]]) -> None:
        for start in range(0, len(predictions), IMPORT_ROWS):
            batch = predictions[start : start + IMPORT_ROWS]
            self.client.call(
                self.client.sdk.projects.import_predictions, project, request=batch, rows=len(batch)
            )

    def remove(self, tasks: Sequence[Task]) -> None:
        """Delete tasks. The server itself spares any that somebody has answered in the meantime."""
        by_project = defaultdict(list)
        for task in tasks:
            by_project[task.project].append(task.id)
        gone = {task.id for task in tasks}
        self.tasks = [task for task in self.tasks if task.id not in gone]
        unanswered = [
            {"filter": f"filter:tasks:{name}", "operator": "equal", "type": "Number", "value": 0}
            for name in ("total_annotations", "cancelled_annotations")
        ]
        for project, ids in by_project.items():
            for start in range(0, len(ids), IMPORT_ROWS):
                self.client.call(
                    self.client.sdk.actions.create,
                    id="delete_tasks",
                    project=project,
                    selected_items={"all": False, "included": ids[start : start + IMPORT_ROWS]},
                    filters={"conjunction": "and", "items": unanswered},
                    rows=len(ids),
                )
            self._counts[project or 0] = self.client.call(self.client.sdk.projects.get, project).task_number

    def remove_doubles(self) -> int:
        """Undo an import that landed twice, as one does that the server finishes after a rerun began."""
        tasks = self.tasks
        for project in of_campaign(list_projects(self.client), self.campaign.name):
            if project.review == self.review and project.task_count != self._counts.get(project.id, 0):
                self._counts[project.id] = project.task_count
                tasks = [t for t in tasks if t.project != project.id] + fetch_tasks(self.client, project)
        first: dict[object, Task] = {}
        doubles = [
            task
            for task in sorted(tasks, key=lambda task: (task.untouched, task.id))
            if first.setdefault((task.assignee, task.window), task) is not task and task.untouched
        ]
        self.remove(doubles)
        return len(doubles)
