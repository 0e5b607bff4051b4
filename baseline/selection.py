"""Choosing the unlabelled dialogues that teach most for each window of labelling."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.extractor import TrainingJob
from mieds.baseline.model import Model, ModelSource, fit, load_model, shared_ontology
from mieds.core.errors import MiedsError
from mieds.core.parallel import in_parallel
from mieds.core.progress import collector_paused, log
from mieds.core.reading import own_json
from mieds.core.writing import locked, write_json
from mieds.dataset.identity import counterparts
from mieds.dataset.repeats import find_repeats
from mieds.dataset.split_folder import Corpus, read_corpus, renamed
from mieds.dataset.turns import turns_shown
from mieds.schemas.dialogue import (
    Dialogue,
    Utterance,
    Window,
    fingerprint,
    group_dialogues,
    in_dialogue_order,
)
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import (
    TableResult,
    Usual,
    check_overwrite,
    destination,
    is_path,
    is_table,
    name_of,
    read_header,
    read_table,
    write_table,
)
from mieds.schemas.scores import windows_at_once
from mieds.schemas.table import Kind, Table
from mieds.text.terms import PhraseBook, fold, listed_phrases

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DEFAULT_COUNT = 50
BATCHES = "selections.json"  # the text of every batch picked into a folder
FORMAT_VERSION = 1

_ENOUGH_TO_TRAIN = 10  # dialogues
_FAINTEST = 0.02  # lower probabilities are the same in every dialogue, and only favour short ones
_OVERHEAD = 15  # windows added to each dialogue's cost, or fragments would crowd out whole consultations
_DOUBT = 6  # how much more a label teaches when it surprises the model
_SHORTLIST, _SHORTLIST_PER_PICK = 100, 3  # dialogues
_MANY_WINDOWS = 30_000  # enough to be worth starting processes for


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
    already_labelled: int  # dialogues left out, as are the next two
    repeats: int
    handed_out: int  # in earlier batches, and not labelled yet


def select_dialogues(
    source: Corpus = "windows.parquet",
    output: str | Path | None = Usual("selected.parquet"),
    *,
    labelled: Sequence[Corpus] = (),
    model: ModelSource | None = None,
    count: int = DEFAULT_COUNT,
    at_random: bool = False,
    seed: int = 0,
    again: bool = False,
) -> Selection:
    """Write the `count` dialogues of `source` that are most worth labelling next, as a windows table.

    Dialogues in `labelled` (tables of any kind, or splits) are left out, with their repeats. Without a
    `model`, `quick` is trained on the labelled tables among them, or `lexicon` is used if there are none.
    `at_random` draws a fair sample instead, which is what dev and test splits need.
    Batches that were written to the same folder before are left out too; with `again`, all but the last.
    """
    output, name = destination(output, source), name_of(source)
    if output and output.resolve() in [Path(path).resolve() for path in (source, *labelled) if is_path(path)]:
        raise MiedsError(f"{output}: is also an input, and would be lost. Choose another name with -o.")
    with locked(output.with_name(BATCHES)) if output else nullcontext(), collector_paused():
        batches = _earlier_batches(output, again) if output else []
        pool, _ = read_corpus(source, Kind.WINDOWS, Kind.LABELLED, Kind.PREDICTIONS)
        done = [read_corpus(path, Kind.LABELLED, *Kind)[0] for path in labelled]
        if pool.kind != Kind.PREDICTIONS:
            done.append(replace(pool.of_dialogues(pool.labelled().column("dialogue_id")), kind=Kind.LABELLED))
        left = _still_open(pool, done, [d for b in batches if b.file != Path(name).name for d in b.dialogues])
        if not left.ids:
            way_out = f"To pick the last batch anew, pass --again; to forget all batches, delete {BATCHES}."
            raise MiedsError(
                f"{name}: every dialogue is labelled, was picked before, or repeats one of those. "
                f"Segment more first. {way_out * bool(left.handed_out)}".strip()
            )
        candidates = pool.of_dialogues(left.ids)
        if at_random:
            drawn = random.Random(seed).sample(left.ids, min(count, len(left.ids)))
            sizes = Counter(candidates.column("dialogue_id"))
            chooser, picks = "random", [Pick(id_, sizes[id_], []) for id_ in drawn]
        else:
            known = _known_windows(done, pool.ontology, name)
            extractor = _extractor(model, pool.ontology, known, seed)
            shared_ontology(extractor.ontology, pool.ontology, name)
            chooser, picks = extractor.name, list(rank_dialogues(candidates, known, extractor, seed, count))
        groups = group_dialogues(pool.of_dialogues(pick.dialogue_id for pick in picks).windows)
        chosen = [w._replace(labels=None, mentions=None) for pick in picks for w in groups[pick.dialogue_id]]
        options = {**pool.options, "select": {"model": chooser, "count": count, "seed": seed, "listed": True}}
        table = Table.from_windows(Kind.WINDOWS, chosen, pool.ontology, options)
        if output:
            write_table(table, output)
            _write_batches([*batches, _Batch(output.name, table.dialogues())], output.with_name(BATCHES))
    return Selection(output, chooser, picks, len(left.ids), *left[1:], _made=table)


class _Batch(NamedTuple):
    file: str
    dialogues: Sequence[Dialogue]


def _earlier_batches(output: Path, again: bool) -> list[_Batch]:
    """The batches that were picked into this folder, less the last one in `output` if it is to be redone."""
    check_overwrite(output, Kind.WINDOWS)
    path, batches = output.with_name(BATCHES), []
    if path.exists():
        with own_json(path, FORMAT_VERSION, "not a list of picked batches. Move it away.") as data:
            for file, texts in data["batches"]:
                batches.append(_Batch(file, [Dialogue(i, tuple(starmap(Utterance, t))) for i, t in texts]))
    if is_table(output):
        if "select" not in (options := read_header(output).options):
            raise MiedsError(f"{output}: holds other windows, which would be lost. Choose another with -o.")
        if not options["select"].get("listed"):  # by version 0.1
            batches.append(_Batch(output.name, read_table(output).dialogues()))
    last = max((n for n, batch in enumerate(batches) if batch.file == output.name), default=None)
    return [batch for number, batch in enumerate(batches) if not again or number != last]


def _write_batches(batches: Sequence[_Batch], path: Path) -> None:
    listed = [
        (file, [(d.id, list(map(list, d.utterances))) for d in dialogues]) for file, dialogues in batches
    ]
    write_json(path, {"version": FORMAT_VERSION, "batches": listed}, indent=False, private=True)


def rank_dialogues(
    candidates: Table, known: Sequence[Window], model: Model, seed: int = 0, count: int | None = None
) -> Iterator[Pick]:
    """Yield the candidate dialogues, each the best given the `known` labels and the picks before it.

    If only `count` are wanted, a model that goes by phrases reads only those with the most promising ones.
    """
    from scipy import sparse

    labels, book = model.ontology.labels, _phrase_book(model)
    examples = Counter(label for _, label in {(w.dialogue_id, x) for w in known for x in w.labels or ()})
    seen = np.array([examples[label] for label in labels], np.float64)
    ids, sizes = _ids_and_sizes(candidates)
    if count and book and len(ids) > (wanted := _SHORTLIST + _SHORTLIST_PER_PICK * count):
        guessed = _guessed_chances(candidates, book, model.ontology, seen)
        best = islice(_best_first(guessed, seen, sizes, seed, pace=count / wanted), wanted)
        candidates = candidates.of_dialogues(ids[number] for number, _ in best)
        ids, sizes = _ids_and_sizes(candidates)
    jobs = [(candidates.take(part), model) for part in candidates.parts(windows_at_once(model.ontology))]
    scored = in_parallel(_chances, jobs, "Scoring", worthwhile=bool(book) and len(candidates) > _MANY_WINDOWS)
    expected = sparse.vstack(list(scored)).tocsr()
    for number, worth in islice(_best_first(expected, seen, sizes, seed), count):
        chances = expected[[number]].toarray()[0]
        leading = [labels[column].item for column in np.argsort(-chances * worth) if chances[column] > 0.2]
        yield Pick(ids[number], int(sizes[number]), list(dict.fromkeys(leading))[:3])


def _best_first(
    expected: "csr_array", seen: NDArray[np.float64], sizes: NDArray[np.intp], seed: int, pace: float = 1
) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Each row in turn, with what each label was then worth. A row counts as `pace` of a labelled dialogue.

    A label that a dialogue is likely to hold is worth more when the model is unsure of it, and less for each
    dialogue that already has it.
    """
    lessons, seen, costs = expected.copy(), seen.copy(), sizes + _OVERHEAD
    lessons.data *= 1 + _DOUBT * (1 - lessons.data)
    # Chance settles ties, such as those among dialogues in which the model sees nothing.
    bonus = np.random.default_rng(seed).random(len(sizes)) * 1e-9
    for _ in sizes:
        worth = 1 / (1 + seen)
        best = int(np.argmax(lessons @ worth / costs + bonus))
        yield best, worth
        # The pick will settle its doubts too, so they must not draw the whole batch to one item.
        own = slice(*lessons.indptr[best : best + 2])
        seen[lessons.indices[own]] += pace * np.minimum(lessons.data[own], 1)
        bonus[best] = -np.inf


def _ids_and_sizes(table: Table) -> tuple[list[str], NDArray[np.intp]]:
    return table.dialogue_ids(), np.bincount(table.dialogue_numbers())


def _phrase_book(model: Model) -> PhraseBook | None:
    if model.name == "lexicon":
        return PhraseBook(listed_phrases(model.ontology))
    return getattr(model.extractor, "book", None) if model.name == "quick" else None


def _guessed_chances(
    table: Table, book: PhraseBook, ontology: Ontology, seen: NDArray[np.float64]
) -> "csr_array":
    """Each label's chance in each dialogue, from the phrases alone and how common each status has been."""
    from scipy.sparse import csr_array

    turns, _ = turns_shown(table)
    found = [
        (match.phrase.precision, dialogue, match.phrase.item)
        for dialogue, text in zip(turns.dialogue.tolist(), turns.texts.to_pylist(), strict=True)
        for match in book.find_whole(fold(text))
    ]
    strength, *cell = np.array(found).reshape(-1, 3).T
    named = csr_array((strength, np.array(cell, np.intp)), (len(turns.ids), len(ontology.items)))
    numbers = {item: number for number, item in enumerate(ontology.items)}
    item = np.array([numbers[label[:2]] for label in ontology.labels])
    share = (seen + 1) / np.bincount(item, seen + 1)[item]
    chances = named @ csr_array((share, (item, np.arange(len(item)))))
    chances.data = 1 - np.exp(-chances.data)
    return chances


def _chances(table: Table, model: Model) -> "csr_array":
    """Each label's highest probability in each dialogue."""
    from scipy.sparse import csr_array

    starts = np.flatnonzero(np.diff(table.dialogue_numbers(), prepend=-1))
    highest = np.maximum.reduceat(model.score(table.windows).probabilities, starts)
    return csr_array(np.where(highest < _FAINTEST, np.float32(0), highest))


class _Open(NamedTuple):
    ids: list[str]  # one for each group of repeats
    already_labelled: int
    repeats: int
    handed_out: int


def _still_open(pool: Table, done: Sequence[Table], picked: Sequence[Dialogue]) -> _Open:
    dialogues, finished = pool.dialogues(), [dialogue for table in done for dialogue in table.dialogues()]
    texts, sent = ({dialogue.utterances for dialogue in group} for group in (finished, picked))
    labelled = {dialogue.id for dialogue in dialogues if dialogue.utterances in texts}
    for table in done:  # which may hold only some of a dialogue's windows
        if names := {d.id for d in table.dialogues()} & {d.id for d in dialogues} - labelled:
            labelled |= counterparts(pool.of_dialogues(names), table.of_dialogues(names)).keys()
    out = {dialogue.id for dialogue in dialogues if dialogue.utterances in sent} - labelled
    others = [dialogue for dialogue in dialogues if dialogue.id not in labelled and dialogue.id not in out]
    # Finished dialogues come first, so that one of them leads any group that holds one.
    taken = dict.fromkeys(dialogue.utterances for dialogue in (*finished, *picked))
    groups = find_repeats([Dialogue("", utterances) for utterances in taken] + others)
    repeats = {id_ for ids in groups for id_ in ids[1:] if id_}
    return _Open([d.id for d in others if d.id not in repeats], len(labelled), len(repeats), len(out))


def _known_windows(done: Iterable[Table], ontology: Ontology, source: str) -> list[Window]:
    """The settled windows, in dialogue order, with their unlabelled neighbours as context.

    Ids differ between a table and its splits, and may clash between tables, so the text tells them apart.
    """
    windows: dict[tuple[str, int], Window] = {}
    for table in done:
        if table.kind == Kind.LABELLED:
            if problems := ontology.describe_problems(table.label_counts()):
                raise MiedsError(
                    f"{source}: its ontology, {ontology.name}, lacks labels that the labelled tables use: "
                    f"{problems}. Segment it again with their --ontology."
                )
            by_text = renamed(table, {d.id: fingerprint(d.utterances) for d in table.dialogues()})
            windows |= {w.key: w for w in by_text.windows if w.labels is not None or w.key not in windows}
    return in_dialogue_order(windows.values())


def _extractor(model: ModelSource | None, ontology: Ontology, known: Sequence[Window], seed: int) -> Model:
    if model:
        return load_model(model, ontology)
    if len({window.dialogue_id for window in known if window.labels}) < _ENOUGH_TO_TRAIN:
        log.info("Few or no labels yet, so the ontology's synonyms guide the choice.")
        return load_model("lexicon", ontology)
    log.info("Training quick on the labels so far. To use a model of your own, pass --model.")
    return fit(TrainingJob("quick", ontology, known, seed=seed))
