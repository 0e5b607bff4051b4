"""The tasks in Label Studio's export files: JSON, JSON_MIN, CSV, TSV, or a storage's file per annotation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from mieds.annotate.labelstudio.client import json_items
from mieds.annotate.labelstudio.dialogue_form import ITEM, STATUS
from mieds.annotate.labelstudio.forms import NOTHING, TAXONOMY
from mieds.annotate.labelstudio.tasks import Task, read_task
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.core.reading import open_text, read_json
from mieds.core.tables import is_binary_table, read_rows

_CONTROLS = (TAXONOMY, ITEM, STATUS)
_REQUIRED = ("dialogue", "annotator")
_NAMES = ("id", "window_id", "dialogue_id", "assignee")
_TIMES = ("created_at", "updated_at", "lead_time")
_JSON_CELLS = ("dialogue", "mieds", "disputes", *_CONTROLS)
_CHARACTERS_AT_ONCE = 1 << 18


def read_exports(paths: Sequence[Path]) -> list[Task]:
    """A task that stands in several exports counts once, with all that any of them holds."""
    files = [file for path in paths for file in (_exports_in(path) if path.is_dir() else [path])]
    found: dict[object, Task] = {}
    with collector_paused():
        for task in chain.from_iterable(map(_read_export, files)):
            identity = task.campaign, task.id, task.window, task.assignee, task.review, task.cut
            if other := found.get(identity):
                submissions = tuple(dict.fromkeys(other.submissions + task.submissions))
                has_draft, stamp = other.has_draft or task.has_draft, other.stamp or task.stamp
                task = replace(task, submissions=submissions, has_draft=has_draft, stamp=stamp)
            found[identity] = task
    return list(found.values())


def _exports_in(folder: Path) -> list[Path]:
    """A storage names each file by its annotation's number, in some versions with no suffix."""
    files = sorted(
        path
        for path in folder.iterdir()
        if path.is_file() and not path.name.startswith(".")
        if path.suffix.lower() in (".json", ".csv", ".tsv") or path.name.isdecimal()
    )
    if not files:
        raise MiedsError(f"{folder}: holds no .json, .csv or .tsv file. Name the exports themselves.")
    return files


def _read_export(path: Path) -> Iterator[Task]:
    start = ""
    if not is_binary_table(path):
        with open_text(path) as file:
            start = file.read(4096).lstrip()[:1] or " "
    if start in ("[", "{") or (start and path.suffix.lower() == ".json"):
        records = _listed(path) if start == "[" else [read_json(path)]
        rows: Iterable[tuple[str, Any]] = ((f"{path}, entry {n}", r) for n, r in enumerate(records, 1))
    else:
        rows = _table_rows(path)
    return (read_task(record, place) for place, record in map(_as_task, rows))


def _listed(path: Path) -> Iterator[Any]:
    try:
        with open_text(path) as file:
            yield from json_items(map(str.encode, iter(partial(file.read, _CHARACTERS_AT_ONCE), "")))
    except ValueError:
        read_json(path)  # this parser can name the line
        raise MiedsError(f"{path}: not valid JSON. Export the project again.") from None


def _table_rows(path: Path) -> Iterator[tuple[str, Any]]:
    columns = dict.fromkeys((*_REQUIRED, *_NAMES, *_TIMES, *_JSON_CELLS, "annotation_id", NOTHING), ())
    for line, cells in read_rows(path, columns, _REQUIRED):
        row: dict[str, Any] = {name: cell for name, cell in cells.items() if cell}
        for name in _JSON_CELLS:
            try:
                row[name] = orjson.loads(cells.get(name) or "null")
            except orjson.JSONDecodeError as error:
                raise MiedsError(
                    f"{path}, line {line}: the cell under {name} is not as Label Studio wrote it. "
                    "Export the project again, as JSON."
                ) from error
        yield f"{path}, line {line}", row


def _as_task(entry: tuple[str, Any]) -> tuple[str, Any]:
    """The other formats have an entry for each annotation. Each becomes a task as the JSON export has it."""
    place, row = entry
    if not isinstance(row, dict) or "data" in row:
        return entry
    if isinstance(row.get("task"), dict):
        return place, row["task"] | {"annotations": [row]}
    answered = any(row.get(name) for name in ("annotator", "annotation_id", *_CONTROLS, NOTHING))
    return place, {"id": row.get("id"), "data": row, "annotations": [_annotation(row)] if answered else []}


def _annotation(row: Mapping[str, Any]) -> dict[str, Any]:
    result = [
        {"from_name": control, "value": value}
        for control in _CONTROLS
        if (values := row.get(control))
        for value in (values if isinstance(values, list) else [values])
    ]
    if row.get(NOTHING):
        result.append({"from_name": NOTHING, "value": {"choices": [row[NOTHING]]}})
    times = {name: row.get(name) for name in _TIMES}
    return {"id": row.get("annotation_id"), "completed_by": row.get("annotator"), "result": result, **times}
