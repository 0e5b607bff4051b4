"""Files that earlier releases wrote, from the fictional sample. Never regenerate them."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from mieds.baseline import load_model
from mieds.notes import write_notes
from mieds.schemas import Kind, read_table, write_table

STORED = Path(__file__).with_name("stored") / "format-1"


@pytest.mark.parametrize(
    ("kind", "rows", "labels"),
    [("windows", 17, 0), ("annotations", 37, 146), ("labelled", 17, 67), ("predictions", 17, 70)],
)
def test_a_table_opens_whole(kind, rows, labels):
    table = read_table(STORED / f"{kind}.parquet", Kind(kind))
    assert (len(table), table.label_counts().total(), len(table.ontology.items)) == (rows, labels, 71)
    stored = pq.read_table(STORED / f"{kind}.parquet")
    assert table.rows.select(stored.column_names).to_pydict() == stored.to_pydict()


@pytest.mark.parametrize("name", ["quick", "bert", "mie-multi"])
def test_a_model_scores_much_as_it_did(name):
    scores = load_model(STORED / name).score(read_table(STORED / "windows.parquet").windows)
    expected = json.loads((STORED / "highest-probabilities.json").read_bytes())[name]
    # quick and bert read through today's reader; bfloat16 is used on some processors and not on others.
    assert scores.probabilities.max(axis=1) == pytest.approx(
        expected, abs=0.03 if name == "mie-multi" else 0.2
    )


def test_a_format_1_table_gains_positions_and_is_saved_as_format_2(tmp_path):
    table = read_table(STORED / "labelled.parquet")
    assert table.column("position") == table.column("window_index")
    assert table.rows["mentions"].null_count == len(table)
    write_table(table, tmp_path / "again.parquet")
    assert read_table(tmp_path / "again.parquet").windows == table.windows


def test_a_note_writer_writes_as_it_did(tmp_path):
    (tmp_path / "talk.txt").write_text("患者：宝宝咳嗽五天了", encoding="utf-8")
    write_notes(STORED / "note-model", tmp_path / "talk.txt", tmp_path / "notes.jsonl")
    assert json.loads((tmp_path / "notes.jsonl").read_bytes())["note"]["来由"] == "咳嗽五天。"
