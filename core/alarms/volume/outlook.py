"""What a day's windows may be expected to hold, given the days before.

The forecast is a level with a trend, times what this weekday and time of day usually have, times
what this day of the month does. Each is a median of a few earlier days, so no incident is learned.
While the history leaves it open which rhythm holds, there are several forecasts, and any will do.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache, cached_property, lru_cache
from typing import Self

import numpy as np

from catdrift.alarms.deviance import TINY
from catdrift.alarms.tuning import LEANING, LEVEL_DAYS, LEVEL_ROWS, ROUNDS, WEEKS
from catdrift.alarms.volume.history import Grid, RowHistory
from catdrift.arrays import Flags, Floats

_EPOCH = date(1970, 1, 1)
_LAST_DAYS = 5


@dataclass(frozen=True, eq=False)
class Outlook:
    """Forecasts for each slot of one day, the likeliest first. NaN where one says nothing.

    Attributes:
        evidence: For each slot, how many windows the first forecast rests on.
        weekly: That forecast without the day of the month.
        later: The rest of the week, which was worked out with this day. See `_Days.by_week`.
    """

    forecasts: Floats
    evidence: Floats
    weekly: Floats
    later: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, history: RowHistory, grid: Grid, sway: float, ahead: Floats | None = None) -> Self:
        """`sway` is by how much of itself a count varies, beyond chance. `ahead` is yesterday's
        `later`, if that still holds."""
        if ahead is None and np.isnan(history.rows[:-1]).all():
            nothing = np.full(history.rows.shape[1], np.nan)
            return cls(nothing[None], np.ones(len(nothing)), nothing)
        days = _Days(history, grid, sway)
        week = days.by_week() if ahead is None else ahead
        evidence, alike, first, *others = week[0]
        factors = list(days.by_month()) if grid.has_days else [1.0]
        forecasts = [
            *(first * each for each in factors),
            *others,
            *(alike * each for each in factors if each != 1),
        ]
        return cls(np.array(forecasts), evidence * grid.windows_a_slot, first, week[1:])


def typical(seen: Floats, base: Floats, sway: float, scale: float = 1.0) -> Floats:
    """How many times their `base` the counts usually are, along the first axis; NaN if none is known.

    It is the mean, once each count has been brought within chance of the median. Of two medians,
    the earlier is taken. Each count is a mean of `scale` windows.
    """
    known = (base > 0) & (seen >= 0)
    seen, base = np.where(known, seen, 0), np.where(known, base, 0)
    ratios = seen / (base + TINY)
    weights = np.sqrt(base / (base.max(axis=0) + TINY)).round(1)
    weights = weights * _favouring_earlier(len(seen), seen.ndim)
    below = ((ratios[:, None] <= ratios) * weights[:, None]).sum(axis=0)
    median = np.where(known & (below >= weights.sum(axis=0) / 2), ratios, np.inf).min(axis=0)
    usual = np.where(np.isfinite(median), median, 0) * base
    reach = 2 * np.sqrt((usual + 1 / scale) / scale + (sway * usual) ** 2)
    total = base.sum(axis=0)
    return np.asarray(
        np.minimum(np.maximum(seen, usual - reach), usual + reach).sum(axis=0)
        / np.where(total > 0, total, np.nan)
    )


@cache
def _favouring_earlier(count: int, dimensions: int) -> Floats:
    return np.linspace(1.01, 1, count).reshape(-1, *[1] * (dimensions - 1))


@dataclass(frozen=True, eq=False)
class _Days:
    """The days before today, each brought up to today by the trend."""

    history: RowHistory
    grid: Grid
    sway: float

    @cached_property
    def _raw_totals(self) -> Floats:
        """Each day's rows, as if none of its slots were unknown."""
        rows = self.history.rows[:-1].astype(float)
        known = ~np.isnan(rows)
        rows[~known] = 0
        usual = rows.sum(axis=0) / np.maximum(known.sum(axis=0), 1) + TINY
        share = known @ usual / usual.sum()
        return rows.sum(axis=1) * self.grid.windows_a_slot / np.where(share > 0.1, share, np.nan)

    @cached_property
    def _growth(self) -> Floats:
        """For each day, the factor by which the stream has grown since."""
        week, totals = self.grid.week, np.where(self.history.is_off[:-1], np.nan, self._raw_totals)
        logs = np.log(np.where(totals >= LEVEL_ROWS / 4, totals, np.nan))
        steps = ((logs[week:] - logs[:-week]) / week)[-max(4 * week, 12) :]
        steps, slope = steps[~np.isnan(steps)], 0.0
        if len(steps) >= ROUNDS:
            slope = _median(steps)
            doubt = 2 * _median(np.abs(steps - slope)) / (len(steps) - 2) ** 0.5
            slope *= abs(slope) > 2 * doubt
        return np.exp(slope * np.arange(len(totals), 0, -1).clip(max=10 * max(week, 4)))

    @cached_property
    def _totals(self) -> Floats:
        return self._raw_totals * self._growth

    def _by_weeks(self, values: Floats) -> Floats:
        """The latest weeks, oldest first, each starting on today's weekday."""
        week = self.grid.week
        weeks = min(-(-len(values) // week), WEEKS)
        padding = np.full((max(weeks * week - len(values), 0), *values.shape[1:]), np.nan)
        return np.concatenate([padding, values[-weeks * week :]]).reshape(
            weeks, week, *values.shape[1:]
        )

    @cached_property
    def _weeks(self) -> tuple[Floats, Floats]:
        """Each week's level, and each weekday's rows at a level of one."""
        totals = self._by_weeks(self._totals)
        levels: Floats = np.ones(len(totals))
        for _ in range(2 if len(totals) > 1 and self.grid.week > 1 else 0):
            usual = typical(totals, levels[:, None], self.sway)
            levels = typical(totals.T, usual[:, None], self.sway)
        return levels, typical(totals, levels[:, None], self.sway)

    def _level(self, usual: Floats, skipped: int = 0, most: int = LEVEL_DAYS) -> float:
        """The latest days' rows over their `usual` ones, from as many days as make that sure."""
        history, count = self.history, len(usual) - skipped
        is_current = np.arange(history.today - len(usual), history.today) >= history.since * (
            not skipped
        )
        is_telling = (
            (usual > np.fmax(usual, 0).max() / 4) & (self._totals >= 0) & ~history.is_off[:-1]
        )
        days = np.flatnonzero(
            (is_telling & (is_current if (is_telling & is_current).any() else True))[:count]
        )
        if most > 1:
            most = max(most, int((usual[days][::-1].cumsum() < LEVEL_ROWS).sum()) + 1)
        days = days[-min(most, WEEKS * 7) :]
        return float(typical(self._totals[days], usual[days], self.sway)) if len(days) else 1.0

    @cached_property
    def _usual(self) -> Floats:
        """Each day's rows at a level of one."""
        return self._weeks[1].take(np.arange(-len(self._totals), 0) % self.grid.week)

    @cached_property
    def _plain(self) -> Floats:
        """Each slot as if no weekday differed from the others."""
        rows, scale = (
            (self.history.rows[:-1] * self._growth[:, None])[-7:],
            self.grid.windows_a_slot,
        )
        totals = self._totals[-7:]
        mean = np.fmax(totals, 0).mean() + 1 / LEVEL_ROWS
        day = self._level(np.full(len(self._totals), mean)) * mean
        if not self.grid.is_short:
            return np.array([day])
        bases = np.where(self.history.is_off[-len(rows) - 1 : -1], totals / 100, totals)
        shares = typical(
            rows * (bases / (totals + TINY))[:, None], bases[:, None], self.sway, scale
        )
        return np.where(np.isnan(shares) & (rows >= 0).any(axis=0), 0, shares * day)

    def by_week(self) -> Floats:
        """An array of days × figures × slots, starting with today.

        The figures are the number of days that the first forecast rests on, the forecast by the same
        weekday, and then all the forecasts. Daily windows with five weeks of history get seven days.
        """
        plain, known = self._plain, (self.history.rows[:-1] >= 0).sum(axis=0)
        if self.grid.week == 1:
            evidence = np.minimum(known, np.maximum(LEVEL_DAYS, LEVEL_ROWS / (plain + 1)))
            return np.array([[evidence, plain, plain]])
        is_grown = self.grid.has_days and not self.grid.is_short and known[0] > 7 * WEEKS
        days = 7 if is_grown else 1
        growth = self._growth[-1] ** np.arange(days)[:, None]
        rows = self._by_weeks(self.history.rows[:-1] * self._growth[:, None])[:, :days] * growth
        levels = self._weeks[0][:, None, None] / (self._level(self._usual) + TINY)
        alike, plain = typical(rows, levels, self.sway, self.grid.windows_a_slot), plain * growth
        earlier = np.vstack(
            [np.full((2, *plain.shape), np.nan), rows / np.where(levels > 0, levels, np.nan)]
        )
        visits = (rows >= 0).sum(axis=0)
        is_sure = self._agree(earlier, alike).sum(axis=0) >= ROUNDS
        # What has happened twice running may be a new rhythm, or the end of an old one.
        is_likely = (visits < ROUNDS) | ~is_sure | self._agree(earlier[-2], earlier[-1])
        is_young = visits < ROUNDS
        found = [
            np.where(is_young, np.minimum(known, LEVEL_DAYS), visits).clip(1),
            alike,
            np.where(is_young, plain, alike),
            np.where(is_young, alike, np.where(is_sure, np.nan, plain)),
            np.where(is_likely & ~self._agree(earlier[-1], alike), earlier[-1], np.nan),
        ]
        if self.grid.is_short:
            found.append(np.where(visits < 1, self.history.rows[-2], np.nan))
        return np.stack(found, axis=1)

    def _agree(self, first: Floats, second: Floats) -> Flags:
        mean = (first + second) / 2
        variance = (mean + 1) / self.grid.windows_a_slot + (self.sway * mean) ** 2
        return np.asarray(np.abs(first - second) < LEANING * np.sqrt(1.5 * variance))

    def by_month(self) -> Iterator[float]:
        """Factors for today's place in the month, the likeliest first."""
        misses = self.history.misses[:-1]
        if len(misses) < 28 or len(known := misses[~np.isnan(misses)]) < LEVEL_DAYS:
            yield 1.0
            return
        least = max(3.5 * _median(np.abs(known)), 0.1)
        today, found = _EPOCH + timedelta(self.history.today), [1.0]
        for earlier in _same_days(today):
            own = [
                float(misses[-back])
                for back in earlier
                if back <= len(misses) and misses[-back] == misses[-back]
            ]
            far = [each for each in own if abs(each) > least]
            if len(own) > 1 and min(own) * max(own) > 0 and found[0] == 1:
                usual = (
                    _median(np.array(own))
                    if len(far) == len(own)
                    else min(own, key=abs) * (len(own) == ROUNDS)
                )
                found = [np.exp(usual), *found[len(far) == ROUNDS :]]
            if len(far) > 1 or len(own) < ROUNDS:
                found += np.exp(far).tolist()
        # After a few unusual days of the month, the level may have followed them, or not yet.
        lately = np.array(
            [back + days for back in _same_days(today)[0][:2] for days in range(1, 8)]
        )
        if (np.abs(misses[-lately[lately <= len(misses)]]) > least).any() and (
            np.abs(misses[-7:]) > least
        ).any():
            level = self._level(self._usual) + TINY
            found += [self._level(self._usual, most=1) / level, self._level(self._usual, 7) / level]
        yield from found


@lru_cache(maxsize=1_024)  # Every key asks for the same days.
def _same_days(today: date) -> list[list[int]]:
    """How many days back this day of the month was in the last months; and counting from their ends."""
    first, from_start, from_end = today.replace(day=1), [], []
    left = ((first + timedelta(32)).replace(day=1) - today).days
    for _ in range(ROUNDS + 1):
        end, first = first, (first - timedelta(1)).replace(day=1)
        from_start += [(today - first).days - today.day + 1] * (today.day <= (end - first).days)
        from_end.append((today - end).days + left)
    return [from_start[:ROUNDS], from_end[:ROUNDS]][: 1 + (left <= _LAST_DAYS)]


def _median(values: Floats) -> float:
    """Quicker than NumPy's for a few."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2
