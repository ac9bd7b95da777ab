"""Rows on their way through the pipeline: what to cluster, and where each came from."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from catdrift.arrays import Flags, Floats, Hashes, Ints, renumber, run_starts, runs
from catdrift.hashing import combine, hash_texts, scramble
from catdrift.rows.columns import single
from catdrift.rows.times import SECOND
from catdrift.rows.tokens import Tokens
from catdrift.rows.windows import Windows

CHECKSUMS = ("detail", "unused")


@dataclass(frozen=True, eq=False)
class Rows:
    """A batch of prepared rows, for one branch. They keep this form until they are labelled.

    Attributes:
        facts: `key`, `source`, `row_index`, `position` (in the whole stream), `time` and `window`.
            Where they apply, also `id`, `fingerprint` (equal for duplicates), `events`, `delivery`,
            `weight`, `nanoseconds` (beyond `time`), and `absent` (the clustered columns that the
            row's file lacks, as JSON). `unit` is a hash of the `--unit`, or 0.
            `metrics.py` names the facts with numbers.
            Rows of the first branch have the checksum `detail`, of binned numbers and of the other
            branch's tokens, and the facts of `whole_rows.py`.
        tokens: Each row's values or steps.
    """

    facts: pa.Table
    tokens: Tokens
    _arrays: dict[str, Ints] = field(default_factory=dict, repr=False)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        facts = pa.concat_tables([part.facts for part in parts], promote_options="default")
        return cls(
            facts.unify_dictionaries().combine_chunks(), Tokens.concat([p.tokens for p in parts])
        )

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        tokens = Tokens.from_arrow(table["tokens"].combine_chunks().cast(pa.list_(pa.string())))
        return cls(table.drop_columns("tokens").unify_dictionaries().combine_chunks(), tokens)

    def to_table(self) -> pa.Table:
        return self.facts.append_column("tokens", self.tokens.to_arrow())

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled with each column of numbers as steps from its least, which mostly fit a byte.
        One that counts up, or is the same throughout, is just its length."""
        columns = {name: _narrowed(self._column(name)) for name in self.facts.column_names}
        return _widened, (columns, self.tokens)

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, name: str) -> Ints:
        if name not in self._arrays:
            self._arrays[name] = self.facts[name].to_numpy()
        return self._arrays[name]

    def __contains__(self, name: str) -> bool:
        return name in self.facts.column_names

    def weights(self, rows: Ints) -> Floats | None:
        return self["weight"][rows].astype(float, copy=False) if "weight" in self else None

    @property
    def cells(self) -> int:
        """A measure of the memory that the rows take."""
        return self.tokens.size + 4 * len(self)

    def without(self, *names: str) -> Self:
        return type(self)(
            self.facts.drop_columns([name for name in names if name in self]), self.tokens
        )

    def with_only(self, *names: str) -> Self:
        return type(self)(self.facts.select([name for name in names if name in self]), self.tokens)

    def with_facts(self, **columns: Any) -> Self:
        facts = dict(zip(self.facts.column_names, self.facts.columns, strict=True))
        return type(self)(pa.table(facts | columns), self.tokens)

    def take(self, rows: Ints) -> Self:
        """A copy that holds nothing of the other rows, and so is fit to be sent."""
        taken = type(self)(self.facts.take(rows), self.tokens.take(rows).compact())
        return taken.with_facts(
            **{name: _compact(taken._column(name)) for name in ("key", "source")}
        )

    def where(self, chosen: Flags) -> Self:
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def split(self, groups: Ints) -> Iterator[tuple[int, Self]]:
        """The rows of each group, in their order."""
        if len(groups) and groups.min() == groups.max():
            yield int(groups[0]), self
            return
        order = np.argsort(groups, kind="stable")
        for start, stop in runs(groups[order]):
            yield int(groups[order[start]]), self.take(order[start:stop])

    def by_window(self) -> Iterator[tuple[str, int, Ints]]:
        """Each key and window, with the indices of its rows."""
        keys, windows, order = self._column("key"), self["window"], self._window_order()
        codes, names = keys.indices.to_numpy(), keys.dictionary.to_pylist()
        for start, stop in runs(codes[order], windows[order]):
            first = order[start]
            yield names[codes[first]], int(windows[first]), order[start:stop]

    def with_first_times(self) -> Self:
        """By key and window, each row with the time of the first in its window, which packs well."""
        rows = self.take(self._window_order())
        starts = run_starts(rows._column("key").indices.to_numpy(), rows["window"])
        firsts = np.minimum.reduceat(rows["time"], starts)
        return rows.with_facts(time=firsts.repeat(np.diff(starts, append=len(rows))))

    def _window_order(self) -> Ints:
        """Most input is in order already. NumPy sorts narrow numbers in linear time."""
        columns = self["window"], self._column("key").indices.to_numpy()
        if all((each[1:] >= each[:-1]).all() for each in columns):
            return np.arange(len(self))
        return np.lexsort([_from_least(each) for each in columns])

    def absent(self, rows: Ints) -> tuple[tuple[str, str], ...]:
        """Each column that a file of these rows lacks, with that file's name."""
        if "absent" not in self:
            return ()
        found = self.facts.select(["absent", "source"]).take(rows).drop_null()
        return tuple(
            (column, os.path.basename(each["source"]))
            for each in found.group_by(found.column_names, use_threads=False)
            .aggregate([])
            .to_pylist()
            for column in json.loads(each["absent"])
        )

    def value_hashes(self) -> Hashes:
        """Of each row's tokens, key, id and weight. Digests hold these, so they cannot change."""
        if "values" not in self._arrays:
            values = self.tokens.hashes() + self.key_hashes()
            if "id" in self:
                values += hash_texts(self._column("id")) * np.uint64(3)
            if "weight" in self:
                values += scramble(self["weight"].view(np.uint64))
            self._arrays["values"] = values
        return self._arrays["values"].view(np.uint64)

    def key_hashes(self, rows: Ints | slice = slice(None)) -> Hashes:
        keys = self._column("key")
        return hash_texts(keys.dictionary).take(keys.indices.to_numpy()[rows])

    def window_hashes(self, rows: Ints | slice = slice(None)) -> Hashes:
        return combine(self.key_hashes(rows), self["window"][rows].astype(np.uint64))

    def numbered(self, first_index: int, first_position: int, windows: Windows) -> Self:
        """Rows that are numbered within their split, numbered within their file and the stream."""
        positions = self["row_index"] + first_position
        rows = self.with_facts(row_index=self["row_index"] + first_index, position=positions)
        return (
            rows if windows.zone else rows.with_facts(time=positions, window=windows.of(positions))
        )

    def window_counts(self) -> Ints:
        """For each key and window: the key's hash, the window, its rows, and their latest time."""
        if not len(self):
            return np.zeros((0, 4), np.int64)
        order = self._window_order()
        starts = run_starts(self._column("key").indices.to_numpy()[order], self["window"][order])
        firsts, latest = order[starts], np.maximum.reduceat(self["time"][order], starts)
        keys, counts = self.key_hashes(firsts).view(np.int64), np.diff(starts, append=len(self))
        return np.column_stack([keys, self["window"][firsts], counts, latest])

    def keys(self) -> list[str]:
        return list(_compact(self._column("key")).dictionary.to_pylist()) if len(self) else []

    def case_hashes(self) -> Hashes:
        names = self._column("id").dictionary_encode()
        return combine(
            self.key_hashes(), hash_texts(names.dictionary).take(names.indices.to_numpy())
        )

    def _column(self, name: str) -> pa.Array:
        return single(self.facts[name])


def repeated(text: str, count: int) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text], safe=False)


def _compact(column: pa.DictionaryArray) -> pa.DictionaryArray:
    if len(column.dictionary) == 1:
        return column
    used, codes = renumber(column.indices.to_numpy(), len(column.dictionary))
    return pa.DictionaryArray.from_arrays(codes, column.dictionary.take(used), safe=False)


class _Narrowed(NamedTuple):
    """A column of whole numbers, or of codes for `words`, as `least + unit * steps`.
    Where `steps` is just a length n, they are 0 to n - 1. A constant column has a `unit` of 0."""

    least: int
    unit: int
    steps: Ints | int
    dtype: str
    words: pa.Array | None

    def widened(self) -> Ints | pa.Array:
        if not isinstance(self.steps, int):
            numbers = np.multiply(self.steps, self.unit, dtype=self.dtype, casting="unsafe")
            numbers += self.least
        elif self.unit:
            numbers = np.arange(self.least, self.least + self.steps, dtype=self.dtype)
        else:
            numbers = np.full(self.steps, self.least, self.dtype)
        if self.words is None:
            return numbers
        return pa.DictionaryArray.from_arrays(numbers, self.words, safe=False)


def _narrowed(column: pa.Array) -> _Narrowed | pa.Array:
    words = column.dictionary if pa.types.is_dictionary(column.type) else None
    if (
        column.null_count
        or not len(column)
        or (words is None and not pa.types.is_integer(column.type))
    ):
        return column
    numbers = (column if words is None else column.indices).to_numpy()
    least, span = int(numbers.min()), int(numbers.max()) - int(numbers.min())
    if not span or (span == len(numbers) - 1 and (numbers[1:] > numbers[:-1]).all()):
        return _Narrowed(least, min(span, 1), len(numbers), numbers.dtype.str, words)
    if span >= 2**62:  # Hashes.
        return column
    steps, unit = numbers - least, 1
    if not span % SECOND and ((seconds := steps // SECOND) * SECOND == steps).all():
        steps, unit = seconds, SECOND
    return _Narrowed(
        least, unit, steps.astype(np.min_scalar_type(span // unit)), numbers.dtype.str, words
    )


def _from_least(numbers: Ints) -> Ints:
    least = int(numbers.min())
    return (numbers - least).astype(np.min_scalar_type(int(numbers.max()) - least))


def _widened(columns: dict[str, _Narrowed | pa.Array], tokens: Tokens) -> Rows:
    facts = {
        n: each.widened() if isinstance(each, _Narrowed) else each for n, each in columns.items()
    }
    return Rows(pa.table(facts), tokens)
