"""Alarms, announced on a Pub/Sub topic."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from catdrift.errors import InputError
from catdrift.features.plan import Plan
from catdrift.features.times import SECOND
from catdrift.keyed_model import JudgedWindow


def check_topic(topic: str | None) -> None:
    """Refuse a topic that does not exist now, and not at the first alarm."""
    if not topic:
        return
    from google.api_core.exceptions import NotFound, PermissionDenied
    from google.cloud import pubsub_v1

    # The right to publish does not include the right to look.
    with pubsub_v1.PublisherClient() as client, suppress(PermissionDenied):
        try:
            client.get_topic(topic=topic)
        except NotFound:
            raise InputError(f"--alert-topic: there is no topic {topic}.") from None


def publish(topic: str | None, alarms: Sequence[JudgedWindow], plan: Plan) -> None:
    """Publish each alarm as JSON, and wait until Pub/Sub has it.

    It is called before the state records the alarm, so a crash may repeat an alert but never loses
    one. Beam's `WriteToPubSub` could not be ordered so.
    """
    if not topic or not alarms:
        return
    from google.cloud import pubsub_v1

    with pubsub_v1.PublisherClient() as client:
        for sent in [client.publish(topic, _message(alarm, plan)) for alarm in alarms]:
            sent.result(timeout=120)


def _message(alarm: JudgedWindow, plan: Plan) -> bytes:
    verdict, windows = alarm.verdict, plan.windows
    start = (
        datetime.fromtimestamp(windows.start(alarm.window) / SECOND, UTC) if windows.zone else None
    )
    return json.dumps(
        {
            "branch": alarm.branch,
            "key": alarm.key,
            "window_id": alarm.window,
            "window_start": start and start.isoformat(),
            "status": verdict.status,
            "score": verdict.score,
            "threshold": verdict.threshold,
            "summary": verdict.summary,
        }
    ).encode()
