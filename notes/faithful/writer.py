"""The faithful writer.

Rules find what a note may say: `quoting` parses clauses, `reading` finds terms, `claims` judges each one,
`weighing` sets it against the others, and `facts` lists what is left. The training notes show how to word it
(`phrasebook`, `wording`), and what is worth saying where (`relevance`, `ranking`, `composing`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log
from mieds.core.reading import read_json
from mieds.core.trees import Trees
from mieds.core.writing import to_json
from mieds.notes.drafts import Draft, Example, NoteJob, Statement, in_parts
from mieds.notes.faithful.composing import Candidate, compose, statements
from mieds.notes.faithful.facts import read_case
from mieds.notes.faithful.phrasebook import Phrasebook, learn_phrasebook
from mieds.notes.faithful.ranking import (
    Options,
    earlier_features,
    fit_trees,
    list_options,
    place_features,
    promise,
    targets,
)
from mieds.notes.faithful.relevance import FEATURES, Floats, dialogue_rows, fit_out_of_fold, fit_weights
from mieds.notes.faithful.wording import Ways
from mieds.notes.rouge import mean_rouge_l
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.scores import expit

Sections = dict[str, list[Statement]]

# The first stands if there is no dev set.
_THRESHOLDS = (0.24, 0.0, 0.04, 0.08, 0.12, 0.16, 0.2, 0.28)
_LEAST_SHARE = 0.02
_MOST_PLACES = 200_000  # the trees gain nothing from more


class Ranked(NamedTuple):
    """What a dialogue's note could say."""

    sections: list[list[Candidate]]
    strictness: float  # a dialogue with much to choose from scores higher, and so sets a higher threshold


@dataclass(frozen=True)
class FaithfulWriter:
    book: Phrasebook
    presence: Floats | None  # weights that tell which sections a dialogue's note has; None if all have all
    relevance: Floats
    trees: Trees
    usual_promise: float | None  # None in formats 1 and 2
    threshold: float = _THRESHOLDS[0]
    logistic: bool = False  # format 1's trees give logits

    def write(self, dialogues: Sequence[Dialogue]) -> list[Draft]:
        parts = in_parts(self._sections, dialogues, dialogues, "Drafting")
        return list(map(Draft, dialogues, chain.from_iterable(parts)))

    def _sections(self, dialogues: Sequence[Dialogue]) -> list[Sections]:
        with collector_paused():
            return [self._composed(ranked, self.threshold) for ranked in self._rank(dialogues)]

    def _rank(self, dialogues: Sequence[Dialogue]) -> list[Ranked]:
        present = np.ones((len(dialogues), len(self.book.styles)), bool)
        if self.presence is not None:
            chances = dialogue_rows(dialogues).times(self.presence)
            present = chances >= np.minimum(chances.max(axis=1, keepdims=True), 0.5)
        cases, ways = [read_case(dialogue, self.book) for dialogue in dialogues], Ways(self.book)
        options = list_options(cases, present.tolist(), self.book, ways)
        relevance = options.words.times(self.relevance)
        features = place_features(options, relevance)
        strictness: NDArray[np.floating] = np.ones(len(dialogues))
        if self.usual_promise is None:
            features = earlier_features(features, self.book)
        else:
            strictness = (promise(options, relevance, len(dialogues)) / self.usual_promise) ** 0.3
        shares = self.trees.raw_scores(features)[:, 0]
        shares = expit(shares) if self.logistic else shares
        ranked = [Ranked([[] for _ in self.book.styles], s) for s in strictness.clip(0.6, 1.3).tolist()]
        facts = [(number, fact) for number, case in enumerate(cases) for fact in case.facts]
        hopeful, lengths = shares >= _LEAST_SHARE, options.lengths.astype(int).tolist()
        for (row, section), share in zip(
            options.places[hopeful].tolist(), shares[hopeful].tolist(), strict=True
        ):
            number, fact = facts[row]
            worded = partial(ways.of, fact, cases[number], section)
            ranked[number].sections[section].append(Candidate(fact, share, lengths[row], worded))
        return ranked

    def _composed(self, ranked: Ranked, threshold: float) -> Sections:
        sections = zip(self.book.styles.items(), ranked.sections, strict=True)
        threshold *= ranked.strictness
        return statements(
            {s: compose(found, style, self.book.purposes[s], threshold) for (s, style), found in sections}
        )

    def _scores(self, dev: Sequence[Example]) -> NDArray[np.float64]:
        """The sum of ROUGE-L at each threshold."""
        dialogues = [example.dialogue for example in dev]
        with collector_paused():
            ranked = list(zip(dialogues, self._rank(dialogues), strict=True))
            drafts = ([Draft(d, self._composed(found, at)) for d, found in ranked] for at in _THRESHOLDS)
            return np.array([len(dev) * mean_rouge_l(some, dev) for some in drafts])

    def save(self, folder: Path) -> None:
        weights: dict[str, NDArray[np.generic]] = {}
        for name, matrix in ("presence", self.presence), ("relevance", self.relevance):
            if matrix is not None:
                used = np.flatnonzero(matrix.any(axis=1)).astype(np.int32)
                weights |= {name: matrix[used], f"{name} rows": used}
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(weights))
        settings: dict[str, Any] = {"threshold": self.threshold, "usual_promise": self.usual_promise}
        settings |= {"trees": self.trees.to_data(), "logistic": self.logistic}
        (folder / "writer.json").write_bytes(to_json(settings | self.book.to_data()))


def load(folder: Path) -> FaithfulWriter:
    data = read_json(folder / "writer.json")
    stored = safetensors.numpy.load((folder / "weights.safetensors").read_bytes())
    weights: dict[str, Floats] = {}
    for name in stored.keys() & {"presence", "relevance"}:
        weights[name] = np.zeros((FEATURES, stored[name].shape[1]), np.float32)
        weights[name][stored[f"{name} rows"]] = stored[name]
    trees, logistic = Trees.from_data(data["trees"]), data.get("logistic", isinstance(data["trees"], str))
    models = weights.get("presence"), weights["relevance"], trees, data.get("usual_promise")
    return FaithfulWriter(Phrasebook.from_data(data), *models, data["threshold"], logistic)


def _present(examples: Sequence[Example], book: Phrasebook) -> list[list[bool]]:
    """Per dialogue, the sections that its notes have, empty or not."""
    return [[any(name in note for note in example.notes) for name in book.styles] for example in examples]


def _lesson(examples: Sequence[Example], book: Phrasebook) -> tuple[Options, Floats]:
    with collector_paused():
        cases = [read_case(example.dialogue, book) for example in examples]
        options = list_options(cases, _present(examples, book), book, Ways(book))
        return options, targets(cases, [example.notes for example in examples], options, book)


def _fit(parts: Sequence[Options], repeated: Sequence[Floats], seed: int) -> tuple[Floats, Trees, float]:
    """The trees learn from scores that the linear model gives dialogues which it has not seen."""
    owners = np.concatenate([options.dialogue for options in parts]).astype(np.intp)
    weights, relevance = fit_out_of_fold(
        [options.words for options in parts], np.concatenate(repeated), owners
    )
    scores = np.split(relevance, np.cumsum([len(options.dialogue) for options in parts])[:-1])
    features, shares, promises, draw = [], [], [], np.random.default_rng(seed)
    for options, own, target in zip(parts, scores, repeated, strict=True):
        drawn = draw.permutation(len(options.places))[: _MOST_PLACES // len(parts)]
        features.append(place_features(options, own)[drawn])
        shares.append(target[tuple(options.places[drawn].T)])
        promises.append(promise(options, own, 0))
    trees = fit_trees(np.concatenate(features), np.concatenate(shares), seed)
    return weights, trees, float(np.concatenate(promises).mean())


def train(job: NoteJob) -> FaithfulWriter:
    with collector_paused():
        book, dialogues = learn_phrasebook(job.train), [example.dialogue for example in job.train]
    parts, repeated = zip(*in_parts(_lesson, job.train, dialogues, "Reading", book), strict=True)
    if (
        sum(len(np.unique(o.dialogue[shares[:, -1] > 0])) for o, shares in zip(parts, repeated, strict=True))
        < 2
    ):
        raise MiedsError(
            "Too few of the training notes repeat anything from their dialogues to learn from. "
            "Give more examples, or draft notes from an extractor: mieds write-notes lexicon INPUT"
        )
    log.info("Learning what is worth saying where.")
    models = _fit(parts, repeated, job.seed)
    present = np.array(_present(job.train, book), np.float32)
    presence = None if present.all() else fit_weights([dialogue_rows(dialogues)], present, 0.3)
    writer = FaithfulWriter(book, presence, *models)
    if not job.dev:
        return writer
    sums = list(in_parts(writer._scores, job.dev, [example.dialogue for example in job.dev], "Tuning"))
    return replace(writer, threshold=_THRESHOLDS[int(np.sum(sums, axis=0).argmax())])
