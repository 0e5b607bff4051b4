"""The command that serves live suggestions."""

from pathlib import Path
from typing import Any

import click

from mieds.annotate.labelstudio.campaign import campaign_name
from mieds.annotate.labelstudio.commands import server_options
from mieds.annotate.suggestions.assisting import assist, pushed_model
from mieds.annotate.suggestions.backend import ASSIST_PORT
from mieds.baseline.endpoint import llm_options
from mieds.core.console import EXISTING_PATH, finish, json_option, print_json, say, until_stopped


@click.command("assist")
@click.option("--model", metavar="DIR", help="[default: the last push's, else ./model, else lexicon]")
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"[default: the first free one from {ASSIST_PORT}]"
)
@click.option(
    "--host", default="127.0.0.1", help="The address under which Label Studio reaches this computer."
)
@click.option(
    "--certificate",
    type=EXISTING_PATH,
    help="A PEM file with a certificate for --host and its key. [default: on a network, a self-signed one]",
)
@click.option("--unencrypted", is_flag=True, help="Receive the token and patients' text by plain HTTP.")
@llm_options
@server_options
@json_option
def assist_command(model: str | None, as_json: bool, **options: Any) -> None:
    """Serve live suggestions to a server that is run elsewhere.

    A window starts from the previous answer; for dialogues, quick is retrained as they are submitted.
    It runs until Ctrl+C; labelling goes on without it. Tasks that two people label get no suggestions.

    \b
    Example: mieds assist --model model
    """
    pushed = pushed_model(Path(), campaign_name(Path(), options["campaign"]))
    model = model or str(pushed or ("model" if Path("model").is_dir() else "lexicon"))
    with until_stopped(), assist(model, **options) as assisting:
        if as_json:
            print_json({"url": assisting.url, "model": model, "projects": sorted(assisting.projects)})
        say(f"Assisting {len(assisting.projects)} projects with {model} at {assisting.url}; Ctrl+C stops it.")
        finish(None, "mieds status")
        assisting.watch()
