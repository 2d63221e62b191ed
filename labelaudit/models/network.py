"""Li and Tarroni's model: a network trained on the user's images from random weights."""

from dataclasses import replace

import numpy as np
from torch.optim import Adam

from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.features import Evidence
from labelaudit.features.runners import choose_device
from labelaudit.models.assessment import Opinions, sample_of, within_minority_limits
from labelaudit.models.judgement import Judgement, number_classes
from labelaudit.models.probe import Probe
from labelaudit.training.loop import Trainer
from labelaudit.training.methods.paper_a import robust_stage
from labelaudit.training.noise import forget_rate_for, forgotten
from labelaudit.training.pictures import load_pictures
from labelaudit.training.plan import RECIPES, Plan
from labelaudit.training.robust_loss import softmax_gce
from labelaudit.training.scoring import suspicion
from labelaudit.training.stage import Stage, cosine

# Its estimator holds for this plan alone.
_AFFORDABLE = Plan(epochs=50, batch=32, adam_rate=3e-3, largest_side=32)


class Network:
    def __init__(self, evidence: Evidence, settings: Settings, progress: Progress) -> None:
        assert evidence.sketches is not None
        self._samples, self._device = evidence.samples, choose_device(settings.device)
        self._settings, self._progress = settings, progress
        self._sketches = evidence.sketches[self._samples["vector"][self._samples["training"]]]
        # The network has seen every label, so it cannot say itself which classes it recognises.
        self._witness = Probe(evidence, settings.seed)

    def cut(self, rate: float, rows: int) -> int:
        return forgotten(rows, forget_rate_for(rate))

    def judge(self, labels: np.ndarray) -> Judgement:
        training = self._samples["training"].to_numpy()
        classes, codes = number_classes(labels, training)
        plans = [_AFFORDABLE]
        if self._settings.recipe:
            plans.insert(0, RECIPES[self._settings.recipe])
            self._progress.note("The rate comes from a second run, with the affordable network.")
        trainers = [self._trainer(plan, codes, len(classes)) for plan in plans]
        rows, others = np.flatnonzero(training), np.flatnonzero(~training)
        if self._settings.recipe:
            trainers[0].announce(rows, plans[0].scaled(110))
        runs = [_score(trainer, rows, others) for trainer in trainers]
        for trainer in trainers:
            trainer.finish()
        loss, likeliest, opinions = runs[0]
        doubted = ~training
        doubted[rows] = within_minority_limits(opinions, loss[rows])
        return replace(
            self._witness.judge(labels),
            loss=loss,
            rate_loss=runs[-1][0],
            p_wrong=np.full(len(loss), np.nan),
            overlap=np.zeros(len(loss)),  # Unknown, so the interval rests on the histogram.
            suggested=classes[likeliest],
            doubted=doubted,
        )

    def _trainer(self, plan: Plan, codes: np.ndarray, classes: int) -> Trainer:
        plan, settings = plan.fitted_to(self._sketches), self._settings
        sources = self._samples["source"].tolist()
        pictures = load_pictures(sources, plan.side, plan.volumes, settings, self._progress)
        return Trainer(
            pictures,
            codes,
            classes,
            plan,
            self._device,
            settings.seed,
            settings.cache_folder,
            self._progress,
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


def _score(
    trainer: Trainer, rows: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Opinions]:
    """Phase 2's scores, phase 1's likeliest classes, and its opinions of the training rows."""
    brief = trainer.plan.architecture == _AFFORDABLE.architecture
    stage = _brief_stage(trainer.plan) if brief else robust_stage(trainer, "pre-training")
    network = trainer.run(stage, trainer.new_network(), rows)
    likeliest, given, _ = trainer.judged(network, np.arange(len(trainer.labels)))
    sample = sample_of(len(rows), trainer.classes)
    sampled = trainer.logits(network, rows[sample]).numpy()
    opinions = Opinions(trainer.labels[rows], likeliest[rows], given[rows], sample, sampled)
    return suspicion(trainer, network, rows, others), likeliest, opinions
