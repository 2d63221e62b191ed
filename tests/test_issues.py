"""Leaks, outliers, low quality, and the warnings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsers import chromium, idle, press
from PIL import Image, ImageDraw, ImageFilter
from playwright.sync_api import expect
from samples import blobs, read_csv, summary_of, texture, write_dicom, write_embedded

import labelaudit
from labelaudit import Rules, Settings
from labelaudit.data.noise import plant_noise

QUICK = ("--effort", "quick")


def scan_of(seed):
    """Two classes, one with a bright left half."""
    return (0.7 * texture(seed) + (seed % 2) * 70 * (np.arange(64) < 32)).astype(np.uint8)


@pytest.fixture(scope="module")
def flawed(cli, tmp_path_factory):
    """160 sound images, and one with each fault, named after it."""
    folder = tmp_path_factory.mktemp("flawed")
    pictures = [Image.fromarray(scan_of(seed)) for seed in range(180)]
    page = Image.new("L", (64, 64), "white")
    ImageDraw.Draw(page).text((1, 1), "No finding\n" * 5)
    rows = {f"{n}": (pictures[n], n, "train" if n < 130 else "test") for n in range(160)}
    rows |= {
        "flipped": (pictures[0].transpose(Image.Transpose.FLIP_LEFT_RIGHT), 0, "test"),
        "turned": (pictures[1].rotate(90), 1, "test"),
        "tilted": (pictures[2].rotate(10, Image.Resampling.BILINEAR), 2, "test"),
        "cropped": (pictures[3].crop((2, 5, 58, 61)), 3, "test"),
        "patient": (pictures[160], 160, "test"),
        "text": (page, 0, "train"),
        "dark": (pictures[161].point(lambda v: v // 5), 161, "train"),
        "washed": (pictures[162].point(lambda v: 200 + v // 5), 162, "train"),
        "blurred": (pictures[163].filter(ImageFilter.GaussianBlur(2.5)), 163, "train"),
        "large": (pictures[164].resize((150, 150), Image.Resampling.NEAREST), 164, "train"),
    }
    for name, (picture, *_) in rows.items():
        picture.save(folder / f"{name}.png")
    table = pd.DataFrame(
        [(f"{name}.png", "ab"[seed % 2], split, name) for name, (_, seed, split) in rows.items()],
        columns=["path", "label", "split", "patient"],
    )
    table.replace({"patient": {"patient": "4"}}).to_csv(folder / "labels.csv", index=False)
    printed = cli("scan", folder / "labels.csv", "-o", folder / "out", *QUICK).out
    return folder, printed


def test_each_fault_is_listed_under_its_kind(flawed):
    folder, printed = flawed
    issues = read_csv(folder / "out" / "issues.csv").assign(id=lambda t: t["id"].str[:-4])
    found = {kind: own.set_index("id") for kind, own in issues.groupby("kind")}
    assert set(found["leak"].index) == {"flipped", "turned", "tilted", "cropped", "patient"}
    assert (found["leak"]["set"] == "").to_dict()["patient"]
    assert found["outlier"].index[0] == "text"
    assert found["quality"]["detail"].drop("text", errors="ignore").to_dict() == {
        "dark": "dark",
        "washed": "washed out",
        "blurred": "blurred",
        "large": "odd size: large",
    }
    assert printed.startswith("1. 5 of 35 held-out images leak")
    assert summary_of(folder / "out")["issues"]["leak"] == 5
    assert summary_of(folder / "out")["warnings"] == []
    removed = {*read_csv(folder / "labels.csv")["path"]} - {
        *read_csv(folder / "out/cleaned.csv")["path"]
    }
    assert {path[:-4] for path in removed} <= {*issues["id"][issues["kind"] == "suspect"]}


def test_the_gate_counts_them_and_decisions_settle_them(flawed):
    limits = Rules(max_leaks=0, max_outliers=0, max_low_quality=0)

    def counts(**answers):
        said = pd.DataFrame({"id": [f"{n}.png" for n in answers], "decision": [*answers.values()]})
        settings = Settings(effort="quick", decisions=said if answers else None)
        return np.array(
            [c.value for c in labelaudit.gate(flawed[0] / "labels.csv", limits, settings).checks]
        )

    before = counts()
    assert before[0] == 5
    after = counts(**{"0": "drop"}, turned="drop", tilted="keep", text="drop", large="keep")
    assert after[0] == 3  # A keep is of the label, and ends no leak.
    assert (after[1:] < before[1:]).all()


def test_each_kind_has_pictures_and_takes_decisions_in_the_report_and_the_app(flawed, tmp_path):
    settings = Settings(effort="quick", decisions="answers.csv")
    with (
        chromium(tmp_path / "profile") as window,
        labelaudit.review(flawed[0] / "labels.csv", settings, browser=False) as app,
    ):
        page = window.new_page()
        for url in ((flawed[0] / "out" / "report.html").as_uri(), app.url):
            page.goto(url)
            expect(page.locator("#priorities li").first).to_contain_text("held-out images leak")
            for queue in ("leak", "outlier", "quality"):
                idle(page).click(f"#queue-{queue}")
                expect(page.locator("article .kind")).to_have_text(queue.title())
                expect(page.locator("article .comparison canvas").first).to_be_visible()
                press(page, "d")
            expect(page.locator("#queue-answered")).to_have_text("Answered 3")
    assert read_csv("answers.csv")["decision"].tolist() == ["drop"] * 3


def test_a_split_from_another_source_is_a_shift_and_a_random_one_is_none():
    truth, test = np.arange(900) % 3, np.arange(900) >= 700
    vectors, splits = blobs(truth), np.where(test, "test", "train")
    assert not labelaudit.estimate_rate(
        *write_embedded(vectors, label=truth, split=splits)
    ).warnings
    vectors[test & (truth == 2), 10] += 3
    (warning,) = labelaudit.estimate_rate(
        *write_embedded(vectors, label=truth, split=splits)
    ).warnings
    assert (warning.kind, warning.samples) == ("shift", 67)
    assert "split 'test'" in warning.message and "images of '2'" in warning.message


def test_a_few_patients_are_no_shift():
    patients = np.arange(1200) // 20
    vectors = blobs(patients % 2) + 2 * np.random.default_rng(0).normal(size=(60, 24))[patients]
    columns = {
        "label": patients % 2,
        "patient": patients,
        "split": np.where(patients < 30, "train", "test"),
    }
    assert not labelaudit.estimate_rate(*write_embedded(vectors, **columns)).warnings


@pytest.mark.parametrize("match", [0.9, 0.75])
def test_right_labels_that_a_scanner_makes_look_wrong_are_not_removed(match):
    truth = np.arange(1800) % 2
    scanner = truth ^ (np.random.default_rng(0).random(1800) > match)
    arguments = write_embedded(blobs(scanner, 8), label=truth, Scanner=np.array([*"AB"])[scanner])
    result = labelaudit.estimate_rate(*arguments)
    assert [w["kind"] for w in result.summary["warnings"]].count("shortcut") == 1
    assert result.removed == []
    assert result.flags.doubtful.sum() >= 0.95 * (truth != scanner).sum()
    assert result.noise_rate.low < 0.005
    assert labelaudit.gate(arguments[0], Rules(max_rate=0.05), arguments[1]).status == "cannot tell"


@pytest.mark.parametrize("trait", ["size", "format", "colour mode", "DICOM device"])
def test_a_trait_of_the_files_that_predicts_the_label_is_named(cli, trait):
    for row in range(80):
        Path("set", "ab"[row % 2]).mkdir(parents=True, exist_ok=True)
        stem, picture, odd = f"set/{'ab'[row % 2]}/{row}", Image.fromarray(texture(row)), row % 2
        if trait == "DICOM device":
            write_dicom(f"{stem}.dcm", texture(row), Manufacturer=f"Maker {odd}")
            continue
        picture = picture.resize((70, 70)) if odd and trait == "size" else picture
        picture = picture.convert("RGB") if odd and trait == "colour mode" else picture
        picture.save(stem + (".bmp" if odd and trait == "format" else ".png"))
    cli("scan", "set", *QUICK)
    (warning,) = summary_of()["warnings"]
    assert warning["message"].startswith(f"The {trait} predicts the label")


def test_one_bad_site_in_five_is_named_with_its_rate(cli):
    rng, truth = np.random.default_rng(0), np.arange(2000) % 4
    wards, ages = rng.choice([*"ABCDE"], 2000), rng.integers(20, 80, 2000)
    noisy = (plant_noise(truth, rate, "symmetric", rng) for rate in (0.3, 0.03))
    labels = np.where(wards == "C", *noisy)
    write_embedded(blobs(truth), label=labels, Ward=wards, age=ages)
    arguments = ("scan", "table.csv", "--embeddings", "vectors.npy", "--by", "age", "--by")
    assert cli(*arguments, "ward").out.startswith("1. The Ward 'C' stands out")
    rows = summary_of()["by_column"]
    assert [row["value"] for row in rows if row["stands_out"]] == ["C"]
    assert [row["column"] for row in rows] == ["age"] * 4 + ["Ward"] * 5
    for row in rows[4:]:
        rate, wrong = row["noise_rate"], (labels != truth)[wards == row["value"]].mean()
        assert rate["low"] <= wrong <= rate["high"] < wrong + 0.06
    assert "no column 'floor'" in cli(*arguments, "floor", exits=2).err
