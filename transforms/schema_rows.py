"""The result tables' rows with Beam schemas, for SQL, YAML and Beam's own sinks."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
from apache_beam.utils.timestamp import Timestamp

from catdrift.tables import SCHEMAS, TIME

_TYPES: dict[pa.DataType, Any] = {
    pa.string(): str,
    pa.int64(): int,
    pa.float64(): float,
    pa.bool_(): bool,
    pa.list_(pa.int64()): Sequence[int],
    TIME: Timestamp,
}


def _row_type(table: str) -> Any:
    columns = [(column.name, _TYPES[column.type] | None) for column in SCHEMAS[table]]
    kind: Any = NamedTuple(f"{table.capitalize()}Row", columns)  # type: ignore[misc]
    kind.__module__ = __name__
    beam.coders.registry.register_coder(kind, beam.coders.RowCoder)
    return kind


ROW_TYPES = {table: _row_type(table) for table in SCHEMAS}
# Pickle finds a class by its name.
globals().update({kind.__name__: kind for kind in ROW_TYPES.values()})


def as_schema_rows(table: str) -> beam.PTransform:
    return beam.Map(_as_row, table).with_output_types(ROW_TYPES[table])


def _as_row(row: dict[str, Any], table: str) -> Any:
    values = (
        Timestamp.from_rfc3339(value.isoformat()) if isinstance(value, datetime) else value
        for value in row.values()
    )
    return ROW_TYPES[table](*values)
