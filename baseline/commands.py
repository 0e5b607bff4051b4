"""The commands that train, run and score extractors."""

from pathlib import Path

import click

from mieds.baseline.explanation import explain
from mieds.baseline.extractor import MODULES
from mieds.baseline.prediction import predict
from mieds.baseline.selection import DEFAULT_COUNT, select_dialogues
from mieds.baseline.training import Training, train_baseline
from mieds.core.console import (
    ANY_PATH,
    EXISTING_PATH,
    finish,
    json_option,
    output_option,
    percent,
    print_json,
    print_table,
    say,
    seed_option,
)

MODEL_NAME = click.Choice(list(MODULES), case_sensitive=False)
epochs_option = click.option("--epochs", type=click.IntRange(1), help="The most epochs a neural model runs.")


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
    (print_json if as_json else print_training)(result)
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


def print_training(training: Training) -> None:
    if training.unlabelled_windows:
        say(f"{training.unlabelled_windows:,} windows are not labelled, and were read as context only.")
    if not (training.dev_f1 and training.lexicon_dev_f1):
        say("The dev split is empty, so there is no dev score and the probabilities are not calibrated.")
        return
    scores = {"lexicon": training.lexicon_dev_f1, training.model: training.dev_f1}
    rows = [(name, percent(f1["window"]), percent(f1["dialogue"])) for name, f1 in scores.items()]
    print_table(["dev F1", "window", "dialogue"], rows)
