"""Finding a table's header row, and the wanted columns in it."""

import csv
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from mieds.core.errors import MiedsError

HEADER_ROWS = 50
SEPARATORS = ",\t;|，；"

_LONGEST_HEADER = 100_000


class MissingColumnsError(MiedsError):
    """No row holds the headers that are needed."""


@dataclass(frozen=True)
class Header:
    line: int
    cells: Sequence[str]
    positions: Mapping[str, int]  # of each wanted column that the table has
    separator: str = ""


@lru_cache(4096)
def plain_name(name: str) -> str:
    """A header, key or speaker, less the case, spacing and punctuation in which spellings differ."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_header(
    rows: Sequence[Sequence[str]], columns: Mapping[str, Sequence[str]], required: Collection[str], path: Path
) -> Header | None:
    """The first row that has the most wanted columns, the required ones among them."""
    best = None
    for line, cells in enumerate(rows, 1):
        names = list(map(plain_name, cells))
        positions: dict[str, int] = {}
        for column, aliases in columns.items():
            wanted = map(plain_name, (*aliases, column))
            found = (names.index(name) for name in wanted if name and name in names)
            if (at := next((i for i in found if i not in positions.values()), None)) is not None:
                positions[column] = at
        if positions.keys() >= set(required) and len(positions) > (len(best.positions) if best else 0):
            best = Header(line, cells, positions)
    if best:
        names = list(map(plain_name, best.cells))
        for at in best.positions.values():
            if names.count(names[at]) > 1:
                raise MiedsError(
                    f"{path}, line {best.line}: two columns are headed {best.cells[at]}. Rename one."
                )
    return best


def find_separated_header(
    text: str, columns: Mapping[str, Sequence[str]], required: Collection[str], path: Path
) -> Header | None:
    """The header near the start of a text, under whichever separator shows the most wanted columns."""
    lines = [line[:_LONGEST_HEADER] for line in text.split("\n", HEADER_ROWS)[:HEADER_ROWS]]
    headers = []
    for separator in SEPARATORS:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
        if header := find_header(rows, columns, required, path):
            headers.append(replace(header, separator=separator))
    return max(headers, key=lambda header: (len(header.positions), len(header.cells)), default=None)


def missing_columns(
    path: Path, rows: Sequence[Sequence[str]], columns: Mapping[str, Sequence[str]], required: Collection[str]
) -> MissingColumnsError:
    filled = [", ".join(filter(None, row)) for row in rows[:HEADER_ROWS] if any(map(str.strip, row))]
    if not filled:
        return MissingColumnsError(f"{path}: is empty.")
    needed = "; ".join(
        " or ".join(list(dict.fromkeys(columns[name] or [name]))[:4]) for name in required or columns
    )
    return MissingColumnsError(
        f"{path}: no row holds the headers needed ({needed}). It starts: {filled[0][:120]!r}. "
        "Add or rename the headers."
    )
