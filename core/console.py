"""What the commands share: common options and the way they print."""

import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from unicodedata import east_asian_width

import click

from mieds.core.language import LANGUAGES, in_language
from mieds.core.writing import to_json

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_SEED = 0

ANY_PATH = click.Path(path_type=Path)
EXISTING_PATH = click.Path(exists=True, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=DEFAULT_SEED, help="Seed for everything random."
)
language_option = click.option(
    "--language",
    type=click.Choice(LANGUAGES, case_sensitive=False),
    expose_value=False,
    callback=lambda context, _, language: context.with_resource(in_language(language)),
    help="The language of pages and workbooks.  [default: the locale's]",
)
ontology_option = click.option(
    "--ontology", metavar="NAME_OR_FILE", help="cardiology, general or your own ontology file."
)


def report_option(command: F) -> F:
    page = click.option("--report", type=ANY_PATH, help="Also write a self-contained HTML page here.")
    return page(language_option(command))


def output_option(default: str | None, help: str = "Where to write.") -> Callable[[F], F]:
    return click.option("-o", "--output", type=ANY_PATH, default=default, help=help)


def say(message: str) -> None:
    click.echo(message, err=True)


def finish(wrote: str | Path | None, next_command: str | None = None) -> None:
    """End a command by saying what it wrote, if anything, and what comes next."""
    if wrote:
        say(f"Wrote {wrote}.")
    if next_command:
        say(f"Next: {next_command}")


def print_json(result: object) -> None:
    # As bytes, so that programs get UTF-8 whatever the console's code page.
    click.echo(to_json(result))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(fraction: float | None) -> str:
    return "undefined" if fraction is None or fraction != fraction else f"{100 * fraction:.1f}"


def _width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Print aligned columns: the first `text_columns` to the left, the figures after them to the right."""
    lines = [[f"{c:,}" if type(c) is int else str(c) for c in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [c + gaps[i] if i < text_columns else gaps[i] + c for i, c in enumerate(line)]
        click.echo("  ".join(cells).rstrip())
    click.echo()


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl+C, `kill` and a closed terminal all end the block in good order."""
    stops = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # `nohup` asks for SIGHUP to be ignored.
    caught = [stop for stop in stops if signal.getsignal(stop) != signal.SIG_IGN]
    earlier = {stop: signal.signal(stop, signal.default_int_handler) for stop in caught}
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped.")
    finally:
        for stop, handler in earlier.items():
            signal.signal(stop, handler)
