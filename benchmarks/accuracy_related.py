"""Datasets whose images vouch for each other, with no group column to say so."""

import numpy as np
import pandas as pd
from documents import fill, size
from label_sets import PAGE, LabelSet, as_picture, read_frame
from PIL import Image

from labelaudit.data.noise import plant_noise

RATE = 0.145


def related(data):
    cases = [_slices(data), _busi(data), *_copies(data)]
    cases += [
        _versions(data, name)
        for name in size(("pneumoniamnist", "fashion", "malaria"), ["fashion"])
    ]
    fill(PAGE, "related", [{"Case": case, "Result": result} for case, result in cases])


def _judged(name, images, truth, labels):
    frame = pd.DataFrame({"image": pd.Series(images), "label": truth, "given": labels})
    own = LabelSet.of(name, frame, "given", effort="quick")
    verdict, order = own.judge()[1], np.argsort(own.prepared.embedded.samples.rows)
    return verdict, verdict.flags.suspect[order] & (verdict.reason is None)


def _slices(data):
    volumes = read_frame(data, size("vesselmnist3d_64", "vesselmnist3d"))["image"]
    middles = [volume[len(volume) // 2 - 5 :][:10] for volume in volumes]
    middles = [middle for middle in middles if middle.any(axis=(1, 2)).all()][:80]
    images, verdicts = [*np.concatenate(middles)], 0
    for seed in range(size(5, 1)):
        tosses = np.random.default_rng(seed).integers(0, 2, len(middles)).repeat(len(middles[0]))
        verdicts += _judged("vesselmnist3d", images, tosses, tosses)[0].reason is None
    return (
        "Ten slices of each of 80 vessels, with a coin toss a volume",
        f"{verdicts} verdicts in {seed + 1} runs",
    )


def _versions(data, name):
    frame, rng = read_frame(data, name)[:1000], np.random.default_rng(0)

    def version(image):
        picture = as_picture(image)
        picture = picture.transpose(Image.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else picture
        corners = np.tile(picture.size, 2) * (
            [0, 0, 1, 1] + rng.uniform(0, 0.1, 4) * [1, 1, -1, -1]
        )
        turned = picture.rotate(rng.uniform(-15, 15), Image.BILINEAR)
        return np.asarray(turned.resize(picture.size, box=tuple(corners)))

    truth, images = frame["label"].to_numpy(), [version(i) for i in frame["image"].repeat(3)]
    labels = plant_noise(truth, RATE, "symmetric", rng)
    verdict = _judged(name, images, truth.repeat(3), labels.repeat(3))[0]
    case = f"Three flipped, rotated and cropped versions of 1,000 of `{name}`, {RATE:.1%} wrong"
    return case, "cannot tell" if verdict.reason else f"estimate {verdict.noise_rate.estimate:.1%}"


def _copies(data):
    frame = read_frame(data, "pneumoniamnist")[:1000]
    truth = frame["label"].to_numpy()
    labels = plant_noise(truth, 0.1, "symmetric", np.random.default_rng(0))

    def with_copies(row, count):
        rows = np.r_[np.arange(len(truth)), np.full(count, row)].astype(int)
        return _judged("pneumoniamnist", [*frame["image"][rows]], truth[rows], labels[rows])

    (verdict, alone), wrong = with_copies(0, 0), labels != truth
    flagged = with_copies(np.argmax(wrong), 29)[1]
    found, accused = (
        flagged[np.argmax(wrong)] + flagged[len(truth) :].sum(),
        flagged[: len(truth)] & ~wrong,
    )
    yield (
        "Thirty copies of a wrongly labelled X-ray, among 1,000 with 10% noise",
        f"{found} flagged; right labels flagged: {accused.sum()}, "
        f"and {(alone & ~wrong).sum()} without the copies",
    )
    many, flagged = with_copies(np.argmin(wrong), size(2000, 30))
    rates = f"{verdict.noise_rate.estimate:.1%} to {many.noise_rate.estimate:.1%}"
    changed = (flagged[: len(truth)] != alone).sum() + flagged[len(truth) :].sum()
    yield "2,000 copies of a rightly labelled one", f"estimate {rates}; {changed} flags change"


def _busi(data):
    frame = read_frame(data, "busi")
    prepared = LabelSet.of("busi", frame.drop(columns="group")).prepared
    sets = prepared.groups.copy_sets, frame["group"].to_numpy()[prepared.embedded.samples.rows]
    found, audited = (np.triu(own[:, None] == own, 1) for own in sets)
    return (
        f"The {audited.sum()} pairs of copies in a published audit of `busi`",
        f"{(found & audited).sum()} reported, and {(found & ~audited).sum()} others",
    )
