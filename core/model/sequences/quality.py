"""The paper's measures of a clustering against known classes (Eqs. 12-15)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from catdrift.arrays import Floats


def contingency(clusters: ArrayLike, classes: ArrayLike) -> Floats:
    """How many rows of each cluster are in each class."""
    rows, columns = (np.unique(labels, return_inverse=True)[1] for labels in (clusters, classes))
    table = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(table, (rows, columns), 1)
    return table


def purity(clusters: ArrayLike, classes: ArrayLike) -> float:
    """Eq. 12: the share of rows that are in their cluster's commonest class."""
    table = contingency(clusters, classes)
    return float(table.max(axis=1).sum() / table.sum())


def entropy(clusters: ArrayLike, classes: ArrayLike) -> float:
    """Eq. 14, in bits: the entropy of the classes within each cluster, weighted by its size."""
    table = contingency(clusters, classes)
    shares = table / table.sum(axis=1, keepdims=True)
    return float(-(table * np.log2(np.where(table > 0, shares, 1))).sum() / table.sum())


def running_purity(first: float, later: float, sizes: Sequence[int]) -> float:
    """Eq. 13: the first window's purity, and that of all later ones, weighted by their sizes."""
    return (first * sizes[0] + later * sum(sizes[1:])) / sum(sizes)


def running_entropy(so_far: float, latest: float, sizes: Sequence[int]) -> float:
    """Eq. 15: the entropy so far, and the latest window's, weighted by their sizes."""
    return (so_far * sum(sizes[:-1]) + latest * sizes[-1]) / sum(sizes)
