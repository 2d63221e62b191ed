import hashlib
from pathlib import Path
from unittest import mock

import pytest
from samples import read_csv

import labelaudit
from labelaudit import Settings


def contents(folder):
    return {
        p: hashlib.sha256(p.read_bytes()).digest() for p in Path(folder).rglob("*") if p.is_file()
    }


def test_inputs_are_untouched_and_new_folders_are_ignored_by_git(cli, manifest):
    before = contents(manifest.parent)
    for command in (
        ["scan"],
        ["clean", "-o", "new/c.csv"],
        ["corrupt", "--rate", 0.1, "-o", "n.csv"],
    ):
        cli(*command, manifest)
    assert contents(manifest.parent) == before
    assert (
        Path("labelaudit-out/.gitignore").read_text() == Path("new/.gitignore").read_text() == "*\n"
    )
    assert not Path(".gitignore").exists()


def test_an_input_is_never_an_output_even_with_overwrite(cli, manifest):
    Path("link.csv").symlink_to(manifest)
    image = next(manifest.parent.rglob("*.png"))
    before = contents(manifest.parent)
    for arguments in (
        ["clean", manifest, "-o", manifest],
        ["clean", manifest, "-o", "link.csv"],
        ["clean", manifest, "-o", image],
        ["corrupt", manifest, "--rate", 0.1, "-o", manifest],
        ["scan", manifest.parent, "-o", manifest.parent],
        ["scan", manifest.parent, "-o", manifest.parent / "one"],
    ):
        assert "is an input" in cli(*arguments, "--overwrite", exits=2).err
    assert contents(manifest.parent) == before


def test_a_run_replaces_only_its_own_unchanged_results(cli, manifest):
    read_csv(manifest).assign(second=lambda table: table["label"]).to_csv(manifest, index=False)
    cli("scan", manifest)
    cli("scan", manifest, "--seed", 1)
    assert "--overwrite" in cli("scan", manifest.parent, exits=2).err
    assert "--overwrite" in cli("scan", manifest, "--label-column", "second", exits=2).err
    with open("labelaudit-out/suspects.csv", "a") as file:
        file.write("my notes\n")
    cli("scan", manifest, exits=2)
    assert "my notes" in Path("labelaudit-out/suspects.csv").read_text()
    cli("scan", manifest, "--overwrite")
    Path("mine.csv").write_text("precious")
    cli("clean", manifest, "-o", "mine.csv", exits=2)


def test_results_inside_the_dataset_are_not_read_as_a_class(manifest):
    for _ in range(2):
        result = labelaudit.scan(manifest.parent, output=manifest.parent / "audit")
    assert result.summary["classes"] == ["one", "two", "zero"]
    assert result.skipped.empty


def test_an_interrupted_write_leaves_the_earlier_results_whole(manifest):
    labelaudit.scan(manifest)
    before, write = contents("labelaudit-out"), Path.write_bytes

    def interrupted(path, content):
        write(path, content[:10])
        if content.startswith(b"{"):
            raise KeyboardInterrupt

    with mock.patch.object(Path, "write_bytes", interrupted), pytest.raises(KeyboardInterrupt):
        labelaudit.scan(manifest, Settings(forget_rate=0.3))
    assert contents("labelaudit-out") == before
