"""Worker processes for the local runner, which can start before their job is known.

A worker imports Beam, and then reads its job's environment from standard input. It ends when that
is closed, so it cannot outlive its run.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from catdrift.pipelines.memory import tune_memory

_WAITING: list[subprocess.Popen[bytes]] = []


@contextmanager
def started_early(count: int) -> Iterator[None]:
    """So that they import Beam while this process does, and while it looks at the input."""
    _WAITING.extend(_start() for _ in range(min(count, os.cpu_count() or 1)))
    try:
        yield
    finally:
        while _WAITING:
            with _WAITING.pop() as unused:
                unused.kill()


def worker_for(variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """A process that works for the runner which these variables name. It is also sent this process's
    own, as a typed secret may have been put among them since it started."""
    process = _WAITING.pop() if _WAITING else _start()
    assert process.stdin is not None
    with suppress(BrokenPipeError):  # It has died already, which the runner will see.
        process.stdin.write(json.dumps({**os.environ, **variables}).encode() + b"\n")
    return process


def _start() -> subprocess.Popen[bytes]:
    log = None if os.environ.get("CATDRIFT_DEBUG") else subprocess.DEVNULL
    return subprocess.Popen(
        [sys.executable, "-m", __name__], bufsize=0, stdin=subprocess.PIPE, stderr=log
    )


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    tune_memory()
    from catdrift.transforms.beam_internals import run_worker

    os.environ.update(json.loads(sys.stdin.readline()))
    threading.Thread(target=_end_with_input, daemon=True).start()
    run_worker(sys.argv)
