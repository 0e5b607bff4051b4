"""Putting a dialogue's messages in order, by times or sequence numbers as people write them."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from mieds.dataset.clean.mask import is_personal

_WAY_OUT = "Write times like 2024-03-01 09:30:00, or keep the file's order with --order-column none"
_NO_DATE = datetime(1904, 1, 1, tzinfo=UTC)
_HALF_A_DAY, _LEAP_YEAR = 12 * 3600, 366 * 86_400
_YEAR_FIRST = re.compile(r"\d{4}")
_HALF_OF_DAY = re.compile(r"(?:(?P<morning>上午|凌晨|早上|中午(?= ?1[01]))|[中下]午|晚上)\s*(?P<time>[\d:]+)")
_WEEKDAY = re.compile(r"\(?(?:星期|周)[一二三四五六日天]\)?")


def message_order(dialogue: NDArray[np.int64], values: pa.Array) -> tuple[NDArray[np.int64], dict[int, str]]:
    """The positions that sort the messages, and the problem with each message whose place cannot be told.

    A message with no value stays behind the one above it, and so do messages with equal values.
    """
    if (plain := _plain_keys(values)) is not None:
        return _sorted(dialogue, plain), {}
    readings = order_keys(values)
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
    """Numbers, or times with the year first in seconds, if that is what all the values are."""
    given = pc.if_else(pc.equal(values, ""), None, values)
    if (keys := _cast(given, pa.float64())) is None:
        # As Excel writes them: 2024/3/1 9:30.
        iso = pc.replace_substring_regex(given, r"^(\d{4})[/.年](\d\d?)[/.月](\d\d?)(?:日 ?| )", r"\1-\2-\3 ")
        iso = pc.utf8_rtrim(pc.replace_substring_regex(iso, r"([- :])(\d)\b", r"\10\2"), " ")
        times = _cast(iso, pa.timestamp("us")) or _cast(iso, pa.timestamp("us", "UTC"))
        if times is None:
            return None
        keys = pc.divide(times.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
    return np.asarray(keys.to_numpy(zero_copy_only=False))


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        values[:20].cast(kind)  # each value that fails is slow
        return values.cast(kind)
    return None


def order_keys(values: pa.Array) -> NDArray[np.float64]:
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
    text = re.sub("[时点分]", ":", re.sub("[年月]", "-", _WEEKDAY.sub(" ", text)))
    text = text.replace("日", " ").rstrip(":秒")
    text = _HALF_OF_DAY.sub(lambda m: f" {m['time']} {'AM' if m['morning'] else 'PM'}", text)
    try:
        month_first = parser.parse(text, default=_NO_DATE)
        day_first = (
            month_first if _YEAR_FIRST.match(text) else parser.parse(text, default=_NO_DATE, dayfirst=True)
        )
    except (ValueError, OverflowError):
        return np.nan, np.nan
    return month_first.timestamp(), day_first.timestamp()
