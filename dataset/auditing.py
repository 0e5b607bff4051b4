"""Checking a table or splits for what a reviewer would fault."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.dataset.audit_report import write_audit_report
from mieds.dataset.findings import Audit
from mieds.dataset.missed_phrases import find_missed_phrases
from mieds.dataset.personal_details import PersonalDetail, find_personal_details
from mieds.dataset.rare_items import find_rare_items
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import UNUSED, read_corpus
from mieds.dataset.suspects import MOST_LISTED, Suspect, find_suspects
from mieds.dataset.table_parts import cut_into_parts
from mieds.schemas.scores import Scores
from mieds.schemas.table import Table
from mieds.schemas.windows import Dialogue

MODEL_WINDOWS = 60_000
_PARTS_FOR_PHRASES = 3  # frequent phrases show in a sample
_PLENTY_OF_WINDOWS = 10_000


def model_folds(table: Table) -> int:
    """Two folds take half the time of three, and half of a large table is enough to learn from."""
    return 2 if len(table) > _PLENTY_OF_WINDOWS else 3


def audit(
    source: str | Path = "labelled.parquet",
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
    table, splits = read_corpus(Path(source))
    if not len(table):
        raise MiedsError(f"{source}: holds no windows, so there is nothing to check.")
    dialogues: list[Dialogue] = []
    details: list[PersonalDetail] = []
    suspects: list[Suspect] = []
    modelled = 0
    parts = cut_into_parts(table)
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
        write_audit_report(Path(report), Path(source).resolve().name, result, table)
    return result


def _scores(out_of_fold: Callable[[Table], Scores], part: Table) -> Scores | None:
    try:
        return out_of_fold(part)
    except MiedsError as error:
        log.warning(f"Checking labels without a model: {error}")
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
