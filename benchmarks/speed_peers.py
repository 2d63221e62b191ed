"""labelaudit beside the usual recipe, cleanlab on embeddings, and the bare encoders."""

import contextlib
import shutil
import time
from pathlib import Path

import documents
import numpy as np
import pandas as pd
from documents import fill, size
from inputs import (
    blends,
    f1,
    features_of,
    noisy,
    training_split,
    write_gaussians,
    write_photograph,
    write_set,
)
from left_out import estimator_without
from PIL import Image
from timing import HERE, PAGE, best_of, call, command, first_scan, python, scan

import labelaudit
from labelaudit.core.parallel import map_batches
from labelaudit.features.cache import WEIGHTS
from labelaudit.features.encoders.runners import load_runner


def _compared(name, peer, wrong, runs):
    """`runs` are functions that each write labelaudit-out/ and return its cost."""
    theirs = python(HERE / "usual_recipe.py", *peer, "-o", "usual.csv")

    def row(run, cost, suspects="labelaudit-out/suspects.csv"):
        score = f1(pd.read_csv(suspects)["id"], wrong)
        speed = f"{theirs.seconds / cost.seconds:.1f}x"
        return {"Data": name, "Run": run, **cost.cells, "Speed": speed, "F1": f"{score:.3f}"}

    return [row("Peer", theirs, "usual.csv"), *(row(run, work()) for run, work in runs.items())]


def recipe(data):
    def against_the_recipe(name, source, images, truth, labels, more=(), **how):
        ids = write_set("set", images, labels, **how)
        Path("unseen.json").write_text(estimator_without(source).to_json())
        runs = {"`scan`": lambda: first_scan("set", "--estimator", "unseen.json"), **dict(more)}
        rows = _compared(name, ["set"], ids[labels != truth], runs)
        shutil.rmtree("set")
        return rows

    def from_python():
        command("cache", "clear")
        return call("scan('set', Settings(estimator='unseen.json'))")

    def first_use():
        (graph,) = labelaudit.Settings().cache_folder.glob(f"{WEIGHTS}/resnet*.64.*.onnx")
        graph.unlink()
        return first_scan("set", "--estimator", "unseen.json")

    more = {
        "`scan`, first use ever": first_use,
        "`labelaudit.scan()`": from_python,
        "`scan` again": lambda: scan("set", "--estimator", "unseen.json"),
    }
    images, truth = training_split(data, "pneumoniamnist")
    rows = against_the_recipe("X-rays", "pneumoniamnist", images, truth, noisy(truth, 0.2), more)
    images, truth = training_split(data, "cifar10n")
    labels = training_split(data, "cifar10n", "noisy_random1")[1]
    rows += against_the_recipe("CIFAR-10N", "cifar10n", images, truth, labels)
    few = (images[:3000], truth[:3000], labels[:3000])
    rows += against_the_recipe(
        "Large JPEG", "cifar10n", *few, suffix=".jpg", write=write_photograph
    )
    fill(PAGE, "recipe", rows)


def embeddings(data):
    def against_cleanlab(name, truth):
        labels = noisy(truth, 0.2)
        pd.DataFrame({"label": labels}).to_csv("set.csv", index_label="id")
        runs = {"`scan`": lambda: scan("set.csv", "--embeddings", "set.npy")}
        return _compared(name, ["set.csv", "set.npy"], np.flatnonzero(labels != truth), runs)

    count = size(50_000, 150)
    images, truth = blends(data, count)
    audit = labelaudit.estimate_rate(pd.DataFrame({"image": list(images), "label": truth}))
    np.save("set.npy", features_of(audit)[:, -512:].astype(np.float32))
    rows = against_cleanlab("ResNet features, 10 classes", truth)
    rows += against_cleanlab("Gaussians, 10 classes", write_gaussians("set", count, size(10, 2)))
    fill(PAGE, "embeddings", rows)


class _Stopwatch(labelaudit.Progress):
    @contextlib.contextmanager
    def task(self, description, total):
        start = time.perf_counter()
        yield lambda count: None
        if description == "Encoding images":
            self.rate = total / (time.perf_counter() - start)


def encoders(data):
    rows = []
    for name, count in (("fashion", 10_000), ("cifar10n", 1_000)):
        images, truth = training_split(data, name)
        write_set(name, images, truth[:count])
        command("cache", "clear")
        features = labelaudit.estimate_rate(name, progress=(watch := _Stopwatch())).features
        bare = 1 / sum(_seconds_an_image(b, features.device) for b in features.spec.backbones)
        rates = {"Bare encoder": f"{bare:,.0f}", "`scan`": f"{watch.rate:,.0f}"}
        rows.append(
            {"Encoder": features.spec, "Device": features.device, **rates}
            | {"Share": f"{watch.rate / bare:.0%}"}
        )
    fill(PAGE, "encoders", rows)


def thorough(data):
    images, truth = training_split(data, "nih_cxr")
    large = (np.asarray(Image.fromarray(image).resize((size(512, 64),) * 2)) for image in images)
    write_set("set", large, noisy(truth[:1000], 0.1))
    settings, watch = labelaudit.Settings(effort="thorough"), _Stopwatch()
    if documents.tiny:  # Which spares the second encoder's download.
        settings = labelaudit.Settings(effort="quick")
    command("cache", "clear")
    features = labelaudit.estimate_rate("set", settings, progress=watch).features
    bare = 1 / sum(_seconds_an_image(b, features.device) for b in features.spec.backbones)
    ours = first_scan("set", "--effort", settings.effort)
    encoders = size(["resnet18.tv_in1k", "vit_small_patch14_dinov2.lvd142m"], ["resnet18.a1_in1k"])
    theirs = python(HERE / "usual_recipe.py", "set", "--encoders", *encoders, "-o", "usual.csv")
    row = {
        "Bare encoders, a second": f"{bare:.0f}",
        "While scanning": f"{watch.rate:.0f} ({watch.rate / bare:.0%})",
        "Whole scan, s": f"{ours.seconds:.1f}",
        "Peer, s": f"{theirs.seconds:.1f}",
        "Speed": f"{theirs.seconds / ours.seconds:.1f}x",
    }
    fill(PAGE, "thorough", [row])


def _seconds_an_image(backbone, device):
    run = load_runner(backbone, device, labelaudit.Settings().cache_folder)
    count = size(256 if device == "cpu" else 8192, 2)
    pictures = np.zeros((count, backbone.side, backbone.side, 3), np.uint8)
    batch = 32 if device == "cpu" else 512
    return best_of(2, lambda: list(map_batches(run, pictures, batch))) / len(pictures)
