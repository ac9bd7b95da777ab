"""One key's windows, from their summaries to their verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from catdrift.alarms.rules import Rules
from catdrift.limits import EMPTY_WINDOWS
from catdrift.model.methods import method_of, rules_of
from catdrift.model.number_tables import layouts_of
from catdrift.model.outcomes import ClusterProfile, Labeller, Method, NoClusters, Verdict
from catdrift.model.step import ModelState, Window, step
from catdrift.model.summaries import (
    Summary,
    window_examples,
    window_numbers,
    window_sample,
    window_tally,
)
from catdrift.rows.plan import Plan
from catdrift.rows.whole_rows import WholeRows


@dataclass(frozen=True, eq=False, kw_only=True)
class JudgedWindow:
    """All that the result tables say of a window, apart from what labelling counts."""

    branch: str
    key: str
    window: int
    verdict: Verdict
    k: int
    profile: ClusterProfile | None = None
    rows: int = 0


@dataclass(frozen=True, eq=False)
class Step:
    """A window that a model has taken.

    Attributes:
        judged: The empty windows before it and, if it has rows, itself.
        batches: Where its rows wait for the `labeller`.
        provisional: Whether a later run may reopen it.
    """

    window: int
    judged: tuple[JudgedWindow, ...] = ()
    batches: tuple[str, ...] = ()
    labeller: Labeller | None = None
    provisional: bool = True


@dataclass(frozen=True, eq=False)
class KeyedModel:
    """The model of one branch and key, and the last window that it took."""

    plan: Plan
    branch: str
    key: str
    method: Method[Any]
    rules: Rules
    state: ModelState
    window: int | None

    @classmethod
    def of(cls, plan: Plan, branch: str, key: str, state: ModelState, window: int | None) -> Self:
        rules = rules_of(plan, branch).for_key(key)
        return cls(plan, branch, key, method_of(plan, branch), rules, state, window)

    @property
    def labeller(self) -> Labeller:
        if self.state.model is None:
            return NoClusters()
        return self.method.labeller(self.state.model)

    def take(self, shards: Sequence[Summary], complete_before: int) -> tuple[Self, Step]:
        """Take the next window that has rows, from all its summaries, and the empty ones before."""
        number, sample = shards[0].window, window_sample(shards)
        before, empties = self.take_empties(number, complete_before)
        lead = self.plan.windows.lead(number, min(each.first for each in shards))
        absent = dict(sorted((pair for each in shards for pair in each.absent), reverse=True))
        counted, complete = sample if sample.row_count else None, number < complete_before
        whole_rows = [each.whole_rows for each in shards if each.whole_rows]
        after, verdict = before._step(
            number,
            sample=counted,
            tally=window_tally(shards, sample, self.method) if counted and complete else None,
            whole_rows=WholeRows.merge(whole_rows) if whole_rows else None,
            numbers=window_numbers(shards, layouts_of(self.plan, self.branch)) if complete else (),
            examples=window_examples(shards),
            complete=complete,
            lead=lead,
            absent=absent,
            later=None if self.plan.settings.idle_gap else complete_before - number - 1,
        )
        profile = self.method.describe(after.state.model, counted) if counted else None
        k = len(profile.clusters if profile else after.labeller.ids)
        judged = JudgedWindow(
            branch=self.branch,
            key=self.key,
            window=number,
            verdict=verdict,
            k=k,
            profile=profile,
            rows=sample.row_count,
        )
        batches = tuple(sorted({batch for each in shards for batch in each.batches}))
        return after, Step(number, (*empties, judged), batches, after.labeller)

    def take_empties(
        self, before: int, complete_before: int, only_incidents: bool = False
    ) -> tuple[Self, list[JudgedWindow]]:
        """Take the complete windows between the last one taken and `before`.

        With `only_incidents`, stop after the last that shows an incident.
        """
        if self.window is None:
            return self, []
        left = max(EMPTY_WINDOWS - self.state.empties, 0)
        between = range(self.window + 1, min(before, complete_before))[:left]
        only_incidents |= before - self.window - 1 > left
        if not between or (only_incidents and not self.state.alarms.would_miss_rows):
            return self, []
        k, model, judged = len(self.labeller.ids), self, []
        last, count = self, 0
        for number in between:
            model, verdict = model._step(number, sample=None)
            judged.append(
                JudgedWindow(branch=self.branch, key=self.key, window=number, verdict=verdict, k=k)
            )
            if verdict.incident is not None or verdict.accepted or not only_incidents:
                last, count = model, len(judged)
        return last, judged[:count]

    def silence(self, complete_before: int) -> list[JudgedWindow]:
        """The empty windows since the last one with rows. A later row has them judged again.

        Among many keys most are quiet at any moment, so theirs are given only for an incident.
        """
        keyed = bool(self.plan.settings.key)
        return self.take_empties(complete_before, complete_before, only_incidents=keyed)[1]

    def _step(self, number: int, **contents: Any) -> tuple[Self, Verdict]:
        """`contents` are the fields of `Window` that the plan does not give."""
        windows = self.plan.windows
        window = Window(
            id=number,
            start=windows.local_start(number),
            length=self.plan.settings.window or 0,
            clocks_change=windows.clocks_change(number),
            zone=windows.zone,
            keeps_history=True,
            accepted_before=self.plan.accepted_before.get((self.branch, self.key)),
            **contents,
        )
        state, verdict = step(self.method, self.rules, self.state, window)
        return replace(self, state=state, window=number), verdict
