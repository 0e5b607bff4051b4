"""How many planted label errors stand in the worst tenth of the audit's ranking, beside two simple rules.

A run counts as found if its own label is a suspect under its first window, within a tenth as many suspects
as there are runs; a slip, if its window is listed within a tenth as many as there are windows.
With --scale, it times the whole audit on large tables instead.
"""

import random
import resource
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from corpora import DATA, chunyu, chunyu_halves, cmdd

from mieds.baseline.evaluation.crossval import out_of_fold
from mieds.dataset.auditing.audit import audit, fold_options
from mieds.dataset.auditing.label_errors import find_suspects
from mieds.dataset.spans import import_spans
from mieds.dataset.splits import build_splits
from mieds.schemas.parquet import table_writer
from mieds.schemas.table import Kind, Table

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


def runs_of(table):
    """Each label's stretches of neighbouring windows, as the label and its rows."""
    runs, latest = [], {}
    for row, window in enumerate(table.windows):
        for label in dict.fromkeys(window.labels):
            rows = latest.get((window.dialogue_id, label))
            if not rows or rows[-1] != row - 1:
                rows = latest[window.dialogue_id, label] = []
                runs.append((label, rows))
            rows.append(row)
    return runs


def plant_runs(table, seed, share=0.03):
    """The table with another status throughout a share of its runs, and each one's first window and label."""
    rng, windows, runs, planted = random.Random(seed), list(table.windows), runs_of(table), []
    for old, rows in rng.sample(runs, round(share * len(runs))):
        held = {label for row in rows for label in windows[row].labels}
        if choices := [x for x in table.ontology.labels if x[:2] == old[:2] and x not in held]:
            new = rng.choice(choices)
            for row in rows:
                windows[row] = windows[row]._replace(
                    labels=tuple(new if x == old else x for x in windows[row].labels)
                )
            planted.append((windows[rows[0]].key, new))
    return Table.from_windows(table.kind, windows, table.ontology), planted


def by_mieds(table, scores):
    return [((s.dialogue_id, s.window_index), s.remove) for s in find_suspects(table, scores)]


def by_rule(table, badness):
    ranked = sorted(runs_of(table), key=lambda run: -badness(*run))
    return [(table.windows[rows[0]].key, label) for label, rows in ranked]


def by_probability(table, scores):
    index = table.ontology.label_index
    return by_rule(table, lambda label, rows: -scores.probabilities[rows, index[label]].mean())


def by_rarity(table, _):
    counts = Counter((label.category, label.status) for label, _ in runs_of(table))
    return by_rule(table, lambda label, _: -counts[label.category, label.status])


RANKERS = {
    "mieds": by_mieds,
    "mieds without a model": lambda table, _: by_mieds(table, None),
    "the model's probability alone": by_probability,
    "rarest status first": by_rarity,
}


def accuracy(name, clean, scored, seeds):
    """Mistakes are planted in `clean`, which the model then learns from, and counted in its part `scored`."""
    keys, found = {window.key for window in scored.windows}, {}
    for seed in range(seeds):
        for planter, tenth in (plant_runs, len(runs_of(scored)) // 10), (plant, len(keys) // 10):
            table, planted = planter(clean, seed)
            scores = out_of_fold("quick", table, **fold_options(table))
            for ranker, rank in RANKERS.items():
                top = [suspect for suspect in rank(table, scores) if suspect[0] in keys][:tenth]
                if planter is plant_runs:
                    hits = [("run", run in top) for run in planted if run[0] in keys]
                else:
                    listed = {key for key, _ in top}
                    hits = [(kind, key in listed) for key, kind in planted.items() if key in keys]
                for kind, hit in hits:
                    found.setdefault(ranker, {}).setdefault(kind, []).append(hit)
    for ranker, kinds in found.items():
        shares = ", ".join(
            f"{kind} {np.mean(hits):.1%} of {len(hits)}" for kind, hits in sorted(kinds.items())
        )
        print(f"{name}, {ranker}: {shares}", flush=True)


def mention_accuracy(share=0.03):
    """On CHIP-MDCFNPC, a mention is found if it is among a tenth as many suspects as there are mentions."""
    clean, rng = import_spans(DATA / "raw/chunyu-mdcfnpc.jsonl", None).table, random.Random(0)
    ontology, dialogues = clean.ontology, clean.dialogues()
    named = [(d.id, m) for d in dialogues for m in d.mentions if m.label in ontology.label_index]
    wrong = {
        (name, m): m._replace(status=rng.choice([s for s in ontology.statuses if s != m.status]))
        for name, m in rng.sample(named, round(share * len(named)))
    }
    changed = [replace(d, mentions=tuple(wrong.get((d.id, m), m) for m in d.mentions)) for d in dialogues]
    table = Table.from_dialogues(changed, ontology)
    suspects = find_suspects(table, out_of_fold("quick", table, **fold_options(table)))
    top = {(s.dialogue_id, m) for s in suspects[: len(named) // 10] for m in s.mentions}
    hits = [(name, new) in top for (name, _), new in wrong.items()]
    print(f"CHIP-MDCFNPC, mieds: mention {np.mean(hits):.1%} of {len(hits)}")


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
        accuracy("Chunyu, unstudied half", chunyu(), chunyu_halves()[1], seeds=5)
        accuracy("CMDD dev", *[cmdd("dev")] * 2, seeds=1)
        mention_accuracy()
