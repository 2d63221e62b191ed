"""The default model: frozen features, a leave-one-out head, and a noise layer."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from labelaudit.features import Evidence
from labelaudit.features.vectors import chunks
from labelaudit.models.assessment import (
    Opinions,
    recognised_classes,
    sample_of,
    within_minority_limits,
)
from labelaudit.models.judgement import Judgement, number_classes
from labelaudit.models.probe.given import given_scores
from labelaudit.models.probe.head import Head
from labelaudit.models.probe.noise_model import NoiseModel


class Probe:
    def __init__(self, evidence: Evidence, seed: int) -> None:
        samples = evidence.samples
        self._training = samples["training"].to_numpy()
        self._splits = samples["split"].to_numpy()
        self._units = samples["unit"].to_numpy()
        vectors = samples["vector"].to_numpy()
        self._scorer: Callable[[np.ndarray], Callable[[np.ndarray], np.ndarray]]
        if evidence.encoder == "probabilities":
            self._scorer = partial(given_scores, evidence.features, vectors, self._training)
        else:
            self.head = Head(
                evidence.features, vectors, evidence.blocks, self._units, self._training, seed
            )
            self._scorer = lambda labels: self.head.fit(labels, labels.max() + 1).scores

    def cut(self, rate: float, rows: int) -> int:
        return round(rate * rows)

    def judge(self, labels: np.ndarray) -> Judgement:
        classes, codes = number_classes(labels, self._training)
        scores = self._scorer(codes)
        loss, overlap, suggested = np.zeros(len(codes)), np.zeros(len(codes)), codes.copy()
        doubted = np.zeros(len(codes), bool)

        def score(rows: np.ndarray, known: NoiseModel | None) -> tuple[NoiseModel, Opinions]:
            given, sample = codes[rows], sample_of(len(rows), len(classes))
            sampled = scores(rows[sample])
            model = (known.adapted if known else NoiseModel.fit)(sampled, given[sample])
            whole = len(sample) == len(rows)
            parts = (
                _posterior(model, sampled[part] if whole else scores(rows[part]), given[part])
                for part in chunks(np.arange(len(rows)))
            )
            columns = map(np.concatenate, zip(*parts, strict=True))
            loss[rows], overlap[rows], suggested[rows], likeliest, label_scores = columns
            opinions = Opinions(given, likeliest, label_scores, sample, sampled)
            doubted[rows] = within_minority_limits(opinions, loss[rows])
            return model, opinions

        training = np.flatnonzero(self._training)
        model, opinions = score(training, None)
        recognised = recognised_classes(opinions, self._units[training])
        others = ~self._training
        for split in pd.unique(self._splits[others]):
            score(np.flatnonzero(others & (self._splits == split)), model)
        p_wrong = -np.expm1(-loss)
        return Judgement(
            loss=loss,
            rate_loss=loss,
            p_wrong=p_wrong,
            overlap=overlap,
            suggested=classes[suggested],
            assessed=recognised[codes],
            doubted=doubted & (p_wrong > 0.5),
        )


def _posterior(model: NoiseModel, scores: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The loss, the overlap, the class to suggest, the likeliest class and the label's score."""
    prior, posterior = model.probabilities(scores, labels)
    given = np.arange(len(labels)), labels
    right = posterior[given].astype(np.float64) + 1e-30
    posterior[given] = -1
    suggested = np.where(right < 0.5, posterior.argmax(axis=1), labels)
    # From the odds, which keep their precision where the label is all but certain.
    loss = np.log1p(posterior.clip(0).sum(axis=1) / right)
    return [loss, 1 - prior.max(axis=1), suggested, prior.argmax(axis=1), scores[given]]
