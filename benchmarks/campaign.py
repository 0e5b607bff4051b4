"""CPU time and peak memory of a round's commands, by window and by dialogue, through files. Linux only.

The dialogues are copies of Chunyu's, each with its own text. Three simulated annotators give `lexicon`'s
marks, with a mistake in one of twenty, and a tenth of the work goes to two. labelstudio.py times the server.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from corpora import chunyu

from mieds.annotate.labelstudio import dialogue_form, forms
from mieds.annotate.labelstudio.campaign import UNITS
from mieds.annotate.labelstudio.tasks import read_task
from mieds.baseline import predict_table
from mieds.core.json_values import read_document
from mieds.core.writing import write_json_lines
from mieds.schemas import Table, Utterance, write_table

AFTER_LABELLING = {
    "pull-labelstudio": "pull-labelstudio exports",
    "pull-labelstudio, again": "pull-labelstudio exports",
    "status": "status exports",
    "agreement": "agreement --report agreement.html",
    "adjudicate --review": "adjudicate --review chen --review-files review",
    "adjudicate, again": "adjudicate",
}
# A child's `ru_maxrss` would start from its parent's.
MEASURED = """
import re, sys, time
from mieds.cli import main
main(sys.argv[1:], standalone_mode=False)
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def measure(folder, title, command):
    line = [sys.executable, "-c", MEASURED, *command.split()]
    seconds, kilobytes = subprocess.check_output(line, cwd=folder, stderr=subprocess.DEVNULL).split()[-2:]
    print(f"  {title:28}{float(seconds):7.1f} s{int(kilobytes) // 1024:7,} MB", flush=True)


def write_windows(folder, marked, size):
    copies = (
        replace(d, id=f"{d.id}.{copy}", utterances=tuple(Utterance(s, f"{t}{copy}") for s, t in d.utterances))
        for copy in count()
        for d in marked.dialogues()
    )
    wanted = islice(copies, size * len(marked.dialogues()) // len(marked))
    blank = [replace(dialogue, mentions=None) for dialogue in wanted]
    write_table(Table.from_dialogues(blank, marked.ontology), folder / "windows.parquet")


def answered(path, marked):
    marks, chance = {d.id: d.mentions for d in marked.dialogues()}, random.Random(path.name)
    for number, (_, record) in enumerate(read_document(path), 1):
        task = read_task(record, str(path))
        mentions = [
            mention if chance.random() > 0.025 else mention._replace(status="未知", answer=None)
            for mention in marks[task.window.dialogue_id.rpartition(".")[0]]
            if chance.random() > 0.025
        ]
        if task.cut:
            result = dialogue_form.to_result(task.dialogue, mentions, marked.ontology)
        else:
            result = forms.to_result(task.window.showing(mentions, marked.ontology).labels)
        time = f"2030-01-01T00:00:00.{number:06}Z"
        answer = {"id": number, "completed_by": task.assignee, "result": result, "lead_time": chance.random()}
        answer |= {"created_at": time, "updated_at": time, "parent_prediction": None}
        yield record | {"id": number, "annotations": [answer], "predictions": []}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, nargs="+", default=[18_000])
    parser.add_argument("--by", nargs="+", choices=UNITS, default=UNITS)
    parser.add_argument("--keep", type=Path, help="a folder in which the projects stay")
    options, marked = parser.parse_args(), predict_table("lexicon", chunyu())
    with tempfile.TemporaryDirectory() as scratch:
        for size, by in ((size, by) for size in options.windows for by in options.by):
            print(f"{size:,} windows, by {by}")
            folder = Path(options.keep or scratch, f"{by}-{size}")
            write_windows(folder, marked, size)
            measure(folder, "export-labelstudio", f"export-labelstudio --by {by} --annotators a,b,c -o tasks")
            for path in (folder / "tasks").glob("*.json"):
                write_json_lines(folder / "exports" / path.name, answered(path, marked))
            for title, command in AFTER_LABELLING.items():
                measure(folder, title, command)


if __name__ == "__main__":
    main()
