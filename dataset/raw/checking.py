"""The checks that follow every reader: speakers, lengths, order and unique ids."""

from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mieds.dataset.raw.ordering import message_order
from mieds.dataset.raw.records import Batch, Run, file_stem
from mieds.dataset.raw.speakers import DROP, unknown_speaker
from mieds.dataset.raw.turns import Turns
from mieds.schemas.windows import DOCTOR, PATIENT

MAX_MESSAGE_CHARACTERS = 50_000

_CODES = {PATIENT: 0, DOCTOR: 1, DROP: 2}
_UNKNOWN = 3


def check_batch(batch: Batch, run: Run) -> tuple[Turns, list[int]]:
    """The messages in order, without broken dialogues. Also gives the positions of those dialogues."""
    dialogue = batch.messages["dialogue"].to_numpy()
    names, texts, orders = (batch.messages[name].combine_chunks() for name in ("speaker", "text", "order"))
    distinct = pc.dictionary_encode(names)
    known = [_CODES.get(run.speakers.role(name) or "", _UNKNOWN) for name in distinct.dictionary.to_pylist()]
    roles = np.array(known, np.int8)[distinct.indices.to_numpy()]

    order: NDArray[np.int64] = np.arange(len(texts))
    problems: dict[int, str] = {}
    if pc.max(pc.binary_length(orders)).as_py():
        order, problems = message_order(dialogue, orders)
    problems |= {int(at): unknown_speaker(names[at].as_py()) for at in np.flatnonzero(roles == _UNKNOWN)}
    for at in np.flatnonzero(np.asarray(pc.binary_length(texts)) > MAX_MESSAGE_CHARACTERS):
        if (length := len(texts[at].as_py())) > MAX_MESSAGE_CHARACTERS:
            problems[int(at)] = (
                f"a message of {length:,} characters, over the limit of {MAX_MESSAGE_CHARACTERS:,}. Split it"
            )
    broken = _reject(batch, problems, run)

    sound = ~np.isin(dialogue, broken)
    run.tally.dialogues_read += len(batch.ids) - len(broken)
    run.tally.messages_read += int(sound.sum())
    if len(moved := np.unique(dialogue[sound & (order != np.arange(len(order)))])):
        run.tally.reordered += len(moved)
        roles, texts = roles[order], texts.take(order)
    if unwanted := int((sound & (roles == _CODES[DROP])).sum()):
        run.tally.dropped["speaker set to drop"] += unwanted
    messages = Turns(batch.ids, dialogue, roles == _CODES[DOCTOR], texts)
    return messages.where(sound & (roles < _CODES[DROP])), broken


def _reject(batch: Batch, problems: dict[int, str], run: Run) -> list[int]:
    dialogue = batch.messages["dialogue"].to_numpy()
    broken: list[int] = []
    for at in sorted(problems):
        if (position := int(dialogue[at])) not in broken[-1:]:
            broken.append(position)
            start, end = np.searchsorted(dialogue, [position, position + 1])
            own: pa.Table = batch.messages[start:end]
            fields = ["speaker", "text", *(["order"] if any(own["order"].to_pylist()) else [])]
            record = {"id": batch.ids[position], "messages": own.select(fields).to_pylist()}
            run.reject(batch.paths[position], batch.messages["line"][at].as_py(), problems[at], record)
    return broken


class UniqueIds:
    """Gives a dialogue whose id is taken its file's stem as a prefix, and then a number if need be."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._taken: set[str] = set()
        self._numbers: dict[str, count[int]] = {}

    def assign(self, batch: Batch) -> Batch:
        ids = []
        for given, path in zip(batch.ids, batch.paths, strict=True):
            name = given
            if name in self._taken:
                name = prefixed = f"{file_stem(path)}-{given}"
                while name in self._taken:
                    name = f"{prefixed}-{next(self._numbers.setdefault(prefixed, count(2)))}"
                self._run.tally.renamed += 1
                self._run.examples.add("renamed", name, given, name)
            self._taken.add(name)
            ids.append(name)
        return Batch(batch.paths, ids, batch.messages)
