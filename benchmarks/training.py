"""Measures retraining and the network model, and rewrites the tables of docs/training.md.

python benchmarks/training.py DATA_FOLDER [PART...] [--tiny]
"""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
from documents import fill, run_parts, size
from left_out import ROOT, estimator_without

import labelaudit
from labelaudit import Settings
from labelaudit.core.settings import METHODS
from labelaudit.data.noise import plant_noise
from labelaudit.rate.histogram import LossHistogram

PAGE = ROOT / "docs" / "training.md"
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


def retrained(data, name, rate, seed=0, forget_rate=None, **options):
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
    settings = Settings(estimator=estimator, seed=seed, forget_rate=forget_rate)
    return labelaudit.retrain("set.npz", settings, **options).runs.set_index("method")


def default(data):
    rows, rates, seeds = [], size(RATES, RATES[:1]), range(size(3, 1))
    for name, measure in (("pneumoniamnist", "accuracy"), ("vesselmnist3d", "auc")):
        means = [
            sum(retrained(data, name, rate, seed) for seed in seeds) * 100 / len(seeds)
            for rate in rates
        ]
        lines = {
            f"{method}, {score}": [mean[score][method] for mean in means]
            for score in dict.fromkeys((measure, "accuracy"))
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
        runs = {
            "probe": retrained(data, name, 0.3),
            "compact": retrained(
                data, name, 0.3, methods=["cleaned", "paper-a"], epochs=size(20, 1)
            ),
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
        scores = retrained(data, "pneumoniamnist", rate, methods=names, epochs=size(20, 1))[
            "accuracy"
        ]
        fixed = retrained(
            data, "pneumoniamnist", rate, forget_rate=0.2, methods=["paper-a"], epochs=size(20, 1)
        )
        scores["paper-a, forget rate fixed at 0.2"] = fixed["accuracy"]["paper-a"]
        columns[f"{rate:.0%} noise"] = (100 * scores).map("{:.1f}".format)
        columns[f"Published, {rate:.0%}"] = pd.Series(
            {m: v[number] for m, v in PUBLISHED_METHODS.items()}
        )
    table = pd.DataFrame(columns, scores.index).astype(object).fillna("")
    fill(PAGE, "methods", table.reset_index(names="Method").to_dict("records"))


def flipping(data):
    names = ["no-flipping", "flipping"]
    runs = [
        retrained(data, "nih_cxr", 0.3, seed, methods=names, epochs=size(20, 1))["auc"]
        for seed in range(size(3, 1))
    ]
    rows = [
        {"Method": name, "AUC": f"{auc.mean():.3f} ± {auc.std():.3f}", "Published": published}
        for name, published in zip(names, (0.809, 0.918), strict=True)
        for auc in [pd.Series(run[name] for run in runs)]
    ]
    fill(PAGE, "flipping", rows)


if __name__ == "__main__":
    run_parts(__doc__, default, choice, estimator, methods, flipping)
