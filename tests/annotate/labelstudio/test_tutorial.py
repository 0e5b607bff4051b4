"""The tutorial and the Python page, run as written, with simulated annotators."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from mieds.annotate.labelstudio.dialogue_form import read_dialogue, to_result
from mieds.baseline import load_model
from mieds.core.writing import write_json_lines
from mieds.demo.sample import raw_consultations
from mieds.schemas import load_ontology, read_table

DOCS = Path(__file__).resolve().parents[3] / "docs"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def people(server, cli, monkeypatch):
    """Do the labelling the first time that it is called, and the review the second. Wang misses a mention."""
    monkeypatch.setenv("MIEDS_SERVER_DIR", str(server.folder))
    write_json_lines(Path("consultations.jsonl"), raw_consultations())

    def work(_prompt=""):
        server.accounts = type(server)().accounts
        ontology, review = load_ontology("ontology.yaml"), bool(server.projects(review=True))
        model = load_model("lexicon", ontology)
        for name in server.projects(review):
            for task in server.tasks(name, review):
                dialogue = read_dialogue(task["data"])
                mentions = model(dialogue.utterances).mentions[name == "wang" :]
                server.submit(task, by=name, result=to_result(dialogue, mentions, ontology))

    return work


def assert_a_finished_round():
    labelled = read_table("labelled.parquet")
    assert len(labelled.dialogues()) == 30
    assert {"single", "review"} <= set(labelled.column("decision")) <= {"single", "unanimous", "review"}
    assert len({*labelled.column("dialogue_id"), *read_table("selected.parquet").column("dialogue_id")}) == 40
    assert "胸闷" in pd.read_excel("findings.xlsx", engine="calamine").to_csv()


def test_the_tutorial(cli, people):
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        _, *arguments = shlex.split(line)
        cli(*arguments)
        if {"--review", "--overlap"} & set(arguments):
            people()
    assert_a_finished_round()
    assert "胸闷" in Path("notes.html").read_text(encoding="utf-8")


def test_the_python_page(cli, people, capsys):
    cli("ontology", "-o", "ontology.yaml")
    for block in blocks("python.md", "python"):
        exec(block, {"input": people})
    assert_a_finished_round()
    assert "Finding(category='症状', item='胸闷'" in capsys.readouterr().out
