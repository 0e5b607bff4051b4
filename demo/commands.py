"""The demo: the whole chain on the bundled sample."""

import shlex
from collections.abc import Iterator
from contextlib import chdir
from itertools import count
from pathlib import Path

import click

from mieds.core.console import finish, output_option, say, seed_option
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.writing import write_json_lines
from mieds.demo.sample import answer_tasks, raw_consultations


def demo_commands(seed: int) -> Iterator[str]:
    """Yield the commands to run in the current folder, and do the people's part between them."""
    seeded = f" --seed {seed}" if seed else ""
    write_json_lines(Path("consultations.jsonl"), raw_consultations())
    log.info("The consultations are fictional and model-labelled, and the annotators are simulated.")
    log.info("They show how mieds works; their scores say nothing about real data.")
    yield "segment consultations.jsonl"
    yield f"export-labelstudio --by dialogue --annotators sim-a,sim-b,sim-c --overlap 0.3 -o tasks{seeded}"

    log.info("\nThree simulated annotators answer their tasks, with a mistake in one mention of twenty.")
    answer_tasks(Path("tasks"), Path("exports"), mistakes=0.05, seed=seed)
    yield "pull-labelstudio exports"
    yield f"agreement --report agreement.html{seeded}"
    yield f"adjudicate --review sim-reviewer --review-files review{seeded}"

    log.info("\nA simulated reviewer settles the disputed mentions.")
    answer_tasks(Path("review"), Path("exports"), mistakes=0, seed=seed)
    yield "pull-labelstudio exports"
    yield f"adjudicate{seeded}"
    yield f'build-splits --title "Fictional consultations, model-labelled, with simulated annotators"{seeded}'
    yield f"train-baseline --model quick{seeded}"
    yield "write-notes model consultations.jsonl -o notes.html"
    yield "predict model consultations.jsonl --records findings.xlsx"
    yield f"evaluate model splits --report evaluation.html{seeded}"


@click.command("demo")
@output_option(None, "A new folder to work in.  [default: mieds-demo]")
@seed_option
@click.pass_context
def demo_command(context: click.Context, output: Path | None, seed: int) -> None:
    """Run the whole chain on fictional consultations.

    Needs no server and downloads nothing. The labels are model-made and the annotators simulated.

    \b
    Example: mieds demo
    """
    names = (Path(f"mieds-demo-{number}" if number > 1 else "mieds-demo") for number in count(1))
    folder = output or next(name for name in names if not name.exists())
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise MiedsError(f"{folder}: is not empty. Choose a new folder with -o.")
    with chdir(folder):
        for command in demo_commands(seed):
            say(click.style(f"\n$ mieds {command}", bold=True))
            context.find_root().command.main(shlex.split(command), "mieds", standalone_mode=False)
    say("")
    finish(folder, f"open findings.xlsx, agreement.html, evaluation.html and notes.html in {folder}")
