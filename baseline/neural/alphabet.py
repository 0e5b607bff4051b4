"""Text as numbers: each character, who said it, and which of the ontology's words it is part of."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.light.phrases import PhraseBook, fold, listed_phrases
from mieds.schemas.ontology import Ontology
from mieds.schemas.windows import DOCTOR, PATIENT, Utterance

UNKNOWN, START = 0, 1
SPEAKERS = {PATIENT: 1, DOCTOR: 2}
# A row for START and then one per character. In the last three columns, 0 means "part of no word".
Codes = NDArray[np.int64]
CHARACTER, SPEAKER, CATEGORY, WORD, LOOSE_WORD = COLUMNS = range(5)


def item_texts(ontology: Ontology) -> list[str]:
    return [" ".join([category, name, *item.synonyms]) for (category, name), item in ontology.items.items()]


def status_texts(ontology: Ontology) -> list[str]:
    meanings = ([s, *(c.statuses.get(s, s) for c in ontology.categories)] for s in ontology.statuses)
    return [" ".join(dict.fromkeys(words)) for words in meanings]


def known_characters(texts: Iterable[str], ontology: Ontology) -> list[str]:
    return sorted(set(fold("".join([*texts, *item_texts(ontology), *status_texts(ontology)]))))


class Alphabet:
    def __init__(self, characters: Sequence[str], ontology: Ontology) -> None:
        self.characters = list(characters)
        self.size = len(characters) + 2
        self._numbers = {character: number for number, character in enumerate(characters, 2)}
        self.item_categories = [n for n, category in enumerate(ontology.categories) for _ in category.items]

        phrases = listed_phrases(ontology)
        self._book = PhraseBook(phrases)
        self._words = {word: n for n, word in enumerate(dict.fromkeys(p.text for p in phrases), 1)}
        self.word_names_item = np.zeros((len(self._words) + 1, len(ontology.items)), np.bool_)
        self.character_in_item = np.zeros((self.size, len(ontology.items)), np.bool_)
        for phrase in phrases:
            self.word_names_item[self._words[phrase.text], phrase.item] = True
            self.character_in_item[self._spell(phrase.text), phrase.item] = True

    def encode(self, utterance: Utterance) -> Codes:
        text = fold(utterance.text)
        codes = np.zeros((len(text) + 1, len(COLUMNS)), np.int64)
        codes[:, CHARACTER] = [START, *self._spell(text)]
        codes[:, SPEAKER] = SPEAKERS.get(utterance.speaker, 0)
        for match in self._book.find(text):
            span = codes[match.start + 1 : match.end + 1]
            span[:, CATEGORY] = self.item_categories[match.phrase.item] + 1
            span[:, WORD if match.certain else LOOSE_WORD] = self._words[match.phrase.text]
        return codes

    def _spell(self, text: str) -> list[int]:
        return [self._numbers.get(character, UNKNOWN) for character in text]
