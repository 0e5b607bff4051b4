"""The command for ontology files."""

from pathlib import Path

import click

from mieds.core.console import EXISTING_PATH, finish, json_option, output_option, print_json, print_table
from mieds.core.writing import write_bytes
from mieds.dataset.narrowing import SPECIALITIES, narrow_ontology
from mieds.schemas.ontology_file import (
    BUILT_IN,
    CARDIOLOGY_FILE,
    check_new_file,
    load_ontology,
    ontology_to_data,
    save_ontology,
)
from mieds.schemas.parquet import is_table, read_header


@click.command("ontology")
@click.argument("source", required=False)
@click.option(
    "--speciality",
    "specialities",
    multiple=True,
    metavar="NAME",
    help=f"Keep the common items and those of a department, as 消化科, or of {', '.join(SPECIALITIES)}.",
)
@click.option("--named-in", type=EXISTING_PATH, help="Keep the items that these consultations name.")
@click.option("--min-dialogues", type=click.IntRange(1), default=1, help="How many must name an item.")
@output_option(None, "Write the ontology here as YAML.")
@json_option
def ontology_command(
    source: str | None,
    specialities: tuple[str, ...],
    named_in: Path | None,
    min_dialogues: int,
    output: Path | None,
    as_json: bool,
) -> None:
    """Write an ontology file to edit, or check one.

    SOURCE is cardiology, general, an ontology file or a table. Without it, cardiology is used, or general if
    it is to be cut down.

    \b
    Example: mieds ontology general --speciality 消化科 -o mine.yaml
    """
    if output:
        check_new_file(output)
    narrowed = bool(specialities or named_in)
    source = source or ("general" if narrowed else "cardiology")
    ontology = read_header(source).ontology if is_table(Path(source)) else load_ontology(source)
    if narrowed:
        ontology = narrow_ontology(
            ontology, specialities=specialities, named_in=named_in, min_dialogues=min_dialogues
        )
    if as_json:
        print_json(ontology_to_data(ontology))
    else:
        rows = [(c.name, " ".join(c.statuses), len(c.items)) for c in ontology.categories]
        print_table(["category", "statuses", "items"], rows, text_columns=2)
    if output:
        if source in BUILT_IN and not narrowed and not Path(source).is_file():
            write_bytes(output, CARDIOLOGY_FILE.with_stem(source).read_bytes())  # with its comments
        else:
            save_ontology(ontology, output)
        finish(str(output), f"edit it, then mieds segment RAW --ontology {output}")
