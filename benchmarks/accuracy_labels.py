"""Several findings, grades and several annotators, beside cleanlab on the same features."""

import numpy as np
import pandas as pd
from documents import fill, size
from label_sets import PAGE, read_frame
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GroupKFold, cross_val_predict

import labelaudit
from labelaudit import Settings
from labelaudit.data.noise import plant_noise

STRENGTHS = (0.0003, 0.001, 0.003, 0.01)  # The peer's classifier gets the best of these.


def _probabilities(audit, labels, strength):
    """Out of sample, on our features and groups."""
    values = audit.features.vectors[np.arange(len(labels))].astype(np.float32)
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-3)
    model, groups = LogisticRegression(C=strength, max_iter=100, tol=1e-3), audit.groups.cv_groups
    return cross_val_predict(
        model, values, labels, groups=groups, cv=GroupKFold(5), method="predict_proba"
    )


def _peer_findings(audit, given, wrong):
    from cleanlab.multilabel_classification import rank

    lists, results = [np.flatnonzero(row).tolist() for row in given], []
    for strength in size(STRENGTHS, STRENGTHS[:1]):
        probabilities = np.stack([_probabilities(audit, y, strength)[:, 1] for y in given.T], 1)
        cells = rank.get_label_quality_scores_per_class(lists, probabilities)
        images = rank.get_label_quality_scores(lists, probabilities)
        results.append(_precisions(wrong, -cells, -images))
    return np.max(results, axis=0)


def _precisions(wrong, cells, images):
    by_cell = average_precision_score(wrong.ravel(), cells.ravel())
    return by_cell, average_precision_score(wrong.any(axis=1), images)


def findings(data):
    rows = []
    for name in size(("odir_multilabel", "sperm_multilabel"), ["sperm_multilabel"]):
        frame, runs = read_frame(data, name), []
        truth = frame.pop("label").str.get_dummies("|").drop(columns="normal")
        for seed in range(size(3, 1)):
            flips = np.random.default_rng(seed).random(truth.shape) < 0.05
            audit = labelaudit.estimate_rate(frame.join(truth ^ flips))
            order = audit.samples.rows
            ours = np.stack([audit.findings[finding].loss for finding in truth], axis=1)
            wrong, given = flips[order], (truth ^ flips).to_numpy(int)[order]
            own = _precisions(wrong, ours, ours.max(axis=1))
            runs.append([own, _peer_findings(audit, given, wrong)])
        cells, images = (" / ".join(f"{v:.3f}" for v in both) for both in np.mean(runs, axis=0).T)
        rows.append({"Dataset": f"`{name}`", "By cell": cells, "By image": images})
    fill(PAGE, "findings", rows)


def grades(data):
    rows = []
    for name in size(("knee_kl", "retinamnist"), ["retinamnist"]):
        frame, runs = read_frame(data, name), []
        order, truth = np.unique(frame["label"], return_inverse=True)
        graded = Settings(grades=order.tolist())
        for seed in range(size(5, 1)):
            labels = plant_noise(truth, 0.1, "symmetric", np.random.default_rng(seed))
            far, noisy = np.abs(labels - truth) >= 2, frame.assign(label=order[labels])
            audit, plain = (labelaudit.estimate_rate(noisy, own) for own in (graded, Settings()))
            ranks = [average_precision_score(far[a.samples.rows], a.loss) for a in (audit, plain)]
            runs.append([*ranks, far.mean(), audit.noise_rate.estimate, far[audit.removed].mean()])
        lost = len(labelaudit.estimate_rate(frame, graded).removed) / len(frame)
        with_grades, without, wrong, estimate, precision = np.nanmean(runs, axis=0)
        rows.append(
            {
                "Dataset": f"`{name}`",
                "Average precision": f"{with_grades:.2f}",
                "Without `--grades`": f"{without:.2f}",
                "Two grades off": f"{wrong:.1%}",
                "Estimate": f"{estimate:.1%}",
                "Precision of `clean`": f"{precision:.2f}",
                "Reference labels removed": f"{lost:.1%}",
            }
        )
    fill(PAGE, "grades", rows)


def _crowdlab(audit, votes, truth):
    from cleanlab import multiannotator as peer

    majority, errors = peer.get_majority_vote_label(votes, verbose=False), []
    for strength in size(STRENGTHS[:3], STRENGTHS[:1]):
        probabilities = _probabilities(audit, majority, strength)
        found = peer.get_label_quality_multiannotator(
            votes,
            probabilities,
            return_detailed_quality=False,
            return_annotator_stats=False,
            verbose=False,
        )
        errors.append((found["label_quality"]["consensus_label"].to_numpy() != truth).mean())
    return (majority != truth).mean(), min(errors)


def annotators(data):
    table = pd.read_csv(data.parent / "real" / "cifar10n_readers.csv")
    readers, rows = [name for name in table if name.startswith("reader")], []
    settings = Settings(root=data / "cifar10n.npz", annotator_columns=readers)
    classes = pd.Index(table["label"].unique())
    for name, share in (("All", 0), ("Half", 0.5)):
        votes = table[readers].mask(np.random.default_rng(0).random((len(table), 3)) < share)
        audit = labelaudit.estimate_rate(table[["id"]].join(votes), settings)
        order, truth = audit.samples.rows, table["label"].to_numpy()
        numbers = votes.iloc[order].map(classes.get_loc, na_action="ignore").reset_index(drop=True)
        majority, peer = _crowdlab(audit, numbers.astype(float), classes.get_indexer(truth[order]))
        rows.append(
            {
                "Votes": name,
                "Consensus": f"{(audit.samples.labels != truth[order]).mean():.2%}",
                "CROWDLAB": f"{peer:.2%}",
                "Majority": f"{majority:.2%}",
                "Our estimate of it": audit.noise_rate if audit.conclusive else "cannot tell",
            }
        )
    fill(PAGE, "annotators", rows)
