"""One key's windows in a batch run: all of them in order, and the checkpoint for the next run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

from catdrift.model.keyed_model import JudgedWindow, KeyedModel, Step
from catdrift.model.summaries import Summary
from catdrift.rows.plan import Plan
from catdrift.store.manifest import Checkpoint


@dataclass(frozen=True)
class Horizon:
    """The first window that is not complete, and the first that a later run may reopen."""

    complete_before: int
    final_before: int


class BatchSteps:
    """One pass from a saved checkpoint, which notes where the final windows end.

    Attributes:
        alarms: The windows with an alarm or another alert, that no earlier run has announced.
    """

    def __init__(self, plan: Plan, saved: Checkpoint, horizon: Horizon) -> None:
        self._saved, self._horizon = saved, horizon
        self._model = self._final = KeyedModel.of(
            plan, saved.branch, saved.key, saved.state, saved.window
        )
        self._had_rows = False
        self.alarms: list[JudgedWindow] = []

    def through(self, summaries: Iterable[Summary]) -> Iterator[Step]:
        complete_before, by_window = self._horizon.complete_before, attrgetter("window")
        for window, shards in groupby(sorted(summaries, key=by_window), by_window):
            yield from self._final_empties(window)
            self._model, step = self._model.take(list(shards), complete_before)
            self._had_rows = True
            if window < self._horizon.final_before:
                self._final = self._model
            yield self._noted(step)
        yield from self._final_empties(complete_before)
        if empties := self._model.silence(complete_before):
            yield self._noted(Step(complete_before, tuple(empties)))

    def checkpoint(self) -> Checkpoint | None:
        """The state for the next run; None for one of many keys to which nothing has happened."""
        saved, final = self._saved, self._final
        changed = self._had_rows or self.alarms or final.window != saved.window or saved.pending
        if final.plan.settings.key and not changed:
            return None
        alarmed = {*saved.alarmed, *(alarm.window for alarm in self.alarms)}
        return Checkpoint(
            branch=saved.branch,
            key=saved.key,
            state=final.state,
            window=final.window,
            alarmed=tuple(sorted(w for w in alarmed if final.window is None or w > final.window)),
            newest=None if self._model is final else self._model.state.model,
            offsets=saved.offsets,
        )

    def _final_empties(self, before: int) -> Iterator[Step]:
        """A silence that can no longer be reopened is final at once, so that no later run, with
        other rules, can take its alarm back."""
        final_before = self._horizon.final_before
        if self._model is not self._final or before < final_before:
            return
        self._model, empties = self._model.take_empties(before, final_before, only_incidents=True)
        self._final = self._model
        if empties:
            yield self._noted(Step(empties[-1].window, tuple(empties)))

    def _noted(self, step: Step) -> Step:
        self.alarms += [
            replace(each, profile=None)
            for each in step.judged
            if each.verdict.events(self._model.plan.settings.alert_on)
            and each.window not in self._saved.alarmed
        ]
        # Empty windows are as provisional as the window after them, which brings them to light.
        return replace(step, provisional=step.window >= self._horizon.final_before)
