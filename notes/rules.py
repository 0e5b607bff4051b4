"""The paper's baseline: a note is the dialogue's sentences that hold clinical words, as they were said."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from mieds.core.reading import read_json
from mieds.core.writing import to_json
from mieds.notes.drafts import Draft, Example, NoteJob, Span, Statement, section_names
from mieds.notes.rouge import mean_rouge_l
from mieds.schemas.dialogue import Dialogue
from mieds.text.clauses import sentences, words

# A word heard only once or twice has to earn its rate.
_PRIOR_HEARINGS = 2


class ClinicalWord(NamedTuple):
    rate: float  # the share of the times that it is said in which a note repeats it
    section: str  # where notes most often put it


def content_words(text: str) -> set[str]:
    return {word.lower() for word in words(text) if len(word) > 1 and word[0].isalnum()}


def learn_clinical_words(examples: Sequence[Example]) -> dict[str, ClinicalWord]:
    heard: Counter[str] = Counter()
    carried: Counter[str] = Counter()
    places: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        said = set().union(*(content_words(utterance.text) for utterance in example.dialogue.utterances))
        for note in example.notes:
            repeated = {section: content_words(text) & said for section, text in note.items()}
            heard.update(said)
            carried.update(set().union(*repeated.values()))
            for section, found in repeated.items():
                for word in found:
                    places[word][section] += 1
    return {
        word: ClinicalWord(count / (heard[word] + _PRIOR_HEARINGS), places[word].most_common(1)[0][0])
        for word, count in sorted(carried.items())
    }


def weight(found: Iterable[str], rates: Mapping[str, float]) -> float:
    """How many of these words a note can be expected to repeat."""
    return sum(rates.get(word, 0.0) for word in sorted(found))


_LEAST_RATES = (0.3, 0.2, 0.25, 0.35, 0.4, 0.5, 0.6)  # the first stands if there is no dev set


@dataclass(frozen=True)
class RulesWriter:
    sections: Sequence[str]
    words: Mapping[str, ClinicalWord]
    least_rate: float = _LEAST_RATES[0]  # from which a word counts as clinical

    def _picked(self, dialogue: Dialogue) -> Iterator[tuple[str, Statement]]:
        """Each sentence that brings a new clinical word, under that word's section."""
        heard: set[str] = set()
        for number, (_, text) in enumerate(dialogue.utterances):
            for start, end, mark in sentences(text):
                new = content_words(text[start:end]) - heard
                heard |= new
                best = max((self.words[word] for word in new if word in self.words), default=None)
                if best and best.rate >= self.least_rate:
                    # A question keeps its mark, lest it be read as a finding.
                    sentence = text[start:end] + mark.strip()[:1]
                    yield best.section, Statement(sentence, (Span(number, start, end),))

    def write(self, dialogues: Sequence[Dialogue]) -> list[Draft]:
        drafts = []
        for dialogue in dialogues:
            sections: dict[str, list[Statement]] = {name: [] for name in self.sections}
            for section, statement in self._picked(dialogue):
                sections[section].append(statement)
            drafts.append(Draft(dialogue, sections))
        return drafts

    def save(self, folder: Path) -> None:
        (folder / "words.json").write_bytes(to_json(self))


def train(job: NoteJob) -> RulesWriter:
    writer = RulesWriter(section_names(job.train), learn_clinical_words(job.train))
    if not job.dev:
        return writer
    dialogues = [example.dialogue for example in job.dev]
    candidates = (replace(writer, least_rate=rate) for rate in _LEAST_RATES)
    return max(candidates, key=lambda candidate: mean_rouge_l(candidate.write(dialogues), job.dev))


def load(folder: Path) -> RulesWriter:
    data = read_json(folder / "words.json")
    words = {word: ClinicalWord(**fields) for word, fields in data["words"].items()}
    return RulesWriter(data["sections"], words, data["least_rate"])
