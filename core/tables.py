"""The result tables' columns, as `tables.avsc` declares them."""

import json
from collections.abc import Container, Mapping, Sized
from importlib.resources import files
from typing import Any

import pyarrow as pa

TIME = pa.timestamp("us", "UTC")
AVRO_TYPES: dict[pa.DataType, Any] = {
    pa.string(): "string",
    pa.int64(): "long",
    pa.float64(): "double",
    pa.bool_(): "boolean",
    pa.list_(pa.int64()): {"type": "array", "items": "long"},
    TIME: {"type": "long", "logicalType": "timestamp-micros"},
}
DECLARED: dict[str, Any] = {
    table["name"]: table
    for table in json.loads(files(__package__).joinpath("tables.avsc").read_bytes())
}


def _arrow_type(column: dict[str, Any]) -> pa.DataType:
    return next(arrow for arrow, avro in AVRO_TYPES.items() if column["type"] == ["null", avro])


SCHEMAS = {
    name: pa.schema((column["name"], _arrow_type(column)) for column in table["fields"])
    for name, table in DECLARED.items()
}


def build(table: str, columns: Mapping[str, Any], coded: Container[str] = ()) -> pa.Table:
    """A result table from columns or single values. Columns that are not given are null.

    The `coded` ones stay the dictionary arrays that they are given as.
    """
    sized = {name for name, v in columns.items() if isinstance(v, Sized) and not isinstance(v, str)}
    count, arrays = len(columns[next(iter(sized))]), []
    for field in SCHEMAS[table]:
        value = columns.get(field.name)
        if field.name in coded:
            arrays.append(value)
        elif field.name not in sized:
            arrays.append(pa.repeat(pa.scalar(value, field.type), count))
        elif isinstance(value, pa.Array | pa.ChunkedArray):
            arrays.append(value.cast(field.type))
        else:
            arrays.append(pa.array(value, field.type))
    return pa.table(arrays, names=SCHEMAS[table].names)
