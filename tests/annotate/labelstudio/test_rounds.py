"""Later rounds: answers stay with their text, and a folder remembers."""

import json
import shutil
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mieds.annotate.labelstudio import dialogue_form, forms
from mieds.annotate.labelstudio.campaign import campaign_name, read_stamp
from mieds.annotate.labelstudio.pull import pull_labelstudio
from mieds.annotate.labelstudio.push import export_labelstudio
from mieds.annotate.labelstudio.review import ReviewCase, send_for_review
from mieds.annotate.labelstudio.tasks import read_task
from mieds.schemas.dialogue import Dialogue, Label, Mention, Utterance
from mieds.schemas.ontology_file import cardiology, load_ontology
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Table

PUSH = ("export-labelstudio", "--annotators")
DIZZY = Label("症状", "头晕", "阳性")


@pytest.fixture
def batch(sample):
    """Some of the sample's dialogues, under the ids 1, 2 and so on unless others are given."""

    def make(numbers, ids=None, ontology=sample.ontology, **shape):
        chosen = [sample.dialogues()[number] for number in numbers]
        names = map(str, ids or range(1, len(chosen) + 1))
        return Table.from_dialogues([replace(d, id=next(names)) for d in chosen], ontology, **shape)

    return make


def answer_files(folder):
    """An export in which every task is answered, as Label Studio would number them."""
    tasks = [t for path in sorted(Path(folder).glob("*tasks-*.json")) for t in json.loads(path.read_bytes())]
    for number, task in enumerate(tasks, 1):
        read = read_task(task, "a test")
        result = forms.to_result([DIZZY])
        if read.cut:
            result = dialogue_form.to_result(read.dialogue, [Mention(0, 0, 1, *DIZZY)], cardiology())
        task |= {
            "id": number,
            "annotations": [{"id": zlib.crc32(repr(task).encode()), "completed_by": 1, "result": result}],
        }
    Path(f"{folder}.json").write_text(json.dumps(tasks), "utf-8")
    return f"{folder}.json"


def texts(table):
    return sorted(dialogue.utterances for dialogue in table.labelled().dialogues())


# Which dialogues, in which order, and so under which ids; the unit; and the folder of files.
steps = st.tuples(
    st.lists(st.integers(0, 5), min_size=1, max_size=4, unique=True),
    st.sampled_from([None, "window", "dialogue"]),
    st.sampled_from(["up", "up", "elsewhere"]),
)


@settings(max_examples=12)
@given(st.lists(steps, min_size=2, max_size=4))
def test_whatever_the_ids_do_each_answer_stays_with_its_text(sample, rounds):
    said, seen = sample.dialogues(), set()
    with TemporaryDirectory() as folder:
        for numbers, by, place in rounds:
            renamed = [replace(said[number], id=str(name)) for name, number in enumerate(numbers)]
            table = Table.from_dialogues(renamed, sample.ontology)
            export_labelstudio(table, "a", Path(folder, place), by=by, model="none", folder=folder)
            again = export_labelstudio(table, output=Path(folder, place), folder=folder)
            pull = pull_labelstudio(
                answer_files(Path(folder, place)), Path(folder, "a.parquet"), folder=folder
            )
            seen |= {said[number].utterances for number in numbers}
            assert (again.new, pull.invalid) == (0, 0)
            assert set(texts(pull.table)) == seen


@pytest.mark.parametrize("by", ["window", "dialogue"])
def test_a_new_batch_with_the_old_ids_takes_nothing_away(run, batch, by):
    march, april = batch(range(4)), batch(range(4, 8))
    write_table(march, "windows.parquet")
    run(*PUSH, "a", "-o", "up", "--by", by)
    run("pull-labelstudio", answer_files("up"))
    write_table(april, "windows.parquet")
    assert run("export-labelstudio", "-o", "up", "--replace-changed")["dialogues"] == 8
    assert run("pull-labelstudio", answer_files("up"))["changed_since"] == []
    pulled = read_table("annotations.parquet")
    assert texts(pulled) == sorted(d.utterances for d in (*march.dialogues(), *april.dialogues()))
    assert [w[:4] for w in pulled.of_dialogues("1234").windows] == [w[:4] for w in march.windows]


def test_a_deleted_project_s_ids_and_finished_work_are_not_handed_out_again(studio, run, batch):
    for table, new in (batch([0]), 9), (batch([1, 0]), 9), (batch([2, 1]), 8):
        write_table(table, "windows.parquet")
        assert run(*PUSH, "a")["new"] == new
        studio.submit_all("a", lambda _: [DIZZY])
        run("pull-labelstudio")
        studio.api("DELETE", f"projects/{studio.projects()['a']['id']}/")
    assert texts(read_table("annotations.parquet")) == sorted(
        d.utterances for d in batch(range(3)).dialogues()
    )


def test_pulled_dialogues_do_not_go_into_another_folder_of_files(cli, batch):
    export_labelstudio(batch([0, 1]), "a,b", "up", by="dialogue", overlap=0.5)
    pull_labelstudio(answer_files("up"))
    assert export_labelstudio(batch([2, 1, 0]), output="later", overlap=0).new == 1


def test_renamed_reordered_or_recut_dialogues_are_not_handed_out_again(cli, batch):
    export_labelstudio(batch([0, 1, 1, 2]), "a", "up")
    for table in batch([2, 1, 0, 1]), batch([0, 1], "xy"), batch([0, 1, 1, 2], size=3, step=2):
        assert export_labelstudio(table, output="up").new == 0
    assert export_labelstudio(batch([1, 1, 1], "xyz"), output="up").dialogues == 5


def test_a_shortened_dialogue_is_not_joined_to_the_end_of_the_old_one(cli, batch):
    [long] = batch([0]).dialogues()
    short = replace(long, utterances=(*long.utterances[:4], Utterance("patient", "上个月做过")))
    for dialogue in long, short:
        export_labelstudio(Table.from_dialogues([dialogue], cardiology()), "a", "up", replace_changed=True)
    assert texts(pull_labelstudio(answer_files("up")).table) == sorted([long.utterances, short.utterances])


@pytest.mark.parametrize("by", ["window", "dialogue"])
def test_an_edited_dialogue_goes_out_anew_as_files(cli, run, batch, by):
    first, second = batch([0, 1]).dialogues()
    export_labelstudio(batch([0, 1]), "a", "up", by=by)
    edited = replace(first, utterances=(*first.utterances[:-1], Utterance("patient", "还有点头晕")))
    write_table(Table.from_dialogues([edited, second], cardiology()), "windows.parquet")
    assert "--replace-changed" in cli("export-labelstudio", "-o", "up", fails=True).stderr
    assert run("export-labelstudio", "-o", "up", "--replace-changed")["new"] == 1
    assert run("export-labelstudio", "-o", "up")["new"] == 0
    assert texts(pull_labelstudio(answer_files("up")).table) == sorted([edited.utterances, second.utterances])


def test_only_the_flag_changes_the_form(studio, run, batch, monkeypatch):
    def offered():
        return read_stamp(studio.api("GET", f"projects/{project}/")["label_config"], "a test").ontology

    Path("own.yaml").write_text("categories: {检查: {statuses: [做了], items: [pet-ct]}}", "utf-8")
    own = load_ontology("own.yaml")
    name = export_labelstudio(batch([0], ontology=own), "a").campaign
    project = studio.projects()["a"]["id"]
    export_labelstudio(batch([1]))
    export_labelstudio(batch([2]), "a", campaign=name, folder="elsewhere")
    assert offered() == own
    export_labelstudio(batch([2]), campaign=name, folder="elsewhere", ontology="general")
    export_labelstudio(batch([3], ontology=own))  # this folder has missed the change
    assert offered() == load_ontology("general")


def test_forgetting_the_options_changes_nothing(run, batch):
    options = (
        "--annotators",
        "a,b,c",
        "--overlap",
        0.5,
        "--seed",
        7,
        "--random-windows",
        "--model",
        "lexicon",
    )
    for name, later in ("told", options), ("forgetful", ()):
        for table, flags in (batch([0, 1]), options), (batch([0, 1, 2, 3]), later):
            write_table(table, "windows.parquet")
            run("export-labelstudio", "-o", name, "--campaign", name, *flags)
    told, forgetful = (
        {
            path.name: [(t["data"]["window_id"], t.get("predictions")) for t in json.loads(path.read_bytes())]
            for path in Path(name).glob("*.json")
        }
        for name in ("told", "forgetful")
    )
    assert told == forgetful and len(told) == 6


def test_a_push_that_names_no_table_after_a_batch_does_not_hand_out_the_pool(run, batch):
    write_table(batch(range(8)), "windows.parquet")
    write_table(batch([0]), "selected.parquet")
    run(*PUSH, "a", "selected.parquet", "-o", "up", "--by", "dialogue")
    assert run("export-labelstudio", "-o", "up", "--ontology", "general")["new"] == 0
    assert run("export-labelstudio", "-o", "up", "windows.parquet")["new"] == 7


def test_small_batches_add_up_to_the_overlap(cli, batch):
    for start in range(0, 20, 4):
        table = batch(range(start, start + 4), range(start, start + 4))
        pushed = export_labelstudio(table, "a,b", "up", by="dialogue", model="none")
    assert (pushed.dialogues, pushed.shared) == (20, 2)


def test_two_first_pushes_and_two_pulls_at_once(studio, cli, batch):
    def both(*commands):
        with ThreadPoolExecutor() as pool:
            list(
                pool.map(
                    lambda words: subprocess.run([sys.executable, "-m", "mieds", *words], check=True),
                    commands,
                )
            )

    write_table(batch([0]), "windows.parquet")
    before = studio.api("GET", "projects/", include="id")["count"]
    both((*PUSH, "a,b", "--overlap", "1"), (*PUSH, "a,b", "--overlap", "1"))
    assert studio.api("GET", "projects/", include="id")["count"] == before + 2
    assert list(studio.holders().values()) == [["a", "b"]] * 9
    for name in "ab":
        studio.submit_all(name, lambda _: [])
    both(*(("pull-labelstudio", "--project", str(project["id"])) for project in studio.projects().values()))
    assert len(read_table("annotations.parquet")) == 18


def test_a_copy_leaves_the_original_s_campaign_alone_and_a_moved_folder_keeps_it(
    studio, cli, run, batch, monkeypatch
):
    root = Path.cwd()
    name = export_labelstudio(batch([0]), "a", folder="first").campaign
    monkeypatch.chdir("first")
    studio.submit(studio.tasks("a")[0], by="a")
    run("pull-labelstudio")
    before = studio.tasks("a")
    monkeypatch.chdir(shutil.copytree(root / "first", root / "copy"))
    write_table(batch([0, 1]), "windows.parquet")
    assert f"--campaign {name}" in cli("export-labelstudio", fails=True).stderr
    write_table(batch([1]), "windows.parquet")
    assert run("export-labelstudio", "--ontology", "general")["campaign"] == campaign_name(Path()) != name
    studio.submit(studio.tasks("a")[0], by="a")
    assert run("pull-labelstudio")["annotations"] == 2
    monkeypatch.chdir((root / "first").rename(root / "moved"))
    assert studio.tasks("a") == before
    assert (export_labelstudio(batch([0, 2])).campaign, len(studio.holders())) == (name, 17)


@pytest.mark.parametrize("by", ["window", "dialogue"])
def test_no_file_s_name_reaches_a_task(cli, batch, by):
    name = "周雨桐_13912345670"
    table = replace(batch([0], [name]), options={"segment": {"step": 1, "rules": f"{name}.yaml"}})
    export_labelstudio(table, "a", "up", by=by)
    send_for_review(table, [ReviewCase(table.windows[0], [()], "")], "b", output="up")
    sent = "".join(path.read_text("utf-8") for path in Path("up").iterdir())
    assert "周雨桐" not in sent + str(read_stamp(sent, "a test")) and "13912345670" not in sent
    assert export_labelstudio(table, output="up").new == 0
    assert set(pull_labelstudio(answer_files("up")).table.column("dialogue_id")) == {name}


def test_patients_who_are_asked_the_same_are_told_apart(cli):
    def table(*answers):
        asked = ["您好，请问哪里不舒服？有多久了？", "以前有没有高血压、糖尿病？平时吃什么药？"]
        turns = [
            u
            for pair in zip(asked, answers, strict=True)
            for u in map(Utterance, ("doctor", "patient"), pair)
        ]
        return Table.from_dialogues([Dialogue("1", tuple(turns))], cardiology())

    export_labelstudio(table("胸闷三天", "没有"), "a", "up")
    assert export_labelstudio(table("头晕半个月了", "没有"), output="up").new == 4


def test_a_whole_batch_of_lookalikes_is_new(cli):
    for month in "三四":
        talks = [
            Dialogue(n, (Utterance("patient", f"{month}月第{n}位患者，最近总是胸闷，晚上更明显"),))
            for n in "123"
        ]
        assert export_labelstudio(Table.from_dialogues(talks, cardiology()), "a", "up").new == 3
