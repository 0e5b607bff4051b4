"""Push and pull, against the server's own bulk import and snapshot export of the same tasks.

It starts a server of its own in a temporary folder, or uses the one in MIEDS_TEST_SERVER_DIR.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from corpora import chunyu

from mieds.annotate.labelstudio.campaign import campaign_name
from mieds.annotate.labelstudio.client import connect
from mieds.annotate.labelstudio.forms import to_result
from mieds.annotate.labelstudio.projects import find_campaign, snapshot
from mieds.annotate.labelstudio.tasks import to_task
from mieds.annotate.server.accounts import load_local_server
from mieds.annotate.server.serving import serve_labelstudio
from mieds.core.console import print_table
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Kind, Table

NEW_ANSWERS = 100
PATIENCE = 600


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
    waiting = list(snapshot(client, project))
    origins = {task["data"]["window_id"][:-4]: task["data"]["mieds"]["origin"] for task in waiting}
    tasks = [
        to_task(w, campaign.name, "a", origin=origins.get(w.dialogue_id, ""))
        | {"annotations": [{"result": to_result(w.labels), "lead_time": 5.0}]}
        for w in early
    ]
    client.send("POST", f"projects/{project.id}/import", tasks, len(tasks))
    export = timed(lambda: list(snapshot(client, replace(project, task_count=len(windows)))))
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=18_000)
    parser.add_argument("--only", choices=["push", "pull"])
    options, corpus = parser.parse_args(), chunyu()
    copies = (
        w._replace(dialogue_id=f"{w.dialogue_id}.{copy}", labels=tuple(dict.fromkeys(w.labels)))
        for copy in count()
        for w in corpus.windows
    )
    windows = list(islice(copies, options.windows))
    size = f"{len(windows):,} windows"
    with tempfile.TemporaryDirectory() as folder:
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
