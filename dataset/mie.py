"""The JSON format in which the MIE corpus was published: single files and whole releases, in and out."""

import gzip
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log
from mieds.core.reading import read_json, read_start
from mieds.core.writing import atomic_folder, check_suffix, locked, to_json, write_bytes, write_json
from mieds.dataset.card import Counts, Description, count
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import (
    CHECKSUMS,
    CROISSANT,
    UNUSED,
    Corpus,
    check_folder,
    read_corpus,
    write_checksums,
    write_splits,
)
from mieds.schemas.dialogue import CHINESE_SPEAKERS, PADDING, Label, Window, group_dialogues
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import MIE_STATUS_KEY, load_ontology
from mieds.schemas.parquet import (
    SPLITS,
    TableResult,
    check_overwrite,
    is_path,
    name_of,
    write_table,
)
from mieds.schemas.table import Kind, Table

ONTOLOGY_FILE = "ontology.json"
SYNONYMS_FILE = "example_dict.json"

_FILE_STEMS = {"train": "train", "dev": "dev|val|valid|validation", "test": "test"}
_LABEL = re.compile(r"(.+?)[:：](.+)-状态[:：](.+)", re.DOTALL)
_EMPTY_OR_MIE = re.compile(rb'\Z|\[\s*\[\s*\{\s*"utterances"')
_SPEAKERS = {f"{name}{colon}": speaker for speaker, name in CHINESE_SPEAKERS.items() for colon in ":："}


@collector_paused()
def read_mie(path: Path, ontology: Ontology, drop_unknown: bool = False) -> Table:
    """One MIE-format file as a labelled table, with its text unchanged."""
    stem = path.name.removesuffix(".gz").rsplit(".", 1)[0]
    dialogues = read_json(path)
    if not isinstance(dialogues, list) or not all(isinstance(windows, list) for windows in dialogues):
        raise MiedsError(
            f"{path}: not in the MIE format, a list of dialogues that are each a list of windows. "
            "For raw consultations, use `mieds segment`."
        )
    windows = []
    for position, records in enumerate(dialogues):
        for index, record in enumerate(records):
            try:
                windows.append(_window(record, f"{stem}-{position}", index))
            except ValueError as error:
                raise MiedsError(f"{path}, dialogue {position}, window {index}: {error}.") from error
    counts = Counter(label for window in windows for label in window.labels or ())
    dropped = {label: count for label, count in counts.items() if label not in ontology.label_index}
    if dropped and not drop_unknown:
        raise MiedsError(
            f"{path}: labels outside the ontology {ontology.name}, {sum(dropped.values()):,} in all: "
            f"{ontology.describe_problems(dropped)}. "
            "Name the right one with --ontology, or pass --drop-unknown."
        )
    if dropped:
        windows = [w._replace(labels=tuple(x for x in w.labels or () if x not in dropped)) for w in windows]
    options = {
        "source": path.name,
        "dropped_labels": {str(label): count for label, count in dropped.items()},
        "empty_dialogues": sum(not records for records in dialogues),
    }
    decision = ["imported"] * len(windows)
    return Table.from_windows(Kind.LABELLED, windows, ontology, {"import-mie": options}, decision=decision)


def _window(record: Any, dialogue_id: str, index: int) -> Window:
    for key in ("utterances", "label"):
        values = record.get(key) if isinstance(record, dict) else None
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            raise ValueError(f'"{key}" must be a list of strings')
    lines = record["utterances"]
    if not any(lines):
        raise ValueError("the window has no utterance")
    try:
        speakers = tuple([_SPEAKERS[line[:3]] if line else PADDING for line in lines])
    except KeyError as error:
        raise ValueError(f"an utterance starts with {error}, not with 患者: or 医生:") from error
    labels = tuple(map(_label, record["label"]))
    return Window(dialogue_id, index, speakers, tuple([line[3:] for line in lines]), labels)


@lru_cache(4096)
def _label(text: str) -> Label:
    if match := _LABEL.fullmatch(text):
        return Label(*map(str.strip, match.groups()))
    raise ValueError(f"the label {text!r} should read like 症状:心慌-状态:阳性")


@collector_paused()
def write_mie(table: Table, path: Path) -> None:
    """Write the labelled windows. The format cannot say "not labelled", so other windows are left out."""
    if path.is_file() and not _EMPTY_OR_MIE.match(read_start(path, 200)):
        raise MiedsError(
            f"{path}: already holds something else, which would be lost. Choose another with -o."
        )
    dialogues = [list(map(_record, group)) for group in group_dialogues(table.labelled().windows).values()]
    data = to_json(dialogues, indent=True)
    write_bytes(path, gzip.compress(data, 6, mtime=0) if path.suffix.lower() == ".gz" else data)


def _record(window: Window) -> dict[str, list[str]]:
    turns = zip(window.speakers, window.utterances, strict=True)
    return {
        "utterances": [f"{CHINESE_SPEAKERS[speaker]}:{text}" if speaker else "" for speaker, text in turns],
        "label": [f"{category}:{item}-状态:{status}" for category, item, status in window.labels or ()],
    }


@dataclass(frozen=True)
class Imported(TableResult):
    output: Path
    splits: dict[str, Counts]  # a single file counts as "all"
    dropped_labels: dict[str, int]
    empty_dialogues: int  # left out


@dataclass(frozen=True)
class Exported:
    output: Path
    dialogues: int
    windows: int
    unlabelled_windows: int  # left out


def import_mie(
    source: str | Path,
    output: str | Path | None = None,
    ontology: str | Path | None = None,
    synonyms: str | Path | None = None,
    drop_unknown: bool = False,
) -> Imported:
    """Turn one MIE-format file into a labelled table, or a release folder into splits as published.

    Without `ontology`, the release's own `ontology.json` and `example_dict.json` are used if they are there,
    and cardiology if not. Labels outside the ontology are refused, unless `drop_unknown` is set.
    """
    source = Path(source)
    scheme = _ontology_for(source if source.is_dir() else source.parent, ontology, synonyms)
    output, table = Path(output or ("splits" if source.is_dir() else "labelled.parquet")), None
    with locked(output):
        if source.is_dir():
            check_folder(output)
            check_overwrite(output / "train.parquet", Kind.LABELLED, "import-mie")
            tables = _read_release(source, scheme, drop_unknown)
            write_splits(tables, output, Description())
        else:
            check_overwrite(output, Kind.LABELLED, "import-mie")
            if not len(table := read_mie(source, scheme, drop_unknown)):
                raise MiedsError(f"{source}: holds no windows. Check that it is the right file.")
            write_table(table, output)
            tables = {"all": table}
    left_out = next(iter(tables.values())).options["import-mie"]
    counts = {name: count(each) for name, each in tables.items()}
    return Imported(output, counts, left_out["dropped_labels"], left_out["empty_dialogues"], _made=table)


def export_mie(source: Corpus, output: str | Path | None = None) -> Exported:
    """Write a table as one MIE-format file, gzipped if its name ends in .gz, or splits as a release folder.

    The format cannot say "not labelled", so such windows are left out.
    """
    if not (output or is_path(source)):
        raise MiedsError("Name the file or folder to write with -o.")
    table, splits = read_corpus(source)
    written = count(table.labelled())
    if not written.windows:
        raise MiedsError(
            f"{name_of(source)}: no window is labelled. Run `mieds adjudicate` or `mieds predict` first."
        )
    output = Path(output or ("mie" if splits else "mie.json"))
    check_suffix(output, "the MIE format is JSON", ".json", ".gz")
    if (output / CROISSANT).exists():
        raise MiedsError(f"{output}: is a place for tables, not for JSON. Choose another with -o.")
    if splits and output.suffix.lower() not in (".json", ".gz"):
        with atomic_folder(output, CHECKSUMS, stale=[f"{UNUSED}.json"]) as partial:
            for name, split in splits.items():
                write_mie(split, partial / f"{name}.json")
            _write_ontology(table.ontology, partial)
            write_checksums(partial)
    else:
        write_mie(table, output)
    return Exported(output, written.dialogues, written.windows, len(table) - written.windows)


def _ontology_for(folder: Path, ontology: str | Path | None, synonyms: str | Path | None) -> Ontology:
    if ontology is None and (folder / ONTOLOGY_FILE).is_file():
        ontology = folder / ONTOLOGY_FILE
        log.info(f"Using the ontology in {ontology}. Name another with --ontology.")
        if synonyms is None and (folder / SYNONYMS_FILE).is_file():
            synonyms = folder / SYNONYMS_FILE
            log.info(f"Adding the synonyms in {synonyms}.")
    return load_ontology(ontology, synonyms)


def _read_release(folder: Path, ontology: Ontology, drop_unknown: bool) -> dict[str, Table]:
    files = {split: path for split in SPLITS if (path := _split_file(folder, split))}
    if not files:
        raise MiedsError(f"{folder}: holds no train.json, dev.json or test.json. Name one file to import it.")
    read = {split: read_mie(path, ontology, drop_unknown) for split, path in files.items()}
    dropped: Counter[str] = Counter()
    for table in read.values():
        dropped.update(table.options["import-mie"]["dropped_labels"])
    empty = sum(table.options["import-mie"]["empty_dialogues"] for table in read.values())
    options = {"import-mie": {"dropped_labels": dict(dropped), "empty_dialogues": empty}}
    for split in SPLITS:
        if split not in files:
            log.warning(f"{folder} holds no {split}.json, so that split is empty.")
    _warn_of_shared_dialogues(read)
    nothing = Table.from_windows(Kind.LABELLED, [], ontology)
    return {split: replace(read.get(split, nothing), options=options) for split in SPLITS}


def _split_file(folder: Path, split: str) -> Path | None:
    pattern = re.compile(rf"({_FILE_STEMS[split]})\.json(\.gz)?", re.IGNORECASE)
    paths = sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name))
    # A file that was unpacked beside its archive is not a second one.
    if len({path.name.removesuffix(".gz") for path in paths}) > 1:
        raise MiedsError(f"{folder}: {' and '.join(p.name for p in paths)} could each be {split}. Move one.")
    return paths[0] if paths else None


def _warn_of_shared_dialogues(splits: dict[str, Table]) -> None:
    dialogues = {name: table.dialogues() for name, table in splits.items()}
    split_of = {dialogue.id: name for name, group in dialogues.items() for dialogue in group}
    repeats = find_repeats([dialogue for group in dialogues.values() for dialogue in group])
    if shared := sum(len({split_of[id_] for id_ in ids}) > 1 for ids in repeats):
        log.warning(
            f"Dialogues that stand in more than one split, as published: {shared:,}. "
            "`mieds audit` lists them, and `mieds build-splits` on the folder makes splits that share none."
        )


def _write_ontology(ontology: Ontology, folder: Path) -> None:
    items = {c.name: [item.name for item in c.items] for c in ontology.categories}
    write_json(folder / ONTOLOGY_FILE, items | {MIE_STATUS_KEY: list(ontology.statuses)})
    synonyms = {c.name: {item.name: item.synonyms for item in c.items} for c in ontology.categories}
    write_json(folder / SYNONYMS_FILE, synonyms)
