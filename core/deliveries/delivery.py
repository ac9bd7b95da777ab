"""A file's rows, as far as they are in windows that can still be reopened."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from catdrift.arrays import Ints
from catdrift.deliveries.content import Content, summed
from catdrift.deliveries.evidence import Habits
from catdrift.deliveries.unused_columns import Trace

SAMPLE_ROWS, HEAD_ROWS = 2_000, 400
NO_CUTOFF = 2**63 - 1


@dataclass(frozen=True)
class Delivery:
    """One version of a file, and all that is later appended to it.

    Attributes:
        number: From 1. The rows that came from no file have 0.
        first: With `last`, the earliest and the latest time in it.
    """

    number: int
    name: str
    path: str
    first: int
    last: int
    traces: tuple[Trace, ...] = ()


@dataclass(frozen=True)
class Stretch:
    """Some of a delivery's rows, which are fetched only if others may repeat them."""

    first: int
    last: int
    rows: int
    load: Callable[[], Content]


@dataclass(eq=False)
class OpenRows:
    """What a run has of a delivery: the rows that it has read, or those that were kept.

    Attributes:
        dropped: The indices of those that another delivery stands for, or has corrected.
        matched: Of those that have been paired with an earlier delivery's.
    """

    delivery: Delivery
    stretches: Sequence[Stretch]
    dropped: list[Ints] = field(default_factory=list)
    matched: list[Ints] = field(default_factory=list)
    _heads: dict[int, Content] = field(default_factory=dict)

    @cached_property
    def first(self) -> int:
        return min(each.first for each in self.stretches)

    @cached_property
    def last(self) -> int:
        return max(each.last for each in self.stretches)

    @cached_property
    def rows(self) -> int:
        return sum(each.rows for each in self.stretches)

    @cached_property
    def habits(self) -> Habits:
        return Habits.of(self.stretches[0].load(), self.rows, self.last - self.first)

    @cached_property
    def sample(self) -> tuple[Ints, int]:
        """The `tally` of the distinct rows of lowest hash, and the hash up to which it has them all."""
        found: Ints = np.zeros((0, 4), np.int64)
        cutoff = NO_CUTOFF
        for part in self._parts(self.first, self.last):
            found = summed(np.vstack([found, tally(part[part.hashes <= cutoff])]), keys=3)
            if len(found) > SAMPLE_ROWS:
                found, cutoff = found[:SAMPLE_ROWS], int(found[SAMPLE_ROWS - 1, 0])
        return found, cutoff

    @cached_property
    def lowest(self) -> frozenset[tuple[int, ...]]:
        return frozenset(map(tuple, self.sample[0][:16].tolist()))

    def head(self, first: int) -> Content:
        """The file's first rows from this time on."""
        if first not in self._heads:
            some = next(self._parts(first, self.last))
            self._heads = {first: some[np.argsort(some.indices, kind="stable")[:HEAD_ROWS]]}
        return self._heads[first]

    def between(self, first: int, last: int, without: Sequence[Ints] = ()) -> Content:
        """In the order of the file."""
        rows = Content.concat(list(self._parts(first, last)))
        rows = rows[np.argsort(rows.indices, kind="stable")]
        return rows[~np.isin(rows.indices, np.concatenate(without))] if without else rows

    def _parts(self, first: int, last: int) -> Iterator[Content]:
        wanted = (each for each in self.stretches if each.first <= last and each.last >= first)
        return (each.load().between(first, last) for each in wanted)


def tally(rows: Content) -> Ints:
    """The hash, time, window and count of each distinct row."""
    hashes, firsts, counts = np.unique(rows.hashes, return_index=True, return_counts=True)
    return np.column_stack([hashes, rows.times[firsts], rows.windows[firsts], counts])
