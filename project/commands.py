"""The command that says where a project stands."""

from typing import Any

import click

from mieds.annotate.labelstudio.commands import print_status, server_options
from mieds.annotate.labelstudio.status import Status
from mieds.core.console import EXISTING_PATH, finish, json_option, print_json, print_table, say, seed_option
from mieds.project.standing import project_status


@click.command("status")
@click.argument("exports", nargs=-1, type=EXISTING_PATH)
@server_options
@seed_option
@json_option
def status_command(as_json: bool, **options: Any) -> None:
    """Say where this folder's project stands, and what to run next.

    Annotators' progress comes from the server if one is running or, if given, from EXPORTS. Time to finish
    is working time, at the median pace so far.

    \b
    Example: mieds status
    """
    standing = project_status(**options)
    if as_json:
        print_json(standing)
    else:
        if standing.annotators:
            print_status(Status(standing.campaign, standing.annotators, standing.pairs))
        if rows := [(stage.name, stage.holds, stage.stale or "") for stage in standing.stages]:
            print_table(["", "holds", "out of date" * any(row[2] for row in rows)], rows, text_columns=3)
    say(standing.why)
    finish(None, standing.next)
