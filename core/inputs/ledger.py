"""A batch run's input taken as a whole: row numbers, the clock, and whether it can be accepted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catdrift import limits
from catdrift.arrays import Hashes
from catdrift.errors import InputError
from catdrift.inputs.clock import Clock, Tick, ticks
from catdrift.inputs.listing import name_order
from catdrift.inputs.pieces import Cut, Mark
from catdrift.inputs.plan import Plan
from catdrift.inputs.preparing import LATE, Prepared
from catdrift.inputs.reexports import Sketch, is_reexport
from catdrift.inputs.times import DAY
from catdrift.text import counted

ALWAYS_TOLERATED = 10
# A file's name, a piece of it, and a batch of that piece. Within a file, places sort in its order.
Place = tuple[str, int, int]


@dataclass(frozen=True, eq=False)
class Receipt:
    """What one batch of input held. Kept rows, which an earlier run has counted, have no place."""

    place: Place | None
    rows: int
    cells: int
    unusable: int
    late: int
    first_fault: tuple[int, str] | None
    ticks: tuple[Tick, ...]
    keys: Hashes
    windows: Hashes
    sketches: list[Sketch]

    @classmethod
    def of(cls, place: Place | None, rows: int, prepared: Prepared, sketches: list[Sketch]) -> Self:
        usable = max(prepared.rows.values(), key=len)
        faults = prepared.rejected.filter(pc.field("reason") != LATE).sort_by("row_index")
        return cls(
            place,
            rows,
            sum(each.cells for each in prepared.rows.values()),
            len(faults),
            len(prepared.rejected) - len(faults),
            (
                faults["row_index"][0].as_py(),
                f"{faults['reason'][0]}: {str(faults['record'][0])[:80]}",
            )
            if len(faults)
            else None,
            ticks(usable["window"], usable["time"]) if place else (),
            pa.array(usable.key_hashes()).unique().to_numpy(),
            pa.array(usable.window_hashes()).unique().to_numpy(),
            sketches,
        )


@dataclass(frozen=True)
class Start:
    """Where the stream stood before this run."""

    position: int = 0
    clock: Clock = Clock()  # noqa: RUF009 (frozen)
    first_open: int | None = None


@dataclass(frozen=True)
class Ledger:
    """What the steps after reading need to know of the whole input.

    Attributes:
        firsts: For each place, its first row's index in its file, and position in the stream.
        mended: The source and index of kept rows that this run has read again, whole.
        reexported: Sources whose kept rows this run has read again, all of them.
        end: Where the stream stands after this run.
    """

    firsts: dict[Place, tuple[int, int]]
    marks: tuple[Mark, ...]
    mended: tuple[tuple[str, int], ...]
    reexported: tuple[str, ...]
    end: Start
    rows: int
    late: int
    cells: int

    def complete_before(self, plan: Plan, branch: str) -> int:
        return plan.complete_before(self.end.position, self.end.clock.time, branch)

    def final_before(self, plan: Plan, branch: str) -> int:
        return plan.final_before(self.end.first_open or 0, branch)


def draw_up(
    receipts: Sequence[Receipt],
    cuts: Iterable[Cut],
    plan: Plan,
    start: Start,
    now: int,
    until: int | None,
) -> Ledger:
    new = sorted((each for each in receipts if each.place), key=lambda each: each.place or ())
    by_file = defaultdict(list)
    for receipt in new:
        by_file[(receipt.place or [""])[0]].append(receipt)
    kept = [sketch for each in receipts if not each.place for sketch in each.sketches]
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
        for receipt in read:
            firsts[receipt.place or ("", 0, 0)] = (mark.rows, position)
            position += receipt.rows
            mark = replace(mark, rows=mark.rows + receipt.rows, end=position)
        marks.append(mark)

    _check_count([each.keys for each in receipts], limits.KEYS, "keys", "Choose a coarser --key.")
    _check_count(
        [each.windows for each in receipts], limits.WINDOWS, "windows", "Choose a longer --window."
    )
    rows = sum(each.rows for each in new)
    if rows and start.position and plan.settings.case and not plan.settings.idle_gap:
        raise InputError(
            "Without --idle-gap no case ever ends, so this event log cannot be continued. "
            "Run all of it again with --idle-gap, into a new --output."
        )
    end = _advanced(
        start, position, [tick for each in new for tick in each.ticks], plan, now, until
    )
    late, cells = sum(each.late for each in new), sum(each.cells for each in receipts)
    return Ledger(firsts, tuple(marks), tuple(mended), tuple(reexported), end, rows, late, cells)


def _advanced(
    start: Start, position: int, new: list[Tick], plan: Plan, now: int, until: int | None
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


def _check_rejects(mark: Mark, receipts: list[Receipt], most: float) -> None:
    rows, unusable = sum(each.rows for each in receipts), sum(each.unusable for each in receipts)
    if unusable <= most * rows or (unusable <= ALWAYS_TOLERATED and unusable < mark.rows + rows):
        return
    index = mark.rows
    for receipt in receipts:
        if receipt.first_fault:
            raise InputError(
                f"{mark.name}: {unusable:,} of {counted(rows, 'row')} cannot be used, more than "
                f"--max-rejected allows, so nothing was saved. The first is row "
                f"{index + receipt.first_fault[0] + 1:,}: {receipt.first_fault[1]}."
            )
        index += receipt.rows


def _check_count(hashes: list[Hashes], limit: int, what: str, remedy: str) -> None:
    if sum(map(len, hashes)) > limit and len(np.unique(np.concatenate(hashes))) > limit:
        raise InputError(f"The input has over {limit:,} {what}, which is the limit. {remedy}")
