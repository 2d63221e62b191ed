"""A scan of scikit-learn's digits with planted errors."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, Settings
from labelaudit.data.noise import plant_noise
from labelaudit.jobs.scan import Scan, estimate_rate

RATE = 0.1


@dataclass(frozen=True)
class Demo:
    scan: Scan
    planted: int
    found: int


def demo(settings: Settings = DEFAULTS, *, progress: Progress = SILENT) -> Demo:
    digits = load_digits()
    labels = plant_noise(digits.target, RATE, "symmetric", np.random.default_rng(settings.seed))
    images = (digits.images / digits.images.max() * 255).astype(np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "digits.npz")
        np.savez(archive, train_images=images, train_labels=labels)
        scan = estimate_rate(archive, settings, progress=progress)
    wrong = labels != digits.target
    return Demo(scan, int(wrong.sum()), int(wrong[scan.suspects.index].sum()))
