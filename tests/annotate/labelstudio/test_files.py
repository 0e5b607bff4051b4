"""Task files and export files, which need no server."""

import json
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.annotate.labelstudio.forms import read_result, to_result
from mieds.annotate.labelstudio.tasks import read_task, read_window, to_task
from mieds.schemas.dialogue import Label, Window
from mieds.schemas.ontology_file import cardiology, load_ontology
from mieds.schemas.parquet import read_table

DIZZY = Label("症状", "头晕", "阳性")


def read(path):
    return json.loads(Path(path).read_bytes())


def fill(name, labels_of, path=None, account=1, when="2030-01-01T00:00:00Z"):
    """Play an annotator and Label Studio's export."""
    tasks = read(f"up/tasks-{name}.json")
    for number, task in enumerate(tasks, 1):
        result = to_result(labels_of(read_window(task["data"])))
        answer = {"id": number, "completed_by": account, "result": result, "updated_at": when}
        task |= {"id": number, "annotations": [answer | {"created_at": "2030-01-01T00:00:00Z"}]}
    Path(path or f"{name}.json").write_text(json.dumps(tasks), "utf-8")
    return len(tasks)


def scheme(text):
    Path("scheme.yaml").write_text(text, "utf-8")
    return load_ontology("scheme.yaml")


@given(
    st.text(min_size=1),
    st.integers(0, 5000),
    st.lists(st.tuples(st.sampled_from(["patient", "doctor"]), st.text()), min_size=1, max_size=7),
    st.integers(0, 4),
)
def test_a_window_survives_as_a_task(dialogue_id, index, turns, padding):
    window = Window(dialogue_id, index, *zip(*[("", "")] * padding, *turns, strict=True))
    task = read_task(json.loads(json.dumps(to_task(window, "campaign", "a"))), "here")
    assert (task.window, task.edited) == (window, False)


@given(st.lists(st.sampled_from(cardiology().labels), unique=True))
def test_labels_survive_as_a_result(labels):
    answer = read_result(to_result(labels))
    assert (list(answer.labels), answer.problem) == (labels, None)


def test_files_go_out_and_come_back_unchanged(cli, run, windows):
    gold = {window.key: window for window in windows(60)}
    run("export-labelstudio", "--annotators", "a，张三", "--overlap", 0.2, "-o", "up")
    assert "\\u" not in Path("up/tasks-张三.json").read_text("utf-8")
    for name in ("a", "张三"):
        fill(name, lambda window: gold[window.key].labels)
    assert run("pull-labelstudio", "a.json", "张三.json")["annotations"] == 72
    pulled = read_table("annotations.parquet")
    assert list(dict.fromkeys(pulled.windows)) == list(gold.values())
    assert run("status", "a.json", "张三.json")["pairs"][0]["kappa"] == 1


def test_a_second_push_writes_only_what_is_new(run, windows):
    windows(30)
    run("export-labelstudio", "--annotators", "a,b", "-o", "up")
    first = {path: path.read_bytes() for path in Path("up").glob("*.json")}
    assert run("export-labelstudio", "--annotators", "a,b", "-o", "up")["new"] == 0
    windows(90)
    run("export-labelstudio", "--annotators", "a,b,c", "-o", "up")
    assert all(path.read_bytes() == content for path, content in first.items())
    tasks = [task["data"] for path in Path("up").glob("*.json") for task in read(path)]
    assert len({(task["window_id"], task["assignee"]) for task in tasks}) == len(tasks) == 99


def test_the_form_offers_what_each_category_allows_in_its_own_words(run, windows):
    windows()
    run("export-labelstudio", "--annotators", "a", "-o", "up")
    offered = {
        Label(*(part.get("alias") or part.get("value") for part in (category, item, status))): status.get(
            "value"
        )
        for category in ElementTree.parse("up/form.xml").find(".//Taxonomy")
        for item in category
        for status in item
    }
    assert list(offered) == list(cardiology().labels)
    assert offered[Label("检查", "心电图", "阳性")] == "心电图 已做"
    assert offered[Label("一般信息", "睡眠", "阳性")] == "睡眠 正常"


def test_another_export_adds_to_earlier_pulls_and_an_older_one_undoes_nothing(run, windows):
    windows(30)
    run("export-labelstudio", "--annotators", "a,b", "-o", "up")
    a, b = fill("a", lambda _: [], "old.json"), fill("b", lambda _: [])
    fill("a", lambda _: [DIZZY], when="2030-01-02T00:00:00Z")
    for file in ("old.json", "b.json", "a.json", "old.json"):
        result = run("pull-labelstudio", file)
    assert (result["annotators"], result["new"], result["kept"]) == ({"a": a, "b": b}, 0, b)
    assert read_table("annotations.parquet").label_counts() == {DIZZY: a}


def test_an_export_carries_its_ontology_to_another_folder(run, windows, monkeypatch):
    ontology = scheme("categories: {检查: {statuses: [做了], items: [pet-ct]}}")
    windows(ontology=ontology)
    run("export-labelstudio", "--annotators", "a", "-o", "up")
    fill("a", lambda _: ontology.labels)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert run("pull-labelstudio", "../a.json")["annotations"] == 12
    assert read_table("annotations.parquet").ontology == ontology


def test_a_pull_writes_no_parquet_under_another_format_s_name(cli, run, windows):
    windows()
    run("export-labelstudio", "--annotators", "a", "-o", "up")
    fill("a", lambda _: [])
    assert "out.parquet" in cli("pull-labelstudio", "a.json", "-o", "out.csv", fails=True).stderr
    assert not Path("out.csv").exists()


def test_two_campaigns_do_not_share_a_table(cli, windows):
    windows()
    for name in ("one", "two"):
        cli("export-labelstudio", "--annotators", "a", "-o", "up", "--campaign", name)
        fill("a", lambda _: [], f"{name}.json")
        Path("up").rename(name)
    assert "several campaigns" in cli("pull-labelstudio", "one.json", "two.json", fails=True).stderr
    cli("pull-labelstudio", "one.json")
    assert "Choose another with -o" in cli("pull-labelstudio", "two.json", fails=True).stderr
    cli("pull-labelstudio", "two.json", "-o", "two.parquet")


def test_another_project_s_export_is_not_taken_by_mistake(cli, run, windows, monkeypatch):
    for folder in "theirs", "ours":
        Path(folder).mkdir()
        monkeypatch.chdir(folder)
        windows()
        run("export-labelstudio", "--annotators", "a", "-o", "up")
        fill("a", lambda _: [])
    [*_, flag, name] = cli("pull-labelstudio", "../a.json", fails=True).stderr.strip(".\n").split()
    assert not Path("annotations.parquet").exists()
    assert run("pull-labelstudio", "../a.json", flag, name)["annotations"] == 12


def test_text_edited_in_label_studio_is_not_joined_to_labels(run, windows):
    windows()
    run("export-labelstudio", "--annotators", "a", "-o", "up")
    fill("a", lambda _: [DIZZY])
    tasks = read("a.json")
    tasks[3]["data"]["dialogue"][0]["text"] = "别的话"
    Path("a.json").write_text(json.dumps(tasks), "utf-8")
    [problem] = run("pull-labelstudio", "a.json")["problems"]
    assert problem["task"] == 4 and "edited" in problem["problem"]


@pytest.mark.parametrize("name", ["export.json", "export-min.json", "export.csv"])
def test_real_exports_in_each_format(run, shared, name):
    result = run("pull-labelstudio", shared / "label-studio" / name)
    assert result["annotators"] == {"user-2": 12, "user-3": 10, "user-4": 9}
    assert [(p["task"], p["annotator"]) for p in result["problems"]] == [(55, "user-2"), (78, "user-4")]
    expected = Counter(
        (task["data"]["window_id"], *path)
        for task in read(shared / "label-studio/export.json")
        for answer in task["annotations"]
        if not answer["was_cancelled"] and len(answer["result"]) == 1
        for path in answer["result"][0]["value"].get("taxonomy", [])
    )
    table = read_table("annotations.parquet")
    found = [
        (f"{w.dialogue_id}-{w.window_index:03}", *label) for w in table.windows for label in w.labels or ()
    ]
    assert Counter(found) == expected
    assert {len(window.utterances) for window in table.windows} == {5}


def test_a_poorer_format_pulled_later_takes_nothing_away(run, shared):
    result = run("pull-labelstudio", shared / "label-studio/export.json")
    assert (result["skipped"], result["drafts"], result["untouched"]) == (1, 1, 3)
    before = pd.read_parquet("annotations.parquet")
    aided = before[before.suggestion_shown]
    assert dict(zip(aided.task_id, aided.suggestion_changed, strict=True)) == {58: False, 59: True, 60: True}
    assert run("pull-labelstudio", shared / "label-studio/export.csv")["new"] == 0
    pd.read_csv(shared / "label-studio/export.csv").to_csv("saved again.csv", sep=";", encoding="gb18030")
    assert run("pull-labelstudio", "saved again.csv")["new"] == 0
    pd.testing.assert_frame_equal(pd.read_parquet("annotations.parquet"), before)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"data": {"text": "x"}}]', "entry 1: not a mieds task (it lacks 'window_id')"),
        ('[{"data": {"window_id": "d-0", "dialogue": "x"}}]', "not a mieds task"),
        ('[{"data": {"window_id": "d-0", "dialogue": [{"author": "护士", "text": ""}]}}]', "护士"),
        ('[{"data": ', "not valid JSON"),
        ("[1]", "entry 1"),
        ('window_id,dialogue,annotator\nd-0,"[{",1\n', "line 2: the cell under dialogue"),
    ],
)
def test_a_file_that_is_no_export_is_named(cli, content, cause):
    Path("export").write_text(content, "utf-8")
    assert cause in cli("pull-labelstudio", "export", fails=True).stderr
    assert not Path("annotations.parquet").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--annotators", "a,A"], "stands twice"),
        (["--annotators", "../a"], "cannot be a name"),
        (["--annotators", ","], "Nobody is named"),
        (["--annotators", "a,b", "--overlap", "10"], "from 0 to 1"),
        (["--annotators", "a,b", "--overlap", "nan"], "from 0 to 1"),
        (["--annotators", "a"], "No Label Studio is running"),
    ],
)
def test_mistakes_in_the_command(cli, windows, options, cause):
    windows()
    assert cause in cli("export-labelstudio", *options, fails=True).stderr


def test_a_storage_s_file_for_each_annotation(run, windows):
    windows(3)
    run("export-labelstudio", "--annotators", "a", "-o", "up")
    fill("a", lambda _: [DIZZY])
    Path("storage").mkdir()
    for task, name in zip(read("a.json"), ("1", "2.json", "3"), strict=True):
        [answer] = task.pop("annotations")
        stored = answer | {"completed_by": {"id": 1, "email": "a@example.com"}, "task": task}
        Path("storage", name).write_text(json.dumps(stored), "utf-8")
    assert run("pull-labelstudio", "storage/1")["annotators"] == {"a": 1}
    assert run("pull-labelstudio", "storage", "--ontology", "cardiology")["annotators"] == {"a": 3}


@pytest.mark.parametrize("encoding", ["gb18030", "utf-8-sig", "utf-16"])
def test_an_export_saved_in_another_encoding(run, windows, encoding):
    gold = windows(3)
    run("export-labelstudio", "--annotators", "a", "-o", "up")
    fill("a", lambda window: gold[window.window_index].labels)
    Path("a.json").write_text(json.dumps(read("a.json"), ensure_ascii=False, indent=1), encoding)
    run("pull-labelstudio", "a.json")
    assert read_table("annotations.parquet").windows == gold
