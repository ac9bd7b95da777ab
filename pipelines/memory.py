"""Memory settings for catdrift's own processes. A user's program keeps its own."""

import atexit
import ctypes
import gc
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_memory() -> None:
    """Call it before Beam and Arrow are imported."""
    # Beam's import, and a run of many small windows, make millions of objects and hardly a cycle.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)
    if platform.system() == "Linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        # Each piece of input then reuses the pages of the last, and does not fault in new ones.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        libc.mallopt(_M_TRIM_THRESHOLD, 2**28)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
