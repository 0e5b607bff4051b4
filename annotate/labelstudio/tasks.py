"""Windows and whole dialogues as Label Studio tasks, and the tasks that come back."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from math import isfinite, nan
from typing import Any, NamedTuple

import orjson

from mieds.annotate.labelstudio.campaign import DIALOGUE, WINDOW, LabelHistory, Renamed
from mieds.annotate.labelstudio.dialogue_form import read_dialogue, read_mentions, task_data
from mieds.annotate.labelstudio.forms import Answer, entries, read_paragraphs, read_result, to_paragraphs
from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import PADDING, Dialogue, Window, fingerprint, rebuild_dialogue

DEFAULT_SIZE = 5
MAX_SIZE = 10_000

_WINDOW_ID = re.compile(r"(.+)-(\d{1,9})", re.DOTALL)

Key = tuple[str, int]  # a window's, as `Window.key`


class Cut(NamedTuple):
    """How a dialogue that is one task falls into its table's windows."""

    size: int
    indexes: tuple[int, ...]
    ends: tuple[int, ...]  # the position of each window's newest utterance

    def windows(self, whole: Window) -> list[Window]:
        speakers, texts = ((PADDING,) * (self.size - 1) + side for side in (whole.speakers, whole.utterances))
        shown = [slice(end, end + self.size) for end in self.ends]
        return [
            Window(whole.dialogue_id, index, speakers[part], texts[part], position=part.start)
            for index, part in zip(self.indexes, shown, strict=True)
        ]


def as_one(windows: Sequence[Window]) -> tuple[Window, Cut]:
    """A dialogue's windows as a single one that shows all of it, so that it is assigned like any other."""
    dialogue, ends = rebuild_dialogue(windows)
    size = max(len(window.speakers) for window in windows)
    return _whole(dialogue), Cut(size, tuple(window.window_index for window in windows), tuple(ends))


def _whole(dialogue: Dialogue) -> Window:
    speakers, texts = zip(*dialogue.utterances, strict=True)
    return Window(dialogue.id, 0, speakers, texts, position=len(texts) - 1)


class Submission(NamedTuple):
    """One press of Submit or Skip."""

    id: str
    account: str
    result: bytes  # as JSON, which takes least room; `Task.answer` reads it
    skipped: bool
    seconds: float | None
    created_at: datetime | None
    updated_at: datetime | None
    edited_by_another: bool
    suggestion_shown: bool | None  # None where the export's format does not say
    suggestion_changed: bool | None


class Task(NamedTuple):
    id: int
    window: Window  # with `cut`, the whole dialogue
    cut: Cut | None
    origin: str  # tells its dialogue from others that have had the same id; empty in older tasks
    campaign: str  # this and `assignee` are empty for a task that mieds did not make
    assignee: str
    shared: bool
    review: bool
    disputes: bytes  # what a reviewer of a dialogue was shown, as JSON
    edited: bool  # its text is not the text that was pushed
    stamp: str
    submissions: tuple[Submission, ...]
    has_draft: bool
    model_versions: frozenset[str]
    project: int  # 0 in a file

    @property
    def by(self) -> str:
        return DIALOGUE if self.cut else WINDOW

    @property
    def dialogue(self) -> Dialogue:
        return Dialogue(self.window.dialogue_id, self.window.turns)

    @property
    def windows(self) -> list[Window]:
        return self.cut.windows(self.window) if self.cut else [self.window]

    @property
    def finished(self) -> bool:
        return any(not submission.skipped for submission in self.submissions)

    @property
    def untouched(self) -> bool:
        return not self.submissions and not self.has_draft

    def answer(self, submission: Submission, history: LabelHistory) -> Answer:
        """What was submitted, under the items' present names, with anything that makes it invalid."""
        if self.cut:
            shown = orjson.loads(self.disputes) if self.disputes else None
            answer = read_mentions(orjson.loads(submission.result), self.dialogue, history.widest, shown)
        else:
            answer = read_ticked(submission.result)
        labels, mentions = history.current(answer.labels), answer.mentions
        edited = "the task's text was edited in Label Studio" if self.edited else None
        problem = edited or answer.problem or history.problem_with(labels)
        return Answer(labels, problem, mentions and history.current_mentions(mentions))

    def renamed(self, dialogue_id: str) -> "Task":
        return self._replace(window=self.window._replace(dialogue_id=dialogue_id))


@lru_cache(maxsize=256)
def read_ticked(result: bytes) -> Answer:
    """Neighbouring windows often have the same answer."""
    return read_result(orjson.loads(result))


def same_turns(one: Window, other: Window) -> bool:
    """Whether they show exactly the same, however far they are padded."""
    return one[2:4] == other[2:4] or one.turns == other.turns


def window_id(window: Window) -> str:
    return f"{window.dialogue_id}-{window.window_index:03d}"


def unit_of(data: Mapping[str, Any]) -> str:
    return DIALOGUE if (data.get("mieds") or {}).get("ends") else WINDOW


def to_task(
    window: Window,
    campaign: str,
    assignee: str,
    shared: bool = False,
    review: bool = False,
    *,
    origin: str = "",
    cut: Cut | None = None,
    progress: tuple[int, int] | None = None,
) -> dict[str, Any]:
    """A task to import. All that a pull needs stands in `data`, which every export format keeps."""
    turns = window.turns
    if cut:
        shown, shape = task_data(Dialogue(window.dialogue_id, turns), progress), cut._asdict()
    else:
        shown = {"window_id": window_id(window), "dialogue": to_paragraphs(turns)}
        shape = {"size": len(window.speakers), "position": window.position}
    own = {"campaign": campaign, **shape, "digest": fingerprint(turns), "origin": origin}
    return {"data": shown | {"assignee": assignee, "mieds": own | {"shared": shared, "review": review}}}


@lru_cache(maxsize=1 << 14, typed=True)
def _one_copy(value: Any) -> Any:
    """Tasks repeat their speakers and answers, and a campaign's are all in memory at once."""
    return value


def read_window(data: Mapping[str, Any]) -> Window:
    """The window that a task's `data` shows."""
    if unit_of(data) == DIALOGUE:
        return _whole(read_dialogue(data))
    match = _WINDOW_ID.fullmatch(str(data["window_id"]))
    if not match:
        raise ValueError(f"window_id {data['window_id']!r} should be a dialogue's id, - and a number")
    (speakers, texts), own = read_paragraphs(data["dialogue"]), data.get("mieds") or {}
    padding = [PADDING] * (min(own.get("size", DEFAULT_SIZE), MAX_SIZE) - len(texts))
    shown = _one_copy((*padding, *speakers)), (*padding, *map(sys.intern, texts))
    position = own.get("position")
    return Window(sys.intern(match[1]), int(match[2]), *shown, position=position and int(position))


def _read_cut(own: Mapping[str, Any], whole: Window) -> Cut:
    """Text that was edited may have lost utterances."""
    pairs = [(int(index), int(end)) for index, end in zip(own["indexes"], own["ends"], strict=True)]
    ends = tuple(min(max(end, 0), len(whole.speakers) - 1) for _, end in pairs)
    return Cut(min(max(int(own["size"]), 1), MAX_SIZE), tuple(index for index, _ in pairs), ends)


def read_task(record: Any, place: str, project: int = 0) -> Task:
    """A task in the shape of Label Studio's JSON export. `place` names it in an error."""
    try:
        data = record["data"]
        window, own = read_window(data), data.get("mieds") or {}
        cut = _read_cut(own, window) if own.get("ends") else None
        predictions = [p for p in record.get("predictions") or () if isinstance(p, dict)]
        disputes = {"disputes": data.get("disputes"), "runs": own.get("runs")}
        return Task(
            id=int(_plain_id(record.get("id")) or 0),
            window=window,
            cut=cut,
            origin=sys.intern(str(own.get("origin", ""))),
            campaign=sys.intern(str(own["campaign"])) if own else "",
            assignee=sys.intern(str(data.get("assignee") or "")),
            shared=bool(own.get("shared")),
            review=bool(own.get("review")),
            disputes=orjson.dumps(disputes) if data.get("disputes") else b"",
            edited=bool(own) and own["digest"] != fingerprint(_turns(window)),
            stamp=str((record.get("meta") or {}).get("mieds", "")),
            submissions=tuple(
                [read_submission(each, predictions) for each in record.get("annotations") or ()]
            ),
            has_draft=bool(record.get("drafts")),
            model_versions=_one_copy(frozenset([str(p.get("model_version")) for p in predictions])),
            project=project,
        )
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise MiedsError(
            f"{place}: not a mieds task ({cause}). Export a project made by `mieds export-labelstudio`, "
            "as JSON, and do not edit the file."
        ) from error


def _turns(window: Window) -> Iterator[tuple[str, str]]:
    """As `Window.turns`, at a quarter of its cost."""
    padding = window.speakers.count(PADDING)
    return zip(window.speakers[padding:], window.utterances[padding:], strict=True)


def read_submission(annotation: Mapping[str, Any], predictions: Sequence[Any] = ()) -> Submission:
    account, editor = _account(annotation.get("completed_by")), _account(annotation.get("updated_by"))
    # Only a mark needs its id. Without theirs, equal answers to windows are equal bytes.
    result = [
        {"from_name": e.get("from_name"), "value": e["value"], "id": "start" in e["value"] and e.get("id")}
        for e in entries(annotation.get("result"))
    ]
    shown, changed = _suggestion(annotation, predictions)
    seconds = nan if annotation.get("lead_time") is None else float(annotation["lead_time"])
    return Submission(
        id=_plain_id(annotation.get("id")),
        account=sys.intern(account),
        result=_one_copy(bytes(memoryview(orjson.dumps(result)))),  # orjson's own bytes keep spare room
        skipped=bool(annotation.get("was_cancelled")),
        seconds=seconds if isfinite(seconds) else None,
        created_at=read_time(annotation.get("created_at")),
        updated_at=read_time(annotation.get("updated_at") or annotation.get("created_at")),
        edited_by_another=editor not in ("", account),
        suggestion_shown=shown,
        suggestion_changed=changed,
    )


def _suggestion(annotation: Mapping[str, Any], predictions: Sequence[Any]) -> tuple[bool | None, bool | None]:
    """Whether the form was prefilled, and whether the answer differs from that."""
    if "parent_prediction" not in annotation:
        return None, None
    # `prediction` is filled in whether or not the form showed it.
    known = [p for p in (annotation.get("prediction"), *predictions) if p]
    origins = {entry.get("origin") for entry in entries(annotation.get("result"))}
    if (parent := annotation["parent_prediction"]) is not None:
        shown = [p for p in known if p.get("id") == parent]
    else:
        # A draft that is resumed forgets its prediction.
        begun = read_time(annotation.get("draft_created_at"))
        shown = [p for p in known if begun and (read_time(p.get("created_at")) or begun) < begun]
        if not shown and not origins & {"prediction", "prediction-changed"}:
            return False, None
    if not shown:
        return True, origins != {"prediction"}
    return True, all(_choices(p.get("result")) != _choices(annotation.get("result")) for p in shown)


def _choices(result: object) -> set[str]:
    """All that a result of either form says, whatever its order and ids."""
    return {
        repr((value.get("start"), value.get("end"), choice))
        for value in (entry["value"] for entry in entries(result))
        for kind in ("taxonomy", "labels")
        if isinstance(value.get(kind), list)
        for choice in value[kind]
    }


def rename_items(result: object, renamed: Renamed) -> bool:
    """Give a result's items their new names, in place. Returns whether it held any."""
    found = False
    for value in (entry["value"] for entry in entries(result)):
        paths = value.get("taxonomy")
        if not isinstance(paths, list) or not all(isinstance(path, list) for path in paths):
            continue
        old = [tuple(map(str, path)) for path in paths]
        if (new := [(*renamed.get(path[:2], path[:2]), *path[2:]) for path in old]) != old:
            found, value["taxonomy"] = True, list(map(list, dict.fromkeys(new)))
    return found


def _account(value: object) -> str:
    return _plain_id(value.get("id") or value.get("email") if isinstance(value, dict) else value)


def _plain_id(value: object) -> str:
    """pandas saves a column of ids with gaps as 2.0, 3.0."""
    return "" if value is None else str(value).removesuffix(".0")


def read_time(text: str | None) -> datetime | None:
    if not text:
        return None
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
