"""The time that `agreement` takes, beside a scikit-learn loop that finds the pairs' kappas and intervals.

The loop is timed on a few resamples, and for the crowd on a sample of the pairs, and scaled up. It does less
than the command: no overall, category or item figures. Times are CPU seconds, and wall seconds where named.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
from corpora import DATA, chunyu
from simulated_annotators import repeated, simulate
from sklearn.metrics import cohen_kappa_score

from mieds.annotate.agreement.measure import measure_agreement
from mieds.core.bootstrap import RESAMPLES
from mieds.core.console import print_table
from mieds.schemas.parquet import write_table

LOOP_RESAMPLES = 2
LOOP_PAIRS = 200


def time_command(path):
    """CPU seconds, wall seconds and peak megabytes of the whole command, start-up included."""
    before, start, peak = os.times(), time.perf_counter(), 0
    command = [sys.executable, "-m", "mieds", "agreement", str(path), "--json"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    assert process.returncode == 0
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), time.perf_counter() - start, peak / 1e6


def pair_arrays(judgements, names):
    """For each level: the two annotators' answers with a row per case, and each case's dialogue."""
    mine, theirs = (np.flatnonzero(judgements.annotator == judgements.annotators.index(n)) for n in names)
    units, i, j = np.intersect1d(judgements.unit[mine], judgements.unit[theirs], return_indices=True)
    dialogue, sides = judgements.dialogue[units], (mine[i], theirs[j])
    full = [judgements.marks[rows].toarray().astype(np.int8) for rows in sides]
    arrays = {"full": (*full, dialogue), "exact": (*(judgements.answer[rows] for rows in sides), dialogue)}
    if judgements.windows is not None:
        ontology = judgements.windows.ontology
        bits = np.array([1 << ontology.statuses.index(label.status) for label in ontology.labels], np.int16)
        for level, parts in (("category", 1), ("item", 2)):
            keys = [label[:parts] for label in ontology.labels]
            starts = [keys.index(key) for key in dict.fromkeys(keys)]
            sets = [np.bitwise_or.reduceat(side * bits, starts, axis=1) for side in full]
            arrays[level] = (sets[0] > 0, sets[1] > 0, dialogue)
        both = (sets[0] > 0) & (sets[1] > 0)
        arrays["status"] = (sets[0][both], sets[1][both], dialogue[both.nonzero()[0]])
    return arrays


def time_loop(result):
    """The loop's CPU seconds for every pair, level and resample. Its kappas must equal ours."""
    pairs = random.Random(0).sample(result.pairs, min(LOOP_PAIRS, len(result.pairs)))
    rng, seconds = np.random.default_rng(0), 0.0
    for pair in pairs:
        for level, (mine, theirs, dialogue) in pair_arrays(result.judgements, pair.annotators).items():
            groups = [np.flatnonzero(dialogue == each) for each in np.unique(dialogue)]
            if (ours := pair.levels[level].kappa) is not None:
                assert abs(ours - cohen_kappa_score(mine.ravel(), theirs.ravel())) < 1e-9
            start = time.process_time()
            for _ in range(LOOP_RESAMPLES):
                rows = np.concatenate([groups[g] for g in rng.integers(len(groups), size=len(groups))])
                cohen_kappa_score(mine[rows].ravel(), theirs[rows].ravel())
            seconds += time.process_time() - start
    return seconds * RESAMPLES / LOOP_RESAMPLES * len(result.pairs) / len(pairs)


def measure(name, path, with_loop=True):
    cpu, wall, peak = time_command(path)
    row = [name, f"{cpu:.1f}", f"{wall:.1f}", round(peak)]
    if not with_loop:
        return [*row, "", ""]
    loop = time_loop(measure_agreement(path, resamples=0))
    return [*row, round(loop), round(loop / cpu)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="also time ten times the paper's size")
    sizes = (18_000, 180_000) if parser.parse_args().large else (18_000,)
    warnings.simplefilter("ignore")  # scikit-learn warns of each undefined kappa
    rows = [measure("468 workers", DATA / "judgements/medical-relations.csv")]
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            path = Path(folder) / f"{size}.parquet"
            write_table(simulate(repeated(chunyu(), size), {"a": 0.04, "b": 0.08, "c": 0.2}), path)
            rows.append(measure(f"{size:,} windows, 3 annotators", path, with_loop=size == sizes[0]))
    print_table(
        [f"{RESAMPLES} resamples", "command", "wall", "peak MB", "loop, scaled", "times faster"], rows
    )


if __name__ == "__main__":
    main()
