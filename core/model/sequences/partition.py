"""The first partition of a sample (CRPSA, lines 1-14), worked on its pairwise products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from catdrift.arrays import Floats, Ints, totals


@dataclass(frozen=True, eq=False)
class Points:
    """Weighted vectors, known only by the product of each with each."""

    products: Floats
    weights: Floats

    @classmethod
    def of(cls, vectors: sparse.csr_array, weights: Floats) -> Self:
        return cls((vectors @ vectors.T).toarray(), weights)

    def __len__(self) -> int:
        return len(self.weights)

    def only(self, rows: Ints) -> Self:
        return type(self)(self.products[np.ix_(rows, rows)], self.weights[rows])

    @cached_property
    def gaps(self) -> Floats:
        """Squared distances (Eq. 1)."""
        lengths = self.products.diagonal()
        return np.maximum(lengths[:, None] + lengths - 2 * self.products, 0)

    def members(self, labels: Ints) -> sparse.csr_array:
        """Each point's weight in each cluster."""
        return sparse.csr_array((self.weights, (labels, np.arange(len(labels)))))

    def sum_products(self, labels: Ints) -> tuple[Floats, Floats]:
        """The products of the clusters' vector sums, and the clusters' weights."""
        members = self.members(labels)
        return members @ (members @ self.products).T, totals(labels, self.weights)


def densities(points: Points, neighbours: int, radius: float | None) -> Floats:
    """NSD: the weight within η of each point. η defaults to the median reach of K neighbours."""
    nth = min(neighbours, len(points) - 1)
    reach = np.median(np.partition(points.gaps, nth)[:, nth]) if radius is None else radius**2
    return np.einsum("ij,j->i", points.gaps <= reach, points.weights)


def seed_partition(points: Points, first: int, count: int) -> Ints:
    """Around `count` centres: `first`, then each the point that most lowers the squared distances.

    The paper takes the point furthest from the last centre, which is nearly always an outlier.
    """
    weighted = points.gaps * points.weights.astype(points.gaps.dtype)
    labels, nearest = np.zeros(len(points), int), weighted[first].copy()
    left = np.minimum(weighted, nearest).sum(axis=1, dtype=float)
    for label in range(1, count):
        centre = weighted[left.argmin()]
        won = np.flatnonzero(centre < nearest - 1e-6)
        if not len(won):
            break
        block = weighted[:, won]
        left -= (np.minimum(block, nearest[won]) - np.minimum(block, centre[won])).sum(axis=1)
        labels[won], nearest[won] = label, centre[won]
    return np.unique(labels, return_inverse=True)[1]


def refine(points: Points, labels: Ints, rounds: int = 20) -> Ints:
    """Hartigan's moves. Unlike Lloyd's they discount a point's pull on its own centre, which in
    many dimensions is enough to hold it there."""
    labels, weights = labels.copy(), points.weights
    lengths = points.products.diagonal().astype(float)
    members = points.members(labels)
    pulls = members @ points.products
    sum_lengths, sizes = (members @ pulls.T).diagonal().copy(), totals(labels, weights)

    def best(rows: Ints) -> Ints:
        own, each, weight = labels[rows], np.arange(len(rows)), weights[rows]
        gaps = lengths[rows, None] - 2 * pulls[:, rows].T / sizes + sum_lengths / sizes**2
        costs = gaps * sizes / (sizes + weight[:, None])
        rest = sizes[own] - weight
        leaving = gaps[each, own] * sizes[own] / np.maximum(rest, 1e-9) - 1e-6
        costs[each, own] = np.where(rest > 0, leaving, -np.inf)
        return costs.argmin(axis=1)

    for _ in range(rounds):
        restless = np.flatnonzero(best(np.arange(len(points))) != labels)
        if not len(restless):
            break
        for row in restless:
            old, new, weight = labels[row], best(np.array([row]))[0], weights[row]
            if old != new:
                for cluster, change in ((old, -weight), (new, weight)):
                    sum_lengths[cluster] += (
                        change**2 * lengths[row] + 2 * change * pulls[cluster, row]
                    )
                    pulls[cluster] += change * points.products[row]
                    sizes[cluster] += change
                labels[row] = new
    return labels
