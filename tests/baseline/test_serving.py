import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import httpx
import orjson
import pytest
from fastapi.testclient import TestClient

from mieds.baseline.extractor import TrainingJob
from mieds.baseline.model import fit, load_model, predict_table
from mieds.baseline.service import make_app
from mieds.core.writing import to_json

TOKEN = "a-token-for-this-test"
SECRET = "我叫周雨桐，电话13800138000"
TALK = {"messages": [{"speaker": "患者", "text": SECRET}, {"speaker": "patient", "text": "最近胸闷"}]}


@pytest.fixture(scope="module")
def served():
    """A client of a real server with a token. Whatever the tests sent it, its log may hold none of it."""
    command = [
        sys.executable,
        "-m",
        "mieds",
        "serve-model",
        "lexicon",
        "--port",
        "0",
        "--max-kilobytes",
        "64",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=os.environ | {"MIEDS_TOKEN": TOKEN}
    ) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline().decode())[0]
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.terminate()
        assert (server.stdout.read().split(), server.wait()) == ([b"Stopped."], 0)


def test_it_answers_as_predict_does_with_masked_text(served, cli):
    Path("a.jsonl").write_bytes(to_json({"id": "a", **TALK}))
    cli("predict", "lexicon", "a.jsonl", "--records", "records.jsonl")
    reply = served.post("/extract?name=周雨桐", json=TALK)
    assert reply.json()["findings"] == orjson.loads(Path("records.jsonl").read_bytes())["findings"] != []
    assert "胸闷" in reply.text and "13800138000" not in reply.text and "周雨桐" not in reply.text
    assert served.post("/extract", json={"messages": []}).json() == {"findings": []}


def test_fifty_clients_each_get_their_own_findings(served):
    def ask(item):
        reply = served.post("/extract", json={"messages": [{"speaker": "患者", "text": f"我{item}"}]})
        return reply.json()["findings"][0]["item"]

    items = ["胸闷", "头晕", "咳嗽", "发热", "心慌"] * 20
    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(ask, items)) == items


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (to_json({"messages": SECRET}), 422),
        (to_json({"messages": [{"speaker": SECRET, "text": "胸闷"}]}), 422),
        (to_json({"messages": [{"speaker": "患者", "text": [SECRET]}]}), 422),
        (to_json({"messages": [{"speaker": "患者", "text": "好"}] * 1001}), 422),
        (to_json(TALK)[:-3], 422),
        (to_json(TALK).decode().encode("gbk"), 400),
        (b'{"messages": [{"speaker": "patient", "text": "13800138000\\ud800"}]}', 422),
        (to_json(TALK) + b" " * 66_000, 413),
        ([to_json(TALK), *[b" " * 1000] * 66], 413),
    ],
    ids=range(9),
)
def test_a_bad_request_is_refused_without_its_text(served, body, status):
    content = iter(body) if isinstance(body, list) else body
    reply = served.post("/extract", content=content, headers={"Content-Type": "application/json"})
    assert reply.status_code == status
    assert "13800138000" not in reply.text and "周" not in reply.text


def test_the_token_is_needed_once_set_and_on_any_other_address(served, cli, monkeypatch):
    for header in "", "Bearer wrong", TOKEN:
        assert served.post("/extract", json=TALK, headers={"Authorization": header}).status_code == 401
    monkeypatch.delenv("MIEDS_TOKEN", raising=False)
    assert "MIEDS_TOKEN" in cli("serve-model", "no-such-model", "--host", "0.0.0.0", fails=True).stderr
    assert "--port" in cli("serve-model", "lexicon", "--port", served.base_url.port, fails=True).stderr


def test_a_failure_of_the_model_shows_no_text(caplog):
    class Broken:
        ontology = load_model("lexicon").ontology

        def score(self, windows):
            raise KeyError(windows[0].utterances[-1])

    app = make_app(replace(load_model("lexicon"), extractor=Broken()), None, 1000)
    reply = TestClient(app).post("/extract", json=TALK)
    assert reply.status_code == 500 and "KeyError" in caplog.text and "胸闷" not in reply.text + caplog.text


def test_the_openapi_page_works_with_no_other_host(served, browser):
    page, elsewhere = browser.new_page(), []
    own = str(served.base_url)
    page.route(
        "**", lambda r: r.continue_() if r.request.url.startswith(own) else elsewhere.append(r.abort())
    )
    page.goto(f"{own}/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".auth-container input").fill(TOKEN)
    page.locator(".auth-btn-wrapper .authorize").click()
    page.locator(".btn-done").click()
    for control in ".opblock-post .opblock-summary-control", ".try-out__btn", ".execute":
        page.locator(control).click()
    assert "心慌" in page.locator(".live-responses-table .highlight-code").inner_text()
    page.close()
    assert not elsewhere


@pytest.fixture(scope="module")
def quick(sample, halves):
    return fit(TrainingJob("quick", sample.ontology, halves[0]))


def test_one_dialogue_is_read_as_in_a_table(quick, sample):
    predicted = predict_table(quick, sample)
    findings = predicted.findings()
    for dialogue in predicted.dialogues()[::4]:
        read = quick.read(replace(dialogue, mentions=None))
        assert (read.dialogue, read.findings) == (dialogue, findings[dialogue.id])


def test_the_dask_recipe_of_the_manual(quick, tmp_path, monkeypatch):
    from dask.distributed import LocalCluster

    manual = (Path(__file__).parents[2] / "docs/predicting.md").read_text("utf-8")
    recipe = next(code for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "dask" in code)
    monkeypatch.chdir(tmp_path)
    quick.save("model")
    Path("raw").mkdir()
    for name in "ab":
        Path(f"raw/{name}.jsonl").write_bytes(to_json({"id": name, **TALK}))
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with LocalCluster(n_workers=1, threads_per_worker=1, **settings) as cluster:
        exec(recipe.replace("tcp://scheduler:8786", cluster.scheduler_address), {})
    for name in "ab":
        record = orjson.loads(Path(f"records/{name}.jsonl").read_bytes())
        assert record == {"id": name, "findings": orjson.loads(to_json(quick(TALK["messages"]).findings))}
