"""Images that are dark, washed out, blurred or of an odd size, by their own dataset's standard."""

import numpy as np

from labelaudit.features.thumbnails import Thumbnails
from labelaudit.issues import Issues
from labelaudit.issues.outliers import deviations_above

# A fault is this many deviations from the dataset's median, and at least this factor.
_DEVIATIONS, _FACTOR = 3, 2


def find_low_quality(thumbnails: Thumbnails, distinct: np.ndarray) -> Issues:
    """`distinct` has one place for each set of copies."""
    brightness, contrast, sharpness, width, height = (
        np.log(thumbnails[name].astype(float) + 0.1)
        for name in ("brightness", "contrast", "sharpness", "width", "height")
    )
    # A dark image lacks contrast too, and one without contrast lacks edges: the first names it.
    faults = {
        "dark": -brightness,
        "washed out": -contrast,
        "blurred": -sharpness,
        "odd size: small": -(width + height) / 2,
        "odd size: large": (width + height) / 2,
        "odd size: wide": width - height,
        "odd size: tall": height - width,
    }
    least_spread = np.log(_FACTOR) / _DEVIATIONS
    scores = np.array([deviations_above(v, v[distinct], least_spread) for v in faults.values()])
    worst, first = scores.max(axis=0), (scores > _DEVIATIONS).argmax(axis=0)
    places = np.flatnonzero(worst > _DEVIATIONS)
    places = places[np.argsort(-worst[places], kind="stable")]
    return Issues.of("quality", places, np.array([*faults], object)[first[places]], worst[places])
