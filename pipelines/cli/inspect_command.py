"""`catdrift inspect`."""

import shlex
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from catdrift.features.times import SECOND
from catdrift.io.inspection import MOST_COUNTED, inspect
from catdrift.io.listing import existing_inputs
from catdrift.pipelines.cli.terminal import say, show_table
from catdrift.settings import option
from catdrift.text import counted


def show_inspection(inputs: Sequence[str], given: Mapping[str, str]) -> None:
    entries = existing_inputs(inputs)
    found = inspect(entries, given)
    least = "at least " if found.rows >= MOST_COUNTED else ""
    sampled = (
        f" Counts below are from {found.sampled:,} of them." if found.sampled < found.rows else ""
    )
    say(f"{counted(len(entries), 'file')}, {least}{counted(found.rows, 'row')}.{sampled}")
    say()
    rows = [(c.name, c.kind, f"{c.distinct:,}", f"{c.missing:,}", c.role) for c in found.columns]
    show_table(
        ["column", "type", "distinct", "missing", "role"], rows, numeric=["distinct", "missing"]
    )
    say()
    unit = "sequence" if {"case", "sequence"} & set(found.settings) else "row"
    if found.span:
        first, last = (
            f"{datetime.fromtimestamp(t // SECOND, UTC):%Y-%m-%d %H:%M}" for t in found.span
        )
        say(f"Times run from {first} to {last} UTC. To cut days in another zone, add --timezone.")
        say(f"A window of {found.settings['window']} typically has {counted(found.typical, unit)}.")
    else:
        say("No column holds times, so windows are counted in rows, in file order.")
    paths = [f"./{path}" if path.startswith("-") else path for path in inputs]
    options = [part for name, value in found.settings.items() for part in (option(name), value)]
    say()
    say(
        " ".join(map(_quoted, ["catdrift", "run", *paths, *options, "--output", "catdrift-out"])),
        "bold",
    )


def _quoted(word: str) -> str:
    """For a POSIX shell. Control characters are spelled out, as the terminal must not get them."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in word.encode(errors="surrogateescape")) + "'"
