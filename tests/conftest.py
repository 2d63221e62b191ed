import contextlib
import io
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import settings
from samples import noisy_digits, write_folders

from labelaudit.cli import main
from labelaudit.features.cache import WEIGHTS

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user") / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABELAUDIT_CACHE_DIR", str(folder))
        patch.delenv("GITHUB_STEP_SUMMARY", raising=False)
        yield folder


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def empty_cache(cache, scanned, tmp_path):
    """Has the weights, and no features."""
    shutil.copytree(cache / WEIGHTS, tmp_path / "empty" / WEIGHTS, copy_function=os.link)
    return tmp_path / "empty"


@pytest.fixture(scope="session")
def cli():
    """Runs the real command line, and checks its exit code."""

    def run(*arguments, exits=0):
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.object(sys, "argv", ["labelaudit", *map(str, arguments)]),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as end,
        ):
            main()
        assert (end.value.code or 0) == exits, err.getvalue() + out.getvalue()
        return SimpleNamespace(out=out.getvalue(), err=err.getvalue())

    return run


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """Class folders of three digits, a tenth of them misplaced. Tests must not change them."""
    folder, table = tmp_path_factory.mktemp("data") / "digits", noisy_digits()
    return SimpleNamespace(folder=folder, table=write_folders(folder, table))


@pytest.fixture(scope="session")
def scanned(cli, digits, tmp_path_factory):
    output = tmp_path_factory.mktemp("results") / "out"
    return SimpleNamespace(folder=output, printed=cli("scan", digits.folder, "-o", output))


@pytest.fixture
def manifest(digits, tmp_path):
    """A copy of the digits that a test may change, with labels.csv beside the class folders."""
    shutil.copytree(digits.folder, tmp_path / "data")
    digits.table[["path", "label"]].to_csv(tmp_path / "data" / "labels.csv", index=False)
    return tmp_path / "data" / "labels.csv"


@pytest.fixture(scope="session")
def public():
    """Public datasets and format files, which the repository may not redistribute."""
    folder = Path(os.environ.get("LABELAUDIT_TEST_DATA", "unset"))
    if not (folder / "data").is_dir():
        pytest.skip("LABELAUDIT_TEST_DATA does not name a folder with data/ and formats/")
    return folder
