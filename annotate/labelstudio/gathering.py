"""A campaign's tasks, from the server or from export files, and whose account gave each answer."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from mieds.annotate.labelstudio.campaign import (
    ANNOTATIONS_FILE,
    WINDOWS_FILE,
    Campaign,
    LabelHistory,
    campaign_name,
    former_names,
    given_ontology,
    load_campaign,
    newest,
    pulled_campaign,
    read_stamp,
    remembered,
)
from mieds.annotate.labelstudio.client import Client, connect
from mieds.annotate.labelstudio.dialogue_form import ITEM, STATUS
from mieds.annotate.labelstudio.forms import NOTHING, TAXONOMY
from mieds.annotate.labelstudio.matching import with_own_ids
from mieds.annotate.labelstudio.projects import drop_copies, fetch_tasks, find_campaign, list_projects
from mieds.annotate.labelstudio.tasks import Task, read_task
from mieds.annotate.server.launcher.names import email_of
from mieds.core.errors import MiedsError
from mieds.core.json_values import read_document
from mieds.core.progress import collector_paused, track
from mieds.core.reading import open_text
from mieds.core.tables import is_binary_table, read_rows
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import is_table

Exports = Sequence[str | Path] | str | Path

# The columns of the flat exports: JSON_MIN, CSV and TSV.
_CONTROLS = (TAXONOMY, ITEM, STATUS)
_TIMES = ("created_at", "updated_at", "lead_time")
_JSON_CELLS = ("dialogue", "mieds", "disputes", *_CONTROLS)
_PLAIN_CELLS = ("annotator", "annotation_id", "id", "window_id", "dialogue_id", "assignee", NOTHING, *_TIMES)


class Attribution:
    """Whose answer it is. `emails` maps accounts to addresses, and is empty for export files.

    An account is the person whose address it has, or else the one in whose project it answered most.
    `leads` made the projects and may enter anybody's answers, so their accounts prove nothing.
    """

    def __init__(self, tasks: Sequence[Task], emails: Mapping[str, str], leads: Collection[str]) -> None:
        self.emails, self._leads = emails, leads
        used: dict[str, Counter[str]] = defaultdict(Counter)
        for task in tasks:
            for submission in task.submissions:
                used[task.assignee][submission.account] += 1
        used.pop("", None)
        people = sorted({task.assignee for task in tasks} - {""})
        named = {
            account: name
            for account, email in emails.items()
            for name in people
            if account not in leads and _has_address(name, email)
        }
        self._usual = {
            name: max(free, key=lambda a: (a in named, a not in leads, accounts[a]))
            for name, accounts in used.items()
            if (free := [account for account in accounts if named.get(account, name) == name])
        }
        claims = Counter(self._usual.values())
        self._known = {
            a: name for name, a in self._usual.items() if claims[a] == 1 and a not in leads
        } | named

    def annotator(self, task: Task, account: str) -> str:
        if self._usual.get(task.assignee) == account:
            return task.assignee
        if account in self._known:
            return self._known[account]
        on_behalf = account in self._leads or not self.emails
        if task.assignee and on_behalf and all(s.account == account for s in task.submissions):
            return task.assignee
        return self.emails.get(account) or (f"user-{account or 0}" if "@" not in account else account)


def _has_address(name: str, email: str) -> bool:
    return name.casefold() in (email.casefold(), email.casefold().split("@")[0]) or email == email_of(name)


@dataclass(frozen=True)
class Gathered:
    name: str | None  # the campaign's; None for tasks that mieds did not make
    campaign: Campaign | None  # None also where the files do not describe it
    tasks: list[Task]
    attribution: Attribution
    history: LabelHistory  # the labels to accept


def export_paths(exports: Exports) -> list[Path]:
    return [Path(exports)] if isinstance(exports, str | Path) else list(map(Path, exports))


def gather(
    exports: Exports,
    folder: Path,
    name: str | None,
    server: tuple[str | None, str | None, float],
    project_ids: Sequence[int] = (),
    ontology: str | Path | None = None,
    table: Path | None = None,
) -> Gathered:
    """The tasks in `exports` or, without any, on the `server`: its address, token and timeout.

    There the campaign is the named one, else the folder's, else the one that was pulled into `table` before.
    """
    own, table = load_campaign(folder), table or folder / ANNOTATIONS_FILE
    if paths := export_paths(exports):
        tasks, source = read_exports(paths), ", ".join(map(str, paths))
        wanted = name, pulled_campaign(table), *former_names(folder)
        name, attribution = _one_campaign(tasks, source), Attribution(tasks, {}, ())
        if own and name and name not in (own.name, *wanted) and not remembered(folder, name):
            raise MiedsError(
                f"{source}: tasks of the campaign {name}, but this folder's is {own.name}. "
                f"If it is the right export, pass --campaign {name}."
            )
        stamped = (read_stamp(task.stamp, source) for task in reversed(tasks) if task.stamp)
        known = [campaign for campaign in (own, *stamped) if campaign and campaign.name == name]
        campaign = newest(known) if known else None
    else:
        with connect(*server) as client:
            name = campaign_name(folder, name) or pulled_campaign(table)
            campaign, tasks, attribution = _from_server(client, name, project_ids, folder, own)
        name = _one_campaign(tasks, client.url) or (campaign.name if campaign else None)
    if campaign:
        history = (campaign.with_ontology(given_ontology(ontology)) if ontology else campaign).history()
    else:
        given = ontology or next(filter(is_table, (table, folder / WINDOWS_FILE)), None)
        history = LabelHistory(given_ontology(given) if given else load_ontology())
    return Gathered(name, campaign, with_own_ids(tasks, folder), attribution, history)


def _from_server(
    client: Client, name: str | None, project_ids: Sequence[int], folder: Path, own: Campaign | None
) -> tuple[Campaign | None, list[Task], Attribution]:
    """A campaign's projects or, if given, the projects with these ids."""
    campaign: Campaign | None
    if project_ids:
        projects = [project for project in list_projects(client) if project.id in project_ids]
        if absent := set(project_ids) - {project.id for project in projects}:
            raise MiedsError(f"{client.url}: has no project {min(absent)}. Its number is in its address.")
        campaign = next((project.campaign for project in projects if project.campaign), None)
    else:
        campaign, projects = find_campaign(client, name, folder)
    home = None
    if own and campaign and own.name == campaign.name:
        home, campaign = folder, replace(campaign, options=own.options)
        if not project_ids:
            drop_copies(folder, but=projects)
    tasks = [task for project in track(projects, "Pulling") for task in fetch_tasks(client, project, home)]
    emails = {str(user.id): user.email for user in client.call(client.sdk.users.list)}
    return campaign, tasks, Attribution(tasks, emails, {project.creator for project in projects})


def _one_campaign(tasks: Sequence[Task], source: str) -> str | None:
    names = sorted({task.campaign for task in tasks if task.campaign})
    if len(names) > 1:
        raise MiedsError(
            f"{source}: tasks of several campaigns ({', '.join(names)}). Pull each to its own table with -o."
        )
    return names[0] if names else None


def read_exports(paths: Sequence[Path]) -> list[Task]:
    """A task that stands in several exports counts once, with all that any of them holds."""
    files = [file for path in paths for file in (_exports_in(path) if path.is_dir() else [path])]
    found: dict[object, Task] = {}
    with collector_paused():
        for task in chain.from_iterable(map(_read_export, files)):
            identity = task.campaign, task.id, task.window, task.assignee, task.review, task.cut
            if (other := found.setdefault(identity, task)) is not task:
                found[identity] = task._replace(
                    submissions=tuple(dict.fromkeys(other.submissions + task.submissions)),
                    has_draft=other.has_draft or task.has_draft,
                    stamp=other.stamp or task.stamp,
                )
    return list(found.values())


def _exports_in(folder: Path) -> list[Path]:
    """A storage names each file by its annotation's number, in some versions with no suffix."""
    files = sorted(
        path
        for path in folder.glob("[!.]*")
        if path.is_file() and (path.suffix.lower() in (".json", ".csv", ".tsv") or path.name.isdecimal())
    )
    if not files:
        raise MiedsError(f"{folder}: holds no .json, .csv or .tsv file. Name the exports themselves.")
    return files


def _read_export(path: Path) -> Iterator[Task]:
    start = ""
    if not is_binary_table(path):
        with open_text(path) as file:
            start = file.read(4096).lstrip()[:1]
    if start in ("[", "{") or (start and path.suffix.lower() == ".json"):
        for number, (_, row) in enumerate(read_document(path), 1):
            yield read_task(_as_task(row), f"{path}, entry {number}")
        return
    columns = dict.fromkeys((*_JSON_CELLS, *_PLAIN_CELLS), ())
    for line, cells in read_rows(path, columns, required=("dialogue", "annotator")):
        place, row = f"{path}, line {line}", {name: cell for name, cell in cells.items() if cell}
        for name in row.keys() & _JSON_CELLS:
            try:
                row[name] = orjson.loads(row[name])
            except orjson.JSONDecodeError as error:
                raise MiedsError(
                    f"{place}: the cell under {name} is not as Label Studio wrote it. "
                    "Export the project again, as JSON."
                ) from error
        yield read_task(_as_task(row), place)


def _as_task(row: Any) -> Any:
    """The other formats have an entry for each annotation. Each becomes a task as the JSON export has it."""
    if not isinstance(row, dict) or "data" in row:
        return row
    if isinstance(row.get("task"), dict):  # a storage's
        return row["task"] | {"annotations": [row]}
    result = [
        {"from_name": control, "value": value}
        for control in _CONTROLS
        if (values := row.get(control))
        for value in (values if isinstance(values, list) else [values])
    ]
    if row.get(NOTHING):
        result.append({"from_name": NOTHING, "value": {"choices": [row[NOTHING]]}})
    answer = {"id": row.get("annotation_id"), "completed_by": row.get("annotator"), "result": result}
    answers = [answer | {name: row.get(name) for name in _TIMES}] if any(answer.values()) else []
    return {"id": row.get("id"), "data": row, "annotations": answers}
