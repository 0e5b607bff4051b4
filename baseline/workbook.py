"""Findings for people and statistics programs: an Excel workbook, or two CSV files."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from mieds import __version__
from mieds.baseline.calibration import Calibration
from mieds.baseline.findings import (
    ALSO_DENIED,
    GENERAL_TALK,
    IN_PASSING,
    OVER,
    PAST,
    PRESENT,
    SUPPOSED,
    TENTATIVE,
    Chart,
    Entry,
)
from mieds.baseline.model import Model
from mieds.core.errors import MiedsError
from mieds.core.language import LANGUAGES, current_language, in_language
from mieds.core.language import gettext as _
from mieds.core.reading import read_start
from mieds.core.writing import atomic_file, write_csv
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.schemas.ontology import STANDARD_ROLES, Role
from mieds.schemas.table import Table

SUFFIXES = (".xlsx", ".csv")
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384  # Excel's
_WINDOWS_AT_ONCE = 2000
_AUTHOR = "mieds"
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,8})(?:\.\d{0,5}[1-9])?")  # no digit of it is lost as a number
_ROLE_MEANINGS = dict(zip(Role, ("有", "无", "医生肯定", "医生否定", "提到但未确定"), strict=True))
# An ontology words its statuses for Chinese annotators.
_IN_ENGLISH = {
    **{"患者有": "has", "患者没有": "does not have", "医生诊断": "diagnosed", "医生排除": "ruled out"},
    **{"已做": "done", "未做": "not done", "已用": "used", "未用": "not used", "有": "yes", "无": "no"},
    **{"医生建议": "advised", "医生不建议": "advised against", "正常": "normal", "异常": "abnormal"},
    **{"医生肯定": "affirmed by the doctor", "医生否定": "denied by the doctor", "提到但未确定": "unsettled"},
}


@dataclass(frozen=True)
class Sheet:
    name: str
    header: Sequence[str]
    rows: Iterator[Sequence[object]]
    widths: Sequence[int]  # the last serves for all further columns


class Workbook:
    """Collects the findings of tables, and writes them when all columns are known."""

    def __init__(self, path: Path, model: Model) -> None:
        self.paths, self.model = _paths(path), model
        self.ontology, self.chart = model.ontology, Chart(model.ontology, model.calibration != Calibration())
        self._entries: dict[str, list[Entry]] = {}
        self._carried: dict[str, Mapping[str, str]] = {}

    def add(self, table: Table, carried: Mapping[str, Mapping[str, str]]) -> None:
        for part in map(table.take, table.parts(_WINDOWS_AT_ONCE)):
            findings = part.findings()
            for dialogue in part.dialogues():
                entries = self.chart.entries(dialogue, findings[dialogue.id])
                self._entries.setdefault(dialogue.id, []).extend(entries)
        self._carried |= carried

    @property
    def findings(self) -> int:
        return sum(map(len, self._entries.values()))

    def write(self) -> None:
        cells = {name: self._cells(entries) for name, entries in self._entries.items()}
        found = Counter(key for own in cells.values() for key in own)
        order = {category.name: place for place, category in enumerate(self.ontology.categories)}
        items = sorted(found, key=lambda key: (order[key[0]], -found[key], key[1]))
        names, carried = self._carried_columns()
        headings = _headings(items, [_("Consultation"), *names])
        wide = Sheet(
            _("Consultations"),
            [_("Consultation"), *names, *headings],
            ([name, *carried[name], *map(own.get, items)] for name, own in cells.items()),
            [16, 13],
        )
        long = self._findings(names, carried)
        if len(self.paths) == 1:
            _write_excel(self.paths[0], [wide, long, self._items(items, headings, cells), self._notes()])
        else:
            for path, sheet in zip(self.paths, (long, wide), strict=True):
                write_csv(path, sheet.header, sheet.rows)

    def _carried_columns(self) -> tuple[list[str], dict[str, list[object]]]:
        """A column becomes numbers only if all of it can, so that 007 and long ids stay as they are."""
        names = list(dict.fromkeys(name for own in self._carried.values() for name in own))
        texts = {
            n for own in self._carried.values() for n, v in own.items() if v and not _NUMBER.fullmatch(v)
        }

        def cell(name: str, text: str) -> object:
            return text if name in texts or not text else float(text) if "." in text else int(text)

        given = {key: self._carried.get(key, {}) for key in self._entries}
        return names, {key: [cell(name, own.get(name, "")) for name in names] for key, own in given.items()}

    def _status(self, entry: Entry) -> str:
        meaning = self.ontology.category(entry.category).statuses[entry.status]
        if meaning in STANDARD_ROLES and entry.status in self.ontology.roles:
            meaning = _ROLE_MEANINGS[self.ontology.roles[entry.status]]
        if current_language() == "en":
            return _IN_ENGLISH.get(meaning, meaning)
        # Beside a column that says whose it is, "the patient has" would mislead.
        return meaning if entry.whose == PATIENT else meaning.removeprefix("患者")

    def _cells(self, entries: Sequence[Entry]) -> dict[tuple[str, str], str]:
        """One value for each of the patient's items."""
        sides: dict[tuple[str, str], dict[Role | None, Entry]] = {}
        for entry in entries:
            if entry.whose == PATIENT:
                sides.setdefault((entry.category, entry.item), {})[self.ontology.roles.get(entry.status)] = (
                    entry
                )
        cells = {}
        for key, own in sides.items():
            entry = self.chart.decisive(own)
            earlier = {PAST: _("in the past"), OVER: _("now over")}
            cells[key] = (self.chart.is_illness(entry) and earlier.get(entry.time)) or self._status(entry)
        return cells

    def _findings(self, names: Sequence[str], carried: Mapping[str, Sequence[object]]) -> Sheet:
        people = {PATIENT: _("patient"), DOCTOR: _("doctor"), "self": _("the one who writes")}
        people |= {"child": _("child"), "mother": _("mother"), "father": _("father"), "spouse": _("partner")}
        people |= {"sibling": _("brother or sister"), "grandparent": _("grandparent")}
        remarks = {ALSO_DENIED: _("also denied"), TENTATIVE: _("tentative")}
        times = {PRESENT: _("present"), PAST: _("past"), OVER: _("over")}
        columns: dict[str, tuple[int, Any]] = {
            _("Category"): (9, lambda e: e.category),
            _("Item"): (16, lambda e: e.item),
            _("Status"): (15, self._status),
            _("Whose"): (10, lambda e: people.get(e.whose) or _("relative or other")),
            _("When"): (9, lambda e: times.get(e.time)),
            _("Duration or onset"): (13, lambda e: e.duration),
            _("Dose or value"): (18, lambda e: e.amount),
            _("Probability"): (12, lambda e: e.probability and round(e.probability, 2)),
            _("Words"): (12, lambda e: e.words),
            _("Speaker"): (10, lambda e: people.get(e.speaker)),
            _("Quotation"): (60, lambda e: e.quotation.replace("\n", " ‖ ")),
            _("Reply"): (30, lambda e: e.reply),
            _("Utterance"): (11, lambda e: e.utterance + 1),
            _("Remark"): (14, lambda e: remarks.get(e.remark)),
        }
        rows = (
            [name, *carried[name], *(cell(entry) for _width, cell in columns.values())]
            for name, entries in self._entries.items()
            for entry in entries
        )
        widths = [16, *[10] * len(names), *(width for width, _cell in columns.values())]
        return Sheet(_("Findings"), [_("Consultation"), *names, *columns], rows, widths)

    def _items(
        self,
        items: Sequence[tuple[str, str]],
        headings: Sequence[str],
        cells: Mapping[str, Mapping[tuple[str, str], str]],
    ) -> Sheet:
        counts = Counter(pair for own in cells.values() for pair in own.items())
        values = list(dict(Counter(value for own in cells.values() for value in own.values()).most_common()))

        def row(key: tuple[str, str], heading: str) -> list[object]:
            own, item = [counts[key, value] for value in values], self.ontology.items[key]
            return [
                heading,
                key[0],
                len(cells) - sum(own),
                *own,
                "、".join(filter(None, (item.gloss, *item.synonyms))),
            ]

        header = [_("Column"), _("Category"), _("not mentioned"), *values, _("Other names")]
        return Sheet(_("Items"), header, map(row, items, headings), [20, *[14] * (len(header) - 2), 60])

    def _notes(self) -> Sheet:
        left_out = self.chart.left_out
        counts = {
            "general": left_out[GENERAL_TALK],
            "supposed": left_out[SUPPOSED],
            "passing": left_out[IN_PASSING],
        }
        made = {
            "version": __version__,
            "model": f"{self.model.name} {self.model.version}",
            "ontology": self.ontology.name,
        }
        notes = [
            _("A program read these findings from the consultations, and it makes mistakes. Check a sample "
              "against the quotations before you analyse them."),
            _("This file holds patients' text. Keep it as private as the consultations."),
            _("Consultations: a row for each consultation, and a column for each item found in a patient. "
              "An empty cell means that the item was not mentioned, not that it is absent."),
            _("No item includes another: to count fever, add the columns of high and of low fever."),
            _("Where patient and doctor both speak of an item, the cell holds what was affirmed, unless the "
              "doctor later ruled it out. Findings has a row for each of them, and for other people's "
              "findings."),
            _("A complaint that has stopped is still a finding, marked as over. Unsettled means suspected, "
              "or asked about with no plain answer. Durations, doses and values are as said; for a fever, "
              "the highest."),
            _("Left out: %(general)s mentions in general talk, %(supposed)s that were only supposed or asked "
              "about, and %(passing)s that were named in passing.") % counts,
            _("The probabilities are not calibrated on labelled data: use them only to choose what to check "
              "first.") * (not self.chart.calibrated),
            _("Made by mieds %(version)s, with the model %(model)s and the ontology %(ontology)s.") % made,
        ]  # fmt: skip
        return Sheet(_("Read me"), [_("Read me")], ([note] for note in notes if note), [120])


def _headings(items: Sequence[tuple[str, str]], taken: Sequence[str]) -> list[str]:
    """An item's name, with its category where two columns would share it."""
    names = Counter([*taken, *(item for _category, item in items)])
    return [item if names[item] == 1 else f"{category}_{item}" for category, item in items]


def _paths(path: Path) -> list[Path]:
    return [path] if path.suffix.lower() == ".xlsx" else [path, path.with_stem(f"{path.stem}-wide")]


def check_overwrite(path: Path) -> None:
    """Only our own earlier output may be replaced."""
    taken = [each for each in _paths(path) if each.is_dir() or (each.exists() and each.stat().st_size)]
    if taken and not (path.is_file() and _is_ours(path)):
        raise MiedsError(
            f"{taken[0]}: holds something else, or was edited since mieds wrote it, and will not be "
            "replaced. Choose another name with --records."
        )


def _is_ours(path: Path) -> bool:
    if zipfile.is_zipfile(path):
        # A workbook that somebody saved, and so may have corrected, bears their name.
        with zipfile.ZipFile(path) as book:
            about = book.read("docProps/core.xml") if "docProps/core.xml" in book.namelist() else b""
        return f"<cp:lastModifiedBy>{_AUTHOR}<".encode() in about
    header = read_start(path, 1 << 16).partition(b"\r\n")[0]
    for language in LANGUAGES:
        with in_language(language):
            if header.endswith(",".join([_("Quotation"), _("Reply"), _("Utterance"), _("Remark")]).encode()):
                return True
    return False


def _write_excel(path: Path, sheets: Sequence[Sheet]) -> None:
    import xlsxwriter

    if len(sheets[0].header) > MAX_COLUMNS:
        raise MiedsError(
            f"{path}: Excel holds {MAX_COLUMNS:,} columns. Give --records a name that ends in .csv."
        )
    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "use_zip64": True,
    }
    with atomic_file(path) as partial, partial.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        book.set_properties({"author": _AUTHOR})
        bold = book.add_format({"bold": True, "bg_color": "#E8EEF4", "text_wrap": True, "valign": "vcenter"})
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        styles = bold, wrapped, book.add_format({"align": "left"})
        for sheet in sheets:
            for part in count(1):
                rows = list(islice(sheet.rows, 1))
                if part > 1 and not rows:
                    break
                page = book.add_worksheet(sheet.name if part == 1 else f"{sheet.name} {part}")
                _fill(page, sheet, chain(rows, islice(sheet.rows, MAX_ROWS - 2)), styles)


def _fill(page: Any, sheet: Sheet, rows: Iterator[Sequence[object]], styles: Sequence[Any]) -> None:
    bold, wrapped, left = styles
    last, prose = len(sheet.header) - 1, len(sheet.header) == 1
    for column, width in enumerate(sheet.widths[: last + 1]):
        page.set_column(column, last if column == len(sheet.widths) - 1 else column, width)
    number = 0
    for number, row in enumerate(chain([sheet.header], rows)):
        style = bold if not number else wrapped if prose else None
        for column, cell in enumerate(row):
            if isinstance(cell, int | float):
                page.write_number(number, column, cell, left)
            elif cell:
                page.write_string(number, column, cell, style)
    if not prose:
        page.freeze_panes(1, 1)
        page.autofilter(0, 0, number, last)
