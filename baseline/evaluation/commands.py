"""The commands that score extractors."""

from pathlib import Path

import click

from mieds.baseline.commands import MODEL_NAME, epochs_option
from mieds.baseline.endpoint import llm_options
from mieds.baseline.evaluation.crossval import cross_validate
from mieds.baseline.evaluation.curve import LearningCurve, Point, learning_curve
from mieds.baseline.evaluation.evaluate import Evaluation, Seen, evaluate
from mieds.baseline.explanation import explain
from mieds.core.bootstrap import RESAMPLES, Interval
from mieds.core.console import (
    EXISTING_PATH,
    finish,
    json_option,
    language_option,
    ontology_option,
    output_option,
    percent,
    print_json,
    print_table,
    report_option,
    say,
    seed_option,
)
from mieds.core.language import in_language


def show_evaluation(result: Evaluation, as_json: bool, details: bool) -> None:
    with in_language("en"):
        for caveat in result.caveats:
            say(caveat)
    if as_json:
        print_json(result)
        return
    for heading, parts in [("item", result.per_item), ("status", result.per_status)] if details else []:
        print_table(
            [heading, "gold", "predicted", "precision", "recall", "F1"],
            [(p.name, p.gold, p.predicted, *map(percent, (p.precision, p.recall, p.f1))) for p in parts],
        )
    scores = [
        (
            scope,
            level,
            *map(percent, (s.precision, s.recall, s.f1)),
            _span(s.ci),
            percent(s.micro.f1),
            percent(s.macro.f1),
        )
        for scope, levels in result.scopes.items()
        for level, s in levels.items()
    ]
    print_table(
        ["scope", "level", "precision", "recall", "F1", "95% interval", "micro F1", "macro F1"], scores, 2
    )
    if result.mention:
        found, status = result.mention.found, result.mention.status
        judged = "status of given spans" if status.spans_given else "status of overlapping spans"
        print_table(
            ["mentions", "precision", "recall", "F1", "95% interval"],
            [
                ("found", *map(percent, (found.precision, found.recall, found.f1)), _span(found.ci)),
                (f"{judged}, macro", "", "", percent(status.macro_f1), _span(status.ci)),
                *(
                    (f"  {p.name}", *map(percent, (p.precision, p.recall, p.f1)), "")
                    for p in status.per_status
                ),
            ],
        )
    if comparison := result.comparison:
        differences = [
            (scope, *map(percent, (d.f1, d.other_f1, d.difference)), _span(d.ci), f"{d.p_value:.3f}")
            for scope, d in (("window", comparison.window), ("dialogue", comparison.dialogue))
            if d
        ]
        print_table(
            ["full F1", result.model, comparison.other, "difference", "95% interval", "p"], differences
        )
    say(f"Signature: {result.signature}")


def print_curve(curve: LearningCurve) -> None:
    def gain(point: Point, scope: str) -> str:
        return f"{100 * point.gain[scope].f1:+.1f} ({_span(point.gain[scope].ci)})" if point.gain else ""

    rows = [
        (
            p.dialogues,
            p.windows,
            percent(p.window.f1),
            gain(p, "window"),
            percent(p.dialogue.f1),
            gain(p, "dialogue"),
        )
        for p in curve.points
    ]
    heading = "gain (95% interval)"
    print_table(["dialogues", "windows", "window F1", heading, "dialogue F1", heading], rows, text_columns=0)


_AFTER_CURVE = {
    "rising": "mieds select, since the last doubling still brought a gain",
    "level": "mieds audit, since the last doubling brought less than a point",
    "unclear": "read the intervals: they leave open what the last doubling brought",
}


def _span(ci: Interval | None) -> str:
    return f"{percent(ci[0])} to {percent(ci[1])}" if ci else "undefined"


light_model_option = click.option("--model", type=MODEL_NAME, default="quick", help="The kind of extractor.")


@click.command("evaluate")
@click.argument("model", metavar="MODEL_OR_PREDICTIONS")
@click.argument("gold", type=EXISTING_PATH)
@click.option("--against", metavar="MODEL_OR_PREDICTIONS", help="A second one, for a paired test.")
@click.option("--details", is_flag=True, help="Also print a table per item and per status.")
@click.option(
    "--seen",
    type=click.Choice(["refuse", "skip", "include"]),
    default="refuse",
    help="What to do when GOLD holds training dialogues.",
)
@click.option("--resamples", type=click.IntRange(0), default=RESAMPLES, help="For the intervals.")
@llm_options
@report_option
@seed_option
@json_option
def evaluate_command(
    model: str,
    gold: Path,
    against: str | None,
    details: bool,
    seen: Seen,
    resamples: int,
    report: Path | None,
    seed: int,
    as_json: bool,
) -> None:
    """Score an extractor or its predictions.

    GOLD is a labelled table, or a folder of splits, whose test split is used. Another system's output may be
    JSON Lines, as from export-spans or predict --records.

    \b
    Example: mieds evaluate model splits/test.parquet --against lexicon --report errors.html
    """
    result = evaluate(model, gold, against=against, report=report, seen=seen, resamples=resamples, seed=seed)
    show_evaluation(result, as_json, details)
    finish(report, "mieds learning-curve, to see what more labelling would bring")


@click.command("cross-validate")
@click.argument("source", metavar="[TABLE_OR_SPLITS]", type=EXISTING_PATH, default="labelled.parquet")
@light_model_option
@click.option("--folds", type=click.IntRange(2), default=5, help="How many parts to hold out in turn.")
@epochs_option
@llm_options
@report_option
@seed_option
@json_option
def cross_validate_command(
    source: Path, model: str, folds: int, epochs: int | None, report: Path | None, seed: int, as_json: bool
) -> None:
    """Score a kind of extractor by cross-validation.

    Every dialogue is scored, which gives a steadier figure than a small test split.

    \b
    Example: mieds cross-validate labelled.parquet --model quick
    """
    result = cross_validate(source, model, folds=folds, epochs=epochs, report=report, seed=seed)
    show_evaluation(result, as_json, details=False)
    finish(report, f"mieds train-baseline --model {model}")


@click.command("learning-curve")
@click.argument("source", metavar="[TABLE_OR_SPLITS]", type=EXISTING_PATH, default="labelled.parquet")
@light_model_option
@click.option("--repeats", type=click.IntRange(1, 5), default=3, help="Held-out fifths to average over.")
@epochs_option
@llm_options
@output_option("learning-curve.html")
@language_option
@seed_option
@json_option
def learning_curve_command(
    source: Path, model: str, repeats: int, epochs: int | None, output: Path, seed: int, as_json: bool
) -> None:
    """Plot F1 against the number of dialogues labelled.

    \b
    Example: mieds learning-curve labelled.parquet
    """
    result = learning_curve(source, output, model, repeats=repeats, epochs=epochs, seed=seed)
    (print_json if as_json else print_curve)(result)
    finish(str(output), _AFTER_CURVE[result.trend])


@click.command("explain")
@click.argument("model")
@click.argument("source", metavar="INPUT", type=EXISTING_PATH)
@click.option("--dialogue", metavar="ID", help="Only this dialogue.")
@click.option("--window", type=click.IntRange(0), help="Only this window, with all its labels.")
@click.option("--limit", type=click.IntRange(1), default=20, help="The most windows to show.")
@ontology_option
@llm_options
@output_option("explanation.html")
@language_option
@json_option
def explain_command(
    model: str,
    source: Path,
    dialogue: str | None,
    window: int | None,
    limit: int,
    ontology: str | None,
    output: Path,
    as_json: bool,
) -> None:
    """Show the text behind each predicted label.

    INPUT is a table, a folder of splits, whose test split is used, or raw consultations.
    The MIE models show their attention; the others show the words that they found.

    \b
    Example: mieds explain model splits/test.parquet
    """
    windows = explain(model, source, output, dialogue=dialogue, window=window, limit=limit, ontology=ontology)
    if as_json:
        print_json({"windows": windows})
    finish(f"{output}: {len(windows)} windows", "open it in a browser")
