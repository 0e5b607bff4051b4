"""A page that shows the text behind each predicted label."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from mieds.baseline.extractor import Explainable, Highlight
from mieds.baseline.model import Model, ModelSource, predict_table
from mieds.baseline.prediction import Input, open_inputs
from mieds.core.errors import MiedsError
from mieds.core.pages import write_page
from mieds.schemas.dialogue import Label, Window
from mieds.schemas.parquet import Usual, destination, name_of
from mieds.schemas.table import Table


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
) -> list[ExplainedWindow]:
    """Explain up to `limit` windows of a table or of raw consultations.

    A label is explained in the window where it first appears. With `window`, all of that window's labels are.
    """
    loaded, _, parts = open_inputs(model, source)
    if dialogue is not None:
        parts = [part for whole in parts if len(part := whole.of_dialogues([dialogue]))]
        if not parts:
            raise MiedsError(
                f"{name_of(source)}: has no dialogue {dialogue}. Leave out --dialogue to see the first."
            )
    explained = list(islice(_explained(loaded, parts, window), limit))
    if window is not None and not explained:
        raise MiedsError(f"{name_of(source)}: has no window {window}. Windows are numbered from 0.")
    if path := destination(output, source):
        write_page(path, "mieds.baseline", "explanation.html", model=loaded.name, windows=explained)
    return explained


def _explained(model: Model, parts: Iterable[Table], wanted: int | None) -> Iterator[ExplainedWindow]:
    # A dialogue at a time, so that no more is predicted than the page shows.
    dialogues = (part.of_dialogues([i]) for part in parts for i in dict.fromkeys(part.column("dialogue_id")))
    for dialogue in dialogues:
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
