"""From out-of-sample scores to P(true class | image, given label).

Labels cannot say how many of the disagreements near a class boundary are errors. So the model
averages two explanations, both of them layers of `likelihood.py`:

- random errors: the noise ignores the image, and the rest is overlap between the classes;
- look-alike errors: the classes are sharper than the labels make them seem, and annotators err
  towards the class that the image resembles.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from labelaudit.core.parallel import product
from labelaudit.scoring.likelihood import (
    Layer,
    Likelihood,
    maximum_a_posteriori,
    noise_objective,
    untilted_layer,
    untilted_objective,
)
from labelaudit.scoring.transitions import destination_count

# The look-alike layer's slope, as a multiple of the one that the labels show.
SHARPENING = 2.0
# Its log-odds before the labels are seen. Both layers are too simple for a large dataset's
# likelihood ratio to be believed, so that counts as if it came from this many hard images.
LOOKALIKE_LOG_ODDS = 3.0
EFFECTIVE_IMAGES = 20
# Prior standard deviations of a class's offsets from the shared log slope and noise logit, and of
# the logits that say which labels its errors carry.
SLOPE_SD, RATE_SD, DESTINATION_SD = 0.3, 0.6, 0.7
# The logit at which a fit's noise rate starts. From a low one, heavy noise would pass as overlap.
STARTING_RATE = -1.0
ANCHOR_SHARE = 0.4


@dataclass(frozen=True)
class NoiseModel:
    """Scores are rows x classes, `values` their standardised form, and labels column numbers."""

    centre: np.ndarray
    projection: np.ndarray
    random: Layer
    lookalike: Layer
    lookalike_weight: float
    plain_rates: np.ndarray  # For each label, the share of errors that overlap cannot explain.

    def standardised(self, scores: np.ndarray) -> np.ndarray:
        return _projected(self.projection, scores - self.centre)

    def logits(self, values: np.ndarray) -> np.ndarray:
        """Of the true class given the image alone, as rows x classes."""
        return self.lookalike.logits(values).T

    def posterior(self, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """P(true class | image, given label), as rows x classes."""
        random, lookalike = (
            Likelihood(layer, values, labels).posterior(layer.noise)[0]
            for layer in (self.random, self.lookalike)
        )
        return ((1 - self.lookalike_weight) * random + self.lookalike_weight * lookalike).T


def fit_noise_model(
    scores: np.ndarray, labels: np.ndarray, training: NoiseModel | None = None
) -> NoiseModel:
    """A held-out split passes the `training` rows' model, which knows what the scores mean."""
    rows, classes = scores.shape
    counts = np.bincount(labels, minlength=classes)
    centre, projection = (
        (training.centre, training.projection) if training else _projection(scores, labels)
    )
    values = _projected(projection, scores - centre)

    # The shared log slope, slope offsets, thresholds, shared rate, rate offsets, destinations.
    sizes = [1, classes, classes, 1, classes, destination_count(classes)]
    slope = training.lookalike.slopes[0] / SHARPENING if training else _likely_slope(values)
    mean = np.repeat([np.log(slope), 0, 0, -2.5, 0, 0], sizes)
    sd = np.repeat([0.2 if training else 1, SLOPE_SD, 1, 2.5, RATE_SD, DESTINATION_SD], sizes)
    curvature = rows * np.repeat(
        np.array([0.03, 0.2, 0.4, 0.05, 0.05, 0.1]) / np.maximum(sizes, 1), sizes
    )
    offsets, noise = slice(1, 1 + classes), slice(1 + 2 * classes, None)

    # With one slope for all classes. The thresholds start from the label frequencies.
    objective, start, one_slope_sd = untilted_objective(values, labels), mean.copy(), sd.copy()
    start[offsets.stop : noise.start] = -np.log((counts + 1) / (counts + 1).mean()) / 6
    start[noise.start], one_slope_sd[offsets] = STARTING_RATE, 1e-4
    one_slope = maximum_a_posteriori(objective, start, mean, one_slope_sd, curvature)
    plain = untilted_layer(one_slope, classes)
    # A slope for each class lets a hard pair among easy classes pass as overlap.
    class_slopes = maximum_a_posteriori(objective, one_slope, mean, sd, curvature)

    tilt = plain.slopes[0] * (0.25 + 1 / classes)  # The more rivals, the less each one pulls.
    sharp = Layer(SHARPENING * plain.slopes, SHARPENING * plain.biases, plain.noise, tilt)
    tilted = noise_objective(Likelihood(sharp, values, labels))
    start = np.r_[max(plain.noise[0], STARTING_RATE), plain.noise[1:]]
    fitted = maximum_a_posteriori(tilted, start, mean[noise], sd[noise], curvature[noise])

    likelihood = Likelihood(plain, values, labels)
    hard_images = 1 + (1 - likelihood.prior.max(axis=0)).sum()
    evidence = (tilted(fitted)[0] - objective(class_slopes)[0]) / hard_images
    p_wrong = 1 - likelihood.posterior(plain.noise)[0][labels, np.arange(rows)]
    return NoiseModel(
        centre,
        projection,
        random=untilted_layer(class_slopes, classes),
        lookalike=replace(sharp, noise=fitted),
        lookalike_weight=float(expit(LOOKALIKE_LOG_ODDS + EFFECTIVE_IMAGES * evidence)),
        plain_rates=np.bincount(labels, p_wrong, classes) / np.maximum(counts, 1),
    )


def _likely_slope(values: np.ndarray) -> float:
    """In tight clusters, labels cannot tell errors from overlap, but the gap rules overlap out.

    Gaussian clusters would have the slope mean / variance. Real scores have far heavier tails.
    """
    best = values.max(axis=0)
    return float(np.clip(best.mean() / (5 * best.var() + 1e-9), 3, 20))


def _projection(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A centre and a matrix that standardise the scores.

    Under asymmetric noise a class also scores high on the label that its errors carry. So the
    scores are matched against the labels on each class's most typical images, its anchors.
    """
    classes, identity = scores.shape[1], np.eye(scores.shape[1])
    sizes = np.maximum(ANCHOR_SHARE * np.bincount(labels, minlength=classes), 1).astype(int)
    anchors = (np.argpartition(-scores[:, c], sizes[c] - 1)[: sizes[c]] for c in range(classes))
    counts = np.array([np.bincount(labels[rows], minlength=classes) for rows in anchors])
    rate = min(1 - np.trace(counts) / counts.sum(), 0.45)
    errors = (counts + 3 / classes) * (1 - identity)  # Smoothed by three pseudo-counts a class.
    patterns = (1 - rate) * identity + rate * errors / errors.sum(axis=1, keepdims=True)
    centre, patterns = scores.mean(axis=0), (patterns - patterns.mean(axis=0)).astype(np.float32)
    return centre, patterns / np.float32(_projected(patterns, scores - centre).std() + 1e-12)


def _projected(projection: np.ndarray, centred: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(product(projection, centred.T.astype(np.float32, copy=False)))
