"""The whole command, as a user runs it: its time and memory as the job grows."""

import shutil
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from sklearn.metrics import adjusted_rand_score

import catdrift
from benchmarks import data
from benchmarks.printing import table
from catdrift.model.records.kernel import OneHot
from catdrift.model.records.seeding import fresh_start

MILLION = 1_000_000
COLUMNS = ",".join(data.FLIGHT_COLUMNS)
DAILY = f"--time time --window 1d --columns {COLUMNS}"
LOG = "--time time --window 1d --case case --event status --idle-gap 30m"
TWO = f"{DAILY} --workers 2"
UNQUOTED = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")


def flight_like(folder: Path, path: Path, rows: int, days: int = 365, keys: int = 0) -> Path:
    """Real flights drawn with replacement, at even times over some days, in time order."""
    flights, generator = data.text(folder, "flights2013"), np.random.default_rng(0)
    picks = np.sort(generator.integers(len(flights), size=rows))
    drawn = flights.sort_by("time").drop_columns("time").take(picks)
    seconds = np.datetime64("2013-01-01", "s") + (np.arange(rows) * (days * 86_400 / rows)).astype(
        int
    )
    drawn = drawn.add_column(
        0, "time", pc.binary_join_element_wise(pa.array(seconds).cast(pa.string()), "Z", "")
    )
    if keys:
        drawn = drawn.append_column("shop", pa.array(generator.integers(keys, size=rows)))
    pyarrow.csv.write_csv(drawn, path, UNQUOTED)
    return path


def run(path: Path, options: str) -> tuple[float, float]:
    shutil.rmtree(path.with_suffix(".out"), ignore_errors=True)
    return data.command_line("run", path, *options.split(), "--output", path.with_suffix(".out"))


def parse_seconds(*paths: Path) -> float:
    """Of Arrow's streaming reader, on one thread."""
    began = time.perf_counter()
    for path in paths:
        deque(pyarrow.csv.open_csv(path, pyarrow.csv.ReadOptions(use_threads=False)), maxlen=0)
    return time.perf_counter() - began


def parse_in_pairs(paths: list[Path]) -> float:
    """On two threads, which shows what this machine's second core can add."""
    began = time.perf_counter()
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(parse_seconds, paths))
    return time.perf_counter() - began


def thirty_million(folder: Path, scratch: Path) -> Iterator[list[object]]:
    small = flight_like(folder, scratch / "small.csv", MILLION)
    rows = pyarrow.csv.read_csv(flight_like(folder, scratch / "rows.csv", 30 * MILLION))
    (large := scratch / "parts").mkdir()
    parts = [large / f"{number}.csv" for number in range(6)]
    for path, part in zip(parts, data.windows(rows, 5 * MILLION), strict=True):
        pyarrow.csv.write_csv(part, path, UNQUOTED)
    del rows, part
    (scratch / "rows.csv").unlink()
    turns = [
        [
            *(
                run(path, options)[0]
                for path, options in ((small, DAILY), (large, DAILY), (large, TWO))
            ),
            *(parse_seconds(small), parse_seconds(*parts), parse_in_pairs(parts)),
        ]
        for _ in range(3)
    ]
    few, one, two, parse_few, parse, pairs = np.min(turns, axis=0)
    yield [
        "Each further row from 1 to 30 million, against Arrow's streaming parse",
        "3×",
        f"{(one - few) / (parse - parse_few):.1f}×",
        f"{(one - few) / 29:.2f} µs, {(parse - parse_few) / 29:.2f} µs",
    ]
    yield [
        "30 million rows in six files, two workers against one, as a speed-up",
        "1.6× or more",
        f"{one / two:.2f}×, where two bare parses gain {parse / pairs:.2f}×",
        f"{one:.1f} s, {two:.1f} s",
    ]
    yield labelling(
        "`label`, 1 million rows to 30 million", small.with_suffix(".out"), (small, large)
    )


def with_cases(rows: pa.Table) -> pa.Table:
    """Seven cases at a time, of about seven events each."""
    place = np.arange(len(rows))
    return rows.append_column("case", [place // 50 * 7 + place % 7])


def labelled_log(folder: Path, scratch: Path) -> list[object]:
    paths = {count: scratch / f"log{count}.csv" for count in (1, 10)}
    for count, path in paths.items():
        rows = pyarrow.csv.read_csv(flight_like(folder, path, count * MILLION))
        pyarrow.csv.write_csv(with_cases(rows), path, UNQUOTED)
    run(paths[1], LOG.replace("1d", "1mo"))
    title = "`label` on an event log, 1 million rows to 10 million"
    return labelling(title, paths[1].with_suffix(".out"), paths.values())


def labelling(title: str, model: Path, paths: Iterable[Path]) -> list[object]:
    options = "--model", model, "--output", model.with_suffix(".parquet")
    found = [data.command_line("label", each, *options) for each in paths]
    memory = " to ".join(f"{memory:,.0f} MB" for _, memory in found)
    return [title, "Flat memory", memory, ", ".join(f"{seconds:.1f} s" for seconds, _ in found)]


def growth(folder: Path, scratch: Path) -> Iterator[list[object]]:
    small, small_memory = run(flight_like(folder, scratch / "rows.csv", MILLION), DAILY)
    large, memory = run(path := flight_like(folder, scratch / "rows.csv", 10 * MILLION), DAILY)
    yield [
        "1 million rows to 10 million",
        "12×, memory 1.5×",
        f"{large / small:.1f}×, memory {memory / small_memory:.2f}× ({memory:,.0f} MB)",
        f"{small:.1f} s, {large:.1f} s",
    ]
    rows = pyarrow.csv.read_csv(path)
    pyarrow.csv.write_csv(
        rows.take(np.random.default_rng(0).permutation(len(rows))), path, UNQUOTED
    )
    shuffled, memory = run(path, DAILY)
    yield [
        "The same rows in random order",
        "1 GB",
        f"{memory:,.0f} MB",
        f"{shuffled:.1f} s",
    ]
    rows = with_cases(rows.append_column("ref", [np.arange(len(rows))]))
    pyarrow.csv.write_csv(rows, path, UNQUOTED)
    for name, options in (("With `--id`", f"{DAILY} --id ref"), ("As an event log", LOG)):
        seconds, memory = run(path, options)
        yield [name, "2 GB", f"{memory:,.0f} MB", f"{seconds:.1f} s"]
    few, many = (
        run(flight_like(folder, scratch / "rows.csv", 200 * n, days=n), DAILY)[0]
        for n in (500, 5_000)
    )
    yield [
        "500 windows to 5,000, of 200 rows",
        "12×",
        f"{many / few:.1f}×",
        f"{few:.1f} s, {many:.1f} s",
    ]
    few, many = (
        run(flight_like(folder, scratch / "rows.csv", 1_000 * n, 5, n), f"{DAILY} --key shop")[0]
        for n in (100, 1_000)
    )
    yield [
        "100 keys to 1,000, of 5 windows",
        "12×",
        f"{many / few:.1f}×",
        f"{few:.1f} s, {many:.1f} s",
    ]
    path = scratch / "rows.csv"
    turns = [[run(path, f"{each} --key shop")[0] for each in (DAILY, TWO)] for _ in range(2)]
    one, two = np.min(turns, axis=0)
    yield [
        "Those 1,000 keys, two workers against one, as a speed-up",
        "",
        f"{one / two:.2f}×",
        f"{one:.1f} s, {two:.1f} s",
    ]


def one_window(
    scratch: Path, rows: int = 10 * MILLION, fields: int = 12, values: int = 12, k: int = 6
) -> list[object]:
    """Noisy copies of some prototypes, so that nearly every row is distinct."""
    generator = np.random.default_rng(0)
    classes, prototypes = (
        generator.integers(k, size=rows),
        generator.integers(values, size=(k, fields), dtype=np.int8),
    )
    noise = generator.integers(values, size=(rows, fields), dtype=np.int8)
    codes = np.where(
        generator.random((rows, fields), np.float32) < 0.65, noise, prototypes[classes]
    )
    words = pa.array([f"v{i}" for i in range(values)])
    pyarrow.csv.write_csv(
        pa.table({f"c{j}": words.take(codes[:, j]) for j in range(fields)}),
        scratch / "one.csv",
        UNQUOTED,
    )
    seconds, memory = run(scratch / "one.csv", f"--window-rows {rows} --k {k}")
    sampled = catdrift.read(scratch / "one.out").assignments["cluster"].to_numpy()
    everything = OneHot(
        codes + np.arange(fields, dtype=np.int32) * values,
        np.ones(rows),
        np.arange(fields).repeat(values),
    )
    scores = [
        adjusted_rand_score(classes, labels)
        for labels in (sampled, fresh_start(everything, k, 0.5, 0, "best").labels)
    ]
    return [
        "One window of 10 million nearly distinct rows",
        "1 GB, ARI within 0.02",
        f"{memory:,.0f} MB, ARI {scores[0]:.3f} against {scores[1]:.3f}",
        f"{seconds:.1f} s",
    ]


def start_up(scratch: Path) -> Iterator[list[object]]:
    beam = min(
        data.timed("-c", "import logging; logging.disable(); import apache_beam")[0]
        for _ in range(5)
    )
    shown = min(data.command_line("--help")[0] for _ in range(5))
    demo = min(data.command_line("demo", "--output", scratch / f"demo{i}")[0] for i in range(5))
    yield [
        "`catdrift --help`, against importing Beam",
        "0.3×",
        f"{shown / beam:.2f}×",
        f"{shown:.2f} s, {beam:.2f} s",
    ]
    yield ["`catdrift demo`, against importing Beam", "3×", f"{demo / beam:.1f}×", f"{demo:.1f} s"]


def main(folder: Path) -> None:
    def rows(scratch: Path) -> Iterator[list[object]]:
        yield from thirty_million(folder, scratch)
        yield labelled_log(folder, scratch)
        yield from growth(folder, scratch)
        yield one_window(scratch)
        yield from start_up(scratch)

    with tempfile.TemporaryDirectory() as scratch:
        table("catdrift run", ["Work", "Target, at most", "Measured", "Times"], rows(Path(scratch)))
