"""The stateful DoFn that carries each stream's model from window to window."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import apache_beam as beam
from apache_beam.coders import PickleCoder
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.timeutil import TimeDomain
from apache_beam.transforms.userstate import BagStateSpec, TimerSpec, on_timer
from apache_beam.transforms.window import GlobalWindow

from catdrift.keyed_model import JudgedWindow, KeyedModel, Summary
from catdrift.state.input_stats import InputStats
from catdrift.state.output import Checkpoint
from catdrift.transforms.batch.routing import bucket_of
from catdrift.transforms.context import Context


@dataclass(frozen=True)
class Horizon:
    """The first window that is not complete, and the first that a later run may reopen."""

    complete_before: int
    final_before: int


@dataclass
class StepModels(beam.DoFn):
    """Holds a stream's summaries until all have come, then takes its windows in order.

    Outputs:
        tickets: For each load, the labeller of each of its windows.
        judged: For each bucket, its `JudgedWindow` windows.
        checkpoints: The state for the next run.
        alarms: The alarms that no earlier run has announced.
    """

    context: Context

    WAITING = BagStateSpec("waiting", PickleCoder())
    # One timer at the end of time: a timer for each window makes the local runner superlinear.
    END = TimerSpec("end", TimeDomain.WATERMARK)

    def process(
        self,
        element: tuple[str, tuple[Summary | None, Horizon]],
        waiting: Any = beam.DoFn.StateParam(WAITING),
        end: Any = beam.DoFn.TimerParam(END),
    ) -> None:
        waiting.add(element[1])
        end.set(GlobalWindow().max_timestamp())

    @on_timer(END)
    def release(
        self, stream: str = beam.DoFn.KeyParam, waiting: Any = beam.DoFn.StateParam(WAITING)
    ) -> Iterator[Any]:
        summaries, horizons = zip(*waiting.read(), strict=True)
        waiting.clear()
        walk = _Walk(self.context, self.context.checkpoint(*json.loads(stream)), horizons[0])
        sent: dict[tuple[str, Any], list[Any]] = defaultdict(list)
        for (output, addresses, window), parcel in self.context.scratch_files.put_all(
            walk.through(summaries)
        ):
            for address in addresses:
                sent[output, address].append((walk.judge.key, window, parcel))
        yield from (
            TaggedOutput(output, (address, items)) for (output, address), items in sent.items()
        )
        yield from (TaggedOutput("alarms", alarm) for alarm in walk.alarms)
        if (
            any(summaries)
            or walk.alarms
            or walk.final.window != walk.saved.window
            or walk.saved.pending
            or not self.context.plan.settings.key
        ):
            yield TaggedOutput("checkpoints", walk.checkpoint())


def with_horizon(
    element: tuple[str, Summary | None], input_stats: InputStats, context: Context
) -> tuple[str, Any]:
    """Timers cannot read side inputs on every runner, so each summary carries what they need."""
    branch, plan = json.loads(element[0])[0], context.plan
    horizon = Horizon(
        input_stats.complete_before(plan, branch), input_stats.final_before(plan, branch)
    )
    return element[0], (element[1], horizon)


class _Walk:
    """One pass over a stream's windows, which notes where the final ones end."""

    def __init__(self, context: Context, saved: Checkpoint, horizon: Horizon) -> None:
        self.context, self.saved, self.horizon = context, saved, horizon
        self.judge = self.final = KeyedModel(
            context.plan, saved.branch, saved.key, saved.stream, saved.window
        )
        self.alarms: list[JudgedWindow] = []

    def through(
        self, summaries: Iterable[Summary | None]
    ) -> Iterator[tuple[tuple[str, list[Any], int], Any]]:
        complete_before, final_before = self.horizon.complete_before, self.horizon.final_before
        for window, group in groupby(sorted(filter(None, summaries), key=_window), _window):
            parts = list(group)
            loads = sorted({load for part in parts for load in part.loads})
            yield from self._final_empties(window)
            self.judge, empties = self.judge.take_empties(window, complete_before)
            self.judge, judged = self.judge.take(parts, complete=window < complete_before)
            if window < final_before:
                self.final = self.judge
            self._note_alarms([*empties, judged])
            self.context.did("judged", judged.rows)
            yield ("tickets", loads, window), self.judge.labeller
            yield ("judged", [bucket_of(loads[0])], window), [*empties, judged]
        yield from self._final_empties(complete_before)
        if empties := self.judge.silence(complete_before):
            self._note_alarms(empties)
            yield ("judged", [(self.judge.branch, 0)], complete_before), empties

    def _final_empties(self, before: int) -> Iterator[tuple[tuple[str, list[Any], int], Any]]:
        """A silence that can no longer be reopened is final at once, so that no later run, with
        other rules, can take its alarm back."""
        final_before = self.horizon.final_before
        if self.judge is not self.final or before < final_before:
            return
        self.judge, empties = self.judge.take_empties(before, final_before, only_incidents=True)
        self.final = self.judge
        if empties:
            self._note_alarms(empties)
            yield ("judged", [(self.judge.branch, 0)], empties[-1].window), empties

    def _note_alarms(self, windows: list[JudgedWindow]) -> None:
        self.alarms += [
            replace(each, profile=None)
            for each in windows
            if each.verdict.alarm and each.window not in self.saved.alarmed
        ]

    def checkpoint(self) -> Checkpoint:
        alarmed = {*self.saved.alarmed, *(alarm.window for alarm in self.alarms)}
        last = self.final.window
        return Checkpoint(
            self.saved.branch,
            self.saved.key,
            self.final.stream,
            self.final.window,
            tuple(sorted(window for window in alarmed if last is None or window > last)),
            newest=None if self.judge is self.final else self.judge.stream,
        )


def _window(summary: Summary) -> int:
    return summary.window
