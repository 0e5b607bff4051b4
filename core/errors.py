"""The one exception that users are meant to see, and its words on the command line and in Python."""

import re
from importlib.util import find_spec

# The flags and commands whose Python names are not their own with underscores.
_IN_PYTHON = {
    "-o": "output",
    "--random": "at_random",
    "--review": "reviewer",
    "--project": "projects",
    "--speaker": "RawOptions.speakers",
    "--rules": "RawOptions.rules",
    **{f"--{name}-column": f"RawOptions.columns['{name}']" for name in ("id", "speaker", "text", "order")},
    **{f"--no-{name}": f"RawOptions.{name}=False" for name in ("join", "clean", "mask")},
    "ontology": "save_ontology",
    "select": "select_dialogues",
    "status": "project_status",
    "agreement": "measure_agreement",
}
_FLAG = re.compile(r"(?<![^\s(`])(?:--[a-z][a-z-]*[a-z]|-o)(?![\w/-]|\.\w)")
_COMMAND = re.compile(r"(?:(?<=`)|(?<=: ))mieds ([a-z-]+)[^`\n]*")


def in_python_terms(message: str) -> str:
    """A message is written once, in the command line's words. This gives it in the library's."""

    def name(word: str) -> str:
        return _IN_PYTHON.get(word) or word.lstrip("-").replace("-", "_")

    message = _COMMAND.sub(lambda match: f"{name(match[1])}()", message)
    return _FLAG.sub(
        lambda match: name(match[0]) if message[: match.start()].count("`") % 2 else f"`{name(match[0])}`",
        message,
    )


class MiedsError(Exception):
    """A mistake that the user can fix. The message names the file, the place, the cause and the way out."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message  # for the command line, and for building a longer message

    def __str__(self) -> str:
        return in_python_terms(self.message)


def require_extra(extra: str, *modules: str) -> None:
    """Say what to install, before an optional library is imported."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MiedsError(
            f'This needs {", ".join(missing)}. In your mieds checkout, run: pip install ".[{extra}]"'
        )
