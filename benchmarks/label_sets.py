"""The datasets of the accuracy benchmarks, with their labels and the best known truth."""

import io
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
from documents import size
from left_out import ROOT, estimator_without
from PIL import Image

from labelaudit import Settings
from labelaudit.audit import Auditor, prepare
from labelaudit.audit.scorer import make_scorer
from labelaudit.core.progress import SILENT
from labelaudit.data import load_dataset
from labelaudit.rate.verdict import reach_verdict

PAGE = ROOT / "docs" / "accuracy.md"
# A file, and its column of labels that people gave.
_REAL = (
    ("malaria", "human"),
    ("mitosis", "human"),
    ("lidc_binary", "human"),
    ("lidc_3class", "human"),
    ("ferplus", "human"),
    ("fashion_h", "human"),
    ("labelme", "noisy_majority"),
    ("cifar10n", "noisy_aggre"),
    ("cifar10n", "noisy_random1"),
    ("cifar10n", "noisy_worse"),
)


def read_frame(data, name):
    """The training split, with `image`, `label` and any other columns. `data` has a sibling."""
    if (file := data.parent / "real" / f"{name}.parquet").exists():
        frame = pd.read_parquet(file)
        return frame[frame["split"].str.match("(?i)train")] if "split" in frame else frame
    arrays = np.load(data / f"{name}.npz")
    noisy = {key: arrays[key].ravel() for key in arrays if key.startswith("noisy_")}
    images = pd.Series(list(arrays["train_images"]))
    return pd.DataFrame({"image": images, "label": arrays["train_labels"].ravel(), **noisy})


def as_picture(image):
    """Of a cell in the column `image`."""
    if isinstance(image, dict):
        return Image.open(io.BytesIO(image["bytes"]))
    return Image.fromarray(image)


@dataclass(frozen=True)
class LabelSet:
    """Arrays are in the order of the audit's samples. Its estimator has not seen the source."""

    name: str
    prepared: object
    truth: np.ndarray

    @classmethod
    def of(cls, name, frame, column="label", **options):
        settings = Settings(label_column=column, **options)
        kept = [own for own in frame if own in ("image", "group", column)]
        prepared = prepare(load_dataset(frame[kept], settings.layout), settings, SILENT)
        prepared = replace(prepared, estimator=estimator_without(name.split()[0]))
        truth = frame["label"].astype(str).to_numpy(object)[prepared.embedded.samples.rows]
        return cls(name, prepared, truth)

    @property
    def labels(self):
        return self.prepared.embedded.samples.labels

    @property
    def wrong(self):
        return self.labels != self.truth

    @cached_property
    def auditor(self):
        return Auditor(self.prepared, Settings(), SILENT)

    @cached_property
    def scorer(self):
        embedded, everyone = self.prepared.embedded, np.ones(len(self.truth), bool)
        parts = embedded.samples, embedded.features, self.prepared.groups
        return make_scorer(*parts, everyone, Settings(), None)

    def judge(self, labels=None):
        """The scores of these labels or of its own, and the verdict. All share one head."""
        labels = self.labels if labels is None else labels
        scores, everyone = self.scorer(pd.factorize(labels)[0]), np.ones(len(labels), bool)
        samples = replace(self.prepared.embedded.samples, labels=labels)
        rest = self.prepared.groups, scores, self.prepared.estimator, ~everyone
        return scores, reach_verdict(samples, everyone, *rest)

    def subset(self, count, seed):
        kept = np.random.default_rng(seed).permutation(len(self.truth)) < count
        prepared = self.prepared.among(self.prepared.embedded.without(~kept, ""))
        return LabelSet(self.name, prepared, self.truth[kept])


@cache
def real_sets(data):
    return [
        LabelSet.of(
            f"{name} {column.removeprefix('noisy_')}".removesuffix(" human"),
            read_frame(data, name),
            column,
        )
        for name, column in size(_REAL, _REAL[:1])
    ]
