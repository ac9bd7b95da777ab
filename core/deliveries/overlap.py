"""Two deliveries that have rows in common: which of their rows stay."""

from dataclasses import dataclass

import numpy as np

from catdrift.arrays import Flags
from catdrift.deliveries.content import Content, surplus
from catdrift.deliveries.delivery import OpenRows


@dataclass(frozen=True)
class Overlap:
    """How many of the earlier delivery's rows the new one repeats, and how many it takes away."""

    repeated: int = 0
    corrected: int = 0
    removed: int = 0


def take_over(old: OpenRows, new: OpenRows, before: Content, now: Content) -> Overlap:
    """For rows that are known to be the same, place by place."""
    old.dropped.append(before.indices)
    new.matched.append(now.indices)
    corrected = int(np.count_nonzero(before.hashes != now.hashes))
    return Overlap(len(now) - corrected, corrected)


def settle(old: OpenRows, new: OpenRows, only_add: bool, is_version: bool) -> Overlap | str:
    """Drop one of each pair of equal rows, and those that are corrected. Text says why it cannot.

    `is_version` says that the new one is known to stand for all of the old one's rows in its times.
    """
    same_path = old.delivery.path == new.delivery.path
    start, end = max(old.first, new.first), min(old.last, new.last)
    wide = (old.first, old.last) if same_path else (start, end)
    before, now = old.between(*wide, old.dropped), new.between(start, end, new.matched)
    lacking, extra = surplus(before.hashes, now.hashes), surplus(now.hashes, before.hashes)
    # A row that repeats its id was rejected when it first came.
    twice = extra & (now.ids != 0) & np.isin(now.hashes, before.hashes)
    extra &= ~twice
    # Rows of a stream have no index to be found by.
    is_fixed = len(np.unique(before.indices)) < len(before)
    # In a table of counts, a row with another weight is the same row, corrected.
    recounted = lacking & (before.cells != 0) & np.isin(before.cells, now.cells[extra])
    gone: Flags | None = np.zeros(len(before), bool)
    if (
        not is_fixed
        and (gone := _taken_away(old, new, before, lacking & ~recounted, now[extra])) is not None
    ):
        gone |= recounted
    if is_version and not is_fixed:
        within = lacking & (before.times >= start) & (before.times <= end)
        gone = within if gone is None else gone | within
    if gone is None and not only_add:
        return "have most of their rows in common, but each has many that the other lacks"
    if gone is None:
        gone = np.zeros(len(before), bool)

    new.matched.append(now.indices[~extra])
    # Otherwise the new one takes the rows over, so that the next finds each window's in one place.
    adds_nothing = not extra.any() and old.first <= new.first and new.last <= old.last
    if is_fixed or (adds_nothing and not gone.any() and not same_path):
        new.dropped.append(now.indices[~extra])
    else:
        new.dropped.append(now.indices[twice])
        old.dropped.append(before.indices[~lacking | gone])
    corrected = min(int(gone.sum()), int(extra.sum()))
    return Overlap(int((~extra).sum()), corrected, int(gone.sum()) - corrected)


def _taken_away(
    old: OpenRows, new: OpenRows, before: Content, lacking: Flags, extra: Content
) -> Flags | None:
    """Which of the rows that the new delivery lacks it has corrected or removed; None if in doubt."""
    then, now, times = old.delivery, new.delivery, before.times
    same_path, same_end = then.path == now.path, then.last == now.last
    covered = (times > now.first) & (times < now.last)
    # An export may begin and end in the middle of an instant's rows, such as a date's.
    for edge, is_whole in (
        (times <= now.first, now.first <= then.first or (same_path and same_end)),
        (
            times >= now.last,
            same_end or same_path or (now.first <= then.first and now.last > then.last),
        ),
    ):
        few = is_few((lacking & edge).sum(), edge.sum())
        replaced = np.isin(times, extra.times) & (few | (np.count_nonzero(edge) == 1))
        covered |= edge & ((is_whole and few) | replaced)
    if same_path and now.first <= then.first:
        covered |= times > now.last
    lacking = lacking & covered
    if 2 * lacking.sum() > (len(before) if is_few(lacking.sum(), 0) else covered.sum()):
        return np.zeros(len(before), bool)  # It repeats some rows, and is no new version.
    if same_path or is_few(lacking.sum(), covered.sum()):
        return lacking
    if before.ids.any():
        return lacking & (before.ids != 0) & np.isin(before.ids, extra.ids)
    are_precise = 2 * len(np.unique(times)) > len(times)
    if are_precise and is_few(surplus(times[lacking], extra.times).sum(), covered.sum()):
        return lacking
    # A part of the earlier one, or the same stream dealt into other shards.
    is_part = not len(extra) or 4 * lacking.sum() > covered.sum()
    return np.zeros(len(before), bool) if is_part else None


def is_few(rows: int, among: int) -> bool:
    return bool(rows <= max(3, among / 20))
