"""The work that needs related rows together: dropping duplicates, and joining events into cases."""

import json
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from catdrift import limits
from catdrift.arrays import Flags, Hashes, Ints, run_starts
from catdrift.hashing import checksums, combine, distinct_hashes
from catdrift.rows import tags
from catdrift.rows.columns import single
from catdrift.rows.items import TOO_LONG
from catdrift.rows.metrics import case_facts
from catdrift.rows.plan import Plan
from catdrift.rows.rows import Rows
from catdrift.rows.tokens import Tokens
from catdrift.tables import SCHEMAS, build

GROUP_CELLS, MOST_GROUPS = 2_000_000, 4_096


@dataclass(frozen=True, eq=False)
class Gathered:
    """Related rows, dealt with.

    Attributes:
        units: What is clustered: rows, or whole cases.
        rejected: Rows of the `rejected` table.
        events: For cases: the input rows, and their indices in the order of the cases' steps.
    """

    units: Rows
    rejected: pa.Table = field(default_factory=SCHEMAS["rejected"].empty_table)
    events: tuple[Rows, Ints] | None = None

    def inputs(self, chosen: Flags | None = None) -> Rows:
        """The input rows behind the chosen units, in their order, each under its unit's window."""
        chosen = np.ones(len(self.units), bool) if chosen is None else chosen
        if self.events is None:
            return self.units.where(chosen)
        (rows, places), lengths = self.events, self.units["events"]
        windows = self.units["window"][chosen].repeat(lengths[chosen])
        return rows.take(places[chosen.repeat(lengths)]).with_facts(window=windows)


def is_event_log(plan: Plan, branch: str) -> bool:
    return branch == "sequences" and plan.settings.case is not None


def in_groups(rows: Rows, hashes: Hashes, cells: int) -> dict[int, Rows]:
    """Some rows of an input of so many `cells`, dealt out by their `hashes` to groups that each fit
    in memory."""
    groups = np.uint64(min(cells // GROUP_CELLS + 1, MOST_GROUPS))
    return dict(rows.split((hashes % groups).astype(np.int16)))


def case_shards(rows: Rows) -> Hashes:
    """A quick hash that is equal for a case's events. Other cases may share it."""
    return combine(rows.key_hashes(), checksums(single(rows.facts["id"])))


def gather(rows: Rows, plan: Plan, branch: str) -> Gathered:
    rejected = [build("rejected", {"reason": []})]
    if "fingerprint" in rows:
        repeats, originals = _repeats(rows, by_file=plan.settings.if_alike == "new")
        rejected.append(reject(rows.take(repeats), "duplicate", plan, branch))
        if plan.settings.id and "whole" in rows:  # They are rejected, and may still raise an alarm.
            before = rows.facts["repeats"].fill_null(0).to_numpy() if "repeats" in rows else 0
            rows = rows.with_facts(repeats=before + np.bincount(originals, minlength=len(rows)))
        rows = rows.take(np.delete(np.arange(len(rows)), repeats)) if len(repeats) else rows
    if not is_event_log(plan, branch) or not len(rows):
        return Gathered(rows, pa.concat_tables(rejected))
    cases, order = _cases(rows, plan, branch)
    fitting = cases["events"] <= limits.SEQUENCE_STEPS
    too_long = Gathered(cases, events=(rows, order)).inputs(~fitting)
    rejected.append(reject(too_long, TOO_LONG, plan, branch))
    events = rows, order[fitting.repeat(cases["events"])]
    return Gathered(cases.where(fitting), pa.concat_tables(rejected), events)


def _cases(rows: Rows, plan: Plan, branch: str) -> tuple[Rows, Ints]:
    """Events joined into cases, and the order that this puts the events in."""
    hashes = rows.case_hashes()
    finer = [rows.facts["nanoseconds"].fill_null(0).to_numpy()] if "nanoseconds" in rows else []
    order = np.lexsort((rows.tokens.hashes(), rows["position"], *finer, rows["time"], hashes))
    outcomes = (fact for each in plan.metrics for fact in each.facts)
    numbers = rows.facts.select([name for name in ("time", *outcomes) if name in rows])
    events = Rows(numbers.take(order), rows.tokens.take(order))

    times = events["time"]
    pauses = np.diff(times, prepend=times[0]) > (plan.idle_gap(branch) or np.inf)
    offsets = np.append(run_starts(hashes[order], np.cumsum(pauses)), len(rows))
    lengths, last = np.diff(offsets), times[offsets[1:] - 1]
    facts = dict(case_facts(plan.metrics, events, offsets, is_timed=bool(plan.windows.zone)))
    if "whole" in rows:
        firsts, twins = distinct_hashes(rows["whole"].view(np.uint64)[order])
        is_repeat = firsts[twins] != np.arange(len(rows))
        facts["repeats"] = np.add.reduceat(is_repeat, offsets[:-1], dtype=np.int64)
    steps = Tokens(offsets, events.tokens.codes, events.tokens.words)
    cases = Rows(rows.facts.take(order[offsets[:-1]]), steps)
    return cases.with_facts(time=last, window=plan.windows.of(last), events=lengths, **facts), order


def reject(rows: Rows, reason: str, plan: Plan, branch: str) -> pa.Table:
    """Prepared rows as rows of `rejected`. Only the columns that the run uses are still known."""
    settings, records = plan.settings, []
    times = np.datetime_as_string(rows["time"].astype("datetime64[us]"), timezone="UTC")
    known = rows.facts.select(
        [name for name in ("key", "id", "weight") if name in rows]
    ).to_pylist()
    for index, facts in enumerate(known):
        words = rows.tokens.row(index)
        record = {settings.key: facts["key"], settings.id or settings.case: facts.get("id")}
        record[settings.weight] = facts.get("weight")
        if settings.window:
            record[settings.time or "time"] = str(times[index])
        if branch == "records":
            record |= {
                field.name: tags.shown(word) for field, word in zip(plan.fields, words, strict=True)
            }
        else:
            record[settings.sequence or settings.event] = words if settings.sequence else words[0]
        record.pop(None, None)
        records.append(json.dumps(record, ensure_ascii=False))
    located = {"source": rows.facts["source"], "row_index": rows.facts["row_index"]}
    return build("rejected", {**located, "reason": reason, "record": records, "branch": branch})


def _repeats(rows: Rows, by_file: bool) -> tuple[Ints, Ints]:
    """The rows that repeat an earlier one, and that one for each. A fingerprint of zero is no fingerprint."""
    prints = rows.facts["fingerprint"].fill_null(0).to_numpy()
    windows = rows.window_hashes()
    if by_file and "delivery" in rows:
        windows = windows + rows.facts["delivery"].fill_null(0).to_numpy().astype(np.uint64)
    order = np.lexsort((rows["position"], windows, prints))
    starts = run_starts(prints[order], windows[order])
    firsts = order[starts].repeat(np.diff(starts, append=len(order)))
    is_later = (order != firsts) & (prints[order] != 0)
    return order[is_later], firsts[is_later]
