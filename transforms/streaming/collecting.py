"""Hold a shard's rows until the watermark closes their window, then summarise and send them on."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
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

from catdrift.features.plan import Plan
from catdrift.features.related_rows import gather, is_event_log
from catdrift.features.rows import Rows
from catdrift.features.samples import Sample
from catdrift.io.prepared import Prepared
from catdrift.io.scratch import Packed, ScratchFiles, Span
from catdrift.keyed_model import Summary
from catdrift.state.output import ROWS
from catdrift.transforms.context import Context, Part

SHARDS = 8
# Rows travel and wait in parcels of about this size at most, a tenth of Dataflow's limit.
PARCEL_BYTES = 8 * 2**20
SENT_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Closing:
    """When the watermark closes a window: `wait` microseconds after its cases must have ended."""

    plan: Plan
    wait: int

    def of(self, window: int, branch: str) -> Timestamp:
        # Runners keep time in milliseconds, and a window's last moment is one before its end.
        return Timestamp(
            micros=self.plan.windows.end(window) + self.plan.idle_gap(branch) + self.wait - 1_000
        )


@dataclass(frozen=True)
class Notice:
    """A shard has rows of this window, and will send a summary of it."""

    window: int


@dataclass(frozen=True)
class Held:
    """Rows that wait for their model: what is clustered, and the input rows behind that."""

    units: Packed | None
    inputs: Packed | None

    def files(self) -> list[str]:
        contents = {parcel.content for parcel in (self.units, self.inputs) if parcel}
        return [
            f"{ROWS}/{each.path.rpartition('/')[2]}" for each in contents if isinstance(each, Span)
        ]


def deal(batch: tuple[int, Prepared], context: Context) -> Iterator[Any]:
    """A batch's rows by shard. Equal rows share a shard, as do the events of a case."""
    prepared = batch[1]
    if len(prepared.rejected):
        yield from rejections(Part("rejected", prepared.rejected))
    for branch, rows in prepared.rows.items():
        by_case = is_event_log(context.plan, branch)
        for key, window, indices in rows.by_window():
            own = rows.take(indices)
            hashes = own.case_hashes() if by_case else own.tokens.hashes()
            for shard, part in own.split((hashes % np.uint64(SHARDS)).astype(np.int16)):
                address = json.dumps([branch, key, shard, None if by_case else window])
                yield from ((address, (window, parcel)) for parcel in parcels(part))


def rejections(part: Part) -> Iterator[Any]:
    """Each is named before a shuffle, so that a retry of its write overwrites the same file."""
    if part.rows.nbytes > PARCEL_BYTES and len(part.rows) > 1:  # type: ignore[union-attr]
        for half in np.array_split(np.arange(len(part.rows)), 2):
            yield from rejections(Part(part.table, part.rows.take(half)))
    else:
        yield TaggedOutput("rejected", (uuid.uuid4().hex, part))


def parcels(rows: Rows) -> Iterator[Packed]:
    parcel = ScratchFiles().put(rows)
    if parcel.size <= PARCEL_BYTES or len(rows) == 1:
        yield parcel
        return
    for part in np.array_split(
        np.arange(len(rows)), min(len(rows), parcel.size // PARCEL_BYTES + 1)
    ):
        yield from parcels(rows.take(part))


def _held(units: Rows, events: Rows | None, scratch_files: ScratchFiles) -> list[Held]:
    """A closed window's loads. Those of a large one wait in files, if the job has a folder, as
    Dataflow also limits all that one timer may send."""
    packed = [(True, parcel) for parcel in parcels(units)]
    packed += [(False, parcel) for parcel in parcels(events)] if events else []
    if sum(parcel.size for _, parcel in packed) > SENT_BYTES:
        packed = [(is_units, scratch_files.put(parcel.open())) for is_units, parcel in packed]
    return [
        Held(parcel if is_units else None, None if is_units and events else parcel)
        for is_units, parcel in packed
    ]


@dataclass
class CollectRows(beam.DoFn):
    """Outputs `Notice`s and summaries to the stream's model, and rows to the labelling step."""

    context: Context
    closing: Closing

    ROWS = BagStateSpec("rows", PickleCoder())
    WINDOWS = ReadModifyWriteStateSpec("windows", PickleCoder())
    CLOSE = TimerSpec("close", TimeDomain.WATERMARK)

    def process(
        self,
        element: tuple[str, tuple[int, Packed]],
        rows: Any = beam.DoFn.StateParam(ROWS),
        windows: Any = beam.DoFn.StateParam(WINDOWS),
        close: Any = beam.DoFn.TimerParam(CLOSE),
    ) -> Iterator[tuple[str, Notice]]:
        address, (window, parcel) = element
        branch, key, *_ = json.loads(address)
        rows.add(parcel)
        waiting = windows.read() or frozenset()
        if window not in waiting:
            windows.write(waiting | {window})
            close.set(self.closing.of(min(waiting | {window}), branch))
            yield json.dumps([branch, key]), Notice(window)

    @on_timer(CLOSE)
    def close_window(
        self,
        address: str = beam.DoFn.KeyParam,
        rows: Any = beam.DoFn.StateParam(ROWS),
        windows: Any = beam.DoFn.StateParam(WINDOWS),
        close: Any = beam.DoFn.TimerParam(CLOSE),
    ) -> Iterator[Any]:
        branch, key, *_ = json.loads(address)
        window, *later = sorted(windows.read())
        gathered = gather(
            Rows.concat([parcel.open() for parcel in rows.read()]), self.context.plan, branch
        )
        rows.clear()
        windows.clear()
        if later:  # Cases that went on past this window wait for the window of their last event.
            going_on = gathered.inputs.where(gathered.inputs["window"] > window)
            for parcel in parcels(going_on):
                rows.add(parcel)
            windows.write(frozenset(later))
            close.set(self.closing.of(later[0], branch))
        if len(gathered.rejected):
            yield from rejections(Part("rejected", gathered.rejected))

        units, inputs = (
            each.where(each["window"] == window) for each in (gathered.units, gathered.inputs)
        )
        if not len(units):
            yield json.dumps([branch, key]), Summary(window, None)
            return
        held = _held(
            units,
            inputs if is_event_log(self.context.plan, branch) else None,
            self.context.scratch_files,
        )
        loads = {uuid.uuid4().hex: each for each in held}
        yield from (TaggedOutput("held", load) for load in loads.items())
        shortlist, times = ScratchFiles().put(Sample.of(units.tokens).shortlist()), units["time"]
        span, absent = (int(times.min()), int(times.max())), units.absent(np.arange(len(units)))
        yield json.dumps([branch, key]), Summary(window, shortlist, *span, tuple(loads), absent)
