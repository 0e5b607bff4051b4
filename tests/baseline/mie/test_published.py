"""The five models as a user meets them."""

import json
from dataclasses import replace

import numpy as np
import pytest

from mieds.baseline.evaluation.metrics import full_f1
from mieds.baseline.extractor import PUBLISHED, TrainingJob
from mieds.baseline.mie import model as published
from mieds.baseline.mie.encoder import Design
from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import Label, Window
from mieds.schemas.ontology import Category, Item, Ontology

SMALL = Design(embedding=24, width=48, dropout=0.1)
BRISK = published.Recipe(batch=12, rate=0.01, decoys=1, blanked=0, nameless=0)
TIGHT = Label("症状", "胸闷", "阳性")
SAID = {
    "我胸闷": TIGHT,
    "没有胸闷": Label("症状", "胸闷", "阴性"),
    "我头晕": Label("症状", "头晕", "阳性"),
    "没有头晕": Label("症状", "头晕", "阴性"),
    "做个心电图": Label("检查", "心电图", "医生阳性"),
}


def window(*texts, labels=None, dialogue="d"):
    return Window(dialogue, 0, tuple("patient" if text else "" for text in texts), texts, labels)


def toy_windows():
    """Each labelled phrase in each slot, between greetings."""
    layouts = [("", "你好", None), ("你好", None, "谢谢"), (None, "谢谢", "你好")]
    windows = [
        window(*(phrase if text is None else text for text in layout), labels=(label,))
        for phrase, label in SAID.items()
        for layout in layouts
    ]
    windows += [window("", "你好", "谢谢", labels=())] * 3
    return [w._replace(dialogue_id=str(number)) for number, w in enumerate(windows)]


@pytest.fixture(scope="module", params=PUBLISHED)
def trained(request, small_ontology):
    return published.train(
        TrainingJob(request.param, small_ontology, toy_windows() * 2, epochs=25), SMALL, BRISK
    )


def test_learns_items_and_statuses(trained):
    windows = toy_windows()
    assert full_f1(windows, trained.score(windows).chosen, trained.ontology)["window"] > 0.9


def test_a_saved_model_scores_the_same(trained, tmp_path):
    trained.save(tmp_path)
    loaded, windows = published.load(tmp_path, trained.ontology), toy_windows()
    np.testing.assert_equal(vars(loaded.score(windows)), vars(trained.score(windows)))
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_score_depends_on_its_window_alone(untrained, monkeypatch, name):
    monkeypatch.setattr(published, "MOST_CHARACTERS", 60)
    model = untrained(name)
    windows = [
        window("我胸闷"),
        window("", "", ""),
        *toy_windows()[:5],
        window("头晕吗" * 70, *"我没有点做个吗"),
    ]
    together = model.score(windows)
    for row, alone in enumerate(model.score([one]) for one in windows):
        np.testing.assert_allclose(alone.probabilities[0], together.probabilities[row], atol=0.01)
        assert all(windows[row].utterances[slot] or row == 1 for slot in together.evidence[row])
        assert together.evidence[row].min() >= 0
    assert model.score([]).probabilities.shape == (0, len(model.ontology.labels))


@pytest.mark.parametrize("trained", ["mie-single", "mie-multi"], indirect=True)
def test_points_to_the_mention(trained):
    windows = [w for w in toy_windows() if w.labels == (TIGHT,)]
    assert trained.score(windows).evidence[:, trained.ontology.label_index[TIGHT]].tolist() == [2, 1, 0]
    item, status = trained.explain(window("你好", "谢谢" * 300 + "我胸闷", "你好"), TIGHT)
    assert (item.title, status.title) == ("Item attention", "Status attention")
    assert max(item.weights[1][-2:]) > 10 * max(item.weights[1][:-3])
    item, _ = trained.explain(windows[1], TIGHT)
    assert max(item.weights[1]) == 1 > 10 * max(item.weights[0] + item.weights[2])


@pytest.mark.parametrize("name", PUBLISHED)
def test_no_text_is_cut(untrained, name):
    one, other = (
        untrained(name).score([window("没有" * 300 + end * 100) for end in ("胸闷", "头晕")]).probabilities
    )
    assert (one != other).any()


@pytest.mark.parametrize("name", PUBLISHED)
def test_heat_maps_have_a_weight_for_each_character(untrained, name):
    shown = Window("d", 0, ("", "patient", "doctor", "patient"), ("", "我胸闷İ" * 5, "", "我胸闷İ" * 5))
    for highlight in untrained(name).explain(shown, TIGHT):
        assert list(map(len, highlight.weights)) == [0, 20, 0, 20]
        assert max(highlight.weights[1] + highlight.weights[3]) == 1


def test_an_item_in_doubt_gets_one_status(untrained):
    probabilities = np.zeros((1, 13), np.float32)
    probabilities[0, :9] = [0.3, 0.3, 0.2, 0.2, 0.1, 0.1, 0.6, 0.9, 0.4]
    assert np.flatnonzero(untrained("mie-multi").choose(probabilities, 0.5)).tolist() == [0, 6, 7]


def test_resumes_to_the_same_model(small_ontology, tmp_path, monkeypatch):
    job = TrainingJob("mie-multi", small_ontology, toy_windows(), toy_windows(), epochs=3)
    unbroken, step_loss, steps = published.train(job, SMALL), published.step_loss, iter(range(9))

    def interrupted(*arguments):
        if next(steps) == 2:
            raise KeyboardInterrupt
        return step_loss(*arguments)

    monkeypatch.setattr(published, "step_loss", interrupted)
    with pytest.raises(KeyboardInterrupt):
        published.train(replace(job, checkpoint=tmp_path), SMALL)
    resumed = published.train(replace(job, checkpoint=tmp_path), SMALL)
    assert next(steps) == 4
    np.testing.assert_equal(vars(resumed.score(job.dev)), vars(unbroken.score(job.dev)))


def test_learns_nothing_from_unlabelled_windows(small_ontology):
    job = TrainingJob("mie-single", small_ontology, toy_windows(), epochs=1)
    context = [w._replace(labels=None) for w in job.train]
    with_context = published.train(replace(job, train=[*job.train, *context], dev=context), SMALL)
    np.testing.assert_equal(
        vars(with_context.score(context)), vars(published.train(job, SMALL).score(context))
    )
    with pytest.raises(MiedsError, match="needs labelled windows"):
        published.train(replace(job, train=context))


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_smallest_ontology_and_window(name):
    ontology = Ontology("one", (Category("sign", (Item("pet-ct"),), {"yes": "yes"}),), {})
    windows = [window("PET-CT", labels=ontology.labels)]
    assert published.train(TrainingJob(name, ontology, windows, epochs=1), SMALL).score(
        windows
    ).chosen.shape == (1, 1)


def test_starts_from_a_word2vec_file(small_ontology, tmp_path):
    (tmp_path / "vectors.txt").write_text("2 3\n胸 1 2 3\n闷 3 2 1\n", encoding="utf-8")
    job = TrainingJob(
        "mie-single", small_ontology, toy_windows(), epochs=1, embeddings=tmp_path / "vectors.txt"
    )
    published.train(job, SMALL).save(tmp_path)
    assert published.load(tmp_path, small_ontology).network.embedding.character.shape[1] == 3


def test_refuses_files_that_do_not_fit(untrained, small_ontology, tmp_path):
    untrained("mie-multi").save(tmp_path)
    with pytest.raises(MiedsError, match="not a match"):
        published.load(tmp_path, replace(small_ontology, categories=small_ontology.categories[:1]))
    (tmp_path / published.WEIGHTS_FILE).write_bytes(b"cut short")
    with pytest.raises(MiedsError, match="safetensors: missing or damaged"):
        published.load(tmp_path, small_ontology)
    (tmp_path / published.SETTINGS_FILE).write_text(json.dumps({"version": 3}), encoding="utf-8")
    with pytest.raises(MiedsError, match="Upgrade"):
        published.load(tmp_path, small_ontology)
