"""Worker processes for the local runner that are private to this machine, and die with their run."""

import os
import shlex
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from catdrift.pipelines.memory import tune_memory


def command() -> str:
    """What Beam gives a shell to start a worker."""
    if os.name != "posix":
        return f'"{sys.executable}" -m {__name__}'
    return f"exec {shlex.quote(sys.executable)} -m {__name__} {os.getpid()}"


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


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    for parent in sys.argv[1:]:
        threading.Thread(target=_end_with, args=[int(parent)], daemon=True).start()
    tune_memory()
    from apache_beam.runners.worker import sdk_worker_main

    sdk_worker_main.main(sys.argv)
