"""The slow paths beside release 0.2.0, which is installed from this repository's history."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.csv

from benchmarks import data
from benchmarks.formats import as_workbook
from benchmarks.printing import table
from benchmarks.scale import COLUMNS, MILLION, UNQUOTED, flight_like, with_cases

RELEASE, TURNS, KEYS = "478f9e8", 2, 1_000
DAILY = f"--window 1d --columns {COLUMNS}"
# Each one's input, its options, and the speed-up that it aims for.
WORK = {
    "1,000 keys of 200 rows": ("keys.csv", f"{DAILY} --key shop", 4),
    "The flights with `--key dest`": ("flights.csv", f"{DAILY.replace('dest,', '')} --key dest", 3),
    "The flights by the hour": ("flights.csv", DAILY.replace("1d", "1h"), 2.5),
    "5 million events as a log": (
        "log.csv",
        "--window 1d --case case --event status --idle-gap 30m",
        2.5,
    ),
    "The flights as xlsx, by the month": ("flights.xlsx", DAILY.replace("1d", "1mo"), 4),
}


def install_release(scratch: Path) -> Path:
    source = f"git+{Path(__file__).parents[1].as_uri()}@{RELEASE}"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", scratch / "release", source], check=True, capture_output=True)
    return scratch / "release"


def write_inputs(folder: Path, scratch: Path) -> None:
    flights = data.text(folder, "flights2013").sort_by("time")
    pyarrow.csv.write_csv(flights, scratch / "flights.csv", UNQUOTED)
    as_workbook(scratch / "flights.xlsx", flights)
    flight_like(folder, scratch / "keys.csv", 200 * KEYS, 6, KEYS)
    events = pyarrow.csv.read_csv(flight_like(folder, scratch / "log.csv", 5 * MILLION))
    pyarrow.csv.write_csv(with_cases(events), scratch / "log.csv", UNQUOTED)


def run(scratch: Path, name: str, options: str, package: Path | str) -> tuple[float, int]:
    """The seconds, and the bytes of state."""
    shutil.rmtree(output := scratch / "out", ignore_errors=True)
    arguments = "run", scratch / name, "--time", "time", *options.split(), "--output", output
    environment = os.environ | {"PYTHONPATH": str(package)}
    seconds, _ = data.timed("-m", "catdrift.pipelines", *arguments, env=environment)
    return seconds, sum(each.stat().st_size for each in output.glob("state/**/*.*"))


def compared(folder: Path, scratch: Path) -> Iterator[list[object]]:
    packages = install_release(scratch), ""
    write_inputs(folder, scratch)
    for title, (name, options, aim) in WORK.items():
        turns = [[run(scratch, name, options, each) for each in packages] for _ in range(TURNS)]
        (old, old_state), (new, new_state) = np.min(turns, axis=0)
        yield [title, f"{old:.1f} s", f"{new:.1f} s", f"{old / new:.2f}×", f"{aim}×"]
        if name == "keys.csv":
            sizes = (f"{each / KEYS / 1_000:.0f} KB" for each in (old_state, new_state))
            yield ["Their state, for each key", *sizes, f"{old_state / new_state:.2f}×", "30 KB"]


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        headings = ["Work", "0.2.0", "Now", "Gain", "Aim"]
        table("Beside release 0.2.0", headings, compared(folder, Path(scratch)))
