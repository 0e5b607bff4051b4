"""`status` leads a newcomer through a project, one command at a time."""

import json
import shlex
from pathlib import Path

import pytest

from mieds.core.writing import write_json_lines
from mieds.demo.sample import answer_tasks, raw_consultations


@pytest.fixture
def status(cli):
    return lambda *exports: json.loads(cli("status", *exports, "--json").stdout)


def stale(standing):
    return [stage["name"] for stage in standing["stages"] if stage["stale"]]


def follow(cli, status, until):
    """Run what `status` says, and return the commands' names."""
    done = []
    while not (command := shlex.split(status()["next"])[1:])[0].startswith(until):
        assert command[0] not in done
        done.append(command[0])
        cli(*command)
    return done


def test_an_empty_folder_starts_with_segment(cli, status):
    assert status()["stages"] == [] and status()["next"].startswith("mieds segment")
    assert "mieds demo" in cli("status").output


def test_following_status_takes_two_rounds_to_a_workbook(cli, status):
    consultations = list(raw_consultations())
    write_json_lines(Path("first.jsonl"), consultations[:25])
    cli("segment", "first.jsonl")
    assert status()["next"] == "mieds serve-labelstudio --annotators NAME,NAME"

    cli("export-labelstudio", "--by", "dialogue", "--annotators", "a", "-o", "tasks")
    answer_tasks(Path("tasks"), Path("exports"), mistakes=0, seed=0)
    assert stale(status("exports")) == ["annotations.parquet"]
    cli(*shlex.split(status("exports")["next"])[1:])
    assert follow(cli, status, until="predict") == ["adjudicate", "build-splits", "train-baseline"]
    assert stale(status()) == []

    write_json_lines(Path("second.jsonl"), consultations[25:])
    cli("segment", "first.jsonl", "second.jsonl")
    cli("export-labelstudio", "-o", "more-tasks")
    answer_tasks(Path("more-tasks"), Path("more-exports"), mistakes=0, seed=0)
    cli("pull-labelstudio", "exports", "more-exports")
    assert stale(status()) == ["labelled.parquet"]
    cli("adjudicate")
    assert stale(status()) == ["splits"]
    cli("build-splits")
    assert "has not learned from" in status()["stages"][-1]["stale"]
    assert follow(cli, status, until="predict") == ["train-baseline"]
    cli(*shlex.split(status()["next"])[1:])
    assert Path("findings.xlsx").is_file()


def test_exports_that_were_named_have_to_be_readable(cli):
    Path("export.json").write_text("[{", "utf-8")
    assert "export.json" in cli("status", "export.json", fails=True).stderr
