"""cleanlab on a cross-validated logistic regression, as its documentation recommends."""

import warnings

import numpy as np
from cleanlab.count import estimate_joint
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

FILTERS = ("prune_by_noise_rate", "confident_learning", "both")
RANKINGS = ("self_confidence", "normalized_margin")


def tuned_strength(features, labels):
    """Raises C by factors of three until the held-out log-loss turns up."""
    fit, held = next(StratifiedKFold(5, shuffle=True, random_state=1).split(features, labels))
    model = LogisticRegression(max_iter=200)
    best = (np.inf, None)
    for strength in 0.3 * 3.0 ** np.arange(8):
        model.set_params(C=strength).fit(features[fit], labels[fit])
        loss = log_loss(labels[held], model.predict_proba(features[held]), labels=model.classes_)
        if loss > best[0]:
            break
        best = (loss, strength)
    return best[1]


def probabilities(features, labels, strength):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = LogisticRegression(C=strength, max_iter=200)
    with warnings.catch_warnings(action="ignore"):
        return cross_val_predict(model, features, labels, cv=folds, method="predict_proba")


def peer_scores(probs, labels, wrong):
    """Every setting's result, so that the report can give the peer its best."""
    probs = probs.astype(float)
    scores = {"rate joint": 1 - np.trace(estimate_joint(labels, probs))}
    for name in FILTERS:
        flagged = find_label_issues(labels, probs, filter_by=name, n_jobs=1)
        scores |= {f"rate {name}": flagged.mean(), f"f1 {name}": f1_score(wrong, flagged)}
    for name in RANKINGS:
        quality = get_label_quality_scores(labels, probs, method=name)
        scores[f"ap {name}"] = average_precision_score(wrong, -quality)
    return scores


def at_its_best(runs):
    """With the columns `peer ap`, `peer f1` and `peer error`, by the settings that do best."""
    errors = runs.filter(regex="^rate ").sub(runs["truth"], axis=0).abs()
    ap, f1 = runs.filter(regex="^ap "), runs.filter(regex="^f1 ")
    best = {"peer ap": ap[ap.mean().idxmax()], "peer f1": f1[f1.mean().idxmax()]}
    return runs.assign(**best, **{"peer error": errors[errors.mean().idxmin()]})
