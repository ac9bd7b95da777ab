"""CRPSA's representative points, and the relevant degree between two clusters' points."""

from dataclasses import dataclass

import numpy as np

from catdrift.arrays import Floats, Ints
from catdrift.model.sequences.partition import Points


@dataclass(frozen=True, eq=False)
class Representatives:
    """A cluster's representative points, and the density factor of each."""

    points: Ints
    factors: Floats


def density_factors(gaps: Floats, weights: Floats) -> Floats:
    """Eq. 2: the share of a cluster that is nearest to each representative.

    `gaps` has a row for each member and a column for each representative.
    """
    return np.bincount(gaps.argmin(axis=1), weights, gaps.shape[1]) / weights.sum()


def represent(
    points: Points, members: Ints, density: Floats, most: int, least_factor: float
) -> Representatives:
    """CRPSA, lines 15-29: points far apart within a cluster's denser half.

    One that stands for under θ of the cluster is noise, and the next in line takes its place.
    """
    dense = members[np.argsort(-density[members], kind="stable")[: (len(members) + 1) // 2]]
    line = _furthest_first(points, dense, 2 * most)
    chosen, waiting = line[:most], line[most:]
    while True:
        factors = density_factors(points.gaps[np.ix_(members, chosen)], points.weights[members])
        weak = factors < min(least_factor, factors.max())
        if not weak.any():
            return Representatives(chosen, factors)
        chosen, waiting = np.append(chosen[~weak], waiting[: weak.sum()]), waiting[weak.sum() :]


def relevant_degree(
    gaps: Floats, first: Representatives, second: Representatives, neighbours: int
) -> float:
    """Eq. 3: the density factors of the points with one of the other cluster's among their K
    nearest. The paper sums over an intersection, which is empty; its Example 1 uses the union."""
    both = np.concatenate([first.points, second.points])
    side = np.arange(len(both)) < len(first.points)
    between = gaps[np.ix_(both, both)] + np.diag(np.full(len(both), np.inf))
    nearest = np.argsort(between, axis=1, kind="stable")[:, : min(neighbours, len(both) - 1)]
    crossing = (side[nearest] != side[:, None]).any(axis=1)
    return float(np.concatenate([first.factors, second.factors])[crossing].sum())


def _furthest_first(points: Points, rows: Ints, most: int) -> Ints:
    chosen, nearest = [rows[0]], points.gaps[rows[0], rows]
    while len(chosen) < most and nearest.max() > 1e-6:
        chosen.append(rows[nearest.argmax()])
        nearest = np.minimum(nearest, points.gaps[chosen[-1], rows])
    return np.array(chosen)
