"""The faithful writer.

Rules find what a note may say (`facts`), the training notes show how to word it (`phrasebook`), and two
learned models decide what is worth saying where (`relevance`, `ranking`).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import lightgbm
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log, track
from mieds.core.reading import read_json
from mieds.core.writing import to_json
from mieds.notes.drafts import Draft, Example, NoteJob
from mieds.notes.faithful.facts import Fact, find_facts
from mieds.notes.faithful.phrasebook import Phrasebook, learn_phrasebook
from mieds.notes.faithful.ranking import (
    FEATURES,
    Floats,
    Reference,
    dialogue_rows,
    fact_rows,
    fit_out_of_fold,
    fit_trees,
    fit_weights,
    read_references,
    repeated_share,
    shortlist,
    targets,
)
from mieds.notes.faithful.wording import Ranked, compose, statements
from mieds.notes.rouge import mean_rouge
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue

# The first stands if there is no dev set.
_THRESHOLDS = (0.2, 0.02, 0.05, 0.08, 0.11, 0.14, 0.17, 0.23, 0.27, 0.32)
_DIALOGUES_AT_ONCE = 256


@dataclass(frozen=True)
class FaithfulWriter:
    book: Phrasebook
    presence: Floats  # weights that tell which sections a dialogue's note has
    relevance: Floats
    trees: lightgbm.Booster
    threshold: float = _THRESHOLDS[0]

    def rank(self, dialogues: Sequence[Dialogue]) -> Iterator[dict[str, Ranked]]:
        names, shortlists = list(self.book.styles), []
        for dialogue, chances in zip(dialogues, dialogue_rows(dialogues) @ self.presence, strict=True):
            sections = [
                name for name, chance in zip(names, chances, strict=True) if chance >= min(chances.max(), 0.5)
            ]
            facts = find_facts(dialogue, self.book)
            relevance = fact_rows([facts]) @ self.relevance if facts else self.relevance[:0]
            shortlists.append(shortlist(dialogue, facts, relevance, sections, self.book))
        rows = [options.features for options in shortlists if options.wordings]
        shares = iter(np.asarray(self.trees.predict(np.concatenate(rows))).tolist() if rows else ())
        for options in shortlists:
            ranked: dict[str, Ranked] = {name: [] for name in names}
            for section, wording in zip(options.sections, options.wordings, strict=True):
                ranked[section].append((wording, next(shares)))
            yield ranked

    def draft(self, dialogue: Dialogue, ranked: Mapping[str, Ranked]) -> Draft:
        chosen = {
            name: compose(ranked[name], style, self.threshold) for name, style in self.book.styles.items()
        }
        return Draft(dialogue, statements(chosen))

    def write(self, dialogues: Sequence[Dialogue]) -> list[Draft]:
        drafts: list[Draft] = []
        for start in range(0, len(dialogues), _DIALOGUES_AT_ONCE):
            batch = dialogues[start : start + _DIALOGUES_AT_ONCE]
            drafts += map(self.draft, batch, self.rank(batch))
        return drafts

    def save(self, folder: Path) -> None:
        weights: dict[str, NDArray[np.generic]] = {}
        for name, matrix in ("presence", self.presence), ("relevance", self.relevance):
            used = np.flatnonzero(matrix.any(axis=1)).astype(np.int32)
            weights |= {name: matrix[used], f"{name} rows": used}
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(weights))
        settings = {"threshold": self.threshold, "trees": self.trees.model_to_string()}
        (folder / "writer.json").write_bytes(to_json(settings | self.book.to_data()))


def load(folder: Path) -> FaithfulWriter:
    data = read_json(folder / "writer.json")
    stored = safetensors.numpy.load((folder / "weights.safetensors").read_bytes())
    weights: dict[str, Floats] = {}
    for name in "presence", "relevance":
        weights[name] = np.zeros((FEATURES, stored[name].shape[1]), np.float32)
        weights[name][stored[f"{name} rows"]] = stored[name]
    trees = lightgbm.Booster(model_str=data["trees"])
    return FaithfulWriter(
        Phrasebook.from_data(data), weights["presence"], weights["relevance"], trees, data["threshold"]
    )


def train(job: NoteJob) -> FaithfulWriter:
    with collector_paused():
        book, dialogues = learn_phrasebook(job.train), [example.dialogue for example in job.train]
        facts = [find_facts(dialogue, book) for dialogue in track(dialogues, "Reading")]
        _check_enough(sum(map(bool, facts)))
        # Per dialogue, the sections that its notes have, empty or not.
        references = [
            {s: read_references(e.notes, s, book) for s in book.styles if any(s in note for note in e.notes)}
            for e in job.train
        ]
        log.info("Learning where facts belong.")
        repeated = [_repeated_by_section(*pair, book) for pair in zip(facts, references, strict=True)]
        book, counts = _with_speakers(book, facts, repeated), list(map(len, facts))
        dialogue_of_row = np.repeat(np.arange(len(facts)), counts)
        weights, relevance = fit_out_of_fold(fact_rows(facts), np.concatenate(repeated), dialogue_of_row)

        features, shares = [], []
        lessons = zip(dialogues, facts, np.split(relevance, np.cumsum(counts)[:-1]), references, strict=True)
        for dialogue, found, scores, sections in track(lessons, "Wording", len(facts)):
            options = shortlist(dialogue, found, scores, list(sections), book)
            if options.wordings:
                features.append(options.features)
                shares += targets(options, sections)
        _check_enough(len(features))
        trees = fit_trees(np.concatenate(features), shares, job.seed)
        present = np.array([[name in found for name in book.styles] for found in references], np.float32)
        writer = FaithfulWriter(book, fit_weights(dialogue_rows(dialogues), present, 0.3), weights, trees)
        return _with_best_threshold(writer, job.dev) if job.dev else writer


def _check_enough(dialogues: int) -> None:
    if dialogues < 2:
        raise MiedsError(
            "Too few of the training notes repeat anything from their dialogues to learn from. "
            "Give more examples, or draft notes from an extractor: mieds write-notes lexicon INPUT"
        )


def _repeated_by_section(
    facts: Sequence[Fact], references: Mapping[str, Sequence[Reference]], book: Phrasebook
) -> Floats:
    """A row per fact, and a column per section and one for any section."""
    shares = np.zeros((len(facts), len(book.styles) + 1), np.float32)
    for column, name in enumerate(book.styles):
        if name in references:
            shares[:, column] = [repeated_share(fact.text, fact, references[name]) for fact in facts]
    shares[:, -1] = shares.max(axis=1)
    return shares


def _with_speakers(
    book: Phrasebook, facts: Sequence[Sequence[Fact]], repeated: Sequence[Floats]
) -> Phrasebook:
    """Give a section to one speaker if, of its terms that only one speaker brought up, most were theirs."""
    credit = {speaker: np.zeros(len(book.styles) + 1) for speaker in (PATIENT, DOCTOR)}
    for found, rows in zip(facts, repeated, strict=True):
        stated = {(fact.concepts, fact.speaker) for fact in found if fact.mentions}
        for fact, row in zip(found, rows, strict=True):
            if fact.mentions and not all((fact.concepts, speaker) in stated for speaker in credit):
                credit[fact.speaker] += row * (row >= 0.5)
    styles = {}
    for column, (name, style) in enumerate(book.styles.items()):
        most = max(counts[column] for counts in credit.values())
        styles[name] = replace(style, speakers=[s for s in credit if credit[s][column] >= most / 2])
    return replace(book, styles=styles)


def _with_best_threshold(writer: FaithfulWriter, dev: Sequence[Example]) -> FaithfulWriter:
    ranked = list(zip(dev, writer.rank([example.dialogue for example in dev]), strict=True))

    def rouge_l(candidate: FaithfulWriter) -> float:
        return mean_rouge([candidate.draft(example.dialogue, found) for example, found in ranked], dev)[
            "rougeL"
        ]

    return max((replace(writer, threshold=threshold) for threshold in _THRESHOLDS), key=rouge_l)
