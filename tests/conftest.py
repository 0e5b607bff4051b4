import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from mieds.cli import main
from mieds.dataset.mie import read_mie
from mieds.demo.sample import labelled_sample
from mieds.schemas.ontology_file import cardiology

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test whose needs this machine lacks. In CI nothing may be skipped, so there it fails."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def shared(unavailable):
    if not (SHARED / "data").is_dir():
        unavailable("needs the real corpora in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def chunyu(shared):
    return read_mie(shared / "data/chunyu-mie/dialogues.json", cardiology())


@pytest.fixture(scope="session")
def sample():
    return labelled_sample()


@pytest.fixture(scope="session")
def browser(unavailable):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        unavailable("needs Chromium on PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture(autouse=True)
def no_other_server(monkeypatch, tmp_path_factory):
    """A developer's own server, and their token for it, stay out of the tests."""
    monkeypatch.setenv("MIEDS_SERVER_DIR", str(tmp_path_factory.getbasetemp() / "no-server"))
    monkeypatch.setenv("MIEDS_LANGUAGE", "en")
    monkeypatch.delenv("LABEL_STUDIO_URL", raising=False)
    monkeypatch.delenv("LABEL_STUDIO_API_KEY", raising=False)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in an empty folder. It must succeed or, with `fails=True`, end in a clean error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return run
