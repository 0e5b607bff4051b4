"""The commands that train, run and score extractors."""

from pathlib import Path

import click

from mieds.baseline import score_tables
from mieds.baseline.alignment import Seen
from mieds.baseline.crossval import cross_validate
from mieds.baseline.curve import learning_curve
from mieds.baseline.evaluation import evaluate
from mieds.baseline.explanation import explain
from mieds.baseline.extractor import MODULES
from mieds.baseline.prediction import predict
from mieds.baseline.selection import DEFAULT_COUNT, select_dialogues
from mieds.baseline.training import train_baseline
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
from mieds.core.resampling import RESAMPLES

MODEL_NAME = click.Choice(list(MODULES), case_sensitive=False)
epochs_option = click.option("--epochs", type=click.IntRange(1), help="The most epochs a neural model runs.")
light_model_option = click.option("--model", type=MODEL_NAME, default="quick", help="The kind of extractor.")


@click.command("train-baseline")
@click.argument("splits", type=EXISTING_PATH, default="splits")
@click.option("--model", type=MODEL_NAME, default="mie-multi", help="The kind of extractor.")
@epochs_option
@click.option("--embeddings", type=EXISTING_PATH, help="A word2vec file, for the five published models.")
@click.option("--encoder", help="A Hugging Face name or folder, for bert.")
@output_option("model")
@seed_option
@json_option
def train_command(
    splits: Path,
    model: str,
    epochs: int | None,
    embeddings: Path | None,
    encoder: str | None,
    output: Path,
    seed: int,
    as_json: bool,
) -> None:
    """Train an extractor.

    Reads train and dev from SPLITS. After an interrupt, the same command resumes. With less than a few
    hundred dialogues, quick and bert are more accurate than the paper's mie-multi.

    \b
    Example: mieds train-baseline splits --model quick
    """
    result = train_baseline(
        splits, output, model, epochs=epochs, seed=seed, embeddings=embeddings, encoder=encoder
    )
    (print_json if as_json else score_tables.print_training)(result)
    finish(
        f"{output}, trained in {result.seconds:,.0f} s", f"mieds evaluate {output} {splits / 'test.parquet'}"
    )


@click.command("predict")
@click.argument("model")
@click.argument("source", metavar="INPUT", type=EXISTING_PATH)
@click.option(
    "--records", type=ANY_PATH, help="Also write each dialogue's merged labels here, as JSON Lines."
)
@click.option("--ontology", type=EXISTING_PATH, help="The ontology that lexicon looks up in raw INPUT.")
@output_option("predictions.parquet")
@json_option
def predict_command(
    model: str, source: Path, records: Path | None, ontology: Path | None, output: Path, as_json: bool
) -> None:
    """Label dialogues with an extractor.

    MODEL is a model's folder, or lexicon. INPUT is a table of windows, or raw consultations.

    \b
    Example: mieds predict model consultations.jsonl --records records.jsonl
    """
    result = predict(model, source, output, records=records, ontology=ontology)
    if as_json:
        print_json(result)
    counts = f"{result.labels:,} labels in {result.windows:,} windows of {result.dialogues:,} dialogues"
    finish(f"{output}{f' and {records}' if records else ''}: {counts}", f"mieds explain {model} {source}")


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
    score_tables.show_evaluation(result, as_json, details)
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
    score_tables.show_evaluation(result, as_json, details=False)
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
    (print_json if as_json else score_tables.print_curve)(result)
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


@click.command("select")
@click.argument("source", metavar="[WINDOWS]", type=EXISTING_PATH, default="windows.parquet")
@click.option("-n", "--count", type=click.IntRange(1), default=DEFAULT_COUNT, help="Dialogues to pick.")
@click.option(
    "--labelled",
    type=EXISTING_PATH,
    multiple=True,
    help="A table or splits whose dialogues are done or handed out; may be repeated.  "
    "[default: labelled.parquet and annotations.parquet, if they are here]",
)
@click.option("--model", help="A model's folder, or lexicon.  [default: quick, trained on the labels so far]")
@click.option("--random", "at_random", is_flag=True, help="Draw a fair sample instead, as for a test split.")
@output_option("selected.parquet")
@seed_option
@json_option
def select_command(
    source: Path,
    count: int,
    labelled: tuple[Path, ...],
    model: str | None,
    at_random: bool,
    output: Path,
    seed: int,
    as_json: bool,
) -> None:
    """Pick the dialogues most worth labelling next.

    It prefers dialogues that are rich in rare or uncertain labels for their length, and leaves out repeats.

    \b
    Example: mieds select windows.parquet --count 50
    """
    done = labelled or tuple(filter(Path.exists, map(Path, ("labelled.parquet", "annotations.parquet"))))
    if done and not labelled:
        say(f"Leaving out the dialogues in {' and '.join(map(str, done))}.")
    result = select_dialogues(
        source, output, labelled=done, model=model, count=count, at_random=at_random, seed=seed
    )
    if as_json:
        print_json(result)
    elif not at_random:
        rows = [(pick.dialogue_id, " ".join(pick.items), pick.windows) for pick in result.picks[:20]]
        print_table(["best dialogues", "likely to hold", "windows"], rows, text_columns=2)
    say(f"Dialogues left out: {result.already_labelled:,} already labelled, {result.repeats:,} repeats.")
    windows = sum(pick.windows for pick in result.picks)
    finish(
        f"{output}: {len(result.picks):,} of {result.candidates:,} dialogues, {windows:,} windows",
        f"mieds export-labelstudio {output} --annotators NAME,NAME",
    )
