"""Label each load when its model comes, and finish each window when its loads are labelled."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import apache_beam as beam
from apache_beam.coders import PickleCoder
from apache_beam.transforms.userstate import BagStateSpec, ReadModifyWriteStateSpec

from catdrift.features.related_rows import reject
from catdrift.io.prepared import LATE
from catdrift.model.cluster_counts import ClusterCounts, label_all
from catdrift.model.methods import method_of
from catdrift.result_rows import assignments, window_tables
from catdrift.transforms.context import KEPT, Context, Part
from catdrift.transforms.streaming.collecting import Held
from catdrift.transforms.streaming.releasing import Release, Ticket


class Sink(Protocol):
    """Where a streaming job's results go. It is called inside the DoFns, to keep its calls in order."""

    def write(
        self, part: Part, window: tuple[str, str, int] | None, name: str
    ) -> tuple[Iterable[Any], list[str]]:
        """Take a part. Gives the elements to output, and the files written."""

    def begin(self, window: tuple[str, str, int]) -> list[str]:
        """Take note that a window with no rows is about to be written. Gives the files written."""

    def commit(self, release: Release, files: Sequence[str]) -> None:
        """Take note that all of a window has been written, to `files`."""


@dataclass(frozen=True)
class Labelled:
    window: int
    cluster_counts: ClusterCounts
    files: tuple[str, ...]


@dataclass
class LabelRows(beam.DoFn):
    """Holds whichever comes first of a load's rows and its ticket.

    A side input or a CoGroupByKey would silently miss the model on the local runner.
    """

    context: Context
    sink: Sink

    FIRST = ReadModifyWriteStateSpec("first", PickleCoder())

    def process(
        self, element: tuple[str, Held | Ticket], first: Any = beam.DoFn.StateParam(FIRST)
    ) -> Iterator[Any]:
        (load, news), other = element, first.read()
        if other is None:
            first.write(news)
            return
        first.clear()
        held, ticket = (news, other) if isinstance(news, Held) else (other, news)
        window = ticket.branch, ticket.key, ticket.window
        parts, cluster_counts = self._parts(held, ticket)
        files = held.files()  # Listed with the window's own, so as to be deleted with its rows.
        for part in parts:
            elements, written = self.sink.write(part, window if ticket.labeller else None, load)
            files += written
            yield from elements
        if ticket.labeller:
            labelled = Labelled(ticket.window, cluster_counts, tuple(files))
            yield beam.pvalue.TaggedOutput("labelled", (json.dumps(window[:2]), labelled))

    def _parts(self, held: Held, ticket: Ticket) -> tuple[list[Part], ClusterCounts]:
        plan, branch = self.context.plan, ticket.branch
        parts, cluster_counts = [], ClusterCounts({})
        if held.inputs and not ticket.labeller:
            parts.append(Part("rejected", reject(held.inputs.open(), LATE, plan, branch)))
            self.context.did("rejected", len(parts[0].rows))
        if held.inputs and ticket.labeller and self.context.output:
            parts.append(Part(KEPT, held.inputs.open(), True, branch))
        if held.units and ticket.labeller:
            rows = held.units.open()
            labels, cluster_counts = label_all(
                rows.tokens, ticket.labeller.open(), method_of(plan, branch)
            )
            parts.append(Part("assignments", assignments(rows, labels, branch, plan)))
            self.context.did("labelled", len(rows))
        return parts, cluster_counts


@dataclass
class FinishWindows(beam.DoFn):
    """Writes each stream's window tables in order, and commits its state after them."""

    context: Context
    sink: Sink

    WAITING = BagStateSpec("waiting", PickleCoder())
    FINISHED = ReadModifyWriteStateSpec("finished", PickleCoder())

    def process(
        self,
        element: tuple[str, Release | Labelled],
        waiting: Any = beam.DoFn.StateParam(WAITING),
        finished: Any = beam.DoFn.StateParam(FINISHED),
    ) -> Iterator[Any]:
        items, serial = [*waiting.read(), element[1]], finished.read() or 0
        before = serial
        for release in sorted((i for i in items if isinstance(i, Release)), key=lambda r: r.serial):
            loads = [i for i in items if isinstance(i, Labelled) and i.window == release.window]
            if release.serial != serial + 1 or len(loads) < release.loads:
                break
            yield from self._finish(release, loads)
            items, serial = [item for item in items if item.window != release.window], serial + 1
        if serial == before:
            waiting.add(element[1])
            return
        finished.write(serial)
        waiting.clear()
        for item in items:
            waiting.add(item)

    def _finish(self, release: Release, loads: list[Labelled]) -> Iterator[Any]:
        cluster_counts = ClusterCounts.total(load.cluster_counts for load in loads)
        counted = [
            (each, cluster_counts if each.profile else ClusterCounts({})) for each in release.judged
        ]
        files = [name for load in loads for name in load.files]
        window = release.branch, release.key, release.window
        if counted and not loads:
            files += self.sink.begin(window)
        for name, table in window_tables(counted, self.context.plan):
            elements, written = self.sink.write(Part(name, table), window, "all")
            files += written
            yield from elements
        self.context.did("drifts", sum(each.verdict.alarm for each in release.judged))
        self.sink.commit(release, files)
