"""Bounded rows into batches. They are shuffled only if related rows must meet, or are scattered."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import AsSingleton, TaggedOutput

from catdrift.arrays import Hashes
from catdrift.hashing import scramble
from catdrift.io import files
from catdrift.io.spilling import spill, spill_together
from catdrift.model.methods import method_of
from catdrift.model.number_tables import layouts_of
from catdrift.model.summaries import SmallWindows, Summary, summarise
from catdrift.packing import Packed
from catdrift.rows.plan import Plan
from catdrift.rows.related_rows import Gathered, case_shards, gather, in_groups, is_event_log
from catdrift.rows.rows import CHECKSUMS, Rows
from catdrift.rows.tokens import FEW_ROWS
from catdrift.rows.whole_rows import with_whole_hashes
from catdrift.store.input_stats import InputStats
from catdrift.transforms.batch.context import BatchContext
from catdrift.transforms.batch.new_rows import NewRows
from catdrift.transforms.batch.prepare import Chunk
from catdrift.transforms.beam_internals import Composite
from catdrift.transforms.elements import KEPT, Batch, Part, Parts, model_key, rejected
from catdrift.transforms.unions import KeyedUnion

_TAGS = ("cases", "windows", "batches", "summaries", "whole", "digests")


class GroupedRows(NamedTuple):
    """The batches by name, and PCollections of what was made with them.

    Attributes:
        summaries: Of parts of windows.
        whole: For each model, a packed list of summaries that have nothing to be merged with.
        digests: Of the windows that close.
    """

    batches: beam.PCollection
    summaries: list[beam.PCollection]
    whole: list[beam.PCollection]
    parts: list[beam.PCollection]
    digests: beam.PCollection


@dataclass(eq=False)
class GroupRows(Composite):
    stats: AsSingleton
    context: BatchContext

    def expand(self, chunks: beam.PCollection) -> GroupedRows:
        def stage(source: beam.PCollection, name: str, function: Any) -> Any:
            do = beam.FlatMap(function, self.stats, self.context)
            return source | name >> do.with_outputs(*_TAGS, main="parts")

        def shuffled(name: str, inputs: list[beam.PCollection]) -> beam.PCollection:
            return inputs | f"Key{name}" >> KeyedUnion() | f"Group{name}" >> beam.GroupByKey()

        stages = [stage(chunks | "Spread" >> beam.Reshuffle(), "Number", _number)]
        if self.context.plan.settings.case:
            stages.append(stage(shuffled("Cases", [stages[0].cases]), "JoinEvents", _by_case))
        windows = shuffled("Windows", [each.windows for each in stages])
        stages.append(stage(windows, "DropDuplicates", _by_window))
        ends = stages[0], stages[-1]
        return GroupedRows(
            [each.batches for each in ends] | "Batches" >> beam.Flatten(),
            [each.summaries for each in ends],
            [each.whole for each in ends],
            [each.parts for each in stages],
            stages[0].digests,
        )


def _number(chunk: Chunk, stats: InputStats, context: BatchContext) -> Iterator[Any]:
    plan, new = context.plan, NewRows(chunk, stats, context)
    yield from map(rejected, new.rejected())
    for branch, packed in chunk.rows.items():
        batch, rows = new.of(branch, packed)
        if not len(rows):
            continue
        if branch == plan.settings.branches[0]:
            if len((digests := new.digests(rows)).totals):
                yield TaggedOutput("digests", digests)
            rows = with_whole_hashes(rows, is_timed=bool(plan.windows.zone))
        # A case may be kept though this event's window has closed, but only open rows are compared.
        if stats.end.first_open is not None and rows["window"].max() < stats.end.first_open:
            rows = rows.without(*CHECKSUMS)
        if is_event_log(plan, branch):
            yield from _shuffle("cases", rows, case_shards(rows), branch, stats, context)
        elif plan.settings.id:
            yield from _shuffle(
                "windows", rows, _window_shards(rows, stats, plan), branch, stats, context
            )
        else:
            yield from _keep(Gathered(rows), branch, stats, plan)
            if stats.spread.scattered or plan.settings.unit:
                yield from _to_windows(
                    rows.without(*CHECKSUMS).with_first_times(), branch, stats, context
                )
            else:
                yield from _outputs(batch, rows, stats.spread.split, stats, context)


def _by_case(
    group: tuple[str, Iterable[Packed[Rows]]], stats: InputStats, context: BatchContext
) -> Iterator[Any]:
    branch, plan = group[0].split()[0], context.plan
    gathered = gather(Rows.concat([each.open() for each in group[1]]), plan, branch)
    if len(gathered.rejected):
        yield rejected(gathered.rejected)
    yield from _keep(gathered, branch, stats, plan)
    yield from _to_windows(gathered.units, branch, stats, context)


def _by_window(
    group: tuple[str, Iterable[Packed[Rows]]], stats: InputStats, context: BatchContext
) -> Iterator[Any]:
    branch, plan = group[0].split()[0], context.plan
    rows = Rows.concat([each.open() for each in group[1]])
    if plan.settings.id:
        gathered = gather(rows, plan, branch)
        if len(gathered.rejected):
            yield rejected(gathered.rejected)
        yield from _keep(gathered, branch, stats, plan)
        rows = gathered.units
    outcomes = [fact for each in plan.metrics for fact in each.facts]
    needed = "key", "source", "row_index", "window", "id", "weight", "events", *outcomes
    packed = spill(rows.with_only(*needed), context.scratch)
    yield from _outputs(Batch(branch, packed), rows, (), stats, context)


def _keep(gathered: Gathered, branch: str, stats: InputStats, plan: Plan) -> Iterator[Parts]:
    if (reopenable := gathered.units["window"] >= stats.final_before(plan, branch)).any():
        yield Parts((Part(KEPT, gathered.inputs(reopenable), True, branch),))


def _outputs(
    batch: Batch, rows: Rows, split: Container[int], stats: InputStats, context: BatchContext
) -> Iterator[Any]:
    """A batch, and a summary of each of its windows. Other batches have more of the `split` ones.

    Beam's cost for each window that it combines is above that of clustering a small one.
    """
    context.did("to_cluster", len(rows))
    yield TaggedOutput("batches", (batch.name, (1, batch)))
    whole: dict[str, list[Summary]] = defaultdict(list)
    method, layouts = method_of(context.plan, batch.branch), layouts_of(context.plan, batch.branch)
    is_plain = not (layouts or "absent" in rows or "unit" in rows)
    small, found = defaultdict(list), list(rows.by_window())
    firsts = np.array([indices[0] for *_, indices in found], int)
    for (key, _, indices), window_hash in zip(
        found, rows.window_hashes(firsts).tolist(), strict=True
    ):
        shards = stats.shards(context.plan, window_hash)
        if shards > 1 or window_hash in split or context.plan.settings.window_rows:
            for shard, summary in summarise(rows, indices, batch.name, shards, method, layouts):
                yield TaggedOutput("summaries", (batch.branch, key, shard, summary))
        elif len(indices) <= FEW_ROWS and is_plain:
            small[key].append(indices)
        else:
            whole[key] += [
                s.shortlisted(method)
                for _, s in summarise(rows, indices, batch.name, 1, method, layouts)
            ]
    together = ((key, SmallWindows.of(rows, each, batch.name)) for key, each in small.items())
    for key, summaries in chain(whole.items(), together):
        yield TaggedOutput("whole", (model_key(batch.branch, key), context.send(summaries)))


def _to_windows(rows: Rows, branch: str, stats: InputStats, context: BatchContext) -> Iterator[Any]:
    plan = context.plan
    hashes = _window_shards(rows, stats, plan)
    return _shuffle(
        "windows",
        rows.without("position", *([] if plan.settings.id else ["delivery", *CHECKSUMS])),
        hashes,
        branch,
        stats,
        context,
    )


def _window_shards(rows: Rows, stats: InputStats, plan: Plan) -> Hashes:
    """A hash that is equal for duplicates and for a unit's rows, or for all of a small window."""
    hashes = rows.window_hashes()
    if not stats.spread.large and not plan.settings.window_rows:
        return hashes
    windows, places = np.unique(hashes, return_inverse=True)
    shards = np.array([stats.shards(plan, window) for window in windows.tolist()], np.uint64)
    spread = rows["position"].astype(np.uint64)
    for name in (name for name in ("fingerprint", "unit") if name in rows):
        spread = np.where(rows[name] == 0, spread, scramble(rows[name].view(np.uint64)))
    return hashes + spread % shards[places]


def _shuffle(
    tag: str, rows: Rows, hashes: Hashes, branch: str, stats: InputStats, context: BatchContext
) -> Iterator[Any]:
    """The local runner holds a shuffle in memory, so the rows wait on disk. A bucket is too slow for that."""
    if not len(rows):
        return
    folder = None if files.is_cloud(context.scratch or "") else context.scratch
    parts = in_groups(rows, hashes, stats.spread.cells)
    for group, packed in spill_together(parts, folder).items():
        yield TaggedOutput(tag, (f"{branch} {group}", packed))
