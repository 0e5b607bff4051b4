"""The messages or utterances of many dialogues, in columns, and the joining of one into the other."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Utterance
from mieds.schemas.table import Table, cut_windows

_PAUSES = "。！？，；：、…～.!?,;:~"
_FIRST_CJK = "\u2e80"


class Sources(NamedTuple):
    """What is private about each dialogue of a batch."""

    paths: list[Path]
    lines: NDArray[np.int64]
    carried: dict[str, pa.Array]
    names: dict[
        int, list[str]
    ]  # of people, in its id, its file's name, its speakers' or its patient's column


@dataclass(frozen=True)
class Turns:
    ids: list[str]
    dialogue: NDArray[np.int64]  # a position in `ids`, ascending
    by_doctor: NDArray[np.bool_]
    texts: pa.Array
    sources: Sources | None = None  # of raw input

    @classmethod
    def of(cls, dialogues: Sequence[Dialogue]) -> Self:
        turns = [turn for dialogue in dialogues for turn in dialogue.utterances]
        return cls(
            [dialogue.id for dialogue in dialogues],
            np.repeat(np.arange(len(dialogues)), [len(dialogue.utterances) for dialogue in dialogues]),
            np.array([speaker == DOCTOR for speaker, _ in turns], np.bool_),
            pa.array([text for _, text in turns], pa.string()),
        )

    def __len__(self) -> int:
        return len(self.texts)

    def id_at(self, position: int) -> str:
        return self.ids[int(self.dialogue[position])]

    def where(self, kept: NDArray[np.bool_]) -> Self:
        if kept.all():
            return self
        return replace(
            self, dialogue=self.dialogue[kept], by_doctor=self.by_doctor[kept], texts=self.texts.filter(kept)
        )

    def edited(
        self, positions: NDArray[np.int64], texts: pa.Array, kept: NDArray[np.bool_] | None = None
    ) -> Self:
        """With new texts at some positions, and only the turns that are kept."""
        sources = np.arange(len(self))
        sources[positions] = len(self) + np.arange(len(positions))
        rows = slice(None) if kept is None else kept
        chosen = pa.concat_arrays([self.texts, texts]).take(sources[rows])
        return replace(self, dialogue=self.dialogue[rows], by_doctor=self.by_doctor[rows], texts=chosen)

    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.dialogue, minlength=len(self.ids))

    def windows(self, size: int, step: int) -> pa.Table:
        return cut_windows(self.ids, self.counts(), self.by_doctor, self.texts, size, step)

    def dialogues(self) -> Iterator[Dialogue]:
        """A dialogue for every id, even one that has no turn left."""
        speakers = [DOCTOR if by_doctor else PATIENT for by_doctor in self.by_doctor.tolist()]
        utterances = list(map(Utterance, speakers, self.texts.to_pylist()))
        for name, (start, end) in zip(self.ids, pairwise([0, *self.counts().cumsum()]), strict=True):
            yield Dialogue(name, tuple(utterances[start:end]))


def turns_shown(table: Table) -> tuple[Turns, NDArray[np.int64]]:
    """Each utterance once, in its dialogue's order, and which of them stands in each place of each window.

    Padding counts, as empty turns.
    """
    lists = table.rows["utterances"].combine_chunks()
    rows, texts = pc.list_parent_indices(lists).to_numpy(), pc.list_flatten(lists).dictionary_encode()
    back = np.cumsum(pc.list_value_length(lists).to_numpy())[rows] - 1 - np.arange(len(rows))
    names = table.rows["dialogue_id"].combine_chunks().dictionary_encode()
    dialogue, codes = names.indices.to_numpy()[rows].astype(np.int64), texts.indices.to_numpy()
    places = (dialogue << 32) + table.rows["position"].to_numpy()[rows] - back
    # Published corpora let an utterance differ a little between windows, so its text is part of the key.
    order = np.lexsort((codes, places))
    opens = np.ones(len(order), bool)
    opens[1:] = (np.diff(places[order]) != 0) | (np.diff(codes[order]) != 0)
    shown, firsts = np.empty(len(order), np.int64), order[opens]
    shown[order] = np.cumsum(opens) - 1
    by_doctor = np.asarray(pc.equal(pc.list_flatten(table.rows["speakers"]).take(firsts), DOCTOR), bool)
    said = texts.dictionary.take(codes[firsts])
    return Turns(names.dictionary.to_pylist(), dialogue[firsts], by_doctor, said), shown


def join_messages(messages: Turns) -> tuple[Turns, NDArray[np.int64]]:
    """Join each speaker's consecutive messages. Also gives the position of each utterance's first message."""
    opens = np.ones(len(messages), bool)
    opens[1:] = (np.diff(messages.dialogue) != 0) | np.diff(messages.by_doctor)
    firsts = np.flatnonzero(opens)
    if opens.all():
        return messages, firsts
    # Empty messages add nothing, so the messages on either side of one meet.
    spoken = np.flatnonzero(np.asarray(pc.binary_length(messages.texts)))
    utterance = (np.cumsum(opens) - 1)[spoken]
    texts = messages.texts if len(spoken) == len(messages) else messages.texts.take(spoken)
    seams = np.flatnonzero(np.diff(utterance) == 0)
    glue = np.zeros(len(texts), np.int8)
    glue[seams] = _glue(texts.take(seams), texts.take(seams + 1))
    parts = pc.binary_join_element_wise(texts, pa.array(["", " ", "。"]).take(glue), "")
    offsets = np.searchsorted(utterance, np.arange(len(firsts) + 1)).astype(np.int32)
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, parts), "")
    dialogue, by_doctor = messages.dialogue[firsts], messages.by_doctor[firsts]
    return replace(messages, dialogue=dialogue, by_doctor=by_doctor, texts=joined), firsts


def _glue(earlier: pa.Array, later: pa.Array) -> NDArray[np.int64]:
    """0 for nothing, 1 for a space, 2 for 。, which the published corpus puts between unpunctuated messages.

    Two numbers get a space, since people also type 38。5 for 38.5.
    """
    last, first = pc.utf8_slice_codeunits(earlier, -1), pc.utf8_slice_codeunits(later, 0, 1)

    def either(test: Callable[[pa.Array], pa.Array]) -> NDArray[np.bool_]:
        return np.asarray(pc.or_(test(last), test(first)))

    both_latin = ~either(lambda edge: pc.greater_equal(edge, _FIRST_CJK))
    both_digits = np.asarray(pc.and_(pc.utf8_is_digit(last), pc.utf8_is_digit(first)))
    paused = either(lambda edge: pc.is_in(edge, pa.array([*_PAUSES])))
    return np.select([either(pc.utf8_is_space), both_latin | both_digits, paused], [0, 1, 0], 2)
