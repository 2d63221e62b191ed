"""The review page, in a real browser."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from samples import read_csv, texture

import labelaudit
from labelaudit import Settings

HOSTILE = {"zero": "</script><script>document.title='hit'</script>", "one": "=1+1", "two": "a|b é"}


@pytest.fixture
def page():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        pytest.skip("Chromium is neither on PATH nor named by CHROMIUM")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        yield page
        assert problems == []


def show(page, folder="labelaudit-out"):
    page.goto(Path(folder, "report.html").resolve().as_uri())


def export(page):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as("decisions.csv")
    return read_csv("decisions.csv")


def test_review_by_keyboard_reload_export_and_clean(cli, page, manifest):
    table = read_csv(manifest).replace({"label": HOSTILE})
    for old in table["path"]:
        (manifest.parent / old).rename(manifest.parent / f"=<b>{Path(old).name}")
    table["path"] = "=<b>" + table["path"].map(lambda path: Path(path).name)
    table.to_csv(manifest, index=False)
    scan = labelaudit.scan(manifest)
    first, second, third, *rest = scan.suspects.itertuples()
    show(page)
    expect(page.locator("article h3").first).to_have_text(f"1. {first.id}")
    page.locator("article").first.focus()
    for key in "krddu":
        page.keyboard.press(key)
    page.reload()
    expect(page.locator("#progress")).to_contain_text(f"3 of {len(scan.suspects)}")
    assert "hit" not in page.title()
    exported = export(page)
    assert exported["decision"].tolist() == ["keep", "relabel", "drop"]
    assert exported["id"].str.startswith("'=").all()

    cli("clean", manifest, "--decisions", "decisions.csv", "--forget-rate", 0, "-o", "c.csv")
    table.loc[second.Index, "label"] = second.suggested_label
    assert read_csv("c.csv").values.tolist() == table.drop(third.Index).values.tolist()

    labelaudit.scan(manifest, Settings(decisions="decisions.csv"))
    show(page)
    page.locator("article").first.get_by_role("button", name="Drop").click()
    again = export(page)
    assert again[:3].equals(exported)
    assert again["id"][3][1:] in {row.id for row in rest}


def test_filters_and_the_headline(page, scanned):
    show(page, scanned.folder)
    expect(page.locator("h1")).to_contain_text("% of the labels are wrong")
    page.select_option("#label-filter", "two")
    assert set(page.locator(".given b").all_inner_texts()) == {"two"}
    assert page.locator("article").first.locator(".picture div").count() == 5


def test_volumes_step_through_slices(page):
    volumes = np.array([[texture(9 * n + z, 16) for z in range(5)] for n in range(10)])
    np.savez("v.npz", train_images=volumes, train_labels=np.arange(10) % 2)
    labelaudit.scan("v.npz", Settings(forget_rate=0.2))
    show(page)
    expect(page.locator("h1")).to_contain_text("cannot tell")
    page.locator("article").first.focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("article figcaption").first).to_have_text("Slice 4 of 5")
