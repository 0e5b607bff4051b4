"""Parsing JSON of any size, and finding dialogues in it under the keys and in the shapes that people use."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import orjson

from mieds.core.errors import MiedsError
from mieds.core.reading import BLOCK_CHARACTERS, open_text
from mieds.core.tables import plain_name
from mieds.dataset.readers.records import Record, Run
from mieds.dataset.readers.transcript import break_lines, split_transcript
from mieds.schemas.dialogue import PATIENT

MAX_VALUE_CHARACTERS = 200_000_000

# Unlike orjson, this takes the NaN, raw tabs and half emoji that exports hold.
_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_BETWEEN = re.compile(r"[\s,]*")
_TOO_DEEP = "nested about 1,000 levels deep or more. Check that it is the right file"
# The parser reads ahead by at most this much before it finds that the text is cut short.
_READ_AHEAD = 16

BROKEN = object()


def parse_json(text: str) -> Any:
    """Raises ValueError with the cause and the way out."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            return _LENIENT.decode(text)
        except json.JSONDecodeError as error:
            raise ValueError(_invalid(error)) from error
        except RecursionError as error:
            raise ValueError(_TOO_DEEP) from error


def _invalid(error: json.JSONDecodeError) -> str:
    near = error.doc[max(0, error.pos - 20) : error.pos + 10].strip()
    return f"not valid JSON ({error.msg.removesuffix(' at')}, near {near!r}). Fix it there"


def parse_lines(blocks: Iterable[tuple[int, str]], path: Path, run: Run) -> Iterator[tuple[int, Any]]:
    """Each line's number and value, or `BROKEN` for a line that was set aside."""
    for first, block in blocks:
        for line, text in enumerate(block.rstrip().split("\n"), first):
            if text and not text.isspace():
                try:
                    yield line, parse_json(text.strip("\ufeff,"))
                except ValueError as error:
                    run.reject(path, line, str(error), text)
                    yield line, BROKEN


def read_document(path: Path) -> Iterator[tuple[int, Any]]:
    """Each element of a top-level list, or each top-level object, with the line on which it starts."""
    with open_text(path) as file:
        cursor = _Cursor(file, path)
        in_list = False
        while next_character := cursor.peek():
            if next_character == "[]"[in_list]:
                in_list = not in_list
                cursor.advance(cursor.at + 1)
            else:
                yield cursor.line, cursor.value()
        if in_list:
            raise MiedsError(
                f"{path}, line {cursor.line}: the JSON ends before its closing ]. Copy it again."
            )


class _Cursor:
    def __init__(self, file: TextIO, path: Path) -> None:
        self.file, self.path, self.text, self.at, self.line = file, path, "", 0, 1

    def advance(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _read_on(self) -> bool:
        held = len(self.text) - self.at
        if held >= MAX_VALUE_CHARACTERS:
            raise MiedsError(
                f"{self.path}, line {self.line}: one JSON value of over {MAX_VALUE_CHARACTERS:,} characters. "
                "Save the dialogues as a plain list, or one to a line."
            )
        if more := self.file.read(min(max(BLOCK_CHARACTERS, 3 * held), MAX_VALUE_CHARACTERS - held)):
            self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)

    def peek(self) -> str:
        while True:
            if gap := _BETWEEN.match(self.text, self.at):
                self.advance(gap.end())
            if self.at < len(self.text) or not self._read_on():
                return self.text[self.at : self.at + 1]

    def value(self) -> Any:
        while True:
            try:
                value, end = _LENIENT.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self.text) - _READ_AHEAD
                if not (cut_short and self._read_on()):
                    self.advance(error.pos)
                    raise MiedsError(f"{self.path}, line {self.line}: {_invalid(error)}.") from error
            except (RecursionError, ValueError) as error:
                cause = (
                    _TOO_DEEP if isinstance(error, RecursionError) else "a number too long to read. Quote it"
                )
                raise MiedsError(f"{self.path}, line {self.line}: {cause}.") from error
            else:
                self.advance(end)
                return value


MAX_WRAPPERS = 4
SPAN_KEYS = ("mentions", "ner", "BIO_label", "entities", "spans")  # under which a message keeps its labels

_FIELDS = ("id", "speaker", "text", "order", "messages", "opening")
_PARTS = ('[{"', "[ {", "[\n")
_REMEMBERED_SHAPES = 10_000


class JsonShapes:
    """Reads records from parsed JSON. Each method raises ValueError for a record that is broken."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._names = {field: list(map(plain_name, run.options.names_of(field))) for field in _FIELDS}
        self._shapes: dict[tuple[str, ...], dict[str, str]] = {}

    def keys(self, value: dict[str, Any]) -> dict[str, str]:
        """The key under which an object keeps each field that it has."""
        shape = tuple(value)
        if (keys := self._shapes.get(shape)) is None:
            plain = {plain_name(key): key for key in shape}
            found = {f: [plain[name] for name in names if name in plain] for f, names in self._names.items()}
            keys = {field: names[0] for field, names in found.items() if names}
            if "speaker" not in keys and "type" in value:
                keys["speaker"] = "type"  # Chunyu's API: p or d
            if len(self._shapes) < _REMEMBERED_SHAPES:
                self._shapes[shape] = keys
        return keys

    def is_message(self, value: Any) -> bool:
        if isinstance(value, str):
            return "\n" not in value.strip()
        if isinstance(value, list):
            name = value[0] if len(value) == 2 else None
            return (
                isinstance(name, str) and not {":", "："} & set(name) and bool(self.run.speakers.role(name))
            )
        if not isinstance(value, dict):
            return False
        keys = self.keys(value)
        if "speaker" in keys and keys.get("messages") == keys.get("text"):
            content = value.get(keys.get("text", ""))
            if isinstance(content, list) and any(self._has_own_speaker(part) for part in content[:1]):
                return False
            return keys["speaker"] != "type" or bool(self.run.speakers.role(str(value["type"])))
        return "messages" not in keys and self._keyed_by_speaker(value)

    def _has_own_speaker(self, part: Any) -> bool:
        return isinstance(part, dict) and self.keys(part).get("speaker", "type") != "type"

    def _keyed_by_speaker(self, value: dict[str, Any]) -> bool:
        return bool(value) and all(self.run.speakers.role(k) and isinstance(v, str) for k, v in value.items())

    def dialogues(
        self, value: Any, name: str | None = None, depth: int = 0
    ) -> Iterator[tuple[str | None, Any]]:
        """The dialogues inside wrappers such as `{"data": [...]}` or `{id: dialogue}`, with their keys."""
        inner = value
        if isinstance(value, dict) and (key := self.keys(value).get("messages")):
            inner = value[key]
        nested = depth < MAX_WRAPPERS
        if nested and isinstance(inner, list) and inner and self._holds_dialogue(inner[0]):
            for element in inner:
                yield from self.dialogues(element, None, depth + 1)
        elif nested and isinstance(inner, dict) and (held := self._held(inner)):
            for key, element in held:
                yield from self.dialogues(element, None if key in ("data", "result") else key, depth + 1)
        else:
            yield name, value

    def _held(self, wrapper: dict[str, Any]) -> list[tuple[str, Any]]:
        held = [(key, value) for key, value in wrapper.items() if self._holds_dialogue(value, MAX_WRAPPERS)]
        # Where the keys are ids, every entry is meant as a dialogue, broken or not.
        return list(wrapper.items()) if len(held) > 1 and 2 * len(held) >= len(wrapper) else held

    def _holds_dialogue(self, value: Any, depth: int = 2) -> bool:
        if not depth or self.is_message(value):
            return False
        if isinstance(value, dict):
            keys = self.keys(value)
            if "messages" in keys:
                return keys["messages"] != keys.get("text") or not isinstance(value[keys["messages"]], str)
            return any(self._holds_dialogue(inner, depth - 1) for inner in value.values())
        if not isinstance(value, list) or not value:
            return False
        if isinstance(value[0], str):
            return self.run.speakers.starts_message(value[0].replace("：", ":").partition(":")[0][:30])
        return self.is_message(value[0]) or self._holds_dialogue(value[0], depth - 1)

    def record(self, value: Any, line: int, name: str | None = None) -> Record:
        head = value if isinstance(value, dict) else {}
        keys = self.keys(head)
        messages = head[keys["messages"]] if "messages" in keys else value
        if isinstance(head.get("problem"), dict):
            head = head["problem"]
            keys = self.keys(head)
        speakers, texts, orders = self.messages(messages)
        opening = head[keys["opening"]] if "opening" in keys else None
        if isinstance(opening, str) and opening.strip() and not any(opening.strip() in t for t in texts[:3]):
            speakers, texts, orders = [PATIENT, *speakers], [opening, *texts], orders and ["", *orders]
        return Record(self.id_of(head) or name, line, speakers, texts, orders)

    def id_of(self, value: dict[str, Any]) -> str | None:
        found = value.get(self.keys(value).get("id", ""))
        if isinstance(found, float) and abs(found) >= 1e15:
            raise ValueError(f"the id {found} is too long for a number. Put it in quotes")
        return None if found is None else _scalar(found, "id").strip()

    def messages(self, messages: Any) -> tuple[list[str], list[str], list[str]]:
        """Speakers, texts and, if the messages have them, times or sequence numbers."""
        if isinstance(messages, str):
            if not messages.startswith(_PARTS):
                return (*split_transcript(break_lines(messages), self.run), [])
            messages = parse_json(messages)
        if not isinstance(messages, list):
            found = (
                f"has the keys {', '.join(list(messages)[:8])}" if isinstance(messages, dict) else "has none"
            )
            raise ValueError(
                f"a dialogue needs a list of messages, but this record {found}. "
                'Write {"id": ..., "messages": [{"speaker": ..., "text": ...}]}'
            )
        try:
            return self._uniform(messages)
        except (KeyError, TypeError, IndexError):
            read = list(chain.from_iterable(map(self.message, messages)))
            return [m[0] for m in read], [m[1] for m in read], [m[2] for m in read]

    def _uniform(self, messages: list[Any]) -> tuple[list[str], list[str], list[str]]:
        """The quick way, for messages that all have the first one's keys and hold plain strings."""
        if not isinstance(messages[0], dict):
            raise TypeError
        keys = self.keys(messages[0])
        speaker, text, order = keys["speaker"], keys["text"], keys.get("order")
        speakers, texts = [m[speaker] for m in messages], [m[text] for m in messages]
        # Joining is the quickest check that all are strings.
        if '"type"' in "".join(texts + speakers):
            raise TypeError
        return speakers, texts, [_scalar(m[order], order) for m in messages] if order else []

    def message(self, value: Any) -> list[tuple[str, str, str]]:
        """Speaker, text and order. One value may hold no message, or several."""
        if isinstance(value, str):
            return [(*pair, "") for pair in zip(*split_transcript(value, self.run), strict=True)]
        if isinstance(value, list) and len(value) == 2:
            return [(_scalar(value[0], "speaker"), _scalar(value[1], "text"), "")]
        if not isinstance(value, dict):
            raise ValueError(
                'a message must be an object, such as {"speaker": "患者", "text": "胸闷"}. Fix it'
            )
        keys = self.keys(value)
        if "speaker" not in keys and self._keyed_by_speaker(value):
            return [(speaker, text, "") for speaker, text in value.items()]
        is_attachment = keys.get("speaker") != "type" and value.get("type", "text") != "text"
        for field in ("speaker",) if is_attachment else ("speaker", "text"):
            if field not in keys:
                raise ValueError(
                    f"a message has no {field} among its keys ({', '.join(list(value)[:8])}). "
                    f"Add it, or name its key with --{field}-column"
                )
        speaker, order = (_scalar(value.get(keys.get(f, "")), f) for f in ("speaker", "order"))
        return [(speaker, text, order) for text in self._texts(value.get(keys.get("text", "")))]

    def _texts(self, content: Any) -> Iterator[str]:
        if isinstance(content, str) and content.startswith(_PARTS) and '"type"' in content:
            content = parse_json(content)
        for part in content if isinstance(content, list) else [content]:
            text = part.get("text") if isinstance(part, dict) and ("type" in part or "text" in part) else part
            if text is None:
                self.run.leave_out("attachments", str(part.get("type")) if part else "null")
            else:
                yield _scalar(text, "text")


def _scalar(value: Any, field: str) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"the {field} must be a string or a number. Fix it there")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def read_records(values: Iterable[tuple[int, Any]], path: Path, run: Run) -> Iterator[Record | None]:
    shapes = JsonShapes(run)
    for line, value in values:
        if value is BROKEN:
            yield None
            continue
        if isinstance(value, list) and value and isinstance(value[0], dict) and _is_window(value[0]):
            raise MiedsError(f"{path}: holds windows in the MIE format. Read it with `mieds import-mie`.")
        for name, dialogue in shapes.dialogues(value):
            try:
                yield shapes.record(dialogue, line, name)
            except ValueError as error:
                run.reject(path, line, f"under {name!r}, {error}" if name else str(error), dialogue)
                yield None


def _is_window(value: dict[str, Any]) -> bool:
    return "utterances" in value and "label" in value
