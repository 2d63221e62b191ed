"""Images a second within a job, beside the bare network on pictures that are already in memory."""

import contextlib
import time

import numpy as np
from documents import size
from timing import best_of, command

import labelaudit
from labelaudit.core.parallel import map_batches
from labelaudit.features.encoders.runners import load_runner


class Stopwatch(labelaudit.Progress):
    """`rates` has each task's steps a second."""

    def __init__(self):
        self.rates = {}

    @contextlib.contextmanager
    def task(self, description, total):
        start = time.perf_counter()
        yield lambda count: None
        self.rates[description] = total / (time.perf_counter() - start)


def beside(bare, rate):
    return {"Bare": f"{bare:,.0f}", "In the job": f"{rate:,.0f}", "Share": f"{rate / bare:.0%}"}


def encoding_rates(dataset, settings):
    """The encoder that a first scan takes, and the cells of its rates."""
    command("cache", "clear")
    features = labelaudit.estimate_rate(dataset, settings, progress=(watch := Stopwatch())).features
    bare = 1 / sum(_seconds_an_image(b, features.device) for b in features.spec.backbones)
    return features.spec, beside(bare, watch.rates["Encoding images"])


def _seconds_an_image(backbone, device):
    run = load_runner(backbone, device, labelaudit.Settings().cache_folder)
    count = size(256 if device == "cpu" else 8192, 2)
    pictures = np.zeros((count, backbone.side, backbone.side, 3), np.uint8)
    batch = 32 if device == "cpu" else 512
    return best_of(2, lambda: list(map_batches(run, pictures, batch))) / len(pictures)
