"""A page that shows the text behind each predicted label."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from mieds.baseline.extractor import Explainable, Highlight
from mieds.baseline.model import Model, ModelSource, predict_table
from mieds.baseline.prediction import Input, open_inputs
from mieds.core.errors import MiedsError
from mieds.core.pages import check_page, write_page
from mieds.schemas.dialogue import Label, Window
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import Usual, destination, name_of
from mieds.schemas.table import Table

_WHOLE, _HEAVIEST, _AROUND = 300, 20, 20  # characters


@dataclass(frozen=True)
class ExplainedLabel:
    label: Label
    probability: float
    evidence: int  # a position in the window's utterances
    highlights: Sequence[Highlight]


@dataclass(frozen=True)
class ExplainedWindow:
    window: Window
    labels: list[ExplainedLabel]


def explain(
    model: ModelSource,
    source: Input,
    output: str | Path | None = Usual("explanation.html"),
    *,
    dialogue: str | None = None,
    window: int | None = None,
    limit: int = 20,
    ontology: str | Path | Ontology | None = None,
) -> list[ExplainedWindow]:
    """Explain up to `limit` windows of a table, a test split or raw consultations.

    A label is explained in the window where it first appears. With `window`, all of that window's labels are.
    `lexicon` looks up the synonyms of `ontology`, by default the one that `predict` would use.
    """
    if path := destination(output, source):
        check_page(path, "explanation.html")
    loaded, _, parts = open_inputs(model, source, ontology, folder=path and path.parent)
    if dialogue is not None:
        parts = [part for whole in parts if len(part := whole.of_dialogues([dialogue]))]
        if not parts:
            raise MiedsError(
                f"{name_of(source)}: has no dialogue {dialogue}. Leave out --dialogue to see the first."
            )
    found = _explained(loaded, parts, window)
    explained = list(islice(found, limit))
    if window is not None and not explained:
        raise MiedsError(f"{name_of(source)}: has no window {window}. Windows are numbered from 0.")
    if path:
        more = next(found, None) is not None
        write_page(
            path,
            "mieds.baseline",
            "explanation.html",
            model=loaded,
            windows=explained,
            more=more,
            shaded=shaded,
        )
    return explained


def shaded(text: str, weights: Sequence[float]) -> list[tuple[str, float]]:
    """The text in stretches of equal weight. Of a long text, only what is near its heaviest characters."""
    rounded = np.round(np.array(weights, float), 1)
    shown = np.ones(len(text), np.bool_)
    if len(text) > _WHOLE:
        heaviest = np.argsort(-rounded, kind="stable")[:_HEAVIEST]
        near = heaviest[rounded[heaviest] > 0, None] + np.arange(-_AROUND, _AROUND + 1)
        shown[_AROUND:] = False
        shown[near.clip(0, len(text) - 1)] = True
    levels = np.where(shown, rounded, -1)
    starts = np.flatnonzero(np.diff(levels, prepend=-2)).tolist()
    return [
        (text[start:end], float(levels[start])) if shown[start] else ("……", 0.0)
        for start, end in pairwise([*starts, len(text)])
    ]


def _explained(model: Model, parts: Iterable[Table], wanted: int | None) -> Iterator[ExplainedWindow]:
    # A dialogue at a time, so that no more is predicted than the page shows.
    dialogues = (part.take(rows) for part in parts for rows in part.parts(1))
    for dialogue in dialogues:
        if wanted not in (None, *dialogue.column("window_index")):
            continue
        predicted = predict_table(model, dialogue)
        shown: Sequence[Label] = ()
        details = predicted.column("probabilities"), predicted.column("evidence")
        for window, probabilities, evidence in zip(predicted.windows, *details, strict=True):
            if wanted not in (None, window.window_index):
                continue
            labels = [
                ExplainedLabel(label, probability, slot, _highlights(model, window, label))
                for label, probability, slot in zip(window.labels or (), probabilities, evidence, strict=True)
                if label not in shown
            ]
            shown = window.labels or ()
            if labels or wanted is not None:
                yield ExplainedWindow(window, labels)


def _highlights(model: Model, window: Window, label: Label) -> Sequence[Highlight]:
    return model.extractor.explain(window, label) if isinstance(model.extractor, Explainable) else []
