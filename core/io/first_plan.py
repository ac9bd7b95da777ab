"""The plan that a stream's first files call for, and later files checked against it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from catdrift.errors import InputError
from catdrift.features import times
from catdrift.features.columns import as_text
from catdrift.features.field_choice import choose_fields
from catdrift.features.plan import Plan, role_columns
from catdrift.io.files import Entry
from catdrift.io.input_sample import InputSample, every_row, sample_input
from catdrift.io.parsed import Parsed
from catdrift.io.sources import Source
from catdrift.settings import Settings
from catdrift.text import find_column, listed, match_column

# The blocks, of 4 MiB at most, that are searched for a date that shows the order of day and month.
MOST_SEARCHED = 256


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
    if list(examples) == ["either"]:  # One date that the sample missed can settle it.
        for _, parsed in islice(every_row(entries, settings.encoding, plan.roles), MOST_SEARCHED):
            examples |= times.day_orders(_distinct_times(parsed.table, settings.time))
            if len(examples) > 1:
                break
    return replace(plan, day_first=times.settle_day_order(examples, where))


def _distinct_times(table: pa.Table, name: str) -> pa.Array:
    """None at all if each begins with its year, which leaves no doubt."""
    column = match_column(name, table.column_names)
    texts = pa.array([], pa.string()) if column is None else as_text(table[column])
    year_first = pc.all(pc.equal(pc.find_substring(texts, "-"), 4)).as_py()
    return texts[:0] if year_first else texts.unique()


def check_roles(plan: Plan, parsed: Parsed, source: Source) -> None:
    """A file that declares its columns must have those that place a row."""
    if source.format != "jsonl" and parsed.table.num_rows:
        for name in plan.roles:
            find_column(name, parsed.table.column_names, source.name)
