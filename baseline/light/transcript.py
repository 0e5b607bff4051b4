"""Windows laid over one list of turns, so that a turn which they share is read once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.light.phrases import fold
from mieds.schemas.dialogue import Utterance, Window

Indices = NDArray[np.intp]

REPLY_REACH = 3  # a speaker may send this many turns in a row before the other's answer stops counting


@dataclass(frozen=True)
class Transcript:
    """Window `w` shows `turns[start[w]:end[w]]`. What precedes them comes from earlier windows only."""

    turns: list[Utterance]
    opening: Indices  # per turn: the first known turn of its dialogue
    depth: Indices  # per turn: how many came before it in the dialogue, known or not
    start: Indices
    end: Indices
    size: Indices  # per window, with its padding

    @cached_property
    def texts(self) -> list[str]:
        """Each turn's text, folded."""
        return [fold(turn.text) for turn in self.turns]

    @cached_property
    def reply(self) -> Indices:
        """Per turn: the other speaker's next turn, or `len(turns)`, which no window reaches."""
        speakers = np.array([turn.speaker for turn in self.turns])
        reply = np.full(len(self.turns), len(self.turns))
        for distance in range(REPLY_REACH, 0, -1):
            other = speakers[distance:] != speakers[:-distance]
            answered = np.flatnonzero(other & (self.opening[distance:] == self.opening[:-distance]))
            reply[answered] = answered + distance
        return reply

    def text_before(self, turn: int) -> str:
        """The previous turn's folded text; empty at the start of a dialogue."""
        return self.texts[turn - 1] if turn > self.opening[turn] else ""


def stitch(windows: Sequence[Window]) -> Transcript:
    """Join windows by the text that they share, whatever their size and step, and whichever are missing."""
    runs: list[list[int]] = []
    latest: dict[str, list[int]] = {}
    for row, window in enumerate(windows):
        run = latest.get(window.dialogue_id)
        if run is None or windows[run[-1]].window_index >= window.window_index:
            run = latest[window.dialogue_id] = []
            runs.append(run)
        run.append(row)

    turns: list[Utterance] = []
    opening: list[int] = []
    depth: list[int] = []
    start, end = np.zeros((2, len(windows)), dtype=np.intp)
    for run in runs:
        first = len(turns)
        for row in run:
            shown = list(windows[row].turns)
            overlaps = range(min(len(shown) - 1, len(turns) - first), 0, -1)
            shared = next((n for n in overlaps if turns[-n:] == shown[:n]), 0)
            turns += shown[shared:]
            reached = max(len(turns) - first, windows[row].window_index + 1)
            depth += range(reached - len(shown) + shared, reached)
            start[row], end[row] = len(turns) - len(shown), len(turns)
        opening += [first] * (len(turns) - first)
    size = np.array([len(window.utterances) for window in windows], dtype=np.intp)
    return Transcript(turns, np.array(opening, np.intp), np.array(depth, np.intp), start, end, size)


def spread(start: Indices, end: Indices) -> tuple[Indices, Indices]:
    """Every number in the ranges `start[i]:end[i]`, in order: first its `i`, then the number."""
    lengths = end - start
    owner = np.repeat(np.arange(len(start)), lengths)
    return owner, np.arange(len(owner)) + (start - np.cumsum(lengths) + lengths)[owner]
