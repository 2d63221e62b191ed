"""Tables of embeddings, as people save them."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs, summary_of

TRUTH = np.arange(200) % 2
IDS = [f"{row}.png" for row in range(200)]


@pytest.fixture
def vectors():
    pd.DataFrame({"path": IDS, "label": TRUTH}).to_csv("m.csv", index=False)
    return pd.DataFrame(blobs(TRUTH)[:, :4].round(3), columns=[*"abcd"]).assign(id=IDS)


@pytest.mark.parametrize("name", ["e.csv", "e.xlsx", "e.parquet"])
def test_a_column_of_text_is_left_out_and_a_gap_skips_its_row(name, vectors, cli):
    table = vectors.assign(site=["North 2", "South"] * 100, day="2024-02-01").astype(str)
    table.loc[7, "b"], table["c"] = "n/a", table["c"].str.replace("-", "\N{MINUS SIGN}")
    {"e.csv": table.to_csv, "e.xlsx": table.to_excel, "e.parquet": table.to_parquet}[name](name)
    printed = cli("scan", "m.csv", "--embeddings", name)
    assert "Left out the columns of text" in printed.err
    scores = pd.read_parquet("labelaudit-out/scores.parquet")
    assert "7.png" in str(summary_of()["skipped"]) and len(scores) == 199


@pytest.mark.parametrize(
    ("rows", "cell", "cause"),
    [([7], "1.2.3", "Column 2 of e.csv is not a plain number"), (range(90), "n/a", "in 45% of")],
)
def test_an_unusable_column_is_named(rows, cell, cause, vectors, cli):
    table = vectors.astype(str)
    table.loc[rows, "b"] = cell
    table.to_csv("e.csv", index=False)
    assert cause in cli("scan", "m.csv", "--embeddings", "e.csv", exits=2).err
