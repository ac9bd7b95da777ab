"""The drift rule, its reasons, and lasting ids."""

import random

import numpy as np
import pyarrow as pa
import pytest
from made_up import COLUMNS, orders

from catdrift import RecordClusterer


def after_calm(count, kinds="ab", rows=1_000, **settings):
    model = RecordClusterer(**settings)
    statuses = [model.update(orders(rows, kinds, seed)).status for seed in range(count)]
    assert statuses == ["first", *["stable"] * (count - 1)]
    return model


def changed(rows, column, value, share, seed=0):
    chance = random.Random(seed)
    return [row | {column: value} if chance.random() < share else row for row in rows]


@pytest.mark.parametrize(("alpha", "beta"), [(0.5, 0.5), (0.3, 0.5), (2, 0), (1, 3)])
def test_the_automatic_rule_holds_for_any_alpha_and_beta(alpha, beta):
    model = after_calm(40, "abc", rows=200, alpha=alpha, beta=beta)
    assert model.update(orders(200, "abd", 99)).status == "drift"


@pytest.mark.parametrize("rows", [20, 500, 500_000])
def test_a_calm_stream_raises_no_alarm_at_any_size(rows):
    generator, model = np.random.default_rng(0), RecordClusterer()
    for _ in range(3 if rows > 1_000 else 100):
        group = generator.integers(3, size=rows)
        columns = {
            f"c{j}": np.where(
                generator.random(rows) < 0.6, generator.integers(12, size=rows), group
            )
            for j in range(6)
        }
        assert model.update(pa.table(columns)).status in ("first", "stable")


def test_sleeping_clusters_keep_k_over_200_small_windows():
    generator, model = np.random.default_rng(0), RecordClusterer(k=15)
    windows = [
        pa.table({f"c{j}": generator.geometric(0.6, 50) for j in range(5)}) for _ in range(200)
    ]
    results = [model.update(window) for window in windows]
    assert {result.k for result in results} == {15}
    assert min(len(set(result.labels)) for result in results) < 15


def test_a_fixed_threshold_is_the_papers_rule():
    model = after_calm(2, "abc", k=3, threshold=1)
    resized = model.update(orders(1_000, "aaaaab"))
    assert (resized.status, resized.score, resized.k) == ("stable", resized.omega, 2)
    assert [event.event for event in resized.lineage] == ["ended"]
    swapped = model.update(orders(1_000, "ad"))
    assert (swapped.status, swapped.omega > 1) == ("drift", True)


def test_a_rare_value_rising_in_a_steady_stream_is_caught_and_named():
    model = RecordClusterer()
    for seed in range(20):
        model.update(changed(orders(1_000, seed=seed), "outcome", "cancelled", 0.01, seed))
    result = model.update(changed(orders(1_000), "outcome", "cancelled", 0.2))
    assert result.summary.startswith("outcome = cancelled rose from 1% to ")
    assert result.changes[0].after == pytest.approx(0.2, abs=0.03)


def test_a_column_going_missing_is_the_first_reason():
    result = after_calm(3).update(changed(orders(1_000), "device", None, 0.6))
    assert (result.status, result.changes[0].field, result.changes[0].value) == (
        "drift",
        "device",
        "(missing)",
    )


def test_broken_links_are_named_by_their_columns():
    rows = orders(1_000, "abcd", 50)
    cities = random.Random(0).sample([row["city"] for row in rows], len(rows))
    result = after_calm(20, "abcd").update(
        [row | {"city": city} for row, city in zip(rows, cities, strict=True)]
    )
    assert (result.changes[0].field, result.changes[0].kind) == ("city", "link")
    assert result.summary.startswith(
        f"city and {result.changes[0].within_field} no longer go together"
    )


def test_a_slow_ramp_is_caught():
    model = RecordClusterer()
    results = [model.update(orders(1_000, "a" * (5 + i) + "b" * (45 - i), i)) for i in range(41)]
    assert next(r for r in results if r.status == "drift").summary.endswith("little by little")


def test_an_earlier_state_comes_back_with_its_ids():
    model, again = after_calm(5), orders(1_000, seed=77)
    first_ids = model.label(again)
    between = model.update(orders(1_000, "cd"))
    back = model.update(again)
    assert not set(between.labels) & set(first_ids)
    assert (back.status, back.like_window) == ("recurring", 4)
    assert (back.labels == first_ids).mean() > 0.95


def test_lineage_tells_each_kind_of_event():
    def window(*rows):
        return [dict(zip("pqrstu", row, strict=True)) for row in rows for _ in range(200)]

    def events(result):
        return sorted((event.event, len(event.parents)) for event in result.lineage)

    model = RecordClusterer(k=3, threshold=0.1)
    first = model.update(window("aaaaaa", "aaaabb", "cccccc", "dddddd"))
    assert events(first) == [("born", 0)] * 3
    split = model.update(window("aaaaaa", "aaaabb", "eeeeee"))
    assert events(split) == [
        ("born", 0),
        ("continued", 1),
        ("ended", 0),
        ("ended", 0),
        ("split", 1),
    ]
    merged = model.update(window("aaaaaa", "aaaabb", "cccccc", "ffffff"))
    assert events(merged) == [
        ("born", 0),
        ("continued", 1),
        ("ended", 0),
        ("ended", 0),
        ("returned", 1),
    ]
    assert merged.labels[:600].tolist() == first.labels[:600].tolist()

    model = RecordClusterer(k=3, threshold=0.1)
    model.update(window("aaaaaa", "aaaabb", "cccccc"))
    joined = model.update(window("aaaaaa", "aaaabb", "cccccc", "dddddd"))
    assert events(joined) == [("born", 0), ("continued", 1), ("merged", 2)]


def test_a_row_unlike_its_cluster_is_an_outlier():
    odd = dict.fromkeys(COLUMNS, "odd")
    result = after_calm(3, k=2).update([*orders(500, noise=0), odd])
    assert result.outliers.nonzero()[0].tolist() == [500]
