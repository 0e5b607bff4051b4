"""A server's projects: finding a campaign's, and reading all of their tasks or only the changed ones."""

import io
import os
import secrets
import socket
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from mieds.annotate.labelstudio.campaign import WINDOW, Campaign, newest, read_stamp
from mieds.annotate.labelstudio.client import Client, Refusal, Reply
from mieds.annotate.labelstudio.tasks import Task, read_task, read_time
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.core.writing import atomic_open

COPIES = ".labelstudio"
# A smaller project's snapshot takes no longer than asking what has changed.
MIN_COPIED_TASKS = 300

_ABANDONED = timedelta(hours=2)
# An answer's time is set a moment before others can see it.
_IN_FLIGHT = timedelta(seconds=2)
_PROJECT_FIELDS = "id,title,label_config,model_version,task_number,created_by,created_at"
_TASK_FIELDS = ("id", "data", "meta", "predictions")
_ANSWER_FIELDS = (
    *("id", "result", "completed_by", "updated_by", "was_cancelled", "lead_time", "parent_prediction"),
    *("created_at", "updated_at", "draft_created_at"),
)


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

    def read_task(self, record: Any) -> Task:
        return read_task(record, f"{self.title}, task {record.get('id')}", self.id)

    def copy_in(self, folder: Path) -> Path:
        """The time tells it from a deleted project whose number it took."""
        return folder / COPIES / f"{self.id}-{zlib.crc32(self.created_at.encode()):08x}.jsonl.zst"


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


def list_projects(client: Client, campaign: str | None = None) -> list[Project]:
    """Every project on the server, or of one campaign, oldest first."""
    records: dict[int, Any] = {}
    for page in count(1):
        # The SDK's pager takes a failure for the end, and its projects take a second to import.
        reply = client.send("GET", "projects/", page=page, page_size=100, include=_PROJECT_FIELDS).content
        if not isinstance(reply, dict) or not isinstance(reply.get("results"), list):
            raise MiedsError(f"{client.url}: does not answer as Label Studio does. Check --url.")
        records |= {record["id"]: record for record in reply["results"]}
        if not reply.get("next"):
            break
    projects = [read_project(client, records[number]) for number in sorted(records)]
    return [p for p in projects if campaign is None or (p.campaign and p.campaign.name == campaign)]


def find_campaign(client: Client, name: str | None, folder: Path = Path()) -> tuple[Campaign, list[Project]]:
    """The named campaign with its projects.

    Without a name it is the server's only one, unless `folder` holds tables: those are another project's.
    """
    found: dict[str, list[Project]] = {}
    for project in list_projects(client):
        if project.campaign:
            found.setdefault(project.campaign.name, []).append(project)
    if not found:
        raise MiedsError(
            f"{client.url}: holds no mieds campaign. `mieds export-labelstudio --by dialogue` starts "
            "one; `mieds pull-labelstudio --project ID` reads a project that was made otherwise."
        )
    if name is None and len(found) == 1 and not any(folder.glob("*.parquet")):
        name = next(iter(found))
    if name is None or name not in found:
        cause = f"{client.url}: has no campaign {name}" if name else "This folder has handed out no work"
        raise MiedsError(
            f"{cause}. To use another folder's, pass --campaign with one of: {', '.join(found)}."
        )
    forms = [project for project in found[name] if not project.review] or found[name]
    return newest(project.campaign for project in forms if project.campaign), found[name]


def fetch_tasks(client: Client, project: Project, folder: Path | None = None) -> list[Task]:
    """A project's tasks. With a `folder`, a copy is kept there, and next time only changes are fetched."""
    with collector_paused():
        tasks = None
        if folder and project.task_count >= MIN_COPIED_TASKS and os.access(folder, os.W_OK):
            tasks = _Copy(client, project, project.copy_in(folder)).tasks()
        if tasks is None:
            with closing(snapshot(client, project)) as records:
                tasks = list(map(project.read_task, records))
    return sorted(tasks, key=lambda task: task.id)


def drop_copies(folder: Path, but: Iterable[Project]) -> None:
    """The text of a deleted project does not linger here."""
    for path in set((folder / COPIES).glob("*.jsonl.zst")) - {project.copy_in(folder) for project in but}:
        with suppress(OSError):
            path.unlink()


def snapshot(client: Client, project: Project, whole: bool = False) -> Generator[Any, None, None]:
    """All of a project's tasks: twice as fast as the plain export. `whole` adds predictions and drafts."""
    exports, rows, met = client.sdk.projects.exports, project.task_count, 0
    title = f"mieds {_computer()} {os.getpid()} {secrets.token_hex(4)}"
    options = {name: {"only_id": not whole} for name in ("predictions", "drafts")}
    try:
        if not rows:
            return
        made = client.call(exports.create, project.id, rows=rows, title=title, serialization_options=options)
        if client.awaited(f"projects/{project.id}/exports/{made.id}", rows).get("status") != "completed":
            raise MiedsError(f"{client.url}: could not export {project.title}. Look at the server's log.")
        for record in client.download(exports.download, project.id, made.id, rows=rows):
            met += 1
            yield record
    finally:
        _delete_snapshots(client, project, title)
    if met != rows:
        raise MiedsError(
            f"{client.url}: {project.title} has {rows:,} tasks, but its export holds {met:,}. "
            "Wait until nobody is importing or deleting tasks, and run this again."
        )


def _computer() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


def _delete_snapshots(client: Client, project: Project, own: str = "") -> None:
    """Each is one more copy of patients' text. Those of runs that failed or were killed go too."""
    from psutil import pid_exists

    def abandoned(made: Any) -> bool:
        match str(made.get("title")).split():
            case ["mieds", computer, process, _] if process.isdecimal():
                ended = computer == _computer() and not pid_exists(int(process))
                now = datetime.now(UTC)
                return ended or now - (read_time(made.get("created_at")) or now) > _ABANDONED
            case words:
                return words == ["mieds"]

    with suppress(MiedsError):
        for made in client.send("GET", f"projects/{project.id}/exports/").content:
            if made.get("title") == own or abandoned(made):
                with suppress(Refusal):  # another run was faster
                    client.call(client.sdk.projects.exports.delete, project.id, made["id"])


def task_filter(operator: str, kind: str, **values: object) -> dict[str, Any]:
    """The filter for tasks whose columns all compare so with their values."""
    items = [
        {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}
        for column, value in values.items()
    ]
    return {"conjunction": "and", "items": items}


# A copy that is absent, damaged or out of step, or a server that lists its tasks otherwise.
_UNUSABLE = (Refusal, OSError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class _Copy:
    """A project's tasks in a file: a line with the time up to which it is current, then a line per task."""

    client: Client
    project: Project
    path: Path

    def tasks(self) -> list[Task] | None:
        """Bring it up to date. None if the server cannot say what has changed."""
        try:
            totals, since = self._state()
        except _UNUSABLE:
            return None
        # A failure to read the copy comes out as one to write it, which is under way then.
        with suppress(MiedsError, *_UNUSABLE):
            tasks = self._keep(since, self._updated(totals))
            _delete_snapshots(self.client, self.project)
            return tasks
        with closing(snapshot(self.client, self.project)) as records:
            return self._keep(since, ((record, _line(record)) for record in records))

    def _keep(self, since: str, records: Iterable[tuple[Any, bytes]]) -> list[Task]:
        tasks = []
        self.path.parent.mkdir(0o700, exist_ok=True)
        with atomic_open(self.path) as file, pa.CompressedOutputStream(file, "zstd") as copy:
            copy.write(orjson.dumps(since) + b"\n")
            for record, line in records:
                tasks.append(self.project.read_task(record))
                copy.write(line)
        return tasks

    def _updated(self, totals: tuple[int, int]) -> Iterator[tuple[Any, bytes]]:
        """Each task and its line. Making, editing or deleting an answer renews its task's time."""
        tasks = answers = 0
        with self.path.open("rb") as file, io.BufferedReader(pa.CompressedInputStream(file, "zstd")) as lines:
            later = task_filter("greater", "Datetime", updated_at=orjson.loads(lines.readline()))
            # Beyond a quarter of the tasks, a snapshot is faster. The fields named hold for answers too.
            changed = self._listed(later, (*_TASK_FIELDS, "annotations", *_ANSWER_FIELDS), totals[0] // 4)
            if any(_ANSWER_FIELDS - a.keys() for record in changed.values() for a in record["annotations"]):
                raise ValueError("answers are listed in part")
            drafted = self._listed(task_filter("equal", "Boolean", draft_exists=True), ["id"], totals[0])
            copied = ((orjson.loads(line), line) for line in lines)
            unchanged = ((record, line) for record, line in copied if record["id"] not in changed)
            for record, line in chain(unchanged, ((record, _line(record)) for record in changed.values())):
                record["drafts"] = record["id"] in drafted
                tasks += 1
                answers += sum(not answer["was_cancelled"] for answer in record["annotations"])
                yield record, line
        # A deleted task shows only in the totals. People go on answering, so either count will do.
        if (tasks, answers) != totals and (tasks, answers) != self._state()[0]:
            raise ValueError("the copy and the changes do not add up to the project")

    def _state(self) -> tuple[tuple[int, int], str]:
        """The numbers of tasks and answers, and a time that any further change will be later than."""
        reply, date = self._page({"ordering": ["-tasks:updated_at"]}, include="id,updated_at", page_size=1)
        latest = datetime.fromisoformat(reply["tasks"][0]["updated_at"]).astimezone(UTC)
        since = min(latest, (parsedate_to_datetime(date) if date else latest) - _IN_FLIGHT)
        return (reply["total"], reply["total_annotations"]), f"{since:%Y-%m-%dT%H:%M:%S.%f}Z"

    def _listed(self, filters: object, include: Sequence[str], most: int) -> dict[int, Any]:
        found: dict[int, Any] = {}
        query = {"filters": filters, "ordering": ["tasks:id"]}
        fields = {"include": ",".join(include), "fields": "all" if "annotations" in include else "task_only"}
        for page in count(1):
            reply = self._page(query, page=page, page_size=500, **fields).content
            if reply["total"] > most:
                raise ValueError("too much has changed")
            found |= {record["id"]: record for record in reply["tasks"]}
            if len(found) >= reply["total"] or not reply["tasks"]:
                break
        return found

    def _page(self, query: object, **options: Any) -> Reply:
        options |= {"project": self.project.id, "query": orjson.dumps(query).decode(), "resolve_uri": False}
        return self.client.send("GET", "tasks/", rows=self.project.task_count, **options)


def _line(record: Any) -> bytes:
    answers = [
        {name: answer.get(name) for name in (*_ANSWER_FIELDS, "prediction")}
        for answer in record.get("annotations") or ()
    ]
    return orjson.dumps({name: record.get(name) for name in _TASK_FIELDS} | {"annotations": answers}) + b"\n"
