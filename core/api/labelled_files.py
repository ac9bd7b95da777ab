"""Label files with a saved model, without learning from them."""

import tempfile
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from catdrift.arrays import runs
from catdrift.errors import InputError
from catdrift.infer.first_plan import check_again
from catdrift.infer.input_sample import respelled
from catdrift.io import files, table_files
from catdrift.io.options import ReadOptions
from catdrift.io.sources.protocol import Source
from catdrift.io.spilling import spill, spill_together
from catdrift.model.methods import method_of
from catdrift.model.outcomes import Labeller, Labels, NoClusters
from catdrift.packing import Packed
from catdrift.rows.columns import as_text
from catdrift.rows.extra_columns import TEXT, located, without_extras
from catdrift.rows.plan import Plan
from catdrift.rows.prepare import prepare
from catdrift.rows.related_rows import case_shards, gather, in_groups, is_event_log
from catdrift.rows.rows import Rows
from catdrift.settings import FOR_FILES, Settings
from catdrift.store.output import Output
from catdrift.text import find_column


def label_files(
    sources: Sequence[Source], model: Output, target: str, format: str, given: Mapping[str, Any]
) -> tuple[int, int]:
    """Write every input row with its cluster. Gives the count of rows, and of those with no cluster.

    The file's columns are known only when all of the input has been read, so batches wait on disk."""
    plan = check_again(_for_labelling(model.saved_manifest().plan, given), sources)
    with tempfile.TemporaryDirectory() as scratch:
        branches = {
            name: _BranchLabels(model, plan, name, scratch) for name in plan.settings.branches
        }
        spellings: dict[str, str] = {}
        tables: list[Packed[pa.Table]] = []
        types: dict[str, set[pa.DataType]] = {}
        count = 0
        options = ReadOptions.of(plan.settings, plan.columns)
        for source, batch in ((each, batch) for each in sources for batch in each.read(options)):
            for name in plan.columns if source.declares_columns else ():
                find_column(name, batch.column_names, source.position.name)
            for branch, rows in prepare(located(batch, source.position.name, 0), plan)[0].items():
                branches[branch].add(rows, len(batch))
            table = pa.table(without_extras(batch))
            if TEXT in batch.column_names:
                table = table.append_column("unparsed", batch[TEXT])
            table = table.rename_columns(respelled(table.column_names, spellings))
            for field in table.schema:
                types.setdefault(field.name, set()).add(field.type)
            tables.append(spill(table, scratch))
            count += len(batch)
        if not count:
            raise InputError(f"{sources[0].position.name} has no rows.")

        kinds = {
            name: table_files.column_type(each, format) for name, each in types.items() if name
        }
        schema = pa.schema([*kinds.items(), *_added_columns(plan, types)])
        draft = Path(scratch, "labelled")
        with draft.open("wb") as file:
            joined = (
                pa.table([*_cast(table.open(), kinds), *chain(*labels)], schema=schema)
                for table, *labels in zip(tables, *branches.values(), strict=True)
            )
            table_files.write(file, joined, schema, format)
        files.upload(str(draft), target)
    return count, max(each.unlabelled for each in branches.values())


def _for_labelling(plan: Plan, given: Mapping[str, Any]) -> Plan:
    """No row needs a window, an id or a weight, so only an event log needs its times."""
    own = Settings.of(**given)
    own = replace(own, pattern=own.pattern or plan.settings.pattern)
    settings = replace(
        plan.settings, id=None, weight=None, **{name: getattr(own, name) for name in FOR_FILES}
    )
    if settings.case:
        return replace(plan, settings=settings)
    settings = replace(settings, time=None, window=None, window_rows=2**61)
    return replace(plan, settings=settings, time_parts=())


class _BranchLabels:
    """A branch's added columns, batch by batch.

    A case's events may be in any batch. So an event log waits on disk, is labelled a group of cases
    at a time, and its labels are dealt back to their batches.
    """

    def __init__(self, model: Output, plan: Plan, branch: str, scratch: str) -> None:
        self._model, self._plan, self._branch, self._scratch = model, plan, branch, scratch
        self._labellers: dict[str, Labeller] = {}
        self._events: list[Packed[Rows]] = []
        self._cells = 0
        self._offsets = [0]
        self._labels: dict[int, list[Packed[pa.Table]]] = defaultdict(list)
        self.unlabelled = 0

    def add(self, rows: Rows, count: int) -> None:
        """`rows` are the usable ones of a batch of `count`."""
        rows = rows.numbered(0, self._offsets[-1], self._plan.windows)
        self._offsets.append(self._offsets[-1] + count)
        if not len(rows):
            return
        if is_event_log(self._plan, self._branch):
            self._events.append(spill(rows, self._scratch))
            self._cells += rows.cells
        else:
            self._label(rows)

    def __iter__(self) -> Iterator[list[pa.ChunkedArray]]:
        for group in self._groups_of_cases():
            self._label(Rows.concat([each.open() for each in group]))
        none = pa.table({"position": [-1], **Labels.none(1).columns()})
        for batch, (start, stop) in enumerate(pairwise(self._offsets)):
            found = pa.concat_tables([none, *(each.open() for each in self._labels[batch])])
            places = np.zeros(stop - start, int)
            places[found["position"].to_numpy()[1:] - start] = np.arange(1, len(found))
            labels = found.drop_columns("position").take(places)
            self.unlabelled += labels["cluster"].null_count
            yield labels.columns

    def _groups_of_cases(self) -> Iterable[list[Packed[Rows]]]:
        groups = defaultdict(list)
        for rows in (each.open() for each in self._events):
            parts = in_groups(rows, case_shards(rows), self._cells)
            for group, part in spill_together(parts, self._scratch).items():
                groups[group].append(part)
        return groups.values()

    def _label(self, rows: Rows) -> None:
        """Every event gets its case's label."""
        gathered = gather(rows, self._plan, self._branch)
        if not len(units := gathered.units):
            return
        events = units["events"] if gathered.events else 1
        positions, owners = gathered.inputs()["position"], np.arange(len(units)).repeat(events)
        order = positions.argsort(kind="stable")
        positions, labels = positions[order], self._labels_of(units).take(owners[order])
        table = pa.table({"position": positions, **labels.columns()})
        batches = np.searchsorted(self._offsets, positions, side="right") - 1
        # A slice would be pickled with all the rows that it shares its memory with.
        parts = {int(batches[span[0]]): table.take(np.arange(*span)) for span in runs(batches)}
        for batch, part in spill_together(parts, self._scratch).items():
            self._labels[batch].append(part)

    def _labels_of(self, units: Rows) -> Labels:
        parts, order = [], []
        for key, _, indices in units.with_facts(window=np.zeros(len(units), int)).by_window():
            for part in np.array_split(indices, len(indices) // 100_000 + 1):
                kinds, places = units.tokens.take(part).compact().distinct()
                parts.append(self._labeller(key).label(kinds).take(places))
                order.append(part)
        return Labels.concat(parts).take(np.concatenate(order).argsort())

    def _labeller(self, key: str) -> Labeller:
        if key not in self._labellers:
            saved = self._model.checkpoint(self._branch, key)
            learned = saved.newest or saved.state.model
            method = method_of(self._plan, self._branch)
            self._labellers[key] = NoClusters() if learned is None else method.labeller(learned)
        return self._labellers[key]


def _added_columns(plan: Plan, taken: Container[str]) -> Iterator[tuple[str, pa.DataType]]:
    branches = plan.settings.branches
    for branch in branches:
        prefix = "sequence_" if branch == "sequences" and len(branches) > 1 else ""
        for name, column in Labels.none(0).columns().items():
            name = prefix + name
            while name in taken:
                name = f"catdrift_{name}"
            yield name, column.type


def _cast(table: pa.Table, kinds: dict[str, pa.DataType]) -> Iterator[pa.Array]:
    for name, kind in kinds.items():
        column = table[name] if name in table.column_names else pa.nulls(len(table))
        yield column.cast(kind) if column.type in (kind, pa.null()) else as_text(column)
