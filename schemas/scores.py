"""What a model says about windows, in the form that every folder can use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mieds.schemas.dialogue import Label, Mention, Window
from mieds.schemas.ontology import Ontology

# Scores are dense, with a column per label, so this bounds the memory.
WINDOWS_SCORED_AT_ONCE = 8192


@dataclass(frozen=True)
class Scores:
    """Arrays with a row per window and a column per entry of `Ontology.labels`."""

    probabilities: NDArray[np.float32]
    chosen: NDArray[np.bool_]  # the model's answer, which need not be a threshold on the probabilities
    evidence: NDArray[np.int16]  # the position in `Window.utterances` that best supports the label
    # Gives the mentions that each window shows. None for a model that finds none.
    mentions: Callable[[], list[tuple[Mention, ...]]] | None = None


class Scorer(Protocol):
    @property
    def ontology(self) -> Ontology: ...

    def score(self, windows: Sequence[Window]) -> Scores:
        """Score windows without reading their labels.

        A window's row may depend on that window and on earlier windows of its dialogue that stand before it
        in `windows`; never on later ones, or on other dialogues. Any of the earlier ones may be missing.
        """
        ...


# scipy's expit and logit take five times as long, and a tenth of a second to import.
def expit(logits: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(1 / (1 + np.exp(np.minimum(-logits, 80))))


def logit(chances: NDArray[Any], least: float = 0.0) -> NDArray[Any]:
    """`least` keeps the chances that far from 0 and 1."""
    chances = np.clip(chances, least, 1 - least) if least else chances
    return np.asarray(np.log(chances / (1 - chances)))


def windows_at_once(ontology: Ontology) -> int:
    """How many windows to score in one call. Scores are dense, with a column per label."""
    return max(64, min(WINDOWS_SCORED_AT_ONCE, 4_000_000 // len(ontology.labels)))


def to_matrix(label_sets: Sequence[Sequence[Label] | None], ontology: Ontology) -> NDArray[np.bool_]:
    """A row per label set, true in the columns of its labels."""
    matrix = np.zeros((len(label_sets), len(ontology.labels)), dtype=np.bool_)
    rows = [row for row, labels in enumerate(label_sets) for _ in labels or ()]
    matrix[rows, [ontology.label_index[label] for labels in label_sets for label in labels or ()]] = True
    return matrix


def to_label_sets(matrix: NDArray[np.bool_], ontology: Ontology) -> list[tuple[Label, ...]]:
    label_sets: list[list[Label]] = [[] for _ in range(len(matrix))]
    rows, columns = np.nonzero(matrix)
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        label_sets[row].append(ontology.labels[column])
    return list(map(tuple, label_sets))
