import csv
import io
import json
import tempfile
import tracemalloc
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import FIXTURES, f1

import labelaudit
from labelaudit import InputError
from labelaudit.core.options import LayoutOptions
from labelaudit.data import load_dataset


def load(text, *files, **options):
    for file in files:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).touch()
    Path("m.csv").write_text(text)
    return load_dataset("m.csv", LayoutOptions(**options))


def labels(text, **options):
    return load(text, **options).samples.labels.tolist()


@pytest.mark.parametrize("file", sorted((FIXTURES / "manifests").iterdir()), ids=lambda f: f.name)
def test_saved_forms_read_alike(file):
    samples = load_dataset(file, LayoutOptions()).samples
    assert samples.labels.tolist() == ["bénin", "None", "NA", "bénin", "007", ""]
    assert samples.groups.tolist() == ["001", "001", "002", "003", "004", "005"]
    assert samples.held_out.tolist() == [False] * 4 + [True] * 2


@given(
    notes=st.lists(st.text("ab é,;\t|\"'\\\n", max_size=6), min_size=4, max_size=12),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.booleans(),
    removed=st.sets(st.integers(0, 3)),
)
def test_kept_plus_removed_rows_are_the_input(
    notes, delimiter, encoding, ending, quoting, title, removed
):
    def line(*cells):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting).writerow(
            cells
        )
        return text.getvalue()

    top = line("LabelColumn, final") * title + line("path", "label", "note")
    rows = [line(f"{n}.png", f"c{n % 2}", note) for n, note in enumerate(notes)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.csv").write_bytes((top + "".join(rows) + line("", "", "")).encode(encoding))
        dataset = load_dataset(Path(folder, "m.csv"), LayoutOptions())
    assert dataset.samples.labels.tolist() == [f"c{n % 2}" for n in range(len(rows))]
    for part in (sorted(removed), sorted(set(range(len(rows))) - removed)):
        assert dataset.manifest(part) == (top + "".join(rows[n] for n in part)).encode(encoding)
    edited = dataset.manifest([0], {0: "c1"}).decode(encoding).removeprefix(top)
    assert next(csv.reader([edited], delimiter=delimiter)) == ["0.png", "c1", notes[0]]


def test_spellings_of_a_word_merge_with_a_notice_but_letters_stay_distinct():
    dataset = load("path,label\n1,Benign\n2, benign\n3,benign\n4,a\n5,A\n6,007\n7,7\n8,nan\n")
    assert dataset.samples.labels.tolist() == [*["benign"] * 3, "a", "A", "007", "7", "nan"]
    assert dataset.notices == ["Read 'Benign' as 'benign'."]


def test_blank_and_uncertain_labels():
    options = {"label_column": "edema", "blank_label": "0", "ignore_label": ["-1"]}
    dataset = load("Path,Edema\n1,1.0\n2,\n3,-1.0\n4,0.0\n", **options)
    assert dataset.samples.labels.tolist() == ["1.0", "0.0", "-1.0", "0.0"]
    assert (*dataset.skipped.rows, *dataset.skipped.reasons) == (2, "label ignored")


def test_one_hot_columns_are_read_and_written():
    dataset = load("image,MEL,NV,age\n1,1.0,0.0,50\n2,0.0,1.0,60\n")
    assert dataset.samples.labels.tolist() == ["MEL", "NV"]
    assert dataset.manifest([0], {0: "NV"}) == b"image,MEL,NV,age\n1,0.0,1.0,50\n"


@pytest.mark.parametrize(
    ("text", "mass"),
    [
        ("path,Mass,Edema\n1,1,1\n2,0,1\n3,1,0\n", ["1", "0", "1"]),
        ("path,Finding Labels\n1,Mass|Edema\n2,Edema\n3,Mass\n", ["Mass", "not Mass", "Mass"]),
    ],
)
def test_one_of_several_findings_can_be_chosen(text, mass):
    assert sorted(load(text).label_column.findings.names) == ["Edema", "Mass"]
    assert labels(text, label_column="Mass") == mass


def test_ids_resolve_without_extension_and_as_typed_on_windows():
    files = ["train_images/a.png", "train_images/007.nii.gz", "train_images/sub/C.JPG"]
    dataset = load(
        "id,label\na,x\n007,y\nSub\\c.jpg,x\n", *files, "train_images/a.json", "test_images/z.png"
    )
    assert dataset.samples.sources.tolist() == [Path(file) for file in files]
    with pytest.raises(InputError, match="matches several files"):
        load("id,label\na,x\n", "train_images/a.jpg")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("path,label\n", "no rows"),
        ("path,verdict\n1,a\n", "--label-column"),
        ("where,label\n1,a\n", "--path-column"),
        ("path,label,label\n1,a,b\n", "two columns"),
        ("path,label\n1,a\n2,b\n3,a,b\n", "line 4"),
        ('path,label\n1,"a\n2,b\n3,a\n', "never closed"),
        ('path,label,note\n1,a,"big\n2,b,ok\n3,a,"small\n', "never closed"),
        ("path,label,split\n1,a,0\n2,b,1\n", "training split"),
    ],
)
def test_unclear_manifests_are_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_parquet_with_embedded_images_and_class_names(digits):
    codes, names = pd.factorize(digits.table["label"])
    images = [
        {"bytes": (digits.folder / p).read_bytes(), "path": None} for p in digits.table["path"]
    ]
    described = {"info": {"features": {"label": {"names": list(names), "_type": "ClassLabel"}}}}
    table = pa.table(
        {"image": images, "label": codes}, metadata={"huggingface": json.dumps(described)}
    )
    pq.write_table(table, "set.parquet")
    result = labelaudit.clean("set.parquet")
    assert f1(result.removed, digits.table.index[digits.table["wrong"]]) > 0.95
    assert pq.read_table("set.removed.parquet").equals(
        table.take(result.removed), check_metadata=True
    )
    labelaudit.clean("set.parquet", relabel=True)
    assert (
        names[pd.read_parquet("set.cleaned.parquet")["label"]] == digits.table["truth"]
    ).mean() > 0.99


@pytest.mark.parametrize(
    "text",
    [
        "path,label\ndata/train/1,a\ndata\\Test\\2,b\n",
        "path,label,phase\n1,a,TrainData\n2,b,holdout\n",
    ],
)
def test_splits_are_found_in_paths_and_under_any_column_name(text):
    assert load(text).samples.held_out.tolist() == [False, True]


def test_another_folder_s_image_does_not_stand_in_for_a_missing_one():
    files = ["images/1.png", "images/2.png", "images/3.png", "masks/1.png", "masks/4.png"]
    sources = load("id,label\n1,a\n2,b\n3,a\n4,b\n", *files).samples.sources
    assert [source.exists() and source.parent.name for source in sources] == ["images"] * 3 + [
        False
    ]


def test_a_list_of_findings_keeps_its_separator():
    dataset = load("id,tags\n1,scab\n2,rust\n3,scab rust\n4,rust scab\n", label_column="rust")
    assert dataset.samples.labels.tolist() == ["not rust", "rust", "rust", "rust"]
    assert dataset.manifest([0], {0: "rust"}) == b"id,tags\n1,scab rust\n"


def test_an_embedded_checksum_is_not_the_image():
    pq.write_table(
        pa.table({"md5": [b"1", b"2"], "path": ["a", "b"], "label": [0, 1]}), "m.parquet"
    )
    assert load_dataset("m.parquet", LayoutOptions()).samples.sources.tolist() == [
        Path("a"),
        Path("b"),
    ]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["neumonía", "niño"], "cp1252"),
        (["sår", "très grave"], "cp1252"),
        (["норма", "пневмония"], "cp1251"),
        (["正常", "肺炎"], "gb18030"),
    ],
)
def test_code_pages_are_read_and_named(names, encoding):
    rows = "".join(f"{n}.png,{names[n % 2]}\n" for n in range(40))
    Path("m.csv").write_bytes(f"path,label\n{rows}".encode(encoding))
    dataset = load_dataset("m.csv", LayoutOptions())
    assert set(dataset.samples.labels) == set(names)
    assert encoding in dataset.notices[0]


def test_an_endless_line_is_refused_without_being_read():
    with open("m.csv", "wb") as file:
        file.write(b"path,label\n")
        file.truncate(2**30)
    tracemalloc.start()
    with pytest.raises(InputError, match="longer than the limit"):
        load_dataset("m.csv", LayoutOptions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**27
