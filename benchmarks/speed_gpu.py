"""Scanning and training on a GPU, beside the bare networks and the same machine's CPU."""

import documents
import pandas as pd
from documents import fill, size
from inputs import at_512_pixels, blends, noisy, training_split, write_set
from throughput import Stopwatch, beside, encoding_rates
from timing import PAGE, best_of, command

import labelaudit
from labelaudit import Settings
from labelaudit.features.encoders.runners import choose_device

_ON_THE_CPU = "With `--device cpu`"


def gpu(data):
    if choose_device("auto") == "cpu" and not documents.tiny:
        print("Skipped: there is no GPU.")
        return
    images, truth = blends(data, size(20_000, 150))
    write_set("blends", images, noisy(truth, 0.1))
    images, truth = training_split(data, "nih_cxr")
    write_set("xrays", at_512_pixels(images), noisy(truth[:1000], 0.1))
    rows, thorough = [], size("thorough", "quick")
    for name, effort in (("blends", "quick"), ("blends", thorough), ("xrays", thorough)):
        rates = encoding_rates(name, Settings(effort=effort))[1]
        rows.append(_row(rates, "scan", name, "--effort", effort))
    rows.append(_row(dict.fromkeys(rates, ""), "retrain", "blends"))
    rows.append(_network(data))
    fill(PAGE, "gpu", rows)


def _row(rates, *line):
    def seconds(device):
        command("cache", "clear")
        return f"{command(*line, '--device', device, '--overwrite').seconds:.1f}"

    times = {"Seconds": seconds(choose_device("auto")), _ON_THE_CPU: seconds("cpu")}
    return {"Command": f"`{' '.join(line)}`", **rates, **times}


def _network(data):
    """Plain training of ResNet-18, beside its steps on one batch that is already on the card."""
    import torch

    from labelaudit.training.architectures import build_network
    from labelaudit.training.plan import RECIPES

    images, truth = training_split(data, "pneumoniamnist")
    frame = pd.DataFrame({"image": list(images), "label": truth, "split": "train"})
    frame.loc[::10, "split"] = "test"
    settings, watch = Settings(recipe="paper-a"), Stopwatch()
    options = {"methods": ["plain"], "epochs": size(30, 1), "output": "network"}
    labelaudit.retrain(frame, settings, progress=watch, **options)
    rate = watch.rates["Training: plain"] * (frame["split"] == "train").sum()

    device, plan, steps = choose_device("auto"), RECIPES["paper-a"], size(200, 1)
    network = build_network(plan, 2).to(device, memory_format=torch.channels_last)
    batch = torch.rand(size(plan.batch, 2), 28, 28, 3, device=device).movedim(-1, 1)
    optimiser = torch.optim.SGD(network.parameters(), 0.01, momentum=0.9)

    def train():
        for _ in range(steps):
            with torch.autocast(device, torch.bfloat16):
                loss = network(batch).logsumexp(1).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        loss.item()  # Waits for the card.

    rates = beside(steps * len(batch) / best_of(2, train), rate)
    return {"Command": "`retrain --recipe paper-a`", **rates, "Seconds": "", _ON_THE_CPU: ""}
