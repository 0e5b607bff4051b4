"""A folder of splits: reading it, and writing it ready to publish."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import file_digest
from mieds.core.writing import atomic_folder, write_bytes, write_json
from mieds.dataset.card import Counts, Description, count, croissant_metadata, dataset_card, public_options
from mieds.schemas.ontology_file import save_ontology
from mieds.schemas.parquet import SPLITS, WINDOW_KINDS, read_split, read_table, write_table
from mieds.schemas.table import Kind, Table

UNUSED = "unused"
CARD = "README.md"
CHECKSUMS = "SHA256SUMS"
CROISSANT = "croissant.json"


def read_splits(folder: Path) -> dict[str, Table]:
    """Train, dev and test, and the dialogues left over if there are any."""
    names = [*SPLITS, UNUSED] if (folder / f"{UNUSED}.parquet").is_file() else SPLITS
    splits = {name: read_split(folder, name) for name in names}
    for name, table in splits.items():
        if table.ontology.labels != splits["train"].ontology.labels:
            raise MiedsError(f"{folder}: {name} and train have different ontologies. Build the splits again.")
    return splits


def read_corpus(source: Path, *kinds: Kind) -> tuple[Table, dict[str, Table]]:
    """All the windows of a table or a folder of splits, and the splits if there are any."""
    if not source.is_dir():
        return read_table(source, *kinds or (Kind.LABELLED, *WINDOW_KINDS)), {}
    splits = read_splits(source)
    rows = pa.concat_tables([table.rows for table in splits.values()])
    if sum(len(table.rows["dialogue_id"].unique()) for table in splits.values()) > len(
        rows["dialogue_id"].unique()
    ):
        raise MiedsError(f"{source}: a dialogue id stands in two splits. Build the splits again.")
    return replace(splits["train"], rows=rows), splits


def write_splits(splits: Mapping[str, Table], folder: Path, description: Description) -> dict[str, Counts]:
    """Write the tables with their card, ontology, Croissant metadata and checksums."""
    splits = {name: replace(table, options=public_options(table.options)) for name, table in splits.items()}
    counts = {name: count(table) for name, table in splits.items()}
    with atomic_folder(folder, CROISSANT, stale=[f"{UNUSED}.parquet"]) as partial:
        for name, table in splits.items():
            write_table(table, partial / f"{name}.parquet")
        digests = {name: file_digest(partial / f"{name}.parquet") for name in SPLITS if len(splits[name])}
        save_ontology(splits["train"].ontology, partial / "ontology.yaml")
        write_bytes(partial / CARD, dataset_card(description, splits, counts).encode())
        write_json(partial / CROISSANT, croissant_metadata(description, digests))
        write_checksums(partial)
        _rescue_edited_card(folder, partial)
    return counts


def write_checksums(folder: Path) -> None:
    """List the folder's files in the form that `sha256sum -c` checks."""
    names = sorted(path.name for path in folder.iterdir())
    write_bytes(
        folder / CHECKSUMS, "".join(f"{file_digest(folder / name)}  {name}\n" for name in names).encode()
    )


def _rescue_edited_card(folder: Path, partial: Path) -> None:
    card, checksums = folder / CARD, folder / CHECKSUMS
    if card.is_file() and not (checksums.is_file() and file_digest(card).encode() in checksums.read_bytes()):
        name = f"README.edited-{file_digest(card)[:8]}.md"
        write_bytes(partial / name, card.read_bytes())
        log.warning(f"{card} was edited. Your version is kept beside the new one, as {name}.")
