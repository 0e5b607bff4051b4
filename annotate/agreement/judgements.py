"""Who gave which answer for which unit, read from an annotations table or from any tool's CSV."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.core.tables import frame_rows, read_rows
from mieds.schemas.parquet import Source, is_path, is_table, read_table
from mieds.schemas.table import Kind, Outcome, Table

Numbers = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]

# A set of labels, as their positions in `Judgements.labels`, in rising order.
Answer = tuple[int, ...]
NOTHING = "(nothing)"


@dataclass(frozen=True, eq=False)
class Judgements:
    """The annotations of windows, or of a CSV's units. An annotator has at most one for each unit."""

    units: Sequence[str]
    annotators: Sequence[str]  # sorted
    labels: Sequence[str]
    answers: Sequence[Answer]  # the distinct ones; the first is always the empty set

    # One entry per annotation.
    unit: Numbers
    annotator: Numbers
    answer: Numbers
    suggested: Mask
    suggestion_kept: Mask
    seconds: Floats

    dialogue: Numbers  # one entry per unit
    reviews: Mapping[int, Sequence[Answer]]  # reviewers' decisions, by unit
    left_out: Mapping[str, int]  # rows that are not annotations, by reason
    windows: Table | None = None  # a row per unit, without labels; a CSV has no text
    table: Table | None = None  # the annotations
    # For each of its rows, the unit; -1 for those that were left out.
    unit_of_row: Numbers = field(default_factory=lambda: np.zeros(0, np.intp))

    @classmethod
    def plain(
        cls,
        units: Sequence[str],
        annotators: Sequence[str],
        labels: Sequence[str],
        answers: Sequence[Answer],
        rows: Sequence[tuple[int, int, int]],
    ) -> Self:
        """From the unit, annotator and answer of each annotation, where nothing else is known."""
        unit, annotator, answer = np.array(rows, np.intp).reshape(-1, 3).T
        never, unknown = np.zeros(len(unit), np.bool_), np.full(len(unit), np.nan)
        each = unit, annotator, answer, never, never, unknown
        return cls(units, annotators, labels, answers, *each, np.arange(len(units)), {}, {})

    @cached_property
    def marks(self) -> csr_array:
        """A row per annotation, with a 1 in the column of each of its labels."""
        return indicator(self.answers, len(self.labels))[self.answer]

    @cached_property
    def single_label(self) -> bool:
        return self.windows is None and all(len(answer) <= 1 for answer in self.answers)

    def heads(self, among: Mask | None = None) -> Numbers:
        """How many annotations each unit has."""
        return np.bincount(self.unit if among is None else self.unit[among], minlength=len(self.units))

    def shared(self, among: Mask) -> Numbers:
        """The positions of those annotations that have another, also among them, for the same unit."""
        return np.flatnonzero(among & (self.heads(among)[self.unit] > 1))

    def of_units(self, units: Iterable[int], among: Mask | None = None) -> dict[int, list[int]]:
        """The positions of each of these units' annotations."""
        found: dict[int, list[int]] = {unit: [] for unit in units}
        rows = np.flatnonzero(np.isin(self.unit, list(found)) & (True if among is None else among))
        for row, unit in zip(rows.tolist(), self.unit[rows].tolist(), strict=True):
            found[unit].append(row)
        return found

    def disputes(self, rows: Numbers | slice = slice(None)) -> dict[int, float]:
        """The units where these annotations differ, worst first: on how many labels two do, on average."""
        heads = np.bincount(self.unit[rows], minlength=len(self.units))
        votes = (one_hot(self.unit[rows], len(heads)).T @ self.marks[rows]).tocoo()
        splits = np.bincount(votes.row, votes.data * (heads[votes.row] - votes.data), len(heads))
        differences = splits / np.maximum(heads * (heads - 1) / 2, 1)
        worst = np.argsort(-differences, kind="stable")[: np.count_nonzero(differences)]
        return dict(zip(worst.tolist(), differences[worst].tolist(), strict=True))

    def names(self, labels: Iterable[int]) -> list[str]:
        return [self.labels[label] for label in labels]

    def spell(self, answer: Answer) -> str:
        return "; ".join(self.names(answer)) or NOTHING


def number_answers(label_sets: Iterable[Iterable[int]]) -> tuple[list[Answer], Numbers]:
    """The distinct sets, starting with the empty one, and the position there of each set given."""
    seen: dict[Answer, int] = {(): 0}
    numbers = [seen.setdefault(tuple(sorted(set(labels))), len(seen)) for labels in label_sets]
    return list(seen), np.array(numbers, np.intp)


def indicator(answers: Sequence[Answer], columns: int) -> csr_array:
    ends = np.cumsum([0, *map(len, answers)])
    positions = np.fromiter(chain.from_iterable(answers), np.intp)
    return csr_array((np.ones(len(positions)), positions, ends), (len(answers), columns))


def tally(rows: Numbers, columns: Numbers, shape: tuple[int, int], values: Floats | None = None) -> csr_array:
    """How often each (row, column) occurs or, with `values`, what those add up to."""
    if shape[0] * shape[1] < 4 * len(rows):  # counting in place is several times quicker than sorting
        cells = np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1])
        return csr_array(cells.reshape(shape), dtype=np.float64)
    return csr_array((np.ones(len(rows)) if values is None else values, (rows, columns)), shape)


def one_hot(columns: Numbers, width: int) -> csr_array:
    return csr_array((np.ones(len(columns)), columns, np.arange(len(columns) + 1)), (len(columns), width))


CSV_COLUMNS = {
    "unit": ["unit_id", "task", "task_id", "question", "item", "item_id", "单元", "样本", "题目", "编号"],
    "annotator": ["annotator_id", "worker", "worker_id", "rater", "coder", "标注员", "标注者", "标注人"],
    "label": ["labels", "answer", "rating", "标签", "标注", "答案"],
    "dialogue": ["dialogue_id", "对话"],
}
_REQUIRED = ("unit", "annotator", "label")
_LIST_SEPARATOR = re.compile(r"[,;|#，；、＃/+&\s]+")
_ONLY_IN_LISTS = re.compile(r"\w\s*[;|#；＃\n]\s*\w")


def read_judgements(source: Source) -> Judgements:
    with collector_paused():
        if not is_path(source):
            if hasattr(source, "to_csv") and "window_index" not in source.columns:  # type: ignore[union-attr]
                return _from_rows(frame_rows(source, CSV_COLUMNS, _REQUIRED), Path("The table"))
            return _from_table(read_table(source, Kind.ANNOTATIONS), "The table")
        path = Path(source)
        if not path.is_file():
            raise MiedsError(f"{path}: no such file. `mieds pull-labelstudio` writes the annotations.")
        if is_table(path):
            return _from_table(read_table(path, Kind.ANNOTATIONS), path)
        return _from_rows(read_rows(path, CSV_COLUMNS, _REQUIRED), path)


def _from_table(table: Table, origin: Path | str) -> Judgements:
    rows = table.rows
    dialogue = table.dialogue_numbers().astype(np.intp)
    _, unit = np.unique(dialogue * 2**32 + rows["window_index"].to_numpy(), return_inverse=True)
    labelled = _flags(pc.equal(rows["outcome"], Outcome.LABELLED.value)) & _flags(rows["labels"].is_valid())
    review = _flags(rows["review"])
    if (nameless := labelled & _flags(rows["annotator"].is_null())).any():
        raise MiedsError(f"{origin}, row {nameless.argmax() + 1}: no annotator. Fill in who labelled it.")
    names, person = np.unique(rows["annotator"].fill_null("").to_pylist(), return_inverse=True)

    # Later rows stand for earlier ones: a window's text is that of its latest annotation.
    times = rows["updated_at"].cast(pa.int64()).fill_null(0).to_numpy()
    order = np.lexsort((times, labelled))
    shown = _last_of_each(unit, order)
    text = _numbered(pc.binary_join(rows["utterances"], "\x1f"))
    current = labelled & (text == text[shown][unit])
    kept = np.sort(_last_of_each((unit * len(names) + person) * 2 + review, order[current[order]]))
    invalid = _flags(pc.equal(rows["outcome"], Outcome.INVALID.value))
    left_out = {
        "skips": (~labelled & ~invalid).sum(),
        "invalid answers": invalid.sum(),
        "answers to an earlier text of the window": (labelled & ~current).sum(),
        "answers that the annotator later replaced": current.sum() - len(kept),
    }

    answers, answer = _answers(table)
    reviews: dict[int, list[Answer]] = {}
    for row in kept[review[kept]].tolist():
        reviews.setdefault(int(unit[row]), []).append(answers[answer[row]])
    unit_of_row = np.full(len(unit), -1)
    unit_of_row[kept] = unit[kept]
    kept = kept[~review[kept]]
    present, annotator = np.unique(person[kept], return_inverse=True)
    blank = {name: pa.nulls(len(rows), rows[name].type) for name in ("labels", "mentions")}
    windows = table.with_columns(**blank).take(shown)
    return Judgements(
        list(map("{}#{}".format, windows.column("dialogue_id"), windows.column("window_index"))),
        names[present].tolist(),
        list(map(str, table.ontology.labels)),
        answers,
        unit=unit[kept],
        annotator=annotator,
        answer=answer[kept],
        suggested=_flags(rows["suggestion_shown"])[kept],
        suggestion_kept=_flags(pc.invert(rows["suggestion_changed"]))[kept],
        seconds=rows["seconds"].to_numpy()[kept],
        dialogue=dialogue[shown],
        reviews=reviews,
        left_out={reason: int(count) for reason, count in left_out.items() if count},
        windows=windows,
        table=table,
        unit_of_row=unit_of_row,
    )


def _numbered(values: pa.ChunkedArray) -> Numbers:
    """Number the distinct values in order of first appearance."""
    return np.asarray(pc.index_in(values, pc.unique(values)).to_numpy(), np.intp)


def _flags(values: pa.ChunkedArray) -> Mask:
    return np.asarray(values.fill_null(False).to_numpy(), np.bool_)


def _last_of_each(keys: Numbers, order: Numbers) -> Numbers:
    """For each key, in rising order, the last of the rows in `order` that has it."""
    return order[::-1][np.unique(keys[order[::-1]], return_index=True)[1]]


def _answers(table: Table) -> tuple[list[Answer], Numbers]:
    lists = table.rows["labels"]
    joined = pc.binary_join_element_wise(*pc.list_flatten(lists).flatten(), "\x1f")
    positions = pc.index_in(joined, pa.array(map("\x1f".join, table.ontology.labels), pa.string()))
    if positions.null_count:
        raise MiedsError(
            f"Labels outside the ontology: {table.ontology.describe_problems(table.label_counts())}."
        )
    flat = positions.to_numpy().tolist()
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy()).tolist()
    return number_answers(flat[start:end] for start, end in pairwise([0, *ends]))


def _from_rows(rows: Iterable[tuple[int, dict[str, str]]], path: Path) -> Judgements:
    given: dict[tuple[str, str], list[str]] = {}
    dialogues: dict[str, str] = {}
    people: dict[str, int] = {}  # each name, and the line where it first stands
    seen: dict[str, int] = {}
    for line, row in rows:
        unit, person, label = row["unit"], row["annotator"], row["label"]
        if not unit or not person:
            column = "annotator" if unit else "unit"
            raise MiedsError(f"{path}, line {line}: no {column}. Fill it in on every row.")
        dialogue = row.get("dialogue", "")
        if dialogues.setdefault(unit, dialogue) != dialogue:
            raise MiedsError(
                f"{path}, line {line}: unit {unit} is in dialogue {dialogue!r} here and in "
                f"{dialogues[unit]!r} earlier. Give each unit a name of its own."
            )
        people.setdefault(person, line)
        labels = given.setdefault((unit, person), [])
        if label:
            seen.setdefault(label, line)
            labels.append(label)
    if not given:
        raise MiedsError(f"{path}: holds a header but no judgements. Add rows of unit,annotator,label.")
    _check_one_label_a_cell(seen, path)
    units = {name: number for number, name in enumerate(dialogues)}
    annotators, label_numbers = _sorted_names(people, "annotator", path), _sorted_names(seen, "label", path)
    answers, answer = number_answers(map(label_numbers.__getitem__, labels) for labels in given.values())
    groups = [f"in {dialogue}" if dialogue else f"only {unit}" for unit, dialogue in dialogues.items()]
    votes = [(units[u], annotators[p], a) for (u, p), a in zip(given, answer.tolist(), strict=True)]
    judgements = Judgements.plain(list(units), list(annotators), list(label_numbers), answers, votes)
    return replace(judgements, dialogue=_numbered(pa.chunked_array([groups])))


def _check_one_label_a_cell(first_lines: Mapping[str, int], path: Path) -> None:
    """A cell is a list if one of its parts is a label too, or if another cell has them in another order."""
    lists: dict[frozenset[str], str] = {}
    for label, line in first_lines.items():
        parts = _LIST_SEPARATOR.split(label.strip("[]{}"))
        parts = [bare for part in parts if (bare := part.strip("'\""))]
        known = sum(part in first_lines for part in parts)
        # A label's own name may well hold a space, a slash or a plus.
        enough = 1 if _ONLY_IN_LISTS.search(label) else len(parts)
        if len(parts) > 1 and (known >= enough or lists.setdefault(frozenset(parts), label) != label):
            raise MiedsError(
                f"{path}, line {line}: {label!r} looks like several labels in one cell. "
                "Give each a row of its own, or rename it if it is one label."
            )


def _sorted_names(first_lines: Mapping[str, int], column: str, path: Path) -> dict[str, int]:
    """Number the names. Counting `Yes` and `yes` as two could pass a typing habit off as disagreement."""
    spellings: dict[str, str] = {}
    for name, line in first_lines.items():
        other = spellings.setdefault(normalize("NFKC", name).casefold().removesuffix(".0"), name)
        if other != name:
            raise MiedsError(
                f"{path}, line {line}: the {column} {name!r} is written {other!r} on line "
                f"{first_lines[other]}. Spell it one way, or rename one if they are not the same."
            )
    return {name: number for number, name in enumerate(sorted(first_lines))}
