import json
import shutil
from pathlib import Path

import pytest

from mieds.baseline import prediction
from mieds.baseline.evaluation.crossval import fold_rows, out_of_fold
from mieds.baseline.model import load_model
from mieds.core.errors import MiedsError
from mieds.schemas.parquet import read_table
from mieds.schemas.table import Kind, Table


def test_raw_text_is_masked_and_gives_a_record_with_evidence(cli):
    Path("talk.txt").write_text("患者：电话13800138000\n医生：哪里不舒服？\n患者：我胸闷\n", encoding="gbk")
    cli("predict", "lexicon", "talk.txt", "--records", "records.jsonl")
    table = read_table("predictions.parquet", Kind.PREDICTIONS)
    assert "13800138000" not in str(table.windows)
    assert table.column("evidence") == [[], [], [4]]
    (finding,) = json.loads(Path("records.jsonl").read_bytes())["findings"]
    assert (finding["item"], finding["status"], finding["utterance"], finding["text"]) == (
        "胸闷",
        "阳性",
        2,
        "我胸闷",
    )


def test_raw_text_takes_the_options_of_segment(cli):
    Path("talk.jsonl").write_text('{"id": 1, "messages": [{"speaker": "护士", "text": "量血压"}]}', "utf-8")
    assert "--speaker" in cli("predict", "lexicon", "talk.jsonl", fails=True).stderr
    cli("predict", "lexicon", "talk.jsonl", "--speaker", "护士=doctor")
    assert read_table("predictions.parquet").windows[0].labels[0].item == "测血压"


def test_raw_text_is_read_as_the_folder_was_segmented(cli):
    Path("talk.jsonl").write_text('{"id": 1, "messages": [{"speaker": "护士", "text": "量血压"}]}', "utf-8")
    cli("segment", "talk.jsonl", "--speaker", "护士=doctor")
    cli("predict", "lexicon", "talk.jsonl")
    assert read_table("predictions.parquet").windows[0].speakers[-1] == "doctor"


def test_predictions_do_not_depend_on_batches_or_row_order(project, sample, monkeypatch):
    model = load_model(project / "model")
    whole = prediction.predict_table(model, sample).windows
    monkeypatch.setattr("mieds.baseline.model.windows_at_once", lambda _: 10)
    assert prediction.predict_table(model, sample.take(reversed(range(len(sample))))).windows == whole[::-1]
    for name in "_JOB_WINDOWS", "_PARALLEL_WINDOWS":
        monkeypatch.setattr(f"mieds.baseline.model.{name}", len(sample) // 2)
    assert prediction.predict_table(model, sample).windows == whole


def test_training_reads_no_test_split_and_shows_the_floor(cli, project):
    shutil.copytree(project / "splits", "splits")
    Path("splits/test.parquet").unlink()
    assert "lexicon" in cli("train-baseline", "--model", "quick").stdout
    assert sorted(path.name for path in Path().iterdir()) == ["model", "splits"]
    assert {path.suffix for path in Path("model").iterdir()} <= {".json", ".safetensors"}
    assert load_model("model").version == load_model(project / "model").version


def test_a_damaged_or_newer_model_is_refused(project, tmp_path):
    folder = shutil.copytree(project / "model", tmp_path / "model")
    manifest = json.loads((folder / "model.json").read_bytes())
    (folder / next(iter(manifest["files"]))).write_bytes(b"{")
    with pytest.raises(MiedsError, match="missing or damaged"):
        load_model(folder)
    (folder / "model.json").write_text(json.dumps(manifest | {"version": 99}), encoding="utf-8")
    with pytest.raises(MiedsError, match="format version 99"):
        load_model(folder)


def test_folds_hold_out_each_dialogue_once_and_with_its_repeats(sample):
    copies = [w._replace(dialogue_id=w.dialogue_id + "-copy") for w in sample.windows[:80]]
    table = Table.from_windows(Kind.LABELLED, sample.windows + copies, sample.ontology)
    folds, ids = fold_rows(table, 4, seed=1), [i.removesuffix("-copy") for i in table.column("dialogue_id")]
    assert sorted(row for fold in folds for row in fold.held_out) == list(range(len(table)))
    for train, held_out in folds:
        assert not {ids[row] for family in train for row in family} & {ids[row] for row in held_out}


def test_out_of_fold_scores_line_up_with_the_rows(sample):
    assert (out_of_fold("lexicon", sample).chosen == load_model("lexicon").score(sample.windows).chosen).all()


def test_cross_validation_and_the_learning_curve(cli, project):
    result = json.loads(cli("cross-validate", project / "labelled.parquet", "--folds", 2, "--json").stdout)
    assert result["dialogues"] == 40 and 0.5 < result["window"]["full"]["f1"] < 1
    curve = json.loads(cli("learning-curve", project / "labelled.parquet", "--repeats", 1, "--json").stdout)
    assert [point["dialogues"] for point in curve["points"]] == [4, 8, 16, 32]
    assert Path("learning-curve.html").read_text(encoding="utf-8").count("<circle") == 8
