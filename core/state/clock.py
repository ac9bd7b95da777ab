"""How far a stream's time has come, judged so that a stray row cannot drag it forward."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from catdrift.arrays import Ints, renumber

WINDOWS_KEPT = 200
WITNESSES = 20


@dataclass(frozen=True)
class WindowCount:
    """A window that has rows: how many, and the time of the latest."""

    window: int
    rows: int
    latest: int


def ticks(windows: Ints, times: Ints) -> tuple[WindowCount, ...]:
    if not len(windows):
        return ()
    first = int(windows.min())
    found, places = renumber(windows - first, int(windows.max()) - first + 1)
    latest = np.full(len(found), times.min())
    np.maximum.at(latest, places, times)
    columns = (
        each[-WINDOWS_KEPT:].tolist() for each in (found + first, np.bincount(places), latest)
    )
    return tuple(WindowCount(*tick) for tick in zip(*columns, strict=True))


@dataclass(frozen=True)
class Clock:
    """The stream's time, None before its first row, and the latest windows that had rows."""

    time: int | None = None
    recent: tuple[WindowCount, ...] = ()

    def advanced(self, new: Iterable[WindowCount], now: int, until: int | None) -> Self:
        """The clock after more rows. `now` is the wall clock; `until` is the user's word."""
        merged = {tick.window: tick for tick in self.recent}
        for tick in new:
            old = merged.get(tick.window, WindowCount(tick.window, 0, tick.latest))
            merged[tick.window] = WindowCount(
                tick.window, old.rows + tick.rows, max(old.latest, tick.latest)
            )
        recent = tuple(merged[window] for window in sorted(merged)[-WINDOWS_KEPT:])
        times = [self.time, until, _newest_believed(recent, now) if recent else None]
        return type(self)(max((time for time in times if time is not None), default=None), recent)


def _newest_believed(recent: tuple[WindowCount, ...], now: int) -> int:
    """The newest time that enough rows have reached, or that follows it at the stream's usual pace."""
    past = [tick for tick in recent if tick.latest <= now] or recent
    at_or_after = np.cumsum([tick.rows for tick in reversed(past)])
    witnesses = min(WITNESSES, at_or_after[-1] // 2 + 1)
    index = len(past) - 1 - int(np.searchsorted(at_or_after, witnesses))
    gaps = np.diff([tick.window for tick in recent])
    usual = np.quantile(gaps[:index], 0.9, method="lower") if index > 2 else 1
    while index < len(gaps) and gaps[index] <= usual:
        index += 1
    return recent[index].latest
