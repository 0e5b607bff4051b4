import signal
import subprocess
import sys

import httpx
import pytest

from mieds.annotate.labelstudio.forms import read_result
from mieds.annotate.suggestions.assisting import assist, suggest
from mieds.baseline.model import load_model
from mieds.schemas.dialogue import Label, Window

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


def test_labelling_goes_on_when_assist_is_killed_and_prelabels_return_when_it_stops(studio, run, windows):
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
    assert filled(task) == []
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
