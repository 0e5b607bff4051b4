"""Faults injected by a proxy in front of the real server: nothing is lost or doubled."""

import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import pytest

from mieds.schemas.parquet import read_table

PUSH = ("export-labelstudio", "--annotators", "a,b", "--overlap", "0.25")


def assert_each_window_once(studio):
    holders = studio.holders().values()
    assert sorted(map(len, holders)) == [1] * 18 + [2] * 6
    assert all(len(set(people)) == len(people) for people in holders)


@pytest.mark.parametrize(
    ("fault", "when", "skip"),
    [
        ("504", "POST /api/projects/", 0),  # the project is made
        ("504", "/import", 0),
        ("refused", "/import", 1),
        ("cut", "/import", 1),
        ("silent", "/import", 0),
    ],
)
def test_a_push_that_failed_is_finished_by_a_rerun(studio, proxy, cli, windows, fault, when, skip):
    windows(24)
    proxy.fail(fault, when, skip)
    patience = ("--timeout", 5) if fault == "silent" else ()
    assert "Run the command again" in cli(*PUSH, *patience, fails=True).stderr
    proxy.fail(None)
    cli(*PUSH)
    assert_each_window_once(studio)


def test_a_push_that_was_killed_is_finished_by_a_rerun(studio, proxy, cli, windows):
    windows(24)
    proxy.fail("silent", "/import")
    with subprocess.Popen([sys.executable, "-m", "mieds", *PUSH]) as process:
        assert proxy.arrived.wait(120)
        process.kill()
    proxy.fail(None)
    cli(*PUSH)
    assert_each_window_once(studio)


def test_an_import_that_lands_after_the_rerun_is_undone_without_losing_an_answer(
    studio, proxy, cli, run, windows
):
    windows(6)
    proxy.fail("late", "/import")
    cli("export-labelstudio", "--annotators", "a", "--timeout", 5, fails=True)
    proxy.fail(None)
    cli("export-labelstudio", "--annotators", "a")
    proxy.release.set()
    assert proxy.delivered.wait(120)
    late_copy = studio.tasks("a")[-1]
    studio.submit(late_copy, by="a")
    assert run("export-labelstudio", "--annotators", "a")["doubles_removed"] == 6
    assert list(studio.holders().values()) == [["a"]] * 6
    assert late_copy in studio.tasks("a")


def test_prelabels_are_stored_once_and_shown_after_a_failure(studio, proxy, cli, windows):
    windows(3)
    cli("export-labelstudio", "--annotators", "a")
    proxy.fail("504", "/import/predictions")
    cli("export-labelstudio", "--annotators", "a", "--model", "lexicon", fails=True)
    cli("export-labelstudio", "--annotators", "a", "--model", "lexicon")
    assert len(studio.next_task("a")["predictions"]) == 1


def test_a_hand_over_that_failed_is_finished_by_a_rerun(studio, proxy, cli, windows):
    windows(6)
    cli("export-labelstudio", "--annotators", "a")
    proxy.fail("refused", "delete_tasks")
    cli("export-labelstudio", "--annotators", "b", "--hand-over", "a", fails=True)
    cli("export-labelstudio", "--annotators", "b", "--hand-over", "a")
    assert list(studio.holders().values()) == [["b"]] * 6


def test_a_task_answered_during_a_hand_over_is_not_deleted(studio, proxy, cli, run, windows):
    windows(3)
    cli("export-labelstudio", "--annotators", "a")
    task = studio.tasks("a")[0]
    proxy.fault_for = lambda line: "delete_tasks" in line and studio.submit(task, by="a") and None
    cli("export-labelstudio", "--annotators", "b", "--hand-over", "a")
    assert studio.tasks("a") == [task]
    assert run("pull-labelstudio")["annotators"] == {"a": 1}


def test_a_pull_that_fails_halfway_leaves_the_table_untouched(studio, proxy, cli, windows):
    windows(24)
    cli(*PUSH)
    studio.submit(studio.tasks("a")[0], by="a")
    cli("pull-labelstudio")
    before = Path("annotations.parquet").read_bytes()
    studio.submit(studio.tasks("b")[0], by="b")
    for fault, when, cause in [
        ("504", "/download", "HTTP 504"),
        ("cut", "/download", "connection broke"),
        ("one short", "/download", "its export holds"),
    ]:
        proxy.fail(fault, when, skip=1)
        assert cause in cli("pull-labelstudio", fails=True).stderr
        assert Path("annotations.parquet").read_bytes() == before
    proxy.fail(None)
    cli("pull-labelstudio")
    assert sorted(read_table("annotations.parquet").column("annotator")) == ["a", "b"]


@pytest.mark.parametrize("ending", ["failed", "in_progress", "short", "completed"])
def test_a_hand_over_waits_for_a_queued_import(studio, proxy, cli, windows, ending):
    windows(3)
    cli("export-labelstudio", "--annotators", "a")
    proxy.fail("queued", "/import")
    proxy.ending = ending
    impatient = ("--timeout", 5) if ending == "in_progress" else ()
    cli(
        "export-labelstudio", "--annotators", "b", "--hand-over", "a", *impatient, fails=ending != "completed"
    )
    assert list(studio.holders().values()) == [["b" if ending == "completed" else "a"]] * 3


def test_a_server_too_old_for_the_form_is_refused(studio, proxy, cli, windows):
    windows(3)
    proxy.fail("old", "/version")
    assert "1.13.1 is too old for the form. Upgrade it to 1.14" in cli(*PUSH, fails=True).stderr
    assert not [line for line in proxy.seen if line.startswith("POST")]


def test_what_another_s_server_cannot_enforce_is_said_once(studio, cli, windows, monkeypatch):
    said = []
    for count in 12, 24:
        windows(count)
        said.append(cli(*PUSH).stderr.count("every account can read"))
    monkeypatch.setenv("MIEDS_SERVER_DIR", str(studio.folder))
    assert (*said, cli(*PUSH, "--campaign", f"own-{uuid4().hex}").stderr.count("every account")) == (1, 0, 0)


def test_no_copy_of_the_text_stays_on_the_server(studio, proxy, cli, windows):
    def copies():
        return {path for path in (studio.folder / "data").rglob("*.json") if "export" in path.parts} - before

    before = set()
    before = copies()
    windows(3)
    # Deleting a project mutes the server's signals for a moment.
    studio.api("DELETE", f"projects/{studio.api('POST', 'projects/', {'title': 'other'})['id']}/")
    cli("export-labelstudio", "--annotators", "a")
    for when in "POST /api/projects/", "/download":
        proxy.fail("504", when)
        cli("status", fails=True)
        assert not copies()
    proxy.fail("silent", "/download")
    with subprocess.Popen([sys.executable, "-m", "mieds", "pull-labelstudio"]) as process:
        assert proxy.arrived.wait(120)
        proxy.fail(None)
        cli("status")
        assert len(copies()) == 1  # it is in use
        process.kill()
    cli("pull-labelstudio")
    assert not copies()


def test_a_later_pull_fetches_only_changes_and_equals_a_whole_one(studio, proxy, run, windows, monkeypatch):
    def pulls_alike(snapshots):
        proxy.fail(None)
        quick = run("pull-labelstudio"), run("status")
        assert sum("/download" in line for line in proxy.seen) == snapshots
        with monkeypatch.context() as patch:
            patch.setattr("mieds.annotate.labelstudio.projects.MIN_COPIED_TASKS", 1000)
            whole = run("pull-labelstudio", "-o", "whole.parquet"), run("status")
        assert quick == (whole[0] | {"output": "annotations.parquet"}, whole[1])
        assert read_table("annotations.parquet").rows == read_table("whole.parquet").rows

    monkeypatch.setattr("mieds.annotate.labelstudio.projects.MIN_COPIED_TASKS", 10)
    monkeypatch.setattr("mieds.annotate.labelstudio.projects._IN_FLIGHT", timedelta(seconds=-1))
    windows(24)
    run("export-labelstudio", "--annotators", "a", "--model", "lexicon")
    tasks, first = studio.tasks("a"), studio.next_task("a")
    edited = studio.submit(first, by="a", parent_prediction=first["predictions"][0]["id"])
    deleted = studio.submit(tasks[1], by="a")
    pulls_alike(snapshots=1)
    studio.api("PATCH", f"annotations/{edited['id']}/", {"result": first["predictions"][0]["result"]}, by="a")
    studio.api("DELETE", f"annotations/{deleted['id']}/")
    studio.submit(tasks[2], by="a")
    studio.submit(tasks[3], by="a", was_cancelled=True)
    studio.api("POST", f"tasks/{tasks[4]['id']}/drafts", {"result": []}, by="a")
    pulls_alike(snapshots=0)
    studio.api("DELETE", f"tasks/{tasks[5]['id']}/")
    studio.api("POST", f"projects/{studio.projects()['a']['id']}/import", [{"data": tasks[6]["data"]}])
    pulls_alike(snapshots=1)
    [copy] = Path(".labelstudio").iterdir()
    copy.write_bytes(copy.read_bytes()[:-40])
    pulls_alike(snapshots=1)
