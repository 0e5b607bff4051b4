"""Time and peak memory of each command, through the command line and through Python, at three sizes.

    python benchmarks/commands.py [--windows 320 18000 180000] [--only predict audit] [--no-python]

The dialogues are real messages drawn at random, so that none repeats. They are model-labelled by `lexicon`,
and the annotators are simulated. The note commands get IMCS dialogues, one for every 16 windows. Python
times leave out the import of the function, but not of libraries that it loads when it runs.
Commands that need a server are in labelstudio.py and assist.py; neural training is in trainer.py.
"""

import argparse
import json
import random
import tempfile
from itertools import cycle, islice
from pathlib import Path

from processes import run_python

WINDOWS_PER_DIALOGUE = 16
# In an order in which each finds its input.
STEPS = {
    "ontology": "schemas.load_ontology()",
    "segment raw.jsonl": "dataset.segment('raw.jsonl')",
    "export-labelstudio --annotators a,b,c -o tasks": (
        "annotate.export_labelstudio('windows.parquet', 'a,b,c', 'tasks-py')"
    ),
    "status export.json": "annotate.campaign_status('export.json')",
    "pull-labelstudio export.json -o pulled.parquet": "annotate.pull_labelstudio('export.json', 'p.parquet')",
    "agreement": "annotate.measure_agreement('annotations.parquet')",
    "adjudicate -o settled.parquet": "annotate.adjudicate('annotations.parquet', 'settled-py.parquet')",
    "export-mie labelled.parquet": "dataset.export_mie('labelled.parquet')",
    "import-mie mie.json -o imported.parquet": "dataset.import_mie('mie.json', 'imported.parquet')",
    "build-splits": "dataset.build_splits(output='splits-py')",
    "audit": "dataset.audit('labelled.parquet', lambda table: baseline.out_of_fold('quick', table, 2))",
    "train-baseline --model quick": "baseline.train_baseline(model='quick')",
    "predict model windows.parquet": "baseline.predict('model', 'windows.parquet')",
    "evaluate model splits": "baseline.evaluate('model', 'splits')",
    "explain model windows.parquet": "baseline.explain('model', 'windows.parquet')",
    "select --model model --labelled splits/dev.parquet": (
        "baseline.select_dialogues(model='model', labelled=['splits/dev.parquet'])"
    ),
    "cross-validate --folds 2": "baseline.cross_validate(folds=2)",
    "learning-curve --repeats 1": "baseline.learning_curve(repeats=1)",
    "train-notes train.jsonl": "notes.train_notes('train.jsonl')",
    "write-notes note-model dev.jsonl": "notes.write_notes('note-model', 'dev.jsonl')",
    "evaluate-notes notes.jsonl dev.jsonl": "notes.evaluate_notes('notes.jsonl', 'dev.jsonl')",
}
TIMED_CALL = """
import time
from mieds import annotate, baseline, dataset, notes, schemas
{function}
start = time.process_time()
{call}
print(time.process_time() - start)
"""


def write_inputs(size):
    import corpora
    from simulated_annotators import simulate

    from mieds.annotate.labelstudio.forms import to_result
    from mieds.annotate.labelstudio.tasks import to_task
    from mieds.baseline import load_model, predict_table
    from mieds.core.writing import write_json, write_json_lines
    from mieds.dataset import segment
    from mieds.schemas import Kind, Table, read_table, write_table

    chance, count = random.Random(1), size // WINDOWS_PER_DIALOGUE
    said = [utterance for dialogue in corpora.chunyu().dialogues() for utterance in dialogue.utterances]
    pools = [[u for u in said if u.speaker == speaker and u.text] for speaker in ("patient", "doctor")]
    talks = (
        [chance.choice(pool) for pool in islice(cycle(pools), WINDOWS_PER_DIALOGUE)] for _ in range(count)
    )
    write_json_lines(Path("raw.jsonl"), ({"id": f"d{n}", "messages": talk} for n, talk in enumerate(talks)))
    segment("raw.jsonl")
    predicted = predict_table(load_model("lexicon"), read_table("windows.parquet"))
    write_table(Table.from_windows(Kind.LABELLED, predicted.windows, predicted.ontology), "labelled.parquet")
    write_table(simulate(predicted, dict.fromkeys("abc", 0.05)), "annotations.parquet")
    tasks = (
        to_task(w, "timing", "a") | {"id": n, "annotations": [{"id": n, "result": to_result(w.labels)}]}
        for n, w in enumerate(predicted.windows, 1)
    )
    write_json(Path("export.json"), list(tasks), indent=False)
    for split in "train", "dev":
        records = map(json.loads, (corpora.DATA / f"notes/imcs-{split}.jsonl").read_bytes().splitlines())
        renamed = (record | {"id": f"n{n}"} for n, record in enumerate(islice(cycle(records), count)))
        write_json_lines(Path(f"{split}.jsonl"), renamed)


def time_help():
    bare, helped = (
        min(run_python(*arguments).seconds for _ in range(10))
        for arguments in (["-c", "import click"], ["-m", "mieds", "--help"])
    )
    print(f"--help: {helped:.3f} s, {helped / bare:.1f} times a bare import of click")


def time_steps(size, only, python):
    with tempfile.TemporaryDirectory() as folder:
        run_python(Path(__file__).resolve(), "--write-inputs", size, cwd=folder)
        print(f"\n{f'{size:,} windows':20}{'seconds':>9}{'CPU':>9}{'MB':>9}{'Python CPU':>12}")
        for command, call in STEPS.items():
            name = command.split()[0]
            if only and name not in only:
                continue
            # The export was not pushed from this folder.
            Path(folder, "campaign.json").unlink(missing_ok=True)
            cost = run_python("-m", "mieds", *command.split(), cwd=folder)
            line = f"{name:20}{cost.seconds:9.1f}{cost.cpu_seconds:9.1f}{cost.megabytes:9.0f}"
            if python:
                code = TIMED_CALL.format(function=call.partition("(")[0], call=call)
                line += f"{float(run_python('-c', code, cwd=folder).output.split()[-1]):12.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--windows", type=int, nargs="+", default=[320, 18_000, 180_000])
    parser.add_argument("--only", nargs="+", help="include the commands that make their input")
    parser.add_argument("--no-python", action="store_true")
    parser.add_argument("--write-inputs", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write_inputs:
        write_inputs(options.write_inputs)
    else:
        time_help()
        for size in options.windows:
            time_steps(size, options.only, not options.no_python)
