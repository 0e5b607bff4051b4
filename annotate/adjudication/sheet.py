"""The spreadsheet of disputed units, in which a reviewer may write verdicts without Label Studio."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from mieds.annotate.adjudication.vote import Decision, Vote
from mieds.annotate.agreement.judgements import NOTHING, Answer, Judgements
from mieds.core.errors import MiedsError
from mieds.core.tables import read_rows
from mieds.core.writing import write_csv
from mieds.schemas.dialogue import CHINESE_SPEAKERS

_COLUMNS = {"unit": ["unit_id"], "verdict": ["裁决"]}
_SEPARATORS = re.compile(r"\s*[;；\n]\s*")
_ANSWERS_SHOWN = 5


def free_sheet(output: Path, verdict_files: Sequence[Path]) -> Path:
    """Where to list the disputes: the first sheet beside `output` that nobody has written verdicts in."""
    passed = {path.resolve() for path in verdict_files}
    for number in count(1):
        sheet = output.with_name(f"{output.stem}-disputes{f'-{number}' if number > 1 else ''}.csv")
        if not sheet.exists() or not any(_verdict_rows(sheet)):
            break
        if sheet.resolve() not in passed:
            raise MiedsError(
                f"{sheet}: holds a reviewer's verdicts, which would be ignored. "
                f"Add --verdicts {sheet}, or move the file if they no longer apply."
            )
    return sheet


def write_sheet(path: Path, judgements: Judgements, result: Vote, units: Sequence[int]) -> None:
    """List the units with each distinct answer, commonest first, and no annotator's name."""
    tallies = [Counter(sorted(result.disputes[unit])).most_common(_ANSWERS_SHOWN) for unit in units]
    width = max(map(len, tallies), default=2)
    header = ["unit", "decision", "verdict", "settled on", "votes"]
    header += [f"answer {number + 1}" for number in range(width)]
    rows = []
    for unit, tally in zip(units, tallies, strict=True):
        answer, decision = result.rulings[unit]
        given = [judgements.spell(answer) for answer, _ in tally] + [""] * (width - len(tally))
        settled = "" if decision == Decision.TIE or answer is None else judgements.spell(answer)
        # Excel would read 2:1 as a time, and 2-1 as a date.
        votes = " to ".join(str(votes) for _, votes in tally)
        rows.append([judgements.units[unit], decision.value, "", settled, votes, *given])
    if judgements.windows is not None:
        header.append("text")
        for row, window in zip(rows, judgements.windows.take(units).windows, strict=True):
            row.append("\n".join(f"{CHINESE_SPEAKERS.get(who, who)}：{text}" for who, text in window.turns))
    write_csv(path, header, rows)


def read_verdicts(paths: Sequence[Path], judgements: Judgements) -> dict[int, Answer]:
    """The verdicts by unit. A later file overrules an earlier one."""
    units = {name: number for number, name in enumerate(judgements.units)} if paths else {}
    labels = {name: number for number, name in enumerate(judgements.labels)}
    verdicts: dict[int, Answer] = {}
    for path in paths:
        found: dict[int, Answer] = {}
        for line, name, verdict in _verdict_rows(path):
            place = f"{path}, line {line}"
            if name not in units:
                raise MiedsError(
                    f"{place}: the annotations have no unit {name!r}. If a spreadsheet rewrote the name, "
                    "type it again as text."
                )
            answer = _parsed(verdict, labels, place)
            if judgements.single_label and len(answer) > 1:
                raise MiedsError(
                    f"{place}: every annotator gave one label, but the verdict has several. Keep one."
                )
            if found.setdefault(units[name], answer) != answer:
                raise MiedsError(f"{place}: a second, different verdict for {name}. Keep one.")
        if not found:
            raise MiedsError(
                f"{path}: the verdict column is empty. Copy the right answers into it, and save."
            )
        verdicts |= found
    return verdicts


def _verdict_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    rows = read_rows(path, _COLUMNS, required=list(_COLUMNS))
    return ((line, row["unit"], row["verdict"]) for line, row in rows if row["verdict"])


def _parsed(verdict: str, labels: Mapping[str, int], place: str) -> Answer:
    if verdict == NOTHING and verdict not in labels:
        return ()
    names = [verdict] if verdict in labels else [name for name in _SEPARATORS.split(verdict) if name]
    if unknown := [name for name in names or [verdict] if name not in labels]:
        raise MiedsError(
            f"{place}: {unknown[0]!r} is not a label. Copy one of the answers, or write labels such as "
            f"{next(iter(labels), NOTHING)} with ; between them, or {NOTHING}."
        )
    return tuple(sorted({labels[name] for name in names}))
