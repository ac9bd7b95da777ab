"""The two whole pipelines: files to a folder, and messages to a folder."""

import uuid
from collections.abc import Sequence
from typing import Any

import apache_beam as beam

from catdrift.io.prepared import Prepared
from catdrift.pipelines.request import Request
from catdrift.state import kept_rows
from catdrift.state.commits import Run
from catdrift.state.output import ROWS
from catdrift.tables import SCHEMAS
from catdrift.transforms.batch import writing as batch
from catdrift.transforms.batch.graph import ClusterBatch
from catdrift.transforms.batch.reading import InputFile, ReadFiles
from catdrift.transforms.context import Context
from catdrift.transforms.elements import Message, PrepareElements
from catdrift.transforms.streaming import writing as streaming
from catdrift.transforms.streaming.graph import ClusterStream


def add_batch(
    pipeline: beam.Pipeline,
    inputs: Sequence[InputFile],
    run: Run,
    context: Context,
    request: Request,
) -> None:
    sink = batch.FolderSink(run, context, request.alert_topic)
    read = pipeline | ReadFiles(inputs, _kept_paths(run, run.replaces), context)
    sink.commit_after(read | ClusterBatch(context, sink.stage))


def add_streaming(
    messages: beam.PCollection, pending: Sequence[str], run: Run, context: Context, request: Request
) -> None:
    assert context.lease is not None
    reopened = (
        messages.pipeline
        | beam.Create(_kept_paths(run, pending))
        | "Reopen" >> beam.Map(_reopen, context)
    )
    new = messages | beam.ParDo(PrepareElements(context))
    sink = streaming.FolderSink(run, context.lease, request.alert_topic)
    wait = context.plan.wait(watermark_follows_time=bool(request.time_attribute))
    (new, reopened) | beam.Flatten() | ClusterStream(context, sink, wait)


def subscribe(request: Request) -> beam.PTransform:
    """The request's subscription, as `Message`s."""
    (name,) = request.inputs
    read = beam.io.ReadFromPubSub(
        subscription=name, with_attributes=True, timestamp_attribute=request.time_attribute
    )
    return read | beam.Map(
        lambda message: Message(f"{name}/{message.message_id or uuid.uuid4()}", message.data)
    )


def _kept_paths(run: Run, provisional: Sequence[str]) -> list[str]:
    return [
        run.output.path(n) for n in provisional if n.startswith(ROWS) and n.endswith(".parquet")
    ]


def _reopen(path: str, context: Context) -> tuple[int, Any]:
    branch, rows = kept_rows.load(path, context.plan)
    return 0, Prepared({branch: rows}, SCHEMAS["rejected"].empty_table())
