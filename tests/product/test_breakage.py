"""Whatever goes wrong, a command says why in one message and loses nothing."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mieds.schemas import read_table, write_table

WRITERS = [
    "segment consultations.jsonl",
    "export-labelstudio --annotators x,y -o more-tasks",
    "pull-labelstudio exports",
    "agreement --resamples 10 --report agreement.html",
    "adjudicate",
    "audit --model-windows 0 --report audit.html",
    "build-splits --fresh",
    "export-mie splits",
    "train-baseline --model quick",
    "predict model windows.parquet --records records.jsonl",
    "evaluate model splits --report evaluation.html",
    "explain model windows.parquet",
    "learning-curve --model lexicon",
    "select --labelled splits/dev.parquet --model model",
    "write-notes model windows.parquet",
]
# Each command that reads a table, with a table that suits it and, if there is one, a kind that does not.
READERS = {
    "export-labelstudio {} --annotators x,y -o more-tasks": ("windows", "annotations"),
    "agreement {}": ("annotations", "labelled"),
    "adjudicate {}": ("annotations", "windows"),
    "audit {}": ("labelled", None),
    "build-splits {}": ("labelled", "annotations"),
    "export-mie {}": ("labelled", "annotations"),
    "predict model {}": ("windows", "annotations"),
    "evaluate lexicon {}": ("labelled", "windows"),
    "evaluate {} splits": ("predictions", "annotations"),
    "explain model {}": ("windows", "annotations"),
    "cross-validate {}": ("labelled", "annotations"),
    "learning-curve {}": ("labelled", "annotations"),
    "select {}": ("windows", "annotations"),
    "write-notes model {}": ("windows", "annotations"),
}


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    }


def error_of(result):
    *_, last = result.stderr.splitlines()
    assert last.startswith("Error: ")
    return last


@pytest.mark.parametrize("command", WRITERS)
def test_a_disk_that_fills_up(cli, project, command):
    resource = pytest.importorskip("resource")
    before, limits = contents(project), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        result = cli(*command.split(), fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "could not be written" in error_of(result)
    assert contents(project) == before


@pytest.mark.parametrize("command", WRITERS)
def test_a_read_only_folder(cli, project, command, monkeypatch):
    before, real_open = contents(project), Path.open

    # Root may write anywhere, so the refusal is injected.
    def refusing_open(path, mode="r", *arguments, **options):
        if "w" in mode:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        return real_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", refusing_open)
    assert "could not be written (Permission denied)" in error_of(cli(*command.split(), fails=True))
    assert contents(project) == before


KILLED_AT_RENAME = """
import os, sys
from mieds.cli import main
survives = int(sys.argv.pop(1))
def die(event, arguments):
    global survives
    if event == "os.rename" and "__pycache__" not in str(arguments[0]):
        survives -= 1
        if survives < 0:
            os._exit(9)
sys.addaudithook(die)
main()
"""


def killed(command, renames):
    process = subprocess.run(
        [sys.executable, "-c", KILLED_AT_RENAME, str(renames), *command.split()], check=False
    )
    return process.returncode == 9


@pytest.mark.parametrize("command", WRITERS)
def test_a_kill_before_the_output_is_whole(cli, project, command):
    before = contents(project)
    assert killed(command, renames=0)
    assert before.items() <= contents(project).items()
    cli(*command.split())
    assert not list(project.rglob("*.partial"))


def test_a_kill_between_the_two_renames_of_a_folder(cli, project):
    (project / "model/mine.txt").write_bytes(b"mine")
    assert killed("train-baseline --model quick", renames=1)
    cli("train-baseline", "--model", "quick")
    assert (project / "model/mine.txt").read_bytes() == b"mine"


@pytest.mark.parametrize("command", READERS)
def test_a_table_that_is_cut_short_newer_or_of_the_wrong_kind(cli, project, command, monkeypatch):
    right, wrong = READERS[command]
    Path("short.parquet").write_bytes(Path(f"{right}.parquet").read_bytes()[:-50])
    with monkeypatch.context() as patch:
        patch.setattr("mieds.schemas.table.FORMAT_VERSION", 99)
        write_table(read_table(f"{right}.parquet"), "newer.parquet")
    before = contents(project)
    causes = {"short": "not a whole Parquet file", "newer": "format version 99"} | (
        {wrong: ""} if wrong else {}
    )
    for name, cause in causes.items():
        error = error_of(cli(*command.format(f"{name}.parquet").split(), fails=True))
        assert f"{name}.parquet" in error and cause in error
    assert contents(project) == before


@pytest.mark.parametrize(
    "command",
    [
        "segment consultations.jsonl -o annotations.parquet",
        "predict model windows.parquet -o labelled.parquet",
        "predict model consultations.jsonl --records consultations.jsonl",
        "evaluate model splits --report annotations.parquet",
        "explain model windows.parquet -o consultations.jsonl",
        "write-notes model windows.parquet -o consultations.jsonl",
        "export-mie labelled.parquet -o annotations.parquet",
        "export-mie labelled.parquet -o exports/tasks-sim-a.json",
        "export-mie labelled.parquet -o consultations.jsonl",
        "train-baseline --model lexicon -o splits",
        "build-splits -o exports",
    ],
)
def test_a_slip_of_the_output_name_replaces_nobodys_work(cli, project, command):
    before = contents(project)
    error_of(cli(*command.split(), fails=True))
    assert contents(project) == before
