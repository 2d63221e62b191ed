"""The review app's server: who may ask, what it sends, and what it writes."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import blobs, read_csv, texture, write_dicom, write_embedded, write_series

import labelaudit
from labelaudit import InputError, Settings
from labelaudit.data.noise import plant_noise
from labelaudit.data.pixels import read_image

TRUTH = np.arange(600) % 3
FILE = Path("table.decisions.csv")


def ask(app, path, body=None, **headers):
    url = urlsplit(app.url)
    connection = HTTPConnection(url.hostname, url.port)
    headers = {"X-Token": url.query.removeprefix("token=")} | headers
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    reply = connection.getresponse()
    return SimpleNamespace(status=reply.status, headers=reply.headers, body=reply.read())


def state(app):
    return json.loads(ask(app, "/state").body)


def cards(app, *kinds):
    return [card for card in state(app)["cards"] if card["kind"] in kinds]


def answer(app, card, decision, **more):
    changes = [{"sample": m["sample"], "decision": decision, **more} for m in card["members"]]
    return ask(app, "/answers", changes)


@pytest.fixture
def start():
    """Starts apps, by default on embeddings with a tenth of their labels wrong."""
    labels = plant_noise(TRUTH, 0.1, "symmetric", np.random.default_rng(0))
    table, settings = write_embedded(blobs(TRUTH), label=labels)
    apps = []

    def run(dataset=table, settings=settings, **options):
        apps.append(labelaudit.review(dataset, settings, browser=False, **options))
        return apps[-1]

    yield run
    for app in apps:
        app.close()


def test_only_its_own_page_is_served(start):
    app = start()
    drop = [{"sample": 0, "decision": "drop"}]
    for headers in ({"X-Token": ""}, {"X-Token": "é"}, {"Host": "a.test"}, {"Origin": "null"}):
        for path, body in (("/", None), ("/original/0", None), ("/answers", drop)):
            assert ask(app, path, body, **headers).status in (400, 403)
    for path in ("/original/600", "/original/-1", "/preview/table.csv", "/static/table.csv"):
        assert ask(app, path).status == 404
    for slip in ({"sample": -1}, {"decision": "maybe"}, {"decision": "relabel", "newLabel": "9"}):
        assert ask(app, "/answers", [*drop, drop[0] | slip]).status == 400
    assert not FILE.exists()
    assert ask(app, "/").status == 200


def test_a_change_of_mind_replaces_the_answer_and_the_users_own_cells_stay(start):
    FILE.write_text("ID,Decision,note\n0,keep,looked twice\n1,,ask B\n")
    app = start(reader="=A")
    card = cards(app, "suspect")[0]
    for decision in ("drop", "unsure", "keep"):
        assert answer(app, card, decision).status == 204
    rows = read_csv(FILE)[["decision", "note", "reader"]].values.tolist()
    assert rows == [["keep", "looked twice", ""], ["", "ask B", ""], ["keep", "", "'=A"]]
    answer(app, card, "")
    assert len(read_csv(FILE)) == 2


def test_two_servers_on_one_file_lose_nothing(start):
    apps = start(reader="A"), start(reader="B")
    work = [(app, card, "drop") for card in cards(apps[0], "suspect")[:15] for app in apps]
    with ThreadPoolExecutor(4) as pool:
        assert {reply.status for reply in pool.map(lambda each: answer(*each), work)} == {204}
    assert read_csv(FILE)["reader"].value_counts().to_dict() == {"A": 15, "B": 15}


def test_a_reader_sees_the_others_rows_and_not_their_answers(start):
    one, other = start(reader="A"), start(reader="B")
    before = cards(other, "suspect", "doubtful")
    for card in before[:30]:
        answer(one, card, "keep")
    answer(one, {"members": [{"sample": 0}]}, "drop")
    assert len(cards(one, "suspect")) < len(before) - 40  # The rest are withdrawn.
    after = state(other)
    assert [card | {"second": False} for card in after["cards"][: len(before)]] == before
    assert (sum(card.get("second", 0) for card in after["cards"]), after["answers"]) == (31, [])

    answer(other, before[0], "drop")
    (dispute,) = cards(one, "disputed")
    assert {(r["reader"], r["decision"]) for r in dispute["readings"]} == {
        ("A", "keep"),
        ("B", "drop"),
    }
    answer(one, dispute, "drop", final=True)
    assert cards(other, "disputed") == []
    result = labelaudit.estimate_rate("table.csv", Settings(embeddings="vectors.npy"))
    assert (len(result.decisions.dropped), result.summary["review"]["read_twice"]) == (2, 1)


def test_a_check_sample_is_sent_blind_and_drawn_once(start, manifest):
    app = start(manifest, Settings(), reader="A", check=40)
    blind, sent = cards(app, "check"), ask(app, "/").body.decode()
    drawn = [card["members"][0]["sample"] for card in blind]
    assert blind == [{"kind": "check", "members": [{"sample": sample}]} for sample in drawn]
    assert not [id_ for id_ in read_csv(app.file)["id"] if id_ in sent]
    for card in cards(app, "suspect", "doubtful"):
        assert not set(drawn) & {*np.ravel(card["examples"])}
    answer(app, blind[0], "drop")
    assert cards(start(manifest, Settings(), reader="B", check=40), "check") == blind
    assert read_csv(app.file)["check"].value_counts().tolist() == [2] + [1] * 39
    assert len(cards(start(manifest, Settings(), check=50), "check")) == 50
    manifest.write_text(manifest.read_text().replace(",one", ",two", 1))
    assert cards(start(manifest, Settings()), "check") == []


def test_more_like_this_finds_what_was_dropped(start):
    app = start()
    assert b"Drop a sample first" in ask(app, "/similar").body
    answer(app, dropped := cards(app, "suspect")[0], "drop")
    similar = [int(card["members"][0]["id"]) for card in json.loads(ask(app, "/similar").body)]
    assert (TRUTH[similar[:10]] == TRUTH[int(dropped["members"][0]["id"])]).sum() >= 7


def test_files_that_it_must_not_write_are_refused(start):
    Path("other.csv").write_text("name,age\nx,1\n")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    for file, cause in (
        ("table.csv", "is an input"),
        ("vectors.npy", "is an input"),
        ("other.csv", "needs the columns"),
        ("answers.xlsx", "as CSV"),
        ("", "needs a file"),
    ):
        with pytest.raises(InputError, match=cause):
            start(settings=Settings(embeddings="vectors.npy", decisions=file))
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        start(port=taken.getsockname()[1])
    assert {file: file.read_bytes() for file in before} == before

    app = start()
    card = cards(app, "suspect")[0]
    FILE.write_text("id,decision\n0,kep\n")
    assert b"row 1" in answer(app, card, "drop").body
    assert FILE.read_text() == "id,decision\n0,kep\n"


def test_a_full_read_has_every_original_value():
    flat = texture(0, 1000).astype(np.uint16) * 16
    volume = np.array([texture(z, 240) for z in range(4)], np.int16) * 8 - 1000
    Image.fromarray(flat).save("a.png")
    write_dicom("a.dcm", flat, "MONOCHROME1")
    write_series("series", volume)
    nibabel.save(nibabel.Nifti1Image(volume.T, np.diag([-1, -1, 1, 1])), "a.nii")
    for name, values in {"a.png": flat, "a.dcm": flat, "series": volume, "a.nii": volume}.items():
        image, thinned = read_image(Path(name), full=True), read_image(Path(name))
        assert np.array_equal(image.values.squeeze(), values)
        assert image.pixels.shape == image.values.shape != thinned.pixels.shape
        assert thinned.values is None


def test_originals_open_in_the_files_own_window(start):
    for n in range(8):
        pixels = texture(n, 24).astype(np.uint16) * 16
        write_dicom(f"{n}.dcm", pixels, "MONOCHROME1", WindowCenter=2000, WindowWidth=1000)
    table = pd.DataFrame({"path": [f"{n}.dcm" for n in range(8)], "label": [*"abababab"]})
    reply = ask(start(table, Settings(decisions="d.csv")), "/original/0")
    assert json.loads(reply.headers["X-Scan"])["window"] == pytest.approx([2500, 1500], abs=5)
    assert np.frombuffer(reply.body, np.uint16).max() > 3000
