"""Which folder may import which, and which libraries load late."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from mieds.cli import FOLDERS

ROOT = Path(__file__).resolve().parents[1]
MAY_IMPORT = {
    "core": set(),
    "schemas": {"core"},
    "text": {"core", "schemas"},
    "dataset": {"core", "schemas", "text"},
    "annotate": {"core", "schemas", "text", "dataset"},
    "baseline": {"core", "schemas", "text", "dataset"},
    "project": {"core", "schemas", "text", "dataset", "annotate", "baseline"},
    "notes": {"core", "schemas", "text", "dataset", "baseline"},
}
HEAVY = {"torch", "label_studio_sdk", "statsmodels", "jieba", "sklearn", "gensim", "transformers"}


def imported_folders(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "mieds" and name[1] != "__version__")


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    for path in (ROOT / folder).rglob("*.py"):
        if path.name != "commands.py":
            assert set(imported_folders(path)) <= MAY_IMPORT[folder] | {folder}, path


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_loads_no_library_but_click():
    loaded = loaded_by("from mieds.cli import main\nmain(['--help'], standalone_mode=False)")
    assert not loaded & (HEAVY | {"numpy", "pyarrow", "mieds.schemas"})


def test_commands_load_heavy_libraries_only_when_they_run():
    assert not loaded_by("\n".join(f"import mieds.{folder}.commands" for folder in FOLDERS.values())) & HEAVY


def test_a_command_needs_no_pandas_and_leaves_dataframes_working(tmp_path):
    (tmp_path / "raw.txt").write_text("患者：胸闷", "utf-8")
    loaded_by(
        f"import os\nos.chdir({str(tmp_path)!r})\n"
        "from mieds.cli import main\nmain(['segment', 'raw.txt'], standalone_mode=False)\n"
        "from mieds.schemas import read_table\ntable = read_table('windows.parquet')\n"
        "assert 'pandas' not in sys.modules\n"
        "import pandas\nframe = pandas.DataFrame(table.rows.to_pydict())\n"
        "assert read_table(frame).windows == table.windows\n"
        "assert read_table(table.to_pandas()).windows == table.windows"
    )
