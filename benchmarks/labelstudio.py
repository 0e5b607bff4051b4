"""Push and pull, against the server's own bulk import and snapshot export of the same tasks.

It starts a server of its own in a temporary folder, or uses the one in MIEDS_TEST_SERVER_DIR.
With --memory it needs none: it pulls an export file twice, and asks for its status.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import count, islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from corpora import chunyu

from mieds.annotate.labelstudio.campaign import campaign_name
from mieds.annotate.labelstudio.client import connect, load_local_server
from mieds.annotate.labelstudio.forms import to_result
from mieds.annotate.labelstudio.projects import find_campaign
from mieds.annotate.labelstudio.snapshots import snapshot
from mieds.annotate.labelstudio.tasks import to_task
from mieds.annotate.server.serving import serve_labelstudio
from mieds.core.console import print_table
from mieds.core.writing import to_json
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Kind, Table

NEW_ANSWERS = 100
PATIENCE = 600
# The SDK is loaded as for a server. A child's `ru_maxrss` would start from its parent's.
MEASURED = """
import re, sys, time, label_studio_sdk.projects.client_ext
from mieds.cli import main
main(sys.argv[1:], standalone_mode=False)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], time.process_time())
"""


def clocks():
    """Wall time, and the CPU time of the server, this process and its finished commands."""
    port = urlsplit(load_local_server().url).port
    server = next(c.pid for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == port)
    cpu = sum(psutil.Process(server).cpu_times()[:2]) + sum(os.times()[:4])
    return np.array([time.perf_counter(), cpu])


def timed(work):
    start = clocks()
    work()
    return clocks() - start


def command(folder, *arguments):
    line = [sys.executable, "-m", "mieds", *arguments, "--timeout", str(PATIENCE)]
    return timed(lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True))


def write_windows(windows, ontology, folder):
    blank = [window._replace(labels=None) for window in windows]
    write_table(Table.from_windows(Kind.WINDOWS, blank, ontology), folder / "windows.parquet")


def exported(client, project):
    with snapshot(client, project) as records:
        return list(records)


def measure_push(client, folder, windows, ontology):
    write_windows(windows, ontology, folder)
    push = command(folder, "export-labelstudio", "--annotators", "a,b,c", "--overlap", "0")
    campaign, projects = find_campaign(client, campaign_name(folder))
    form = projects[0].form.replace("mieds:", "")  # or the project would belong to the campaign
    plain = client.send("POST", "projects/", {"title": "bulk import", "label_config": form}).content["id"]
    tasks = [to_task(window, campaign.name, "a") for window in windows]
    bulk = timed(lambda: client.send("POST", f"projects/{plain}/import", tasks, len(tasks)))
    return [("push, to the server's import", push, bulk)]


def measure_pull(client, folder, windows, ontology):
    """The campaign is pushed its last windows. The rest are imported with their answers."""
    early, late = windows[:-NEW_ANSWERS], windows[-NEW_ANSWERS:]
    write_windows(late, ontology, folder)
    command(folder, "export-labelstudio", "--annotators", "a")
    write_windows(windows, ontology, folder)
    campaign, [project] = find_campaign(client, campaign_name(folder))
    waiting = exported(client, project.shelf)
    origins = {task["data"]["window_id"][:-4]: task["data"]["mieds"]["origin"] for task in waiting}
    tasks = [
        to_task(w, campaign.name, "a", origin=origins.get(w.dialogue_id, ""))
        | {"annotations": [{"result": to_result(w.labels), "lead_time": 5.0}]}
        for w in early
    ]
    client.send("POST", f"projects/{project.id}/import", tasks, len(tasks))
    export = timed(lambda: exported(client, project.shelf._replace(task_count=len(windows))))
    whole = command(folder, "pull-labelstudio")
    for task, window in zip(sorted(waiting, key=lambda task: task["id"]), late, strict=True):
        client.send("POST", f"tasks/{task['id']}/annotations/", {"result": to_result(window.labels)})
    later, status = command(folder, "pull-labelstudio"), command(folder, "status")
    assert read_table(folder / "annotations.parquet").windows == windows
    return [
        ("whole pull, to the server's export", whole, export),
        (f"whole pull, to one of {NEW_ANSWERS} new answers", whole, later),
        ("whole pull, to the status after that", whole, status),
    ]


def measure_memory(folder, windows, ontology):
    """Every window has its own text and an answer, and a tenth have a second."""
    chance, when = random.Random(0), "2030-01-01T00:00:00.{:06}Z".format
    windows = [w._replace(utterances=tuple(u and u + w.dialogue_id for u in w.utterances)) for w in windows]
    write_windows(windows, ontology, folder)
    given = [(w, "a") for w in windows] + [(w, "b") for w in windows[: len(windows) // 10]]
    with (folder / "export.json").open("wb") as file:
        for number, (window, name) in enumerate(given):
            answer = {"id": number, "completed_by": ord(name), "result": to_result(window.labels)}
            answer |= {
                "lead_time": chance.random(),
                "created_at": when(number),
                "updated_at": when(number + 1),
            }
            task = to_task(window, "memory", name, origin=window.dialogue_id)
            file.write((b"," if number else b"[") + to_json(task | {"id": number, "annotations": [answer]}))
        file.write(b"]")
    for name, words in (
        ("first pull", "pull-labelstudio"),
        ("second pull", "pull-labelstudio"),
        ("status",) * 2,
    ):
        line = [sys.executable, "-c", MEASURED, words, "export.json"]
        kilobytes, seconds = subprocess.check_output(line, cwd=folder, stderr=subprocess.DEVNULL).split()[-2:]
        yield name, int(kilobytes) // 1024, f"{float(seconds):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, help="18,000, or 180,000 with --memory")
    parser.add_argument("--only", choices=["push", "pull"])
    parser.add_argument("--memory", action="store_true", help="Linux only")
    options, corpus = parser.parse_args(), chunyu()
    copies = (
        w._replace(dialogue_id=f"{w.dialogue_id}.{copy}", labels=tuple(dict.fromkeys(w.labels)))
        for copy in count()
        for w in corpus.windows
    )
    windows = list(islice(copies, options.windows or (180_000 if options.memory else 18_000)))
    size = f"{len(windows):,} windows"
    with tempfile.TemporaryDirectory() as folder:
        if options.memory:
            print_table([size, "peak, MB", "CPU, s"], measure_memory(Path(folder), windows, corpus.ontology))
            return
        os.environ["MIEDS_SERVER_DIR"] = os.environ.get("MIEDS_TEST_SERVER_DIR") or f"{folder}/server"
        for name in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"):
            os.environ.pop(name, None)
        with serve_labelstudio(port=0), connect(timeout=PATIENCE) as client:
            timings = [
                timing
                for part, measure in (("push", measure_push), ("pull", measure_pull))
                if options.only in (None, part)
                for timing in measure(client, Path(folder, part), windows, corpus.ontology)
            ]
    rows = [
        (f"{name}, {clock}", f"{first[i]:.1f}", f"{second[i]:.1f}", f"{first[i] / second[i]:.2f}")
        for name, first, second in timings
        for i, clock in enumerate(("wall", "CPU"))
    ]
    print_table([size, "first, s", "second, s", "ratio"], rows)


if __name__ == "__main__":
    main()
