"""The commands that run the private Label Studio."""

from contextlib import nullcontext

import click

from mieds.annotate.server.serving import DEFAULT_PORT, serve_labelstudio
from mieds.annotate.suggestions.assisting import assist
from mieds.core.console import finish, json_option, print_json, print_table, say, until_stopped
from mieds.core.errors import MiedsError


@click.command("serve-labelstudio")
@click.option(
    "--annotators", default="", show_default=False, metavar="A,B,C", help="Make accounts for these people."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"[default: as before, or the first free one from {DEFAULT_PORT}]",
)
@click.option("--host", default="127.0.0.1", help="0.0.0.0 lets other computers in, over unencrypted HTTP.")
@click.option(
    "--reset", default="", show_default=False, metavar="A,B", help="Give these people a new password."
)
@click.option(
    "--disable", default="", show_default=False, metavar="A,B", help="Shut these people out, until a --reset."
)
@click.option("--no-suggestions", is_flag=True, help="Keep the marks that dialogues were handed out with.")
@json_option
def serve_command(
    annotators: str,
    port: int | None,
    host: str,
    reset: str,
    disable: str,
    no_suggestions: bool,
    as_json: bool,
) -> None:
    """Run a private Label Studio, with live suggestions.

    It runs until Ctrl+C, and the other commands find it by themselves. Start it in the project's folder: it
    then learns from each submitted dialogue, and marks the next ones better. Run it again in another
    terminal to change accounts. Data and passwords are kept in your user data folder, or in MIEDS_SERVER_DIR.

    \b
    Example: mieds serve-labelstudio --annotators li,wang,zhang
    """
    with until_stopped(), serve_labelstudio(annotators, port, host, reset=reset, disable=disable) as serving:
        if as_json:
            print_json(
                {key: getattr(serving, key) for key in ("url", "logins", "passwords", "handouts", "disabled")}
            )
        else:
            rows = [(*login, serving.handouts.get(login[0], "disabled")) for login in serving.logins.items()]
            print_table(["name", "logs in as", "their own login, to hand over"], rows, text_columns=3)
        say(f"Label Studio is running at {serving.url}{'; Ctrl+C stops it' if serving.process else ''}.")
        names = f'"{annotators}"' if " " in annotators else annotators or "A,B,C"
        finish(None, f"mieds export-labelstudio --by dialogue --annotators {names}")
        if serving.process:
            with nullcontext() if no_suggestions else assist(port=0, url=serving.url, token=serving.token):
                if serving.process.wait():
                    raise MiedsError(f"Label Studio stopped. See server.log in {serving.passwords.parent}.")
