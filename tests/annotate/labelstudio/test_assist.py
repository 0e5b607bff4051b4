import signal
import ssl
import subprocess
import sys
import time

import httpx
import pytest

from mieds.annotate.labelstudio import dialogue_form
from mieds.annotate.labelstudio.forms import read_result, to_result
from mieds.annotate.suggestions.assisting import assist
from mieds.annotate.suggestions.backend import listening
from mieds.annotate.suggestions.suggesting import suggest
from mieds.baseline import load_model, train_baseline
from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import Dialogue, Label, Mention, Utterance, Window
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.table import Table

DIZZY, COUGH, FEVER = (Label("症状", item, "阳性") for item in ("头晕", "咳嗽", "发热"))


@pytest.fixture(scope="module")
def lexicon():
    return load_model("lexicon")


def suggested(model, texts, answers):
    padded = [""] * 4 + texts
    windows = [
        Window(
            "d", i, tuple("patient" if t else "" for t in padded[i : i + 5]), tuple(padded[i : i + 5]), labels
        )
        for i, labels in enumerate([*answers, None])
    ]
    return suggest(model, windows[:-1], windows[-1])


@pytest.mark.parametrize(
    ("texts", "answers", "expected"),
    [
        (["我头晕"], [], [DIZZY]),  # the model alone
        (["我头晕", "还咳嗽"], [(FEVER,)], [FEVER, COUGH]),  # the annotator is right about the old text
        (["我头晕", "还咳嗽"], [None], [DIZZY, COUGH]),  # a skip
        (["我头晕", *["嗯"] * 5], [(DIZZY,)] * 5, []),  # the mention has left the window
        (["烫得很", *["嗯"] * 4], [(FEVER,)] * 4, [FEVER]),
        (["烫得很", *["嗯"] * 5], [(FEVER,)] * 5, []),  # so has one that the model never saw
        (["我头晕", "嗯", "又头晕", *["嗯"] * 3], [(DIZZY,)] * 5, [DIZZY]),  # it was mentioned again
    ],
)
def test_the_rule(lexicon, texts, answers, expected):
    assert suggested(lexicon, texts, answers) == expected


def filled(task):
    return [read_result(prediction["result"]).labels for prediction in task["predictions"]]


def test_own_answers_are_carried_on_but_shared_windows_get_nothing(studio, run, windows, lexicon):
    windows(4)
    run("export-labelstudio", "--annotators", "a,b", "--overlap", 0.5)
    owner, second = sorted("ab", key=lambda name: -len(studio.tasks(name)))
    studio.submit(studio.next_task(owner), [COUGH], by=owner)
    with assist(lexicon, port=0):
        for name, labels in ((owner, [COUGH]), (second, [FEVER]), (second, [FEVER])):
            task = studio.next_task(name)
            assert filled(task) == []
            studio.submit(task, labels, by=name)
    with assist(lexicon, port=0):  # a restart forgets nothing
        [labels] = filled(studio.next_task(owner))
    assert COUGH in labels and FEVER not in labels


def test_prelabels_return_when_assist_is_killed_or_stops(studio, run, windows):
    def started():
        command = [sys.executable, "-m", "mieds", "assist", "--port", "0", "--json"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert process.stdout.readline()
        return process

    windows(4)
    run("export-labelstudio", "--annotators", "a", "--model", "lexicon")
    project = studio.projects()["a"]
    with started() as process:
        process.kill()
    task = studio.next_task("a")
    assert [shown["model_version"] for shown in task["predictions"]] == [project["model_version"]]
    studio.submit(task, [COUGH], by="a")
    with started() as process:
        try:
            assert COUGH in filled(studio.next_task("a"))[0]
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert studio.projects()["a"] == project
    assert studio.api("GET", "webhooks/", project=project["id"]) == []
    assert COUGH not in filled(studio.next_task("a"))[0]


def test_later_projects_are_connected_and_bad_requests_do_no_harm(studio, run, windows, lexicon):
    windows(2)
    run("export-labelstudio", "--annotators", "a")
    with (
        assist(lexicon, port=0) as assisting,
        httpx.Client(base_url=assisting.url, trust_env=False) as client,
    ):
        assert client.post("/predict", json={"tasks": [{"data": {}}]}).status_code == 400
        assert client.post("/webhook", content="{}").status_code == 415
        windows(4)
        run("export-labelstudio", "--annotators", "b", "--model", "lexicon")
        assisting.connect_projects()
        for name in "ab":
            assert studio.next_task(name)["predictions"][0]["model_version"].startswith("assist")


def test_a_server_that_will_not_call_this_computer_gets_advice(studio, proxy, cli, windows):
    windows(2)
    cli("export-labelstudio", "--annotators", "a")
    proxy.fail("forbidden", "POST /api/ml/")
    assert "ML_BLOCK_LOCAL_IP=false" in cli("assist", "--port", 0, fails=True).stderr


def spoken(*dialogues):
    """Windows of dialogues in which the patient and the doctor take turns."""
    made = [
        Dialogue(f"d{number}", tuple(map(Utterance, ("patient", "doctor") * len(texts), texts)))
        for number, texts in enumerate(dialogues)
    ]
    return Table.from_dialogues(made, cardiology()).windows


def test_a_suggestion_follows_corrections_and_answers_given_after_a_look(studio, run, windows, lexicon):
    windows(given=spoken(["我头晕", "嗯", "哦", "好", "行"]))
    run("export-labelstudio", "--annotators", "a")
    with assist(lexicon, port=0):
        studio.api("GET", f"tasks/{studio.tasks('a')[3]['id']}/", by="a")  # opened from the list
        first, *_ = (studio.submit(studio.next_task("a"), [DIZZY, FEVER], by="a") for _ in range(3))
        assert filled(studio.next_task("a")) == [(DIZZY, FEVER)]
        studio.api("PATCH", f"annotations/{first['id']}/", {"result": to_result([DIZZY])}, by="a")
        assert filled(studio.next_task("a")) == [(DIZZY,)]
    with assist(lexicon, port=0):
        assert filled(studio.next_task("a")) == [(DIZZY,)]


def marks(task):
    dialogue = dialogue_form.read_dialogue(task["data"])
    found = (dialogue_form.read_mentions(p["result"], dialogue, cardiology()) for p in task["predictions"])
    return {(dialogue.quote(m), m.item) for answer in found for m in answer.mentions}


def test_assist_waits_for_a_campaign_and_marks_for_all_what_one_marked(studio, run, windows):
    with assist(port=0) as assisting:
        windows(given=spoken(*([f"第{n}天了，我里头敲锣，还头晕", "知道了"] for n in range(4))))
        run("export-labelstudio", "--annotators", "a,b", "--by", "dialogue", "--overlap", 0)
        assisting.connect_projects()
        assert marks(studio.next_task("b")) == {("头晕", "头晕")}
        task = studio.next_task("a")
        added = [Mention(0, 6, 10, "症状", "心慌", "阳性"), Mention(0, 12, 14, *DIZZY)]
        result = dialogue_form.to_result(dialogue_form.read_dialogue(task["data"]), added, cardiology())
        studio.submit(task, by="a", result=result)
        for _ in range(1200):
            if assisting.assistant.learned:
                break
            time.sleep(0.1)
        assert marks(studio.next_task("b")) == {("里头敲锣", "心慌"), ("头晕", "头晕")}
    assert marks(studio.next_task("b")) == {("头晕", "头晕")}


def test_suggestions_go_on_with_each_model_that_is_trained_into_the_same_folder(studio, run, windows):
    def train(word):
        taught = Dialogue(
            "d", (Utterance("patient", f"我{word}"),), (Mention(0, 1, 5, "症状", "心慌", "阳性"),)
        )
        train_baseline(Table.from_dialogues([taught], cardiology()), model="quick", output="model")

    windows(given=spoken(["我里头敲锣，胸口乱撞"]))
    train("里头敲锣")
    run("export-labelstudio", "--annotators", "a", "--by", "dialogue", "--model", "model")
    with assist(port=0) as assisting:
        train("胸口乱撞")
        for push in False, True:
            if push:
                run("export-labelstudio")
            assisting.connect_projects()
            task = studio.next_task("a")
            assert task["predictions"][0]["model_version"].startswith(f"assist {load_model('model').version}")


@pytest.mark.parametrize("options", [("--by", "window"), ("--by", "dialogue", "--model", "none")])
def test_unasked_it_leaves_forms_that_were_meant_to_be_blank(studio, run, windows, options):
    windows(given=spoken(["我头晕"]))
    run("export-labelstudio", "--annotators", "a", *options)
    with assist(port=0) as assisting:
        assert (assisting.projects, studio.next_task("a")["predictions"]) == (set(), [])


def test_shared_dialogues_get_no_marks(studio, run, windows, lexicon):
    windows(given=spoken(["我头晕"]))
    run("export-labelstudio", "--annotators", "a,b", "--by", "dialogue", "--overlap", 1)
    with assist(lexicon, port=0):
        assert [studio.next_task(name)["predictions"] for name in "ab"] == [[], []]


def test_on_a_network_nothing_is_received_in_the_clear(monkeypatch, tmp_path):
    monkeypatch.setattr("mieds.annotate.suggestions.backend.is_loopback", lambda host: False)
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path)
    with listening("127.0.0.1", 0, None, unencrypted=False) as backend:
        trusting = ssl.create_default_context(cafile=backend.certificate)
        assert httpx.get(f"{backend.url}/health", verify=trusting, trust_env=False).is_success
        with pytest.raises(httpx.TransportError):
            httpx.get(f"{backend.url}/health".replace("https", "http"), trust_env=False)
    with listening("127.0.0.1", 0, None, unencrypted=False) as again:
        assert httpx.get(f"{again.url}/health", verify=trusting, trust_env=False).is_success
    with pytest.raises(MiedsError, match="and its key"), listening("127.0.0.1", 0, again.certificate, False):
        pass
