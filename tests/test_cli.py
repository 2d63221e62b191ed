import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from samples import blobs, read_csv, write_embedded, write_folders
from typer.main import get_command

from labelaudit.cli.commands import app

DOCS = Path(__file__).parents[1] / "docs"
TOP = get_command(app).commands
COMMANDS = TOP | {f"cache {name}": command for name, command in TOP["cache"].commands.items()}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_example_in_each_help_runs(cli, digits, name, monkeypatch):
    monkeypatch.setattr("labelaudit.jobs.review.Review.wait", lambda self: None)
    table = write_folders(Path("xrays"), digits.table.assign(label=digits.table["truth"]))
    table.assign(path="xrays/" + table["path"])[["path", "label"]].to_csv("labels.csv", index=False)
    if name == "predict":
        cli("retrain", "xrays", "-o", "model")
    example = re.search(r"Example: labelaudit (.*)", cli(*name.split(), "--help").out)[1]
    assert cli(*shlex.split(example)).out


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_documented(name):
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    options = [
        o for parameter in COMMANDS[name].params for o in parameter.opts if o.startswith("--")
    ]
    assert [word for word in (f"labelaudit {name}", *options) if word not in manual] == []


@pytest.mark.parametrize("arguments", ["--help", "scan", "gate data --max-rate 5"])
def test_help_and_usage_errors_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "labelaudit", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == (0 if arguments == "--help" else 2)
    assert not re.search(r"\| +(torch|numpy|pandas)$", result.stderr, re.MULTILINE)


def test_an_internal_error_exits_4(cli, digits):
    with mock.patch("labelaudit.jobs.scan.run_audit", side_effect=ZeroDivisionError):
        assert "bug" in cli("scan", digits.folder, exits=4).err


def test_an_absent_device_is_refused(cli, digits):
    assert "not available" in cli("scan", digits.folder, "--device", "tpu", exits=2).err


def test_labels_stay_text_in_the_terminal_and_in_spreadsheets(cli, manifest):
    names = {
        "zero": "::error::[red]\x1b[2J" + " and some more words" * 5,
        "one": "=1+1",
        "two": "##[error]",
    }
    read_csv(manifest).replace({"label": names}).to_csv(manifest, index=False)
    printed = cli("scan", manifest).out
    assert "[red]\\x1b[2J" in printed
    assert "##[" not in printed
    assert not re.search(r"^\s*::", printed, re.MULTILINE)
    assert "'=1+1" in set(read_csv("labelaudit-out/suspects.csv")["label"])
    assert "=1+1" in set(read_csv("labelaudit-out/cleaned.csv")["label"])


def test_the_python_examples_run(manifest, monkeypatch, capsys):
    monkeypatch.chdir(manifest.parent)
    for example in re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL):
        exec(example, {})
    assert float(capsys.readouterr().out.split()[0]) == pytest.approx(0.1, abs=0.02)


def test_class_names_that_the_output_s_code_page_lacks():
    truth = np.arange(200) % 2
    write_embedded(blobs(truth), label=np.array(["正常", "肺炎"])[truth])
    printed = {}
    for command in ("scan", "gate --max-class-rate 0.5", "retrain", "predict labelaudit-model"):
        line = [sys.executable, "-m", "labelaudit", *command.split(), "table.csv"]
        printed[command] = subprocess.check_output(
            [*line, "--embeddings", "vectors.npy"], env=os.environ | {"PYTHONIOENCODING": "cp1252"}
        )
    assert rb"\u80ba\u708e" in printed["scan"]
    assert printed["predict labelaudit-model"].decode().count("肺炎") == 100
