"""Each paper against plain training, in a set-up small enough for a CPU that still memorises."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
from documents import fill, size
from label_sets import LabelSet, read_frame
from left_out import ROOT
from sklearn.metrics import roc_auc_score

from labelaudit import Settings
from labelaudit.core.progress import SILENT
from labelaudit.data.holdout import draw_groups
from labelaudit.data.noise import plant_noise
from labelaudit.features.encoders.spec import RESNET
from labelaudit.features.encoders.weights import read_config
from labelaudit.training.loop import Trainer
from labelaudit.training.methods import method_named
from labelaudit.training.noise import Noise, forget_rate_for
from labelaudit.training.pictures import load_pictures
from labelaudit.training.plan import RECIPES

PAGE = ROOT / "docs" / "training.md"


class Watched(Trainer):
    """Keeps the last epoch's network, which early stopping would discard."""

    def _validate(self, network):
        self.last = copy.deepcopy(network)
        return super()._validate(network)


class Trial:
    """Noise in the training rows alone, as in both papers."""

    def __init__(self, own, plan, training, validation, rate, seed):
        self.runtime, self.plan, self.seed = Settings().runtime(SILENT), plan, seed
        sources = own.prepared.embedded.samples.sources.tolist()
        self.pictures = load_pictures(sources, plan.side, False, "auto", self.runtime)
        self.truth = np.unique(own.truth, return_inverse=True)[1]
        self.labels, rng = self.truth.copy(), np.random.default_rng(seed)
        self.labels[training] = plant_noise(self.truth[training], rate, "symmetric", rng)
        self.training, self.validation, self.trainers = training, validation, []

    def train(self, method, forget_rate=None):
        data = self.pictures, self.labels, 2, self.plan
        trainer = Watched(*data, "cpu", self.seed, self.runtime.cache, SILENT, self.validation)
        self.trainers.append(trainer)
        nobody = np.zeros(len(self.labels), bool)
        noise = Noise(0, forget_rate, suspect=nobody, reviewed=nobody, droppable=~nobody)
        return method_named(method)(trainer, self.training, noise)

    def scores(self, network, test):
        """In %. `memorised` is the accuracy on the wrong labels, as given."""
        wrong, truth = self.labels != self.truth, self.truth[test]
        logits = self.trainers[-1].logits(network, np.arange(len(wrong))[test]).numpy()
        learnt = self.trainers[-1].evaluate(network, np.flatnonzero(wrong))[0]
        return {
            "accuracy": 100 * (logits.argmax(1) == truth).mean(),
            "auc": 100 * roc_auc_score(truth, logits[:, 1] - logits[:, 0]),
            "memorised": 100 * (learnt == self.labels[wrong]).mean(),
        }

    def finish(self):
        """Not before, since runs that begin alike share their checkpoints."""
        for trainer in self.trainers:
            trainer.finish()


def spread(values):
    return f"{values.mean():.1f} ± {values.std():.1f}"


def gain(differences):
    """In each seed."""
    return ", ".join(map("{:+.1f}".format, differences)) if differences.any() else ""


def paper_b_runs(data, seed):
    own = LabelSet.of("covid_ct", read_frame(data, size("covid_ct", "busi")))
    groups, everyone = own.prepared.groups.cv_groups, np.ones(len(own.truth), bool)
    test = draw_groups(own.truth, groups, everyone, 0.2, seed)
    validation = draw_groups(own.truth, groups, ~test, 1 / 8, seed)
    plan = replace(
        RECIPES["paper-b"],
        architecture=RESNET,
        config=read_config(RESNET, Settings().cache_folder),
        side=size(112, 32),
        epochs=size(200, 1),
    )
    trial = Trial(own, plan, *map(np.flatnonzero, (~test & ~validation, validation)), 0.3, seed)
    runs = {}
    for method in ("no-flipping", "flipping"):
        runs[method, "best"] = trial.scores(trial.train(method), test)
        runs[method, "last"] = trial.scores(trial.trainers[-1].last, test)
    trial.finish()
    return pd.DataFrame(runs).T


def paper_a_runs(data, seed):
    arrays, count = np.load(data / "pneumoniamnist.npz"), size(1000, 60)
    drawn = np.random.default_rng(seed).permutation(len(arrays["train_labels"]))[:count]
    images = [*arrays["train_images"][drawn], *arrays["test_images"]]
    labels = np.r_[arrays["train_labels"].ravel()[drawn], arrays["test_labels"].ravel()]
    own = LabelSet.of("pneumoniamnist", pd.DataFrame({"image": images, "label": labels}))
    test = own.prepared.embedded.samples.rows >= count
    plan = replace(RECIPES["paper-a"], side=16, batch=32, epochs=size(30, 1))
    trial = Trial(own, plan, np.flatnonzero(~test), np.empty(0, int), 0.4, seed)
    noisy = pd.DataFrame({"image": images[:count], "label": ""})
    noisy.loc[own.prepared.embedded.samples.rows[~test], "label"] = trial.labels[~test].astype(str)
    estimate = LabelSet.of("pneumoniamnist", noisy).judge()[1].noise_rate.estimate
    runs = {}
    for name, method, forget_rate in (
        ("`plain`", "plain", None),
        ("`paper-a`, forget rate from the estimate", "paper-a", forget_rate_for(estimate)),
        ("`paper-a`, forget rate fixed at 0.2", "paper-a", 0.2),
        ("`lnl-sr`", "lnl-sr", None),
    ):
        runs[name] = trial.scores(trial.train(method, forget_rate), test)
    trial.finish()
    print(f"Seed {seed}: the estimated rate is {estimate:.3f}.", flush=True)
    return pd.DataFrame(runs).T


def by_seed(runs, data):
    """Seeds down; each run's scores across."""
    return pd.concat({seed: runs(data, seed).stack() for seed in range(size(3, 1))}, axis=1).T


def paper_a(data):
    scores = by_seed(paper_a_runs, data)
    published = dict(zip(scores.columns.unique(0), (57.5, 75.5, "", 65.2), strict=True))
    rows = [
        {
            "Method": name,
            "Wrong labels learnt": spread(scores[name, "memorised"]),
            "Accuracy": spread(scores[name, "accuracy"]),
            "Gain": gain(scores[name, "accuracy"] - scores["`plain`", "accuracy"]),
            "AUC": spread(scores[name, "auc"]),
            "Published accuracy": accuracy,
        }
        for name, accuracy in published.items()
    ]
    fill(PAGE, "paper_a", rows)


def paper_b(data):
    scores = by_seed(paper_b_runs, data)
    published = {("no-flipping", "best"): 80.9, ("flipping", "best"): 91.8}
    rows = [
        {
            "Method": f"`{method}`",
            "Epoch": epoch,
            "Wrong labels learnt": spread(scores[method, epoch, "memorised"]),
            "AUC": spread(scores[method, epoch, "auc"]),
            "Gain": gain(scores[method, epoch, "auc"] - scores["no-flipping", epoch, "auc"]),
            "Published AUC": published.get((method, epoch), ""),
        }
        for epoch in ("best", "last")
        for method in ("no-flipping", "flipping")
    ]
    fill(PAGE, "paper_b", rows)
