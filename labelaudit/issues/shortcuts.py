"""Something other than the image's content that predicts its label: a size, a format, a site.

A model learns that in place of the finding. Each site's rarer class then looks wrong, though right.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.errors import counted
from labelaudit.data.attributes import in_quartiles
from labelaudit.data.samples import Samples
from labelaudit.features.thumbnails import Thumbnails
from labelaudit.issues import DatasetWarning
from labelaudit.scoring import Partition
from labelaudit.scoring.label_scores import LabelScores

# Shares of a class's entropy that a column explains: in the labels, or else in the predictions.
_IN_LABELS, _IN_PREDICTIONS = 0.25, 0.6
_LEAST_NATS = 10  # Over all labels, so that it is no accident.
_LEAST_RATIO = 1.5
_COMMON_SIZE = 0.05
_EXAMPLES = 10


class Shortcuts(NamedTuple):
    warnings: list[DatasetWarning]
    explained: np.ndarray  # The samples for which one speaks against the label, for the suggested.


def image_traits(thumbnails: Thumbnails) -> dict[str, np.ndarray]:
    """By name. Sizes that are not common are put into quartiles."""
    width, height = thumbnails.width.astype(np.int64), thumbnails.height
    codes, keys = pd.factorize(width << 32 | height)
    sizes = np.array([f"{key >> 32} x {key & 0xFFFFFFFF}" for key in keys.tolist()], object)[codes]
    rare = np.bincount(codes)[codes] < _COMMON_SIZE * len(codes)
    if rare.any():
        sizes[rare] = in_quartiles(pd.Series(np.sqrt(width * height)[rare].round())) + " pixels"
    texts = {"format": "format", "colour mode": "mode", "DICOM device": "device"}
    return {"size": sizes} | {n: thumbnails[f].astype(str).astype(object) for n, f in texts.items()}


def find_shortcuts(
    samples: Samples,
    labels: np.ndarray,
    scores: LabelScores,
    partition: Partition,
    columns: dict[str, np.ndarray],
) -> Shortcuts:
    """`labels` are class numbers. A group's training rows with one label count once."""
    training = np.flatnonzero(partition.training)
    pairs = partition.cv_groups[training].astype(np.int64) * (labels.max() + 1) + labels[training]
    counted_rows = training[~pd.Index(pairs).duplicated()]
    found = Shortcuts([], np.zeros(len(labels), bool))
    for column, values in columns.items():
        codes, names = pd.factorize(values)
        if len(names) < 2:
            continue
        given, predicted = np.zeros((2, len(names), labels.max() + 1))
        np.add.at(given, (codes[counted_rows], labels[counted_rows]), 1)
        np.add.at(predicted, (codes[counted_rows], scores.predicted[counted_rows]), 1)
        nats, shares = _information(given)
        is_learnt = _information(predicted)[1] > _IN_PREDICTIONS
        if not (told := (nats > _LEAST_NATS) & ((shares > _IN_LABELS) | is_learnt)).any():
            continue
        likelihood = (given + 0.5) / (given + 0.5).sum(axis=0)  # Of each value, in each class.
        ratios = likelihood[codes, scores.suggested] / likelihood[codes, labels]
        found.explained[(ratios > _LEAST_RATIO) & (told[labels] | told[scores.suggested])] = True
        label = np.argmax(shares * told)
        surplus = given[:, label] - given.sum(axis=1) * given[:, label].sum() / given.sum()
        best = surplus.argmax()
        has_value, has_label = codes == best, labels == label
        found.warnings.append(_warning(samples, column, names[best], has_value, has_label))
    return found


def _information(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a value says of each class against the rest, in nats and as a share of its entropy.

    `counts` are values x classes. Each row is predicted without itself, so rare values say nothing.
    """
    sizes = counts.sum(axis=1, keepdims=True)
    gain = entropy = np.zeros(counts.shape[1])
    for own in (counts, sizes - counts):
        prior = (own.sum(axis=0) / sizes.sum()).clip(1e-9)
        left_out = ((own - 1).clip(0) + 2 * prior) / (sizes + 1)
        gain = gain + (own * np.log(left_out / prior)).sum(axis=0)
        entropy = entropy - own.sum(axis=0) * np.log(prior)
    return gain, gain / entropy.clip(1e-9)


def _warning(
    samples: Samples, column: str, value: str, has_value: np.ndarray, has_label: np.ndarray
) -> DatasetWarning:
    label, both = samples.labels[has_label][0], has_value & has_label
    message = (
        f"The {column} predicts the label: of {counted(has_value.sum(), 'image')} with "
        f"{value!r}, {has_label[has_value].mean():.0%} are {label!r}, against "
        f"{has_label[~has_value].mean():.0%} of the rest."
    )
    examples = {
        f"{label}, with the {column} {value}": samples.rows[both][:_EXAMPLES].tolist(),
        "Other classes, without it": samples.rows[~has_value & ~has_label][:_EXAMPLES].tolist(),
    }
    return DatasetWarning("shortcut", column, message, int(both.sum()), both.mean(), examples)
