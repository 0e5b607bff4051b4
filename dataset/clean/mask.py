"""Finding personal details, and replacing them with typed placeholders."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mieds.dataset.clean.contacts import ACCOUNTS, ADDRESSES, INTERNET, QQ_CUE, WECHAT_CUE
from mieds.dataset.clean.names import NAME_CUE, NAMES
from mieds.dataset.clean.numbers import LONG_NUMBER, NUMBERS, RECORD_CUE
from mieds.dataset.clean.patterns import any_of, matching
from mieds.dataset.readers.records import Run, text_array
from mieds.dataset.turns import Turns
from mieds.schemas.dialogue import DOCTOR, Dialogue, Mention
from mieds.schemas.table import MENTION, Table, struct_lists

PLACEHOLDERS = {
    "phone": "[电话]",
    "national id": "[证件号]",
    "card": "[卡号]",
    "record number": "[病历号]",
    "number": "[号码]",
    "email": "[邮箱]",
    "account": "[账号]",
    "link": "[链接]",
    "address": "[地址]",
    "name": "[姓名]",
}
# Where two overlap, the earlier one here names the kind.
DETECTORS = [*INTERNET, *NUMBERS, *ACCOUNTS, LONG_NUMBER, *ADDRESSES, *NAMES]

_RANKS_BY_HINT = {d.hint: [r for r, e in enumerate(DETECTORS) if e.hint == d.hint] for d in DETECTORS}

# One character for one, so that positions hold in the text as typed.
_FOLDED = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("\u3000\xa0—–", "  --")
_ENGLISH = re.compile(r"[^\u3400-\u9fff]*")
_WORDS = re.compile(r"[A-Za-z]{2}[,.]? [A-Za-z]")
# A question marks its answer, which is read as though it began with the cue.
_ASKED = r"[^，。,]{0,6}(?:多少|什么|[发给说告留报][^，。,]{0,4})[呢啊吗吧？?。 ]*$"
_QUESTIONS = {
    "我叫": r"(?:[你您]|孩子|宝宝|患者|病人)的?(?:叫什么|叫啥|名字|姓名|怎么称呼)[^，。,]{0,6}[？?。]?$",
    "我姓": r"贵姓.{0,2}$",
    "微信:": f"(?:{WECHAT_CUE}){_ASKED}",
    "QQ:": f"(?:{QQ_CUE}){_ASKED}",
    "电话:": f"(?:电话|手机号|联系方式){_ASKED}",
    "住院号:": f"(?:{RECORD_CUE}){_ASKED}",
}
# RE2 is quick only on patterns without wildcards, so these plain cues thin the texts out before any hint.
_RARE_CUE = any_of(
    [
        *dict.fromkeys(d.hint for d in DETECTORS if d.kind != "name"),
        "电话|手机号|联系方式|贵姓|叫[什啥]|[姓的]名|名字|称呼",
    ]
)


class Detail(NamedTuple):
    position: int  # of the text that holds it
    kind: str
    text: str


class _Found(NamedTuple):
    start: int
    end: int
    rank: int

    @property
    def kind(self) -> str:
        return DETECTORS[self.rank].kind


def find_details(texts: Sequence[str]) -> list[Detail]:
    """Every personal detail in the texts, in order. Pass many texts at once: each call has a fixed cost."""
    return [
        Detail(position, found.kind, text[found.start : found.end])
        for position, text, details in _scan(text_array(texts))
        for found in details
    ]


def mask_texts(texts: Sequence[str]) -> list[str]:
    """The texts with their personal details replaced. Pass many at once: each call has a fixed cost."""
    masked = list(texts)
    for position, text, details in _scan(text_array(texts)):
        masked[position] = _masked(text, details)
    return masked


def mask_turns(turns: Turns, run: Run) -> Turns:
    positions, texts = [], []
    for position, text, details in _scan(turns.texts, np.diff(turns.dialogue, append=-1) == 0):
        positions.append(position)
        texts.append(_masked(text, details))
        for found in details:
            run.tally.masked[found.kind] += 1
        if run.examples.per_kind:
            for kind in dict.fromkeys(found.kind for found in details):
                run.examples.add(f"masked: {kind}", turns.id_at(position), text, texts[-1])
    return turns.edited(np.array(positions), text_array(texts)) if texts else turns


def mask_dialogues(dialogues: Sequence[Dialogue]) -> tuple[list[Dialogue], Counter[str]]:
    """The dialogues masked, with their mentions moved along, and the count of each kind of detail."""
    turns, counts = Turns.of(dialogues), Counter[str]()
    firsts, masked = np.searchsorted(turns.dialogue, np.arange(len(dialogues))), list(dialogues)
    for position, text, details in _scan(turns.texts, np.diff(turns.dialogue, append=-1) == 0):
        counts.update(found.kind for found in details)
        dialogue = masked[number := turns.dialogue[position]]
        at, utterances = position - firsts[number], list(dialogue.utterances)
        utterances[at] = utterances[at]._replace(text=_masked(text, details))
        mentions = dialogue.mentions and tuple(
            _moved(m, text, details) if m.utterance == at else m for m in dialogue.mentions
        )
        masked[number] = Dialogue(dialogue.id, tuple(utterances), mentions)
    return masked, counts


def mask_table(table: Table) -> Table:
    """The table masked as `segment` masks, dialogue by dialogue. Labels, positions and spans stay right."""
    turns, shown = _distinct_turns(table)
    edits = {
        position: (text, details)
        for position, text, details in _scan(turns.texts, np.diff(turns.dialogue, append=-1) == 0)
    }
    if not edits:
        return table
    texts = turns.edited(np.array(list(edits)), text_array([_masked(*edit) for edit in edits.values()])).texts
    lengths = pc.list_value_length(table.rows["utterances"]).to_numpy()
    ends = np.cumsum([0, *lengths]).astype(np.int32)
    columns = {"utterances": pa.ListArray.from_arrays(ends, texts.take(shown))}
    if table.rows["mentions"].null_count < len(table):

        def moved(m: Mention, row: int, last: int) -> Mention:
            edit = edits.get(shown[ends[row + 1] - 1 - (last - m.utterance)])
            return _moved(m, *edit) if edit else m

        lists = [
            w.mentions and [moved(m, row, w.position or 0) for m in w.mentions]
            for row, w in enumerate(table.windows)
        ]
        columns["mentions"] = struct_lists(lists, MENTION)
    rows = table.rows
    for name, column in columns.items():
        rows = rows.set_column(rows.column_names.index(name), name, column)
    return replace(table, rows=rows)


def _distinct_turns(table: Table) -> tuple[Turns, NDArray[np.int64]]:
    """Each utterance once, in its dialogue's order, and which of them stands in each place of each window."""
    lists = table.rows["utterances"].combine_chunks()
    rows, texts = pc.list_parent_indices(lists).to_numpy(), pc.list_flatten(lists).dictionary_encode()
    back = np.cumsum(pc.list_value_length(lists).to_numpy())[rows] - 1 - np.arange(len(rows))
    names = table.rows["dialogue_id"].combine_chunks().dictionary_encode()
    # Published corpora let an utterance differ a little between windows, so its text is part of the key.
    keys = np.stack(
        [
            texts.indices.to_numpy(),
            table.rows["position"].to_numpy()[rows] - back,
            names.indices.to_numpy()[rows],
        ]
    )
    order = np.lexsort(keys)
    opens = np.diff(keys[:, order], prepend=-1).any(axis=0)
    shown, firsts = np.empty(len(order), np.int64), order[opens]
    shown[order] = np.cumsum(opens) - 1
    by_doctor = np.asarray(pc.equal(pc.list_flatten(table.rows["speakers"]).take(firsts), DOCTOR))
    distinct = texts.dictionary.take(keys[0, firsts])
    return Turns(names.dictionary.to_pylist(), keys[2, firsts].astype(np.int64), by_doctor, distinct), shown


def _moved(mention: Mention, text: str, details: list[_Found]) -> Mention:
    """A mention that reaches into a detail takes in its whole placeholder."""
    start, end, shift = mention.start, mention.end, 0
    for found, placeholder in zip(details, _placeholders(text, details), strict=True):
        opens = found.start + shift
        shift += len(placeholder) - (found.end - found.start)
        if found.start <= mention.start:
            start = mention.start + shift if found.end <= mention.start else opens
        if found.start < mention.end:
            end = max(mention.end, found.end) + shift
    return mention._replace(start=start, end=end)


def _scan(
    texts: pa.Array, answered: NDArray[np.bool_] | None = None
) -> Iterator[tuple[int, str, list[_Found]]]:
    """Each text that holds details. RE2 picks out the few texts on which a detector need run in Python.

    `answered` says which texts are followed by their answer.
    """
    cued = _select(texts, np.arange(len(texts)), any_of([_RARE_CUE, NAME_CUE]))
    rare = _select(*cued, _RARE_CUE)
    found: dict[int, list[_Found]] = defaultdict(list)
    for hint, ranks in _RANKS_BY_HINT.items():
        chosen, positions = _select(*(cued if DETECTORS[ranks[0]].kind == "name" else rare), hint)
        for position, text in zip(positions.tolist(), chosen.to_pylist(), strict=True):
            if details := _detect(text, ranks):
                found[position] += details
    if answered is not None:
        for cue, question in _QUESTIONS.items():
            asking = _select(*rare, question)[1]
            for position in asking[answered[asking]].tolist():
                found[position + 1] += _in_answer(cue, texts[position + 1].as_py())
    holders = sorted(position for position, details in found.items() if details)
    for position, text in zip(holders, texts.take(pa.array(holders, pa.int64())).to_pylist(), strict=True):
        yield position, text, _merged(found[position])


def _select(
    texts: pa.Array, positions: NDArray[np.int64], pattern: str
) -> tuple[pa.Array, NDArray[np.int64]]:
    chosen = matching(texts, pattern)
    return texts.filter(chosen), positions[chosen]


def _detect(text: str, ranks: Iterable[int]) -> list[_Found]:
    folded = text.translate(_FOLDED)
    return [_Found(*span, rank) for rank in ranks for span in DETECTORS[rank].spans(folded)]


def _in_answer(cue: str, answer: str) -> list[_Found]:
    details = _detect(cue + answer[:60], range(len(DETECTORS)))
    return [_Found(a - len(cue), b - len(cue), rank) for a, b, rank in details if 0 <= a - len(cue) <= 3]


def _merged(details: list[_Found]) -> list[_Found]:
    merged: list[_Found] = []
    for found in sorted(details):
        if merged and found.start < merged[-1].end:
            earlier = merged.pop()
            found = _Found(earlier.start, max(earlier.end, found.end), min(earlier.rank, found.rank))
        merged.append(found)
    return merged


def _placeholders(text: str, details: list[_Found]) -> list[str]:
    english = _ENGLISH.fullmatch(text) and _WORDS.search(text)
    return [f"[{found.kind.upper()}]" if english else PLACEHOLDERS[found.kind] for found in details]


def _masked(text: str, details: list[_Found]) -> str:
    pieces: list[str] = []
    done = 0
    for found, placeholder in zip(details, _placeholders(text, details), strict=True):
        pieces += text[done : found.start], placeholder
        done = found.end
    return "".join(pieces) + text[done:]


@dataclass(frozen=True)
class PersonalDetail:
    dialogue_id: str
    window_index: int  # the first window that shows it
    kind: str
    text: str


def find_personal_details(table: Table) -> list[PersonalDetail]:
    """What `segment` would mask, once for each utterance that holds it."""
    lists = table.rows["utterances"].combine_chunks()
    texts = pc.list_flatten(lists).dictionary_encode()
    details: dict[int, list[tuple[str, str]]] = {}
    for position, kind, text in find_details(texts.dictionary.to_pylist()):
        details.setdefault(position, []).append((kind, text))
    codes = texts.indices.to_numpy()
    places = np.flatnonzero(np.isin(codes, list(details)))
    rows = pc.list_parent_indices(lists).to_numpy()[places]
    first: dict[tuple[str, int], int] = {}
    for window, code in zip(table.take(rows).windows, codes[places].tolist(), strict=True):
        first.setdefault((window.dialogue_id, code), window.window_index)
    return [
        PersonalDetail(id_, index, *detail)
        for (id_, code), index in first.items()
        for detail in details[code]
    ]
