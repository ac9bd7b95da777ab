"""Telling a file that was exported again, old rows and all, from one that has only new rows.

Both look like a new file under an old name. The first must replace the rows that are kept from its
earlier version, or they would be counted twice; the second must add to them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catdrift.features.columns import single
from catdrift.features.rows import Rows
from catdrift.hashing import combine

MOST_HASHES = 2_000


@dataclass(frozen=True)
class Sketch:
    """Some rows of one source: the count of every row whose hash is at most `cutoff`."""

    source: str
    counts: Counter[int]
    cutoff: int
    span: tuple[int, int]


def sketch(rows: Rows, until: int) -> list[Sketch]:
    """A sketch of each source's rows up to a time."""
    rows, sketches = rows.where(rows["time"] <= until), []
    for _, own in rows.split(single(rows.facts["source"]).indices.to_numpy()):
        times = own["time"]
        hashes = combine(combine(own.key_hashes(), times.astype(np.uint64)), own.tokens.hashes())
        found, counts = (
            each[:MOST_HASHES].tolist() for each in np.unique(hashes, return_counts=True)
        )
        cutoff = found[-1] if len(found) == MOST_HASHES else 2**64
        span = int(times.min()), int(times.max())
        sketches.append(
            Sketch(
                own.facts["source"][0].as_py(),
                Counter(dict(zip(found, counts, strict=True))),
                cutoff,
                span,
            )
        )
    return sketches


def is_reexport(kept: Sequence[Sketch], new: Sequence[Sketch]) -> bool:
    """Whether the new rows include every kept one.

    Rows that all have one time, such as a date, could be matched by chance, so they prove nothing.
    """
    if len({time for each in kept for time in each.span}) < 2 or not new:
        return False
    cutoff = min(each.cutoff for each in (*kept, *new))
    before, now = (sum((each.counts for each in side), Counter()) for side in (kept, new))
    compared = [found for found in before if found <= cutoff]
    return bool(compared) and all(now[found] >= before[found] for found in compared)
