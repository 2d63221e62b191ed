"""The data from which commit 7d25cf9 made the files in fixtures/released.

Arrays and not PNG files, whose bytes, and so whose hashes, depend on the compressor.
"""

import nibabel
import numpy as np
import pandas as pd
from samples import noisy_digits


def write_digits(count=450):
    table = noisy_digits(count=count)
    np.savez(
        f"digits{count}.npz",
        train_images=np.stack(table["image"]),
        train_labels=table["label"].to_numpy(str),
    )
    return f"digits{count}.npz"


def write_ct_slices():
    """In Hounsfield units: a body in air, with a lung on one side or none."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[-1:1:48j, -1:1:48j]
    labels = ["lung", "solid"] * 15
    for row, label in enumerate(labels):
        values = np.where(x**2 + y**2 < rng.uniform(0.6, 0.9), 40, -1000)
        if label == "lung":
            values[(x - 0.3) ** 2 + (y - rng.uniform(-0.2, 0.2)) ** 2 < 0.1] = -800
        values[(x + 0.4) ** 2 + (y - rng.uniform(-0.3, 0.3)) ** 2 < 0.01] = 900
        values = (values + rng.normal(0, 30, values.shape)).astype(np.int16)
        nibabel.save(nibabel.Nifti1Image(values[..., None], np.eye(4)), f"{row}.nii")
    table = pd.DataFrame({"path": [f"{row}.nii" for row in range(30)], "label": labels})
    table.to_csv("ct.csv", index=False)
    return "ct.csv"
