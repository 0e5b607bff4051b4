"""The command that says where a project stands."""

from math import ceil
from typing import Any

import click

from mieds.annotate.labelstudio.commands import server_options
from mieds.core.console import EXISTING_PATH, finish, json_option, print_json, print_table, say, seed_option
from mieds.project.standing import Standing, project_status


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
            _print_progress(standing)
        if rows := [(stage.name, stage.holds, stage.stale or "") for stage in standing.stages]:
            print_table(["", "holds", "out of date" * any(row[2] for row in rows)], rows, text_columns=3)
    say(standing.why)
    finish(None, standing.next)


def _print_progress(standing: Standing) -> None:
    header = ["annotator", "by", "done", "skipped", "invalid", "left", "s/task", "to finish"]
    rows = [
        (
            p.annotator + (" (review)" if p.review else ""),
            *(p.by, p.done, p.skipped, p.invalid, p.left),
            "-" if p.median_seconds is None else f"{p.median_seconds:.1f}",
            _duration(p.seconds_to_finish),
            f"{p.suggestions_changed:,} of {p.suggestions_shown:,}" if p.suggestions_shown else "-",
        )
        for p in standing.annotators
    ]
    print_table([*header, "suggestions changed"], rows, text_columns=2)
    pairs = [
        (
            " and ".join(pair.annotators),
            pair.units,
            "undefined" if pair.kappa is None else f"{pair.kappa:z.3f}",
            f"{pair.ci[0]:z.2f} to {pair.ci[1]:z.2f}" if pair.ci else "-",
        )
        for pair in standing.pairs
    ]
    if pairs:
        print_table(["pair", "shared windows", "kappa", "95% interval"], pairs)
    else:
        say("No window has been labelled by two people yet.")


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds / 3600:.1f} h" if seconds >= 3600 else f"{ceil(seconds / 60)} min"
