"""What `lexicon` finds unaided, and the workbook's accuracy: python benchmarks/ontology.py [ONTOLOGY]

Both were written with the first 200 CHIP-MDCFNPC dialogues in view, so only the rest is a test.
"""

import sys
from collections import Counter

import orjson
from corpora import DATA

from mieds.baseline import load_model
from mieds.baseline.findings import Chart
from mieds.schemas import load_ontology
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Utterance

STUDIED = 200
SPEAKERS = {"患者": PATIENT, "医生": DOCTOR}
ILLNESSES = ("症状", "疾病")
SIDES = {"阳性": "阳性", "医生阳性": "阳性", "阴性": "阴性", "医生阴性": "阴性"}


def read(records, ontology):
    """Each record's messages, as typed, and what the model finds in them."""
    model = load_model("lexicon", ontology)
    for record in records:
        messages = record["dialog_info"]
        turns = tuple(Utterance(SPEAKERS[message["sender"]], message["text"]) for message in messages)
        yield messages, model.read(Dialogue("", turns))


def under(mark, messages):
    return [
        g for g in messages[mark.utterance]["ner"] if mark.start < g["range"][1] and g["range"][0] < mark.end
    ]


def share(flags):
    return f"{sum(flags) / len(flags):.1%} of {len(flags):,}"


def report(name, records, ontology):
    found, right, right_with_all, rows, chart = [], [], [], Counter(), Chart(ontology)
    for messages, extraction in read(records, ontology):
        marks = [mark for mark in extraction.mentions if mark.category in ILLNESSES]
        covered = {id(gold) for mark in marks for gold in under(mark, messages)}
        found += (id(g) in covered for message in messages for g in message["ner"] if g["attr"] in SIDES)
        right += (bool(under(mark, messages)) for mark in marks)
        others = (mark for mark in extraction.mentions if mark.category in (*ILLNESSES, "证候", "个人情况"))
        right_with_all += (bool(under(mark, messages)) for mark in others)
        for entry in chart.entries(extraction.dialogue, extraction.findings):
            if entry.category in ILLNESSES and entry.whose == PATIENT and entry.status in SIDES:
                own = (mark for mark in marks if mark.item == entry.item)
                gold = {g["attr"] for mark in own for g in under(mark, messages)}
                agrees = SIDES[entry.status] in gold
                rows[
                    "agree"
                    if agrees
                    else "are opposite"
                    if gold & set(SIDES)
                    else "are unsettled or general talk"
                    if gold
                    else "are not marked"
                ] += 1
    print(f"{name}: finds {share(found)} stated mentions")
    print(f"  marks on a gold span: {share(right)}; with 证候 and 个人情况, {share(right_with_all)}")
    shares = ", ".join(f"{count / rows.total():.1%} {verdict}" for verdict, count in rows.most_common())
    print(f"  in the gold, of {rows.total():,} rows that affirm or deny a patient's illness: {shares}")


if __name__ == "__main__":
    chosen = load_ontology(sys.argv[1] if sys.argv[1:] else "general")
    lines = list(map(orjson.loads, (DATA / "raw/chunyu-mdcfnpc.jsonl").read_bytes().splitlines()))
    report("studied", lines[:STUDIED], chosen)
    report("held out", lines[STUDIED:], chosen)
