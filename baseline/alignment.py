"""Lining up a model's predictions with gold labels, and keeping training dialogues out of a test."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mieds.baseline.model import load_model, shared_ontology
from mieds.baseline.prediction import predict_table
from mieds.baseline.seen_text import seen_dialogues
from mieds.core.errors import MiedsError
from mieds.schemas.columns import Kind
from mieds.schemas.parquet import read_table
from mieds.schemas.table import Table

Seen = Literal["refuse", "skip", "include"]

# Published corpora repeat a few dialogues across their splits. More than this is the wrong file.
_STRAY_SHARE = 0.05
# Masking changes a few characters; another dialogue under the same id changes most.
_SAME_TEXT_PERCENT = 70


@dataclass(frozen=True)
class Candidate:
    """Predictions with one row for each labelled gold window, in the same order."""

    name: str
    predictions: Table
    dev_dialogues: int = 0

    @property
    def trained_on(self) -> set[str]:
        if self.predictions.kind != Kind.PREDICTIONS:
            return set()
        rows = self.predictions.rows
        return set(rows["dialogue_id"].filter(rows["trained_on"]).to_pylist())


def load_candidate(source: str | Path, gold: Table, gold_path: Path) -> Candidate:
    """`source` is a model's folder, `lexicon`, or a table of predictions."""
    dev_dialogues = 0
    if Path(source).is_file():
        predictions = read_table(source, Kind.PREDICTIONS, Kind.LABELLED, Kind.WINDOWS)
        shared_ontology(predictions.ontology, gold.ontology, gold_path)
    else:
        model = load_model(source, gold.ontology)
        shared_ontology(model.ontology, gold.ontology, gold_path)
        predictions = predict_table(model, gold)
        dev_dialogues = len(seen_dialogues(gold.windows, model.dev_digests))
    made_by = predictions.options.get("predict") if predictions.kind == Kind.PREDICTIONS else None
    name = f"{made_by['model']}@{made_by['version']}" if made_by else Path(source).name
    return Candidate(name, _aligned(predictions, gold.labelled(), source), dev_dialogues)


def dialogues_to_leave_out(trained_on: set[str], dialogues: int, seen: Seen, gold_path: Path) -> set[str]:
    if seen == "include":
        return set()
    if len(trained_on) == dialogues or (seen == "refuse" and len(trained_on) > _STRAY_SHARE * dialogues):
        way_out = "" if len(trained_on) == dialogues else " `--seen skip` scores the others;"
        raise MiedsError(
            f"{gold_path}: the model was trained on {len(trained_on):,} of its {dialogues:,} dialogues, "
            f"so it is no test. Use the test split.{way_out} `--seen include` scores all, marked as such."
        )
    return trained_on


def _aligned(predictions: Table, gold: Table, source: str | Path) -> Table:
    from rapidfuzz.fuzz import ratio

    windows = predictions.windows
    row_of = {window.key: row for row, window in enumerate(windows) if window.labels is not None}
    if missing := [window for window in gold.windows if window.key not in row_of]:
        raise MiedsError(
            f"{source}: has no prediction for {len(missing):,} of the {len(gold):,} gold windows, such as "
            f"window {missing[0].window_index} of dialogue {missing[0].dialogue_id}. Run `mieds predict` on "
            "the gold table."
        )
    rows = [row_of[window.key] for window in gold.windows]
    for window, row in zip(gold.windows, rows, strict=True):
        # The tables may have different window sizes.
        shown = min(len(window.utterances), len(windows[row].utterances))
        ours, theirs = window.utterances[-shown:], windows[row].utterances[-shown:]
        if ours != theirs and ratio("".join(ours), "".join(theirs)) < _SAME_TEXT_PERCENT:
            raise MiedsError(
                f"{source}: window {window.window_index} of dialogue {window.dialogue_id} has other text "
                "than in the gold table. Run `mieds predict` on the gold table."
            )
    return predictions.take(rows)
