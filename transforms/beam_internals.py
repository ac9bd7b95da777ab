"""Every use of Beam beyond its public API. `pyproject.toml` pins the versions that CI has tested."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from subprocess import Popen, TimeoutExpired
from typing import Any

import apache_beam as beam
import grpc
from apache_beam.coders.coders import IntervalWindowCoder
from apache_beam.pipeline import AppliedPTransform
from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.portability.python_urns import SUBPROCESS_SDK
from apache_beam.runners.portability.fn_api_runner import FnApiRunner, worker_handlers
from apache_beam.transforms.environments import SubprocessSDKEnvironment
from apache_beam.transforms.userstate import is_stateful_dofn
from apache_beam.typehints.decorators import IOTypeHints
from google.protobuf import json_format, text_format

from catdrift.errors import CatdriftError

# The plain direct runner would first try to download Prism.
LOCAL_BATCH_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
LOCAL_STREAMING_RUNNER = "apache_beam.runners.direct.direct_runner.BundleBasedDirectRunner"
StartWorker = Callable[[Mapping[str, str]], Popen[bytes]]


class Composite(beam.PTransform):
    """A transform that takes or gives several PCollections: a list, or an object with `collections()`."""

    def default_type_hints(self) -> IOTypeHints:
        """Beam would read `expand`'s annotations as element types, and warn."""
        return IOTypeHints.empty()

    def _extract_input_pvalues(self, inputs: Any) -> Any:
        """Beam would take a list for data, and turn a subclass of dict into a plain one."""
        inputs = getattr(inputs, "outputs", inputs) if isinstance(inputs, dict) else inputs
        if hasattr(inputs, "collections"):
            return inputs, inputs.collections()
        return super()._extract_input_pvalues(tuple(inputs) if isinstance(inputs, list) else inputs)


@dataclass(frozen=True)
class Upstream:
    """A transform that some rows have come from.

    Attributes:
        is_direct: Whether they are its own output.
        is_elementwise: Whether the steps in between are like `Map`, `Filter` and `Reshuffle`.
    """

    transform: Any
    is_direct: bool
    is_elementwise: bool


def find_upstream(rows: beam.PCollection, kind: type) -> list[Upstream]:
    """The nearest transforms of a kind, along the main inputs of the steps that made `rows`."""
    found, seen, waiting = [], set(), [(rows, True)]
    while waiting:
        collection, is_elementwise = waiting.pop()
        if collection in seen or not collection.producer:
            continue
        seen.add(collection)
        around = list(_enclosing(collection.producer))
        if own := [each.transform for each in around if isinstance(each.transform, kind)]:
            found.append(Upstream(own[0], collection is rows, is_elementwise))
            continue
        step = next((each for each in around if _is_one_step(each.transform)), around[0])
        is_plain = isinstance(step.transform, beam.Reshuffle) or (
            isinstance(step.transform, beam.ParDo) and not is_stateful_dofn(step.transform.fn)
        )
        waiting += [(each, is_elementwise and is_plain) for each in step.inputs]
    return found


def _is_one_step(transform: Any) -> bool:
    """Whether to look only at a composite's input. A global combine passes that on as a side input."""
    is_combiner = type(transform).__module__ == beam.combiners.__name__
    return is_combiner or isinstance(transform, beam.Reshuffle | beam.CombineGlobally)


def _enclosing(step: AppliedPTransform | None) -> Iterator[AppliedPTransform]:
    while step:
        yield step
        step = step.parent


def dofn_of(step: beam.ParDo) -> Any:
    """The DoFn that will be run. Until the pipeline is, its attributes can still be set."""
    return step.fn


def label_around(collection: beam.PCollection) -> str:
    """The full label of the composite transform in which a PCollection was made."""
    return str(collection.producer.parent.full_label)


def interval_window_coder() -> beam.coders.Coder:
    return IntervalWindowCoder()


class _WorkerProcess(worker_handlers.GrpcWorkerHandler):
    """Beam's own can only run a shell command once the job has begun, and hangs if that dies.

    The status of one that dies is added to `deaths`.
    """

    def __init__(self, start: StartWorker, deaths: list[int], _: bytes, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._start, self._deaths, self._stopped = start, deaths, threading.Event()

    def start_worker(self) -> None:
        control = text_format.MessageToString(self.control_api_service_descriptor())
        options = json_format.MessageToJson(self.provision_info.provision_info.pipeline_options)
        self._process = self._start(
            {
                "CONTROL_API_SERVICE_DESCRIPTOR": control,
                "PIPELINE_OPTIONS": options,
                "WORKER_ID": self.worker_id,
            }
        )
        threading.Thread(target=self._fail_requests_once_ended, daemon=True).start()

    def stop_worker(self) -> None:
        """One that had not yet connected has not been told to end."""
        self._stopped.set()
        with self._process:
            with suppress(TimeoutExpired):
                if self._process.wait(timeout=5) < 0:  # A signal, as when memory has run out.
                    self._deaths.append(self._process.returncode)
            self._process.kill()

    def _fail_requests_once_ended(self) -> None:
        status, waiting = self._process.wait(), self.control_conn._futures_by_id
        while not self._stopped.wait(0.1):
            for request in list(waiting.values()):
                self._deaths.append(status)
                request.set(beam_fn_api_pb2.InstructionResponse(error="The worker has ended."))


class RunnerWithWorkers(FnApiRunner):
    """The local batch runner, with a process from `start` for each worker's environment variables."""

    def __init__(self, start: StartWorker) -> None:
        super().__init__(SubprocessSDKEnvironment.from_command_string("catdrift"))
        self._deaths: list[int] = []
        self._handler = partial(_WorkerProcess, start, self._deaths), bytes

    def run_pipeline(self, *arguments: Any) -> Any:
        handlers = worker_handlers.WorkerHandler._registered_environments
        original, handlers[SUBPROCESS_SDK] = handlers[SUBPROCESS_SDK], self._handler
        try:
            return super().run_pipeline(*arguments)
        except Exception as error:
            if not self._deaths:
                raise
            raise CatdriftError(
                f"A worker process ended with status {self._deaths[0]}. "
                "If memory ran out, use fewer --workers."
            ) from error
        finally:
            handlers[SUBPROCESS_SDK] = original


def run_worker(arguments: Sequence[str]) -> None:
    from apache_beam.runners.worker import sdk_worker_main

    sdk_worker_main.main(arguments)


@contextmanager
def listening_on_loopback() -> Iterator[None]:
    """Beam's local runner binds its ports to all interfaces, with no option to do otherwise, and
    whoever reaches them can run code."""
    original = grpc.server

    def server(*arguments: Any, **options: Any) -> Any:
        made = original(*arguments, **options)
        bind = made.add_insecure_port
        made.add_insecure_port = lambda address: bind(address.replace("[::]", "localhost"))
        return made

    grpc.server = server
    try:
        yield
    finally:
        grpc.server = original
