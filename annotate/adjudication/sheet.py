"""The spreadsheet of disputes, in which a reviewer may write verdicts, and the record of those verdicts.

A verdict belongs to the text beside it, not to the unit's name, which may have changed since.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from mieds.annotate.adjudication.by_mention import Spot
from mieds.annotate.adjudication.vote import Decision
from mieds.annotate.agreement.judgements import NOTHING
from mieds.core.errors import MiedsError
from mieds.core.reading import read_json
from mieds.core.tables import read_rows
from mieds.core.writing import write_csv, write_json
from mieds.dataset.identity import identities
from mieds.dataset.split_key import relative_path
from mieds.schemas.dialogue import CHINESE_SPEAKERS, Dialogue, Utterance
from mieds.schemas.parquet import check_version

FORMAT_VERSION = 1

_COLUMNS = {"unit": ["unit_id"], "verdict": ["裁决"], "text": ["原文"]}
_SEPARATORS = re.compile(r"\s*[;；\n]\s*")
_SPOT = re.compile(r".*#(\d+):(\d+)-(\d+):([^#]*)", re.DOTALL)
_SPEAKER = re.compile(f"^({'|'.join(CHINESE_SPEAKERS.values())})：", re.MULTILINE)
_ANSWERS_SHOWN = 5
_CELL_CHARACTERS = 30_000  # Excel cuts a cell a little after this


class Dispute(NamedTuple):
    unit: str
    decision: Decision
    settled: str  # empty for a tie
    answers: Sequence[str]  # one for each side
    text: str | None  # a CSV's units have none


def transcript(turns: Iterable[Utterance]) -> str:
    return "\n".join(f"{CHINESE_SPEAKERS[speaker]}：{text}" for speaker, text in turns)


def spot_text(spot: Spot) -> str:
    """The mention in brackets, with the utterance before it and the two after."""
    at, start, end = spot.shown[:3]
    turns = spot.dialogue.utterances
    speaker, text = turns[at]
    marked = Utterance(speaker, f"{text[:start]}【{text[start:end]}】{text[end:]}")
    return transcript([*turns[max(at - 1, 0) : at], marked, *turns[at + 1 : at + 3]])


def write_sheet(path: Path, disputes: Sequence[Dispute]) -> None:
    """List the units with each distinct answer, commonest first, and no annotator's name."""
    tallies = [Counter(sorted(dispute.answers)).most_common(_ANSWERS_SHOWN) for dispute in disputes]
    width, with_text = max(map(len, tallies), default=2), any(d.text is not None for d in disputes)
    header = ["unit", "decision", "verdict", "settled on", "votes"]
    header += [*(f"answer {number + 1}" for number in range(width)), *["text"] * with_text]
    rows = []
    for (unit, decision, settled, _, text), tally in zip(disputes, tallies, strict=True):
        given = [answer for answer, _ in tally] + [""] * (width - len(tally))
        # Excel would read 2:1 as a time, and 2-1 as a date.
        votes = " to ".join(str(votes) for _, votes in tally)
        rows.append([unit, decision.value, "", settled, votes, *given, *[text] * with_text])
    write_csv(path, header, rows)


def free_sheet(output: Path) -> Path:
    """Where to list the disputes: the first sheet beside `output` that nobody has written verdicts in."""
    names = (f"{output.stem}-disputes{f'-{number}' if number > 1 else ''}.csv" for number in count(1))
    return next(s for s in map(output.with_name, names) if not s.exists() or not _has_verdicts(s))


def _has_verdicts(sheet: Path) -> bool:
    return any(row["verdict"] for _, row in _rows(sheet))


def _rows(sheet: Path) -> Iterator[tuple[int, dict[str, str]]]:
    return read_rows(sheet, _COLUMNS, required=["unit", "verdict"])


class Verdict(NamedTuple):
    sheet: str  # its path from the output's folder
    line: int
    unit: str
    verdict: str  # empty once the reviewer has cleared it
    text: str  # for a CSV's unit, that file's name

    def labels(self, known: Mapping[str, object]) -> list[str]:
        if self.verdict in known:
            return [self.verdict]
        names = [name for name in _SEPARATORS.split(self.verdict) if name]
        return [] if self.verdict == NOTHING else names or [self.verdict]


@dataclass(frozen=True)
class Verdicts:
    all: Sequence[Verdict]  # a later one overrules an earlier
    new: frozenset[Verdict]  # met for the first time, or in a sheet that was named


def record_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.verdicts.json")


def read_verdicts(
    named: Sequence[Path], output: Path | None, texts: Mapping[str, str], csv_name: str | None
) -> Verdicts:
    """Those on record for `output`, then those in the sheets that it knows, then in the `named` sheets.

    `texts` is each unit's text now, which stands in where a sheet has none.
    """
    folder = output.parent if output else Path()
    recorded = _read_record(record_path(output)) if output else []
    held = {(v.sheet, v.unit, _plain(v.text)): v for v in recorded}
    sheets = dict.fromkeys((v.sheet for v in recorded if (folder / v.sheet).is_file()), False)
    beside = dict.fromkeys((sheet.name for sheet in _sheets_beside(output)), False) if output else {}
    sheets |= beside
    for sheet in (relative_path(path, folder) for path in named):
        sheets.pop(sheet, None)
        sheets[sheet] = True
    new = set()
    for sheet, is_named in sheets.items():
        path, before = folder / sheet, {v.unit: v for v in recorded if v.sheet == sheet}
        found: dict[tuple[str, str], str] = {}
        for line, row in _rows(path):
            unit, verdict, text = row["unit"], row["verdict"], row.get("text") or csv_name
            if unit in before and before[unit].verdict == verdict and not row.get("text"):
                text = before[unit].text
            elif verdict and not row.get("text"):
                if csv_name and not is_named and not before:
                    raise MiedsError(
                        f"{path}: holds a reviewer's verdicts, which would be ignored. "
                        f"Add --verdicts {path}, or move the file if they no longer apply."
                    )
                if unit not in texts:
                    raise MiedsError(
                        f"{path}, line {line}: the annotations have no unit {unit!r}. If a spreadsheet "
                        "rewrote the name, type it again as text."
                    )
            read = Verdict(sheet, line, unit, verdict, (is_named and csv_name) or text or texts.get(unit, ""))
            key = sheet, unit, _plain(read.text)
            if verdict and found.setdefault(key[1:], verdict) != verdict:
                raise MiedsError(f"{path}, line {line}: a second, different verdict for {unit}. Keep one.")
            changed = verdict != (held[key].verdict if key in held else "")
            if (changed or is_named) if verdict else (changed and key[1:] not in found):
                held.pop(key, None)
                held[key] = read
                new.add(read)
        if is_named and not found and not before:
            raise MiedsError(
                f"{path}: the verdict column is empty. Copy the right answers into it, and save."
            )
    return Verdicts(list(held.values()), frozenset(new))


def has_verdicts(named: Sequence[Path], output: Path | None) -> bool:
    if named or not output:
        return bool(named)
    return record_path(output).exists() or any(map(_has_verdicts, _sheets_beside(output)))


def _sheets_beside(output: Path) -> list[Path]:
    ours = re.compile(rf"{re.escape(output.stem)}-disputes(?:-(\d+))?\.csv")
    found = filter(None, (ours.fullmatch(path.name) for path in output.parent.glob("*-disputes*.csv")))
    return [output.with_name(name[0]) for name in sorted(found, key=lambda name: int(name[1] or 1))]


def _read_record(path: Path) -> list[Verdict]:
    if not path.exists():
        return []
    data = read_json(path)
    try:
        check_version(data["version"], FORMAT_VERSION, path)
        return [Verdict(**verdict) for verdict in data["verdicts"]]
    except (KeyError, TypeError) as error:
        raise MiedsError(f"{path}: not a record of verdicts. Move it away.") from error


def write_record(verdicts: Verdicts, output: Path) -> None:
    """Cleared verdicts go: they have undone their reviews by now."""
    if (standing := [v for v in verdicts.all if v.verdict]) or record_path(output).exists():
        write_json(record_path(output), {"version": FORMAT_VERSION, "verdicts": standing})


def units_of(
    verdicts: Sequence[Verdict], texts: Mapping[str, str], disputed: set[str]
) -> dict[Verdict, list[str]]:
    """The units that show each verdict's text now. Among several, its own name or else the disputed ones."""
    by_text: dict[str, list[str]] = defaultdict(list)
    for unit, text in texts.items():
        by_text[_plain(text)].append(unit)
    found = {}
    for verdict in verdicts:
        alike = by_text.get(_plain(verdict.text), [])
        units = [unit for unit in alike if _same_place(unit, verdict.unit)]
        dialogue, _, place = verdict.unit.rpartition("#")
        units = [unit for unit in units if unit.rpartition("#")[0] == dialogue] or units
        units = [unit for unit in units if unit.rpartition("#")[2] == place] or units
        found[verdict] = units if len(units) == 1 else [unit for unit in units if unit in disputed]
    # The text may have been masked or cleaned further since.
    lost = [verdict for verdict in verdicts if not found[verdict] and verdict.unit in texts]
    digests = identities([_dialogue(text) for v in lost for text in (v.text, texts[v.unit])])
    return found | {v: [v.unit] for v, a, b in zip(lost, digests[::2], digests[1::2], strict=True) if a == b}


def _plain(text: str) -> str:
    """What is left of a cell whichever way it was saved. Excel writes ? for what GBK lacks."""
    text = text[:_CELL_CHARACTERS].encode("gbk", "ignore").decode("gbk")
    return re.sub(r"[\s?【】]", "", text.replace("_x000D_", ""))


def _same_place(unit: str, other: str) -> bool:
    """Whether both are windows, or mentions whose spans overlap."""
    one, two = _SPOT.fullmatch(unit), _SPOT.fullmatch(other)
    if not one or not two:
        return not one and not two
    return one[1] == two[1] and int(one[2]) < int(two[3]) and int(two[2]) < int(one[3])


def _dialogue(text: str) -> Dialogue:
    parts, speakers = _SPEAKER.split(text), {name: speaker for speaker, name in CHINESE_SPEAKERS.items()}
    return Dialogue("", tuple(map(Utterance, map(speakers.__getitem__, parts[1::2]), parts[2::2])))
