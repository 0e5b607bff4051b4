"""The commands that train, run and score extractors."""

from pathlib import Path

import click

from mieds.baseline.extractor import MODULES
from mieds.baseline.prediction import predict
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
@click.option("--as-published", is_flag=True, help="The paper's own network, in place of the adapted one.")
@output_option("model")
@seed_option
@json_option
def train_command(
    splits: Path,
    model: str,
    epochs: int | None,
    embeddings: Path | None,
    encoder: str | None,
    as_published: bool,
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
        splits,
        output,
        model,
        epochs=epochs,
        seed=seed,
        embeddings=embeddings,
        encoder=encoder,
        as_published=as_published,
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
@click.option("--ontology", metavar="NAME_OR_FILE", help="The ontology that lexicon looks up in raw INPUT.")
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


def print_training(training: Training) -> None:
    if training.unlabelled_windows:
        say(f"{training.unlabelled_windows:,} windows are not labelled, and were read as context only.")
    if not (training.dev_f1 and training.lexicon_dev_f1):
        say("The dev split is empty, so there is no dev score and the probabilities are not calibrated.")
        return
    scores = {"lexicon": training.lexicon_dev_f1, training.model: training.dev_f1}
    rows = [(name, percent(f1["window"]), percent(f1["dialogue"])) for name, f1 in scores.items()]
    print_table(["dev F1", "window", "dialogue"], rows)
