"""Dialogues that share much of their text, and so must stay on one side of any test.

Doctors paste the same advice into many consultations, so shared text alone proves little: the patient's
words must be shared too. MinHash sketches of those words propose pairs, and the text itself decides.
A model keeps no text, so it knows what it learned from by the digests of its exchanges.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mieds.core.progress import track
from mieds.dataset.identity import Words, own_words
from mieds.schemas.dialogue import Dialogue, Utterance, Window, fingerprint

SHINGLE = 4  # characters
# The share of the shorter dialogue's shingles that the other must hold: of all, and of the patient's.
MIN_SHARED = 0.55
MIN_SHARED_BY_PATIENT = 0.4
# With fewer shingles, of all or of the patient's, greetings and stock advice could fit within many others.
SHORT, SHORT_BY_PATIENT = 50, 12
MIN_SHARED_IF_SHORT = 0.75  # of the longer dialogue

_BIN_BITS = 6
_BINS = 1 << _BIN_BITS
_EMPTY = np.iinfo(np.uint32).max
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_BATCH = 512


def find_repeats(dialogues: Sequence[Dialogue], near: bool = True) -> list[list[str]]:
    """Groups of ids of dialogues that repeat each other, in the order given.

    With `near`, copies that were edited, cut short or continued count too.
    """
    numbers: dict[Words, int] = {}
    text_of = [numbers.setdefault(words, len(numbers)) for words in own_words(dialogues)]
    leaders = _join_near_repeats(list(numbers)) if near and len(numbers) > 1 else range(len(numbers))
    groups: dict[int, list[str]] = {}
    for dialogue, text in zip(dialogues, text_of, strict=True):
        groups.setdefault(leaders[text], []).append(dialogue.id)
    return [ids for ids in groups.values() if len(ids) > 1]


def likeness(one: Iterable[Utterance], other: Iterable[Utterance]) -> float:
    """From 0 to 1, the share of their characters that two texts have in common, in order."""
    from rapidfuzz.fuzz import ratio

    return ratio(*("\n".join(turn.text for turn in turns) for turns in (one, other))) / 100


def _join_near_repeats(texts: Sequence[Words]) -> list[int]:
    """For each text, the one that stands for its group."""
    parents = list(range(len(texts)))

    def leader(text: int) -> int:
        while parents[text] != text:
            parents[text] = parents[parents[text]]
            text = parents[text]
        return text

    @lru_cache(4096)
    def shingles(text: str) -> set[str]:
        return {text[start : start + SHINGLE] for start in range(len(text) - SHINGLE + 1)}

    def repeats(one: Words, other: Words) -> bool:
        patient = shingles(one.patient), shingles(other.patient)
        shared = len(patient[0] & patient[1])
        if shared < MIN_SHARED_BY_PATIENT * min(map(len, patient)):
            return False
        doctor = shingles(one.doctor), shingles(other.doctor)
        shared += len(doctor[0] & doctor[1])
        shorter, longer = sorted(len(p) + len(d) for p, d in zip(patient, doctor, strict=True))
        # A copy that was only cut short is one however little is left, once the patient has said enough.
        if shared < shorter < SHORT or min(map(len, patient)) < SHORT_BY_PATIENT:
            return shared >= MIN_SHARED_IF_SHORT * longer
        return shared >= MIN_SHARED * shorter

    for one, other in track(_likely_pairs([text.patient or text.doctor for text in texts]), "Comparing"):
        if leader(one) != leader(other) and repeats(texts[one], texts[other]):
            parents[leader(other)] = leader(one)
    return [leader(text) for text in range(len(texts))]


def _likely_pairs(texts: Sequence[str]) -> list[list[int]]:
    sketches = np.concatenate([_sketches(texts[at : at + _BATCH]) for at in range(0, len(texts), _BATCH)])
    filled = np.count_nonzero(sketches != _EMPTY, axis=1)
    lengths = np.array([len(text) for text in texts])
    found = []
    for one, other in _neighbours(sketches):
        mine, theirs = sketches[one], sketches[other]
        same = np.count_nonzero((mine == theirs) & (mine != _EMPTY), axis=1)
        jaccard = same / np.maximum(filled[one], filled[other])
        shared = jaccard / (1 + jaccard) * (lengths[one] + lengths[other])
        # An estimate, so the bar is lower than the one that the text must clear.
        likely = shared >= 0.75 * MIN_SHARED_BY_PATIENT * np.minimum(lengths[one], lengths[other])
        found.append((one * len(texts) + other)[likely])
    return list(np.stack(np.divmod(np.unique(np.concatenate(found)), len(texts)), axis=1).tolist())


def _sketches(texts: Sequence[str]) -> NDArray[np.uint32]:
    """One-permutation MinHash: each shingle is hashed once, into a bin that keeps its smallest hash."""
    codes = np.frombuffer(("".join(texts) + " " * SHINGLE).encode("utf-32-le"), np.uint32)
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    hashes = np.zeros(len(owners), np.uint64)
    for offset in range(SHINGLE):
        hashes = (hashes ^ codes[offset : offset + len(owners)]) * _MIXER
        hashes ^= hashes >> np.uint64(32)
    inside = np.flatnonzero(owners[: 1 - SHINGLE] == owners[SHINGLE - 1 :])
    bins = owners[inside] * _BINS + (hashes[inside] >> np.uint64(64 - _BIN_BITS)).astype(np.intp)
    sketches = np.full(len(texts) * _BINS, _EMPTY, np.uint32)
    np.minimum.at(sketches, bins, hashes[inside].astype(np.uint32))
    return sketches.reshape(-1, _BINS)


def _neighbours(sketches: NDArray[np.uint32]) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """For each band of two bins, pairs of texts that agree on it.

    A bucket yields a chain, not all its pairs, so a stock phrase cannot make the work quadratic.
    """
    for band in range(_BINS):
        keys = sketches[:, band].astype(np.uint64) << np.uint64(32) | sketches[:, band - 1]
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        linked = (keys[1:] == keys[:-1]) & (keys[1:] != np.iinfo(np.uint64).max)
        yield order[:-1][linked], order[1:][linked]


def exchange_digests(windows: Iterable[Window]) -> frozenset[str]:
    return frozenset(map(_digest, windows))


def seen_dialogues(windows: Sequence[Window], digests: frozenset[str]) -> set[str]:
    """The dialogues with most of their text in known exchanges. Shared greetings are too short to count."""
    balance: Counter[str] = Counter()
    for window in windows if digests else ():
        length = len(window.utterances[-1])
        balance[window.dialogue_id] += length if _digest(window) in digests else -length
    return {dialogue for dialogue, surplus in balance.items() if surplus > 0}


def _digest(window: Window) -> str:
    # The last two utterances are the same at any window size.
    return fingerprint(zip(window.speakers[-2:], window.utterances[-2:], strict=True))
