"""One cell for the row count."""

from dataclasses import replace

import numpy as np

from catdrift.model.alarms.calendar import DAY, WEEK, Moment
from catdrift.model.alarms.check import Check, Limits
from catdrift.model.alarms.forecast import Cells, Forecast

# The row count must be off by this share of the expected, besides the rows that any cell must.
LEAST_SHARE = 0.2
# Any constant would do that is large enough to swamp the prior.
_EXPOSURE = np.array([1e6])


def blank_volume() -> Forecast:
    return Forecast.blank(1).over(np.zeros(1, np.uint64))


def check_volume(
    forecast: Forecast, rows: int, moment: Moment, limits: Limits, leeway: float, watched: bool
) -> Check:
    """`leeway` is a factor on `LEAST_SHARE`."""

    def against(forecast: Forecast, least: float) -> Check:
        seen, flags = np.array([float(rows)]), np.array([watched])
        cells = Cells(seen, np.zeros(1, int), None, lambda *_: _EXPOSURE, flags)
        return Check.of(forecast, cells, moment, replace(limits, rows=least))

    check = against(forecast, limits.rows)
    least = LEAST_SHARE * leeway * float(check.prediction.expected[0])
    if check.calm:
        return check
    if least > limits.rows:
        check = against(forecast, least)
    if check.off[0] and forecast.windows == 1 and rows > check.prediction.expected[0]:
        return against(blank_volume(), least)  # The data began part of the way through a window.
    if check.settled[0] and not rows:  # Silence never becomes normal, so its end is no alarm.
        return replace(check, settled=check.off, off=check.settled)
    return check


def most_expected(forecast: Forecast) -> float:
    """A bound on the rows that any window would be expected to have."""
    rows = float(forecast.level[0] * _EXPOSURE[0]) if forecast.windows else 0.0
    for period in (DAY, WEEK):
        factors = (slot.stats[0].max(initial=1) for slot in forecast.slots if slot.period == period)
        rows *= float(max(factors, default=1))
    return rows
