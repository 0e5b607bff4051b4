"""How fast `serve-model` answers one client and fifty, on loopback: python benchmarks/serving.py [SECONDS]

The model is `quick`, trained on half of the Chunyu dialogues. Each request is a whole dialogue of the other.
"""

import http.client
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import orjson
import psutil
from corpora import chunyu_halves

from mieds.baseline import train_baseline

MOST_REQUESTS = 5000


def client(port, bodies, until):
    connection, waits = http.client.HTTPConnection("127.0.0.1", port, timeout=60), []
    for body in bodies:
        started = time.perf_counter()
        if started > until:
            break
        connection.request("POST", "/extract", body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        assert reply.status == 200 and b'"findings"' in reply.read()
        waits.append(time.perf_counter() - started)
    return waits


def load(server, port, clients, dialogues, seconds):
    # A mark at the end of each utterance keeps the reader's cache from knowing it.
    def body(number):
        turns = dialogues[number % len(dialogues)].utterances
        return orjson.dumps(
            {"messages": [{"speaker": s, "text": f"{t} #{clients}-{number}"} for s, t in turns]}
        )

    shares = [list(map(body, range(first, MOST_REQUESTS, clients))) for first in range(clients)]
    started, before = time.perf_counter(), sum(server.cpu_times()[:2])
    with ThreadPoolExecutor(clients) as pool:
        waits = np.concatenate(list(pool.map(lambda share: client(port, share, started + seconds), shares)))
    rate, cpu = len(waits) / (time.perf_counter() - started), sum(server.cpu_times()[:2]) - before
    median, slow = np.percentile(waits * 1000, [50, 95])
    print(
        f"{clients} clients: {len(waits):,} requests, {rate:.0f} a second; median {median:.1f} ms, "
        f"95% within {slow:.1f} ms; {1000 * cpu / len(waits):.1f} ms of CPU each; "
        f"{server.memory_info().rss >> 20} MB"
    )


if __name__ == "__main__":
    train, asked = chunyu_halves()
    with tempfile.TemporaryDirectory() as folder:
        train_baseline(train, folder, "quick")
        command = [sys.executable, "-m", "mieds", "serve-model", folder, "--port", "0"]
        with psutil.Popen(command, stderr=subprocess.PIPE, env=os.environ | {"MIEDS_TOKEN": ""}) as served:
            try:
                number = int(re.search(rb":(\d+)/docs", served.stderr.readline())[1])
                for count in 1, 50:
                    load(served, number, count, asked.dialogues(), float(sys.argv[1]) if sys.argv[1:] else 15)
            finally:
                served.terminate()
