"""Campaigns that hand out whole dialogues."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.annotate.labelstudio.dialogue_form import read_dialogue, read_mentions, to_result
from mieds.annotate.labelstudio.push import export_labelstudio
from mieds.annotate.labelstudio.review import DialogueCase, ReviewCase, send_for_review
from mieds.annotate.labelstudio.tasks import as_one, read_task, to_task
from mieds.baseline.model import predict_table
from mieds.dataset.spans import export_spans
from mieds.schemas.dialogue import Dialogue, Label, Mention, Utterance
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Table

PUSH = ("export-labelstudio", "--by", "dialogue", "--annotators")
# In the sample's first dialogue: the complaint, and a question that the next utterance denies.
FLUTTER, PAIN = Mention(0, 13, 15, "症状", "心慌", "阳性"), Mention(1, 10, 12, "症状", "胸痛", "阴性")


@pytest.fixture
def dialogues(cli, sample):
    def write(count=3, size=5, step=1):
        table = Table.from_dialogues(sample.dialogues()[:count], sample.ontology, size, step)
        write_table(table, "windows.parquet")
        return table

    return write


def marked(task, mentions):
    return to_result(read_dialogue(task["data"]), mentions, cardiology())


def suggested(task):
    [shown] = task["predictions"]
    return read_mentions(shown["result"], read_dialogue(task["data"]), cardiology()).mentions


def files(name="a"):
    return json.loads(Path(f"up/tasks-{name}.json").read_bytes())


@given(
    st.lists(
        st.builds(Utterance, st.sampled_from(["patient", "doctor"]), st.text()), min_size=1, max_size=14
    ),
    st.integers(1, 7).flatmap(lambda size: st.tuples(st.just(size), st.integers(1, size))),
)
def test_a_dialogue_survives_as_a_task_with_its_table_s_windows(utterances, shape):
    windows = Table.from_dialogues([Dialogue("d", tuple(utterances))], cardiology(), *shape).windows
    whole, cut = as_one(windows)
    task = read_task(json.loads(json.dumps(to_task(whole, "campaign", "a", cut=cut))), "here")
    assert (task.windows, task.edited) == (windows, False)


def test_a_round_by_dialogue(studio, cli, run, dialogues):
    table = dialogues(4)
    pushed = run(*PUSH, "a,b", "--overlap", 0.25)
    assert (pushed["new"], pushed["shared"], pushed["windows"]) == (5, 1, len(table))
    assert run("export-labelstudio").items() >= {"by": "dialogue", "new": 0}.items()
    for name in "ab":
        for _ in studio.tasks(name):
            task = studio.next_task(name)
            if task["data"]["mieds"]["shared"]:
                assert task["predictions"] == []
                studio.submit(task, by=name, result=marked(task, []), lead_time=30)
            else:
                [shown] = task["predictions"]
                studio.submit(
                    task, by=name, result=shown["result"], parent_prediction=shown["id"], lead_time=30
                )
    assert run("pull-labelstudio").items() >= {"dialogues": 5, "invalid": 0}.items()
    pulled, lexicon = read_table("annotations.parquet"), predict_table("lexicon", table)
    aided = pulled.take(row for row, shown in enumerate(pulled.column("suggestion_shown")) if shown)
    assert set(aided.column("suggestion_changed")) == {False}
    for ours, theirs in zip(
        aided.dialogues(), lexicon.of_dialogues(aided.column("dialogue_id")).dialogues(), strict=True
    ):
        assert [m[:6] for m in ours.mentions] == [m[:6] for m in theirs.mentions] != []
    assert sum(pulled.column("seconds")) == pytest.approx(150)
    status = run("status")
    assert {(p["by"], p["median_seconds"] // 1, p["left"]) for p in status["annotators"]} <= {
        ("dialogue", 30, 0),
        ("dialogue", 29, 0),
    }
    assert sum(p["done"] for p in status["annotators"]) == 5
    cli("agreement")
    cli("adjudicate")
    assert [w[:4] for w in read_table("labelled.parquet").windows] == [w[:4] for w in table.windows]


@pytest.mark.parametrize("kind", ["JSON", "JSON_MIN", "CSV"])
def test_exported_by_hand_in_the_table_s_own_size_and_step(studio, run, dialogues, kind):
    table = dialogues(1, size=3, step=2)
    run(*PUSH, "a", "-o", "up")
    project = studio.api(
        "POST", "projects/", {"title": "by hand", "label_config": Path("up/form.xml").read_text("utf-8")}
    )
    [task] = files()
    studio.api(
        "POST",
        f"projects/{project['id']}/import",
        [task | {"annotations": [{"result": marked(task, [FLUTTER, PAIN])}]}],
    )
    Path("export").write_bytes(
        studio.session().get(f"/api/projects/{project['id']}/export?exportType={kind}").content
    )
    run("pull-labelstudio", "export")
    pulled = read_table("annotations.parquet")
    assert [w[:4] for w in pulled.windows] == [w[:4] for w in table.windows]
    unknown = Label("症状", "胸痛", "未知")
    assert [w.labels for w in pulled.windows] == [(FLUTTER.label, unknown), (PAIN.label,), (), (), ()]
    assert pulled.dialogues()[0].mentions == (FLUTTER, PAIN._replace(answer=2))


def test_a_mark_without_an_item_or_with_a_forbidden_status_gives_no_label(run, dialogues):
    dialogues(3)
    run(*PUSH, "a", "-o", "up")
    tasks = sorted(files(), key=lambda task: task["data"]["dialogue_id"])
    sleep = Mention(0, 0, 2, "一般信息", "睡眠", "阳性")
    results = [marked(task, [sleep]) for task in tasks]
    del results[0][0]
    results[1][1]["value"]["labels"] = ["医生阳性"]
    answered = [t | {"id": n, "annotations": [{"result": results[n]}]} for n, t in enumerate(tasks)]
    Path("a.json").write_text(json.dumps(answered), "utf-8")
    no_item, forbidden = run("pull-labelstudio", "a.json")["problems"]
    assert no_item["window"] == "fictional-01" and "has no item" in no_item["problem"]
    assert "does not allow the status 医生阳性" in forbidden["problem"]
    assert set(read_table("annotations.parquet").labelled().column("dialogue_id")) == {"fictional-03"}
    [progress] = run("status", "a.json")["annotators"]
    assert (progress["done"], progress["invalid"]) == (1, 2)


def test_python_gets_lexicon_s_marks_unless_it_declines_them(cli, dialogues):
    table = dialogues(1)
    export_labelstudio(table, "a", "up", by="dialogue")
    assert FLUTTER in suggested(files()[0])
    assert export_labelstudio(table, "a", "blank", model="none").prelabelled == 0


@pytest.mark.parametrize("name", ["theirs.jsonl", "theirs.parquet"])
def test_another_system_s_marks_are_matched_by_text(run, dialogues, name):
    first, second = dialogues(2).dialogues()
    other = Mention(0, 0, 2, "症状", "头晕", "阴性")
    theirs = Table.from_dialogues([replace(first, id=second.id, mentions=(other,))], cardiology())
    export_spans(theirs, name) if name.endswith("jsonl") else write_table(theirs, name)
    run(*PUSH, "a", "-o", "up", "--model", name)
    marks = {task["data"]["dialogue_id"]: suggested(task) for task in files()}
    assert marks[first.id] == (other,)
    assert marks[second.id] and other not in marks[second.id]


def test_a_table_without_mentions_gives_no_marks(cli, dialogues):
    dialogues(1)
    assert "holds no mentions" in cli(*PUSH, "a", "-o", "up", "--model", "windows.parquet", fails=True).stderr


def test_dialogues_are_shared_out_by_their_length(run, cli):
    talks = [
        Dialogue(f"d{n}", (Utterance("patient", f"第{n}位"),) * size) for n, size in enumerate([30] + [5] * 6)
    ]
    write_table(Table.from_dialogues(talks, cardiology()), "windows.parquet")
    assert sorted(share["new"] for share in run(*PUSH, "a,b", "--overlap", 0, "-o", "up")["annotators"]) == [
        1,
        6,
    ]


def test_a_project_goes_on_by_the_other_unit(studio, run, dialogues):
    dialogues(1)
    assert run("export-labelstudio", "--annotators", "a")["new"] == 9
    studio.submit(studio.tasks("a")[0], [FLUTTER.label], by="a")
    dialogues(3)
    assert run("export-labelstudio", "--by", "dialogue")["new"] == 2
    assert run("export-labelstudio", "--by", "window")["new"] == 0
    assert run("export-labelstudio", "--by", "dialogue")["new"] == 0
    task = studio.tasks("a 整段")[0]
    studio.submit(task, by="a", result=marked(task, []))
    assert run("export-labelstudio", "--hand-over", "a", "--annotators", "b")["handed_over"] == 1
    progress = {(p["annotator"], p["by"]): (p["done"], p["left"]) for p in run("status")["annotators"]}
    assert progress == {
        ("a", "window"): (1, 0),
        ("a", "dialogue"): (1, 0),
        ("b", "window"): (0, 8),
        ("b", "dialogue"): (0, 1),
    }
    assert suggested(studio.next_task("b 整段"))
    assert run("pull-labelstudio")["annotations"] == 1 + len(task["data"]["mieds"]["ends"])


def test_the_same_dialogues_by_both_units_as_files(run, dialogues):
    dialogues(2)
    run("export-labelstudio", "--annotators", "a", "-o", "up")
    pushed = run("export-labelstudio", "--by", "dialogue", "-o", "up")
    assert (pushed["new"], Path(pushed["form"])) == (2, Path("up/dialogue-form.xml"))
    assert run("export-labelstudio", "-o", "up")["new"] == 0
    assert len(files()) == 18


def test_a_dialogue_s_review_comes_back_as_review_rows(studio, run, dialogues):
    table = dialogues(2)
    run("export-labelstudio", "--annotators", "a")
    cases = [
        DialogueCase(table.dialogues()[0], [FLUTTER], [[PAIN, None]]),
        ReviewCase(table.windows[-1], [()], ""),
    ]
    assert [send_for_review(table, cases, "c").new for _ in range(2)] == [2, 0]
    task = studio.api("GET", f"projects/{studio.projects(review=True)['c']['id']}/next", by="c")
    result = task["predictions"][0]["result"]
    answer = studio.submit(task, by="c", result=result)
    assert "has no status" in run("pull-labelstudio")["problems"][0]["problem"]
    result[0]["value"]["labels"] = ["回答Q"]
    studio.api("PATCH", f"annotations/{answer['id']}/", {"result": result}, by="c")
    assert run("pull-labelstudio").items() >= {"reviewed": 9, "invalid": 0}.items()
    assert [m[:6] for m in read_table("annotations.parquet").dialogues()[0].mentions] == [
        FLUTTER[:6],
        PAIN[:6],
    ]


def test_a_renamed_item_in_finished_dialogues(studio, run, dialogues):
    dialogues(2)
    run(*PUSH, "a")
    task = next(task for task in studio.tasks("a") if task["data"]["dialogue_id"] == "fictional-01")
    answer = studio.submit(task, by="a", result=marked(task, [FLUTTER, PAIN]))
    run("pull-labelstudio")
    Path("new.yaml").write_text(
        "categories: {症状: {statuses: [阳性, 阴性, 未知], items: {心悸: [心慌]}}}", "utf-8"
    )
    run("export-labelstudio", "--ontology", "new.yaml")
    stored = studio.api("GET", f"annotations/{answer['id']}/")["result"]
    assert stored[0]["value"]["taxonomy"][0][:2] == ["症状", "心悸"]
    for output in "annotations.parquet", "afresh.parquet":
        run("pull-labelstudio", "-o", output)
        pulled = read_table(output)
        assert [m.item for m in pulled.dialogues()[0].mentions] == ["心悸", "胸痛"]
        assert {label.item for label in pulled.label_counts()} == {"心悸", "胸痛"}
