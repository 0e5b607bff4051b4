"""From several people's annotations to one label set per window."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mieds.annotate.agreement import overall_agreement
from mieds.annotate.dispute_sheet import free_sheet, read_verdicts, write_sheet
from mieds.annotate.judgements import Judgements
from mieds.annotate.sources import read_judgements
from mieds.annotate.voting import Decision, Reliability, Ruling, Vote, vote
from mieds.core.collector import collector_paused
from mieds.core.errors import MiedsError
from mieds.core.reading import read_text
from mieds.core.writing import write_csv
from mieds.schemas.columns import LABEL, SCHEMAS, WINDOW_COLUMNS, Kind
from mieds.schemas.parquet import write_table
from mieds.schemas.table import Table

# The other commands' options can name people and servers, and the labelled table gets published.
_IMPERSONAL_COMMANDS = ("segment", "import-mie")


@dataclass(frozen=True)
class Adjudication:
    output: Path
    units: int
    decisions: Mapping[str, int]  # units, by how they were decided
    ties: Sequence[str]  # the units left without labels until a reviewer decides
    disputed: Sequence[int] = field(repr=False)  # every unit still open to review, ties first
    sheet: Path | None  # the spreadsheet that lists those
    reliability: Mapping[str, Reliability]  # empty unless annotators were weighed
    left_out: Mapping[str, int]
    judgements: Judgements = field(repr=False)
    vote: Vote = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name not in ("judgements", "vote")}
        return plain | {"disputed": [self.judgements.units[unit] for unit in self.disputed]}


def adjudicate(
    source: str | Path | Table,
    output: str | Path | None = None,
    verdicts: Sequence[str | Path] = (),
    weigh: bool = True,
    seed: int = 0,
) -> Adjudication:
    """Settle each window of an annotations table, or each unit of a CSV, and write the result.

    A reviewer's decision wins, whether pulled or written in one of the `verdicts` sheets. Otherwise
    annotators vote, weighed by reliability if `weigh` is true and the overlap allows. A tie gets no labels.
    `output` is by default labelled.parquet or, for a CSV, labelled.csv; a sheet beside it lists the disputes.
    `seed` affects only the intervals in the stored summary of agreement.
    """
    judgements = read_judgements(source)
    if not len(judgements.unit) and not judgements.reviews:
        where = "The table" if isinstance(source, Table) else source
        raise MiedsError(f"{where}: no window is labelled yet. Pull again when some are.")
    windows, verdict_files = judgements.windows, list(map(Path, verdicts))
    output = Path(output or ("labelled.csv" if windows is None else "labelled.parquet"))
    _check_output(output, as_csv=windows is None)
    sheet = free_sheet(output, verdict_files)
    written = {unit: [answer] for unit, answer in read_verdicts(verdict_files, judgements).items()}
    judgements = replace(judgements, reviews={**judgements.reviews, **written})

    with collector_paused():
        result = vote(judgements, weigh)
        counts = Counter(ruling.decision for ruling in result.rulings)
        decisions = {decision.value: counts[decision] for decision in Decision}
        if windows is None:
            _write_labels(output, judgements, result.rulings)
        else:
            options = {
                name: windows.options[name] for name in _IMPERSONAL_COMMANDS if name in windows.options
            }
            options["adjudicate"] = _summary(judgements, result, decisions, seed)
            write_table(_labelled(windows, result.rulings, options), output)

        ties = [unit for unit in result.disputes if result.rulings[unit].decision == Decision.TIE]
        voted = (Decision.WEIGHTED, Decision.MAJORITY)
        disputed = ties + [unit for unit in result.disputes if result.rulings[unit].decision in voted]
        if disputed or sheet.exists():
            write_sheet(sheet, judgements, result, disputed)
    return Adjudication(
        output,
        len(judgements.units),
        decisions,
        [judgements.units[unit] for unit in ties],
        disputed,
        sheet if disputed else None,
        result.reliability,
        judgements.left_out,
        judgements,
        result,
    )


def _check_output(output: Path, as_csv: bool) -> None:
    if output.suffix.lower() in ((".parquet", ".xlsx", ".xls") if as_csv else (".csv", ".xlsx", ".xls")):
        made = "From a CSV the result is a .csv" if as_csv else "From a table the result is a .parquet"
        raise MiedsError(f"{output}: the wrong kind of file. {made} file; name one with -o.")
    taken = as_csv and output.exists() and (output.is_dir() or output.stat().st_size)
    if taken and (output.is_dir() or read_text(output).splitlines()[:1] != ["unit,label"]):
        raise MiedsError(
            f"{output}: already holds something else, which would be lost. Choose another with -o."
        )


def _write_labels(path: Path, judgements: Judgements, rulings: Sequence[Ruling]) -> None:
    """An empty label means "none", so a tie has no row at all."""
    rows = (
        (unit, label)
        for unit, (answer, _) in zip(judgements.units, rulings, strict=True)
        if answer is not None
        for label in judgements.names(answer) or [""]
    )
    write_csv(path, ["unit", "label"], rows)


def _labelled(windows: Table, rulings: Sequence[Ruling], options: Mapping[str, Any]) -> Table:
    answers = [ruling.answer for ruling in rulings]
    positions = pa.array(chain.from_iterable(filter(None, answers)), pa.int64())
    labels = pa.ListArray.from_arrays(
        pa.array(np.cumsum([0, *(len(answer or ()) for answer in answers)]), pa.int32()),
        pa.array(windows.ontology.labels, LABEL).take(positions),
        mask=pa.array([answer is None for answer in answers]),
    )
    columns = {name: windows.rows[name] for name, _ in WINDOW_COLUMNS}
    columns |= {"labels": labels, "decision": [ruling.decision.value for ruling in rulings]}
    return Table(Kind.LABELLED, pa.table(columns, SCHEMAS[Kind.LABELLED]), windows.ontology, options)


def _summary(judgements: Judgements, result: Vote, decisions: Mapping[str, int], seed: int) -> dict[str, Any]:
    """What a dataset card should say of the annotation, with no name in it."""
    overall = overall_agreement(judgements, seed)
    return {
        "annotators": len(judgements.annotators),
        "annotations": len(judgements.unit),
        "with_suggestion": int(judgements.suggested.sum()),
        "weighted": bool(result.reliability),
        "decisions": decisions,
        "agreement": overall.as_json() if overall.units else None,
    }
