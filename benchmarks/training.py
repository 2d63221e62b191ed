"""Measures retraining and the network model, and rewrites the tables of docs/training.md.

python benchmarks/training.py DATA_FOLDER [PART...] [--tiny]
"""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
from documents import fill, run_parts, size
from label_sets import _REAL, read_frame, real_sets
from left_out import ROOT, estimator_without
from training_papers import PAGE, paper_a, paper_b

import labelaudit
from labelaudit import Settings
from labelaudit.core.settings import METHODS
from labelaudit.data.noise import plant_noise
from labelaudit.rate.histogram import LossHistogram

RATES = (0, 0.1, 0.2, 0.3, 0.4)
# Paper A's tables 4 and 7.
PUBLISHED = {
    "pneumoniamnist": (84.8, 85.0, 85.2, 83.7, 75.5),
    "vesselmnist3d": (89.7, 90.2, 88.5, 86.0, 83.2),
}
PUBLISHED_METHODS = {
    "plain": (75.3, 57.5),
    "paper-a": (85.2, 75.5),
    "o2u": (79.5, 60.5),
    "mixup": (81.1, 61.9),
    "co-teaching": (81.4, 71.1),
    "cdr": (77.3, 60.3),
    "self-adaptive": (73.8, 57.8),
    "reweighting": (76.9, 60.6),
    "lnl-sr": (85.1, 65.2),
}


def retrained(data, name, rate, seed=0, **options):
    """The scores by method, with an estimator that has not seen the dataset."""
    arrays, rng = dict(np.load(data / f"{name}.npz")), np.random.default_rng(seed)
    if "test_images" not in arrays:
        test = rng.random(len(arrays["train_labels"])) < 0.2
        for part in ("images", "labels"):
            whole = arrays[f"train_{part}"]
            arrays |= {f"train_{part}": whole[~test], f"test_{part}": whole[test]}
    for key in {"train_labels", "val_labels"} & arrays.keys():
        arrays[key] = plant_noise(
            arrays[key].ravel(), rate, "symmetric", np.random.default_rng(seed)
        )
    np.savez("set.npz", **arrays)
    if not (estimator := Path(f"{name}.json")).exists():
        estimator.write_text(estimator_without(name).to_json())
    settings = Settings(estimator=estimator, seed=seed)
    return labelaudit.retrain("set.npz", settings, **options).runs.set_index("method")


def real(data):
    """Five-fold cross-validation: trained on the labels that people gave, tested on the truth."""
    rows, gains = [], []
    for own, (name, column) in zip(real_sets(data), _REAL, strict=False):
        frame = read_frame(data, name).iloc[own.prepared.embedded.samples.rows]
        groups = own.prepared.groups.cv_groups
        folds = np.random.default_rng(1).permutation(groups.max() + 1)[groups] % 5
        runs = []
        for test in (folds == fold for fold in range(size(5, 1))):
            split = frame.filter(["image", "group"]).assign(
                label=np.where(test, frame["label"], frame[column]),
                split=np.where(test, "test", "train"),
            )
            runs.append(labelaudit.retrain(split, overwrite=True).runs["balanced_accuracy"])
        cleaned, plain = 100 * np.transpose(runs)
        gains.append((cleaned - plain).mean())
        error = (cleaned - plain).std() / np.sqrt(max(len(runs) - 1, 1))
        cells = {"Cleaned": f"{cleaned.mean():.1f}", "Plain": f"{plain.mean():.1f}"}
        rows.append(
            {"Labels": f"`{own.name}`", **cells, "Gain": f"{gains[-1]:+z.1f} ± {error:.1f}"}
        )
    mean = {"Labels": "Mean", "Cleaned": "", "Plain": "", "Gain": f"{np.mean(gains):+.2f}"}
    fill(PAGE, "real", [*rows, mean])


def default(data):
    rows, rates, seeds = [], size(RATES, RATES[:1]), range(size(3, 1))
    measures = {"pneumoniamnist": ["accuracy"], "vesselmnist3d": ["balanced_accuracy", "accuracy"]}
    for name in measures:
        means = [
            sum(retrained(data, name, rate, seed) for seed in seeds) * 100 / len(seeds)
            for rate in rates
        ]
        lines = {
            f"{method}, {score.replace('_', ' ')}": [mean[score][method] for mean in means]
            for score in measures[name]
            for method in ("cleaned", "plain")
        }
        for line, values in (
            lines | {"published, accuracy": PUBLISHED[name][: len(rates)]}
        ).items():
            cells = {
                f"{rate:.0%}": f"{value:.1f}" for rate, value in zip(rates, values, strict=True)
            }
            rows.append({"Dataset": f"`{name}`", "Run": line, **cells})
    fill(PAGE, "default", rows)


def choice(data):
    rows = []
    names = ("breastmnist", "nih_cxr", "blood_cells", "cats_dogs", "labelme")
    for name in size(names, names[:1]):
        options = {"probe": {}, "compact": {"methods": ["cleaned", "paper-a", "lnl-sr"]}}
        options["compact"]["epochs"] = size(20, 1)
        seeds = range(size(3, 1))
        runs = {
            kind: sum(retrained(data, name, 0.3, seed, **own) for seed in seeds) / len(seeds)
            for kind, own in options.items()
        }
        scores = pd.concat(runs)["balanced_accuracy"]
        cells = {f"`{kind}`, {method}": f"{100 * v:.1f}" for (kind, method), v in scores.items()}
        rows.append({"Dataset": f"`{name}`", **cells})
    fill(PAGE, "choice", rows)


def estimator(data):
    runs = pd.read_parquet(ROOT / "estimators" / "network.runs.parquet")
    runs = size(runs, runs[runs["dataset"].isin(["pneumoniamnist", "vesselmnist3d"])].copy())
    for name, own in runs.groupby("dataset"):
        unseen = estimator_without(name, "network")
        inputs = own[[field.name for field in fields(LossHistogram)]].to_numpy()
        rates = [unseen.estimate(LossHistogram(*run)) for run in inputs]
        runs.loc[own.index, "error"] = (own["rate"] - rates).abs()
    volumes = runs["dataset"].str.contains("3d")
    rows = [
        {"Data": name, "Runs": len(part), "Error": f"{part['error'].mean():.3f}"}
        for name, part in (("2D", runs[~volumes]), ("3D", runs[volumes]))
    ]
    fill(PAGE, "estimator", rows)


def methods(data):
    names = [name for name in METHODS if name != "no-flipping"]
    columns = {}
    for number, rate in enumerate(size((0.2, 0.4), (0.2,))):
        runs = retrained(data, "pneumoniamnist", rate, methods=names, epochs=size(20, 1))
        scores = runs["accuracy"]
        columns[f"{rate:.0%} noise"] = (100 * scores).map("{:.1f}".format)
        columns[f"Published, {rate:.0%}"] = pd.Series(
            {m: v[number] for m, v in PUBLISHED_METHODS.items()}
        )
    table = pd.DataFrame(columns, scores.index).astype(object).fillna("")
    fill(PAGE, "methods", table.reset_index(names="Method").to_dict("records"))


if __name__ == "__main__":
    run_parts(__doc__, real, default, choice, methods, paper_a, paper_b, estimator)
