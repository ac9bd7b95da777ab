"""Whether two deliveries have rows in common, or only look alike.

Evidence is in bits: unrelated files give more than x of them about once in 2ˣ times. Rows that
seldom repeat prove it by being in both files. Rows that often do, such as a date and a few values,
prove it only by counts that are far closer than chance would leave them, or by their order.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from catdrift.arrays import Floats, Ints, run_starts
from catdrift.deliveries.content import Content, summed

# The last suffices where something else already points the same way.
SURE, LIKELY, SOME = 20, 14, 6
# The shares of its rows that a corrected export may have changed, all taken as equally likely.
_CHANGED = np.array([0.0002, 0.004, 0.04])
# That a window of an export is not comparable at all, as where it was cut.
_UNLIKE = 0.2
_OFTEN = 4
_SOUGHT = 24


@dataclass(frozen=True)
class Habits:
    """How a delivery's rows repeat among themselves, which is what chance does between deliveries.

    Attributes:
        tied: The share of rows that have the time of another.
        filled: The share of the instants, at the finest step that its times take, that have a row.
        alike: The share of rows that have the values of the one before.
    """

    tied: float
    filled: float
    alike: float

    @classmethod
    def of(cls, some: Content, rows: int, span: int) -> Self:
        some = some[np.argsort(some.times, kind="stable")[:5_000]]
        gaps = np.diff(some.times)
        step = int(np.gcd.reduce(gaps)) if gaps.any() else span + 1
        common = np.unique(some.values, return_counts=True)[1]
        anywhere = int(common @ (common - 1)) / max(len(gaps), 1)
        alike = max(float(np.count_nonzero(np.diff(some.values) == 0)), anywhere)
        return cls(
            min((2 * np.count_nonzero(gaps == 0) + 1) / len(some), 1),
            min(rows * step / (span + 1), 1),
            (alike + 1) / len(some),
        )

    def chance(self, touching: bool) -> float:
        """That a row has a twin in an unrelated file, or in one that only begins where it ends."""
        return max(self.tied, 0 if touching else self.filled) * self.alike


@dataclass(frozen=True, eq=False)
class Counts:
    """For each distinct row in a span of time, its window and its count in each of two deliveries."""

    windows: Ints
    old: Ints
    new: Ints

    @classmethod
    def of(cls, old: Ints, new: Ints) -> Self:
        """From tables of window, hash and count."""
        both = np.zeros((len(old) + len(new), 4), np.int64)
        both[: len(old), :3], both[len(old) :, [0, 1, 3]] = old, new
        windows, _, *counts = summed(both, keys=2).T
        return cls(windows, *counts)

    @property
    def fewer(self) -> int:
        return int(min(self.old.sum(), self.new.sum()))

    @property
    def shared(self) -> int:
        return int(np.minimum(self.old, self.new).sum())

    @property
    def are_equal(self) -> bool:
        return bool(len(self.old)) and np.array_equal(self.old, self.new)

    @property
    def has_equal_window(self) -> bool:
        return len(np.unique(self.windows[self.old != self.new])) < len(np.unique(self.windows))

    @property
    def twinned(self) -> float:
        """The share of rows that have a twin in their own delivery."""
        return max(float(own[own > 1].sum() / max(own.sum(), 1)) for own in (self.old, self.new))

    def by_twins(self, chance: float) -> float:
        return by_matches(self.shared, self.fewer, max(chance, self.twinned))

    def by_counts(self) -> Floats:
        """For each window, a likelihood ratio: a copy with a few changes, against a fair split."""
        if not len(self.old):
            return np.zeros(0)
        starts, both = run_starts(self.windows), self.old + self.new
        # Where most rows are each of their own kind, `by_twins` speaks, which knows their chances.
        often = np.add.reduceat(both * (both >= _OFTEN), starts) > np.add.reduceat(both, starts) / 2
        often = often.repeat(np.diff(starts, append=len(both)))
        old, new = self.old * often, self.new * often
        changes = _CHANGED[:, None] * (old + new)
        as_copy = -np.log2(1 + 2 * changes) + abs(old - new) * np.log2(
            changes / (1 + changes) + 1e-300
        )
        as_copy = np.logaddexp2.reduce(np.add.reduceat(as_copy, starts, axis=1)) - math.log2(
            len(_CHANGED)
        )
        # Shards may well be cut to one size, so equal totals count for nothing.
        totals = (np.add.reduceat(each, starts) for each in (old, new))
        as_split = np.add.reduceat(_log_choose(old, new), starts) - _log_choose(*totals)
        return np.logaddexp2(as_copy - as_split + math.log2(1 - _UNLIKE), math.log2(_UNLIKE))


def by_order(old: Content, new: Content) -> float:
    """From how many of their first rows are the same, place by place."""
    count = min(len(old), len(new))
    if count < 2:
        return 0
    first, second = old.hashes[:count], new.hashes[:count]
    # Sorted rows agree in any case, and so do those that take turns.
    lags = range(1, min(count // 2, 32) + 1)
    chance = max(
        (np.count_nonzero(first[lag:] == first[:-lag]) + 1) / (count - lag + 1) for lag in lags
    )
    grid = np.mean(old.times[:count] == new.times[:count]) * np.mean(np.diff(old.values) == 0)
    same = int(np.count_nonzero(first == second))
    return by_matches(same, count, max(chance, float(grid))) if same > 0.8 * count else 0


def offset_in(rows: Content, others: Content) -> int | None:
    """Where among `rows` the first of the `others` stand, in their order."""
    found = rows.hashes.tobytes().find(others.hashes[:_SOUGHT].tobytes())
    return found // rows.hashes.itemsize if found >= 0 else None


def by_matches(matches: int, rows: int, chance: float) -> float:
    """Chernoff's bound. The chance is a rough guess, so its root is taken, and the bits doubled."""
    share, chance = matches / max(rows, 1), math.sqrt(min(max(chance, 1e-9), 1))
    if share <= chance:
        return 0
    rest = (1 - share) * math.log2((1 - share) / (1 - chance)) if share < 1 else 0
    return 2 * rows * (share * math.log2(share / chance) + rest)


def _log_choose(first: Ints, second: Ints) -> Floats:
    from scipy.special import gammaln  # Slow to import, and most runs have nothing to compare.

    return (gammaln(first + second + 1) - gammaln(first + 1) - gammaln(second + 1)) / math.log(2)
