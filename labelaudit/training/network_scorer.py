"""Li and Tarroni's model: a network trained on the user's images from random weights."""

from dataclasses import dataclass, replace

import numpy as np
from torch.optim import Adam

from labelaudit.core.options import Runtime
from labelaudit.core.vectors import chunks
from labelaudit.data.samples import Samples
from labelaudit.features.encoders.runners import choose_device
from labelaudit.features.values import ImageFeatures
from labelaudit.scoring.label_scores import LabelScores, Scorer
from labelaudit.training.loop import Trainer
from labelaudit.training.methods.paper_a import robust_stage
from labelaudit.training.pictures import load_pictures
from labelaudit.training.plan import RECIPES, Plan
from labelaudit.training.robust_loss import softmax_gce
from labelaudit.training.stage import Stage, cosine
from labelaudit.training.suspicion import suspicion

# Its estimator holds for this plan alone.
_AFFORDABLE = Plan(epochs=50, batch=32, adam_rate=3e-3, shift_padding="constant", largest_side=32)


@dataclass(frozen=True)
class NetworkScorer:
    samples: Samples
    features: ImageFeatures
    training: np.ndarray
    # The network has seen every label, so it cannot say itself which of them are disputed.
    out_of_sample: Scorer
    recipe: str | None
    seed: int
    runtime: Runtime

    def __call__(self, labels: np.ndarray, corrected: np.ndarray | None = None) -> LabelScores:
        plans = [_AFFORDABLE]
        if self.recipe:
            plans.insert(0, RECIPES[self.recipe])
            self.runtime.progress.note(
                "The rate comes from a second run, with the affordable network."
            )
        trainers = [self._trainer(plan, labels) for plan in plans]
        if self.recipe:
            trainers[0].announce(np.flatnonzero(self.training), plans[0].scaled(110))
        base = self.out_of_sample(labels)
        runs = [_score(trainer, self.training, base) for trainer in trainers]
        for trainer in trainers:
            trainer.finish()
        return replace(runs[0], rate_loss=runs[-1].loss)

    def _trainer(self, plan: Plan, labels: np.ndarray) -> Trainer:
        plan, runtime = plan.fitted_to(self.features[self.training].thumbnails), self.runtime
        sources, window = self.samples.sources.tolist(), self.features.spec.window
        pictures = load_pictures(sources, plan.side, plan.volumes, window, runtime)
        device, classes = choose_device(runtime.own_device), int(labels.max()) + 1
        return Trainer(
            pictures, labels, classes, plan, device, self.seed, runtime.cache, runtime.progress
        )


def _brief_stage(plan: Plan) -> Stage:
    """The published loss leaves the logits' scale free, which a brief phase 2 cannot mend."""
    epochs = plan.scaled(90)
    return Stage(
        "pre-training",
        epochs,
        Adam,
        cosine(plan.adam_rate, epochs),
        softmax_gce,
    )


def _score(trainer: Trainer, training: np.ndarray, base: LabelScores) -> LabelScores:
    """The losses are those of phase 2, and the suggested classes those of phase 1."""
    rows, others = np.flatnonzero(training), np.flatnonzero(~training)
    brief = trainer.plan.architecture == _AFFORDABLE.architecture
    stage = _brief_stage(trainer.plan) if brief else robust_stage(trainer, "pre-training", rows)
    network = trainer.run(stage, trainer.new_network(), rows)
    others_best = np.empty(len(training), int)
    for part in chunks(np.arange(len(training))):
        logits = trainer.logits(network, part).numpy()
        logits[np.arange(len(part)), trainer.labels[part]] = -np.inf
        others_best[part] = logits.argmax(axis=1)
    loss = suspicion(trainer, network, rows, others)
    # A suggestion is only as sure as the out-of-sample model is of the same class.
    share = base.suggested_share * (others_best == base.suggested)
    p_wrong = np.empty_like(base.p_wrong)  # That model's values, in the network's order.
    p_wrong[np.argsort(loss, kind="stable")] = np.sort(base.p_wrong)
    return replace(base, loss=loss, p_wrong=p_wrong, suggested=others_best, suggested_share=share)
