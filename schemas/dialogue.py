"""Labels, dialogues and the windows cut from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

PATIENT = "patient"
DOCTOR = "doctor"
PADDING = ""
CHINESE_SPEAKERS = {PATIENT: "患者", DOCTOR: "医生"}


class Label(NamedTuple):
    category: str
    item: str
    status: str

    def __str__(self) -> str:
        return "/".join(self)


class Utterance(NamedTuple):
    speaker: str
    text: str


@dataclass(frozen=True, slots=True)
class Dialogue:
    id: str
    utterances: tuple[Utterance, ...]


class Window(NamedTuple):
    """An utterance and those before it, oldest first and padded on the left.

    `labels` is `()` for "nothing here" and `None` for "not labelled".
    """

    dialogue_id: str
    window_index: int
    speakers: tuple[str, ...]
    utterances: tuple[str, ...]
    labels: tuple[Label, ...] | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.dialogue_id, self.window_index

    @property
    def turns(self) -> tuple[Utterance, ...]:
        """The utterances without padding. A speaker with no text is a turn."""
        return tuple(Utterance(*turn) for turn in zip(self.speakers, self.utterances, strict=True) if turn[0])


def fingerprint(utterances: Iterable[tuple[str, str]]) -> str:
    """A short digest of who said what, to recognise text without storing it."""
    text = "\x1e".join(f"{speaker}\x1f{text}" for speaker, text in utterances)
    return blake2b(text.encode(), digest_size=8).hexdigest()


def group_dialogues(windows: Iterable[Window]) -> dict[str, list[Window]]:
    """Each dialogue's windows in window order, with dialogues in order of first appearance."""
    groups: dict[str, list[Window]] = {}
    for window in windows:
        groups.setdefault(window.dialogue_id, []).append(window)
    for group in groups.values():
        group.sort(key=lambda window: window.window_index)
    return groups


def in_dialogue_order(windows: Iterable[Window]) -> list[Window]:
    return [window for group in group_dialogues(windows).values() for window in group]


def rebuild_dialogue(windows: Sequence[Window], step: int = 1) -> tuple[Dialogue, list[int]]:
    """The dialogue that one group of windows shows, and where in it each window's newest utterance stands.

    Utterances that no window shows, because windows are missing, are left out.
    """
    utterances: list[Utterance] = []
    newest: list[int] = []
    for position, window in enumerate(windows):
        turns = window.turns
        fresh = len(turns)
        if position:
            fresh = min(fresh, (window.window_index - windows[position - 1].window_index) * step)
            if step > 1 and position == len(windows) - 1:
                # A dialogue's last window may advance by less than a step.
                advances = range(1, fresh)
                fresh = next((n for n in advances if _ends_with(utterances, turns[:-n])), fresh)
        utterances.extend(turns[len(turns) - fresh :])
        newest.append(len(utterances) - 1)
    return Dialogue(windows[0].dialogue_id, tuple(utterances)), newest


def _ends_with(utterances: list[Utterance], tail: tuple[Utterance, ...]) -> bool:
    return tuple(utterances[len(utterances) - len(tail) :]) == tail
