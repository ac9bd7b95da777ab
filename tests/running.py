"""The command line in this process, and comparisons of what it wrote."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import catdrift
from catdrift.pipelines import cli
from catdrift.tables import SCHEMAS

COMMAND = [sys.executable, "-m", "catdrift.pipelines"]
DAILY = ["--time", "time", "--window", "1d"]
RECORDS = [*DAILY, "--columns", "city,device,payment,outcome"]
BOTH = [*RECORDS, "--sequence", "path"]
LOG = [*DAILY, "--case", "case", "--event", "step", "--idle-gap", "30m"]


@dataclass
class Ended:
    status: int
    out: str
    error: str


def command(*arguments):
    out, error = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(error):
        status = cli.invoke([str(argument) for argument in arguments])
    return Ended(status, out.getvalue(), error.getvalue())


def run(source, output, *options):
    """A run that must succeed. Gives its results."""
    ended = command("run", source, "--output", output, *options)
    assert (ended.status, ended.error) == (0, "")
    return catdrift.read(output)


def refusal(*arguments, status=2):
    """The one line with which a command is refused."""
    ended = command(*arguments)
    assert ended.status == status
    assert ended.error.count("\n") == 1
    return ended.error


def tables(results, without=()):
    """Every table as a sorted list of rows, to compare with another run's."""
    found = {}
    for name in SCHEMAS:
        table = getattr(results, name)
        table = table.drop_columns([column for column in without if column in table.column_names])
        found[name] = sorted(table.to_pylist(), key=repr)
    return found


def placeless(results):
    """The tables without where each row was in which file."""
    return tables(results, without=("source", "row_index"))


def statuses(results, branch="records"):
    return [row["status"] for row in results.windows.to_pylist() if row["branch"] == branch]


def alarms(results, branch="records", key=""):
    """The places, among one stream's windows, of those that alarm."""
    own = [w for w in results.windows.to_pylist() if (w["branch"], w["key"]) == (branch, key)]
    return [place for place, window in enumerate(own) if window["alarm"]]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
