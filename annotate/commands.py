"""The commands that compare annotators and settle their differences."""

from collections.abc import Mapping
from pathlib import Path

import click

from mieds.annotate.adjudication.adjudicate import Adjudication, adjudicate, send_disputes
from mieds.annotate.adjudication.vote import ENOUGH_UNITS, Decision
from mieds.annotate.agreement import report as tables
from mieds.annotate.agreement.measure import Agreement, measure_agreement
from mieds.annotate.agreement.report import write_agreement_report
from mieds.annotate.labelstudio.campaign import ANNOTATIONS_FILE
from mieds.annotate.labelstudio.commands import review_options
from mieds.core.bootstrap import RESAMPLES
from mieds.core.console import (
    ANY_PATH,
    EXISTING_PATH,
    finish,
    json_option,
    output_option,
    print_json,
    print_table,
    report_option,
    say,
    seed_option,
)
from mieds.core.language import in_language

_ROWS_PRINTED = 10
_MEANINGS = {
    Decision.REVIEW: "a reviewer decided",
    Decision.UNANIMOUS: "all annotators gave the same answer",
    Decision.SINGLE: "only one annotator",
    Decision.MAJORITY: "most annotators",
    Decision.WEIGHTED: "the more reliable annotators, against the count of heads",
    Decision.TIE: "no answer won: left unlabelled",
    Decision.UNLABELLED: "only skipped or invalid answers: left unlabelled",
}

_source_argument = click.argument("source", type=ANY_PATH, default=ANNOTATIONS_FILE)


@click.command("agreement")
@_source_argument
@report_option
@click.option(
    "--resamples", type=click.IntRange(0, 10_000), default=RESAMPLES, help="Draws behind each interval."
)
@seed_option
@json_option
def agreement_command(source: Path, report: Path | None, resamples: int, seed: int, as_json: bool) -> None:
    """Measure how well annotators agree.

    SOURCE is the pulled annotations, or any tool's judgements as a CSV of unit,annotator,label.

    \b
    Example: mieds agreement annotations.parquet --report agreement.html
    """
    result = measure_agreement(source, resamples, seed)
    if report:
        write_agreement_report(result, report)
    if as_json:
        print_json(result.as_json())
    elif result.pairs:
        with in_language("en"):
            _print_agreement(result)
    _say_left_out(result.left_out, result.unshared)
    if not result.pairs:
        say(
            "Agreement is undefined: no two annotators have labelled the same unit without a suggestion. "
            "`mieds export-labelstudio --by dialogue --overlap 0.1` gives a share of the work to two people."
        )
    finish(report, f"mieds adjudicate{_named(source)}")


def _print_agreement(result: Agreement) -> None:
    figure = result.overall.levels[result.headline]
    click.echo(
        f"Kappa ({result.headline}): {tables.with_interval(figure.kappa, figure.ci)} "
        f"on {result.overall.units:,} shared units{f'; {figure.undefined}' if figure.undefined else ''}\n"
    )
    print_table(*tables.overall_table(result.overall))
    if marked := result.mentions:
        click.echo(
            f"Mentions in {marked.dialogues:,} shared dialogues, matched at {marked.matched:,} places:"
        )
        print_table(*tables.mention_table(marked))
    pairs = result.pairs
    if len(pairs) > 3 * _ROWS_PRINTED:
        click.echo(f"The {_ROWS_PRINTED} of {len(pairs):,} pairs who share most; --json has all:")
        pairs = sorted(pairs, key=lambda pair: -pair.units)[:_ROWS_PRINTED]
    print_table(*tables.pair_table(pairs, result.headline))
    if result.categories:
        print_table(*tables.category_table(result))
    mean = result.item_mean
    click.echo(f"Mean kappa of {mean.defined} items: {tables.decimal(mean.kappa)}.", nl=False)
    click.echo(f" Undefined for {mean.undefined} more." if mean.undefined else "")
    if mean.defined:
        click.echo("The weakest:")
        print_table(*tables.item_table(result.weakest_items()[:_ROWS_PRINTED]))
    if len(result.annotators) > _ROWS_PRINTED:
        click.echo(f"The {_ROWS_PRINTED} of {len(result.annotators):,} annotators who agree least:")
    print_table(*tables.habit_table(tables.weakest_first(result.annotators)[:_ROWS_PRINTED]))
    if aided := result.with_suggestions:
        click.echo(f"Apart from these, {aided.units:,} shared windows where somebody saw a suggestion:")
        print_table(*tables.overall_table(aided))


@click.command("adjudicate")
@_source_argument
@output_option(None, "Where to write.  [default: labelled.parquet; from a CSV, labelled.csv]")
@click.option(
    "--verdicts", type=EXISTING_PATH, multiple=True, help="A filled-in sheet of disputes from elsewhere."
)
@click.option(
    "--majority/--weigh",
    default=None,
    help="Count heads, or weigh annotators by reliability.  [default: as before, or weigh]",
)
@review_options
@click.option("--ties-only", is_flag=True, help="With --review, leave out the disputes that a vote settled.")
@click.option("--review-files", type=ANY_PATH, help="With --review, write files to upload in this folder.")
@seed_option
@json_option
def adjudicate_command(
    source: Path,
    output: Path | None,
    verdicts: tuple[Path, ...],
    majority: bool | None,
    review: str | None,
    url: str | None,
    token: str | None,
    ties_only: bool,
    review_files: Path | None,
    seed: int,
    as_json: bool,
) -> None:
    """Settle on one set of labels.

    A reviewer's decision wins; otherwise annotators vote. A tie stays unlabelled, and is listed for review.
    SOURCE is the pulled annotations, or any tool's judgements as a CSV of unit,annotator,label.

    \b
    Example: mieds adjudicate annotations.parquet --review drwang
    """
    if review is None and (ties_only or review_files):
        raise click.UsageError("Name the reviewer too, with --review REVIEWER.")
    result = adjudicate(source, output, verdicts, None if majority is None else not majority, seed)
    sent = None if review is None else send_disputes(result, review, url, token, review_files, ties_only)
    if as_json:
        print_json(result.as_json() | {"review": sent})
    else:
        counts = {"windows": result.decisions, "mentions": result.mentions}
        counts = counts if result.mentions else {"units": result.decisions}
        rows = [(d.value, _MEANINGS[d], *(c.get(d, 0) for c in counts.values())) for d in Decision]
        print_table(["decision", "meaning", *counts], [row for row in rows if any(row[2:])], text_columns=2)
    _say_left_out(result.left_out)
    if result.kept:
        say(
            f"These answers were applied to {result.output}; its other {result.kept:,} windows are unchanged."
        )
    if result.verdicts:
        say(f"Verdicts taken from sheets of disputes: {result.verdicts:,}.")
    if result.sheet and not majority and not result.reliability:
        say(f"Annotators were not weighed: that takes {ENOUGH_UNITS} units with three annotators or more.")
    if result.ties:
        listed = ", ".join(result.ties[:5]) + (", ..." if result.ties[5:] else "")
        say(f"Ties, which have no labels until a reviewer decides: {len(result.ties):,} ({listed}).")
    if sent:
        say(f"Sent to {sent.reviewer}: {sent.new:,} new, {sent.already_sent:,} before. {sent.place or ''}")

    again = f"mieds adjudicate{_named(source)}" + (f" -o {output}" if output else "")
    again += " --majority" * bool(majority and result.judgements.windows is None)
    next_step = _next(result, again)
    if sent and sent.new + sent.already_sent:
        pull = f"when {review} has finished, mieds pull-labelstudio"
        pull = f"upload the files in {review_files}; {pull} EXPORT.json" if review_files else pull
        next_step = f"{pull}, then {again}"
    finish(f"{result.output} and {result.sheet}" if result.sheet else result.output, next_step)


def _next(result: Adjudication, again: str) -> str | None:
    by_sheet = f"fill in the verdict column of {result.sheet}, then {again} --verdicts {result.sheet}"
    if result.judgements.windows is None:
        return by_sheet if result.ties else None
    splits = f"mieds build-splits {result.output}"
    if not result.ties:
        return splits
    return f"{again} --review REVIEWER\n  or: {by_sheet}\n  or, to go on without the ties: {splits}"


def _named(source: Path) -> str:
    return "" if source == Path(ANNOTATIONS_FILE) else f" {source}"


def _say_left_out(annotations: Mapping[str, int], unshared: int = 0) -> None:
    with in_language("en"):
        if listed := tables.left_out(annotations, unshared):
            say(f"Left out: {listed}.")
