"""The note writers on the IMCS and MTS-Dialog dev files.

Each writer learns from seven eighths of a training file, and is stopped or tuned on the rest. The models are
kept in build/benchmarks/notes and used again. From nothing, the table takes about 17 minutes of CPU.

    python benchmarks/notes.py
    python benchmarks/notes.py imcs/faithful mts/rules --retrain
"""

import argparse
import random
import re
import time
from pathlib import Path

import numpy as np
from corpora import DATA

from mieds.core.bootstrap import interval, resampled_sums
from mieds.core.console import percent, print_table
from mieds.core.progress import messages_shown
from mieds.core.writing import write_json
from mieds.notes.corpus import read_examples
from mieds.notes.drafts import Example
from mieds.notes.evaluation import score_notes
from mieds.notes.rouge import joined, rouge, rouge_l
from mieds.notes.training import open_writer, train_notes

KEPT = Path(__file__).resolve().parents[1] / "build/benchmarks/notes"
CORPORA = {"imcs": ("jsonl", 8), "mts": ("csv", 12)}  # the files' suffix, and the pointer-generator's epochs
WRITERS = {
    "faithful": {"model": "faithful"},
    "rules": {"model": "rules"},
    "pointer-generator": {"model": "pointer-generator"},
    "pointer-generator-with-fillers": {"model": "pointer-generator", "keep_fillers": True},
    "pointer-generator-as-published": {"model": "pointer-generator", "as_published": True},
}
# Rows that show what the scores mean. `shuffled` gives each dialogue another's reference note.
YARDSTICKS = ("constant", "human", "shuffled")
ROWS = [f"{corpus}/{name}" for corpus in CORPORA for name in (*WRITERS, *YARDSTICKS)]
COMPARISONS = [("pointer-generator", "rules"), ("pointer-generator", "pointer-generator-with-fillers")]


def corpus_file(corpus, split):
    return DATA / f"notes/{corpus}-{split}.{CORPORA[corpus][0]}"


def training_parts(corpus):
    """What writers learn from, and the part on which designs and settings are chosen."""
    examples = read_examples(corpus_file(corpus, "train"))
    random.Random(0).shuffle(examples)
    return examples[len(examples) // 8 :], examples[: len(examples) // 8]


def trained(corpus, writer, retrain, epochs):
    """The model's folder, and the CPU seconds that training took."""
    folder, timing = KEPT / corpus / writer, KEPT / corpus / f"{writer}.seconds"
    if retrain or not timing.exists():
        options = WRITERS[writer]
        if options["model"] == "pointer-generator":
            options = {**options, "epochs": epochs or CORPORA[corpus][1]}
        parts, started = training_parts(corpus), time.process_time()
        with messages_shown():
            train_notes(*parts, folder, **options)
        write_json(timing, time.process_time() - started)
    return folder, float(timing.read_text(encoding="utf-8"))


def yardstick(corpus, name, dev):
    """The notes, and the examples to score them against."""
    if name == "constant":
        return [training_parts(corpus)[0][0].notes[0]] * len(dev), dev
    if name == "shuffled":
        return [example.notes[0] for example in dev[1:] + dev[:1]], dev
    return [e.notes[0] for e in dev], [Example(e.dialogue, e.notes[1:] or e.notes) for e in dev]


def other_scorers(notes, examples):
    """ROUGE-L on Chinese without punctuation, and with a space that counts between each two sections."""
    texts = (lambda note: re.sub(r"\W", "", joined(note)), lambda note: " ".join(note.values()))
    pairs = [
        (note, theirs) for note, example in zip(notes, examples, strict=True) for theirs in example.notes
    ]
    return [np.mean([rouge_l(text(note), text(theirs)) for note, theirs in pairs]) for text in texts]


def run(row, dev, retrain, epochs):
    """The row's cells, and each dialogue's ROUGE-L."""
    corpus, name = row.split("/")
    timings = ["", ""]
    if name in WRITERS:
        folder, seconds = trained(corpus, name, retrain, epochs)
        writer, started = open_writer(folder).writer, time.process_time()
        notes, examples = [draft.note for draft in writer.write([e.dialogue for e in dev])], dev
        timings = [f"{seconds:.0f}", f"{len(dev) / (time.process_time() - started):.0f}"]
    else:
        notes, examples = yardstick(corpus, name, dev)
    result = score_notes({e.dialogue.id: note for e, note in zip(dev, notes, strict=True)}, examples)
    write_json(KEPT / f"{row}.json", result)
    whole, unsupported = result.whole, result.unsupported
    scores = [
        percent(whole.rouge1.f1),
        percent(whole.rouge2.f1),
        with_interval(whole.rougeL.f1, whole.rougeL.ci),
    ]
    scores += map(percent, other_scorers(notes, examples)) if corpus == "imcs" else ["", ""]
    if name == "human" and len(dev[0].notes) == 1:
        scores = [""] * len(scores)
    support = [
        f"{percent(unsupported.share)} of {unsupported.checked:,}",
        "/".join(map(str, unsupported.by_fault.values())),
        percent(unsupported.share_not_verbatim),
    ]
    each = [
        rouge(joined(note), list(map(joined, e.notes)))[2] for note, e in zip(notes, examples, strict=True)
    ]
    return [row, *scores, *support, *timings], np.array(each)


def show_drafts(row, dev, count, batch):
    """Drafts to read against their dialogues, drawn at random from those in no earlier batch."""
    draw, left = random.Random(0), [example.dialogue for example in dev]
    for _ in range(batch):
        drawn = draw.sample(left, min(count, len(left)))
        left = [dialogue for dialogue in left if dialogue not in drawn]
    for draft in open_writer(KEPT / row).writer.write(drawn):
        print(f"\n## {draft.dialogue.id}")
        print(" ".join(f"{speaker[0].upper()}:{text}" for speaker, text in draft.dialogue.utterances))
        print(">>", " ".join(f"[{name}]{text}" for name, text in draft.note.items() if text))


def with_interval(value, ci):
    return f"{percent(value)} ({percent(ci[0])} to {percent(ci[1])})"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of: {' '.join(ROWS)}")
    parser.add_argument("--retrain", action="store_true", help="do not use the models that were kept")
    parser.add_argument("--epochs", type=int, help="for the pointer-generator, in place of 8 and 12")
    parser.add_argument("--read", type=int, metavar="N", help="also print N drafts of each writer, to read")
    parser.add_argument("--batch", type=int, default=1, help="which N to print; no two batches share one")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {' '.join(unknown)}")
    dev = {corpus: read_examples(corpus_file(corpus, "dev")) for corpus in CORPORA}
    results = {
        row: run(row, dev[row.split("/")[0]], arguments.retrain, arguments.epochs)
        for row in arguments.rows or ROWS
    }
    header = ["", "ROUGE-1", "ROUGE-2", "ROUGE-L", "no punctuation", "spaces count", "unsupported %"]
    print_table(
        [*header, "absent/negation/person/route", "not verbatim %", "training CPU s", "notes/s"],
        [cells for cells, _ in results.values()],
    )
    for row in results if arguments.read else ():
        if row.split("/")[1] in WRITERS:
            show_drafts(row, dev[row.split("/")[0]], arguments.read, max(arguments.batch, 1))
    for corpus in CORPORA:
        for pair in COMPARISONS:
            one, other = (results.get(f"{corpus}/{name}") for name in pair)
            if one and other:
                gaps = one[1] - other[1]
                ci = interval(resampled_sums(gaps[:, None], 1000, 0)[:, 0] / len(gaps))
                print(f"{corpus}, ROUGE-L of {pair[0]} less {pair[1]}: {with_interval(gaps.mean(), ci)}")


if __name__ == "__main__":
    main()
