"""Faults injected by a proxy in front of the real server: nothing is lost or doubled."""

import subprocess
import sys
from pathlib import Path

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
