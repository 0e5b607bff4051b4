"""The commands that run an annotation campaign on Label Studio."""

from pathlib import Path
from typing import Any

import click

from mieds.annotate.labelstudio.campaign import ANNOTATIONS_FILE, DIALOGUE, UNITS
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT, TOKEN_VARIABLE, URL_VARIABLE
from mieds.annotate.labelstudio.pull import Pull, pull_labelstudio
from mieds.annotate.labelstudio.push import DEFAULT_OVERLAP, Push, export_labelstudio, usual_table
from mieds.baseline.endpoint import llm_options
from mieds.core.console import (
    EXISTING_PATH,
    F,
    finish,
    json_option,
    output_option,
    print_json,
    print_table,
    say,
)

_PROBLEMS_SHOWN = 20


def print_push(push: Push) -> None:
    rows = [(share.annotator, share.place or "", share.new, share.total) for share in push.annotators]
    print_table(["annotator", "where", "new", "in all"], rows, text_columns=2)


def remark_on_push(push: Push, table: Path | None) -> None:
    size = f"{push.dialogues:,} dialogues, {push.windows:,} windows"
    say(f"Campaign {push.campaign}, by {push.by}: {size}; {push.shared:,} {push.by}s for two people.")
    if table and not push.new:
        say(f"All of {table} has been handed out.")
    _say_counts(
        {
            "Forms filled in advance": push.prelabelled,
            "Handed over": push.handed_over,
            "Not handed over, as the taker has them too (name one more annotator)": push.not_handed_over,
            "Pushed anew with changed text": push.replaced,
            "Doubles removed after an interrupted push": push.doubles_removed,
        }
    )


def print_pull(pull: Pull) -> None:
    print_table(["annotator", "windows labelled"], pull.annotators.items())
    for heading, problems in ("problem", pull.problems), ("to check", pull.to_check):
        if rows := [(str(p.task), p.window, p.annotator, p.problem) for p in problems[:_PROBLEMS_SHOWN]]:
            print_table(["task", "where", "annotator", heading], rows, text_columns=4)


def remark_on_pull(pull: Pull) -> None:
    _say_counts(
        {
            "Whole dialogues labelled": pull.dialogues,
            "Reviewers' decisions": pull.reviewed,
            "Skipped": pull.skipped,
            "Tasks with only a draft": pull.drafts,
            "Untouched tasks": pull.untouched,
            "Answers replaced by the same person's later one": pull.superseded,
            "Answers given in another person's project, and credited to who gave them": pull.by_others,
            "Rows kept from earlier pulls": pull.kept,
        }
    )
    if pull.invalid:
        say(
            f"Invalid answers, stored without labels: {pull.invalid:,}. Have them corrected in Label Studio "
            "and pull again; if the ontology is the wrong one, pass --ontology. --json lists them all."
        )
    if pull.to_check:
        say(
            f"Answers that may repeat a mistake corrected in an earlier window: {len(pull.to_check):,}. "
            "Have each opened and updated, changed or not, and pull again."
        )
    if pull.changed_since:
        say(
            f"The text of {len(pull.changed_since):,} labelled windows, such as {pull.changed_since[0]}, "
            "has changed in windows.parquet. Their labels stay with the text that the annotators saw. To "
            "have the new text labelled, run export-labelstudio with --replace-changed."
        )


def _say_counts(counts: dict[str, int]) -> None:
    for what, count in counts.items():
        if count:
            say(f"{what}: {count:,}.")


_url = click.option("--url", help=f"The server; else {URL_VARIABLE}, else the one from serve-labelstudio.")
_token = click.option("--token", help=f"A personal access or legacy token; else {TOKEN_VARIABLE}.")
_campaign = click.option(
    "--campaign", help="The campaign, if it is not the one in this folder's campaign.json."
)
_timeout = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=DEFAULT_TIMEOUT,
    help="Seconds to wait for a reply; large projects get longer.",
)


def server_options(command: F) -> F:
    return _url(_token(_campaign(_timeout(command))))


def review_options(command: F) -> F:
    """Add the parameters `review`, `url` and `token`."""
    review = click.option("--review", metavar="REVIEWER", help="Send the disputes to this person.")
    return review(_url(_token(command)))


@click.command("export-labelstudio")
@click.argument("windows", type=EXISTING_PATH, required=False)
@click.option("--annotators", metavar="A,B,C", help="Who gets the new work.")
@click.option(
    "--by",
    type=click.Choice(UNITS, case_sensitive=False),
    help="One task per dialogue, which is far quicker to label, or per window, as in the MIE paper.  "
    "[default: window]",
)
@click.option(
    "--overlap", type=float, help=f"The share that a second person labels too.  [default: {DEFAULT_OVERLAP}]"
)
@click.option(
    "--random-windows/--no-random-windows", default=None, help="Assign single windows, as the MIE paper did."
)
@click.option(
    "--model",
    metavar="DIR_OR_FILE",
    help="Fill the forms from a model, lexicon, none, or a file of another system's mentions.  "
    "[default: lexicon by dialogue, none by window]",
)
@llm_options
@click.option(
    "--hand-over",
    default="",
    show_default=False,
    metavar="NAME",
    help="Give this person's unfinished tasks to --annotators.",
)
@click.option("--replace-changed", is_flag=True, help="Have tasks whose text has changed labelled anew.")
@click.option("--ontology", metavar="NAME_OR_FILE", help="Change the form to this ontology.")
@click.option(
    "--guidelines", type=EXISTING_PATH, help="A text file of your own rules, to add to the guidelines."
)
@output_option(None, "Write files to upload by hand into this folder, and contact no server.")
@server_options
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), help="Seed for everything random.  [default: 0]")
@json_option
def export_command(windows: Path | None, as_json: bool, **options: Any) -> None:
    """Hand dialogues out to annotators.

    Each annotator gets a project. What was pushed before stays where it is, so the command is safe to repeat.
    WINDOWS and any options that you leave out are those of the last push; at first, windows.parquet.

    \b
    Example: mieds export-labelstudio --by dialogue --annotators li,wang,zhang
    """
    if windows is None and not options["hand_over"]:
        windows = usual_table(Path(), options["campaign"])
    result = export_labelstudio(windows, **options)
    (print_json if as_json else print_push)(result)
    remark_on_push(result, windows)
    if folder := options["output"]:
        steps = f"upload each file to a project with the form {result.form}"
        finish(f"{result.new:,} new tasks to {folder}", f"{steps}, then mieds pull-labelstudio EXPORT.json")
    else:
        # Our own server suggests marks in dialogues by itself.
        meanwhile = "status" if result.by == DIALOGUE else "assist"
        finish(
            f"{result.new:,} new tasks", f"mieds {meanwhile} while people label, then mieds pull-labelstudio"
        )


@click.command("pull-labelstudio")
@click.argument("exports", nargs=-1, type=EXISTING_PATH)
@click.option(
    "--project", "projects", type=int, multiple=True, help="Pull this project, not a whole campaign."
)
@click.option("--ontology", metavar="NAME_OR_FILE", help="Check against this ontology, not the campaign's.")
@output_option(ANNOTATIONS_FILE)
@server_options
@json_option
def pull_command(as_json: bool, **options: Any) -> None:
    """Fetch their answers and check them.

    Reads the server or, if given, EXPORTS: Label Studio's JSON, JSON_MIN or CSV files, or a storage's
    folder. What earlier pulls wrote is kept. Skips and invalid answers are stored without labels.

    \b
    Example: mieds pull-labelstudio
    """
    result = pull_labelstudio(**options)
    (print_json if as_json else print_pull)(result)
    remark_on_pull(result)
    wrote = f"{result.output}: {result.annotations:,} annotations"
    finish(wrote, f"mieds {'adjudicate' if result.reviewed else 'agreement'} {result.output}")
