"""Each window's rows as shortlists, so that the one serial step never sees a window's full size."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam
import numpy as np

from catdrift.features.samples import Sample
from catdrift.keyed_model import Summary
from catdrift.transforms.batch.routing import Load
from catdrift.transforms.composite import Composite
from catdrift.transforms.context import Context


@dataclass(eq=False)
class Summarise(Composite):
    """Loads in; summaries out, keyed by `[branch, key]` as JSON."""

    context: Context

    def expand(self, loads: beam.PCollection) -> beam.PCollection:
        found = loads | "Count" >> beam.FlatMap(_count, self.context).with_outputs(
            "shards", main="whole"
        )
        merged = found.shards | beam.GroupByKey() | "Merge" >> beam.Map(_merge, self.context)
        return (found.whole, merged) | beam.Flatten()


def _count(load: Load, context: Context) -> Iterator[Any]:
    for (stream, shard, summary), parcel in context.scratch_files.put_all(_samples(load)):
        summary = replace(summary, shortlist=parcel)
        if load.siblings == 1:
            yield stream, summary
        else:
            yield beam.pvalue.TaggedOutput("shards", ((stream, summary.window, shard), summary))


def _samples(load: Load) -> Iterator[tuple[tuple[str, int, Summary], Sample]]:
    """A row's priority needs its whole count. So where a window may span loads, its distinct rows
    are first dealt into shards by their hash, and shortlisted there."""
    rows = load.open()
    all_times = rows["time"]
    for key, window, indices in rows.by_window():
        stream, times = json.dumps([load.bucket[0], key]), all_times[indices]
        span = int(times.min()), int(times.max())
        summary = Summary(window, None, *span, (load.name,), rows.absent(indices))
        sample = Sample.of(*rows.tokens.take(indices).compact().distinct())
        if load.siblings == 1:
            yield (stream, 0, summary), sample.shortlist()
            continue
        for shard, part in sample.distinct().shards(np.uint64(load.siblings)):
            yield (stream, shard, summary), part


def _merge(
    group: tuple[tuple[str, int, int], Iterable[Summary]], context: Context
) -> tuple[str, Summary]:
    (stream, window, _), parts = group[0], list(group[1])
    sample = Sample.concat([part.shortlist.open() for part in parts if part.shortlist]).shortlist()
    first, last = min(part.first for part in parts), max(part.last for part in parts)
    loads = tuple(load for part in parts for load in part.loads)
    absent = tuple({pair for part in parts for pair in part.absent})
    return stream, Summary(window, context.scratch_files.put(sample), first, last, loads, absent)
