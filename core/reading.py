"""Turning the files that users write into text, JSON and YAML."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, AnyStr, TextIO

import orjson
import yaml
from charset_normalizer import CharsetMatch, from_bytes

from mieds.core.errors import MiedsError

MAX_WHOLE_FILE_BYTES = 1 << 30
MAX_LINE_CHARACTERS = 16_000_000
# Real consultations unpack to 3-15 times their size. Small files are let through whatever their ratio.
MAX_UNPACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 32 << 20
BLOCK_CHARACTERS = 2_000_000
MAX_YAML_CHARACTERS = 4_000_000
MAX_YAML_DEPTH = 20

_SAMPLE_BYTES = 1 << 18


class _Unpacking(io.RawIOBase):
    def __init__(self, packed: IO[bytes], path: Path) -> None:
        self.packed, self.path, self.unpacked = packed, path, gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self.unpacked.readinto(buffer)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise MiedsError(f"{self.path}: the gzip file is damaged ({error}). Copy it again.") from error
        check_unpacked_size(self.unpacked.tell(), self.packed.tell(), self.path)
        return count


def check_unpacked_size(unpacked: int, packed: int, path: Path) -> None:
    if unpacked > max(ALWAYS_UNPACKED_BYTES, MAX_UNPACKING_RATIO * packed):
        raise MiedsError(
            f"{path}: unpacks to over {MAX_UNPACKING_RATIO} times its size, which real data does not. "
            "If it is the right file, give it as plain text."
        )


def check_file(path: Path, needed: str) -> None:
    if not path.is_file():
        cause = f"a folder, where {needed} is needed" if path.exists() else "no such file"
        raise MiedsError(f"{path}: {cause}.")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, unpacking it if it is gzip."""
    with path.open("rb") as file:
        yield io.BufferedReader(_Unpacking(file, path)) if file.peek(2).startswith(b"\x1f\x8b") else file


def read_start(path: Path, size: int) -> bytes:
    with open_bytes(path) as file:
        return file.read(size)


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzip."""
    data = read_start(path, MAX_WHOLE_FILE_BYTES + 1)
    if len(data) > MAX_WHOLE_FILE_BYTES:
        raise MiedsError(f"{path}: more than {MAX_WHOLE_FILE_BYTES >> 20} MiB of text. Split the file.")
    return data


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _recognise(data: bytes, path: Path) -> CharsetMatch:
    # All of it must decode. Its look is not judged, since an odd character would make UTF-8 pass for GBK.
    match = from_bytes(data, cp_isolation=["utf_8", "gb18030", "utf_16"], steps=1, chunk_size=0).best()
    if match is None:
        raise MiedsError(f"{path}: not text in UTF-8, GBK or UTF-16. Save it as UTF-8.")
    return match


def read_text(path: Path) -> str:
    return str(_recognise(read_bytes(path), path))


def read_json(path: Path) -> Any:
    try:
        return orjson.loads(read_text(path))
    except orjson.JSONDecodeError as error:
        raise MiedsError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). Fix it there."
        ) from error


def check_version(found: object, newest: int, path: Path) -> None:
    if not isinstance(found, int) or found > newest:
        raise MiedsError(
            f"{path}: has format version {found}; this mieds reads up to {newest}. Upgrade mieds."
        )


@contextmanager
def own_json(path: Path, newest: int, problem: str) -> Iterator[Any]:
    """Yield a versioned file that mieds wrote. If the block finds it misshapen, the error is `problem`."""
    data = read_json(path)
    try:
        check_version(data["version"], newest, path)
        yield data
    except (KeyError, TypeError, ValueError) as error:
        raise MiedsError(f"{path}: {problem}") from error


def _encoding(path: Path) -> str:
    sample = read_start(path, _SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        # In all three encodings, a character ends at an even offset that follows a byte this low.
        sample = sample[: next((end for end in range(len(sample), 0, -2) if sample[end - 1] < 0x30), None)]
    return _recognise(sample, path).encoding


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a file of any size as text, with `\\n` for every kind of line break."""
    encoding = _encoding(path)
    with open_bytes(path) as file:
        try:
            yield io.TextIOWrapper(file, "utf_8_sig" if encoding == "utf_8" else encoding)
        except UnicodeDecodeError as error:
            with open_bytes(path) as again:
                lines = enumerate(io.TextIOWrapper(again, encoding, "replace"), 1)
                line = next((number for number, text in lines if "\ufffd" in text), 1)
            raise MiedsError(
                f"{path}: starts as {encoding} text, but is damaged or in another encoding in line {line}. "
                "Save all of it as UTF-8."
            ) from error


def read_blocks(path: Path) -> Iterator[tuple[int, str]]:
    """The file's text in runs of whole lines, each with the number of its first line."""
    with open_text(path) as file:
        yield from _blocks(file, "\n", 1, path)


def read_utf8_blocks(path: Path) -> Iterator[tuple[int, bytes]]:
    """The same for a parser of UTF-8, which checks the bytes itself. A line may end in `\\r\\n`."""
    if _encoding(path) == "utf_8" and b"\n" in read_start(path, _SAMPLE_BYTES):
        with open_bytes(path) as file:
            yield from _blocks(file, b"\n", 3, path)
    else:
        yield from ((line, text.encode()) for line, text in read_blocks(path))


def _blocks(file: IO[AnyStr], newline: AnyStr, width: int, path: Path) -> Iterator[tuple[int, AnyStr]]:
    """A Chinese character is `width` of the file's units."""
    line = 1
    while block := file.read(width * BLOCK_CHARACTERS):
        rest, breaks = file.readline(width * MAX_LINE_CHARACTERS), block.count(newline)
        if len(rest) == width * MAX_LINE_CHARACTERS:
            raise MiedsError(
                f"{path}, line {line + breaks}: longer than {MAX_LINE_CHARACTERS:,} characters. "
                "Is it the right file?"
            )
        yield line, block + rest
        line += breaks + 1


class _TextLoader(yaml.CBaseLoader):
    """The base loader keeps an item named `no` or `1.10` as typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, path: Path) -> Any:
    """Parse YAML, or JSON, which is a part of it."""
    if len(text) > MAX_YAML_CHARACTERS:
        raise MiedsError(f"{path}: longer than {MAX_YAML_CHARACTERS:,} characters. Is it the right file?")
    # Chinese input methods and word processors type these where a space is meant.
    text = text.replace("\xa0", " ").replace("\u3000", "  ")
    try:
        depth = 0
        for event in yaml.parse(text, _TextLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise MiedsError(
                    f"{path}: nested more than {MAX_YAML_DEPTH} levels deep. Is it the right file?"
                )
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise MiedsError(
            f"{path}{line}: {error.problem}. Fix it there: indent with spaces, and follow each key with `: `."
        ) from error
    except yaml.YAMLError as error:
        raise MiedsError(f"{path}: not YAML text ({' '.join(str(error).split())}).") from error
