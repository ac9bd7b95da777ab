"""Delta and Iceberg tables, each as it stood when the run began, with its deletes applied."""

import os
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catdrift.io import files
from catdrift.io.extras import require
from catdrift.io.tables.protocol import ISO_DATE, Condition, Range, Table, Undated, as_sql, is_text


class _Lake(Table):
    """A subclass needs `_schema` and `_read`."""

    _schema: pa.Schema

    def __init__(self, folder: str) -> None:
        self.name, self.address = folder, files.absolute(folder)

    def schema(self) -> pa.Schema:
        return self._schema

    def scan(
        self, columns: Sequence[str], where: Condition = None, most: int | None = None
    ) -> Iterator[pa.RecordBatch]:
        rows = 0
        with self._explained():
            for batch in filter(len, self._read(columns, where)):
                yield batch[: most and most - rows]
                if most and (rows := rows + len(batch)) >= most:
                    return

    def count(self, where: Range | None = None) -> tuple[int, Any, Any]:
        rows, ends = 0, []
        for batch in self.scan([where.column.name if where else self._schema.names[0]], where):
            rows += len(batch)
            if where:
                column = batch[0].cast(pa.string()) if is_text(where.column) else batch[0]
                ends += pc.min_max(column).as_py().values()
        return rows, min(ends, default=None), max(ends, default=None)

    def _read(self, columns: Sequence[str], where: Condition) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def _told(self, error: Exception) -> str:
        return " ".join(re.sub(r"\x1b\[[\d;]*m", "", str(error)).split())


class Delta(_Lake):
    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        with self._explained():
            table = self._open(None)
            self._number, self._schema = table.version(), pa.schema(table.schema().to_arrow())
            self.version = f"delta {table.metadata().id} {self._number}"

    def _open(self, version: int | None) -> Any:
        is_plain = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
        options = {"allow_http": "true"} if is_plain else None
        return require("deltalake", "delta", "A Delta table").DeltaTable(
            self.address, version, options
        )

    def _read(self, columns: Sequence[str], where: Condition) -> Iterator[pa.RecordBatch]:
        # One partition keeps the rows of each file in their order.
        config = {"datafusion.execution.target_partitions": "1"}
        found = self._open(self._number).scan(list(columns), where and _predicate(where), config)
        return iter(pa.RecordBatchReader.from_stream(found))


def _predicate(where: Range | Undated) -> str:
    """In DataFusion's SQL, which takes no parameters."""
    column = '"' + where.column.name.replace('"', '""') + '"'
    return as_sql(where, column, lambda v: str(v) if isinstance(v, int) else f"'{_spelled(v)}'")


def _spelled(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date | datetime) else value


class Iceberg(_Lake):
    """`metadata` is the file that describes the snapshot."""

    def __init__(self, folder: str, metadata: str) -> None:
        super().__init__(folder)
        self._metadata = files.absolute(metadata)
        with self._explained():
            table = self._open()
            self._schema = table.schema().as_arrow()
            self.uuid = table.metadata.table_uuid
            self.version = f"iceberg {self.uuid} {os.path.basename(metadata)}"

    def _open(self) -> Any:
        properties = {}
        if endpoint := os.environ.get(
            "AWS_ENDPOINT_URL"
        ):  # Otherwise the library asks AWS for the region.
            properties = {
                "s3.endpoint": endpoint,
                "s3.region": os.environ.get("AWS_DEFAULT_REGION", "us-east-1"),
            }
        library = require("pyiceberg.table", "iceberg", "An Iceberg table")
        return library.StaticTable.from_metadata(self._metadata, properties)

    def _read(self, columns: Sequence[str], where: Condition) -> Iterator[pa.RecordBatch]:
        """One file at a time, as the library would read them all ahead, and hold them."""
        from pyiceberg.io.pyarrow import ArrowScan

        table, own = self._open(), [where.column.name] if where else []
        scan = table.scan(_expression(where), (*columns, *own))
        reader = ArrowScan(table.metadata, table.io, scan.projection(), scan.row_filter)
        for task in reversed(list(scan.plan_files())):  # The newest are listed first.
            for batch in reader.to_record_batches([task]):
                if where and is_text(where.column):  # Iceberg has no LIKE.
                    is_dated = pc.match_like(batch[own[0]], ISO_DATE).fill_null(False)
                    batch = batch.filter(
                        is_dated if isinstance(where, Range) else pc.invert(is_dated)
                    )
                yield batch.select(columns)


def _expression(where: Condition) -> Any:
    expressions = require("pyiceberg.expressions", "iceberg", "An Iceberg table")
    if where is None or (isinstance(where, Undated) and is_text(where.column)):
        return expressions.AlwaysTrue()
    name = where.column.name
    if isinstance(where, Undated):
        is_float = pa.types.is_floating(where.column.type)
        return reduce(
            expressions.Or, [expressions.IsNaN(name)] if is_float else [], expressions.IsNull(name)
        )
    ends = ((expressions.GreaterThanOrEqual, where.start), (expressions.LessThan, where.end))
    terms = [test(name, _spelled(value)) for test, value in ends if value is not None]
    return reduce(expressions.And, terms, expressions.NotNull(name))
