"""The step that carries each key's model through a batch run's windows."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from catdrift.model.summaries import Summary
from catdrift.packing import Packed
from catdrift.store.batch_steps import BatchSteps, Horizon
from catdrift.transforms.context import Context
from catdrift.transforms.labels import send_steps

# Neighbouring windows' models are much alike, so they are compressed together.
_STEPS_SENT_TOGETHER = 32


def step_model(group: tuple[str, Iterable[Any]], context: Context) -> Iterator[Any]:
    """Takes a key's summaries in order. Its `group` also has its `Horizon`.

    The main output is the key's packed `Checkpoint` and its new alarms. The others are those of
    `send_steps`. State and a timer would do as well as a group, but the local runner gives every
    timer to the same worker.
    """
    (branch, key), found = json.loads(group[0]), list(group[1])
    horizon = next(each for each in found if isinstance(each, Horizon))
    run = BatchSteps(context.plan, context.checkpoint(branch, key), horizon)
    whole = [summary for each in found if isinstance(each, Packed) for summary in each.open()]
    steps = run.through([*whole, *(each for each in found if isinstance(each, Summary))])
    while some := list(islice(steps, _STEPS_SENT_TOGETHER)):
        yield from send_steps(branch, key, some, context)
    yield from run.alarms
    if checkpoint := run.checkpoint():
        yield context.send(checkpoint)
