"""The default model: frozen features, a leave-one-out head, and a noise layer."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from labelaudit.features import Evidence
from labelaudit.models.assessment import recognised_classes, within_minority_limits
from labelaudit.models.judgement import Judgement, number_classes
from labelaudit.models.probe.given import given_scores
from labelaudit.models.probe.head import Head
from labelaudit.models.probe.noise_layer import NoiseLayer, adapt_noise_layer, fit_noise_layer

_CHUNK_CELLS = 2**22


class Probe:
    def __init__(self, evidence: Evidence, seed: int) -> None:
        samples = evidence.samples
        self._training = samples["training"].to_numpy()
        self._splits = samples["split"].to_numpy()
        self._units = samples["unit"].to_numpy()
        vectors = samples["vector"].to_numpy()
        self._scores: Callable[[np.ndarray], np.ndarray]
        if evidence.encoder == "probabilities":
            self._scores = partial(
                given_scores, evidence.features[vectors], training=self._training
            )
        else:
            self.head = Head(
                evidence.features, vectors, evidence.blocks, self._units, self._training, seed
            )
            self._scores = lambda labels: self.head.fit(labels, labels.max() + 1).scores

    def cut(self, rate: float, rows: int) -> int:
        return round(rate * rows)

    def judge(self, labels: np.ndarray) -> Judgement:
        classes, codes = number_classes(labels, self._training)
        scores = self._scores(codes)
        loss, overlap, suggested = np.zeros(len(codes)), np.zeros(len(codes)), codes.copy()
        doubted = np.zeros(len(codes), bool)

        def score(rows: np.ndarray, layer: NoiseLayer | None) -> tuple[NoiseLayer, np.ndarray]:
            own, given = scores if len(rows) == len(scores) else scores[rows], codes[rows]
            layer = adapt_noise_layer(layer, own, given) if layer else fit_noise_layer(own, given)
            loss[rows], overlap[rows], suggested[rows], likeliest = _posterior(layer, own, given)
            doubted[rows] = within_minority_limits(own, likeliest, given, loss[rows])
            return layer, likeliest

        training = np.flatnonzero(self._training)
        layer, likeliest = score(training, None)
        own = scores if len(training) == len(scores) else scores[training]
        recognised = recognised_classes(own, likeliest, codes[training], self._units[training])
        others = ~self._training
        for split in pd.unique(self._splits[others]):
            score(np.flatnonzero(others & (self._splits == split)), layer)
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


def _posterior(layer: NoiseLayer, scores: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The loss, the overlap, the class to suggest, and the class that the image alone points to."""
    parts = []
    step = _CHUNK_CELLS // scores.shape[1]
    for start in range(0, len(labels), step):
        given = labels[start : start + step]
        prior, posterior = layer.probabilities(scores[start : start + step], given)
        rows = np.arange(len(given))
        right = posterior[rows, given].astype(np.float64) + 1e-30
        posterior[rows, given] = -1
        suggested = np.where(right < 0.5, posterior.argmax(axis=1), given)
        # From the odds, which keep their precision where the label is all but certain.
        loss = np.log1p(posterior.clip(0).sum(axis=1) / right)
        parts.append((loss, 1 - prior.max(axis=1), suggested, prior.argmax(axis=1)))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]
