"""`lexicon`: look up the ontology's synonyms and take each status from the reader. It needs no labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mieds.baseline.extractor import Highlight, TrainingJob, highlight_cues, highlight_spans
from mieds.schemas.dialogue import Dialogue, Label, Mention, Window, window_labels
from mieds.schemas.ontology import Ontology, Role
from mieds.schemas.scores import Scores
from mieds.text.cues import Flag
from mieds.text.matches import find_matches, marked_matches
from mieds.text.mentions import Said, as_mentions, read_matches, restate
from mieds.text.statuses import Statuses, category_kind
from mieds.text.terms import Match, PhraseBook, listed_phrases
from mieds.text.transcript import Marks, Transcript

# With no labels to learn from, these are round figures: a named item is nearly always labelled, and the
# guessed status is right about two times in three.
_GUESSED, _DOUBTED, _OTHER_STATUSES, _UNNAMED = 0.65, 0.45, 0.3, 0.001


class Lexicon:
    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology
        self._book, self._statuses = PhraseBook(listed_phrases(ontology)), Statuses(ontology)
        self._functions = {c.name for c in ontology.categories if category_kind(c, ontology) == "function"}
        self._columns: dict[tuple[str, str], list[int]] = {}
        for label, column in ontology.label_index.items():
            self._columns.setdefault(label[:2], []).append(column)

    def score(self, windows: Sequence[Window]) -> Scores:
        transcript = Transcript.of(windows)
        shown = transcript.shown(list(as_mentions(self._read(transcript), transcript, self.ontology)))
        shape = len(windows), len(self.ontology.labels)
        probabilities, chosen = np.full(shape, _UNNAMED, np.float32), np.zeros(shape, np.bool_)
        evidence = np.repeat(transcript.size.astype(np.int16)[:, None] - 1, shape[1], axis=1)
        for row, (mentions, last) in enumerate(zip(shown, transcript.depth[transcript.end - 1], strict=True)):
            places = {m.label: len(windows[row].speakers) - 1 - last + m.utterance for m in mentions}
            for label, place in places.items():
                columns = self._columns[label[:2]]
                probabilities[row, columns], evidence[row, columns] = _OTHER_STATUSES / len(columns), place
            for label in window_labels(mentions, last, self.ontology):
                cell = row, self.ontology.label_index[label]
                probabilities[cell], chosen[cell], evidence[cell] = (
                    _GUESSED,
                    True,
                    places.get(label, evidence[cell]),
                )
        return Scores(probabilities, chosen, evidence, lambda: shown)

    def explain(self, window: Window, label: Label) -> list[Highlight]:
        transcript, item = Transcript.of([window]), list(self.ontology.items).index(label[:2])
        own = [(said, status) for said, status, _ in self._read(transcript) if said.item == item]
        spans = [(said.turn, *said.match[:2], 1.0 if status == label.status else 0.4) for said, status in own]
        return [
            highlight_spans("Mentions", window, spans),
            highlight_cues(window, transcript, (s for s, _ in own)),
        ]

    def read_spans(self, dialogues: Sequence[Dialogue]) -> list[tuple[Mention, ...]]:
        def judge(transcript: Transcript, marks: Marks) -> dict[tuple[int, Mention], tuple[str, float]]:
            matches, names = marked_matches(transcript, marks, self.ontology)
            read = _judged(transcript, matches, Statuses(self.ontology, names))
            spans = [(turn, mention) for turn in marks for mention in marks[turn]]
            return {span: judged[1:] for span, judged in zip(spans, read, strict=True)}

        return restate(dialogues, judge)

    def save(self, folder: Path) -> None:
        """The ontology is the whole model."""

    def _read(self, transcript: Transcript) -> list[tuple[Said, str, float]]:
        matches = find_matches(transcript, range(len(transcript.turns)), self._book, doubtful=False)
        read = _judged(transcript, matches, self._statuses)
        return [each for each in read if not self._is_in_passing(*each[:2])]

    def _is_in_passing(self, said: Said, status: str) -> bool:
        """Part of another thing's name, or sleep or diet that nobody judges or asks about: 清淡饮食."""
        flags = said.reading.flags
        unjudged = self.ontology.roles.get(status) == Role.UNKNOWN and Flag.ASKED not in flags
        return Flag.NAMING in flags or (unjudged and self._statuses.groups[said.item] in self._functions)


def _judged(
    transcript: Transcript, matches: dict[int, list[Match]], statuses: Statuses
) -> list[tuple[Said, str, float]]:
    return [
        (
            said,
            statuses.answered(said, transcript),
            _DOUBTED if (said.answer or said.reading).doubts else _GUESSED,
        )
        for said in read_matches(transcript, matches, statuses.groups)
    ]


def train(job: TrainingJob) -> Lexicon:
    return Lexicon(job.ontology)


def load(folder: Path, ontology: Ontology) -> Lexicon:
    return Lexicon(ontology)
