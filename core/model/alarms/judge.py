"""Hold a window against the forecasts, say whether someone should be told, and learn from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from catdrift.model.alarms import wording
from catdrift.model.alarms.calendar import DAY, Moment
from catdrift.model.alarms.causes import causes
from catdrift.model.alarms.check import NARROW, Check, Limits, rate_base
from catdrift.model.alarms.findings import Cause, Checks
from catdrift.model.alarms.forecast import Forecast
from catdrift.model.alarms.incidents import Incident, Shifts, news, off_cells
from catdrift.model.alarms.learning import learn
from catdrift.model.alarms.pairs import PairCheck, Pairs
from catdrift.model.alarms.rules import Rules
from catdrift.model.alarms.values import ValueCheck, Values
from catdrift.model.alarms.volume import blank_volume, check_volume, is_unheard_of, most_expected
from catdrift.model.counts import Counts
from catdrift.model.outcomes import Change

# The more cells of a kind there are, the further chance carries the furthest of them.
VOLUME_LIMIT, LINK_LIMIT, VALUE_LIMIT, PAIR_LIMIT = 3.7, 4.5, 5.0, 5.5
LEAST_ROWS = 10
# Each narrow alarm raises every limit by a step. They sink back
# at a pace that balances this share of the windows having such an alarm.
CAUTION_STEP, NARROW_SHARE, MOST_CAUTION = 0.05, 0.015, 1.5
MOST_INCIDENTS = 8
# Forecasts that begin in mid-stream take this many windows, and one week, to be trusted alone.
TRIAL_WINDOWS = 7


@dataclass(frozen=True, eq=False)
class AlarmState:
    """All that the judge carries from one window to the next.

    Attributes:
        moment: The latest window's, if windows have times.
        caution: A factor on every limit, which rises in a stream that keeps passing them narrowly.
        incidents: The alarms since the stream was last calm, oldest first.
        accepted: The latest of those that ended by becoming normal.
        latest: The latest window whose values were judged.
        filled: The number of windows in a row that have had rows.
        inherited: Whether the forecasts began later than the model, in state of format version 1.
    """

    volume: Forecast = field(default_factory=blank_volume)
    values: Values | None = None
    pairs: Pairs = field(default_factory=Pairs.blank)
    shifts: Shifts = field(default_factory=Shifts.blank)
    moment: Moment | None = None
    caution: float = 1.0
    incidents: tuple[Incident, ...] = ()
    accepted: Incident | None = None
    latest: int | None = None
    filled: int = 0
    inherited: bool = False

    @property
    def would_miss_rows(self) -> bool:
        """Whether silence could raise an alarm."""
        return most_expected(self.volume) >= LEAST_ROWS / 2


@dataclass(frozen=True, eq=False)
class Observation:
    """What is known of a window.

    Attributes:
        start: On the stream's own clock. Without it the row count and the calendar are not judged.
        counts: None if the window is too small to judge its values.
        absent: For each column that some file lacks, that file.
        regrouped: Whether its groups are like none that the stream has had.
        clocks_change: Whether daylight saving time leaves its row count in doubt.
    """

    window: int
    start: datetime | None
    rows: int
    counts: Counts | None
    absent: Mapping[str, str] = field(default_factory=dict)
    regrouped: bool = False
    clocks_change: bool = False


@dataclass(frozen=True)
class Judgement:
    """The judge's part of a `Verdict`.

    Attributes:
        summary: Empty if there is nothing to tell.
        keys: For each change, the key of its value.
    """

    alarm: bool = False
    summary: str = ""
    incident: int | None = None
    like_window: int | None = None
    changes: tuple[Change, ...] = ()
    keys: tuple[int | None, ...] = ()
    score: float | None = None
    threshold: float | None = None
    expected_rows: float | None = None
    detectable: float | None = None


def judge(state: AlarmState, rules: Rules, seen: Observation) -> tuple[AlarmState, Judgement]:
    moment = Moment.of(seen.start, state.moment) if seen.start else None
    checks, least_rows = _checks(state, rules, seen, moment)
    on_trial = state.inherited and _is_on_trial(checks)
    judgement, incidents = _decide(state, checks, seen, moment, on_trial and not seen.regrouped)
    score, threshold = judgement.score, judgement.threshold
    if checks.values and judgement.incident is None:
        score, threshold = _strongest(checks)
    judgement = replace(
        judgement,
        score=score,
        threshold=threshold,
        expected_rows=_expected_rows(checks.volume)
        if checks.volume
        else forecast_rows(state, seen.start),
        detectable=checks.values.detectable(least_rows) if checks.values else None,
    )

    volume, values, pairs, window = checks.volume, checks.values, checks.pairs, seen.window
    narrow = judgement.alarm and (score or 0) < NARROW * (threshold or 0)
    caution = state.caution + CAUTION_STEP * (narrow - NARROW_SHARE)
    before = state.incidents[0].before if state.incidents else None
    after = AlarmState(
        learn(volume, window) if volume else state.volume,
        values.learned(window) if values else state.values,
        pairs.learned(window, values) if pairs and values else state.pairs,
        state.shifts if before is None else state.shifts.after(checks, before),
        moment or state.moment,
        min(max(caution, 1), MOST_CAUTION),
        incidents,
        state.incidents[-1] if state.incidents and _has_settled(checks) else state.accepted,
        window if values else state.latest,
        state.filled + 1 if seen.rows else 0,
        state.inherited,
    )
    return after, judgement


def forecast_rows(state: AlarmState, start: datetime | None) -> float | None:
    """The rows that a window would have if it were whole."""
    if start is None:
        return None
    limits = Limits(VOLUME_LIMIT, 1, LEAST_ROWS)
    return _expected_rows(
        check_volume(state.volume, 0, Moment.of(start, state.moment), limits, 1, False)
    )


def _expected_rows(volume: Check | None) -> float | None:
    return float(volume.prediction.expected[0]) if volume and volume.forecast.windows else None


def _checks(
    state: AlarmState, rules: Rules, seen: Observation, moment: Moment | None
) -> tuple[Checks, float]:
    """The checks, and the fewest rows by which a value or a pair must be off."""
    scale, counts = rules.scale * state.caution, seen.counts
    volume = values = pairs = None
    least = max(LEAST_ROWS, rules.least_share * counts.total if counts else 0)
    if moment and not seen.clocks_change:
        limits = Limits(VOLUME_LIMIT, scale, LEAST_ROWS)
        watched = rules.volume and not rules.paper
        unheard_of = not seen.rows and is_unheard_of(state.filled, moment)
        volume = check_volume(
            state.volume, seen.rows, moment, limits, rules.scale, watched, unheard_of
        )
    if counts:
        muter = rules.muted if rules.mutes or rules.silent else None
        limits = Limits(VALUE_LIMIT, scale, least, wary=not seen.regrouped)
        values = ValueCheck.of(state.values or Values.blank(counts), counts, moment, limits, muter)
        if state.inherited and values.check.forecast.windows <= TRIAL_WINDOWS:
            values = replace(values, crowded=np.ones_like(values.crowded))  # Not all are known.
        limits = Limits(PAIR_LIMIT, scale, least, wary=not seen.regrouped)
        pairs = PairCheck.of(state.pairs, values, moment, limits, LINK_LIMIT)
    return Checks(volume, values, pairs, rules.sequences), least


def _is_on_trial(checks: Checks) -> bool:
    return any(
        check.forecast.windows <= TRIAL_WINDOWS
        or any(not season.earlier_visits for season in check.prediction.seasons)
        for check in checks.of_cells[:2]
    )


def _strongest(checks: Checks) -> tuple[float, float]:
    found = [check.strongest() for check in checks.of_cells if len(check.z)]
    found += [checks.pairs.links.strongest()] if checks.pairs else []
    return max(found, key=lambda pair: pair[0] / pair[1], default=(0.0, VALUE_LIMIT))


def _decide(
    state: AlarmState, checks: Checks, seen: Observation, moment: Moment | None, withheld: bool
) -> tuple[Judgement, tuple[Incident, ...]]:
    """What to say of the window, and the incidents that are open after it."""
    if not state.incidents and checks.calm:
        return Judgement(), ()
    incidents, off = state.incidents, off_cells(checks)
    if off and not withheld and (found := causes(checks, news(checks))):
        begun = Incident(seen.window, _name(seen, moment), state.latest)
        return _alarm(state, checks, seen, found), (*incidents, begun)[-MOST_INCIDENTS:]
    if off and not incidents and state.accepted and not withheld:
        incidents = (state.accepted,)
    if off and incidents and (found := causes(checks, off, most=1)):
        since = max(found[0].since or seen.window, incidents[0].window)
        incident = [each for each in incidents if each.window <= since][-1]
        summary = f"Still off since {incident.name}: {_sentence(found[0], seen)}"
        lasting = Judgement(summary=summary, incident=incident.window)
        return replace(lasting, score=found[0].surprise, threshold=found[0].limit), incidents
    if off and withheld:
        return Judgement(summary="No alarm: the forecasts are still being learned."), incidents
    if incidents and not off and not _is_unchecked(state, checks):
        first = incidents[0]
        if _has_settled(checks):
            return Judgement(
                summary=f"The change of {first.name} has lasted, and is now normal."
            ), ()
        summary = f"Back to normal, after the change of {first.name}."
        return Judgement(summary=summary, like_window=first.before), ()
    for check in checks.of_cells:
        for season, repeats in zip(check.prediction.seasons, check.repeats, strict=False):
            then = season.latest * rate_base(check.cells, check.prediction)
            nearer = (
                abs(check.cells.seen - then) < abs(check.cells.seen - check.prediction.expected) / 2
            )
            if (repeats & check.rhythm & nearer).any():
                period = "day" if season.slot.period == DAY else "week"
                summary = f"As at this time of the {period} before."
                return Judgement(summary=summary, like_window=season.slot.window), incidents
    return Judgement(), incidents


def _has_settled(checks: Checks) -> bool:
    links = bool(checks.pairs and checks.pairs.links.settled.any())
    return links or any((each.settled & each.was_off).any() for each in checks.of_cells)


def _is_unchecked(state: AlarmState, checks: Checks) -> bool:
    """Whether something was off that this window could not be asked about."""
    forecasts = [] if checks.volume else [state.volume]
    if state.values and not checks.values:
        forecasts += [state.values.forecast, state.pairs.forecast]
    return any(forecast.stats.off.any() for forecast in forecasts)


def _alarm(state: AlarmState, checks: Checks, seen: Observation, found: list[Cause]) -> Judgement:
    keys = checks.values.check.forecast.keys.tolist() if checks.values else []
    return Judgement(
        alarm=True,
        summary=_sentence(found[0], seen),
        incident=seen.window,
        score=found[0].surprise,
        threshold=found[0].limit,
        like_window=state.shifts.returned_to(checks, found[0]),
        changes=tuple(cause.change for cause in found),
        keys=tuple(None if cause.cell is None else keys[cause.cell] for cause in found),
    )


def _sentence(cause: Cause, seen: Observation) -> str:
    change = cause.change
    if change.field in seen.absent and wording.is_missing(change):
        return f"{cause.sentence}: the file {seen.absent[change.field]} has no such column"
    return cause.sentence


def _name(seen: Observation, moment: Moment | None) -> str:
    if seen.start is None or moment is None:
        return f"window {seen.window}"
    day = f"{seen.start.day} {seen.start:%B %Y}"
    return f"{day} {seen.start:%H:%M}" if moment.spacing < DAY or moment.time % DAY else day
