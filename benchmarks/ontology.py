"""How much of what people state `lexicon` finds with no labels: python benchmarks/ontology.py [ONTOLOGY]

The ontology was written with the first 200 CHIP-MDCFNPC dialogues in view, so only the rest is a test.
"""

import sys

import orjson
from corpora import DATA

from mieds.baseline import load_model, predict_table
from mieds.schemas import load_ontology
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Utterance
from mieds.schemas.table import Table

CORPUS = DATA / "raw/chunyu-mdcfnpc.jsonl"
STUDIED = 200


def marks(records, ontology):
    """Each message, as typed, with its symptom and diagnosis marks."""
    speakers = {"患者": PATIENT, "医生": DOCTOR}
    dialogues = [
        Dialogue(str(n), tuple(Utterance(speakers[m["sender"]], m["text"]) for m in record["dialog_info"]))
        for n, record in enumerate(records)
    ]
    predicted = predict_table(load_model("lexicon", ontology), Table.from_dialogues(dialogues, ontology))
    for record, dialogue in zip(records, predicted.dialogues(), strict=True):
        for place, message in enumerate(record["dialog_info"]):
            own = (m for m in dialogue.mentions if m.utterance == place)
            yield message, [m for m in own if m.category in ("症状", "疾病")]


def overlaps(mark, gold):
    return mark.start < gold["range"][1] and gold["range"][0] < mark.end


def report(name, records, ontology):
    found, right = [], []
    for message, marked in marks(records, ontology):
        stated = (gold for gold in message["ner"] if gold["attr"] in ("阳性", "阴性"))
        found += (any(overlaps(mark, gold) for mark in marked) for gold in stated)
        right += (any(overlaps(mark, gold) for gold in message["ner"]) for mark in marked)
    print(
        f"{name}: finds {sum(found) / len(found):.1%} of {len(found):,} stated mentions; "
        f"{sum(right) / len(right):.1%} of {len(right):,} symptom and diagnosis marks overlap a gold span"
    )


if __name__ == "__main__":
    chosen = load_ontology(sys.argv[1] if sys.argv[1:] else "general")
    lines = list(map(orjson.loads, CORPUS.read_bytes().splitlines()))
    report("studied", lines[:STUDIED], chosen)
    report("held out", lines[STUDIED:], chosen)
