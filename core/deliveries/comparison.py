"""A new delivery held against an earlier one, over the times that both cover."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catdrift.deliveries.content import Content, surplus
from catdrift.deliveries.delivery import NO_CUTOFF, OpenRows, tally
from catdrift.deliveries.evidence import LIKELY, SOME, SURE, Counts, by_order, offset_in
from catdrift.deliveries.overlap import is_few
from catdrift.deliveries.unused_columns import differing

WITHIN = "may be one within the other"
_FEWEST_SAMPLED, _SHARDS = 200, 3
_WINDOW_HASH_COUNT = [2, 0, 3]


@dataclass(eq=False)
class Comparison:
    """The evidence that they have rows in common.

    Attributes:
        closed: That from closed windows of which the two had exactly the same rows.
        has_all: Whether the new one has just the rows that closed windows had from all deliveries.
        peers: The number of earlier deliveries that cover some of its times.
    """

    old: OpenRows
    new: OpenRows
    closed: float
    has_all: bool
    peers: int
    by_id: bool
    weighted: bool

    def __post_init__(self) -> None:
        self.first = max(self.old.first, self.new.first)
        self.last = min(self.old.last, self.new.last)

    @cached_property
    def counts(self) -> Counts:
        """From samples, unless they have too little of these times. Ids are all looked at."""
        both = self.old, self.new
        if not self.by_id and any(10 * (self.last - self.first) >= d.last - d.first for d in both):
            cutoff = min(each.sample[1] for each in both)
            samples = (each.sample[0] for each in both)
            tallies = [
                own[(own[:, 0] <= cutoff) & (own[:, 1] >= self.first) & (own[:, 1] <= self.last)]
                for own in samples
            ]
            if cutoff == NO_CUTOFF or min(map(len, tallies)) >= _FEWEST_SAMPLED:
                return Counts.of(*(own[:, _WINDOW_HASH_COUNT] for own in tallies))
        spans = (each.between(self.first, self.last) for each in both)
        return Counts.of(*(tally(rows)[:, _WINDOW_HASH_COUNT] for rows in spans))

    @cached_property
    def chance(self) -> float:
        touching = self.first == self.last and all(d.first < d.last for d in (self.old, self.new))
        larger = max(self.old, self.new, key=lambda each: each.rows)
        return max(larger.habits.chance(touching), self.counts.twinned)

    @cached_property
    def by_rows(self) -> float:
        counts = self.counts
        if not counts.shared:
            return 0
        # Where two files that were cut from one stream overlap, neither lacks a row of the other.
        if counts.are_equal and self.chance < (0.6 if self.first < self.last else 0.01):
            return SURE
        if (bits := counts.by_twins(self.chance)) >= SURE or counts.shared < 0.8 * counts.fewer:
            return bits
        bits = max(bits, by_order(self.old.head(self.first), self.new.head(self.first)))
        return SURE if bits < SURE and self.aligned else bits

    @cached_property
    def aligned(self) -> tuple[Content, Content] | None:
        """The rows that they share, if one begins in the middle of the other's rows of a date."""
        if (self.old.first, self.old.last) == (
            self.new.first,
            self.new.last,
        ) and self.first < self.last:
            return None
        old, new = (each.between(self.first, self.last) for each in (self.old, self.new))
        for first, second in ((old, new), (new, old)):
            if (offset := offset_in(first, second)) is not None:
                count = min(len(first) - offset, len(second))
                pair = first[offset : offset + count], second[:count]
                if by_order(*pair) >= SURE + math.log2(len(first)):
                    return pair if first is old else pair[::-1]
        return None

    @cached_property
    def by_counts(self) -> float:
        return float(self.counts.by_counts().sum())

    @cached_property
    def is_version(self) -> bool:
        """Whether a file is written again with its ids and times, whatever its values have become.

        Without ids, times show that only if they are irregular.
        """
        if self.old.delivery.path != self.new.delivery.path:
            return False
        is_irregular = self.old.habits.filled < 0.5 and self.old.habits.tied < 0.9
        if not (self.by_id or is_irregular):
            return False
        old, new = (each.between(self.first, self.last) for each in (self.old, self.new))
        unpaired = surplus(old.times + old.ids, new.times + new.ids).sum()
        return bool(
            (is_irregular or old.ids.all()) and len(old) >= 10 and unpaired <= len(old) / 20
        )

    @cached_property
    def recounted(self) -> bool | str:
        """Whether a table of counts is written again with its rows, whatever their counts have become."""
        if self.old.delivery.path != self.new.delivery.path:
            return False
        old, new = (each.between(self.first, self.last) for each in (self.old, self.new))
        is_table = old.cells.any() and len(np.unique(old.cells)) > 0.95 * len(old)
        if not is_table or not np.isin(old.cells, new.cells).all():
            return False
        is_telling = (
            self.closed >= SOME
            or self.counts.has_equal_window
            or 2 * self.counts.shared > self.counts.fewer
        )
        return bool(is_telling) or "have the same rows, with other weights"

    def verdict(self, is_export: bool) -> bool | str:
        """Whether they have rows in common or, where that cannot be told, why not.

        `is_export` says that the new one is known to repeat other deliveries.
        """
        found = self._verdict(is_export)
        return found if isinstance(found, str) else bool(found)

    def _verdict(self, is_export: bool) -> bool | str:
        counts, old, new = self.counts, self.old.delivery, self.new.delivery
        if self.is_version:
            is_telling = (
                self.old.habits.tied < 0.9 or counts.shared > 0.75 * counts.fewer or is_export
            )
            return is_telling or "have the same ids and dates, with other values"
        if self.weighted and self.recounted:
            return self.recounted
        if not counts.shared:
            return self.closed >= SOME and self.weighted and self._has_its_cells()
        if self.by_id and self.new.head(self.first).ids.any():
            return True
        found = self._by_used_columns(is_export)
        if found and (columns := differing(old.traces, new.traces)):
            if counts.twinned > 0.5 and any(columns.values()):
                return False
            return f"have the same rows, except in the column {min(columns)!r}"
        return found

    def _by_used_columns(self, is_export: bool) -> bool | str:
        counts, old, new = self.counts, self.old, self.new
        same_path, bits = (
            old.delivery.path == new.delivery.path,
            max(self.by_counts, 0) + self.closed,
        )
        if self.by_rows + self.closed >= (SOME if is_export and self.by_rows else SURE):
            return True
        # A correction leaves most windows exactly as they were.
        if bits >= SURE and (same_path or self.closed or counts.has_equal_window):
            return True
        fits, best = self._fits_as_cut(), counts.by_counts().clip(0).sum()
        if (
            (fits or is_export)
            and best >= SOME
            and counts.has_equal_window
            and self.by_counts > -SOME
        ):
            return True
        if is_export and fits and self.by_counts > -SOME:
            return True
        if is_export and is_few(counts.old.sum() - counts.shared, counts.old.sum()):
            is_whole = counts.shared == counts.old.sum()
            is_rare = counts.twinned < 0.5 or self.new.habits.alike < 0.1
            is_one_date = old.delivery.first == old.last
            if self.closed >= SOME or self.has_all or counts.are_equal:
                return True
            if (is_whole and is_rare) or is_one_date:
                return True
            if old.delivery.first == old.first and self.by_counts > -SOME:
                return WITHIN
        if counts.are_equal and (old.first, old.last) == (new.first, new.last):
            is_telling = (same_path and bits >= LIKELY) or (
                old.first < old.last and not counts.twinned
            )
            # Among many small shards, some will have the same counts.
            return is_telling or (
                (bits >= LIKELY or self.peers < _SHARDS) and "have the same few rows"
            )
        # Late rows fit too, but they are few.
        begins = counts.windows == counts.windows[0]
        if fits and counts.shared >= 20 and counts.new[begins].sum() > counts.old[begins].sum() / 3:
            return "have the same rows where their times meet"
        ends, lacking = counts.windows == counts.windows[-1], counts.old.sum() - counts.shared
        goes_on = counts.new[ends].sum() > 1.5 * counts.old[ends].sum() and lacking <= 2
        if goes_on and not ends[0] and counts.old[~ends].sum() == counts.new[~ends].sum() >= 20:
            return "have nearly the same rows, as far as the first goes"
        if is_few(lacking, counts.old.sum()) and self.by_rows + best + self.closed >= LIKELY:
            return WITHIN
        # Readings at fixed times that hardly ever change.
        nearly = counts.shared > 0.9 * counts.fewer and counts.fewer >= 20 and counts.twinned < 0.5
        return (nearly and same_path) or (
            (bits >= LIKELY or nearly) and "have nearly the same rows"
        )

    def _has_its_cells(self) -> bool:
        old, new = (each.between(self.first, self.last) for each in (self.old, self.new))
        return bool(len(old) and np.isin(old.cells, new.cells).all())

    def _fits_as_cut(self) -> bool:
        """Whether they are as two stretches of one stream would be, of which the new one is later."""
        counts, old, new = self.counts, self.old.delivery, self.new.delivery
        begins, ends = (counts.windows == counts.windows[at] for at in (0, -1))
        is_later = old.first <= new.first and old.last <= new.last
        is_same = (old.first, old.last) == (new.first, new.last)
        more, fewer = counts.new > counts.old, counts.new < counts.old
        fits = not (more & ~ends).any() and not (fewer & ~begins).any()
        return bool(is_later and not ends[0] and fits and (not is_same or counts.has_equal_window))
