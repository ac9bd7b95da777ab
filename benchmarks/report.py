"""The report's size and the time that it takes to open, and `compare` on parts of one file."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
from playwright.sync_api import Browser, sync_playwright

import catdrift
from benchmarks import data
from benchmarks.printing import table
from benchmarks.scale import flight_like

OPENINGS = 7
_PAINTED = (
    "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
)
_QUIET = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


def opening(browser: Browser, report: Path) -> tuple[float, str]:
    """Milliseconds until the page is painted, and what it says was left out."""
    times = []
    for _ in range(OPENINGS):
        page = browser.new_page()
        page.goto(report.as_uri())
        times.append(page.evaluate(_PAINTED))
        left_out = " ".join(page.locator("#left-out p").all_inner_texts())
        page.close()
    return median(times), left_out.partition(" The tables")[0] or "Nothing"


def pages(folder: Path, scratch: Path) -> Iterator[list[object]]:
    flights, zone = folder / "flights2013.csv.gz", "--timezone America/New_York"
    jobs = {
        "Flights: a year of days, 3 keys": (flights, f"--window 1d --key origin {zone}"),
        "Flights: a year of hours": (flights, f"--window 1h {zone}"),
        "Groceries: a year of hours": (folder / "groceries2017.csv.gz", "--window 1h"),
        "Flights dealt out to 1,000 keys, 28 days": (
            flight_like(folder, scratch / "keys.csv", 1_400_000, 28, 1_000),
            "--window 1d --key shop",
        ),
    }
    for number, (path, options) in enumerate(jobs.values()):
        data.command_line(
            "run", path, "--time", "time", *options.split(), "--output", scratch / str(number)
        )
    with sync_playwright() as playwright:
        browser, first = (
            playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET),
            None,
        )
        for number, name in enumerate(jobs):
            took, left_out = opening(browser, report := scratch / str(number) / "report.html")
            first = first or took
            yield [
                name,
                f"{report.stat().st_size / 1e6:.1f} MB",
                f"{took / first:.1f}× ({took:.0f} ms)",
                left_out,
            ]


def halves(folder: Path) -> Iterator[list[object]]:
    """Rows are drawn with replacement where the file has too few."""
    chance = np.random.default_rng(0)
    for name, options in {
        "flights2013": {},
        "groceries2017": {},
        "hdfs": {"sequence": "sequence"},
    }.items():
        rows, cells = data.text(folder, name), []
        for size, trials in ((500, 200), (20_000, 20), (5_000_000, 2)):
            alarms, began = 0, time.perf_counter()
            for _ in range(trials):
                places = chance.choice(len(rows), size, replace=size > len(rows))
                parts = (
                    pa.concat_tables(map(rows.take, np.array_split(half, 10)))
                    for half in np.split(places, 2)
                )
                alarms += catdrift.compare(*parts, **options).alarm
            cells.append(f"{alarms} of {trials}")
        yield [name, *cells, f"{(time.perf_counter() - began) / trials:.0f} s"]


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        table(
            "The report",
            ["Output", "Size", "Opens in", "Left out"],
            pages(folder.resolve(), Path(scratch)),
        )
    headings = ["Rows of", "500", "20,000", "5 million", "5 million take"]
    table("Random halves in which `compare` finds a difference", headings, halves(folder))
