"""Scores, training time, prediction rate and memory of the extractors, beside the paper's figures.

    python benchmarks/extractors.py                                 every row
    python benchmarks/extractors.py --models lexicon quick          the light ones, in two minutes
    python benchmarks/extractors.py --corpus cmdd --models quick    some rows
    python benchmarks/extractors.py --show                          the rows measured so far

Models of Chunyu also read the blind set of reading.py. On CHIP-MDCFNPC they give statuses to the given spans.
Each row runs in its own process and is kept in build/benchmarks. Times are CPU times summed over threads.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import corpora
import pyarrow as pa
import reading

from mieds.baseline.evaluation.evaluate import Candidate, score_predictions
from mieds.baseline.extractor import PUBLISHED, TrainingJob
from mieds.baseline.model import fit, predict_table
from mieds.core.console import percent, print_table
from mieds.core.progress import messages_shown
from mieds.core.writing import write_json
from mieds.schemas.parquet import write_table
from mieds.schemas.table import Kind, Table

RESULTS = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
READERS = ["lexicon", "quick", "bert"]
CHIP_STATUSES = ["阳性", "阴性", "其他", "不标注"]
EXACT = "mie-multi-as-published"
ROWS = {"chunyu": [*READERS, *PUBLISHED, EXACT], "cmdd": ["lexicon", "quick", "mie-multi"], "chip": READERS}
# Window and dialogue F1 from Zhang et al., ACL 2020, with 800 training dialogues.
PAPER = dict(
    zip(PUBLISHED, ["50.7 / 56.1", "62.9 / 61.8", "64.6 / 64.0", "65.2 / 67.3", "66.4 / 69.3"], strict=True)
)


def runs(corpus, name, epochs):
    """Yield each trained model and its test."""
    if corpus == "chunyu" and name in READERS:
        yield from corpora.five_folds(corpora.chunyu(), name, epochs)
    else:
        train, dev, test = corpora.chunyu_split() if corpus == "chunyu" else corpora.cmdd_split()
        kind, exact = name.removesuffix("-as-published"), name == EXACT
        job = TrainingJob(kind, train.ontology, train.windows, dev.windows, epochs=epochs, as_published=exact)
        yield fit(job), test


def measure_spans(name, epochs):
    from sklearn.metrics import f1_score

    table, pairs = corpora.chip(), {"all": [], "unstudied half": []}
    studied = {dialogue.id for dialogue in table.dialogues()[:200]}
    for model, fold in corpora.five_folds(table, name, epochs):
        test = fold.dialogues()
        for dialogue, mentions in zip(test, model.extractor.read_spans(test), strict=True):
            own = [(a.status, b.status) for a, b in zip(dialogue.mentions, mentions, strict=True) if a.status]
            pairs["all"] += own
            pairs["unstudied half"] += [] if dialogue.id in studied else own
    return {
        part: f1_score(*zip(*own, strict=True), labels=CHIP_STATUSES, average="macro", zero_division=0)
        for part, own in pairs.items()
    }


def measure(corpus, name, epochs):
    if corpus == "chip":
        return measure_spans(name, epochs)
    training, predicting, golds, predictions, blind = [], 0, [], [], None
    started = time.process_time()
    for model, test in runs(corpus, name, epochs):
        trained = time.process_time()
        predictions.append(predict_table(model, test).rows)
        predicting += time.process_time() - trained
        training.append(trained - started)
        golds.append(test.rows)
        if corpus == "chunyu" and name in READERS:
            blind = blind or reading.by_kind(model)
        del model
        started = time.process_time()
    gold = Table(Kind.LABELLED, pa.concat_tables(golds), test.ontology)
    predicted = Table(Kind.PREDICTIONS, pa.concat_tables(predictions), test.ontology)
    write_table(predicted, RESULTS / f"{corpus}-{name}.parquet")

    unseen = set(gold.column("dialogue_id")) - Candidate(name, predicted).trained_on
    parts = {"all": unseen}
    if corpus == "chunyu":
        parts["test split"] = unseen & set(corpora.chunyu_split()[2].column("dialogue_id"))
        parts["unstudied half"] = unseen & set(corpora.chunyu_halves()[1].column("dialogue_id"))
    scores = {}
    for part, ids in parts.items():
        result = score_predictions(
            Candidate(name, predicted.of_dialogues(ids)), gold.of_dialogues(ids), 1000, 0
        )
        scores[part] = {scope: getattr(result, scope)["full"] for scope in ("window", "dialogue")}
        scores[part] |= {"dialogues": result.dialogues, "calibration_error": result.calibration_error}
    return {
        "method": "5-fold" if len(training) > 1 else "split",
        "epochs": epochs,
        "scores": scores,
        "blind": blind,
        "train_seconds": sum(training) / len(training),
        "windows_per_second": len(gold) / predicting,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def with_interval(score):
    return f"{percent(score['f1'])} ({percent(score['ci'][0])}-{percent(score['ci'][1])})"


def both(scores):
    return f"{percent(scores['window']['f1'])} / {percent(scores['dialogue']['f1'])}" if scores else ""


def show(corpus):
    paths = {name: RESULTS / f"{corpus}-{name}.json" for name in ROWS[corpus]}
    results = {name: json.loads(path.read_bytes()) for name, path in paths.items() if path.exists()}
    if corpus == "chip":
        rows = [[name, *map(percent, row.values())] for name, row in results.items()]
        print_table(["chip", "status macro F1, 5-fold", "unstudied half"], rows)
        return
    show_windows(corpus, results)
    if blind := {name: row["blind"] for name, row in results.items() if row.get("blind")}:
        reading.show(blind)


def show_windows(corpus, results):
    rows = []
    for name, row in results.items():
        scores = row["scores"]
        rows.append(
            [
                name,
                row["method"] + (f", {row['epochs']} epochs" if row["epochs"] else ""),
                with_interval(scores["all"]["window"]),
                with_interval(scores["all"]["dialogue"]),
                both(scores.get("unstudied half") if row["method"] == "5-fold" else None),
                both(scores.get("test split")),
                PAPER.get(name, "") if corpus == "chunyu" else "",
                f"{row['train_seconds']:.1f}",
                round(row["windows_per_second"]),
                row["megabytes"],
            ]
        )
    header = [corpus, "method", "window F1", "dialogue F1", "unstudied half", "test split"]
    print_table([*header, "paper, on 800", "train CPU s", "windows/CPU s", "MB"], rows, text_columns=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", choices=ROWS)
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # the time of worker processes would go uncounted
    corpus_names = [options.corpus] if options.corpus else list(ROWS)
    wanted = [] if options.show else [(c, name) for c in corpus_names for name in options.models or ROWS[c]]
    wanted = [(corpus, name) for corpus, name in wanted if corpus != "chip" or name in READERS]
    for corpus, name in wanted:
        if len(wanted) == 1:
            with messages_shown():
                write_json(RESULTS / f"{corpus}-{name}.json", measure(corpus, name, options.epochs))
        else:
            row = ["--corpus", corpus, "--models", name] + [f"--epochs={options.epochs}"] * bool(
                options.epochs
            )
            subprocess.run([sys.executable, __file__, *row], check=True, stdout=subprocess.DEVNULL)
    for corpus in corpus_names:
        show(corpus)


if __name__ == "__main__":
    main()
