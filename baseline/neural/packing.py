"""Windows laid out so that each distinct utterance is read once, with next to no padding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mieds.baseline.neural.alphabet import WORD, Codes
from mieds.schemas.windows import Utterance, Window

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
