"""Turning the files that users write into text and JSON."""

import gzip
import zlib
from pathlib import Path
from typing import Any

import orjson
from charset_normalizer import from_bytes

from mieds.core.errors import MiedsError

MAX_WHOLE_FILE_BYTES = 1 << 30


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzip."""
    with path.open("rb") as file:
        source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        try:
            data = source.read(MAX_WHOLE_FILE_BYTES + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise MiedsError(f"{path}: the gzip file is damaged ({error}). Copy it again.") from error
    if len(data) > MAX_WHOLE_FILE_BYTES:
        raise MiedsError(f"{path}: more than {MAX_WHOLE_FILE_BYTES >> 20} MiB of text. Split the file.")
    return data


def decode(data: bytes, path: Path) -> str:
    match = from_bytes(
        data, cp_isolation=["utf_8", "gb18030", "utf_16"], threshold=1.0, language_threshold=0
    ).best()
    if match is None:
        raise MiedsError(f"{path}: not text in UTF-8, GBK or UTF-16. Save it as UTF-8.")
    return str(match)


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def read_json(path: Path) -> Any:
    try:
        return orjson.loads(read_text(path))
    except orjson.JSONDecodeError as error:
        raise MiedsError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). Fix it there."
        ) from error
