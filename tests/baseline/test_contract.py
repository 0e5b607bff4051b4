"""What `lexicon`, `quick` and `bert` all promise."""

from dataclasses import replace

import numpy as np
import pytest

from mieds.baseline.extractor import TrainingJob, extractor_module
from mieds.schemas.dialogue import Dialogue, Label, Mention, Utterance
from mieds.schemas.ontology import Category, Item, Ontology
from mieds.schemas.scores import to_label_sets


@pytest.fixture(scope="module", params=["lexicon", "quick", "bert"])
def job(request, sample, halves):
    encoder = str(request.getfixturevalue("encoder")) if request.param == "bert" else None
    return TrainingJob(request.param, sample.ontology, halves[0], epochs=1, encoder=encoder)


@pytest.fixture(scope="module")
def model(job):
    return train(job)


def train(job, **changes):
    return extractor_module(job.name).train(replace(job, **changes))


def assert_same(scores, others, rows=slice(None), tolerance=1e-6):
    np.testing.assert_allclose(scores.probabilities[rows], others.probabilities, atol=tolerance)
    np.testing.assert_array_equal(scores.chosen[rows], others.chosen)


def test_a_window_depends_on_no_label_later_window_or_other_dialogue(model, halves):
    windows = halves[1]
    whole = model.score(windows)
    for row in range(0, len(windows), 3):
        earlier = [w._replace(labels=None) for w in windows[: row + 1] if w[0] == windows[row].dialogue_id]
        # bfloat16 rounds differently in batches of other shapes.
        assert_same(whole, model.score(earlier), slice(row + 1 - len(earlier), row + 1), tolerance=2e-3)


def test_a_saved_model_and_a_second_training_give_the_same_scores(job, model, halves, tmp_path):
    model.save(tmp_path)
    assert {path.suffix for path in tmp_path.rglob("*.*")} <= {".json", ".safetensors", ".txt"}
    for other in extractor_module(job.name).load(tmp_path, job.ontology), train(job):
        assert_same(model.score(halves[1]), other.score(halves[1]))


def test_evidence_and_highlights_point_at_the_mention(model, cut):
    windows = cut("D:你好", "P:我最近总是胸闷", "D:多大了", "P:四十", "D:好", "P:谢谢")
    label = Label("症状", "胸闷", "阳性")
    scores, column = model.score(windows), model.ontology.label_index[label]
    assert scores.chosen[:, column].tolist() == [False, True, True, True, True, True]
    assert scores.evidence[1:, column].tolist() == [4, 3, 2, 1, 0]
    highlight = model.explain(windows[2], label)[0]
    marked = [[place for place, weight in enumerate(weights) if weight] for weights in highlight.weights]
    assert marked == [[], [], [], [5, 6], []]


@pytest.mark.parametrize(
    "turns",
    [
        [],
        ["P:"],
        ["P:你好", "D:"],
        ["P:😀\x00İ胸闷\u200b"],
        ["P:" + "胸闷心慌没有" * 3000, "D:" + "啊" * 9000],
    ],
)
def test_empty_odd_and_long_text_gets_probabilities(model, cut, turns):
    windows = cut(*turns) if turns else []
    probabilities = model.score(windows).probabilities
    assert probabilities.shape == (len(windows), len(model.ontology.labels))
    assert probabilities.dtype == np.float32
    assert ((probabilities > 0) & (probabilities < 1)).all()


@pytest.mark.parametrize(("size", "step"), [(1, 1), (3, 2), (8, 8)])
def test_any_ontology_window_size_and_step(job, cut, size, step):
    skin = Category("皮肤", (Item("皮疹"), Item("pet-ct")), {"yes": "有", "no": "无"})
    ontology = Ontology("skin", (skin, Category("其他", (Item("过敏"),), {"noted": "提到"})), {})
    rash = (Label("皮肤", "皮疹", "yes"),)
    windows = [
        window._replace(labels=rash if "起了皮疹" in window.utterances else ())
        for name in "abcde"
        for window in cut("D:你好", "P:起了皮疹", "D:几天", "P:三天", "D:好", size=size, step=step, name=name)
    ]
    model = train(job, ontology=ontology, train=windows, dev=windows[:2])
    assert to_label_sets(model.score(windows).chosen, ontology) == [window.labels for window in windows]


def test_training_text_without_a_mention_leaves_the_rules(job, cut):
    model = train(job, train=[window._replace(labels=()) for window in cut("P:你好", "D:你好")])
    [labels] = to_label_sets(model.score(cut("P:我没有胸闷")).chosen, job.ontology)
    assert labels == (Label("症状", "胸闷", "阴性"),)


def test_given_spans_keep_their_order_and_their_statuses_are_not_read(model):
    turns = (
        Utterance("patient", "没有胸闷，就是牙痛"),
        Utterance("doctor", "头晕吗"),
        Utterance("patient", "没有"),
    )
    spans = (
        Mention(1, 0, 2, "症状", "头晕", "阳性"),
        Mention(0, 7, 9, "症状", "", ""),
        Mention(0, 2, 4, "症状", "胸闷", "阳性"),
    )
    none, read = model.read_spans([Dialogue("a", turns), Dialogue("b", turns, spans)])
    assert none == ()
    assert [m[:5] for m in read] == [m[:5] for m in spans]
    assert [m.status for m in read] == ["阴性", "阳性", "阴性"]
    assert model.read_spans([]) == []
