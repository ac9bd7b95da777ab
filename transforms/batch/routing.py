"""Chunks into loads: lots of bounded size, in which a window's rows lie together if they can."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow.compute as pc
from apache_beam.pvalue import AsSingleton, TaggedOutput

from catdrift.arrays import Hashes
from catdrift.features.related_rows import gather, kinship, needs_gathering
from catdrift.features.rows import Rows
from catdrift.io.prepared import Prepared
from catdrift.io.scratch import Packed
from catdrift.state.input_stats import InputStats
from catdrift.transforms.batch.reading import Chunk
from catdrift.transforms.composite import Composite
from catdrift.transforms.context import KEPT, Context, Part

BUCKET_CELLS = 2_000_000
LOAD_CELLS = 4_000_000
MOST_BUCKETS = 1_024
# A branch, and a number that all the rows of one window share.
Bucket = tuple[str, int]


@dataclass(frozen=True)
class Lot:
    parcel: Packed
    cells: int


@dataclass(frozen=True)
class Load:
    """One worker's task. A bucket that is too large for one load is split into `siblings` loads."""

    bucket: Bucket
    number: int
    siblings: int
    lots: tuple[Lot, ...]

    @property
    def name(self) -> str:
        return f"{self.bucket[0]} {self.bucket[1]} {self.number}"

    def open(self) -> Rows:
        return Rows.concat([lot.parcel.open() for lot in self.lots])


def bucket_of(load_name: str) -> Bucket:
    branch, bucket, _ = load_name.split()
    return branch, int(bucket)


@dataclass(eq=False)
class Route(Composite):
    """Gives the loads, and PCollections of the parts that are rejected or kept on the way."""

    input_stats: AsSingleton
    context: Context

    def expand(self, chunks: beam.PCollection) -> tuple[beam.PCollection, list[beam.PCollection]]:
        known = self.input_stats, self.context
        routed = chunks | "Number" >> beam.FlatMap(_number, *known).with_outputs(
            "kin", "parts", main="lots"
        )
        lots, parts = routed.lots, [routed.parts]
        plan = self.context.plan
        if any(needs_gathering(plan, branch) for branch in plan.settings.branches):
            gathered = (
                routed.kin
                | "GroupKin" >> beam.GroupByKey()
                | "Gather" >> beam.FlatMap(_gather, *known).with_outputs("parts", main="lots")
            )
            lots, parts = (lots, gathered.lots) | beam.Flatten(), [*parts, gathered.parts]
        return lots | "GroupBuckets" >> beam.GroupByKey() | "Pack" >> beam.FlatMapTuple(
            _pack
        ), parts


def _number(chunk: Chunk, input_stats: InputStats, context: Context) -> Iterator[Any]:
    prepared: Prepared = chunk.parcel.open()
    place, plan = chunk.stats.place, context.plan
    if place in input_stats.firsts:
        prepared = prepared.numbered(*input_stats.firsts[place], plan)
    if len(prepared.rejected):
        yield TaggedOutput("parts", Part("rejected", prepared.rejected))
    for branch, rows in prepared.rows.items():
        for source, index in input_stats.mended if place is None else ():
            same = pc.equal(rows.facts["source"], source).to_numpy() & (rows["row_index"] == index)
            rows = rows.where(~same)
        for source in input_stats.reexported if place is None else ():
            rows = rows.where(pc.not_equal(rows.facts["source"], source).to_numpy())
        if needs_gathering(plan, branch):
            lots = _lots(rows, kinship(rows, plan, branch), branch, input_stats, context)
            yield from (TaggedOutput("kin", lot) for lot in lots)
        else:
            yield from _send(rows, rows, branch, input_stats, context)


def _gather(
    group: tuple[Bucket, Iterable[Lot]], input_stats: InputStats, context: Context
) -> Iterator[Any]:
    (branch, _), lots = group
    gathered = gather(Rows.concat([lot.parcel.open() for lot in lots]), context.plan, branch)
    if len(gathered.rejected):
        yield TaggedOutput("parts", Part("rejected", gathered.rejected))
    yield from _send(gathered.units, gathered.inputs, branch, input_stats, context)


def _send(
    units: Rows, inputs: Rows, branch: str, input_stats: InputStats, context: Context
) -> Iterator[Any]:
    reopenable = inputs["window"] >= input_stats.final_before(context.plan, branch)
    if context.output and reopenable.any():
        yield TaggedOutput("parts", Part(KEPT, inputs.where(reopenable), True, branch))
    context.did("to_cluster", len(units))
    units = units.without("position", "fingerprint")
    yield from _lots(units, units.window_hashes(), branch, input_stats, context)


def _lots(
    rows: Rows, hashes: Hashes, branch: str, input_stats: InputStats, context: Context
) -> Iterator[tuple[Bucket, Lot]]:
    buckets = np.uint64(min(input_stats.cells // BUCKET_CELLS + 1, MOST_BUCKETS))
    split = rows.split((hashes % buckets).astype(np.int16))
    for (bucket, cells), parcel in context.scratch_files.put_all(
        ((i, part.cells), part) for i, part in split
    ):
        yield (branch, bucket), Lot(parcel, cells)


def _pack(bucket: Bucket, lots: Iterable[Lot]) -> Iterator[Load]:
    loads: list[list[Lot]] = [[]]
    cells = 0
    for lot in lots:
        if cells and cells + lot.cells > LOAD_CELLS:
            loads, cells = [*loads, []], 0
        loads[-1].append(lot)
        cells += lot.cells
    return (Load(bucket, number, len(loads), tuple(load)) for number, load in enumerate(loads))
