"""What is found of a dataset once, and stays as it is through a review."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.data.samples import training_mask
from labelaudit.features import Embedded
from labelaudit.features.values import ImageFeatures
from labelaudit.issues import DatasetWarning, Issues
from labelaudit.issues.leaks import has_partner
from labelaudit.issues.outliers import find_outliers
from labelaudit.issues.quality import find_low_quality
from labelaudit.issues.shortcuts import find_shortcuts, image_traits
from labelaudit.scoring.label_scores import LabelScores
from labelaudit.similarity import Groups


@dataclass(frozen=True)
class Inspection:
    """Arrays have an entry for each sample."""

    odd_images: Issues  # The outliers, and those of low quality.
    shortcuts: list[DatasetWarning]
    by_shortcut: np.ndarray  # A shortcut would explain the model's doubt.
    attributes: dict[str, np.ndarray]  # Sites, scanners and the like, by column.

    def among(self, kept: np.ndarray) -> "Inspection":
        return replace(
            self,
            odd_images=self.odd_images.among(kept),
            by_shortcut=self.by_shortcut[kept],
            attributes={name: values[kept] for name, values in self.attributes.items()},
        )


def inspect(
    embedded: Embedded, groups: Groups, table: pd.DataFrame, labels: np.ndarray, scores: LabelScores
) -> Inspection:
    """`table` has the attributes by row, and `labels` are class numbers."""
    samples, training = embedded.samples, training_mask(embedded.samples)
    attributes = {str(name): table[name].to_numpy(object)[samples.rows] for name in table}
    distinct = np.unique(groups.copy_sets, return_index=True)[1]
    odd, traits = [find_outliers(groups.remoteness, distinct)], {}
    if isinstance(embedded.features, ImageFeatures):
        thumbnails = embedded.features.thumbnails
        odd.append(find_low_quality(thumbnails, distinct))
        traits = image_traits(thumbnails)
        if len(set(traits["DICOM device"])) > 1:
            attributes["DICOM device"] = traits["DICOM device"]
    pairs = groups.cv_groups[training].astype(np.int64) * (labels.max() + 1) + labels[training]
    independent = np.flatnonzero(training)[~pd.Index(pairs).duplicated()]
    shortcuts = find_shortcuts(samples, labels, scores, independent, traits | attributes)
    return Inspection(Issues.join(odd), *shortcuts, attributes)
