"""From several people's annotations to one label set per window, and to a reviewer for what is left open."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mieds.annotate.adjudication.sheet import free_sheet, read_verdicts, write_sheet
from mieds.annotate.adjudication.vote import Decision, Reliability, Ruling, Vote, vote
from mieds.annotate.agreement.judgements import Judgements, read_judgements
from mieds.annotate.agreement.measure import overall_agreement
from mieds.annotate.labelstudio.review import Review, ReviewCase, send_for_review
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused
from mieds.core.reading import read_text
from mieds.core.writing import write_csv
from mieds.schemas.parquet import (
    Source,
    TableResult,
    check_overwrite,
    is_path,
    is_table,
    name_of,
    read_table,
    write_table,
)
from mieds.schemas.table import LABEL, SCHEMAS, WINDOW_COLUMNS, Kind, Table

# The other commands' options can name people and servers, and the labelled table gets published.
_IMPERSONAL_COMMANDS = ("segment", "import-mie")


def check_output(output: Path, as_csv: bool) -> None:
    if output.suffix.lower() in ((".parquet", ".xlsx", ".xls") if as_csv else (".csv", ".xlsx", ".xls")):
        made = "From a CSV the result is a .csv" if as_csv else "From a table the result is a .parquet"
        raise MiedsError(f"{output}: the wrong kind of file. {made} file; name one with -o.")
    taken = as_csv and output.exists() and (output.is_dir() or output.stat().st_size)
    if taken and (output.is_dir() or read_text(output).splitlines()[:1] != ["unit,label"]):
        raise MiedsError(
            f"{output}: already holds something else, which would be lost. Choose another with -o."
        )


def write_labels(path: Path, judgements: Judgements, rulings: Sequence[Ruling]) -> None:
    """An empty label means "none", so a tie has no row at all."""
    rows = (
        (unit, label)
        for unit, (answer, _) in zip(judgements.units, rulings, strict=True)
        if answer is not None
        for label in judgements.names(answer) or [""]
    )
    write_csv(path, ["unit", "label"], rows)


def labelled_table(windows: Table, rulings: Sequence[Ruling], summary: Mapping[str, Any]) -> Table:
    answers = [ruling.answer for ruling in rulings]
    positions = pa.array(chain.from_iterable(filter(None, answers)), pa.int64())
    labels = pa.ListArray.from_arrays(
        pa.array(np.cumsum([0, *(len(answer or ()) for answer in answers)]), pa.int32()),
        pa.array(windows.ontology.labels, LABEL).take(positions),
        mask=pa.array([answer is None for answer in answers]),
    )
    columns = {name: windows.rows[name] for name, _ in WINDOW_COLUMNS}
    columns |= {
        "labels": labels,
        "mentions": pa.nulls(len(labels), columns["mentions"].type),
        "decision": [ruling.decision.value for ruling in rulings],
    }
    options = {name: windows.options[name] for name in _IMPERSONAL_COMMANDS if name in windows.options}
    rows = pa.table(columns, SCHEMAS[Kind.LABELLED])
    return Table(Kind.LABELLED, rows, windows.ontology, options | {"adjudicate": summary})


def without_loss(table: Table, output: Path, only_reviews: bool) -> Table:
    """The table to write over `output`, which may hold labels that did not come from these annotations.

    Reviews alone, as of an audit's suspects, correct the table that they were drawn from.
    """
    check_overwrite(output, Kind.LABELLED)
    if not is_table(output):
        return table
    earlier = read_table(output)
    if not only_reviews and set(earlier.column("decision")) <= set(Decision):
        return table
    # Everything but the labels, so that a window whose text differs is another window.
    rows = {window[:4]: row for row, window in enumerate(earlier.windows)}
    settled = {window[:4]: row for row, window in enumerate(table.windows)}
    if rows.keys() < settled.keys() or (rows.keys() == settled.keys() and not only_reviews):
        return table
    if not only_reviews or not settled.keys() <= rows.keys() or not table.ontology.covers(earlier.ontology):
        raise MiedsError(
            f"{output}: holds labels that did not come from these annotations, and would be lost. "
            "Choose another name with -o."
        )
    positions, decisions = list(range(len(earlier))), table.column("decision")
    for window, row in settled.items():
        if decisions[row] != Decision.UNLABELLED:
            positions[rows[window]] = len(earlier) + row
    merged = replace(table, rows=pa.concat_tables([earlier.rows, table.rows])).take(positions)
    summary = earlier.options.get("adjudicate", {})
    counts = Counter(filter(None, merged.column("decision")))
    return replace(merged, options={**earlier.options, "adjudicate": {**summary, "decisions": counts}})


@dataclass(frozen=True)
class Adjudication(TableResult):
    output: Path | None
    units: int
    decisions: Mapping[str, int]  # units, by how they were decided
    kept: int  # the output's earlier windows, where reviews were applied to it
    ties: Sequence[str]  # the units left without labels until a reviewer decides
    disputed: Sequence[int] = field(repr=False)  # every unit still open to review, ties first
    sheet: Path | None  # the spreadsheet that lists those
    reliability: Mapping[str, Reliability]  # empty unless annotators were weighed
    left_out: Mapping[str, int]
    judgements: Judgements = field(repr=False)
    vote: Vote = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        plain = {
            name: value for name, value in vars(self).items() if name not in ("judgements", "vote", "_made")
        }
        return plain | {"disputed": [self.judgements.units[unit] for unit in self.disputed]}


def adjudicate(
    source: Source,
    output: str | Path | None = None,
    verdicts: Sequence[str | Path] = (),
    weigh: bool = True,
    seed: int = 0,
) -> Adjudication:
    """Settle each window of an annotations table, or each unit of a CSV, and write the result.

    A reviewer's decision wins, whether pulled or written in one of the `verdicts` sheets. Otherwise
    annotators vote, weighed by reliability if `weigh` is true and the overlap allows. A tie gets no labels.
    `output` is by default labelled.parquet or, for a CSV, labelled.csv; a sheet beside it lists the disputes.
    Where the table holds only reviews of an existing `output`, they are applied to it and the rest is kept.
    `seed` affects only the intervals in the stored summary of agreement.
    """
    judgements = read_judgements(source)
    if not len(judgements.unit) and not judgements.reviews:
        raise MiedsError(f"{name_of(source)}: no window is labelled yet. Pull again when some are.")
    windows, verdict_files = judgements.windows, list(map(Path, verdicts))
    usual = "labelled.csv" if windows is None else "labelled.parquet"
    output, sheet, table = Path(output or usual) if output or is_path(source) else None, None, None
    if output:
        check_output(output, as_csv=windows is None)
        sheet = free_sheet(output, verdict_files)
    written = {unit: [answer] for unit, answer in read_verdicts(verdict_files, judgements).items()}
    judgements = replace(judgements, reviews={**judgements.reviews, **written})

    with collector_paused():
        result = vote(judgements, weigh)
        counts = Counter(ruling.decision for ruling in result.rulings)
        decisions = {decision.value: counts[decision] for decision in Decision}
        kept = 0
        if windows is not None:
            table = labelled_table(windows, result.rulings, _summary(judgements, result, decisions, seed))
            if output:
                table = without_loss(table, output, only_reviews=not len(judgements.unit))
                write_table(table, output)
            kept = len(table) - len(windows)
        elif output:
            write_labels(output, judgements, result.rulings)

        ties = [unit for unit in result.disputes if result.rulings[unit].decision == Decision.TIE]
        voted = (Decision.WEIGHTED, Decision.MAJORITY)
        disputed = ties + [unit for unit in result.disputes if result.rulings[unit].decision in voted]
        if sheet and (disputed or sheet.exists()):
            write_sheet(sheet, judgements, result, disputed)
    return Adjudication(
        output,
        len(judgements.units),
        decisions,
        kept,
        [judgements.units[unit] for unit in ties],
        disputed,
        sheet if disputed else None,
        result.reliability,
        judgements.left_out,
        judgements,
        result,
        _made=table,
    )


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


# In the language of the form that shows them.
_REASONS = {
    Decision.TIE: "投票未能决定",
    Decision.WEIGHTED: "已按可靠度暂定",
    Decision.MAJORITY: "已按多数暂定",
}


def send_disputes(
    result: Adjudication,
    reviewer: str,
    url: str | None = None,
    token: str | None = None,
    output: str | Path | None = None,
    ties_only: bool = False,
) -> Review:
    """Put the disputed windows, ties first, into the reviewer's project or into files in `output`."""
    table = result.judgements.windows
    if table is None:
        raise MiedsError(
            f"{result.output} was written, but a CSV has no text for Label Studio. Leave out --review; "
            f"the reviewer can fill in the verdict column of {result.sheet or 'the sheet of disputes'}."
        )
    units = result.disputed[: len(result.ties)] if ties_only else result.disputed
    if not units:
        return Review(reviewer, 0, 0, None)
    cases = [
        ReviewCase(
            window._replace(labels=None),
            [[table.ontology.labels[label] for label in answer] for answer in result.vote.disputes[unit]],
            _REASONS[result.vote.rulings[unit].decision],
        )
        for unit, window in zip(units, table.take(units).windows, strict=True)
    ]
    return send_for_review(table, cases, reviewer, url, token, output)
