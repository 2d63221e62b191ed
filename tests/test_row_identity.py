"""Whatever the file names and cells, `clean` removes the training suspects and nothing else."""

import csv
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from samples import blobs

import labelaudit
from labelaudit import Settings
from labelaudit.data.noise import plant_noise

AWKWARD = "a é肺,;|\t\"'\\\r\n\x0b\x1c\x85\u2028#="
NAMES = st.text(st.sampled_from([*AWKWARD, "\udce9"]), min_size=1, max_size=5)


def rows_of(file):
    with open(file, newline="", encoding="utf-8", errors="surrogateescape") as text:
        return list(csv.reader(text))[1:]


@settings(max_examples=12)
@given(names=st.lists(NAMES, min_size=1, max_size=6))
@example(names=["caf\udce9", " a", "a ", "a\r"])
def test_any_file_names(digits, names):
    table, files = digits.table[:120], {}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "set")
        for row, (path, label) in enumerate(table[["path", "label"]].values):
            name = names[row % len(names)]
            files[row] = f"{label}/{name}{row}.png{name * (row % 2)}"
            (root / label).mkdir(parents=True, exist_ok=True)
            shutil.copy(digits.folder / path, root / files[row])
        (root / "one" / "Icon\r").touch()
        result = labelaudit.clean(root)
        kept, removed = ([row[0] for row in rows_of(file)] for file in result.files)
        assert sorted(kept + removed) == sorted(files.values())
        shown = [os.fsencode(path).decode(errors="backslashreplace") for path in removed]
        assert sorted(shown) == sorted(result.audit.suspects["id"])
        misplaced = {files[row] for row in table.index[table["wrong"]]}
        assert len(misplaced) / 2 < len(removed) <= len(set(removed) & misplaced) + 1
        again = labelaudit.estimate_rate(result.files[0], Settings(root=root))
        assert (len(again.scores), len(again.skipped)) == (len(kept), 0)


@settings(max_examples=25)
@given(cells=st.lists(st.text(AWKWARD, max_size=5), min_size=1, max_size=8))
def test_any_cells(cells):
    truth = np.arange(200) % 2
    labels = plant_noise(truth, 0.1, "symmetric", np.random.default_rng(0))
    rows = [
        [
            cells[n % len(cells)],
            str(labels[n]),
            "test" if n % 5 == 0 else "train",
            f"{cells[-1]}{n}",
        ]
        for n in range(200)
    ]
    with tempfile.TemporaryDirectory() as folder:
        with open(manifest := Path(folder, "m.csv"), "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["note", "label", "split", "id"], *rows])
        np.save(vectors := Path(folder, "e.npy"), blobs(truth, 8))
        result = labelaudit.clean(manifest, Settings(embeddings=vectors, forget_rate=0.1))
        kept, removed = map(rows_of, result.files)
    suspects = result.audit.suspects
    gone = sorted(suspects.index[suspects["split"] == "train"])
    assert removed == [rows[n] for n in gone]
    assert kept == [row for n, row in enumerate(rows) if n not in gone]
    assert gone
