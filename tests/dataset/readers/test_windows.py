import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.dataset.turns import Turns, join_messages
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_table
from mieds.schemas.table import Table


def turns(*dialogues):
    flat = [(i, *message) for i, messages in enumerate(dialogues) for message in messages]
    dialogue, by_doctor, texts = zip(*flat, strict=True)
    return Turns(
        list(map(str, range(len(dialogues)))), np.array(dialogue), np.array(by_doctor), pa.array(texts)
    )


def test_the_plainest_input(cli, save, record):
    result = cli("segment", save([record(7, "p:胸闷", "p:三天了", "d:", "p:=1+1")]), "--size", 2)
    assert "Joined 1 message" in result.stderr
    frame = pd.read_parquet("windows.parquet")
    assert list(map(list, frame.utterances)) == [["", "胸闷。三天了"], ["胸闷。三天了", ""], ["", "=1+1"]]
    assert list(map(list, frame.speakers)) == [["", "patient"], ["patient", "doctor"], ["doctor", "patient"]]
    assert (list(frame.dialogue_id), list(frame.window_index)) == (["7"] * 3, [0, 1, 2])
    assert frame.labels.isna().all()
    assert read_table("windows.parquet").options["segment"]["size"] == 2


@pytest.mark.parametrize(
    "messages, joined",
    [
        (["胸闷", "三天"], "胸闷。三天"),
        (["胸闷！", "三天"], "胸闷！三天"),
        (["真的", "？"], "真的？"),
        (["体温38", "5天了"], "体温38 5天了"),
        (["体温38.", "5天了"], "体温38. 5天了"),
        (["３８", "５"], "３８ ５"),
        (["Hello.", "Any pain?"], "Hello. Any pain?"),
        (["120", "", "80"], "120 80"),
        (["", ""], ""),
    ],
)
def test_joining(messages, joined):
    assert join_messages(turns([(False, text) for text in messages]))[0].texts.to_pylist() == [joined]


MESSAGES = st.lists(st.tuples(st.booleans(), st.text("胸闷1a.？", max_size=3)), min_size=1, max_size=8)


@given(st.lists(MESSAGES, min_size=1, max_size=4))
def test_joining_loses_no_character_and_no_change_of_speaker(dialogues):
    for messages, dialogue in zip(dialogues, join_messages(turns(*dialogues))[0].dialogues(), strict=True):
        said = [(s == "doctor", c) for s, text in dialogue.utterances for c in text if c not in " 。"]
        assert said == [(by_doctor, c) for by_doctor, text in messages for c in text]
        assert len(dialogue.utterances) == 1 + np.diff([by_doctor for by_doctor, _ in messages]).sum()


@given(st.lists(st.integers(1, 14), min_size=1, max_size=4), st.integers(1, 6), st.integers(1, 6))
def test_windows_match_slicing_and_leave_nothing_out(lengths, size, step):
    step = min(step, size)
    utterances = turns(*([(bool(i % 2), f"{d}-{i}") for i in range(n)] for d, n in enumerate(lengths)))
    table = Table.from_dialogues(list(utterances.dialogues()), cardiology(), size, step)
    expected = []
    for d, length in enumerate(lengths):
        padded = [""] * size + [f"{d}-{i}" for i in range(length)]
        for index, end in enumerate([*range(step, length, step), length]):
            expected.append((str(d), index, tuple(padded[end : end + size])))
    assert [(*window.key, window.utterances) for window in table.windows] == expected
    assert table.dialogues() == list(utterances.dialogues())


def test_a_step_above_the_size_is_refused(cli, save, record):
    assert "--step 6" in cli("segment", save([record(1, "p:胸闷")]), "--step", 6, fails=True).stderr


def test_a_preview_shows_changes_and_writes_nothing(cli, save, record, tmp_path):
    path = save([record("a", "p:[图片]", "p:胸闷", "p:电话13800138000请回电")])
    result = cli("segment", path, "--preview")
    assert "- [图片]" in result.stdout
    assert "+ 胸闷。电话[电话]请回电" in result.stdout
    assert list(tmp_path.iterdir()) == [path]
    assert "13800138000" not in cli("segment", path, "--json").output


def test_chunyu_rebuilt_as_messages_gives_the_published_windows(cli, save, chunyu):
    path = save([{"id": d.id, "messages": [u._asdict() for u in d.utterances]} for d in chunyu.dialogues()])
    cli("segment", path, "--no-clean", "--no-mask")
    ours = read_table("windows.parquet").windows
    assert [window[:3] for window in ours] == [window[:3] for window in chunyu.windows]
    # The published windows disagree on one utterance, by one character.
    assert sum(a.utterances != b.utterances for a, b in zip(ours, chunyu.windows, strict=True)) <= 4


@pytest.mark.parametrize(
    "name, dialogues, messages",
    [
        ("raw/chunyu-het.dialog", 18, 329),
        ("raw/chunyu-mdcfnpc.jsonl", 400, 11_937),
        ("raw/chunyu-remedi.json", 1, 64),
        ("raw/haodf-meddialog.txt", 500, 10_079),
        ("notes/imcs-dev.jsonl", 524, None),
        ("notes/mts-train.csv", 1_201, None),
    ],
)
def test_the_real_files_need_no_flags(name, dialogues, messages, cli, shared):
    result = json.loads(cli("segment", shared / "data" / name, "--json").stdout)
    assert result["dialogues"] == dialogues
    assert messages in (None, result["messages_read"])
    assert result["messages_read"] == result["windows"] + result["joined"] + sum(result["dropped"].values())
    text = "\n".join(window.utterances[-1] for window in read_table("windows.parquet").windows)
    for leftover in ("无法显示", "[自动回复]", "SUM1", "Dialogue\n", "haodf.com", "Doctor:", "\t0"):
        assert leftover not in text
