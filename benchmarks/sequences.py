"""Wu and Ren's protocol (20% to start, then 8 × 10%) on labelled sets, beside peers.

A sequence is scored by the label that it got on arrival. KMeans is refitted on all rows so far at
each step, and DBSCAN once on all; both are scored by their last labelling, which favours them.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.cluster import DBSCAN, KMeans, MiniBatchKMeans
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import minmax_scale, normalize

import catdrift
from benchmarks import as_printed, data
from benchmarks.printing import table
from catdrift.model.sequences.quality import entropy, purity

SETS = "aslbu auslan2 context skating reuters robot epitope hdfs protein segmentation quest100k".split()  # noqa: SIM905
SEEDS = range(5)
MOST_ROWS = 3_000


@dataclass
class Trial:
    rows: Any
    classes: np.ndarray
    seed: int

    @classmethod
    def of(cls, folder: Path, name: str, seed: int, most: int = MOST_ROWS) -> "Trial":
        known = data.labelled(folder, name)
        order = np.random.default_rng(seed).permutation(len(known.classes))[:most]
        rows = known.rows.drop_columns("id").take(order)
        if name == "segmentation":
            return cls(rows.to_pandas().to_numpy(float), known.classes[order], seed)
        return cls(
            [text.split() for text in rows["sequence"].to_pylist()], known.classes[order], seed
        )

    @property
    def k(self) -> int:
        return len(set(self.classes))

    def windows(self, rows: Any) -> list[Any]:
        count = len(self.classes)
        return [rows[a:b] for a, b in pairwise([0, *np.linspace(count // 5, count, 9).astype(int)])]

    def vectors(self) -> Any:
        """The peers get the same vectors as catdrift."""
        if isinstance(self.rows, np.ndarray):
            return minmax_scale(self.rows)
        counter = CountVectorizer(analyzer=lambda items: [*items, *map(" ".join, pairwise(items))])
        return normalize(counter.fit_transform(self.rows).sqrt())


def ours(trial: Trial, **settings: Any) -> np.ndarray:
    model = catdrift.SequenceClusterer(**{"k": trial.k, **settings})
    return np.concatenate([model.update(window).labels for window in trial.windows(trial.rows)])


def refitted(trial: Trial) -> np.ndarray:
    vectors = trial.vectors()
    ends = np.cumsum([window.shape[0] for window in trial.windows(vectors)])
    return [
        KMeans(trial.k, n_init=10, random_state=trial.seed).fit_predict(vectors[:end])
        for end in ends
    ][-1]


def mini_batch(trial: Trial) -> np.ndarray:
    model = MiniBatchKMeans(trial.k, random_state=trial.seed)
    return np.concatenate(
        [model.partial_fit(window).labels_ for window in trial.windows(trial.vectors())]
    )


def dbscan(trial: Trial) -> np.ndarray:
    vectors = trial.vectors()
    reach = np.median(NearestNeighbors(n_neighbors=7).fit(vectors).kneighbors()[0][:, -1])
    return DBSCAN(eps=max(reach, 1e-6), min_samples=7).fit_predict(vectors)


def printed(trial: Trial) -> np.ndarray:
    numeric = isinstance(trial.rows, np.ndarray)
    vectors = (
        sparse.csr_array(trial.rows.astype(np.float32))
        if numeric
        else as_printed.pairs_at_any_gap(trial.rows)
    )
    return as_printed.cluster(trial.windows(vectors), trial.k)


METHODS: dict[str, Callable[[Trial], np.ndarray]] = {
    "catdrift": ours,
    "catdrift, k not given": lambda trial: ours(trial, k="auto"),
    "KMeans, refitted": refitted,
    "MiniBatchKMeans": mini_batch,
    "DBSCAN": dbscan,
    "As printed": printed,
}


def measure(method: Callable[[Trial], np.ndarray], trial: Trial) -> list[float]:
    began = time.perf_counter()
    labels = method(trial)
    seconds = time.perf_counter() - began
    return [
        *(score(labels, trial.classes) for score in (adjusted_rand_score, purity, entropy)),
        seconds,
    ]


def whole_quest(folder: Path) -> Iterator[list[object]]:
    known = data.labelled(folder, "quest100k")
    with tempfile.TemporaryDirectory() as scratch:
        # The protocol's windows, as days.
        days = np.maximum(np.arange(len(known.classes)) // 10_000, 1).astype("datetime64[D]")
        pq.write_table(known.rows.append_column("day", pa.array(days)), f"{scratch}/quest.parquet")
        options = "--sequence sequence --time day --window 1d --k 20 --until 1970-01-11"
        data.command_line(
            "run", f"{scratch}/quest.parquet", *options.split(), "--output", f"{scratch}/out"
        )
        labels = (
            catdrift.read(f"{scratch}/out").assignments.sort_by("row_index")["cluster"].to_numpy()
        )
    yield ["ARI through the pipeline, all 100,000 rows", adjusted_rand_score(labels, known.classes)]

    trial, found = Trial.of(folder, "quest100k", 0, len(known.classes)), []
    for held in sorted(set(trial.classes)):
        model, taken = catdrift.SequenceClusterer(k=trial.k - 1), []
        for number, rows in enumerate(trial.windows(np.arange(len(trial.classes)))):
            rows = rows[(trial.classes[rows] != held) | (number >= 4)]
            taken += list(
                model.update([trial.rows[row] for row in rows]).labels[trial.classes[rows] == held]
            )
        counts = np.bincount(taken, minlength=trial.k)
        found.append(counts[trial.k - 1 :].max() / len(taken))
    shown = f"mean {np.mean(found):.1%}, lowest {min(found):.1%}; "
    shown += f"{sum(each >= 0.9 for each in found)} of {len(found)} reach 90%"
    yield ["Each class in turn held back to mid-stream: its rows in a new cluster", shown]


def calm_streams(folder: Path) -> Iterator[list[object]]:
    runs = [(name, seed, MOST_ROWS) for name in SETS for seed in SEEDS] + [
        ("quest100k", seed, 100_000) for seed in SEEDS
    ]
    born = alarms = 0
    for name, seed, most in runs:
        trial = Trial.of(folder, name, seed, most)
        model = catdrift.SequenceClusterer(k=trial.k)
        results = [model.update(window) for window in trial.windows(trial.rows)]
        born += results[-1].k - results[0].k
        alarms += sum(result.alarm for result in results)
    yield [
        "Calm streams of all sets",
        f"{born} false clusters and {alarms} false alarms in {len(runs)} runs",
    ]


def main(folder: Path) -> None:
    figures = np.array(
        [
            [
                np.mean([measure(m, Trial.of(folder, name, seed)) for seed in SEEDS], axis=0)
                for m in METHODS.values()
            ]
            for name in SETS
        ]
    )
    rows = [[name, *ari] for name, ari in zip(SETS, figures[:, :, 0], strict=True)]
    means = figures.mean(axis=0).T
    rows += [
        [f"**Mean {name}**", *each]
        for name, each in zip(("ARI", "purity", "entropy, bits"), means, strict=False)
    ]
    rows.append(
        ["**Time, against catdrift's**", *(f"{each / means[3, 0]:.1f}×" for each in means[3])]
    )
    table(f"ARI on at most {MOST_ROWS:,} rows, over {len(SEEDS)} shuffles", ["Set", *METHODS], rows)
    table(
        "quest100k, and calm streams",
        ["Check", "catdrift"],
        [*whole_quest(folder), *calm_streams(folder)],
    )
