import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.core.errors import MiedsError
from mieds.core.reading import read_blocks, read_text

LINE = "患者：最近胸闷，上楼就喘😀\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_a_long_file_is_recognised_wherever_its_sample_ends(encoding, shift, tmp_path):
    text = "a" * shift + LINE * 12_000
    (tmp_path / "a").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode(encoding), 1))
    assert "".join(block for _, block in read_blocks(tmp_path / "a")) == text


def test_utf8_with_a_control_character_is_not_taken_for_gbk(tmp_path):
    text = '[[{"utterances": ["", "", "", "", "医生:\x80"], "label": []}]]'
    (tmp_path / "a").write_bytes(text.encode())
    assert read_text(tmp_path / "a") == text


def test_a_change_of_encoding_is_reported(tmp_path):
    (tmp_path / "a").write_bytes(LINE.encode() * 12_000 + LINE.encode("gb18030"))
    with pytest.raises(MiedsError, match="in another encoding in line"):
        list(read_blocks(tmp_path / "a"))


@given(st.text("患者：胸闷癥a1 \x80\x01😀§#", min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_never_misread_however_odd(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "odd"
    path.write_bytes(text.encode(encoding))
    assert read_text(path) == text
