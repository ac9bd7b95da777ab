"""Every use of Beam beyond its public API. `pyproject.toml` pins the versions that CI has tested."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from subprocess import Popen
from types import SimpleNamespace
from typing import Any

import apache_beam as beam
import grpc
from apache_beam.coders.coders import IntervalWindowCoder
from apache_beam.pipeline import AppliedPTransform
from apache_beam.runners.portability.fn_api_runner import FnApiRunner, worker_handlers
from apache_beam.transforms.environments import SubprocessSDKEnvironment
from apache_beam.transforms.userstate import is_stateful_dofn
from apache_beam.typehints.decorators import IOTypeHints

# The plain direct runner would first try to download Prism.
LOCAL_BATCH_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
LOCAL_STREAMING_RUNNER = "apache_beam.runners.direct.direct_runner.BundleBasedDirectRunner"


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


def runner_with_workers(start: Callable[[Mapping[str, str]], Popen[bytes]]) -> Any:
    """The local batch runner, with the processes that `start` gives for each worker's environment.
    Beam itself can only run a shell command, once the job has begun."""

    from apache_beam.runners.portability import local_job_service

    class Runner(FnApiRunner):
        def run_pipeline(self, *arguments: Any) -> Any:
            original = local_job_service.subprocess
            local_job_service.subprocess = SimpleNamespace(Popen=lambda _, shell, env: start(env))
            try:
                return super().run_pipeline(*arguments)
            finally:
                local_job_service.subprocess = original

    return Runner(SubprocessSDKEnvironment.from_command_string("catdrift's worker"))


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


@contextmanager
def without_state_cache() -> Iterator[None]:
    """In one process the local runner's state is in memory already. Beam would still cache it, and
    to weigh each entry it walks through every module's globals, which takes a millisecond."""
    original, worker_handlers.STATE_CACHE_SIZE_MB = worker_handlers.STATE_CACHE_SIZE_MB, 0
    try:
        yield
    finally:
        worker_handlers.STATE_CACHE_SIZE_MB = original
