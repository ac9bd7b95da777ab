"""Bulky values, compressed for their way through a pipeline. They are never saved state."""

import hashlib
import pickle
import uuid
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pyarrow as pa

from catdrift.errors import CatdriftError
from catdrift.io import files

T = TypeVar("T")

_CODEC = pa.Codec("zstd", 1)
# A smaller value costs less to carry than to fetch.
_LEAST_FILE_BYTES = 2**16


@dataclass(frozen=True)
class Packed(Generic[T]):
    """A compressed value of `size` bytes.

    Attributes:
        content: Its bytes or, if they are in the file at `path`, their digest, which is checked
            before they are unpickled.
    """

    content: bytes
    size: int
    path: str | None = None

    def __class_getitem__(cls, _: object) -> type:
        """Beam checks annotations as it builds a graph, and knows no generic class but Python's."""
        return cls

    def open(self) -> T:
        data = files.read(self.path) if self.path else self.content
        if self.path and hashlib.sha256(data).digest() != self.content:
            raise CatdriftError(f"{self.path} changed while it was being read. Run again.")
        return pickle.loads(_CODEC.decompress(data, self.size))


def pack(value: Any, folder: str | None = None) -> Packed[Any]:
    """With a `folder` that every worker can reach, a large value waits there."""
    plain = pickle.dumps(value, protocol=5)
    data = _CODEC.compress(plain, asbytes=True)
    if folder is None or len(data) < _LEAST_FILE_BYTES:
        return Packed(data, len(plain))
    path = files.join(folder, uuid.uuid4().hex)
    files.write(path, data, durable=False)
    return Packed(hashlib.sha256(data).digest(), len(plain), path)
