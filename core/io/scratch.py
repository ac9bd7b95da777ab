"""Bulky values kept out of Beam's shuffle: they go to a scratch file, and a ticket goes instead.

The local runner holds all that is shuffled in memory, and Dataflow limits an element's size.
"""

import hashlib
import pickle
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

from catdrift.errors import CatdriftError
from catdrift.io import files

T = TypeVar("T")

_MOST_INLINE = 2**11
_FILE_BYTES = 2**23


@dataclass(frozen=True)
class Span:
    """A range of a file's bytes, with a digest that is checked before they are unpickled."""

    path: str
    start: int
    size: int
    digest: bytes

    def read(self) -> bytes:
        data = files.read(self.path, self.start, self.size)
        if hashlib.sha256(data).digest() != self.digest:
            raise CatdriftError(f"{self.path} changed while it was being read. Run again.")
        return data


@dataclass(frozen=True)
class Packed:
    """A packed value, or where to fetch it. Parcels last one run; they are never saved state."""

    content: bytes | Span
    size: int

    def open(self) -> Any:
        data = self.content.read() if isinstance(self.content, Span) else self.content
        return pickle.loads(pa.decompress(data, self.size, "lz4_raw"))


@dataclass(frozen=True)
class ScratchFiles:
    """A scratch folder that every worker can reach. With none, parcels carry their content."""

    folder: str | None = None

    def put(self, value: Any) -> Packed:
        return next(self.put_all([(None, value)]))[1]

    def put_all(self, values: Iterable[tuple[T, Any]]) -> Iterator[tuple[T, Packed]]:
        """Each value's parcel beside its tag, in no fixed order. Many values share a file."""
        waiting: list[tuple[T, bytes, int]] = []
        held = 0
        for tag, value in values:
            plain = pickle.dumps(value, protocol=5)
            packed = pa.compress(plain, "lz4_raw", asbytes=True)
            if self.folder is None or len(packed) <= _MOST_INLINE:
                yield tag, Packed(packed, len(plain))
                continue
            waiting.append((tag, packed, len(plain)))
            held += len(packed)
            if held >= _FILE_BYTES:
                yield from self._write(waiting)
                waiting, held = [], 0
        if waiting:
            yield from self._write(waiting)

    def _write(self, waiting: list[tuple[T, bytes, int]]) -> Iterator[tuple[T, Packed]]:
        path, start = files.join(self.folder or "", uuid.uuid4().hex), 0
        files.write(path, b"".join(packed for _, packed, _ in waiting), durable=False)
        for tag, packed, size in waiting:
            yield tag, Packed(Span(path, start, len(packed), hashlib.sha256(packed).digest()), size)
            start += len(packed)
