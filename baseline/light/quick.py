"""`quick`: find mentions, read each with a regression, and settle each window's items with a second one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load as load_arrays
from safetensors.numpy import save as save_arrays

from mieds.baseline.extractor import Highlight, TrainingJob
from mieds.baseline.light.decoding import decode
from mieds.baseline.light.highlights import mark_cues, mark_mentions
from mieds.baseline.light.mentions import Candidates, Floats, find_mentions
from mieds.baseline.light.mining import PhraseMiner
from mieds.baseline.light.phrases import Phrase, PhraseBook
from mieds.baseline.light.regression import Regression, fit_regression
from mieds.baseline.light.situation import describe
from mieds.baseline.light.sparse_rows import Vocabulary
from mieds.baseline.light.stacking import Stack, fit_stack
from mieds.baseline.light.transcript import Indices, Transcript, stitch
from mieds.baseline.light.trees import Trees, fit_trees
from mieds.core.collector import collector_paused
from mieds.core.reading import read_json
from mieds.core.writing import to_json
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import check_version
from mieds.schemas.scores import Scores, to_matrix
from mieds.schemas.windows import Label, Window

FOLDS = 5
FORMAT_VERSION = 1
SETTINGS_FILE, WEIGHTS_FILE = "quick.json", "quick.safetensors"


@dataclass(frozen=True)
class Quick:
    ontology: Ontology
    book: PhraseBook
    regression: Regression
    stack: Stack
    trees: Trees
    unnamed: Floats  # per label: its probability where its item is not mentioned

    def score(self, windows: Sequence[Window]) -> Scores:
        with collector_paused():
            candidates = self.candidates(windows)
            return self.decide(candidates, self.regression.view_logits(candidates))

    def candidates(self, windows: Sequence[Window]) -> Candidates:
        transcript = stitch(windows)
        mentions = find_mentions(transcript, range(len(transcript.turns)), self.book, self.ontology)
        return Candidates(transcript, mentions, self.ontology)

    def logits(self, candidates: Candidates, view_logits: Floats) -> Floats:
        situation = describe(candidates, view_logits)
        return self.trees.correct(candidates, situation, self.stack.logits(situation))

    def decide(self, candidates: Candidates, view_logits: Floats) -> Scores:
        return decode(candidates, self.logits(candidates, view_logits), view_logits, self.unnamed)

    def explain(self, window: Window, label: Label) -> list[Highlight]:
        candidates = self.candidates([window])
        mentions = mark_mentions(window, label, candidates, self.regression.view_logits(candidates))
        return [mentions, mark_cues(window, label, candidates, self)]

    def save(self, folder: Path) -> None:
        settings = {
            "version": FORMAT_VERSION,
            "phrases": self.book.phrases,
            "features": self.regression.vocabulary.names,
            "trees": self.trees.texts,
        }
        (folder / SETTINGS_FILE).write_bytes(to_json(settings))
        arrays = {"regression": self.regression.weights, "stack": self.stack.weights, "unnamed": self.unnamed}
        (folder / WEIGHTS_FILE).write_bytes(save_arrays(arrays))


def train(job: TrainingJob) -> Quick:
    with collector_paused():
        return fit_quick(job)[0]


def fit_quick(job: TrainingJob) -> tuple[Quick, Candidates]:
    """The model, and the candidates that it learned from.

    Each stage learns from what the stage before says of dialogues that it has not seen, as it will in use.
    """
    transcript = stitch(job.train)
    fold = _folds(transcript, job.seed)
    miner = PhraseMiner(transcript, job.train, job.ontology)
    mentions = []
    for number in np.unique(fold):
        book = PhraseBook(miner.phrases(fold != number))
        mentions += find_mentions(transcript, np.flatnonzero(fold == number).tolist(), book, job.ontology)
    candidates = Candidates(transcript, mentions, job.ontology)
    targets = candidates.targets(job.train)
    view_targets = candidates.view_targets(targets)
    regression, views = fit_regression(candidates, view_targets, fold[candidates.mention_turn])
    situation = describe(candidates, views)
    stack = fit_stack(situation, targets)
    trees = fit_trees(candidates, situation, stack.logits(situation), targets, job.seed)
    book = PhraseBook(miner.phrases(fold >= 0))
    unnamed = _unnamed_rates(candidates, job.train)
    return Quick(job.ontology, book, regression, stack, trees, unnamed), candidates


def _folds(transcript: Transcript, seed: int) -> Indices:
    """Each turn's fold. A dialogue stays whole."""
    openings, dialogue = np.unique(transcript.opening, return_inverse=True)
    return np.random.default_rng(seed % 2**64).permutation(len(openings))[dialogue] % FOLDS


def _unnamed_rates(candidates: Candidates, windows: Sequence[Window]) -> Floats:
    gold = to_matrix([window.labels for window in windows], candidates.ontology)
    allowed = candidates.columns >= 0
    gold[candidates.window[np.nonzero(allowed)[0]], candidates.columns[allowed]] = False
    missed, labelled = gold.sum(axis=0), sum(window.labels is not None for window in windows)
    # Half of the estimate is the mean over labels, since most are never missed in a small sample.
    return np.asarray((missed + missed.mean() + 0.05) / (2 * labelled + 100), dtype=np.float32)


def load(folder: Path, ontology: Ontology) -> Quick:
    settings = read_json(folder / SETTINGS_FILE)
    check_version(settings["version"], FORMAT_VERSION, folder / SETTINGS_FILE)
    arrays = load_arrays((folder / WEIGHTS_FILE).read_bytes())
    return Quick(
        ontology,
        PhraseBook(Phrase(**phrase) for phrase in settings["phrases"]),
        Regression(Vocabulary(settings["features"]), arrays["regression"]),
        Stack(arrays["stack"]),
        Trees(settings["trees"]),
        arrays["unnamed"],
    )
