"""Numbers are watched as numbers, and metrics in every segment."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import catdrift
from catdrift import InputError, RecordClusterer, SequenceClusterer

MONDAY = datetime(2024, 4, 1)


def orders(chance, count=1_000):
    return pd.DataFrame(
        {
            "channel": chance.choice(["web", "app", "shop"], count),
            "region": chance.choice(list("nesw"), count),
            "amount": chance.lognormal(3.6, 0.5, count).round(2),
            "age": chance.integers(18, 80, count),
            "state": np.where(chance.random(count) < 0.03, "stalled", "ok"),
        }
    )


def follow(windows, hours=24, **settings):
    model = RecordClusterer(**settings)
    return [model.update(w, MONDAY + timedelta(hours=hours * i)) for i, w in enumerate(windows)]


def planted(plant, seed=0, days=1, count=1_000, **settings):
    """The results of some planted days and of two calm ones, after two calm weeks, and the first's rows."""
    chance = np.random.default_rng(seed)
    windows = [orders(chance, count) for _ in range(16 + days)]
    for rows in windows[14 : 14 + days]:
        plant(rows)
    results = follow(windows, **settings)
    assert not any(each.alarm for each in results[:14])
    return results[14:], windows[13], windows[14]


def scaled(rows):
    rows["amount"] *= 1.5


def in_cents(rows):
    rows.loc[:39, "amount"] *= 100


def coded(rows):
    rows.loc[:179, "age"] = 999


def refunded(rows):
    rows.loc[:29, "amount"] *= -1


def widened(rows):
    rows["age"] = 49 + (rows["age"] - 49) * 3 // 2


def in_one_region(rows):
    rows.loc[rows["region"] == "e", "amount"] *= 2


CHANGES = {
    scaled: "amount: the median rose from 3",
    in_cents: "amount: 4% of rows are far above any before, up to ",
    coded: "age: 18% of rows are exactly 999 (180, against none expected)",
    refunded: "amount: 3% of rows are far below any before, down to -",
    widened: "age: the ",
    in_one_region: "amount within region = e: the median rose from 3",
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("plant", CHANGES)
def test_a_change_in_a_number_is_one_alarm_in_its_own_units(plant, seed):
    results, before, rows = planted(plant, seed, days=2)
    assert [each.alarm for each in results] == [True, False, False, False]
    assert results[0].summary.startswith(CHANGES[plant])
    assert [each.kind for each in results[0].changes] == ["number"]
    assert results[2].summary.startswith("Back to normal")
    assert catdrift.compare(before, rows).summary.startswith(CHANGES[plant])


def test_the_median_is_the_true_one_to_three_digits():
    results, _, rows = planted(scaled)
    assert results[0].changes[0].after == pytest.approx(rows["amount"].median(), rel=0.005)


@pytest.mark.parametrize("plant", [scaled, coded, in_one_region])
def test_a_change_that_lasts_becomes_normal(plant):
    results, *_ = planted(plant, days=40)
    assert not any(each.alarm for each in results[1:40])
    assert all(each.summary == "No change." for each in results[6:40])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", ["creep", "season"])
def test_a_number_that_creeps_or_follows_the_season_alarms_at_most_once(shape, seed):
    chance, days = np.random.default_rng(seed), np.arange(400)
    levels = 8 + days / 20 if shape == "creep" else 12 - 12 * np.cos(days / 58)
    windows = (
        pd.DataFrame(
            {"site": chance.choice(list("abc"), 300), "heat": chance.normal(level, 3, 300).round(1)}
        )
        for level in levels
    )
    (alarm,) = (each for each in follow(windows) if each.alarm)
    assert alarm.summary.startswith("heat: the median has risen little by little since")


def test_a_numbers_rhythm_is_learned():
    chance = np.random.default_rng(0)
    windows = [orders(chance, 300) for _ in range(21 * 6)]
    for rows in windows[3::6]:
        rows["amount"] *= 2
    windows[-2]["amount"] *= 2
    alarms = [each.window_id for each in follow(windows, hours=4) if each.alarm]
    assert [each for each in alarms if each > 12] == [len(windows) - 2]


def test_a_muted_number_is_silent():
    assert not any(each.alarm for each in planted(scaled, mute=["amount"])[0])


def stalling(rows):
    rows.loc[
        (rows["channel"] == "app") & (rows["region"] == "n") & (rows.index % 2 == 0), "state"
    ] = "stalled"


def test_a_rate_is_traced_to_its_segment_and_is_not_clustered():
    results, before, rows = planted(stalling, count=3_000, metric=["state=stalled"])
    for found in (results[0], catdrift.compare(before, rows, metric=["state=stalled"])):
        (change,) = found.changes
        assert (change.kind, change.field, change.value) == ("metric", "state", "stalled")
        assert change.within == (("channel", "app"), ("region", "n"))
        assert change.after == pytest.approx(
            rows.query("channel == 'app' and region == 'n'")["state"].eq("stalled").mean()
        )
        assert found.summary.startswith("the rate of state = stalled rose from ")
    assert "state" not in "".join(results[0].clusters["example"].to_pylist())


def test_a_metric_says_how_much_is_rows_moving_between_segments():
    chance = np.random.default_rng(0)

    def sales(share, price):
        is_pro = chance.random(4_000) < share
        amounts = chance.normal(np.where(is_pro, 100, price), 2)
        return pd.DataFrame({"plan": np.where(is_pro, "pro", "basic"), "amount": amounts})

    def told(rows):
        changes = catdrift.compare(sales(0.2, 20), rows, metric=["amount"]).changes
        return next(each.sentence for each in changes if each.kind == "metric")

    assert "; 100% of the change in its mean is rows moving between values of plan" in told(
        sales(0.7, 20)
    )
    assert "amount within plan = basic: the median rose from " in told(sales(0.2, 30))


@pytest.mark.parametrize("unit", [1, 0.001, -1])
def test_a_ratio_of_sums_is_watched_in_any_unit(unit):
    chance = np.random.default_rng(0)

    def minute(rate):
        rows = orders(chance, 400)[["channel", "region"]].assign(
            viewers=chance.integers(0, 200, 400)
        )
        rates = np.where(rows["channel"] == "app", rate, 0.03)
        return rows.assign(stalled=unit * chance.binomial(rows["viewers"], rates))

    results = follow([*(minute(0.03) for _ in range(14)), minute(0.19)], metric=["stalled/viewers"])
    assert [each.window_id for each in results if each.alarm] == [14]
    assert results[-1].changes[0].within == (("channel", "app"),)
    assert results[-1].changes[0].after == pytest.approx(0.19 * unit, rel=0.1)


def test_cells_that_are_no_number_are_missing_and_alarm():
    def spoiled(rows):
        rows["amount"] = (
            rows["amount"].astype(str).mask(rows.index < 90, "n/a").mask(rows.index < 30, "inf")
        )

    results, *_ = planted(spoiled, metric=["amount"])
    assert results[0].summary.startswith("amount is missing or no number in 9% of rows (90, ")
    assert results[0].metrics["count"][0].as_py() == 910


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("amuont", "Did you mean 'amount'"),
        ("stat=stalled", "Did you mean 'state'"),
        ("state=staled", "Did you mean state=stalled"),
        ("amount/aeg", "Did you mean 'age'"),
        ("state", "For a rate, give state=ok"),
    ],
)
def test_a_misspelt_metric_is_refused(typed, told):
    with pytest.raises(InputError, match=told):
        RecordClusterer(metric=[typed]).update(orders(np.random.default_rng(0)))


def test_sequences_have_rates_of_steps_and_outcomes_beside_them():
    model = SequenceClusterer(metric=["step=pay", "amount"])
    visits = [["home", "cart", "pay", "pay"], ["home", "help"]] * 50
    result = model.update(visits, outcomes=pd.DataFrame({"amount": [10, None] * 50}))
    means = {(r["metric"], r["cluster"]): r["mean"] for r in result.metrics.to_pylist()}
    paying, other = result.labels[:2]
    assert [means["step=pay", each] for each in (None, paying, other)] == [0.5, 1, 0]
    assert [means["amount", each] for each in (None, paying, other)] == [10, 10, None]


@pytest.mark.parametrize("known", [2, 9, 20])
def test_a_number_that_began_with_a_handful_of_rows_is_not_judged_by_those(known):
    for seed in range(4):
        chance = np.random.default_rng(seed)
        windows = [orders(chance, count) for count in [300, *[3_000 if seed % 2 else 300] * 7]]
        windows[0].loc[known:, "amount"] = np.nan
        windows[7]["amount"] *= 2
        results = follow(windows, bins={"amount": [20, 40, 80]})
        told = [any(each.kind == "number" for each in result.changes) for result in results]
        assert told == [False] * 7 + [True]
