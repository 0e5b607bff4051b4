"""Reading a project's tasks: all through a snapshot, or only those that changed since a copy was kept."""

import io
import os
import secrets
import socket
import time
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import pyarrow as pa

from mieds.annotate.labelstudio.client import Client, Refusal
from mieds.annotate.labelstudio.tasks import Task, read_task, read_time
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.core.writing import atomic_file

COPIES = ".labelstudio"
# A smaller project's snapshot takes no longer than asking what has changed.
MIN_COPIED_TASKS = 300

_PAGE = 500
_ABANDONED = timedelta(hours=2)
# An answer's time is set a moment before others can see it.
_IN_FLIGHT = timedelta(seconds=2)
_TASK = ("id", "data", "meta", "predictions")
_ANSWER = (
    *("id", "result", "completed_by", "updated_by", "was_cancelled", "lead_time", "parent_prediction"),
    *("created_at", "updated_at", "draft_created_at"),
)


class Shelf(NamedTuple):
    """What reading needs to know of a project."""

    id: int
    title: str
    task_count: int
    created_at: str  # with `id`, tells it from a deleted project whose number it took

    @property
    def file_name(self) -> str:
        return f"{self.id}-{zlib.crc32(self.created_at.encode()):08x}.jsonl.zst"

    def read(self, record: Any) -> Task:
        return read_task(record, f"{self.title}, task {record.get('id')}", self.id)


def snapshot(client: Client, project: Shelf, whole: bool = False) -> "closing[Generator[Any, None, None]]":
    """All of a project's tasks: twice as fast as the plain export. `whole` adds predictions and drafts."""
    return closing(_snapshot(client, project, whole))


def _snapshot(client: Client, project: Shelf, whole: bool) -> Generator[Any, None, None]:
    exports, rows, met = client.sdk.projects.exports, project.task_count, 0
    title = f"mieds {_computer()} {os.getpid()} {secrets.token_hex(4)}"
    options = {name: {"only_id": not whole} for name in ("predictions", "drafts")}
    try:
        if not rows:
            return
        made = client.call(exports.create, project.id, rows=rows, title=title, serialization_options=options)
        # A server with a job queue builds it in the background.
        deadline = time.monotonic() + client.patience(5 * rows)
        while made.status in ("created", "in_progress") and time.monotonic() < deadline:
            time.sleep(0.5)
            made = client.call(exports.get, project.id, made.id)
        if made.status != "completed":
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


def _delete_snapshots(client: Client, project: Shelf, own: str = "") -> None:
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


def read_tasks(client: Client, project: Shelf, folder: Path | None = None) -> list[Task]:
    """A project's tasks. With a `folder`, a copy is kept there, and next time only changes are fetched."""
    with collector_paused():
        tasks = None
        if folder and project.task_count >= MIN_COPIED_TASKS and os.access(folder, os.W_OK):
            tasks = _through_copy(client, project, folder / COPIES / project.file_name)
        if tasks is None:
            with snapshot(client, project) as records:
                tasks = list(map(project.read, records))
    return sorted(tasks, key=lambda task: task.id)


def drop_copies(folder: Path, but: Iterable[Shelf]) -> None:
    """The text of a deleted project does not linger here."""
    wanted = {project.file_name for project in but}
    for path in (folder / COPIES).glob("*.jsonl.zst"):
        if path.name not in wanted:
            with suppress(OSError):
                path.unlink()


class _State(NamedTuple):
    tasks: int
    answers: int
    since: str  # whatever changes from now on gets a later time


class _OutOfStep(Exception):
    """There is no whole copy, or it and the changes do not add up to the project."""


def _through_copy(client: Client, project: Shelf, path: Path) -> list[Task] | None:
    try:
        state = _state(client, project)
    except (Refusal, KeyError, IndexError, TypeError, ValueError):
        return None  # a server that lists its tasks otherwise
    try:
        tasks = _keep(project, path, state.since, _updated(client, project, path, state))
    except _OutOfStep:
        pass
    else:
        _delete_snapshots(client, project)
        return tasks
    with snapshot(client, project) as records:
        return _keep(project, path, state.since, ((record, None) for record in records))


def _keep(project: Shelf, path: Path, since: str, records: Iterable[tuple[Any, bytes | None]]) -> list[Task]:
    """Read the records, each of which may come with its line, and make them the copy."""
    tasks = []
    path.parent.mkdir(0o700, exist_ok=True)
    with (
        atomic_file(path) as partial,
        partial.open("wb") as file,
        pa.CompressedOutputStream(file, "zstd") as copy,
    ):
        copy.write(orjson.dumps(since) + b"\n")
        for record, line in records:
            tasks.append(project.read(record))
            copy.write(line or _line(record))
    return tasks


def _line(record: Any) -> bytes:
    kept = {name: record.get(name) for name in _TASK}
    answers = [
        {name: a.get(name) for name in (*_ANSWER, "prediction")} for a in record.get("annotations") or ()
    ]
    return orjson.dumps(kept | {"annotations": answers}) + b"\n"


def _updated(client: Client, project: Shelf, path: Path, state: _State) -> Iterator[tuple[Any, bytes | None]]:
    """The copy's tasks, brought up to date. Making, editing or deleting an answer renews its task's time."""
    tasks = answers = 0
    try:
        with path.open("rb") as file, io.BufferedReader(pa.CompressedInputStream(file, "zstd")) as lines:
            later = _where("updated_at", "greater", "Datetime", orjson.loads(lines.readline()))
            # Beyond a quarter of the tasks, a snapshot is faster. The fields named hold for answers too.
            changed = _listed(client, project, later, (*_TASK, "annotations", *_ANSWER), state.tasks // 4)
            drafted = _listed(
                client, project, _where("draft_exists", "equal", "Boolean", True), ["id"], state.tasks
            )
            copied = ((orjson.loads(line), line) for line in lines)
            unchanged = ((record, line) for record, line in copied if record["id"] not in changed)
            for record, line in chain(unchanged, ((record, None) for record in changed.values())):
                if not line and any(_ANSWER - answer.keys() for answer in record["annotations"]):
                    raise _OutOfStep
                record["drafts"] = record["id"] in drafted
                tasks += 1
                answers += sum(not answer["was_cancelled"] for answer in record["annotations"])
                yield record, line
    except (Refusal, OSError, KeyError, TypeError, ValueError) as error:
        raise _OutOfStep from error
    # A deleted task shows only in the totals. People go on answering, so either count will do.
    if (tasks, answers) != state[:2] and (tasks, answers) != _state(client, project)[:2]:
        raise _OutOfStep


def _where(column: str, operator: str, kind: str, value: object) -> dict[str, Any]:
    condition = {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}
    return {"filters": {"conjunction": "and", "items": [condition]}, "ordering": ["tasks:id"]}


def _page(client: Client, project: Shelf, query: object, **options: Any) -> tuple[Any, str | None]:
    given = {"project": project.id, "query": orjson.dumps(query).decode(), "resolve_uri": False}
    return client.send("GET", "tasks/", rows=project.task_count, **given, **options)


def _listed(
    client: Client, project: Shelf, query: object, include: Sequence[str], most: int
) -> dict[int, Any]:
    found: dict[int, Any] = {}
    fields = {"include": ",".join(include), "fields": "all" if "annotations" in include else "task_only"}
    for page in count(1):
        reply, _ = _page(client, project, query, page=page, page_size=_PAGE, **fields)
        if reply["total"] > most:
            raise _OutOfStep
        found |= {record["id"]: record for record in reply["tasks"]}
        if len(found) >= reply["total"] or not reply["tasks"]:
            break
    return found


def _state(client: Client, project: Shelf) -> _State:
    newest_first = {"ordering": ["-tasks:updated_at"]}
    reply, date = _page(client, project, newest_first, include="id,updated_at", page_size=1)
    newest = datetime.fromisoformat(reply["tasks"][0]["updated_at"]).astimezone(UTC)
    since = min(newest, (parsedate_to_datetime(date) if date else newest) - _IN_FLIGHT)
    return _State(reply["total"], reply["total_annotations"], f"{since:%Y-%m-%dT%H:%M:%S.%f}Z")
