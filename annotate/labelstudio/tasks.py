"""Windows as Label Studio tasks, and the tasks that come back, from a server or in its export files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import isfinite, nan
from pathlib import Path
from typing import Any

import orjson

from mieds.annotate.labelstudio.forms import NOTHING, TAXONOMY, Answer, read_result, to_result
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.core.reading import open_text, read_json
from mieds.core.tables import is_binary_table, read_rows
from mieds.schemas.dialogue import CHINESE_SPEAKERS, PADDING, Label, Window, fingerprint

DEFAULT_SIZE = 5
MAX_SIZE = 10_000

_WINDOW_ID = re.compile(r"(.+)-(\d{1,9})", re.DOTALL)
_SPEAKERS = {name: speaker for speaker, chinese in CHINESE_SPEAKERS.items() for name in (speaker, chinese)}


@dataclass(frozen=True, slots=True)
class Submission:
    """One press of Submit or Skip."""

    id: str
    account: str
    answer: Answer
    skipped: bool
    seconds: float | None
    created_at: datetime | None
    updated_at: datetime | None
    suggestion_shown: bool | None  # None where the export's format does not say
    suggestion_changed: bool | None


@dataclass(frozen=True, slots=True)
class Task:
    id: int
    window: Window
    campaign: str | None  # this and `assignee` are None for a task that mieds did not make
    assignee: str | None
    shared: bool
    review: bool
    edited: bool  # its text is not the text that was pushed
    stamp: str
    submissions: tuple[Submission, ...]
    has_draft: bool
    model_versions: frozenset[str]
    project: int | None

    @property
    def finished(self) -> bool:
        return any(not submission.skipped for submission in self.submissions)

    @property
    def untouched(self) -> bool:
        return not self.submissions and not self.has_draft


def window_id(window: Window) -> str:
    return f"{window.dialogue_id}-{window.window_index:03d}"


def to_task(
    window: Window, campaign: str, assignee: str, shared: bool = False, review: bool = False
) -> dict[str, Any]:
    """A task to import. All that a pull needs stands in `data`, which every export format keeps."""
    turns = window.turns
    data = {
        "window_id": window_id(window),
        "dialogue": [{"author": CHINESE_SPEAKERS[speaker], "text": text} for speaker, text in turns],
        "assignee": assignee,
        "mieds": {
            "campaign": campaign,
            "size": len(window.speakers),
            "position": window.position,
            "digest": fingerprint(turns),
            "shared": shared,
            "review": review,
        },
    }
    return {"data": data}


def to_prediction(labels: Sequence[Label], version: str) -> dict[str, Any]:
    return {"model_version": version, "result": to_result(labels)}


def read_window(data: Mapping[str, Any]) -> Window:
    """The window that a task's `data` shows."""
    match = _WINDOW_ID.fullmatch(str(data["window_id"]))
    if not match:
        raise ValueError(f"window_id {data['window_id']!r} should be a dialogue's id, - and a number")
    turns = [turn for turn in data["dialogue"] if turn["author"] or turn["text"]]
    if unknown := [turn["author"] for turn in turns if turn["author"] not in _SPEAKERS]:
        raise ValueError(f"the speaker {unknown[0]!r} is neither 患者 nor 医生")
    if not turns or not all(isinstance(turn["text"], str) for turn in turns):
        raise ValueError("its dialogue has no text")
    size = min((data.get("mieds") or {}).get("size", DEFAULT_SIZE), MAX_SIZE)
    padding = (PADDING,) * (size - len(turns))
    speakers = padding + tuple([_SPEAKERS[turn["author"]] for turn in turns])
    texts, position = tuple([turn["text"] for turn in turns]), (data.get("mieds") or {}).get("position")
    return Window(match[1], int(match[2]), speakers, padding + texts, position=position and int(position))


def read_task(record: Any, place: str, project: int | None = None) -> Task:
    """A task in the shape of Label Studio's JSON export. `place` names it in an error."""
    try:
        data = record["data"]
        window, own = read_window(data), data.get("mieds") or {}
        predictions = [p for p in record.get("predictions") or () if isinstance(p, dict)]
        return Task(
            id=int(_plain_id(record.get("id")) or 0),
            window=window,
            campaign=str(own["campaign"]) if own else None,
            assignee=str(data["assignee"]) if data.get("assignee") else None,
            shared=bool(own.get("shared")),
            review=bool(own.get("review")),
            edited=bool(own) and own["digest"] != fingerprint(window.turns),
            stamp=str((record.get("meta") or {}).get("mieds", "")),
            submissions=tuple([read_submission(a, predictions) for a in record.get("annotations") or ()]),
            has_draft=bool(record.get("drafts")),
            model_versions=frozenset(str(p.get("model_version")) for p in predictions),
            project=project,
        )
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise MiedsError(
            f"{place}: not a mieds task ({cause}). Export a project made by `mieds export-labelstudio`, "
            "as JSON, and do not edit the file."
        ) from error


def read_submission(annotation: Mapping[str, Any], predictions: Sequence[Any] = ()) -> Submission:
    account = annotation.get("completed_by")
    if isinstance(account, dict):
        account = account.get("id") or account.get("email")
    answer = read_result(annotation.get("result"))
    # `prediction` is filled in whether or not the form showed it; only `parent_prediction` proves that.
    parent = annotation.get("parent_prediction")
    changed = None
    if parent is not None:
        shown = [p for p in (annotation.get("prediction"), *predictions) if p and p.get("id") == parent]
        if shown:
            changed = set(read_result(shown[0].get("result")).labels) != set(answer.labels)
        else:
            changed = {entry.get("origin") for entry in annotation.get("result") or ()} != {"prediction"}
    seconds = nan if annotation.get("lead_time") is None else float(annotation["lead_time"])
    return Submission(
        id=_plain_id(annotation.get("id")),
        account=_plain_id(account),
        answer=answer,
        skipped=bool(annotation.get("was_cancelled")),
        seconds=seconds if isfinite(seconds) else None,
        created_at=_time(annotation.get("created_at")),
        updated_at=_time(annotation.get("updated_at") or annotation.get("created_at")),
        suggestion_shown=parent is not None if "parent_prediction" in annotation else None,
        suggestion_changed=changed,
    )


def _plain_id(value: object) -> str:
    """pandas saves a column of ids with gaps as 2.0, 3.0."""
    return "" if value is None else str(value).removesuffix(".0")


def _time(text: str | None) -> datetime | None:
    if not text:
        return None
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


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
