"""Which of a dialogue's words are clinical, judged by how often people carry them into the note."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mieds.notes.drafts import Example
from mieds.notes.text import words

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
