"""Whether groups are few, last, and are what their names say; and how well they match known classes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import OneHotEncoder

import catdrift
from benchmarks import data
from benchmarks.printing import table

COLUMNS = {
    "flights2013": data.FLIGHT_COLUMNS,
    "groceries2017": ["store", "department", "brand", "category", "discount", "age"],
}
STREAMS = [(name, period) for name in COLUMNS for period in "WD"] + [("groceries2017", "h")]
SETS = ("letters_bef", "dna", "nursery", "soybean", "zoo", "kdd")
SEEDS, MOST_ROWS = range(10), 5_000


def year(folder: Path, name: str, period: str) -> list[object]:
    """Each group's last name is held against all the rows that it has had."""
    frame = data.text(folder, name).to_pandas()
    starts = pd.to_datetime(frame["time"].str[:19]).dt.to_period(period)
    frame, model = frame[COLUMNS[name]], catdrift.RecordClusterer(columns=COLUMNS[name])
    labels, names, sizes, shared = np.zeros(len(frame), int), defaultdict(list), Counter[int](), 0
    for start, rows in sorted(frame.groupby(starts).indices.items()):
        result = model.update(frame.iloc[rows], start.start_time)
        labels[rows], named = result.labels, result.clusters.select(["cluster", "name"]).to_pylist()
        sizes[result.k] += 1
        shared += len(named) - len({each["name"] for each in named})
        for each in named:
            names[each["cluster"]].append(each["name"])
    weakest = []
    for cluster, own in names.items():
        members = frame[labels == cluster].replace("", "(missing)")
        claims = [claim.split(" = ", 1) for claim in own[-1].split(", ") if " = " in claim]
        weakest += [(members[column] == value).mean() for column, value in claims]
    return [
        f"{name}, {period.lower()}",
        len(names),
        max(len(set(own)) for own in names.values()),
        f"{min(weakest):.0%}",
        shared,
        f"{min(sizes)} to {max(sizes)}",
    ]


def accuracy(folder: Path) -> Iterator[list[object]]:
    scores = []
    for name in SETS:
        known, found = data.kdd(folder) if name == "kdd" else data.labelled(folder, name), []
        for seed in SEEDS:
            order = np.random.default_rng(seed).permutation(len(known.classes))[:MOST_ROWS]
            rows, classes = known.rows.take(order), known.classes[order]
            k, columns = len(set(classes)), rows.column_names
            ours = catdrift.RecordClusterer(k, seed=seed, columns=columns, exact=columns).update(
                rows
            )
            peer = KMeans(k, n_init=10, random_state=seed).fit(
                OneHotEncoder().fit_transform(rows.to_pandas())
            )
            found.append(
                [adjusted_rand_score(classes, labels) for labels in (ours.labels, peer.labels_)]
            )
        scores.append(np.mean(found, axis=0))
        yield [name, *scores[-1]]
    yield ["**Mean**", *np.mean(scores, axis=0)]


def main(folder: Path) -> None:
    headings = ["Stream", "Ids", "Most names of a group", "Weakest claim", "Names shared", "k"]
    table("A year of groups", headings, (year(folder, *stream) for stream in STREAMS))
    table(
        "ARI on labelled records",
        ["Set", "catdrift", "One-hot KMeans, ten starts"],
        accuracy(folder),
    )
