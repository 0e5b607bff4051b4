"""`quick`: find mentions, read each with a regression, and settle each window's items with a second one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load as load_arrays
from safetensors.numpy import save as save_arrays

from mieds.baseline.extractor import Highlight, TrainingJob, highlight_cues, highlight_spans
from mieds.baseline.quick.candidates import Candidates, Floats, find_mentions
from mieds.baseline.quick.decoding import decode, support
from mieds.baseline.quick.guard import Certainties
from mieds.baseline.quick.record import Record, fit_record
from mieds.baseline.quick.regression import Lesson, Regression, fit_regression, pretrained_regression
from mieds.baseline.quick.spans import Spans, SpanStack, lessons, read_spans
from mieds.baseline.quick.stack import Stack, correct, describe, fit_stack
from mieds.baseline.quick.wording import Names
from mieds.core.progress import collector_paused
from mieds.core.reading import check_version, read_json
from mieds.core.trees import Trees
from mieds.core.writing import to_json
from mieds.dataset.synonyms import PhraseMiner
from mieds.schemas.dialogue import Dialogue, Label, Mention, Window
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scores, to_matrix
from mieds.text.terms import Phrase, PhraseBook
from mieds.text.transcript import Indices, Transcript


def highlights(window: Window, label: Label, candidates: Candidates, view_logits: Floats) -> list[Highlight]:
    """The item's mentions, as strong as they speak for the label, and their cues, in this window alone."""
    ontology = candidates.ontology
    item, status = list(ontology.items).index(label[:2]), ontology.statuses.index(label.status)
    strength = support(candidates, view_logits)[:, status].tolist()
    pairs = zip(map(candidates.mentions.__getitem__, candidates.pair_mention), strength, strict=True)
    own = [(mention, weight) for mention, weight in pairs if mention.item == item]
    return [
        highlight_spans("Mentions", window, ((m.turn, *m.match[:2], weight) for m, weight in own)),
        highlight_cues(window, candidates.transcript, (mention.said for mention, _ in own)),
    ]


_MANY_TURNS, _VERY_MANY_TURNS = 8_000, 80_000  # with more, fewer folds say as much
FORMAT_VERSION = 2
SETTINGS_FILE, WEIGHTS_FILE = "quick.json", "quick.safetensors"


@dataclass(frozen=True, eq=False)
class Quick:
    ontology: Ontology
    book: PhraseBook
    regression: Regression
    stack: Stack
    record: Record | None  # None in format 1
    unnamed: Floats  # per label: its probability where its item is not mentioned
    waived: list[str]  # the sorts of reading that its labels contradicted
    span_stack: SpanStack | None = None  # None unless it learned from mentions
    trees: Mapping[int, Trees] = field(default_factory=dict)  # only in format 1

    def score(self, windows: Sequence[Window]) -> Scores:
        with collector_paused():
            candidates = self.candidates(windows)
            return self.decide(candidates, self.regression.view_logits(candidates))

    def candidates(self, windows: Sequence[Window]) -> Candidates:
        transcript = Transcript.of(windows)
        mentions = find_mentions(transcript, range(len(transcript.turns)), self.book, self.ontology)
        return Candidates(transcript, mentions, self.ontology)

    def logits(self, candidates: Candidates, view_logits: Floats) -> tuple[Floats, Floats | None]:
        """Each candidate's, in its window and in its dialogue's record."""
        situation = describe(candidates, view_logits)
        logits = correct(self.trees, candidates, situation, self.stack.logits(situation))
        return self.record.logits(candidates, situation, logits) if self.record else (logits, None)

    def decide(self, candidates: Candidates, view_logits: Floats) -> Scores:
        logits, record_logits = self.logits(candidates, view_logits)
        guard = Certainties(candidates).guard(
            self.waived, logits, bool(self.trees or (self.record and self.record.layers))
        )
        return decode(candidates, logits, record_logits, view_logits, self.unnamed, guard)

    def explain(self, window: Window, label: Label) -> list[Highlight]:
        return highlights(window, label, *_read_window(self, window))

    def read_spans(self, dialogues: Sequence[Dialogue]) -> list[tuple[Mention, ...]]:
        return read_spans(dialogues, self.ontology, self.regression.view_logits, self.span_stack)

    def save(self, folder: Path) -> None:
        settings = {
            "version": FORMAT_VERSION,
            "phrases": self.book.phrases,
            "statuses": self.span_stack and self.span_stack.counts,
            "waived": self.waived,
            "trees": [
                self.trees[n].to_data() if n in self.trees else None
                for n in range(max(self.trees, default=-1) + 1)
            ],
        }
        (folder / SETTINGS_FILE).write_bytes(to_json(settings))
        arrays = {"regression": self.regression.weights, "stack": self.stack.weights, "unnamed": self.unnamed}
        arrays |= self.record.to_arrays() if self.record else {}
        arrays |= {"spans": self.span_stack.stack.weights} if self.span_stack else {}
        (folder / WEIGHTS_FILE).write_bytes(save_arrays({**arrays, "features": self.regression.features}))


@lru_cache(maxsize=1)
def _read_window(model: Quick, window: Window) -> tuple[Candidates, Floats]:
    """A window is explained label by label."""
    candidates = model.candidates([window])
    return candidates, model.regression.view_logits(candidates)


def train(job: TrainingJob) -> Quick:
    with collector_paused():
        return fit_quick(job)[0]


def fit_quick(job: TrainingJob, pretrained: bool = True) -> tuple[Quick, list[Lesson]]:
    """The model, and what its regression learned from.

    Each stage learns from what the stage before says of dialogues that it has not seen, as it will in use.
    """
    transcript = Transcript.of(job.train)
    fold = _folds(transcript, job.seed)
    miner = PhraseMiner(transcript, job.train, job.ontology)
    mentions = []
    for number in np.unique(fold):
        book = PhraseBook(miner.phrases(fold != number))
        mentions += find_mentions(transcript, np.flatnonzero(fold == number).tolist(), book, job.ontology)
    candidates = Candidates(transcript, mentions, job.ontology)
    targets = candidates.targets([window.labels for window in job.train])
    taught = lessons(candidates, targets, miner.marks)
    start = pretrained_regression(job.ontology) if pretrained else None
    regression, (views, *span_views) = fit_regression(taught, fold, start)
    spans = taught[-1].seen
    span_stack = spans.fit(*span_views) if isinstance(spans, Spans) else None
    situation = describe(candidates, views)
    stack = fit_stack(situation, targets)
    record = fit_record(candidates, situation, stack.logits(situation), targets, job.train, job.seed)
    book = PhraseBook(miner.phrases(fold >= 0))
    waived = Certainties(candidates).contradicted(targets)
    unnamed = _unnamed_rates(candidates, job.train)
    return Quick(job.ontology, book, regression, stack, record, unnamed, waived, span_stack), taught


def _folds(transcript: Transcript, seed: int) -> Indices:
    """Each turn's fold. A dialogue stays whole."""
    openings, dialogue = np.unique(transcript.opening, return_inverse=True)
    folds = 5 if len(dialogue) < _MANY_TURNS else 3 if len(dialogue) < _VERY_MANY_TURNS else 2
    return np.random.default_rng(seed % 2**64).permutation(len(openings))[dialogue] % folds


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
    features = arrays["features"] if settings["version"] > 1 else Names.of(settings["features"]).hashes
    return Quick(
        ontology,
        PhraseBook(Phrase(**phrase) for phrase in settings["phrases"]),
        Regression(features, arrays["regression"]),
        Stack(arrays["stack"]),
        Record.from_arrays(arrays) if "record" in arrays else None,
        arrays["unnamed"],
        settings.get("waived", []),
        SpanStack(Stack(arrays["spans"]), settings["statuses"]) if "spans" in arrays else None,
        {column: Trees.from_data(data) for column, data in enumerate(settings["trees"]) if data},
    )
