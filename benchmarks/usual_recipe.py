"""The usual way to audit labels: ResNet-18 at 224 pixels, logistic regression, cleanlab.

python benchmarks/usual_recipe.py FOLDER [--encoders NAME...] -o SUSPECTS.csv
python benchmarks/usual_recipe.py MANIFEST.csv EMBEDDINGS.npy -o SUSPECTS.csv
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from peer import probabilities, tuned_strength
from sklearn.preprocessing import normalize

from labelaudit import Settings
from labelaudit.features.encoders.weights import weights_file


def from_images(folder, encoders):
    import timm
    import torch
    from torchvision import datasets, transforms

    def load(name):
        sized = {"img_size": 224} if name.startswith("vit") else {}
        # From the disk, like ours, so that no request to the hub is timed.
        local = {"file": str(weights_file(name, Settings().cache_folder))}
        model = timm.create_model(name, True, num_classes=0, pretrained_cfg_overlay=local, **sized)
        return model.eval().to(memory_format=torch.channels_last)

    models = [*map(load, encoders)]
    statistics = (models[0].pretrained_cfg["mean"], models[0].pretrained_cfg["std"])
    steps = [
        transforms.Resize((224, 224)),
        transforms.ToTensor(),
        transforms.Normalize(*statistics),
    ]
    images = datasets.ImageFolder(folder, transforms.Compose(steps))
    batches = torch.utils.data.DataLoader(images, batch_size=16, num_workers=os.cpu_count())
    with torch.inference_mode():
        pictures = (x.contiguous(memory_format=torch.channels_last) for x, _ in batches)
        features = [torch.hstack([model(x) for model in models]) for x in pictures]
    ids = [Path(path).relative_to(folder).as_posix() for path, _ in images.samples]
    return pd.DataFrame({"id": ids, "label": images.targets}), torch.cat(features).numpy()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--encoders", nargs="+", default=["resnet18.a1_in1k"])
    parser.add_argument("-o", "--output")
    options = parser.parse_args()
    dataset, *embeddings = options.inputs
    table, features = (
        (pd.read_csv(dataset), np.load(*embeddings))
        if embeddings
        else from_images(dataset, options.encoders)
    )
    features, labels = normalize(features), table["label"].to_numpy()
    probs = probabilities(features, labels, tuned_strength(features, labels))
    table[find_label_issues(labels, probs, filter_by="both", n_jobs=1)].to_csv(options.output)
