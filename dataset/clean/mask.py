"""Replacing personal details with typed placeholders, and telling of those in a table or an id."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mieds.dataset.clean.names import (
    names_in,
    simplified,
)
from mieds.dataset.clean.patterns import matching
from mieds.dataset.clean.scanning import PLACEHOLDERS, Found, detect, merged, scan
from mieds.dataset.readers.records import Run, text_array
from mieds.dataset.turns import Turns, turns_shown
from mieds.schemas.table import MENTION, Table

_ENGLISH = re.compile(r"[^\u3400-\u9fff]*")
_WORDS = re.compile(r"[A-Za-z]{2}[,.]? [A-Za-z]")
_DIGEST = re.compile(r"[a-f\d-]{20,}", re.IGNORECASE)
_IN_LABEL = re.compile(
    r"(?<!\d)(?:1[3-9]\d{9}|[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dxX])(?!\d)|wxid_|\w@\w"
)
_ENGLISH_NAME = re.compile(
    r"(?!(?:Case|Patient|Dialog|Dialogue|Visit|Session)\b)[A-Z][a-z]+,?[ _][A-Z][a-z]+"
)
# Only labels that match can be personal.
_LABEL_HINT = r"[^ -~]|@|wxid|[a-z],?[ _][A-Z]|\d(?:[ ()-]{0,2}\d){9}"
_SENTENCE_REACH = 50


def mask_texts(texts: Sequence[str]) -> list[str]:
    """The texts with their personal details replaced. Pass many at once: each call has a fixed cost."""
    apart = Turns([""] * len(texts), np.arange(len(texts)), np.zeros(len(texts), bool), text_array(texts))
    edits = scan(apart, {})
    return [_masked(*edits[at]) if at in edits else text for at, text in enumerate(texts)]


def mask_turns(turns: Turns, run: Run) -> Turns:
    edits = scan(turns, turns.sources.names if turns.sources else {})
    for position, (text, details) in edits.items():
        for found in details:
            run.tally.masked[found.kind] += 1
            if run.examples.room(what := f"masked: {found.kind}"):
                run.examples.add(what, turns.id_at(position), text, _masked(text, details))
    return _edited(turns, edits)


def mask_table(table: Table, counts: Counter[str] | None = None) -> Table:
    """The table masked as `segment` masks, with its spans moved along. Each detail is added to `counts`."""
    turns, shown = turns_shown(table)
    if not (edits := scan(turns, _names_by_id(turns))):
        return table
    if counts is not None:
        counts.update(found.kind for _, details in edits.values() for found in details)
    ends = np.cumsum(np.append(0, pc.list_value_length(table.rows["utterances"]))).astype(np.int32)
    lists = table.rows["mentions"].combine_chunks()
    rows, fields = pc.list_parent_indices(lists).to_numpy(), pc.list_flatten(lists).flatten()
    utterance, start, end = (field.to_numpy().copy() for field in fields[:3])
    turn = shown[ends[rows + 1] - 1 - (table.rows["position"].to_numpy()[rows] - utterance)]
    for at in np.flatnonzero(np.isin(turn, list(edits))):
        start[at], end[at] = _moved(start[at], end[at], *edits[turn[at]])
    moved = pa.StructArray.from_arrays([utterance, start, end, *fields[3:]], fields=list(MENTION))
    offsets = np.searchsorted(rows, np.arange(len(table) + 1)).astype(np.int32)
    return table.with_columns(
        utterances=pa.ListArray.from_arrays(ends, _edited(turns, edits).texts.take(shown)),
        mentions=pa.ListArray.from_arrays(offsets, moved, mask=lists.is_null()),
    )


def _edited(turns: Turns, edits: Mapping[int, tuple[str, list[Found]]]) -> Turns:
    texts = [_masked(*edit) for edit in edits.values()]
    return turns.edited(np.array(list(edits)), text_array(texts)) if texts else turns


def _placeholders(text: str, details: list[Found]) -> list[str]:
    english = _ENGLISH.fullmatch(text) and _WORDS.search(text)
    return [f"[{found.kind.upper()}]" if english else PLACEHOLDERS[found.kind] for found in details]


def _masked(text: str, details: list[Found]) -> str:
    pieces: list[str] = []
    done = 0
    for found, placeholder in zip(details, _placeholders(text, details), strict=True):
        pieces += text[done : found.start], placeholder
        done = found.end
    return "".join(pieces) + text[done:]


def _moved(start: int, end: int, text: str, details: list[Found]) -> tuple[int, int]:
    """A span that reaches into a detail takes in its whole placeholder."""
    new_start, new_end, shift = start, end, 0
    for found, placeholder in zip(details, _placeholders(text, details), strict=True):
        opens = found.start + shift
        shift += len(placeholder) - (found.end - found.start)
        if found.start <= start:
            new_start = start + shift if found.end <= start else opens
        if found.start < end:
            new_end = max(end, found.end) + shift
    return new_start, new_end


def _names_by_id(turns: Turns) -> dict[int, list[str]]:
    """Ids that mieds 0.1 made hold their file's name, which is often the patient's."""
    return {number: named_in(name) for number, name in enumerate(turns.ids) if not name.isascii()}


@lru_cache(1024)
def named_in(label: str) -> list[str]:
    """The personal names in an id, a file's name or a speaker's."""
    return [] if label.isascii() else names_in(simplified(label))


def personal_labels(labels: Sequence[str]) -> dict[int, list[tuple[str, str]]]:
    """The kind and text of each detail in ids or keys, by position. An order's long number is none."""
    hinted = np.flatnonzero(matching(text_array(labels), _LABEL_HINT)).tolist()
    return {position: details for position in hinted if (details := _in_label(labels[position]))}


def _in_label(label: str) -> list[tuple[str, str]]:
    if _DIGEST.fullmatch(label):
        return []
    details = [("name", name) for name in named_in(label) or _ENGLISH_NAME.findall(label)]
    if _IN_LABEL.search(label) or not (label.isalnum() and label.isascii()):
        # An underscore parts a label's fields, except in a WeChat account.
        spans = merged(detect(label.replace("_", "，"))) + (merged(detect(label)) if "wxid_" in label else [])
        details += [(f.kind, label[f.start : f.end]) for f in spans if f.kind not in ("number", "card")]
    return list(dict.fromkeys(details))


def is_personal(label: str) -> bool:
    """Whether an id, a key or a file's name holds a name, a phone number or the like."""
    return bool(personal_labels([label]))


@dataclass(frozen=True)
class PersonalDetail:
    dialogue_id: str
    window_index: int  # the first window that shows it
    kind: str
    text: str
    sentence: str = ""  # the words around it, or the id that holds it
    in_id: bool = False


def find_personal_details(table: Table) -> list[PersonalDetail]:
    """What `segment` would mask, once for each utterance that holds it, and what the ids give away."""
    turns, shown = turns_shown(table)
    details = [
        PersonalDetail(turns.ids[number], 0, kind, text, turns.ids[number], in_id=True)
        for number, own in personal_labels(turns.ids).items()
        for kind, text in own
    ]
    edits = scan(turns, _names_by_id(turns))
    rows = pc.list_parent_indices(table.rows["utterances"].combine_chunks()).to_numpy()
    first_window = np.full(len(turns), np.iinfo(np.int32).max, np.int32)
    np.minimum.at(first_window, shown, table.rows["window_index"].to_numpy()[rows])
    for position, (text, own) in edits.items():
        place = turns.id_at(position), int(first_window[position])
        details += [PersonalDetail(*place, f.kind, text[f.start : f.end], _sentence(text, f)) for f in own]
    return details


def _sentence(text: str, found: Found) -> str:
    before = re.split(r"[。！？!?\n]", text[max(0, found.start - _SENTENCE_REACH) : found.start])[-1]
    after = re.split(r"(?<=[。！？!?\n])", text[found.end : found.end + _SENTENCE_REACH])[0]
    return (before + text[found.start : found.end] + after).strip()
