"""Cutting Chinese and English text into sentences, clauses and words, and joining it again."""

import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

_RARE, _LONGEST_WORD, _UNKNOWN = 10, 4, -17.0


@cache
def _tokenizer() -> Any:
    with warnings.catch_warnings(action="ignore"):
        import jieba

    tokenizer = jieba.Tokenizer()
    # jieba's own start-up logs to standard error and trusts a cache file in the shared temporary folder.
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer


def cut_words(text: str, guess_new_words: bool = True) -> list[str]:
    """The text's words, which join to give the text again. The first call loads jieba's dictionary."""
    return list(_tokenizer().cut(text, HMM=guess_new_words))


def jieba_dictionary() -> "pa.Table":
    """Each word with its count and tag, read far faster than jieba starts."""
    from pyarrow import csv

    package = find_spec("jieba")
    assert package and package.origin
    return csv.read_csv(
        Path(package.origin).with_name("dict.txt"),
        csv.ReadOptions(column_names=["word", "count", "tag"], use_threads=False),
        csv.ParseOptions(delimiter=" ", quote_char=False),
    )


@cache
def _common_words() -> dict[str, float]:
    """The log frequencies of the commoner words."""
    import pyarrow.compute as pc

    words = jieba_dictionary()
    total, common = pc.sum(words["count"]).as_py(), words.filter(pc.greater(words["count"], _RARE))
    logs = pc.ln(pc.divide(common["count"], float(total)))
    return dict(zip(common["word"].to_numpy().tolist(), logs.to_numpy().tolist(), strict=True))


def is_word(text: str) -> bool:
    return text in _common_words()


def word_bounds(text: str, start: int, end: int) -> list[int]:
    """Where words start and end in and just around a span, by their likeliest division."""
    words, first, last = _common_words(), max(0, start - 3), min(end + 3, len(text))
    best = {first: (0.0, [first])}
    for stop in range(first + 1, last + 1):
        score, bounds = max(
            (best[at][0] + words.get(text[at:stop], _UNKNOWN * (stop - at) ** 2), best[at][1])
            for at in range(max(first, stop - _LONGEST_WORD), stop)
        )
        best[stop] = score, [*bounds, stop]
    return best[last][1]


def _cuts(text: str, at: int) -> bool:
    """Whether a word of two or three characters may lie across a position."""
    words = _common_words()
    return 0 < at < len(text) and (
        text[at - 1 : at + 1] in words or text[at - 1 : at + 2] in words or text[at - 2 : at + 1] in words
    )


def straddles_words(text: str, start: int) -> bool:
    """Whether two characters are only the end of one word and the start of the next: 先心 in 首先心电图."""
    if not (_cuts(text, start) and _cuts(text, start + 2)):
        return False
    bounds = word_bounds(text, start, start + 2)
    return start not in bounds and start + 1 in bounds and start + 2 not in bounds


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """The span, widened so that it cuts no word."""
    bounds = word_bounds(text, start, end) if _cuts(text, start) or _cuts(text, end) else (start, end)
    return max(at for at in bounds if at <= start), min(at for at in bounds if at >= end)


HAN = "\u3400-\u9fff"

_CHINESE = re.compile(f"[{HAN}]")
_TOKEN = re.compile(rf"([{HAN}]+)|\d+(?:\.\d+)?|[^\W\d{HAN}]+(?:['’][a-z]+)?|\S")
_TITLES = r"(?<!\bDr)(?<!\bMr)(?<!\bMs)(?<!\bMrs)"
# In Chinese chat, a space does the work of a full stop, but not after a colon. 3.5 holds no full stop.
_SENTENCE_END = (
    rf"(?:[！？!?…\n]|(?<!\d)。|。(?!\d))+|{_TITLES}\.++(?!\d)|(?<![\d.])\.++(?=\d+[{HAN}])"
    rf"|(?<=[{HAN}℃）\]])\s++(?![:：])|(?<![\s:：])\s++(?=[{HAN}])"
)
_SENTENCE_BREAK = re.compile(_SENTENCE_END)
_CLAUSE_BREAK = re.compile(rf"{_SENTENCE_END}|[，；;]+|,(?!\d{{3}}\b)")
# Most folded messages hold only words and plain marks, and can be cut thrice as fast.
_NEEDS_CARE = re.compile(r"[^\w,。!?、]|_|\d[,。]|(?<!\w)、")
_PLAIN_CLAUSE = re.compile(r"([\w、]+)(,|[。!?\n]+)")
# In folded text, any pause at all: no phrase reaches across one.
CLAUSE_BREAK = re.compile(r"[,。;!?~…\s]|(?<!\d)\.|\.(?!\d)")
_NO_SPACE = re.compile(rf" (?=[{HAN}，。、；：！？℃,.;:!?)%/-])|(?<=[{HAN}，。、；：！？(/-]) ")


def is_chinese(text: str) -> bool:
    return bool(_CHINESE.search(text))


@lru_cache(maxsize=1 << 16)
def _chinese_words(run: str) -> list[str]:
    return cut_words(run)


def words(text: str) -> list[str]:
    """Words, numbers and punctuation marks, in their own letter case. jieba loads only for Chinese."""
    found: list[str] = []
    for match in _TOKEN.finditer(text):
        found += _chinese_words(match[1]) if match[1] else [match[0]]
    return found


def _pieces(text: str, breaks: re.Pattern[str]) -> Iterator[tuple[int, int, str]]:
    start = 0
    for match in breaks.finditer(text + "\n"):
        piece = text[start : match.start()]
        if any(map(str.isalnum, piece)):
            yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip()), match[0]
        start = match.end()


def sentences(text: str) -> list[tuple[int, int, str]]:
    """Where each sentence starts and ends, without its closing mark, and that mark."""
    return list(_pieces(text, _SENTENCE_BREAK))


def clauses(text: str) -> list[tuple[int, int, str]]:
    """Where each clause starts and ends, without its closing mark, and that mark."""
    if not _NEEDS_CARE.search(text):
        return [(*piece.span(1), piece[2]) for piece in _PLAIN_CLAUSE.finditer(text + "\n")]
    return list(_pieces(text, _CLAUSE_BREAK))


def join_words(tokens: Sequence[str]) -> str:
    return _NO_SPACE.sub("", " ".join(tokens))


def join_clauses(texts: Sequence[str], chinese: bool) -> str:
    """One section's text. A clause that brings its own closing mark keeps it."""
    parts = []
    for position, text in enumerate(texts, 1):
        if not chinese:
            text = text[:1].upper() + text[1:]
        if not text.endswith(tuple("。！？，；.!?,;")):
            text += "." if not chinese else "。" if position == len(texts) else "，"
        parts.append(text)
    return ("" if chinese else " ").join(parts)


_FILLER = re.compile(
    r"""
    (?: [嗯哦噢喔唉]+ | 呃+(?!逆) | 恩恩+ | 奥奥+ | [哈呵嘿]{2,} | 哎[呀哟]? | 怎么说呢
      | (?<!\w) (?:[恩奥额啊]+ | 这个 | 就是 | 然后呢) (?!\w)  # these are fillers only when they stand alone
      | (?<!\w) (?:那个 | 就是说)
      | \b (?:u+m+ | u+h+m* | e+rm | h+m+ | m+h?m+(?<!\bmm) | a+h+ | o+h+) \b
      | (?: ^ | (?<=[,.!?]\s) ) (?:you\ know | i\ mean | well | like | so) (?=,)
    ) [，,、~～]* \ ?
    """,
    re.VERBOSE | re.IGNORECASE,
)


def remove_fillers(text: str) -> str:
    return _FILLER.sub("", text)
