"""From several people's annotations to one label set per window."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mieds.annotate.agreement import overall_agreement
from mieds.annotate.dispute_sheet import free_sheet, read_verdicts, write_sheet
from mieds.annotate.judgements import Judgements
from mieds.annotate.outputs import check_output, labelled_table, without_loss, write_labels
from mieds.annotate.sources import read_judgements
from mieds.annotate.voting import Decision, Reliability, Vote, vote
from mieds.core.collector import collector_paused
from mieds.core.errors import MiedsError
from mieds.schemas.parquet import write_table
from mieds.schemas.table import Table


@dataclass(frozen=True)
class Adjudication:
    output: Path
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
    Where the table holds only reviews of an existing `output`, they are applied to it and the rest is kept.
    `seed` affects only the intervals in the stored summary of agreement.
    """
    judgements = read_judgements(source)
    if not len(judgements.unit) and not judgements.reviews:
        where = "The table" if isinstance(source, Table) else source
        raise MiedsError(f"{where}: no window is labelled yet. Pull again when some are.")
    windows, verdict_files = judgements.windows, list(map(Path, verdicts))
    output = Path(output or ("labelled.csv" if windows is None else "labelled.parquet"))
    check_output(output, as_csv=windows is None)
    sheet = free_sheet(output, verdict_files)
    written = {unit: [answer] for unit, answer in read_verdicts(verdict_files, judgements).items()}
    judgements = replace(judgements, reviews={**judgements.reviews, **written})

    with collector_paused():
        result = vote(judgements, weigh)
        counts = Counter(ruling.decision for ruling in result.rulings)
        decisions = {decision.value: counts[decision] for decision in Decision}
        kept = 0
        if windows is None:
            write_labels(output, judgements, result.rulings)
        else:
            summary = _summary(judgements, result, decisions, seed)
            table = labelled_table(windows, result.rulings, summary)
            table = without_loss(table, output, only_reviews=not len(judgements.unit))
            write_table(table, output)
            kept = len(table) - len(windows)

        ties = [unit for unit in result.disputes if result.rulings[unit].decision == Decision.TIE]
        voted = (Decision.WEIGHTED, Decision.MAJORITY)
        disputed = ties + [unit for unit in result.disputes if result.rulings[unit].decision in voted]
        if disputed or sheet.exists():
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
