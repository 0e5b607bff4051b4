"""The files that Label Studio exports: JSON, JSON_MIN, CSV and TSV."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import orjson

from mieds.annotate.labelstudio.results import NOTHING, TAXONOMY
from mieds.annotate.labelstudio.tasks import Task, read_task
from mieds.core.collector import collector_paused
from mieds.core.errors import MiedsError
from mieds.core.reading import open_text, read_json
from mieds.core.tabular import is_binary_table, read_rows

_REQUIRED = ("window_id", "dialogue", "annotator")
_OPTIONAL = ("id", "assignee", "mieds", "annotation_id", "created_at", "updated_at", "lead_time")
_JSON_CELLS = ("dialogue", "mieds", TAXONOMY)


def read_export(path: Path) -> list[Task]:
    with collector_paused():
        rows = _json_rows(path) if _is_json(path) else _table_rows(path)
        return [read_task(record, place) for place, record in _whole_tasks(rows)]


def _is_json(path: Path) -> bool:
    if is_binary_table(path):
        return False
    with open_text(path) as file:
        return file.read(4096).lstrip().startswith(("[", "{")) or path.suffix.lower() == ".json"


def _json_rows(path: Path) -> Iterator[tuple[str, Any]]:
    records = read_json(path)
    for position, record in enumerate(records if isinstance(records, list) else [records], 1):
        yield f"{path}, entry {position}", record


def _table_rows(path: Path) -> Iterator[tuple[str, Any]]:
    columns = dict.fromkeys((*_REQUIRED, *_OPTIONAL, TAXONOMY, NOTHING), ())
    for line, cells in read_rows(path, columns, _REQUIRED):
        row: dict[str, Any] = {name: cell or None for name, cell in cells.items()}
        for name in _JSON_CELLS:
            try:
                row[name] = orjson.loads(cells.get(name) or "null")
            except orjson.JSONDecodeError as error:
                raise MiedsError(
                    f"{path}, line {line}: the cell under {name} is not as Label Studio wrote it. "
                    "Export the project again, as JSON."
                ) from error
        yield f"{path}, line {line}", row


def _whole_tasks(rows: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Gather the flat formats' rows, one per annotation, into tasks shaped like those of the JSON export."""
    tasks: dict[object, tuple[str, Any]] = {}
    for position, (place, row) in enumerate(rows):
        if not isinstance(row, dict) or "data" in row:
            tasks[position] = place, row
            continue
        identity = repr([row.get(name) for name in ("id", "window_id", "assignee", "dialogue")])
        _, task = tasks.setdefault(identity, (place, {"id": row.get("id"), "data": row, "annotations": []}))
        if any(row.get(name) for name in ("annotator", "annotation_id", TAXONOMY, NOTHING)):
            task["annotations"].append(_annotation(row))
    return list(tasks.values())


def _annotation(row: Mapping[str, Any]) -> dict[str, Any]:
    values = row.get(TAXONOMY) or []
    result = [{"from_name": TAXONOMY, "value": v} for v in (values if isinstance(values, list) else [values])]
    if row.get(NOTHING):
        result.append({"from_name": NOTHING, "value": {"choices": [row[NOTHING]]}})
    times = {name: row.get(name) for name in ("created_at", "updated_at", "lead_time")}
    return {"id": row.get("annotation_id"), "completed_by": row.get("annotator"), "result": result, **times}
