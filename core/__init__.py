"""Find the groups in a stream of records or event sequences, and say when they change and why.

Nothing here imports Beam; the Beam parts are in `catdrift.transforms`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from catdrift.errors import CatdriftError, InputError, StateError

if TYPE_CHECKING:
    from catdrift.clusterers import RecordClusterer, SequenceClusterer, WindowResult, load
    from catdrift.state.results import Results, read

__all__ = [
    "CatdriftError",
    "InputError",
    "RecordClusterer",
    "Results",
    "SequenceClusterer",
    "StateError",
    "WindowResult",
    "load",
    "read",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `catdrift --help` does not wait for Arrow and SciPy.
    if name not in __all__:
        raise AttributeError(f"module 'catdrift' has no attribute {name!r}")
    home = "state.results" if name in ("Results", "read") else "clusterers"
    return getattr(import_module(f"catdrift.{home}"), name)
