"""Whole processes, timed with their peak memory."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "speed.md"
LABELAUDIT = (sys.executable, "-m", "labelaudit")

# A small process in between, since a forked child starts with its parent's peak as its own.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=2)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    @property
    def cells(self):
        return {"Seconds": f"{self.seconds:.1f}", "Peak GB": f"{self.gigabytes:.2f}"}


def measure(*command):
    watched = [sys.executable, "-c", _WATCHER, *map(str, command)]
    result = subprocess.run(watched, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return Cost(*map(float, result.stdout.split()))


def command(*arguments):
    return measure(*LABELAUDIT, *arguments)


def call(code):
    return measure(sys.executable, "-c", f"from labelaudit import *; {code}")


def scan(dataset, *options):
    return command("scan", dataset, "--overwrite", *options)


def first_scan(dataset, *options):
    command("cache", "clear")
    return scan(dataset, *options)


def best_of(times, function, *arguments):
    def once():
        start = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - start

    return min(once() for _ in range(times))
