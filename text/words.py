"""The notation of `cues.yaml` and `words.yaml`: spelling a phrase out, and the lists of words as patterns."""

import re
from functools import cache
from itertools import product
from pathlib import Path

from mieds.core.errors import MiedsError
from mieds.core.reading import parse_yaml, read_text

WORDS_FILE = Path(__file__).with_suffix(".yaml")
_LISTS: dict[str, str] = parse_yaml(read_text(WORDS_FILE), WORDS_FILE)
_PART = re.compile(
    r"(?:\((?P<words>(?:[^()]|\([^()]*\))*)\)|\[(?P<characters>[^]]*)\]|<(?P<list>[a-z-]+)>|(?P<plain>.))"
    r"(?P<optional>\?)?"
)
_ALTERNATIVE = re.compile(r"\|(?![^(]*\))")
_MARKS = str.maketrans("_？（）：", " ?():")


def spelt(pattern: str) -> list[str]:
    """Every phrase that a pattern stands for."""
    parts = []
    for part in _PART.finditer(pattern):
        if part["words"] is not None:
            choices = [text for words in _ALTERNATIVE.split(part["words"]) for text in spelt(words)]
        elif part["list"]:
            choices = list(listed(part["list"]))
        else:
            choices = list((part["characters"] or part["plain"]).translate(_MARKS))
        parts.append([*choices, ""] if part["optional"] else choices)
    return list(map("".join, product(*parts)))


@cache
def listed(name: str) -> tuple[str, ...]:
    """The words of one list."""
    if name not in _LISTS:
        raise MiedsError(f"{WORDS_FILE}: has no list {name}. Add it, or correct <{name}>.")
    return tuple(words for pattern in _LISTS[name].split() for words in spelt(pattern))


def grammar(pattern: str) -> re.Pattern[str]:
    """A regular expression in which <name> is any word of that list, the longest first."""
    return re.compile(re.sub(r"(?<!\?P)<([a-z-]+)>", lambda name: _any_of(listed(name[1])), pattern))


def _any_of(words: tuple[str, ...]) -> str:
    longer = sorted({word for word in words if len(word) > 1}, key=lambda word: (-len(word), word))
    choices = [re.escape(word).replace(r"\$", "$") for word in longer]
    if characters := "".join(sorted({word for word in words if len(word) == 1})):
        choices.append(f"[{re.escape(characters)}]")
    return f"(?:{'|'.join(choices)})"
