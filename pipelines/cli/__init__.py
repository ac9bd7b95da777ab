"""The `catdrift` command. Each subcommand imports what it needs, so that `--help` is quick."""

import atexit
import io
import logging
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import Field
from typing import Any

import click

from catdrift.errors import InputError
from catdrift.io.addresses import split_password
from catdrift.pipelines.failures import DRIFT_STATUS, report_error
from catdrift.pipelines.memory import tune_memory
from catdrift.pipelines.request import FOR_ALERTS, FOR_DATABASES, RUN_OPTIONS, Request
from catdrift.pipelines.worker_processes import started_early
from catdrift.settings import COMPARED, FOR_FILES, SETTINGS, option

_REPEATABLE = {
    "columns": ",",
    "ignore": ",",
    "exact": ",",
    "tags": ",",
    "text": ",",
    "bin": ";",
    "holidays": ",",
    "alert_on": ",",
}
# These are repeated too, and their values may have any mark in them.
_LISTS = ("mute", "mute_rises", "mute_falls", "metric")
_ROLES = (
    "time",
    "time_format",
    "timezone",
    "weight",
    "unit",
    "tags",
    "text",
    "sequence",
    "item_separator",
    "case",
    "event",
)


def _options(declared: list[Field[Any]]) -> Callable[[Any], Any]:
    def add(command: Any) -> Any:
        for field in reversed(declared):
            shown = {"metavar": field.metadata["metavar"], "help": field.metadata["help"]}
            if field.name in SETTINGS:
                shown["multiple"] = field.name in (*_REPEATABLE, *_LISTS)
            else:
                shown |= {"multiple": field.name == "alert_url"}
                shown |= {"default": field.default, "is_flag": field.default is False}
            command = click.option(option(field.name), **shown)(command)
        return command

    return add


def _typed_settings(given: dict[str, Any]) -> dict[str, Any]:
    """The settings among a command's arguments, taken out of them."""
    typed = {name: given.pop(name, None) for name in SETTINGS}
    joined = {name: mark.join(typed[name] or ()) or None for name, mark in _REPEATABLE.items()}
    joined |= {"holidays": ""} if typed["holidays"] == ("",) else {}
    typed |= joined | {name: typed[name] or None for name in _LISTS}
    return {name: value for name, value in typed.items() if value is not None}


class _WithBeamOptions(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["beam"] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="catdrift")
def catdrift() -> None:
    """Find the groups in a stream of records or sequences, and say when they change and why."""


@catdrift.command()
@click.argument("name", type=click.Choice(["flights", "sessions"]), default="flights")
@click.option("--output", metavar="DIR", help="Default: catdrift-demo-NAME.")
def demo(name: str, output: str | None) -> None:
    """Try it on real New York flights, or on synthetic web sessions."""
    from catdrift.pipelines.cli.demo_command import run_demo

    run_demo(name, output or f"catdrift-demo-{name}")


@catdrift.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@_options([SETTINGS[name] for name in (*_ROLES, "decimal", *FOR_FILES)])
@_options(FOR_DATABASES)
@click.option(
    "--toml", metavar="NAME", help="Print only an entry of this name, for the file of run-all."
)
def inspect(
    inputs: tuple[str, ...], table: str | None, query: str | None, toml: str | None, **given: Any
) -> None:
    """Show the columns as understood, and a run command to paste."""
    from catdrift.pipelines.cli.inspect_command import show_entry, show_inspection

    if toml:
        show_entry(toml, inputs, table, query, _typed_settings(given))
    else:
        show_inspection(inputs, table, query, _typed_settings(given))


@catdrift.command(cls=_WithBeamOptions)
@click.argument("inputs", metavar="INPUT... [-- BEAM OPTIONS]", nargs=-1, required=True)
@click.option(
    "--output",
    metavar="DIR",
    required=True,
    help="For results and state. The same one continues the stream.",
)
@_options(RUN_OPTIONS)
@click.option("--fail-on-drift", is_flag=True, help="Exit with status 3 if there is a new alarm.")
@click.pass_context
def run(context: click.Context, **given: Any) -> None:
    """Cluster a stream window by window, and flag its drift.

    \b
    INPUT is one of these:
      a file, folder or glob   CSV, JSON, Excel, XES, Avro, Parquet or logs; local, gs:// or s3://
      a table's folder         Delta or Iceberg
      a database               postgresql://…, bigquery://PROJECT/DATASET, a SQLite or DuckDB file
      a stream                 projects/P/subscriptions/S or kafka://HOST:PORT/TOPIC
      -                        CSV on standard input
    """
    request = Request(settings=_typed_settings(given), beam_arguments=context.meta["beam"], **given)
    has_workers = request.workers > 1 and not (request.beam_arguments or request.is_streaming)
    with started_early(request.workers if has_workers else 0):
        from catdrift.pipelines.cli.run_command import run_and_tell

        ending = run_and_tell(request)
    _end_with(ending, context)


def _end_with(ending: Any, context: click.Context) -> None:
    if context.obj is None:
        ending.mark_sent()
    else:
        context.obj.append(ending)
    context.exit(ending.status)


@catdrift.command("run-all")
@click.argument("file", metavar="FILE.toml")
@click.option(
    "--only", metavar="NAME", multiple=True, help="Run just this stream. It can be repeated."
)
@click.pass_context
def run_all(context: click.Context, file: str, only: tuple[str, ...]) -> None:
    """Run each stream of a TOML file, and write a page that shows them all."""
    from catdrift.pipelines.stream_file import StreamFile

    streams = StreamFile.read(file, only)
    from catdrift.pipelines.cli.run_all_command import run_streams

    _end_with(run_streams(streams), context)


@catdrift.command("test-alert")
@_options(FOR_ALERTS)
def test_alert(**given: Any) -> None:
    """Send a trial message."""
    from catdrift.pipelines.cli.test_alert_command import send_trial

    send_trial(_typed_settings(given), **given)


@catdrift.command()
@click.argument("a", metavar="A")
@click.argument("b", metavar="B")
@click.option("--report", metavar="FILE", help="Write a page too, whose name ends in .html.")
@click.option("--fail-on-drift", is_flag=True, help="Exit with status 3 if there is a difference.")
@click.option(
    "--table", metavar="NAME", multiple=True, help="A database's table. Give A's, then B's."
)
@click.option("--query", metavar="SQL", multiple=True, help="A SELECT, in place of a table.")
@_options([SETTINGS[name] for name in COMPARED])
@click.pass_context
def compare(
    context: click.Context, a: str, b: str, report: str | None, fail_on_drift: bool, **given: Any
) -> None:
    """Say what is different in B, strongest first.

    A and B are files, folders, globs or tables. --time only puts the events of a case in order.
    """
    from catdrift.pipelines.cli.compare_command import show_differences

    chosen = {name: given.pop(name) for name in ("table", "query")}
    if show_differences(a, b, report, _typed_settings(given) | chosen) and fail_on_drift:
        context.exit(DRIFT_STATUS)


@catdrift.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("--model", metavar="DIR", required=True, help="The --output of a run.")
@click.option(
    "--output", metavar="FILE", required=True, help="Ends in .csv, .jsonl, .avro or .parquet."
)
@_options([SETTINGS[name] for name in FOR_FILES])
@_options(FOR_DATABASES)
def label(
    inputs: tuple[str, ...],
    model: str,
    output: str,
    table: str | None,
    query: str | None,
    **given: Any,
) -> None:
    """Write the input rows with their cluster in the newest model, which does not learn from them.

    In CSV, a cell that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    from catdrift.io.sources import existing_sources
    from catdrift.pipelines.cli.label_command import label_files

    label_files(existing_sources(inputs, table, query), model, output, _typed_settings(given))


@catdrift.command()
@click.argument("folder", metavar="DIR")
@click.option(
    "--window",
    metavar="START",
    help="A window's start, any time within it, or a count window's number.",
)
@click.option("--key", metavar="VALUE", help="Only this key.")
@click.option(
    "--value",
    metavar="COL=VALUE",
    help="The history of a value or, by its name alone, of a number.",
)
def explain(folder: str, window: str | None, key: str | None, value: str | None) -> None:
    """Say what changed and why: in the open and the strongest alarms, in one window, or of one value."""
    from catdrift.pipelines.cli.explain_command import show_explanation
    from catdrift.pipelines.cli.history_command import show_history

    if value and window:
        raise InputError("--value cannot be used with --window.")
    show_history(folder, value, key) if value else show_explanation(folder, window, key)


@catdrift.command()
@click.argument("folder", metavar="DIR")
@click.option("--key", metavar="VALUE", help="Only this key.")
def accept(folder: str, key: str | None) -> None:
    """Take what is off now as the new normal."""
    from catdrift.pipelines.cli.accept_command import accept_incidents

    accept_incidents(folder, key)


@catdrift.command()
@click.argument("folder", metavar="DIR")
def report(folder: str) -> None:
    """Write DIR/report.html, one file that works offline."""
    from catdrift.pipelines.cli.terminal import say
    from catdrift.report.page import write_report
    from catdrift.report.story import Story

    say(write_report(Story.of(folder)))


def quieten() -> None:
    """Beam warns of much that a user cannot act on, from its import on. CATDRIFT_DEBUG=1 shows it."""
    if not os.environ.get("CATDRIFT_DEBUG"):
        logging.disable(logging.WARNING)
        logging.getLogger().addHandler(logging.NullHandler())
        logging.getLogger("catdrift").addHandler(logging.StreamHandler())
        warnings.simplefilter("ignore")
        os.environ.update(GRPC_VERBOSITY="NONE", PYTHONWARNINGS="ignore")
        threading.excepthook = _unless_beams


def _unless_beams(failure: threading.ExceptHookArgs) -> None:
    """Beam's worker threads raise when a runner hangs up at a job's end. The job's state tells
    whether anything went wrong."""
    frames = traceback.walk_tb(failure.exc_traceback)
    if not any("apache_beam" in frame.f_code.co_filename for frame, _ in frames):
        threading.__excepthook__(failure)


def main() -> None:
    quieten()
    tune_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows cannot take every character.
        sys.stdout.reconfigure(errors="backslashreplace")
    endings: list[Any] = []
    atexit.register(_end, endings)
    sys.exit(invoke(sys.argv[1:], endings))


def _end(endings: list[Any]) -> None:
    """An exit status delivers an alarm, so nothing may come between clearing the outbox and the exit.

    This is registered before Beam's own handlers, and so runs after them.
    """
    for ending in endings:
        with suppress(OSError):
            sys.stdout.flush()
        try:
            ending.mark_sent()
        except Exception as error:
            os._exit(report_error(error))
        os._exit(ending.status)


def invoke(arguments: list[str], endings: list[Any] | None = None) -> int:
    """Run a command, and give its exit status."""
    try:
        return int(catdrift(arguments, "catdrift", standalone_mode=False, obj=endings) or 0)
    except click.exceptions.NoArgsIsHelpError as help:
        click.echo(help.format_message())
        return 0
    except click.ClickException as error:
        return report_error(
            InputError(" ".join(_without_passwords(error.format_message(), arguments).split()))
        )
    except click.Abort:
        return 130
    except Exception as error:
        return report_error(error)


def _without_passwords(message: str, arguments: list[str]) -> str:
    for each in arguments:
        message = message.replace(each, split_password(each)[0])
    return message
