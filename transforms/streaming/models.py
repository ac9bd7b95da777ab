"""The stateful DoFn that carries each key's model from window to window."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam
from apache_beam.coders import PickleCoder
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.timeutil import TimeDomain
from apache_beam.transforms.userstate import (
    BagStateSpec,
    ReadModifyWriteStateSpec,
    TimerSpec,
    on_timer,
)
from apache_beam.utils.timestamp import Timestamp

from catdrift.model.keyed_model import JudgedWindow, KeyedModel, Step
from catdrift.model.step import ModelState
from catdrift.model.summaries import Summary
from catdrift.packing import Packed, pack
from catdrift.store.manifest import Checkpoint
from catdrift.transforms.elements import WindowId
from catdrift.transforms.labels import WindowModel, send_steps
from catdrift.transforms.streaming.context import StreamContext
from catdrift.transforms.streaming.window_queue import LateBatch, Signal, WindowQueue


@dataclass(frozen=True, eq=False, kw_only=True)
class TakenWindow:
    """What a stream's sink needs of a window besides its tables.

    Attributes:
        serial: Its place among this key's windows in this job.
        parts: How many `Parts` are being made of it.
        state: The model after it; None if it had no rows.
        final_before: Earlier windows of this key can no longer be reopened.
        late_batch: Set if this stands for late rows of the window. The next job passes over all
            messages up to the last that is in a written window, so those must be written first.
    """

    window: WindowId
    serial: int
    parts: int
    alarms: tuple[JudgedWindow, ...] = ()
    state: Packed[ModelState] | None = None
    final_before: int | None = None
    late_batch: str | None = None


@dataclass
class StepAsWindowsClose(beam.DoFn):
    """Holds a key's summaries until their windows have closed, then takes them in order.

    The main output is of `TakenWindow`s. The others are those of `send_steps`.
    """

    context: StreamContext

    WAITING = BagStateSpec("waiting", PickleCoder())
    QUEUE = ReadModifyWriteStateSpec("queue", PickleCoder())
    MODEL = ReadModifyWriteStateSpec("model", PickleCoder())
    CLOSE = TimerSpec("close", TimeDomain.WATERMARK)

    def process(
        self,
        element: tuple[str, Summary | Signal],
        waiting: Any = beam.DoFn.StateParam(WAITING),
        queue: Any = beam.DoFn.StateParam(QUEUE),
        model: Any = beam.DoFn.StateParam(MODEL),
        close: Any = beam.DoFn.TimerParam(CLOSE),
    ) -> Iterator[Any]:
        name, news = element
        branch, key = json.loads(name)
        if (windows := queue.read()) is None:
            saved = self.context.checkpoint(branch, key)
            model.write((pack(saved.state), saved.window))
            windows = WindowQueue(taken=self._last_final(saved), offsets=saved.offsets)
        if isinstance(news, LateBatch) or (
            isinstance(news, Summary) and windows.is_late(news.window)
        ):
            late = pack([WindowModel((branch, key, news.window), offsets=windows.offsets)])
            batches = [news.name] if isinstance(news, LateBatch) else news.batches
            for batch in sorted(batches):
                yield TaggedOutput("labellers", (batch, (-1, late)))
                if self.context.rereads:
                    windows.serial += 1
                    window = branch, key, news.window
                    yield TakenWindow(
                        window=window, serial=windows.serial, parts=1, late_batch=batch
                    )
        elif isinstance(news, Summary):
            waiting.add(news)
        windows.note(news)
        yield from self._take_closed(branch, key, windows, waiting, model, close)
        queue.write(windows)

    @on_timer(CLOSE)
    def close_windows(
        self,
        name: str = beam.DoFn.KeyParam,
        fired: Any = beam.DoFn.TimestampParam,
        waiting: Any = beam.DoFn.StateParam(WAITING),
        queue: Any = beam.DoFn.StateParam(QUEUE),
        model: Any = beam.DoFn.StateParam(MODEL),
        close: Any = beam.DoFn.TimerParam(CLOSE),
    ) -> Iterator[Any]:
        branch, key = json.loads(name)
        windows = queue.read()
        windows.close(lambda window: self.context.closing(window, branch) <= fired.micros)
        yield from self._take_closed(branch, key, windows, waiting, model, close)
        queue.write(windows)

    def _last_final(self, saved: Checkpoint) -> int | None:
        if (first_open := self.context.first_open) is None or not self.context.rereads:
            return saved.window
        last = self.context.plan.final_before(first_open, saved.branch) - 1
        return last if saved.window is None else max(last, saved.window)

    def _take_closed(
        self, branch: str, key: str, windows: WindowQueue, waiting: Any, model: Any, close: Any
    ) -> Iterator[Any]:
        context, plan = self.context, self.context.plan

        def saved() -> KeyedModel:
            state, window = model.read()
            return KeyedModel.of(plan, branch, key, state.open(), window)

        def taken(step: Step, state: Any = None, final_before: int | None = None) -> Iterator[Any]:
            yield from send_steps(branch, key, [step] if step.judged else [], context)
            alarms = tuple(
                replace(j, profile=None)
                for j in step.judged
                if j.verdict.events(context.plan.settings.alert_on)
            )
            context.did("drifts", sum(each.verdict.alarm for each in alarms))
            parts = len(step.batches) + bool(step.judged)
            window = branch, key, step.window
            yield TakenWindow(
                window=window,
                serial=windows.serial,
                parts=parts,
                alarms=alarms,
                state=state,
                final_before=final_before,
            )

        if (unclosed := windows.first_unclosed()) is not None:
            close.set(Timestamp(micros=context.closing(unclosed, branch)))
        while (window := windows.pop_ready()) is not None:
            everything = list(waiting.read())
            waiting.clear()
            for later in (each for each in everything if each.window > window):
                waiting.add(later)
            shards = [each for each in everything if each.window == window and each.samples]
            if not shards:  # All its cases went on.
                yield from taken(Step(window))
                continue
            after, step = saved().take(shards, self._complete_before(branch, windows))
            model.write((state := pack(after.state), window))
            final_before = windows.final_before(plan, branch, max(each.last for each in shards))
            yield from taken(
                replace(step, judged=windows.unreported(step.judged)), state, final_before
            )
        if (window := windows.pop_passed()) is not None:
            silent_before = min(window + 1, self._complete_before(branch, windows))
            if empties := windows.unreported(saved().silence(silent_before)):
                windows.report(empties[-1].window)
                yield from taken(Step(empties[-1].window, empties))

    def _complete_before(self, branch: str, windows: WindowQueue) -> int:
        """A window that only a drain has closed may lack rows, and so may one that has not ended."""
        context, plan = self.context, self.context.plan
        if not windows.drained:
            return plan.complete_before(0, time.time_ns() // 1_000, branch)
        return -(2**62) if context.until is None else plan.complete_before(0, context.until, branch)
