"""Simulated annotators, who copy a labelled corpus with mistakes of known kinds."""

import random

from mieds.schemas.table import Kind, Table


def careless_copy(labels, error_rate, ontology, common, rng):
    """Each label is dropped or changes status at `error_rate`; as often, a window gains a common label."""
    answer = set()
    for label in labels:
        if rng.random() >= error_rate:
            answer.add(label)
        elif rng.random() < 0.5:
            others = [
                status for status in ontology.category(label.category).statuses if status != label.status
            ]
            answer.add(label._replace(status=rng.choice(others)))
    if rng.random() < error_rate:
        answer.add(rng.choice(common))
    return tuple(sorted(answer))


def simulate(gold, error_rates, seed=0, heads=None):
    """An annotations table. `heads(window)` annotators, drawn at random, label a window; by default all."""
    rng = random.Random(seed)
    common = [label for window in gold.windows for label in window.labels]
    windows, annotators = [], []
    for window in gold.windows:
        for name in rng.sample(list(error_rates), heads(window) if heads else len(error_rates)):
            labels = careless_copy(window.labels, error_rates[name], gold.ontology, common, rng)
            windows.append(window._replace(labels=labels))
            annotators.append(name)
    never = [False] * len(windows)
    columns = {"outcome": ["labelled"] * len(windows), "suggestion_shown": never, "review": never}
    return Table.from_windows(Kind.ANNOTATIONS, windows, gold.ontology, annotator=annotators, **columns)


def repeated(table, size):
    """The first `size` windows of as many renamed copies of the table as that takes."""
    copies = range(-(-size // len(table)))
    windows = [w._replace(dialogue_id=f"{w.dialogue_id}-{copy}") for copy in copies for w in table.windows]
    return Table.from_windows(table.kind, windows[:size], table.ontology)
