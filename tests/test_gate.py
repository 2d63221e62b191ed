import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from samples import FIXTURES, blobs, read_csv, write_embedded
from scipy.special import softmax

import labelaudit
from labelaudit import Rules, Settings
from labelaudit.data.noise import plant_noise

GATE = ("gate", "table.csv", "--embeddings", "vectors.npy")
BASELINE = "labelaudit-gate/baseline.json"


def write(rates, size=1000, **columns):
    """Batches of `size` samples, each with its own rate of noise."""
    truths = [np.arange(count) % 2 for count in np.broadcast_to(size, len(rates))]
    rng = np.random.default_rng(0)
    labels = [plant_noise(t, rate, "symmetric", rng) for t, rate in zip(truths, rates, strict=True)]
    write_embedded(blobs(np.concatenate(truths)), label=np.concatenate(labels), **columns)


def statuses():
    rules = json.loads(Path("labelaudit-gate/gate.json").read_text())["rules"]
    return {rule["rule"]: rule["status"] for rule in rules}


def test_passes_fails_and_reports_either_way(cli, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step.md")
    write([0.0])
    assert "interval" in cli(*GATE, "--max-rate", 0.05).out
    write([0.1])
    cli(*GATE, "--max-rate", 0.05, "--max-unreadable", 0, exits=1)
    assert statuses() == {"max-rate": "failed", "max-unreadable": "passed"}
    cases = ElementTree.parse("labelaudit-gate/junit.xml").iter("testcase")
    assert [case.find("failure") is None for case in cases] == [False, True]
    assert Path("step.md").read_text().count("###") == 2


def test_never_passes_what_it_cannot_judge_and_a_failure_outranks_that(cli):
    vectors = blobs(np.arange(600) % 2)
    vectors[0] = np.nan
    write_embedded(vectors, label=np.random.default_rng(0).integers(0, 2, 600))
    cli(*GATE, "--max-rate", 0.9, exits=3)
    cli(*GATE, "--max-patients-across-splits", 0, exits=3)
    cli(*GATE, "--max-rate", 0.9, "--max-unreadable", 0, exits=1)
    cli(*GATE, "--max-unreadable", 1)


def test_a_limit_inside_the_interval_cannot_be_judged_without_a_baseline(cli):
    truth = np.arange(2000) % 2
    rate = labelaudit.estimate_rate(*write_embedded(blobs(truth, 4), label=truth)).noise_rate
    between = (rate.estimate + rate.high) / 2
    printed = cli(*GATE, "--max-rate", between, exits=3).out
    assert "--baseline" in printed
    assert "--check" in printed
    Path(BASELINE).rename("baseline.json")
    cli(*GATE, "--max-rate", between, "--baseline", "baseline.json")
    cli(*GATE, "--max-rate", rate.high)


def test_a_split_that_was_not_read_is_not_free_of_copies(cli, manifest):
    table = read_csv(manifest).assign(split="train")
    table.loc[len(table)] = ["missing.png", "one", "test"]
    table.to_csv(manifest, index=False)
    assert "not compared" in cli("gate", manifest, "--max-copies-across-splits", 9, exits=3).out


def test_bad_usage(cli):
    write([0.0])
    assert "at least one rule" in cli(*GATE, exits=2).err
    assert "fraction" in cli(*GATE, "--max-rate", 5, exits=2).err
    assert "not a baseline" in cli(*GATE, "--max-rate", 0.1, "--baseline", "table.csv", exits=2).err


def test_rules_from_pyproject_yield_to_options(cli):
    write([0.1])
    Path("pyproject.toml").write_text("[tool.labelaudit]\nmax-rate = 0.05\n")
    cli(*GATE, exits=1)
    cli(*GATE, "--max-rate", 0.2)
    Path("pyproject.toml").write_text("[tool.labelaudit]\nmax-rat = 0.05\n")
    assert "max-rat'" in cli(*GATE, exits=2).err


def test_one_bad_class(cli):
    truth = np.arange(2000) % 10
    write_embedded(blobs(truth), label=np.where(np.arange(2000) % 200 < 4, 9, truth))
    cli(*GATE, "--max-rate", 0.05, "--max-class-rate", 0.1, exits=1)
    assert statuses() == {"max-rate": "passed", "max-class-rate": "failed"}


def test_a_baseline_forgives_old_noise_but_not_a_bad_batch(cli):
    write([0.1], 3000)
    cli(*GATE, "--max-rate", 0.05, exits=1)
    against = (*GATE, "--max-rate", 0.05, "--baseline", "labelaudit-gate/baseline.json")
    cli(*against)
    write([0.1, 0.0], [3000, 100])
    cli(*against)
    write([0.1, 0.25], [3000, 100])
    for _ in range(2):
        cli(*against, exits=1)
    assert statuses() == {"max-rate": "passed", "max-rate of new samples": "failed"}


def test_a_baseline_that_shares_no_row_keeps_its_limits_and_judges_nothing(cli):
    write([0.0], 200)
    against = ("--max-rate", 0.05, "--baseline", FIXTURES / "baseline-1.json")
    assert "limit is 31.0%" in cli(*GATE, *against, exits=3).out
    assert statuses() == {"max-rate": "passed", "max-rate of new samples": "cannot tell"}


@pytest.mark.parametrize("kind", ["--embeddings", "--probs"])
def test_vectors_that_were_computed_again_are_not_new(cli, kind):
    truth, rng = np.arange(1000) % 2, np.random.default_rng(0)
    labels = plant_noise(truth, 0.1, "symmetric", rng)
    vectors = blobs(truth) if kind == "--embeddings" else softmax(blobs(truth)[:, :2], axis=1)
    gate = ("gate", "table.csv", kind, "vectors.npy", "--max-rate", 0.05)
    write_embedded(vectors, id=np.arange(1000), label=labels)
    cli(*gate, exits=1)
    order, jitter = rng.permutation(1000), rng.uniform(0, 1e-6, vectors.shape)
    write_embedded(vectors[order] + jitter, id=order, label=labels[order])
    assert "No training sample is new" in cli(*gate, "--baseline", BASELINE).out


@pytest.mark.parametrize("batch", ["swapped", "all one class"])
def test_a_batch_that_looks_different_does_not_vouch_for_itself(cli, batch):
    write([0.0], 2000)
    cli(*GATE, "--max-rate", 0.05)
    truth, new = np.arange(2500) % 2, np.arange(2500) >= 2000
    vectors = blobs(truth)
    vectors[new] = np.roll(vectors[new], 10, axis=1) + 2 * np.sign(np.arange(24) - 1.5)
    swapped = 1 - truth if batch == "swapped" else 0
    write_embedded(vectors, label=np.where(new, swapped, truth))
    result = labelaudit.gate(
        "table.csv", Rules(max_rate=0.05, baseline=BASELINE), Settings(embeddings="vectors.npy")
    )
    assert result.status != "passed"
    assert all(check.status != "passed" for check in result.checks[1:])


def test_rare_classes_with_shuffled_labels_do_not_pass(cli):
    truth = np.r_[np.arange(1720) % 2, 2 + np.arange(280) % 10]
    labels = np.r_[truth[:1720], np.random.default_rng(0).permutation(truth[1720:])]
    write_embedded(blobs(truth), label=labels)
    result = labelaudit.gate("table.csv", Rules(max_rate=0.05), Settings(embeddings="vectors.npy"))
    assert result.status != "passed"


def test_unassessed_rows_count_against_the_limit_and_every_rate_says_what_it_covers(cli):
    truth = np.r_[np.arange(1720) % 2, np.full(280, 2)]
    labels = np.r_[truth[:1720], 2 + np.arange(280) // 4].astype(str)
    labels[:7] = ""
    splits = np.where((np.arange(2000) >= 7) & (np.arange(2000) < 27), "test", "train")
    write_embedded(blobs(truth), label=labels, split=splits)
    covers = "covers 1,693 training labels, and leaves out 7 blank, 20 held-out and 280 unassessed"
    assert covers in cli(*GATE, "--max-rate", 0.05, exits=3).out
    assert covers in cli(*GATE, "--max-rate", 0.2).out
    for command in ("scan", "estimate-rate", "clean"):
        assert covers in cli(command, *GATE[1:]).out
    assert covers in Path("labelaudit-out/report.html").read_text()


@pytest.mark.parametrize(
    "change",
    [
        {"measures": {"max_rate": "0.1"}},
        {"measures": None},
        {"samples": {"0": None}},
        {"format": None},
    ],
)
def test_an_edited_baseline_is_refused_by_its_field(cli, change):
    write([0.0], 200)
    cli(*GATE, "--max-unreadable", 0)
    Path("edited.json").write_text(json.dumps(json.loads(Path(BASELINE).read_text()) | change))
    assert (
        next(iter(change))
        in cli(*GATE, "--max-rate", 0.1, "--baseline", "edited.json", exits=2).err
    )


SECRETS = "SECRET_1.png,SECRET Jo,1970-SECRET,image,1970-SECRET\nSECRET_2.png,SECRET,a,image,b\n"


@pytest.mark.parametrize(
    ("file", "text", "option"),
    [
        ("table.csv", SECRETS, "--embeddings=vectors.npy"),
        ("table.csv", SECRETS.replace(",1970-SECRET\n", ",c\n"), "--seed=0"),
        ("e.csv", "id,a,b\nSECRET.png,1,2\n", "--embeddings=e.csv"),
        ("e.csv", "id,a,who\n0,1,SECRET\n", "--embeddings=e.csv"),
        ("e.csv", "SECRET.png,1,2\nSECRET2.png,3,4\n", "--probs=e.csv"),
        ("e.npy", "SECRET,1,2\n", "--embeddings=e.npy"),
        ("d.csv", "SECRET.png,keep\nSECRET2.png,keep\n", "--decisions=d.csv"),
        ("d.csv", "id,decision\n0,SECRET\n", "--decisions=d.csv"),
    ],
)
def test_errors_quote_no_cell(cli, file, text, option):
    write([0.0], 50, id=[f"{n}" if n else "SECRET0" for n in range(50)])
    Path(file).write_text(text)
    printed = cli("gate", "table.csv", option, "--max-rate", 0.1, exits=2)
    assert "SECRET" not in printed.out + printed.err


@pytest.mark.parametrize("name", ["<script>", "::error::", "a|b", "[x](y)\n::error::"])
def test_labels_stay_text_and_no_path_or_patient_gets_out(cli, manifest, name):
    table = read_csv(manifest).assign(
        patient=lambda t: "SECRET" + t.index.astype(str), split="train"
    )
    table.loc[len(table)] = [table["path"][0], "two", "SECRET0", "test"]
    table.loc[len(table)] = ["gone.png", "two", "", "test"]
    table["label"] = table["label"].map(lambda label: name + label)
    table.to_csv(manifest, index=False)
    rules = (
        "class-rate",
        "copies-across-splits",
        "patients-across-splits",
        "conflicts",
        "unreadable",
    )
    printed = cli("gate", manifest, *(f"--max-{rule}=0" for rule in rules), exits=1)
    assert list(statuses().values()) == ["failed"] * 5
    written = "".join(file.read_text() for file in Path("labelaudit-gate").iterdir())
    assert not any(word in written + printed.out + printed.err for word in ("SECRET", ".png"))
    assert not any(line.lstrip().startswith("::") for line in printed.out.splitlines())
    summary = Path("labelaudit-gate/summary.md").read_text()
    assert name not in summary
    assert {line.count("|") for line in summary.splitlines()} == {0, 4}
    assert (
        repr(name)[1:-1] in ElementTree.parse("labelaudit-gate/junit.xml").find(".//failure").text
    )


def test_a_patient_leaks_into_an_unlabelled_split_and_copies_need_images(cli):
    truth = np.arange(300) % 2
    labels, splits = (
        np.where(np.arange(300) < 280, truth.astype(str), ""),
        ["train"] * 280 + ["test"] * 20,
    )
    write_embedded(blobs(truth), label=labels, split=splits, patient=np.arange(300) % 280)
    cli(*GATE, "--max-patients-across-splits", 19, "--max-conflicts", 0, exits=1)
    assert statuses() == {"max-patients-across-splits": "failed", "max-conflicts": "cannot tell"}


def test_a_partial_checkout_does_not_pass(cli):
    truth = np.arange(400) % 2
    write_embedded(np.where(np.arange(400)[:, None] < 100, np.nan, blobs(truth)), label=truth)
    assert "Unreadable samples: 100" in cli(*GATE, "--max-rate", 0.05, exits=3).out
