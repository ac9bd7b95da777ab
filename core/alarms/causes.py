"""From the cells that are off to a few causes, the likeliest first.

One incident moves many cells: a value that rises pushes down the others of its column, and a step
that goes takes its transitions with it. Those are left out, or ranked after it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from catdrift.alarms import wording
from catdrift.alarms.check import LEANING, Check
from catdrift.alarms.counts import ARROW, ROW_COUNT, STEPS
from catdrift.alarms.deviance import TINY, deviance, surprise
from catdrift.alarms.pairs import PairCheck
from catdrift.alarms.values import ValueCheck
from catdrift.arrays import Flags, Floats, Ints
from catdrift.stream.outcomes import MOST_REASONS, Change
from catdrift.text import MISSING

# A value's change is put down to a segment that has this much of it, and at most this of the rows.
SEGMENT_HOLDS, LARGEST_SEGMENT = 0.7, 0.6
_MOST_IN_A_COLUMN = 5


@dataclass(frozen=True, eq=False)
class Checks:
    """All that was held against a window. A window may be too small to judge, or have no time."""

    volume: Check | None
    values: ValueCheck | None
    pairs: PairCheck | None
    sequences: bool


@dataclass(frozen=True, eq=False)
class Selection:
    """Some of the cells of `Checks`, and some of its tables."""

    volume: bool
    values: Flags
    pairs: Flags
    links: Flags

    def __bool__(self) -> bool:
        return bool(self.volume or self.values.any() or self.pairs.any() or self.links.any())


@dataclass(frozen=True)
class Cause:
    """A change, with its sentence, the cell of its value, and the window since which it is off."""

    change: Change
    sentence: str
    cell: int | None
    since: int | None


def causes(checks: Checks, chosen: Selection) -> list[Cause]:
    found = []
    if checks.volume and chosen.volume:
        found.append(_volume(checks.volume, checks.sequences))
    if checks.values and chosen.values.any():
        cells = _leading_steps if checks.sequences else _leading_values
        found += [_value(checks.values, *each) for each in cells(checks.values, chosen.values)]
    if checks.values and checks.pairs and (found or chosen):
        found = _with_pairs(found, checks.values, checks.pairs, chosen)
    return sorted(found, key=lambda cause: -round(cause.change.contribution, 6))[:MOST_REASONS]


def _weights(check: Check) -> Floats:
    """The squared surprise; for a slow change, that of its limit."""
    return np.maximum(np.abs(check.z), check.limit * check.slow) ** 2


def _since(check: Check, cell: int) -> int | None:
    return int(check.forecast.stats.since[cell]) if check.was_off[cell] else None


def _told(check: Check, cell: int, sentence: str) -> str:
    return f"{sentence}, little by little" if check.slow[cell] and check.fresh[cell] else sentence


def _volume(check: Check, sequences: bool) -> Cause:
    seen, expected = float(check.cells.seen[0]), float(check.prediction.expected[0])
    counts = {"seen": seen, "expected": expected}
    weight, after = float(_weights(check)[0]), seen / max(expected, 1)
    change = Change(None, ROW_COUNT, "", 1.0, after, weight, "volume", **counts)
    return Cause(
        change, _told(check, 0, wording.sentence(change, sequences)), None, _since(check, 0)
    )


def _leading_values(values: ValueCheck, chosen: Flags) -> Iterator[tuple[int, float]]:
    """In each column, the value that best explains it, then those that are still off without it.

    Each comes with its weight, which for the first is that of the column's most surprising.
    """
    check, predicted = values.check, values.check.prediction
    columns, weights = check.cells.groups, _weights(check)
    # Of two values that explain a column equally well, the rarer or the missing one is the news.
    nudges = 1 + 0.1 * (values.values.spellings == MISSING) + 0.01 * (check.z > 0)
    nudges -= 0.05 * predicted.expected / values.counts.total + 0.2 * values.unknown
    for column in _strongest_groups(columns, weights, chosen):
        cells = np.flatnonzero(chosen & (columns == column))
        total, left, most = values.counts.total, values.counts.total, float(weights[cells].max())
        for rank in range(_MOST_IN_A_COLUMN):
            seen, history = check.cells.seen[cells], predicted.history[cells]
            expected = np.minimum(predicted.expected[cells] * total / max(left, TINY), total)
            z = surprise(seen, expected, history, total, predicted.dispersion[cells])
            still = (z * np.sign(check.z[cells]) > LEANING) | (rank == 0)
            if not still.any():
                break
            best = (deviance(seen, expected, history, total) * nudges[cells] * still).argmax()
            cell = int(cells[best])
            most = min(most, float(weights[cell])) if rank else most
            yield cell, most
            total, left = total - seen[best], left - predicted.expected[cell]
            cells = np.delete(cells, best)


def _leading_steps(values: ValueCheck, chosen: Flags) -> Iterator[tuple[int, float]]:
    """The steps, each with the weight of its strongest transition, then the other transitions."""
    check, spellings = values.check, values.values.spellings
    weights, cells = _weights(check), np.flatnonzero(chosen)
    cells = cells[np.argsort(-weights[cells], kind="stable")]
    is_step = check.cells.groups[cells] == STEPS
    steps = {spellings[cell]: cell for cell in cells[is_step].tolist()}
    found = {cell: float(weights[cell]) for cell in steps.values()}
    for cell in cells[~is_step].tolist():
        ends = [steps[end] for end in spellings[cell].split(ARROW) if end in steps]
        ends = [end for end in ends if check.z[end] * check.z[cell] > 0]
        owner = max(ends, key=lambda end: weights[end], default=cell)
        found[owner] = max(found.get(owner, 0), float(weights[cell]))
    yield from sorted(found.items(), key=lambda each: -each[1])[:MOST_REASONS]


def _strongest_groups(groups: Ints, weights: Floats, chosen: Flags) -> list[int]:
    cells = np.flatnonzero(chosen)
    ranked = groups[cells[np.argsort(-weights[cells], kind="stable")]]
    return list(dict.fromkeys(ranked.tolist()))[:MOST_REASONS]


def _value(values: ValueCheck, cell: int, weight: float) -> Cause:
    check, counts = values.check, values.counts
    column, spelling = check.cells.groups[cell], values.values.spellings[cell]
    seen, expected = float(check.cells.seen[cell]), float(check.prediction.expected[cell])
    is_new = values.arrived[cell] or (check.was_off[cell] and not check.forecast.stats.seen[cell])
    if counts.exclusive and spelling == MISSING:
        kind = "missing"
    elif seen > expected and (is_new or values.unknown[cell]):
        kind = "new"
    else:
        kind = "share" if seen else "gone"
    shares = expected / counts.total, seen / counts.total
    rows = {"seen": seen * counts.scale, "expected": expected * counts.scale}
    change = Change(None, counts.names[column], spelling, *shares, weight, kind, **rows)
    sentence = wording.sentence(change, not counts.exclusive)
    if values.unknown[cell]:
        sentence = wording.unknown_sentence(change)
    elif kind == "new" and values.crowded[column]:
        sentence = sentence.replace(" is new, in ", " is new or was rare, and is in ", 1)
    return Cause(change, _told(check, cell, sentence), cell, _since(check, cell))


def _with_pairs(
    found: list[Cause], values: ValueCheck, pairs: PairCheck, chosen: Selection
) -> list[Cause]:
    """The causes with a segment before each value that one explains, and a pair for other tables."""
    check, table = pairs.check, pairs.tables.table
    usual, weights = pairs.usual(values), _weights(check)
    told, segments = set(), []
    for cause in found:
        if cause.cell is None or cause.change.kind not in ("share", "missing"):
            continue
        if (cell := _segment_of(cause.cell, values, pairs, usual)) is not None:
            half = int(pairs.halves[1, cell] == cause.cell)
            weight = max(cause.change.contribution, float(weights[cell])) * 1.001
            segment = _pair(values, pairs, usual, cell, half, weight)
            segments.append(replace(segment, since=cause.since))
            told.add(table[cell])

    # A pair is ranked after any value of its own that is off, as it mostly follows from that.
    ceilings = np.full(len(values.unknown), np.inf)
    for cause in found:
        if cause.cell is not None:
            column = values.check.cells.groups == values.check.cells.groups[cause.cell]
            ceilings[column] = np.where(
                np.isinf(ceilings[column]), cause.change.contribution * 0.999, ceilings[column]
            )
    strengths = np.where(chosen.links, pairs.links.z.max(axis=0) ** 2, 0)
    np.maximum.at(strengths, table[chosen.pairs], weights[chosen.pairs])
    raw = deviance(check.cells.seen, check.prediction.expected, check.prediction.history, None)
    for number in _strongest_groups(np.arange(len(strengths)), strengths, strengths > 0):
        cells = (table == number) & chosen.pairs
        whole = not cells.any()
        cells = np.flatnonzero((table == number) & check.cells.watched if whole else cells)
        if number in told or not len(cells):
            continue
        cell = int(cells[raw[cells].argmax()])
        weight = min(float(strengths[number]), float(ceilings[pairs.halves[:, cell]].min()))
        half = _changed_half(values, pairs, cell)
        cause = _pair(values, pairs, usual, cell, half, weight)
        if whole or _is_link(values, pairs, raw, cell, half):
            change = replace(cause.change, kind="link")
            sentence = wording.link_sentence(change, float(pairs.links.strength[number]))
            since = pairs.links.since(number) if whole else cause.since
            cause = Cause(change, sentence, cause.cell, since)
        segments.append(cause)
    return [*segments, *found]


def _segment_of(value: int, values: ValueCheck, pairs: PairCheck, usual: Floats) -> int | None:
    """The pair that holds most of a value's change, although its other half is not most rows."""
    half, cells = np.nonzero(pairs.halves == value)
    seen, expected = values.check.cells.seen, values.check.prediction.expected
    held = (pairs.check.cells.seen - usual)[cells] / (seen[value] - expected[value])
    z = pairs.check.z[cells] * np.sign(values.check.z[value])
    other = pairs.halves[1 - half, cells]
    fits = (held >= SEGMENT_HOLDS) & (z > LEANING) & pairs.check.cells.watched[cells]
    fits &= (seen[other] <= LARGEST_SEGMENT * values.counts.total) & ~values.check.off[other]
    return int(cells[(z * fits).argmax()]) if fits.any() else None


def _changed_half(values: ValueCheck, pairs: PairCheck, cell: int) -> int:
    """Which of a pair's values changed within the other: the one whose own count moved with the
    pair's or, if neither did, the commoner."""
    halves = pairs.halves[:, cell]
    seen, expected = values.check.cells.seen[halves], values.check.prediction.expected[halves]
    moved = np.log((seen + 1) / (expected + 1)) * np.sign(pairs.check.z[cell])
    return int(moved.argmax() if moved.max() > np.log(2) else expected.argmax())


def _is_link(values: ValueCheck, pairs: PairCheck, raw: Floats, cell: int, half: int) -> bool:
    """Whether the table changed all over, with its values as common as before."""
    table = pairs.tables.table == pairs.tables.table[cell]
    segment = table & (pairs.halves[1 - half] == pairs.halves[1 - half, cell])
    strength = pairs.links.strength[pairs.tables.table[cell]]
    calm = np.abs(values.check.z[pairs.halves[:, cell]]).max() < LEANING
    spread = raw[segment].sum() < 0.6 * raw[table].sum()
    moved = np.abs(pairs.check.cells.seen - pairs.check.prediction.expected)[table].sum() / 2
    widely = not 0.6 < strength < 1 / 0.6 or moved > 0.3 * values.counts.total
    return bool(calm and spread and widely)


def _pair(
    values: ValueCheck, pairs: PairCheck, usual: Floats, cell: int, half: int, weight: float
) -> Cause:
    """A pair as its value's share within its other half."""
    check, counts = pairs.check, values.counts
    value, within = pairs.halves[half, cell], pairs.halves[1 - half, cell]
    line = pairs.tables.margins[1 - half] == pairs.tables.margins[1 - half, cell]
    rows, seen = max(float(check.cells.seen[line].sum()), TINY), float(check.cells.seen[cell])
    expected = rows * float(usual[cell] / (usual[line].sum() + TINY))
    if (seen - expected) * check.z[
        cell
    ] <= 0:  # It stands out only against the window's other rows.
        expected = float(check.prediction.expected[cell])
    names, spellings = counts.names, values.values.spellings
    columns = values.check.cells.groups
    change = Change(
        *(None, names[columns[value]], spellings[value], expected / rows, seen / rows, weight),
        kind="segment",
        within_field=names[columns[within]],
        within_value=spellings[within],
        seen=seen * counts.scale,
        expected=expected * counts.scale,
    )
    sentence = _told(check, cell, wording.sentence(change, sequences=False))
    return Cause(change, sentence, int(value), _since(check, cell))
