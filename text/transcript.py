"""Dialogues laid end to end as numbered turns, and where each window lies among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mieds.schemas.dialogue import Dialogue, Mention, Utterance, Window, locate, rebuild_dialogue
from mieds.text.cues import Scan, scan
from mieds.text.terms import fold
from mieds.text.words import grammar

Indices = NDArray[np.intp]
Marks = Mapping[int, Sequence[Mention]]  # for each turn whose mentions are known
REPLY_REACH = 3  # a speaker may send this many turns in a row before the other's answer stops counting
_HOLDING = grammar(r"(?:<holding>\W*+)++")


@dataclass(frozen=True)
class Transcript:
    """Dialogues laid end to end, so that a turn is read once. Window `w` shows `turns[start[w]:end[w]]`."""

    turns: list[Utterance]
    opening: Indices  # per turn: the first known turn of its dialogue
    depth: Indices  # per turn: its position in its dialogue
    start: Indices
    end: Indices
    size: Indices  # per window, with its padding

    @classmethod
    def of(cls, windows: Sequence[Window]) -> Self:
        """A window joins those of its dialogue that stand before it. One that goes back starts anew."""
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
        end = np.zeros(len(windows), dtype=np.intp)
        for run in runs:
            group = [windows[row] for row in run]
            dialogue, newest = rebuild_dialogue(group)
            first = len(turns)
            for position, last in zip(locate(group), newest, strict=True):
                depth += range(position - (first + last - len(depth)), position + 1)
            end[run] = np.array(newest) + first + 1
            turns += dialogue.utterances
            opening += [first] * len(dialogue.utterances)
        size = np.array([len(window.speakers) for window in windows], dtype=np.intp)
        start = end - size + np.array([window.speakers.count("") for window in windows], dtype=np.intp)
        return cls(turns, np.array(opening, np.intp), np.array(depth, np.intp), start, end, size)

    @classmethod
    def whole(cls, *dialogues: Dialogue) -> Self:
        """Each dialogue as one window."""
        size = np.array([len(dialogue.utterances) for dialogue in dialogues], np.intp)
        end = np.cumsum(size)
        turns = [turn for dialogue in dialogues for turn in dialogue.utterances]
        opening = np.repeat(end - size, size)
        return cls(turns, opening, np.arange(len(turns)) - opening, end - size, end, size)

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
        for turn in np.flatnonzero((speakers[1:] == speakers[:-1]) & (self.opening[1:] == self.opening[:-1])):
            if _HOLDING.fullmatch(self.texts[turn]):  # 稍等，我看下病历: the answer is still to come
                asking = reply[max(turn + 1 - REPLY_REACH, 0) : turn]
                asking[asking == turn] += 1
        return reply

    @cached_property
    def as_lists(self) -> tuple[list[int], list[int]]:
        """`opening` and `reply`, for loops."""
        return self.opening.tolist(), self.reply.tolist()

    def text_before(self, turn: int) -> str:
        """The previous turn's folded text; empty at the start of a dialogue."""
        return self.texts[turn - 1] if turn > self.opening[turn] else ""

    def scan(self, turn: int) -> Scan:
        return scan(self.texts[turn], self.turns[turn].speaker)

    def marks(self, windows: Sequence[Window]) -> Marks:
        """The mentions of the labelled ones among the windows that this was made of."""
        found: dict[int, list[Mention]] = {}
        for row, window in enumerate(windows):
            if window.mentions is not None and window.labels is not None:
                for turn in range(self.start[row], self.end[row]):
                    if turn not in found:
                        place = int(self.depth[turn])
                        found[turn] = [m for m in window.mentions if m.utterance == place]
        return dict(sorted(found.items()))

    def shown(self, mentions: Sequence[tuple[int, Mention]]) -> list[tuple[Mention, ...]]:
        """Each window's share of the mentions, which come in order with their turns."""
        bounds = np.searchsorted([turn for turn, _ in mentions], [self.start, self.end]).T.tolist()
        plain = tuple(mention for _, mention in mentions)
        return [plain[first:stop] for first, stop in bounds]


def spread(start: Indices, end: Indices) -> tuple[Indices, Indices]:
    """Every number in the ranges `start[i]:end[i]`, in order: first its `i`, then the number."""
    lengths = end - start
    owner = np.repeat(np.arange(len(start)), lengths)
    return owner, np.arange(len(owner)) + (start - np.cumsum(lengths) + lengths)[owner]
