"""Settle, from a sample, which columns are clustered and how each is read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catdrift.arrays import Floats, totals
from catdrift.errors import InputError
from catdrift.features.fields import MAGNITUDES, Field
from catdrift.features.numbers import EITHER_MARK, UNITS, parse_numbers
from catdrift.settings import Settings
from catdrift.text import find_column, fold, fold_name, tidy

FEW_NUMBERS = 20
# Columns and bins that were chosen from fewer rows are chosen again when there are more.
ENOUGH_ROWS = 200
QUANTILES = (0.2, 0.4, 0.6, 0.8)

_CALENDAR = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([T ]|$)"
_COUNTED_TIME = r"^([1-3]\d{9}(\d{3}){0,3}(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?)$"
_NAMED_MONTH = r"(?i)^(\w+,? )?(\d\d?[ /-][a-z]{3,9}[ /-]\d{2,4}|[a-z]{3,9}\.? \d\d?,? \d{4})"


@dataclass(frozen=True, eq=False)
class Values:
    """The distinct values of one column in a sample, with how often each occurs."""

    name: str
    words: pa.Array
    counts: Floats
    missing: int

    @classmethod
    def of(cls, name: str, column: pa.Array | pa.ChunkedArray) -> Self:
        found = pc.value_counts(column)
        words = fold(tidy(found.field("values"))).dictionary_encode()
        counts = np.bincount(words.indices.to_numpy(), found.field("counts").to_numpy())
        filled = pc.not_equal(words.dictionary, "").to_numpy(zero_copy_only=False)
        return cls(
            name, words.dictionary.filter(filled), counts[filled], int(counts[~filled].sum())
        )

    def share_matching(self, pattern: str) -> float:
        matching = pc.match_substring_regex(self.words, pattern).to_numpy(zero_copy_only=False)
        return float(self.counts[matching].sum() / max(self.counts.sum(), 1))

    @cached_property
    def decimal(self) -> str:
        """The comma, if some number shows it to be the decimal mark and none shows the point."""
        bare = pc.replace_substring_regex(self.words, UNITS, "")
        clear = bare.filter(pc.invert(pc.match_substring_regex(bare, EITHER_MARK)))
        commas, points = (
            pc.any(pc.match_substring_regex(clear, pattern)).as_py()
            for pattern in (
                r"^-?[\d. ]*\d,\d+$|^-?\d{1,3}(\.\d{3}){2,}$",
                r"^-?[\d, ]*\.\d+$|^-?\d{1,3}(,\d{3}){2,}$",
            )
        )
        return "," if commas and not points else "."

    @cached_property
    def numbers(self) -> Floats:
        return parse_numbers(self.words, self.decimal)

    @cached_property
    def is_numeric(self) -> bool:
        """Numbers, perhaps with a few words such as `n/a` among them. `007` is a code, as is
        a number too long for a float."""
        read = ~np.isnan(self.numbers)
        mostly = (
            self.counts[read].sum() >= 0.9 * self.counts.sum() or (~read).sum() <= read.sum() / 10
        )
        # One padded number among many different ones is a slip, not a sign of codes.
        slips = 0.02 if len(self.counts) > FEW_NUMBERS else 0
        coded = self.share_matching(r"^(0\d+|\d{16,})$") > slips or "version" in fold_name(
            self.name
        )
        return bool(read.any() and mostly and not coded)

    @property
    def is_time(self) -> bool:
        if self.share_matching(f"(?i){_CALENDAR}|{_NAMED_MONTH}") > 0.9:
            return True
        named = re.search(r"time|date|(^|_)(ts|at|epoch)$", fold_name(self.name))
        return bool(named and self.share_matching(_COUNTED_TIME) > 0.9) or (
            "date" in fold_name(self.name) and self.share_matching(r"^4\d{4}(\.\d+)?$") > 0.9
        )

    @property
    def is_named_id(self) -> bool:
        return bool(re.search(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$", self.name))

    @property
    def is_id_like(self) -> bool:
        """Whether values so seldom repeat that they cannot tell groups apart."""
        total, distinct = self.counts.sum(), len(self.counts)
        if self.is_numeric and not self.is_named_id:
            whole = np.sort(self.numbers[self.numbers % 1 == 0])
            return distinct == total == len(whole) > FEW_NUMBERS and np.median(np.diff(whole)) == 1
        commonest = np.sort(self.counts)[-100:].sum()
        return bool(commonest < total / 4 or (total >= 10 and distinct > 0.9 * total))


@dataclass(frozen=True)
class Choice:
    """The clustered columns, in an order that the file's does not affect, and those left out."""

    fields: tuple[Field, ...]
    left_out: tuple[tuple[str, str], ...]


def choose_fields(
    sample: pa.Table, settings: Settings, where: str, taken: Sequence[str] = ()
) -> Choice:
    """The fields for a sample of text. By default, all that are not `taken` and tell rows apart."""

    def found(names: Sequence[str]) -> list[str]:
        return [find_column(name, sample.column_names, where) for name in names]

    edges = {found([each.column])[0]: each.edges for each in settings.bin}
    named, as_typed, decimal = found(settings.columns), found(settings.exact), settings.decimal
    ignored = [*found(settings.ignore), *([] if named else taken)]
    fields, left_out = [], []
    for name in sorted(set(named or sample.column_names) - set(ignored), key=_by_folded_name):
        values = Values.of(name, sample[name])
        asked_for = name in (*named, *as_typed, *edges)
        if not asked_for and (
            values.is_time or values.is_id_like or _counts_up(values, sample[name])
        ):
            left_out.append((name, "a time" if values.is_time else "id-like"))
        elif name in as_typed:
            fields.append(Field(name, "exact"))
        elif name in edges:
            if len(values.counts) and np.isnan(values.numbers).all():
                raise InputError(f"{where}: --bin needs numbers, but {name!r} has none.")
            fields.append(Field(name, "bins", tuple(edges[name]), decimal or values.decimal))
        else:
            fields.append(_field(values, decimal))
    if not fields:
        raise InputError(f"{where}: no column is left to cluster. Name some with --columns.")
    return Choice(tuple(fields), tuple(left_out))


def _counts_up(values: Values, column: pa.ChunkedArray) -> bool:
    """Whether a column is a serial number, such as an invoice's, that would drift for ever."""
    if not values.is_numeric or len(values.counts) <= max(FEW_NUMBERS, len(column) / 20):
        return False
    numbers = parse_numbers(column.combine_chunks())
    return bool((numbers % 1 == 0).all() and (np.diff(numbers) >= 0).all())


def _by_folded_name(name: str) -> tuple[str, str]:
    return fold_name(name), name


def _field(values: Values, decimal: str | None) -> Field:
    if not values.is_numeric or values.is_named_id:
        return Field(values.name)
    decimal = decimal or values.decimal
    numbers = parse_numbers(values.words, decimal)
    read = ~np.isnan(numbers)
    numbers, places = np.unique(numbers[read], return_inverse=True)
    counts = totals(places, values.counts[read])
    # A few fractions that never repeat are the first of many.
    measured = len(numbers) == counts.sum() > 2 and (numbers % 1).any()
    if len(numbers) <= FEW_NUMBERS and not measured:
        return Field(values.name, "number", decimal=decimal)
    # Powers of ten suit sizes and durations, however far they later grow, but would put every
    # age or year in one bin. They are used where they keep most of what quantiles would.
    edges = _quantile_edges(numbers, counts)
    if _entropy(MAGNITUDES, numbers, counts) >= 0.75 * _entropy(edges, numbers, counts):
        return Field(values.name, "magnitude", decimal=decimal)
    return Field(values.name, "bins", edges, decimal)


def _quantile_edges(numbers: Floats, counts: Floats) -> tuple[float, ...]:
    """Edges that cut the rows into fifths, rounded to two digits of their spread."""
    reached = np.cumsum(counts) / counts.sum()
    cuts = np.unique(numbers[np.maximum(np.searchsorted(reached, QUANTILES), 1)])
    spread = cuts[-1] - cuts[0] or numbers[-1] - numbers[0]
    digits = 1 - int(np.floor(np.log10(spread)))
    return tuple(sorted({round(float(cut), digits) for cut in cuts}))


def _entropy(edges: Sequence[float], numbers: Floats, counts: Floats) -> float:
    shares = np.bincount(np.searchsorted(edges, numbers, side="right"), counts) / counts.sum()
    shares = shares[shares > 0]
    return float(-(shares * np.log(shares)).sum())
