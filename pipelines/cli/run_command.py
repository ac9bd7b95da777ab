"""`catdrift run` as a person sees it: the choices made, and what was found."""

import shlex
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial

from catdrift.errors import CatdriftError
from catdrift.io import files
from catdrift.io.listing import FORMAT_NAMES
from catdrift.pipelines import runners
from catdrift.pipelines.cli.progress import progress_bar
from catdrift.pipelines.cli.terminal import say, show_table
from catdrift.pipelines.failures import DRIFT_STATUS, report_error
from catdrift.pipelines.job import Job, prepare
from catdrift.pipelines.request import Request
from catdrift.report.outcomes import outcomes_of, standing_out
from catdrift.report.page import write_report
from catdrift.report.story import Row, Story, strength, window_key
from catdrift.store import outbox
from catdrift.store.input_checks import too_late
from catdrift.store.manifest import Manifest, RunTotals
from catdrift.store.overlaps.rule import FileRowCounts
from catdrift.text import counted, listed

SHOWN_ALARMS, SHOWN_ONGOING, SHOWN_FILES = 20, 5, 8


@dataclass(frozen=True)
class Ending:
    """A run's exit status. Its alerts stay in the outbox until `mark_sent` is called."""

    status: int = 0
    fault: Exception | None = None
    mark_sent: Callable[[], None] = lambda: None


def run_and_tell(request: Request, as_demo: bool = False) -> Ending:
    """A demo opens with its findings, and gives them again when it is repeated."""
    channels = request.channels
    with prepare(request) as job:
        if not as_demo:
            _tell_choices(job)
        if job.has_work:
            with progress_bar(job.progress):
                result = job.launch()
                if link := runners.console_link(job.options, result):
                    say(f"Job: {link}")
                job.wait(result)
        manifest, failure = job.output.saved_manifest(), None
        try:
            if manifest.summary_pending or job.has_work or as_demo:
                _tell_run(job, manifest, as_demo)
            else:
                say(f"No new input. {request.output} is up to date.")
        finally:
            try:
                outbox.send(job.output, manifest, channels)
            except CatdriftError as error:
                failure = error
        manifest = job.output.saved_manifest() if channels else manifest
    if manifest.outbox and manifest.must_deliver and not (channels or request.fail_on_drift):
        say(f"Still to be delivered: {counted(len(manifest.outbox), 'alert')}.", "yellow")
    elif manifest.outbox and not (failure or manifest.summary_pending):
        say(f"Delivering {counted(len(manifest.outbox), 'alert')} of an earlier run.", "yellow")
    status, delivered, fault = 0, bool(channels), failure
    if manifest.summary_pending and manifest.totals.too_late:
        status = report_error(fault := too_late(manifest.totals))
    if failure:
        status, delivered = report_error(failure), False
    elif request.fail_on_drift and not status:
        status, delivered = DRIFT_STATUS * ("alarm" in map(outbox.event_of, manifest.outbox)), True
    if not manifest.summary_pending and not manifest.outbox:
        return Ending(status, fault)
    return Ending(status, fault, partial(outbox.mark_sent, job.output, manifest, delivered))


def _tell_run(job: Job, manifest: Manifest, as_demo: bool) -> None:
    output, totals = job.request.output, manifest.totals
    story = Story.of(output)
    nearby = runners.is_local(job.options) or not files.is_cloud(output)
    report = write_report(story) if nearby else None
    if not as_demo and not job.saved.run:
        say()
    if job.saved.run and manifest.run > 1 and not as_demo:
        _tell_news(story, totals, job.saved)
    else:
        _tell_findings(story)
    _tell_totals(story, totals)
    say(f"Results: {output}")
    if report:
        say(f"Report:  {report}")
    if story.alarms:
        say(f"Reasons: catdrift explain {shlex.quote(output)}")


def _tell_choices(job: Job) -> None:
    plan, settings = job.setup.plan, job.setup.plan.settings
    if job.skipped:
        say(f"Skipping {listed(job.skipped, 3)}: not data in {FORMAT_NAMES}.", "yellow")
    if job.request.is_streaming:
        say(
            f"Reading {job.request.inputs[0]}. Results appear in {job.request.output} as windows close."
        )
    if job.saved.run:
        return
    if plan.fields:
        names = (
            f.name if f.kind in ("text", "number") else f"{f.name} ({f.describe()})"
            for f in plan.fields
        )
        say(f"Clustering {listed(names)}.", "dim")
    if job.setup.left_out:
        say(f"Leaving out {listed(f'{name} ({why})' for name, why in job.setup.left_out)}.", "dim")
    if plan.metrics:
        say(f"Watching as outcomes {listed(each.name for each in plan.metrics)}.", "dim")
    if "sequences" in settings.branches:
        what = settings.sequence or f"{settings.event} in each {settings.case}"
        say(f"Clustering the sequences of {what}.", "dim")
    if settings.case and not settings.idle_gap:
        say(
            "Each case is one sequence. To add later files to this output, it would need --idle-gap.",
            "dim",
        )
    if plan.day_first is not None:
        say(f"Reading dates with the {'day' if plan.day_first else 'month'} first.", "dim")


def _tell_findings(story: Story) -> None:
    say(story.verdict(), "bold")
    for line in story.headlines():
        say(line)
    _tell_ongoing(story, story.ongoing())
    _show_alarms(story, story.alarms)
    if story.plan.metrics and not story.plan.settings.key:
        say()
        for stream, outcomes in outcomes_of(story).items():
            for line in standing_out(story, stream, outcomes):
                say(line)


def _tell_news(story: Story, totals: RunTotals, before: Manifest) -> None:
    """What this run found. Earlier alarms get a line, and more only if they are still going on."""
    raised = {astuple(alarm) for alarm in totals.raised}
    alarms = [window for window in story.alarms if window_key(window) in raised]
    firsts = {branch: before.complete_before(branch) for branch in story.plan.settings.branches}
    windows = [
        window
        for window in story.windows
        if window["status"] != "open"
        and (window["window_id"] >= firsts[window["branch"]] or window_key(window) in raised)
    ]
    ongoing = [w for w in story.ongoing() if (*window_key(w)[:2], w["incident"]) not in raised]
    if alarms:
        say(f"{counted(len(alarms), 'new change')} in {story.span(windows)}.", "bold")
    elif windows:
        say(story.all_clear(windows, "No new change" if story.alarms else "No change"), "bold")
        for line in story.sensitivity(windows):
            say(line)
    else:
        say("No new window is complete yet.", "bold")
    _tell_ongoing(story, ongoing)
    if len(alarms) == 1:
        say(story.headline(alarms[0]))
    elif any(map(story.is_open, alarms)):
        for line in story.open_now():
            say(line)
    _show_alarms(story, alarms)
    for window in [w for w in windows if (w["recovered"] or w["accepted"]) and not w["alarm"]][
        -SHOWN_ONGOING:
    ]:
        if window["incident"] is None:
            say(f"{story.stream(window)}{': ' * story.has_streams}{window['summary']}")
    if earlier := len(story.alarms) - len(alarms):
        say(f"Earlier runs found {counted(earlier, 'change')}.", "dim")


def _tell_ongoing(story: Story, windows: list[Row]) -> None:
    for window in windows[:SHOWN_ONGOING]:
        say(f"{story.stream(window)}{': ' * story.has_streams}{window['summary']}.", "yellow")
    if len(windows) > SHOWN_ONGOING:
        say(f"…and {len(windows) - SHOWN_ONGOING:,} more that are still off.", "dim")


def _show_alarms(story: Story, alarms: list[Row]) -> None:
    """The strongest of them, in the order of time."""
    if len(alarms) < 2:
        return
    shown = sorted(alarms, key=lambda alarm: -(strength(alarm) or 0))[:SHOWN_ALARMS]
    rows = [
        [story.when(w, short=True), *[story.stream(w)] * story.has_streams, story.reason(w)]
        for w in sorted(shown, key=lambda w: w["window_id"])
    ]
    say()
    show_table(["window", *["of"] * story.has_streams, "what changed"], rows)
    if len(alarms) > len(shown):
        say(f"…and {len(alarms) - len(shown):,} weaker.", "dim")


def _tell_totals(story: Story, totals: RunTotals) -> None:
    say()
    late = f" ({totals.late:,} late)" if totals.late else ""
    rejected = (
        f"{totals.rejected:,} rejected{late}: see the rejected table"
        if totals.rejected
        else "none rejected"
    )
    repeated, more = (
        sum(getattr(each, kind) for each in totals.files) for kind in ("repeated", "surplus")
    )
    kinds = (
        f": {max(totals.rows - repeated, 0):,} new, {repeated:,} passed over;" if repeated else ","
    )
    say(
        f"Read {counted(totals.rows, 'row')}{kinds} {rejected}.",
        "yellow" if totals.rejected else "",
    )
    for counts in totals.files[:SHOWN_FILES]:
        say(_in_words(counts), "dim")
    if len(totals.files) > SHOWN_FILES:
        say(f"…and {counted(len(totals.files) - SHOWN_FILES, 'more file')}.", "dim")
    if more:
        say(
            f"The input has {counted(more, 'more row')} for closed windows than those hold. "
            "To count them, run with --rebuild.",
            "yellow",
        )
    for note in story.notes():
        say(note)


def _in_words(counts: FileRowCounts) -> str:
    earlier = f"the earlier {counts.like}" if counts.like == counts.name else counts.like
    repeats = counts.repeated - counts.closed
    parts = {
        f"repeats {counted(repeats, 'row')} of {earlier or 'earlier files'}": repeats,
        f"has {counted(counts.closed, 'row')} of closed windows": counts.closed,
        f"replaces {counted(counts.replaced, 'row')}": counts.replaced,
        f"has {counted(counts.late, 'late row')}": counts.late,
    }
    return f"{counts.name} {listed(text for text, rows in parts.items() if rows)}."
