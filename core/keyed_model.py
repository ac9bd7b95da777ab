"""One stream's windows, from their summaries to their verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

from catdrift.features.plan import Plan
from catdrift.features.samples import Sample
from catdrift.io.scratch import Packed
from catdrift.model.methods import method_of, rules_of
from catdrift.model.outcomes import ClusterProfile, Labeller, Verdict
from catdrift.model.step import ModelState, Window, step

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
    shortlist: Packed | None
    first: int = 0
    last: int = 0
    loads: tuple[str, ...] = ()
    absent: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, eq=False)
class JudgedWindow:
    """All that the result tables say of a window, apart from what labelling counts."""

    branch: str
    key: str
    window: int
    verdict: Verdict
    k: int
    profile: ClusterProfile | None = None
    rows: int = 0


@dataclass(frozen=True, eq=False)
class KeyedModel:
    """A stream, and the last window that it took."""

    plan: Plan
    branch: str
    key: str
    stream: ModelState
    window: int | None

    @property
    def labeller(self) -> Labeller:
        return method_of(self.plan, self.branch).labeller(self.stream.model)

    def take(self, summaries: Sequence[Summary], complete: bool) -> tuple[Self, JudgedWindow]:
        """Take the next window that has rows, from all its summaries."""
        method, number = method_of(self.plan, self.branch), summaries[0].window
        shortlists = (each.shortlist.open() for each in summaries if each.shortlist)
        sample = reduce(
            lambda so_far, more: Sample.concat([so_far, more]).shortlist(), shortlists
        ).finish()
        lead = self.plan.windows.lead(
            number, min(each.first for each in summaries if each.shortlist)
        )
        absent = dict(sorted((pair for each in summaries for pair in each.absent), reverse=True))
        after, verdict = self._step(
            Window(number, sample, complete=complete, lead=lead, absent=absent)
        )
        profile = method.describe(after.stream.model, sample)
        return after, JudgedWindow(
            self.branch,
            self.key,
            number,
            verdict,
            len(profile.clusters),
            profile,
            sample.row_count,
        )

    def take_empties(
        self, before: int, complete_before: int, only_incidents: bool = False
    ) -> tuple[Self, list[JudgedWindow]]:
        """Take the complete windows between the last one taken and `before`.

        With `only_incidents`, stop after the last that shows an incident.
        """
        if self.window is None:
            return self, []
        left = max(MOST_EMPTY - self.stream.empties, 0)
        between = range(self.window + 1, min(before, complete_before))[:left]
        only_incidents |= before - self.window - 1 > left
        alarms = self.stream.alarms
        if not between or (only_incidents and not (alarms and alarms.would_miss_rows)):
            return self, []
        k, judge, judged = len(self.labeller.ids), self, []
        last, count = self, 0
        for number in between:
            judge, verdict = judge._step(Window(number, None))
            judged.append(JudgedWindow(self.branch, self.key, number, verdict, k))
            if verdict.incident is not None or not only_incidents:
                last, count = judge, len(judged)
        return last, judged[:count]

    def silence(self, complete_before: int) -> list[JudgedWindow]:
        """The empty windows since the last one with rows. A later row has them judged again.

        Among many keys most are quiet at any moment, so theirs are given only for an incident.
        """
        keyed = bool(self.plan.settings.key)
        return self.take_empties(complete_before, complete_before, only_incidents=keyed)[1]

    def _step(self, window: Window) -> tuple[Self, Verdict]:
        method, rules = method_of(self.plan, self.branch), rules_of(self.plan, self.branch)
        windows = self.plan.windows
        window = replace(
            window,
            start=windows.local_start(window.id),
            clocks_change=windows.clocks_change(window.id),
        )
        stream, verdict = step(method, rules.for_key(self.key), self.stream, window)
        return replace(self, stream=stream, window=window.id), verdict
