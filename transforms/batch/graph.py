"""The bounded graph, from prepared chunks to result parts."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsList, AsSingleton

from catdrift.state.input_stats import BatchStats, InputStats, total_up
from catdrift.state.output import MODELS
from catdrift.state.pieces import Cut
from catdrift.transforms.batch.labelling import label, tabulate
from catdrift.transforms.batch.routing import Route
from catdrift.transforms.batch.stepping import StepModels, with_horizon
from catdrift.transforms.batch.summarising import Summarise
from catdrift.transforms.composite import Composite
from catdrift.transforms.context import Context


class Outputs(NamedTuple):
    """What the sink made of each part and checkpoint, the new drifts, and the one `InputStats`."""

    sunk: beam.PCollection
    alarms: beam.PCollection
    input_stats: beam.PCollection


@dataclass(eq=False)
class ClusterBatch(Composite):
    """Takes PCollections of chunks and of cuts.

    `sink` is applied to each part, or checkpoint, in the step that makes it, so that no table of
    rows is ever shuffled.
    """

    context: Context
    sink: Callable[[Any], Iterable[Any]]

    def expand(self, inputs: tuple[beam.PCollection, beam.PCollection]) -> Outputs:
        (chunks, cuts), context = inputs, self.context
        batches = chunks | "BatchStats" >> beam.Map(lambda chunk: chunk.stats)
        input_stats = (
            chunks.pipeline
            | "Once" >> beam.Impulse()
            | "TotalUp" >> beam.Map(_total_up, AsList(batches), AsList(cuts), context)
        )
        known = AsSingleton(input_stats), context
        loads, parts = chunks | Route(*known)
        loads = loads | "Spread" >> beam.Reshuffle()

        summaries = loads | Summarise(context)
        if context.output:  # A stream with no new rows is judged too, as it may have fallen silent.
            wake = (
                input_stats
                | "ListStreams" >> beam.FlatMap(_saved_streams, context)
                | "SpreadStreams" >> beam.Reshuffle()
                | "WakeStreams" >> beam.Map(_wake, context)
            )
            summaries = (summaries, wake) | "Woken" >> beam.Flatten()
        stepped = (
            summaries
            | "Horizon" >> beam.Map(with_horizon, *known).with_output_types(tuple[str, Any])
            | beam.ParDo(StepModels(context)).with_outputs(
                "tickets", "judged", "checkpoints", "alarms"
            )
        )
        named = loads | "Name" >> beam.Map(lambda load: (load.name, load))
        labelled = (
            {"load": named, "tickets": stepped.tickets}
            | "JoinModels" >> beam.CoGroupByKey()
            | "Label" >> beam.FlatMap(label, *known).with_outputs("counts", main="parts")
        )
        tables = (
            {"judged": stepped.judged, "counts": labelled.counts}
            | "JoinCounts" >> beam.CoGroupByKey()
            | "Tabulate" >> beam.FlatMap(tabulate, *known)
        )
        made = [*parts, labelled.parts, tables, stepped.checkpoints]
        sunk = [each | f"Sink{i}" >> beam.FlatMap(self.sink) for i, each in enumerate(made)]
        return Outputs(sunk | "Sunk" >> beam.Flatten(), stepped.alarms, input_stats)


def _total_up(
    _: bytes, batches: Sequence[BatchStats], cuts: Sequence[Cut], context: Context
) -> InputStats:
    return total_up(
        batches, cuts, context.plan, context.start, time.time_ns() // 1_000, context.until
    )


def _saved_streams(_: InputStats, context: Context) -> list[str]:
    """The names of the saved checkpoints or, without keys, of the branches."""
    settings = context.plan.settings
    return context.output.names(MODELS) if context.output and settings.key else [*settings.branches]


def _wake(name: str, context: Context) -> tuple[str, None]:
    if context.output and context.plan.settings.key:
        saved = context.output.read_checkpoint(name)
        return json.dumps([saved.branch, saved.key]), None
    return json.dumps([name, ""]), None
