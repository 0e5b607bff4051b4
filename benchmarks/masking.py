"""Masking's recall on planted details, and its hits on real messages.

python benchmarks/masking.py [--tuning] [--show]

The planted details are invented and model-written. Without --tuning, the real messages are ones that the
rules were not tuned on. Which hits are false takes reading: --show lists them all.
"""

import argparse
from collections import Counter
from pathlib import Path

import yaml
from corpora import DATA, chunyu, cmdd

from mieds.dataset.clean.mask import find_personal_details, mask_texts
from mieds.dataset.clean.scanning import PLACEHOLDERS
from mieds.dataset.readers.records import RawOptions
from mieds.dataset.segmenting import read_dialogues
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.table import Table

AS_TYPED = RawOptions(join=False, clean=False, mask=False)


def planted(name):
    data = yaml.safe_load((Path(__file__).parent / "planted" / f"{name}.yaml").read_text("utf-8"))
    cases = [
        (group["kind"], context, value)
        for group in data["planted"]
        for context in group["contexts"]
        for value in group["values"]
    ]
    return cases, data["clinical"]


def is_hidden(context, value, masked):
    """Whether none of the value is left: all that stands between the placeholders is the context's."""
    for kind, placeholder in PLACEHOLDERS.items():
        masked = masked.replace(placeholder, "").replace(f"[{kind.upper()}]", "")
    return not Counter(c for c in masked if c.isalnum()) - Counter(context)


def report_recall(name, show):
    cases, clinical = planted(name)
    masked = mask_texts([context.replace("@", value) for _, context, value in cases])
    hidden, total = Counter(), Counter()
    for (kind, context, value), text in zip(cases, masked, strict=True):
        for key in (kind, "all structured") if kind != "name" else (kind,):
            total[key] += 1
            hidden[key] += is_hidden(context, value, text)
        if show and not is_hidden(context, value, text):
            print(f"  missed {value}: {text}")
    for kind in total:
        print(f"{kind:16}{hidden[kind]:5} of {total[kind]:4}  {hidden[kind] / total[kind]:.1%}")
    changed = [after for before, after in zip(clinical, mask_texts(clinical), strict=True) if before != after]
    print(f"clinical sentences changed: {len(changed)} of {len(clinical)}", *changed if show else ())


def real_dialogues(tuning):
    def read(name):
        return list(read_dialogues(DATA / name, AS_TYPED))

    for name in ("raw/chunyu-mdcfnpc.jsonl", "raw/haodf-meddialog.txt"):
        dialogues = read(name)
        half = len(dialogues) // 2
        yield f"{name}, half", dialogues[:half] if tuning else dialogues[half:]
    if tuning:
        yield "imcs-train", read("notes/imcs-train.jsonl")
        yield "cmdd train", cmdd("train").dialogues()
        yield "chunyu-het", read("raw/chunyu-het.dialog")
    else:
        yield "imcs-dev", read("notes/imcs-dev.jsonl")
        yield "cmdd dev", cmdd("dev").dialogues()
        yield "chunyu-mie", chunyu().dialogues()


def report_hits(tuning, show):
    for name, dialogues in real_dialogues(tuning):
        details = find_personal_details(Table.from_dialogues(dialogues, cardiology(), size=1))
        messages = sum(len(dialogue.utterances) for dialogue in dialogues)
        print(f"{name}: {messages:,} messages, hits {dict(Counter(d.kind for d in details))}")
        seen = Counter()
        for detail in details if show else ():
            before, _, after = detail.sentence.partition(detail.text)
            seen[f"  {detail.kind}: {before[-6:]}⟦{detail.text}⟧{after[:5]}"] += 1
        for line, count in seen.items():
            print(line, f"×{count}" * (count > 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the data that the rules were tuned on")
    parser.add_argument("--show", action="store_true", help="list every miss and hit (real patients' text)")
    arguments = parser.parse_args()
    for name in ("tuning", "tuning-more") if arguments.tuning else ("fresh", "blind"):
        print(f"{name}.yaml")
        report_recall(name, arguments.show)
    report_hits(arguments.tuning, arguments.show)
