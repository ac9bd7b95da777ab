"""A table or a query in SQL. What differs between databases is in the subclasses."""

import hashlib
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from catdrift.errors import InputError
from catdrift.io.tables.protocol import Condition, Range, Table, as_sql
from catdrift.text import find_column, listed


class SqlTable(Table):
    """Names are quoted, and times are parameters. A subclass needs `_run` and `_tables`.

    Attributes:
        database: Its address, without a password.
        relation: What follows FROM.
    """

    # What names the tables, each as a row of the parts of its name.
    _tables: str

    def __init__(self, database: str, table: str | None, query: str | None) -> None:
        self.database = self.name = database
        self.version = uuid.uuid4().hex  # A database does not say when a table has changed.
        if query:
            self.relation = f"(\n{query.strip().rstrip(';')}\n) AS catdrift_rows"
            table = f"query-{hashlib.sha256(query.strip().encode()).hexdigest()[:8]}"
        else:
            table, parts = self._find(table)
            # In BigQuery, a table's own name would hide a column of that name.
            self.relation = ".".join(map(self.quoted, parts)) + " AS catdrift_rows"
        self.address = self.name = f"{database}#{table}"
        self._schema = self._read_schema()
        if len(set(self._schema.names)) < len(self._schema):
            raise InputError(f"{self.name}: two columns have the same name. Rename one with AS.")

    def schema(self) -> pa.Schema:
        return self._schema

    def scan(
        self, columns: Sequence[str], where: Condition = None, most: int | None = None
    ) -> Iterator[pa.RecordBatch]:
        condition, parameters = self._where(where)
        limit = f" LIMIT {most:d}" if most else ""
        select = f"SELECT {self._listed(columns)} FROM {self.relation}{condition}{limit}"
        return self._batches(select, parameters)

    def count(self, where: Range | None = None) -> tuple[int, Any, Any]:
        condition, parameters = self._where(where)
        column = self._finite(where.column) if where else "0"
        select = f"SELECT count(*) AS catdrift_a, min({column}) AS catdrift_b, max({column}) AS catdrift_c"
        ((rows, least, greatest),) = self._rows(
            f"{select} FROM {self.relation}{condition}", parameters
        )
        return rows, least, greatest

    def sample(self, columns: Sequence[str], stride: int) -> Iterator[pa.RecordBatch]:
        names = ", ".join(map(self.quoted, columns))
        numbered = f"SELECT {names}, row_number() OVER () AS catdrift_row FROM {self.relation}"
        chosen = f"mod(catdrift_row - 1, {stride:d}) = 0"
        return self._batches(
            f"SELECT {self._listed(columns)} FROM ({numbered}) AS catdrift_rows WHERE {chosen}"
        )

    def quoted(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    @contextmanager
    def _run(self, sql: str, parameters: Sequence[Any]) -> Iterator[pa.RecordBatchReader]:
        """A query's rows, from a read-only connection of its own."""
        raise NotImplementedError
        yield

    def _placeholder(self, number: int, column: pa.Field) -> str:
        return "?"

    def _value(self, column: pa.Field) -> str:
        """What is selected for a column, if its type needs another."""
        return self.quoted(column.name)

    def _finite(self, column: pa.Field) -> str:
        """The same, for finding its least and greatest."""
        return self._value(column)

    def _read_schema(self) -> pa.Schema:
        with self._explained(), self._run(f"SELECT * FROM {self.relation} LIMIT 0", ()) as reader:
            return reader.schema

    def _find(self, table: str | None) -> tuple[str, Sequence[str]]:
        """A table by any spelling of its name, with or without its schema."""
        whole = {".".join(parts): parts for parts in self._rows(self._tables)}
        names = {parts[-1]: name for name, parts in reversed(whole.items())}
        if table is None and len(whole) != 1:
            raise InputError(
                f"{self.database}: name a --table, or give a --query. It has {listed(sorted(names), 12)}."
            )
        if table is None or table in whole:
            name = table or next(iter(whole))
        else:
            known = {name: name for name in whole} if "." in table else names
            name = known[find_column(table, known, self.database, "table")]
        return name, whole[name]

    def _listed(self, columns: Sequence[str]) -> str:
        fields = map(self._schema.field, columns)
        return ", ".join(f"{self._value(each)} AS {self.quoted(each.name)}" for each in fields)

    def _where(self, where: Condition) -> tuple[str, list[Any]]:
        if where is None:
            return "", []
        parameters: list[Any] = []

        def placeholder(value: Any) -> str:
            parameters.append(value)
            return self._placeholder(len(parameters) - 1, where.column)

        return f" WHERE {as_sql(where, self.quoted(where.column.name), placeholder)}", parameters

    def _batches(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[pa.RecordBatch]:
        with self._explained(), self._run(sql, parameters) as reader:
            yield from filter(len, reader)

    def _rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        batches = self._batches(sql, parameters)
        return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]

    def _told(self, error: Exception) -> str:
        return " ".join(str(error).partition("Query was:")[0].split())
