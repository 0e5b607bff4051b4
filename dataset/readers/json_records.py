"""Finding dialogues in parsed JSON, under the keys and in the shapes that people use."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, cycle, filterfalse
from pathlib import Path
from typing import Any

from mieds.core.errors import MiedsError
from mieds.core.json_values import parse_json
from mieds.core.tables import plain_name
from mieds.dataset.clean.mask import personal_labels
from mieds.dataset.readers.records import CARRIED, PERSON, Record, Run
from mieds.dataset.readers.speakers import SYSTEM
from mieds.dataset.readers.transcript import break_lines, has_speakers, split_transcript
from mieds.schemas.dialogue import DOCTOR, PATIENT

MAX_WRAPPERS = 4
SPAN_KEYS = ("mentions", "ner", "BIO_label", "entities", "spans")  # under which a message keeps its labels

_EXCHANGE = ("question", "answer", "instruction", "title")
_FIELDS = ("id", "speaker", "text", "order", "messages", "opening", "history", "system", "person", *_EXCHANGE)
# What a language model was told to be, as against a question's title.
_PROMPT = re.compile(
    r"(?i)[你您](?:现在|将)?(?:是|作为|扮演)|(?:假设|假如|如果|现在)[你您]是|作为一[名个位]|^请.{0,30}(?:回答|解答|回复)"
    r"|^(?:回答|解答)(?:以下|下面|下列|患者|病人)|you are|act as|^(?:please )?answer"
)
_PARTS = ('[{"', "[ {", "[\n")
_REMEMBERED_SHAPES = 10_000


class JsonShapes:
    """Reads records from parsed JSON. Each method raises ValueError for a record that is broken."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._names = {field: list(map(plain_name, run.options.names_of(field))) for field in _FIELDS}
        self._noted: set[tuple[str, ...]] = set()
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
            if "question" not in keys or "answer" not in keys:
                keys = {field: key for field, key in keys.items() if field not in _EXCHANGE}
            self.run.tally.labels_dropped |= "speaker" in keys and not value.keys().isdisjoint(SPAN_KEYS)
            if len(self._shapes) < _REMEMBERED_SHAPES:
                self._shapes[shape] = keys
        return keys

    def is_message(self, value: Any) -> bool:
        if isinstance(value, str):
            return "\n" not in value.strip()
        if isinstance(value, list):
            name = value[0] if len(value) == 2 and isinstance(value[0], str) else ""
            return not {":", "："} & set(name) and bool(self.run.speakers.role(name))
        if not isinstance(value, dict):
            return False
        keys = self.keys(value)
        if "speaker" in keys and keys.get("messages") in (None, keys.get("text")):
            content = value.get(keys.get("text", ""))
            if isinstance(content, list) and any(self._has_own_speaker(part) for part in content[:1]):
                return False
            return keys["speaker"] != "type" or bool(self.run.speakers.role(str(value["type"])))
        return "messages" not in keys and self._keyed_by_speaker(value)

    def is_lone_message(self, value: Any) -> bool:
        """A question with its answer is a message of a dialogue's list, but on its own a whole dialogue."""
        return self.is_message(value) and not self._is_exchange(value)

    def _is_exchange(self, value: Any) -> bool:
        keys = self.keys(value) if isinstance(value, dict) else {}
        return "answer" in keys and not ("speaker" in keys and "text" in keys and keys["speaker"] != "type")

    def _has_own_speaker(self, part: Any) -> bool:
        return isinstance(part, dict) and self.keys(part).get("speaker", "type") != "type"

    def _keyed_by_speaker(self, value: dict[str, Any]) -> bool:
        return bool(value) and all(self.run.speakers.role(k) and isinstance(v, str) for k, v in value.items())

    def dialogues(
        self, value: Any, name: str | None = None, depth: int = 0
    ) -> Iterator[tuple[str | None, Any]]:
        """The dialogues inside wrappers such as `{"data": [...]}` or `{id: dialogue}`, with their keys."""
        inner, nested = value, depth < MAX_WRAPPERS and not self._is_exchange(value)
        if isinstance(value, dict) and (key := self.keys(value).get("messages")):
            inner = value[key]
            # Under such a key, exchanges are the turns of one dialogue.
            nested &= not (isinstance(inner, list) and inner and self._is_exchange(inner[0]))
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
        if self._is_exchange(value):
            return True
        if not depth or self.is_message(value):
            return False
        if isinstance(value, dict):
            keys = self.keys(value)
            if "messages" in keys:
                held = value[keys["messages"]]
                is_prose = keys["messages"] == keys.get("text") and isinstance(held, str)
                return not is_prose or has_speakers(held[:200], self.run, known=True)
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
        carried = self.carried(head)
        self.note_left_out(head)
        if self._is_exchange(head) and keys.get("messages") in (None, keys.get("history"), keys.get("text")):
            return Record(self.id_of(head) or name, line, *self.exchange(head), carried=carried)
        if isinstance(head.get("problem"), dict):
            head = head["problem"]
            keys = self.keys(head)
        only_history = isinstance(messages, list) and keys.get("history", "") == keys.get("messages")
        if only_history and not any(isinstance(message, dict) for message in messages):
            messages = [{"speaker": speaker, "text": text} for speaker, text in self._history(messages)]
        speakers, texts, orders = self.messages(messages)
        opening = head[keys["opening"]] if "opening" in keys else None
        if isinstance(opening, str) and opening.strip() and not any(opening.strip() in t for t in texts[:3]):
            speakers, texts, orders = [PATIENT, *speakers], [opening, *texts], orders and ["", *orders]
        if isinstance(prompt := head.get(keys.get("system", "")), str) and prompt:
            speakers, texts, orders = [SYSTEM, *speakers], [prompt, *texts], orders and ["", *orders]
        return Record(self.id_of(head) or name, line, speakers, texts, orders, carried=carried)

    def exchange(self, value: dict[str, Any]) -> tuple[list[str], list[str]]:
        """The speakers and texts of a patient's question and a doctor's answer, after any history."""
        keys = self.keys(value)
        question, answer, instruction, title, prompt = (
            _first_text(value.get(keys.get(field, ""))) for field in (*_EXCHANGE, "system")
        )
        said = [(SYSTEM, prompt)]
        if history := value.get(keys.get("history", "")):
            said += self._history(history)
        if question in ("", "无", instruction):
            question = instruction or title or question
        else:
            said.append((SYSTEM if _PROMPT.search(instruction) else PATIENT, instruction))
        for speaker, text in (PATIENT, question), (DOCTOR, answer):
            if has_speakers(text.lstrip().partition("\n")[0], self.run, known=True):
                said += zip(*split_transcript(break_lines(text), self.run), strict=True)
            else:
                said.append((speaker, text))
        said = [(speaker, text) for speaker, text in said if text]
        return [speaker for speaker, _ in said], [text for _, text in said]

    def _history(self, turns: Any) -> Iterator[tuple[str, str]]:
        """Turns that name no speaker alternate, alone or in pairs."""
        if isinstance(turns, str) and turns.startswith(("[[", "[]", '["', *_PARTS)):
            turns = parse_json(turns)
        if isinstance(turns, list) and turns and isinstance(turns[0], list) and not self.is_message(turns[0]):
            pairs = (pair if isinstance(pair, list) else [pair] for pair in turns)
            turns = [_scalar(text, "history") for pair in pairs for text in pair]
        plain = isinstance(turns, list) and all(isinstance(text, str) for text in turns)
        if plain and not (turns and has_speakers(turns[0], self.run, known=True)):
            return zip(cycle((PATIENT, DOCTOR)), turns)
        return zip(*self.messages(turns)[:2], strict=True)

    def carried(self, value: dict[str, Any]) -> dict[str, str]:
        """The values that the user asked for, from the object or from one such as `patient` inside it."""
        person, carry = value.get(self.keys(value).get("person", "")), self.run.options.carry
        if isinstance(patient := value.get("patient") or value.get("患者"), dict):
            person = patient.get("name") or patient.get("姓名") or person
        plain = {plain_name(key): cell for key, cell in _plain_values(value)} if carry else {}
        found = {CARRIED + header: _scalar(plain.get(plain_name(header)), header) for header in carry}
        return found | {PERSON: person} if isinstance(person, str) else found

    def note_left_out(self, value: dict[str, Any]) -> None:
        if (shape := tuple(value)) not in self._noted and len(self._noted) < _REMEMBERED_SHAPES:
            self._noted.add(shape)
            used = [key for field, key in self.keys(value).items() if field not in ("title", "person")]
            taken = set(map(plain_name, (*used, *self.run.options.carry)))
            others = [key for key, _ in _plain_values(value) if plain_name(key) not in taken]
            self.run.leave_out_columns(_impersonal(list(filterfalse(self.run.speakers.role, others))))

    def id_of(self, value: dict[str, Any]) -> str | None:
        found = value.get(self.keys(value).get("id", ""))
        if isinstance(found, float) and abs(found) >= 1e15:
            raise ValueError("the id is too long for a number. Put it in quotes")
        return None if found is None else _scalar(found, "id").strip()

    def messages(self, messages: Any) -> tuple[list[str], list[str], list[str]]:
        """Speakers, texts and, if the messages have them, times or sequence numbers."""
        if isinstance(messages, str):
            if not messages.startswith(_PARTS):
                return (*split_transcript(break_lines(messages), self.run), [])
            messages = parse_json(messages)
        if not isinstance(messages, list):
            found = f"has the keys {_some_keys(messages)}" if isinstance(messages, dict) else "has none"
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
        if self._is_exchange(value):
            return [(*pair, "") for pair in zip(*self.exchange(value), strict=True)]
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
                    f"a message has no {field} among its keys ({_some_keys(value)}). "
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


def _first_text(value: Any) -> str:
    """Some corpora list several wordings of a question."""
    while isinstance(value, list):
        value = value[0] if value else None
    return _scalar(value, "question or answer").strip()


def _plain_values(value: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for level in (*(inner for inner in value.values() if isinstance(inner, dict)), value):
        yield from ((key, cell) for key, cell in level.items() if not isinstance(cell, dict | list))


def _impersonal(keys: list[str]) -> list[str]:
    personal = personal_labels(keys)
    return [key for number, key in enumerate(keys) if number not in personal and len(key) <= 40]


def _some_keys(value: dict[str, Any]) -> str:
    return ", ".join(_impersonal(list(value)[:8]))


def read_records(values: Iterable[tuple[int, Any]], path: Path, run: Run) -> Iterator[Record]:
    shapes = JsonShapes(run)
    for line, value in values:
        first = value[0] if isinstance(value, list) and value else None
        if isinstance(first, dict) and {"utterances", "label"} <= first.keys():
            raise MiedsError(f"{path}: holds windows in the MIE format. Read it with `mieds import-mie`.")
        for name, dialogue in shapes.dialogues(value):
            try:
                yield shapes.record(dialogue, line, name)
            except ValueError as error:
                place = f"under {name!r}, " if name and _impersonal([name]) else ""
                run.reject(path, line, f"{place}{error}", dialogue)
