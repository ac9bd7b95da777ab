"""Which of the input's files may have rows that no earlier run has read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from catdrift.io.files import Entry
from catdrift.state.output import Output
from catdrift.state.pieces import ReadPosition


@dataclass(frozen=True)
class InputFile:
    """A file under the user's name for it.

    Attributes:
        path: Where workers find it.
        named: Whether the user named it, and not only its folder or a glob.
        mark: How far it has been read.
    """

    entry: Entry
    path: str
    named: bool
    mark: ReadPosition | None = None


def unread(
    listed: Sequence[InputFile], marks: Sequence[ReadPosition], output: Output | None
) -> list[InputFile]:
    """A file that has been moved keeps its size and stamp, or at least its own name, and its digest
    will tell whether it is the same. The output's files are input only by name."""
    by_path = {mark.path: mark for mark in marks}
    by_stamp = {(mark.size, mark.stamp): mark for mark in marks}
    paths = {file.path for file in listed}
    by_name = {os.path.basename(mark.path): mark for mark in marks if mark.path not in paths}
    found = []
    for file in listed:
        own, entry = by_path.get(file.path), file.entry
        is_output = output and not file.named and file.path.startswith(output.path(""))
        if is_output or (own and own.matches(entry)):
            continue
        mark = by_stamp.get((entry.size, entry.stamp)) or own
        found.append(replace(file, mark=mark or by_name.get(os.path.basename(file.path))))
    return found
