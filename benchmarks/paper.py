"""Bai et al.'s Tables 3, 4 and 5 and Fig. 2, through the shipped code, beside the printed figures."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import catdrift
from benchmarks import data
from benchmarks.data import Labelled
from benchmarks.printing import table
from catdrift.model.sequences.quality import contingency

NEVER = 1e9
STREAMS = 30
TABLE_2 = [
    (200, 200, 200),
    (350, 150, 100),
    (400, 150, 50),
    (450, 100, 50),
    (150, 350, 100),
    (150, 400, 50),
    (100, 450, 50),
    (50, 100, 450),
    (100, 150, 350),
]
CLASSES = {
    "letters_bef": ["B", "E", "F"],
    "dna": ["EI", "IE", "N"],
    "nursery": ["not_recom", "priority", "spec_prior"],
}
# Table 3's columns for the paper's own method, averaged over its nine rows.
TABLE_3 = {
    "letters_bef": ".885, .887, .884",
    "dna": ".924, .925, .919",
    "nursery": ".876, .863, .866",
}
TABLE_4 = {
    ("letters_bef", 600): ".820, .805, .739",
    ("dna", 600): ".911, .872, .902",
    ("nursery", 600): ".831, .819, .724",
    ("kdd", 1_000): ".923, .886, .814",
    ("kdd", 3_000): ".924, .892, .805",
    ("kdd", 5_000): ".913, .877, .819",
}
TABLE_5 = {
    2: [(23, 49, 5.57), (15, 22, 2.65), (12, 18, 2.45)],
    5: [(19, 33, 4.80), (14, 16, 1.73), (11, 16, 2.45)],
    10: [(19, 29, 4.36), (14, 16, 1.73), (10, 16, 2.83)],
    15: [(19, 29, 4.36), (14, 17, 2.00), (9, 14, 2.83)],
}
SIZES = (1_000, 3_000, 5_000)


def validity(clusters: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """AC, PE and RE."""
    counts = contingency(clusters, classes)
    best, class_sizes = counts.max(axis=1), counts.sum(axis=0)[counts.argmax(axis=1)]
    return np.array(
        [best.sum() / counts.sum(), (best / counts.sum(axis=1)).mean(), (best / class_sizes).mean()]
    )


def detection(alarms: np.ndarray, truth: np.ndarray) -> list[str]:
    """PD, RD and ED."""
    hits = (alarms & truth).sum()
    return [
        f"{hits}/{alarms.sum()}",
        f"{hits}/{truth.sum()}",
        f"{math.sqrt((alarms != truth).sum()):.2f}",
    ]


def spelled(figures: np.ndarray) -> str:
    return ", ".join(f"{figure:.3f}".lstrip("0") for figure in figures)


def draw(
    pools: list[np.ndarray], counts: tuple[int, ...], generator: np.random.Generator
) -> np.ndarray:
    return np.concatenate(
        [generator.choice(pool, n, replace=False) for pool, n in zip(pools, counts, strict=True)]
    )


def started(known: Labelled, rows: np.ndarray) -> catdrift.RecordClusterer:
    """As in the paper: the first model comes from the classes, and is never started afresh."""
    model = catdrift.RecordClusterer(threshold=NEVER, exact=known.rows.column_names)
    model.start_from(known.rows.take(rows), known.classes[rows])
    return model


def load(folder: Path, name: str) -> tuple[Labelled, list[np.ndarray]]:
    known = data.kdd(folder) if name == "kdd" else data.labelled(folder, name)
    return known, [
        np.flatnonzero(known.classes == each) for each in CLASSES.get(name, ["attack", "normal"])
    ]


def table_3(folder: Path) -> Iterator[list[object]]:
    for name, printed in TABLE_3.items():
        (known, pools), generator = load(folder, name), np.random.default_rng(0)
        subsets, figures = [draw(pools, counts, generator) for counts in TABLE_2], []
        for last in subsets:
            new = [rows for rows in subsets if rows is not last]
            labels = [started(known, last).update(known.rows.take(rows)).labels for rows in new]
            figures.append(validity(np.concatenate(labels), known.classes[np.concatenate(new)]))
        yield [name, printed, spelled(np.mean(figures, axis=0))]


def table_4(folder: Path) -> Iterator[list[object]]:
    for (name, size), printed in TABLE_4.items():
        (known, pools), generator, figures = load(folder, name), np.random.default_rng(0), []
        for _ in range(STREAMS):
            weights = generator.random((12, len(pools)))
            counts = np.maximum(size * weights / weights.sum(axis=1, keepdims=True), 1).astype(int)
            first, *later = (draw(pools, each, generator) for each in counts)
            model = started(known, first)
            figures += [
                validity(model.update(known.rows.take(rows)).labels, known.classes[rows])
                for rows in later
            ]
        yield [name, size, printed, spelled(np.mean(figures, axis=0))]


def kdd_stream(folder: Path, size: int, **settings: float) -> list[catdrift.WindowResult]:
    model = catdrift.RecordClusterer(**{"k": 2, "threshold": 1, "seeding": "density", **settings})
    return [model.update(window) for window in data.windows(data.kdd(folder).rows, size)]


def alarms_of(results: list[catdrift.WindowResult]) -> np.ndarray:
    return np.array([result.status == "drift" for result in results])


def through_pipeline(folder: Path, size: int) -> np.ndarray:
    bins = [
        f"--bin={name}={','.join(map(repr, edges))}"
        for name, edges in data.kdd_edges(folder).items()
    ]
    with tempfile.TemporaryDirectory() as output:
        options = f"--window-rows {size} --k 2 --threshold 1 --seeding density --ignore label"
        data.command_line(
            "run", folder / "kdd99_10pct.csv.gz", *options.split(), *bins, "--output", output
        )
        results = catdrift.read(output)
        assert len(results.assignments) == len(data.kdd(folder).rows)
        return np.array(
            [s == "drift" for s in results.windows["status"].to_pylist() if s != "open"]
        )


def table_5(folder: Path) -> Iterator[list[object]]:
    for k, printed in TABLE_5.items():
        for size, (hits, alarms, distance) in zip(SIZES, printed, strict=True):
            truth = data.kdd_drifts(folder, size, narrow=True)
            ours = detection(alarms_of(kdd_stream(folder, size, k=k)), truth)
            piped = detection(through_pipeline(folder, size), truth)[0] if k == 2 else ""
            yield [
                k,
                size,
                f"{hits}/{alarms}, {hits}/{truth.sum()}, {distance:.2f}",
                ", ".join(ours),
                piped,
            ]


def sweep(folder: Path, settings: list[dict[str, float]]) -> Iterator[list[object]]:
    truth, classes = data.kdd_drifts(folder, 3_000, narrow=True), data.kdd(folder).classes
    for chosen in settings:
        results = kdd_stream(folder, 3_000, **chosen)
        figures = [
            validity(r.labels, classes[i * 3_000 : (i + 1) * 3_000]) for i, r in enumerate(results)
        ]
        yield [
            f"{next(iter(chosen.values())):g}",
            spelled(np.mean(figures, axis=0)),
            *detection(alarms_of(results), truth),
        ]


def main(folder: Path) -> None:
    table("Table 3: AC, PE, RE", ["Set", "Paper", "catdrift"], table_3(folder))
    table(
        f"Table 4: AC, PE, RE over {STREAMS} streams",
        ["Set", "Window", "Paper", "catdrift"],
        table_4(folder),
    )
    table(
        "Table 5: PD, RD, ED on KDD",
        ["k", "Window", "Paper", "catdrift", "PD through the pipeline"],
        table_5(folder),
    )
    measures = ["AC, PE, RE", "PD", "RD", "ED"]
    softness = [{"alpha": x, "beta": x} for x in (0.1, 0.25, 0.5, 1, 5, 50, 500)]
    table("Fig. 2: α = β on KDD, 3,000 rows, ε = 1", ["α = β", *measures], sweep(folder, softness))
    thresholds = [{"threshold": x} for x in (0.1, 0.5, 1, 2, 3, 5, 10)]
    table("Fig. 2: ε on KDD, 3,000 rows, α = β = ½", ["ε", *measures], sweep(folder, thresholds))
