"""The real corpora, read in place, and the fixed parts of them that the benchmarks use."""

import random
from pathlib import Path

from mieds.baseline.evaluation.crossval import fit_fold, fold_rows
from mieds.dataset.mie import read_mie
from mieds.dataset.spans import import_spans
from mieds.schemas.ontology_file import cardiology, load_ontology

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def chunyu():
    return read_mie(DATA / "chunyu-mie/dialogues.json", cardiology())


def cmdd(split):
    ontology = load_ontology(DATA / "cmdd/ontology.json", DATA / "cmdd/example_dict.json")
    return read_mie(DATA / f"cmdd/{split}.json.gz", ontology)


def chip():
    return import_spans(DATA / "raw/chunyu-mdcfnpc.jsonl", None).table


def five_folds(table, name, epochs=None):
    """For each fold, a model trained on the others, and the fold."""
    for fold in fold_rows(table, 5, seed=0):
        yield fit_fold(name, table, fold, epochs=epochs), table.take(fold.held_out)


def shuffled_ids(table):
    ids = list(dict.fromkeys(table.column("dialogue_id")))
    random.Random(0).shuffle(ids)
    return ids


def chunyu_halves():
    """The half on which designs and settings are chosen, and the half that is only ever scored."""
    table = chunyu()
    ids = shuffled_ids(table)
    return table.of_dialogues(ids[:80]), table.of_dialogues(ids[80:])


def chunyu_split():
    """Train, dev and test: 112, 16 and 32 dialogues. Test lies within the half that is only scored."""
    table = chunyu()
    ids = shuffled_ids(table)
    return table.of_dialogues(ids[16:128]), table.of_dialogues(ids[:16]), table.of_dialogues(ids[128:])


def cmdd_split():
    """CMDD's training file less 100 dialogues, those 100 for stopping and settings, and its dev file."""
    table = cmdd("train")
    ids = shuffled_ids(table)
    return table.of_dialogues(ids[100:]), table.of_dialogues(ids[:100]), cmdd("dev")
