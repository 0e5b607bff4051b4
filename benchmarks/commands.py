"""Time and peak memory of each command on tables of any size, alone or against a checkout of another commit.

    python benchmarks/commands.py [--windows 320 18000 180000] [--only predict audit] [--against 2640f8d]

The dialogues are real messages drawn at random, so that none repeats. They are model-labelled by `lexicon`,
and the annotators are simulated. The note commands get IMCS dialogues, one for every 16 windows. Each side
makes its own tables and models from the same files; the other commit's libraries must be installed too.
CPU and memory count worker processes too; memory is
their highest sum, sampled. Commands that need a server are in labelstudio.py and
assist.py; neural training is in trainer.py.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
from io import BytesIO
from itertools import cycle, islice
from pathlib import Path

from processes import run_python

ROOT = Path(__file__).resolve().parents[1]
WINDOWS_PER_DIALOGUE = 16
# Each command, and those that make its input. They stand in an order in which each finds it.
STEPS = {
    "ontology": "",
    "segment raw.jsonl": "",
    "import-mie mie.json": "",
    "import-spans spans.jsonl -o spans.parquet": "",
    "export-labelstudio --annotators a,b,c -o tasks": "segment",
    "status export.json": "",
    "pull-labelstudio export.json -o pulled.parquet": "",
    "agreement": "",
    "adjudicate -o settled.parquet": "",
    "export-mie labelled.parquet -o exported.json": "import-mie",
    "export-spans spans.parquet -o exported.jsonl": "import-spans",
    "build-splits": "import-mie",
    "audit": "import-mie",
    "train-baseline --model quick": "build-splits",
    "predict model windows.parquet": "segment train-baseline",
    "predict model windows.parquet --records findings.xlsx": "segment train-baseline",
    "evaluate model splits": "train-baseline",
    "explain model windows.parquet": "segment train-baseline",
    "select --model model --labelled splits/dev.parquet": "segment train-baseline",
    "cross-validate --folds 2": "import-mie",
    "learning-curve --repeats 1": "import-mie",
    "train-notes train.jsonl": "",
    "write-notes note-model dev.jsonl": "train-notes",
    "evaluate-notes notes.jsonl dev.jsonl": "write-notes",
}
INPUTS = (
    "raw.jsonl",
    "mie.json",
    "spans.jsonl",
    "export.json",
    "annotations.parquet",
    "train.jsonl",
    "dev.jsonl",
)


def write_inputs(size, names):
    import corpora
    from simulated_annotators import simulate

    from mieds.annotate.labelstudio.forms import to_result
    from mieds.annotate.labelstudio.tasks import to_task
    from mieds.baseline import predict_table
    from mieds.core.writing import write_json, write_json_lines
    from mieds.dataset import export_mie, segment
    from mieds.dataset.spans import export_spans
    from mieds.schemas import Kind, Table, write_table

    chance, count = random.Random(1), size // WINDOWS_PER_DIALOGUE
    said = [utterance for dialogue in corpora.chunyu().dialogues() for utterance in dialogue.utterances]
    pools = [[u for u in said if u.speaker == speaker and u.text] for speaker in ("patient", "doctor")]
    talks = (
        [chance.choice(pool) for pool in islice(cycle(pools), WINDOWS_PER_DIALOGUE)] for _ in range(count)
    )
    write_json_lines(Path("raw.jsonl"), ({"id": f"d{n}", "messages": talk} for n, talk in enumerate(talks)))
    predicted = predict_table("lexicon", segment("raw.jsonl"))
    windows = [window._replace(mentions=None) for window in predicted.windows]
    export_mie(Table.from_windows(Kind.LABELLED, windows, predicted.ontology), "mie.json")
    if "import-spans" in names:
        export_spans(predicted, "spans.jsonl")
    if {"agreement", "adjudicate"} & names:
        write_table(simulate(predicted, dict.fromkeys("abc", 0.05)), "annotations.parquet")
    if {"status", "pull-labelstudio"} & names:
        tasks = (
            to_task(w, "timing", "a") | {"id": n, "annotations": [{"id": n, "result": to_result(w.labels)}]}
            for n, w in enumerate(windows, 1)
        )
        write_json(Path("export.json"), list(tasks), indent=False)
    for split in ("train", "dev") if "train-notes" in names else ():
        records = map(json.loads, (corpora.DATA / f"notes/imcs-{split}.jsonl").read_bytes().splitlines())
        renamed = (record | {"id": f"n{n}"} for n, record in enumerate(islice(cycle(records), count)))
        write_json_lines(Path(f"{split}.jsonl"), renamed)


def with_makers(names):
    makers = {m for command, needs in STEPS.items() if command.split()[0] in names for m in needs.split()}
    return names if makers <= names else with_makers(names | makers)


def checkout(commit, folder):
    """A folder from which `import mieds` gives that commit."""
    archive = subprocess.check_output(["git", "archive", "--prefix=mieds/", commit], cwd=ROOT)
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def time_help():
    bare, helped = (
        min(run_python(*arguments).seconds for _ in range(10))
        for arguments in (["-c", "import click"], ["-m", "mieds", "--help"])
    )
    print(f"--help: {helped:.3f} s, {helped / bare:.1f} times a bare import of click")


def time_steps(size, only, other, scratch):
    names = with_makers(only)
    inputs, ours, theirs = (scratch / f"{size}-{side}" for side in ("inputs", "ours", "theirs"))
    for folder in inputs, ours, theirs:
        folder.mkdir()
    run_python(Path(__file__).resolve(), "--write-inputs", size, "--only", *names, cwd=inputs)
    for name in (name for name in INPUTS if (inputs / name).exists()):
        os.link(inputs / name, ours / name)
        os.link(inputs / name, theirs / name)
    figures = f"{'seconds':>9}{'CPU':>8}{'MB':>7}"
    print(f"\n{f'{size:,} windows':32}{figures}" + (f" | the other:{figures}  as fast" if other else ""))
    for command in STEPS:
        name = command.split()[0]
        if name not in names or (name not in only and "--records" in command):
            continue
        costs = []
        for folder, source in [(ours, {}), *[(theirs, {"PYTHONPATH": str(other)})] * bool(other)]:
            # The export was not pushed from this folder.
            (folder / "campaign.json").unlink(missing_ok=True)
            costs.append(
                run_python(
                    "-m", "mieds", *command.split(), cwd=folder, env=os.environ | source, check=folder == ours
                )
            )
        if name in only:
            title = " ".join(
                [name, *(word for word in command.split() if word in ("--records", "--folds", "2"))]
            )
            shown = [
                f"{c.seconds:9.1f}{c.cpu_seconds:8.1f}{c.megabytes:7.0f}" if c else "  cannot" for c in costs
            ]
            ratio = f"{costs[1].seconds / costs[0].seconds:9.2f}" if other and costs[1] else ""
            print(f"{title:32}{' |           '.join(shown)}{ratio}", flush=True)


if __name__ == "__main__":
    commands = list(dict.fromkeys(command.split()[0] for command in STEPS))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--windows", type=int, nargs="+", default=[320])
    parser.add_argument("--only", nargs="+", choices=commands, default=commands, metavar="COMMAND")
    parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("--write-inputs", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write_inputs:
        write_inputs(options.write_inputs, set(options.only))
        sys.exit()
    if options.only == commands:
        time_help()
    with tempfile.TemporaryDirectory() as name:
        other = options.against and checkout(options.against, Path(name, "other"))
        for size in options.windows:
            time_steps(size, set(options.only), other, Path(name))
