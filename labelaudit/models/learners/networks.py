"""Networks trained on the pixels. PyTorch is imported late, since that takes seconds."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.features.encoders import EncoderSpec
from labelaudit.features.runners import choose_device
from labelaudit.features.weights import read_config
from labelaudit.models.learners import Learnt, Task, Weights
from labelaudit.training.plan import OWN_ARCHITECTURES, Plan


def learn_networks(
    task: Task, methods: Sequence[str], plan: Plan, settings: Settings, progress: Progress
) -> list[Learnt]:
    from labelaudit.training.loop import Trainer
    from labelaudit.training.methods import method_named
    from labelaudit.training.pictures import load_pictures

    samples, device = task.evidence.samples, choose_device(settings.device)
    assert task.evidence.sketches is not None
    plan = plan.fitted_to(task.evidence.sketches[samples["vector"].iloc[task.training]])
    if plan.architecture not in OWN_ARCHITECTURES:
        plan = replace(plan, config=read_config(plan.architecture, settings.cache_folder))
    preprocessing = {
        "encoder": asdict(EncoderSpec(volumes=plan.volumes, window=settings.window)),
        "network": {name: getattr(plan, name) for name in ("architecture", "config", "side")},
    }
    pictures = load_pictures(
        samples["source"].tolist(), plan.side, plan.volumes, settings, progress
    )
    results: list[Learnt] = []
    for method in methods:
        trainer = Trainer(
            pictures,
            task.labels,
            task.classes,
            plan,
            device,
            settings.seed,
            settings.cache_folder,
            progress,
            task.validation,
        )
        if settings.recipe and not results:
            trainer.announce(task.training, plan.epochs * len(methods))
        network = method_named(method)(trainer, task.training, task.noise)
        weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        probabilities = trainer.logits(network, task.test).softmax(1).numpy()
        results.append(Learnt(weights, preprocessing, trainer.curve, probabilities, trainer.finish))
    return results


def network_probabilities(
    weights: Weights, plan: Plan, classes: int, pictures: np.ndarray, device: str
) -> np.ndarray:
    import torch

    from labelaudit.training.architectures import build_network
    from labelaudit.training.loop import infer

    network = build_network(plan, classes)
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    rows = np.arange(len(pictures))
    return infer(network.to(device), pictures, rows, device, plan.batch).softmax(1).numpy()
