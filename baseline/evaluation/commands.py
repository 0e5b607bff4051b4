"""The commands that score extractors."""

from pathlib import Path

import click

from mieds.baseline.commands import MODEL_NAME, epochs_option
from mieds.baseline.evaluation.crossval import LearningCurve, cross_validate, learning_curve
from mieds.baseline.evaluation.evaluate import Evaluation, Seen, evaluate
from mieds.baseline.explanation import explain
from mieds.core.bootstrap import RESAMPLES, Interval
from mieds.core.console import (
    EXISTING_PATH,
    finish,
    json_option,
    output_option,
    percent,
    print_json,
    print_table,
    report_option,
    say,
    seed_option,
)


def show_evaluation(result: Evaluation, as_json: bool, details: bool) -> None:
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
        for scope, levels in (("window", result.window), ("dialogue", result.dialogue))
        for level, s in levels.items()
    ]
    print_table(
        ["scope", "level", "precision", "recall", "F1", "95% interval", "micro F1", "macro F1"], scores, 2
    )
    if comparison := result.comparison:
        differences = [
            (scope, *map(percent, (d.f1, d.other_f1, d.difference)), _span(d.ci), f"{d.p_value:.3f}")
            for scope, d in (("window", comparison.window), ("dialogue", comparison.dialogue))
        ]
        print_table(
            ["full F1", result.model, comparison.other, "difference", "95% interval", "p"], differences
        )
    say(f"Signature: {result.signature}")


def print_curve(curve: LearningCurve) -> None:
    rows = [(p.dialogues, p.windows, percent(p.window.f1), percent(p.dialogue.f1)) for p in curve.points]
    print_table(["dialogues", "windows", "window F1", "dialogue F1"], rows, text_columns=0)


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

    GOLD is a labelled table, or a folder of splits, whose test split is used.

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
@output_option("learning-curve.html")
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
    finish(str(output), "mieds select, if the curve is still rising")


@click.command("explain")
@click.argument("model")
@click.argument("source", metavar="INPUT", type=EXISTING_PATH)
@click.option("--dialogue", metavar="ID", help="Only this dialogue.")
@click.option("--window", type=click.IntRange(0), help="Only this window, with all its labels.")
@click.option("--limit", type=click.IntRange(1), default=20, help="The most windows to show.")
@output_option("explanation.html")
@json_option
def explain_command(
    model: str,
    source: Path,
    dialogue: str | None,
    window: int | None,
    limit: int,
    output: Path,
    as_json: bool,
) -> None:
    """Show the text behind each predicted label.

    The MIE models show their attention; the others show the words that they found.

    \b
    Example: mieds explain model splits/test.parquet
    """
    windows = explain(model, source, output, dialogue=dialogue, window=window, limit=limit)
    if as_json:
        print_json({"windows": windows})
    finish(f"{output}: {len(windows)} windows", "open it in a browser")
