"""catdrift inside a pipeline of your own: print each hour in which the orders changed."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import apache_beam as beam

from catdrift.transforms import ClusterRecords


def orders() -> Iterator[dict[str, str]]:
    """Six made-up hours. From the fourth, most payments by phone are declined."""
    chance = random.Random(0)
    for second in range(0, 6 * 3_600, 10):
        device, payment = chance.choice([("phone", "wallet"), ("laptop", "card")])
        declined = chance.random() < (0.9 if device == "phone" and second >= 3 * 3_600 else 0.02)
        placed = datetime(2024, 5, 1, tzinfo=UTC) + timedelta(seconds=second)
        yield {
            "placed": placed.isoformat(),
            "device": device,
            "payment": payment,
            "outcome": "declined" if declined else "paid",
        }


def main() -> None:
    # Beam's default runner would download Prism; this one is built in.
    with beam.Pipeline("apache_beam.runners.portability.fn_api_runner.FnApiRunner") as pipeline:
        tables = (
            pipeline
            | beam.Create(orders())
            | ClusterRecords(time="placed", window="1h", columns=["device", "payment", "outcome"])
        )
        (
            tables.windows
            | beam.Filter(lambda window: window["alarm"])
            | beam.Map(lambda window: print(f"{window['window_start']:%H:%M} {window['summary']}"))
        )


if __name__ == "__main__":
    main()
