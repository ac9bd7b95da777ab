"""Calm streams, drifts planted in them, and KDD: beside ε = 1, Jensen-Shannon and Evidently."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa

import catdrift
from benchmarks import data, monitors
from benchmarks.printing import table

Monitor = Callable[[Sequence[pa.Table]], np.ndarray]
SETS = ("letters_bef", "dna", "nursery", "soybean", "zoo", "kdd")
SEEDS = range(4)
SIZES = (1_000, 3_000, 5_000)
# Evidently is slow, so it is shown fewer windows: the last few of each calm stream.
EVIDENTLY_WINDOWS = 6


@dataclass
class Planter:
    """Draws windows, with replacement, from a set's three largest classes in a random order."""

    rows: pa.Table
    pools: list[np.ndarray]
    size: int
    generator: np.random.Generator

    @classmethod
    def of(cls, folder: Path, name: str, size: int, seed: int) -> "Planter":
        rows = data.kdd(folder).rows if name == "kdd" else data.labelled(folder, name).rows
        classes = data.text(folder, "kdd99_10pct" if name == "kdd" else name)[
            "label"
        ].combine_chunks()
        codes = classes.dictionary_encode().indices.to_numpy()
        generator = np.random.default_rng([seed, size])
        largest = generator.permutation(np.argsort(-np.bincount(codes))[:3])
        return cls(rows, [np.flatnonzero(codes == each) for each in largest], size, generator)

    def mix(self, *shares: float) -> pa.Table:
        counts = self.generator.multinomial(self.size, shares)
        return self.rows.take(
            np.concatenate(
                [self.generator.choice(p, n) for p, n in zip(self.pools, counts, strict=False)]
            )
        )

    def calm(self, count: int, *shares: float) -> list[pa.Table]:
        return [self.mix(*shares) for _ in range(count)]

    def swap(self, calm: int) -> list[pa.Table]:
        return [*self.calm(calm, 0.5, 0.5), self.mix(0.5, 0, 0.5)]

    def resize(self, calm: int) -> list[pa.Table]:
        return [*self.calm(calm, 0.75, 0.25), self.mix(0.25, 0.75)]

    def ramp(self, calm: int) -> list[pa.Table]:
        return [
            *self.calm(calm, 0.1, 0.9),
            *(self.mix(x, 1 - x) for x in np.linspace(0.1, 0.9, 40)),
        ]

    def shuffle(self, calm: int) -> list[pa.Table]:
        last = self.mix(0.5, 0.5)
        columns = [column.take(self.generator.permutation(self.size)) for column in last.columns]
        return [*self.calm(calm, 0.5, 0.5), pa.table(columns, names=last.column_names)]


def overwritten(
    window: pa.Table, name: str, value: str, share: float, generator: np.random.Generator
) -> pa.Table:
    column = np.where(generator.random(len(window)) < share, value, window[name].to_numpy())
    return window.set_column(window.column_names.index(name), name, pa.array(column, pa.string()))


def f1(alarms: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (alarms & truth).sum() / (alarms.sum() + truth.sum()))


def tuned_cut(folder: Path, size: int) -> float:
    """The Jensen-Shannon threshold with the best F1 on KDD's own answers."""
    distances = monitors.jensen_shannon(list(data.windows(data.kdd(folder).rows, size)))
    return max(distances, key=lambda cut: f1(distances > cut, data.kdd_drifts(folder, size)))


def false_alarms(folder: Path, name: str, monitor: Monitor) -> str:
    alarms = []
    for each, size, seed in product(SETS, (50, 200, 1_000, 5_000), SEEDS):
        count = EVIDENTLY_WINDOWS if name == "Evidently" else 51
        alarms += list(
            monitor(Planter.of(folder, each, size, seed).calm(count, 0.4, 0.35, 0.25))[1:]
        )
    return f"{sum(alarms)} in {len(alarms):,}"


def caught(folder: Path, name: str, monitor: Monitor, plant: str, calm: int) -> str:
    found = []
    for each, size, seed in product(SETS, (1_000, 5_000), SEEDS):
        windows = getattr(Planter.of(folder, each, size, seed), plant)(calm)
        if name == "Evidently":  # It remembers one window, so the calm ones before make no odds.
            found.append(monitor(windows[calm - 1 :][:EVIDENTLY_WINDOWS])[1:].any())
        else:
            found.append(monitor(windows)[calm:].any())
    return f"{np.mean(found):.0%}"


def first_reasons(folder: Path) -> Iterator[list[object]]:
    right = []
    for name, size, seed in product(SETS, (1_000, 5_000), range(10)):
        planter = Planter.of(folder, name, size, seed)
        *calm, last = planter.calm(21, 0.4, 0.35, 0.25)
        column = str(planter.generator.choice(last.column_names))
        values, counts = np.unique(planter.rows[column].to_numpy().astype(str), return_counts=True)
        value = values[counts.argmin()] if seed % 2 and len(values) > 1 else "other"
        changes = monitors.results(
            [*calm, overwritten(last, column, value, 0.5, planter.generator)]
        )[-1].changes
        right.append(bool(changes) and changes[0].field == column)
    yield [
        "Half of one column overwritten: caught, with that column first",
        f"{sum(right)} of {len(right)}",
    ]

    flights, right = data.text(folder, "flights2013").select(data.FLIGHT_COLUMNS), []
    flown = flights.filter(flights["status"].to_numpy() != "cancelled")
    for seed in range(20):
        generator = np.random.default_rng(seed)
        days = [
            overwritten(
                flown.take(generator.choice(len(flown), 1_000)),
                "status",
                "cancelled",
                share,
                generator,
            )
            for share in [0.01] * 20 + [0.2]
        ]
        right.append(monitors.results(days)[-1].summary.startswith("status = cancelled"))
    yield [
        "Cancellations from 1% to 20% in steady flights: caught, and named",
        f"{sum(right)} of {len(right)}",
    ]

    back = []
    for name, seed in product(SETS, SEEDS):
        planter = Planter.of(folder, name, 1_000, seed)
        first, again = planter.calm(20, 0.5, 0.5), planter.calm(3, 0.5, 0.5)
        model = catdrift.RecordClusterer()
        for window in first:
            model.update(window)
        then = [model.label(window) for window in again]
        for window in planter.calm(5, 0, 0, 1):
            model.update(window)
        back.append(
            np.mean([model.update(w).labels == ids for w, ids in zip(again, then, strict=True)])
        )
    yield [
        "A, B, A: rows of the second A with the id that the first A's model gives them",
        f"{np.mean(back):.1%} (lowest {min(back):.1%})",
    ]


def main(folder: Path) -> None:
    cuts = {size: tuned_cut(folder, size) for size in SIZES}

    def rules(size: int) -> dict[str, Monitor]:
        return {
            "catdrift": monitors.ours,
            "Ω > 1": partial(monitors.ours, threshold=1),
            "Jensen-Shannon, tuned on KDD": lambda windows: (
                monitors.jensen_shannon(windows) > cuts[size]
            ),
            "Evidently": monitors.evidently,
        }

    plants = ("swap", "resize", "ramp", "shuffle")
    headings = ["Class swapped", "Sizes changed", "40-window ramp", "Columns shuffled"]
    rows = (
        [n, false_alarms(folder, n, m), *(caught(folder, n, m, p, 20) for p in plants)]
        for n, m in rules(1_000).items()
    )
    table(
        "Calm streams, and drifts planted after 20 calm windows",
        ["Rule", "False alarms", *headings],
        rows,
    )
    early = [["catdrift", *(caught(folder, "", monitors.ours, plant, 5) for plant in plants)]]
    table("Drifts planted after only 5 calm windows", ["Rule", *headings], early)

    def on_kdd(name: str) -> list[object]:
        def found(size: int) -> np.ndarray:
            rule = monitors.regroupings if name == "catdrift" else rules(size)[name]
            return rule(list(data.windows(data.kdd(folder).rows, size)))

        return [name, *(f1(found(size), data.kdd_drifts(folder, size)) for size in SIZES)]

    headings = [f"F1, {size:,} rows" for size in SIZES]
    table("KDD", ["Rule", *headings], map(on_kdd, rules(1_000)))
    table("Reasons and returns", ["Check", "catdrift"], first_reasons(folder))
