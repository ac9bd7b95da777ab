"""A run up to its launch: take the lock, mend and check the state, and settle the plan."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners.runner import PipelineResult, PipelineState

from catdrift.errors import CatdriftError, InputError
from catdrift.features.plan import Plan
from catdrift.io import files
from catdrift.io.first_plan import check_again, settle
from catdrift.io.listing import list_inputs, nothing_matches
from catdrift.io.scratch import ScratchFiles
from catdrift.model.methods import checked
from catdrift.pipelines import graphs, runners
from catdrift.pipelines.request import Request
from catdrift.pipelines.worker_processes import listening_on_loopback
from catdrift.settings import Settings
from catdrift.state import locks, streamed
from catdrift.state.commits import Run
from catdrift.state.input_stats import Start
from catdrift.state.output import LOCK, ROWS, WORK, Checkpoint, Manifest, Output, provisional_files
from catdrift.state.pieces import ReadPosition
from catdrift.transforms import alerts
from catdrift.transforms.batch.reading import InputFile
from catdrift.transforms.context import Context


@dataclass(frozen=True)
class Job:
    """A run that is ready to launch.

    Attributes:
        saved: The state before it; a blank one for a new stream.
        left_out: The columns that a new plan does not cluster, each with the reason.
        skipped: Files among the input that are in no format that can be read.
    """

    request: Request
    options: PipelineOptions
    saved: Manifest
    run: Run
    context: Context
    lease: locks.Lease
    inputs: list[InputFile]
    left_out: list[tuple[str, str]]
    skipped: list[str]

    @property
    def has_work(self) -> bool:
        clock, until = self.saved.clock.time, self.context.until
        moves_clock = until is not None and (clock is None or until > clock)
        return self.request.is_streaming or bool(self.inputs) or moves_clock

    def pipeline(self, messages: beam.PTransform | None = None) -> beam.Pipeline:
        """The whole graph. For a stream, `messages` may stand in for the subscription."""
        pipeline = runners.new_pipeline(self.options)
        if self.request.is_streaming:
            pending = streamed.begin(self.run, self.saved)
            read = pipeline | "Read" >> (messages or graphs.subscribe(self.request))
            graphs.add_streaming(read, pending, self.run, self.context, self.request)
        else:
            graphs.add_batch(pipeline, self.inputs, self.run, self.context, self.request)
        return pipeline

    def launch(self) -> PipelineResult:
        """Submit the job. Beam's local batch runner returns only when it has ended."""
        try:
            with listening_on_loopback():
                return self.pipeline().run()
        except BaseException as failure:
            self._give_up()
            raise runners.cause_of(failure) from failure

    def wait(self, result: PipelineResult) -> None:
        """Wait for the job's end. Any end but done, or a stream's drain, is a failure."""
        ended = (PipelineState.DONE, *[PipelineState.DRAINED] * self.request.is_streaming)
        try:
            result.wait_until_finish()
            # Dataflow's runner does not raise for a job that had ended before the wait began.
            if result.state not in ended:
                raise CatdriftError(f"The job ended as {result.state}, and not as DONE.")
        except BaseException as failure:
            # A job on a service goes on without us, and needs its lease.
            is_over = PipelineState.is_terminal(result.state)
            if is_over or runners.is_local(self.options):
                self._give_up()
            # That runner raises for a drain, too.
            if result.state != PipelineState.DRAINED or not self.request.is_streaming:
                cause = runners.cause_of(failure)
                if (
                    is_over
                    and not runners.is_local(self.options)
                    and not isinstance(cause, CatdriftError)
                ):
                    detail = str(failure).strip().splitlines()[-1:]
                    cause = CatdriftError(": ".join([f"The job ended as {result.state}", *detail]))
                raise cause from failure
        self.lease.release()

    def _give_up(self) -> None:
        """Free a failed job's scratch space, unless its commit still needs it, and its lease."""
        if not self.run.is_committed():
            self.run.output.clear(self.run.work)
        self.lease.release()


@contextmanager
def prepare(request: Request) -> Iterator[Job]:
    """The job for a request, with its output folder locked."""
    options = runners.pipeline_options(
        request.beam_arguments, request.workers, request.is_streaming
    )
    output = Output(files.absolute(request.output))
    _check_reach(request, options)
    alerts.check_topic(request.alert_topic)
    entries, skipped = (
        ([], []) if request.is_streaming else list_inputs(request.inputs, request.output)
    )
    if output.manifest() is None:  # Most mistakes can be refused before anything is created.
        _settings(request, None)
    with locks.hold(output.path(LOCK), request.take_over, request.is_streaming) as lease:
        try:
            job = _job(request, options, output, lease, entries, skipped)
        except BaseException:
            lease.release()
            raise
        if not job.has_work:
            output.clear(job.run.work)
            lease.release()
        yield job


def _job(
    request: Request,
    options: PipelineOptions,
    output: Output,
    lease: locks.Lease,
    entries: list[files.Entry],
    skipped: list[str],
) -> Job:
    saved, checkpoints = output.recover()
    settings = _settings(request, saved)
    inputs = _unread(entries, saved.marks if saved else ())
    plan, left_out = _plan(request, settings, saved, inputs)
    saved = saved or Manifest(plan)
    plan = checked(plan)
    run = Run(
        output, plan, saved.run + 1, lease.token, tuple(provisional_files(saved, checkpoints))
    )
    streamed.remove_orphans(output, checkpoints, run.replaces)
    local_folder = not files.is_cloud(output.folder)
    # A job that has lost its lease may be about to commit, so on gs:// its files stay until we have.
    if local_folder:
        output.clear(WORK)
    followed = local_folder and runners.is_local(options) and not request.is_streaming
    context = Context(
        plan,
        Start(saved.position, saved.clock, _first_open(saved, checkpoints, request)),
        plan.moment(request.until),
        ScratchFiles(output.path(ROWS if request.is_streaming else f"{run.work}/scratch")),
        output,
        lease,
        _progress_file(run) if followed else None,
    )
    return Job(request, options, saved, run, context, lease, inputs, left_out, skipped)


def _unread(entries: list[files.Entry], marks: tuple[ReadPosition, ...]) -> list[InputFile]:
    """The files that may have new rows. One that has been moved keeps its size and stamp, or at
    least its own name, and its digest will tell whether it is the same."""
    by_path = {mark.path: mark for mark in marks}
    by_stamp = {(mark.size, mark.stamp): mark for mark in marks}
    paths = {files.absolute(entry.path): entry for entry in entries}
    by_name = {os.path.basename(mark.path): mark for mark in marks if mark.path not in paths}
    unread = []
    for path, entry in paths.items():
        own = by_path.get(path)
        if not (own and own.matches(entry)):
            moved = by_stamp.get((entry.size, entry.stamp))
            unread.append(
                InputFile(entry, path, moved or own or by_name.get(os.path.basename(path)))
            )
    return unread


def _settings(request: Request, saved: Manifest | None) -> Settings:
    if saved:
        settings = saved.plan.settings.continued(request.settings, request.output)
    else:
        settings = Settings.of(**request.settings)
    if request.is_streaming and not settings.window:
        raise InputError("A Pub/Sub subscription needs --window, and cannot use --window-rows.")
    if not request.is_streaming and not (settings.time or settings.window_rows):
        raise InputError(
            "Say how to cut the input into windows: --time COL --window 1d, or --window-rows N. "
            "`catdrift inspect` suggests a command."
        )
    if request.until and settings.window_rows:
        raise InputError("--until cannot be used with --window-rows.")
    return settings


def _plan(
    request: Request, settings: Settings, saved: Manifest | None, inputs: list[InputFile]
) -> tuple[Plan, list[tuple[str, str]]]:
    entries = [each.entry for each in inputs]
    if request.is_streaming:
        plan = replace(saved.plan, settings=settings) if saved else Plan.without_sample(settings)
        plan.wait(bool(request.time_attribute))
        return plan, []
    if saved:
        return check_again(replace(saved.plan, settings=settings), entries), []
    if not entries:
        raise nothing_matches(request.inputs)
    return settle(settings, entries)


def _first_open(saved: Manifest, checkpoints: list[Checkpoint], request: Request) -> int | None:
    """A streaming job leaves each stream at its own window. A batch run goes on from the latest."""
    windows, firsts = saved.plan.windows, [] if saved.first_open is None else [saved.first_open]
    for each in () if request.is_streaming else checkpoints:
        if each.window is not None:
            # No event may come early enough to extend a case in a final window.
            firsts.append(
                windows.at(windows.end(each.window) + saved.plan.idle_gap(each.branch) - 1) + 1
            )
    return max(firsts, default=None)


def _check_reach(request: Request, options: PipelineOptions) -> None:
    runner = options.view_as(StandardOptions).runner.lower()
    if "dataflow" in runner:
        for path in [request.output] if request.is_streaming else [*request.inputs, request.output]:
            if not files.is_cloud(path):
                raise InputError(f"Dataflow's workers cannot reach {path}. Use a gs:// path.")
    if request.is_streaming and ("flink" in runner or "prism" in runner):
        raise InputError("Beam's Python SDK reads Pub/Sub only on Dataflow and the local runner.")
    if (request.is_streaming or request.alert_topic) and not find_spec("google.cloud.pubsub_v1"):
        raise InputError("Pub/Sub needs the gcp extra: pip install '.[gcp]'.")
    if os.path.isfile(request.output):
        raise InputError(f"--output must be a folder, but {request.output} is a file.")


def _progress_file(run: Run) -> str:
    path = run.output.path(f"{run.work}/progress")
    files.write(path, b"", durable=False)
    return path
