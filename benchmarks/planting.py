"""Eight ordinary incidents, each planted in a copy of one real window.

A window is a matrix of codes: a row for each row, and a column for each column. Each function gives
the changed window and the columns to blame, or None if this window cannot hold such an incident.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

# Every column's first two codes.
MISSING, NEW = 0, 1
FEWEST_ROWS = 30
Planted = tuple[np.ndarray, set[int]] | None


def overwrite(rows: np.ndarray, column: int, code: int, share: float, chance: Generator) -> Planted:
    count = max(int(share * len(rows)), FEWEST_ROWS)
    if 2 * count > len(rows):
        return None
    changed = rows.copy()
    changed[chance.permutation(len(rows))[:count], column] = code
    return changed, {column}


def segment_rows(rows: np.ndarray, column: int, chance: Generator) -> np.ndarray | None:
    """The rows of some value that has 5% to 30% of the window."""
    codes, counts = np.unique(rows[:, column], return_counts=True)
    fitting = codes[(counts >= max(FEWEST_ROWS, len(rows) / 20)) & (counts <= 0.3 * len(rows))]
    return rows[:, column] == chance.choice(fitting) if len(fitting) else None


def dependence(first: np.ndarray, second: np.ndarray) -> float:
    """The share of the rows that would have to move for two columns to be independent."""
    joint = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(joint, (first, second), 1 / len(first))
    return abs(joint - joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)).sum() / 2


def new(rows: np.ndarray, column: int, other: int, chance: Generator) -> Planted:
    """A new value takes 2% of the rows."""
    return overwrite(rows, column, NEW, 0.02, chance)


def missing(rows: np.ndarray, column: int, other: int, chance: Generator) -> Planted:
    """5% of a column that is rarely missing goes missing."""
    is_rare = np.mean(rows[:, column] == MISSING) <= 0.05
    return overwrite(rows, column, MISSING, 0.05, chance) if is_rare else None


def surge(rows: np.ndarray, column: int, other: int, chance: Generator) -> Planted:
    """A value of at most a fifth of the rows takes 15% more."""
    codes, counts = np.unique(rows[:, column], return_counts=True)
    minor = codes[counts <= len(rows) / 5]
    return overwrite(rows, column, chance.choice(minor), 0.15, chance) if len(minor) else None


def vanish(rows: np.ndarray, column: int, other: int, chance: Generator) -> Planted:
    """One value's rows never come."""
    lost = segment_rows(rows, column, chance)
    return None if lost is None else (rows[~lost], {column})


def segment(rows: np.ndarray, column: int, other: int, chance: Generator) -> Planted:
    """All of one value's rows get, in another column, a value that at most a fifth of them had."""
    if (inside := segment_rows(rows, column, chance)) is None:
        return None
    unusual = [
        code for code in np.unique(rows[:, other]) if np.mean(rows[inside, other] == code) <= 0.2
    ]
    if not unusual:
        return None
    changed = rows.copy()
    changed[inside, other] = chance.choice(unusual)
    return changed, {column, other}


def shuffle(rows: np.ndarray, column: int, other: int, chance: Generator) -> Planted:
    """A column is shuffled, which must cost it a tenth in its dependence on some other."""
    changed = rows.copy()
    chance.shuffle(changed[:, column])
    losses = (
        dependence(rows[:, column], partner) - dependence(changed[:, column], partner)
        for partner in np.delete(rows, column, axis=1).T
    )
    return (changed, {column}) if len(rows) >= 200 and max(losses) >= 0.1 else None


def link(rows: np.ndarray, column: int, other: int, chance: Generator) -> Planted:
    """One column's values are dealt out in the order of another's, gaining a tenth in dependence."""
    ranks = chance.permutation(rows[:, column].max() + 1)[rows[:, column]]
    changed = rows.copy()
    changed[np.argsort(ranks + chance.random(len(rows))), other] = np.sort(rows[:, other])
    gain = dependence(*changed[:, [column, other]].T) - dependence(*rows[:, [column, other]].T)
    return (changed, {column, other}) if len(rows) >= 200 and gain >= 0.1 else None


def volume(rows: np.ndarray, column: int, other: int, chance: Generator) -> Planted:
    """60% of the rows never come."""
    return (rows[chance.random(len(rows)) >= 0.6], set()) if len(rows) >= 100 else None


KINDS: list[Callable[[np.ndarray, int, int, Generator], Planted]] = [
    *(new, missing, surge, vanish, segment, shuffle, link, volume)
]
