import csv
import random
from itertools import count

import pytest

from mieds.schemas.dialogue import Label, Window
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.table import Kind, Table

DEFAULTS = {
    "outcome": "labelled",
    "seconds": None,
    "suggestion_shown": False,
    "suggestion_changed": None,
    "review": False,
    "updated_at": None,
}


def _row(unit, annotator, labels, extra=None):
    dialogue, index = unit.split("#")
    extra = dict(extra or {})
    if isinstance(labels, str):
        labels = [Label("症状", *f"{word}/阳性".split("/")[:2]) for word in labels.split()]
    text = ("", extra.pop("text", f"第{index}句"))
    window = Window(dialogue, int(index), ("", "patient"), text, None if labels is None else tuple(labels))
    return window, DEFAULTS | {"annotator": annotator} | extra


@pytest.fixture(scope="session")
def annotations():
    """A table from rows such as ("d#0", "li", "胸闷 心慌/阴性", {other columns}). A bare symptom is 阳性."""

    def build(*rows, options=None):
        windows, cells = zip(*(_row(*row) for row in rows), strict=True)
        columns = {name: [cell[name] for cell in cells] for name in cells[0]}
        return Table.from_windows(Kind.ANNOTATIONS, windows, cardiology(), options, **columns)

    return build


@pytest.fixture(scope="session")
def judgements_csv(tmp_path_factory):
    """A new CSV from rows of unit, annotator and label."""
    folder, numbers = tmp_path_factory.mktemp("judgements"), count()

    def write(rows, header=("unit", "annotator", "label"), encoding="utf-8", **dialect):
        path = folder / f"{next(numbers)}.csv"
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, **dialect).writerows([header, *rows])
        return path

    return write


@pytest.fixture(scope="session")
def campaign(sample, annotations):
    """Three simulated annotators on the sample, each missing some windows. zhao is the careless one."""
    rng, rows = random.Random(0), []
    common = [label for window in sample.windows for label in window.labels]
    for window in sample.windows:
        for name, errors in (("li", 0.03), ("wang", 0.1), ("zhao", 0.35)):
            labels = {x._replace(status="未知") if rng.random() < errors else x for x in window.labels}
            labels = [label for label in sorted(labels) if rng.random() > errors / 2]
            labels += [rng.choice(common)] * (rng.random() < errors)
            if rng.random() < 0.85:
                rows.append((f"{window.dialogue_id}#{window.window_index}", name, labels))
    return annotations(*rows)
