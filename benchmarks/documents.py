"""Puts a benchmark's tables into the page that describes it."""

import re


def markdown(rows):
    """`rows` are dictionaries with the same keys."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def fill(page, name, rows):
    """Replaces what stands between <!-- name --> and <!-- end -->."""
    table = markdown(rows)
    print(table, end="\n\n", flush=True)
    block = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(block.sub(lambda _: table + "\n", page.read_text()))
