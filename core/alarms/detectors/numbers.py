"""A number's level, spread and tails in a whole window, and a metric's rate or ratio."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from catdrift.alarms.cell_finding import CellFinding
from catdrift.alarms.check import CellCheck, Limits
from catdrift.alarms.detector import Cause, ExplainRequest, Findings
from catdrift.alarms.deviance import TINY
from catdrift.alarms.forecast import CellCounts, CellStats, Forecast
from catdrift.alarms.learning import learn, level_kept
from catdrift.alarms.numbers.table import Number, NumberRows, NumberTable
from catdrift.alarms.numbers.tests import (
    MEAN,
    SCORED,
    SPIKES,
    WHOLE_SCORES,
    WHOLE_TESTS,
    Comparison,
)
from catdrift.alarms.tuning import (
    FIRST_SHIFT,
    FORGOTTEN,
    GONE_MISSING,
    LEAST_RATE_CHANGE,
    LEAST_ROWS,
    SEGMENT_ROWS,
    SHOWN,
    STEADY_SIZE,
    VALUE_LIMIT,
    YOUNG,
)
from catdrift.arrays import Flags, Floats, Ints
from catdrift.rows.histograms import Histogram

_TESTS = len(WHOLE_TESTS)
_MISSING, _MEAN = len(SCORED), WHOLE_TESTS.index(MEAN)
_USUAL, _LEAST = np.array(list(WHOLE_SCORES.values())).T
# A ratio is counted as a share of this size at first, so that it has room to rise.
_FIRST_SHARE = 1e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberPast:
    """One number in the windows before.

    Attributes:
        calm: Its faded histogram; None until it has had rows.
        lately: That of the windows since, in which it has been off.
        scales: Factors on a ratio's two sums that make them a count and what that is out of.
    """

    calm: Histogram | None = None
    lately: Histogram | None = None
    scales: tuple[float, ...] = ()

    def after(self, now: Histogram, kept: float, is_off: bool, has_settled: bool) -> Self:
        if not now.total:
            return self
        if is_off or has_settled:
            lately = Histogram.merge([*filter(None, [self.lately]), now])
            return (
                replace(self, calm=lately, lately=None)
                if has_settled
                else replace(self, lately=lately)
            )
        earlier = [self.calm.faded(kept, FORGOTTEN)] if self.calm else []
        return replace(self, calm=Histogram.merge([*earlier, now]), lately=None)


@dataclass(frozen=True, eq=False)
class NumberState:
    """The forecast has each number's `WHOLE_TESTS` in turn."""

    forecast: Forecast
    pasts: tuple[NumberPast, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class WatchedNumber:
    """A number in this window.

    Attributes:
        index: Its place among all the numbers. `place` is that within its `table`.
        comparison: None for a rate, for a ratio of counts, and for a number that has too few rows.
    """

    number: Number
    index: int
    place: int
    table: NumberTable
    past: NumberPast
    comparison: Comparison | None
    is_muted: bool

    @property
    def cells(self) -> slice:
        return slice(self.index * _TESTS, (self.index + 1) * _TESTS)

    @property
    def now(self) -> Histogram:
        return self.table.histograms[self.place]

    @property
    def is_segmented(self) -> bool:
        return self.place < len(self.table.rows.numbers)

    @property
    def has_outgrown_past(self) -> bool:
        """Its scores then say more of the past's few rows than of the window, and are not kept."""
        return self.past.calm is not None and 2 * self.past.calm.total < self.now.total


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberFinding(CellFinding):
    numbers: list[WatchedNumber]
    pasts: tuple[NumberPast, ...]

    @property
    def owners(self) -> Ints:
        """Each cell's number."""
        return np.arange(len(self.off)) // _TESTS

    def new(self, findings: Findings) -> Flags:
        return newly_off(self.check, self.owners, self.owners[self.check.lasting])


def newly_off(check: CellCheck, owners: Ints, lasting: Ints) -> Flags:
    """While a number is off, more of its cells pass their limits from window to window. `owners` has
    each cell's number, and `lasting` are the numbers that have been off."""
    had_leaned = check.forecast.stats.z * np.sign(check.z) >= SHOWN
    return check.fresh & ~(np.isin(owners, lasting) & had_leaned)


class Numbers:
    """Its reasons are given by `NumberSegments`, which knows where each change is."""

    name = "numbers"

    def check(self, state: NumberState | None, findings: Findings) -> NumberFinding | None:
        if not findings.seen.numbers:
            return None
        count = sum(len(table.numbers) for table in findings.seen.numbers)
        if state is None or len(state.pasts) != count:
            forecast = Forecast.blank(count * _TESTS).over(
                np.arange(count * _TESTS, dtype=np.uint64)
            )
            state = NumberState(forecast, (NumberPast(),) * count)
        numbers, forecast = list(_watched(state, findings)), state.forecast
        seen, total, least = (np.zeros((count, _TESTS)) for _ in range(3))
        watched = np.zeros((count, _TESTS), bool)
        for each in numbers:
            seen[each.index], total[each.index] = _counted(each)
            watched[each.index] = not each.is_muted
            watched[each.index, _MISSING] &= each.number.is_metric and each.number.kind != "rate"
            watched[each.index, :_MISSING] &= each.past.calm is not None
        level, total = forecast.level.reshape(count, _TESTS), total + TINY
        least[:, :_MISSING] = _LEAST
        least[:, SCORED.index(SPIKES)] = 2 * LEAST_ROWS / total[:, _MISSING]
        least[:, _MISSING] = findings.rules.least_share
        least[:, _MEAN] = LEAST_RATE_CHANGE
        is_missing = np.arange(seen.size) % _TESTS == _MISSING
        cells = CellCounts(
            frozen=~is_missing if findings.is_holiday else None,
            held=is_missing & (seen > np.maximum(level, GONE_MISSING) * total).ravel(),
            seen=seen.ravel(),
            groups=np.arange(seen.size),
            total=total.ravel(),
            exposure=lambda *_: total.ravel(),
            watched=(watched & (total > 1)).ravel(),
            steady=(level * total < STEADY_SIZE).ravel() | findings.rules.steady,
            least_dispersion=rows_a_unit(findings),
        )
        limits = Limits(
            surprise=VALUE_LIMIT,
            scale=findings.scale,
            rows=least_rows(
                least.ravel(),
                np.arange(seen.size) % _TESTS == _MEAN,
                forecast,
                total.ravel(),
                findings,
            ),
            is_long_tailed=True,
            is_sudden=True,
        )
        check = CellCheck.of(forecast, cells, findings.when, limits, findings.accepted)
        return NumberFinding(
            check=check,
            recent=None,
            off=check.off,
            was_off=check.was_off,
            settled=check.settled,
            numbers=numbers,
            pasts=state.pasts,
        )

    def explain(self, finding: NumberFinding, request: ExplainRequest) -> list[Cause]:
        return []

    def learn(self, finding: NumberFinding, findings: Findings) -> NumberState:
        forecast, pasts = learn(finding.check, findings.seen.window), list(finding.pasts)
        kept = level_kept(findings.when)
        has_settled = finding.check.settled & finding.was_off
        for each in () if findings.is_holiday else finding.numbers:
            scored = slice(each.cells.start, each.cells.start + _MISSING)
            is_new = bool(has_settled[scored].any())
            is_off = bool(finding.off[scored].any())
            if each.number.kind != "rate":
                pasts[each.index] = each.past.after(each.now, kept, is_off, is_new)
            is_outgrown = each.has_outgrown_past and not is_off
            if (is_new or is_outgrown) and each.comparison:  # Against its new past, it is as usual.
                forecast = at_levels(forecast, scored, _USUAL)
        return NumberState(forecast, tuple(pasts))


def at_levels(forecast: Forecast, cells: slice | Flags, levels: Floats) -> Forecast:
    """With these cells calm, and at these levels."""
    stats = CellStats.of(each.copy() for each in forecast.stats)
    stats.seen[cells] = stats.exposure[cells] * levels
    stats.run_seen[cells] = stats.run_exposure[cells] * levels
    stats.off[cells] = stats.z[cells] = stats.grace[cells] = 0
    return replace(forecast, stats=stats)


def least_rows(
    shares: Floats, is_mean: Flags, forecast: Forecast, totals: Floats, findings: Findings
) -> Floats:
    """By how many rows each cell must be off. For a rate, `shares` are of itself, and not of the rows."""
    level = np.minimum(forecast.level, 1 - forecast.level)
    shares = shares * findings.rules.scale * np.where(is_mean, level, 1)
    if (
        not findings.rules.steady and forecast.windows <= YOUNG
    ):  # It has yet to show how far it sways.
        sway = 2 * np.where(is_mean, level, np.sqrt(level * (1 - level)))
        shares = np.maximum(shares, FIRST_SHIFT * sway / max(forecast.windows, 1) ** 0.5)
    return np.maximum(shares * totals, LEAST_ROWS)


def rows_a_unit(findings: Findings) -> float:
    """Between two files, no history shows how much bunches of rows add to the variance."""
    counts = findings.seen.counts
    units = counts.tally.all_units if counts and counts.tally and findings.rules.steady else 0
    return findings.seen.rows / units if units else 1.0


def _watched(state: NumberState, findings: Findings) -> Iterator[WatchedNumber]:
    every = ((table, *each) for table in findings.seen.numbers for each in enumerate(table.numbers))
    for index, (table, place, number) in enumerate(every):
        past, now = state.pasts[index], table.histograms[place]
        if number.kind == "ratio" and place < len(table.rows.numbers):
            past = replace(past, scales=_scales(table, place, past.scales))
        is_scored = number.kind != "rate" and not past.scales and now.total >= SEGMENT_ROWS / 2
        yield WatchedNumber(
            number=number,
            index=index,
            place=place,
            table=table,
            past=past,
            comparison=Comparison(past.calm or now, now) if is_scored else None,
            is_muted=findings.rules.mutes_number(number.names),
        )


def _scales(table: NumberTable, place: int, known: tuple[float, ...]) -> tuple[float, ...]:
    """For `NumberPast.scales`. A ratio that can be negative has none, and its rows' own are watched."""
    rows = table.rows.take(~np.isnan(table.rows.sizes[place]))
    own, per = rows.numbers[place].astype(float), rows.sizes[place].astype(float)
    if min(own.min(initial=0), per.min(initial=0)) < 0:
        return ()
    if known or not (own @ rows.weights and per @ rows.weights):
        return known
    ratio = own @ rows.weights / (per @ rows.weights)
    spread = np.square(own - ratio * per) @ rows.weights / (own @ rows.weights)
    # A count out of another has a known variance. Any other's is taken from the rows.
    is_count = not (own % 1).any() and (own <= per).all()
    factor = 1.0 if is_count else 1 / max(spread, ratio * per.mean() / 100)
    return factor, factor * ratio / _FIRST_SHARE


def mean_counts(each: WatchedNumber, rows: NumberRows) -> tuple[Floats, Floats]:
    """For a rate or a ratio: each row's part of the count, and of what that is out of."""
    seen, out_of = each.past.scales or (1.0, 1.0)
    weights = rows.weights / rows.scales
    return np.nan_to_num(rows.numbers[each.place] * weights * seen), np.nan_to_num(
        rows.sizes[each.place] * weights * out_of
    )


def _counted(each: WatchedNumber) -> tuple[Floats, Floats]:
    """Each test's count, and what it is out of."""
    seen, total, now, rows = np.zeros(_TESTS), np.zeros(_TESTS), each.now, each.table.rows
    if each.comparison:
        seen[:_MISSING], total[:_MISSING] = each.comparison.counts()
    seen[_MISSING], total[_MISSING] = max(each.table.total - now.total, 0), each.table.total
    if each.number.kind == "rate":
        seen[_MEAN], total[_MEAN] = now.values @ now.rows, now.total
    elif each.number.kind == "ratio" and each.is_segmented:
        seen[_MISSING] = np.isnan(rows.numbers[each.place]) @ rows.weights
        if each.past.scales:
            seen[_MEAN], total[_MEAN] = (own.sum() for own in mean_counts(each, rows))
    return np.minimum(seen, total), total
