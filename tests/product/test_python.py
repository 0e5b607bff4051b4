"""The functions in memory: tables and DataFrames in, objects out, and no file written."""

import ast
import re
from pathlib import Path

import pandas
import pytest

from mieds import MiedsError
from mieds.annotate import adjudicate, measure_agreement
from mieds.baseline import (
    cross_validate,
    evaluate,
    explain,
    load_model,
    predict,
    select_dialogues,
    train_baseline,
)
from mieds.core.errors import in_python_terms
from mieds.dataset import audit, build_splits, segment
from mieds.notes import write_notes
from mieds.schemas import Kind, Table, Window, read_table

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def quick(sample):
    return train_baseline(sample, model="quick")


@pytest.mark.parametrize("name", ["lexicon", "quick"])
def test_a_model_reads_a_sentence_or_a_dialogue(name, quick):
    model = load_model(quick if name == "quick" else name)
    (finding,) = model("我最近总是胸闷").findings
    assert (finding.category, finding.item, finding.status, finding.start) == ("症状", "胸闷", "阳性", 5)
    for doctor, patient in ("医生", "患者"), ("doctor", "patient"), ("王医生", "家属"):
        result = model(
            [(doctor, "您好"), (doctor, "有胸痛吗"), (patient, "没有"), (patient, "电话13800138000")]
        )
        (mention,) = result.mentions
        assert (result.dialogue.quote(mention), mention.status, mention.answer) == ("胸痛", "阴性", 1)
        assert result.dialogue.utterances[1].text == "没有。电话[电话]"
    assert model([]).findings == ()


def test_an_unknown_speaker_is_refused_and_flips_nothing(sample):
    with pytest.raises(MiedsError, match="护士"):
        load_model("lexicon")([("护士", "有胸痛吗")])
    with pytest.raises(MiedsError, match="医生"):
        Table.from_windows(Kind.WINDOWS, [Window("a", 0, ("医生",), ("胸痛吗",))], sample.ontology)


@pytest.mark.parametrize("as_given", [lambda table: table, Table.to_pandas], ids=["table", "frame"])
def test_a_round_in_memory(sample, as_given):
    table = as_given(sample)
    splits = build_splits(table)
    model = train_baseline(splits, model="quick")
    scores = evaluate(model, as_given(splits["test"]), against="lexicon")
    assert scores.window["full"].f1 == evaluate(predict(model, splits), splits).window["full"].f1 > 0.6
    assert len(scores.to_pandas()) == 6
    assert predict(model, table).to_pandas()["mentions"].notna().all()
    assert len(write_notes(model, table).to_pandas()) == audit(table).dialogues == 40
    assert len(explain(model, table, limit=2)) == 2
    assert cross_validate(table, "lexicon").windows == len(sample)


def test_messages_in_a_frame_are_segmented_and_selected_from():
    rows = [
        (n, speaker, f"{text}{n}") for n in range(3) for speaker, text in (("患者", "胸闷"), ("医生", "多久"))
    ]
    windows = segment(pandas.DataFrame(rows, columns=["id", "speaker", "text"]))
    assert len(windows.table) == 6
    assert len(select_dialogues(windows, count=2).table.dialogues()) == 2


def test_annotations_are_compared_and_settled(sample):
    windows = sample.windows[:30]
    annotations = Table.from_windows(
        Kind.ANNOTATIONS, windows * 2, sample.ontology, annotator=["a"] * 30 + ["b"] * 30
    ).to_pandas()
    assert measure_agreement(annotations).to_pandas().query("scope == 'overall'")["kappa"].eq(1).all()
    assert [set(w.labels) for w in read_table(adjudicate(annotations)).windows] == [
        set(w.labels) for w in windows
    ]
    plain = pandas.DataFrame({"unit": [1, 1, 2, 2], "annotator": list("abab"), "label": list("xxyy")})
    assert measure_agreement(plain).overall.levels["exact"].kappa == 1


def test_library_errors_name_parameters_and_not_flags(sample):
    with pytest.raises(MiedsError, match="`sizes` asks for 300"):
        build_splits(sample, sizes=[100, 100, 100])
    messages = [
        node.value
        for folder in ("annotate", "baseline", "core", "dataset", "notes", "schemas")
        for path in (ROOT / folder).rglob("*.py")
        for raised in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(raised, ast.Raise) and path.name != "commands.py"
        for node in ast.walk(raised)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert [text for text in map(in_python_terms, messages) if re.search(r"--[a-z]", text)] == []
