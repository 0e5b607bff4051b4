"""Reading files of notes, with or without their dialogues. Both come out masked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mieds.core.errors import MiedsError
from mieds.core.json_values import is_json, read_document
from mieds.core.reading import open_text
from mieds.core.tables import is_binary_table, plain_name, read_rows
from mieds.dataset.clean.mask import mask_texts
from mieds.dataset.identity import identities
from mieds.dataset.readers.json_records import JsonShapes
from mieds.dataset.readers.records import DEFAULTS, FIELD_NAMES, Run
from mieds.dataset.segmenting import prepare_dialogues
from mieds.notes.drafts import DRAFT_NOTICE, Example, Note

MAX_SECTIONS = 100
ONLY_SECTION = "note"  # the name of the section in notes that have no headings

_NOTE_KEYS = ("notes", "note", "reports", "report", "summary", "病历", "报告")
_COLUMNS = {
    "id": FIELD_NAMES["id"],
    "section": ("section_header", "section", "heading", "章节", "栏目"),
    "note": ("section_text", *_NOTE_KEYS),
    "transcript": FIELD_NAMES["transcript"],
}


@dataclass(frozen=True)
class _Entry:
    line: int
    notes: list[dict[str, str]]
    dialogue: Mapping[str, Any]  # as `prepare_dialogues` takes it
    record: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Written:
    """A note to score, with what is known of the dialogue that it was written for."""

    id: str
    note: Note
    digest: str = ""
    seen: str = ""
    quotes: Sequence[str] = ()  # all that files of mieds 0.1 hold of the text


def read_written(path: str | Path) -> list[Written]:
    entries = _read_entries(Path(path))
    if several := next((name for name, entry in entries.items() if len(entry.notes) > 1), None):
        raise MiedsError(
            f"{path}: has several notes for {several}. Give the drafts first, then the references."
        )
    examples, written = _examples(entries, Path(path)), []
    digests = identities([example.dialogue for example in examples])
    for (name, entry), example, digest in zip(entries.items(), examples, digests, strict=True):
        ours = entry.record if entry.record.get("draft") == DRAFT_NOTICE else {}
        quotes = [q for section in ours.get("evidence", {}).values() for s in section for q in s["quotes"]]
        digest = digest if example.dialogue.utterances else ours.get("digest", "")
        written.append(Written(name, example.notes[0], digest, ours.get("seen", ""), quotes))
    return written


def read_examples(path: str | Path) -> list[Example]:
    """Dialogues with their notes: JSON with `messages` and `notes`, or a table with a row per section.

    A note that comes without its dialogue gets one with no utterances.
    """
    return _examples(_read_entries(Path(path)), Path(path))


def _examples(entries: Mapping[str, _Entry], path: Path) -> list[Example]:
    records = ((entry.line, {**entry.dialogue, "id": name}) for name, entry in entries.items())
    try:
        dialogues = prepare_dialogues(records, path)
    except MiedsError as error:
        hint = " Those options are only for `mieds segment`: here, change the file." * (
            " --" in error.message
        )
        raise MiedsError(f"{error.message}{hint}") from error
    return list(map(Example, dialogues, _masked(list(entries.values()))))


def _masked(entries: Sequence[_Entry]) -> list[tuple[Note, ...]]:
    """Each entry's notes, with one spelling for each section."""
    texts = iter(mask_texts([text for entry in entries for note in entry.notes for text in note.values()]))
    spellings: dict[str, str] = {}

    def tidy(note: Note) -> Note:
        return {
            spellings.setdefault(plain_name(name), name): next(texts).replace("\xa0", " ") for name in note
        }

    return [tuple(map(tidy, entry.notes)) for entry in entries]


def _read_entries(path: Path) -> dict[str, _Entry]:
    if not path.is_file():
        raise MiedsError(f"{path}: not a file. Give a JSON Lines, CSV or Excel file of notes.")
    entries = (
        _table_entries(path) if is_binary_table(path) or not _starts_as_json(path) else _json_entries(path)
    )
    sections = {section for entry in entries.values() for note in entry.notes for section in note}
    if not entries:
        raise MiedsError(f"{path}: holds no notes. Check that it is the right file.")
    if len(sections) > MAX_SECTIONS:
        raise MiedsError(
            f"{path}: has {len(sections):,} different section names, and the limit is {MAX_SECTIONS}. "
            "Check that headings and text have not changed places."
        )
    return entries


def _starts_as_json(path: Path) -> bool:
    with open_text(path) as file:
        return is_json(file.read(10_000))


def _notes_key(value: object) -> str | None:
    keys = {plain_name(key): key for key in value} if isinstance(value, dict) else {}
    return next((keys[name] for name in _NOTE_KEYS if name in keys), None)


def _json_records(path: Path) -> Iterator[tuple[int, Any]]:
    for line, value in read_document(path):
        if (
            isinstance(value, dict)
            and value
            and not _notes_key(value)
            and all(map(_notes_key, value.values()))
        ):
            yield from ((line, {"id": name, **record}) for name, record in value.items())
        else:
            yield line, value


def _json_entries(path: Path) -> dict[str, _Entry]:
    entries: dict[str, _Entry] = {}
    shapes = JsonShapes(Run(DEFAULTS))
    for line, value in _json_records(path):
        try:
            key = _notes_key(value)
            if not key or value[key] in (None, []):
                raise ValueError(
                    'this record has no note. Add "note": {section: text}, or "notes" for several'
                )
            name = shapes.id_of(value) or _unnamed(entries)
            if name in entries:
                raise ValueError(f"the id {name} is also on line {entries[name].line}. Keep one of them")
            notes = list(map(_json_note, value[key] if isinstance(value[key], list) else [value[key]]))
        except ValueError as error:
            raise MiedsError(f"{path}, line {line}: {error}.") from error
        entries[name] = _Entry(
            line, notes, value if "messages" in shapes.keys(value) else {"transcript": ""}, value
        )
    return entries


def _unnamed(earlier: Mapping[str, _Entry]) -> str:
    """The file's name may be a patient's, so it is no part of an id."""
    return f"note-{len(earlier) + 1}"


def _json_note(note: object) -> dict[str, str]:
    sections = {ONLY_SECTION: note} if isinstance(note, str) else note
    if not isinstance(sections, dict) or not all(isinstance(text, str | None) for text in sections.values()):
        raise ValueError("a note must be text, or an object that gives each section's text. Fix it there")
    return {name.strip(): (text or "").strip() for name, text in sections.items()}


def _table_entries(path: Path) -> dict[str, _Entry]:
    """Rows with one id are one dialogue. A section that comes again starts another note."""
    entries: dict[str, _Entry] = {}
    for line, row in read_rows(path, _COLUMNS, ["note"]):
        if blank := next((column for column in ("id", "section") if row.get(column) == ""), None):
            raise MiedsError(f"{path}, line {line}: the {blank} is empty. Fill it in.")
        name, transcript = row.get("id") or _unnamed(entries), row.get("transcript", "")
        entry = entries.setdefault(name, _Entry(line, [], {"transcript": transcript}))
        if transcript not in ("", entry.dialogue["transcript"]):
            raise MiedsError(
                f"{path}, line {line}: the id {name} has another dialogue on line {entry.line}. Change it."
            )
        section = row.get("section", ONLY_SECTION)
        note = next((note for note in entry.notes if plain_name(section) not in map(plain_name, note)), None)
        if note is None:
            entry.notes.append(note := {})
        note[section] = row["note"]
    return entries
