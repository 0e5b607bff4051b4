"""Text as numbers: each character, who said it, and which of the ontology's words it is part of."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mieds.schemas.ontology import Ontology
from mieds.schemas.windows import DOCTOR, PATIENT, Utterance

UNKNOWN, START = 0, 1
SPEAKERS = {PATIENT: 1, DOCTOR: 2}
# A row per character, after one row for START, with these columns.
Codes = NDArray[np.int64]
CHARACTER, SPEAKER, CATEGORY, WORD = range(4)


@cache
def _fold_character(character: str) -> str:
    folded = unicodedata.normalize("NFKC", character).lower()
    return folded if len(folded) == 1 else character


def fold(text: str) -> str:
    """Lower case and half width, character for character, so that positions still fit the original."""
    return "".join(map(_fold_character, text))


def item_texts(ontology: Ontology) -> list[str]:
    return [" ".join([category, name, *item.synonyms]) for (category, name), item in ontology.items.items()]


def status_texts(ontology: Ontology) -> list[str]:
    meanings = ([s, *(c.statuses.get(s, s) for c in ontology.categories)] for s in ontology.statuses)
    return [" ".join(dict.fromkeys(words)) for words in meanings]


def known_characters(texts: Iterable[str], ontology: Ontology) -> list[str]:
    characters = set("".join([*texts, *item_texts(ontology), *status_texts(ontology)]))
    return sorted(set(map(_fold_character, characters)))


class Alphabet:
    def __init__(self, characters: Sequence[str], ontology: Ontology) -> None:
        self.characters = list(characters)
        self.size = len(characters) + 2
        self._numbers = {character: number for number, character in enumerate(characters, 2)}
        self._words: dict[str, tuple[int, int]] = {}  # its category and its own number, both from 1
        spellings = [[fold(word) for word in (item.name, *item.synonyms)] for item in ontology.items.values()]
        categories = [
            number for number, category in enumerate(ontology.categories, 1) for _ in category.items
        ]
        for words, category in zip(spellings, categories, strict=True):
            for word in words:
                self._words.setdefault(word, (category, len(self._words) + 1))
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._words, key=len, reverse=True))))

        self.word_names_item = np.zeros((len(self._words) + 1, len(spellings)), np.bool_)
        self.character_in_item = np.zeros((self.size, len(spellings)), np.bool_)
        for item, words in enumerate(spellings):
            self.word_names_item[[self._words[word][1] for word in words], item] = True
            self.character_in_item[self._spell("".join(words)), item] = True
        self.character_in_item[UNKNOWN] = False

    def encode(self, utterance: Utterance) -> Codes:
        text = fold(utterance.text)
        codes = np.zeros((len(text) + 1, 4), np.int64)
        codes[:, CHARACTER] = [START, *self._spell(text)]
        codes[:, SPEAKER] = SPEAKERS.get(utterance.speaker, 0)
        for match in self._pattern.finditer(text):
            codes[match.start() + 1 : match.end() + 1, [CATEGORY, WORD]] = self._words[match[0]]
        return codes

    def _spell(self, text: str) -> list[int]:
        return [self._numbers.get(character, UNKNOWN) for character in text]
