"""One stream's windows, from their summaries to their rows in the result tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pyarrow as pa

from catdrift.census import Census, cluster_rows
from catdrift.inputs.columns import single
from catdrift.inputs.plan import Plan
from catdrift.inputs.rows import Rows
from catdrift.stepping import Stream, Window, step
from catdrift.store.shelf import Parcel
from catdrift.store.tables import SCHEMAS, build
from catdrift.stream.outcomes import Labeller, Labels, Portrait, Verdict
from catdrift.stream.samples import Sample

# A longer gap may well be a stray date, so it gets `empty` rows only for an incident.
MOST_EMPTY = 100


@dataclass(frozen=True)
class Summary:
    """Some or all of a window's rows, reduced to a shortlist.

    Attributes:
        shortlist: A `Sample`; None if there were no rows after all.
        first: With `last`, the earliest and latest of the rows' times.
        loads: Where the rows wait for their labels.
        absent: Each column that a file of these rows lacks, with that file.
    """

    window: int
    shortlist: Parcel | None
    first: int = 0
    last: int = 0
    loads: tuple[str, ...] = ()
    absent: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, eq=False)
class Judged:
    """All that the result tables say of a window, apart from what labelling counts."""

    branch: str
    key: str
    window: int
    verdict: Verdict
    k: int
    portrait: Portrait | None = None
    rows: int = 0


@dataclass(frozen=True, eq=False)
class Judge:
    """A stream, and the last window that it took."""

    plan: Plan
    branch: str
    key: str
    stream: Stream
    window: int | None

    @property
    def labeller(self) -> Labeller:
        return self.plan.method(self.branch).labeller(self.stream.model)

    def take(self, summaries: Sequence[Summary], complete: bool) -> tuple[Self, Judged]:
        """Take the next window that has rows, from all its summaries."""
        method, number = self.plan.method(self.branch), summaries[0].window
        shortlists = (each.shortlist.open() for each in summaries if each.shortlist)
        sample = reduce(
            lambda so_far, more: Sample.concat([so_far, more]).shortlist(), shortlists
        ).finish()
        lead = self.plan.windows.lead(
            number, min(each.first for each in summaries if each.shortlist)
        )
        absent = dict(sorted((pair for each in summaries for pair in each.absent), reverse=True))
        start = self.plan.windows.local_start(number)
        after, verdict = self._step(Window(number, sample, start, complete, lead, absent))
        portrait = method.portray(after.stream.model, sample)
        return after, Judged(
            self.branch,
            self.key,
            number,
            verdict,
            len(portrait.clusters),
            portrait,
            sample.row_count,
        )

    def take_empties(
        self, before: int, complete_before: int, only_incidents: bool = False
    ) -> tuple[Self, list[Judged]]:
        """Take the complete windows between the last one taken and `before`.

        With `only_incidents`, stop after the last that shows an incident.
        """
        if self.window is None:
            return self, []
        between = range(self.window + 1, min(before, complete_before))[:MOST_EMPTY]
        only_incidents |= before - self.window - 1 > MOST_EMPTY
        alarms = self.stream.alarms
        if not between or (only_incidents and not (alarms and alarms.would_miss_rows)):
            return self, []
        k, judge, judged = len(self.labeller.ids), self, []
        last, count = self, 0
        for number in between:
            start = self.plan.windows.local_start(number)
            judge, verdict = judge._step(Window(number, None, start))
            judged.append(Judged(self.branch, self.key, number, verdict, k))
            if verdict.incident is not None or not only_incidents:
                last, count = judge, len(judged)
        return last, judged[:count]

    def silence(self, complete_before: int) -> list[Judged]:
        """The empty windows since the last one with rows. A later row has them judged again.

        Among many keys most are quiet at any moment, so theirs are given only for an incident.
        """
        keyed = bool(self.plan.settings.key)
        return self.take_empties(complete_before, complete_before, only_incidents=keyed)[1]

    def _step(self, window: Window) -> tuple[Self, Verdict]:
        method, rules = self.plan.method(self.branch), self.plan.rules[self.branch]
        stream, verdict = step(method, rules.for_key(self.key), self.stream, window)
        return replace(self, stream=stream, window=window.id), verdict


def window_tables(
    windows: Iterable[tuple[Judged, Census]], plan: Plan
) -> Iterator[tuple[str, pa.Table]]:
    """The rows of every table that has some for these windows, except `assignments`."""
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    heads, profiles = [], []
    for judged, census in windows:
        verdict, number = judged.verdict, judged.window
        start, end = (
            (plan.windows.start(number), plan.windows.end(number))
            if plan.windows.zone
            else (None, None)
        )
        head = {
            "branch": judged.branch,
            "key": judged.key,
            "window_id": number,
            "window_start": start,
        }
        counts = {"window_end": end, "row_count": census.rows, "k": judged.k}
        rows["windows"].append(head | counts | vars(verdict))
        rows["changes"] += [
            head | asdict(c) | {"rank": i} for i, c in enumerate(verdict.changes, 1)
        ]
        rows["lineage"] += [head | asdict(event) for event in verdict.lineage]
        if judged.portrait:
            rows["clusters"] += [head | row for row in cluster_rows(census, judged.portrait)]
            heads.append(head)
            profiles.append(judged.portrait.profiles)
    yield from (
        (name, pa.Table.from_pylist(found, SCHEMAS[name])) for name, found in rows.items() if found
    )
    if profiles:
        owners = np.repeat(np.arange(len(heads)), [len(each["cluster"]) for each in profiles])
        columns = {name: pa.array([head[name] for head in heads]).take(owners) for name in heads[0]}
        values = {name: np.concatenate([each[name] for each in profiles]) for name in profiles[0]}
        yield "profiles", build("profiles", columns | values)


def assignments(rows: Rows, labels: Labels, branch: str, plan: Plan) -> pa.Table:
    """The rows' part of the `assignments` table."""
    windows = single(rows.facts["window"]).dictionary_encode()
    starts = None
    if plan.windows.zone:
        starts = pa.array(map(plan.windows.start, windows.dictionary.to_pylist()), pa.int64()).take(
            windows.indices
        )
    facts = {name: rows.facts[name] for name in rows.facts.column_names}
    head = {"branch": branch, "window_id": facts["window"], "window_start": starts}
    return build("assignments", facts | head | vars(labels))
