"""What `adjudicate` writes, and what it may replace."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mieds.annotate.judgements import Judgements
from mieds.annotate.voting import Decision, Ruling
from mieds.core.errors import MiedsError
from mieds.core.reading import read_text
from mieds.core.writing import write_csv
from mieds.schemas.columns import LABEL, SCHEMAS, WINDOW_COLUMNS, Kind
from mieds.schemas.parquet import check_overwrite, is_table, read_table
from mieds.schemas.table import Table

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
    columns |= {"labels": labels, "decision": [ruling.decision.value for ruling in rulings]}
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
    rows = {window[:-1]: row for row, window in enumerate(earlier.windows)}
    settled = {window[:-1]: row for row, window in enumerate(table.windows)}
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
