"""CSV, Excel and Parquet files, with a message, a question and its answer, or a transcript in each row."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from mieds.core.errors import MiedsError
from mieds.core.tables import (
    HEADERS,
    LINE,
    SECTION,
    MissingColumnsError,
    find_separated_header,
    plain_name,
    read_batches,
)
from mieds.dataset.readers.grouping import group_rows
from mieds.dataset.readers.json_records import JsonShapes
from mieds.dataset.readers.records import CARRIED, Batch, RawOptions, Record, Run, batch_records
from mieds.dataset.readers.speakers import SYSTEM
from mieds.dataset.readers.transcript import break_lines

_FIELDS = ("id", "speaker", "text", "order")
_MESSAGES = (*_FIELDS, "nickname", "remark", "kind", "date")
_EXCHANGES = ("id", "question", "answer", "instruction", "history", "system", "title")
# WeChat's codes, and other programs' words. A row of such a kind with no text is no turn.
_NOTICES = "^(?:1000[02]|system|revoke|系统(?:消息|通知)?|撤回(?:消息)?|拍一拍)$"
_MEDIA = (
    r"(?i)^(?:3|34|4[23789]|50|image|img|voice|audio|video|file|emoji|sticker"
    "|图片|语音|视频|文件|(?:动画)?表情包?)$"
)
_CLOCK = r"^\D{0,3}\d\d?[:：时点]"
_LABELS = {"label", "labels", "ner", "mentions", "entities", "spans", "biolabel", "标签", "标注"}


def _columns(options: RawOptions, fields: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """A whole transcript is a row's text, under other headers."""
    names = {"text" if field == "transcript" else field: options.names_of(field) for field in fields}
    return {field: headers for field, headers in names.items() if headers}


def _rows(path: Path, run: Run, fields: Sequence[str]) -> Iterator[pa.Table]:
    """With a column for each field that the file has, and for each carried one."""
    columns = _columns(run.options, fields)
    needed = ["question", "answer"] if "answer" in fields else ["text"]
    needed += [field for field in run.options.columns if field in columns and field not in needed]
    try:
        yield from read_batches(path, columns | run.options.carried_columns, needed)
    except MissingColumnsError as error:
        raise MissingColumnsError(
            f"{error.message} Or name them with --id-column, --speaker-column and --text-column."
        ) from error


def has_header(start: str, path: Path, options: RawOptions) -> bool:
    """Whether a text file starts like a table, as against a transcript."""
    header = find_separated_header(start, _columns(options, _FIELDS), (), path)
    if header and (len(header.positions) > 1 or ("text" in header.positions and header.line == 1)):
        return True
    exchange = _columns(options, ("question", "answer"))
    return find_separated_header(start, exchange, exchange, path) is not None


def read_table_file(path: Path, run: Run) -> Iterator[Batch]:
    rows, missing = _rows(path, run, _MESSAGES), None
    try:
        first: pa.Table = next(rows)
    except StopIteration:
        return iter(())
    except MissingColumnsError as error:
        missing = error
    if missing or not {"speaker", "nickname"} & set(first.column_names):
        with suppress(MissingColumnsError):
            if "text" not in run.options.columns and next(_rows(path, run, _EXCHANGES), None):
                return batch_records(_exchanges(_records(path, run, _EXCHANGES), path, run), path)
        if missing:
            raise missing
        return batch_records(_transcripts(_records(path, run, ("id", "transcript")), path, run), path)
    others = _note_columns(first, run)
    if "id" not in first.column_names and not run.options.may_lack_ids and others:
        raise MiedsError(
            f"{path}: no column is known to hold the dialogue's id (the others are {', '.join(others)}). "
            "Name it with --id-column, or pass --id-column none if the file is one dialogue."
        )

    def messages(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        return (_messages(batch, run) for batch in batches)

    return group_rows(
        messages(chain([first], rows)), lambda _: messages(_rows(path, run, _MESSAGES)), path, run
    )


def _note_columns(rows: pa.Table, run: Run) -> list[str]:
    """Tally the headers that give no message, and give them."""
    unused = {None, "title", "date"}
    if "speaker" in rows.column_names and all(map(run.speakers.role, pc.unique(rows["speaker"]).to_pylist())):
        unused |= {"nickname", "remark"}
    others = [header for header, column in orjson.loads(rows.schema.metadata[HEADERS]) if column in unused]
    carried = set(map(plain_name, run.options.carry))
    run.leave_out_columns(header for header in others if plain_name(header) not in carried)
    run.tally.labels_dropped |= not _LABELS.isdisjoint(map(plain_name, others))
    return others


def _messages(rows: pa.Table, run: Run) -> pa.Table:
    given = dict(zip(rows.column_names, rows.columns, strict=True))
    blank = pa.repeat("", len(rows))
    cells = {name: given.get(name, blank) for name in _FIELDS}
    if pc.any(pc.match_substring_regex(pc.unique(cells["id"]), "[０-９]")).as_py():
        cells["id"] = pc.utf8_normalize(cells["id"], "NFKC")
    if "nickname" in given and "speaker" not in run.options.columns:
        # A chat's sender is an account, which people know by the name that they gave it or by its nickname.
        called = given["nickname"]
        if "remark" in given:
            called = pc.if_else(pc.equal(given["remark"], ""), called, given["remark"])
        known = pa.array(filter(run.speakers.role, pc.unique(cells["speaker"]).to_pylist()), pa.string())
        stays = pc.or_(pc.is_in(cells["speaker"], known), pc.equal(called, ""))
        cells["speaker"] = pc.if_else(stays, cells["speaker"], called)
    if "date" in given:
        # Excel gives a date its midnight, and merged cells give it only to the day's first row.
        days = pc.replace_substring_regex(given["date"], "[ T]00:00:00$", "")
        days = pc.fill_null_forward(pc.if_else(pc.equal(days, ""), None, days)).fill_null("")
        dated = pc.utf8_ltrim(pc.binary_join_element_wise(days, cells["order"], " "), " ")
        cells["order"] = pc.if_else(pc.match_substring_regex(cells["order"], _CLOCK), dated, cells["order"])
    if "kind" in given:
        kind = pc.replace_substring_regex(given["kind"], r"\.0+$", "")
        media = pc.and_(pc.match_substring_regex(kind, _MEDIA), pc.equal(cells["text"], ""))
        no_speech = pc.or_(pc.match_substring_regex(kind, _NOTICES), media)
        cells["speaker"] = pc.if_else(no_speech, SYSTEM, cells["speaker"])
    carried = {name: given.get(name, blank) for name in run.options.carried_columns}
    return pa.table({"id": cells.pop("id"), "line": rows[LINE], **cells, **carried, SECTION: rows[SECTION]})


def _records(path: Path, run: Run, fields: Sequence[str]) -> Iterator[dict[str, Any]]:
    for rows in _rows(path, run, fields):
        _note_columns(rows, run)
        yield from rows.to_pylist()


def _record(row: dict[str, Any], *messages: Any) -> Record:
    carried = {name: row[name] for name in row if name.startswith(CARRIED)}
    return Record(row.get("id"), row[LINE], *messages)._replace(carried=carried)


def _exchanges(rows: Iterable[dict[str, Any]], path: Path, run: Run) -> Iterator[Record]:
    """A question and its answer in each row. Rows that follow each other under one id are one dialogue."""
    shapes = JsonShapes(run)
    for _, group in groupby(rows, lambda row: (row[SECTION], row.get("id") or row[LINE])):
        own = list(group)
        try:
            said = [shapes.exchange({k: v for k, v in row.items() if k in _EXCHANGES}) for row in own]
            yield _record(own[0], *(list(chain.from_iterable(side)) for side in zip(*said, strict=True)))
        except ValueError as error:
            run.reject(path, own[0][LINE], str(error), own)


def _transcripts(rows: Iterable[dict[str, Any]], path: Path, run: Run) -> Iterator[Record]:
    """Rows that follow each other under one id are one dialogue, and so are single lines with no id."""

    def dialogue_of(row: dict[str, Any]) -> object:
        whole = "\n" in break_lines(row["text"]) or row["text"][:1] == "["
        return row[SECTION], row.get("id") or (row[LINE] if whole else None)

    shapes = JsonShapes(run)
    for _, group in groupby(rows, dialogue_of):
        first, *rest = group
        transcript = "\n".join(row["text"] for row in (first, *rest))
        try:
            yield _record(first, *shapes.messages(transcript))
        except ValueError as error:
            run.reject(path, first[LINE], str(error), {"id": first.get("id"), "transcript": transcript})
