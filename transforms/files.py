"""Files into prepared rows. Each is parsed once, by any number of workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from catdrift.io.first_plan import check_roles
from catdrift.io.packed import Packed
from catdrift.io.prepared import Origin, prepare
from catdrift.io.sources import Source
from catdrift.state.pieces import Cut, Piece, cut
from catdrift.state.saved import Saved
from catdrift.state.unread import InputFile, unread
from catdrift.transforms.composite import Composite
from catdrift.transforms.context import Context
from catdrift.transforms.elements import PreparedBatch


@dataclass(eq=False)
class PrepareFiles(Composite):
    """Takes the listing of `ReadRows`. Gives the new rows, and each file's `Cut`."""

    saved: AsSingleton
    context: Context

    def expand(self, listing: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        found = (
            listing
            | "Unread" >> beam.FlatMap(_unread, self.saved, self.context)
            | "SpreadFiles" >> beam.Reshuffle()
            | "Cut" >> beam.FlatMap(_cut, self.context).with_outputs("cuts", main="pieces")
        )
        prepared = (
            found.pieces
            | "SpreadPieces" >> beam.Reshuffle()
            | "Parse" >> beam.FlatMap(_parse, self.saved, self.context)
        )
        return prepared, found.cuts


def _unread(listing: Packed[list[InputFile]], saved: Saved, context: Context) -> list[InputFile]:
    return unread(listing.open(), saved.marks, context.output)


def _cut(file: InputFile, context: Context) -> Iterator[Any]:
    plan = context.plan
    source = Source.look_at(file.entry.path, plan.settings.encoding, plan.columns, file.path)
    for found in cut(source, file.entry, file.mark, context.unpacked):
        context.did("pieces", int(isinstance(found, Piece)))
        yield beam.pvalue.TaggedOutput("cuts", found) if isinstance(found, Cut) else found


def _parse(piece: Piece, saved: Saved, context: Context) -> Iterator[PreparedBatch]:
    source, plan = piece.source, context.plan
    for batch, parsed in enumerate(piece.parse()):
        check_roles(plan, parsed, source)
        prepared = prepare(parsed, Origin(source.name), plan, saved.start.first_open)
        context.did("rows", len(parsed))
        yield PreparedBatch(prepared, len(parsed), (source.name, piece.number, batch))
    context.did("pieces_read", 1)
