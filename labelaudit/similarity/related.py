"""Related images: slices of one volume, or flipped, rotated and cropped versions of one picture.

They are linked generously, since a false link only costs the head one neighbour.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from labelaudit.similarity.neighbours import NEIGHBOURS, Neighbours, evenly_spaced, exact_neighbours

_LINK_RATIO = 0.7
_GROUP_SIZE = 8
_FEWEST_GROUPS = 20


def related_groups(neighbours: Neighbours, copies: np.ndarray) -> np.ndarray:
    """A group number for each row. `copies` numbers the sets of copies from 0; each counts as one.

    This is Kruskal's algorithm with a limit on size, which stops a chain of look-alikes from
    running through a class. A link of ratio r may form a group of 8 / r^2: 16 for the weakest
    links, and hundreds for the close slices of a long series.
    """
    count = copies.max() + 1
    pairs, ratios = neighbours.closest_pairs(NEIGHBOURS, below=_LINK_RATIO)
    pairs = copies[pairs]
    limits = (_GROUP_SIZE / ratios.clip(1e-3) ** 2).clip(max=count / _FEWEST_GROUPS)
    parents, sizes = list(range(count)), [1] * count

    def root(row: int) -> int:
        while parents[row] != row:
            row = parents[row]
        return row

    kept = np.zeros(len(limits), bool)
    for number, (first, second, limit) in enumerate(zip(*pairs, limits, strict=True)):
        one, other = sorted((root(first), root(second)), key=sizes.__getitem__)
        if one != other and sizes[one] + sizes[other] <= limit:
            parents[one], sizes[other], kept[number] = other, sizes[one] + sizes[other], True
    return connect(count, pairs[:, kept])[copies]


def any_related(points: np.ndarray) -> bool:
    """Whether over 2% of a sample of rows have a neighbour that is plainly related to them."""
    distances = exact_neighbours(points, evenly_spaced(len(points), 200)).distances
    return bool((distances[:, 0] < 0.5 * distances[:, -1]).mean() > 0.02)


def connect(rows: int, pairs: np.ndarray) -> np.ndarray:
    """A number for each row, shared by rows that a chain of pairs links."""
    graph = sparse.coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(rows, rows))
    return connected_components(graph, directed=False)[1]
