"""A cell for each pair of common values from two columns.

Each table is fitted to the window's own margins, so that a pair speaks only of its link.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from catdrift.alarms import wording
from catdrift.alarms.cell_finding import CellFinding
from catdrift.alarms.check import CellCheck
from catdrift.alarms.detector import Findings, NearMiss
from catdrift.alarms.detectors.tables import (
    NO_CATEGORY,
    ContingencyTables,
    all_pairs,
    linked_pairs,
    places_of_tables,
)
from catdrift.alarms.detectors.value_cells import ValueFinding, limits_for
from catdrift.alarms.deviance import TINY
from catdrift.alarms.forecast import CellCounts, Forecast
from catdrift.alarms.learning import level_kept
from catdrift.alarms.recent import RecentCounts
from catdrift.alarms.tuning import (
    CATEGORY_REVIEW,
    CATEGORY_ROWS,
    HYSTERESIS,
    LEAST_ROWS,
    MOST_CATEGORIES,
    MOST_PAIR_CELLS,
    PAIR_LIMIT,
    PAIR_REVIEW,
)
from catdrift.arrays import Flags, Floats, Hashes, Ints, places_in, ranks_within

# The name of the detector that tests these tables whole.
LINKS = "links"


@dataclass(frozen=True, eq=False)
class PairState:
    """The forecast of each pair, the `categories` and `columns` of its `ContingencyTables`."""

    forecast: Forecast
    categories: Hashes
    columns: Ints
    recent: RecentCounts | None = None

    @classmethod
    def blank(cls) -> Self:
        nothing = np.zeros(0, np.uint64), np.zeros((0, 2), np.int64)
        return cls(Forecast.blank(0), *nothing)

    def for_saving(self) -> Self:
        """Without the cells' keys, which follow from the tables, and do not compress."""
        return self._with_keys(self.forecast.keys[:0])

    def restored(self) -> Self:
        if len(self.forecast.keys) or not len(self.columns):
            return self
        return self._with_keys(ContingencyTables.of(self.categories, self.columns).keys)

    def _with_keys(self, keys: Hashes) -> Self:
        recent = self.recent and replace(self.recent, keys=keys)
        return replace(self, forecast=replace(self.forecast, keys=keys), recent=recent)


@dataclass(frozen=True, eq=False, kw_only=True)
class PairFinding(CellFinding):
    """A window's pairs against their forecast.

    Attributes:
        value_indices: For each cell, the cells of its two values.
        unlinked: What each cell would hold if its columns had no link.
    """

    pairs: PairState
    tables: ContingencyTables
    value_indices: Ints
    unlinked: Floats
    values: ValueFinding

    shares_rows = True

    @classmethod
    def of_values(cls, old: PairState, values: ValueFinding, findings: Findings) -> Self | None:
        """None where no two columns vary, and on a holiday."""
        counts, keys = values.counts, values.values.forecast.keys
        if counts.codes is None or counts.weights is None or findings.is_holiday:
            return None
        pairs, age = old, old.forecast.windows
        cells = places_in(keys, old.categories)
        due = not age % CATEGORY_REVIEW or not age & (age - 1) or values.check.has_settled
        due = due or _has_unpaired_burst(values, cells)
        if (due and values.check.cells.held is None) or (cells == len(keys)).any():
            pairs = _reviewed(old, values)
            cells = places_in(keys, pairs.categories)
        if not len(pairs.columns):
            return None

        tables = ContingencyTables.of(pairs.categories, pairs.columns)
        seen = tables.count(_row_categories(values, cells), counts.weights) / counts.scale
        margins = tables.category_totals(seen)
        unlinked = margins[0].take(tables.margins[0]) * margins[1].take(tables.margins[1])
        unlinked /= (tables.totals(seen) + TINY).take(tables.table)

        def exposure(level: Floats, factor: Floats | float) -> Floats:
            lift = level * factor
            return tables.fitted(unlinked * lift, margins) / lift

        value_indices = cells.take(tables.value_indices)
        limits = limits_for(findings, counts.total / counts.scale, PAIR_LIMIT)
        gone = values.missing_columns
        found = CellCounts(
            frozen=np.isin(tables.columns[tables.table], gone).sum(axis=1) > 0 if gone else None,
            seen=seen,
            groups=tables.table,
            total=None,
            exposure=exposure,
            watched=tables.named,
            unseasonal=np.maximum(seen, unlinked) < LEAST_ROWS / 2,
            steady=tables.named if limits.steady else None,
        )
        check = CellCheck.of(
            pairs.forecast,
            found,
            findings.when,
            limits,
            findings.accepted,
            values.check.has_settled,
        )
        return cls.of(
            check,
            old.recent,
            findings,
            pairs=pairs,
            tables=tables,
            value_indices=value_indices,
            unlinked=unlinked,
            values=values,
        )

    def involved(self, findings: Findings) -> Flags:
        """The tables that an earlier incident already shows in."""
        found = self.touching(self.values.check.lasting) | (
            self.tables.totals(self.check.lasting) > 0
        )
        return found | links.was_off if (links := findings.found.get(LINKS)) else found

    def new(self, findings: Findings) -> Flags:
        """Without the pairs that only follow from an incident that is already open."""
        if (growth := findings.growth) is None:
            return self.check.fresh
        both = self.values.check, self.check
        gaps = [np.abs(check.cells.seen - check.prediction.expected) for check in both]
        gaps[1] *= self.values.counts.scale
        largest = max(gap[c.lasting].max(initial=0) for gap, c in zip(gaps, both, strict=True))
        follows = self.involved(findings)[self.tables.table] & (gaps[1] < largest)
        follows |= self.values.check.lasting[self.value_indices].any(axis=0)
        return growth.unexplained(self.check) & ~follows

    def near_miss(self) -> NearMiss:
        score, limit, cell = self.check.strongest()

        def sentence() -> str:
            seen, margins = self.check.cells.seen, self.tables.margins[1]
            rows = float(seen @ (margins == margins[cell])) + TINY
            value, within = self.value_indices[:, cell]
            expected = self.check.prediction.expected.item(cell)
            change = self.values.change(value, seen.item(cell), expected, rows, within)
            return wording.nearly(change, sequences=False)

        return NearMiss(score, limit, sentence)

    def touching(self, cells: Flags) -> Flags:
        """The tables of the columns that have any of these values."""
        columns = np.bincount(self.values.check.cells.groups, cells) > 0
        return np.logical_or(*columns[self.tables.columns.T])

    @cached_property
    def usual(self) -> Floats:
        """What each cell would hold if its values, too, were as common as expected."""
        values = self.values
        expected, columns = (
            values.check.prediction.expected / values.counts.scale,
            values.check.cells.groups,
        )
        categories = np.zeros(len(expected), bool)
        categories[self.value_indices] = True
        rest = np.bincount(columns, expected * ~(categories | values.unknown | values.muted))
        expected = np.where(values.unknown, expected + rest[columns], expected * ~values.muted)
        totals = np.zeros((2, self.tables.margins.max() + 1))
        for own, margin, half in zip(totals, self.tables.margins, self.value_indices, strict=True):
            own[margin] = expected[half]
        first, second = (
            own[: m.max() + 1] for own, m in zip(totals, self.tables.margins, strict=True)
        )
        predicted = self.check.prediction
        lift = self.check.forecast.level * predicted.factor
        return self.tables.fitted(expected[self.value_indices].prod(axis=0) * lift, (first, second))


def _row_categories(values: ValueFinding, cells: Ints) -> Ints:
    """Each column's category for each row. `cells` are those of the categories."""
    columns, codes = values.check.cells.groups, values.counts.codes
    assert codes is not None
    categories = np.full(len(columns) + 1, -1, np.int32)
    categories[:-1] = values.unknown.take(cells).nonzero()[0].take(columns)
    categories[cells] = np.arange(len(cells))
    categories[:-1][values.muted] = NO_CATEGORY
    found = np.append(categories.take(values.places), categories[-1]).take(codes.T)
    # A value that has no cell is one of its column's rest.
    return (
        np.where(found < 0, categories[:-1][values.unknown, None], found)
        if found.min() < 0
        else found
    )


def _has_unpaired_burst(values: ValueFinding, cells: Ints) -> bool:
    """Whether a value that was too rare to pair has its usual busy hour now, and there is room for it."""
    check, columns = values.check, values.check.cells.groups
    is_busy = np.append((check.cells.seen >= LEAST_ROWS) & ~(check.off | values.unknown), False)
    is_busy[cells] = False
    if not is_busy.any():
        return False
    sizes = np.bincount(columns.take(cells, mode="clip"), minlength=len(values.counts.names))
    is_rare = check.forecast.stats.seen < CATEGORY_ROWS * _faded_windows(check)
    return bool((is_busy[:-1] & is_rare & (sizes[columns] <= MOST_CATEGORIES)).any())


def _faded_windows(check: CellCheck) -> float:
    """How many windows a faded count is the sum of, with this one."""
    kept = level_kept(check.when)
    return 1 + (1 - kept**check.forecast.windows) / (1 - kept)


def _reviewed(old: PairState, values: ValueFinding) -> PairState:
    """The pairs of today's commonest values, with what is known of those that stay."""
    check, keys = values.check, values.values.forecast.keys
    columns = check.cells.groups
    rows = check.forecast.stats.seen + check.cells.seen
    has_category = places_in(old.categories, keys) < len(old.categories)
    rows = np.where(has_category, rows * HYSTERESIS + TINY, rows) * ~values.unknown
    sizes = np.bincount(columns, rows > 0)
    sizes[list(values.counts.sets)] = 0
    varying = np.flatnonzero(sizes > 1)

    is_common = (rows >= CATEGORY_ROWS * _faded_windows(check)) | (
        has_category & (rows >= LEAST_ROWS)
    )
    is_common |= (check.cells.seen >= LEAST_ROWS) & (rows > 0)
    sizes, ranks = np.bincount(columns, is_common), ranks_within(columns, rows * is_common)

    def categories_up_to(most: int) -> Flags:
        return values.unknown | (is_common & (ranks < most))

    paired = all_pairs(varying)
    age = old.forecast.windows
    if paired is None and age % PAIR_REVIEW and age & (age - 1) and len(old.columns):
        paired = old.columns
    elif paired is None:
        categories = _row_categories(values, np.flatnonzero(categories_up_to(MOST_CATEGORIES)))
        assert values.counts.weights is not None
        paired = linked_pairs(categories, values.counts.weights, varying, old.columns)
    most = next(
        most
        for most in range(MOST_CATEGORIES, 0, -1)
        if (np.minimum(sizes[paired], most) + 1).prod(axis=1).sum() <= MOST_PAIR_CELLS
    )
    categories = keys[categories_up_to(most)]
    if np.array_equal(categories, old.categories) and np.array_equal(paired, old.columns):
        return old

    was = places_of_tables(old.columns, paired)
    peaks = np.concatenate([old.forecast.peaks, Forecast.blank(1).peaks])[was]
    forecast = old.forecast.over(ContingencyTables.of(categories, paired).keys)
    return PairState(replace(forecast, peaks=peaks), categories, paired)
