"""The review app as readers use it."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
from browsers import chromium, idle, press
from PIL import Image
from playwright.sync_api import expect
from samples import read_csv, texture

import labelaudit

CHECK, CONFLICTS = 6, 4


@contextmanager
def killed_afterwards(*arguments):
    """Yields the URL that the command prints."""
    command = [sys.executable, "-m", "labelaudit", "review", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def read(page, kind, keys):
    for key in keys:
        expect(page.locator(".kind")).to_have_text(kind)
        press(page, key)


def test_two_readers_settle_conflicts_and_a_check_sample_though_the_server_dies(
    cli, manifest, tmp_path
):
    table = read_csv(manifest)
    for n in range(CONFLICTS):
        for label in ("one", "two"):
            Image.fromarray(texture(n, 8)).save(manifest.parent / f"copy-{n}-{label}.png")
            table.loc[len(table)] = f"copy-{n}-{label}.png", label
    table.to_csv(manifest, index=False)
    with chromium(tmp_path / "profile") as window:
        page = window.new_page()
        with killed_afterwards(manifest, "--reader", "A") as url:
            page.goto(url)
            read(page, "Conflict", "1" * (CONFLICTS // 2))
        press(page, "d")
        expect(page.locator("#message")).to_contain_text("Not saved")
        with (
            labelaudit.review(manifest, reader="A", browser=False) as one,
            labelaudit.review(manifest, reader="B", browser=False) as other,
        ):
            page.goto(one.url)
            read(page, "Conflict", "1" * (CONFLICTS // 2))
            with labelaudit.review(manifest, reader="A", check=CHECK, browser=False) as checking:
                page.goto(checking.url)
                read(page, "Check sample", "3" * CHECK)
            page.goto(other.url)
            read(page, "Check sample", "3" * (CHECK - 2) + "dd")
            read(page, "Conflict", "1" * CONFLICTS)
            expect(page.locator("#queue-disputed")).to_have_text("Disagreements 2")
            press(page, "q")
            read(page, "Disagreement", "d")
            expect(page.locator("#paragraph")).to_contain_text("1 disputed")

    saved = read_csv(one.file).query("decision != ''")
    assert saved.groupby(["reader", "final"]).size().tolist() == [CHECK + 2 * CONFLICTS] * 2 + [1]
    said = saved.query("reader == 'B' and check != '' and final == ''").set_index("id")["decision"]
    table.loc[table["path"].isin(said.index[said == "relabel"]), "label"] = "zero"
    table.loc[table["path"].str.startswith("copy"), "label"] = "one"
    agreed = table[table["path"] != saved["id"].iloc[-1]]
    cli("clean", manifest, "--forget-rate", 0, "-o", "c.csv")
    pd.testing.assert_frame_equal(read_csv("c.csv"), agreed.reset_index(drop=True))


def test_a_volume_has_every_slice_in_three_planes_and_its_own_units(tmp_path):
    volumes = np.array([[texture(n, 16)] * 40 for n in range(10)], np.int16) * 4 - 1000
    volumes[:, 21] = 3000
    np.savez("v.npz", train_images=volumes, train_labels=np.arange(10) % 2)
    grey = "c => c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data[0]"
    with labelaudit.review("v.npz", browser=False) as app, chromium(tmp_path / "profile") as window:
        page = window.new_page()
        page.goto(app.url)
        planes = idle(page).locator(".members .plane")
        expect(planes).to_have_text(["Slice 21 of 40", "9 of 16", "9 of 16"])
        press(page, "ArrowRight", "+", "z")
        page.fill(".members [name=Width]", "510")
        page.fill(".members [name=Level]", "3055")
        page.keyboard.press("Enter")
        assert planes.locator("canvas").first.evaluate(grey) == 100
        expect(page.get_by_role("button", name="Drop")).to_be_in_viewport()
        press(page, "Escape")
        page.locator(".given canvas").first.click()
        expect(page.locator(".given .enlarged canvas")).to_have_count(3)
