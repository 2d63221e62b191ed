"""Outliers, low quality, leaks, and the warnings, planted and in unchanged datasets."""

import contextlib
import io
from pathlib import Path

import numpy as np
import pandas as pd
from documents import fill, size
from label_sets import PAGE, as_picture, read_frame
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from sklearn.metrics import average_precision_score

import labelaudit
from labelaudit.data.noise import plant_noise

MEDICAL = ("busi", "knee_kl", "ham10000", "malaria", "pneumoniamnist")
PEER_KINDS = ("blurry", "dark", "light", "low_information", "odd_size", "odd_aspect_ratio")
MANY = (*MEDICAL, "covid_ct", "mitosis", "blood_cells", "fashion", "cifar10n")


def _frame(data, name):
    frame = read_frame(data, name)[: size(2000, 150)].reset_index(drop=True)
    return frame[[column for column in frame if column in ("image", "label", "group")]]


def _audit(frame):
    cells = [i["bytes"] if isinstance(i, dict) else i for i in frame["image"]]
    settings = labelaudit.Settings(effort=size(None, "quick"))
    return labelaudit.estimate_rate(frame.assign(image=pd.Series(cells)), settings)


def _scores(result, kind):
    """By row, and 0 for a row that is not listed."""
    listed = result.issues[result.issues["kind"] == kind]
    return listed["score"].reindex(range(len(result.dataset.samples)), fill_value=0).to_numpy()


def _foreign(data, name, like, rng):
    """Ten images of other datasets, a page of text and noise, in the size and mode of `like`."""
    sources = size((*MEDICAL[:4], "brain_sources", "cats_dogs"), ["fashion"] * 5)
    others = [other for other in sources if other != name][:5]
    pictures = [as_picture(i) for other in others for i in read_frame(data, other)["image"][:2]]
    page = Image.new("L", (256, 256), "white")
    ImageDraw.Draw(page).text((8, 8), "No acute findings. Follow up in six months.\n" * 17)
    noise = Image.fromarray(rng.integers(0, 256, like.size, np.uint8))
    return [np.asarray(p.convert(like.mode).resize(like.size)) for p in (*pictures, page, noise)]


def outliers(data):
    rows, rng = [], np.random.default_rng(0)
    for name in size(MANY, MEDICAL[:1]):
        frame = _frame(data, name).drop(columns="group", errors="ignore")
        foreign = pd.Series(_foreign(data, name, as_picture(frame["image"][0]), rng))
        added = pd.DataFrame({"image": foreign, "label": frame["label"][:12]})
        scores = _scores(_audit(pd.concat([frame, added], ignore_index=True)), "outlier")
        planted = np.arange(len(scores)) >= len(frame)
        rows.append(
            {
                "Dataset": f"`{name}`",
                "Average precision": f"{average_precision_score(planted, scores):.2f}",
                "Listed, of 12": (scores[planted] > 0).sum(),
                "Outliers when unchanged": f"{(_scores(_audit(frame), 'outlier') > 0).mean():.1%}",
            }
        )
    fill(PAGE, "outliers", rows)


def _spoilt(picture, number):
    """Blur of 1, 2 and 3% of the side, and 15, 25 and 35% of the light, in turn."""
    if (level := number % 6) < 3:
        return picture.filter(
            ImageFilter.GaussianBlur(max(min(picture.size), 80) * (level + 1) / 100)
        )
    return ImageEnhance.Brightness(picture).enhance((level - 1.5) / 10)


def _cleanvision(folder, files):
    from cleanvision import Imagelab

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        lab = Imagelab(data_path=folder, verbose=False)
        lab.find_issues({kind: {} for kind in PEER_KINDS}, n_jobs=1, verbose=False)
    found = lab.issues.rename(lambda path: Path(path).name).loc[files]
    return found[[f"is_{kind}_issue" for kind in PEER_KINDS]].any(axis=1).to_numpy()


def quality(data):
    rows = []
    for name in size((*MEDICAL, "covid_ct", "mitosis", "cifar10n"), MEDICAL[:1]):
        frame, numbers = _frame(data, name), np.arange(size(60, 6))
        files = [f"{row}.png" for row in frame.index]
        Path(name).mkdir()
        for row, image in frame["image"].items():
            picture = as_picture(image)
            (_spoilt(picture, row) if row in numbers else picture).save(Path(name, files[row]))
        changed = [Path(name, files[row]).read_bytes() for row in numbers]
        spoilt = frame.assign(image=pd.Series([*changed, *frame["image"][len(numbers) :]]))
        both = _scores(_audit(spoilt), "quality") > 0, _cleanvision(name, files)
        parts = {
            "Blurred, found": numbers[numbers % 6 < 3],
            "Dark, found": numbers[numbers % 6 >= 3],
            "Others flagged": np.arange(len(numbers), len(frame)),
        }
        cells = {t: " / ".join(f"{f[own].mean():.1%}" for f in both) for t, own in parts.items()}
        rows.append({"Dataset": f"`{name}`"} | cells)
    fill(PAGE, "quality", rows)


def _cropped(picture, share, rng):
    corner = np.multiply(picture.size, rng.uniform(0, 1 - share, 2))
    return picture.resize(picture.size, box=(*corner, *(corner + np.multiply(picture.size, share))))


def leaks(data):
    rows, rng = [], np.random.default_rng(0)
    changes = {
        "Flipped": lambda p: p.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        "Turned 90°": lambda p: p.transpose(Image.Transpose.ROTATE_90),
        "Turned 12°": lambda p: p.rotate(12, Image.Resampling.BILINEAR),
        "Cropped to 90%": lambda p: _cropped(p, 0.9, rng),
        "To 80%": lambda p: _cropped(p, 0.8, rng),
        "To 70%": lambda p: _cropped(p, 0.7, rng),
    }
    for name in size(MANY, MEDICAL[:1]):
        frame = _frame(data, name).drop(columns="group", errors="ignore")
        frame["split"] = np.where(frame.index < 0.8 * len(frame), "train", "test")
        kinds = np.repeat([*changes], 10)
        images = [changes[k](as_picture(i)) for k, i in zip(kinds, frame["image"], strict=False)]
        added = frame[: len(kinds)].assign(image=[*map(np.asarray, images)], split="test")
        found = _scores(_audit(pd.concat([frame, added], ignore_index=True)), "leak")[len(frame) :]
        counts = {kind: int(found[kinds == kind].sum()) for kind in changes}
        rows.append({"Dataset": f"`{name}`"} | counts)
    fill(PAGE, "leaks", rows)


def warnings(data):
    rows, rng = [], np.random.default_rng(0)
    for name in size(MANY, MEDICAL[:1]):
        frame = _frame(data, name)
        frame["split"] = rng.choice(["train", "val", "test"], len(frame), p=[0.7, 0.15, 0.15])
        frame["site"] = rng.choice([*"ABCDE"], len(frame))
        even = _audit(frame).summary
        labels = frame["label"].to_numpy()
        noisy = (plant_noise(labels, rate, "symmetric", rng) for rate in (0.3, 0.03))
        uneven = _audit(frame.assign(label=np.where(frame["site"] == "C", *noisy))).summary
        rates = {row["value"]: row["noise_rate"] for row in uneven["by_column"]}
        rows.append(
            {
                "Dataset": f"`{name}`",
                "False shifts": sum(each["kind"] == "shift" for each in even["warnings"]),
                "Sites named, all alike": _named(even),
                "With 30% at C": _named(uneven),
                "C's rate": "{low:.0%} to {high:.0%}".format(**rates["C"])
                if uneven["conclusive"]
                else "cannot tell",
            }
        )
    fill(PAGE, "warnings", rows)


def _named(summary):
    return ", ".join(row["value"] for row in summary["by_column"] if row["stands_out"]) or "none"
