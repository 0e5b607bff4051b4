"""Choosing the unlabelled dialogues that teach most for each window of labelling."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.extractor import TrainingJob
from mieds.baseline.model import Model, ModelSource, fit, load_model, shared_ontology
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.dataset.identity import counterparts
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import Corpus, read_corpus
from mieds.schemas.dialogue import Window, group_dialogues, in_dialogue_order
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import (
    TableResult,
    Usual,
    check_overwrite,
    destination,
    is_path,
    name_of,
    write_table,
)
from mieds.schemas.scores import WINDOWS_SCORED_AT_ONCE, Scorer
from mieds.schemas.table import Kind, Table

DEFAULT_COUNT = 50

_ENOUGH_TO_TRAIN = 10  # dialogues
_FAINTEST = 0.02  # lower probabilities are the same in every dialogue, and only favour short ones
_OVERHEAD = 15  # windows added to each dialogue's cost, or fragments would crowd out whole consultations
_DOUBT = 6  # how much more a label teaches when it surprises the model


@dataclass(frozen=True)
class Pick:
    dialogue_id: str
    windows: int
    items: list[str]  # what it is expected to teach most about


@dataclass(frozen=True)
class Selection(TableResult):
    output: Path | None
    model: str
    picks: list[Pick]  # best first
    candidates: int
    already_labelled: int  # dialogues left out, as are the repeats
    repeats: int


def select_dialogues(
    source: Corpus = "windows.parquet",
    output: str | Path | None = Usual("selected.parquet"),
    *,
    labelled: Sequence[Corpus] = (),
    model: ModelSource | None = None,
    count: int = DEFAULT_COUNT,
    at_random: bool = False,
    seed: int = 0,
) -> Selection:
    """Write the `count` dialogues of `source` that are most worth labelling next, as a windows table.

    Dialogues in `labelled` (tables of any kind, or splits) are left out, with their repeats. Without a
    `model`, `quick` is trained on the labelled tables among them, or `lexicon` is used if there are none.
    `at_random` draws a fair sample instead, which is what dev and test splits need.
    """
    output, name = destination(output, source), name_of(source)
    if output and output.resolve() in [Path(path).resolve() for path in (source, *labelled) if is_path(path)]:
        raise MiedsError(f"{output}: is also an input, and would be lost. Choose another name with -o.")
    if output:
        check_overwrite(output, Kind.WINDOWS)
    pool, _ = read_corpus(source, Kind.WINDOWS, Kind.LABELLED, Kind.PREDICTIONS)
    done = [read_corpus(path, Kind.LABELLED, *Kind)[0] for path in labelled]
    if pool.kind != Kind.PREDICTIONS:
        done.append(replace(pool.of_dialogues(pool.labelled().column("dialogue_id")), kind=Kind.LABELLED))
    dialogues = pool.dialogues()
    open_ids, already_labelled = _still_open(pool, done)
    if not open_ids:
        raise MiedsError(f"{name}: every dialogue is labelled or repeats one that is. Segment more first.")
    groups = group_dialogues(pool.windows)
    if at_random:
        drawn = random.Random(seed).sample(open_ids, min(count, len(open_ids)))
        chooser, picks = "random", [Pick(id_, len(groups[id_]), []) for id_ in drawn]
    else:
        known = _known_windows(done, pool.ontology, name)
        extractor = _extractor(model, pool.ontology, known, seed)
        shared_ontology(extractor.ontology, pool.ontology, name)
        ranked = rank_dialogues([groups[id_] for id_ in open_ids], known, extractor, seed)
        chooser, picks = extractor.name, list(islice(ranked, count))
    chosen = [
        window._replace(labels=None, mentions=None) for pick in picks for window in groups[pick.dialogue_id]
    ]
    options = {**pool.options, "select": {"model": chooser, "count": count, "seed": seed}}
    table = Table.from_windows(Kind.WINDOWS, chosen, pool.ontology, options)
    if output:
        write_table(table, output)
    repeats = len(dialogues) - len(open_ids) - already_labelled
    return Selection(output, chooser, picks, len(open_ids), already_labelled, repeats, _made=table)


def rank_dialogues(
    candidates: Sequence[Sequence[Window]], known: Sequence[Window], model: Scorer, seed: int = 0
) -> Iterator[Pick]:
    """Yield the candidate dialogues, each the best given the `known` labels and the picks before it.

    A label that a dialogue is likely to hold is worth more when the model is unsure of it, and less for each
    dialogue that already has it.
    """
    from scipy import sparse

    labels = model.ontology.labels
    table = Table.from_windows(Kind.WINDOWS, [w for windows in candidates for w in windows], model.ontology)
    parts = map(table.take, track(table.parts(WINDOWS_SCORED_AT_ONCE), "Scoring"))
    expected = sparse.vstack([sparse.csr_array(_chances(part, model)) for part in parts]).tocsr()
    lessons = expected.copy()
    lessons.data *= 1 + _DOUBT * (1 - lessons.data)
    examples = Counter(label for _, label in {(w.dialogue_id, x) for w in known for x in w.labels or ()})
    seen = np.array([examples[label] for label in labels], np.float64)
    costs = np.array([len(windows) + _OVERHEAD for windows in candidates])
    # Chance settles ties, such as those among dialogues in which the model sees nothing.
    bonus = np.random.default_rng(seed).random(len(candidates)) * 1e-9
    for _ in candidates:
        worth = 1 / (1 + seen)
        best = int(np.argmax(lessons @ worth / costs + bonus))
        chances = expected[[best]].toarray()[0]
        leading = [labels[column].item for column in np.argsort(-chances * worth) if chances[column] > 0.2]
        yield Pick(candidates[best][0].dialogue_id, len(candidates[best]), list(dict.fromkeys(leading))[:3])
        # The pick will settle its doubts too, so they must not draw the whole batch to one item.
        seen += np.minimum(lessons[[best]].toarray()[0], 1)
        bonus[best] = -np.inf


def _chances(table: Table, model: Scorer) -> NDArray[np.float32]:
    """Each label's highest probability in each dialogue."""
    starts = np.flatnonzero(np.diff(table.dialogue_numbers(), prepend=-1))
    highest = np.maximum.reduceat(model.score(table.windows).probabilities, starts)
    return np.where(highest < _FAINTEST, np.float32(0), highest)


def _still_open(pool: Table, done: Sequence[Table]) -> tuple[list[str], int]:
    """The ids that are left to label, one for each group of repeats; and how many are done."""
    finished = [dialogue for table in done for dialogue in table.dialogues()]
    dialogues, same = (
        pool.dialogues(),
        {name for table in done for name, theirs in counterparts(pool, table).items() if name == theirs},
    )
    others = [dialogue for dialogue in dialogues if dialogue.id not in same]
    # Finished dialogues come first, so that one of them leads any group that holds one.
    groups = find_repeats([replace(dialogue, id="") for dialogue in finished] + others)
    repeats = {id_ for ids in groups for id_ in ids[1:]}
    return [dialogue.id for dialogue in others if dialogue.id not in repeats], len(dialogues) - len(others)


def _known_windows(done: Iterable[Table], ontology: Ontology, source: str) -> list[Window]:
    """The settled windows, in dialogue order, with their unlabelled neighbours as context."""
    windows: dict[tuple[str, int], Window] = {}
    for table in done:
        if table.kind == Kind.LABELLED:
            if problems := ontology.describe_problems(table.label_counts()):
                raise MiedsError(
                    f"{source}: its ontology, {ontology.name}, lacks labels that the labelled tables use: "
                    f"{problems}. Segment it again with their --ontology."
                )
            windows |= {w.key: w for w in table.windows if w.labels is not None or w.key not in windows}
    return in_dialogue_order(windows.values())


def _extractor(model: ModelSource | None, ontology: Ontology, known: Sequence[Window], seed: int) -> Model:
    if model:
        return load_model(model, ontology)
    if len({window.dialogue_id for window in known if window.labels}) < _ENOUGH_TO_TRAIN:
        log.info("Few or no labels yet, so the ontology's synonyms guide the choice.")
        return load_model("lexicon", ontology)
    log.info("Training quick on the labels so far. To use a model of your own, pass --model.")
    return fit(TrainingJob("quick", ontology, known, seed=seed))
