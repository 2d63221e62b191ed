"""Several annotators' labels, a column each."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from labelaudit.core import limits
from labelaudit.core.errors import InputError
from labelaudit.data.manifests.columns import describe_header, find_column
from labelaudit.data.manifests.spelling import merge_spellings, spelling_key

_NOT_READ = ("", "na", "n/a", "nan", "null")
_MOST_CONFUSIONS = 50_000_000  # Annotators x classes x classes.


def read_votes(
    cells: pd.DataFrame, names: Sequence[str], ignored: Sequence[str], spellings: Iterable[str] = ()
) -> pd.DataFrame:
    """Each class in one spelling: that of `spellings`, or else the commonest."""
    columns = [find_column(cells.columns, [name]) for name in names]
    if None in columns:
        missing = names[columns.index(None)]
        raise InputError(f"--annotator-columns: there is no {missing!r}. {describe_header(cells)}")
    votes = cells[[*dict.fromkeys(columns)]]
    merged = merge_spellings(pd.Series(votes.to_numpy().ravel(), dtype=object))[0]
    chosen = {spelling_key(text): text for text in spellings}
    chosen |= dict.fromkeys(map(spelling_key, (*_NOT_READ, *ignored)), "")
    merged = merged.map({text: chosen.get(spelling_key(text), text) for text in merged.unique()})
    if (count := merged.nunique()) > limits.CLASSES or count**2 * len(names) > _MOST_CONFUSIONS:
        raise InputError(f"--annotator-columns hold {count:,} classes, which is over the limit.")
    values = merged.to_numpy(object).reshape(votes.shape)
    return pd.DataFrame(values, votes.index, votes.columns, object)


def majority(votes: pd.DataFrame) -> pd.Series:
    """Blank where nobody voted. A tie goes to the first annotator among it."""
    codes, names = pd.factorize(votes.to_numpy().ravel())
    table = pd.DataFrame({"row": np.arange(len(codes)) // votes.shape[1], "vote": codes})
    counts = (
        table[names[codes] != ""]
        .value_counts(sort=False)
        .sort_values(ascending=False, kind="stable")
    )
    first = counts.reset_index().drop_duplicates("row")
    labels = np.full(len(votes), "", object)
    labels[first["row"]] = names[first["vote"]]
    return pd.Series(labels, votes.index, object)
