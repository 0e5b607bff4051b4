"""The tutorial and the Python page, run as written, with simulated annotators."""

import re
import shlex
from pathlib import Path

import pytest

from mieds.annotate import assist
from mieds.annotate.labelstudio.tasks import read_window
from mieds.baseline import load_model
from mieds.core.writing import write_json_lines
from mieds.demo.sample import raw_consultations
from mieds.schemas import read_table

DOCS = Path(__file__).resolve().parents[3] / "docs"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def people(server, cli, sample, monkeypatch):
    """Do the labelling the first time that it is called, and the review the second."""
    monkeypatch.setenv("MIEDS_SERVER_DIR", str(server.folder))
    write_json_lines(Path("consultations.jsonl"), raw_consultations())
    truth = {window.key: window.labels for window in sample.windows}

    def work(_prompt=""):
        server.accounts = type(server)().accounts
        if server.projects(review=True):
            for task in server.tasks("chen", review=True):
                server.submit(task, truth[read_window(task["data"]).key], by="chen")
        else:
            server.submit_all("li", lambda window: truth[window.key])
            server.submit_all("wang", lambda window: truth[window.key][: 9 if window.window_index else 0])

    return work


def assert_a_finished_round():
    labelled = read_table("labelled.parquet")
    assert len(labelled.dialogues()) == 30
    assert set(labelled.column("decision")) == {"single", "unanimous", "review"}
    assert len({*labelled.column("dialogue_id"), *read_table("selected.parquet").column("dialogue_id")}) == 40
    assert "胸闷" in Path("notes.html").read_text(encoding="utf-8")


def test_the_tutorial(cli, people):
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        _, *arguments = shlex.split(line)
        if arguments == ["assist"]:
            # The command would run until it is stopped.
            with assist(load_model("lexicon")):
                people()
        else:
            cli(*arguments)
        if "--review" in arguments:
            people()
    assert_a_finished_round()


def test_the_python_page(cli, people, capsys):
    cli("ontology", "-o", "ontology.yaml")
    for block in blocks("python.md", "python"):
        exec(block, {"input": people})
    assert_a_finished_round()
    assert "Finding(category='症状', item='胸闷'" in capsys.readouterr().out
