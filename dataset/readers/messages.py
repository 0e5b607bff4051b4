"""From the rows that a reader found to each dialogue's messages: grouped, put in order and checked."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, groupby, islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from mieds.core.errors import MiedsError
from mieds.core.tables import SECTION
from mieds.dataset.clean.mask import is_personal, named_in
from mieds.dataset.readers.records import CARRIED, Batch, Run
from mieds.dataset.readers.speakers import DROP, SYSTEM, unknown_speakers
from mieds.dataset.turns import Sources, Turns
from mieds.schemas.dialogue import DOCTOR, PATIENT

_DIALOGUES_AT_ONCE = 4_000
_AGAIN = "\x1e"  # parts an id from the section in which it stands for another dialogue
# How a spreadsheet writes a long id, having lost its last digits.
_ROUNDED = re.compile(r"\d(?:\.\d+)?[eE]\+(?:1[1-9]|[2-9]\d)")
_NO_ID = ["", "NaN", "nan", "NULL", "null", "None", "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"]


def group_rows(
    tables: Iterable[pa.Table], read_again: Callable[[Run], Iterable[pa.Table]], path: Path, run: Run
) -> Iterator[Batch]:
    """Gather rows of id, line, speaker, text and order into dialogues, in order of first appearance.

    A long file is read twice, first to learn where each dialogue ends, so that few rows are ever held.
    """
    parts = _by_section(_with_ids(tables, path, run))
    first = list(islice(parts, 2))
    quiet = Run(run.options, on_broken=lambda _: None)
    last_part: dict[str, int] = {}
    rows = 0
    for number, part in enumerate(
        first if len(first) < 2 else _by_section(_with_ids(read_again(quiet), path, quiet))
    ):
        last_part.update(dict.fromkeys(pc.unique(part["id"]).to_pylist(), number))
        rows += len(part)
    if rows == len(last_part) > 1 and run.options.may_lack_ids and "id" not in run.options.columns:
        whole = pa.concat_tables(chain(first, parts))
        yield Batch([path], [""], whole.set_column(0, "dialogue", [np.zeros(len(whole), np.int64)]))
        return
    if rows == len(last_part) > 3 and "id" not in run.options.columns:
        raise MiedsError(
            f"{path}: every row has another id, so these number the messages, not the dialogues. Name the "
            "dialogues' column with --id-column, or pass --id-column none if the file is one dialogue."
        )
    if rounded := next(filter(_ROUNDED.fullmatch, last_part), None):
        raise MiedsError(
            f"{path}: a spreadsheet rounded an id to {rounded}, so dialogues cannot be told apart. "
            "Export the file again with the ids formatted as text."
        )
    # Dialogues leave in order, each once it and all before it have ended.
    ends = np.maximum.accumulate(np.fromiter(last_part.values(), np.int64))
    ids = list(last_part)
    positions = last_part
    positions.update(zip(ids, range(len(ids)), strict=True))
    held: list[pa.Table] = []
    done, previous = 0, -1
    for number, part in enumerate(chain(first, parts)):
        names = pc.dictionary_encode(part["id"].combine_chunks())
        known = np.array([positions[name] for name in names.dictionary.to_pylist()], np.int64)
        numbers = known[names.indices.to_numpy()]
        opens = np.diff(numbers, prepend=previous) != 0
        held.append(part.set_column(0, "dialogue", [numbers]).append_column("opens", [opens]))
        previous = numbers[-1]
        if (ended := int(np.searchsorted(ends, number, "right"))) > done:
            waiting = pa.concat_tables(held).sort_by("dialogue")
            dialogue = waiting["dialogue"].to_numpy()
            for start in range(done, ended, _DIALOGUES_AT_ONCE):
                stop = min(ended, start + _DIALOGUES_AT_ONCE)
                low, high = np.searchsorted(dialogue, [start, stop])
                messages = waiting[low:high].set_column(0, "dialogue", [dialogue[low:high] - start])
                yield _parted(messages, [name.partition(_AGAIN)[0] for name in ids[start:stop]], path)
            held, done = [waiting[high:]], ended


def _parted(rows: pa.Table, ids: list[str], path: Path) -> Batch:
    """An export that was appended without its header shows where an id comes back after other dialogues.

    It then opens as it did at first, and either its sequence starts again or weeks have gone by.
    """
    dialogue, opens = rows["dialogue"].to_numpy(), rows["opens"].to_numpy()
    rows, begins = rows.drop_columns("opens"), np.diff(dialogue, prepend=-1) != 0
    back = np.flatnonzero(opens & ~begins & ~np.append(opens[1:], True))
    if len(back):
        first = np.searchsorted(dialogue, dialogue[back])
        alike = np.asarray(pc.equal(rows["speaker"].take(back), rows["speaker"].take(first)))
        values = rows["order"].take(np.concatenate([back, back - 1, first])).combine_chunks()
        now, before, opening = _keys(values).reshape(3, len(back), 2)
        restarts = (now == opening) & (before > now) & (now >= 0) & (now < _FIRST_TIMESTAMP)
        seconds = (now - before) / np.where(now > 1000 * _FIRST_TIMESTAMP, 1000, 1)
        later = (now > _FIRST_TIMESTAMP) & (np.abs(seconds) > _TWO_WEEKS)
        begins[back] = alike & (restarts | later).all(axis=1)
    parts = rows.set_column(0, "dialogue", [np.cumsum(begins) - 1])
    return Batch([path] * int(begins.sum()), [ids[number] for number in dialogue[begins]], parts)


def _with_ids(parts: Iterable[pa.Table], path: Path, run: Run) -> Iterator[pa.Table]:
    """Fill in blank ids where, as in merged cells, each id stands only on its dialogue's first row."""
    above = ""
    for part in parts:
        ids = part["id"].combine_chunks()
        if (blank := np.asarray(pc.is_in(ids, pa.array(_NO_ID)))).any():
            given = ids.filter(~blank)
            if pc.count_distinct(given).as_py() == len(given):
                ids = pc.fill_null_forward(pc.if_else(blank, None, ids)).fill_null(above)
                part = part.set_column(0, "id", ids)
            else:
                for row in part.filter(blank).to_pylist():
                    row.pop(SECTION, None)
                    run.reject(path, row.pop("line"), "a message has no dialogue id. Fill it in", row)
                part = part.filter(~blank)
        if len(part):
            above = part["id"][-1].as_py()
            yield part


def _by_section(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Each sheet, and each export appended to a file, numbers its dialogues anew.

    Only a header that is repeated at the top of a page may stand inside a dialogue.
    """
    section, opener, last, last_key, last_line, carried_on = 1, None, None, "", 0, {}
    for part in parts:
        if SECTION not in part.column_names:
            yield part
            continue
        numbers, part = part[SECTION].to_numpy(), part.drop_columns(SECTION)
        pieces = []
        for start, end in pairwise([0, *np.flatnonzero(np.diff(numbers)) + 1, len(part)]):
            ids = part["id"][start:end].combine_chunks()
            if opener is None or numbers[start] != section:
                goes_on = ids[0].as_py() == last != opener and part["line"][start].as_py() > last_line
                section, opener, carried_on = (
                    numbers[start],
                    ids[0].as_py(),
                    {last: last_key} if goes_on else {},
                )
            keys = ids if section == 1 else pc.binary_join_element_wise(ids, str(section), _AGAIN)
            for name, key in carried_on.items():
                keys = pc.if_else(pc.equal(ids, name), key, keys)
            last, last_key, last_line = ids[-1].as_py(), keys[-1].as_py(), part["line"][end - 1].as_py()
            pieces.append(keys)
        yield part.set_column(0, "id", pa.concat_arrays(pieces))


_WAY_OUT = "Write times like 2024-03-01 09:30:00, or keep the file's order with --order-column none"
_NO_DATE = datetime(1904, 1, 1, tzinfo=UTC)
_HALF_A_DAY, _TWO_WEEKS, _LEAP_YEAR = 12 * 3600, 14 * 86_400, 366 * 86_400
_FIRST_TIMESTAMP = 5e8  # seconds since 1970; smaller numbers are a sequence
_YEAR_FIRST = re.compile(r"\d{4}")
_HALF_OF_DAY = re.compile(r"(上午|凌晨|早上|下午|晚上)\s*([\d:]+)")


def message_order(dialogue: NDArray[np.int64], values: pa.Array) -> tuple[NDArray[np.int64], dict[int, str]]:
    """The positions that sort the messages, and the problem with each message whose place cannot be told.

    A message with no value stays behind the one above it, and so do messages with equal values.
    """
    if (plain := _plain_keys(values)) is not None:
        return _sorted(dialogue, plain), {}
    readings = _keys(values)
    problems = {
        int(at): f"{_quoted(values[at].as_py())} is neither a number nor a time. {_WAY_OUT}"
        for at in np.flatnonzero(np.isnan(readings[:, 0]) & np.asarray(pc.not_equal(values, "")))
    }
    month_first, day_first = (_sorted(dialogue, _over_new_year(dialogue, keys)) for keys in readings.T)
    unmoved = np.arange(len(dialogue))
    for start in np.searchsorted(dialogue, np.unique(dialogue[month_first != day_first])):
        own = slice(start, np.searchsorted(dialogue, dialogue[start], "right"))
        # The reading under which the file is already in order is the right one.
        if (day_first[own] == unmoved[own]).all():
            month_first[own] = day_first[own]
        elif (month_first[own] != unmoved[own]).any():
            problems[int(start)] = (
                f"the order depends on whether {values[start]} has the day first. {_WAY_OUT}"
            )
    seconds = readings[:, 0] - _NO_DATE.timestamp()
    past_midnight = (np.diff(seconds) < -_HALF_A_DAY) & (np.diff(dialogue) == 0) & (seconds[:-1] < 86_400)
    for at in np.flatnonzero(past_midnight) + 1:
        problems[int(at)] = f"{values[at]} has no date, and may be on the next day. {_WAY_OUT}"
    return month_first, problems


def _plain_keys(values: pa.Array) -> NDArray[np.float64] | None:
    """Numbers, or ISO times in seconds, if that is what all the values are."""
    given = pc.if_else(pc.equal(values, ""), None, values)
    for kind in (pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            keys = given.cast(kind)
            if kind != pa.float64():
                keys = pc.divide(keys.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
            return np.asarray(keys.to_numpy(zero_copy_only=False))
    return None


def _keys(values: pa.Array) -> NDArray[np.float64]:
    """Each value as a number, read month first and day first."""
    if (plain := _plain_keys(values)) is not None:
        return np.stack([plain, plain], axis=1)
    distinct = pc.dictionary_encode(values)
    readings = np.array([_readings(value) for value in distinct.dictionary.to_pylist()])
    return np.asarray(readings[distinct.indices.to_numpy()], np.float64)


def _quoted(value: str) -> str:
    """Where columns have slipped, the value may be a patient's words."""
    return repr(value) if len(value) <= 20 and not is_personal(value) else "a message's place in the order"


def _over_new_year(dialogue: NDArray[np.int64], keys: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of dates with no year, those over half a year before their dialogue's latest are in the next year."""
    seconds = keys - _NO_DATE.timestamp()
    seconds[~((seconds >= 0) & (seconds < _LEAP_YEAR))] = np.nan
    latest = np.full(dialogue[-1] + 1, np.nan)
    np.fmax.at(latest, dialogue, seconds)
    return np.where(latest[dialogue] - seconds > _LEAP_YEAR / 2, keys + _LEAP_YEAR, keys)


def _sorted(dialogue: NDArray[np.int64], keys: NDArray[np.float64]) -> NDArray[np.int64]:
    opens = np.diff(dialogue, prepend=-1) != 0
    keys = np.where(opens & np.isnan(keys), -np.inf, keys)
    positions = np.arange(len(keys))
    keys = keys[np.maximum.accumulate(np.where(np.isnan(keys), 0, positions))]
    return positions if (opens[1:] | (keys[1:] >= keys[:-1])).all() else np.lexsort((keys, dialogue))


def _readings(value: str) -> tuple[float, float]:
    """A value as a number, read month first and day first. NaN if it is no time."""
    text = unicodedata.normalize("NFKC", value).strip()
    if number := re.fullmatch(r"[^\d:/]{0,8}?(\d+(?:,\d{3})*(?:\.\d+)?)[轮句条.]?", text):
        return (float(number[1].replace(",", "")),) * 2
    text = re.sub(r"[时点分]", ":", re.sub(r"[年月]", "-", text)).replace("日", " ").rstrip(":秒")
    text = _HALF_OF_DAY.sub(lambda m: f" {m[2]} {'PM' if m[1] in '下午晚上' else 'AM'}", text)
    try:
        month_first = parser.parse(text, default=_NO_DATE)
        day_first = (
            month_first if _YEAR_FIRST.match(text) else parser.parse(text, default=_NO_DATE, dayfirst=True)
        )
    except (ValueError, OverflowError):
        return np.nan, np.nan
    return month_first.timestamp(), day_first.timestamp()


MAX_MESSAGE_CHARACTERS = 50_000

_CODES = {PATIENT: 0, DOCTOR: 1, DROP: 2, SYSTEM: 3}
_UNKNOWN = 4
_DROPPED = {DROP: "speaker set to drop", SYSTEM: "system prompt or notice"}


def check_batch(batch: Batch, run: Run) -> tuple[Turns, list[int]]:
    """The messages in order, without broken dialogues. Also gives the positions of those dialogues."""
    dialogue = batch.messages["dialogue"].to_numpy()
    names, texts, orders = (batch.messages[name].combine_chunks() for name in ("speaker", "text", "order"))
    distinct = pc.dictionary_encode(names)
    speakers, codes = distinct.dictionary.to_pylist(), distinct.indices.to_numpy()
    known = [_CODES.get(run.speakers.role(name) or "", _UNKNOWN) for name in speakers]
    roles = np.array(known, np.int8)[codes]

    order: NDArray[np.int64] = np.arange(len(texts))
    problems: dict[int, str] = {}
    if pc.max(pc.binary_length(orders)).as_py():
        order, problems = message_order(dialogue, orders)
    if _UNKNOWN in known:
        problem = unknown_speakers(
            [name for name, code in zip(speakers, known, strict=True) if code == _UNKNOWN]
        )
        problems |= dict.fromkeys(np.flatnonzero(roles == _UNKNOWN).tolist(), problem)
    for at in np.flatnonzero(np.asarray(pc.binary_length(texts)) > MAX_MESSAGE_CHARACTERS):
        if (length := len(texts[at].as_py())) > MAX_MESSAGE_CHARACTERS:
            problems[int(at)] = (
                f"a message of {length:,} characters, over the limit of {MAX_MESSAGE_CHARACTERS:,}. Split it"
            )
    broken = _reject(batch, problems, run)
    sources = _sources(batch, {code: named_in(name) for code, name in enumerate(speakers)}, codes)

    sound = ~np.isin(dialogue, broken)
    run.tally.dialogues_read += len(batch.ids) - len(broken)
    run.tally.messages_read += int(sound.sum())
    if len(moved := np.unique(dialogue[sound & (order != np.arange(len(order)))])):
        run.tally.reordered += len(moved)
        roles, texts = roles[order], texts.take(order)
    for role, cause in _DROPPED.items():
        if _CODES[role] in known:
            run.tally.dropped += {cause: int((sound & (roles == _CODES[role])).sum())}
    messages = Turns(batch.ids, dialogue, roles == _CODES[DOCTOR], texts, sources)
    return messages.where(sound & (roles < _CODES[DROP])), broken


def _reject(batch: Batch, problems: dict[int, str], run: Run) -> list[int]:
    dialogue = batch.messages["dialogue"].to_numpy()
    broken: list[int] = []
    for at in sorted(problems):
        if (position := int(dialogue[at])) not in broken[-1:]:
            broken.append(position)
            start, end = np.searchsorted(dialogue, [position, position + 1])
            own: pa.Table = batch.messages[start:end]
            fields = ["speaker", "text", *(["order"] if any(own["order"].to_pylist()) else [])]
            record = {"id": batch.ids[position], "messages": own.select(fields).to_pylist()}
            run.reject(batch.paths[position], batch.messages["line"][at].as_py(), problems[at], record)
    return broken


def _sources(batch: Batch, speakers: Mapping[int, list[str]], codes: NDArray[np.int32]) -> Sources:
    """`speakers` holds the personal names in each speaker's, and `codes` each message's speaker."""
    dialogue, numbers = batch.messages["dialogue"].to_numpy(), np.arange(len(batch.ids))
    lines = np.append(batch.messages["line"].to_numpy(), 0)[np.searchsorted(dialogue, numbers)]
    carried = {}
    for name in batch.messages.column_names:
        if name.startswith(CARRIED):
            values = batch.messages[name].combine_chunks().fill_null("")
            filled = np.flatnonzero(np.asarray(pc.binary_length(values)))[::-1]
            firsts = np.full(len(numbers), len(values))
            firsts[dialogue[filled]] = filled
            carried[name] = pa.concat_arrays([values, pa.array([""])]).take(firsts)
    names: dict[int, list[str]] = {}
    for path, own in groupby(range(len(batch.ids)), batch.paths.__getitem__):
        in_file = named_in(path.name) + named_in(path.parent.name)
        for number in own:
            if in_file or not batch.ids[number].isascii():
                names[number] = in_file + named_in(batch.ids[number])
    speaks = np.isin(codes, [code for code, found in speakers.items() if found])
    for number, code in set(zip(dialogue[speaks].tolist(), codes[speaks].tolist(), strict=True)):
        names[number] = [*names.get(number, ()), *speakers[code]]
    return Sources(batch.paths, lines, carried, names)
