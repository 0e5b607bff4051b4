import shutil

import pytest
from click.testing import CliRunner

from mieds.cli import main


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder and the output of one run of the demo. Tests only read them."""
    folder = tmp_path_factory.mktemp("演示") / "demo"
    result = CliRunner().invoke(main, ["demo", "-o", str(folder)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return folder, result.output


@pytest.fixture
def project(demo, cli, tmp_path):
    """The current folder, holding a copy of what the demo made."""
    return shutil.copytree(demo[0], tmp_path, dirs_exist_ok=True)
