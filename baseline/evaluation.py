"""Scoring a model or its predictions against gold labels."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import orjson

from mieds import __version__
from mieds.baseline.alignment import Candidate, Seen, dialogues_to_leave_out, load_candidate
from mieds.baseline.calibration import calibration_error
from mieds.baseline.error_report import write_error_report
from mieds.baseline.figures import (
    Difference,
    LevelScore,
    PartScore,
    level_scores,
    paired_difference,
    part_scores,
)
from mieds.baseline.model import shared_ontology
from mieds.baseline.scoring import SCOPES, Answers, answers
from mieds.core.errors import MiedsError
from mieds.core.resampling import RESAMPLES
from mieds.schemas.columns import Kind
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import WINDOW_KINDS, read_table, split_path
from mieds.schemas.scores import to_matrix
from mieds.schemas.table import Table


@dataclass(frozen=True)
class Comparison:
    other: str
    window: Difference
    dialogue: Difference


@dataclass(frozen=True)
class Evaluation:
    model: str
    window: dict[str, LevelScore]
    dialogue: dict[str, LevelScore]
    per_item: list[PartScore]
    per_status: list[PartScore]
    per_label: list[PartScore]
    calibration_error: float | None
    windows: int
    dialogues: int
    signature: str
    unlabelled_windows: int = 0  # left out
    training_dialogues_left_out: int = 0
    training_dialogues_scored: int = 0
    dev_dialogues_scored: int = 0
    comparison: Comparison | None = None

    @property
    def caveats(self) -> list[str]:
        counts = {
            "windows have no gold labels and were left out": self.unlabelled_windows,
            "dialogues repeat training dialogues and were left out": self.training_dialogues_left_out,
            "dialogues were trained on, so this is no test": self.training_dialogues_scored,
            "dialogues are from the model's dev split, which flatters it": self.dev_dialogues_scored,
        }
        return [f"{count:,} {caveat}." for caveat, count in counts.items() if count]


def evaluate(
    model: str | Path,
    gold: str | Path,
    *,
    against: str | Path | None = None,
    report: str | Path | None = None,
    seen: Seen = "refuse",
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Evaluation:
    """Score a model's folder, `lexicon` or a table of predictions on a labelled table or a test split.

    `against` is a second one to compare with. A few training dialogues in `gold` are left out and counted.
    More are refused, unless `seen` is "skip" (leave them out) or "include" (score them, marked as such).
    """
    path = split_path(gold, "test") if Path(gold).is_dir() else Path(gold)
    whole = read_table(path, Kind.LABELLED, *WINDOW_KINDS)
    labelled = whole.labelled()
    if not len(labelled):
        raise MiedsError(
            f"{path}: holds no labelled window to score against. Use a split or a labelled table."
        )
    candidates = [load_candidate(source, whole, path) for source in (model, against) if source]
    ontology = whole.ontology
    for candidate in candidates:
        ontology = shared_ontology(candidate.predictions.ontology, ontology, path)

    ids = set(labelled.column("dialogue_id"))
    trained_on = set().union(*(candidate.trained_on for candidate in candidates))
    left_out = dialogues_to_leave_out(trained_on, len(ids), seen, path)
    scored = replace(labelled.of_dialogues(ids - left_out), ontology=ontology)
    first, *others = (Candidate(c.name, c.predictions.of_dialogues(ids - left_out)) for c in candidates)

    result = score_predictions(first, scored, resamples, seed)
    result = replace(
        result,
        unlabelled_windows=len(whole) - len(labelled),
        training_dialogues_left_out=len(left_out),
        training_dialogues_scored=len(trained_on - left_out),
        dev_dialogues_scored=candidates[0].dev_dialogues,
        signature=result.signature + ("|includes-training-data" if trained_on - left_out else ""),
    )
    for other in others:
        ours, theirs = (_answers(candidate, scored, ontology) for candidate in (first, other))
        differences = (paired_difference(ours[scope], theirs[scope], resamples, seed) for scope in SCOPES)
        result = replace(result, comparison=Comparison(other.name, *differences))
    if report:
        write_error_report(Path(report), result, scored.windows, first.predictions.windows)
    return result


def score_predictions(candidate: Candidate, gold: Table, resamples: int, seed: int) -> Evaluation:
    ontology = gold.ontology
    scoped = _answers(candidate, gold, ontology)
    window, dialogue = (level_scores(scoped[scope], ontology, resamples, seed) for scope in SCOPES)
    content = orjson.dumps([(w.utterances, sorted(map(str, w.labels or ()))) for w in gold.windows])
    signature = (
        f"mieds:{__version__}|model:{candidate.name}|gold:{hashlib.sha256(content).hexdigest()[:12]}"
        f"|windows:{len(gold)}|mean:per-example|resamples:{resamples}|seed:{seed}"
    )
    return Evaluation(
        candidate.name,
        window,
        dialogue,
        part_scores(scoped["window"], [f"{label.category}/{label.item}" for label in ontology.labels]),
        part_scores(scoped["window"], [label.status for label in ontology.labels]),
        part_scores(scoped["window"], list(map(str, ontology.labels))),
        _calibration_error(candidate.predictions, gold),
        len(gold),
        len(scoped["dialogue"].gold),
        signature,
    )


def _answers(candidate: Candidate, gold: Table, ontology: Ontology) -> dict[str, Answers]:
    chosen = to_matrix([window.labels for window in candidate.predictions.windows], ontology)
    return answers(gold.windows, chosen, ontology)


def _calibration_error(predictions: Table, gold: Table) -> float | None:
    if predictions.kind != Kind.PREDICTIONS:
        return None
    stated = [probability for row in predictions.column("probabilities") for probability in row or ()]
    pairs = zip(predictions.windows, gold.windows, strict=True)
    right = [label in (truth.labels or ()) for window, truth in pairs for label in window.labels or ()]
    # The two differ if another program has changed the labels.
    return calibration_error(np.array(stated), np.array(right)) if len(stated) == len(right) else None
