"""labelaudit beside the usual recipe, cleanlab on embeddings, and the bare encoders."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from documents import fill, size
from inputs import (
    at_512_pixels,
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
from throughput import encoding_rates
from timing import HERE, PAGE, call, command, first_scan, python, scan

import labelaudit
from labelaudit.features.cache import WEIGHTS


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


def encoders(data):
    rows = []
    for name, count in (("fashion", 10_000), ("cifar10n", 1_000)):
        images, truth = training_split(data, name)
        write_set(name, images, truth[:count])
        spec, rates = encoding_rates(name, labelaudit.Settings())
        rows.append({"Encoder": spec, **rates})
    fill(PAGE, "encoders", rows)


def thorough(data):
    images, truth = training_split(data, "nih_cxr")
    write_set("set", at_512_pixels(images), noisy(truth[:1000], 0.1))
    effort = size("thorough", "quick")  # Which spares the second encoder's download.
    rates = encoding_rates("set", labelaudit.Settings(effort=effort))[1]
    ours = first_scan("set", "--effort", effort)
    encoders = size(["resnet18.tv_in1k", "vit_small_patch14_dinov2.lvd142m"], ["resnet18.a1_in1k"])
    theirs = python(HERE / "usual_recipe.py", "set", "--encoders", *encoders, "-o", "usual.csv")
    row = {
        **rates,
        "Whole scan, s": f"{ours.seconds:.1f}",
        "Peer, s": f"{theirs.seconds:.1f}",
        "Speed": f"{theirs.seconds / ours.seconds:.1f}x",
    }
    fill(PAGE, "thorough", [row])
