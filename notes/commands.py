"""The commands for drafting notes."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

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
)
from mieds.core.pages import is_page
from mieds.notes.drafts import DEFAULT_WRITER, OPTIMISERS, SPEECH_MODEL, WRITERS

if TYPE_CHECKING:
    from mieds.baseline.evaluation.evaluate import Seen


@click.command("train-notes")
@click.argument("train", type=EXISTING_PATH)
@click.option(
    "--dev", type=EXISTING_PATH, help="More dialogues with notes, to stop training or set the length."
)
@click.option(
    "--model", type=click.Choice([*WRITERS, "record"]), default=DEFAULT_WRITER, help="The kind of writer."
)
@click.option(
    "--epochs", type=click.IntRange(1), help="pointer-generator: the most epochs to run.  [default: 20]"
)
@click.option("--keep-fillers", is_flag=True, help="pointer-generator: leave 嗯, 那个 and 'you know' in.")
@click.option(
    "--optimiser",
    "--optimizer",
    type=click.Choice(OPTIMISERS),
    default=OPTIMISERS[0],
    help="pointer-generator: the adapted network's optimiser.",
)
@click.option("--as-published", is_flag=True, help="pointer-generator: the paper's own network and training.")
@seed_option
@output_option("note-model", "The writer's folder.")
@json_option
def train_notes_command(
    train: Path,
    dev: Path | None,
    model: str,
    epochs: int | None,
    keep_fillers: bool,
    optimiser: str,
    as_published: bool,
    seed: int,
    output: Path,
    as_json: bool,
) -> None:
    """Train a note writer.

    TRAIN holds dialogues with their notes: JSON Lines with `messages` and `notes`, or a table with the
    columns id, section_header, section_text and dialogue. `record` needs no training: give write-notes
    an extractor.

    \b
    Example: mieds train-notes train.jsonl --dev dev.jsonl
    """
    from mieds.notes.training import train_notes

    training = train_notes(
        train,
        dev,
        output,
        model,
        epochs=epochs,
        keep_fillers=keep_fillers,
        optimiser=optimiser,
        as_published=as_published,
        seed=seed,
    )
    if as_json:
        print_json(training)
    elif training.dev_rouge:
        scores = map(percent, training.dev_rouge.values())
        print_table(["on dev", "ROUGE-1", "ROUGE-2", "ROUGE-L"], [[model, *scores]])
    finish(
        f"{output}, from {training.train_dialogues:,} dialogues",
        f"mieds write-notes {output} {dev or 'DIALOGUES'}",
    )


@click.command("write-notes")
@click.argument("model", type=ANY_PATH)
@click.argument("source", metavar="INPUT", type=EXISTING_PATH)
@click.option(
    "--ontology", metavar="NAME_OR_FILE", help="With `lexicon`: the ontology whose synonyms it looks up."
)
@output_option("notes.jsonl", "JSON Lines or, if it ends in .html, a page with the evidence marked.")
@language_option
@json_option
def write_notes_command(
    model: Path, source: Path, ontology: Path | None, output: Path, as_json: bool
) -> None:
    """Draft a clinical note for each dialogue.

    MODEL is a folder from train-notes; or, for a structured record, an extractor's folder or `lexicon`.
    INPUT is a windows table, or raw consultations, which are cleaned and masked as segment does.

    \b
    Example: mieds write-notes note-model consultations.jsonl -o notes.html
    """
    from mieds.notes.drafting import write_notes

    drafting = write_notes(model, source, output, ontology=ontology)
    if as_json:
        print_json(drafting)
    if drafting.empty_notes:
        say(f"Empty notes, where the writer found nothing to say: {drafting.empty_notes:,}.")
    if drafting.statements_without_evidence:
        say(f"Statements that point to no evidence: {drafting.statements_without_evidence:,}.")
    finish(
        f"{output}: {counted(drafting.notes, 'draft')} for a clinician to check",
        f"open {output} in a browser" if is_page(output) else f"mieds evaluate-notes {output} REFERENCES",
    )


@click.command("evaluate-notes")
@click.argument("notes", type=EXISTING_PATH)
@click.argument("references", type=EXISTING_PATH)
@click.option("--ontology", metavar="NAME_OR_FILE", help="Also check this ontology's items for support.")
@click.option(
    "--seen",
    type=click.Choice(["refuse", "skip", "include"]),
    default="refuse",
    help="What to do when REFERENCES holds training dialogues.",
)
@seed_option
@json_option
def evaluate_notes_command(
    notes: Path, references: Path, ontology: Path | None, seen: "Seen", seed: int, as_json: bool
) -> None:
    """Score notes against references.

    NOTES is a file from write-notes, or a folder from train-notes. REFERENCES holds the dialogues with
    people's notes, in the form that train-notes reads.

    \b
    Example: mieds evaluate-notes notes.jsonl dev.jsonl
    """
    from mieds.notes.evaluation import evaluate_notes

    result = evaluate_notes(notes, references, ontology=ontology, seen=seen, seed=seed)
    if as_json:
        print_json(result)
    else:
        rows = [
            [name, s.dialogues, *(_with_interval(e.f1, e.ci) for e in (s.rouge1, s.rouge2, s.rougeL))]
            for name, s in [("whole note", result.whole), *result.sections.items()]
        ]
        print_table(["F1 (95% interval)", "dialogues", "ROUGE-1", "ROUGE-2", "ROUGE-L"], rows)
        found = result.unsupported
        click.echo(
            f"Terms and numbers that the dialogue does not support: {found.count:,} of {found.checked:,}"
            + (f", or {_with_interval(found.share, found.ci)} per cent." if found.checked else ".")
        )
        if found.commonest:
            click.echo("By fault: " + ", ".join(f"{fault} {n:,}" for fault, n in found.by_fault.items()))
            click.echo("Commonest: " + ", ".join(f"{term} ({count:,})" for term, count in found.commonest))
        click.echo(result.signature)
    for caveat in result.caveats():
        say(caveat)
    finish(None, f"read the drafts: mieds write-notes MODEL {references} -o notes.html")


def _with_interval(value: float | None, ci: tuple[float, float] | None) -> str:
    return percent(value) + (f" ({percent(ci[0])}-{percent(ci[1])})" if ci else "")


@click.command("transcribe")
@click.argument("recordings", nargs=-1, required=True, type=EXISTING_PATH)
@click.option("--model", default=SPEECH_MODEL, help="A Whisper model's Hugging Face name or folder.")
@click.option("--language", default="zh", help="The language's code, or `auto` to guess it for each line.")
@click.option(
    "--left", type=click.Choice(["doctor", "patient"]), default="doctor", help="Who is on the left channel."
)
@output_option("transcripts", "The folder for the transcripts, one a consultation.")
@json_option
def transcribe_command(
    recordings: tuple[Path, ...], model: str, language: str, left: str, output: Path, as_json: bool
) -> None:
    """Turn recordings into dialogue files.

    Speakers come from a stereo recording's two channels, or from a folder of clips named like 01-doctor.wav
    and 02-patient.wav. A mono recording gives timed lines whose speakers you fill in. The model is downloaded
    once and runs here: no audio leaves this machine.

    \b
    Example: mieds transcribe visit.wav
    """
    from mieds.notes.transcription import transcribe

    result = transcribe(
        recordings, output, model=model, language=None if language == "auto" else language, left=left
    )
    if as_json:
        print_json(result)
    for path in result.kept:
        say(f"{path}: kept, as it may hold your corrections. Delete it to transcribe the recording again.")
    for path in result.silent:
        say(f"{path}: no speech was found.")
    for transcript in result.transcripts:
        if transcript.needs_speakers:
            say(f"{transcript.path}: the speakers are unknown. Replace each ? with 医生 or 患者.")
    count = len(result.transcripts)
    finish(
        f"{counted(count, 'transcript')} in {output}" if count else None,
        f"correct the text, then mieds segment {output}, or mieds write-notes lexicon {output}"
        if count or result.kept
        else None,
    )
