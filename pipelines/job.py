"""`catdrift run` as a pipeline: lock the output, then read, cluster and write."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners.runner import PipelineResult, PipelineState

from catdrift.errors import CatdriftError, InputError
from catdrift.io import files
from catdrift.io.addresses import is_subscription, split_password, topic_of
from catdrift.io.channels import Channels
from catdrift.io.extras import require
from catdrift.io.secrets import HOW_TO_NAME, Secret
from catdrift.io.sources.file import xes_event
from catdrift.packing import drop_held
from catdrift.pipelines import runners
from catdrift.pipelines.request import Request
from catdrift.store import locks
from catdrift.store.manifest import Manifest
from catdrift.store.output import LOCK, OUTBOX, WORK, Output
from catdrift.store.run_setup import RunSetup, for_xes, set_up, settings_of
from catdrift.transforms import ReadRows
from catdrift.transforms.beam_internals import listening_on_loopback
from catdrift.transforms.cluster import ClusterRows
from catdrift.transforms.context import Supervision
from catdrift.transforms.sink import Alerting
from catdrift.transforms.write import WriteOutputs


@dataclass(frozen=True, kw_only=True)
class Job:
    """A run that is ready to launch.

    Attributes:
        progress: The file in which a local job notes its work.
        has_work: Whether the setup has news, or an earlier run has left something undone.
        skipped: Files among the input that are in no format that can be read.
    """

    request: Request
    options: PipelineOptions
    pipeline: beam.Pipeline
    setup: RunSetup
    output: Output
    lease: locks.Lease
    progress: str | None
    has_work: bool
    skipped: list[str]

    @property
    def saved(self) -> Manifest:
        """The state before it; a blank one for a new stream."""
        return self.setup.saved or Manifest(plan=self.setup.plan)

    def launch(self) -> PipelineResult:
        """Submit the job. Beam's local batch runner returns only when it has ended."""
        try:
            if self.progress:
                files.write(self.progress, b"", durable=False)
            with listening_on_loopback():
                return self.pipeline.run()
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
        """Delete a failed job's files, unless its commit still needs them, and free its lease."""
        drop_held()
        saved = self.output.manifest()
        if saved is None or saved.token != self.lease.token:
            self.output.clear(f"{WORK}/{self.lease.token}")
        self.lease.release()


@contextmanager
def prepare(request: Request, read: ReadRows | None = None, waits: bool = True) -> Iterator[Job]:
    """The job for a request, with its output folder locked. `read` stands in for its input.

    A caller that `waits` for a batch job delivers its alarms, and the job is not told where to.
    """
    output, arguments = Output.at(request.output), request.beam_arguments
    if request.is_streaming and not files.is_cloud(output.folder):
        checkpoints = output.path(f"{WORK}/checkpoints")
        arguments = (*runners.checkpoint_options(arguments, checkpoints), *arguments)
    options = runners.pipeline_options(arguments, request.workers, request.is_streaming)
    _check_reach(request, options)
    read = read or ReadRows(
        *request.inputs,
        table=request.table,
        query=request.query,
        time_attribute=request.time_attribute,
        kafka_config=request.kafka_config,
    )
    request.channels.check()
    alerting = Alerting(request.channels, request.fail_on_drift or bool(request.channels))
    if waits and read.inputs:
        alerting = replace(alerting, channels=Channels(), is_left_to_caller=True)
    # Most mistakes are refused before anything is created.
    saved = output.manifest()
    setup = _set_up(request, read, output, saved)
    with locks.hold(output.path(LOCK), request.take_over, request.is_streaming) as lease:
        try:
            if (now := output.manifest()) != saved:  # Another run has ended meanwhile.
                saved, setup = now, _set_up(request, read, output, now)
            unfinished = saved is not None and bool(saved.moves or saved.deletions)
            is_local = not files.is_cloud(output.folder)
            # In a bucket, a job that has lost its lease may yet commit, so its files stay for now.
            if is_local and not unfinished:
                output.clear(WORK)
            followed = is_local and runners.is_local(options) and not request.is_streaming
            progress = output.path(f"{WORK}/{lease.token}/progress") if followed else None
            has_alerts = not waits and bool(
                request.channels and saved and (saved.outbox or output.names(OUTBOX))
            )
            job = Job(
                request=request,
                options=options,
                pipeline=runners.new_pipeline(options),
                setup=setup,
                output=output,
                lease=lease,
                progress=progress,
                has_work=request.is_streaming or setup.has_news or unfinished or has_alerts,
                skipped=[name for name in read.skipped if not output.owns(files.absolute(name))],
            )
            if job.has_work:
                name = (
                    "ClusterSequences"
                    if "sequences" in setup.plan.settings.branches
                    else "ClusterRecords"
                )
                (
                    job.pipeline
                    | read
                    | name
                    >> ClusterRows(
                        setup, Supervision(lease, progress, runners.is_one_process(options))
                    )
                    | "WriteResults" >> WriteOutputs(output, alerting)
                )
        except BaseException:
            lease.release()
            raise
        if not job.has_work:
            lease.release()
        yield job


def _set_up(request: Request, read: ReadRows, output: Output, saved: Manifest | None) -> RunSetup:
    event = xes_event(read.inputs.sources) if read.inputs and not saved else None
    given = for_xes(request.settings, event) if event else request.settings
    settings = settings_of(given, saved, request.output, request.rebuild)
    return set_up(
        settings, read.inputs, output, saved, until=request.until, rebuild=request.rebuild
    )


def _check_reach(request: Request, options: PipelineOptions) -> None:
    runner = options.view_as(StandardOptions).runner.lower()
    if "dataflow" in runner:
        for path in [request.output] if request.is_streaming else [*request.inputs, request.output]:
            if not re.match(r"(?!sqlite|duckdb)[\w+]+://", path):
                raise InputError(f"Dataflow's workers cannot reach {path}. Use a gs:// path.")
            if (password := split_password(path)[1]) and Secret.of(password).is_local:
                raise InputError(
                    "Dataflow would keep this password with the job. End the address with ?password= and "
                    f"its name: {HOW_TO_NAME}."
                )
    from_pubsub = is_subscription(request.inputs[0])
    if topic_of(request.inputs[0]) and runners.is_local(options):
        raise InputError("Beam's local runner cannot read Kafka. Run this with templates/flink.sh.")
    if from_pubsub and not (
        runners.is_named(request.beam_arguments) or "PUBSUB_EMULATOR_HOST" in os.environ
    ):
        raise InputError(
            "Beam's local runner acknowledges messages before they are safe, so stopping it loses "
            "them. Run this on Dataflow or, with a subscription made for a trial, end the command "
            "with -- --runner=DirectRunner."
        )
    if from_pubsub and ("flink" in runner or "prism" in runner):
        raise InputError("Beam's Python SDK reads Pub/Sub only on Dataflow and the local runner.")
    if from_pubsub:
        require("google.cloud.pubsub_v1", "gcp", "Pub/Sub")
    if os.path.isfile(request.output):
        raise InputError(f"--output must be a folder, but {request.output} is a file.")
