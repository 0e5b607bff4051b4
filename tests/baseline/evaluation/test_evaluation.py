import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from mieds.baseline.calibration import calibration_error, fit_calibration
from mieds.baseline.evaluation.evaluate import evaluate
from mieds.baseline.evaluation.metrics import Answers, level_scores
from mieds.baseline.evaluation.report import confusion
from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import Label, Window
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_split, write_table
from mieds.schemas.table import Kind, Table

HAS, LACKS, ASKED = (Label("症状", "心慌", status) for status in ("阳性", "阴性", "未知"))
DIZZY = Label("症状", "头晕", "阳性")


def save(path, label_sets, kind=Kind.LABELLED, text="心慌"):
    windows = [Window("d", i, ("patient",), (text,), labels) for i, labels in enumerate(label_sets)]
    write_table(Table.from_windows(kind, windows, cardiology()), path)
    return path


def test_scores_small_enough_to_check_by_eye(cli, tmp_path):
    gold = save(tmp_path / "gold.parquet", [(), (ASKED,), (HAS, DIZZY), (HAS,), None])
    said = save(tmp_path / "said.parquet", [(), (), (HAS,), (LACKS,), (DIZZY,)], Kind.PREDICTIONS)
    result = json.loads(cli("evaluate", said, gold, "--json").stdout)
    full = result["window"]["full"]
    assert (full["precision"], full["recall"]) == (2 / 4, 1.5 / 4)
    assert full["f1"] == pytest.approx((1 + 0 + 2 / 3 + 0) / 4)
    assert result["window"]["item"]["f1"] == pytest.approx((1 + 0 + 2 / 3 + 1) / 4)
    assert result["window"]["category"]["f1"] == 3 / 4
    # Merged, the gold is {HAS, DIZZY} and the prediction {LACKS}.
    assert result["dialogue"]["full"]["f1"] == 0
    assert result["dialogue"]["item"]["f1"] == pytest.approx(2 / 3)
    assert (result["unlabelled_windows"], full["ci"]) == (1, None)
    assert {
        "name": "症状/头晕",
        "gold": 1,
        "predicted": 0,
        "precision": None,
        "recall": 0,
        "f1": 0,
    } in result["per_item"]


@given(st.integers(0, 2**32 - 1))
def test_figures_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    gold = random.random((12, len(cardiology().labels))) < 0.02
    predicted = (gold & (random.random(gold.shape) < 0.7)) | (random.random(gold.shape) < 0.01)
    gold[:, 0] = predicted[:, 1] = True
    score = level_scores(Answers(gold, predicted, np.arange(12) // 3), cardiology(), 50, 0)["full"]
    occurring = np.flatnonzero((gold | predicted).any(axis=0))
    for ours, average in (score, "samples"), (score.micro, "micro"), (score.macro, "macro"):
        theirs = precision_recall_fscore_support(
            gold, predicted, labels=occurring, average=average, zero_division=0
        )
        assert (ours.precision, ours.recall, ours.f1) == pytest.approx(theirs[:3])
    assert score.ci[0] <= score.f1 <= score.ci[1]


def test_predictions_must_cover_the_gold_and_hold_its_text(tmp_path):
    gold = save(tmp_path / "gold.parquet", [(HAS,), (HAS,)])
    with pytest.raises(MiedsError, match="no prediction for 1 of the 2"):
        evaluate(save(tmp_path / "short.parquet", [(HAS,), None]), gold)
    with pytest.raises(MiedsError, match="other text"):
        evaluate(save(tmp_path / "other.parquet", [(HAS,), (HAS,)], text="头晕"), gold)


def test_a_model_and_its_predictions_score_the_same(cli, project):
    cli("predict", project / "model", project / "splits/test.parquet")
    from_file, from_model = (
        evaluate(x, project / "splits") for x in ("predictions.parquet", project / "model")
    )
    # Only a model can be given the gold spans.
    assert from_file == replace(from_model, mention=from_file.mention, signature=from_file.signature)


def test_training_dialogues_are_no_test_under_any_id(cli, project, sample):
    renamed = [window._replace(dialogue_id="x" + window.dialogue_id) for window in sample.windows]
    write_table(Table.from_windows(Kind.LABELLED, renamed, cardiology()), "all.parquet")
    trained = len(read_split(project / "splits", "train").dialogues())
    cli("predict", project / "model", "all.parquet")
    for source in project / "model", "predictions.parquet":
        assert f"trained on {trained} of its 40" in cli("evaluate", source, "all.parquet", fails=True).stderr
        assert evaluate(source, "all.parquet", seen="skip").dialogues == 40 - trained
        assert "includes-training-data" in evaluate(source, "all.parquet", seen="include").signature
    assert "dev split" in cli("evaluate", project / "model", project / "splits/dev.parquet").stderr


def test_a_stray_training_dialogue_is_left_out_and_counted(sample, tmp_path):
    flags = [window.dialogue_id == "fictional-01" for window in sample.windows]
    write_table(
        Table.from_windows(Kind.PREDICTIONS, sample.windows, cardiology(), trained_on=flags), tmp_path / "p"
    )
    write_table(sample, tmp_path / "gold")
    result = evaluate(tmp_path / "p", tmp_path / "gold")
    assert (result.dialogues, result.training_dialogues_left_out) == (39, 1)


def test_the_paired_test_tells_a_real_gap_from_none(project):
    gold = project / "labelled.parquet"
    better = evaluate(gold, gold, against="lexicon").comparison.window
    assert better.p_value < 0.01 and 0 < better.ci[0] < better.difference < better.ci[1]
    same = evaluate("lexicon", gold, against="lexicon").comparison.window
    assert (same.difference, same.p_value) == (0, 1)


def test_a_model_with_another_ontology_is_refused(cli, project, sample):
    symptoms = cardiology().categories[0]
    other = replace(cardiology(), name="other", categories=(replace(symptoms, name="体征"),))
    empty = pa.array([[]] * len(sample), sample.rows["labels"].type)
    write_table(
        replace(sample, ontology=other, rows=sample.rows.set_column(4, "labels", empty)), "other.parquet"
    )
    for command in "evaluate", "predict":
        assert (
            "other, is not the model's" in cli(command, project / "model", "other.parquet", fails=True).stderr
        )


def test_calibration_mends_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(size=(4000, 1))
    right = random.random(logits.shape) < 1 / (1 + np.exp(-logits))
    stated = (1 / (1 + np.exp(-3 * logits))).astype(np.float32)
    mended = fit_calibration(stated, stated > 0.5, right).apply(stated)
    assert (
        calibration_error(mended[:, 0], right[:, 0])
        < 0.04
        < 0.1
        < calibration_error(stated[:, 0], right[:, 0])
    )


def test_confusion_rows_add_up_to_the_gold_counts():
    table = confusion([({"a", "b"}, {"a", "c", "d"}), ({"b"}, set()), (set(), {"a"}), (set(), set())])
    assert table.counts == {
        ("a", "a"): 1,
        ("b", "c"): 0.5,
        ("b", "d"): 0.5,
        ("b", "(none)"): 1,
        ("(none)", "a"): 1,
    }


def test_pages_show_text_as_text(cli, tmp_path, browser):
    text = "我心慌<script>alert(1)</script>{{ 1+1 }}"
    gold = save(tmp_path / "gold.parquet", [(DIZZY,)], text=text)
    cli("evaluate", "lexicon", gold, "--report", "errors.html")
    cli("explain", "lexicon", gold)
    with browser.new_page() as page:
        for name in "errors.html", "explanation.html":
            page.goto((tmp_path / name).as_uri())
            assert text in page.inner_text(".turn")
            assert page.locator("script").count() == 0
