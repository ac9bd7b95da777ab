"""Files on a local disk or in Cloud Storage, behind the same few calls.

Beam's `FileSystems` is not used: this package must work without Beam, and locks need Cloud
Storage's preconditions. No Google client is built until a `gs://` path is met.
"""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from io import BufferedIOBase
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Entry:
    """A file.

    Attributes:
        stamp: When it was written: its modification time, or its generation in Cloud Storage.
        changed: The system's own note of that, which programs cannot set back.
    """

    path: str
    size: int
    stamp: int
    changed: int = 0


def is_cloud(path: str) -> bool:
    return path.startswith("gs://")


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *names])


def absolute(path: str) -> str:
    return path if is_cloud(path) else os.path.realpath(path)


def blob(path: str) -> Any:
    bucket, _, name = path.removeprefix("gs://").partition("/")
    return _client(os.getpid()).bucket(bucket).blob(name)


@cache
def _client(process: int) -> Any:
    from google.cloud import storage

    return storage.Client(project=None)


def read(path: str, start: int = 0, size: int | None = None) -> bytes:
    if not is_cloud(path):
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(size)
    from google.api_core.exceptions import NotFound

    span = {} if size is None else {"start": start, "end": start + size - 1, "checksum": None}
    try:
        return blob(path).download_as_bytes(raw_download=True, **span)
    except NotFound as error:
        raise FileNotFoundError(2, "No such file", path) from error


def open_read(path: str) -> BufferedIOBase:
    if not is_cloud(path):
        return open(path, "rb")
    found = blob(path)
    found.reload()  # Pins the generation, so that all ranges come from one version.
    return found.open("rb", chunk_size=8 * 2**20, raw_download=True)


def write(
    path: str, data: bytes, durable: bool = True, content_type: str = "application/octet-stream"
) -> None:
    """Write a whole file. Readers see all of it or none, and a retry overwrites it."""
    if is_cloud(path):
        blob(path).upload_from_string(data, content_type)
        return
    with _replacing(path, durable) as file:
        file.write(data)


def upload(local: str, path: str) -> None:
    """`write`, from a local file of any size."""
    if is_cloud(path):
        blob(path).upload_from_filename(local)
        return
    with open(local, "rb") as source, _replacing(path, durable=True) as file:
        shutil.copyfileobj(source, file)


@contextmanager
def _replacing(path: str, durable: bool) -> Iterator[BinaryIO]:
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with open(draft, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
    finally:
        draft.unlink(missing_ok=True)


def move(source: str, target: str) -> None:
    """Move a file, unless an earlier attempt already has."""
    if not is_cloud(source):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            os.replace(source, target)
        return
    from google.api_core.exceptions import NotFound
    from google.cloud.storage.retry import DEFAULT_RETRY

    with suppress(NotFound):
        old, new = blob(source), blob(target)
        # Without a precondition, the client would not retry a copy by itself.
        old.bucket.copy_blob(old, new.bucket, new.name, retry=DEFAULT_RETRY)
        old.delete()


def delete(path: str) -> None:
    if not is_cloud(path):
        Path(path).unlink(missing_ok=True)
        return
    from google.api_core.exceptions import NotFound

    with suppress(NotFound):
        blob(path).delete()


def stat(path: str) -> Entry:
    if not is_cloud(path):
        local = os.stat(path)
        return Entry(path, local.st_size, local.st_mtime_ns, local.st_ctime_ns)
    found = blob(path)
    found.reload()
    return Entry(path, found.size, int(found.generation))


def starting(prefix: str, most: int | None = None) -> list[Entry]:
    """The files whose paths start with `prefix`, by name. With `most`, some may be left off."""
    if is_cloud(prefix):
        start = blob(prefix)
        entries = [
            Entry(f"gs://{start.bucket.name}/{found.name}", found.size, int(found.generation))
            for found in start.bucket.list_blobs(prefix=start.name, max_results=most and most + 1)
            if not found.name.endswith("/")
        ]
    else:
        walk = os.walk(prefix.rpartition("/")[0] or "/")
        paths = (join(root, name) for root, _, names in walk for name in names)
        entries = [stat(path) for path in paths if path.startswith(prefix) and os.path.exists(path)]
    return sorted(entries, key=lambda entry: entry.path)


def under(folder: str) -> list[Entry]:
    """All files below a folder, by name; none if it does not exist."""
    return starting(join(folder, ""))


def at_or_under(path: str) -> list[Entry]:
    """The file of this name, or those below the folder."""
    if is_cloud(path):
        return [entry for entry in starting(path) if f"{entry.path}/".startswith(f"{path}/")]
    return [stat(path)] if os.path.isfile(path) else under(path)


def each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Do file work on many items at once, as each call to Cloud Storage is mostly waiting."""
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(work, items))


def read_versioned(path: str) -> tuple[bytes | None, int]:
    """A file's content and generation; None and 0 if it does not exist. Local files have none."""
    if not is_cloud(path):
        return (read(path) if os.path.exists(path) else None), 0
    from google.api_core.exceptions import NotFound

    found = blob(path)
    try:
        found.reload()
        generation = int(found.generation)  # The download is pinned to it.
        return found.download_as_bytes(), generation
    except NotFound:
        # A generation that was replaced between the two calls is not found either.
        return read_versioned(path) if blob(path).exists() else (None, 0)


def write_if_unchanged(path: str, data: bytes, generation: int) -> bool:
    """Write a file, unless someone else has since `read_versioned` gave `generation`."""
    if not is_cloud(path):
        write(path, data)
        return True
    from google.api_core.exceptions import PreconditionFailed

    try:
        blob(path).upload_from_string(
            data, "application/octet-stream", if_generation_match=generation
        )
    except PreconditionFailed:
        # If the answer to a successful write is lost, the client's retry fails the precondition.
        return read_versioned(path)[0] == data
    return True
