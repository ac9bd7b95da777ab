"""Where alarms are sent: a Pub/Sub topic, or a URL. The URL is a secret, and is in no message."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from catdrift.errors import CatdriftError, InputError

TIMEOUT_SECONDS = 10
PAUSES = (0.5, 1, 2)


@dataclass(frozen=True)
class Channels:
    topic: str | None = None
    url: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.topic and not re.fullmatch(r"projects/[^/]+/topics/[^/]+", self.topic):
            raise InputError(
                f"--alert-topic must look like projects/P/topics/T, not {self.topic!r}."
            )
        if self.url and not re.fullmatch(r"(?i)https?://[^/\s]+\S*", self.url):
            raise InputError("--alert-url must be an http:// or https:// address.")

    def __bool__(self) -> bool:
        return bool(self.topic or self.url)

    def check(self) -> None:
        """Refuse a topic that does not exist now, and not at the first alarm."""
        if not self.topic:
            return
        from google.api_core.exceptions import NotFound, PermissionDenied
        from google.cloud import pubsub_v1

        # The right to publish does not include the right to look.
        with pubsub_v1.PublisherClient() as client, suppress(PermissionDenied):
            try:
                client.get_topic(topic=self.topic)
            except NotFound:
                raise InputError(f"--alert-topic: there is no topic {self.topic}.") from None

    def send(self, messages: Sequence[str]) -> None:
        """Return only once each has arrived. Beam's `WriteToPubSub` could not be waited for."""
        if self.topic and messages:
            from google.cloud import pubsub_v1

            with pubsub_v1.PublisherClient() as client:
                for sent in [client.publish(self.topic, each.encode()) for each in messages]:
                    sent.result(timeout=120)
        for message in messages:
            if self.url and (fault := _post(self.url, message)):
                raise CatdriftError(
                    f"An alarm could not be sent to --alert-url: {fault}. The results are saved, "
                    "and the next run will send it."
                )


def _post(url: str, message: str) -> str | None:
    """What went wrong in the end, if anything. urllib3's own retries would log the URL."""
    import requests

    headers = {"Content-Type": "application/json"}
    for pause in (0, *PAUSES):
        time.sleep(pause)
        try:
            with requests.post(
                url,
                message,
                headers=headers,
                timeout=TIMEOUT_SECONDS,
                allow_redirects=False,
                stream=True,
            ) as answer:
                status = answer.status_code
        except (OSError, ValueError) as error:
            fault = "it did not answer" if isinstance(error, requests.Timeout) else "no connection"
            continue
        if status < 300:
            return None
        fault = f"it answered {status}"
        if status < 500 and status not in (408, 429):
            break
    return fault
