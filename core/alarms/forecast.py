"""What is remembered of some counts, or cells, and what that leads one to expect of a window."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from statistics import median
from typing import Any, Self

import numpy as np

from catdrift.alarms.calendar import SeasonalFactor, Slot, WindowTime, is_first_round, seasons
from catdrift.alarms.deviance import TINY, deviance
from catdrift.alarms.tuning import (
    ALLOWANCE,
    FIRST_SWAY,
    FIRST_WINDOWS,
    PEAKS,
    POOLED_WINDOWS,
    PRIOR_COUNT,
    VOTERS,
)
from catdrift.arrays import Flags, Floats, Hashes, Ints, places_in

# Each group of cells has a limit for each of these ways of being off.
RISE, FALL, FIRST_SEEN, BLANK = range(4)
WAYS = 4
_MEDIAN_CHI_SQUARED = 0.455


@dataclass(frozen=True, eq=False, kw_only=True)
class CellStats:
    """The running statistics of each cell. Sums fade, so that recent windows count most.

    Attributes:
        seen: With `exposure`, the rows seen and the chances to be seen. Their ratio is the level.
        squares: With `windows`, the summed deviance and what chance alone would have given. Their
            ratio is the dispersion.
        cusum: The summed surprise beyond an allowance, which finds slow changes.
        run: The number of windows in a row that have leaned one way.
        run_seen: With `run_exposure`, the level within that run.
        z: The latest surprise.
        off: The number of windows in a row in which the cell has been off.
        since: The id of the first of those.
        grace: Counts down from the window in which it settled, with the sign of that change.
        incidents: The faded number of times that it has gone off.
    """

    seen: Floats
    exposure: Floats
    squares: Floats
    windows: Floats
    cusum: Floats
    run: Floats
    run_seen: Floats
    run_exposure: Floats
    z: Floats
    off: Floats
    since: Floats
    grace: Floats
    incidents: Floats

    @classmethod
    def of(cls, arrays: Iterable[Floats]) -> Self:
        """From what iterating over one gives."""
        return cls(**{each.name: own for each, own in zip(fields(cls), arrays, strict=True)})

    def __iter__(self) -> Iterator[Floats]:
        return iter(vars(self).values())

    def compact(self) -> Self:
        """In half the bytes, for cells that are many. A cell that neither leans nor has lately been
        off cannot go on with its run, so that is dropped."""
        single = dict(zip(vars(self), np.array(list(self), np.float32), strict=True))
        may_go_on = (np.abs(self.z) > ALLOWANCE) | (self.off > 0) | (self.grace != 0)
        single["run_seen"] *= may_go_on
        single["run_exposure"] *= may_go_on
        return type(self)(**single | {"since": self.since})  # Window ids need all their digits.


def level_of(seen: Floats, exposure: Floats) -> Floats:
    return (seen + PRIOR_COUNT) / (exposure + 2 * PRIOR_COUNT)


@dataclass(frozen=True, eq=False)
class Forecast:
    """Cells in the order of their keys.

    Attributes:
        peaks: For each group of cells and way of being off, the highest recent surprises, rising.
        windows: The number of windows learned from.
    """

    keys: Hashes
    stats: CellStats
    peaks: Floats
    slots: tuple[Slot, ...] = ()
    windows: int = 0

    @classmethod
    def blank(cls, groups: int) -> Self:
        stats = CellStats.of(np.zeros((len(fields(CellStats)), 0)))
        return cls(np.zeros(0, np.uint64), stats, np.zeros((groups, WAYS, PEAKS)))

    @cached_property
    def level(self) -> Floats:
        return level_of(self.stats.seen, self.stats.exposure)

    @property
    def unsettled(self) -> bool:
        """Whether any cell is off, or has lately settled."""
        return bool(np.count_nonzero(self.stats.off) or np.count_nonzero(self.stats.grace))

    def only(self, cells: Flags) -> Self:
        stats = CellStats.of(each[cells] for each in self.stats)
        return replace(self, keys=self.keys[cells], stats=stats)

    def over(self, keys: Hashes) -> Self:
        """The same forecast for other cells. Nothing is known of a new one."""
        padded = np.zeros((len(fields(CellStats)), len(self.keys) + 1))
        padded[:, :-1] = list(self.stats)
        stats = CellStats.of(padded.take(places_in(self.keys, keys), axis=1))
        return replace(self, keys=keys, stats=stats)


@dataclass(frozen=True, eq=False, kw_only=True)
class CellCounts:
    """One window's counts, for the cells of a forecast.

    Attributes:
        groups: Cells of a group, such as a column's values, pool their dispersion and their limits.
        total: What the counts are out of, if they are binomial: all of them, or each.
        exposure: Given each cell's level and calendar factor, its chances to be seen here.
        watched: The cells that may be off.
        rises: With `falls`, which way a rise and a fall count as.
        unpooled: The cells that do not share their group's dispersion.
        steady: The cells that are allowed no dispersion at all.
        plain_exposure: What the level is learned over, if that is not `exposure`.
        unseasonal: The cells that get a calendar factor only for what has been off at that hour twice.
        limit_groups: Those that share their limits, if these are not the `groups`.
        least_dispersion: Even for the steady cells.
        frozen: The cells that are neither judged nor learned, as on a holiday.
        held: Those that time alone never makes normal.
        released: Those that take this window's level at once.
        add_up: Whether each group's cells add up to the total.
    """

    seen: Floats
    groups: Ints
    total: Floats | float | None
    exposure: Callable[[Floats, Floats | float], Floats]
    watched: Flags
    rises: Ints | int = RISE
    falls: Ints | int = FALL
    unpooled: Flags | None = None
    steady: Flags | None = None
    plain_exposure: Floats | None = None
    unseasonal: Flags | None = None
    limit_groups: Ints | None = None
    least_dispersion: Floats | float = 1.0
    frozen: Flags | None = None
    held: Flags | None = None
    released: Flags | None = None
    add_up: bool = False

    @property
    def most(self) -> Floats | float:
        return np.inf if self.total is None else self.total


@dataclass(frozen=True, eq=False, kw_only=True)
class Prediction:
    """What a forecast expects of one window.

    Attributes:
        factor: The calendar's.
        timely: The exposure, times that factor.
        chance: The variance that sampling alone would give.
        dispersion: φ, the real variance over `chance`. Rows that come in bunches raise it.
        history: How many windows like this one the forecast is worth.
    """

    seasons: list[SeasonalFactor]
    factor: Floats | float
    exposure: Floats
    timely: Floats
    expected: Floats
    chance: Floats
    dispersion: Floats
    history: Floats


def predict(
    forecast: Forecast, cells: CellCounts, when: WindowTime | None, wary: bool
) -> Prediction:
    stats, total = forecast.stats, cells.total
    found, level = seasons(forecast.slots, when, forecast.keys), forecast.level
    factor: Any = 1.0
    for season in found:
        factor = np.maximum(factor * season.factor, 1e-4)
    exposure = cells.exposure(level, factor)
    timely = exposure * factor if found else exposure
    expected = chance = timely * level
    if total is not None:
        expected = np.minimum(expected, total - total * PRIOR_COUNT / (stats.exposure + 1))
        chance = expected - expected * expected / total

    if len(level) > 1:
        squares, windows = (
            np.bincount(cells.groups, each) for each in (stats.squares, stats.windows)
        )
        pooled = (POOLED_WINDOWS * (squares + 1) / (windows + 1)).take(cells.groups)
        if cells.unpooled is not None:
            pooled[cells.unpooled] = POOLED_WINDOWS
        dispersion = (stats.squares + pooled) / (stats.windows + POOLED_WINDOWS)
    else:
        dispersion = (stats.squares + 1) / (stats.windows + 1)
    age = 1 if is_first_round(found) else max(forecast.windows, 1)
    dispersion = np.maximum(dispersion, 1 + (FIRST_SWAY / age) ** 2 * chance)
    if cells.steady is not None:
        dispersion = np.maximum(dispersion * ~cells.steady, cells.least_dispersion)

    noise = (timely + TINY) / (stats.exposure + TINY**2)
    if wary and 0 < forecast.windows <= FIRST_WINDOWS:
        dispersion = np.maximum(dispersion, _dispersion_within(cells, expected, 1 / noise))
    for season in found:
        noise += season.variance(expected, dispersion)
    return Prediction(
        seasons=found,
        factor=factor,
        exposure=exposure,
        timely=timely,
        expected=expected,
        chance=chance,
        dispersion=dispersion,
        history=1 / noise,
    )


def _dispersion_within(cells: CellCounts, expected: Floats, history: Floats) -> Floats:
    """Each group's dispersion by this window alone, where it has cells enough to outvote a change."""
    squares = deviance(cells.seen, expected, history, cells.total)
    telling = (cells.seen + expected >= 10) & (history > 0.2)
    found = np.ones(cells.groups.max() + 1)
    for group in np.flatnonzero(np.bincount(cells.groups, telling) >= VOTERS):
        own = squares[telling & (cells.groups == group)]
        found[group] = median(own.tolist()) / _MEDIAN_CHI_SQUARED
    return found[cells.groups]
