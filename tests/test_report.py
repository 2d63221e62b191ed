"""The offline page, in real browsers."""

import base64
import io
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from browsers import chromium, firefox, idle, press
from PIL import Image
from playwright.sync_api import expect
from samples import read_csv, texture

import labelaudit
from labelaudit import Settings
from labelaudit.data.pixels import read_image
from labelaudit.outputs.report.pictures import picture

HOSTILE = {"zero": "</script><script>document.title='hit'</script>", "one": "=1+1", "two": "a|b é"}


@pytest.fixture
def page(tmp_path):
    with chromium(tmp_path / "profile") as window:
        yield window.new_page()


def address(folder="labelaudit-out"):
    return Path(folder, "report.html").resolve().as_uri()


def show(page, folder="labelaudit-out"):
    page.goto(address(folder))
    return idle(page)


def export(page):
    with page.expect_download() as download:
        press(page, "e")
    download.value.save_as("decisions.csv")
    return read_csv("decisions.csv")


def name(page, reader):
    page.fill("#reader", reader)
    page.keyboard.press("Enter")


def data_of(page):
    return json.loads(page.locator("#data").text_content())


def test_review_by_keyboard_reload_export_and_clean(cli, page, manifest):
    table = read_csv(manifest).replace({"label": HOSTILE})
    for old in table["path"]:
        (manifest.parent / old).rename(manifest.parent / f"=<b>{Path(old).name}")
    table["path"] = "=<b>" + table["path"].map(lambda path: Path(path).name)
    table.to_csv(manifest, index=False)
    first, second, third, *rest = labelaudit.scan(manifest).suspects.itertuples()
    expect(show(page).locator(".id")).to_contain_text(first.id)
    press(page, *"krddu")
    page.reload()
    expect(page.locator("#progress")).to_contain_text("2 of your last 3 were errors")
    assert "hit" not in page.title()
    exported = export(page)
    assert exported["decision"].tolist() == ["keep", "relabel", "drop"]
    assert exported["id"].str.startswith("'=").all()

    command = page.inner_text("#message").split("Next: labelaudit ")[1]
    cli(*shlex.split(command), "--forget-rate", 0, "-o", "c.csv")
    table.loc[second.Index, "label"] = second.suggested_label
    assert read_csv("c.csv").values.tolist() == table.drop(third.Index).values.tolist()

    page.click("#reset")
    assert export(page).empty
    exported.to_csv("earlier.csv", index=False)
    page.set_input_files("#import-file", "earlier.csv")
    expect(page.locator("#message")).to_have_text("Imported 3 answers.")
    assert export(page).equals(exported)

    labelaudit.scan(manifest, Settings(decisions="decisions.csv"))
    show(page).get_by_role("button", name="Drop").click()
    again = export(page)
    assert again[:3].equals(exported)
    assert again["id"][3][1:] in {row.id for row in rest}


def test_keys_act_only_on_the_card_in_view(page, scanned):
    expect(show(page, scanned.folder).locator("h1")).to_contain_text("% (90% interval), most")
    page.focus("#label-filter")
    page.keyboard.type("tworkd")
    expect(page.locator(".given b")).to_have_text("two")
    expect(page.locator("#progress")).to_contain_text("match the filter")
    assert page.locator("article canvas").count() == 5
    dropped = page.inner_text(".id")
    press(page, "Escape", "d")
    page.select_option("#label-filter", "one")
    press(page, "u")
    assert page.inner_text(".id") == dropped
    page.set_viewport_size({"width": 400, "height": 500})
    page.evaluate("scrollTo(0, 1e6)")
    press(page, "d")
    assert export(page).empty


def test_tabs_share_their_answers_and_readers_do_not(page, scanned):
    other = show(page.context.new_page(), scanned.folder)
    press(show(page, scanned.folder), "k", "k")
    expect(other.locator(".said")).to_contain_text("keep")
    press(other, "d", "d", "d")
    expect(page.locator("#queue-answered")).to_have_text("Answered 4")  # The drops moved on.
    name(page, "A")
    assert set(export(page)["reader"]) == {"A"}
    name(page, "B")
    press(page, "s")
    assert export(page)[["decision", "reader"]].values.tolist() == [["unsure", "B"]]
    page.reload()
    page.click("#queue-answered")
    press(page, "x")
    assert export(page).empty
    name(page, "a")
    assert len(export(page)) == 4

    Path("copy").mkdir()
    Path("copy/report.html").write_bytes((scanned.folder / "report.html").read_bytes())
    press(show(other, "copy"), "k")
    name(page, "")
    assert (len(export(other)), len(export(page))) == (1, 0)


def test_progress_that_version_0_1_stored_is_kept(page, scanned):
    data = data_of(show(page, scanned.folder))
    first = data["cards"][0]["members"][0]
    keys = [first[key] for key in ("id", "label", "hash")], ["no/longer/a/card.png", "one", "0"]
    made = [[json.dumps(key), {"decision": "drop", "newLabel": ""}] for key in keys]
    stored = [data["storageKey"], json.dumps({"format": 1, "decisions": made})]
    page.evaluate("([key, value]) => localStorage.setItem(key, value)", stored)
    press(show(page, scanned.folder), "k")
    assert export(page)["decision"].tolist() == ["drop", "drop", "keep"]


def test_the_check_sample_is_blind_and_measures_the_rate(page, digits):
    check = read_csv(labelaudit.scan(digits.folder, check=20).files["check"])
    data, truth = data_of(show(page)), digits.table.set_index("path")["truth"]
    drawn = {card["members"][0]["sample"] for card in data["cards"][:20]}
    for card in data["cards"][20:]:
        assert drawn.isdisjoint([card["members"][0]["sample"], *np.ravel(card["examples"])])
    for id_ in check["id"]:
        assert ".png" not in page.inner_html("article")
        assert page.locator("article canvas").count() == 1
        press(page, str(data["classes"].index(truth[id_]) + 1))
    assert export(page).query("decision != ''")["check"].tolist() == check["check"].tolist()
    review = labelaudit.scan(digits.folder, Settings(decisions="decisions.csv")).summary["review"]
    assert review["check"]["answered"] == 20
    expect(show(page).locator("#paragraph")).to_have_text(review["paragraph"])


def test_without_a_verdict_there_is_no_rate_and_left_out_slices_are_named(page):
    volumes = np.array([[texture(99 * n + z, 16) for z in range(70)] for n in range(10)])
    np.savez("v.npz", train_images=volumes, train_labels=np.arange(10) % 2)
    labelaudit.scan("v.npz")
    expect(show(page).locator("h1")).to_contain_text("cannot tell")
    assert page.inner_text("body").count("%") == page.inner_text("#basis").count("%")
    expect(page.locator(".members .note")).to_contain_text("Only 64 of 70 slices")
    press(page, "ArrowRight")
    expect(page.locator(".members .plane")).to_have_text("Slice 37 of 70")


def test_thin_lines_survive_the_reduction():
    pixels = np.zeros((2500, 2500), np.uint8)
    pixels[:, 100 + 231 * np.arange(10)] = 255
    url = picture(read_image(pixels, full=True), 448, 1)["url"]
    bright = np.array(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1])))).mean(0) > 15
    assert (np.diff(bright.astype(int)) == 1).sum() == 10


def test_progress_survives_a_restart_of_chromium(scanned, tmp_path):
    for count in (1, 2):
        with chromium(tmp_path / "profile") as window:
            press(page := show(window.new_page(), scanned.folder), "d")
            assert page.inner_text("#queue-answered") == f"Answered {count}"


def test_progress_survives_a_restart_of_firefox(scanned, tmp_path):
    key = [{"type": kind, "value": "d"} for kind in ("keyDown", "keyUp")]
    for count in (1, 2):
        with firefox(tmp_path / "profile") as send:
            send("WebDriver:Navigate", url=address(scanned.folder))
            send("WebDriver:FindElement", using="css selector", value="[aria-busy=false] canvas")
            send("WebDriver:PerformActions", actions=[{"type": "key", "id": "k", "actions": key}])
            send("WebDriver:FindElement", using="xpath", value=f"//button[.='Answered {count}']")
