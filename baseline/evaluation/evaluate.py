"""Scoring a model or its predictions against gold labels, with training dialogues kept out."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson

from mieds import __version__
from mieds.baseline.calibration import calibration_error
from mieds.baseline.evaluation.mentions import MentionScore, SpanStatuses, mention_score, span_statuses
from mieds.baseline.evaluation.metrics import (
    SCOPES,
    Answers,
    Difference,
    LevelScore,
    PartScore,
    answers,
    level_scores,
    paired_difference,
    part_scores,
    record_answers,
)
from mieds.baseline.evaluation.report import write_error_report
from mieds.baseline.model import ModelSource, load_model, predict_table, shared_ontology
from mieds.core.bootstrap import RESAMPLES
from mieds.core.errors import MiedsError
from mieds.core.language import gettext as _
from mieds.core.pages import check_page
from mieds.core.writing import to_frame
from mieds.dataset.identity import counterparts, same_text
from mieds.dataset.repeats import seen_dialogues
from mieds.dataset.spans import SystemOutput, extend_ontology, is_system_output, read_system_output
from mieds.dataset.split_folder import Corpus, one_split
from mieds.schemas.dialogue import Label
from mieds.schemas.parquet import WINDOW_KINDS, Source, TableResult, is_path, name_of, read_table
from mieds.schemas.scores import to_matrix
from mieds.schemas.table import Kind, Table

Seen = Literal["refuse", "skip", "include"]

# Published corpora repeat a few dialogues across their splits. More than this is the wrong file.
_STRAY_SHARE = 0.05


@dataclass(frozen=True)
class Candidate:
    """Predictions with one row for each labelled gold window, in the same order."""

    name: str
    predictions: Table
    dev_dialogues: int = 0
    span_statuses: SpanStatuses | None = None
    outside: SystemOutput | None = None  # where it is another system's

    @property
    def records(self) -> Mapping[str, Sequence[Label]] | None:
        """Each dialogue's labels, if that is all that was given."""
        return self.outside.records if self.outside else None

    @property
    def trained_on(self) -> set[str]:
        if self.predictions.kind != Kind.PREDICTIONS:
            return set()
        rows = self.predictions.rows
        return set(rows["dialogue_id"].filter(rows["trained_on"]).to_pylist())


def load_candidate(source: Any, gold: Table, gold_path: str) -> Candidate:
    """`source` is a model, its folder, `lexicon`, a table of predictions, or a file of spans or records."""
    if is_system_output(source):
        return _outside_candidate(Path(source), gold)
    if is_path(source) and Path(source).is_file() and Path(source).suffix.lower() in (".json", ".jsonl"):
        raise MiedsError(
            f"{source}: has neither mentions nor findings. Write lines as `mieds export-spans` does, "
            "or as `mieds predict --records` does."
        )
    dev_dialogues, statuses = 0, None
    if (
        Path(source).is_file()
        if is_path(source)
        else isinstance(source, Table | TableResult) or hasattr(source, "attrs")
    ):
        predictions = read_table(source, Kind.PREDICTIONS, Kind.LABELLED, Kind.WINDOWS)
        shared_ontology(predictions.ontology, gold.ontology, gold_path)
    else:
        model = load_model(source, gold.ontology)
        shared_ontology(model.ontology, gold.ontology, gold_path)
        predictions = predict_table(model, gold)
        dev_dialogues = len(seen_dialogues(gold.windows, model.dev_digests))
        statuses = span_statuses(model.extractor, gold)
    made_by = predictions.options.get("predict") if predictions.kind == Kind.PREDICTIONS else None
    name = f"{made_by['model']}@{made_by['version']}" if made_by else Path(name_of(source)).name
    return Candidate(name, _aligned(predictions, gold, name_of(source)), dev_dialogues, statuses)


def _outside_candidate(path: Path, gold: Table) -> Candidate:
    """A dialogue that the system left out is one in which it found nothing."""
    output = read_system_output(path, gold)
    theirs = {window.key: window for window in output.table.windows}
    windows = [theirs.get(w.key) or w._replace(labels=(), mentions=()) for w in gold.labelled().windows]
    return Candidate(
        path.name, Table.from_windows(Kind.LABELLED, windows, output.table.ontology), outside=output
    )


def dialogues_to_leave_out(trained_on: set[str], dialogues: int, seen: Seen, gold_path: str) -> set[str]:
    if seen == "include":
        return set()
    if len(trained_on) == dialogues or (seen == "refuse" and len(trained_on) > _STRAY_SHARE * dialogues):
        way_out = "" if len(trained_on) == dialogues else " `--seen skip` scores the others;"
        raise MiedsError(
            f"{gold_path}: the model was trained on {len(trained_on):,} of its {dialogues:,} dialogues, "
            f"so it is no test. Use the test split.{way_out} `--seen include` scores all, marked as such."
        )
    return trained_on


def _aligned(predictions: Table, gold: Table, source: str) -> Table:
    """A prediction for each labelled gold window, matched by its dialogue's text, and under its id."""
    theirs, labelled, windows = counterparts(gold, predictions), gold.labelled(), predictions.windows
    row_of = {window.key: row for row, window in enumerate(windows) if window.labels is not None}
    keys = [(theirs.get(w.dialogue_id, w.dialogue_id), w.window_index) for w in labelled.windows]
    if missing := [window for window, key in zip(labelled.windows, keys, strict=True) if key not in row_of]:
        raise MiedsError(
            f"{source}: has no prediction for {len(missing):,} of the {len(labelled):,} gold windows, such "
            f"as window {missing[0].window_index} of dialogue {missing[0].dialogue_id}. Run `mieds predict` "
            "on the gold table."
        )
    pairs = [(window, windows[row_of[key]]) for window, key in zip(labelled.windows, keys, strict=True)]
    for (window, _theirs), same in zip(pairs, same_text(pairs), strict=True):
        if not same:
            raise MiedsError(
                f"{source}: window {window.window_index} of dialogue {window.dialogue_id} has other text "
                "than in the gold table. Run `mieds predict` on the gold table."
            )
    return predictions.take(row_of[key] for key in keys).with_columns(
        dialogue_id=labelled.rows["dialogue_id"]
    )


@dataclass(frozen=True)
class Comparison:
    other: str
    window: Difference | None
    dialogue: Difference


@dataclass(frozen=True)
class Evaluation:
    model: str
    window: dict[str, LevelScore] | None  # None for records, which have no windows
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
    mention: MentionScore | None = None  # None unless the gold and the predictions both have mentions
    # Of another system's output.
    invented_labels: int = 0
    unplaced_mentions: int = 0
    unanswered_dialogues: int = 0
    unmatched_dialogues: int = 0

    @property
    def scopes(self) -> dict[str, dict[str, LevelScore]]:
        return {scope: levels for scope in SCOPES if (levels := getattr(self, scope))}

    def to_pandas(self) -> Any:
        """A row per scope and level."""
        return to_frame(
            {"scope": scope, "level": level, **vars(score)}
            for scope, levels in self.scopes.items()
            for level, score in levels.items()
        )

    @property
    def caveats(self) -> list[str]:
        """In the language of pages."""
        counts = {
            _("%(count)s windows have no gold labels and were left out."): self.unlabelled_windows,
            _(
                "%(count)s dialogues repeat training dialogues and were left out."
            ): self.training_dialogues_left_out,
            _("%(count)s dialogues were trained on, so this is no test."): self.training_dialogues_scored,
            _(
                "%(count)s dialogues are from the model's dev split, which flatters it."
            ): self.dev_dialogues_scored,
            _("%(count)s labels are outside the ontology, and count as wrong."): self.invented_labels,
            _("%(count)s mentions are not in the text, and count as wrongly found."): self.unplaced_mentions,
            _("%(count)s dialogues got no answer, and count as empty."): self.unanswered_dialogues,
            _("%(count)s answers are for no gold dialogue, and were left out."): self.unmatched_dialogues,
        }
        return [caveat % {"count": f"{count:,}"} for caveat, count in counts.items() if count]


def evaluate(
    model: "ModelSource | Source",
    gold: Corpus,
    *,
    against: "ModelSource | Source | None" = None,
    report: str | Path | None = None,
    seen: Seen = "refuse",
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Evaluation:
    """Score a model, `lexicon` or a table of predictions on a labelled table or a test split.

    Another system's output may be a file of span lines or of records.
    `against` is a second one to compare with. A few training dialogues in `gold` are left out and counted.
    More are refused, unless `seen` is "skip" (leave them out) or "include" (score them, marked as such).
    """
    if report:
        check_page(Path(report), "evaluation.html")
    test = one_split(gold, "test")
    whole, path = read_table(test, Kind.LABELLED, *WINDOW_KINDS), name_of(test)
    labelled = whole.labelled()
    if not len(labelled):
        raise MiedsError(
            f"{path}: holds no labelled window to score against. Use a split or a labelled table."
        )
    candidates = [load_candidate(source, whole, path) for source in (model, against) if source is not None]
    ontology = whole.ontology
    for candidate in sorted(candidates, key=lambda candidate: candidate.outside is not None):
        theirs = candidate.predictions.ontology
        ontology = (
            extend_ontology(ontology, theirs.labels)
            if candidate.outside
            else shared_ontology(theirs, ontology, path)
        )

    ids = set(labelled.column("dialogue_id"))
    trained_on = set().union(*(candidate.trained_on for candidate in candidates))
    left_out = dialogues_to_leave_out(trained_on, len(ids), seen, path)
    scored = replace(labelled.of_dialogues(ids - left_out), ontology=ontology)
    first, *others = (replace(c, predictions=c.predictions.of_dialogues(ids - left_out)) for c in candidates)

    result = score_predictions(first, scored, resamples, seed)
    result = replace(
        result,
        unlabelled_windows=len(whole) - len(labelled),
        training_dialogues_left_out=len(left_out),
        training_dialogues_scored=len(trained_on - left_out),
        dev_dialogues_scored=candidates[0].dev_dialogues,
        signature=result.signature + ("|includes-training-data" if trained_on - left_out else ""),
    )
    if outside := first.outside:
        result = replace(
            result,
            invented_labels=outside.invented.total(),
            unplaced_mentions=outside.unplaced if first.records is None else 0,
            unanswered_dialogues=len(ids - left_out - set(outside.table.column("dialogue_id"))),
            unmatched_dialogues=outside.unmatched,
        )
    for other in others:
        ours, rival = (_answers(candidate, scored) for candidate in (first, other))
        gaps = {
            scope: paired_difference(ours[scope], rival[scope], resamples, seed)
            for scope in ours
            if scope in rival
        }
        result = replace(result, comparison=Comparison(other.name, gaps.get("window"), gaps["dialogue"]))
    if report:
        write_error_report(Path(report), result, scored, first.predictions, first.records)
    return result


def score_predictions(candidate: Candidate, gold: Table, resamples: int, seed: int) -> Evaluation:
    ontology, scoped = gold.ontology, _answers(candidate, gold)
    levels = {scope: level_scores(scoped[scope], ontology, resamples, seed) for scope in scoped}
    finest = next(iter(scoped.values()))
    unplaced = candidate.outside.unplaced if candidate.outside else 0
    mention = (
        mention_score(gold, candidate.predictions, candidate.span_statuses, unplaced, resamples, seed)
        if candidate.records is None
        else None
    )
    content = orjson.dumps([(w.utterances, sorted(map(str, w.labels or ()))) for w in gold.windows])
    if mention:
        content += orjson.dumps([[m[:6] for m in w.mentions or ()] for w in gold.windows])
    signature = (
        f"mieds:{__version__}|model:{candidate.name}|gold:{hashlib.sha256(content).hexdigest()[:12]}"
        f"|windows:{len(gold)}|mean:per-example|resamples:{resamples}|seed:{seed}"
    )
    return Evaluation(
        candidate.name,
        levels.get("window"),
        levels["dialogue"],
        part_scores(finest, [f"{label.category}/{label.item}" for label in ontology.labels]),
        part_scores(finest, [label.status for label in ontology.labels]),
        part_scores(finest, list(map(str, ontology.labels))),
        _calibration_error(candidate.predictions, gold),
        len(gold),
        len(scoped["dialogue"].gold),
        signature + ("|spans-given" if mention and mention.status.spans_given else ""),
        mention=mention,
    )


def _answers(candidate: Candidate, gold: Table) -> dict[str, Answers]:
    chosen = to_matrix([window.labels for window in candidate.predictions.windows], gold.ontology)
    scoped = answers(gold.windows, chosen, gold.ontology)
    if candidate.records is None:
        return scoped
    records = [candidate.records.get(name, ()) for name in dict.fromkeys(gold.column("dialogue_id"))]
    return {"dialogue": record_answers(scoped["dialogue"], records, gold.ontology)}


def _calibration_error(predictions: Table, gold: Table) -> float | None:
    if predictions.kind != Kind.PREDICTIONS:
        return None
    stated = [probability for row in predictions.column("probabilities") for probability in row or ()]
    pairs = zip(predictions.windows, gold.windows, strict=True)
    right = [label in (truth.labels or ()) for window, truth in pairs for label in window.labels or ()]
    # The two differ if another program has changed the labels.
    return calibration_error(np.array(stated), np.array(right)) if len(stated) == len(right) else None
