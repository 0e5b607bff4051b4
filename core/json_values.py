"""JSON as exports hold it: of any size, a list or values in a row, and not quite by the standard."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import orjson

from mieds.core.errors import MiedsError
from mieds.core.reading import BLOCK_CHARACTERS, open_text

MAX_VALUE_CHARACTERS = 200_000_000

# Unlike orjson, this takes the NaN, raw tabs and half emoji that exports hold.
_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_BETWEEN = re.compile(r"[\s,]*")
_TOO_DEEP = "nested about 1,000 levels deep or more. Check that it is the right file"
# The parser reads ahead by at most this much before it finds that the text is cut short.
_READ_AHEAD = 16
# JSON may follow a few lines of title.
_OPENING = re.compile(r'\s*(?:\{|\[\s*(?:[\[{"\]]|\Z))|(?:.*\n){1,5}(?:\[\s*)?\{\s*"[^"\n]+"\s*:')


def is_json(start: str) -> bool:
    """Whether a text starts like JSON or JSON Lines, as against a transcript with bracketed times."""
    return bool(_OPENING.match(start))


def parse_json(text: str | bytes) -> Any:
    """Raises ValueError with the cause and the way out."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            return _LENIENT.decode(text if isinstance(text, str) else text.decode())
        except UnicodeDecodeError as error:
            raise ValueError("damaged, or in another encoding than the rest. Save it all as UTF-8") from error
        except json.JSONDecodeError as error:
            raise ValueError(_invalid(error)) from error
        except RecursionError as error:
            raise ValueError(_TOO_DEEP) from error


def _invalid(error: json.JSONDecodeError) -> str:
    # The text around it may hold a patient's details.
    return f"not valid JSON ({error.msg.removesuffix(' at')}, at column {error.colno:,}). Fix it there"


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
