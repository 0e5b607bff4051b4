"""Writing output so that it is either whole or absent."""

import csv
import glob
import hashlib
import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import orjson

from mieds.core.errors import MiedsError
from mieds.core.progress import log

# What a spreadsheet would run as a formula. A plain negative number is safe.
_FORMULA = re.compile(r"(?!-[\d.]+$)[=+\-@\t\r]")
# Endings that promise a format. Any other is only part of a name, as in splits-v1.2.
_FORMATS = re.compile(r"\.(parquet|[ct]sv|xls[xm]?|ods|et|sav|jsonl?|html?|txt|ya?ml|docx|pdf|zip|gz)")


def _beside(path: Path, suffix: str) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name}.{suffix}")


def _partial_for(path: Path) -> Path:
    """A temporary name of this process's own. Those that killed runs left behind are cleared away."""
    for left in path.resolve().parent.glob(f".{glob.escape(path.resolve().name)}.*.partial"):
        from psutil import pid_exists

        owner = left.suffixes[-2][1:]
        ours = owner.isdecimal() and left == _beside(path, f"{owner}.partial")
        if ours and (int(owner) == os.getpid() or not pid_exists(int(owner))):
            shutil.rmtree(left) if left.is_dir() else left.unlink()
    return _beside(path, f"{os.getpid()}.partial")


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    """Report a failed write under the output's name, which the user knows, not the temporary one."""
    try:
        yield
    except OSError as error:
        if error.filename and ".partial" not in str(error.filename) and Path(error.filename) != path.parent:
            raise
        cause = os.strerror(error.errno) if error.errno else error
        # On Windows, this is also what a file that is open in Excel gives.
        way_out = (
            "close it if it is open elsewhere," if isinstance(error, PermissionError) else "free some space"
        )
        raise MiedsError(
            f"{path}: could not be written ({cause}). Nothing was changed; "
            f"{way_out} or choose another place with -o."
        ) from error


@contextmanager
def atomic_file(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block ends without an error.

    A `private` file can be read only by its owner.
    """
    with _naming_failures(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = _partial_for(path)
        try:
            if private:
                partial.touch(0o600)
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            if path.is_file() and not private:
                shutil.copymode(path, partial)
            partial.replace(path.resolve())
        finally:
            if partial.exists():
                partial.unlink()


@contextmanager
def atomic_open(path: Path, private: bool = False) -> Iterator[IO[bytes]]:
    """The same, as an open file. Arrow needs one, since it mishandles some non-ASCII paths on Windows."""
    with atomic_file(path, private) as partial, partial.open("wb") as file:
        yield file


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Let one process at a time read, change and write `path`. The others wait."""
    from filelock import FileLock, Timeout

    with _naming_failures(path):
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_beside(path, "lock"), is_singleton=True)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("Waiting for another mieds, which is working on %s.", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def relative_path(path: Path, folder: Path) -> str:
    """How a file in `folder` remembers a path, so that the project can move, even to another system."""
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def check_suffix(path: Path, fact: str, *suffixes: str) -> None:
    """Refuse a name that promises a format other than ours. With no `suffixes`, the output is a folder."""
    if _FORMATS.fullmatch(suffix := path.suffix.lower()) and suffix not in suffixes and not path.is_dir():
        names = " or ".join(path.stem + ours for ours in suffixes or [""])
        raise MiedsError(f"{path}: {fact}, not {suffix}. Name it {names}.")


def check_replaceable(folder: Path, marker: str) -> None:
    """Refuse a folder that holds something other than an earlier output, known by its `marker` file."""
    if not folder.exists() and _beside(folder, "earlier").is_dir():
        # A run was killed between the two renames that swap the folders.
        _beside(folder, "earlier").rename(folder.resolve())
    if folder.exists() and (folder.is_file() or (any(folder.iterdir()) and not (folder / marker).exists())):
        raise MiedsError(f"{folder}: holds other files, which will not be replaced. Choose another with -o.")


def check_own_lines(path: Path, mark: bytes, what: str) -> None:
    """Refuse a file whose first line lacks the `mark` of our own output: people's data is JSON Lines too."""
    if path.is_file():
        with path.open("rb") as file:
            first = file.readline(1 << 24)
        if first and mark not in first:
            raise MiedsError(f"{path}: does not hold {what}, and will not be replaced. Choose another name.")


@contextmanager
def atomic_folder(folder: Path, marker: str, stale: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a temporary folder that replaces `folder` when the block ends without an error.

    Files that the user added to the earlier output are kept. `stale` holds glob patterns of our own files,
    which go even if this run does not write them again.
    """
    check_replaceable(folder, marker)
    target, earlier = folder.resolve(), _beside(folder, "earlier")
    with _naming_failures(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(earlier, ignore_errors=True)
        partial = _partial_for(folder)
        partial.mkdir()
        try:
            yield partial
            if target.exists():
                ours = shutil.ignore_patterns(*stale, *(entry.name for entry in partial.iterdir()))
                shutil.copytree(
                    target,
                    partial,
                    symlinks=True,
                    ignore=lambda where, names: ours(where, names) if Path(where) == target else (),
                    dirs_exist_ok=True,
                )
                target.rename(earlier)
            partial.rename(target)
            shutil.rmtree(earlier, ignore_errors=True)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def to_json(value: object, indent: bool = False) -> bytes:
    """UTF-8 JSON with readable characters. NaN becomes null; dataclasses and NumPy values are accepted."""
    options = orjson.OPT_SERIALIZE_NUMPY | (orjson.OPT_INDENT_2 if indent else 0)
    return orjson.dumps(value, default=_plain, option=options)


def _plain(value: object) -> object:
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    raise TypeError(type(value))


def json_digest(value: object) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()


def write_bytes(path: Path, data: bytes, private: bool = False) -> None:
    with atomic_open(path, private) as file:
        file.write(data)


def write_json(path: Path, value: object, indent: bool = True, private: bool = False) -> None:
    write_bytes(path, to_json(value, indent) + b"\n", private)


def write_json_lines(path: Path, records: Iterable[object]) -> None:
    with atomic_open(path) as file:
        file.writelines(to_json(record) + b"\n" for record in records)


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], private: bool = False
) -> None:
    """Write a CSV in which no cell runs as a formula, with a BOM where Excel needs one to show Chinese."""
    lines = io.StringIO()
    csv.writer(lines).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in chain([header], rows)
    )
    text = lines.getvalue()
    write_bytes(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"), private)


def to_frame(records: Iterable[object]) -> Any:
    """A pandas DataFrame with a row per record, and a column for each field that `to_json` would give."""
    import pandas

    return pandas.json_normalize(orjson.loads(to_json(list(records))))
