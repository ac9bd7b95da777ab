"""A change in a number as a sentence, in the number's own units. Each function also gives the change
with its figures: shares where it has `seen` rows, and otherwise the number's own."""

from collections.abc import Sequence
from dataclasses import replace

from catdrift.alarms.changes import Change
from catdrift.alarms.numbers.table import Number
from catdrift.alarms.numbers.tests import (
    FAR_ABOVE,
    FAR_BELOW,
    PERCENTILES,
    SPIKES,
    SPREAD,
    Comparison,
)
from catdrift.alarms.wording import against, conditions
from catdrift.rows.histograms import Histogram
from catdrift.text import MISSING, abridged, figure, percent, percents

# The tests of one end of a number, and which end that is.
END = {FAR_ABOVE: 1, "p95": 1, "p99": 1, FAR_BELOW: -1, "p5": -1, "p1": -1}
_NAMES = {"median": "median", "p1": "1st percentile", "p5": "5th percentile"}
Told = tuple[Change, str]

# In place of a percentile that many rows have: the share of the rows that is beyond it.
SHARE = "share"


def measure(test: str, own: Comparison, rows: Histogram) -> float:
    """The figure that a reason gives for a test."""
    if test in PERCENTILES:
        return rows.quantiles(PERCENTILES[test])[0]
    if test == SPREAD:
        low, high = rows.quantiles(0.25, 0.75)
        return high - low
    chosen = (
        rows.values == own.now.values[_top_spike(own)]
        if test == SPIKES
        else own.score(test, rows.values)
    )
    return float(chosen @ rows.rows / rows.total)


def of_number(
    change: Change, number: Number, test: str, own: Comparison, are_sampled: Sequence[bool]
) -> Told:
    def shown(value: float) -> str:
        return figure(value, number.is_seconds)

    before, after = (measure(test, own, each) for each in (own.past, own.now))
    change, now = replace(change, value=test, before=before, after=after), own.now
    earlier, about = ("about " * each for each in are_sampled)
    way, what = "rose" if after > before else "fell", subject(change, number)
    # A segment may be small, and a percentile does not show on how many rows it rests.
    basis = f" (of {about}{round(now.total):,} {number.unit})" * bool(change.within)
    if test == SPREAD:
        then, lately = (
            " to ".join(map(shown, each.quantiles(0.25, 0.75))) for each in (own.past, now)
        )
        return (
            change,
            f"{what}: the middle half runs from {about}{lately}, and ran from {earlier}{then}{basis}",
        )
    if test in PERCENTILES and shown(before) != shown(after):
        name = _NAMES.get(test, f"{test[1:]}th percentile")
        text = f"{what}: the {name} {way} from {earlier}{shown(before)} to {about}{shown(after)}"
        if test in END and (after - before) * END[test] > 0:
            share = float(now.rows @ ((now.values - before) * END[test] > 0) / now.total)
            side = "above" if after > before else "below"
            text += f", and {about}{percent(share)} of {number.unit} are {side} {shown(before)}"
        return change, text + basis

    if test in PERCENTILES:  # Many rows have the percentile itself, so it is they that have moved.
        shares = [
            float(each.rows @ (each.values > before) / each.total) for each in (own.past, now)
        ]
        lower = [float(each.rows @ (each.values < before) / each.total) for each in (own.past, now)]
        is_lower = abs(lower[1] - lower[0]) > abs(shares[1] - shares[0])
        which, (before, after) = (
            f"{'below' if is_lower else 'above'} {shown(before)}",
            lower if is_lower else shares,
        )
        change = replace(change, value=SHARE, before=before, after=after)
    elif test == SPIKES:
        low, high = (float(each[_top_spike(own)]) for each in (now.lowest, now.highest))
        is_exact = low == high and not (number.is_seconds or (change.within and abs(low) >= 1_000))
        which = f"exactly {low:,.12g}" if is_exact else f"about {shown(low)}"
    elif test == FAR_ABOVE:
        end, was = (shown(each.highest[-1]) for each in (now, own.past))
        which = f"far above any before, up to {end} where the highest was {was}"
    else:
        end, was = (shown(each.lowest[0]) for each in (now, own.past))
        which = f"far below any before, down to {end} where the lowest was {was}"
    change = replace(change, seen=after * now.total, expected=before * now.total)
    rows = f"{about}{percents(before, after)[1]} of {number.unit}"
    return change, f"{what}: {rows} are {which} {against(change, are_sampled[1])}"


def of_missing(change: Change, expected: float, seen: float, rows: float) -> Told:
    change = replace(
        change,
        kind="missing",
        value=MISSING,
        before=expected / rows,
        after=seen / rows,
        seen=seen,
        expected=expected,
    )
    return (
        change,
        f"{change.field} is missing or no number in {percent(change.after)} of rows {against(change)}",
    )


def of_mean(
    change: Change,
    number: Number,
    past: tuple[float, float],
    now: tuple[float, float],
    are_sampled: Sequence[bool],
) -> Told:
    """`past` and `now` are each a sum, and what it is out of."""
    before, after = (own / size if size else 0.0 for own, size in (past, now))
    change, shown = replace(change, before=before, after=after), (figure(before), figure(after))
    what, counts = f"the ratio {number.field}", ""
    if number.kind == "rate":
        change, shown = (
            replace(change, seen=now[0], expected=before * now[1]),
            percents(before, after),
        )
        what, counts = (
            f"the rate of {conditions([(number.field, number.value)])}",
            f" {against(change, are_sampled[1])}",
        )
    earlier, about = ("about " * each for each in are_sampled)
    moved = (
        f"{'rose' if after > before else 'fell'} from {earlier}{shown[0]} to" if past[1] else "is"
    )
    within = f" within {conditions(change.within)}" * bool(change.within)
    return change, f"{what} {moved} {about}{shown[1]}{within}{counts}"


def of_mix(number: Number, column: str, share: float) -> str:
    what = "the change in its mean" if number.kind == "number" else "that"
    if round(share, 2) == 0:
        return f"; none of {what} comes from a different mix of {column}"
    return (
        f"; {share:.0%} of {what} is rows moving between values of {column}, and "
        f"{1 - round(share, 2):.0%} is change within them"
    )


def drifted(change: Change, number: Number, since: str) -> str:
    what, shown = (
        f"{number.title or number.field}: the median",
        [figure(x, number.is_seconds) for x in (change.before, change.after)],
    )
    if number.kind == "rate":
        what, shown = (
            f"the rate of {conditions([(number.field, number.value)])}",
            [*percents(change.before, change.after)],
        )
    elif not change.value:
        what = f"the ratio {number.field}"
    way = "risen" if change.after > change.before else "fallen"
    return f"{what} has {way} little by little since {since}, from about {shown[0]} to about {shown[1]}"


def subject(change: Change, number: Number) -> str:
    if number.title and len(change.within) == 1 and change.within[0][0] == "step":
        return f"the wait before {abridged(change.within[0][1])}"
    within = f" within {conditions(change.within)}" * bool(change.within)
    return f"{number.title or number.field}{within}"


def _top_spike(own: Comparison) -> int:
    return int((own.now.rows * own.spikes).argmax())
