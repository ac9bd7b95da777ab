"""The rhythm of the hours and the weekdays, as factors on each cell's level."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np

from catdrift.arrays import Floats, Hashes, places_in
from catdrift.model.alarms.deviance import TINY

QUARTER, HOUR, DAY, WEEK = 900, 3_600, 86_400, 604_800
# A factor starts at 1, as firmly as if this many independent rows and windows had shown that.
PRIOR_ROWS, PRIOR_WINDOWS = 5, 2
# A slot's evidence fades by this much each time that its hour comes round.
FADING = 0.1
# For a slot of an hour. Shorter ones are more, and keep fewer.
MOST_CELLS = 1_000
_UNSEEN = np.array([[1.0], [0.0], [0.0]])


@dataclass(frozen=True)
class Moment:
    """When a window starts, in seconds since 1970 on the stream's own clock.

    Attributes:
        spacing: The seconds from one window to the next; 0 while only one has been seen.
        gap: The seconds since the window before.
    """

    time: int
    spacing: int = 0
    gap: int = 0

    @classmethod
    def of(cls, start: datetime, previous: Self | None) -> Self:
        time = int((start.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds())
        if previous is None:
            return cls(time)
        gap, spacing = time - previous.time, previous.spacing
        # Where the clocks change, one window may start an hour early.
        shorter = gap < spacing - HOUR or (gap < spacing and (gap == previous.gap or gap < HOUR))
        return cls(time, gap if gap > 0 and (shorter or not spacing) else spacing, gap)

    @property
    def slot_length(self) -> int:
        """An hour, or a quarter of one for shorter windows."""
        return QUARTER if 0 < self.spacing < HOUR else HOUR

    @property
    def periods(self) -> list[int]:
        """The cycles that are longer than a window."""
        return [period for period in (DAY, WEEK) if self.spacing < period - HOUR]

    def days(self) -> float:
        """A window's length in days, up to one."""
        return min(self.spacing / DAY, 1) or 1


@dataclass(frozen=True, eq=False)
class Slot:
    """What one hour of the day, or of the week, has shown. Cells of under a row are left out.

    Attributes:
        period: With `offset`, the cycle and where in it the slot starts, in seconds.
        stats: For each cell: its factor, the rows that this rests on, and its latest rate.
        visits: How many times the hour has come round.
        time: With `window`, the start and the id of the latest window in it.
    """

    period: int
    offset: int
    keys: Hashes
    stats: Floats
    visits: int = 0
    time: int = 0
    window: int = 0

    def forgetting(self, keys: Hashes) -> Self:
        """With the factors of these cells unlearned."""
        stats = self.stats.copy()
        stats[:2, places_in(keys, self.keys) < len(keys)] = _UNSEEN[:2]
        return replace(self, stats=stats)


@dataclass(frozen=True, eq=False)
class Season:
    """A slot, laid out over the cells of one window."""

    slot: Slot
    moment: Moment
    factor: Floats
    evidence: Floats
    latest: Floats

    @property
    def is_new_visit(self) -> bool:
        """Short windows share a slot."""
        length = self.moment.slot_length
        return not self.slot.visits or self.moment.time // length != self.slot.time // length

    @property
    def earlier_visits(self) -> int:
        return self.slot.visits - (not self.is_new_visit)

    def variance(self, expected: Floats, dispersion: Floats) -> Floats:
        """The factor's own noise, as a share of one window's. A large factor owes nothing to the
        prior, so it is as noisy as the few windows that it came from."""
        plain = expected / (self.factor + TINY)
        firmness = _firmness(self.evidence, plain, dispersion)
        firmness = np.where(np.abs(self.factor - 1) > 0.4, self.evidence, firmness)
        return np.minimum(plain * self.evidence / (firmness * firmness + TINY), 1)

    def learned(self, seen: Floats, expected: Floats, dispersion: Floats) -> tuple[Floats, Floats]:
        """The factor and its evidence after a window. `expected` is without this factor."""
        evidence = self.evidence * (1 - FADING * self.is_new_visit) + expected
        step = (seen - expected * self.factor) / _firmness(evidence, expected, dispersion)
        return self.factor + step, evidence

    def stored(self, keys: Hashes, stats: list[Floats], rows: Floats, window: int) -> Slot:
        """The slot with new `stats`, for the cells that have the most `rows` at stake."""
        (cells,) = (rows >= 1).nonzero()
        if len(cells) > (most := MOST_CELLS * self.moment.slot_length // HOUR):
            (cells,) = (rows > np.partition(rows, -most - 1)[-most - 1]).nonzero()
        slot, kept = self.slot, np.array(stats, np.float32).take(cells, axis=1)
        visits = slot.visits + self.is_new_visit
        return Slot(slot.period, slot.offset, keys[cells], kept, visits, self.moment.time, window)


def seasons(slots: tuple[Slot, ...], moment: Moment | None, keys: Hashes) -> list[Season]:
    """The slots that a window falls in, the day's before the week's."""
    if moment is None:
        return []
    found = []
    for period in moment.periods:
        offset = moment.time % period - moment.time % moment.slot_length
        slot = next((s for s in slots if s.offset == offset and s.period == period), None)
        slot = slot or Slot(period, offset, keys[:0], np.zeros((3, 0), np.float32))
        stats = _UNSEEN.repeat(len(keys) + 1, axis=1)
        stats[:, places_in(keys, slot.keys)] = slot.stats
        found.append(Season(slot, moment, *stats[:, :-1]))
    return found


def with_slots(slots: tuple[Slot, ...], new: list[Slot]) -> tuple[Slot, ...]:
    taken = {(slot.period, slot.offset) for slot in new}
    return (*new, *(slot for slot in slots if (slot.period, slot.offset) not in taken))


def _firmness(evidence: Floats, expected: Floats, dispersion: Floats) -> Floats:
    return evidence + PRIOR_ROWS * dispersion + PRIOR_WINDOWS * expected
