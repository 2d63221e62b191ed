from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from samples import read_csv, summary_of, texture

import labelaudit
from labelaudit.similarity import neighbours


def test_near_copies_conflicts_and_leaks_are_reported(cli):
    rows = [(f"{n}.png", "ab"[n % 2], "train", f"p{n}") for n in range(60)]
    for n in range(60):
        Image.fromarray(texture(n)).save(f"{n}.png")
    Image.open("0.png").save("jpeg.jpg", quality=60)
    Image.open("1.png").resize((90, 90)).save("resized.png")
    Image.open("2.png").crop((3, 1, 62, 61)).save("cropped.png")
    rows += [
        ("jpeg.jpg", "a", "test", "p9"),
        ("resized.png", "a", "train", ""),
        ("cropped.png", "a", "train", ""),
        ("3.png", "a", "train", ""),
    ]
    pd.DataFrame(rows, columns=["path", "label", "split", "patient"]).to_csv("m.csv", index=False)
    cli("scan", "m.csv")
    clusters = read_csv("labelaudit-out/duplicates.csv").groupby("cluster")["id"].agg(sorted)
    assert sorted(clusters) == [
        ["0.png", "jpeg.jpg"],
        ["1.png", "resized.png"],
        ["2.png", "cropped.png"],
        ["3.png", "3.png"],
    ]
    counts = {
        "clusters": 4,
        "across_splits": 1,
        "conflicting_labels": 2,
        "patients_across_splits": 1,
    }
    assert summary_of()["duplicates"] == counts


def test_one_shape_in_two_colours_is_no_copy():
    for name, channel in (("red", 0), ("blue", 2)):
        Path(name).mkdir()
        pixels = texture(0)[..., None] * (np.arange(3) == channel)
        Image.fromarray(pixels.astype(np.uint8)).save(f"{name}/0.png")
    assert labelaudit.estimate_rate(".").duplicates.empty


def test_large_sets_are_searched_in_parts(monkeypatch):
    monkeypatch.setattr(neighbours, "_CELL_ROWS", 100)
    images = [texture(n) for n in range(500)]
    images += [np.array(Image.fromarray(image).resize((50, 50))) for image in images[:50]]
    frame = pd.DataFrame({"image": pd.Series(images), "label": np.arange(550) % 2})
    found = labelaudit.estimate_rate(frame, labelaudit.Settings(effort="quick")).duplicates
    sets = found.reset_index().groupby("cluster")["index"].agg(sorted)
    assert sorted(sets) == [[n, 500 + n] for n in range(50)]
