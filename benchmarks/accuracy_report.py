"""The tables and the plot of docs/accuracy.md."""

import matplotlib.pyplot as plt
from documents import fill
from peer import FILTERS, RANKINGS

# These images barely show some of their classes. They count only in their own rows and in coverage.
HARD = ("retinamnist", "nih_cxr", "nih_cxr+easy", "breastmnist+easy")


def write_report(runs, docs):
    runs = _with_best_peer(runs)
    runs["covered"] = runs["truth"].between(runs["low"] - 1e-9, runs["high"] + 1e-9)
    for column, source in (("error", "estimate"), ("naive error", "rate disagreement")):
        runs[column] = (runs[source] - runs["truth"]).abs()
    page = docs / "accuracy.md"
    fill(page, "overall", _overall(runs))
    fill(page, "noise", [_row(rows) for _, rows in _by_noise(runs)])
    fill(page, "datasets", [_dataset_row(name, rows) for name, rows in runs.groupby("dataset")])
    _plot(runs, docs / "rates.png")


def _is_planted(runs):
    return runs["noise"].isin(["symmetric", "asymmetric"])


def _with_best_peer(runs):
    """The peer's settings that do best on these very runs."""
    planted = runs[_is_planted(runs) & ~runs["dataset"].isin(HARD)]
    best = max(FILTERS, key=lambda name: planted[f"f1 {name}"].mean())
    errors = {n: (runs[f"rate {n}"] - runs["truth"]).abs() for n in ("joint", *FILTERS)}
    rate = min(errors, key=lambda name: errors[name][planted.index].mean())
    ranking = runs.groupby("dataset")[[f"ap {name}" for name in RANKINGS]].mean().idxmax(axis=1)
    print(f"cleanlab: suspects by {best}, rate by {rate}")
    return runs.assign(
        **{
            "peer f1": runs[f"f1 {best}"],
            "peer flagged": runs[f"rate {best}"],
            "peer rate": runs[f"rate {rate}"],
            "peer error": errors[rate],
            "peer ap": [run[ranking[run["dataset"]]] for _, run in runs.iterrows()],
        }
    )


def _overall(runs):
    usual = runs[~runs["dataset"].isin(HARD)]
    planted, clean = usual[_is_planted(usual)], usual[usual["noise"] == "none"]
    moderate = usual[usual["truth"] <= 0.305]
    judged = usual[usual["conclusive"]]
    mistakes = [1 - planted[column].mean() for column in ("f1", "peer f1", "f1 disagreement")]

    def means(rows, columns, style):
        return [format(rows[column].mean(), style) for column in columns]

    errors = ("error", "peer error", "naive error")
    lines = {
        "Rate error, symmetric and asymmetric noise": means(planted, errors, ".4f"),
        "F1 of the suspects, same runs": [f"{1 - value:.3f}" for value in mistakes],
        "1 - F1, against cleanlab's": [f"{value / mistakes[1]:.2f}x" for value in mistakes],
        "F1, if a class that is not assessed scores nothing": [
            *means(planted, ["strict f1"], ".3f"),
            "",
            "",
        ],
        "Flagged with no noise added": means(
            clean, ("flagged", "peer flagged", "rate disagreement"), ".2%"
        ),
        "Verdicts more than 0.15 off the true rate": [
            f"{(rows[column] > 0.15).sum()} of {len(rows)}"
            for rows, column in zip((judged, usual, usual), errors, strict=True)
        ],
        "The interval holds the true rate, all datasets": [f"{runs['covered'].mean():.1%}", "", ""],
        "Its median width": [f"{(runs['high'] - runs['low']).median():.3f}", "", ""],
        '"Cannot tell", up to 30% noise': [f"{1 - moderate['conclusive'].mean():.1%}", "", ""],
    }
    header = ("Measure", "labelaudit", "cleanlab", "Every disagreement")
    return [dict(zip(header, (name, *cells), strict=True)) for name, cells in lines.items()]


def _by_noise(runs):
    runs = runs[~runs["dataset"].isin(HARD) & (runs["noise"] != "none")]
    names = [
        f"`{run.dataset}` {run.noise.removeprefix('noisy_')}, {run.truth:.1%} (human)"
        if run.noise.startswith("noisy_")
        else f"{run.noise} {run.nominal:.0%}"
        for run in runs.itertuples()
    ]
    return runs.assign(name=names).sort_values(["noise", "truth"]).groupby("name", sort=False)


def _versus(rows, *columns, style=".3f"):
    return " / ".join(format(rows[column].mean(), style) for column in columns)


def _row(rows):
    return {
        "Noise": rows["name"].iloc[0],
        "Rate error": _versus(rows, "error", "peer error", "naive error"),
        "F1": _versus(rows, "f1", "peer f1", "f1 disagreement"),
        "Covered": f"{rows['covered'].mean():.0%}",
    }


def _dataset_row(name, rows):
    planted, clean = rows[_is_planted(rows)], rows[rows["noise"] == "none"]
    return {
        "Dataset": f"`{name}`",
        "Rate error": _versus(planted, "error", "peer error"),
        "F1": _versus(planted, "f1", "peer f1"),
        "Average precision": _versus(rows, "ap", "peer ap"),
        "Flagged, unchanged": _versus(clean, "flagged", "peer flagged", style=".1%")
        + ("" if clean["conclusive"].all() else " (cannot tell)"),
        "Covered": f"{rows['covered'].mean():.0%}",
        "Median width": f"{(rows['high'] - rows['low']).median():.3f}",
        "Cannot tell": f"{1 - rows['conclusive'].mean():.0%}",
    }


def _plot(runs, path):
    figure, axes = plt.subplots(1, 2, figsize=(9, 4.4), sharex=True, sharey=True, layout="tight")
    human = runs["noise"].str.startswith("noisy_")
    for plot, column, title in zip(
        axes, ("estimate", "peer rate"), ("labelaudit", "cleanlab"), strict=True
    ):
        judged = runs["conclusive"] | (title == "cleanlab")
        plot.plot([0, 0.45], [0, 0.45], color="0.7", linewidth=1)
        for rows, style in (
            (runs[judged & ~human], {"s": 10, "alpha": 0.4, "label": "planted noise"}),
            (runs[human], {"s": 40, "marker": "D", "label": "human noise"}),
            (runs[~judged], {"s": 12, "marker": "x", "color": "0.6", "label": "cannot tell"}),
        ):
            plot.scatter(rows["truth"], rows[column], **style)
        plot.set(title=title, xlabel="true rate")
    axes[0].set(ylabel="estimated rate")
    axes[0].legend(loc="lower right")
    figure.savefig(path, dpi=100)
