"""`lexicon`: look up the ontology's synonyms and read each status from its clause. It needs no labels."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from mieds.baseline.extractor import Highlight, TrainingJob
from mieds.baseline.light.cues import surroundings
from mieds.baseline.light.phrases import Match, PhraseBook, fold, listed_phrases
from mieds.baseline.light.stance import guess_status, stance_of
from mieds.baseline.light.transcript import stitch
from mieds.schemas.dialogue import Label, Utterance, Window
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scores
from mieds.text.clauses import cut_words

# With no labels to learn from, these are round figures: a named item is nearly always labelled, and the
# guessed status is right about two times in three.
_GUESSED, _OTHER_STATUSES, _UNNAMED = 0.65, 0.3, 0.001


class Lexicon:
    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology
        self._book = PhraseBook(listed_phrases(ontology))
        self._items = [(ontology.category(category), item) for category, item in ontology.items]
        self._columns: dict[tuple[str, str], list[int]] = {}
        for label, column in ontology.label_index.items():
            self._columns.setdefault(label[:2], []).append(column)

    def score(self, windows: Sequence[Window]) -> Scores:
        shape = len(windows), len(self.ontology.labels)
        scores = Scores(
            np.full(shape, _UNNAMED, np.float32), np.zeros(shape, np.bool_), np.zeros(shape, np.int16)
        )
        transcript = stitch(windows)
        scores.evidence[:] = transcript.size[:, None] - 1
        said = [[label for label, _ in self._read(turn)] for turn in transcript.turns]
        for row, (start, end) in enumerate(zip(transcript.start, transcript.end, strict=True)):
            shown = said[start:end]
            first = len(windows[row].utterances) - len(shown)
            places = {label: place for place, labels in enumerate(shown, first) for label in labels}
            for label, place in places.items():
                columns = self._columns[label[:2]]
                scores.probabilities[row, columns] = _OTHER_STATUSES / len(columns)
                scores.evidence[row, columns] = place
            for label in self.ontology.merge([label] for labels in shown for label in labels):
                cell = row, self.ontology.label_index[label]
                scores.probabilities[cell], scores.chosen[cell] = _GUESSED, True
                scores.evidence[cell] = places[label]
        return scores

    def explain(self, window: Window, label: Label) -> list[Highlight]:
        weights = [[0.0] * len(text) for text in window.utterances]
        for marks, speaker, text in zip(weights, window.speakers, window.utterances, strict=True):
            for found, match in self._read(Utterance(speaker, text)):
                if found[:2] == label[:2]:
                    marks[match.start : match.end] = [1.0 if found == label else 0.4] * (
                        match.end - match.start
                    )
        return [Highlight("Mentions", weights)]

    def save(self, folder: Path) -> None:
        """The ontology is the whole model."""

    def _read(self, turn: Utterance) -> list[tuple[Label, Match]]:
        text = fold(turn.text)
        found = []
        for match in self._book.find(text):
            if match.certain and not _straddles_words(text, match):
                category, item = self._items[match.phrase.item]
                status = guess_status(
                    turn.speaker, stance_of(surroundings(text, match), match), category, self.ontology
                )
                found.append((Label(category.name, item, status), match))
        return found


def _straddles_words(text: str, match: Match) -> bool:
    """Whether the match is only the end of one word and the start of the next, as 先心 is in 首先心电图."""
    if match.end - match.start != 2:
        return False  # longer phrases do not arise by chance
    start = max(0, match.start - 4)
    words = cut_words(text[start : match.end + 4], guess_new_words=False)
    boundaries = set(accumulate(map(len, words), initial=start))
    return match.start not in boundaries and match.end not in boundaries and match.start + 1 in boundaries


def train(job: TrainingJob) -> Lexicon:
    return Lexicon(job.ontology)


def load(folder: Path, ontology: Ontology) -> Lexicon:
    return Lexicon(ontology)
