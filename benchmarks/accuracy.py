"""Scores labelaudit on real and on planted errors, and rewrites the tables of docs/accuracy.md.

    python benchmarks/accuracy.py DATA_FOLDER [PART...]

The folder `real` lies beside DATA_FOLDER. Features and the peer's probabilities are cached, so an
interrupted run goes on.
"""

import accuracy_issues
import accuracy_labels
import accuracy_related
import accuracy_review
import numpy as np
import pandas as pd
from cached_peer import peer_probabilities
from documents import fill, run_parts, size
from label_sets import PAGE, LabelSet, read_frame, real_sets
from peer import at_its_best, peer_scores
from sklearn.metrics import average_precision_score, f1_score

from labelaudit.data.noise import plant_noise

PLANTED = (
    "blood_cells", "brain_mri", "breastmnist", "cats_dogs", "cifar10n", "cifar75", "fashion",
    "labelme", "mnist", "pneumoniamnist", "traffic_signs", "vesselmnist3d",
)  # fmt: skip
NOISE = [("symmetric", rate) for rate in (0.05, 0.1, 0.2, 0.3, 0.4)]
NOISE += [("asymmetric", rate) for rate in (0.1, 0.2, 0.3, 0.4)]
WITH_PEER = ("symmetric", 0.2)  # On all of them, the peer would take an hour.
DETAILED = ("busi", "covid_ct", "ham10000", "knee_kl")


def measure(own, labels=None, *, peer=False):
    labels = own.labels if labels is None else labels
    (scores, verdict), wrong = own.judge(labels), labels != own.truth
    flags, rate, codes = verdict.flags, verdict.noise_rate, pd.factorize(labels)[0]
    values = own.scorer.head.fit(codes, codes.max() + 1).predict(np.arange(len(codes)))
    given = np.eye(codes.max() + 1, dtype=bool)[codes]
    margin = np.where(given, -np.inf, values).max(axis=1) - values[given]
    return {
        "name": own.name,
        "truth": wrong.mean(),
        "verdict": verdict.reason is None,
        **vars(rate),
        "error": abs(rate.estimate - wrong.mean()),
        "mean error": abs(scores.p_wrong.mean() - wrong.mean()),
        "covered": rate.low <= wrong.mean() <= rate.high and rate.high - rate.low < 1,
        "ap": average_precision_score(wrong, scores.loss),
        "f1": f1_score(wrong, flags.suspect),
        "precision": wrong[flags.suspect].mean() if flags.suspect.any() else np.nan,
        "listed": (flags.suspect | flags.doubtful)[wrong].mean(),
        "margin ap": average_precision_score(wrong, margin),
        "margin f1": f1_score(wrong, margin > 0),
        "margin error": abs((margin > 0).mean() - wrong.mean()),
    } | (peer_scores(peer_probabilities(own, codes), codes, wrong) if peer else {})


def versus(runs, measure):
    return " / ".join(f"{runs[who + measure].mean():.3f}" for who in ("", "peer ", "margin "))


def compared(name, runs):
    cells = {"Average precision": "ap", "F1": "f1", "Rate error": "error"}
    return {"Labels": name} | {title: versus(runs, own) for title, own in cells.items()}


def real(data):
    runs = at_its_best(pd.DataFrame(measure(own, peer=True) for own in real_sets(data)))
    each = [compared(f"`{name}`", own) for name, own in runs.groupby("name", sort=False)]
    fill(PAGE, "real", [compared("**Mean**", runs), *each])
    rows = [
        {
            "Labels": f"`{run.name}`",
            "Wrong": f"{run.truth:.1%}",
            "Estimate": f"{run.estimate:.1%}" if run.verdict else "cannot tell",
            "Interval": f"{run.low:.1%} to {run.high:.1%}" * run.verdict,
            "Precision of `clean`": f"{run.precision:.2f}" * run.verdict,
            "Errors listed": f"{run.listed:.0%}",
        }
        for run in runs.itertuples()
    ]
    mean = dict.fromkeys(rows[0], "") | {"Errors listed": f"{runs['listed'].mean():.0%}"}
    fill(PAGE, "verdicts", [*rows, mean | {"Labels": "**Mean**"}])


def subsets(data):
    sets = real_sets(data)
    halves = [own.subset(len(own.truth) // 2, seed) for own in sets for seed in range(size(5, 1))]
    cells = [sets[0].subset(size(1000, 60), seed) for seed in range(size(20, 1))]
    rows = []
    for name, parts in (("Halves of the real sets", halves), ("1,000 `malaria` cells", cells)):
        runs = pd.DataFrame(map(measure, parts))
        judged = runs[runs["verdict"]]
        rows.append(
            {
                "Random subsets": name,
                "Runs": len(runs),
                "Verdicts": len(judged),
                "Whose interval holds the truth": judged["covered"].sum(),
                "Mean error": f"{judged['error'].mean():.3f}",
                "Without the regression": f"{judged['mean error'].mean():.3f}",
                "Worst error": f"{judged['error'].max():.3f}",
            }
        )
    fill(PAGE, "subsets", rows)


def planted(data):
    records = []
    for name in size(PLANTED, ["fashion"]):
        own = LabelSet.of(name, read_frame(data, name))
        for kind, rate in size(NOISE, [WITH_PEER]):
            rng = np.random.default_rng([len(kind), round(100 * rate)])
            labels, peer = plant_noise(own.truth, rate, kind, rng), (kind, rate) == WITH_PEER
            records.append(measure(own, labels, peer=peer) | {"with peer": peer})
    runs = pd.DataFrame(records)
    shared = at_its_best(runs[runs["with peer"]])
    parts = [("**Mean**", runs), *((f"`{name}`", own) for name, own in runs.groupby("name"))]
    rows = [
        {
            "Dataset": name,
            "Rate error": f"{own['error'].mean():.3f}",
            "Without the regression": f"{own['mean error'].mean():.3f}",
            "F1": f"{own['f1'].mean():.3f}",
            "Verdicts": f"{own['verdict'].sum()} of {len(own)}",
            "Covered": own["covered"][own["verdict"]].sum(),
            "Rate error at 20%": versus(shared[shared.index.isin(own.index)], "error"),
            "F1 at 20%": versus(shared[shared.index.isin(own.index)], "f1"),
        }
        for name, own in parts
    ]
    fill(PAGE, "planted", rows)


def effort(data):
    table = pd.DataFrame()
    for name in size(DETAILED, DETAILED[:1]):
        for level in size(("quick", "thorough"), ["quick"]):
            own = LabelSet.of(name, read_frame(data, name), effort=level)
            draws = (np.random.default_rng(seed) for seed in range(size(10, 1)))
            noisy = (plant_noise(own.truth, 0.1, "symmetric", rng) for rng in draws)
            table.loc[f"`{level}`", f"`{name}`"] = np.mean([measure(own, y)["ap"] for y in noisy])
    table = table.assign(Mean=table.mean(axis=1)).map("{:.3f}".format)
    fill(PAGE, "effort", table.reset_index(names="`--effort`").to_dict("records"))


def reference(data):
    names = [*PLANTED, *DETAILED, "nih_cxr", "retinamnist", "brain_sources", "malaria", "mitosis"]
    names += ["lidc_binary", "lidc_3class", "ferplus", "fashion_h", "retinamnist 0"]
    removed, silent = {}, []
    for name in size(sorted(names), ["fashion"]):
        frame = read_frame(data, name.split()[0])
        frame["label"] = frame["label"] == 0 if name.endswith(" 0") else frame["label"]
        verdict = LabelSet.of(name, frame).judge()[1]
        if verdict.reason:
            silent.append(f"`{name}`")
        else:
            removed[f"`{name}`"] = verdict.flags.suspect.mean(), verdict.noise_rate.high
    rows = [
        {"Dataset": name, "Removed": f"{share:.1%}", "Upper end": f"{high:.1%}"}
        for name, (share, high) in removed.items()
    ]
    last = {"Dataset": ", ".join(silent), "Removed": "cannot tell", "Upper end": ""}
    fill(PAGE, "reference", [*rows, last])


if __name__ == "__main__":
    run_parts(
        __doc__,
        real,
        subsets,
        planted,
        effort,
        reference,
        accuracy_related.related,
        accuracy_issues.outliers,
        accuracy_issues.quality,
        accuracy_issues.leaks,
        accuracy_issues.warnings,
        accuracy_labels.findings,
        accuracy_labels.grades,
        accuracy_labels.annotators,
        accuracy_review.check,
        accuracy_review.queue,
    )
