"""How many planted label errors head the audit's ranking, beside cleanlab on the same probabilities.

Needs: pip install cleanlab. With --scale, it times the whole audit on large tables instead.
"""

import random
import resource
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from corpora import chunyu, chunyu_halves

from mieds.baseline.evaluation.crossval import out_of_fold
from mieds.dataset.auditing.audit import audit, model_folds
from mieds.dataset.auditing.label_errors import find_suspects
from mieds.dataset.splits import build_splits
from mieds.schemas.parquet import table_writer
from mieds.schemas.scores import to_matrix
from mieds.schemas.table import Kind, Table

SEEDS = range(5)
KINDS = ("dropped", "added", "wrong status")


def plant(table, seed, share=0.03):
    """The table with one mistake in a share of its windows, and each such window's kind of mistake."""
    rng, ontology = random.Random(seed), table.ontology
    windows, planted = list(table.windows), {}
    while len(planted) < round(share * len(windows)):
        kind = KINDS[len(planted) % 3]
        row = rng.randrange(len(windows))
        labels = list(dict.fromkeys(windows[row].labels))
        if windows[row].key in planted or (kind != "added" and not labels):
            continue
        choices = [label for label in ontology.labels if label not in labels]
        if kind != "added":
            old = labels.pop(rng.randrange(len(labels)))
            choices = [label for label in choices if label[:2] == old[:2]]
        if kind != "dropped":
            if not choices:
                continue
            labels.append(rng.choice(choices))
        windows[row] = windows[row]._replace(labels=tuple(labels))
        planted[windows[row].key] = kind
    return Table.from_windows(table.kind, windows, ontology), planted


def cleanlab_ranking(table, scores, **options):
    from cleanlab.multilabel_classification.rank import get_label_quality_scores

    given = to_matrix([window.labels for window in table.windows], table.ontology)
    labels = [np.flatnonzero(row).tolist() for row in given]
    quality = get_label_quality_scores(labels, scores.probabilities, **options)
    return [table.windows[row].key for row in np.argsort(quality, kind="stable")]


def ranking(table, scores):
    return [(suspect.dialogue_id, suspect.window_index) for suspect in find_suspects(table, scores)]


def accuracy():
    rankers = {
        "mieds": ranking,
        "mieds without a model": lambda table, _: ranking(table, None),
        "cleanlab": cleanlab_ranking,
        "cleanlab, by the worst label": partial(cleanlab_ranking, aggregator_kwargs={"method": np.min}),
    }
    clean = chunyu()
    scopes = {"the half not tuned on": chunyu_halves()[1], "all dialogues": clean}
    found, seconds = {}, dict.fromkeys(rankers, 0)
    for seed in SEEDS:
        table, planted = plant(clean, seed)
        scores = out_of_fold("quick", table, model_folds(table))
        for name, rank in rankers.items():
            if not seed:
                rank(table, scores)  # loads its libraries
            start = time.process_time()
            order = rank(table, scores)
            seconds[name] += (time.process_time() - start) / len(SEEDS)
            for scope, part in scopes.items():
                keys = {window.key for window in part.windows}
                top = set([key for key in order if key in keys][: len(keys) // 10])
                hits = [(seed, kind, key in top) for key, kind in planted.items() if key in keys]
                found.setdefault((scope, name), []).extend(hits)
    for (scope, name), hits in sorted(found.items()):
        seeds, kinds, hit = map(np.array, zip(*hits, strict=True))
        by_kind = ", ".join(f"{kind} {hit[kinds == kind].mean():.0%}" for kind in KINDS)
        worst = min(hit[seeds == seed].mean() for seed in SEEDS)
        print(
            f"{scope}, {name}: {hit.mean():.1%} of {len(hit)} in the top tenth "
            f"(worst seed {worst:.0%}; {by_kind}), {seconds[name]:.2f} CPU s to rank"
        )


def write_large_table(path, copies):
    """Chunyu many times over. Each copy swaps its commonest characters about, so that it is no repeat."""
    table = chunyu()
    common = Counter("".join(window.utterances[-1] for window in table.windows)).most_common()
    listed = "".join(name for item in table.ontology.items.values() for name in (item.name, *item.synonyms))
    free = [character for character, _ in common if character.isalpha() and character not in listed]
    with table_writer(path, Kind.LABELLED, table.ontology, {}) as write:
        for copy in range(copies):
            swaps = str.maketrans(dict(zip(free, random.Random(copy).sample(free, len(free)), strict=True)))
            texts = {text: text.translate(swaps) for text in {t for w in table.windows for t in w.utterances}}
            windows = [
                w._replace(
                    dialogue_id=f"{copy}-{w.dialogue_id}", utterances=tuple(map(texts.get, w.utterances))
                )
                for w in table.windows
            ]
            write(Table.from_windows(Kind.LABELLED, windows, table.ontology).rows)


def scale(sizes):
    for copies in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "labelled.parquet"
            write_large_table(path, copies)
            jobs = {
                "audit without a model": partial(audit, path),
                "build-splits": partial(build_splits, path, Path(folder) / "splits"),
            }
            for name, job in jobs.items():
                start = time.process_time()
                job()
                seconds, peak = (
                    time.process_time() - start,
                    resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
                )
                print(
                    f"{160 * copies:,} dialogues, {name}: {seconds:.1f} CPU s, peak so far {peak >> 10:,} MB"
                )


if __name__ == "__main__":
    if "--scale" in sys.argv:
        scale([int(dialogues) // 160 for dialogues in sys.argv[2:] or (1_120, 11_200)])
    else:
        accuracy()
