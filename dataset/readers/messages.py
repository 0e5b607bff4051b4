"""From a reader's batch to each dialogue's messages: checked, in order, and with their sources."""

from collections import defaultdict
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mieds.dataset.clean.mask import named_in
from mieds.dataset.readers.ordering import message_order
from mieds.dataset.readers.records import CARRIED, PERSON, Batch, Run
from mieds.dataset.readers.speakers import DROP, SYSTEM, unknown_speakers
from mieds.dataset.turns import Sources, Turns
from mieds.schemas.dialogue import DOCTOR, PATIENT

MAX_MESSAGE_CHARACTERS = 50_000

_CODES = {PATIENT: 0, DOCTOR: 1, DROP: 2, SYSTEM: 3}
_UNKNOWN = 4
_DROPPED = {DROP: "speaker set to drop", SYSTEM: "system prompt or notice"}


def check_batch(batch: Batch, run: Run) -> tuple[Turns, list[int]]:
    """The messages in order, without broken dialogues. Also gives the positions of those dialogues."""
    dialogue = batch.messages["dialogue"].to_numpy()
    names, texts, orders = (batch.messages[name].combine_chunks() for name in ("speaker", "text", "order"))
    distinct = pc.dictionary_encode(names)
    speakers, codes = distinct.dictionary.to_pylist(), distinct.indices.to_numpy()
    known = [_CODES.get(run.speakers.role(name) or "", _UNKNOWN) for name in speakers]
    roles = np.array(known, np.int8)[codes]

    order: NDArray[np.int64] = np.arange(len(texts))
    problems: dict[int, str] = {}
    if pc.max(pc.binary_length(orders)).as_py():
        order, problems = message_order(dialogue, orders)
    if unknown := [name for name, code in zip(speakers, known, strict=True) if code == _UNKNOWN]:
        problem = unknown_speakers(unknown)
        problems |= dict.fromkeys(np.flatnonzero(roles == _UNKNOWN).tolist(), problem)
    for at in np.flatnonzero(np.asarray(pc.binary_length(texts)) > MAX_MESSAGE_CHARACTERS):
        if (length := len(texts[at].as_py())) > MAX_MESSAGE_CHARACTERS:
            problems[int(at)] = (
                f"a message of {length:,} characters, over the limit of {MAX_MESSAGE_CHARACTERS:,}. Split it"
            )
    broken = _reject(batch, problems, run)
    sources = _sources(batch, distinct, run)

    sound = ~np.isin(dialogue, broken)
    run.tally.dialogues_read += len(batch.ids) - len(broken)
    run.tally.messages_read += int(sound.sum())
    if len(moved := np.unique(dialogue[sound & (order != np.arange(len(order)))])):
        run.tally.reordered += len(moved)
        roles, texts = roles[order], texts.take(order)
    for role, cause in _DROPPED.items():
        if _CODES[role] in known:
            run.tally.dropped += {cause: int((sound & (roles == _CODES[role])).sum())}
    messages = Turns(batch.ids, dialogue, roles == _CODES[DOCTOR], texts, sources)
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


def _sources(batch: Batch, speakers: pa.DictionaryArray, run: Run) -> Sources:
    dialogue, numbers = batch.messages["dialogue"].to_numpy(), np.arange(len(batch.ids))
    lines = np.append(batch.messages["line"].to_numpy(), 0)[np.searchsorted(dialogue, numbers)]
    carried = {}
    for header in run.options.carry:
        # A dialogue's first value, since merged cells give it only one.
        values = _column(batch, CARRIED + header)
        filled = np.flatnonzero(np.asarray(pc.binary_length(values)))[::-1]
        firsts = np.full(len(numbers), len(values))
        firsts[dialogue[filled]] = filled
        carried[CARRIED + header] = pa.concat_arrays([values, pa.array([""])]).take(firsts)
        if len(filled):
            run.carried_found.add(header)
    return Sources(batch.paths, lines, carried, _names(batch, speakers))


def _column(batch: Batch, name: str) -> pa.Array:
    if name not in batch.messages.column_names:
        return pa.repeat("", len(batch.messages))
    return batch.messages[name].combine_chunks().fill_null("")


def _names(batch: Batch, speakers: pa.DictionaryArray) -> dict[int, list[str]]:
    """The people whom each dialogue's file, id, speakers and patient's column name."""
    dialogue, names = batch.messages["dialogue"].to_numpy(), defaultdict[int, list[str]](list)
    for path, own in groupby(range(len(batch.ids)), batch.paths.__getitem__):
        in_file = named_in(path.name) + named_in(path.parent.name)
        for number in own:
            if in_file or not batch.ids[number].isascii():
                names[number] += in_file + named_in(batch.ids[number])
    people = [_column(batch, PERSON).dictionary_encode()] if PERSON in batch.messages.column_names else []
    for column in speakers, *people:
        found, codes = list(map(named_in, column.dictionary.to_pylist())), column.indices.to_numpy()
        named = np.array(list(map(bool, found)), bool)[codes]
        for number, code in set(zip(dialogue[named].tolist(), codes[named].tolist(), strict=True)):
            names[number] += found[code]
    return names
