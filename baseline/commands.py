"""The commands that train, run and score extractors."""

from pathlib import Path
from typing import Any

import click

from mieds.baseline.endpoint import llm_options
from mieds.baseline.extractor import MODULES
from mieds.baseline.prediction import predict
from mieds.baseline.selection import DEFAULT_COUNT, select_dialogues
from mieds.baseline.serving import MAX_KILOBYTES, TOKEN_VARIABLE, serve_model
from mieds.baseline.training import Training, train_baseline
from mieds.core.console import (
    ANY_PATH,
    EXISTING_PATH,
    counted,
    finish,
    json_option,
    language_option,
    output_option,
    percent,
    print_json,
    print_table,
    say,
    seed_option,
    until_stopped,
)
from mieds.dataset.readers.commands import reader_options

MODEL_NAME = click.Choice(list(MODULES), case_sensitive=False)
epochs_option = click.option("--epochs", type=click.IntRange(1), help="The most epochs a neural model runs.")
model_ontology_option = click.option(
    "--ontology",
    metavar="NAME_OR_FILE",
    help="What lexicon and llm look for: cardiology, general or a file.  "
    "[default: a table's own, or cardiology]",
)


@click.command("train-baseline")
@click.argument("splits", type=EXISTING_PATH, default="splits")
@click.option("--model", type=MODEL_NAME, default="mie-multi", help="The kind of extractor.")
@epochs_option
@click.option("--embeddings", type=EXISTING_PATH, help="A word2vec file, for the five published models.")
@click.option("--encoder", help="A Hugging Face name or folder, for bert.")
@click.option("--as-published", is_flag=True, help="The paper's own network, in place of the adapted one.")
@click.option("--llm-url", help="An OpenAI-compatible server, for llm.")
@click.option("--llm-model", help="The model on that server, if it has several.")
@output_option("model")
@seed_option
@json_option
def train_command(splits: Path, output: Path, as_json: bool, **given: Any) -> None:
    """Train an extractor.

    Reads train and dev from SPLITS. After an interrupt, the same command resumes. With less than a few
    hundred dialogues, quick and bert are more accurate than the paper's mie-multi.

    \b
    Example: mieds train-baseline splits --model quick
    """
    result = train_baseline(splits, output, **given)
    (print_json if as_json else print_training)(result)
    finish(
        f"{output}, trained in {result.seconds:,.0f} s", f"mieds evaluate {output} {splits / 'test.parquet'}"
    )


@click.command("predict")
@click.argument("model")
@click.argument("source", metavar="INPUT", type=EXISTING_PATH)
@click.option("--records", type=ANY_PATH, help="Also write each dialogue's findings: .xlsx, .csv or .jsonl.")
@model_ontology_option
@reader_options
@language_option
@llm_options
@output_option("predictions.parquet")
@json_option
def predict_command(model: str, source: Path, as_json: bool, **given: Any) -> None:
    """Find each consultation's findings, as a workbook or a table.

    MODEL is a model's folder, or lexicon or llm, which need no labels. INPUT is a table of windows, or raw
    consultations.

    \b
    Example: mieds predict lexicon consultations.jsonl --ontology general --records findings.xlsx
    """
    result = predict(model, source, **given)
    if as_json:
        print_json(result)
    counts = f"{result.labels:,} labels in {result.windows:,} windows"
    if result.findings is not None:
        counts = counted(result.findings, "finding")
    if result.left_out:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in result.left_out.items())
        say(f"Left out mentions that are no findings: {reasons}.")
    files = " and ".join(map(str, result.files))
    following = (
        "check a sample against the quotations" if result.findings else f"mieds explain {model} {source}"
    )
    finish(f"{files}: {counts} of {counted(result.dialogues, 'dialogue')}", following)


@click.command("serve-model")
@click.argument("model")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free one.")
@click.option(
    "--host", default="127.0.0.1", help=f"The address. Any but loopback needs {TOKEN_VARIABLE} set."
)
@click.option("--max-kilobytes", type=click.IntRange(1), default=MAX_KILOBYTES, help="The largest request.")
@model_ontology_option
@llm_options
def serve_command(model: str, **given: Any) -> None:
    """Answer requests with an extractor, over HTTP.

    MODEL is a model's folder, lexicon or llm. POST {"messages": [{"speaker", "text"}]} to /extract, or try it
    in a browser at /docs.

    \b
    Example: mieds serve-model model --port 8000
    """
    with until_stopped():
        serve_model(model, **given)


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
@click.option("--again", is_flag=True, help="Pick the last batch anew, since it was not handed out.")
@output_option("selected.parquet")
@seed_option
@json_option
def select_command(
    source: Path,
    count: int,
    labelled: tuple[Path, ...],
    model: str | None,
    at_random: bool,
    again: bool,
    output: Path,
    seed: int,
    as_json: bool,
) -> None:
    """Pick the dialogues most worth labelling next.

    It prefers dialogues that are rich in rare or uncertain labels for their length, and leaves out repeats
    and earlier batches.

    \b
    Example: mieds select windows.parquet --count 50
    """
    done = labelled or tuple(filter(Path.exists, map(Path, ("labelled.parquet", "annotations.parquet"))))
    if done and not labelled:
        say(f"Leaving out the dialogues in {' and '.join(map(str, done))}.")
    result = select_dialogues(
        source, output, labelled=done, model=model, count=count, at_random=at_random, seed=seed, again=again
    )
    if as_json:
        print_json(result)
    elif not at_random:
        rows = [(pick.dialogue_id, " ".join(pick.items), pick.windows) for pick in result.picks[:20]]
        print_table(["best dialogues", "likely to hold", "windows"], rows, text_columns=2)
    say(f"Dialogues left out: {result.already_labelled:,} already labelled, {result.repeats:,} repeats.")
    if result.handed_out:
        say(f"Dialogues left out for being in earlier batches, not labelled yet: {result.handed_out:,}.")
    windows = sum(pick.windows for pick in result.picks)
    finish(
        f"{output}: {len(result.picks):,} of {result.candidates:,} dialogues, {windows:,} windows",
        f"mieds export-labelstudio {output} --by dialogue --annotators NAME,NAME",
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
