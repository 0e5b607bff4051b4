"""The command for ontology files."""

from pathlib import Path

import click

from mieds.core.console import EXISTING_PATH, finish, json_option, output_option, print_json, print_table
from mieds.core.errors import MiedsError
from mieds.core.writing import write_bytes
from mieds.schemas.ontology_file import CARDIOLOGY_FILE, load_ontology, ontology_to_data, save_ontology
from mieds.schemas.parquet import is_table, read_header


@click.command("ontology")
@click.argument("source", type=EXISTING_PATH, required=False)
@output_option(None, "Write the ontology here as YAML.")
@json_option
def ontology_command(source: Path | None, output: Path | None, as_json: bool) -> None:
    """Write an ontology file to edit, or check one.

    SOURCE is an ontology file or a table; without it, the built-in cardiology ontology is used.

    \b
    Example: mieds ontology -o mine.yaml
    """
    ontology = read_header(source).ontology if source and is_table(source) else load_ontology(source)
    if as_json:
        print_json(ontology_to_data(ontology))
    else:
        rows = [(c.name, " ".join(c.statuses), len(c.items)) for c in ontology.categories]
        print_table(["category", "statuses", "items"], rows, text_columns=2)
    if output:
        if output.exists():
            raise MiedsError(f"{output}: exists, and may hold your edits. Choose another name with -o.")
        if source:
            save_ontology(ontology, output)
        else:
            write_bytes(output, CARDIOLOGY_FILE.read_bytes())
        finish(str(output), f"edit it, then mieds segment RAW --ontology {output}")
