from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import Label, Utterance, Window, rebuild_dialogue
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_table, stream_table, write_table
from mieds.schemas.table import Kind, Table

label_sets = st.none() | st.lists(st.sampled_from(cardiology().labels), max_size=3, unique=True).map(tuple)


@given(st.lists(st.tuples(st.text(max_size=8), label_sets), max_size=6))
def test_windows_survive_a_file(tmp_path_factory, rows):
    windows = [
        Window("007", i, ("", "doctor"), ("", text), labels, i) for i, (text, labels) in enumerate(rows)
    ]
    path = tmp_path_factory.mktemp("tables") / "表.parquet"
    write_table(Table.from_windows(Kind.LABELLED, windows, cardiology(), {"segment": {"size": 2}}), path)
    table = read_table(path)
    assert (table.windows, table.ontology, table.options) == (windows, cardiology(), {"segment": {"size": 2}})


@given(st.integers(1, 12), st.integers(1, 5), st.integers(1, 5))
def test_a_dialogue_is_rebuilt_from_its_windows(length, size, step):
    step = min(step, size)
    said = [Utterance("patient", str(n)) for n in range(length)]
    ends = sorted({*range(step - 1, length, step), length - 1})
    padded = [Utterance("", "")] * (size - 1) + said
    windows = [Window("d", i, *zip(*padded[end : end + size], strict=True)) for i, end in enumerate(ends)]
    dialogue, newest = rebuild_dialogue(windows)
    assert (list(dialogue.utterances), newest) == (said, ends)


def test_streaming_never_cuts_a_dialogue(sample, tmp_path):
    write_table(sample, tmp_path / "t.parquet")
    parts = list(stream_table(tmp_path / "t.parquet", rows=5))
    assert [window for part in parts for window in part.windows] == sample.windows
    assert sum(len(part.dialogues()) for part in parts) == len(sample.dialogues())


def test_a_table_saved_again_by_pandas_still_opens(sample, tmp_path):
    write_table(sample, tmp_path / "t.parquet")
    pd.read_parquet(tmp_path / "t.parquet").to_parquet(tmp_path / "again.parquet")
    assert read_table(tmp_path / "again.parquet", Kind.LABELLED).windows == sample.windows


def test_bad_tables_are_refused_with_the_cause(sample, tmp_path, monkeypatch):
    path = tmp_path / "t.parquet"

    def refused(table, message, *kinds):
        write_table(table, path)
        with pytest.raises(MiedsError, match=message):
            read_table(path, *kinds)

    refused(sample, "kind 'labelled', where 'annotations' is needed", Kind.ANNOTATIONS)
    refused(sample.take([0, 0]), "stand twice")
    stranger = sample.windows[0]._replace(labels=(Label("症状", "脱发", "阳性"),))
    refused(Table.from_windows(Kind.LABELLED, [stranger], cardiology()), r"unknown item 脱发 in 症状 \(1\)")
    with monkeypatch.context() as patch:
        patch.setattr("mieds.schemas.table.FORMAT_VERSION", 3)
        write_table(sample, path)
    with pytest.raises(MiedsError, match="format version 3"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(MiedsError, match="not a whole Parquet file"):
        read_table(path)


def test_a_table_replaces_only_its_own_kind(sample, tmp_path):
    windows = Table.from_windows(Kind.WINDOWS, sample.windows[:1], cardiology())
    write_table(sample, tmp_path / "t.parquet")
    write_table(replace(sample, options={"new": {}}), tmp_path / "t.parquet")
    (tmp_path / "raw.parquet").write_text("mine", encoding="utf-8")
    for name in "t.parquet", "raw.parquet":
        with pytest.raises(MiedsError, match="would be lost"):
            write_table(windows, tmp_path / name)
    assert read_table(tmp_path / "t.parquet").options == {"new": {}}
