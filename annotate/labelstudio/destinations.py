"""The two places that hold a campaign's tasks: projects on a server, or files to upload by hand."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from mieds.annotate.labelstudio.campaign import (
    DIALOGUE,
    UNITS,
    Campaign,
    LabelHistory,
    Renamed,
    newest,
    read_stamp,
)
from mieds.annotate.labelstudio.client import Client, Refusal, connect
from mieds.annotate.labelstudio.dialogue_form import dialogue_settings
from mieds.annotate.labelstudio.export_files import read_exports
from mieds.annotate.labelstudio.forms import project_settings
from mieds.annotate.labelstudio.projects import Project, fetch_tasks, list_projects, of_campaign, read_project
from mieds.annotate.labelstudio.snapshots import snapshot
from mieds.annotate.labelstudio.tasks import Task, rename_items, unit_of
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.core.reading import read_text
from mieds.core.writing import write_bytes, write_json

IMPORT_ROWS = 10_000
MAX_TITLE = 50
FORM_FILE = "form.xml"
# Older ones lay the dialogue out otherwise, and the oldest show no stored predictions.
OLDEST_SERVER = (1, 14)


class Destination(Protocol):
    """A campaign's tasks of one kind, for annotators or for review, and of either unit."""

    campaign: Campaign  # may be revised until `tasks` is first read
    forms: list[Campaign]  # as the annotators' forms have it, oldest first

    @property
    def tasks(self) -> list[Task]:
        """Those that earlier pushes left."""
        ...

    def update_forms(self) -> None: ...

    def add(self, assignee: str, tasks: Sequence[dict[str, Any]]) -> None:
        """The tasks are of one unit."""
        ...

    def place(self, assignee: str, by: str) -> str | None:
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


def _continued(campaign: Campaign, forms: Sequence[Campaign]) -> Campaign:
    """The campaign as its forms have it, with every label that any of them offered.

    Neither a table's ontology nor a folder that missed a revision changes what annotators see.
    """
    if not forms:
        return campaign
    latest = newest(forms)
    if len(latest.outgrown) >= len(campaign.outgrown):
        campaign = replace(
            latest, options=campaign.options, by=campaign.by, rules=latest.rules or campaign.rules
        )
    offered = [label for form in forms for label in (*form.retired, *form.ontology.labels)]
    return replace(campaign, retired=(*campaign.retired, *offered)).with_ontology(campaign.ontology)


def _settings(campaign: Campaign, by: str, review: bool) -> dict[str, str]:
    return (dialogue_settings if by == DIALOGUE else project_settings)(replace(campaign, by=by), review)


def _stamped(tasks: Sequence[dict[str, Any]], campaign: Campaign) -> list[dict[str, Any]]:
    """With the stamp on one task, a JSON export can be pulled anywhere, whatever the ontology."""
    return [tasks[0] | {"meta": {"mieds": campaign.stamp}}, *tasks[1:]]


def _with_old_names(record: Any, renamed: Renamed) -> Iterator[str]:
    """The addresses of a task's answers and drafts, if an item in them has been renamed."""
    for kind in "annotations", "drafts":
        # All of them, oldest first, so that the last answer stays the last.
        work = sorted(record.get(kind) or (), key=lambda each: each.get("updated_at") or "")
        if [each for each in work if rename_items(each.get("result"), renamed)]:
            yield from (f"{kind}/{each['id']}/" for each in work)


class TaskFiles:
    """A folder with a form, guidelines and a file of tasks per person. A later push adds further files."""

    def __init__(self, folder: Path, campaign: Campaign, review: bool) -> None:
        if folder.is_file():
            raise MiedsError(f"{folder}: a file, where a folder is needed. Choose another with -o.")
        self.folder, self.review = folder, review
        self._written: dict[tuple[str, str], Path] = {}
        self._kind = "review-" if review else ""
        self._prefixes: dict[str, str] = {}  # of each unit's files; the second unit to come is named
        self.forms = []
        for prefix in (self._kind, *(f"{self._kind}{by}-" for by in UNITS)):
            if (path := folder / f"{prefix}{FORM_FILE}").exists():
                form = read_stamp(read_text(path), str(path))
                if form is None or form.name != campaign.name:
                    whose = f"belongs to the campaign {form.name}" if form else "was not written by mieds"
                    raise MiedsError(f"{path}: {whose}. Choose another folder with -o.")
                self._prefixes[form.by] = prefix
                self.forms.append(form)
        self.campaign = campaign if review else _continued(campaign, self.forms)

    @cached_property
    def tasks(self) -> list[Task]:
        prefixes = dict.fromkeys((self._kind, *self._prefixes.values()))
        paths = [path for prefix in prefixes for path in self.folder.glob(f"{prefix}tasks-*.json")]
        return read_exports(sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path)))

    def update_forms(self) -> None:
        for by in self._prefixes:
            self._write_form(by)

    def _write_form(self, by: str) -> None:
        settings, prefix = _settings(self.campaign, by, self.review), self._prefixes[by]
        write_bytes(self.folder / f"{prefix}{FORM_FILE}", settings["label_config"].encode())
        page = '<meta charset="utf-8">\n' + settings["expert_instruction"]
        write_bytes(self.folder / f"{prefix}guidelines.html", page.encode())

    def add(self, assignee: str, tasks: Sequence[dict[str, Any]]) -> None:
        if (by := unit_of(tasks[0]["data"])) not in self._prefixes:
            self._prefixes[by] = f"{self._kind}{by}-" if self._prefixes else self._kind
            self._write_form(by)
        stem = f"{self._prefixes[by]}tasks-{assignee}"
        paths = (self.folder / (f"{stem} ({n}).json" if n > 1 else f"{stem}.json") for n in count(1))
        self._written[assignee, by] = next(path for path in paths if not path.exists())
        write_json(self._written[assignee, by], _stamped(tasks, self.campaign), indent=False)

    def form(self, by: str) -> Path:
        return self.folder / f"{self._prefixes.get(by, self._kind)}{FORM_FILE}"

    def place(self, assignee: str, by: str) -> str | None:
        return str(self._written[assignee, by]) if (assignee, by) in self._written else None


class ServerProjects:
    """One project per person and unit, since the free edition has no other way to assign work."""

    def __init__(self, client: Client, campaign: Campaign, review: bool) -> None:
        self.client, self.review = client, review
        self._all = of_campaign(list_projects(client), campaign.name)
        self._check_version()
        self.forms = [project.campaign for project in self._all if project.campaign and not project.review]
        self.campaign = _continued(campaign, self.forms)
        self._projects = {project.id: project for project in self._all if project.review == review}
        self._counts = Counter({number: project.task_count for number, project in self._projects.items()})
        self._outdated: list[str] = []
        self._removed: set[int] = set()

    def _check_version(self) -> None:
        release = ""
        with suppress(MiedsError):
            release = str(getattr(self.client.call(self.client.sdk.versions.get), "release", ""))
        found = re.match(r"v?(\d+)\.(\d+)", release)
        if found and (int(found[1]), int(found[2])) < OLDEST_SERVER:
            raise MiedsError(
                f"{self.client.url}: Label Studio {release} is too old for the form. Upgrade it to "
                f"{OLDEST_SERVER[0]}.{OLDEST_SERVER[1]} or later, or run `mieds serve-labelstudio`."
            )

    @cached_property
    def tasks(self) -> list[Task]:
        renamed, tasks = LabelHistory(self.campaign.ontology, self.campaign.retired).renamed, []
        for project in track(self._projects.values(), "Reading projects"):
            shelf = project.shelf
            with snapshot(self.client, shelf, whole=True) as records:
                for record in records:
                    tasks.append(shelf.read(record))
                    self._outdated += _with_old_names(record, renamed) if renamed else ()
        return sorted(tasks, key=lambda task: task.id)

    @cached_property
    def _homes(self) -> dict[tuple[str, str], int]:
        return {(t.assignee, t.by): t.project for t in reversed(self.tasks) if t.assignee and t.project}

    def update_forms(self) -> None:
        """Changes that the user made to a form or its instructions stay, until the ontology changes."""
        for project in self._all:
            current = project.campaign and project.campaign.shows_the_same(self.campaign)
            if not current and (project.review or not self.review):
                settings: dict[str, Any] = _settings(self.campaign, project.by, project.review)
                self.client.call(self.client.sdk.projects.update, project.id, **settings)
        # The new form could not show an item under its old name.
        renamed = LabelHistory(self.campaign.ontology, self.campaign.retired).renamed
        for address in track(self._outdated, "Renaming items in finished work"):
            with suppress(Refusal):  # it has been submitted or deleted in the meantime
                result = self.client.send("GET", address).content["result"]
                rename_items(result, renamed)
                self.client.send("PATCH", address, {"result": result})
        self._outdated = []

    def _home(self, assignee: str, by: str) -> int:
        if (assignee, by) not in self._homes:
            title = f"{assignee}{' 审核' if self.review else ''} · {self.campaign.name}"
            if (first := next(iter(self._projects.values()), None)) and first.by != by:
                title = f"{title[: MAX_TITLE - 5]} · {'整段' if by == DIALOGUE else '窗口'}"
            title, taken = title[:MAX_TITLE].strip(), set(self._homes.values())
            # An interrupted push may have left the project made but empty.
            left = [
                p for p in self._projects.values() if (p.title, p.by) == (title, by) and p.id not in taken
            ]
            self._homes[assignee, by] = (left[0] if left else self._create(title, assignee, by)).id
        return self._homes[assignee, by]

    def _create(self, title: str, assignee: str, by: str) -> Project:
        if not self._all and not self._projects and not self.client.is_ours:
            log.warning(
                "%s was not started here, so mieds may not be keeping annotators to their own work. In plain "
                "Label Studio Community, every account can read, export and delete every project, and each "
                "pull leaves a copy of the text in the server's export folder.",
                self.client.url,
            )
        settings: dict[str, Any] = {
            "title": title,
            # Our own server takes from this opening who may enter.
            "description": f"仅供 {assignee} 使用。请点 Label All Tasks 开始。",
            "enable_empty_annotation": False,
            "show_collab_predictions": True,
            **_settings(self.campaign, by, self.review),
        }
        project = read_project(self.client, self.client.send("POST", "projects/", settings).content)
        self._projects[project.id] = project
        return project

    def add(self, assignee: str, tasks: Sequence[dict[str, Any]]) -> None:
        home = self._home(assignee, unit_of(tasks[0]["data"]))
        self._import(home, "import", _stamped(tasks, self.campaign), "task_count")
        self._counts[home] += len(tasks)
        if predicted := next((task for task in tasks if "predictions" in task), None):
            self.show_predictions(home, predicted["predictions"][0]["model_version"])

    def add_predictions(self, project: int, predictions: Sequence[dict[str, Any]]) -> None:
        self._import(project, "import/predictions", predictions, None)

    def _import(self, project: int, route: str, rows: Sequence[dict[str, Any]], counted: str | None) -> None:
        """Returns only when all is stored, since a hand-over goes on to delete the giver's tasks."""
        for start in range(0, len(rows), IMPORT_ROWS):
            batch = rows[start : start + IMPORT_ROWS]
            reply = self.client.send("POST", f"projects/{project}/{route}", batch, len(batch)).content
            # A server with a job queue answers first, and imports later.
            job, deadline = reply.get("import"), time.monotonic() + self.client.patience(5 * len(batch))
            while job and time.monotonic() < deadline:
                reply = self.client.send("GET", f"projects/{project}/imports/{job}/").content
                if reply.get("status") not in ("created", "in_progress"):
                    break
                time.sleep(0.5)
            if job and reply.get("status") != "completed":
                cause = "failed" if reply.get("status") == "failed" else "did not end in time (see --timeout)"
            elif counted and reply.get(counted, len(batch)) != len(batch):
                cause = f"stored {reply.get(counted) or 0:,} of {len(batch):,} tasks"
            else:
                continue
            raise MiedsError(
                f"{self.client.url}: the import into {self._projects[project].title} {cause}. Nothing was "
                "taken from anybody. Look at the server's log. Run the command again to finish."
            )

    def place(self, assignee: str, by: str) -> str | None:
        home = self._homes.get((assignee, by))
        return f"{self.client.url}/projects/{home}" if home else None

    def show_predictions(self, project: int, model_version: str) -> None:
        """Only predictions of the project's own model version fill its form."""
        if self._projects[project].model_version != model_version:
            self.client.call(self.client.sdk.projects.update, project, model_version=model_version)

    def remove(self, tasks: Sequence[Task]) -> None:
        """Delete tasks. The server itself spares any that somebody has answered in the meantime."""
        by_project = defaultdict(list)
        for task in tasks:
            by_project[task.project or 0].append(task.id)
            self._removed.add(task.id)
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
            self._counts[project] = self.client.call(self.client.sdk.projects.get, project).task_number

    def remove_doubles(self) -> int:
        """Undo an import that landed twice, as one does that the server finishes after a rerun began."""
        tasks = [task for task in self.tasks if task.id not in self._removed]
        for project in of_campaign(list_projects(self.client), self.campaign.name):
            if project.review == self.review and project.task_count != self._counts[project.id]:
                self._counts[project.id] = project.task_count
                tasks = [t for t in tasks if t.project != project.id] + fetch_tasks(self.client, project)
        first: dict[object, Task] = {}
        doubles = [
            task
            for task in sorted(tasks, key=lambda task: (task.untouched, task.id))
            if first.setdefault((task.assignee, task.window, task.cut), task) is not task and task.untouched
        ]
        self.remove(doubles)
        return len(doubles)
