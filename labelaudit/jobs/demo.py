"""A scan of scikit-learn's digits with planted errors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, Settings
from labelaudit.data.noise import plant_noise
from labelaudit.jobs.scan import MultiLabelScan, Scan, estimate_rate

RATE = 0.1


@dataclass(frozen=True)
class Demo:
    scan: Scan | MultiLabelScan
    planted: int
    found: int


def demo(settings: Settings = DEFAULTS, *, progress: Progress = SILENT) -> Demo:
    """Plants errors in a tenth of the labels, and counts how many an audit finds.

    Args:
        settings: The shared options.
        progress: Hears what the run finds and how far it is.

    Example:
        >>> result = labelaudit.demo()
        >>> result.found > 0.9 * result.planted
        True
    """
    digits = load_digits()
    labels = plant_noise(digits.target, RATE, "symmetric", np.random.default_rng(settings.seed))
    images = (digits.images / digits.images.max() * 255).astype(np.uint8)
    frame = pd.DataFrame({"image": list(images), "label": labels})
    scan, wrong = estimate_rate(frame, settings, progress=progress), labels != digits.target
    return Demo(scan, int(wrong.sum()), int(wrong[scan.suspects.index].sum()))
