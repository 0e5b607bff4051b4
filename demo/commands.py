"""The demo command."""

import shlex
from contextlib import chdir
from itertools import count
from pathlib import Path

import click

from mieds.core.console import finish, output_option, say, seed_option
from mieds.core.errors import MiedsError
from mieds.demo.chain import demo_commands


@click.command("demo")
@output_option(None, "A new folder to work in.  [default: mieds-demo]")
@seed_option
@click.pass_context
def demo_command(context: click.Context, output: Path | None, seed: int) -> None:
    """Run the whole chain on fictional consultations.

    Needs no server and downloads nothing. The labels are model-made and the annotators simulated.

    \b
    Example: mieds demo
    """
    names = (Path(f"mieds-demo-{number}" if number > 1 else "mieds-demo") for number in count(1))
    folder = output or next(name for name in names if not name.exists())
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise MiedsError(f"{folder}: is not empty. Choose a new folder with -o.")
    with chdir(folder):
        for command in demo_commands(seed):
            say(click.style(f"\n$ mieds {command}", bold=True))
            context.find_root().command.main(shlex.split(command), "mieds", standalone_mode=False)
    say("")
    finish(folder, f"open agreement.html, evaluation.html and notes.html in {folder}")
