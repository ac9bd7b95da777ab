"""The in-memory classes beside their peers: one thread, the same windows of text, one run."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import kluster_fudge
import numpy as np
import pyarrow as pa
from kmodes.kmodes import KModes
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import OneHotEncoder, normalize

import catdrift
from benchmarks import data
from benchmarks.printing import table

WINDOW = 5_000
K = 10
REPEATS = 5
# kmodes is too slow for the whole stream, so it is timed on windows spread evenly over it.
KMODES_WINDOWS = 16


def rates(*sides: tuple[Callable[[], Callable[[Any], object]], Sequence[Any]]) -> list[float]:
    """Each side's rows a second: the best of some passes, after one window to warm up.

    The sides take turns, so that a slow spell of the machine does not fall on one alone.
    """
    for start, windows in sides:
        start()(windows[0])
    best = [0.0] * len(sides)
    for _, (side, (start, windows)) in product(range(REPEATS), enumerate(sides)):
        take, began = start(), time.perf_counter()
        for window in windows:
            take(window)
        best[side] = max(best[side], sum(map(len, windows)) / (time.perf_counter() - began))
    return best


def records(name: str, rows: pa.Table) -> list[object]:
    windows = list(data.windows(rows, WINDOW))
    arrays = [window.to_pandas().to_numpy(object) for window in windows]
    few = [arrays[i] for i in np.linspace(0, len(arrays) - 1, KMODES_WINDOWS).astype(int)]

    def kmeans(window: np.ndarray) -> object:
        return KMeans(K, n_init=1, random_state=0).fit(OneHotEncoder().fit_transform(window))

    ours, auto, *peers = rates(
        (lambda: catdrift.RecordClusterer(K).update, windows),
        (lambda: catdrift.RecordClusterer("auto").update, windows),
        (lambda: KModes(K, init="Cao", n_init=1).fit, few),
        (lambda: lambda x: kluster_fudge.KModes(K, n_init=1, random_state=0).fit(x), arrays),
        (lambda: kmeans, arrays),
    )
    return [name, f"{ours:,.0f}", *(f"{ours / peer:.1f}×" for peer in peers), f"{ours / auto:.2f}×"]


def sequences(folder: Path) -> Iterator[list[object]]:
    rows = [text.split() for text in data.text(folder, "quest100k")["sequence"].to_pylist()]
    first, increments = (
        rows[:20_000],
        [rows[i : i + 10_000] for i in range(20_000, len(rows), 10_000)],
    )

    def ours() -> Callable[[Any], object]:
        model = catdrift.SequenceClusterer(k=20)
        model.update(first)
        return model.update

    def peer(analyzer: Callable[[list[str]], list[str]]) -> Callable[[Any], object]:
        counter = CountVectorizer(analyzer=analyzer, dtype=np.float32)
        model = MiniBatchKMeans(20, random_state=0).partial_fit(
            normalize(counter.fit_transform(first).sqrt())
        )
        return lambda window: model.partial_fit(normalize(counter.transform(window).sqrt())).labels_

    speed, theirs = rates(
        (ours, increments),
        (lambda: peer(lambda items: [*items, *map(" ".join, pairwise(items))]), increments),
    )
    yield ["quest100k's increments", f"{speed:,.0f}", f"{speed / theirs:.1f}×"]


def bounds() -> Iterator[list[object]]:
    """Windows that are made to be as costly as can be, each with its time, for four weeks."""
    chance, words = np.random.default_rng(0), pa.arange(0, 100_000).cast(pa.string())
    shapes = {
        "6 columns of 30 values": [30] * 6,
        "The same, and one of 100,000 values": [*[30] * 6, 100_000],
        "200 columns of 30 values": [30] * 200,
    }
    for (name, sizes), hours in product(shapes.items(), (24, 1)):
        names = [f"c{j}" for j in range(len(sizes))]
        model, seconds, saved = catdrift.RecordClusterer(K, columns=names, exact=names), [], []
        for week in range(4):
            for hour in range(168 * week, 168 * (week + 1), hours):
                columns = [words.take(chance.integers(size, size=WINDOW)) for size in sizes]
                began = time.perf_counter()
                model.update(pa.table(columns, names), np.datetime64(hour, "h"))
                seconds.append(time.perf_counter() - began)
            with tempfile.TemporaryDirectory() as scratch:
                model.save(f"{scratch}/model")
                saved.append(Path(scratch, "model").stat().st_size / 2**20)
        sizes_shown = (f"{saved[week]:.1f} MB" for week in (1, 3))
        yield [name, f"{hours}h", f"{1_000 * np.median(seconds):.0f} ms", *sizes_shown]


def main(folder: Path) -> None:
    import warnings

    warnings.simplefilter("ignore")  # The peers warn of windows with under k distinct rows.
    pa.set_cpu_count(1)
    flights, kdd = data.text(folder, "flights2013").sort_by("time"), data.kdd(folder).rows
    streams = {"Flights, 6 columns": flights.select(data.FLIGHT_COLUMNS), "KDD, 41 columns": kdd}
    headings = [
        "Stream",
        "Rows a second",
        "kmodes",
        "kluster-fudge",
        "One-hot KMeans",
        'Time with k="auto"',
    ]
    table(
        f"RecordClusterer.update, k = {K}: times as fast as",
        headings,
        (records(*each) for each in streams.items()),
    )
    headings = ["Stream", "Sequences a second", "CountVectorizer with MiniBatchKMeans"]
    table("SequenceClusterer.update: times as fast as", headings, sequences(folder))
    windows = list(data.windows(kdd[:100_000], 1_000))
    (speed,) = rates((lambda: catdrift.RecordClusterer(2, 1).update, windows))
    table(
        "100,000 KDD rows, k = 2, windows of 1,000",
        ["Paper, on its machine", "catdrift"],
        [["161 s", f"{100_000 / speed:.2f} s"]],
    )
    headings = ["Windows of 5,000 rows", "Length", "Each takes", "Model after 2 weeks", "After 4"]
    table("Wide tables and many values", headings, bounds())
