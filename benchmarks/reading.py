"""Short fictional exchanges that no reader would dispute, and how many of them a model reads rightly.

    python benchmarks/reading.py [MODEL] [--set blind] [--errors]

A line of exchanges/*.txt holds messages parted by |, the doctor's starting with 医：, then = and the whole
record. + and - are the patient's statuses and D+ and D- the doctor's; one that ends in ? may be left out.
Any other finding is false, unless its status is unknown. All were written by a language model.
The sets named general-* are for `lexicon` with that ontology, and the others for cardiology.
"""

import argparse
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from mieds.baseline.model import load_model, predict_table
from mieds.core.console import percent, print_table
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Utterance
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.table import Table

FOLDER = Path(__file__).with_name("exchanges")
SIGNS = {"阳性": "+", "阴性": "-", "医生阳性": "D+", "医生阴性": "D-"}


class Exchange(NamedTuple):
    kind: str
    dialogue: Dialogue
    needed: set[str]
    allowed: set[str]


def exchanges(name):
    kind = ""
    for line in (FOLDER / f"{name}.txt").read_text("utf-8").splitlines():
        if heading := re.fullmatch(r"\[(.+)\]", line):
            kind = heading[1]
        elif line and not line.startswith("#"):
            said, _, record = line.rpartition(" =")
            turns = (
                Utterance(DOCTOR if text.startswith("医：") else PATIENT, text.removeprefix("医："))
                for text in said.split(" | ")
            )
            needed = {label for label in record.split() if not label.endswith("?")}
            yield Exchange(kind, Dialogue(line, tuple(turns)), needed, set(record.replace("?", "").split()))


def mistakes(model, cases):
    """For each exchange, the findings that are missing and those that are false."""
    table = Table.from_dialogues([case.dialogue for case in cases], model.ontology)
    records = predict_table(model, table).findings()
    for case in cases:
        found = {f.item + SIGNS[f.status] for f in records[case.dialogue.id] if f.status in SIGNS}
        yield case, case.needed - found, found - case.allowed


def by_kind(model, name="blind"):
    """Per kind and for all: how many exchanges there are, are right, and get a false finding."""
    counts = {}
    for case, missing, false in mistakes(model, list(exchanges(name))):
        for kind in case.kind, "all":
            counts.setdefault(kind, Counter()).update(
                cases=1, right=not (missing or false), false=bool(false)
            )
    return dict(sorted(counts.items(), key=lambda pair: pair[0] == "all"))


def show(results):
    """`results` holds what `by_kind` gave for each model."""
    rows = [
        [kind, counts["cases"]]
        + [
            percent(each[kind][key] / counts["cases"])
            for each in results.values()
            for key in ("right", "false")
        ]
        for kind, counts in next(iter(results.values())).items()
    ]
    print_table(["kind", "exchanges", *(h for name in results for h in (f"{name}: right", "false"))], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="lexicon")
    parser.add_argument("--set", default="blind", choices=[path.stem for path in FOLDER.glob("*.txt")])
    parser.add_argument("--errors", action="store_true")
    options = parser.parse_args()
    ontology = load_ontology("general") if options.set.startswith("general") else None
    model = load_model(options.model, ontology)
    for case, missing, false in mistakes(model, list(exchanges(options.set))) if options.errors else ():
        if missing or false:
            print(case.dialogue.id, "MISSING", *sorted(missing), "FALSE", *sorted(false))
    show({model.name: by_kind(model, options.set)})


if __name__ == "__main__":
    main()
