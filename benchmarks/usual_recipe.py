"""The usual way to audit labels: ResNet-18 at 224 pixels, logistic regression, cleanlab.

python benchmarks/usual_recipe.py FOLDER SUSPECTS.csv
python benchmarks/usual_recipe.py MANIFEST.csv EMBEDDINGS.npy SUSPECTS.csv
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from peer import probabilities, tuned_strength
from sklearn.preprocessing import normalize


def from_images(folder):
    import timm
    import torch
    from torchvision import datasets, transforms

    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    model = model.to(memory_format=torch.channels_last)
    statistics = (model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    steps = [
        transforms.Resize((224, 224)),
        transforms.ToTensor(),
        transforms.Normalize(*statistics),
    ]
    images = datasets.ImageFolder(folder, transforms.Compose(steps))
    batches = torch.utils.data.DataLoader(images, batch_size=16, num_workers=os.cpu_count())
    with torch.inference_mode():
        features = [model(x.contiguous(memory_format=torch.channels_last)) for x, _ in batches]
    ids = [Path(path).relative_to(folder).as_posix() for path, _ in images.samples]
    return pd.DataFrame({"id": ids, "label": images.targets}), torch.cat(features).numpy()


if __name__ == "__main__":
    dataset, *embeddings, output = sys.argv[1:]
    table, features = (
        (pd.read_csv(dataset), np.load(*embeddings)) if embeddings else from_images(dataset)
    )
    features, labels = normalize(features), table["label"].to_numpy()
    probs = probabilities(features, labels, tuned_strength(features, labels))
    table[find_label_issues(labels, probs, filter_by="both", n_jobs=1)].to_csv(output)
