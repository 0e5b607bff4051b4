"""A folder of splits: reading it, and writing it ready to publish."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import file_digest, read_json
from mieds.core.writing import atomic_folder, check_replaceable, check_suffix, write_bytes, write_json
from mieds.dataset.card import (
    CARD,
    Description,
    croissant_metadata,
    dataset_card,
    public_options,
)
from mieds.dataset.split_key import Entry, Key, key_path, read_key, recognise
from mieds.schemas.dialogue import group_dialogues
from mieds.schemas.ontology_file import save_ontology
from mieds.schemas.parquet import (
    SPLITS,
    WINDOW_KINDS,
    Source,
    is_path,
    is_table,
    name_of,
    read_header,
    read_table,
    split_path,
    write_table,
)
from mieds.schemas.table import Kind, Table

UNUSED = "unused"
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
    more = (
        UNUSED in folder if isinstance(folder, Mapping) else Path(str(folder), f"{UNUSED}.parquet").is_file()
    )
    names = (*SPLITS, UNUSED) if more else SPLITS
    splits = {name: read_table(one_split(folder, name), *WINDOW_KINDS) for name in names}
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
    whole = replace(splits["train"], rows=pa.concat_tables([table.rows for table in splits.values()]))
    if sum(len(table.dialogue_ids()) for table in splits.values()) > len(whole.dialogue_ids()):
        raise MiedsError(f"{name_of(source)}: a dialogue id stands in two splits. Build the splits again.")
    return whole, splits


def renamed(table: Table, ids: Mapping[str, str]) -> Table:
    """The table with other ids for some of its dialogues."""
    old = table.rows["dialogue_id"].combine_chunks().dictionary_encode()
    new = pa.array([ids.get(name, name) for name in old.dictionary.to_pylist()], pa.string())
    return table.with_columns(dialogue_id=new.take(old.indices))


def remembered(source: Corpus) -> Key:
    """The dialogues and settings of these splits. Their key, where they have one, knows more."""
    splits, folder = read_splits(source), Path(source) if is_path(source) else None
    key = read_key(key_path(folder)) if folder else Key()
    listed, entries = {(entry.id, entry.utterances): entry for entry in key.entries}, []
    for name, table in splits.items():
        for dialogue in table.dialogues():
            blank = Entry(dialogue.id, dialogue.id, None, False, dialogue.utterances)
            entry = listed.pop((dialogue.id, dialogue.utterances), blank)
            entries.append(entry if name == UNUSED else entry._replace(split=name, in_use=True))
    made = splits["train"].options.get("build-splits", {})
    settings = {name: made[name] for name in ("sizes", "seed", "mask", "grown") if name in made}
    if folder:
        settings |= vars(Description.from_croissant(_croissant(folder)))
    entries += [entry._replace(in_use=False) for entry in listed.values()]
    return replace(key, entries=entries, settings=settings)


def _croissant(folder: Path) -> dict[str, Any]:
    metadata = read_json(folder / CROISSANT) if (folder / CROISSANT).is_file() else {}
    return metadata if isinstance(metadata, dict) else {}


def outdated(splits: Corpus) -> str | None:
    """A notice, if the labelled table beside a folder of splits holds labels that the folder lacks."""
    if not is_path(splits) or not (Path(splits) / "train.parquet").is_file():
        return None
    key = read_key(key_path(Path(splits)))
    source = Path(splits).parent / (key.source or "labelled.parquet")
    if not is_table(source) or file_digest(source) == key.source_digest:
        return None
    if read_header(source).kind != Kind.LABELLED:
        return None

    def labels_of(table: Table) -> dict[str, set[object]]:
        groups = group_dialogues(table.labelled().windows).items()
        return {name: {(w.window_index, frozenset(w.labels or ())) for w in group} for name, group in groups}

    table = read_table(source)
    now, before = labels_of(table), labels_of(read_corpus(splits)[0])
    own = recognise(remembered(splits).entries, table.of_dialogues(now).dialogues()).own
    then = {name: before[entry.id] for name, entry in own.items() if entry.id in before}
    new, changed = len(now) - len(then), sum(now[name] != labels for name, labels in then.items())
    if not then or not (new or changed):
        return None
    return (
        f"{splits} is older than {source}, where {new:,} dialogues are new and {changed:,} have other "
        f"labels. To take them in, run: mieds build-splits {source} -o {splits}"
    )


def check_folder(folder: Path) -> None:
    check_suffix(folder, "splits are a folder of Parquet files")
    check_replaceable(folder, CROISSANT)


def write_splits(splits: Mapping[str, Table], folder: Path, description: Description) -> None:
    """Write the tables with their card, ontology, Croissant metadata and checksums."""
    splits = {name: replace(table, options=public_options(table.options)) for name, table in splits.items()}
    with atomic_folder(folder, CROISSANT, stale=[f"{UNUSED}.parquet"]) as partial:
        for name, table in splits.items():
            write_table(table, partial / f"{name}.parquet")
        digests = {name: file_digest(partial / f"{name}.parquet") for name in SPLITS if len(splits[name])}
        save_ontology(splits["train"].ontology, partial / "ontology.yaml")
        write_bytes(partial / CARD, dataset_card(description, splits).encode())
        metadata, earlier = croissant_metadata(description, splits, digests), _croissant(folder)
        if earlier.get("distribution") == metadata["distribution"] and "datePublished" in earlier:
            metadata["datePublished"] = earlier["datePublished"]
        write_json(partial / CROISSANT, metadata)
        write_checksums(partial)
        _rescue_edited_card(folder, partial)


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
