"""State as Avro: a frozen dataclass becomes one record, under a format version and a checksum.

`state.avsc` is the format, and a test holds the classes to it. A field that an older file lacks
takes its class's default. Any other change needs a step in `migrations/`.
A class may have a method `for_saving`, to leave out what it can work out again.

Avro does not compress a file's header, and the schema there would be much of a small model's file.
So a file holds an `Envelope`, in which the record and its schema are compressed together.
"""

import dataclasses
import hashlib
import io
import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import fastavro
import numpy as np
import pyarrow as pa
from fastavro.repository import AbstractSchemaRepository
from fastavro.schema import load_schema, to_parsing_canonical_form

from catdrift.errors import StateError

FORMAT_VERSION = 3
T = TypeVar("T")

_PRIMITIVES = (bool, int, float, str, NoneType)
_ENVELOPE = fastavro.parse_schema(
    {
        "type": "record",
        "name": "Envelope",
        "fields": [{"name": "schema", "type": "string"}, {"name": "record", "type": "bytes"}],
    }
)


class _Records(AbstractSchemaRepository):
    """The records of `state.avsc` by name."""

    def __init__(self) -> None:
        records = json.loads(files(__package__).joinpath("state.avsc").read_bytes())
        self._records = {record["name"]: record for record in records}

    def load(self, name: str) -> Any:
        return self._records[name]


@cache
def _schema_of(name: str) -> str:
    return to_parsing_canonical_form(load_schema(name, repo=_Records()))


@cache
def _parsed(schema: str) -> Any:
    return fastavro.parse_schema(json.loads(schema))


def dumps(value: Any) -> bytes:
    name, record = _encode(value, None)
    schema, file = _schema_of(name), io.BytesIO()
    envelope = {"schema": schema, "record": _bytes_of(record, _parsed(schema))}
    checksum = _checksum(envelope, _ENVELOPE)
    metadata = {"catdrift.format": str(FORMAT_VERSION), "catdrift.sha256": checksum}
    fastavro.writer(
        file,
        _ENVELOPE,
        [envelope],
        "zstandard",
        metadata=metadata,
        sync_marker=bytes(range(16)),
        codec_compression_level=6,
    )
    return file.getvalue()


def loads(data: bytes, kind: type[T], where: str, upgrade: Callable[[Any, int], Any]) -> T:
    """`upgrade` takes the record and the version of an older file, and gives today's record."""
    try:
        reader = fastavro.reader(io.BytesIO(data), return_record_name=True)
        version = int(reader.metadata["catdrift.format"])
        if version > FORMAT_VERSION:
            raise StateError(
                f"{where} has format {version}, but this catdrift reads only up to "
                f"{FORMAT_VERSION}. Upgrade catdrift."
            )
        record = _checked_record(reader)
        return decode(record if version == FORMAT_VERSION else upgrade(record, version), kind)
    except StateError:
        raise
    except Exception as error:  # Damage can surface as nearly any error of the decoder's.
        raise StateError(
            f"{where} is damaged, or is not catdrift's ({error}). It was left as it is: restore "
            "it from a backup, or start again in a new folder. Unless it is the manifest, --rebuild "
            "replaces it."
        ) from error


def _checked_record(reader: Any) -> Any:
    """Formats 1 and 2 have no envelope."""
    (found,) = reader
    if _checksum(found, reader.writer_schema) != reader.metadata["catdrift.sha256"]:
        raise ValueError("its checksum is wrong")
    if reader.writer_schema["name"] != "Envelope":
        return found
    file, schema = io.BytesIO(found["record"]), _parsed(found["schema"])
    return fastavro.schemaless_reader(file, schema, return_record_name=True)


def _checksum(record: Any, schema: Any) -> str:
    return hashlib.sha256(_bytes_of(record, schema)).hexdigest()


def _bytes_of(record: Any, schema: Any) -> bytes:
    file = io.BytesIO()
    fastavro.schemaless_writer(file, schema, record)
    return file.getvalue()


@cache
def field_types(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


@cache
def _is_union(kind: Any) -> bool:
    return get_origin(kind) in (Union, UnionType)


def _encode(value: Any, kind: Any) -> Any:
    """Avro's data for a value. A record is paired with its name where a union leaves a choice."""
    if type(value) in _PRIMITIVES:
        return value
    if isinstance(value, np.ndarray):
        record = {"dtype": "text", "shape": list(value.shape), "data": b"", "texts": []}
        if value.dtype == object:
            return record | {"texts": value.tolist()}
        little = value.astype(value.dtype.newbyteorder("<"), copy=False)
        return record | {"dtype": little.dtype.str, "data": little.tobytes()}
    if dataclasses.is_dataclass(value):
        own: Any = type(value)
        value = own.for_saving(value) if hasattr(own, "for_saving") else value
        record = {key: _encode(getattr(value, key), hint) for key, hint in field_types(own).items()}
        return (own.__name__, record) if kind is None or _is_union(kind) else record
    if isinstance(value, tuple):
        return [_encode(item, get_args(kind)[0]) for item in value]
    if isinstance(value, dict):
        return {key: _encode(item, _mapped_type(kind)) for key, item in value.items()}
    if isinstance(value, pa.Array):
        return value.to_pylist()
    return value.item() if isinstance(value, np.generic) else value


def _mapped_type(kind: Any) -> Any:
    """The type of a dict's values, where the dict may be one option of a union."""
    options = get_args(kind) if _is_union(kind) else [kind]
    return next(get_args(each)[1] for each in options if get_origin(each) is dict)


def decode(data: Any, kind: Any) -> Any:
    """The value for Avro's data. Parts that a migration has decoded already are taken as they are."""
    return _decoder(kind)(data) if isinstance(data, dict | list | tuple) else data


@cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    """What decodes a record, a map or an array of this type. Looking into a type is slow, so it is
    done once."""
    options = get_args(kind)
    if _is_union(kind):
        named = {option.__name__: option for option in options}
        return lambda data: (
            decode(data[1], named[data[0]]) if isinstance(data, tuple) else _in_union(data, kind)
        )
    if get_origin(kind) is dict:
        return lambda data: {key: decode(item, options[1]) for key, item in data.items()}
    if get_origin(kind) is tuple:
        return lambda data: tuple(decode(item, options[0]) for item in data)
    if kind is pa.StringArray:
        return lambda data: pa.array(data, pa.string())
    if dataclasses.is_dataclass(kind):
        make: Any = kind
        hints = field_types(make).items()
        return lambda data: make(
            **{key: decode(data[key], hint) for key, hint in hints if key in data}
        )
    return _array


def _in_union(data: Any, kind: Any) -> Any:
    """A union's choice that is not a record."""
    if isinstance(data, dict):
        return {key: decode(item, _mapped_type(kind)) for key, item in data.items()}
    return data


def _array(data: dict[str, Any]) -> np.ndarray:
    if data["dtype"] == "text":
        return np.array(data["texts"], object)
    return np.frombuffer(data["data"], data["dtype"]).reshape(data["shape"]).copy()
