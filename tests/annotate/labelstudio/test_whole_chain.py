"""From raw messages to a scored extractor, through the real server, with three simulated annotators."""

import json
import random
from itertools import combinations
from pathlib import Path

import pytest

from mieds.schemas.parquet import read_table


def kappa(answers, others, candidates):
    """Cohen's kappa on one pooled two-by-two table, straight from its definition."""
    cells = len(answers) * candidates
    yes, other_yes = (sum(map(len, sets)) / cells for sets in (answers, others))
    observed = 1 - sum(len(a ^ b) for a, b in zip(answers, others, strict=True)) / cells
    chance = yes * other_yes + (1 - yes) * (1 - other_yes)
    return (observed - chance) / (1 - chance)


def test_the_chunyu_dialogues_from_raw_messages_to_scores(studio, cli, run, chunyu):
    raw = [
        {"id": d.id, "messages": [{"speaker": speaker, "text": text} for speaker, text in d.utterances]}
        for d in chunyu.dialogues()
    ]
    Path("raw.jsonl").write_text("\n".join(json.dumps(dialogue) for dialogue in raw), "utf-8")
    cli("segment", "raw.jsonl", "--no-clean")
    gold = {window.key: set(window.labels) for window in chunyu.windows}
    assert [window.key for window in read_table("windows.parquet").windows] == list(gold)
    assert run("export-labelstudio", "--annotators", "a,b,c", "--overlap", 0.2)["new"] == 2587 + 517

    generator, given = random.Random(0), {name: {} for name in "abc"}
    for name, carelessness in (("a", 0.02), ("b", 0.05), ("c", 0.1)):

        def answer(window, name=name, carelessness=carelessness):
            labels = {label for label in sorted(gold[window.key]) if generator.random() > carelessness}
            if generator.random() < carelessness:
                labels.add(generator.choice(chunyu.ontology.labels))
            given[name][window.key] = labels
            return sorted(labels)

        studio.submit_all(name, answer)

    assert run("pull-labelstudio")["annotators"] == {name: len(answers) for name, answers in given.items()}
    pulled = read_table("annotations.parquet")
    for window, name in zip(pulled.windows, pulled.column("annotator"), strict=True):
        assert set(window.labels) == given[name][window.key]

    pairs = {tuple(pair["annotators"]): pair for pair in run("agreement")["pairs"]}
    for one, other in combinations("abc", 2):
        keys = sorted(given[one].keys() & given[other].keys())
        assert pairs[one, other]["units"] == len(keys) > 160
        for level, parts in (("category", 1), ("item", 2), ("full", 3)):
            sets = [[{label[:parts] for label in given[name][key]} for key in keys] for name in (one, other)]
            candidates = len({label[:parts] for label in chunyu.ontology.labels})
            assert pairs[one, other][level]["kappa"] == pytest.approx(kappa(*sets, candidates), abs=1e-9)

    cli("adjudicate")
    for window in read_table("labelled.parquet").windows:
        answers = [answers[window.key] for answers in given.values() if window.key in answers]
        assert answers[0] != answers[-1] or set(window.labels) == answers[0]
    cli("build-splits", "--sizes", "112/16/32")
    cli("train-baseline", "--model", "quick")
    assert run("evaluate", "model", "splits/test.parquet")["window"]["full"]["f1"] > 0.5
