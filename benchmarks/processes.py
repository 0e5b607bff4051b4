"""Timing a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from threading import Event, Thread
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def _sample_memory(pid, sums, done):
    """The system's own peak is that of one process, and a command may have workers."""
    while not done.wait(0.2):
        with suppress(psutil.Error):
            family = psutil.Process(pid)
            sums.append(
                sum(member.memory_info().rss for member in [family, *family.children(recursive=True)])
            )


def run_python(*arguments, cwd=None, env=None, check=True):
    """Without `check`, None if it fails."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=cwd, env=env, stdout=output, stderr=subprocess.STDOUT)
        sums, done = [], Event()
        Thread(target=_sample_memory, args=(process.pid, sums, done), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        done.set()
        output.seek(0)
        text = output.read()
    assert status == 0 or not check, text
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return None if status else Cost(seconds, usage.ru_utime + usage.ru_stime, max([peak, *sums]) / 1e6, text)
