"""Labels as the `result` of a Label Studio annotation or prediction, and back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mieds.schemas.windows import Label

TAXONOMY = "labels"
NOTHING = "no_labels"


def to_result(labels: Iterable[Label]) -> list[dict[str, Any]]:
    """What the form submits with these labels ticked; with none, "nothing here"."""
    if paths := [list(label) for label in labels]:
        return [
            {"from_name": TAXONOMY, "to_name": "dialogue", "type": "taxonomy", "value": {"taxonomy": paths}}
        ]
    return [{"from_name": NOTHING, "to_name": "dialogue", "type": "choices", "value": {"choices": ["none"]}}]


@dataclass(frozen=True, slots=True)
class Answer:
    """What was ticked, not yet checked against an ontology."""

    labels: tuple[Label, ...]
    problem: str | None = None


def read_result(result: object) -> Answer:
    paths: list[Any] = []
    nothing = False
    for entry in result if isinstance(result, list) else ():
        value = entry.get("value") if isinstance(entry, dict) else None
        if not isinstance(value, dict):
            continue
        if entry.get("from_name") == TAXONOMY and isinstance(value.get("taxonomy"), list):
            paths += value["taxonomy"]
        elif entry.get("from_name") == NOTHING:
            nothing = nothing or bool(value.get("choices"))
        elif "taxonomy" in value:
            return Answer((), f"labels under {entry.get('from_name')!r}, where the form has {TAXONOMY!r}")
    labels = tuple(dict.fromkeys(Label(*path) for path in paths if _is_whole(path)))
    if broken := [path for path in paths if not _is_whole(path)]:
        shown = "/".join(map(str, broken[0])) if isinstance(broken[0], list) else broken[0]
        return Answer(labels, f"{shown} is not a category, an item and a status")
    if labels and nothing:
        return Answer(labels, 'both labels and "nothing here" are ticked')
    return Answer(labels, None if labels or nothing else 'neither a label nor "nothing here" is ticked')


def _is_whole(path: object) -> bool:
    return isinstance(path, list) and len(path) == 3 and all(isinstance(part, str) for part in path)
