"""Seeded streams of orders and visits, and files of them in every format."""

import csv
import gzip
import io
import json
import random
from datetime import UTC, datetime, timedelta

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

START = datetime(2024, 3, 1, tzinfo=UTC)
COLUMNS = ["city", "device", "payment", "outcome"]
KINDS = {
    "a": ("Paris", "phone", "wallet", "paid"),
    "b": ("Oslo", "laptop", "card", "paid"),
    "c": ("Lima", "kiosk", "cash", "refunded"),
    "d": ("Accra", "tablet", "voucher", "declined"),
}
PATHS = {
    "a": "home search item cart pay",
    "b": "login account orders track",
    "c": "help article contact chat",
    "d": "reset code retry locked",
}


def orders(count, kinds="ab", seed=0, noise=0.1):
    """Rows of the given kinds, with some values taken from another of them."""
    chance, rows = random.Random(seed), []
    for kind in chance.choices(kinds, k=count):
        values = [
            KINDS[chance.choice(kinds)][i] if chance.random() < noise else value
            for i, value in enumerate(KINDS[kind])
        ]
        rows.append(dict(zip(COLUMNS, values, strict=True)))
    return rows


def visits(count, kinds="ab", seed=0):
    chance = random.Random(seed)
    return [
        [step for step in PATHS[kind].split() for _ in range(chance.choice([1, 1, 1, 1, 2]))]
        for kind in chance.choices(kinds, k=count)
    ]


def days(*mixes, rows=120, seed=0, start=START):
    """A day of rows in time order for each mix of kinds; a mix may be paired with its own size."""
    stream = []
    for day, mix in enumerate(mixes):
        kinds, count = (mix, rows) if isinstance(mix, str) else mix
        both = zip(orders(count, kinds, seed + day), visits(count, kinds, seed + day), strict=True)
        for index, (order, visit) in enumerate(both):
            time = start + timedelta(days=day, seconds=index * 86_400 // count)
            stream.append(
                {
                    "time": time.isoformat(),
                    "ref": f"r{len(stream)}",
                    **order,
                    "path": " ".join(visit),
                }
            )
    return stream


def events(rows):
    """The rows' visits as an event log in time order, with five minutes between steps."""
    log = [
        {
            "time": (datetime.fromisoformat(row["time"]) + timedelta(minutes=5 * i)).isoformat(),
            "case": row["ref"],
            "step": step,
        }
        for row in rows
        for i, step in enumerate(row["path"].split())
    ]
    return sorted(log, key=lambda event: event["time"])


def as_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def save(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(as_csv(rows).encode()))
    elif path.suffix == ".tsv":
        path.write_text(as_csv(rows, delimiter="\t"), encoding="utf-8")
    elif path.suffix == ".csv":
        path.write_text(as_csv(rows), encoding="utf-8")
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    elif path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=250)
    else:
        anything = [
            "null",
            "boolean",
            "long",
            "double",
            "string",
            {"type": "array", "items": "string"},
        ]
        schema = {
            "type": "record",
            "name": "Row",
            "fields": [{"name": n, "type": anything} for n in rows[0]],
        }
        with path.open("wb") as file:
            fastavro.writer(file, schema, rows, sync_interval=2_000)
    return path
