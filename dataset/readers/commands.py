"""The commands that read raw consultations and corpora labelled by span."""

from collections.abc import Callable
from functools import wraps
from itertools import groupby
from pathlib import Path
from typing import Any

import click
from rapidfuzz.distance import Prefix

from mieds.core.console import (
    EXISTING_PATH,
    counted,
    finish,
    json_option,
    ontology_option,
    output_option,
    print_json,
    say,
)
from mieds.dataset.readers.records import Change, RawOptions
from mieds.dataset.segmenting import Segmentation, segment

_COLUMNS = ("id", "speaker", "text", "order")
_SHOWN_BEFORE, _SHOWN = 25, 120


def _pairs(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write NAME=ROLE, as in 护士=doctor.")
    return {name: role for name, _, role in (value.rpartition("=") for value in values)}


# These have no default here, so that an earlier run's can hold.
_size_option = click.option("--size", type=int, help="Utterances in a window.  [default: 5]")
_step_option = click.option(
    "--step", type=int, help="Utterances between one window and the next.  [default: 1]"
)
_join_option = click.option(
    "--join/--no-join", default=None, help="Join a speaker's consecutive messages.  [default: join]"
)
_mask_option = click.option(
    "--mask/--no-mask", default=None, help="Replace personal details with placeholders.  [default: mask]"
)
_speaker_option = click.option(
    "--speaker",
    "speakers",
    multiple=True,
    metavar="NAME=ROLE",
    callback=_pairs,
    help="Who a speaker is: patient or doctor; drop, to leave their messages out; text, if it is no speaker.",
)


_READER_OPTIONS = [
    click.option("--rules", type=EXISTING_PATH, help="A YAML file of further cleaning rules."),
    _speaker_option,
    click.option(
        "--id-column", help="The header or key of the dialogue's id; none, if a file is one dialogue."
    ),
    click.option("--speaker-column", help="The header or key of the speaker."),
    click.option("--text-column", help="The header or key of the message."),
    click.option(
        "--order-column", help="The header or key of the time or sequence; none, for the file's order."
    ),
    click.option(
        "--carry",
        multiple=True,
        metavar="HEADERS",
        help="Further columns, such as 性别,年龄, to keep for the records of predict.",
    ),
]


def reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how raw files are read. The command gets them as one, `options`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        columns = {name: header for name in _COLUMNS if (header := given.pop(f"{name}_column"))}
        reading = {name: given.pop(name) for name in ("rules", "speakers", "carry")}
        command(options=RawOptions(columns=columns, **reading), **given)

    decorated: Callable[..., None] = with_options
    for option in reversed(_READER_OPTIONS):
        decorated = option(decorated)
    return decorated


@click.command("segment")
@click.argument("raw", nargs=-1, required=True, type=EXISTING_PATH)
@output_option("windows.parquet")
@_size_option
@_step_option
@ontology_option
@click.option("--preview", is_flag=True, help="Show what would change, and write nothing.")
@_join_option
@click.option(
    "--clean/--no-clean",
    default=None,
    help="Drop placeholders, quotations, automatic replies and rating requests.  [default: clean]",
)
@_mask_option
@reader_options
@click.option("--skip-broken", is_flag=True, help="Save broken records beside the output, and go on.")
@click.option(
    "--forget", is_flag=True, help="Start from the defaults, not from the last run's options. Ids stay."
)
@json_option
def segment_command(raw: tuple[Path, ...], as_json: bool, options: RawOptions, **given: Any) -> None:
    """Read, clean and mask raw consultations.

    RAW is files or folders of JSON, JSON Lines, transcripts, subtitles, CSV, Excel or Parquet, gzipped or
    not. The output's folder remembers each dialogue's id, and the options.

    \b
    Example: mieds segment consultations/ --preview
    """
    switches = {name: given.pop(name) for name in ("join", "clean", "mask")}
    result = segment(raw, options=vars(options) | switches, **given)
    if as_json:
        files = {name: getattr(result, name) for name in ("output", "skipped_file", "sources_file")}
        print_json(vars(result.tally) | files | {"changes": result.changes})
    else:
        _print_changes(result.changes)
    _report(result)


def _print_changes(changes: list[Change]) -> None:
    for what, examples in groupby(changes, lambda change: change.what):
        click.secho(what, bold=True)
        for change in examples:
            # A long message is shown from just before the first difference.
            start = max(0, Prefix.similarity(change.before, change.after) - _SHOWN_BEFORE)
            lines = [change.dialogue_id, "- " + _excerpt(change.before, start)]
            lines += ["+ " + _excerpt(change.after, start)] if change.after else []
            click.echo("\n".join(f"  {line}" for line in lines if line))
        click.echo()


def _excerpt(text: str, start: int) -> str:
    shown = "".join(c if c.isprintable() else " " for c in text[start : start + _SHOWN])
    return "…" * (start > 0) + shown + "…" * (len(text) > start + _SHOWN)


def _report(result: Segmentation) -> None:
    tally = result.tally
    if result.remembered:
        say(f"As before in this folder: {' '.join(result.remembered)}. Give others, or --forget.")
    say(tally.summary())
    if result.sources_file:
        say(f"Each dialogue's file is listed in {result.sources_file}, which is private.")
    if result.skipped_file:
        say(f"The broken records are in {result.skipped_file}, unmasked, each with its cause.")
    made = f"{counted(tally.windows, 'window')} of {counted(tally.dialogues, 'dialogue')}"
    if result.output:
        finish(
            f"{made} to {result.output}",
            f"mieds export-labelstudio {result.output} --by dialogue --annotators A,B,C",
        )
    else:
        say(f"This would make {made}.")
        finish(None, "the same command without --preview")


@click.command("import-spans")
@click.argument("source", type=EXISTING_PATH)
@output_option("labelled.parquet")
@ontology_option
@_size_option
@_step_option
@_join_option
@_mask_option
@_speaker_option
@json_option
def import_spans_command(as_json: bool, **given: Any) -> None:
    """Read a corpus that is labelled by span.

    SOURCE is CHIP-MDCFNPC, IMCS-21 or what export-spans wrote. Without --ontology, it is taken from the data.

    \b
    Example: mieds import-spans CHIP-MDCFNPC_train.jsonl
    """
    from mieds.dataset.spans import import_spans

    result = import_spans(**given)
    if as_json:
        print_json(result)
    for what, count in result.notes.items():
        say(f"{what.capitalize()}: {count:,}.")
    made = f"{counted(result.mentions, 'mention')} in {counted(result.dialogues, 'dialogue')}"
    finish(f"{made} to {result.output}", f"mieds build-splits {result.output}")


@click.command("export-spans")
@click.argument("table", type=EXISTING_PATH)
@output_option("spans.jsonl")
@json_option
def export_spans_command(table: Path, output: Path, as_json: bool) -> None:
    """Write a table's mentions as JSON Lines.

    \b
    Example: mieds export-spans labelled.parquet -o spans.jsonl
    """
    from mieds.dataset.spans import export_spans

    records = export_spans(table, output)
    mentions = sum(len(message.get("mentions", ())) for record in records for message in record["messages"])
    if as_json:
        print_json({"output": output, "dialogues": len(records), "mentions": mentions})
    if unknown := sum("mentions" not in record["messages"][0] for record in records):
        say(f"The mentions of {counted(unknown, 'dialogue')} are not known, so only the text is written.")
    made = f"{counted(mentions, 'mention')} in {counted(len(records), 'dialogue')}"
    finish(f"{made} to {output}", f"mieds import-spans {output}, to read it back")
