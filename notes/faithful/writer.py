"""The faithful writer.

Rules find what a note may say (`claims`, `facts`), the training notes show how to word it (`phrasebook`,
`wording`), and two learned models decide what is worth saying where (`relevance`, `ranking`).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from mieds.core.errors import MiedsError
from mieds.core.parallel import in_parallel
from mieds.core.progress import collector_paused, log
from mieds.core.reading import read_json
from mieds.core.trees import Trees
from mieds.core.writing import to_json
from mieds.notes.drafts import Draft, Example, NoteJob, Statement
from mieds.notes.faithful.facts import read_case
from mieds.notes.faithful.phrasebook import Phrasebook, learn_phrasebook
from mieds.notes.faithful.ranking import Options, fit_trees, list_options, shortlist, targets
from mieds.notes.faithful.relevance import FEATURES, Floats, dialogue_rows, fit_out_of_fold, fit_weights
from mieds.notes.faithful.wording import Ranked, compose, least_share, statements
from mieds.notes.rouge import mean_rouge_l
from mieds.schemas.dialogue import Dialogue

T = TypeVar("T")
Sections = dict[str, list[Statement]]

# The first stands if there is no dev set.
_THRESHOLDS = (0.2, 0.0, 0.02, 0.05, 0.08, 0.11, 0.14, 0.17, 0.23, 0.26, 0.3)
_DIALOGUES_AT_ONCE = 300
_WORTH_PROCESSES = 10_000  # utterances
_WAYS_TO_LEARN = 6
_MOST_WORDINGS = 200_000  # the trees gain nothing from more


@dataclass(frozen=True)
class FaithfulWriter:
    book: Phrasebook
    presence: Floats | None  # weights that tell which sections a dialogue's note has; None if all have all
    relevance: Floats
    trees: Trees
    logistic: bool = False  # the trees of mieds 0.1 give log odds
    threshold: float = _THRESHOLDS[0]

    def write(self, dialogues: Sequence[Dialogue]) -> list[Draft]:
        parts = _in_parts(self._sections, dialogues, dialogues, "Drafting")
        return list(map(Draft, dialogues, chain.from_iterable(parts)))

    def _sections(self, dialogues: Sequence[Dialogue]) -> list[Sections]:
        with collector_paused():
            return [self._composed(found, self.threshold) for found in self._rank(dialogues, self.threshold)]

    def _rank(self, dialogues: Sequence[Dialogue], threshold: float) -> list[list[Ranked]]:
        """Per dialogue and section, the wordings that could be worth their length."""
        present = np.ones((len(dialogues), len(self.book.styles)), bool)
        if self.presence is not None:
            chances = dialogue_rows(dialogues).times(self.presence)
            present = chances >= np.minimum(chances.max(axis=1, keepdims=True), 0.5)
        cases = [read_case(dialogue, self.book) for dialogue in dialogues]
        options, wordings = list_options(cases, present.tolist(), self.book)
        rows, features = shortlist(options, options.words.times(self.relevance), self.book)
        shares = self.trees.raw_scores(features)[:, 0]
        shares = 1 / (1 + np.exp(-shares)) if self.logistic else shares
        hopeful = shares >= least_share(threshold)
        rows, shares = rows[hopeful], shares[hopeful]
        fact, section = options.places[options.place[rows]].T
        columns = options.dialogue[fact], section, rows, shares, options.shapes[rows, -1]
        ranked: list[list[Ranked]] = [[[] for _ in self.book.styles] for _ in dialogues]
        for dialogue, number, row, share, length in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            ranked[dialogue][number].append((wordings[row], share, length))
        return ranked

    def _composed(self, ranked: Sequence[Ranked], threshold: float) -> Sections:
        sections = zip(self.book.styles.items(), ranked, strict=True)
        return statements(
            {s: compose(found, style, self.book.purposes[s], threshold) for (s, style), found in sections}
        )

    def _scores(self, dev: Sequence[Example]) -> NDArray[np.float64]:
        """The sum of ROUGE-L at each threshold."""
        dialogues = [example.dialogue for example in dev]
        with collector_paused():
            ranked = list(zip(dialogues, self._rank(dialogues, min(_THRESHOLDS)), strict=True))
            drafts = ([Draft(d, self._composed(found, at)) for d, found in ranked] for at in _THRESHOLDS)
            return np.array([len(dev) * mean_rouge_l(some, dev) for some in drafts])

    def save(self, folder: Path) -> None:
        weights: dict[str, NDArray[np.generic]] = {}
        for name, matrix in ("presence", self.presence), ("relevance", self.relevance):
            if matrix is not None:
                used = np.flatnonzero(matrix.any(axis=1)).astype(np.int32)
                weights |= {name: matrix[used], f"{name} rows": used}
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(weights))
        settings = {"threshold": self.threshold, "trees": self.trees.to_data()}
        (folder / "writer.json").write_bytes(to_json(settings | self.book.to_data()))


def load(folder: Path) -> FaithfulWriter:
    data = read_json(folder / "writer.json")
    stored = safetensors.numpy.load((folder / "weights.safetensors").read_bytes())
    weights: dict[str, Floats] = {}
    for name in stored.keys() & {"presence", "relevance"}:
        weights[name] = np.zeros((FEATURES, stored[name].shape[1]), np.float32)
        weights[name][stored[f"{name} rows"]] = stored[name]
    trees = Trees.from_data(data["trees"]), isinstance(data["trees"], str)
    book = Phrasebook.from_data(data)
    return FaithfulWriter(book, weights.get("presence"), weights["relevance"], *trees, data["threshold"])


def _in_parts(
    work: Callable[..., T],
    items: Sequence[Any],
    dialogues: Sequence[Dialogue],
    description: str,
    *more: object,
) -> Iterator[T]:
    """The parts are even in number and size, and the same on every machine."""
    count = 2 * -(-len(items) // (2 * _DIALOGUES_AT_ONCE)) if len(items) > _DIALOGUES_AT_ONCE else 1
    bounds = np.linspace(0, len(items), count + 1).astype(int).tolist()
    jobs = [(items[start:stop], *more) for start, stop in pairwise(bounds) if start < stop]
    return in_parallel(work, jobs, description, sum(len(d.utterances) for d in dialogues) > _WORTH_PROCESSES)


class _Lesson(NamedTuple):
    options: Options
    by_fact: Floats
    by_wording: Floats


def _present(examples: Sequence[Example], book: Phrasebook) -> list[list[bool]]:
    """Per dialogue, the sections that its notes have, empty or not."""
    return [[any(name in note for note in example.notes) for name in book.styles] for example in examples]


def _lesson(examples: Sequence[Example], book: Phrasebook) -> _Lesson:
    with collector_paused():
        cases = [read_case(example.dialogue, book) for example in examples]
        options, wordings = list_options(cases, _present(examples, book), book)
        return _Lesson(
            options, *targets(cases, [example.notes for example in examples], options, wordings, book)
        )


def train(job: NoteJob) -> FaithfulWriter:
    with collector_paused():
        book, dialogues = learn_phrasebook(job.train), [example.dialogue for example in job.train]
    lessons = list(_in_parts(_lesson, job.train, dialogues, "Reading", book))
    _check_enough(sum(len(np.unique(lesson.options.dialogue)) for lesson in lessons))
    log.info("Learning what is worth saying where.")
    owners, repeated = (
        [lesson.options.dialogue for lesson in lessons],
        [lesson.by_fact for lesson in lessons],
    )
    words = [lesson.options.words for lesson in lessons]
    weights, relevance = fit_out_of_fold(words, np.concatenate(repeated), np.concatenate(owners))
    features, shares, draw = [], [], np.random.default_rng(job.seed)
    for lesson, scores in zip(lessons, np.split(relevance, np.cumsum([*map(len, owners)])[:-1]), strict=True):
        rows, found = shortlist(lesson.options, scores, book)
        # A symptom has dozens of frames, which would crowd out the facts that have two.
        places = lesson.options.place[rows]
        drawn = np.flatnonzero(draw.random(len(rows)) * np.bincount(places)[places] < _WAYS_TO_LEARN)
        drawn = draw.permutation(drawn)[: _MOST_WORDINGS // len(lessons)]
        features.append(found[drawn])
        shares.append(lesson.by_wording[rows[drawn]])
    del lessons, words
    _check_enough(sum(map(len, shares)))
    trees = fit_trees(np.concatenate(features), np.concatenate(shares), job.seed)
    present = np.array(_present(job.train, book), np.float32)
    presence = None if present.all() else fit_weights([dialogue_rows(dialogues)], present, 0.3)
    writer = FaithfulWriter(book, presence, weights, trees)
    if not job.dev:
        return writer
    sums = list(_in_parts(writer._scores, job.dev, [example.dialogue for example in job.dev], "Tuning"))
    return replace(writer, threshold=_THRESHOLDS[int(np.sum(sums, axis=0).argmax())])


def _check_enough(count: int) -> None:
    if count < 2:
        raise MiedsError(
            "Too few of the training notes repeat anything from their dialogues to learn from. "
            "Give more examples, or draft notes from an extractor: mieds write-notes lexicon INPUT"
        )
