"""The command that serves live suggestions."""

from pathlib import Path
from typing import Any

import click

from mieds.annotate.labelstudio.commands import server_options
from mieds.annotate.suggestions.assisting import ASSIST_PORT, assist
from mieds.core.console import (
    finish,
    json_option,
    print_json,
    say,
    until_stopped,
)


@click.command("assist")
@click.option("--model", metavar="DIR", help="[default: model if that folder exists, else lexicon]")
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"[default: the first free one from {ASSIST_PORT}]"
)
@click.option(
    "--host", default="127.0.0.1", help="The address under which Label Studio reaches this computer."
)
@server_options
@json_option
def assist_command(model: str | None, as_json: bool, **options: Any) -> None:
    """Fill each form from the previous answer and a model.

    It runs until Ctrl+C; labelling goes on without it. Windows that two people label get no suggestions.

    \b
    Example: mieds assist --model model
    """
    model = model or ("model" if Path("model").is_dir() else "lexicon")
    with until_stopped(), assist(model, **options) as assisting:
        if as_json:
            print_json({"url": assisting.url, "model": model, "projects": list(assisting.projects)})
        say(f"Assisting {len(assisting.projects)} projects with {model} at {assisting.url}; Ctrl+C stops it.")
        finish(None, "mieds status")
        assisting.watch()
