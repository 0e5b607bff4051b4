"""How evenly build-splits spreads rare items on CMDD, beside random splits and iterative-stratification.

Needs: pip install iterative-stratification
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from corpora import cmdd
from iterstrat.ml_stratifiers import IterativeStratification

from mieds.dataset.items import items_by_dialogue
from mieds.dataset.splits import build_splits
from mieds.schemas.parquet import SPLITS, read_split, write_table

SEEDS = range(3)
MIN_DIALOGUES = 10


def mean_gap(items, parts, sizes):
    """Points between common items' shares of dialogues in dev and test and the ideal; then the floor."""
    common = items[:, items.sum(axis=0) >= MIN_DIALOGUES]
    totals = common.sum(axis=0)
    ideal = np.outer(np.array(sizes[1:3]) / len(items), totals)
    held = np.stack([common[parts == part].sum(axis=0) for part in (1, 2)])
    return [100 * (np.abs(counts - ideal) / totals).mean() for counts in (held, ideal.round())]


def compare(table, requested, folder):
    write_table(table, folder / "labelled.parquet")
    items, ids = items_by_dialogue(table), table.rows["dialogue_id"].unique().to_pylist()
    rows = {"mieds, whole command": [], "iterative-stratification": [], "random": []}
    for seed in SEEDS:
        start = time.process_time()
        result = build_splits(
            folder / "labelled.parquet", folder / "splits", requested or "all", seed, fresh=True
        )
        seconds = time.process_time() - start
        sizes = [counts.dialogues for counts in result.splits.values()]
        part_of = {
            i: n for n, s in enumerate(SPLITS) for i in read_split(folder / "splits", s).column("dialogue_id")
        }
        rows["mieds, whole command"].append((np.array([part_of.get(id_, 3) for id_ in ids]), seconds))
        start = time.process_time()
        parts = IterativeStratification(items, np.array(sizes) / len(ids), np.random.RandomState(seed))
        rows["iterative-stratification"].append((parts, time.process_time() - start))
        rows["random"].append(
            (np.random.default_rng(seed).permutation(np.repeat(range(len(sizes)), sizes)), 0)
        )
    for name, runs in rows.items():
        gaps, floors = np.array([mean_gap(items, parts, sizes) for parts, _ in runs]).T
        missed = max(np.abs(np.bincount(parts) - sizes).max() for parts, _ in runs)
        print(
            f"  {name:25} gap {gaps.mean():.3f} points, {gaps.mean() / floors[0]:.3f} times the floor "
            f"(worst seed {gaps.max() / floors[0]:.3f}), sizes off by up to {missed}, "
            f"{np.mean([seconds for _, seconds in runs]):.2f} CPU s"
        )
    print(f"  sizes {sizes}, floor {floors[0]:.3f} points")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for split, requested in (("train", None), ("train", (800, 160, 160)), ("dev", None)):
            print(f"CMDD {split} file, sizes {requested or 'by default'}")
            compare(cmdd(split), requested, Path(folder))
