"""Tell each key's model when the other keys have gone on without it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.coders import PickleCoder
from apache_beam.transforms.userstate import BagStateSpec, ReadModifyWriteStateSpec

from catdrift.keyed_model import MOST_EMPTY
from catdrift.transforms.streaming.collecting import Notice


@dataclass(frozen=True)
class Passed:
    """Some key has rows after this window, and so far this key has none in it."""

    window: int


def by_branch(element: tuple[str, Any]) -> Iterator[tuple[str, tuple[str, int]]]:
    stream, news = element
    if isinstance(news, Notice):
        yield json.loads(stream)[0], (stream, news.window)


class FindSilentKeys(beam.DoFn):
    """A key's own timer could not tell silence from a drain, which also moves the watermark."""

    LATEST = BagStateSpec("latest", PickleCoder())
    WINDOWS = ReadModifyWriteStateSpec("windows", PickleCoder())

    def process(
        self,
        element: tuple[str, tuple[str, int]],
        latest: Any = beam.DoFn.StateParam(LATEST),
        windows: Any = beam.DoFn.StateParam(WINDOWS),
    ) -> Iterator[tuple[str, Passed]]:
        notice, seen = element[1], windows.read() or []
        latest.add(notice)
        if (window := notice[1]) in seen:
            return
        windows.write([*seen, window][-MOST_EMPTY:])
        streams = dict(sorted(latest.read()))
        latest.clear()
        for stream, last in streams.items():
            if last < window - 1:
                yield stream, Passed(window - 1)
            if last >= window - MOST_EMPTY:
                latest.add((stream, last))
