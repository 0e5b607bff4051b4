"""Push and pull, against the server's own bulk import and snapshot export of the same tasks.

It starts a server of its own in a temporary folder, or uses the one in MIEDS_TEST_SERVER_DIR.
"""

import argparse
import os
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
from mieds.annotate.labelstudio.push import export_labelstudio
from mieds.annotate.labelstudio.tasks import to_task
from mieds.annotate.server.serving import serve_labelstudio
from mieds.core.console import print_table
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Kind, Table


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
    return timed(
        lambda: subprocess.run(
            [sys.executable, "-m", "mieds", *arguments], cwd=folder, check=True, capture_output=True
        )
    )


def measure(client, folder, windows, ontology):
    blank = [window._replace(labels=None) for window in windows]
    for part in ("push", "pull"):
        # The pull's campaign gets one window here; the rest are imported with their answers.
        write_table(
            Table.from_windows(Kind.WINDOWS, blank if part == "push" else blank[:1], ontology),
            folder / part / "windows.parquet",
        )
    command(folder / "pull", "export-labelstudio", "--annotators", "a")
    campaign, [answered] = find_campaign(client, campaign_name(folder / "pull"))
    tasks = [to_task(window, campaign.name, "a") for window in windows]

    form = answered.form.replace("mieds:", "")  # or the project would belong to the campaign
    plain = client.call(client.sdk.projects.create, title="bulk import", label_config=form).id
    bulk = timed(lambda: client.call(client.sdk.projects.import_tasks, plain, request=tasks, rows=len(tasks)))
    push = command(folder / "push", "export-labelstudio", "--annotators", "a,b,c", "--overlap", "0")
    call = timed(
        lambda: export_labelstudio(
            folder / "push/windows.parquet", "a,b,c", overlap=0, folder=folder / "call"
        )
    )

    for task, window in zip(tasks, windows, strict=True):
        task["annotations"] = [{"result": to_result(window.labels), "lead_time": 5.0}]
    client.call(client.sdk.projects.import_tasks, answered.id, request=tasks[1:], rows=len(tasks))

    def export():
        exports = client.sdk.projects.exports
        made = client.call(exports.create, answered.id, rows=len(tasks))
        assert len(client.call(exports.download, answered.id, made.id, rows=len(tasks))) == len(tasks)

    snapshot, pull = timed(export), command(folder / "pull", "pull-labelstudio")
    assert read_table(folder / "pull/annotations.parquet").windows == windows[1:]
    return [("push command", push, bulk), ("push from Python", call, bulk), ("pull command", pull, snapshot)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=18_000)
    corpus = chunyu()
    copies = (
        w._replace(dialogue_id=f"{w.dialogue_id}.{copy}", labels=tuple(dict.fromkeys(w.labels)))
        for copy in count()
        for w in corpus.windows
    )
    windows = list(islice(copies, parser.parse_args().windows))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MIEDS_SERVER_DIR"] = os.environ.get("MIEDS_TEST_SERVER_DIR") or f"{folder}/server"
        for name in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"):
            os.environ.pop(name, None)
        with serve_labelstudio(port=0), connect() as client:
            timings = measure(client, Path(folder), windows, corpus.ontology)
    rows = [
        (f"{name}, {clock}", f"{ours[i]:.1f}", f"{own[i]:.1f}", f"{ours[i] / own[i]:.2f}")
        for name, ours, own in timings
        for i, clock in enumerate(("wall", "CPU"))
    ]
    print_table([f"{len(windows):,} windows", "mieds, s", "server alone, s", "ratio"], rows)


if __name__ == "__main__":
    main()
