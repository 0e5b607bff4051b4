"""A folder of splits: reading it, and writing it ready to publish."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import file_digest
from mieds.core.writing import atomic_folder, write_bytes, write_json
from mieds.dataset.card import Counts, Description, count, croissant_metadata, dataset_card, public_options
from mieds.schemas.ontology_file import save_ontology
from mieds.schemas.parquet import (
    SPLITS,
    WINDOW_KINDS,
    Source,
    is_path,
    name_of,
    read_table,
    split_path,
    write_table,
)
from mieds.schemas.table import Kind, Table

UNUSED = "unused"
CARD = "README.md"
CHECKSUMS = "SHA256SUMS"
CROISSANT = "croissant.json"


@dataclass(frozen=True, kw_only=True)
class SplitsResult(Mapping[str, Table]):
    """The result of a function that made splits, which it gives by name: `result["test"]`."""

    _made: Mapping[str, Table] = field(default_factory=dict, repr=False, compare=False)

    def __getitem__(self, name: str) -> Table:
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._made)

    def __len__(self) -> int:
        return len(self._made)


Corpus: TypeAlias = "Source | Mapping[str, Source]"


def is_splits(source: Corpus) -> bool:
    return isinstance(source, Mapping) or (is_path(source) and Path(source).is_dir())


def one_split(source: Corpus, split: str) -> Source:
    """That split, if the source is splits; otherwise the source itself."""
    if isinstance(source, Mapping):
        if split not in source:
            raise MiedsError(f"The splits hold no {split!r}. Give train, dev and test.")
        return source[split]
    return split_path(source, split) if is_path(source) and Path(source).is_dir() else source


def read_splits(folder: Corpus) -> dict[str, Table]:
    """Train, dev and test, and the dialogues left over if there are any."""
    more = (Path(folder) / f"{UNUSED}.parquet").is_file() if is_path(folder) else UNUSED in folder  # type: ignore[operator]
    splits = {
        name: read_table(one_split(folder, name), *WINDOW_KINDS) for name in [*SPLITS, *[UNUSED] * more]
    }
    for name, table in splits.items():
        if table.ontology.labels != splits["train"].ontology.labels:
            raise MiedsError(
                f"{name_of(folder)}: {name} and train have different ontologies. Build the splits again."
            )
    return splits


def read_corpus(source: Corpus, *kinds: Kind) -> tuple[Table, dict[str, Table]]:
    """All the windows of a table or a folder of splits, and the splits if there are any."""
    if not is_splits(source):
        return read_table(one_split(source, "train"), *kinds or (Kind.LABELLED, *WINDOW_KINDS)), {}
    splits = read_splits(source)
    rows = pa.concat_tables([table.rows for table in splits.values()])
    if sum(len(table.rows["dialogue_id"].unique()) for table in splits.values()) > len(
        rows["dialogue_id"].unique()
    ):
        raise MiedsError(f"{name_of(source)}: a dialogue id stands in two splits. Build the splits again.")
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
