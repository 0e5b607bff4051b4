"""A campaign on the real server."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from mieds.annotate.labelstudio.forms import read_result, to_result
from mieds.annotate.labelstudio.push import export_labelstudio
from mieds.annotate.labelstudio.tasks import read_window
from mieds.baseline.model import load_model
from mieds.schemas.dialogue import Label
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import read_table

DIZZY, COUGH = Label("症状", "头晕", "阳性"), Label("症状", "咳嗽", "阳性")
PUSH = ("export-labelstudio", "--annotators")


def taxonomy(*paths):
    return [{"from_name": "labels", "to_name": "dialogue", "type": "taxonomy", "value": {"taxonomy": paths}}]


def scheme(items):
    Path("scheme.yaml").write_text(f"categories: {{检查: {{statuses: [做了], items: {items}}}}}", "utf-8")
    return load_ontology("scheme.yaml")


def test_the_same_twelve_windows_twice(studio, run, windows):
    pushed = windows(12)
    assert [run(*PUSH, "a")["new"] for _ in range(2)] == [12, 0]
    assert [read_window(task["data"]) for task in studio.tasks("a")] == [
        w._replace(labels=None) for w in pushed
    ]


def test_more_dialogues_and_a_new_annotator_move_nothing(studio, run, windows):
    windows(30)
    run(*PUSH, "a,b")
    before = studio.holders()
    windows(70)
    run(*PUSH, "a,b,no-account")
    after = studio.holders()
    assert {key: after[key] for key in before} == before
    assert sorted(map(len, after.values())) == [1] * 63 + [2] * 7
    assert studio.tasks("no-account")


def test_two_campaigns_with_the_same_people_and_ids_do_not_mix(
    studio, cli, run, windows, monkeypatch, tmp_path
):
    names = {}
    for folder, label in (("one", DIZZY), ("two", COUGH)):
        (tmp_path / folder / "round").mkdir(parents=True)
        monkeypatch.chdir(tmp_path / folder / "round")
        windows(3)
        names[label] = run(*PUSH, "a")["campaign"]
        studio.submit(studio.tasks("a")[0], [label])
    run("pull-labelstudio")
    assert read_table("annotations.parquet").label_counts() == {COUGH: 1}
    monkeypatch.chdir(tmp_path)
    assert names[DIZZY] in cli("pull-labelstudio", fails=True).stderr
    run("pull-labelstudio", "--campaign", names[DIZZY])
    assert read_table("annotations.parquet").label_counts() == {DIZZY: 1}


def test_projects_of_0_100_and_101_tasks(studio, run, windows):
    for name, count in (("a", 100), ("b", 201), ("c", 202)):
        windows(count)
        run(*PUSH, name)
    studio.api("DELETE", f"tasks/{studio.tasks('c')[0]['id']}/")
    for name in "ab":
        studio.submit_all(name, lambda _: [DIZZY])
    assert run("pull-labelstudio")["annotators"] == {"a": 100, "b": 101}
    assert studio.api("GET", f"projects/{studio.projects()['a']['id']}/exports/") == []


def test_only_a_whole_submitted_answer_is_an_annotation(studio, cli, run, windows):
    windows(7)
    run(*PUSH, "a")
    nothing, skipped, draft, partial, unknown, synonym, _ = studio.tasks("a")
    studio.submit(nothing, by="a", lead_time=6)
    studio.submit(skipped, [DIZZY], by="a", was_cancelled=True)
    studio.api("POST", f"tasks/{draft['id']}/drafts", {"result": taxonomy(DIZZY)}, by="a")
    studio.submit(partial, by="a", result=taxonomy(DIZZY, ["症状", "咳嗽"]))
    studio.submit(unknown, by="a", result=taxonomy(["症状", "脚气", "阳性"]))
    studio.submit(synonym, by="a", result=taxonomy(["症状", "心悸", "阳性"]))
    result = run("pull-labelstudio")
    assert [result[key] for key in ("annotations", "skipped", "drafts", "untouched")] == [1, 1, 1, 1]
    assert [(p["task"], p["annotator"], p["problem"]) for p in result["problems"]] == [
        (partial["id"], "a", "症状/咳嗽 is not a category, an item and a status (ticked: 症状/头晕/阳性)"),
        (unknown["id"], "a", "unknown item 脚气 in 症状 (ticked: 症状/脚气/阳性)"),
        (synonym["id"], "a", "unknown item 心悸 in 症状 (ticked: 症状/心悸/阳性)"),
    ]
    assert [window.labels for window in read_table("annotations.parquet").windows] == [(), *[None] * 4]
    [progress] = run("status")["annotators"]
    expected = {
        "done": 1,
        "skipped": 1,
        "invalid": 3,
        "left": 2,
        "median_seconds": 6,
        "seconds_to_finish": 12,
    }
    assert progress.items() >= expected.items()
    assert "to finish" in cli("status").stdout


def test_a_correction_replaces_the_answer_and_a_deleted_project_loses_nothing(studio, run, windows):
    windows(12)
    run(*PUSH, "a,b", "--overlap", 0)
    first = studio.submit(studio.tasks("a")[0], [DIZZY], by="a")
    for labels in ([DIZZY], [COUGH]):
        studio.submit(studio.tasks("b")[0], labels, by="b")
    assert run("pull-labelstudio")["superseded"] == 1
    studio.api("PATCH", f"annotations/{first['id']}/", {"result": taxonomy(COUGH)}, by="a")
    studio.api("DELETE", f"projects/{studio.projects()['b']['id']}/")
    assert run("pull-labelstudio")["kept"] == 1
    assert read_table("annotations.parquet").label_counts() == {COUGH: 2}


def test_status_notices_a_correction_and_new_answers_after_a_project_was_deleted(studio, run, windows):
    def says_pull():
        return run("status")["next"] == "mieds pull-labelstudio"

    windows(18)
    run(*PUSH, "a,b", "--overlap", 0)
    studio.submit_all("b", lambda _: [])
    run("pull-labelstudio")
    studio.api("DELETE", f"projects/{studio.projects()['b']['id']}/")
    answer = studio.submit(studio.tasks("a")[0], [DIZZY], by="a")
    assert says_pull()
    run("pull-labelstudio")
    assert not says_pull()
    studio.api("PATCH", f"annotations/{answer['id']}/", {"result": taxonomy(COUGH)}, by="a")
    assert says_pull()


def test_a_name_in_other_letters_is_the_same_person(studio, run, windows):
    windows(9)
    run(*PUSH, "a")
    windows(18)
    run(*PUSH, "A,b", "--overlap", 1)
    assert sorted(studio.projects()) == ["a", "b"]
    assert run(*PUSH, "c", "--hand-over", "B")["handed_over"] == 9
    studio.submit(studio.tasks("a")[-1], by="a")
    assert run("pull-labelstudio")["annotators"] == {"a": 1}


def test_an_answer_in_the_wrong_project_counts_for_who_gave_it(studio, run, windows):
    windows(3)
    run(*PUSH, "a,b", "--overlap", 1)
    for name in "ab":
        studio.submit(studio.tasks(name)[0], [DIZZY], completed_by=studio.account("b"))
    studio.submit(studio.tasks("a")[1], [DIZZY])  # the lead enters it for a
    result = run("pull-labelstudio")
    assert (result["annotators"], result["by_others"]) == ({"a": 1, "b": 1}, 1)
    assert run("status")["pairs"] == []


def test_a_shared_window_shows_neither_the_other_answer_nor_a_suggestion(studio, run, windows):
    windows(4)
    run(*PUSH, "a,b", "--overlap", 1, "--model", "lexicon")
    for name in "ab":
        task = studio.next_task(name)
        assert (task["data"]["window_id"], task["annotations"], task["predictions"]) == (
            "fictional-01-000",
            [],
            [],
        )
        studio.submit(task, [DIZZY], by=name)
    assert run("status")["pairs"][0]["units"] == 1


def test_prelabels_from_a_second_model_still_fill_the_form(studio, run, windows, sample):
    first = load_model("lexicon")
    second = replace(first, version="second")
    windows(2)
    export_labelstudio("windows.parquet", "a", model=first)
    task = studio.next_task("a")
    [shown] = task["predictions"]
    studio.submit(task, [COUGH], by="a", parent_prediction=shown["id"])
    windows(given=sample.windows[2:3])
    for _ in range(2):
        export_labelstudio("windows.parquet", "a", model=second)
    for _ in range(2):
        task = studio.next_task("a")
        [shown] = task["predictions"]
        assert shown["model_version"] == "second"
        assert Label("症状", "心慌", "阳性") in read_result(shown["result"]).labels
        studio.submit(task, by="a", result=shown["result"], parent_prediction=shown["id"])
    run("pull-labelstudio")
    rows = pd.read_parquet("annotations.parquet")
    assert (list(rows.suggestion_shown), list(rows.suggestion_changed)) == ([True] * 3, [True, False, False])


def test_hand_over_moves_only_unfinished_work_and_keeps_the_overlap(studio, run, windows):
    windows(40)
    run(*PUSH, "a,b", "--overlap", 0.25)
    done = next(task for task in studio.tasks("a") if not task["data"]["mieds"]["shared"])
    studio.submit(done, [DIZZY], by="a")
    before = studio.holders()
    windows(80)  # a hand-over does not push the rest of the pool
    assert run(*PUSH, "b", "--hand-over", "a")["not_handed_over"] == 10
    assert [run(*PUSH, "b,c", "--hand-over", "a")["handed_over"] for _ in range(2)] == [10, 0]
    assert studio.tasks("a") == [done]
    assert {key: len(set(people)) for key, people in studio.holders().items()} == {
        key: len(people) for key, people in before.items()
    }
    assert run("pull-labelstudio")["annotators"] == {"a": 1}


def test_changed_text_is_never_joined_to_old_labels(studio, cli, run, windows):
    old = windows(3)
    run(*PUSH, "a")
    studio.submit(studio.tasks("a")[0], [DIZZY], by="a")
    new = windows(given=[w._replace(utterances=(*w.utterances[:-1], "改过的话")) for w in old])
    assert run("pull-labelstudio")["changed_since"] == ["fictional-01-000"]
    assert read_table("annotations.parquet").windows == [old[0]._replace(labels=(DIZZY,))]
    assert "--replace-changed" in cli(*PUSH, "a", fails=True).stderr
    assert run(*PUSH, "a", "--replace-changed")["new"] == 3
    assert run(*PUSH, "a")["new"] == 0
    assert "text has changed" in run("pull-labelstudio")["problems"][0]["problem"]
    assert read_table("annotations.parquet").label_counts() == {}
    studio.submit(studio.next_task("a"), [COUGH], by="a")
    assert run("pull-labelstudio")["invalid"] == 0
    assert read_table("annotations.parquet").windows == [new[0]._replace(labels=(COUGH,))]


def test_a_changed_ontology_updates_the_form_and_keeps_finished_work(studio, run, windows):
    old = scheme("[pet-ct, 彩超, 血常规, 没用过]")
    windows(2, old)
    run(*PUSH, "a")
    studio.submit(studio.tasks("a")[0], old.labels[:3], by="a")
    run("pull-labelstudio")
    scheme("{pet-ct: [], 超声: [彩超], 核磁: []}")
    run(*PUSH, "a", "--ontology", "scheme.yaml")
    run(*PUSH, "a")  # the table's older ontology does not bring the old form back
    form = studio.api("GET", f"projects/{studio.projects()['a']['id']}/")["label_config"]
    assert "核磁" in form and "血常规" not in form
    studio.submit(studio.tasks("a")[1], [("检查", "核磁", "做了")], by="a")
    for output in ("annotations.parquet", "afresh.parquet"):
        assert run("pull-labelstudio", "-o", output)["invalid"] == 0
        table = read_table(output)
        assert [[label.item for label in w.labels] for w in table.windows] == [
            ["pet-ct", "超声", "血常规"],
            ["核磁"],
        ]
        assert ("检查", "没用过") not in table.ontology.items


def test_a_reviewer_sees_answers_without_names_and_has_the_last_word(studio, run, windows):
    windows(2)
    run(*PUSH, "张三,b", "--overlap", 1)
    studio.submit_all("张三", lambda _: [DIZZY, COUGH])
    studio.submit_all("b", lambda window: [DIZZY, COUGH][: 1 + window.window_index])
    run("pull-labelstudio")
    assert [run("adjudicate", "--review", "c")["review"]["new"] for _ in range(2)] == [1, 0]
    [task] = studio.tasks("c", review=True)
    assert "咳嗽" in task["data"]["answers"] and "张三" not in json.dumps(task, ensure_ascii=False)
    studio.submit(task, [], by="c")
    assert run("pull-labelstudio")["reviewed"] == 1
    run("adjudicate")
    labelled = read_table("labelled.parquet")
    assert (labelled.windows[0].labels, labelled.column("decision")) == ((), ["review", "unanimous"])


@pytest.mark.parametrize("kind", ["JSON", "JSON_MIN", "CSV", "TSV"])
def test_files_uploaded_and_exported_by_hand(studio, run, windows, kind):
    gold = windows(3)
    run(*PUSH, "张三", "-o", "up")
    form = {"title": "by hand", "label_config": Path("up/form.xml").read_text("utf-8")}
    project = studio.api("POST", "projects/", form)["id"]
    upload = {"file": ("tasks.json", Path("up/tasks-张三.json").read_bytes())}
    ids = studio.session().post(f"/api/projects/{project}/import?return_task_ids=true", files=upload).json()
    for number, window in zip(ids["task_ids"], gold, strict=True):
        studio.submit({"id": number}, window.labels, by="张三")
    Path("export").write_bytes(
        studio.session().get(f"/api/projects/{project}/export?exportType={kind}").content
    )
    assert run("pull-labelstudio", "export")["annotators"] == {"张三": 3}
    assert read_table("annotations.parquet").windows == gold
    assert run("pull-labelstudio").items() >= {"annotations": 3, "new": 0, "kept": 0}.items()


def test_labels_carried_on_from_a_corrected_window_are_flagged_until_looked_at(studio, run, windows):
    windows(5)
    run(*PUSH, "a", "--model", "lexicon")
    answers = []
    for labels in [DIZZY], [DIZZY], [DIZZY, COUGH], [COUGH]:
        task = studio.next_task("a")
        answers.append(studio.submit(task, labels, by="a", parent_prediction=task["predictions"][0]["id"]))
    assert run("pull-labelstudio")["to_check"] == []
    studio.api("PATCH", f"annotations/{answers[0]['id']}/", {"result": to_result([])}, by="a")
    flagged = run("pull-labelstudio")["to_check"]
    assert [p["window"] for p in flagged] == ["fictional-01-001", "fictional-01-002"]
    assert all(p["problem"].startswith("症状/头晕/阳性 may be carried on from window 0") for p in flagged)
    for answer in answers[1:3]:
        studio.api("PATCH", f"annotations/{answer['id']}/", {"result": answer["result"]}, by="a")
    assert run("pull-labelstudio")["to_check"] == []


def test_finished_work_and_drafts_show_a_renamed_item(studio, run, windows):
    old = scheme("[彩超, 血常规]")
    windows(2, old)
    run(*PUSH, "a")
    done, begun = studio.tasks("a")
    answer = studio.submit(done, old.labels, by="a")
    draft = studio.api("POST", f"tasks/{begun['id']}/drafts", {"result": to_result(old.labels)}, by="a")
    new = scheme("{超声: [彩超], 血常规: []}")
    run(*PUSH, "a", "--ontology", "scheme.yaml")
    for address in f"annotations/{answer['id']}/", f"drafts/{draft['id']}/":
        assert read_result(studio.api("GET", address, by="a")["result"]).labels == new.labels
    assert run("pull-labelstudio").items() >= {"annotators": {"a": 1}, "drafts": 1}.items()


def test_a_resumed_draft_still_counts_as_suggested(studio, run, windows):
    windows(3)
    run(*PUSH, "a", "--model", "lexicon")
    for cleared in False, True:
        task = studio.next_task("a")
        kept = [entry | {"origin": "prediction"} for entry in task["predictions"][0]["result"]]
        result = to_result([]) if cleared else kept
        draft = studio.api("POST", f"tasks/{task['id']}/drafts", {"result": result}, by="a")
        studio.submit(task, by="a", result=result, draft_id=draft["id"])
    studio.submit(studio.tasks("a")[2], by="a")
    run("pull-labelstudio")
    pulled = read_table("annotations.parquet")
    assert pulled.column("suggestion_shown") == [True, True, False]
    assert pulled.column("suggestion_changed") == [False, True, None]
