"""One input file, of any format, as blocks that can be parsed apart from one another."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

from catdrift import limits
from catdrift.errors import InputError
from catdrift.features.columns import flat_table, table_of_records
from catdrift.io import delimited, files
from catdrift.io.layouts import Layout, find_layout
from catdrift.io.listing import format_of, partitions
from catdrift.io.parsed import Parsed, parse_json

BATCH_CELLS = 2_000_000
# A lone brace; or a single line that wraps a list of records, or pandas's columns.
_DOCUMENT = r'\ufeff?\s*\{(\s*\n|\s*"\w*"\s*:\s*(\[\s*\{|\{"0":)[^\n]*\s*$)'
_MOST_JSON_ARRAY = 256 * 2**20
_DAMAGE = (EOFError, OSError, ValueError, IndexError, StopIteration, zlib.error, pa.ArrowException)


@dataclass(frozen=True)
class Source:
    """A file that has been looked at.

    Attributes:
        path: Where workers find it.
        name: What the user called it.
        layout: For CSV.
        header: For Avro: the bytes that each block needs before it.
        is_packed: By gzip. Cloud Storage may hold a file so, whatever its name.
        is_array: For JSON: the file is one array, not a record a line.
    """

    path: str
    name: str
    format: str
    encoding: str
    layout: Layout | None = None
    header: bytes = b""
    is_array: bool = False
    is_packed: bool = False

    @classmethod
    def look_at(cls, name: str, encoding: str, wanted: Sequence[str], path: str = "") -> Self:
        source = cls(path or files.absolute(name), name, format_of(name) or "csv", encoding)
        with files.open_read(source.path) as file:
            source = replace(source, is_packed=file.read(2) == b"\x1f\x8b")
        if source.format == "parquet":
            return source
        with source.open() as stream:
            if source.format == "avro":
                fastavro.reader(stream)
                size = stream.tell()
                stream.seek(0)
                return replace(source, header=stream.read(size))
            head = source._head(stream)
        if source.format == "csv":
            return replace(source, layout=find_layout(head, wanted, name))
        if re.match(_DOCUMENT, head):
            raise InputError(
                f"{name} is one JSON document, or spreads its records over several lines. Save one "
                "record a line, as pandas does with orient='records', lines=True."
            )
        return replace(source, is_array=re.match(r"\ufeff?\s*\[\s*[{\]]", head) is not None)

    @property
    def start(self) -> int:
        """The byte of `open`'s stream at which the rows begin."""
        return self.layout.start if self.layout else len(self.header)

    @property
    def is_seekable(self) -> bool:
        """Whether `open` gives the file's own bytes, so that a worker can fetch any range."""
        recoded = self.format in ("csv", "jsonl") and self.encoding != "utf-8"
        return not (self.is_packed or recoded or self.is_array)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns a reader's errors into ones that name the file and the remedy."""
        try:
            yield
        except InputError as error:
            raise InputError(
                str(error) if self.name in str(error) else f"{self.name}: {error}"
            ) from None
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {self.encoding} text. Name its encoding with --encoding, "
                "such as cp1252 or utf-16."
            ) from error
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno:
                raise
            detail = str(error).partition("\n")[0] or "it ends too soon"
            raise InputError(f"{self.name} is cut off or damaged: {detail}") from error

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The file's content: unpacked and, if it is text, in UTF-8."""
        with self.explained(), files.open_read(self.path) as file:
            stream: Any = gzip.GzipFile(fileobj=file) if self.is_packed else file
            if self.format in ("csv", "jsonl") and self.encoding != "utf-8":
                stream = pa.transcoding_input_stream(
                    pa.PythonFile(stream, "r"), self.encoding, "utf-8"
                )
            yield self._as_lines(stream) if self.is_array else stream

    def blocks(self, stream: Any, size: int, begun: bytes = b"") -> Iterator[bytes]:
        """The rest of a text or Avro stream in blocks of whole rows, of about `size` bytes."""
        rest, size = begun, size // 8 if self.format == "avro" else size
        while chunk := stream.read(size):
            block = rest + chunk
            end = self.whole_rows(block)
            self._check_lines(block, end)
            rest = block[end:]
            if end:
                yield block[:end]
        if self.format == "avro" and rest:
            raise EOFError
        if rest:
            if self.whole_rows(rest + b"\n") <= len(rest):
                raise self._unclosed(rest)
            yield rest

    def whole_rows(self, block: bytes) -> int:
        if self.layout:
            return delimited.whole_rows(block, self.layout)
        ends = [self.header[-16:]] if self.format == "avro" else [b"\n", b"\r"]
        return max(block.rfind(end) + len(end) if end in block else 0 for end in ends)

    def parse(self, block: bytes) -> Iterator[Parsed]:
        with self.explained():
            if self.layout:
                yield self._partitioned(delimited.parse(block, self.layout))
            elif self.format == "jsonl":
                lines = (line.decode("utf-8-sig").strip() for line in block.splitlines())
                yield self._partitioned(parse_json(filter(None, lines)))
            else:
                records: Any = fastavro.reader(io.BytesIO(self.header + block))
                while batch := list(islice(records, 50_000)):
                    yield self._partitioned(Parsed.whole(table_of_records(batch)))

    def row_groups(self) -> int:
        with self.open() as stream:
            metadata = pq.ParquetFile(stream).metadata
        if metadata.num_columns > limits.COLUMNS:
            raise InputError(
                f"{self.name} has over {limits.COLUMNS:,} columns, which is the limit."
            )
        return int(metadata.num_row_groups)

    def parse_group(self, group: int) -> Iterator[Parsed]:
        with self.open() as stream:
            file = pq.ParquetFile(stream, pre_buffer=False)
            rows = BATCH_CELLS // max(file.metadata.num_columns, 8)
            for batch in file.iter_batches(rows, [group], use_threads=False):
                yield self._partitioned(Parsed.whole(flat_table(pa.table(batch))))

    def _partitioned(self, parsed: Parsed) -> Parsed:
        table = parsed.table
        for column, value in partitions(self.name).items():
            if column not in table.column_names:
                table = table.append_column(column, pa.repeat(value, table.num_rows))
        return replace(parsed, table=table)

    def _head(self, stream: Any) -> str:
        head = stream.read(2**18)
        while head.count(b"\n") + head.count(b"\r") < 8 and (more := stream.read(len(head) or 1)):
            head += more
            self._check_lines(head, 0 if len(head) > 8 * limits.LINE_BYTES else len(head))
        if b"\0" in head[:2]:  # UTF-16 without a byte order mark is valid UTF-8, full of NULs.
            raise UnicodeError
        if stream.read(1):
            head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
        return str(head.decode())

    def _check_lines(self, block: bytes, end: int) -> None:
        if self.format == "avro" or len(block) <= limits.LINE_BYTES:
            return
        if re.search(rb"(?:^|[\r\n])[^\r\n]{%d}" % (limits.LINE_BYTES + 1), block):
            raise InputError(
                f"{self.name} has a line of over {limits.LINE_BYTES // 2**20} MiB, which is the limit."
            )
        if len(block) - end > limits.LINE_BYTES:
            raise self._unclosed(block[end:])

    def _unclosed(self, rest: bytes) -> InputError:
        rest = rest[self.whole_rows(rest) :]
        line = rest[:80].splitlines()[0].decode(errors="replace")
        return InputError(f"{self.name}: a quote is never closed in the row that begins {line!r}.")

    def _as_lines(self, stream: Any) -> io.BytesIO:
        data = stream.read(_MOST_JSON_ARRAY + 1)
        if len(data) > _MOST_JSON_ARRAY:
            raise InputError(
                f"{self.name} is one JSON array of over 256 MiB. Save it as JSON Lines."
            )
        try:
            records = json.loads(data.decode("utf-8-sig"))
        except RecursionError:
            raise InputError(f"{self.name} is nested over {limits.NESTING} levels deep.") from None
        return io.BytesIO("".join(json.dumps(record) + "\n" for record in records).encode())
