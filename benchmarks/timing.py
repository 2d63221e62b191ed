"""Whole processes, timed with their peak memory."""

import contextlib
import runpy
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from documents import size

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "speed.md"
LABELAUDIT = (sys.executable, "-m", "labelaudit")

# A small process in between, since a forked child starts with its parent's peak as its own.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=2).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
sys.exit(code)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    @property
    def cells(self):
        return {"Seconds": f"{self.seconds:.1f}", "Peak GB": f"{self.gigabytes:.2f}"}


def measure(*command, exits=(0,)):
    watched = [sys.executable, "-c", _WATCHER, *map(str, command)]
    result = subprocess.run(watched, capture_output=True, text=True)
    assert result.returncode in exits, result.stderr
    return Cost(*map(float, result.stdout.split()))


def python(*arguments, **options):
    """Under --tiny in this process, since a new one would spend nearly all its time on imports."""
    return size(measure, _in_this_process)(sys.executable, *arguments, **options)


def _in_this_process(_interpreter, *arguments, exits=(0,)):
    """It has no peak memory of its own."""
    start = time.perf_counter()
    with mock.patch.object(sys, "argv", []), contextlib.redirect_stdout(sys.stderr):
        try:
            match [*map(str, arguments)]:
                case ["-c", code]:
                    exec(code, {})
                case ["-m", *line]:
                    sys.argv = line
                    runpy.run_module(sys.argv[0], run_name="__main__")
                case line:
                    sys.argv = line
                    runpy.run_path(sys.argv[0], run_name="__main__")
        except SystemExit as end:
            assert (end.code or 0) in exits, f"{arguments} exited with {end.code}"
    return Cost(time.perf_counter() - start, float("nan"))


def command(*arguments, **options):
    return python("-m", "labelaudit", *arguments, **options)


def call(code):
    return python("-c", f"from labelaudit import *; {code}")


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

    return min(once() for _ in range(size(times, 1)))
