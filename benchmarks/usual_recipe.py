"""The usual way to audit an image folder: ResNet-18 at 224 pixels, logistic regression, cleanlab.

python benchmarks/usual_recipe.py FOLDER SUSPECTS.csv
"""

import os
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from cleanlab.filter import find_label_issues
from peer import probabilities, tuned_strength
from sklearn.preprocessing import normalize
from torchvision import datasets, transforms

if __name__ == "__main__":
    folder, output = sys.argv[1:]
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
    features, labels = normalize(torch.cat(features).numpy()), np.array(images.targets)
    probs = probabilities(features, labels, tuned_strength(features, labels))
    flagged = np.flatnonzero(find_label_issues(labels, probs, filter_by="both", n_jobs=1))
    names = (Path(images.samples[row][0]).relative_to(folder).as_posix() for row in flagged)
    Path(output).write_text("\n".join(["id", *names]))
