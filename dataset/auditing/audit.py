"""Checking a table or splits for what a reviewer would fault, and the page that shows it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, starmap
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import numpy as np

from mieds.core.errors import MiedsError
from mieds.core.pages import check_page, write_page
from mieds.core.parallel import in_parallel
from mieds.core.progress import collector_paused, log
from mieds.core.writing import to_frame
from mieds.dataset.auditing.label_errors import LIKELY, MOST_LISTED, Suspect, find_suspects
from mieds.dataset.auditing.phrases import (
    MissedPhrase,
    by_item,
    find_missed_phrases,
    write_ontology,
)
from mieds.dataset.clean.mask import PersonalDetail, find_personal_details
from mieds.dataset.dealing import PAPER_SIZES
from mieds.dataset.items import items_by_dialogue
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import UNUSED, Corpus, read_corpus
from mieds.schemas.dialogue import rebuild_dialogue
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import check_new_file, load_ontology
from mieds.schemas.parquet import SPLITS, name_of
from mieds.schemas.scores import Scores
from mieds.schemas.table import PART_WINDOWS, Table
from mieds.text.terms import TermFinder, outermost

# Dialogues, not windows: one mention labels five windows in a row.
MIN_TO_LEARN = 10
MIN_TO_TEST = 5
MOST_SHOWN = 100  # of each sort of finding, on the page
MODEL_WINDOWS = 60_000
_TRAIN_WINDOWS = 4000
_CELLS_AT_ONCE = 30_000_000  # scores have a cell for each window and label
# By how surely a kind leads to one person.
_DANGER = ["national id", "phone", "card", "record number", "email", "account", "address", "plate"]
_DANGER += ["number", "link", "name"]

OutOfFold = Callable[[Table], Scores]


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
    personal_details: list[PersonalDetail]  # the most dangerous first
    missed_phrases: list[MissedPhrase]

    @property
    def likely_errors(self) -> list[Suspect]:
        return [suspect for suspect in self.suspects if suspect.score >= LIKELY]

    def to_pandas(self) -> Any:
        """A row per suspect."""
        return to_frame(self.suspects)


def fold_options(table: Table) -> dict[str, int]:
    """For `out_of_fold`. Learning from more takes much longer, and finds few more mistakes."""
    return {"folds": 2 if len(table) > 2 * _TRAIN_WINDOWS else 3, "train_windows": _TRAIN_WINDOWS}


def audit(
    source: Corpus = "labelled.parquet",
    out_of_fold: OutOfFold | None = None,
    *,
    model_windows: int = MODEL_WINDOWS,
    report: str | Path | None = None,
    ontology: str | Path | Ontology | None = None,
    grow_ontology: str | Path | None = None,
    seed: int = 0,
) -> Audit:
    """Find repeats, likely label errors, rare items, personal details and missed phrases.

    `source` is a table, labelled or not, or a folder of splits. `out_of_fold` scores each window with a model
    that did not see its dialogue: `functools.partial(mieds.baseline.out_of_fold, "quick")`.
    It checks about `model_windows` labelled windows, drawn by `seed`; the reader checks the others.
    `grow_ontology` names a new file for the ontology with the missed phrases added.
    """
    if report:
        check_page(Path(report), "audit.html")
    if grow_ontology:
        check_new_file(Path(grow_ontology))
    table, splits = read_corpus(source)
    if not len(table):
        raise MiedsError(f"{name_of(source)}: holds no windows, so there is nothing to check.")
    if ontology:
        table = replace(table, ontology=load_ontology(ontology))
        if problems := table.ontology.describe_problems(table.label_counts()):
            raise MiedsError(f"{name_of(source)}: has labels that --ontology does not allow: {problems}.")
        splits = {name: replace(split, ontology=table.ontology) for name, split in splits.items()}
    # The labels are mostly checked in other processes, which leaves this one free for the text.
    # A pool's thread, unlike an executor's, does not hold up Ctrl+C.
    with collector_paused(), ThreadPool(1) as beside:
        of_text = beside.apply_async(_check_text, [table])
        suspects, modelled = _check_labels(table, out_of_fold, model_windows, seed)
        duplicates, details, phrases = of_text.get()
    labelled = len(table) - table.rows["labels"].null_count
    result = Audit(
        dialogues=len(table.dialogue_ids()),
        windows=len(table),
        labelled_windows=labelled,
        modelled_windows=modelled,
        duplicates=duplicates,
        leaks=_leaks(duplicates, splits),
        suspects=suspects,
        rare_items=find_rare_items(table, splits) if labelled else [],
        personal_details=details,
        missed_phrases=phrases,
    )
    if report:
        _write_report(Path(report), Path(name_of(source)).resolve().name, result, table)
    if grow_ontology:
        write_ontology(Path(grow_ontology), table.ontology, result.missed_phrases)
    return result


def _check_text(table: Table) -> tuple[list[list[str]], list[PersonalDetail], list[MissedPhrase]]:
    details = [detail for rows in table.parts() for detail in find_personal_details(table.take(rows))]
    details.sort(key=lambda detail: (_DANGER.index(detail.kind), not detail.in_id))
    return find_repeats(table.dialogues()), details, find_missed_phrases(table)


def _check_labels(
    table: Table, out_of_fold: OutOfFold | None, model_windows: int, seed: int
) -> tuple[list[Suspect], int]:
    """The suspects, and how many windows the model checked."""
    table = table.of_dialogues(table.labelled().dialogue_ids())
    most = _CELLS_AT_ONCE // len(table.ontology.labels)
    cut = table.parts(most if most < PART_WINDOWS else None)
    parts = [table.take(cut[number]) for number in np.random.default_rng(seed).permutation(len(cut))]
    sizes = [len(part.labelled()) for part in parts]
    jobs = [
        (part, out_of_fold if before < model_windows else None, MOST_LISTED // len(parts))
        for part, before in zip(parts, accumulate(sizes, initial=0), strict=False)
    ]
    checked = (
        list(in_parallel(_check_part, jobs, "Checking")) if len(jobs) > 1 else [*starmap(_check_part, jobs)]
    )
    for failure in {failure for _, _, failure in checked if failure}:
        log.warning(f"Checking labels without a model: {failure}")
    suspects = sorted((suspect for found, _, _ in checked for suspect in found), key=lambda s: -s.score)
    return suspects, sum(modelled for _, modelled, _ in checked)


def _check_part(part: Table, out_of_fold: OutOfFold | None, most: int) -> tuple[list[Suspect], int, str]:
    scores, failure = None, ""
    try:
        scores = out_of_fold(part) if out_of_fold else None
    except MiedsError as error:
        failure = error.message
    with collector_paused():
        return find_suspects(part, scores, most), len(part.labelled()) if scores else 0, failure


def _leaks(duplicates: Sequence[Sequence[str]], splits: Mapping[str, Table]) -> list[dict[str, str]]:
    split_of = {id_: name for name, split in splits.items() if name != UNUSED for id_ in split.dialogue_ids()}
    groups = ({id_: split_of[id_] for id_ in ids if id_ in split_of} for ids in duplicates)
    return [group for group in groups if len(set(group.values())) > 1]


def _write_report(path: Path, name: str, audit: Audit, table: Table) -> None:
    leaked = {id_: split for group in audit.leaks for id_, split in group.items()}
    groups = sorted(audit.duplicates, key=lambda ids: leaked.keys().isdisjoint(ids))[:MOST_SHOWN]
    repeated = table.of_dialogues(ids[0] for ids in groups).dialogues()
    suspects = audit.likely_errors[:MOST_SHOWN]
    windows = {w.key: w for w in table.of_dialogues(s.dialogue_id for s in suspects).windows}
    runs = [[windows[suspect.dialogue_id, index] for index in suspect.window_indexes] for suspect in suspects]
    details: dict[str, list[PersonalDetail]] = {}
    for detail in audit.personal_details:
        details.setdefault(detail.kind, []).append(detail)
    write_page(
        path,
        "mieds.dataset",
        "audit.html",
        name=name,
        audit=audit,
        most=MOST_SHOWN,
        details=details,
        groups=groups,
        leaked=leaked,
        openings={d.id: " ".join(text for _, text in d.utterances)[:60] for d in repeated},
        synonyms=by_item([found for found in audit.missed_phrases if found.item]),
        new_items=by_item([found for found in audit.missed_phrases if not found.item]),
        suspects=[
            (suspect, run[0], rebuild_dialogue(run)[0].utterances, _naming_words(suspect, table.ontology))
            for suspect, run in zip(suspects, runs, strict=True)
        ],
        min_to_learn=MIN_TO_LEARN,
        min_to_test=MIN_TO_TEST,
    )


def _naming_words(suspect: Suspect, ontology: Ontology) -> Callable[[str], list[str]]:
    """Cuts a text so that every second piece is a listed word for the suspect's item."""
    item = ontology.items[suspect.label[:2]]
    finder = TermFinder([item.name, *item.synonyms])

    def pieces(text: str) -> list[str]:
        cuts = sorted(at for match in outermost(finder.find_all(text)) for at in match[:2])
        return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]

    return pieces
