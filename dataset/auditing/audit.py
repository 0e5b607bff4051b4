"""Checking a table or splits for what a reviewer would fault, and the page that shows it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mieds.core.errors import MiedsError
from mieds.core.pages import write_page
from mieds.core.progress import log, track
from mieds.core.writing import to_frame
from mieds.dataset.auditing.label_errors import LIKELY, MOST_LISTED, Suspect, find_suspects
from mieds.dataset.clean.mask import PersonalDetail, find_personal_details
from mieds.dataset.items import items_by_dialogue
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import UNUSED, Corpus, read_corpus
from mieds.dataset.splits import PAPER_SIZES
from mieds.dataset.synonyms import MissedPhrase, find_missed_phrases
from mieds.schemas.dialogue import Dialogue, Window
from mieds.schemas.parquet import SPLITS, name_of
from mieds.schemas.scores import Scores
from mieds.schemas.table import Table

# Dialogues, not windows: one mention labels five windows in a row.
MIN_TO_LEARN = 10
MIN_TO_TEST = 5


@dataclass(frozen=True)
class RareItem:
    category: str
    item: str
    dialogues: int
    train: int  # for a single table, what a default split would give
    test: int
    too_rare_to: list[str]  # "learn", "test" or both


def find_rare_items(table: Table, splits: Mapping[str, Table]) -> list[RareItem]:
    """Rarest first. `splits` are the table's, and may be empty."""
    totals = items_by_dialogue(table).sum(axis=0)
    train, _, test = (
        items_by_dialogue(splits[name]).sum(axis=0) if splits else (totals * size / sum(PAPER_SIZES)).round()
        for name, size in zip(SPLITS, PAPER_SIZES, strict=True)
    )
    tested = not splits or len(splits["test"]) > 0
    found = []
    for key, total, in_train, in_test in zip(table.ontology.items, totals, train, test, strict=True):
        lacking = {"learn": in_train < MIN_TO_LEARN, "test": tested and in_test < MIN_TO_TEST}
        if purposes := [purpose for purpose, lacks in lacking.items() if lacks]:
            found.append(RareItem(*key, int(total), int(in_train), int(in_test), purposes))
    return sorted(found, key=lambda rare: rare.dialogues)


@dataclass(frozen=True)
class Audit:
    dialogues: int
    windows: int
    labelled_windows: int
    modelled_windows: int  # the labelled windows that a model checked too
    duplicates: list[list[str]]  # groups of dialogue ids
    leaks: list[dict[str, str]]  # the groups that span splits, with each dialogue's split
    suspects: list[Suspect]  # worst first
    rare_items: list[RareItem]
    personal_details: list[PersonalDetail]
    missed_phrases: list[MissedPhrase]

    @property
    def likely_errors(self) -> list[Suspect]:
        return [suspect for suspect in self.suspects if suspect.score >= LIKELY]

    def to_pandas(self) -> Any:
        """A row per suspect."""
        return to_frame(self.suspects)


MOST_SHOWN = 100  # of each sort of finding


def suspect_windows(table: Table, suspects: Sequence[Suspect]) -> list[Window]:
    windows = {w.key: w for w in table.of_dialogues(s.dialogue_id for s in suspects).windows}
    return [windows[suspect.dialogue_id, suspect.window_index] for suspect in suspects]


def write_audit_report(path: Path, name: str, audit: Audit, table: Table) -> None:
    leaked = {id_: split for group in audit.leaks for id_, split in group.items()}
    groups = sorted(audit.duplicates, key=lambda ids: leaked.keys().isdisjoint(ids))[:MOST_SHOWN]
    repeated = table.of_dialogues(ids[0] for ids in groups).dialogues()
    suspects = audit.likely_errors[:MOST_SHOWN]
    write_page(
        path,
        "mieds.dataset",
        "audit.html",
        name=name,
        audit=audit,
        most=MOST_SHOWN,
        groups=groups,
        leaked=leaked,
        openings={d.id: " ".join(text for _, text in d.utterances)[:60] for d in repeated},
        suspects=zip(suspects, suspect_windows(table, suspects), strict=True),
        min_to_learn=MIN_TO_LEARN,
        min_to_test=MIN_TO_TEST,
    )


MODEL_WINDOWS = 60_000
_PARTS_FOR_PHRASES = 3  # frequent phrases show in a sample
_PLENTY_OF_WINDOWS = 10_000


def model_folds(table: Table) -> int:
    """Two folds take half the time of three, and half of a large table is enough to learn from."""
    return 2 if len(table) > _PLENTY_OF_WINDOWS else 3


def audit(
    source: Corpus = "labelled.parquet",
    out_of_fold: Callable[[Table], Scores] | None = None,
    *,
    model_windows: int = MODEL_WINDOWS,
    report: str | Path | None = None,
    seed: int = 0,
) -> Audit:
    """Find repeats, likely label errors, rare items, personal details and missed phrases.

    `source` is a table, labelled or not, or a folder of splits. `out_of_fold` scores each window with a model
    that did not see its dialogue: `functools.partial(mieds.baseline.out_of_fold, "quick")`.
    It checks about `model_windows` windows; the text and the neighbouring windows check them all.
    """
    table, splits = read_corpus(source)
    if not len(table):
        raise MiedsError(f"{name_of(source)}: holds no windows, so there is nothing to check.")
    dialogues: list[Dialogue] = []
    details: list[PersonalDetail] = []
    suspects: list[Suspect] = []
    modelled = 0
    parts = table.parts()
    for rows in track(parts, "Checking") if len(parts) > 1 else parts:
        part = table.take(rows)
        dialogues += part.dialogues()
        details += find_personal_details(part)
        if labelled := len(part.labelled()):
            scores = _scores(out_of_fold, part) if out_of_fold and modelled < model_windows else None
            modelled += labelled if scores else 0
            suspects += find_suspects(part, scores, seed, MOST_LISTED // len(parts))
    duplicates = find_repeats(dialogues)
    labelled = len(table) - table.rows["labels"].null_count
    result = Audit(
        dialogues=len(dialogues),
        windows=len(table),
        labelled_windows=labelled,
        modelled_windows=modelled,
        duplicates=duplicates,
        leaks=_leaks(duplicates, splits),
        suspects=sorted(suspects, key=lambda suspect: -suspect.score),
        rare_items=find_rare_items(table, splits) if labelled else [],
        personal_details=details,
        missed_phrases=find_missed_phrases(table.take(np.concatenate(parts[:_PARTS_FOR_PHRASES]))),
    )
    if report:
        write_audit_report(Path(report), Path(name_of(source)).resolve().name, result, table)
    return result


def _scores(out_of_fold: Callable[[Table], Scores], part: Table) -> Scores | None:
    try:
        return out_of_fold(part)
    except MiedsError as error:
        log.warning(f"Checking labels without a model: {error.message}")
        return None


def _leaks(duplicates: Sequence[Sequence[str]], splits: Mapping[str, Table]) -> list[dict[str, str]]:
    split_of = {
        id_: name
        for name, split in splits.items()
        if name != UNUSED
        for id_ in split.rows["dialogue_id"].unique().to_pylist()
    }
    groups = ({id_: split_of[id_] for id_ in ids if id_ in split_of} for ids in duplicates)
    return [group for group in groups if len(set(group.values())) > 1]
