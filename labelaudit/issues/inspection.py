"""What is found of the images without a look at their labels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.features import Embedded
from labelaudit.features.values import ImageFeatures
from labelaudit.issues import Issues
from labelaudit.issues.outliers import find_outliers
from labelaudit.issues.quality import find_low_quality
from labelaudit.issues.shortcuts import image_traits
from labelaudit.similarity import Groups


@dataclass(frozen=True)
class Inspection:
    """Arrays have an entry for each sample."""

    odd_images: Issues  # The outliers, and those of low quality.
    attributes: dict[str, np.ndarray]  # Sites, scanners and the like, by column.
    traits: dict[str, np.ndarray]  # Of the files: size, format and colour mode.

    def among(self, kept: np.ndarray) -> "Inspection":
        return replace(
            self,
            odd_images=self.odd_images.among(kept),
            traits={name: values[kept] for name, values in self.traits.items()},
            attributes={name: values[kept] for name, values in self.attributes.items()},
        )


def inspect(embedded: Embedded, groups: Groups, table: pd.DataFrame) -> Inspection:
    """`table` has the attributes by row."""
    samples = embedded.samples
    attributes = {str(name): table[name].to_numpy(object)[samples.rows] for name in table}
    distinct = np.unique(groups.copy_sets, return_index=True)[1]
    odd, traits = [find_outliers(groups.remoteness, distinct)], {}
    if isinstance(embedded.features, ImageFeatures):
        thumbnails = embedded.features.thumbnails
        odd.append(find_low_quality(thumbnails, distinct))
        traits = image_traits(thumbnails)
        if len(set(traits["DICOM device"])) > 1:
            attributes["DICOM device"] = traits["DICOM device"]
    return Inspection(Issues.join(odd), attributes, traits)
