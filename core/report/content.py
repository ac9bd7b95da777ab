"""What the report draws, cut down so that the page stays small however long the stream is."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from catdrift.report.story import Row, Story, strength, window_key
from catdrift.tables import SCHEMAS

MOST_STREAMS = 150
MOST_POINTS = 600
MOST_POINTS_IN_ALL = 20_000
MOST_ALARMS = 300
MOST_GROUPS = 24
PROFILE_VALUES = 6
_CLUSTER = ["branch", "key", "cluster"]


def streams(story: Story) -> tuple[list[dict[str, Any]], int]:
    """The streams to draw, those with the strongest alarms first, and how many there are in all."""
    windows: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for window in story.windows:
        windows[window_key(window)[:2]].append(window)
    alarms = story.strongest(MOST_ALARMS)
    by_size = sorted(windows, key=lambda stream: -sum(w["row_count"] for w in windows[stream]))
    chosen = list(dict.fromkeys([*(window_key(alarm)[:2] for alarm in alarms), *by_size]))[
        :MOST_STREAMS
    ]
    points = min(MOST_POINTS, MOST_POINTS_IN_ALL // max(len(chosen), 1))
    groups = _groups(story, chosen, max(6, min(MOST_GROUPS, 1_200 // max(len(chosen), 1))))
    counts = _split(story.results.clusters.select([*_CLUSTER, "window_id", "row_count"]))
    drawn = [
        {
            "name": story.stream(windows[stream][0]),
            "unit": "sequences" if stream[0] == "sequences" else "rows",
            "alarmCount": sum(window["alarm"] for window in windows[stream]),
            "alarms": [_alarm(story, alarm) for alarm in alarms if window_key(alarm)[:2] == stream],
            "groups": groups[stream],
            "groupCount": len(counts[stream]["cluster"].unique()),
            **_series(
                story, windows[stream], counts[stream], [g["id"] for g in groups[stream]], points
            ),
        }
        for stream in chosen
    ]
    return drawn, len(windows)


def _split(table: pa.Table) -> dict[tuple[str, str], pa.Table]:
    """A table that is sorted by stream, as one table for each."""
    sizes = table.group_by(["branch", "key"], use_threads=False).aggregate([([], "count_all")])
    parts, start = {}, 0
    for row in sizes.sort_by([("branch", "ascending"), ("key", "ascending")]).to_pylist():
        parts[row["branch"], row["key"]] = table.slice(start, row["count_all"])
        start += row["count_all"]
    return parts


def _series(
    story: Story, windows: list[Row], counts: pa.Table, groups: list[int], most: int
) -> dict[str, Any]:
    """A point for each window or, if they are many, for each run of them, showing its worst.

    Points are evenly spaced, so that a stray date does not squeeze the rest into a corner.
    """
    ids = np.array([window["window_id"] for window in windows])
    step = -(-len(windows) // most)
    shown = [max(windows[i : i + step], key=_severity) for i in range(0, len(windows), step)]
    point = np.searchsorted(ids, counts["window_id"].to_numpy()) // step
    rows, clusters = counts["row_count"].to_numpy(), counts["cluster"].to_numpy()
    totals = np.maximum(np.bincount(point, rows, len(shown)), 1)
    shares = [
        np.bincount(point, rows * (clusters == group), len(shown)) / totals for group in groups
    ]
    return {
        "step": step,
        "firstIds": ids[::step].tolist(),
        "when": [story.when(window, short=True) for window in shown],
        "status": [window["status"] for window in shown],
        "mark": [_mark(window) for window in shown],
        "rows": [window["row_count"] for window in shown],
        "score": [_rounded(strength(window)) for window in shown],
        "permille": [np.round(1_000 * each).astype(int).tolist() for each in shares],
    }


def _severity(window: Row) -> tuple[bool, bool, bool, float]:
    lasting = window["incident"] is not None
    return window["alarm"], lasting, window["row_count"] > 0, strength(window) or 0


def _mark(window: Row) -> str:
    if window["alarm"]:
        return "recurring" if window["status"] == "recurring" else "drift"
    return "stable" if window["incident"] is None else "lasting"


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 3)


def _alarm(story: Story, window: Row) -> dict[str, Any]:
    like = window["like_window"]
    return {
        "id": window["window_id"],
        "when": story.when(window, short=True),
        "status": _mark(window),
        "lasted": story.lasted(window),
        "summary": window["summary"],
        "like": None if like is None else story.when(like, short=True),
        "events": story.events(window, most=3),
        "changes": [
            _bars(story, change) for change in story.changes.get(window_key(window), [])[:4]
        ],
    }


def _bars(story: Story, change: Row) -> list[Any]:
    """A label, the lengths of two bars, and for a row count the numbers to write beside them."""
    if change["kind"] != "volume":
        return [story.subject(change), _rounded(change["before"]), _rounded(change["after"])]
    counts = change["expected"], change["seen"]
    lengths = (_rounded(count / max(counts)) for count in counts)
    return [story.subject(change), *lengths, "", [f"{count:,.0f}" for count in counts]]


def _groups(
    story: Story, chosen: list[tuple[str, str]], most: int
) -> dict[tuple[str, str], list[Row]]:
    """Each stream's largest clusters, as they were in the window where they had the most rows."""
    clusters = story.results.clusters.select(
        [*_CLUSTER, "window_id", "row_count", "name", "example", "members"]
    )
    wanted = [
        ("row_count", "sum"),
        ("window_id", "min"),
        *((n, "last") for n in ("window_id", "name", "example", "members")),
        ("window_id", "max"),
    ]
    lives = clusters.sort_by([("row_count", "ascending"), ("window_id", "ascending")])
    lives = lives.group_by(_CLUSTER, use_threads=False).aggregate(wanted)
    found: dict[tuple[str, str], list[Row]] = {stream: [] for stream in chosen}
    for life in lives.sort_by(
        [("row_count_sum", "descending"), ("cluster", "ascending")]
    ).to_pylist():
        if len(own := found.get((life["branch"], life["key"]), [{}] * most)) < most:
            own.append(life)
    profiles = _profiles(story, [life for own in found.values() for life in own])
    return {
        stream: [
            {
                "id": life["cluster"],
                "name": life["name_last"],
                "rows": life["row_count_sum"],
                "seen": [
                    story.when(life[end], short=True) for end in ("window_id_min", "window_id_max")
                ],
                "examples": list(
                    dict.fromkeys(
                        [life["example_last"][:400], *json.loads(life["members_last"] or "[]")]
                    )
                )[:3],
                "profile": profiles[*stream, life["cluster"]],
            }
            for life in sorted(own, key=lambda life: life["cluster"])
        ]
        for stream, own in found.items()
    }


def _profiles(story: Story, lives: list[Row]) -> dict[tuple[str, str, int], list[Any]]:
    """The values that most set each cluster apart: its share of each, and everyone's."""
    keys = [*_CLUSTER, "window_id"]
    schema = pa.schema([SCHEMAS["profiles"].field(name) for name in keys])
    wanted = pa.Table.from_pylist(
        [life | {"window_id": life["window_id_last"]} for life in lives], schema
    )
    found: dict[tuple[str, str, int], list[Row]] = defaultdict(list)
    for part in story.results.parts("profiles"):
        for row in (
            part.drop_columns("window_start")
            .join(wanted, keys, join_type="left semi", use_threads=False)
            .to_pylist()
        ):
            found[row["branch"], row["key"], row["cluster"]].append(row)
    profiles: dict[tuple[str, str, int], list[Any]] = defaultdict(list)
    for cluster, rows in found.items():
        rows.sort(
            key=lambda row: (
                -(row["share"] ** 2) * (1.001 - 1 / row["lift"]),
                row["field"],
                row["value"],
            )
        )
        profiles[cluster] = [
            [story.subject(row), _rounded(row["share"]), _rounded(row["share"] / row["lift"])]
            for row in rows[:PROFILE_VALUES]
        ]
    return profiles
