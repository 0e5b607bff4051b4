"""The JSON format in which the MIE corpus was published."""

import gzip
import re
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any

from mieds.core.collector import collector_paused
from mieds.core.errors import MiedsError
from mieds.core.reading import read_json, read_start
from mieds.core.writing import to_json, write_bytes
from mieds.schemas.columns import Kind
from mieds.schemas.ontology import Ontology
from mieds.schemas.table import Table
from mieds.schemas.windows import CHINESE_SPEAKERS, PADDING, Label, Window, group_dialogues

_LABEL = re.compile(r"(.+?)[:：](.+)-状态[:：](.+)", re.DOTALL)
_EMPTY_OR_MIE = re.compile(rb'\Z|\[\s*\[\s*\{\s*"utterances"')
_SPEAKERS = {f"{name}{colon}": speaker for speaker, name in CHINESE_SPEAKERS.items() for colon in ":："}


def read_mie(path: Path, ontology: Ontology, drop_unknown: bool = False) -> Table:
    """One MIE-format file as a labelled table, with its text unchanged."""
    stem = path.name.removesuffix(".gz").rsplit(".", 1)[0]
    with collector_paused():
        dialogues = read_json(path)
        if not isinstance(dialogues, list) or not all(isinstance(windows, list) for windows in dialogues):
            raise MiedsError(
                f"{path}: not in the MIE format, a list of dialogues that are each a list of windows. "
                "For raw consultations, use `mieds segment`."
            )
        windows = []
        for position, records in enumerate(dialogues):
            for index, record in enumerate(records):
                try:
                    windows.append(_window(record, f"{stem}-{position}", index))
                except ValueError as error:
                    raise MiedsError(f"{path}, dialogue {position}, window {index}: {error}.") from error
    counts = Counter(label for window in windows for label in window.labels or ())
    dropped = {label: count for label, count in counts.items() if label not in ontology.label_index}
    if dropped and not drop_unknown:
        raise MiedsError(
            f"{path}: labels outside the ontology {ontology.name}, {sum(dropped.values()):,} in all: "
            f"{ontology.describe_problems(dropped)}. "
            "Name the right one with --ontology, or pass --drop-unknown."
        )
    if dropped:
        windows = [w._replace(labels=tuple(x for x in w.labels or () if x not in dropped)) for w in windows]
    options = {
        "source": path.name,
        "dropped_labels": {str(label): count for label, count in dropped.items()},
        "empty_dialogues": sum(not records for records in dialogues),
    }
    decision = ["imported"] * len(windows)
    return Table.from_windows(Kind.LABELLED, windows, ontology, {"import-mie": options}, decision=decision)


def _window(record: Any, dialogue_id: str, index: int) -> Window:
    for key in ("utterances", "label"):
        values = record.get(key) if isinstance(record, dict) else None
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            raise ValueError(f'"{key}" must be a list of strings')
    lines = record["utterances"]
    if not any(lines):
        raise ValueError("the window has no utterance")
    try:
        speakers = tuple([_SPEAKERS[line[:3]] if line else PADDING for line in lines])
    except KeyError as error:
        raise ValueError(f"an utterance starts with {error}, not with 患者: or 医生:") from error
    labels = tuple(map(_label, record["label"]))
    return Window(dialogue_id, index, speakers, tuple([line[3:] for line in lines]), labels)


@lru_cache(4096)
def _label(text: str) -> Label:
    if match := _LABEL.fullmatch(text):
        return Label(*map(str.strip, match.groups()))
    raise ValueError(f"the label {text!r} should read like 症状:心慌-状态:阳性")


def write_mie(table: Table, path: Path) -> None:
    """Write the labelled windows. The format cannot say "not labelled", so other windows are left out."""
    if path.is_file() and not _EMPTY_OR_MIE.match(read_start(path, 200)):
        raise MiedsError(
            f"{path}: already holds something else, which would be lost. Choose another with -o."
        )
    dialogues = [list(map(_record, group)) for group in group_dialogues(table.labelled().windows).values()]
    data = to_json(dialogues, indent=True)
    write_bytes(path, gzip.compress(data, 6, mtime=0) if path.suffix == ".gz" else data)


def _record(window: Window) -> dict[str, list[str]]:
    turns = zip(window.speakers, window.utterances, strict=True)
    return {
        "utterances": [f"{CHINESE_SPEAKERS[speaker]}:{text}" if speaker else "" for speaker, text in turns],
        "label": [f"{category}:{item}-状态:{status}" for category, item, status in window.labels or ()],
    }
