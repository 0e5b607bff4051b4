"""How often `adjudicate` settles on the truth, beside a count of heads."""

import argparse
import csv
from statistics import fmean

from corpora import DATA, chunyu_halves
from simulated_annotators import simulate

from mieds.annotate.adjudication.vote import Decision, vote
from mieds.annotate.agreement.judgements import read_judgements
from mieds.core.console import percent, print_table

SEEDS = range(3)
# name -> each simulated annotator's error rate, and how many of them label a window (None: all)
CAMPAIGNS = {
    "three alike": ((0.1, 0.1, 0.1), None),
    "one careful, two careless": ((0.02, 0.3, 0.3), None),
    "five, from careful to careless": ((0.03, 0.08, 0.15, 0.3, 0.5), None),
    "the same five, three a window": ((0.03, 0.08, 0.15, 0.3, 0.5), 3),
    "two, on every window": ((0.05, 0.1), None),
}


def outcome(judgements, truth, weigh):
    """The shares of all units that were settled rightly, settled wrongly and left as ties."""
    rulings = vote(judgements, weigh).rulings
    right = fmean(
        answer is not None and set(judgements.names(answer)) == truth[unit]
        for unit, (answer, _) in zip(judgements.units, rulings, strict=True)
    )
    tied = fmean(ruling.decision == Decision.TIE for ruling in rulings)
    return right, 1 - right - tied, tied


def row(name, trials):
    cells = [name]
    for weigh in (True, False):
        outcomes = [outcome(judgements, truth, weigh) for judgements, truth in trials]
        cells += [percent(fmean(shares)) for shares in zip(*outcomes, strict=True)]
    return cells


def crowd(name):
    with (DATA / f"judgements/{name}-truth.csv").open(encoding="utf-8") as file:
        truth = {line["unit"]: {line["label"]} for line in csv.DictReader(file)}
    return [(read_judgements(DATA / f"judgements/{name}.csv"), truth)]


def simulated(gold, rates, heads):
    truth = {f"{w.dialogue_id}#{w.window_index}": set(map(str, w.labels)) for w in gold.windows}
    people = {f"annotator{number}": rate for number, rate in enumerate(rates)}
    tables = (simulate(gold, people, seed, heads and (lambda _: heads)) for seed in SEEDS)
    return [(read_judgements(table), truth) for table in tables]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the half on which settings are chosen")
    gold = chunyu_halves()[0 if parser.parse_args().tuning else 1]
    rows = [row(name, crowd(name)) for name in ("ducks", "dogs")]
    rows += [row(name, simulated(gold, *campaign)) for name, campaign in CAMPAIGNS.items()]
    print(f"Percent of units. Simulated annotators: {len(gold):,} Chunyu windows, {len(SEEDS)} seeds.")
    print_table(["", "right", "wrong", "tied", "--majority: right", "wrong", "tied"], rows)


if __name__ == "__main__":
    main()
