"""Deliveries without times. Their order is their clock, so a later file may only go on from one.

In place of windows, the ledger's portions deal such a file's rows into groups by their hash.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from catdrift.arrays import Ints, runs
from catdrift.deliveries.content import Content, summed
from catdrift.deliveries.ledger import portions_of

GROUPS = 64
_FEWEST_ROWS, _TELLING_GROUPS, _LATEST = 20, 8, 16


def signature(rows: Content) -> Ints:
    return portions_of(rows, 0, rows.hashes % GROUPS)


@dataclass(frozen=True)
class Repeat:
    """A file begins with this many rows of an earlier delivery, for sure or very nearly."""

    delivery: int
    rows: int
    is_sure: bool


@dataclass(eq=False)
class Signatures:
    """Of each delivery so far: its number of rows, and each group's sum of hashes."""

    _known: dict[int, tuple[int, Ints]] = field(default_factory=dict)
    _by_total: dict[int, int] = field(default_factory=dict)

    def add(self, portions: Ints) -> None:
        portions = summed(portions[:, [1, 0, 2, 3]], keys=2)
        for start, stop in runs(portions[:, 0]):
            delivery, groups, counts, own = portions[start:stop].T
            rows, sums = self._known.pop(int(delivery[0]), (0, np.zeros(GROUPS, np.int64)))
            sums[groups] += own
            self._known[int(delivery[0])] = rows + int(counts.sum()), sums
            self._by_total[int(sums.sum())] = int(delivery[0])

    def repeat_in(self, portions: Ints, load: Callable[[], Ints]) -> Repeat | None:
        """For a file with these portions. `load` gives its hashes, in order."""
        count, whole = int(portions[:, 2].sum()), np.zeros(GROUPS, np.int64)
        whole[portions[:, 0]] = portions[:, 3]
        # With few kinds of row, another file may have just as many of each.
        if count >= _FEWEST_ROWS and (same := self._by_total.get(int(whole.sum()))) is not None:
            return Repeat(same, count, bool(np.count_nonzero(whole) >= _TELLING_GROUPS))
        hashes, found = cache(load), []
        for delivery, (rows, then) in list(self._known.items())[-_LATEST:]:
            begun, needed = np.zeros(GROUPS, np.int64), np.count_nonzero(then)
            if needed < _TELLING_GROUPS:
                continue
            if rows < count:
                np.add.at(begun, hashes()[:rows] % GROUPS, hashes()[:rows])
            alike = max(np.count_nonzero((then == now) & (then != 0)) for now in (begun, whole))
            if alike >= max(_TELLING_GROUPS, 0.75 * needed):
                found.append(Repeat(delivery, min(rows, count), np.array_equal(then, begun)))
        return max(found, key=lambda each: (each.rows, each.is_sure), default=None)
