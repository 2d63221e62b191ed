"""Networks trained on the pixels. PyTorch is imported late, since that takes seconds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelaudit.core.options import Runtime
from labelaudit.core.parallel import bound_torch
from labelaudit.data.pixels import Source
from labelaudit.features.encoders.runners import choose_device
from labelaudit.features.encoders.spec import EncoderSpec
from labelaudit.features.encoders.weights import read_config
from labelaudit.features.values import ImageFeatures
from labelaudit.training.models import Task, Trained
from labelaudit.training.models.file import NetworkShape, Preprocessing, Weights
from labelaudit.training.pictures import load_pictures
from labelaudit.training.plan import Plan

_BATCH = 64  # For prediction.


def train_networks(
    task: Task, methods: Sequence[str], plan: Plan, runtime: Runtime, *, announce: bool
) -> list[Trained]:
    """`announce` first says how long it will take."""
    from labelaudit.training.architectures import input_side
    from labelaudit.training.loop import Trainer
    from labelaudit.training.methods import method_named

    assert isinstance(task.features, ImageFeatures)
    device, window = choose_device(runtime.own_device), task.features.spec.window
    plan = plan.fitted_to(task.features[task.training].thumbnails)
    if plan.pretrained:
        plan = replace(plan, config=read_config(plan.architecture, runtime.cache))
        plan = replace(plan, side=input_side(plan))
    shape = NetworkShape(plan.architecture, plan.config, plan.side)
    preprocessing = Preprocessing(EncoderSpec(volumes=plan.volumes, window=window), network=shape)
    sources = task.samples.sources.tolist()
    pictures = load_pictures(sources, plan.side, plan.volumes, window, runtime)
    results: list[Trained] = []
    for method in methods:
        trainer = Trainer(
            pictures,
            task.labels,
            task.classes,
            plan,
            device,
            task.seed,
            runtime.cache,
            runtime.progress,
            task.validation,
        )
        if announce and not results:
            trainer.announce(task.training, plan.epochs * len(methods))
        network = method_named(method)(trainer, task.training, task.noise)
        weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        probabilities = trainer.logits(network, task.test).softmax(1).numpy()
        results.append(
            Trained(weights, preprocessing, trainer.curve, probabilities, trainer.finish)
        )
    return results


def network_probabilities(
    weights: Weights,
    shape: NetworkShape,
    spec: EncoderSpec,
    classes: int,
    sources: Sequence[Source],
    runtime: Runtime,
) -> np.ndarray:
    import torch

    from labelaudit.training.architectures import build_network
    from labelaudit.training.loop import infer

    bound_torch()
    plan, device = Plan(**vars(shape), volumes=spec.volumes), choose_device(runtime.own_device)
    pictures = load_pictures(sources, plan.side, plan.volumes, spec.window, runtime)
    network = build_network(plan, classes)
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    rows = np.arange(len(pictures))
    return infer(network.to(device), pictures, rows, device, _BATCH).softmax(1).numpy()
