"""Beam's options for a job, and running it without Beam's noise."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    DirectOptions,
    FlinkRunnerOptions,
    GoogleCloudOptions,
    PipelineOptions,
    PortableOptions,
    StandardOptions,
)

from catdrift import errors
from catdrift.pipelines import worker_processes
from catdrift.transforms.beam_internals import (
    LOCAL_BATCH_RUNNER,
    LOCAL_STREAMING_RUNNER,
    RunnerWithWorkers,
)

_LOCAL = (None, "direct", "directrunner")
# Flink's bundles must end for the watermark to move, and only a checkpoint lets a job recover.
# It would do so for ever, and hide a fault that is there to stay.
_FLINK_STREAMING = (
    "--checkpointing_interval=10000",
    # Otherwise the watermark can overtake the rows that a checkpoint holds back.
    "--finish_bundle_before_checkpointing",
    "--number_of_execution_retries=10",
    "--execution_retry_delay=3000",
    "--max_bundle_size=1000",
    # A key closes one window for each bundle, so this sets the pace at which a backlog is worked off.
    "--max_bundle_time_mills=100",
    "--auto_watermark_interval=50",
)
# A worker in another process can only send back the text of its traceback.
_REMOTE_ERROR = re.compile(
    r"^(?:.*: )?(?:catdrift\.errors\.(\w+)|OSError|PermissionError): (.+)$", re.M
)


class _LocalOptions(PipelineOptions):
    """Beam asks for a view of the options hundreds of times as it builds a graph, and parses them
    again for each. Views share their values, so one of each kind will do."""

    view_as = lru_cache(maxsize=32)(PipelineOptions.view_as)


def pipeline_options(arguments: Sequence[str], workers: int, streaming: bool) -> PipelineOptions:
    """Beam's options."""
    runner = PipelineOptions(list(arguments)).view_as(StandardOptions).runner
    ours = ["--streaming"] if streaming else []
    if (runner and runner.lower()) not in _LOCAL:
        many = "parallelism" if "flink" in runner.lower() else "num_workers"
        return PipelineOptions(
            [
                *ours,
                *(_FLINK_STREAMING if streaming and many == "parallelism" else []),
                *([f"--{many}={workers}"] if workers > 1 or many == "parallelism" else []),
                *arguments,
            ]
        )
    if workers > 1 and not streaming:
        ours.append(f"--direct_num_workers={workers}")
    return _LocalOptions(
        [
            *ours,
            *arguments,
            f"--runner={LOCAL_STREAMING_RUNNER if streaming else LOCAL_BATCH_RUNNER}",
        ]
    )


def checkpoint_options(arguments: Sequence[str], folder: str) -> list[str]:
    """For a Flink that lives inside its job server. Unlike a cluster it has no place set for its
    checkpoints, and would hold only 5 MB of them."""
    master = PipelineOptions(list(arguments)).view_as(FlinkRunnerOptions).flink_master
    path = Path(folder).absolute().as_uri()
    return ["--state_backend=filesystem", f"--state_backend_storage_path={path}"] * (
        master == "[local]"
    )


def new_pipeline(options: PipelineOptions) -> beam.Pipeline:
    runner = None
    if (
        options.view_as(StandardOptions).runner == LOCAL_BATCH_RUNNER
        and options.view_as(DirectOptions).direct_num_workers != 1
    ):
        runner = RunnerWithWorkers(worker_processes.worker_for)
    try:
        return beam.Pipeline(runner, options)
    except ValueError as error:
        raise errors.InputError(f"Beam's options: {' '.join(str(error).split())}") from error


def is_named(arguments: Sequence[str]) -> bool:
    """Whether the user has chosen a runner."""
    return PipelineOptions(list(arguments)).view_as(StandardOptions).runner is not None


def is_local(options: PipelineOptions) -> bool:
    return options.view_as(StandardOptions).runner in (LOCAL_BATCH_RUNNER, LOCAL_STREAMING_RUNNER)


def is_one_process(options: PipelineOptions) -> bool:
    direct = options.view_as(DirectOptions)
    is_alone = direct.direct_num_workers == 1 and direct.direct_running_mode == "in_memory"
    is_plain = not (
        direct.direct_runner_bundle_repeat or options.view_as(PortableOptions).environment_type
    )
    return options.view_as(StandardOptions).runner == LOCAL_BATCH_RUNNER and is_alone and is_plain


def console_link(options: PipelineOptions, result: Any) -> str | None:
    """A Dataflow job's page. Beam only logs it, and the log is silenced."""
    if not getattr(result, "has_job", False):
        return None
    cloud = options.view_as(GoogleCloudOptions)
    job = f"{cloud.region}/{result.job_id()}?project={cloud.project}"
    return f"https://console.cloud.google.com/dataflow/jobs/{job}"


def cause_of(failure: BaseException) -> BaseException:
    """Our own error, if that is what lies behind a runner's."""
    ours = isinstance(failure, errors.CatdriftError)
    text = f"catdrift.errors.{type(failure).__name__}: {failure}" if ours else str(failure)
    if not (found := _REMOTE_ERROR.findall(text)):
        return failure
    kind: Any = getattr(errors, found[-1][0], errors.CatdriftError)
    return kind(re.sub(r" \[while running .*", "", found[-1][1]))
