"""The two places that hold a campaign's tasks: projects on a server, or files to upload by hand."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from mieds.annotate.labelstudio.campaign import DIALOGUE, UNITS, Campaign, Renamed, newest, read_stamp
from mieds.annotate.labelstudio.client import Client, Refusal, connect
from mieds.annotate.labelstudio.dialogue_form import dialogue_settings
from mieds.annotate.labelstudio.forms import project_settings
from mieds.annotate.labelstudio.gathering import read_exports
from mieds.annotate.labelstudio.projects import (
    Project,
    fetch_tasks,
    list_projects,
    read_project,
    snapshot,
    task_filter,
)
from mieds.annotate.labelstudio.tasks import Key, Task, rename_items, unit_of
from mieds.annotate.server.launcher.names import OWNER, email_of
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.core.reading import read_text
from mieds.core.writing import write_bytes, write_json

IMPORT_ROWS = 10_000
MAX_TITLE = 50
FORM_FILE = "form.xml"
# Older ones lay the dialogue out otherwise, and the oldest show no stored predictions.
OLDEST_SERVER = (1, 14)

Place = Path | Client  # a folder of files, or a server


class Destination(ABC):
    """A campaign's tasks of one kind, for annotators or for review, and of either unit."""

    campaign: Campaign  # may be revised until `tasks` is first read
    forms: list[Campaign]  # as the annotators' forms have it, oldest first
    review: bool
    can_change = False  # whether tasks can be refreshed or removed; files may have been uploaded

    @cached_property
    @abstractmethod
    def tasks(self) -> list[Task]:
        """Those that earlier pushes left."""

    @abstractmethod
    def update_forms(self) -> None: ...

    @abstractmethod
    def add(self, assignee: str, tasks: Sequence[dict[str, Any]]) -> None:
        """The tasks are of one unit."""

    @abstractmethod
    def address(self, assignee: str, by: str) -> str | None:
        """Where the person finds their tasks."""

    def form_file(self, by: str) -> Path | None:
        return None

    def refresh(self, tasks: Sequence[Task], predictions: Mapping[Key, dict[str, Any]], version: str) -> None:
        """Fill the forms of waiting tasks from this model version."""
        return

    def remove(self, tasks: Sequence[Task]) -> None:
        return

    def remove_doubles(self) -> int:
        return 0

    def _continued(self, campaign: Campaign) -> Campaign:
        """The campaign as its forms have it, with every label that any of them offered.

        Neither a table's ontology nor a folder that missed a revision changes what annotators see.
        """
        if not self.forms:
            return campaign
        latest = newest(self.forms)
        if len(latest.outgrown) >= len(campaign.outgrown):
            rules = latest.rules or campaign.rules
            campaign = replace(latest, options=campaign.options, by=campaign.by, rules=rules)
        offered = [label for form in self.forms for label in (*form.retired, *form.ontology.labels)]
        return replace(campaign, retired=(*campaign.retired, *offered)).with_ontology(campaign.ontology)

    def _settings(self, by: str, review: bool) -> dict[str, Any]:
        make = dialogue_settings if by == DIALOGUE else project_settings
        return make(replace(self.campaign, by=by), review)

    def _stamped(self, tasks: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """With the stamp on one task, a JSON export can be pulled anywhere, whatever the ontology."""
        return [tasks[0] | {"meta": {"mieds": self.campaign.stamp}}, *tasks[1:]]


def reach(
    files: str | Path | None, url: str | None, token: str | None, timeout: float
) -> AbstractContextManager[Place]:
    return nullcontext(Path(files)) if files else connect(url, token, timeout)


def open_destination(place: Place, campaign: Campaign, review: bool = False) -> Destination:
    if isinstance(place, Path):
        return TaskFiles(place, campaign, review)
    return ServerProjects(place, campaign, review)


def campaign_of_files(folder: Path) -> str | None:
    form = folder / FORM_FILE
    campaign = read_stamp(read_text(form), str(form)) if form.is_file() else None
    return campaign.name if campaign else None


class TaskFiles(Destination):
    """A folder with a form, guidelines and a file of tasks per person. A later push adds further files."""

    def __init__(self, folder: Path, campaign: Campaign, review: bool) -> None:
        if folder.is_file():
            raise MiedsError(f"{folder}: a file, where a folder is needed. Choose another with -o.")
        self.folder, self.review, self.forms = folder, review, []
        self._written: dict[tuple[str, str], str] = {}
        self._kind = "review-" if review else ""
        self._prefixes: dict[str, str] = {}  # of each unit's files; the second unit to come is named
        for prefix in (self._kind, *(f"{self._kind}{by}-" for by in UNITS)):
            if (path := folder / f"{prefix}{FORM_FILE}").exists():
                form = read_stamp(read_text(path), str(path))
                if form is None or form.name != campaign.name:
                    whose = f"belongs to the campaign {form.name}" if form else "was not written by mieds"
                    raise MiedsError(f"{path}: {whose}. Choose another folder with -o.")
                self._prefixes[form.by] = prefix
                self.forms.append(form)
        self.campaign = campaign if review else self._continued(campaign)

    @cached_property
    def tasks(self) -> list[Task]:
        prefixes = {self._kind, *self._prefixes.values()}
        paths = [path for prefix in prefixes for path in self.folder.glob(f"{prefix}tasks-*.json")]
        return read_exports(sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path)))

    def update_forms(self) -> None:
        for by, prefix in self._prefixes.items():
            settings = self._settings(by, self.review)
            write_bytes(self.form_file(by), settings["label_config"].encode())
            page = '<meta charset="utf-8">\n' + settings["expert_instruction"]
            write_bytes(self.folder / f"{prefix}guidelines.html", page.encode())

    def add(self, assignee: str, tasks: Sequence[dict[str, Any]]) -> None:
        if (by := unit_of(tasks[0]["data"])) not in self._prefixes:
            self._prefixes[by] = f"{self._kind}{by}-" if self._prefixes else self._kind
            self.update_forms()
        stem = f"{self._prefixes[by]}tasks-{assignee}"
        paths = (self.folder / (f"{stem} ({n}).json" if n > 1 else f"{stem}.json") for n in count(1))
        path = next(path for path in paths if not path.exists())
        write_json(path, self._stamped(tasks), indent=False)
        self._written[assignee, by] = str(path)

    def address(self, assignee: str, by: str) -> str | None:
        return self._written.get((assignee, by))

    def form_file(self, by: str) -> Path:
        return self.folder / f"{self._prefixes.get(by, self._kind)}{FORM_FILE}"


class ServerProjects(Destination):
    """One project per person and unit, since the free edition has no other way to assign work."""

    can_change = True

    def __init__(self, client: Client, campaign: Campaign, review: bool) -> None:
        self.client, self.review = client, review
        self._all = list_projects(client, campaign.name)
        self._check_version()
        self.forms = [project.campaign for project in self._all if project.campaign and not project.review]
        self.campaign = self._continued(campaign)
        self._projects = {project.id: project for project in self._all if project.review == review}
        self._counts = {project.id: project.task_count for project in self._all}  # as they should now be
        self._removed: set[int] = set()
        self._outdated: list[str] = []  # the addresses of answers and drafts with an item's old name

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
        renamed, tasks = self.campaign.history().renamed, []
        for project in track(self._projects.values(), "Reading projects"):
            with closing(snapshot(self.client, project, whole=True)) as records:
                for record in records:
                    tasks.append(project.read_task(record))
                    self._outdated += _with_old_names(record, renamed) if renamed else ()
        return sorted(tasks, key=lambda task: task.id)

    @cached_property
    def _homes(self) -> dict[tuple[str, str], int]:
        return {(task.assignee, task.by): task.project for task in reversed(self.tasks) if task.assignee}

    def update_forms(self) -> None:
        """Changes that the user made to a form or its instructions stay, until the ontology changes."""
        for project in self._all:
            current = project.campaign and project.campaign.shows_the_same(self.campaign)
            if not current and (project.review or not self.review):
                self.client.update_project(project.id, **self._settings(project.by, project.review))
        # The new form could not show an item under its old name.
        renamed = self.campaign.history().renamed
        for address in track(self._outdated, "Renaming items in finished work"):
            with suppress(Refusal):  # it has been submitted or deleted in the meantime
                result = self.client.send("GET", address).content["result"]
                rename_items(result, renamed)
                self.client.send("PATCH", address, {"result": result})
        self._outdated = []

    def add(self, assignee: str, tasks: Sequence[dict[str, Any]]) -> None:
        if (home := (assignee, unit_of(tasks[0]["data"]))) not in self._homes:
            self._homes[home] = self._new_home(*home).id
        project = self._homes[home]
        self._import(project, "import", self._stamped(tasks))
        self._counts[project] = self._counts.get(project, 0) + len(tasks)
        if predicted := next((task for task in tasks if "predictions" in task), None):
            self._fill_from(project, predicted["predictions"][0]["model_version"])

    def _new_home(self, assignee: str, by: str) -> Project:
        title = f"{assignee}{' 审核' if self.review else ''} · {self.campaign.name}"
        if (first := next(iter(self._projects.values()), None)) and first.by != by:
            title = f"{title[: MAX_TITLE - 5]} · {'整段' if by == DIALOGUE else '窗口'}"
        title = title[:MAX_TITLE].strip()
        for project in self._projects.values():
            if (project.title, project.by) == (title, by) and project.id not in self._homes.values():
                return project  # an interrupted push made it, and left it empty
        self._warn_of_access(assignee)
        settings = self._settings(by, self.review) | {
            "title": title,
            "description": f"{OWNER.format(assignee)}。请点 Label All Tasks 开始。",
            "enable_empty_annotation": False,
            "show_collab_predictions": True,
        }
        project = read_project(self.client, self.client.send("POST", "projects/", settings).content)
        self._projects[project.id] = project
        return project

    def _warn_of_access(self, assignee: str) -> None:
        local = self.client.local
        if local and email_of(assignee) not in map(email_of, local.accounts):
            log.warning(
                '%s cannot log in yet: `mieds serve-labelstudio --annotators "%s"` makes the account. '
                "If the name is mistyped, delete its project and run this again with the right one.",
                *(assignee, assignee),
            )
        elif not local and not self._all and not self._projects:
            log.warning(
                "%s was not started here, so mieds may not be keeping annotators to their own work. In plain "
                "Label Studio Community, every account can read, export and delete every project, and each "
                "pull leaves a copy of the text in the server's export folder.",
                self.client.url,
            )

    def _import(self, project: int, route: str, rows: Sequence[dict[str, Any]]) -> None:
        """Returns only when all is stored, since a hand-over goes on to delete the giver's tasks."""
        for batch in _batches(rows):
            reply = self.client.send("POST", f"projects/{project}/{route}", batch, len(batch)).content
            if job := reply.get("import"):
                reply = self.client.awaited(f"projects/{project}/imports/{job}/", len(batch))
            if job and reply.get("status") != "completed":
                cause = "failed" if reply.get("status") == "failed" else "did not end in time (see --timeout)"
            elif route == "import" and (stored := reply.get("task_count", len(batch))) != len(batch):
                cause = f"stored {stored or 0:,} of {len(batch):,} tasks"
            else:
                continue
            raise MiedsError(
                f"{self.client.url}: the import into {self._projects[project].title} {cause}. Nothing was "
                "taken from anybody. Look at the server's log. Run the command again to finish."
            )

    def address(self, assignee: str, by: str) -> str | None:
        home = self._homes.get((assignee, by))
        return f"{self.client.url}/projects/{home}" if home else None

    def refresh(self, tasks: Sequence[Task], predictions: Mapping[Key, dict[str, Any]], version: str) -> None:
        """Earlier predictions stay: finished annotations point to the ones that they were shown."""
        for project, own in _by_project(tasks):
            lacking = [t for t in own if version not in t.model_versions and t.window.key in predictions]
            rows = [{"task": task.id, **predictions[task.window.key]} for task in lacking]
            self._import(project, "import/predictions", rows)
            self._fill_from(project, version)

    def _fill_from(self, project: int, version: str) -> None:
        """Only predictions of the project's own model version fill its form."""
        if self._projects[project].model_version != version:
            self.client.update_project(project, model_version=version)

    def remove_doubles(self) -> int:
        """Undo an import that landed twice, as one does that the server finishes after a rerun began."""
        left = [task for task in self.tasks if task.id not in self._removed]
        for project in list_projects(self.client, self.campaign.name):
            if project.review == self.review and project.task_count != self._counts.get(project.id, 0):
                self._counts[project.id] = project.task_count
                left = [t for t in left if t.project != project.id] + fetch_tasks(self.client, project)
        first: dict[object, Task] = {}
        doubles = [
            task
            for task in sorted(left, key=lambda task: (task.untouched, task.id))
            if first.setdefault((task.assignee, task.window, task.cut), task) is not task and task.untouched
        ]
        self.remove(doubles)
        return len(doubles)

    def remove(self, tasks: Sequence[Task]) -> None:
        """The server itself spares any that somebody has answered in the meantime."""
        client = self.client
        self._removed.update(task.id for task in tasks)
        unanswered = task_filter("equal", "Number", total_annotations=0, cancelled_annotations=0)
        for project, own in _by_project(tasks):
            for ids in _batches([task.id for task in own]):
                chosen = {"selected_items": {"all": False, "included": ids}, "filters": unanswered}
                client.call(
                    client.sdk.actions.create, id="delete_tasks", project=project, rows=len(ids), **chosen
                )
            self._counts[project] = client.call(client.sdk.projects.get, project).task_number


def _batches(rows: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (rows[start : start + IMPORT_ROWS] for start in range(0, len(rows), IMPORT_ROWS))


def _by_project(tasks: Iterable[Task]) -> Iterable[tuple[int, list[Task]]]:
    groups = defaultdict(list)
    for task in tasks:
        groups[task.project].append(task)
    return groups.items()


def _with_old_names(record: Any, renamed: Renamed) -> Iterator[str]:
    """The addresses of a task's answers and drafts, if an item in them has been renamed."""
    for kind in "annotations", "drafts":
        # All of them, oldest first, so that the last answer stays the last.
        work = sorted(record.get(kind) or (), key=lambda each: each.get("updated_at") or "")
        if any(rename_items(each.get("result"), renamed) for each in work):
            yield from (f"{kind}/{each['id']}/" for each in work)
