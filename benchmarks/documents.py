"""Runs a benchmark's parts, and puts their tables into the page that describes it."""

import argparse
import contextlib
import re
import tempfile
from pathlib import Path

tiny = False  # Set by --tiny, so read it only inside a part.


def size(full, small):
    """`small` under --tiny, which shows that a benchmark still runs, and measures nothing."""
    return small if tiny else full


def markdown(rows):
    """`rows` are dictionaries with the same keys."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def fill(page, name, rows):
    """Replaces what stands between <!-- name --> and <!-- end -->. Under --tiny, only prints."""
    table = markdown(rows)
    if tiny:
        print(f"<!-- {name} -->")
    print(table, end="\n\n", flush=True)
    block = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    text, found = block.subn(lambda _: table + "\n", page.read_text(), count=1)
    assert found, f"{page.name} has no block <!-- {name} -->"
    if not tiny:
        page.write_text(text)


def run_parts(description, *functions, first=lambda data: None):
    """Calls those named on the command line, or all, with the data, each in a scratch folder."""
    global tiny
    parts = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--tiny", action="store_true", help="small inputs, and no page rewritten")
    arguments = parser.parse_intermixed_args()
    tiny = arguments.tiny
    with tempfile.TemporaryDirectory() as shared:
        with contextlib.chdir(shared):
            first(arguments.data)
        for name in arguments.parts:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                parts[name](arguments.data)
