"""Plants noise in each dataset of a folder, and scores labelaudit beside cleanlab.

    python benchmarks/accuracy.py DATA_FOLDER

Rewrites the tables and the plot of docs/accuracy.md. The peer's results are cached, so a second
run takes minutes, and an interrupted one goes on.
"""

import argparse
import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_report import write_report
from joblib import Memory, Parallel, delayed
from labelaudit.jobs.trials import pixel_likeness
from labelaudit.models import LOSS_KINDS
from labelaudit.models.probe import Probe
from peer import peer_scores, probabilities, tuned_strength
from PIL import Image
from sklearn.metrics import average_precision_score, f1_score

from labelaudit.audit import reach_verdict
from labelaudit.core.progress import SILENT
from labelaudit.core.settings import DEFAULTS
from labelaudit.data import load_dataset
from labelaudit.data.noise import plant_lookalike_noise, plant_noise
from labelaudit.features import gather_evidence
from labelaudit.rate import fitting
from labelaudit.rate.histogram import BINNINGS

ROOT = Path(__file__).parents[1]
WORK = ROOT / "build" / "benchmarks"
RATES = {
    "symmetric": (0.05, 0.1, 0.2, 0.3, 0.4),
    "asymmetric": (0.1, 0.2, 0.3, 0.4),
    "lookalike": (0.1, 0.2),
}
SEEDS = range(3)
EASY_GARMENTS = (1, 8, 9)  # Trousers, bags and boots.
remember = Memory(WORK, verbose=0).cache


def estimator_without(name, model="probe"):
    """The bundled estimator, refitted without the dataset or any resized version of it."""
    runs = pd.read_parquet(ROOT / "estimators" / f"{model}.runs.parquet")
    others = runs[[not name.startswith(dataset) for dataset in runs["dataset"]]]
    return fitting.fit(others, LOSS_KINDS[model], BINNINGS[model])


def among_easy_classes(path):
    """A copy of a two-class dataset, with three kinds of garment added as further classes."""
    hard, garments = np.load(path), np.load(path.with_name("fashion.npz"))
    images, labels = hard["train_images"], hard["train_labels"].ravel()
    kinds = garments["train_labels"].ravel()
    rows = np.flatnonzero(np.isin(kinds, EASY_GARMENTS))[: len(labels)]
    added = [Image.fromarray(i).resize(images.shape[1:]) for i in garments["train_images"][rows]]
    mixed = WORK / f"{path.stem}+easy.npz"
    np.savez(
        mixed,
        train_images=np.r_[images, np.array(added)],
        train_labels=np.r_[labels, 2 + np.searchsorted(EASY_GARMENTS, kinds[rows])],
    )
    return mixed


def training_evidence(path):
    return gather_evidence(load_dataset(path, DEFAULTS).training_only(), DEFAULTS, SILENT)


def label_sets(path, evidence):
    """(noise, nominal rate, labels); the first has the reference labels."""
    arrays = np.load(path)
    rows = evidence.samples.index
    truth = arrays["train_labels"].ravel().astype(int)[rows]
    yield "none", 0.0, truth
    likeness = pixel_likeness(evidence, truth)
    for kind, rates in RATES.items():
        for rate in rates:
            for seed in SEEDS:
                rng = np.random.default_rng([seed, len(kind), round(100 * rate)])
                if kind == "lookalike":
                    yield kind, rate, plant_lookalike_noise(truth, rate, likeness, rng)
                else:
                    yield kind, rate, plant_noise(truth, rate, kind, rng)
    for name in arrays:
        if name.startswith("noisy_"):
            yield name, np.nan, arrays[name].ravel().astype(int)[rows]


@remember(ignore=["features"])
def cached_strength(features, features_hash, labels):
    return tuned_strength(features, labels)


@remember(ignore=["features"])
def cached_peer(features, features_hash, labels, wrong, strength):
    return peer_scores(probabilities(features, labels, strength), labels, wrong)


def score_dataset(path):
    evidence = training_evidence(path)
    model, estimator = Probe(evidence, seed=0), estimator_without(path.stem)
    features = model.head.kernel.standardised(
        evidence.features[evidence.samples["vector"].to_numpy()]
    )
    features_hash = hashlib.sha256(
        evidence.features[np.arange(evidence.features.shape[0])]
    ).hexdigest()
    sets = list(label_sets(path, evidence))
    records, strengths = [], {}
    for noise, nominal, labels in sets:
        wrong = labels != sets[0][2]
        verdict = reach_verdict(evidence.samples.assign(label=labels), model, estimator)
        ours = verdict.samples.loc[evidence.samples.index]
        # Without a verdict there may be no suspects, so the ranking is cut as usual instead.
        ranked = ours["suspect"]
        if verdict.reason:
            top = ours["loss"].rank(ascending=False, pct=True) <= verdict.noise_rate.estimate
            ranked = top & (ours["p_wrong"] > 0.5)
        if (noise, nominal) not in strengths:
            strengths[noise, nominal] = cached_strength(features, features_hash, labels)
        records.append(
            {"dataset": path.stem, "noise": noise, "nominal": nominal, "truth": wrong.mean()}
            | vars(verdict.noise_rate)
            | {"conclusive": verdict.reason is None, "flagged": ours["suspect"].mean()}
            | {"f1": f1_score(wrong, ranked, zero_division=0)}
            | {"strict f1": f1_score(wrong, ours["suspect"], zero_division=0)}
            | {"ap": average_precision_score(wrong, ours["loss"]) if wrong.any() else np.nan}
            | cached_peer(features, features_hash, labels, wrong, strengths[noise, nominal])
        )
    print(path.stem, flush=True)
    return records


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of MedMNIST-style .npz files")
    paths = sorted(parser.parse_args().data.glob("*.npz"), key=lambda p: -p.stat().st_size)
    paths += [among_easy_classes(p) for p in paths if p.stem in ("nih_cxr", "breastmnist")]
    scored = Parallel(n_jobs=-1)(delayed(score_dataset)(path) for path in paths)
    results = pd.DataFrame([record for records in scored for record in records])
    results.to_csv(WORK / "accuracy.csv", index=False)
    write_report(results, ROOT / "docs")
