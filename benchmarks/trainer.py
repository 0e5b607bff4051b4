"""The fast path of a published model against its plain formulation, at the paper's sizes, on Chunyu.

    python benchmarks/trainer.py [--model mie-multi] [--steps 16] [--as-published]

The plain formulation is the tests' oracle. Each row runs in its own process, so that peak memory is its own.
A training step is the whole step: batching, loss, gradients, clipping, Adam and weight averaging.
"""

import argparse
import multiprocessing
import resource
import runpy
import time
from dataclasses import replace
from pathlib import Path

import corpora
import numpy as np
import torch
from torch.nn import functional

from mieds.baseline.extractor import PUBLISHED
from mieds.baseline.mie import model as published
from mieds.baseline.mie.batches import known_characters, spelling
from mieds.baseline.mie.encoder import Design
from mieds.baseline.neural.fitting import Plan, fit_module
from mieds.core.console import print_table
from mieds.schemas.scores import to_matrix

ORACLE = Path(__file__).resolve().parents[1] / "tests/baseline/mie/oracle.py"
ROWS = ("plain", "fast, float32", "fast, the processor's best type")


def rates(work, windows):
    """Windows per second of the clock, and of processor time summed over threads."""
    started = time.perf_counter(), time.process_time()
    work()
    return windows / (time.perf_counter() - started[0]), windows / (time.process_time() - started[1])


def measure(row, name, step_count, as_published):
    table, _, _ = corpora.chunyu_split()
    ontology, recipe = table.ontology, published.AS_PUBLISHED if as_published else published.Recipe()
    texts = [spelling(turn, not as_published) for window in table.windows for turn in window.turns]
    characters = known_characters(texts, ontology, not as_published)
    model = published.build(name, ontology, characters, Design(adapted=not as_published))
    steps = published.draw_steps(table.windows, recipe, np.random.default_rng(0))
    if not name.startswith("mie"):
        recipe = replace(recipe, decoys=None, window_decoys=None)
    if "float32" in row:
        published.fast_dtype = lambda device: torch.float32

    if row == "plain":
        plain_logits = runpy.run_path(str(ORACLE))["plain_logits"]
        # Its cost is the same for any windows that fit the padding, so one batch of those tells its rate.
        short = [window for window in table.windows if max(map(len, window.utterances)) < 95]
        warm_up, steps, windows = published.Step(short[:1], 0), [published.Step(short[:35], 0)], short[:35]
        model.network.cpu()

        def loss(step):
            gold = torch.as_tensor(to_matrix([window.labels for window in step.windows], ontology)).float()
            return functional.binary_cross_entropy_with_logits(plain_logits(model, step.windows)[0], gold)

        predict = torch.no_grad()(lambda windows: plain_logits(model, windows))
    else:
        warm_up, steps, windows = steps[-1], steps[:step_count], table.windows[: step_count * recipe.batch]
        predict = model.score

        def loss(step):
            return published.step_loss(model.network, model.alphabet, ontology, recipe, step)

    optimizer = published.make_optimizer(model.network, recipe)

    def train(steps):
        fit_module(model.network, optimizer, lambda _: steps, loss, None, Plan(1, clip=5, averaging=1))

    train([warm_up])
    trained = rates(lambda: train(steps), sum(len(step.windows) for step in steps))
    predict(warm_up.windows)
    predicted = rates(lambda: predict(windows), len(windows))
    return [*trained, *predicted], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", choices=PUBLISHED, default="mie-multi")
    parser.add_argument("--steps", type=int, default=16, help="batches of 35 windows on the fast path")
    parser.add_argument("--as-published", action="store_true")
    options = parser.parse_args()
    names = ROWS[:2] if published.fast_dtype(torch.device("cpu")) == torch.float32 else ROWS
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        results = [
            pool.apply(measure, (row, options.model, options.steps, options.as_published)) for row in names
        ]
    rows = [
        [
            row,
            *(f"{rate:.1f} ({rate / plain:.1f}x)" for rate, plain in zip(own, results[0][0], strict=True)),
            peak,
        ]
        for row, (own, peak) in zip(names, results, strict=True)
    ]
    title = f"{options.model}, {torch.get_num_threads()} threads"
    print_table([title, "train /s", "train /CPU s", "predict /s", "predict /CPU s", "peak MB"], rows)


if __name__ == "__main__":
    main()
