import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import blobs, read_csv, summary_of, texture

import labelaudit
from labelaudit import Settings
from labelaudit.data.noise import plant_noise

DECIDED = ("--decisions", "decisions.csv")


@pytest.fixture
def worst(manifest):
    """A full decision to keep the worst suspect, as the page exports it."""
    result = labelaudit.estimate_rate(manifest)
    row = dict(result.scores.iloc[0], hash=result.features.hashes[result.ranking[0]])
    cells = {"id": row["id"], "decision": "keep", "new_label": "", "label_column": "label"}
    cells |= {"reviewed_label": row["label"], "content_hash": row["hash"]}
    pd.DataFrame([cells]).to_csv("decisions.csv", index=False)
    return row


def audit(manifest, **options):
    return labelaudit.estimate_rate(manifest, Settings(decisions="decisions.csv", **options))


def test_typed_decisions_beat_the_model_in_any_split(cli, manifest, digits):
    table = digits.table.assign(split=["train"] * 400 + ["test"] * 50)
    table[["path", "label", "split"]].to_csv(manifest, index=False)
    kept = table["path"][table["wrong"]].iloc[0]
    dropped, changed = table["path"][~table["wrong"] & (table["label"] == "one")].iloc[-2:]
    lines = [
        "ID;Decision;New label",
        f"{kept};Keep;",
        f"{dropped}; drop",
        f"{changed};relabel;TWO",
        "x;;",
    ]
    Path("decisions.csv").write_text("\r\n".join(lines), "utf-8-sig")
    cli("clean", manifest, *DECIDED, "-o", "c.csv")
    cleaned = read_csv("c.csv").set_index("path")["label"]
    assert kept in cleaned
    assert dropped not in cleaned
    assert cleaned[changed] == "two"
    assert not {kept, changed} & set(audit(manifest).suspects["id"])


def test_corrections_bring_the_gate_back_to_passing(cli, manifest, digits):
    cli("gate", manifest, "--max-rate", 0.05, exits=1)
    wrong = digits.table[digits.table["wrong"]]
    fixes = pd.DataFrame({"id": wrong["path"], "decision": "relabel", "new_label": wrong["truth"]})
    fixes.to_csv("decisions.csv", index=False)
    cli("gate", manifest, "--max-rate", 0.05, *DECIDED)


def test_a_decision_follows_a_renamed_file(manifest, worst):
    (manifest.parent / worst["id"]).rename(manifest.parent / "moved.png")
    manifest.write_text(manifest.read_text().replace(worst["id"], "moved.png"))
    assert "moved.png" in set(labelaudit.estimate_rate(manifest).suspects["id"])
    assert "moved.png" not in set(audit(manifest).suspects["id"])


def test_a_decision_lapses_when_the_image_changes(cli, manifest, worst):
    Image.fromarray(texture(0)).save(manifest.parent / worst["id"])
    assert "the image has changed" in cli("scan", manifest, *DECIDED).err
    assert summary_of()["lapsed_decisions"] == [
        {"id": worst["id"], "reason": "the image has changed"}
    ]


def test_a_decision_lapses_when_the_label_changes_and_holds_for_one_column(manifest, worst):
    table = read_csv(manifest).assign(second=lambda t: t["label"])
    (third,) = {"zero", "one", "two"} - {worst["label"], worst["suggested_label"]}
    table.loc[table["path"] == worst["id"], "label"] = third
    table.to_csv(manifest, index=False)
    for column, cause in (("label", "label has changed"), ("second", "another label column")):
        result = audit(manifest, label_column=column)
        assert worst["id"] in set(result.suspects["id"])
        assert cause in result.summary["lapsed_decisions"][0]["reason"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("zero/0.png,delete,", "not one of"),
        ("0.png,keep,\n1.png,keep,", "No id"),
        ("zero/0.png,relabel,", "no new_label"),
        ("zero/0.png,relabel,tow", "none of the classes"),
        ("zero/0.png,keep,\nzero/0.png,drop,", "contradicts"),
    ],
)
def test_slips_are_refused(cli, manifest, rows, cause):
    Path("decisions.csv").write_text(f"id,decision,new_label\n{rows}\n")
    assert cause in cli("clean", manifest, *DECIDED, exits=2).err


def test_a_drop_does_not_pass_to_the_copy_that_stays(manifest, worst):
    shutil.copy(manifest.parent / worst["id"], manifest.parent / "copy.png")
    manifest.write_text(manifest.read_text() + f"copy.png,{worst['label']}\n")
    labelaudit.scan(manifest)
    exported = re.search(
        rf'"({worst["hash"]}[^"]*)"', Path("labelaudit-out/report.html").read_text()
    )[1]
    read_csv("decisions.csv").assign(decision="drop", content_hash=exported).to_csv("decisions.csv")
    assert list(audit(manifest).skipped["id"]) == [worst["id"]]
    manifest.write_text(manifest.read_text().replace(f"{worst['id']},{worst['label']}\n", ""))
    assert audit(manifest).skipped.empty


def test_a_decision_holds_under_any_embeddings(manifest, worst, digits):
    np.save("pixels.npy", np.stack(digits.table["image"]).reshape(450, -1))
    assert audit(manifest, embeddings="pixels.npy").reviewed.sum() == 1


def test_several_files_are_all_read_and_must_agree(cli, manifest, digits):
    first, second = digits.table["path"][~digits.table["wrong"]].iloc[:2]
    Path("a.csv").write_text(f"id,decision\n{first},drop\n")
    Path("b.csv").write_text(f"id,decision\n{second},drop\n{first},drop\n")
    both = ("clean", manifest, "--decisions", "a.csv", "--decisions", "b.csv", "-o", "c.csv")
    cli(*both, "--forget-rate", 0)
    assert read_csv("c.removed.csv")["path"].tolist() == [first, second]
    Path("b.csv").write_text(f"id,decision\n{second},drop\n{first},keep\n")
    assert "row 2 of b.csv contradicts row 1 of a.csv" in cli(*both, exits=2).err


def test_a_later_format_is_refused(cli, manifest):
    Path("decisions.csv").write_text("id,decision,format_version\nzero/0.png,drop,1\n")
    assert len(audit(manifest).skipped) == 1
    Path("decisions.csv").write_text("id,decision,format_version\nzero/0.png,drop,2\n")
    assert "Upgrade" in cli("scan", manifest, *DECIDED, exits=2).err


@pytest.mark.parametrize("answers", [0, 60, 140, 180, 400])
@pytest.mark.parametrize("fix", ["relabel", "drop", "carried out"])
def test_a_partial_review_leaves_the_rest_in_view(answers, fix):
    truth = np.arange(2000) % 4
    labels = plant_noise(truth, 0.1, "symmetric", np.random.default_rng(0))
    table, vectors = pd.DataFrame({"label": labels}), blobs(truth, 5)
    before = labelaudit.estimate_rate(table, Settings(embeddings=vectors))
    read = before.scores[:answers].assign(new_label=lambda rows: truth[rows.index])
    wrong = (labels != truth)[read.index]
    word = np.where(wrong, "drop" if fix == "drop" else "relabel", "keep")
    if fix == "carried out":
        table.loc[read.index, "label"] = read["new_label"]
    decisions = read.assign(decision=word, reviewed_label=read["label"])
    after = labelaudit.estimate_rate(table, Settings(embeddings=vectors, decisions=decisions))
    left = ((labels != truth).sum() - wrong.sum()) / len(after.scores)
    assert after.noise_rate.estimate == pytest.approx(left, abs=0.015)
    assert after.noise_rate.low <= left <= after.noise_rate.high
    assert after.verdict.original_rate.estimate == before.noise_rate.estimate
    assert set(before.suspects.index[answers:]) <= set(after.issues.index)
    assert len(after.suspects) == pytest.approx(len(before.suspects[answers:]), abs=6)
