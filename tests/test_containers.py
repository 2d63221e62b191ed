"""Workbooks, JSON and sets of tables: read as a CSV is, and written back as they came."""

import datetime
import json
import pickle
import re
import tracemalloc
from pathlib import Path
from zipfile import ZipFile

import datasets
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font
from samples import f1, texture, write_folders

import labelaudit
from labelaudit import InputError
from labelaudit.core.options import LayoutOptions
from labelaudit.data import load_dataset
from labelaudit.data.manifests.table import cell_text
from labelaudit.data.pixels import identify, load_source, spool


def load(source, **options):
    return load_dataset(source, LayoutOptions(**options))


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def task(image, *choices, **extra):
    def annotation(user, choice):
        result = {"from_name": "choice", "to_name": "image", "type": "choices"}
        return {"completed_by": user, "result": [result | {"value": {"choices": [choice]}}]}

    annotations = [annotation(*pair) for pair in enumerate(choices, 1)]
    return {"id": 1, "data": {"image": image}, "annotations": annotations} | extra


def write_table(path, table):
    """In the format that the file's name says."""
    records = table.to_dict("records")
    if path.suffix == ".xlsx":
        rows = [["Reads, 2024"], [], [*table], *table.to_numpy().tolist()]
        write_workbook(path, Notes=[["Read by two people"]], Reads=rows)
    elif path.stem == "monai":
        path.write_text(json.dumps({"name": "x", "training": records}))
    elif path.stem == "studio":
        path.write_text(json.dumps([task(row["image"], str(row["label"])) for row in records]))
    elif path.suffix in (".json", ".jsonl"):
        table.to_json(path, orient="records", lines=path.stem == "lines")
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, index=False, header=False, sep=" " if path.suffix == ".txt" else ",")


NAMES = ["m.xlsx", "lines.jsonl", "lines.json", "m.json", "monai.json", "studio.json", "bare.csv",
         "bare.txt", "m.parquet"]  # fmt: skip


@pytest.mark.parametrize("name", NAMES)
def test_clean_gives_each_format_back(name, cli, digits):
    table = digits.table[["path", "label"]].rename(columns={"path": "image"})
    write_table(path := Path(name), table)
    cli("clean", path, "--root", digits.folder)
    kept, removed = (
        load(f"{path.stem}.{part}{path.suffix}", root=digits.folder)
        for part in ("cleaned", "removed")
    )
    assert type(kept.table) is type(load(path, root=digits.folder).table)
    assert f1(removed.samples.ids, table["image"][digits.table["wrong"]]) > 0.95
    rows = [
        row for d in (kept, removed) for row in zip(d.samples.ids, d.samples.labels, strict=True)
    ]
    assert sorted(rows) == sorted(table.itertuples(index=False, name=None))


@pytest.mark.parametrize("name", [*NAMES, "frame", "categories"])
@pytest.mark.parametrize("labels", [[0, 1, 0], [True, False, True], ["a", "b", "a"]], ids=str)
@pytest.mark.parametrize("new", ["-1", "a|b", "=1+1", "0.5"])
def test_any_text_can_be_written_into_a_cell(name, labels, new):
    table = pd.DataFrame({"image": ["1.png", "2.png", "3.png"], "label": labels})
    if "." in name:
        write_table(Path(name), table)
    source = name if "." in name else table.astype({"label": "category"} if name != "frame" else {})
    dataset, edits = load(source), {1: {"label": new}}
    Path(out := f"out{dataset.table.suffix}").write_bytes(dataset.table.render([1, 2], edits))
    # Beside a -1, a typed column's flags become numbers.
    expected = [[new, str(labels[2])], *[[new, "1"]] * (new == "-1" and labels[2] is True)]
    assert load(out).table.cells["label"].tolist() in expected
    assert [*map(cell_text, dataset.table.frame([1, 2], edits)["label"])] in expected


def test_a_workbook_loses_no_cell_of_a_kept_row():
    day = datetime.datetime(2024, 2, 1)
    rows = [[n, "ab"[n % 2], f"P{n}", day, 0.5 * n, f"=E{n + 3}*2", "text"] for n in range(4)]
    header = ["id", "label", "patient", "day", "size", "twice", "note"]
    totals = [["=SUM(Reads!E3:E6)", "=Reads!B6"]]
    book = write_workbook("m.xlsx", Reads=[["Title"], header, *rows], Totals=totals)
    sheet = book["Reads"]
    sheet["G6"].value, sheet["G6"].data_type = "=not a formula", "s"
    sheet["B6"].font, sheet["B6"].comment = Font(bold=True), Comment("Sure", "Ana")
    sheet["A6"].number_format, sheet["C6"].hyperlink = "000", "p3.html"
    sheet.merge_cells("C3:C4")
    book.save("m.xlsx")
    dataset = load("m.xlsx")
    assert dataset.samples.ids.tolist() == ["0", "1", "2", "003"]
    assert dataset.samples.groups.tolist() == ["P0", "P0", "P2", "P3"]
    Path("out.xlsx").write_bytes(dataset.manifest([1, 3], {1: "a"}))
    book = openpyxl.load_workbook("out.xlsx")
    sheet = book["Reads"]
    assert [list(row) for row in sheet.values][1:] == [
        header,
        [1, "a", "P0", day, 0.5, "=E3*2", "text"],
        [3, "b", "P3", day, 1.5, "=E4*2", "=not a formula"],
    ]
    assert (sheet["A1"].value, sheet["G4"].data_type, sheet["B4"].font.b) == ("Title", "s", True)
    assert (sheet["B4"].comment.text, sheet["C4"].hyperlink.ref) == ("Sure", "C4")
    assert [*book["Totals"].values] == [("=SUM(Reads!E3:E4)", "=Reads!B4")]


def test_a_formula_in_a_kept_row_keeps_its_result():
    write_workbook("plain.xlsx", Reads=[["path", "label"], ["=6+1", "a"]])
    with ZipFile("plain.xlsx") as plain, ZipFile("m.xlsx", "w") as saved:  # As Excel saves it.
        for name in plain.namelist():
            saved.writestr(name, re.sub(rb"</f><v ?/?>(</v>)?", b"</f><v>7</v>", plain.read(name)))
    Path("out.xlsx").write_bytes(load("m.xlsx").manifest([0]))
    assert load("out.xlsx").samples.ids.tolist() == ["7"]


def test_sheets_named_for_splits_are_one_dataset():
    rows = [["path", "label"], ["1", "a"], ["2", "b"]]
    write_workbook("m.xlsx", Train=rows, Test=[rows[0], ["3", "a"]], Key=[["a", "ill"]])
    dataset = load("m.xlsx")
    assert dataset.samples.held_out.tolist() == [False, False, True]
    Path("out.xlsx").write_bytes(dataset.manifest([1, 2]))
    assert load("out.xlsx").samples.ids.tolist() == ["2", "3"]


@pytest.mark.parametrize(
    "name", ["metadata.csv", "metadata.jsonl", "metadata.parquet", "_classes.csv"]
)
def test_a_table_in_each_split_s_folder(name, digits):
    splits = np.where(digits.table.index < 350, "train", "test")
    written = write_folders(Path("set"), digits.table.assign(label=splits))
    table = digits.table[["label"]].assign(file_name=written["path"].str.partition("/")[2])
    for split, part in table.groupby(splits):
        file = Path("set", split, name)
        if name == "_classes.csv":
            part = pd.get_dummies(part, columns=["label"], prefix=" ", prefix_sep="", dtype=int)
        if file.suffix == ".csv":
            part.to_csv(file, index=False)
        else:
            write_table(file.with_stem("lines"), part)
            file.with_stem("lines").rename(file)
    result = labelaudit.clean("set")
    assert set(result.audit.split_rates) == {"train", "test"}
    wrong = written["path"][digits.table["wrong"] & (splits == "train")]
    assert f1(load(f"set.removed{file.suffix}", root="set").samples.ids, wrong) > 0.9
    assert load(f"set.cleaned{file.suffix}", root="set").samples.held_out.sum() == 100


def test_parquet_shards_are_one_dataset(cli, digits):
    files = [{"bytes": (digits.folder / p).read_bytes(), "path": p} for p in digits.table["path"]]
    kinds = {"image": datasets.Image(), "label": datasets.ClassLabel(names=["one", "two", "zero"])}
    whole = datasets.Dataset.from_dict(
        {"image": files, "label": digits.table["label"].tolist()}, datasets.Features(kinds)
    )
    Path("set/data").mkdir(parents=True)
    for n, name in enumerate(
        ["test-00000-of-00001", "train-00000-of-00002", "train-00001-of-00002"]
    ):
        whole.shard(3, n).to_parquet(f"set/data/{name}.parquet")
    result = labelaudit.clean("set")
    assert f1(result.removed, digits.table.index[150:][digits.table["wrong"][150:]]) > 0.95
    cleaned = datasets.Dataset.from_parquet("set.cleaned.parquet", cache_dir="cache")
    assert cleaned.features["label"] == kinds["label"] and cleaned[0]["image"].size == (8, 8)
    assert list(cleaned["split"]).count("test") == 150
    assert "one of 2 shards" in load("set/data/train-00000-of-00002.parquet").notices[-1]
    shard = "set/data/train-00000-of-00002.parquet"
    assert "an input too" in cli("clean", "set", "-o", shard, "--overwrite", exits=2).err
    Path("new.parquet").write_bytes(load("set").manifest([0], {0: "three"}))
    assert load("new.parquet").samples.labels.tolist() == ["three"]


@pytest.mark.parametrize("name", ["big.npz", "packed.npz", "big.parquet"])
def test_memory_does_not_grow_with_embedded_images(name, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 2**20)
    images = np.repeat(texture(0, 256)[None], 800, axis=0)
    images[:, 0, :2] = np.arange(800, dtype=np.uint16).view(np.uint8).reshape(-1, 2)
    labels, last = np.arange(800) % 2, images[-1]
    if name.endswith("parquet"):
        table = pa.table({"image": [image.tobytes() for image in images], "label": labels})
        pq.write_table(table, name)
        last = last.tobytes()
    else:
        save = np.savez if name == "big.npz" else np.savez_compressed
        save(name, train_images=images, train_labels=labels)
    before = pa.total_allocated_bytes()
    tracemalloc.start()
    dataset = load(name)
    dataset.manifest(range(800))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + pa.total_allocated_bytes() - before < images.nbytes / 2
    source = dataset.samples.sources[-1]
    assert identify(source) == identify(last) == identify(pickle.loads(pickle.dumps(source)))
    assert type(load_source(source)) is type(last)


def test_an_archive_in_fortran_order():
    images = np.stack([texture(n) for n in range(3)])
    np.savez("f.npz", train_images=np.asfortranarray(images), train_labels=[0, 1, 0])
    assert np.array_equal([*map(load_source, load("f.npz").samples.sources)], images)


def test_monai_lists_are_splits_and_stay_lists():
    lists = {
        "numTraining": 2,
        "training": [{"image": "1.nii", "label": 0}, {"image": "2.nii", "label": 1}],
        "validation": [{"image": "3.nii", "label": 1}],
        "test": ["4.nii"],
    }
    Path("m.json").write_text(json.dumps(lists))
    dataset = load("m.json")
    assert dataset.samples.splits.tolist() == ["training", "training", "validation", "test"]
    assert dataset.samples.held_out.tolist() == [False, False, True, True]
    written = json.loads(dataset.manifest([1, 2, 3], {1: "0"}))
    assert written == lists | {"numTraining": 1, "training": [{"image": "2.nii", "label": 0}]}


def test_label_studio_annotators_have_a_column_each_and_keep_their_answers():
    tasks = [task("1.png", "a", "b", "b"), task("2.png", "a", "b"), task("3.png")]
    tasks[1]["annotations"][0]["was_cancelled"] = True
    Path("m.json").write_text(json.dumps(tasks))
    dataset = load("m.json")
    assert dataset.table.cells.to_dict("list") == {
        "image": ["1.png", "2.png", "3.png"],
        "label": ["b", "b", ""],
        "annotator_1": ["a", "", ""],
        "annotator_2": ["b", "b", ""],
        "annotator_3": ["b", "", ""],
    }
    Path("out.json").write_bytes(dataset.manifest([0, 1, 2], dict.fromkeys(range(3), "a")))
    cells = load("out.json").table.cells
    assert cells["label"].tolist() == ["a"] * 3
    assert cells.iloc[0, 2:].tolist() == ["a", "b", "b"]


def test_label_studio_s_csv():
    Path("m.csv").write_text(
        "annotation_id,annotator,choice,id,image\n5,1,a,1,/data/upload/1/x.png\n"
    )
    assert load("m.csv").columns == {"path": "image", "label": "choice"}


@pytest.mark.parametrize(
    "text",
    [
        "a.png,y\nb.png,n\nc.png,y\n",
        "Reads\n\na.png;y\nb.png;n\nc.png;y\n",
        "a,train,y\nb,train,n\nc,test,y\n".replace("y", "Yes"),
        "y,a.png\nn,b.png\ny,c.png\n",
    ],
)
def test_a_table_with_no_header_keeps_its_first_row(text):
    Path("m.csv").write_text(text)
    dataset = load("m.csv")
    assert [id_[0] for id_ in dataset.samples.ids] == ["a", "b", "c"]
    assert [label[0].lower() for label in dataset.samples.labels] == ["y", "n", "y"]
    assert dataset.manifest([0, 1, 2]).decode() == text


BOX = {"from_name": "box", "type": "rectanglelabels", "value": {"x": 1, "y": 2}}
COCO = json.dumps({"images": [{"id": 1}], "annotations": [{"image_id": 1, "bbox": [0, 0, 2, 2]}]})


@pytest.mark.parametrize(
    ("given", "files"),
    [
        ("set/a.json", {"a.json": COCO}),
        ("set", {"annotations/instances.json": COCO, "train2017/1.jpg": "", "val2017/2.jpg": ""}),
        ("set", {"train/_annotations.coco.json": COCO, "train/1.jpg": "", "valid/2.jpg": ""}),
        ("set", {"images/train/1.jpg": "", "labels/train/1.txt": "0 0.5 0.5 0.1 0.2\n"}),
        ("set", {"train/images/1.jpg": "", "train/labels/1.txt": "3 0.5 0.5 1 0.2\n"}),
        ("set", {"JPEGImages/1.jpg": "", "Annotations/1.xml": "<object><bndbox>"}),
        ("set/data.yaml", {"data.yaml": "train: images/train\nnames:\n  0: cell\n"}),
        ("set/a.json", {"a.json": json.dumps([task("1.png", annotations=[{"result": [BOX]}])])}),
    ],
)
def test_boxes_are_refused_as_detection_data(given, files, cli):
    for name, text in files.items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_text(text)
    assert "is detection data" in cli("scan", given, exits=2).err


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.json", '{"training": [{"image": "1.nii", "label": "s/1.nii"}]}', "segmentation data"),
        ("m.jsonl", '{"image": "1.png"}\n{"image": \n', "line 2 is not JSON"),
        ("m.json", '{"a": 1}', "one list of objects"),
        ("m.json", "[1, 2]", "must be objects"),
        ("m.json", "[" * 100_000, "nests too deeply"),
        ("m.xlsx", "path,label", "no Excel workbook"),
        ("m.xls", "", r"Save it as CSV, \.xlsx"),
        ("m.csv", "a.png,1,0\nb.png,2,0\n", "--label-column"),
    ],
    ids=range(8),
)
def test_unclear_files_are_refused_with_the_cause(name, text, cause):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=cause):
        load(name)
