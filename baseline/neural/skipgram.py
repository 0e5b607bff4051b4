"""Skip-gram vectors for characters or words: trained on the user's text, or read from a word2vec file."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import open_bytes, open_text, read_start

Vectors = NDArray[np.float32]

MAX_SIZE = 4096
_LONGEST_ENTRY = 32 * MAX_SIZE
_COUNTS = re.compile(r"\s*([0-9]{1,12})\s+([0-9]{1,12})\s*")
# The counts, a token, and then bytes that no list of numbers holds.
_BINARY = re.compile(rb"(\d{1,12}) (\d{1,12})\n[^ \t\n]* (?:\n|[ -~\t\r]{0,15}[^ -~\t\r\n])")
_WAY_OUT = "Give a whole word2vec file, text or binary, or leave it out to train vectors on your own text."


def train_vectors(
    sentences: Sequence[Sequence[str]], tokens: Sequence[str], size: int, seed: int = 0, epochs: int = 5
) -> Vectors:
    """A row per token. A sentence is a list of tokens, or a string if tokens are characters.

    Tokens that no sentence holds get small random rows.
    """
    from gensim.models import Word2Vec

    if not any(sentences):
        return _table({}, tokens, size, seed)
    lists = [list(map(sys.intern, sentence)) for sentence in sentences]
    # With more workers, the order of updates, and so the result, would differ from run to run.
    model = Word2Vec(lists, vector_size=size, sg=1, min_count=1, epochs=epochs, seed=seed % 2**32, workers=1)
    return _table({token: model.wv[token] for token in tokens if token in model.wv}, tokens, size, seed)


def load_vectors(path: Path, tokens: Sequence[str], seed: int = 0) -> Vectors:
    """A row per token, as wide as the file's vectors. Tokens that it lacks get small random rows.

    The file may be text (with or without the first line of counts) or binary, and gzipped. It is streamed
    and only the wanted rows are parsed, since public files run to gigabytes.
    """
    wanted, found, count = set(tokens), dict[str, Vectors](), 0
    try:
        binary = _BINARY.match(read_start(path, _LONGEST_ENTRY))
        promised, size = (int(binary[1]), int(binary[2])) if binary else _text_shape(path)
        if not 1 <= size <= MAX_SIZE:
            raise MiedsError(
                f"{path}, line 1: expected two counts, or a token and up to {MAX_SIZE:,} numbers. {_WAY_OUT}"
            )
        entries = _binary_entries(path, size) if binary else _text_entries(path)
        for place, token, numbers in entries:
            count += 1
            if token in wanted and token not in found:
                found[token] = _vector(numbers, size, f"{path}, {place}")
    except OSError as error:
        raise MiedsError(f"{path}: could not be read ({error.strerror}). {_WAY_OUT}") from error
    if count < promised:
        raise MiedsError(f"{path}: ends after {count:,} of its {promised:,} vectors. {_WAY_OUT}")
    # Digits and Latin letters stand in files of any language, so they prove nothing about Chinese text.
    if not found or (all(map(str.isascii, found)) and 2 * sum(map(str.isascii, tokens)) < len(tokens)):
        raise MiedsError(
            f"{path}: has no vectors for this text's characters or words. "
            "Check that it is a word2vec file for this language."
        )
    log.info(f"{path}: has vectors for {len(found):,} of {len(tokens):,} tokens.")
    return _table(found, tokens, size, seed)


def _table(found: dict[str, Vectors], tokens: Sequence[str], size: int, seed: int) -> Vectors:
    spread = float(np.std(list(found.values()))) if found else size**-0.5
    table = np.random.default_rng(seed % 2**32).normal(0, spread / 2, (len(tokens), size)).astype(np.float32)
    for row, token in enumerate(tokens):
        table[row] = found.get(token, table[row])
    return table


def _vector(numbers: str | bytes, size: int, place: str) -> Vectors:
    try:
        vector = (
            np.frombuffer(numbers, "<f4") if isinstance(numbers, bytes) else np.array(numbers.split(), "f4")
        )
        if len(vector) == size and np.isfinite(vector).all():
            return vector
    except ValueError:
        pass
    raise MiedsError(f"{place}: expected a token and {size} numbers, separated by spaces. {_WAY_OUT}")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with open_text(path) as file:
        yield from (
            (n, line)
            for n, line in enumerate(iter(lambda: file.readline(_LONGEST_ENTRY), ""), 1)
            if line.strip()
        )


def _split(line: str) -> tuple[str, str]:
    """Only a space or a tab ends a token: in Chinese files, other white space is a token itself."""
    token, _, numbers = line.replace("\t", " ").partition(" ")
    return token, numbers


def _text_shape(path: Path) -> tuple[int, int]:
    """How many vectors the file promises, if it does, and their size."""
    _, first = next(_lines(path), (1, ""))
    counts = _COUNTS.fullmatch(first)
    return (int(counts[1]), int(counts[2])) if counts else (0, len(_split(first)[1].split()))


def _text_entries(path: Path) -> Iterator[tuple[str, str, str]]:
    for position, (number, line) in enumerate(_lines(path)):
        if position or not _COUNTS.fullmatch(line):
            yield f"line {number}", *_split(line)


def _binary_entries(path: Path, size: int) -> Iterator[tuple[str, str, bytes]]:
    entry = re.compile(rb"\n?([^ ]*) (.{%d})" % (4 * size), re.DOTALL)
    rest, number = b"", 0
    with open_bytes(path) as file:
        file.readline()
        while len(rest) < _LONGEST_ENTRY and (chunk := file.read(1 << 20)):
            data, position = rest + chunk, 0
            while match := entry.match(data, position):
                number, position = number + 1, match.end()
                # The original word2vec tool cuts long tokens in the middle of a character.
                yield f"vector {number}", match[1].decode(errors="replace"), match[2]
            rest = data[position:]
