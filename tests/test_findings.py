"""Several findings an image."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from browsers import chromium, idle, press
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from samples import f1, read_csv, summary_of, texture
from sklearn.metrics import f1_score

import labelaudit
from labelaudit import InputError, Rules, Settings
from labelaudit.core.options import LayoutOptions
from labelaudit.data import load_dataset

NAMES = ["Edema", "Mass", "Pleural Effusion"]
VECTORS = ("--embeddings", "vectors.npy")
SETTINGS = Settings(embeddings="vectors.npy")


def as_lists(states, separator="|", none="No Finding"):
    return [separator.join(np.compress(row, NAMES)) or none for row in states]


@pytest.fixture
def chest():
    """Embeddings that show three findings, a twentieth of whose cells are flipped."""
    rng = np.random.default_rng(0)
    truth = rng.random((900, 3)) < [0.4, 0.3, 0.25]
    wrong = rng.random(truth.shape) < 0.05
    wrong[7] = [True, True, False]
    np.save("vectors.npy", rng.normal(size=(900, 24)) + 7 * truth @ np.eye(3, 24))
    table = pd.DataFrame((truth ^ wrong).astype(int), columns=NAMES)
    table.insert(0, "id", [f"x{row}" for row in range(900)])
    table.to_csv("columns.csv", index=False)
    table[["id"]].assign(findings=as_lists(truth ^ wrong)).to_csv("lists.csv", index=False)
    return SimpleNamespace(truth=truth, wrong=wrong, table=table)


def states_of(source, **options):
    findings = load_dataset(
        source, LayoutOptions(needs_images=False, **options)
    ).label_column.findings
    assert list(findings.names) == NAMES
    return findings.states


@pytest.mark.parametrize("file", ["columns.csv", "lists.csv"])
def test_each_finding_has_its_rate_and_its_suspects(cli, chest, file):
    assert "Mass: " in cli("scan", file, *VECTORS).out
    suspects = read_csv("labelaudit-out/suspects.csv")
    planted = [(f"x{row}", NAMES[place]) for row, place in np.argwhere(chest.wrong)]
    assert f1([*zip(suspects["id"], suspects["label_column"], strict=True)], planted) > 0.9
    for row, rate in zip(summary_of()["by_finding"], chest.wrong.mean(axis=0), strict=True):
        assert row["conclusive"] and row["noise_rate"]["low"] <= rate <= row["noise_rate"]["high"]
    assert "label_column" in read_csv("labelaudit-out/issues.csv")


@pytest.mark.parametrize("file", ["columns.csv", "lists.csv"])
def test_clean_marks_a_wrong_cell_as_unknown_or_corrects_it_and_keeps_every_row(chest, file):
    marked = states_of(labelaudit.clean(file, SETTINGS).files[0])
    assert ((marked == -1) == chest.wrong).mean() > 0.99
    assert (marked == chest.truth ^ chest.wrong)[marked != -1].all()
    corrected = states_of(labelaudit.clean(file, SETTINGS, relabel=True).files[0])
    assert (corrected == chest.truth).mean() > 0.99


def test_decisions_correct_one_cell_and_a_drop_takes_the_row(cli, chest):
    row = np.flatnonzero(chest.table[NAMES].sum(axis=1) == 0)[-1]
    Path("d.csv").write_text(
        f"id,decision,new_label,label_column\nx{row},relabel,Mass,mass\nx7,keep,,Edema\nx8,drop,,Mass\n"
    )
    cli("clean", "lists.csv", *VECTORS, "--decisions", "d.csv")
    cleaned = read_csv("lists.cleaned.csv").set_index("id")["findings"]
    assert (cleaned[f"x{row}"], "x8" in cleaned, len(cleaned)) == ("Mass", False, 899)
    assert cleaned.str.contains("Edema?", regex=False).any() and "Edema?" not in cleaned["x7"]
    Path("d.csv").write_text("id,new_label\nx1,1\n")
    assert (
        "needs its finding"
        in cli("clean", "columns.csv", *VECTORS, "--decisions", "d.csv", exits=2).err
    )


def test_chexperts_blanks_minus_ones_and_no_finding(chest):
    given = chest.truth ^ chest.wrong
    cells = chest.table.astype(str).replace({"0": "", "1": "1.0"})
    cells.loc[:40, "Mass"] = np.where(given[:41, 1], "1.0", "0.0")
    cells["No Finding"] = np.where(given.any(axis=1), "", "1.0")
    with pytest.raises(InputError, match="--blank-label 0 for absent"):
        states_of(cells)
    assert (states_of(cells, blank_label="unknown")[:, 0] == np.where(given[:, 0], 1, -1)).all()
    cells.loc[100:109, "Edema"] = "-1.0"
    cells.to_csv("chexpert.csv", index=False)
    result = labelaudit.clean("chexpert.csv", SETTINGS, relabel=True)
    assert len(result.audit.findings["Edema"].samples) == 890
    cleaned = read_csv(result.files[0])
    assert (cleaned.loc[100:109, "Edema"] == "-1.0").all()
    assert not ((cleaned["No Finding"] == "1.0") & (cleaned[NAMES] == "1.0").any(axis=1)).any()


@pytest.mark.parametrize("cell", ["#REF!", "2", "1E+00", "\N{FULLWIDTH DIGIT ONE}"])
def test_a_stray_cell_never_hides_its_finding(chest, cell):
    table = read_csv("columns.csv")
    table.loc[4, "Mass"] = cell
    table.to_csv("columns.csv", index=False)
    if cell in ("#REF!", "2"):
        with pytest.raises(InputError, match="row 5 of the column 'Mass'"):
            load_dataset("columns.csv", SETTINGS.layout)
    else:
        findings = load_dataset("columns.csv", SETTINGS.layout).label_column.findings
        assert findings.names == NAMES
        assert findings.states[4, 1] == 1


def test_one_hot_columns_stay_classes_and_one_finding_can_be_chosen(chest):
    one_hot = pd.DataFrame(np.eye(3, dtype=int)[np.arange(900) % 3], columns=NAMES)
    assert labelaudit.estimate_rate(one_hot, SETTINGS).summary["classes"] == NAMES
    assert "by_finding" not in labelaudit.estimate_rate(one_hot, SETTINGS).summary
    settings = Settings(embeddings="vectors.npy", label_column="Mass")
    corrected = states_of(labelaudit.clean("lists.csv", settings, relabel=True).files[0])
    assert (corrected[:, 1] == chest.truth[:, 1]).mean() > 0.99
    assert (corrected[:, 0] == chest.table["Edema"]).all()


def test_the_gate_holds_each_finding_to_the_limit_and_to_its_baseline(chest):
    first = labelaudit.gate("columns.csv", Rules(max_rate=0.01), SETTINGS, output="first")
    assert [(c.rule, c.status) for c in first.checks] == [
        (f"max-rate of {n}", "failed") for n in NAMES
    ]
    rules = Rules(max_rate=0.01, baseline="first/baseline.json")
    assert labelaudit.gate("columns.csv", rules, SETTINGS).status == "passed"
    chest.table.loc[:60, "Mass"] ^= 1
    chest.table.to_csv("columns.csv", index=False)
    failed = [
        c.rule
        for c in labelaudit.gate("columns.csv", rules, SETTINGS).checks
        if c.status == "failed"
    ]
    assert failed and all(rule.endswith("of Mass") for rule in failed)


def test_a_card_holds_an_images_disputed_findings_in_the_report_and_the_app(chest, tmp_path):
    labelaudit.scan("lists.csv", SETTINGS)
    settings = Settings(embeddings="vectors.npy", decisions="app.csv")
    with (
        chromium(tmp_path / "p") as window,
        labelaudit.review("lists.csv", settings, browser=False) as app,
    ):
        page = window.new_page()
        for url in (app.url, Path("labelaudit-out/report.html").resolve().as_uri()):
            page.goto(url)
            while idle(page).locator(".id").inner_text() != "x7":
                press(page, "ArrowDown")
            expect(page.locator(".findings-list button")).to_have_count(2)
            first = (
                "Edema"
                if "Edema" in page.locator(".findings-list button").first.inner_text()
                else "Mass"
            )
            press(page, "1", "Enter")
        with page.expect_download() as download:
            press(page, "e")
        download.value.save_as("report.csv")
    for file in ("app.csv", "report.csv"):
        cleaned = labelaudit.clean("lists.csv", Settings(embeddings="vectors.npy", decisions=file))
        wanted = chest.truth[7] ^ chest.wrong[7] ^ (np.array(NAMES) == first)
        assert states_of(cleaned.files[0])[7].tolist() == wanted.tolist()


def test_a_check_sample_measures_each_finding(chest):
    check = read_csv(labelaudit.scan("columns.csv", SETTINGS, check=60).files["check"])
    truth = pd.DataFrame(chest.truth.astype(int), chest.table["id"], NAMES)
    check["new_label"] = [
        truth.loc[cell] for cell in zip(check["id"], check["label_column"], strict=True)
    ]
    result = labelaudit.estimate_rate(
        "columns.csv", Settings(embeddings="vectors.npy", decisions=check)
    )
    assert [row["noise_rate"]["basis"] for row in result.summary["by_finding"]] == ["review"] * 3


def test_an_archive_of_findings_is_scanned_and_exported(cli):
    truth = np.random.default_rng(0).random((150, 2)) < 0.5
    halves = np.kron(truth, np.ones(16))[:, None]
    images = (np.stack([texture(n, 32) for n in range(150)]) / 3 + 150 * halves).astype(np.uint8)
    labels = truth.astype(int)
    labels[:3, 0] ^= 1
    np.savez("set.npz", train_images=images, train_labels=labels)
    cli("scan", "set.npz")
    data = Path("labelaudit-out/report.html").read_text().partition('application/json">')[2]
    assert json.loads(data.partition("</script>")[0])["findings"] == {n: ["0", "1"] for n in "01"}
    manifest = labelaudit.export("set.npz").manifest
    assert manifest["0"].tolist() == [-1] * 3 + labels[3:, 0].tolist()
    assert manifest["1"].tolist() == labels[:, 1].tolist()


@given(st.integers(0, 10**6), st.sampled_from(["|", "; ", ",", "brackets", "columns", "signs"]))
def test_any_change_of_findings_reads_back_as_it_was_written(seed, form):
    rng = np.random.default_rng(seed)
    states = np.vstack([np.eye(3, dtype=int), [[1, 1, 0], [0, 0, 0]], rng.integers(0, 2, (20, 3))])
    table = {
        "columns": pd.DataFrame(states, columns=NAMES),
        "signs": pd.DataFrame(2 * states - 1, columns=NAMES),
        "brackets": pd.DataFrame({"label": [str(np.compress(r, NAMES).tolist()) for r in states]}),
    }.get(form, pd.DataFrame({"label": as_lists(states, form, "none")}))
    dataset = load_dataset(table.astype(str), LayoutOptions(needs_images=False))
    states[10] = rng.integers(-1, 2, 3)
    label = dataset.label_column.findings.label(states[10])
    assert (states_of(dataset.frame(range(25), {10: label})) == states).all()


def test_a_row_changes_only_if_its_readers_agree_on_whichever_level(chest):
    flipped = str(1 - chest.table["Edema"][3])
    rows = [("x1", "drop", "", "", "A"), ("x1", "keep", "", "Edema", "B")]
    rows += [("x2", "drop", "", "Mass", "A"), ("x2", "keep", "", "Edema", "A")]
    rows += [("x3", "keep", "", "", "A"), ("x3", "relabel", flipped, "Edema", "B")]
    said = pd.DataFrame(rows, columns=["id", "decision", "new_label", "label_column", "reader"])
    result = labelaudit.clean("columns.csv", Settings(embeddings="vectors.npy", decisions=said))
    assert result.removed == [2] and 3 not in result.relabelled


def test_a_finding_can_lose_its_last_case_and_gain_its_first(chest):
    table = chest.table.assign(Rare=(chest.table.index == 5).astype(int), Never=0)
    said = pd.DataFrame(
        {"id": ["x5", "x6"], "new_label": [0, 1], "label_column": ["Rare", "Never"]}
    )
    columns = ",".join([*NAMES, "Rare", "Never"])
    settings = Settings(embeddings="vectors.npy", decisions=said, label_column=columns)
    cleaned = labelaudit.clean(table, settings).cleaned
    assert (cleaned["Rare"].sum(), cleaned["Never"].sum()) == (0, 1)


def test_lists_take_the_options_for_blank_and_ignored_labels():
    table = pd.DataFrame({"label": [*NAMES, "Edema|Mass", "", "ungradable"]})
    states = states_of(table, blank_label="unknown", ignore_label=["ungradable"])
    assert (states[4:] == -1).all() and (states[:4] >= 0).all()


def test_a_list_of_zeros_and_ones_is_findings(chest):
    table = pd.DataFrame({"label": chest.table[NAMES].values.tolist()})
    corrected = labelaudit.clean(table, SETTINGS, relabel=True).cleaned["label"]
    assert (np.array([*corrected]) == chest.truth).mean() > 0.99


@pytest.mark.parametrize("kind", ["bool", "boolean", "uint8", "UInt8", "float32"])
def test_typed_columns_stay_numbers_when_a_cell_becomes_unknown(chest, kind):
    table = chest.table.astype(dict.fromkeys(NAMES, kind))
    table.to_parquet("typed.parquet")
    written = pd.read_parquet(labelaudit.clean("typed.parquet", SETTINGS).files[0])
    for cleaned in (written, labelaudit.clean(table, SETTINGS).cleaned):
        assert set(cleaned["Mass"]) == {-1, 0, 1}


def test_retrain_learns_every_finding_and_predict_lists_them(cli, chest):
    chest.table.assign(Mass=chest.table["Mass"].mask(chest.table.index < 50, -1)).to_csv(
        "columns.csv", index=False
    )
    assert "Pleural Effusion" in cli("retrain", "columns.csv", *VECTORS).out
    scores = json.loads(Path("labelaudit-model/metrics.json").read_text())
    each = [row["runs"][0]["auc"] for row in scores["by_finding"]]
    assert scores["runs"][0]["auc"] == pytest.approx(np.mean(each)) and min(each) > 0.85
    labels = labelaudit.predict("labelaudit-model", "lists.csv", SETTINGS).labels
    assert (labels["label"] == as_lists(chest.truth)).mean() > 0.97
    assert ((labels["p_Mass"] > 0.5) == chest.truth[:, 1]).mean() > 0.98
    assert (
        "choose one"
        in cli("retrain", "columns.csv", "--epochs", 1, "--path-column", "id", exits=2).err
    )


def test_retrain_leaves_out_an_untested_finding_and_predict_warns_of_one_at_chance(cli, chest):
    test = chest.table.index >= 600
    chest.table.assign(
        Edema=np.random.default_rng(1).permutation(chest.table["Edema"]),
        Mass=chest.table["Mass"].mask(test, 0),
        split=np.where(test, "test", "train"),
    ).to_csv("columns.csv", index=False)
    assert "leave out 'Mass'" in cli("retrain", "columns.csv", *VECTORS).out
    edema, effusion = json.loads(Path("labelaudit-model/metrics.json").read_text())["by_finding"]
    assert edema["runs"][0]["curve"] != effusion["runs"][0]["curve"]
    assert "chance for 'Edema'" in cli("predict", "labelaudit-model", "lists.csv", *VECTORS).err
    predicted = labelaudit.predict("labelaudit-model", "lists.csv", SETTINGS).probabilities
    found, given = (table[NAMES[2]][test] > 0.5 for table in (predicted, chest.table))
    assert effusion["present"] == given.sum()
    assert effusion["runs"][0]["f1"] == pytest.approx(f1_score(given, found))
