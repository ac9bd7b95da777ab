"""The heart of every run: one stream's state and its next window in, the new state out.

Two questions are asked of each window. The method says whether the groups must be found afresh,
and the judge in `alarms` whether someone should be told.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from catdrift.alarms.changes import Change
from catdrift.alarms.counts import Counts
from catdrift.alarms.decision import Judgement
from catdrift.alarms.detector import Observation
from catdrift.alarms.judge import forecast_rows, judge
from catdrift.alarms.numbers.table import NumberTable
from catdrift.alarms.rules import Rules
from catdrift.alarms.state import AlarmState
from catdrift.alarms.tally import Tally
from catdrift.model.examples import with_examples, with_line
from catdrift.model.log_edges import is_near_end, is_near_start, long_case
from catdrift.model.outcomes import Method, Regrouping, Verdict
from catdrift.model.records.method import RecordModel
from catdrift.model.sequences.model import SequenceModel
from catdrift.rows.messages import Examples
from catdrift.rows.samples import Sample
from catdrift.rows.whole_rows import WholeRows

FEWEST_ROWS = 20

_SUMMARIES = {
    "first": "The baseline that later windows are compared with.",
    "stable": "No change.",
    "recurring": "Like an earlier window, whose groups were taken up again.",
    "too_small": f"Under {FEWEST_ROWS} rows: labelled, but its values are not judged.",
    "empty": "No rows.",
    "open": "Not complete yet: labelled, but not judged.",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Window:
    """A window's rows.

    Attributes:
        id: Grows with time.
        sample: Its rows; None if it has none.
        tally: Exact counts of its rows, if the sample is not all of them or they have units.
        whole_rows: What is counted of them beyond their values.
        examples: A real line for each template.
        start: On the stream's own clock; None for count windows.
        complete: Whether all its rows have come.
        lead: The fraction of the window that passed before its first row.
        absent: For each column that one of its files lacks, that file's name.
        clocks_change: Whether daylight saving time makes it much longer or shorter, or ambiguous.
        length: In seconds, as `--window` gives it. Zero if it is not known.
        zone: With `accepted_before` and `keeps_history`, as in `Observation`.
        later: For an event log that cannot be continued, how many complete windows follow.
    """

    id: int
    sample: Sample | None
    tally: Tally | None = None
    whole_rows: WholeRows | None = None
    numbers: Sequence[NumberTable] = ()
    examples: Examples | None = None
    start: datetime | None = None
    complete: bool = True
    lead: float = 0.0
    absent: Mapping[str, str] = field(default_factory=dict)
    clocks_change: bool = False
    length: int = 0
    zone: str | None = None
    accepted_before: int | None = None
    later: int | None = None
    keeps_history: bool = False

    @property
    def rows(self) -> int:
        return self.sample.row_count if self.sample else 0

    def observed(self, counts: Counts | None, regrouped: bool = False) -> Observation:
        """The window as the detectors are told of it."""
        return Observation(
            window=self.id,
            rows=self.rows,
            counts=counts,
            whole_rows=self.whole_rows,
            numbers=self.numbers if counts else (),
            start=self.start,
            length=self.length,
            absent=self.absent,
            regrouped=regrouped,
            clocks_change=self.clocks_change,
            zone=self.zone,
            accepted_before=self.accepted_before,
            keeps_history=self.keeps_history,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelState:
    """All that is carried from one window to the next.

    Attributes:
        model: None until the first row.
        trained: Whether the model has learned from enough rows to judge others.
        pool: Rows of small windows, waiting until there are enough to learn from.
        lead: The baseline window's `lead`, until a second window has been compared with it.
        empties: The number of empty windows since the last with rows.
        began: The id of the first window with rows, plus its `lead`.
    """

    model: RecordModel | SequenceModel | None = None
    trained: bool = False
    pool: Sample | None = None
    lead: float | None = None
    alarms: AlarmState = field(default_factory=AlarmState)
    empties: int = 0
    began: float | None = None


def step(
    method: Method[Any], rules: Rules, state: ModelState, window: Window
) -> tuple[ModelState, Verdict]:
    """Take one window. Afterwards the stream's model is the one that labels that window."""
    after, verdict = _judged(method, rules, state, window)
    began = window.id + window.lead if state.model is None else state.began
    if verdict.alarm and not rules.paper and (duration := long_case(window.numbers)):
        if began is not None and is_near_start(duration, window.id - began, window.length):
            reason = (
                f"A new baseline, as longer cases have only now had time to end: {verdict.summary}"
            )
            after = replace(after, alarms=_anew(method, rules, after, window))
            verdict = _quiet(verdict, "first", reason)
        elif (
            is_near_end(duration, window.later, window.length) and verdict.changes[0].kind != "new"
        ):
            reason = f"No alarm at the log's end, where cases are cut off or none begins: {verdict.summary}"
            after = replace(after, alarms=state.alarms)
            verdict = _quiet(verdict, "stable", reason)
    if window.examples and verdict.changes:
        changes = tuple(with_line(each, window.examples) for each in verdict.changes)
        summary = verdict.summary.replace(
            str(verdict.changes[0].sentence), str(changes[0].sentence)
        )
        verdict = replace(verdict, changes=changes, summary=summary)
    return after if after.began == began else replace(after, began=began), verdict


def _anew(method: Method[Any], rules: Rules, state: ModelState, window: Window) -> AlarmState:
    """Forecasts that start from this window."""
    counts = method.count(state.model, window.sample, window.tally) if window.sample else None
    return judge(AlarmState(), rules, window.observed(counts))[0]


def _quiet(verdict: Verdict, status: str, summary: str) -> Verdict:
    return Verdict(
        status=status,
        summary=summary,
        lineage=verdict.lineage,
        regrouped=verdict.regrouped,
        history=verdict.history,
    )


def _judged(
    method: Method[Any], rules: Rules, state: ModelState, window: Window
) -> tuple[ModelState, Verdict]:
    alarms = state.alarms
    after, regrouping, learned = _cluster(method, state, window)
    if not window.complete:
        expected = forecast_rows(alarms, rules, window.observed(None))
        verdict = Verdict(
            status="open",
            summary=_SUMMARIES["open"],
            lineage=regrouping.lineage,
            expected_rows=expected,
        )
        return replace(after, alarms=alarms), verdict

    if not state.trained and window.rows >= FEWEST_ROWS:
        alarms = alarms.for_baseline()
    tally = window.tally if learned is window.sample else None
    counts = method.count(after.model, learned, tally) if learned and not rules.paper else None
    has_changed = regrouping.regrouped and not regrouping.is_routine
    fresh = has_changed and regrouping.like_window is None
    alarms, judgement = judge(alarms, rules, window.observed(counts, fresh))
    judged = state.trained and window.rows >= FEWEST_ROWS
    if judged and (has_changed or judgement.alarm) and _began_late(state, window):
        after, verdict = _judged(method, rules, ModelState(model=state.model), window)
        summary = "A new baseline: the data covered only part of the first window."
        return replace(after, lead=None), replace(verdict, summary=summary)

    changes = _with_clusters(judgement, method, [after.model, state.model])
    if rules.evidence and learned:
        keyed = zip(changes, judgement.keys, strict=True)
        changes = tuple(with_examples(*each, method, after.model, learned) for each in keyed)
    if judged:
        verdict = (
            _by_paper(regrouping, rules) if rules.paper else _by_forecasts(judgement, regrouping)
        )
    else:
        status = "first" if window.rows >= FEWEST_ROWS else "too_small" if window.rows else "empty"
        verdict = _unjudged(status, judgement)
    verdict = replace(
        verdict,
        changes=verdict.changes or changes,
        lineage=regrouping.lineage,
        expected_rows=judgement.expected_rows,
        recovered=tuple(each.window for each in judgement.ended if not each.is_accepted) or None,
        accepted=tuple(each.window for each in judgement.ended if each.is_accepted) or None,
        is_reminder=judgement.is_reminder,
        history=judgement.history if learned is window.sample else None,
    )
    return replace(after, alarms=alarms, empties=0 if window.rows else state.empties + 1), verdict


def baseline(method: Method[Any], rules: Rules, model: Any, window: Window) -> ModelState:
    """A stream that begins with a model that was made elsewhere, from this window."""
    assert window.sample is not None
    counts = None if rules.paper else method.count(model, window.sample)
    alarms, _ = judge(AlarmState(), rules, window.observed(counts))
    return ModelState(model=method.with_rarity(model, window.sample), trained=True, alarms=alarms)


def _cluster(
    method: Method[Any], state: ModelState, window: Window
) -> tuple[ModelState, Regrouping, Sample | None]:
    """The stream with the window's groups, and the rows that the forecasts are to be given."""
    if window.sample is None:
        return state, Regrouping(), None
    sample = window.sample if state.pool is None else Sample.concat([state.pool, window.sample])
    enough, whole = sample.row_count >= FEWEST_ROWS, window.rows >= FEWEST_ROWS and window.complete

    if state.model is None or not state.trained:
        model, lineage = method.start(state.model, sample, window.id)
        begun = ModelState(
            model=method.with_rarity(model, sample),
            trained=enough,
            pool=None if enough else sample,
            lead=window.lead if whole else None,
        )
        return begun, Regrouping(lineage=lineage), sample if enough else None
    if not window.complete:
        return state, Regrouping(), None
    if not enough:
        return replace(state, pool=sample), Regrouping(), None
    if not whole:
        model = method.with_rarity(method.absorb(state.model, sample, window.id), sample)
        return ModelState(model=model, trained=True), Regrouping(), None
    model, regrouping = method.advance(state.model, sample, window.id)
    after = ModelState(model=method.with_rarity(model, sample), trained=True)
    return after, regrouping, window.sample


def _by_paper(regrouping: Regrouping, rules: Rules) -> Verdict:
    alarm = regrouping.regrouped and not rules.silent
    return Verdict(
        status="drift" if alarm else "stable",
        summary=regrouping.summary if alarm else _SUMMARIES["stable"],
        omega=regrouping.omega,
        score=regrouping.score,
        threshold=regrouping.threshold,
        changes=regrouping.changes if alarm else (),
        alarm=alarm,
        regrouped=regrouping.regrouped,
    )


def _by_forecasts(judgement: Judgement, regrouping: Regrouping) -> Verdict:
    likes = (regrouping.like_window, judgement.like_window)
    like = next((each for each in likes if each is not None), None)
    if judgement.incident is not None and not judgement.alarm:
        like = None
    status = "recurring" if like is not None else "drift" if judgement.alarm else "stable"
    return Verdict(
        status=status,
        summary=judgement.summary or _SUMMARIES[status],
        omega=regrouping.omega,
        score=judgement.score,
        threshold=judgement.threshold,
        like_window=like,
        alarm=judgement.alarm,
        incident=judgement.incident,
        regrouped=regrouping.regrouped,
        detectable=judgement.detectable,
        closest=judgement.closest,
    )


def _unjudged(status: str, judgement: Judgement) -> Verdict:
    """A window whose values are not compared with anything. Its row count may still be off."""
    if judgement.incident is None:
        return Verdict(
            status=status, summary=judgement.summary if judgement.ended else _SUMMARIES[status]
        )
    return Verdict(
        status=status,
        summary=judgement.summary,
        score=judgement.score,
        threshold=judgement.threshold,
        alarm=judgement.alarm,
        incident=judgement.incident,
    )


def _with_clusters(
    judgement: Judgement, method: Method[Any], models: list[Any]
) -> tuple[Change, ...]:
    """Each change with the cluster that holds most of its value or, if that is gone, that did."""
    holders: dict[int | None, int] = {}
    own = [next(iter(keys), None) for keys in judgement.keys]
    for model in models:
        if keys := [key for key in own if key is not None and key not in holders]:
            holders.update(method.holders(model, keys).items())
    return tuple(
        replace(change, cluster=holders.get(key))
        for change, key in zip(judgement.changes, own, strict=True)
    )


def _began_late(state: ModelState, second: Window) -> bool:
    """Whether the data missed the start of the baseline window.

    The second window shows when rows usually begin, so a shop that opens at nine is not late.
    Among n evenly spread rows, the first comes over 5/n of the window late once in 150 times.
    """
    by_chance = max(0.05, 5 / second.rows)
    return state.lead is not None and state.lead - second.lead > by_chance
