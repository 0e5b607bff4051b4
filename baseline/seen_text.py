"""Recognising the dialogues that a model learned from, under any id, without storing their text."""

from collections import Counter
from collections.abc import Iterable, Sequence

from mieds.schemas.dialogue import Window, fingerprint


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
