"""A manifest's files are found wherever they lie, and never mistaken for others."""

import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import f1, read_csv, summary_of, write_folders

import labelaudit
from labelaudit import InputError
from labelaudit.core.options import LayoutOptions
from labelaudit.data import load_dataset


def load(ids, files, manifest="set/m.csv", **options):
    for file in [*files, manifest]:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).touch()
    labels = [f"c{row % 2}" for row in range(len(ids))]
    pd.DataFrame({"path": ids, "label": labels}).to_csv(manifest, index=False)
    return load_dataset(manifest, LayoutOptions(**options))


def found(*arguments, **options):
    sources = load(*arguments, **options).samples.sources
    return [s.resolve().relative_to(Path.cwd()).as_posix() if s.exists() else None for s in sources]


def test_paths_that_start_above_the_manifest_with_patients_as_groups():
    ids = [f"Set-v1/train/patient{n // 2:05}/study{n % 2}/view1.jpg" for n in range(8)]
    others = ["Set-v1/valid/patient00009/study1/view1.jpg"]
    assert found(ids, ids[:-2] + others, "Set-v1/train.csv") == [*ids[:-2], None, None]
    samples = load(ids, ids, "Set-v1/train.csv").samples
    assert len(set(samples.splits)) == 1 and not samples.held_out.any()
    assert samples.groups.tolist() == [f"patient{n // 2:05}" for n in range(8)]
    assert set(load(ids, ids, "Set-v1/train.csv", group_column="").samples.groups) == {""}


def test_bare_names_spread_over_folders_beside_their_masks():
    ids = [f"{n:08}_000.png" for n in range(48)]
    files = [f"set/images_{n % 24:03}/images/{id_}" for n, id_ in enumerate(ids)]
    assert found(ids, files + [f"set/lung_masks/{id_}" for id_ in ids]) == files
    assert set(load(ids, files).samples.groups) == {""}
    with pytest.raises(InputError, match="row 1 matches several files, in 2 folders"):
        load(ids, [f"set/images_005/images/{ids[0]}"])


@pytest.mark.parametrize(
    ("id_", "file"),
    [
        ("/data/upload/3/ab12-x{}.png", "media/upload/3/ab12-x{}.png"),
        ("/data/upload/3/ab12-x{}.png", "ab12-x{}.png"),
        ("/data/upload/3/ab12cd34-x{}.png", "originals/x{}.png"),
        ("/data/local-files/?d=a/x%20{}.png", "a/x {}.png"),
        ("https://bucket.example/a/x{}.png?Signature=abc", "a/x{}.png"),
        ("D:\\Study\\Scans\\x{}.PNG", "deep/scans/x{}.png"),
    ],
)
def test_paths_of_another_machine_are_found_below_the_root(id_, file):
    files = [f"root/{file.format(n)}" for n in range(4)]
    assert found([id_.format(n) for n in range(4)], files, root="root") == files


@pytest.mark.parametrize(
    ("id_", "manifest"),
    [
        ("x{}.png", "set/labels/m.csv"),
        ("png/x{}.png", "set/a/b/m.csv"),
        ("../png/x{}", "set/a/m.csv"),
    ],
)
def test_images_near_the_manifest(id_, manifest):
    files = [f"set/png/x{n}.png" for n in range(4)]
    assert found([id_.format(n) for n in range(4)], files, manifest) == files


@pytest.mark.parametrize(
    ("ids", "files", "missing"),
    [
        (["a/1.png", "a/2.png", "b/3.png"], ["set/a/1.png", "set/b/2.png", "set/b/3.png"], [1]),
        (["test/1.png", "test/2.png"], ["set/train/1.png", "set/train/2.png"], [0, 1]),
        (["1.png", "2.png"], ["other/1.png", "other/2.png"], [0, 1]),
    ],
)
def test_no_other_file_stands_in_for_a_missing_one(ids, files, missing):
    assert [row for row, file in enumerate(found(ids, files)) if file is None] == missing


@pytest.mark.parametrize(
    ("ids", "files"),
    [
        (["1.png", "2.png", "3.png", "1.png", "2.png"], ["a/1", "a/2", "a/3", "b/1", "b/2"]),
        (["a/1.png", "b/1.png"], ["flat/1"]),
    ],
)
def test_an_ambiguous_name_is_an_error(ids, files):
    with pytest.raises(InputError, match="--root"):
        load(ids, [f"set/{file}.png" for file in files])


def test_the_folders_that_bare_names_are_found_in_give_splits():
    samples = load(
        ["1", "2", "3"], ["set/train/1.png", "set/train/2.png", "set/test/3.png"]
    ).samples
    assert samples.held_out.tolist() == [False, False, True]


@given(
    paths=st.sets(st.tuples(*[st.sampled_from("abc")] * 3), min_size=1, max_size=8),
    written=st.sampled_from(["", "x/", "/mnt/x/", "C:/x/y/"]),
    stored=st.sampled_from(["", "p/", "p/q/"]),
)
def test_a_moved_tree_is_found_file_for_file(paths, written, stored):
    names = ["/".join(parts) + ".png" for parts in sorted(paths)]
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{stored}{name}" for name in names]
        samples = load([written + name for name in names], files, f"{folder}/m.csv").samples
    assert [*map(str, samples.sources)] == files


def test_a_headerless_list_of_study_folders(cli, digits):
    table = digits.table.sort_values(["truth", "label"], ignore_index=True)
    number = table.groupby(["truth", "label"]).cumcount() // 2
    study = "Set/train/patient" + table.groupby(["truth", "label", number]).ngroup().astype(str)
    table = table.assign(study=study + "/study1/")
    write_folders(Path(), table.assign(label=table["study"].str.rstrip("/")))
    studies = table.drop_duplicates("study")
    studies[["study", "label"]].to_csv("Set/studies.csv", header=False, index=False)
    cli("scan", "Set/studies.csv")
    scores = pd.read_parquet("labelaudit-out/scores.parquet")
    assert len(scores) == len(table) and not summary_of()["skipped"]
    assert (scores["id"].str.rpartition("/")[0] == scores["group"]).all()
    result = labelaudit.clean("Set/studies.csv")
    assert f1(result.removed, table.index[table["wrong"]]) > 0.9
    again = load_dataset("Set/studies.cleaned.csv", LayoutOptions()).samples
    assert sorted(again.ids) == sorted(result.cleaned["path"])


def test_a_study_is_written_as_its_views_only_if_they_fare_differently():
    files = [f"set/s{study}/{view}.png" for study in (1, 2) for view in ("pa", "side")]
    dataset = load(["s1", "s2"], [*files, "set/s1/pa_mask.png"])
    Path("out.csv").write_bytes(dataset.manifest([0, 1, 2], {0: "c1", 1: "c1"}))
    assert read_csv("out.csv").to_numpy().tolist() == [["s1", "c1"], ["s2/pa.png", "c1"]]


@pytest.mark.parametrize(("tested", "patients"), [((1, 2), 7), ((2, 5), 5), ((1, 2, 3, 4, 5), 5)])
def test_patients_that_each_split_numbers_afresh_are_no_leak(tested, patients):
    from labelaudit.data.find_groups import groups_in_paths

    paths = [f"train/a/patient_0{n}/x.png" for n in range(1, 6)]
    paths += [f"test/a/patient_0{n}/x.png" for n in tested]
    assert len(set(groups_in_paths(paths, {"a"})[0])) == patients
