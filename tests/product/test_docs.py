import re
import runpy
import shlex
from importlib import import_module
from pathlib import Path

import click
import pytest

from mieds.cli import STAGES, main
from mieds.schemas import load_ontology

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def commands_on(page):
    code = "".join(re.findall("```.*?```", read(page), re.DOTALL))
    return re.findall(r"(?:^|Example: )mieds (.*)", code, re.MULTILINE)


def test_the_command_reference_is_current():
    assert runpy.run_path(ROOT / "docs/write_commands.py")["reference"]() == read("docs/commands.md")


def test_each_command_has_its_summary_and_an_example():
    for name, (_, summary) in (entry for commands in STAGES.values() for entry in commands.items()):
        text = main.get_command(None, name).help
        assert text.startswith(summary) and f"Example: mieds {name}" in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_in_the_docs_have_the_options_shown(page):
    for line in commands_on(page):
        name, *arguments = shlex.split(line, comments=True)
        command = main.get_command(None, name)
        assert command, line
        command.make_parser(click.Context(command)).parse_args(arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings], target


@pytest.mark.parametrize("package", ["schemas", "dataset", "annotate", "baseline", "notes", "project"])
def test_every_public_name_loads_and_is_documented(package):
    module = import_module(f"mieds.{package}")
    for name in module.__all__:
        assert getattr(module, name).__doc__ and name in read("docs/python.md"), name


@pytest.mark.parametrize("page", ["README", "docs/tutorial"])
def test_the_chinese_pages_run_the_same_commands(page):
    english, chinese = (
        [shlex.split(line, comments=True) for line in commands_on(f"{page}{ending}")]
        for ending in (".md", ".zh.md")
    )
    assert english == chinese


def test_the_example_ontology_loads(tmp_path):
    (tmp_path / "o.yaml").write_text(
        re.search("```yaml(.*?)```", read("docs/ontology.md"), re.DOTALL)[1], "utf-8"
    )
    assert len(load_ontology(tmp_path / "o.yaml").labels) == 18


@pytest.mark.parametrize("page", ["README.md", "README.zh.md"])
def test_the_readme_commands_run(page, cli, project):
    Path("consultations").mkdir()
    Path("consultations.jsonl").rename("consultations/fictional.jsonl")
    # These need a server; the tutorial's test runs them against one.
    lines = [line for line in commands_on(page) if "labelstudio" not in line.split()[0]]
    assert len(lines) > 5
    for line in lines:
        cli(*shlex.split(line, comments=True))
