"""A first look at unknown files: what each column is, and settings that would suit them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from catdrift.errors import InputError
from catdrift.features.field_choice import Values
from catdrift.features.plan import Plan
from catdrift.features.times import NO_TIME, SECOND
from catdrift.io.files import Entry
from catdrift.io.first_plan import settle
from catdrift.io.input_sample import InputSample, every_row, sample_input
from catdrift.settings import ROLES, Settings
from catdrift.text import fold_name, match_column

ENOUGH_ROWS = 300
ENOUGH_WINDOWS = 8
MOST_WINDOWS = 2_000
MOST_COUNTED = 20_000_000
_LENGTHS = {
    "1s": 1,
    "10s": 10,
    "1m": 60,
    "15m": 900,
    "1h": 3_600,
    "6h": 21_600,
    "1d": 86_400,
    "1w": 604_800,
}
_CASE = r"(^|[_.:])(case|session|trace|visit|journey)"
_EVENT = (
    r"(^|[_.:])(activity|event|action|step|page|screen|command)(_?(name|type))?$|^concept:name$"
)
_PERSONAL = r"birth|dob|signup|regist|joined|expir|due"
_SEQUENCE = r"(^|[_.])(sequence|seq|path|trace|events|steps|items|clicks|pages|history)$"


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    distinct: int
    missing: int
    role: str


@dataclass(frozen=True)
class Inspection:
    """What was found.

    Attributes:
        sampled: The rows that the columns' counts are from.
        rows: The rows in all; a lower bound if it reached `MOST_COUNTED`.
        span: The earliest and latest time, in microseconds.
        typical: The median rows in a window of the suggested length.
        settings: The suggested options of `run`, as typed.
    """

    columns: list[Column]
    sampled: int
    rows: int
    span: tuple[int, int] | None
    typical: int
    settings: dict[str, str]


def inspect(entries: Sequence[Entry], given: Mapping[str, str]) -> Inspection:
    encoding = Settings.of(encoding=given.get("encoding")).encoding
    sample = sample_input(entries, encoding, ())
    values = [Values.of(name, sample.table[name]) for name in sample.table.column_names]
    typed = {**_roles(values, sample), **given}
    if "time_format" in typed and "time" not in typed:
        raise InputError("No column looks like a time. Name it with --time.")
    plan, left_out = settle(Settings.of(**typed, window="1d" if "time" in typed else None), entries)
    rows, seconds = _count(entries, plan)
    per_unit = 1.0
    if "case" in typed:
        cases = next(each for each in values if each.name == typed["case"])
        per_unit = cases.counts.mean()
    if seconds:
        typed["window"], typical = _window(seconds, per_unit)
    else:
        typed.pop("time", None)
        size = (
            max(ENOUGH_ROWS * per_unit, rows / 100)
            if rows >= ENOUGH_ROWS * ENOUGH_WINDOWS
            else max(20, rows / ENOUGH_WINDOWS)
        )
        size = int(float(f"{size:.0e}"))
        typed["window_rows"], typical = str(size), round(min(size, rows) / per_unit)

    roles = {name: f"left out: {why}" for name, why in left_out}
    roles |= {
        f.name: "clustered" + ("" if f.kind in ("text", "number") else f", {f.describe()}")
        for f in plan.fields
    }
    roles |= {
        match_column(typed[r], sample.table.column_names) or "": r for r in ROLES if r in typed
    }
    columns = [
        Column(
            each.name,
            _kind(each, sample),
            len(each.counts),
            each.missing,
            roles.get(each.name, "not used"),
        )
        for each in values
    ]
    span = (min(seconds) * SECOND, max(seconds) * SECOND) if seconds else None
    return Inspection(columns, sample.table.num_rows, rows, span, typical, typed)


def _kind(values: Values, sample: InputSample) -> str:
    if not len(values.counts):
        return "empty"
    if values.name in sample.lists:
        return "list"
    return "time" if values.is_time else "number" if values.is_numeric else "text"


def _roles(values: list[Values], sample: InputSample) -> dict[str, str]:
    def named(pattern: str) -> list[Values]:
        return [each for each in values if re.search(pattern, fold_name(each.name))]

    roles = {}
    if times := [each for each in values if each.is_time]:
        roles["time"] = min(
            times, key=lambda each: (each in named(_PERSONAL), each.missing, -len(each.counts))
        ).name
    spaced = [each for each in named(_SEQUENCE) if each.share_matching(r"\S( |[>→|;,])\S") > 0.5]
    lists = [each for each in values if each.name in sample.lists and each in named(_SEQUENCE)]
    events = [each for each in named(_EVENT) if not each.is_id_like and not each.is_time]
    cases = [
        each
        for each in named(_CASE)
        if each not in (*events, *times) and each.counts.sum() >= 1.5 * len(each.counts) > 15
    ]
    if lists or spaced:
        roles["sequence"] = (lists or spaced)[0].name
        marks = [
            m
            for m in ("->", "→", ">", "|", ";", ",")
            if not lists and spaced[0].share_matching(rf"^[^\[].*\Q{m}\E") > 0.5
        ]
        roles |= {"item_separator": marks[0]} if marks else {}
    elif cases and events:
        roles |= {
            "case": max(cases, key=lambda each: len(each.counts)).name,
            "event": events[0].name,
        }
    return roles


def _count(entries: Sequence[Entry], plan: Plan) -> tuple[int, Counter[int]]:
    """The rows in all, and in each second."""
    rows, seconds = 0, Counter[int]()
    for _, parsed in every_row(entries, plan.settings.encoding, plan.roles):
        rows += len(parsed)
        if column := match_column(plan.settings.time or "\0", parsed.table.column_names):
            times = plan.times.read(parsed.table[column])
            found, counts = np.unique(times[times != NO_TIME] // SECOND, return_counts=True)
            seconds.update(dict(zip(found.tolist(), counts.tolist(), strict=True)))
        if rows >= MOST_COUNTED:
            break
    return rows, seconds


def _window(seconds: Counter[int], per_unit: float) -> tuple[str, int]:
    """The shortest length that gives enough rows, or else the longest that gives enough windows."""
    times, counts = np.array(list(seconds)), np.array(list(seconds.values())) / per_unit
    chosen = None
    step = int(np.gcd.reduce(times - times.min())) or 86_400  # Dates alone have a step of a day.
    for name, length in _LENGTHS.items():
        if length < min(step, 86_400):
            continue
        sizes = np.bincount(np.unique(times // length, return_inverse=True)[1], counts)
        if chosen and len(sizes) < ENOUGH_WINDOWS and chosen[1] >= 20:
            break
        chosen = name, int(np.median(sizes))
        # Windows shorter than a day see the daily rhythm as drift, so they need a short span.
        rhythm = length < 86_400 and np.ptp(times) >= ENOUGH_WINDOWS * 86_400
        if chosen[1] >= ENOUGH_ROWS and len(sizes) <= MOST_WINDOWS and not rhythm:
            break
    assert chosen is not None
    return chosen
