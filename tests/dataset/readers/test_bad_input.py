"""Each mistake gets a message naming the place and the cause, and its advice works."""

import gzip
import json
import os
import re

import pytest

from mieds.core.errors import MiedsError

GOOD = '{"id": "a", "messages": [{"speaker": "P", "text": "胸闷"}]}\n'


@pytest.mark.parametrize(
    "content, message",
    [
        (GOOD + '{"id": "b", "mess\n' + GOOD, r"raw\.txt, line 2: not valid JSON"),
        (GOOD + GOOD.replace("P", "护士"), "line 2: unknown speaker '护士'"),
        (GOOD + '{"id": "b"}', "line 2: a dialogue needs a list of messages"),
        (GOOD + GOOD.replace('"text"', '"words"'), "line 2: a message has no text"),
        (GOOD + GOOD.replace('"胸闷"', '{"a": 1}').replace('"P"', "[]"), "line 2: the speaker must be"),
        (f"[\n{GOOD},\n{GOOD}", "ends before its closing"),
        ("患者：胸闷\n护士：量血压\n", "line 2: unknown speaker '护士'"),
        ("患者：胸闷\n李明：量血压\n", "line 2: unknown speaker '李明'"),
        ("P: 胸闷\nN: 量血压\n", "line 2: unknown speaker 'N'"),
        (GOOD.replace('"胸闷"', '{"a": 1}'), "line 1: the text must be"),
        ("[00:01.2] ?：胸闷\n", "line 1: a message has no speaker"),
        ("id,role,text\n1,P,胸闷,心慌\n", "line 2: 4 cells under 3 headers"),
        ('id,role,text\n1,P,好\n1,P,"胸闷\n1,D,好\n', "line 3: a cell starts with a double quote"),
        ("id,role,text\n1,P,a\n1,D,b\n,P,c\n", "line 4: a message has no dialogue id"),
        ("id,role,text\n1,P,a\n1,D,b\nN/A,P,c\nN/A,P,d\n", "line 4: a message has no dialogue id"),
        ("id,role,text\n1.23457E+17,P,a\n", "rounded an id"),
        ("id,role,text\n1,P,a\n2,D,b\n3,P,c\n4,D,d\n", "number the messages"),
        ("批次,role,text\n1,P,a\n2,P,b\n", "no column is known to hold the dialogue's id"),
        ("id,role,text,time\n1,P,a,昨天\n", "line 2: '昨天' is neither a number nor a time"),
        ("id,role,text,time\n1,P,a,23:59\n1,D,b,00:01\n", "line 3: 00:01 has no date"),
        ("id,role,text,time\n1,P,a,05/05/2024\n1,D,b,01/02/2024\n1,P,c,02/01/2024\n", "has the day first"),
        ('[[{"utterances": ["患者:胸闷"], "label": []}]]', "import_mie"),
        ("一些笔记", "neither JSON"),
        ("", "no message"),
        (b"PAR1cut", "not a whole Parquet file"),
        (b"PK\x03\x04cut", "not an Excel workbook"),
        (gzip.compress(GOOD.encode())[:-9], "gzip file is damaged"),
    ],
)
def test_the_cause_is_named(content, message, save, read):
    with pytest.raises(MiedsError, match=message):
        read(save(content))


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: GOOD.replace("胸闷", "闷" * 50_001), "over the limit of 50,000"),
        (lambda: "[" * 100_000 + "]" * 100_000, "levels deep"),
        (lambda: GOOD + '{"id": "b", "messages": ' + "[" * 100_000 + "\n", "line 2: nested"),
        (lambda: gzip.compress(GOOD.encode() * 2 + b"\n" * (40 << 20)), "unpacks to over 200 times"),
        (lambda: "患者：好\n" + "a" * 19_000_000, "line 2: longer than"),
    ],
    ids=["message", "nesting", "nesting in a line", "unpacked size", "line"],
)
def test_limits(make, message, save, read):
    with pytest.raises(MiedsError, match=message):
        read(save(make()))


def test_options_explain_speakers_and_columns(cli, save, read):
    path = save("批次|谁|说\n1|甲|胸闷\n1|护士|请稍等\n1|乙|多久\n")
    assert "--speaker-column" in cli("segment", path, fails=True).stderr
    columns = ["--id-column", "批次", "--speaker-column", "谁", "--text-column", "说"]
    assert "--speaker 甲=patient" in cli("segment", path, *columns, fails=True).stderr
    speakers = ["--speaker", "甲=patient", "--speaker", "乙=医生", "--speaker", "护士=drop"]
    result = json.loads(cli("segment", path, *columns, *speakers, "--json").stdout)
    assert (result["windows"], result["dropped"]) == (2, {"speaker set to drop": 1})
    assert list(read(save("患者：问过了\n护士：没事"), speakers={"护士": "text"}).values()) == [
        ["p:问过了\n护士：没事"]
    ]
    one = save("id,role,text,time\n1,P,a,昨天\n2,D,b,刚才\n")
    assert list(read(one, columns={"id": "none", "order": "none"}).values()) == [["p:a", "d:b"]]


def test_a_named_column_must_exist(save, read):
    with pytest.raises(MiedsError, match="批次"):
        read(save("id,role,text\n1,P,a\n"), columns={"id": "批次"})


def test_broken_records_are_saved_aside(cli, save, tmp_path):
    path = save(
        GOOD + "{cut\n" + GOOD.replace('"a"', '"b"').replace("P", "护士") + GOOD.replace('"a"', "null")
    )
    cli("segment", path, fails=True)
    assert [file.name for file in tmp_path.iterdir()] == ["raw.txt"]
    result = json.loads(cli("segment", path, "--skip-broken", "--json").stdout)
    assert (result["dialogues"], result["skipped"]) == (2, 2)
    saved = list(map(json.loads, (tmp_path / result["skipped_file"]).read_text("utf-8").splitlines()))
    assert [(each["line"], each["record"]) for each in saved] == [
        (2, "{cut"),
        (3, {"id": "b", "messages": [{"speaker": "护士", "text": "胸闷"}]}),
    ]


@pytest.mark.parametrize(
    "broken",
    [
        '{"messages": [{"speaker": "P", "text": "周雨桐13912345670" "a"}]}',
        '{"messages": "周雨桐13912345670"}',
        '{"周雨桐": "好", "13912345670": "好"}',
        '{"messages": [{"speaker": "P", "text": "好", "time": "周雨桐13912345670说"}]}',
    ],
)
def test_errors_and_the_skipped_file_keep_details_private(broken, cli, save, tmp_path):
    path = save(GOOD + broken + "\n")
    assert not re.search("雨桐|2345", cli("segment", path, fails=True).output)
    assert not re.search("雨桐|2345", cli("segment", path, "--skip-broken").output)
    assert os.name == "nt" or (tmp_path / "windows.skipped.jsonl").stat().st_mode & 0o777 == 0o600


def test_a_damaged_byte_far_into_a_file_is_placed(save, read):
    with pytest.raises(MiedsError, match="line 5001: damaged, or in another encoding"):
        read(save(GOOD.encode() * 5000 + GOOD.encode("gbk")))


def test_a_failed_run_leaves_the_earlier_output(cli, save, tmp_path):
    cli("segment", save(GOOD))
    earlier = (tmp_path / "windows.parquet").read_bytes()
    cli("segment", save(GOOD + "{cut\n"), fails=True)
    assert (tmp_path / "windows.parquet").read_bytes() == earlier
    assert "already cut" in cli("segment", "windows.parquet", "-o", "again.parquet", fails=True).stderr


def test_half_an_emoji_does_not_stop_a_run(save, read):
    assert read(save(GOOD + GOOD.replace('"a"', '"b"').replace("闷", r"闷\ude00")))["b"] == ["p:胸闷\ufffd"]
