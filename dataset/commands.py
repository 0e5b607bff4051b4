"""The commands that import, export and split a labelled corpus."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from mieds.core.console import (
    EXISTING_PATH,
    finish,
    json_option,
    ontology_option,
    output_option,
    print_json,
    print_table,
    say,
)
from mieds.dataset.card import Counts, size_table, status_table
from mieds.dataset.mie import export_mie, import_mie
from mieds.dataset.split_folder import UNUSED
from mieds.dataset.splits import Sizes, build_splits

_ENOUGH_FOR_BERT = 300  # dialogues to train on; with fewer, its small lead is not worth the wait


@click.command("import-mie")
@click.argument("source", type=EXISTING_PATH)
@output_option(None, "Where to write.  [default: labelled.parquet, or splits for a folder]")
@ontology_option
@click.option("--synonyms", type=EXISTING_PATH, help="Synonyms to add, like the release's example_dict.json.")
@click.option("--drop-unknown", is_flag=True, help="Drop labels outside the ontology, and count them.")
@json_option
def import_mie_command(
    source: Path,
    output: Path | None,
    ontology: Path | None,
    synonyms: Path | None,
    drop_unknown: bool,
    as_json: bool,
) -> None:
    """Read a corpus in the published MIE format.

    SOURCE is one JSON file, gzipped or not, or a folder with train.json, dev.json and test.json.
    Without --ontology, an ontology.json and example_dict.json that lie beside the data are used.

    \b
    Example: mieds import-mie dialogues.json
    """
    result = import_mie(source, output, ontology, synonyms, drop_unknown)
    if as_json:
        print_json(result)
    else:
        _print_statistics(result.splits)
    if result.dropped_labels:
        dropped = Counter(result.dropped_labels)
        commonest = ", ".join(f"{label} ({times:,})" for label, times in dropped.most_common(8))
        say(f"Labels dropped as outside the ontology: {dropped.total():,}. Commonest: {commonest}")
    if result.empty_dialogues:
        say(f"Dialogues left out for having no windows: {result.empty_dialogues:,}.")
    to_split = f"mieds build-splits {result.output}"
    finish(result.output, _training_hint(result.output, result.splits) if source.is_dir() else to_split)


@click.command("export-mie")
@click.argument("source", type=EXISTING_PATH)
@output_option(None, "A .json or .json.gz file, or a folder for splits.  [default: mie.json, or mie]")
@json_option
def export_mie_command(source: Path, output: Path | None, as_json: bool) -> None:
    """Write a table or splits in the published MIE format.

    \b
    Example: mieds export-mie splits -o release
    """
    result = export_mie(source, output)
    if as_json:
        print_json(result)
    if result.unlabelled_windows:
        say(f"Unlabelled windows left out, since the format cannot mark them: {result.unlabelled_windows:,}.")
    wrote = f"{result.windows:,} windows of {result.dialogues:,} dialogues to {result.output}"
    finish(wrote, f"use it with other tools, or read it back with mieds import-mie {result.output}")


def _parse_sizes(context: click.Context, option: click.Parameter, text: str | None) -> Sizes | None:
    if text is None:
        return None
    if text.strip().lower() == "all":
        return "all"
    if match := re.fullmatch(r"\s*[/,:，／]\s*".join([r"(\d{1,9})"] * 3), text.strip()):
        return list(map(int, match.groups()))
    raise click.BadParameter(f"{text!r} is not three counts of dialogues, such as 800/160/160.")


@click.command("build-splits")
@click.argument("source", type=EXISTING_PATH, default="labelled.parquet")
@output_option("splits", "The folder to write.")
@click.option(
    "--sizes",
    metavar="TRAIN/DEV/TEST",
    callback=_parse_sizes,
    help="Dialogues in each split; or all, as 800 to 160 to 160.  [default: as before, or all]",
)
@click.option("--keep", type=EXISTING_PATH, help="Earlier splits, whose dialogues stay where they are.")
@click.option("--fresh", is_flag=True, help="Deal anew the dialogues that the output folder already holds.")
@click.option("--title", help="The dataset's name on its card.")
@click.option("--license", help="The dataset's licence, such as cc-by-nc-4.0.")
@click.option("--creator", help="The team or institution that made the dataset.")
@click.option("--url", help="Where the dataset will be published.")
@click.option(
    "--mask/--no-mask", default=None, help="Replace personal details left in the text.  [default: mask]"
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), help="Another one deals anew.  [default: 0]")
@json_option
def build_splits_command(source: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Split by dialogue into train, dev and test.

    Repeats stay on one side and rare items are spread in proportion. The folder is ready to publish.
    A later run keeps each dialogue's split, and every option that you do not give again.

    \b
    Example: mieds build-splits labelled.parquet --sizes 800/160/160
    """
    result = build_splits(source, output, **options)
    if as_json:
        print_json(result)
    else:
        _print_statistics(result.splits)
    if result.repeats:
        say(f"Groups of repeated dialogues, each kept on one side: {len(result.repeats):,}.")
    if result.kept:
        say(f"Dialogues that kept their earlier splits: {result.kept:,}.")
    if result.unlabelled_dialogues:
        say(f"Dialogues left out for having no labelled window: {result.unlabelled_dialogues:,}.")
    if UNUSED in result.splits:
        way_in = " To deal them too, pass --sizes all." * bool(result.sizes)
        say(f"Dialogues left over, in {UNUSED}.parquet: {result.splits[UNUSED].dialogues:,}.{way_in}")
    if result.masked:
        say(f"Personal details masked in the text: {result.masked:,}. To keep them, pass --no-mask.")
    if result.personal_details:
        say(
            f"Possible personal details in the text: {result.personal_details:,}. "
            f"Before you publish, see them with: mieds audit {output} --report audit.html"
        )
    wrote = f"{output}, with its dataset card, and {result.key}, which you should keep and not publish"
    finish(wrote, _training_hint(output, result.splits))


def _training_hint(folder: Path, splits: Mapping[str, Counts]) -> str:
    train = f"mieds train-baseline {folder} --model"
    paper = f"\n  or, for the paper's own network: {train} mie-multi --as-published"
    if splits["train"].dialogues < _ENOUGH_FOR_BERT:
        return f"{train} quick"
    return f"{train} bert\n  or, in a small part of the time: {train} quick{paper}"


def _print_statistics(splits: Mapping[str, Counts]) -> None:
    print_table(*size_table(splits))
    print_table(*status_table(splits))
