"""Cutting Chinese and English text into sentences, clauses and words, and joining it again."""

import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any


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


def word_bounds(text: str, start: int, end: int) -> list[int]:
    """Where words start and end in and just around a span."""
    first = max(0, start - 3)
    return list(accumulate(map(len, _known_words(text[first : end + 3])), initial=first))


@lru_cache(maxsize=1 << 14)
def _known_words(text: str) -> list[str]:
    return cut_words(text, guess_new_words=False)


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """The span, widened so that it cuts no word."""
    bounds = word_bounds(text, start, end)
    return max(at for at in bounds if at <= start), min(at for at in bounds if at >= end)


HAN = "\u3400-\u9fff"

_CHINESE = re.compile(f"[{HAN}]")
_TOKEN = re.compile(rf"([{HAN}]+)|\d+(?:\.\d+)?|[^\W\d{HAN}]+(?:['’][a-z]+)?|\S")
_TITLES = r"(?<!\bDr)(?<!\bMr)(?<!\bMs)(?<!\bMrs)"
# In Chinese chat, a space does the work of a full stop. A point between digits is a decimal point.
_SENTENCE_END = (
    rf"(?:[！？!?…\n]|(?<!\d)。|。(?!\d))+|{_TITLES}\.++(?!\d)|(?<![\d.])\.++(?=\d+[{HAN}])"
    rf"|(?<=[{HAN}℃）\]])\s+|(?<!\s)\s++(?=[{HAN}])"
)
_SENTENCE_BREAK = re.compile(_SENTENCE_END)
_CLAUSE_BREAK = re.compile(rf"{_SENTENCE_END}|[，；;]+|,(?!\d{{3}}\b)")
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
