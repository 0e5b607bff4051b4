"""Skip-gram vectors for characters or words: trained on the user's text, or read from a word2vec file."""

import gzip
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mieds.core.errors import MiedsError
from mieds.core.progress import log

Vectors = NDArray[np.float32]

MAX_SIZE = 4096
_MAX_LINE_BYTES = 32 * MAX_SIZE
_HEADER = re.compile(rb"\s*(\d{1,12})\s+(\d{1,12})\s*")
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
    # With more workers, the order of updates, and so the result, would differ from run to run.
    model = Word2Vec(
        sentences, vector_size=size, sg=1, min_count=1, epochs=epochs, seed=seed % 2**32, workers=1
    )
    return _table({token: model.wv[token] for token in tokens if token in model.wv}, tokens, size, seed)


def load_vectors(path: Path, tokens: Sequence[str], seed: int = 0) -> Vectors:
    """A row per token, as wide as the file's vectors. Tokens that it lacks get small random rows.

    The file may be text (with or without the first line of counts) or binary, and gzipped. It is streamed
    and only the wanted rows are parsed, since public files run to gigabytes.
    """
    wanted = {token.encode(): token for token in tokens}
    found: dict[str, Vectors] = {}
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            for word, vector in _entries(file, set(wanted), path):
                found.setdefault(wanted[word], vector)
    except (OSError, EOFError, zlib.error) as error:
        raise MiedsError(f"{path}: could not be read ({error}). {_WAY_OUT}") from error
    # Digits and Latin letters match in any encoding and language, so they prove nothing about Chinese text.
    if not found or (all(map(str.isascii, found)) and 2 * sum(map(str.isascii, tokens)) < len(tokens)):
        raise MiedsError(
            f"{path}: has no vectors for this text's characters or words. "
            "Check that the file is for this language and is saved as UTF-8."
        )
    log.info(f"{path}: has vectors for {len(found):,} of {len(tokens):,} tokens.")
    return _table(found, tokens, len(next(iter(found.values()))), seed)


def _table(found: dict[str, Vectors], tokens: Sequence[str], size: int, seed: int) -> Vectors:
    spread = float(np.std(list(found.values()))) if found else size**-0.5
    table = np.random.default_rng(seed % 2**32).normal(0, spread / 2, (len(tokens), size)).astype(np.float32)
    for row, token in enumerate(tokens):
        table[row] = found.get(token, table[row])
    return table


def _entries(file: BufferedIOBase, wanted: set[bytes], path: Path) -> Iterator[tuple[bytes, Vectors]]:
    first = file.readline(_MAX_LINE_BYTES).removeprefix(BOM_UTF8)
    header = _HEADER.fullmatch(first)
    promised, size = map(int, header.groups()) if header else (0, len(first.split()) - 1)
    if not 1 <= size <= MAX_SIZE or b"\0" in first:
        raise MiedsError(
            f"{path}, line 1: expected two counts, or a token and up to {MAX_SIZE:,} numbers, in UTF-8. "
            + _WAY_OUT
        )
    start = file.tell()
    after_word = file.read(_MAX_LINE_BYTES).partition(b" ")[2][: 2 * size]
    file.seek(start)
    binary = bool(header and re.search(rb"[^ -~\t\r\n]", after_word.partition(b"\n")[0] or b"\0"))
    lines = chain([b"" if header else first], iter(lambda: file.readline(_MAX_LINE_BYTES), b""))
    count = 0
    for place, word, numbers in _binary_entries(file, size) if binary else _text_entries(lines):
        count += 1
        if word in wanted:
            try:
                vector = np.frombuffer(numbers, "<f4") if binary else np.array(numbers.split(), np.float32)
            except ValueError:
                vector = np.zeros(0, np.float32)
            if len(vector) != size or not np.isfinite(vector).all():
                raise MiedsError(f"{path}, {place}: expected a token and {size} numbers. {_WAY_OUT}")
            yield word, vector
    if count < promised:
        raise MiedsError(f"{path}: ends after {count:,} of its {promised:,} vectors. {_WAY_OUT}")


def _text_entries(lines: Iterator[bytes]) -> Iterator[tuple[str, bytes, bytes]]:
    for number, line in enumerate(lines, 1):
        if parts := line.split(maxsplit=1):
            yield f"line {number}", parts[0], b"".join(parts[1:])


def _binary_entries(file: BufferedIOBase, size: int) -> Iterator[tuple[str, bytes, bytes]]:
    entry = re.compile(rb"\n?([^ ]*) (.{%d})" % (4 * size), re.DOTALL)
    rest, number = b"", 0
    while len(rest) < _MAX_LINE_BYTES and (chunk := file.read(1 << 20)):
        data, position = rest + chunk, 0
        while match := entry.match(data, position):
            number, position = number + 1, match.end()
            yield f"vector {number}", match[1], match[2]
        rest = data[position:]
