"""Finding the raw files, and the reader for each by its content."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mieds.core.errors import MiedsError
from mieds.core.json_values import is_json
from mieds.core.reading import open_text
from mieds.core.tables import is_binary_table
from mieds.dataset.readers.json_files import (
    has_nested_messages,
    parquet_values,
    read_json_file,
    read_values,
)
from mieds.dataset.readers.meddialog import is_meddialog, read_meddialog
from mieds.dataset.readers.records import Batch, Run, batch_records
from mieds.dataset.readers.subtitles import is_subtitles, read_subtitles
from mieds.dataset.readers.table import has_header, read_table_file
from mieds.dataset.readers.transcript import has_speakers, is_chat, read_transcript
from mieds.schemas.parquet import is_table

SKIPPED_SUFFIX = ".skipped.jsonl"

_START_CHARACTERS = 100_000
_NOT_DATA = re.compile(
    r"^(?:~\$|readme|licen[cs]e|thumbs\.db$|desktop\.ini$)"
    r"|\.(?:md|ya?ml|py|ipynb|sh|log|html?|pdf|png|jpe?g|gif|bmp|mp[34]|wav|m4a|amr)$"
    # What a project's folder remembers holds dialogues too.
    r"|\.(?:skipped\.jsonl|sources\.csv|(?:key|verdicts)\.json)$|^(?:campaign.*|selections|croissant)\.json$",
    re.IGNORECASE,
)


def read_files(paths: Sequence[Path], run: Run) -> Iterator[Batch]:
    """The files named and those in the folders named, each once, with 2.txt before 10.txt."""
    files: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise MiedsError(f"{path}: no such file or folder.")
        for file in _in_folder(path, run) if path.is_dir() else [path]:
            files.setdefault(file.resolve(), file)
    usual = run.options
    if usual.columns.get("id") == "none":
        run.whole_files.update(files)
    as_one_dialogue = replace(usual, columns={"id": "none", **usual.columns})
    for resolved, file in files.items():
        run.options = as_one_dialogue if resolved in run.whole_files else usual
        yield from _read_file(file, run)


def _in_folder(folder: Path, run: Run) -> Iterator[Path]:
    def natural(path: Path) -> list[str]:
        return [re.sub(r"\d+", lambda number: number[0].zfill(20), part) for part in path.parts]

    for path in sorted(folder.rglob("*"), key=natural):
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts):
            if _NOT_DATA.search(path.name) or is_table(path):
                run.leave_out("files that hold no consultations", str(path))
            else:
                yield path


def _read_file(path: Path, run: Run) -> Iterator[Batch]:
    if not path.is_file():
        raise MiedsError(f"{path}: a pipe or device, which cannot be read twice. Save it to a file first.")
    run.tally.files += 1
    if is_table(path):
        raise MiedsError(f"{path}: is already cut into windows. Give the raw consultations instead.")
    if is_binary_table(path):
        if has_nested_messages(path, run):
            return read_values(lambda _: parquet_values(path), path, run)
        return read_table_file(path, run)
    with open_text(path) as file:
        start = file.read(_START_CHARACTERS)
        while start.isspace() and (more := file.read(_START_CHARACTERS)):
            start = more
    if not start.strip():
        run.leave_out("empty files", str(path))
        return iter(())
    if is_json(start):
        return read_json_file(path, start, run)
    if is_subtitles(start):
        return batch_records(read_subtitles(path, run), path)
    if is_meddialog(start):
        return batch_records(read_meddialog(path, run), path)
    if has_header(start, path, run.options):
        return read_table_file(path, run)
    if has_speakers(start, run) or is_chat(start, run):
        return batch_records(read_transcript(path, start, run), path)
    raise MiedsError(
        f"{path}: neither JSON, nor a table with known headers, nor a transcript with known speakers. "
        "For a table, name the columns with --id-column, "
        "--speaker-column and --text-column; for a transcript, explain its prefixes, as in "
        "--speaker A=patient --speaker B=doctor."
    )
