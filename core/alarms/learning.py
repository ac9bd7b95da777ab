"""A forecast after one more window. An incident must not become the norm, but a rhythm must."""

import numpy as np

from catdrift.alarms.calendar import Moment, Slot, with_slots
from catdrift.alarms.check import LEANING, Check, windows_to_settle
from catdrift.alarms.deviance import TINY, mean_deviance
from catdrift.alarms.forecast import PRIOR_COUNT, WAYS, Forecast, Stats
from catdrift.arrays import Flags, Floats

# The weight of a day, or of a longer window, in the level and in the dispersion.
LEVEL_FADING, DISPERSION_FADING = 0.1, 0.02
SLOWEST_DISPERSION_FADING = 0.005
# No window counts as more surprising than this.
CLIP = 3
TREND = 3
# For this many times the windows that it took to settle, a change that goes on is the same one.
GRACE = 4
# A peak counts as at most this multiple of its limit, and fades by this much a window. Both are
# larger at first, while little is known.
PEAK_CLIP, PEAK_FADING = 1.3, 0.001
FIRST_PEAK_CLIP, FIRST_PEAK_FADING = 8, 0.1


def level_kept(moment: Moment | None) -> float:
    return 1 - LEVEL_FADING * (moment.days() if moment else 1)


def dispersion_kept(moment: Moment | None) -> float:
    days = moment.days() if moment else 1
    return 1 - max(DISPERSION_FADING * days, SLOWEST_DISPERSION_FADING)


def learn(check: Check, window: int) -> Forecast:
    forecast, predicted, seen = check.forecast, check.prediction, check.cells.seen
    old, size = forecast.stats, np.abs(check.z)
    explained = check.rhythm | check.settled
    usual = ~(check.off | explained)
    exposure = predicted.exposure * predicted.factor
    clipped = seen - (seen - predicted.expected) * (1 - CLIP / np.maximum(size, CLIP))
    clipped *= usual

    kept = (1 - 1.5 / windows_to_settle(check.moment)) * check.running
    run_seen, run_exposure = old.run_seen * kept + seen, old.run_exposure * kept + exposure
    kept = np.where(usual, level_kept(check.moment), 1)
    level = old.seen * kept + clipped, old.exposure * kept + exposure * usual
    grace = old.grace - np.sign(old.grace) * usual
    if check.settled.any():
        windows = GRACE * windows_to_settle(check.moment)
        grace = np.where(check.settled, np.sign(check.z) * windows, grace)
        level = tuple(np.where(check.settled, (run_seen, run_exposure), level))

    # The first windows of a run say something about how much the cell varies. Its later ones, if
    # they counted, would let a slow change pass for noise.
    trending = old.cusum * np.sign(check.z) > TREND
    telling = ~(explained | check.continuing | trending) & (predicted.history > 0.2)
    fading = dispersion_kept(check.moment)
    stats = Stats(
        *level,
        old.squares * fading + np.minimum(size, CLIP) ** 2 * predicted.dispersion * telling,
        old.windows * fading + mean_deviance(predicted.chance / predicted.dispersion) * telling,
        check.cusum * ~explained,
        (old.run * check.running + 1) * ~explained,
        run_seen,
        run_exposure,
        check.z * ~explained,
        (old.off * check.was_off + 1) * check.off,
        np.where(check.fresh, window, old.since),
        grace,
    )
    slots = forecast.slots
    if predicted.seasons:
        slots = with_slots(slots, _slots(check, stats.level, clipped, usual, window))
    peaks = _peaks(check, check.material & telling & (size > LEANING))
    return Forecast(forecast.keys, np.array(stats), peaks, slots, forecast.windows + 1)


def _slots(check: Check, level: Floats, clipped: Floats, usual: Flags, window: int) -> list[Slot]:
    """The day's slot learns what the level left over, and the week's what the day's did."""
    predicted, seen = check.prediction, check.cells.seen
    factors = [season.factor for season in predicted.seasons]
    plain, rate = predicted.exposure * level, seen / (predicted.exposure + TINY)
    unexplained, slots = check.off | check.rhythm, []
    for index, season in enumerate(predicted.seasons):
        expected = plain * factors[1 - index] if len(factors) > 1 else plain
        factor, evidence = season.learned(clipped, expected * usual, predicted.dispersion)
        if check.repeats:  # What this hour has shown twice running is believed at once.
            twice = check.repeats[index] & unexplained
            factor = np.where(twice, (seen + PRIOR_COUNT) / (expected + PRIOR_COUNT), factor)
            unexplained &= ~twice
        factors[index] = factor
        at_stake = np.maximum(expected * np.maximum(factor, 1), seen)
        slots.append(season.stored(check.forecast.keys, [factor, evidence, rate], at_stake, window))
    return slots


def _peaks(check: Check, cells: Flags) -> Floats:
    age = check.forecast.windows + 1
    peaks = check.forecast.peaks * (1 - PEAK_FADING - FIRST_PEAK_FADING / age)
    if cells.any():
        most = check.limit[cells] * (PEAK_CLIP + FIRST_PEAK_CLIP / age)
        groups, ways = np.divmod(check.family[cells], WAYS)
        np.maximum.at(peaks[..., 0], (groups, ways), np.minimum(np.abs(check.z[cells]), most))
        peaks.sort(axis=-1)
    return peaks
