"""What catdrift needs of a table: its columns, and its rows within a range of time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from catdrift.errors import CatdriftError
from catdrift.rows.columns import as_batch, flat_table

# For SQL's LIKE: text that begins with a date such as 2024-05-31, and so sorts by time.
ISO_DATE = "____-__-__%"


@dataclass(frozen=True)
class Range:
    """The rows whose `column` is at least `start` and under `end`, where those are given.

    In a column of text, only values that are like `ISO_DATE` are in any range.
    """

    column: pa.Field
    start: Any = None
    end: Any = None


@dataclass(frozen=True)
class Undated:
    """The rows that are in no `Range` of this column."""

    column: pa.Field


Condition = Range | Undated | None


class Table(Protocol):
    """It is pickled, so it holds no connection and no password.

    Attributes:
        name: For people.
        address: The same from run to run.
        version: Changes whenever its rows may have.
        range_rows: About how many rows are worth a request of their own.
    """

    name: str
    address: str
    version: str
    range_rows: int = 2_000_000

    def schema(self) -> pa.Schema: ...

    def scan(
        self, columns: Sequence[str], where: Condition = None, most: int | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The rows, as a stream of batches of any size."""

    def count(self, where: Range | None = None) -> tuple[int, Any, Any]:
        """The number of rows and, within a range, the least and the greatest of its column."""

    def sample(self, columns: Sequence[str], stride: int) -> Iterator[pa.RecordBatch]:
        """One row of every `stride`."""
        passed = 0
        for batch in self.scan(columns):
            rows = pa.arange(min(-passed % stride, len(batch)), len(batch), stride)
            yield as_batch(flat_table(pa.table(batch)).take(rows))
            passed += len(batch)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except CatdriftError:
            raise
        except Exception as error:  # Each library has its own, and Arrow passes them on as others.
            raise CatdriftError(f"{self.name} could not be read: {self._told(error)}") from None

    def _told(self, error: Exception) -> str:
        """What a library's error says, on one line."""


def is_text(column: pa.Field) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def as_sql(where: Range | Undated, column: str, written: Callable[[Any], str]) -> str:
    """`column` is quoted. `written` gives what stands for a value: a placeholder, or a literal."""
    if isinstance(where, Undated):
        return f"{column} IS NULL" + f" OR {column} NOT LIKE '{ISO_DATE}'" * is_text(where.column)
    terms = [f"{column} IS NOT NULL", *[f"{column} LIKE '{ISO_DATE}'"] * is_text(where.column)]
    ends = (">=", where.start), ("<", where.end)
    terms += [f"{column} {sign} {written(value)}" for sign, value in ends if value is not None]
    return " AND ".join(terms)
