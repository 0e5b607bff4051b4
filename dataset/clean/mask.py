"""Finding personal details, and replacing them with typed placeholders."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mieds.dataset.clean.contacts import ACCOUNTS, ADDRESSES, INTERNET, QQ_CUE, WECHAT_CUE
from mieds.dataset.clean.names import (
    FOREIGN,
    NAME_CUE,
    NAMES,
    SURNAME,
    is_name,
    names_in,
    simplified,
    spellings,
)
from mieds.dataset.clean.numbers import LONG_NUMBER, NUMBERS, PLATE, RECORD_CUE
from mieds.dataset.clean.patterns import Haystack, any_of, matching, strings
from mieds.dataset.readers.records import Run, text_array
from mieds.dataset.turns import Turns, turns_shown
from mieds.schemas.dialogue import Dialogue, Mention
from mieds.schemas.table import MENTION, Table, struct_lists
from mieds.text.terms import Matcher

PLACEHOLDERS = {
    "phone": "[电话]",
    "national id": "[证件号]",
    "card": "[卡号]",
    "record number": "[病历号]",
    "number": "[号码]",
    "email": "[邮箱]",
    "account": "[账号]",
    "link": "[链接]",
    "plate": "[车牌]",
    "address": "[地址]",
    "name": "[姓名]",
}
# Where two overlap, the earlier one here names the kind.
DETECTORS = [*INTERNET, *NUMBERS, *ACCOUNTS, LONG_NUMBER, PLATE, *ADDRESSES, *NAMES]

_RANKS_BY_HINT = {d.hint: [r for r, e in enumerate(DETECTORS) if e.hint == d.hint] for d in DETECTORS}

_PLACEHOLDER = re.compile(any_of(map(re.escape, PLACEHOLDERS.values())))
_ENGLISH = re.compile(r"[^\u3400-\u9fff]*")
_WORDS = re.compile(r"[A-Za-z]{2}[,.]? [A-Za-z]")
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("\u3000\xa0—–", "  --")
# Those outside GB2312, as `fold` has it, and one that it converts although it is inside.
_TRADITIONAL = (
    f"[後{''.join(c for c in map(chr, range(0x4E00, 0xA000)) if not c.encode('gb2312', 'ignore'))}]"
)


# A request marks its answer, each part of which is read as though it began with the cue.
_REQUESTS = {
    "我叫": "姓名|全名|称呼|(?:[你您他她]|孩子|宝宝|患者|病人|家属)的?(?:叫什么|叫啥|名字)"
    "|[留报].{0,3}名字|名字.?(?:电话|手机|年龄)",
    "我姓": "贵姓",
    "微信:": WECHAT_CUE,
    "QQ:": QQ_CUE,
    "电话:": "电话|手机号|联系方式",
    "住院号:": RECORD_CUE,
    "身份证:": "身份证|证件号|护照",
    "地址:": "[地住]址|住在?哪",
}
_REQUESTED = {cue: re.compile(words) for cue, words in _REQUESTS.items()}
_ASKING = re.compile(
    r"[?？]|多少|什么|啥|哪|贵姓|称呼|请|麻烦|[发给说告留报填写]|提供|登记|核对|确认|^.{0,8}$"
)
_LAST_SENTENCE = re.compile(r"[^。！!\n]{1,60}(?=[。！!\s]*(?:谢谢.{0,2})?$)")
_PART_START = re.compile(
    r"^|(?<=[ ,。;:、/\n])(?=\w)|(?<=\d)(?=[\u4e00-\u9fff])|(?<=[\u4e00-\u9fff])(?=[!-~])|(?<=[叫是])"
)
_STARTS_LIKE_NAME = re.compile(rf"{SURNAME}|{FOREIGN}{{3}}|(.)\1$|[小阿].$|.+·|[A-Z]")
_LONGEST_ANSWER = 80
# These cues thin the texts out before any one hint is looked for.
_RARE_CUE = any_of([*dict.fromkeys(d.hint for d in DETECTORS if d.kind != "name"), *_REQUESTS.values()])
_REQUEST, _ANY_CUE = any_of(_REQUESTS.values()), any_of([_RARE_CUE, NAME_CUE, _TRADITIONAL])
_NAME_RANKS = {rank for rank, d in enumerate(DETECTORS) if d.kind == "name"}
_RANKS_BY_CUE = {
    cue: [rank for rank, d in enumerate(DETECTORS) if d.kind == kind]
    for cue, kind in zip(
        _REQUESTS,
        ("name", "name", "account", "account", "phone", "record number", "national id", "address"),
        strict=True,
    )
}
_TAKEN = re.compile("[吃喝服拉][了点过]?$")
_RUNS_ON = re.compile(r"(?<=\d)\d")
_DIGEST = re.compile(r"[a-f\d-]{20,}", re.IGNORECASE)
_IN_LABEL = re.compile(
    r"(?<!\d)(?:1[3-9]\d{9}|[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dxX])(?!\d)|wxid_|\w@\w"
)
_ENGLISH_NAME = re.compile(
    r"(?!(?:Case|Patient|Dialog|Dialogue|Visit|Session)\b)[A-Z][a-z]+,?[ _][A-Z][a-z]+"
)
# Only labels that match can be personal.
_LABEL_HINT = r"[^ -~]|@|wxid|[a-z],?[ _][A-Z]|\d(?:[ ()-]{0,2}\d){9}"
_SENTENCE_REACH = 50


class _Found(NamedTuple):
    start: int
    end: int
    rank: int

    @property
    def kind(self) -> str:
        return DETECTORS[self.rank].kind


def mask_texts(texts: Sequence[str]) -> list[str]:
    """The texts with their personal details replaced. Pass many at once: each call has a fixed cost."""
    masked = list(texts)
    for position, edit in _scan(_apart(texts)).items():
        masked[position] = _masked(*edit)
    return masked


def _apart(texts: Sequence[str]) -> Turns:
    return Turns([""] * len(texts), np.arange(len(texts)), np.zeros(len(texts), bool), text_array(texts))


def mask_turns(turns: Turns, run: Run, names: Mapping[int, Sequence[str]] | None = None) -> Turns:
    """`names` are those of people who are known to be in a dialogue, by its number."""
    edits = _scan(turns, names or {})
    texts = [_masked(*edit) for edit in edits.values()]
    run.tally.masked.update(found.kind for _, details in edits.values() for found in details)
    for (position, (text, details)), masked in zip(
        edits.items(), texts if run.examples.per_kind else (), strict=False
    ):
        for kind in dict.fromkeys(found.kind for found in details):
            run.examples.add(f"masked: {kind}", turns.id_at(position), text, masked)
    return turns.edited(np.array(list(edits)), text_array(texts)) if texts else turns


def mask_dialogues(dialogues: Sequence[Dialogue]) -> tuple[list[Dialogue], Counter[str]]:
    """The dialogues masked, with their mentions moved along, and the count of each kind of detail."""
    turns, counts = Turns.of(dialogues), Counter[str]()
    firsts, masked = np.searchsorted(turns.dialogue, np.arange(len(dialogues))), list(dialogues)
    for position, (text, details) in _scan(turns).items():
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
    turns, shown = turns_shown(table)
    if not (edits := _scan(turns, _names_by_id(turns))):
        return table
    texts = turns.edited(np.array(list(edits)), text_array([_masked(*edit) for edit in edits.values()])).texts
    lengths = pc.list_value_length(table.rows["utterances"]).to_numpy()
    ends = np.cumsum(np.append(0, lengths)).astype(np.int32)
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


def _names_by_id(turns: Turns) -> dict[int, list[str]]:
    """Ids that mieds 0.1 made hold their file's name, which is often the patient's."""
    return {number: named_in(name) for number, name in enumerate(turns.ids) if not name.isascii()}


@lru_cache(1024)
def named_in(label: str) -> list[str]:
    """The personal names in an id, a file's name or a speaker's."""
    return [] if label.isascii() else names_in(simplified(label))


def personal_labels(labels: Sequence[str]) -> dict[int, list[tuple[str, str]]]:
    """The kind and text of each detail in ids or keys, by position. An order's long number is none."""
    found = {}
    for position in np.flatnonzero(matching(text_array(labels), _LABEL_HINT)).tolist():
        if not _DIGEST.fullmatch(label := labels[position]):
            details = [("name", name) for name in named_in(label) or _ENGLISH_NAME.findall(label)]
            if _IN_LABEL.search(label) or not label.isalnum() or not label.isascii():
                spans = _merged(_detect(label.replace("_", "，"), range(len(DETECTORS))))
                spans += _merged(_detect(label, range(len(DETECTORS)))) if "wxid_" in label else []
                details += [
                    (f.kind, label[f.start : f.end]) for f in spans if f.kind not in ("number", "card")
                ]
            if details:
                found[position] = list(dict.fromkeys(details))
    return found


def is_personal(label: str) -> bool:
    """Whether an id, a key or a file's name holds a name, a phone number or the like."""
    return bool(personal_labels([label]))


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
    turns: Turns, names: Mapping[int, Sequence[str]] | None = None
) -> dict[int, tuple[str, list[_Found]]]:
    """Each text that holds details, by position. RE2 picks out the few on which a detector need run."""
    found: dict[int, list[_Found]] = defaultdict(list)
    if lines := Haystack.of(turns.texts).holding(_ANY_CUE):
        for position, line in Haystack.joining(lines).holding(_TRADITIONAL).items():
            lines[position] = simplified(line.decode()).encode()
        cued = Haystack.joining(lines)
        rare = Haystack.joining(cued.holding(_RARE_CUE))
        for hint, ranks in _RANKS_BY_HINT.items():
            haystack = cued if DETECTORS[ranks[0]].kind == "name" else rare
            for position, line in haystack.holding(hint).items() if haystack.positions else ():
                if details := _detect(line[:-1].decode(), ranks):
                    found[position] += details
        for position, line in rare.holding(_REQUEST).items() if rare.positions else ():
            for answer in _answers(turns, position) if (cues := _requested(line[:-1].decode())) else ():
                if details := _in_answer(cues, turns.texts[answer].as_py()):
                    found[answer] += details
    known = {
        number: dict.fromkeys(_spelt(own), max(_NAME_RANKS)) for number, own in (names or {}).items() if own
    }
    return _spread(turns, found, known) if found or known else {}


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return self.setdefault(code, simplified(chr(code)))


_FOLDED = _Folding({code: chr(half) if isinstance(half, int) else half for code, half in _HALF_WIDTH.items()})


def _detect(text: str, ranks: Iterable[int]) -> list[_Found]:
    folded = text.translate(_FOLDED)
    return [_Found(*span, rank) for rank in ranks for span in DETECTORS[rank].spans(folded)]


def _requested(text: str) -> list[str]:
    """The cues for the details that an utterance ends by asking for."""
    sentence = _LAST_SENTENCE.search(_PLACEHOLDER.sub("", text)[-70:])
    if not sentence or not _ASKING.search(sentence[0]):
        return []
    return [cue for cue, words in _REQUESTED.items() if words.search(sentence[0])]


def _answers(turns: Turns, position: int) -> Iterator[int]:
    """The other speaker's turns that follow, which are several where messages are not joined."""
    for later in range(position + 1, min(position + 4, len(turns))):
        if (
            turns.dialogue[later] != turns.dialogue[position]
            or turns.by_doctor[later] == turns.by_doctor[position]
        ):
            return
        yield later


def _in_answer(cues: Sequence[str], answer: str) -> list[_Found]:
    folded, details = answer[:_LONGEST_ANSWER].translate(_FOLDED), []
    for start in (match.start() for match in islice(_PART_START.finditer(folded), 8)):
        for cue in cues:
            for a, b, rank in _detect(cue + folded[start:], _RANKS_BY_CUE[cue]):
                a, b = a + start - len(cue), b + start - len(cue)
                # A request may go unanswered, so what follows it must at least start like a name.
                looks_right = is_name if start else _STARTS_LIKE_NAME.match
                doubtful = DETECTORS[rank].kind == "name" and not looks_right(folded[a:b])
                if 0 <= a - start <= 3 and not doubtful:
                    details.append(_Found(a, b, rank))
    return details


def _spelt(names: Iterable[str]) -> list[str]:
    return [spelling for name in names for spelling in spellings(name)]


def _spread(
    turns: Turns, found: dict[int, list[_Found]], known: dict[int, dict[str, int]]
) -> dict[int, tuple[str, list[_Found]]]:
    """A name or number that its context marks once is masked throughout its dialogue."""
    positions = np.array(list(found), np.int64)
    texts = dict(zip(found, strings(turns.texts.take(positions)), strict=True))
    for position, details in found.items():
        for detail in _merged(details) if len(details) > 1 else details:
            if detail.end - detail.start >= (2 if detail.kind == "name" else 5):
                text = texts[position][detail.start : detail.end].translate(_FOLDED)
                spelt = _spelt([text]) if detail.kind == "name" else [text]
                known.setdefault(int(turns.dialogue[position]), {}).update(dict.fromkeys(spelt, detail.rank))
    for number, words in ((number, words) for number, words in known.items() if words):
        first, stop = np.searchsorted(turns.dialogue, [number, number + 1]).tolist()
        own = strings(turns.texts[first:stop])
        starts = list(accumulate((len(text) + 1 for text in own), initial=0))
        whole = "\0".join(own)
        # Folding takes most of the time, and changes no name in simplified text.
        if set(words.values()) - _NAME_RANKS or whole.encode("gb2312", "replace").count(b"?") > whole.count(
            "?"
        ):
            whole = whole.translate(_FOLDED)
        places = list(Matcher(words).find(whole))
        # A drug may pass for a name once, but nobody is swallowed.
        taken = {
            whole[start:end] for start, end, _ in places if _TAKEN.search(whole, max(0, start - 2), start)
        }
        for start, end, rank in places:
            if not (whole[start:end] in taken or _RUNS_ON.match(whole, start) or _RUNS_ON.match(whole, end)):
                at = bisect_right(starts, start) - 1
                texts[first + at] = own[at]
                found[first + at].append(_Found(start - starts[at], end - starts[at], rank))
    return {position: (texts[position], _merged(found[position])) for position in sorted(found)}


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
    sentence: str = ""  # the words around it, or the id that holds it
    in_id: bool = False


def find_personal_details(table: Table) -> list[PersonalDetail]:
    """What `segment` would mask, once for each utterance that holds it, and what the ids give away."""
    turns, shown = turns_shown(table)
    details = [
        PersonalDetail(turns.ids[number], 0, kind, text, turns.ids[number], in_id=True)
        for number, own in personal_labels(turns.ids).items()
        for kind, text in own
    ]
    edits = _scan(turns, _names_by_id(turns))
    rows = pc.list_parent_indices(table.rows["utterances"].combine_chunks()).to_numpy()
    first_window = np.full(len(turns), np.iinfo(np.int32).max, np.int32)
    np.minimum.at(first_window, shown, table.rows["window_index"].to_numpy()[rows])
    return details + [
        PersonalDetail(
            turns.id_at(position),
            int(first_window[position]),
            f.kind,
            text[f.start : f.end],
            _sentence(text, f),
        )
        for position, (text, own) in edits.items()
        for f in own
    ]


def _sentence(text: str, found: _Found) -> str:
    before = re.split(r"[。！？!?\n]", text[max(0, found.start - _SENTENCE_REACH) : found.start])[-1]
    after = re.split(r"(?<=[。！？!?\n])", text[found.end : found.end + _SENTENCE_REACH])[0]
    return (before + text[found.start : found.end] + after).strip()
