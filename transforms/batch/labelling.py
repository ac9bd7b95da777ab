"""Label every row with its window's model, in parallel, and put the window tables together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from apache_beam.pvalue import TaggedOutput

from catdrift.keyed_model import JudgedWindow
from catdrift.model.cluster_counts import ClusterCounts, label_all
from catdrift.model.methods import method_of
from catdrift.model.outcomes import Labels
from catdrift.result_rows import assignments, window_tables
from catdrift.state.input_stats import InputStats
from catdrift.transforms.batch.routing import Bucket
from catdrift.transforms.context import Context, Part

Joined = dict[str, Iterable[Any]]


def label(group: tuple[str, Joined], input_stats: InputStats, context: Context) -> Iterator[Any]:
    """A load's part of `assignments`, and the cluster counts of each of its windows."""
    found = group[1]
    (load,) = found["load"]
    branch, rows = load.bucket[0], load.open()
    method = method_of(context.plan, branch)
    tickets = {(key, window): parcel for key, window, parcel in chain(*found["tickets"])}
    labels = Labels(np.empty(len(rows), int), np.empty(len(rows)), np.empty(len(rows), bool))
    counts_by_window = {}
    for key, window, indices in rows.by_window():
        tokens = rows.tokens.take(indices).compact()
        own, counts_by_window[key, window] = label_all(tokens, tickets[key, window].open(), method)
        labels.cluster[indices], labels.distance[indices] = own.cluster, own.distance
        labels.outlier[indices] = own.outlier
    yield TaggedOutput("counts", (load.bucket, context.scratch_files.put(counts_by_window)))

    table = assignments(rows, labels, branch, context.plan)
    reopenable = rows["window"] >= input_stats.final_before(context.plan, branch)
    for provisional in np.unique(reopenable).tolist():
        chosen = reopenable == provisional
        yield Part("assignments", table if chosen.all() else table.filter(chosen), provisional)
    context.did("labelled", len(rows))


def tabulate(
    group: tuple[Bucket, Joined], input_stats: InputStats, context: Context
) -> Iterator[Part]:
    """A bucket's part of every window table. Counts come from the labels, never from a sample."""
    bucket, found = group
    counts_by_window = defaultdict(list)
    for parcel in found["counts"]:
        for window, cluster_counts in parcel.open().items():
            counts_by_window[window].append(cluster_counts)
    final_before = input_stats.final_before(context.plan, bucket[0])
    groups: dict[bool, list[JudgedWindow]] = defaultdict(list)
    for _, window, parcel in sorted(chain(*found["judged"]), key=lambda sent: sent[:2]):
        # Empty windows are as provisional as the window after them, which brings them to light.
        groups[window >= final_before] += parcel.open()
    for provisional, judged in groups.items():
        counted = (
            (each, ClusterCounts.total(counts_by_window[each.key, each.window])) for each in judged
        )
        for name, table in window_tables(counted, context.plan):
            yield Part(name, table, provisional)
