"""A batch run's input taken as a whole: row numbers, the clock, and whether it can be accepted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow.compute as pc

from catdrift import limits
from catdrift.arrays import Floats, Hashes
from catdrift.errors import InputError
from catdrift.features.plan import Plan
from catdrift.features.times import DAY
from catdrift.io.listing import name_order
from catdrift.io.prepared import LATE, Prepared
from catdrift.state.clock import Clock, WindowCount, ticks
from catdrift.state.pieces import Cut, ReadPosition
from catdrift.state.reexports import Sketch, is_reexport
from catdrift.text import counted, find_column

ALWAYS_TOLERATED = 10
# About as much as one worker holds at a time.
SHARD_CELLS = 4_000_000
# Handling one more fragment of a window costs as much as shuffling this many cells.
_FRAGMENT_CELLS = 20_000
# A file's name, a piece of it, and a batch of that piece. Within a file, places sort in its order.
Place = tuple[str, int, int]
# In place of a file's name, for the elements of a user's own PCollection.
ELEMENTS = ""


@dataclass(frozen=True, eq=False)
class BatchStats:
    """What one batch of input held. Kept rows, which an earlier run has counted, have no place.

    Attributes:
        windows: A hash of each key and window.
        cells: The size of each of those.
    """

    place: Place | None
    rows: int
    unusable: int
    late: int
    first_fault: tuple[int, str] | None
    ticks: tuple[WindowCount, ...]
    keys: dict[str, list[str]]
    windows: Hashes
    cells: Floats
    sketches: list[Sketch]
    columns: tuple[str, ...]

    @classmethod
    def of(cls, place: Place | None, rows: int, prepared: Prepared, sketches: list[Sketch]) -> Self:
        usable = max(prepared.rows.values(), key=len)
        faults = prepared.rejected.filter(pc.field("reason") != LATE).sort_by("row_index")
        windows, counts = usable.window_counts()
        cells = max(each.cells for each in prepared.rows.values())
        return cls(
            place,
            rows,
            len(faults),
            len(prepared.rejected) - len(faults),
            (
                faults["row_index"][0].as_py(),
                f"{faults['reason'][0]}: {str(faults['record'][0])[:80]}",
            )
            if len(faults)
            else None,
            ticks(usable["window"], usable["time"]) if place else (),
            {branch: each.keys() for branch, each in prepared.rows.items()},
            windows,
            counts * (cells / max(len(usable), 1)),
            sketches,
            prepared.columns if place and place[0] == ELEMENTS else (),
        )


@dataclass(frozen=True)
class Start:
    """Where the stream stood before this run."""

    position: int = 0
    clock: Clock = Clock()  # noqa: RUF009 (frozen)
    first_open: int | None = None


@dataclass(frozen=True)
class InputStats:
    """What the steps after reading need to know of the whole input.

    Attributes:
        firsts: For each place, its first row's index in its file, and position in the stream.
        mended: The source and index of kept rows that this run has read again, whole.
        reexported: Sources whose kept rows this run has read again, all of them.
        end: Where the stream stands after this run.
        keys: Each branch and key that has rows.
        large: For the hash of each key and window that is too large for one shard, its shards.
        scattered: Whether the batches each have a few rows of many windows.
        split: Otherwise, the hashes of the keys and windows that are in several batches.
    """

    firsts: dict[Place, tuple[int, int]]
    marks: tuple[ReadPosition, ...]
    mended: tuple[tuple[str, int], ...]
    reexported: tuple[str, ...]
    end: Start
    rows: int
    late: int
    cells: int
    keys: frozenset[tuple[str, str]]
    large: dict[int, int]
    scattered: bool
    split: frozenset[int]

    def shards(self, plan: Plan, window_hash: int) -> int:
        if count := plan.settings.window_rows:  # Batches do not know their count windows yet.
            return int(min(count / max(self.rows, 1), 1) * self.cells) // SHARD_CELLS + 1
        return self.large.get(window_hash, 1)

    def complete_before(self, plan: Plan, branch: str) -> int:
        return plan.complete_before(self.end.position, self.end.clock.time, branch)

    def final_before(self, plan: Plan, branch: str) -> int:
        return plan.final_before(self.end.first_open or 0, branch)


def total_up(
    batches: Sequence[BatchStats],
    cuts: Iterable[Cut],
    plan: Plan,
    start: Start,
    now: int,
    until: int | None,
) -> InputStats:
    new = sorted((each for each in batches if each.place), key=lambda each: each.place or ())
    by_file = defaultdict(list)
    for stats in new:
        by_file[(stats.place or [""])[0]].append(stats)
    _check_elements(by_file[ELEMENTS], plan)
    kept = [sketch for each in batches if not each.place for sketch in each.sketches]
    firsts, marks, mended, reexported, position = {}, [], [], [], start.position
    for cut in sorted(cuts, key=lambda each: name_order(each.mark.name)):
        mark, read = cut.mark, by_file[cut.mark.name]
        _check_rejects(mark, read, plan.settings.max_rejected)
        if cut.rewritten and is_reexport(
            [s for s in kept if s.source == mark.name], [s for each in read for s in each.sketches]
        ):
            reexported.append(mark.name)
        if cut.mended:
            mended.append((mark.name, mark.rows))
            position -= mark.end == position
        for stats in read:
            firsts[stats.place or ("", 0, 0)] = (mark.rows, position)
            position += stats.rows
            mark = replace(mark, rows=mark.rows + stats.rows, end=position)
        marks.append(mark)

    keys = {(b, key) for each in batches for b, found in each.keys.items() for key in found}
    _check_count(len({key for _, key in keys}), limits.KEYS, "keys", "Choose a coarser --key.")
    fragments = np.concatenate([np.zeros(0, np.uint64), *(each.windows for each in batches)])
    windows, places = np.unique(fragments, return_inverse=True)
    _check_count(len(windows), limits.WINDOWS, "windows", "Choose a longer --window.")
    cells = np.bincount(places, np.concatenate([[], *(each.cells for each in batches)]))
    shards = (cells // SHARD_CELLS + 1).astype(int)
    rows = sum(each.rows for each in new)
    if rows and start.position and plan.settings.case and not plan.settings.idle_gap:
        raise InputError(
            "Without --idle-gap no case ever ends, so this event log cannot be continued. "
            "Run all of it again with --idle-gap, into a new --output."
        )
    end = _advanced(
        start, position, [tick for each in new for tick in each.ticks], plan, now, until
    )
    scattered = bool((len(fragments) - len(windows)) * _FRAGMENT_CELLS > cells.sum())
    return InputStats(
        firsts,
        tuple(marks),
        tuple(mended),
        tuple(reexported),
        end,
        rows,
        sum(each.late for each in new),
        int(cells.sum()),
        frozenset(keys),
        dict(zip(windows[shards > 1].tolist(), shards[shards > 1].tolist(), strict=True)),
        scattered,
        frozenset(() if scattered else windows[np.bincount(places) > 1].tolist()),
    )


def _advanced(
    start: Start, position: int, new: list[WindowCount], plan: Plan, now: int, until: int | None
) -> Start:
    if plan.settings.window_rows:
        if position // plan.settings.window_rows > (start.first_open or 0) + limits.WINDOWS:
            raise InputError(
                f"Over {limits.WINDOWS:,} windows, which is the limit. Raise --window-rows."
            )
        return Start(position, start.clock, plan.windows.at(position))
    known = max([now, *(tick.latest for tick in (*start.clock.recent, *new))])
    if until is not None and until > known + 2 * max(plan.windows.length, DAY):
        raise InputError(
            "--until is well past both today and the newest row, and would make all later rows late."
        )
    clock = start.clock.advanced(new, now, until)
    if clock.time is None:
        return replace(start, position=position)
    first_open = plan.first_open(clock.time)
    return Start(
        position,
        clock,
        max(first_open, first_open if start.first_open is None else start.first_open),
    )


def _check_elements(batches: list[BatchStats], plan: Plan) -> None:
    """What is checked of each file. An element may lack a key, but not all of them."""
    if names := dict.fromkeys(name for each in batches for name in each.columns):
        for name in plan.columns:
            find_column(name, names, "the elements")
    rows, unusable = sum(each.rows for each in batches), sum(each.unusable for each in batches)
    if not _is_tolerated(unusable, rows, 0, plan.settings.max_rejected):
        fault = min(each.first_fault[1] for each in batches if each.first_fault)
        raise InputError(
            f"{unusable:,} of {counted(rows, 'element')} cannot be used, more than max_rejected "
            f"allows. For example: {fault}."
        )


def _is_tolerated(unusable: int, rows: int, earlier_rows: int, most: float) -> bool:
    return unusable <= most * rows or unusable <= min(ALWAYS_TOLERATED, earlier_rows + rows - 1)


def _check_rejects(mark: ReadPosition, batches: list[BatchStats], most: float) -> None:
    rows, unusable = sum(each.rows for each in batches), sum(each.unusable for each in batches)
    if _is_tolerated(unusable, rows, mark.rows, most):
        return
    index = mark.rows
    for stats in batches:
        if stats.first_fault:
            raise InputError(
                f"{mark.name}: {unusable:,} of {counted(rows, 'row')} cannot be used, more than "
                f"--max-rejected allows, so nothing was saved. The first is row "
                f"{index + stats.first_fault[0] + 1:,}: {stats.first_fault[1]}."
            )
        index += stats.rows


def _check_count(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"The input has over {limit:,} {what}, which is the limit. {remedy}")
