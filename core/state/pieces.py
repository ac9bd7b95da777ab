"""What is new in a file since the last run, cut into pieces for workers to read."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import google_crc32c

from catdrift.errors import CatdriftError
from catdrift.io import files
from catdrift.io.files import Entry
from catdrift.io.packed import Packed, pack
from catdrift.io.parsed import Parsed
from catdrift.io.sources import Source

PIECE_BYTES = 8 * 2**20


@dataclass(frozen=True)
class ReadPosition:
    """How much of a file has been read.

    Attributes:
        size: With `stamp`, tells that a file is untouched without reading it.
        length: The bytes read, after unpacking.
        digest: Their SHA-256. If the same bytes now give another, this is a new file.
        tail: The length of a last line that had no line end, and so may have been half written.
        rows: The rows read, usable or not.
        end: The position in the whole stream after the last of them.
    """

    path: str
    name: str
    size: int
    stamp: int
    length: int = 0
    digest: str = ""
    tail: int = 0
    rows: int = 0
    end: int = 0

    def matches(self, entry: Entry) -> bool:
        return (self.size, self.stamp) == (entry.size, entry.stamp)


def _changed(source: Source) -> CatdriftError:
    return CatdriftError(f"{source.name} changed while it was being read. Run again.")


@dataclass(frozen=True)
class ByteRange:
    """Part of a file, which may grow meanwhile but must still have these bytes."""

    start: int
    size: int
    checksum: int

    def parse(self, source: Source) -> Iterator[Parsed]:
        block = files.read(source.path, self.start, self.size)
        if google_crc32c.value(block) != self.checksum:
            raise _changed(source)
        return source.parse(block)


@dataclass(frozen=True)
class RowGroup:
    """Part of a Parquet file, which must still have the `stamp` that it was listed with."""

    number: int
    stamp: int

    def parse(self, source: Source) -> Iterator[Parsed]:
        yield from source.parse_group(self.number)
        if files.stat(source.path).stamp != self.stamp:
            raise _changed(source)


@dataclass(frozen=True)
class Piece:
    """Some whole rows of a file: a range of it, unpacked bytes, or a Parquet row group."""

    source: Source
    number: int
    content: ByteRange | Packed[bytes] | RowGroup

    def parse(self) -> Iterator[Parsed]:
        if isinstance(self.content, Packed):
            return self.source.parse(self.content.open())
        return self.content.parse(self.source)


@dataclass(frozen=True)
class Cut:
    """A file that has been cut.

    Attributes:
        mark: Its new mark, whose `rows` still counts only those that earlier runs read.
        mended: Whether the last run's last row was half written, and is now read again in full.
        rewritten: Whether it is a new file under a name that has been read before.
    """

    mark: ReadPosition
    mended: bool = False
    rewritten: bool = False


def cut(
    source: Source, entry: Entry, old: ReadPosition | None, folder: str | None
) -> Iterator[Piece | Cut]:
    """The pieces that `old` does not cover, and then the file's `Cut`.

    A file that cannot be entered in the middle is unpacked into `folder`.
    """
    mark = ReadPosition(source.path, source.name, entry.size, entry.stamp)
    unchanged = replace(
        old or mark, path=mark.path, name=mark.name, size=mark.size, stamp=mark.stamp
    )
    if source.format == "parquet":
        with source.explained(), files.open_read(source.path) as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if old and old.digest == digest:
            yield Cut(unchanged)
            return
        yield from (
            Piece(source, group, RowGroup(group, entry.stamp))
            for group in range(source.row_groups())
        )
        yield Cut(replace(mark, length=entry.size, digest=digest), rewritten=old is not None)
        return

    if old and old.rows:
        with source.open() as stream:
            whole, tail = (
                _skip(stream, old.length - old.tail),
                stream.read(old.tail) if old.tail else b"",
            )
            seen = whole.copy()
            seen.update(tail)
            if seen.hexdigest() == old.digest:
                following = stream.read(1)
                if not following:
                    yield Cut(unchanged)
                elif tail and following not in b"\r\n":
                    mark = replace(
                        mark, length=old.length - old.tail, rows=old.rows - 1, end=old.end
                    )
                    yield from _rest(
                        source, stream, Cut(mark, True), whole, tail + following, folder
                    )
                else:
                    mark = replace(mark, length=old.length, rows=old.rows, end=old.end)
                    yield from _rest(source, stream, Cut(mark), seen, following, folder)
                return
    with source.open() as stream:
        start = Cut(replace(mark, length=source.start), rewritten=old is not None)
        yield from _rest(source, stream, start, _skip(stream, source.start), b"", folder)


def _skip(stream: Any, length: int) -> "hashlib._Hash":
    digest = hashlib.sha256()
    while length > 0 and (chunk := stream.read(min(length, PIECE_BYTES))):
        digest.update(chunk)
        length -= len(chunk)
    return digest


def _rest(
    source: Source,
    stream: Any,
    start: Cut,
    digest: "hashlib._Hash",
    begun: bytes,
    folder: str | None,
) -> Iterator[Piece | Cut]:
    length, tail = start.mark.length, 0
    for number, block in enumerate(source.blocks(stream, PIECE_BYTES, begun)):
        if source.is_seekable:
            yield Piece(
                source,
                number,
                ByteRange(length, len(block), google_crc32c.value(block)),
            )
        else:
            yield Piece(source, number, pack(block, folder))
        digest.update(block)
        length += len(block)
        unended = source.format != "avro" and block[-1:] not in b"\r\n"
        tail = len(block) if unended and any(map(len, source.parse(block))) else 0
    yield replace(
        start, mark=replace(start.mark, length=length, digest=digest.hexdigest(), tail=tail)
    )
