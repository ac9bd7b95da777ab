"""The stateful DoFn that gives each stream's model its windows in order, as the watermark passes."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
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

from catdrift.features.plan import Plan
from catdrift.io.scratch import Packed, ScratchFiles
from catdrift.keyed_model import JudgedWindow, KeyedModel, Summary
from catdrift.transforms.context import Context
from catdrift.transforms.streaming.collecting import Closing, Notice
from catdrift.transforms.streaming.silence import Passed


@dataclass(frozen=True)
class Ticket:
    """A load's model. There is none if its window had been released already: its rows are late."""

    branch: str
    key: str
    window: int
    labeller: Packed | None


@dataclass(frozen=True)
class Release:
    """A window that the model has taken.

    Attributes:
        serial: Its place among this stream's releases in this job.
        judged: The empty windows before it, and itself. None at all if its cases all went on.
            For a key that has fallen silent, only empty ones.
        stream: The `ModelState` after it.
        loads: How many loads are being labelled.
        final_before: Earlier windows of this stream can no longer be reopened.
    """

    branch: str
    key: str
    window: int
    serial: int
    judged: tuple[JudgedWindow, ...] = ()
    stream: Packed | None = None
    loads: int = 0
    final_before: int | None = None


@dataclass
class _Queue:
    """A stream's waiting windows.

    Attributes:
        owed: For each, the summaries that shards have promised and not yet sent.
        closed: The latest window that the watermark has closed.
        vouched: The latest window that was released before some row came. A drain stops the rows
            first, so this window was closed by time and not by a drain.
        released: The latest window given to the model. Rows for it or an earlier one are late.
        passed: Windows that other keys have gone beyond, in which this one may have no rows.
        reported: The latest empty window that was sent on before any later row came.
    """

    released: int | None
    owed: Counter[int] = field(default_factory=Counter)
    closed: int | None = None
    vouched: int | None = None
    serial: int = 0
    passed: set[int] = field(default_factory=set)
    reported: int | None = None

    def final_before(self, plan: Plan, branch: str, latest: int) -> int | None:
        """The first window that stays reopenable, once a row of time `latest` is in."""
        by_lateness = plan.final_before(plan.first_open(latest), branch)
        return None if self.vouched is None else min(by_lateness, self.vouched + 1)

    def is_late(self, window: int) -> bool:
        return self.released is not None and window <= self.released

    def first_unclosed(self) -> int | None:
        waiting = (*self.owed, *self.passed)
        return min((w for w in waiting if self.closed is None or w > self.closed), default=None)

    def pop_passed(self) -> int | None:
        """The latest closed window up to which this key has nothing waiting."""
        if self.closed is None:
            return None
        before = min([self.closed + 1, *self.owed])
        due = {window for window in self.passed if window < before}
        self.passed -= due
        return max((window for window in due if not self.is_late(window)), default=None)

    def unreported(self, empties: list[JudgedWindow]) -> list[JudgedWindow]:
        return [each for each in empties if self.reported is None or each.window > self.reported]

    def pop_ready(self) -> int | None:
        window = min(self.owed, default=None)
        if window is None or self.closed is None or window > self.closed or self.owed[window]:
            return None
        del self.owed[window]
        self.released, self.serial = window, self.serial + 1
        return window


@dataclass
class ReleaseWindows(beam.DoFn):
    """A window is released once the watermark has closed it and every shard's summary is in.

    The watermark alone would do on Dataflow, but the local runner lets it overtake what a timer
    upstream is about to send.
    """

    context: Context
    closing: Closing

    QUEUE = ReadModifyWriteStateSpec("queue", PickleCoder())
    MODEL = ReadModifyWriteStateSpec("model", PickleCoder())
    SUMMARIES = BagStateSpec("summaries", PickleCoder())
    CLOSE = TimerSpec("close", TimeDomain.WATERMARK)

    def process(
        self,
        element: tuple[str, Notice | Summary | Passed],
        queue: Any = beam.DoFn.StateParam(QUEUE),
        model: Any = beam.DoFn.StateParam(MODEL),
        summaries: Any = beam.DoFn.StateParam(SUMMARIES),
        close: Any = beam.DoFn.TimerParam(CLOSE),
    ) -> Iterator[Any]:
        (branch, key), news = json.loads(element[0]), element[1]
        waiting = queue.read()
        if waiting is None:
            saved = self.context.checkpoint(branch, key)
            model.write((ScratchFiles().put(saved.stream), saved.window))
            waiting = _Queue(saved.window)
        if isinstance(news, Notice):
            waiting.vouched = waiting.released
        if isinstance(news, Passed):
            waiting.passed.add(news.window)
        elif not waiting.is_late(news.window):
            waiting.owed[news.window] += 1 if isinstance(news, Notice) else -1
            if isinstance(news, Summary):
                summaries.add(news)
        elif isinstance(news, Summary):
            yield from _tickets([news], Ticket(branch, key, news.window, None))
        yield from self._release(branch, key, waiting, model, summaries, close)
        queue.write(waiting)

    @on_timer(CLOSE)
    def close_window(
        self,
        stream: str = beam.DoFn.KeyParam,
        fired: Any = beam.DoFn.TimestampParam,
        queue: Any = beam.DoFn.StateParam(QUEUE),
        model: Any = beam.DoFn.StateParam(MODEL),
        summaries: Any = beam.DoFn.StateParam(SUMMARIES),
        close: Any = beam.DoFn.TimerParam(CLOSE),
    ) -> Iterator[Any]:
        (branch, key), waiting = json.loads(stream), queue.read()
        while (window := waiting.first_unclosed()) is not None and self.closing.of(
            window, branch
        ) <= fired:
            waiting.closed = window
        yield from self._release(branch, key, waiting, model, summaries, close)
        queue.write(waiting)

    def _release(
        self, branch: str, key: str, waiting: _Queue, model: Any, summaries: Any, close: Any
    ) -> Iterator[Any]:
        plan = self.context.plan
        if (unclosed := waiting.first_unclosed()) is not None:
            close.set(self.closing.of(unclosed, branch))
        while (window := waiting.pop_ready()) is not None:
            everything = list(summaries.read())
            summaries.clear()
            for later in (each for each in everything if each.window > window):
                summaries.add(later)
            parts = [each for each in everything if each.window == window and each.shortlist]
            if not parts:
                yield json.dumps([branch, key]), Release(branch, key, window, waiting.serial)
                continue
            packed, previous = model.read()
            judge = KeyedModel(plan, branch, key, packed.open(), previous)
            judge, empties = judge.take_empties(window, window)
            # A drain closes every window at once, though some have not even ended.
            complete = plan.windows.end(window) + plan.idle_gap(branch) <= time.time_ns() // 1_000
            judge, judged = judge.take(parts, complete)
            packed = ScratchFiles().put(judge.stream)
            model.write((packed, window))
            yield from _tickets(
                parts, Ticket(branch, key, window, ScratchFiles().put(judge.labeller))
            )
            loads = sum(len(part.loads) for part in parts)
            final = waiting.final_before(plan, branch, max(part.last for part in parts))
            release = Release(
                branch,
                key,
                window,
                waiting.serial,
                (*waiting.unreported(empties), judged),
                packed,
                loads,
                final,
            )
            yield json.dumps([branch, key]), release
        if (window := waiting.pop_passed()) is not None:
            packed, previous = model.read()
            judge = KeyedModel(plan, branch, key, packed.open(), previous)
            if empties := waiting.unreported(judge.silence(window + 1)):
                waiting.released = waiting.reported = window = empties[-1].window
                waiting.serial += 1
                release = Release(branch, key, window, waiting.serial, tuple(empties))
                yield json.dumps([branch, key]), release


def _tickets(summaries: list[Summary], ticket: Ticket) -> Iterator[Any]:
    return (TaggedOutput("tickets", (load, ticket)) for each in summaries for load in each.loads)
