"""Times whole processes, with their peak memory, and rewrites the tables of docs/speed.md.

    python benchmarks/speed.py DATA_FOLDER [PART...] [--tiny]

Run it on an idle Linux machine with 30 GB of free disk space. All parts take about 75 minutes.
"""

import os
import shutil

import documents
import numpy as np
import speed_commands
import speed_formats
import speed_gpu
import speed_labels
import speed_peers
import speed_scale
from inputs import training_split
from timing import scan

import labelaudit
from labelaudit.features.cache import WEIGHTS


def warm_up(data):
    """Downloads the weights, and builds each int8 encoder, in a cache of the benchmark's own."""
    weights = labelaudit.Settings().cache_folder.absolute() / WEIGHTS
    if documents.tiny and weights.is_dir():  # Links, so that deleting one spares the user's file.
        shutil.copytree(weights, f"cache/{WEIGHTS}", copy_function=os.symlink)
    os.environ["LABELAUDIT_CACHE_DIR"] = os.path.abspath("cache")
    labelaudit.cache_fetch(labelaudit.Settings(encoder="resnet18.a1_in1k"))  # The peer's.
    for name in ("cifar10n", "nih_cxr"):
        images, labels = training_split(data, name)
        np.savez("set.npz", train_images=images[:100], train_labels=labels[:100])
        scan("set.npz")


if __name__ == "__main__":
    documents.run_parts(
        __doc__,
        speed_peers.recipe,
        speed_peers.embeddings,
        speed_peers.encoders,
        speed_peers.thorough,
        speed_gpu.gpu,
        speed_commands.commands,
        speed_labels.detectors,
        speed_labels.findings,
        speed_labels.classes,
        speed_commands.start,
        speed_commands.changes,
        speed_commands.interruptions,
        speed_scale.many,
        speed_scale.million,
        speed_scale.large,
        speed_formats.formats,
        speed_formats.readers,
        first=warm_up,
    )
