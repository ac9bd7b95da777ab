"""What is settled once, before a stream's first run: its columns, bins and order of dates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from catdrift.alarms.rules import Rules
from catdrift.errors import InputError
from catdrift.inputs import times
from catdrift.inputs.columns import as_text
from catdrift.inputs.parsed import Parsed
from catdrift.inputs.sampling import InputSample, every_row, sample_input
from catdrift.inputs.sources import Source
from catdrift.inputs.times import SECOND, TimeReader
from catdrift.inputs.windows import Windows
from catdrift.records.choosing import choose_fields
from catdrift.records.fields import Field
from catdrift.records.method import RecordMethod
from catdrift.sequences.method import SequenceMethod
from catdrift.settings import ROLES, Settings
from catdrift.store.files import Entry
from catdrift.stream.outcomes import Method
from catdrift.text import find_column, fold_name, listed, match_column


@dataclass(frozen=True)
class Plan:
    """The settings, with the record branch's fields and the order of day and month."""

    settings: Settings
    fields: tuple[Field, ...] = ()
    day_first: bool | None = None

    @classmethod
    def without_sample(cls, settings: Settings) -> Self:
        """For input that cannot be looked at first. Columns are text unless bins are given."""
        if "records" not in settings.branches:
            return cls(settings)
        if not settings.columns:
            raise InputError(
                "Name the columns to cluster with --columns: this input cannot be sampled first."
            )
        names = list(dict.fromkeys([*settings.columns, *settings.exact]))
        nothing = pa.table([pa.array([], pa.string())] * len(names), names=names)
        return cls(settings, choose_fields(nothing, settings, "--columns").fields)

    @cached_property
    def windows(self) -> Windows:
        if self.settings.window_rows:
            return Windows(self.settings.window_rows, None)
        return Windows((self.settings.window or 0) * SECOND, self.settings.timezone)

    @property
    def times(self) -> TimeReader:
        return TimeReader(self.settings.timezone, self.settings.time_format, self.day_first)

    @property
    def roles(self) -> list[str]:
        return role_columns(self.settings)

    @property
    def columns(self) -> list[str]:
        return [*self.roles, *(field.name for field in self.fields)]

    @property
    def items_are_exact(self) -> bool:
        items = self.settings.sequence or self.settings.event or ""
        return fold_name(items) in map(fold_name, self.settings.exact)

    def method(self, branch: str) -> Method[Any]:
        return self._methods[branch]

    @cached_property
    def _methods(self) -> dict[str, Method[Any]]:
        return {
            "records": RecordMethod.of(self.settings, self.fields),
            "sequences": SequenceMethod(self.settings.k, exact=self.items_are_exact),
        }

    @cached_property
    def rules(self) -> dict[str, Rules]:
        """Each branch's rules for alarms."""
        return {
            branch: Rules.of(self.settings, branch, self.fields, self.items_are_exact)
            for branch in self.settings.branches
        }

    def checked(self) -> Self:
        """This plan, unless it mutes something that it does not have."""
        for branch in self.settings.branches:
            Rules.of(self.settings, branch, self.fields)
        return self

    def moment(self, time: str | datetime | None, option: str = "--until") -> int | None:
        """A time that the user typed, or `now`."""
        if time is None:
            return None
        typed = datetime.now(UTC).isoformat() if time == "now" else str(time)
        (moment,) = self.times.read(pa.array([typed])).tolist()
        if moment == times.NO_TIME:
            raise InputError(
                f"{option} must be a time such as 2024-05-31T00:00, or now, not {time!r}."
            )
        return int(moment)

    def wait(self, watermark_follows_time: bool) -> int:
        """How long a streaming window stays open once the watermark has passed its end.

        A time column lags behind a watermark that follows the time of publishing, so by default
        it is given a window to catch up.
        """
        settings = self.settings
        if settings.case and not settings.idle_gap:
            raise InputError(
                "A stream of events needs --idle-gap, such as 30m, to tell when a case has ended."
            )
        prompt = watermark_follows_time or not settings.time
        return ((settings.allowed_lateness or 0) if prompt else settings.lateness) * SECOND

    def complete_before(self, position: int, time: int | None, branch: str) -> int:
        """The first window that may still be waiting for rows, at this row and time of the stream."""
        reached = position if self.settings.window_rows else time
        return self.windows.at((reached or 0) - self.idle_gap(branch))

    def first_open(self, time: int) -> int:
        """The first window that still takes rows, once the stream has reached `time`."""
        return self.windows.at(time - self.settings.lateness * SECOND)

    def final_before(self, first_open: int, branch: str) -> int:
        """The first window whose results may change, if rows may come from `first_open` on."""
        return self.windows.at(self.windows.start(first_open) - self.idle_gap(branch))

    def check_roles(self, parsed: Parsed, source: Source) -> None:
        """A file that declares its columns must have those that place a row."""
        if source.format != "jsonl" and parsed.table.num_rows:
            for name in self.roles:
                find_column(name, parsed.table.column_names, source.name)

    def idle_gap(self, branch: str) -> int:
        """How long after a window's end one of its cases may still go on."""
        return (self.settings.idle_gap or 0) * SECOND if branch == "sequences" else 0


def role_columns(settings: Settings) -> list[str]:
    return [name for role in ROLES if (name := getattr(settings, role))]


def settle(settings: Settings, entries: Sequence[Entry]) -> tuple[Plan, list[tuple[str, str]]]:
    """The plan for a stream's first files, and the columns left out, each with the reason."""
    wanted = [*role_columns(settings), *settings.columns]
    sample, where = sample_input(entries, settings.encoding, wanted), _where(entries)
    if not sample.table.num_rows:
        raise InputError(f"{sample.bad}." if sample.bad else f"{where} has no rows.")
    roles = [find_column(name, sample.table.column_names, where) for name in role_columns(settings)]
    plan = _with_day_order(Plan(settings), sample, entries)
    if "records" not in settings.branches:
        for name in settings.exact:
            find_column(name, sample.table.column_names, where)
        return plan, []
    choice = choose_fields(sample.table, settings, where, [*roles, *sample.partial])
    partial = (
        []
        if settings.columns
        else [(name, "not within every file") for name in sorted(sample.partial)]
    )
    return replace(plan, fields=choice.fields), [*choice.left_out, *partial]


def check_again(plan: Plan, entries: Sequence[Entry]) -> Plan:
    """Check that later files have a saved plan's columns. They may also show the order of dates."""
    sample = sample_input(entries, plan.settings.encoding, plan.columns)
    if not sample.table.num_rows:
        return plan
    # In JSON an absent key is a missing value, and a quiet hour may well lack one.
    for name in plan.columns if sample.has_header else plan.roles:
        find_column(name, sample.table.column_names, _where(entries))
    return _with_day_order(plan, sample, entries)


def _where(entries: Sequence[Entry]) -> str:
    return listed((entry.path for entry in entries), 1)


def _with_day_order(plan: Plan, sample: InputSample, entries: Sequence[Entry]) -> Plan:
    settings = plan.settings
    if not settings.time or settings.time_format or plan.day_first is not None:
        return plan
    where = f"{_where(entries)}, column {settings.time!r}"
    texts = _distinct_times(sample.table, settings.time)
    times.check_doubtful(texts, where)
    examples = times.day_orders(texts)
    if list(examples) == ["either"]:  # One date anywhere in the input can settle it.
        for _, parsed in every_row(entries, settings.encoding, plan.roles):
            examples |= times.day_orders(_distinct_times(parsed.table, settings.time))
            if len(examples) > 1:
                break
    return replace(plan, day_first=times.settle_day_order(examples, where))


def _distinct_times(table: pa.Table, name: str) -> pa.Array:
    column = match_column(name, table.column_names)
    return pa.array([], pa.string()) if column is None else as_text(table[column]).unique()
