"""Drift in the clusters' shares of the stream."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from catdrift.arrays import Flags, Floats

# As squared distances between share vectors: 4 points and 12 points passing between two clusters.
LOWEST_FLOOR, HIGHEST_FLOOR = 0.003, 0.03
SLOW_FACTOR = 2
# Noise passes the bound less than once in e⁶ windows; in practice far less, as the bound is loose.
SURPRISE = 6


@dataclass(frozen=True, eq=False)
class Mix:
    """The clusters' shares in one calm stretch of the stream.

    Attributes:
        shares: Running shares, halved at each window.
        anchor: The shares at the stretch's start, for seeing slow drift.
        size: The latest window's size.
        anchor_size: The first window's size.
        window: The latest window's id.
    """

    shares: Floats
    anchor: Floats
    size: int
    anchor_size: int
    window: int

    @classmethod
    def of(cls, shares: Floats, size: int, window: int) -> Self:
        return cls(shares, shares, size, size, window)

    def after(self, now: Self) -> Self:
        shares = (self.shares + now.shares) / 2
        return replace(self, shares=shares, size=now.size, window=now.window)

    def refitted(self, added: int, kept: Flags) -> Self:
        """For a model that has gained some clusters, and then kept only some."""
        shares, anchor = (np.pad(each, (0, added))[kept] for each in (self.shares, self.anchor))
        return replace(self, shares=shares, anchor=anchor)

    def through(self, flows: Floats) -> Self:
        """For new clusters, given the share of each old one that went to each."""
        return replace(self, shares=self.shares @ flows, anchor=self.anchor @ flows)

    def shift(self, now: Self) -> tuple[float, float]:
        """The squared distance to a window's shares, and the most that chance would give."""
        return _shift(self.shares, self.size, now)

    def slow_shift(self, now: Self) -> tuple[float, float]:
        score, noise = _shift(self.anchor, self.anchor_size, now)
        return score / SLOW_FACTOR, noise


def _shift(before: Floats, size: int, now: Mix) -> tuple[float, float]:
    """The noise is Laurent and Massart's bound on a weighted sum of χ² variables."""
    pooled = (before * size + now.shares * now.size) / (size + now.size)
    covariance = np.diag(pooled) - np.outer(pooled, pooled)
    spread = np.sqrt((covariance**2).sum())
    largest = min(pooled.max(), spread)
    noise = covariance.trace() + 2 * np.sqrt(SURPRISE) * spread + 2 * SURPRISE * largest
    return float(((now.shares - before) ** 2).sum()), float(noise * (1 / size + 1 / now.size))
