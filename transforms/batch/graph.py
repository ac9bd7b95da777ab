"""The graph for bounded input: prepare, count, group, summarise, step the model, label, tabulate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsList, AsSingleton
from apache_beam.transforms.window import GlobalWindows

from catdrift.io import files
from catdrift.store.batch_steps import Horizon
from catdrift.store.input_stats import InputStats
from catdrift.store.saved import SavedState
from catdrift.transforms import labels
from catdrift.transforms.batch.context import BatchContext
from catdrift.transforms.batch.counting import count_input
from catdrift.transforms.batch.grouping import GroupRows
from catdrift.transforms.batch.models import step_model
from catdrift.transforms.batch.new_rows import MergeDigests
from catdrift.transforms.batch.prepare import load_kept, prepare_batch
from catdrift.transforms.batch.read import ScanSources
from catdrift.transforms.batch.side_inputs import aside
from catdrift.transforms.batches import ToBatches
from catdrift.transforms.beam_internals import Composite
from catdrift.transforms.combine import CombineWindows
from catdrift.transforms.context import Context
from catdrift.transforms.elements import Parts, model_key
from catdrift.transforms.outputs import JobOutputs
from catdrift.transforms.unions import KeyedUnion
from catdrift.transforms.windows import stamp_summaries, window_fn


@dataclass(frozen=True, eq=False, kw_only=True)
class BatchOutputs(JobOutputs):
    """With the one `InputStats`, and the `Digests` of the windows that the run closes."""

    input_stats: beam.PCollection
    digests: beam.PCollection


def cluster_batch(
    rows: beam.PCollection, scan: ScanSources | None, context: BatchContext
) -> BatchOutputs:
    """`scan` is where the rows come from, unless they are a user's own elements."""
    start = rows.pipeline | "Start" >> beam.Impulse()
    loaded = start | "LoadState" >> beam.Map(_load, context)
    state = aside(loaded, "Saved")
    chunks, stats = _prepare(rows, loaded, scan, AsSingleton(state), context)
    reports = AsList(scan.reports | "Reports" >> beam.Flatten()) if scan else []
    fetched = AsIter(aside(chunks, "Chunks")) if scan else []
    count = beam.Map(count_input, AsList(stats), reports, fetched, AsSingleton(state), context)
    input_stats = rows.pipeline | "Once" >> beam.Impulse() | "CountInput" >> count

    grouped = chunks | GroupRows(AsSingleton(aside(input_stats, "Stats")), context)
    summaries = grouped.summaries | CombineWindows(context.plan, _IntoWindows(context))
    horizons = input_stats | "Horizons" >> beam.FlatMap(_horizons, AsSingleton(state), context)
    stepped = (
        [summaries, *grouped.whole, horizons]
        | "ByModel" >> KeyedUnion()
        | "GroupByModel" >> beam.GroupByKey()
        | "StepModels"
        >> beam.FlatMap(step_model, context).with_outputs("labellers", "verdicts", main="models")
    )
    labelled = (
        [grouped.batches, stepped.labellers]
        | "JoinModels" >> _Join()
        | "Label" >> beam.FlatMap(_label, context).with_outputs("counts", main="parts")
    )
    tabulated = (
        [stepped.verdicts, labelled.counts]
        | "JoinCounts" >> _Join()
        | "Tabulate" >> beam.Map(labels.tabulate, context)
    )
    if context.scratch and not context.lease:
        delete = beam.Map(_delete_scratch, AsIter(aside(labelled.counts, "Counts")), context)
        rows.pipeline | "End" >> beam.Impulse() | "DeleteScratch" >> delete
    return BatchOutputs(
        context=context,
        saved=state,
        parts=[*grouped.parts, labelled.parts, tabulated],
        models=stepped.models,
        input_stats=input_stats,
        digests=grouped.digests | beam.CombineGlobally(MergeDigests()),
    )


def _prepare(
    rows: beam.PCollection,
    loaded: beam.PCollection,
    scan: ScanSources | None,
    saved: AsSingleton,
    context: BatchContext,
) -> tuple[beam.PCollection, beam.PCollection]:
    """All the `Chunk`s, and their `BatchStats`. Each kind of input is packed before it joins the
    others, as the local runner would hold their union in memory."""
    if not context.is_direct:
        rows = rows | beam.WindowInto(GlobalWindows()) | beam.ParDo(ToBatches(context.plan.columns))
    steps = {
        "Prepare": (rows, beam.FlatMap(prepare_batch, saved, context)),
        "LoadKept": (loaded, beam.FlatMap(load_kept, context)),
    }
    if scan:
        steps["Reject"] = scan.unparsed, beam.FlatMap(prepare_batch, saved, context)
    made = [
        source | name >> step.with_outputs("stats", main="chunks")
        for name, (source, step) in steps.items()
    ]
    return (
        [each.chunks for each in made] | "AllChunks" >> beam.Flatten(),
        [each.stats for each in made] | "AllStats" >> beam.Flatten(),
    )


@dataclass(eq=False)
class _IntoWindows(Composite):
    context: Context

    def expand(self, summaries: beam.PCollection) -> beam.PCollection:
        # Prism moves the watermark in batch too, and these timestamps may be behind it. A step that
        # waits for all of them holds it back.
        done = AsIter(summaries | "Done" >> beam.FlatMap(lambda _: []))
        hold = summaries.pipeline | beam.Impulse() | "Hold" >> beam.FlatMap(lambda *_: [], done)
        stamped = summaries | stamp_summaries(self.context)
        return [stamped, hold] | KeyedUnion() | beam.WindowInto(window_fn(self.context))


class _Join(Composite):
    """Takes PCollections of `(name, (count, item))`, and gives each name's items as a list."""

    def expand(self, inputs: list[beam.PCollection]) -> beam.PCollection:
        grouped = inputs | KeyedUnion() | beam.GroupByKey()
        return grouped | beam.MapTuple(lambda _, found: [item for _, item in found])


def _load(_: bytes, context: Context) -> SavedState:
    return context.saved_state()


def _horizons(
    stats: InputStats, saved: SavedState, context: Context
) -> Iterator[tuple[str, Horizon]]:
    """A key with no new rows is judged too, as it may have fallen silent."""
    plan = context.plan
    unkeyed = [] if plan.settings.key else [(branch, "") for branch in plan.settings.branches]
    for branch, key in sorted({*stats.keys, *saved.keys, *unkeyed}):
        horizon = Horizon(stats.complete_before(plan, branch), stats.final_before(plan, branch))
        yield model_key(branch, key), horizon


def _label(joined: list[Any], context: Context) -> Iterator[Any]:
    batch, models = labels.with_models(joined)
    parts, counts = labels.label(batch.branch, batch.open(context.plan), models, context)
    yield from (*counts, Parts(parts))


def _delete_scratch(_: bytes, labelled: object, context: BatchContext) -> None:
    if context.scratch:
        files.delete_folder(context.scratch)
