"""Windows as numbers, laid out so that each distinct utterance is read once, with next to no padding."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mieds.schemas.dialogue import CHINESE_SPEAKERS, DOCTOR, PATIENT, Utterance, Window
from mieds.schemas.ontology import Ontology
from mieds.text.terms import PhraseBook, fold, listed_phrases

UNKNOWN, START = 0, 1
SPEAKERS = {PATIENT: 1, DOCTOR: 2}
_LONGEST_UTTERANCE, _LONGEST_CANDIDATE = 100, 35  # as published
# A row per character, after one for START if adapted. In the last three columns, 0 means "part of no word".
Codes = NDArray[np.int64]
CHARACTER, SPEAKER, CATEGORY, WORD, LOOSE_WORD = COLUMNS = range(5)


def candidate_texts(ontology: Ontology, adapted: bool = True) -> tuple[list[str], list[str]]:
    """What the candidate encoders read of the items, and of the statuses."""
    items = ontology.items.items()
    if not adapted:
        examples = ("(" + "".join(f"{word}," for word in item.synonyms) + ")" for _, item in items)
        texts = (
            f"{c}:{name}{more}".removesuffix("()")
            for ((c, name), _), more in zip(items, examples, strict=True)
        )
        return [text[:_LONGEST_CANDIDATE] for text in texts], list(ontology.statuses)
    meanings = ([s, *(c.statuses.get(s, s) for c in ontology.categories)] for s in ontology.statuses)
    return (
        [" ".join([category, name, *item.synonyms]) for (category, name), item in items],
        [" ".join(dict.fromkeys(words)) for words in meanings],
    )


def spelling(utterance: Utterance, adapted: bool) -> str:
    """The characters that are read. As published, they start with the speaker and are cut short."""
    if adapted:
        return fold(utterance.text)
    return (f"{CHINESE_SPEAKERS[utterance.speaker]}:" if utterance.speaker else "") + utterance.text[
        : _LONGEST_UTTERANCE - 3
    ]


def known_characters(texts: Iterable[str], ontology: Ontology, adapted: bool = True) -> list[str]:
    everything = "".join([*texts, *chain(*candidate_texts(ontology, adapted))])
    return sorted(set(fold(everything) if adapted else everything))


class Alphabet:
    def __init__(self, characters: Sequence[str], ontology: Ontology, adapted: bool = True) -> None:
        self.characters, self.adapted = list(characters), adapted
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
        text = spelling(utterance, self.adapted)
        if not self.adapted:
            return np.pad(np.array(self._spell(text) or [START])[:, None], ((0, 0), (0, len(COLUMNS) - 1)))
        codes = np.zeros((len(text) + 1, len(COLUMNS)), np.int64)
        codes[:, CHARACTER] = [START, *self._spell(text)]
        codes[:, SPEAKER] = SPEAKERS.get(utterance.speaker, 0)
        for match in self._book.find(text):
            span = codes[match.start + 1 : match.end + 1]
            span[:, CATEGORY] = self.item_categories[match.phrase.item] + 1
            span[:, WORD if match.certain else LOOSE_WORD] = self._words[match.phrase.text]
        return codes

    def lead(self, speaker: str) -> int:
        """How many rows of codes stand before an utterance's own text."""
        return 1 if self.adapted else len(spelling(Utterance(speaker, ""), False))

    def _spell(self, text: str) -> list[int]:
        return [self._numbers.get(character, UNKNOWN) for character in text]


BLOCK = 16


@dataclass(frozen=True)
class Texts:
    """N characters of U texts: packed by step for the LSTMs, and cut into B blocks for attention."""

    count: int  # U
    steps: list[int]  # how many texts are still running at each step
    tokens: Tensor  # [T, 3] the distinct (character, speaker, category)
    reading: Tensor  # [N, 2] the token that each packed row reads, forwards and backwards
    rows: Tensor  # [B, BLOCK, 2] the packed rows that hold a character's two states
    codes: Tensor  # [B, BLOCK, 4]
    real: Tensor  # [B, BLOCK] false after the end of a text
    owner: Tensor  # [B] each block's text


@dataclass(frozen=True)
class Batch:
    """W windows of up to K utterances, aligned on the newest."""

    texts: Texts
    slots: Tensor  # [W, K] which text stands there
    real: Tensor  # [W, K] false for padding
    lengths: Tensor  # [W, K] the rows of codes that stand there


def pack_texts(texts: Sequence[Codes], device: torch.device) -> Texts:
    codes, lengths = np.concatenate(texts), np.array([len(text) for text in texts])
    starts = np.cumsum(lengths) - lengths
    text = np.repeat(np.arange(len(texts)), lengths)
    position = np.arange(len(codes)) - starts[text]

    steps = np.bincount(position)
    rank = np.argsort(np.argsort(-lengths, kind="stable"))
    rows = (np.cumsum(steps) - steps)[np.stack([position, lengths[text] - 1 - position], 1)] + rank[
        text, None
    ]
    keys = np.ravel_multi_index(tuple(codes[:, :WORD].T), codes[:, :WORD].max(0) + 1)
    _, first, token = np.unique(keys, return_index=True, return_inverse=True)
    reading = np.empty_like(rows)
    reading[rows, [0, 1]] = token[:, None]

    opening = np.flatnonzero(position % BLOCK == 0)
    owner, cells = text[opening], opening[:, None] + np.arange(BLOCK)
    real = cells < (starts + lengths)[owner, None]
    cells = np.where(real, cells, opening[:, None])
    arrays = codes[first, :WORD], reading, rows[cells], codes[cells], real, owner
    return Texts(len(texts), steps.tolist(), *(torch.as_tensor(array, device=device) for array in arrays))


def pack_windows(
    windows: Sequence[Window], encode: Callable[[Utterance], Codes], joined: bool, device: torch.device
) -> Batch:
    """With `joined`, a window's utterances form one text."""
    size = max(len(window.utterances) for window in windows)
    numbers: dict[Utterance, int] = {}
    slots = np.full((len(windows), size), -1)
    for row, window in enumerate(windows):
        for slot, turn in enumerate(
            map(Utterance, window.speakers, window.utterances), -len(window.speakers)
        ):
            # The newest slot always counts, so that a window of nothing but padding gets a score too.
            if any(turn) or slot == -1:
                slots[row, slot] = numbers.setdefault(turn, len(numbers))
    texts = list(map(encode, numbers))
    real = slots >= 0
    lengths = np.array([len(text) for text in texts])[slots] * real
    if joined:
        texts = [np.concatenate([texts[number] for number in row if number >= 0]) for row in slots]
    arrays = slots.clip(0), real, lengths
    return Batch(pack_texts(texts, device), *(torch.as_tensor(array, device=device) for array in arrays))
