"""Bounded input, held back until all of it has been counted and checked."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.pvalue import AsList, AsSingleton

from catdrift.features.rows import Rows
from catdrift.io.packed import Packed, pack
from catdrift.state.input_stats import BatchStats, InputStats, Place, total_up
from catdrift.state.pieces import Cut
from catdrift.state.reexports import sketch
from catdrift.state.saved import Saved
from catdrift.transforms.composite import Composite
from catdrift.transforms.context import Context
from catdrift.transforms.elements import PreparedBatch


@dataclass(frozen=True)
class Chunk:
    """A `PreparedBatch`, packed."""

    place: Place | None
    rows: dict[str, Packed[Rows]]
    rejected: Packed[pa.Table]


@dataclass(eq=False)
class CountInput(Composite):
    """Takes the new rows and the kept ones. Gives the chunks, and the one `InputStats`."""

    cuts: beam.PCollection | None
    saved: AsSingleton
    context: Context

    def expand(self, inputs: Any) -> tuple[beam.PCollection, beam.PCollection]:
        known = self.saved, self.context
        # Each is packed first, as the local runner would hold their union in memory.
        packed = [
            each | f"Pack{i}" >> beam.FlatMap(_pack, *known).with_outputs("stats", main="chunks")
            for i, each in enumerate(inputs)
        ]
        stats = [each.stats for each in packed] | "AllStats" >> beam.Flatten()
        input_stats = (
            stats.pipeline
            | "Once" >> beam.Impulse()
            | "TotalUp"
            >> beam.Map(_total_up, AsList(stats), AsList(self.cuts) if self.cuts else [], *known)
        )
        return [each.chunks for each in packed] | "AllChunks" >> beam.Flatten(), input_stats


def _pack(batch: PreparedBatch, saved: Saved, context: Context) -> list[Any]:
    prepared, clock = batch.prepared, saved.start.clock.time
    compared = prepared.rows.get(context.plan.settings.branches[0])
    sketches = [] if compared is None or clock is None else sketch(compared, clock)
    folder = context.unpacked
    rows = {branch: pack(each, folder) for branch, each in prepared.rows.items() if len(each)}
    return [
        Chunk(batch.place, rows, pack(prepared.rejected, folder)),
        beam.pvalue.TaggedOutput(
            "stats", BatchStats.of(batch.place, batch.size, prepared, sketches)
        ),
    ]


def _total_up(
    _: bytes, batches: Sequence[BatchStats], cuts: Sequence[Cut], saved: Saved, context: Context
) -> InputStats:
    now = time.time_ns() // 1_000
    return total_up(batches, cuts, context.plan, saved.start, now, context.until)
