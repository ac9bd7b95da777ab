"""A PCollection's elements, gathered into batches and prepared. No later step sees single rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from catdrift.arrays import Ints
from catdrift.errors import InputError
from catdrift.features.columns import flat_table, spell, table_of_records
from catdrift.hashing import hash_texts
from catdrift.io.parsed import BadRow, Parsed, parse_json
from catdrift.io.prepared import Origin, Prepared, prepare
from catdrift.text import find_column
from catdrift.transforms.context import Context

BATCH_ROWS = 10_000
BATCH_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Message:
    """A JSON message. `source` names it, and is the same if it is delivered again."""

    source: str
    data: bytes


@dataclass
class PrepareElements(beam.DoFn):
    """Dicts, `beam.Row`s, Arrow batches or messages in; each batch's size and `Prepared` out."""

    context: Context

    def start_bundle(self) -> None:
        self._waiting: list[tuple[Any, int]] = []
        self._bytes = 0

    def process(self, element: Any, timestamp: Any = beam.DoFn.TimestampParam) -> Iterator[Any]:
        if isinstance(element, pa.Table | pa.RecordBatch):
            table = flat_table(element)
            self.context.did("rows", len(table))
            for name in self.context.plan.columns:
                find_column(name, table.column_names, "the Arrow batch")
            for start in range(0, len(table), 10 * BATCH_ROWS):
                part = table.slice(start, 10 * BATCH_ROWS)
                parsed = Parsed(part, np.arange(len(part)))
                origin = Origin("", np.full(len(part), timestamp.micros))
                size, prepared = self._prepare(parsed, origin)
                yield size, prepared.shifted(start)
            return
        self._waiting.append((element, timestamp.micros))
        self._bytes += len(element.data) if isinstance(element, Message) else 0
        if len(self._waiting) >= BATCH_ROWS or self._bytes >= BATCH_BYTES:
            yield from self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        if self._waiting:
            yield from self._flush()

    def _flush(self) -> Iterator[WindowedValue]:
        elements, stamps = zip(*self._waiting, strict=True)
        self.start_bundle()
        self.context.did("rows", len(elements))
        if not isinstance(elements[0], Message):
            elements = tuple(map(_as_dict, elements))
        for size, prepared in self._prepare_all(elements, np.array(stamps)):
            # A row's place in a batch is an accident of bundling, and says nothing to the user.
            yield GlobalWindows.windowed_value(
                (size, prepared.unplaced()), Timestamp(micros=min(stamps))
            )

    def _prepare_all(self, elements: Sequence[Any], times: Ints) -> Iterator[tuple[int, Prepared]]:
        """A stream retries a failing bundle for ever, so an element that cannot be read is found,
        by halving its batch, and rejected."""
        messages = isinstance(elements[0], Message)
        sources = pa.array([each.source if messages else "" for each in elements])
        origin = Origin(sources, times, hash_texts(sources) if messages else None)
        try:
            parsed = (
                parse_json(m.data for m in elements)
                if messages
                else Parsed.whole(table_of_records(elements))
            )
            batch = self._prepare(parsed, origin)
        except (ValueError, RecursionError) as error:
            if half := len(elements) // 2:
                yield from self._prepare_all(elements[:half], times[:half])
                yield from self._prepare_all(elements[half:], times[half:])
                return
            bad = BadRow(
                0, spell(error), spell(elements[0].data if messages else repr(elements[0]))
            )
            batch = self._prepare(Parsed(table_of_records([]), np.zeros(0, int), (bad,)), origin)
        yield batch

    def _prepare(self, parsed: Parsed, origin: Origin) -> tuple[int, Prepared]:
        return len(parsed), prepare(
            parsed, origin, self.context.plan, self.context.start.first_open
        )


def _as_dict(element: Any) -> Mapping[str, Any]:
    if isinstance(element, Mapping):
        return element
    if hasattr(element, "_asdict"):
        return element._asdict()
    raise InputError(f"Expected dicts, beam.Rows or Arrow batches, not {type(element).__name__}.")
