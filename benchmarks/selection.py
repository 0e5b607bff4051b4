"""Simulated labelling on CMDD: `select` beside random choice, by macro F1 against windows labelled.

Dialogues come from the training file, and `quick` is scored on the dev file. With --tune, 300 training
dialogues are scored instead.
"""

import random
import sys

import numpy as np
from corpora import cmdd, shuffled_ids

from mieds.baseline.evaluation.metrics import at_level
from mieds.baseline.extractor import TrainingJob
from mieds.baseline.model import fit, load_model
from mieds.baseline.selection import rank_dialogues
from mieds.schemas.dialogue import group_dialogues
from mieds.schemas.scores import to_matrix
from mieds.schemas.table import Kind, Table

SEEDS = range(3)
POOL = 600  # dialogues
BUDGETS = (500, 1000, 2000, 4000)  # windows
LEVELS = ("item", "full")


def macro_f1(model, windows):
    """At each level, the mean F1 of the labels that the gold data holds."""
    both = to_matrix([window.labels for window in windows], model.ontology), model.score(windows).chosen
    scores = []
    for level in LEVELS:
        gold, said = (at_level(matrix, model.ontology, level) for matrix in both)
        held = gold.any(axis=0)
        scores.append(100 * np.mean(2 * (gold & said).sum(0)[held] / (gold.sum(0) + said.sum(0))[held]))
    return scores


def simulate(pool, ontology, test, budgets, selecting, seed):
    """Macro F1 at each budget. A dialogue that would overrun the budget ends its round unlabelled."""
    pool, known, model = dict(pool), [], load_model("lexicon", ontology)
    for budget in budgets:
        order = list(pool)
        if selecting:
            hidden = [window._replace(labels=None) for windows in pool.values() for window in windows]
            hidden = Table.from_windows(Kind.WINDOWS, hidden, ontology)
            order = (pick.dialogue_id for pick in rank_dialogues(hidden, known, model, seed))
        for id_ in order:
            if len(known) + len(pool[id_]) > budget:
                break
            known += pool.pop(id_)
        model = fit(TrainingJob("quick", ontology, known, seed=seed))
        yield macro_f1(model, test)


def data(tuning):
    train = cmdd("train")
    groups, ids = group_dialogues(train.windows), shuffled_ids(train)
    test = train.of_dialogues(ids[:300]) if tuning else cmdd("dev")
    return [(id_, groups[id_]) for id_ in ids[300:]], train.ontology, test.windows


def curves(dialogues, ontology, test, budgets, selecting):
    pools = {seed: random.Random(seed).sample(dialogues, POOL) for seed in SEEDS}
    return np.array([list(simulate(pools[seed], ontology, test, budgets, selecting, seed)) for seed in SEEDS])


if __name__ == "__main__":
    inputs = data("--tune" in sys.argv)
    by_chance = curves(*inputs, (*BUDGETS, 2 * BUDGETS[-1]), selecting=False)
    selected = curves(*inputs, BUDGETS, selecting=True)
    for column, level in enumerate(LEVELS):
        print(f"Macro F1, {level} level: mean (lowest to highest seed)")
        for row, budget in enumerate(BUDGETS):
            runs = selected[:, row, column], by_chance[:, row, column], by_chance[:, row + 1, column]
            shown = [f"{scores.mean():.1f} ({scores.min():.1f} to {scores.max():.1f})" for scores in runs]
            print(f"{budget:6,} windows: select {shown[0]}, random {shown[1]}, twice as many {shown[2]}")
