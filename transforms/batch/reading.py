"""Files, and the rows that earlier runs kept, as prepared chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from catdrift.io.files import Entry
from catdrift.io.first_plan import check_roles
from catdrift.io.prepared import Origin, Prepared, prepare
from catdrift.io.scratch import Packed
from catdrift.io.sources import Source
from catdrift.state import kept_rows
from catdrift.state.input_stats import BatchStats, Place
from catdrift.state.pieces import Cut, Piece, ReadPosition, cut
from catdrift.state.reexports import sketch
from catdrift.tables import SCHEMAS
from catdrift.transforms.composite import Composite
from catdrift.transforms.context import Context


@dataclass(frozen=True)
class Chunk:
    """A batch of input: its `Prepared` rows, and what `InputStats` needs to know of them."""

    parcel: Packed
    stats: BatchStats

    @classmethod
    def of(cls, place: Place | None, rows: int, prepared: Prepared, context: Context) -> "Chunk":
        compared, time = (
            prepared.rows.get(context.plan.settings.branches[0]),
            context.start.clock.time,
        )
        sketches = [] if compared is None or time is None else sketch(compared, time)
        return cls(
            context.scratch_files.put(prepared), BatchStats.of(place, rows, prepared, sketches)
        )


@dataclass(frozen=True)
class InputFile:
    """A file that is new or has changed, where workers find it, and how far it had been read."""

    entry: Entry
    path: str
    mark: ReadPosition | None


@dataclass(eq=False)
class ReadFiles(Composite):
    """Gives the chunks, and each file's `Cut`. A file is parsed once, by any number of workers."""

    files: Sequence[InputFile]
    kept_paths: Sequence[str]
    context: Context

    def expand(self, begin: beam.pvalue.PBegin) -> tuple[beam.PCollection, beam.PCollection]:
        found = (
            begin
            | "List" >> beam.Create([*self.files, *self.kept_paths])
            | "Cut" >> beam.FlatMap(_cut, self.context).with_outputs("cuts", main="pieces")
        )
        chunks = found.pieces | beam.Reshuffle() | "Parse" >> beam.FlatMap(_read, self.context)
        return chunks, found.cuts


def _cut(file: InputFile | str, context: Context) -> Iterator[Any]:
    if isinstance(file, str):
        yield file
        return
    plan = context.plan
    source = Source.look_at(file.entry.path, plan.settings.encoding, plan.columns, file.path)
    for found in cut(source, file.entry, file.mark, context.scratch_files):
        context.did("pieces", int(isinstance(found, Piece)))
        yield beam.pvalue.TaggedOutput("cuts", found) if isinstance(found, Cut) else found


def _read(piece: Piece | str, context: Context) -> Iterator[Chunk]:
    if isinstance(piece, str):
        branch, rows = kept_rows.load(piece, context.plan)
        yield Chunk.of(
            None, 0, Prepared({branch: rows}, SCHEMAS["rejected"].empty_table()), context
        )
        return
    source, plan = piece.source, context.plan
    for batch, parsed in enumerate(piece.parse()):
        check_roles(plan, parsed, source)
        prepared = prepare(parsed, Origin(source.name), plan, context.start.first_open)
        context.did("rows", len(parsed))
        yield Chunk.of((source.name, piece.number, batch), len(parsed), prepared, context)
    context.did("pieces_read", 1)
