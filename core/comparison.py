"""`catdrift compare`: what is different in B. A is the judge's first window, and B its second."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from catdrift.errors import InputError
from catdrift.features import items
from catdrift.features.columns import flat_table, text_table
from catdrift.features.plan import Plan, named_columns
from catdrift.features.related_rows import gather, is_event_log
from catdrift.features.rows import Rows
from catdrift.features.samples import Sample
from catdrift.io import files
from catdrift.io.first_plan import with_day_order
from catdrift.io.input_sample import every_row, respelled, sample_input
from catdrift.io.listing import existing_inputs
from catdrift.io.parsed import Parsed
from catdrift.io.prepared import Origin, prepare
from catdrift.io.reading import Reading
from catdrift.model.alarms.decision import Judgement, Observation
from catdrift.model.alarms.judge import judge
from catdrift.model.alarms.state import AlarmState
from catdrift.model.examples import with_examples
from catdrift.model.methods import method_of, rules_of
from catdrift.model.outcomes import MOST_REASONS, Change
from catdrift.model.step import FEWEST_ROWS
from catdrift.report import notebook, page
from catdrift.settings import COMPARED, Settings
from catdrift.state.input_checks import is_tolerated
from catdrift.summaries import Summary, summarise, window_sample
from catdrift.text import MISSING, counted, find_column, listed, match_column, percent

_BATCH_ROWS = 100_000


@dataclass(frozen=True)
class Differences:
    """How B differs from A.

    Attributes:
        changes: The differences, strongest first. `before` is the share in A, and `after` in B.
        verdict: How many there are, in a sentence.
        notes: What an all-clear is worth, and which columns and rows were left out.
        rows: The rows or sequences of A and of B.
    """

    verdict: str
    changes: tuple[Change, ...]
    notes: tuple[str, ...]
    names: tuple[str, str]
    rows: tuple[int, int]

    @property
    def alarm(self) -> bool:
        return bool(self.changes)

    @property
    def summary(self) -> str:
        """The strongest difference, or else the verdict."""
        return self.changes[0].sentence or "" if self.changes else self.verdict

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write a page that works offline."""
        text = page.of_differences(self.verdict, self.changes, self.notes, self.names)
        files.write(os.fspath(path), text.encode(), content_type="text/html")

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *(f"- {c.sentence}" for c in self.changes), *self.notes])

    def _repr_html_(self) -> str:
        return notebook.of_changes(self.verdict, self.changes, self.notes)


def compare(a: Any, b: Any, **settings: Any) -> Differences:
    """What is different in `b`, beyond chance and by at least 1% of its rows.

    Each is a file, a folder or a glob; a table, a data frame or a list of dicts; or a list of
    sequences. The settings are the options of `catdrift compare`.

    >>> tea, cocoa = [{"drink": "tea"}] * 100, [{"drink": "cocoa"}] * 100
    >>> compare(tea, tea + cocoa).summary
    'drink = cocoa is new, in 50% of rows (100, against none expected)'
    """
    if unknown := sorted(set(settings) - set(COMPARED)):
        raise InputError(f"compare has no setting {unknown[0]!r}. It has {listed(COMPARED)}.")
    if _are_sequences(a) or _are_sequences(b):
        a, b = (pa.table({"sequence": items.as_column(each)}) for each in (a, b))
        settings["sequence"] = "sequence"
    # All the rows are one window. Only an event log needs its times.
    own = Settings.of(**settings, window="10y" if settings.get("time") else None)
    if not (own.time and own.case):
        own = replace(own, window=None, window_rows=2**61)
    sides = _Side.of(a, "A", own), _Side.of(b, "B", own)
    plan, notes = _plan(own, sides)
    (before, faults), (after, more) = (side.samples(plan) for side in sides)
    notes += faults + more
    judged = [_judged(plan, branch, before[branch], after[branch], sides) for branch in before]
    changes = sorted((c for each in judged for c in each.changes), key=lambda c: -c.contribution)

    branch, (first, second) = own.branches[0], (side.name for side in sides)
    rows, unit = (
        (before[branch].row_count, after[branch].row_count),
        "row" if branch == "records" else "sequence",
    )
    between = f"{second} ({counted(rows[1], unit)}) against {first} ({counted(rows[0], unit)})"
    verdict = f"{counted(len(changes), 'difference') if changes else 'No difference'} in {between}."
    if len(changes) >= MOST_REASONS:
        verdict = f"The {len(changes)} strongest differences in {between}."
    if not changes:
        notes[:0] = _all_clear(judged[0])
    return Differences(verdict, tuple(changes), tuple(notes), (first, second), rows)


@dataclass(frozen=True, eq=False)
class _Side:
    """A or B: its files or its table, and a sample of it as text."""

    name: str
    entries: Sequence[files.Entry]
    table: pa.Table | None
    sample: pa.Table

    @classmethod
    def of(cls, given: Any, name: str, settings: Settings) -> "_Side":
        if isinstance(given, str | os.PathLike):
            entries, name = existing_inputs([os.fspath(given)]), os.fspath(given)
            sample = sample_input(entries, Reading.of(settings, named_columns(settings))).table
            side = cls(name, entries, None, sample)
        else:
            table = flat_table(given)
            side = cls(
                name,
                (),
                table,
                text_table(table.take(pa.arange(0, len(table), len(table) // _BATCH_ROWS + 1))),
            )
        if not len(side.sample):
            raise InputError(f"{name} has no rows.")
        return side

    def lacks(self, plan: Plan) -> list[str]:
        return [f.name for f in plan.fields if not match_column(f.name, self.sample.column_names)]

    def samples(self, plan: Plan) -> tuple[dict[str, Sample], list[str]]:
        """Each branch's, and a note of the rows that could not be used."""
        found: dict[str, list[Summary]] = {branch: [] for branch in plan.settings.branches}
        events, count, unusable, fault = [], 0, 0, None
        for parsed in self._batches(plan):
            prepared = prepare(parsed, Origin(self.name), plan).numbered(count, count, plan)
            count, unusable = count + len(parsed), unusable + len(prepared.rejected)
            fault = fault or next(iter(prepared.rejected["reason"].to_pylist()), None)
            for branch, rows in prepared.rows.items():
                if is_event_log(plan, branch):
                    events.append(rows)
                else:
                    found[branch] = _with_rows(found[branch], rows)
        if events:
            found["sequences"] = _with_rows(
                [], gather(Rows.concat(events), plan, "sequences").units
            )
        note = f"{self.name}: {unusable:,} of {counted(count, 'row')} cannot be used. The first: {fault}."
        if not is_tolerated(unusable, count, 0, plan.settings.max_rejected):
            raise InputError(f"{note} That is more than --max-rejected allows.")
        if any(not own or own[0].weight < FEWEST_ROWS for own in found.values()):
            raise InputError(
                f"{self.name} has too few rows or cases to compare, which takes {FEWEST_ROWS}."
            )
        return {branch: window_sample(own) for branch, own in found.items()}, [note] * bool(
            unusable
        )

    def _batches(self, plan: Plan) -> Iterator[Parsed]:
        if self.table is None:
            return (parsed for _, parsed in every_row(self.entries, Reading.for_plan(plan)))
        starts = range(0, len(self.table), _BATCH_ROWS)
        return (Parsed.whole(self.table.slice(start, _BATCH_ROWS)) for start in starts)


def _are_sequences(given: Any) -> bool:
    is_list = isinstance(given, list | tuple) and bool(given) and not isinstance(given[0], Mapping)
    return (
        is_list
        or getattr(given, "ndim", None) == 1
        or isinstance(given, pa.Array | pa.ChunkedArray)
    )


def _with_rows(summaries: list[Summary], rows: Rows) -> list[Summary]:
    if not len(rows):
        return summaries
    ((_, more),) = summarise(rows, np.arange(len(rows)), "", 1)
    return [Summary.merge([*summaries, more])]


def _plan(settings: Settings, sides: tuple[_Side, _Side]) -> tuple[Plan, list[str]]:
    """Columns and bins are settled from both, so that they are the same."""
    spellings: dict[str, str] = {}
    samples = [s.sample.rename_columns(respelled(s.sample.column_names, spellings)) for s in sides]
    both = text_table(pa.concat_tables(samples, promote_options="default"))
    plan, where = Plan.of(settings, both), " and ".join(side.name for side in sides)
    for side in sides:
        for name in plan.roles:
            find_column(name, side.sample.column_names, side.name)
    if settings.window:
        plan = with_day_order(plan, both, [*sides[0].entries, *sides[1].entries])
    if "records" not in settings.branches:
        return plan, []
    choice = plan.chosen_from(both, where)
    plan = replace(plan, fields=choice.fields)
    if len({name for side in sides for name in side.lacks(plan)}) == len(plan.fields):
        raise InputError(f"{where} have no column in common that can be compared.")
    left_out = listed(f"{name} ({why})" for name, why in choice.left_out)
    return plan, [f"Left out: {left_out}."] * bool(choice.left_out)


def _judged(plan: Plan, branch: str, a: Sample, b: Sample, sides: tuple[_Side, _Side]) -> Judgement:
    method = method_of(plan, branch)
    rules = replace(rules_of(plan, branch), steady=True, evidence=False)
    model, _ = method.start(None, a, 0)
    state, _ = judge(AlarmState(), rules, Observation(0, None, a.row_count, method.count(model, a)))
    _, found = judge(state, rules, Observation(1, None, b.row_count, method.count(model, b)))
    changes = [
        with_examples(change, keys, method, model, b if change.seen else a)
        for change, keys in zip(found.changes, found.keys, strict=True)
    ]
    # A column that only one has is one difference, and not one for each of its values.
    for side, other in (sides, sides[::-1]):
        for name in side.lacks(plan) if branch == "records" else ():
            if own := [change for change in changes if change.field == name]:
                shares = (1.0, 0.0) if side is sides[0] else (0.0, 1.0)
                sentence = f"the column {name} is in {other.name} and not in {side.name}"
                whole = Change(
                    None, name, MISSING, *shares, own[0].contribution, "missing", sentence=sentence
                )
                changes = [whole, *(c for c in changes if name not in (c.field, c.within_field))]
    return replace(found, changes=tuple(changes))


def _all_clear(judgement: Judgement) -> list[str]:
    notes = [f"Closest to one: {judgement.closest}."] * bool(judgement.closest)
    if judgement.detectable is not None:
        share = percent(judgement.detectable)
        notes.append(
            f"The smallest that would have shown is about {share} of the rows, for a typical value."
        )
    return notes
