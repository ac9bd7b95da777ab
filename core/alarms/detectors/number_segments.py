"""A number, a rate or a ratio within each value of the other columns, against the rows that are kept."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from catdrift.alarms.cell_finding import CellFinding
from catdrift.alarms.check import CellCheck, Limits
from catdrift.alarms.detector import Cause, ExplainRequest, Findings
from catdrift.alarms.detectors.numbers import (
    NumberFinding,
    WatchedNumber,
    at_levels,
    least_rows,
    mean_counts,
    newly_off,
    rows_a_unit,
)
from catdrift.alarms.deviance import TINY
from catdrift.alarms.forecast import CellCounts, Forecast
from catdrift.alarms.learning import learn
from catdrift.alarms.numbers.reasons import NumberReasons, OffCell
from catdrift.alarms.numbers.table import NumberRows, NumberTable, Sides
from catdrift.alarms.numbers.tests import (
    MEAN,
    PERCENTILES,
    SEGMENT_SCORES,
    SEGMENT_TESTS,
    WHOLE_TESTS,
    beyond,
    log_sizes,
    outer_bounds,
    size_counts,
)
from catdrift.alarms.tuning import (
    FIRST_SMALL_MARGIN,
    KEPT_WINDOWS,
    LEAST_SEGMENT_RATE_CHANGE,
    MOST_KEPT_ROWS,
    MOST_SEGMENT_CELLS,
    PAIR_LIMIT,
    SEGMENT_MARGIN,
    SEGMENT_ROWS,
    STEADY_SIZE,
)
from catdrift.arrays import Flags, Floats, Hashes, Ints, places_in, run_starts, totals
from catdrift.hashing import combine, scramble
from catdrift.rows.histograms import LARGEST

_TESTS, _MEAN = len(SEGMENT_TESTS), SEGMENT_TESTS.index(MEAN)
_USUAL, _LEAST = np.array([*SEGMENT_SCORES.values(), (0, LEAST_SEGMENT_RATE_CHANGE)]).T
_SIZES = (100, 1_000)
# Segments are compared in these percentiles of all the rows, which lie closer in the tails.
_DOUBLINGS = 2.0 ** np.arange(-12, 3)
_STEPS = (1 - np.cos(np.linspace(0, np.pi, 48))) / 2


@dataclass(frozen=True, eq=False)
class KeptRows:
    """One table's rows in the latest `calm` windows, and in those since, in which a number was off."""

    calm: NumberRows
    lately: NumberRows | None = None

    def after(self, now: NumberRows, is_off: bool, has_settled: bool) -> Self:
        if not (is_off or has_settled):
            return type(self)(_latest(self.calm, now))
        lately = _latest(self.lately or now.take(slice(0)), now)
        return type(self)(lately) if has_settled else type(self)(self.calm, lately)


@dataclass(frozen=True, eq=False)
class SegmentState:
    forecast: Forecast
    kept: tuple[KeptRows, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class SegmentFinding(CellFinding):
    """`subjects` has each cell's number, its segment's place in that number's `sides`, and its test.
    They are -1 for a cell that has no rows in this window."""

    whole: NumberFinding
    kept: tuple[KeptRows, ...]
    sides: dict[NumberTable, Sides]
    subjects: Ints

    def new(self, findings: Findings) -> Flags:
        lasting = self.subjects[0, self.check.lasting], self.whole.owners[self.whole.check.lasting]
        return newly_off(self.check, self.subjects[0], np.concatenate(lasting))


class NumberSegments:
    name = "number segments"

    def check(self, state: SegmentState | None, findings: Findings) -> SegmentFinding | None:
        if (whole := findings.of(NumberFinding)) is None:
            return None
        tables, count = findings.seen.numbers, len(whole.numbers)
        if state is None or not whole.check.forecast.windows:
            blank = tuple(KeptRows(table.rows.take(slice(0))) for table in tables)
            state = SegmentState(Forecast.blank(count * _TESTS * (len(_SIZES) + 1)), blank)
        sides = {
            table: Sides.of(kept.calm, table, findings.rules)
            for table, kept in zip(tables, state.kept, strict=True)
        }
        found = [
            _counted(each, sides[each.table])
            for each in whole.numbers
            if each.is_segmented and not each.is_muted
        ]
        keys, own, counts = (
            np.concatenate(each, axis=-1) for each in zip(_NO_CELLS, *found, strict=True)
        )
        forecast = state.forecast
        if (places_in(forecast.keys, keys) == len(forecast.keys)).any():
            forecast = forecast.over(np.union1d(forecast.keys, keys))
        cells, size = forecast.keys.searchsorted(keys), len(forecast.keys)
        if not size:
            forecast, size = forecast.over(np.zeros(1, np.uint64)), 1
        subjects = np.full((3, size), -1)
        subjects[:, cells] = own
        seen, total, rows, is_known = (totals(cells, each, size) for each in counts)
        total, level, is_mean = total + TINY, forecast.level, subjects[2] == _MEAN
        groups = subjects[0].clip(0) * _TESTS + subjects[2].clip(0)
        counted = CellCounts(
            seen=np.minimum(seen, total),
            groups=groups * (len(_SIZES) + 1) + np.searchsorted(_SIZES, rows),
            total=total,
            exposure=lambda *_: total,
            watched=is_known > 0,
            unseasonal=np.ones(size, bool),
            frozen=np.ones(size, bool) if findings.is_holiday else None,
            limit_groups=groups,
            steady=(level * total < STEADY_SIZE / 10) | findings.rules.steady,
            least_dispersion=rows_a_unit(findings),
        )
        age = max(forecast.windows, 1)
        limits = Limits(
            surprise=PAIR_LIMIT * (1 + (not findings.rules.steady) / age**2),
            scale=findings.scale,
            rows=least_rows(_LEAST[subjects[2]], is_mean, forecast, total, findings),
            wary=not findings.rules.steady,
            margin=SEGMENT_MARGIN + FIRST_SMALL_MARGIN / age,
            is_long_tailed=True,
            is_sudden=True,
        )
        check = CellCheck.of(
            forecast, counted, findings.when, limits, findings.accepted, whole.check.has_settled
        )
        return SegmentFinding(
            check=check,
            recent=None,
            off=check.off,
            was_off=check.was_off,
            settled=check.settled,
            whole=whole,
            kept=state.kept,
            sides=sides,
            subjects=subjects,
        )

    def explain(self, finding: SegmentFinding, request: ExplainRequest) -> list[Cause]:
        found: list[Cause] = []
        for each in finding.whole.numbers:
            if cells := list(_off_cells(each, finding, request)):
                found += NumberReasons(
                    each,
                    finding.sides[each.table],
                    replace(request, earlier=request.earlier + found),
                ).of(cells)
        return found

    def learn(self, finding: SegmentFinding, findings: Findings) -> SegmentState:
        forecast, whole = learn(finding.check, findings.seen.window), finding.whole
        if findings.is_holiday:
            return SegmentState(forecast, finding.kept)
        numbers, tests, kept = finding.subjects[0], finding.subjects[2], []
        for table, old in zip(findings.seen.numbers, finding.kept, strict=True):
            indices = [each.index for each in whole.numbers if each.table is table]
            own, overall = (
                np.isin(numbers, indices),
                np.isin(whole.owners, indices),
            )
            pairs = (finding, own), (whole, overall)
            is_off = any(each.check.moving[cells].any() for each, cells in pairs)
            has_settled = any(
                (each.check.settled & each.was_off)[cells].any() for each, cells in pairs
            )
            rows = table.rows if findings.rules.steady else table.rows.thinned(MOST_KEPT_ROWS // 8)
            kept.append(old.after(rows, is_off and bool(len(old.calm)), has_settled))
            outgrown = [i for i in indices if whole.numbers[i].has_outgrown_past and not is_off]
            if has_settled or outgrown:
                scored = (own if has_settled else np.isin(numbers, outgrown)) & (tests != _MEAN)
                forecast = at_levels(forecast, scored, _USUAL[tests[scored]])
        if len(forecast.keys) > MOST_SEGMENT_CELLS:
            order = np.argsort(-(forecast.stats.exposure + 1e18 * finding.off), kind="stable")
            forecast = forecast.only(np.argsort(order) < MOST_SEGMENT_CELLS)
        return SegmentState(forecast, tuple(kept))


_NO_CELLS = np.zeros(0, np.uint64), np.zeros((3, 0), int), np.zeros((4, 0))


def _latest(earlier: NumberRows, now: NumberRows) -> NumberRows:
    """Both, less the oldest windows that are past the bounds."""
    both = NumberRows.concat([earlier, now])
    starts = run_starts(both.windows)[-KEPT_WINDOWS:]
    starts = starts[len(both) - starts <= max(MOST_KEPT_ROWS, len(now))]
    return both.take(slice(int(starts[0]) if len(starts) else 0, None))


def _counted(each: WatchedNumber, sides: Sides) -> tuple[Hashes, Ints, Floats]:
    """Cells' keys; their subjects; and each one's count, total, rows, and whether it has a past."""
    rows, weights = sides.rows, sides.rows.weights / sides.rows.scales
    weights = weights * ~np.isnan(rows.numbers[each.place])
    sizes = sides.by_value(weights)
    # A rate's rows may each stand for many, and its own counts say what they are worth.
    least = SEGMENT_ROWS if each.comparison else TINY
    is_large = (sizes[1] >= least / 2) & (sizes.sum(axis=0) >= least)
    (segments,) = (is_large & sides.allowed(each.number)).nonzero()
    is_known = sizes[0, segments] >= least
    if each.comparison:
        tests = np.arange(_MEAN)
        logs, has_size = log_sizes(sides.numbers(each.place))
        sums = np.array(
            [sides.by_value(weights * e)[:, segments] for e in (has_size, logs, logs * logs)]
        )
        size, out_of = size_counts(np.where(is_known, sums[:, 0], sums[:, 1]), sums[:, 1])
        seen = np.vstack([size, _beyond_percentiles(each, sides, weights, segments, is_known)])
        total = np.vstack([out_of, np.broadcast_to(sizes[1, segments], seen[1:].shape)])
    elif each.number.kind == "rate" or each.past.scales:
        tests = np.array([_MEAN])
        seen, total = (sides.by_value(own)[1:, segments] for own in mean_counts(each, rows))
    else:
        return _NO_CELLS
    names = scramble((each.index * _TESTS + tests).astype(np.uint64))
    keys = combine(names.repeat(len(segments)), np.tile(rows.keys[segments], len(tests)))
    subjects = np.broadcast_arrays(each.index, segments, tests[:, None])
    counts = np.broadcast_arrays(seen, total, sizes[1, segments], is_known)
    return keys, np.reshape(subjects, (3, -1)), np.reshape(counts, (4, -1))


def _beyond_percentiles(
    each: WatchedNumber, sides: Sides, weights: Floats, segments: Ints, is_known: Flags
) -> Floats:
    """For each test and segment, the rows beyond that segment's own past percentile."""
    assert each.comparison is not None
    past, numbers = each.comparison.past, sides.numbers(each.place)
    steps = past.values.take(past.cumulative[1:].searchsorted(_STEPS * past.total), mode="clip")
    # Further edges follow powers of two, so that a segment in the sparse parts is not one bin.
    edges = np.unique(
        np.concatenate([steps, np.outer(steps[[0, -1]], _DOUBLINGS).ravel(), [0]])
    ).astype(np.float32)
    # A number that equals an edge has a bin of its own.
    bins = edges.searchsorted(numbers)
    bins, width = 2 * bins + (edges.take(bins, mode="clip") == numbers), 2 * len(edges) + 1
    places = np.full(len(sides.rows.keys), len(segments))
    places[segments] = np.arange(len(segments))
    size = (len(segments) + 1) * width
    tables = np.zeros(2 * size)
    for codes in sides.rows.codes:
        tables += totals(
            (places * width).take(codes) + bins + size * sides.is_now, weights, 2 * size
        )
    before, now = tables.reshape(2, -1, width)[:, :-1]
    past_rows = np.where(is_known[:, None], before, now)
    shares = past_rows / past_rows.sum(axis=1, keepdims=True)
    up_to = shares.cumsum(axis=1)
    scores = [
        beyond(up_to - shares, up_to, PERCENTILES[name]) for name in SEGMENT_TESTS[1 : _MEAN - 2]
    ]
    # Each bin runs between these two.
    lows, highs = np.append(-np.inf, edges.repeat(2)), np.append(edges.repeat(2), np.inf)
    low, median, high = ((up_to < share).sum(axis=1, keepdims=True) for share in (0.01, 0.5, 0.99))
    below, above = outer_bounds(
        lows.take(low).clip(-LARGEST), lows.take(median).clip(-LARGEST), highs.take(high)
    )
    scores += [1.0 * (lows > above), 1.0 * ((highs <= below) & (lows < below))]
    return np.array([(own * now).sum(axis=1) for own in scores])


def _off_cells(
    each: WatchedNumber, finding: SegmentFinding, request: ExplainRequest
) -> Iterator[OffCell]:
    whole = finding.whole
    for test in np.flatnonzero(request.selected[whole][each.cells]).tolist():
        yield OffCell(whole.check, each.cells.start + test, WHOLE_TESTS[test], None)
    for cell in np.flatnonzero(
        request.selected[finding] & (finding.subjects[0] == each.index)
    ).tolist():
        _, segment, test = finding.subjects[:, cell].tolist()
        yield OffCell(finding.check, cell, SEGMENT_TESTS[test], segment)
