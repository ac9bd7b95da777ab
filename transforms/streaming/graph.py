"""The unbounded graph, from prepared batches to what the sink makes of the results."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from catdrift.transforms.composite import Composite
from catdrift.transforms.context import Context, Part
from catdrift.transforms.streaming.collecting import Closing, CollectRows, deal
from catdrift.transforms.streaming.finishing import FinishWindows, LabelRows, Sink
from catdrift.transforms.streaming.releasing import ReleaseWindows
from catdrift.transforms.streaming.silence import FindSilentKeys, by_branch


@dataclass(eq=False)
class ClusterStream(Composite):
    """`wait` is how long, in microseconds, a window stays open after the watermark passes its end."""

    context: Context
    sink: Sink
    wait: int

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        context, sink, closing = self.context, self.sink, Closing(self.context.plan, self.wait)
        dealt = batches | "Deal" >> beam.FlatMap(deal, context).with_outputs(
            "rejected", main="rows"
        )
        collected = _stateful(CollectRows(context, closing), [dealt.rows], "held", "rejected")
        news = [collected.main]
        if context.plan.settings.key:
            news.append(_stateful(FindSilentKeys(), [news[0] | beam.FlatMap(by_branch)]).main)
        released = _stateful(ReleaseWindows(context, closing), news, "tickets")
        labelled = _stateful(
            LabelRows(context, sink), [collected.held, released.tickets], "labelled"
        )
        finished = _stateful(FinishWindows(context, sink), [released.main, labelled.labelled])
        rejected = (
            (dealt.rejected, collected.rejected)
            | "Rejections" >> beam.Flatten()
            | "FixNames" >> beam.Reshuffle()
            | "WriteRejected" >> beam.FlatMapTuple(self._write_rejected)
        )
        return (labelled.main, finished.main, rejected) | "Sunk" >> beam.Flatten()

    def _write_rejected(self, name: str, part: Part) -> Iterable[Any]:
        self.context.did("rejected", len(part.rows))
        return self.sink.write(part, None, name)[0]


def _stateful(do: beam.DoFn, inputs: list[beam.PCollection], *tags: str) -> Any:
    """A stateful DoFn on the union of PCollections. State needs a key with a deterministic coder."""
    name = type(do).__name__
    return (
        inputs
        | f"{name}Input" >> beam.Flatten()
        | f"{name}Key" >> beam.Map(lambda pair: pair).with_output_types(tuple[str, Any])
        | name >> beam.ParDo(do).with_outputs(*tags, main="main")
    )
