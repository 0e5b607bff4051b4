"""Files that earlier releases wrote, from the fictional sample. Never regenerate them."""

import json
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from mieds.baseline import load_model
from mieds.core.trees import Tree, Trees
from mieds.notes import write_notes
from mieds.notes.faithful import writer
from mieds.schemas import Kind, read_table, write_table
from mieds.schemas.dialogue import PATIENT, Dialogue, Utterance

STORED = Path(__file__).with_name("stored") / "format-1"
SECOND, THIRD = STORED.with_name("format-2"), STORED.with_name("format-3")


@pytest.mark.parametrize(
    ("folder", "kind", "rows", "labels"),
    [
        (STORED, "windows", 17, 0),
        (STORED, "annotations", 37, 146),
        (STORED, "labelled", 17, 67),
        (STORED, "predictions", 17, 70),
        (SECOND, "windows", 26, 0),
        (SECOND, "annotations", 34, 116),
        (SECOND, "labelled", 26, 91),
        (SECOND, "predictions", 26, 92),
    ],
)
def test_a_table_opens_whole(folder, kind, rows, labels):
    table = read_table(folder / f"{kind}.parquet", Kind(kind))
    assert (len(table), table.label_counts().total(), len(table.ontology.items)) == (rows, labels, 71)
    stored = pq.read_table(folder / f"{kind}.parquet")
    assert table.rows.select(stored.column_names).to_pydict() == stored.to_pydict()


@pytest.mark.parametrize(
    ("folder", "name"),
    [(STORED, "quick"), (STORED, "bert"), (STORED, "mie-multi"), (SECOND, "quick"), (SECOND, "mie-multi")],
)
def test_a_model_scores_much_as_it_did(folder, name):
    scores = load_model(folder / name).score(read_table(folder / "windows.parquet").windows)
    expected = json.loads((folder / "highest-probabilities.json").read_bytes())[name]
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


@pytest.mark.parametrize("folder", [STORED, SECOND, THIRD])
def test_a_note_writer_writes_as_it_did(folder, tmp_path):
    (tmp_path / "talk.txt").write_text("患者：宝宝咳嗽五天了", encoding="utf-8")
    write_notes(folder / "note-model", tmp_path / "talk.txt", tmp_path / "notes.jsonl")
    assert json.loads((tmp_path / "notes.jsonl").read_bytes())["note"]["来由"] == "咳嗽五天。"


@pytest.mark.parametrize("folder", [STORED, SECOND])
def test_an_earlier_note_writers_trees_still_choose_what_it_says(folder):
    stored = writer.load(folder / "note-model")
    talk = [Dialogue("a", (Utterance(PATIENT, "宝宝咳嗽五天了"),))]
    against = replace(stored, trees=Trees([*stored.trees.trees, Tree([], [], [], [], [-9.0])]))
    assert len(stored.trees.trees) > 50
    assert stored.write(talk)[0].note != against.write(talk)[0].note
