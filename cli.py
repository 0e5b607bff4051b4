"""The root command. It imports a folder's `commands.py` only when one of its commands is called."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Any

import click

from mieds import __version__

# stage -> command -> (the folder whose commands.py defines it, its summary)
STAGES = {
    "The usual path": {
        "status": ("project", "Say where this folder's project stands, and what to run next."),
        "segment": ("dataset.readers", "Read, clean and mask raw consultations."),
        "serve-labelstudio": ("annotate.server", "Run a private Label Studio, with live suggestions."),
        "export-labelstudio": ("annotate.labelstudio", "Hand dialogues out to annotators."),
        "pull-labelstudio": ("annotate.labelstudio", "Fetch their answers and check them."),
        "adjudicate": ("annotate", "Settle on one set of labels."),
        "build-splits": ("dataset", "Split by dialogue into train, dev and test."),
        "train-baseline": ("baseline", "Train an extractor."),
        "evaluate": ("baseline.evaluation", "Score an extractor or its predictions."),
        "predict": ("baseline", "Find each consultation's findings, as a workbook or a table."),
    },
    "Getting started": {
        "demo": ("demo", "Run the whole chain on fictional consultations."),
        "ontology": ("schemas", "Write an ontology file to edit, or check one."),
    },
    "Better labels": {
        "select": ("baseline", "Pick the dialogues most worth labelling next."),
        "agreement": ("annotate", "Measure how well annotators agree."),
        "audit": ("dataset.auditing", "Find repeats, likely label errors and leftover personal details."),
        "assist": ("annotate.suggestions", "Serve live suggestions to a server that is run elsewhere."),
    },
    "More about a model": {
        "cross-validate": ("baseline.evaluation", "Score a kind of extractor by cross-validation."),
        "learning-curve": ("baseline.evaluation", "Plot F1 against the number of dialogues labelled."),
        "explain": ("baseline.evaluation", "Show the text behind each predicted label."),
        "serve-model": ("baseline", "Answer requests with an extractor, over HTTP."),
    },
    "Draft notes": {
        "write-notes": ("notes", "Draft a clinical note for each dialogue."),
        "train-notes": ("notes", "Train a note writer."),
        "evaluate-notes": ("notes", "Score notes against references."),
    },
    "Other formats": {
        "transcribe": ("notes", "Turn recordings into dialogue files."),
        "import-spans": ("dataset.readers", "Read a corpus that is labelled by span."),
        "export-spans": ("dataset.readers", "Write a table's mentions as JSON Lines."),
        "import-mie": ("dataset", "Read a corpus in the published MIE format."),
        "export-mie": ("dataset", "Write a table or splits in the published MIE format."),
    },
}
FOLDERS = {name: folder for commands in STAGES.values() for name, (folder, _) in commands.items()}


class StagedGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(FOLDERS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in FOLDERS:
            return None
        module = import_module(f"mieds.{FOLDERS[cmd_name]}.commands")
        return next(c for c in vars(module).values() if isinstance(c, click.Command) and c.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, FOLDERS))
        for stage, commands in STAGES.items():
            with formatter.section(stage):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        from mieds.core.errors import MiedsError

        # A console that cannot show a character should not stop the work.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except MiedsError as error:
            raise click.ClickException(error.message) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(message) from error


@click.group(
    cls=StagedGroup,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100},
)
@click.version_option(__version__, prog_name="mieds")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Turn doctor-patient consultations into a labelled dataset, an extractor and draft notes."""
    from mieds.core.progress import messages_shown

    ctx.with_resource(messages_shown())
    # Nearly all that a command makes lives until its end, so looking for garbage often, or then, only costs.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if "pyarrow" in sys.modules and "pandas" not in sys.modules:
        # Arrow imports pandas, in a fifth of a second, only to ask whether a list is a Series. Told once that
        # there is none, it stops asking, and still imports it to make a DataFrame.
        sys.meta_path.insert(0, hidden := _NoPandas())
        sys.modules["pyarrow"].array([])
        sys.meta_path.remove(hidden)


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
