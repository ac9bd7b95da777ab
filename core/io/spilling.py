"""Large values that wait in a file, so that the runner need not hold them in memory."""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from catdrift.errors import CatdriftError
from catdrift.io import files
from catdrift.packing import Packed, pack

# A smaller value costs less to carry than to fetch.
_LEAST_FILE_BYTES = 2**16


@dataclass(frozen=True)
class _Spilled(Packed[Any]):
    """`length` bytes of a file. `content` is their SHA-256, which is checked before unpickling."""

    path: str
    start: int
    length: int

    def open(self) -> Any:
        data = files.read(self.path, self.start, self.length)
        if hashlib.sha256(data).digest() != self.content:
            raise CatdriftError(f"{self.path} changed while it was being read. Run again.")
        return Packed(data, self.size).open()


def spill(value: Any, folder: str | None) -> Packed[Any]:
    """`pack`, into a file if the value is large and there is a `folder` that all workers reach."""
    return spill_together({0: value}, folder)[0]


def spill_together(values: Mapping[int, Any], folder: str | None) -> dict[int, Packed[Any]]:
    """`spill` for several numbered values, which share a file and are opened one by one."""
    packed = {number: pack(value) for number, value in values.items()}
    lengths = [len(each.content) for each in packed.values()]
    if folder is None or sum(lengths) < _LEAST_FILE_BYTES:
        return packed
    path = files.join(folder, uuid.uuid4().hex)
    files.write(path, b"".join(each.content for each in packed.values()), durable=False)
    return {
        number: _Spilled(
            hashlib.sha256(each.content).digest(), each.size, path, start, len(each.content)
        )
        for (number, each), start in zip(
            packed.items(), accumulate(lengths, initial=0), strict=False
        )
    }
