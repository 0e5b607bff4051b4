"""The one exception that users are meant to see."""

from importlib.util import find_spec


class MiedsError(Exception):
    """A mistake that the user can fix. The message names the file, the place, the cause and the way out."""


def require_extra(extra: str, *modules: str) -> None:
    """Say what to install, before an optional library is imported."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MiedsError(
            f'This needs {", ".join(missing)}. In your mieds checkout, run: pip install ".[{extra}]"'
        )
