"""Installing Label Studio in an environment of its own, since it pins libraries that mieds uses too."""

import platform
import subprocess
import sys
from pathlib import Path

import platformdirs

from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.writing import locked

VERSION = "1.23.2"
NEWEST_PYTHON = (3, 13)

_BEGUN, _DONE = "mieds-installing", "mieds-installed"


def ensure_installed(folder: Path | None = None) -> Path:
    """The environment's Python. An install that was cut short is begun again."""
    folder = folder or platformdirs.user_cache_path("mieds") / f"label-studio-{VERSION}"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if (folder / _DONE).exists() and python.exists():
        return python
    if sys.version_info[:2] > NEWEST_PYTHON:
        raise MiedsError(
            f"Label Studio {VERSION} cannot be installed on Python {platform.python_version()}, for which "
            f"its numpy has no wheel. Install mieds with Python 3.11 to 3.{NEWEST_PYTHON[1]}."
        )
    with locked(folder):
        if (folder / _DONE).exists() and python.exists():
            return python
        log.info("Installing Label Studio %s in %s (about 1 GB, once).", VERSION, folder)
        if (folder / _BEGUN).exists() or not python.exists():
            _run([sys.executable, "-m", "venv", "--clear", str(folder)])
        (folder / _BEGUN).touch()
        pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        _run([*pip, f"label-studio=={VERSION}"])
        (folder / _BEGUN).replace(folder / _DONE)
    return python


def _run(command: list[str]) -> None:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    if done.returncode:
        cause = " ".join(done.stdout.strip().splitlines()[-2:])
        raise MiedsError(
            f"Could not install Label Studio: {cause} Check the network and free space, and run this again. "
            "pip takes a mirror from PIP_INDEX_URL."
        )
