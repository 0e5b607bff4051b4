import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mieds.baseline.evaluation.metrics import full_f1
from mieds.baseline.extractor import TrainingJob
from mieds.baseline.lexicon import Lexicon
from mieds.baseline.quick import model as quick
from mieds.baseline.quick import record
from mieds.baseline.quick.decoding import decode
from mieds.baseline.quick.guard import Certainties
from mieds.baseline.quick.regression import log_loss, pretrained_regression
from mieds.baseline.training import train_baseline
from mieds.dataset.mie import read_mie
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Label, Mention, Utterance
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.scores import to_label_sets, to_matrix
from mieds.schemas.table import Table


@pytest.fixture(scope="module")
def model(sample, halves):
    return quick.train(TrainingJob("quick", sample.ontology, halves[0]))


def last_labels(model, windows):
    labels = to_label_sets(model.score(windows).chosen, model.ontology)[-1]
    return {label.item + label.status for label in labels}


def test_a_reply_settles_a_question(model, cut):
    assert last_labels(model, cut("D:头晕吗？")) == {"头晕未知"}
    assert last_labels(model, cut("D:头晕吗？", "P:没有")) == {"头晕阴性"}
    assert last_labels(model, cut("D:头晕吗？", "P:有的")) == {"头晕阳性"}


def test_an_answer_that_names_the_item_is_the_evidence(model, cut):
    scores = model.score(cut("D:有没有气短？", "P:没有气短"))
    assert scores.evidence[-1][scores.chosen[-1]].tolist() == [4]


def test_the_denial_is_marked_as_the_cue(model, cut):
    window = cut("D:最近头晕吗？", "P:没有啊")[-1]
    weights = model.explain(window, Label("症状", "头晕", "阴性"))[1].weights
    assert weights[-1][0] == max(map(max, weights[-2:])) > 0.5


def test_unlisted_phrases_are_learned_but_never_from_unlabelled_windows(sample, cut):
    def trained(labels):
        windows = [
            window._replace(labels=labels)
            for number, opening in enumerate("我他她爸妈姐哥弟妹叔")
            for window in cut(f"P:{opening}小鹿乱撞", "D:嗯", name=str(number))
        ]
        return quick.train(TrainingJob("quick", sample.ontology, [*sample.windows, *windows]))

    assert last_labels(trained((Label("症状", "心慌", "阳性"),)), cut("P:总是小鹿乱撞")) == {"心慌阳性"}
    assert last_labels(trained(None), cut("P:总是小鹿乱撞")) == set()


def test_unlabelled_windows_do_not_teach_that_nothing_is_there(sample, halves, model):
    copies = [w._replace(dialogue_id=f"{w[0]}/{n}", labels=None) for n in range(3) for w in halves[0]]
    diluted = quick.train(TrainingJob("quick", sample.ontology, [*halves[0], *copies]))
    expected = [m.score(halves[1]).probabilities.sum() for m in (model, diluted)]
    assert expected[1] == pytest.approx(expected[0], rel=0.03)


def test_statuses_without_roles_are_learned(sample, halves):
    ontology = replace(sample.ontology, roles={})
    models = quick.train(TrainingJob("quick", ontology, halves[0])), Lexicon(ontology)
    learned, floor = (full_f1(halves[1], m.score(halves[1]).chosen, ontology)["window"] for m in models)
    assert learned > floor + 0.2


@given(arrays(np.float32, (3, 6), elements=st.floats(-30, 30, width=32)))
def test_no_logits_make_statuses_that_contradict_each_other(model, cut, logits):
    candidates = model.candidates(cut("P:头晕，胸片，饮酒"))
    scores = decode(
        candidates,
        logits,
        logits[::-1],
        model.regression.view_logits(candidates),
        model.unnamed,
        Certainties(candidates).guard([], logits),
    )
    [labels] = to_label_sets(scores.chosen, model.ontology)
    assert set(model.ontology.merge([label] for label in labels)) == set(labels)


def test_the_network_is_trained_saved_and_used(sample, halves, model, monkeypatch, tmp_path):
    monkeypatch.setattr(record, "FEWEST_CANDIDATES", 50)
    boosted = quick.train(TrainingJob("quick", sample.ontology, halves[0]))
    boosted.save(tmp_path)
    loaded = quick.load(tmp_path, sample.ontology)
    plain, before, after = (m.score(halves[1]).probabilities for m in (model, boosted, loaded))
    np.testing.assert_array_equal(before, after)
    assert not np.allclose(plain, before)
    assert loaded.score([]).chosen.size == 0


def test_it_needs_no_torch():
    code = "import sys, mieds.baseline.quick.model; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_on_real_dialogues_it_beats_the_lexicon_with_honest_probabilities(chunyu):
    ids, ontology = list(dict.fromkeys(chunyu.column("dialogue_id"))), chunyu.ontology
    test = chunyu.of_dialogues(ids[100:]).windows
    scores = train_baseline(chunyu.of_dialogues(ids[:100]), model="quick").trained.score(test)
    floor = full_f1(test, Lexicon(ontology).score(test).chosen, ontology)
    # The margin is small, since the rules were tuned on half of these dialogues.
    assert full_f1(test, scores.chosen, ontology)["window"] > floor["window"]
    right = to_matrix([window.labels for window in test], ontology)[scores.chosen]
    assert scores.probabilities[scores.chosen].mean() == pytest.approx(right.mean(), abs=0.06)


def test_it_states_nothing_where_the_reader_gives_up_or_the_words_are_a_guess(chunyu, cut):
    model = quick.train(TrainingJob("quick", chunyu.ontology, chunyu.windows))
    for text in "P:糖尿病：未诊断", "P:我连感冒都很少得", "P:屋里太闷了开了窗":
        assert not {label for label in last_labels(model, cut(text)) if label.endswith("阳性")}


def test_it_learns_the_habits_of_another_corpus(shared):
    ontology = load_ontology(shared / "data/cmdd/ontology.json", shared / "data/cmdd/example_dict.json")
    table = read_mie(shared / "data/cmdd/train.json.gz", ontology)
    train, test = (table.of_dialogues(table.dialogue_ids()[first:200:4]).windows for first in (0, 1))
    models = quick.train(TrainingJob("quick", ontology, train)), Lexicon(ontology)
    learned, floor = (full_f1(test, model.score(test).chosen, ontology) for model in models)
    assert all(learned[scope] > floor[scope] + 0.05 for scope in floor)


def test_a_few_real_dialogues_go_further_after_the_fictional_ones(chunyu):
    """This also fails if the features have changed since pretraining/train.py was run."""
    ids = chunyu.dialogue_ids()
    job = TrainingJob("quick", chunyu.ontology, chunyu.of_dialogues(ids[:15]).windows)
    test = chunyu.of_dialogues(ids[15:80]).windows

    def loss(pretrained):
        model = quick.fit_quick(job, pretrained)[0]
        candidates = model.candidates(test)
        logits, _ = model.logits(candidates, model.regression.view_logits(candidates))
        return log_loss(logits, candidates.targets([window.labels for window in test]))

    assert loss(True) < 0.97 * loss(False)


def test_the_pretrained_weights_follow_roles_and_not_the_order_of_statuses(sample):
    ontology = sample.ontology
    turned = [replace(c, statuses=dict(reversed(c.statuses.items()))) for c in ontology.categories]
    own, other = map(pretrained_regression, (ontology, replace(ontology, categories=tuple(turned))))
    np.testing.assert_array_equal(own.weights[:, 1:], other.weights[:, :0:-1])
    assert pretrained_regression(replace(ontology, roles={})) is None


def marked(name, text, words, item, status="阳性"):
    start = text.index(words)
    mentions = (Mention(0, start, start + len(words), "症状", item, status),)
    return Dialogue(name, (Utterance(PATIENT, text), Utterance(DOCTOR, "多久了")), mentions)


def taught(sample, dialogues):
    windows = [*sample.windows, *Table.from_dialogues(dialogues, sample.ontology).windows]
    return quick.train(TrainingJob("quick", sample.ontology, windows))


def test_words_that_were_marked_once_are_marked_from_then_on(sample, cut):
    model = taught(sample, [marked("a", "这几天总是小鹿乱撞", "小鹿乱撞", "心慌")])
    [(mention,)] = model.score(cut("P:没有小鹿乱撞")).mentions()
    assert mention[:6] == (0, 2, 6, "症状", "心慌", "阴性")


def test_a_guess_is_never_marked_on_the_very_words_of_a_listed_item(sample, cut):
    both = Label("检查", "甲状腺功能", "阳性"), Label("症状", "甲亢", "阴性")
    turns = [(f"P:{who}甲状腺功能正常", "D:嗯") for who in "我他她爸妈姐哥弟妹叔"]
    windows = [w._replace(labels=both) for own in turns for w in cut(*own, name=own[0])]
    model = quick.train(TrainingJob("quick", sample.ontology, [*sample.windows, *windows]))
    [mentions] = model.score(cut("P:甲状腺功能正常")).mentions()
    assert "甲状腺功能" in [m.item for m in mentions]
    assert len({m[:3] for m in mentions}) == len(mentions)


def test_spans_get_a_status_even_unnamed_or_outside_the_ontology(sample):
    words = ["牙痛", "脚气", "痔疮", "湿疹", "鼻炎", "胃炎", "痛经", "脱发"]
    aside = [marked(f"a{w}", f"买了一盒治{w}用的", w, "", "不标注") for w in words]
    model = taught(sample, aside + [marked(w, f"我有{w}", w, "") for w in words])
    given = [marked("x", text, "口臭", "", "") for text in ("买了一盒治口臭用的", "我有口臭", "没有口臭")]
    assert [m.status for (m,) in model.read_spans(given)] == ["不标注", "阳性", "阴性"]
