"""What a reviewer who knows the truth gains: from a check sample, and from the live queue."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cached_peer import peer_probabilities
from cleanlab.rank import get_label_quality_scores
from documents import fill, size
from label_sets import PAGE, real_sets
from peer import RANKINGS
from scipy.stats import beta

from labelaudit.data.decisions import Decisions, decide
from labelaudit.data.decisions.answers import Answer
from labelaudit.rate.check_sample import Changes, draw_sample, measure

ANSWERS = 100
ROUNDS = 10
QUEUED = ("malaria", "labelme majority", "ferplus", "fashion_h", "cifar10n random1")


def check(data):
    table = pd.DataFrame({f"`{own.name}`": _draws(own).mean() for own in real_sets(data)}).T
    table.loc["**Mean**"] = table.mean()
    rows = [
        {
            "Labels": name,
            "Rate error": f"{row['error']:.3f}",
            "Coverage": f"{row['covered']:.1%}",
            "Width": f"{row['width']:.3f}",
            "Against a simple random sample's": f"{row['width'] / row['simple']:.2f}x",
        }
        for name, row in table.iterrows()
    ]
    fill(PAGE, "check", rows)


def _draws(own):
    audit, wrong, records = own.auditor.audit(Decisions()), own.wrong, []
    for seed in range(size(200, 2)):
        everyone = np.ones(len(wrong), bool)
        draw, places = draw_sample(
            audit.rough_p_wrong, everyone, ANSWERS, len(wrong), Changes(), seed
        )
        answers, changes = dict(enumerate(wrong[places])), Changes(wrong[places].sum())
        rate = measure(draw, answers, changes, np.empty(0)).original_rate
        # Clopper and Pearson's 90% interval.
        hits = np.random.default_rng(seed).permutation(wrong)[: draw.size].sum()
        low, high = beta.ppf(
            [0.05, 0.95], [hits, hits + 1], [draw.size - hits + 1, draw.size - hits]
        )
        records.append(
            {
                "error": abs(rate.estimate - wrong.mean()),
                "covered": rate.low <= round(wrong.mean(), 5) <= rate.high,
                "width": rate.high - rate.low,
                "simple": high - np.nan_to_num(low),
            }
        )
    return pd.DataFrame(records)


def queue(data):
    curves = {own.name: _curves(own) for own in real_sets(data) if own.name in QUEUED}
    missed = pd.DataFrame({f"`{name}`": 1 - own.iloc[-1] for name, own in curves.items()}).T
    missed.loc["**Mean**"] = missed.mean()
    ratios = {f"Against {name}": missed["live queue"] / missed[name] for name in missed.columns[1:]}
    table = missed.map("{:.1%}".format).join(pd.DataFrame(ratios).map("{:.2f}x".format))
    fill(PAGE, "queue", table.reset_index(names="Labels").to_dict("records"))
    figure, plots = plt.subplots(1, len(QUEUED), figsize=(12, 2.8), sharey=True, layout="tight")
    for plot, (name, own) in zip(plots, curves.items(), strict=False):
        own.plot(ax=plot, title=name, legend=plot is plots[0], xlabel="reads", ylim=(0, 1))
    plots[0].set_ylabel("share of the errors found")
    figure.savefig(size(PAGE.with_name("queue.png"), "queue.png"), dpi=90)


def _curves(own):
    """The share of the errors found after each read, with as many reads as there are errors."""
    wrong, samples, dataset = own.wrong, own.prepared.embedded.samples, own.prepared.dataset
    reads, live, hashes = int(wrong.sum()), [], np.full(len(dataset.samples), "", object)
    for part in np.array_split(np.arange(reads), size(ROUNDS, 2)):
        answers = [Answer(samples.ids[place], "relabel", own.truth[place]) for place in live]
        audit = own.auditor.audit(decide(answers, dataset, hashes))
        live += audit.ranking[~audit.reviewed[audit.ranking]][: len(part)].tolist()
    codes = pd.factorize(own.labels)[0]
    probs = peer_probabilities(own, codes).astype(float)
    theirs = [np.argsort(get_label_quality_scores(codes, probs, method=name)) for name in RANKINGS]
    orders = {
        "live queue": live,
        "fixed ranking": own.auditor.audit(Decisions()).ranking,
        "cleanlab": max(theirs, key=lambda order: wrong[order[:reads]].sum()),
    }
    return pd.DataFrame(
        {name: wrong[order[:reads]].cumsum() / reads for name, order in orders.items()}
    )
