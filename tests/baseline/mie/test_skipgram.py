import gzip

import numpy as np
import pytest

from mieds.baseline.neural.skipgram import load_vectors, train_vectors
from mieds.core.errors import MiedsError

TOKENS = ["闷", "胸", "晕"]
TEXT = "3 2\n胸 1 2\n\u3000 5 6\n闷 -3.5 4e-1\n"
BINARY = b"2 2\n" + b"".join(
    token.encode() + b" " + np.array(vector, "<f4").tobytes() + b"\n"
    for token, vector in [("胸", [1, 2]), ("闷", [-3.5, 0.4])]
)
SAVED = {
    "text": TEXT.encode(),
    "no counts": TEXT.partition("\n")[2].encode(),
    "gbk": TEXT.encode("gbk"),
    "utf-16": TEXT.encode("utf-16"),
    "windows": ("\ufeff" + TEXT.replace("\n", " \r\n") + "\r\n").encode(),
    "tabs": TEXT.replace(" ", "\t").encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "binary": BINARY,
    "binary gzip": gzip.compress(BINARY),
}
BROKEN = {
    "line 1: expected two counts": b"",
    "up to 4,096 numbers": b"1 99999999\n",
    "line 2: expected a token and 2 numbers": TEXT.replace("1 2", "1").encode(),
    "line 4: expected a token and 2 numbers": TEXT.replace("-3.5", "nan").encode(),
    "line 4: expected a token": TEXT.replace("-3.5", "-3,5").encode(),
    "ends after 3 of its 9": TEXT.replace("3 2", "9 2").encode(),
    "ends after 1 of its 2": BINARY[:-4],
    "gzip file is damaged": gzip.compress(TEXT.encode())[:-9],
    "no vectors for this text": b"1 2\nchest 1 2\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_reads_a_file_however_it_was_saved(tmp_path, form):
    (tmp_path / "vectors").write_bytes(SAVED[form])
    vectors = load_vectors(tmp_path / "vectors", TOKENS)
    np.testing.assert_allclose(vectors[:2], [[-3.5, 0.4], [1, 2]])
    assert vectors.shape == (3, 2)
    assert vectors[2].any()


@pytest.mark.parametrize("message", BROKEN)
def test_names_what_is_wrong_with_a_file(tmp_path, message):
    (tmp_path / "vectors").write_bytes(BROKEN[message])
    with pytest.raises(MiedsError, match=f"vectors.*{message}"):
        load_vectors(tmp_path / "vectors", TOKENS)


@pytest.mark.parametrize("binary", [False, True])
def test_reads_what_gensim_writes(tmp_path, binary):
    from gensim.models import KeyedVectors

    tokens, written = [chr(0x4E00 + n) for n in range(1000)], KeyedVectors(300)
    written.add_vectors(tokens, np.random.default_rng(0).normal(size=(1000, 300)))
    written.save_word2vec_format(str(tmp_path / "vectors"), binary=binary)
    np.testing.assert_array_equal(load_vectors(tmp_path / "vectors", tokens), written.vectors)


def test_training_follows_the_seed():
    first, again, other = (train_vectors(["胸闷气短"] * 50, TOKENS, 8, seed) for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).all()


def test_training_on_no_text():
    assert train_vectors([""], TOKENS, 8).shape == (3, 8)
