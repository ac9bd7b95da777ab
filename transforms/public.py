"""One transform for each branch, for a user's own pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.options.pipeline_options import StandardOptions
from apache_beam.transforms.window import GlobalWindows

from catdrift.errors import InputError
from catdrift.features.columns import flat_table, text_table
from catdrift.features.field_choice import choose_fields
from catdrift.features.plan import Plan
from catdrift.model.methods import checked
from catdrift.settings import Settings
from catdrift.state.input_stats import ELEMENTS
from catdrift.state.output import Checkpoint
from catdrift.transforms.batch.graph import ClusterBatch
from catdrift.transforms.batch.reading import Chunk
from catdrift.transforms.composite import Composite
from catdrift.transforms.context import Context, Part
from catdrift.transforms.elements import PrepareElements
from catdrift.transforms.schema_rows import as_schema_rows
from catdrift.transforms.streaming.graph import ClusterStream
from catdrift.transforms.streaming.releasing import Release


class Tables(NamedTuple):
    """A PCollection of dicts, or of schema rows, for each result table."""

    windows: beam.PCollection
    clusters: beam.PCollection
    profiles: beam.PCollection
    changes: beam.PCollection
    lineage: beam.PCollection
    assignments: beam.PCollection
    rejected: beam.PCollection


class _Cluster(Composite):
    def __init__(self, plan: Plan, until: str | datetime | None, as_rows: bool) -> None:
        super().__init__()
        if not plan.settings.window:
            raise InputError(
                "Give a window, such as window='1h'. A PCollection has no order to count rows in."
            )
        self._context = Context(checked(plan), until=plan.moment(until))
        self._as_rows = as_rows

    def expand(self, elements: beam.PCollection) -> Tables:
        context, pipeline = self._context, elements.pipeline
        streaming = not elements.is_bounded or pipeline.options.view_as(StandardOptions).streaming
        batches = elements | beam.WindowInto(GlobalWindows()) | beam.ParDo(PrepareElements(context))
        if streaming:
            rows = batches | ClusterStream(
                context, _RowSink(), context.plan.wait(watermark_follows_time=False)
            )
        else:
            chunks = batches | "Pack" >> beam.MapTuple(
                lambda n, rows: Chunk.of((ELEMENTS, 0, 0), n, rows, context)
            )
            cuts = pipeline | "NoFiles" >> beam.Create([])
            rows = ((chunks, cuts) | ClusterBatch(context, _as_dicts)).sunk
        split = rows | "Split" >> beam.MapTuple(beam.pvalue.TaggedOutput).with_outputs(
            *Tables._fields
        )
        if self._as_rows:
            return Tables(*(split[n] | n.capitalize() >> as_schema_rows(n) for n in Tables._fields))
        return Tables(*(split[name] for name in Tables._fields))


class ClusterRecords(_Cluster):
    """Clusters timestamped dicts, `beam.Row`s or Arrow batches of categorical records.

    Args:
        sample: A table or some dicts from which to settle columns and bins. Without one, give
            `columns`; they are read as text, except those in `bin`.
        until: For bounded input, the time up to which it is whole. Without it, the window of the
            newest row is `open`.
        as_rows: Give rows with Beam schemas in place of dicts.
        settings: The options of `catdrift run`, such as `window="1h"` or `key="shop"`. Without
            `time`, an element's own timestamp is its time.
    """

    def __init__(
        self,
        *,
        sample: Any = None,
        until: str | datetime | None = None,
        as_rows: bool = False,
        **settings: Any,
    ) -> None:
        parsed = Settings.of(**settings)
        if parsed.sequence or parsed.case:
            raise InputError("For sequences, use ClusterSequences.")
        if sample is None:
            plan = Plan.without_sample(parsed)
        else:
            choice = choose_fields(
                text_table(flat_table(sample)), parsed, "the sample", Plan(parsed).roles
            )
            plan = Plan(parsed, choice.fields)
        super().__init__(plan, until, as_rows)


class ClusterSequences(_Cluster):
    """Clusters timestamped sequences (`sequence=`) or an event log (`case=` and `event=`).

    It takes the elements and the arguments of `ClusterRecords`, except `sample`.
    """

    def __init__(
        self, *, until: str | datetime | None = None, as_rows: bool = False, **settings: Any
    ) -> None:
        parsed = Settings.of(**settings)
        if parsed.branches != ("sequences",):
            raise InputError("Give sequence=, or case= and event=, and no columns=.")
        super().__init__(Plan(parsed), until, as_rows)


def _as_dicts(made: Part | Checkpoint) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(made, Part):
        for batch in made.rows.to_batches(10_000):  # type: ignore[union-attr]
            yield from ((made.table, row) for row in batch.to_pylist())


class _RowSink:
    def write(
        self, part: Part, window: tuple[str, str, int] | None, name: str
    ) -> tuple[Iterable[Any], list[str]]:
        return _as_dicts(part), []

    def begin(self, window: tuple[str, str, int]) -> list[str]:
        return []

    def commit(self, release: Release, files: Sequence[str]) -> None:
        """Beam's own state is all there is."""
