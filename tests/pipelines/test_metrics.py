"""The `metrics` table against pandas, and an event log's waits."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from made_up import days, events, save
from running import DAILY, LOG, RECORDS, alarms, command, placeless, refusal, run

import catdrift

METRICS = ["amount", "outcome=paid", "amount/items"]
OPTIONS = [part for each in METRICS for part in ("--metric", each)]


def sales(seed=0):
    chance, rows = np.random.default_rng(seed), pd.DataFrame(days(*["abc"] * 4, rows=300))
    rows["amount"] = chance.lognormal(3, 2, len(rows)) * chance.choice([1, 1, 1, -1], len(rows))
    rows.loc[::17, "amount"] = np.nan
    rows.loc[::41, "amount"] = np.inf
    return rows.assign(
        items=chance.integers(4, size=len(rows)), n=chance.integers(4, size=len(rows))
    )


@pytest.mark.parametrize("weight", [[], ["--weight", "n"]])
def test_totals_means_and_quantiles_are_those_of_pandas(tmp_path, weight):
    rows = sales()
    rows.to_csv(tmp_path / "a.csv", index=False)
    results = run(tmp_path / "a.csv", tmp_path / "out", *RECORDS, *OPTIONS, *weight)
    labels = results.assignments.to_pandas().set_index("row_index")
    rows = rows.join(labels[["window_id", "cluster"]]).replace(np.inf, np.nan)
    rows = rows.loc[rows.index.repeat(rows["n"] if weight else 1)]
    assert len(results.metrics) == 3 * (len(results.windows) + len(results.clusters))
    for found in results.metrics.to_pylist():
        own = rows[rows["window_id"] == found["window_id"]]
        own = own if found["cluster"] is None else own[own["cluster"] == found["cluster"]]
        values = own["outcome"].eq("paid") * 1.0 if "=" in found["metric"] else own["amount"]
        count = own["items"][values.notna()].sum() if "/" in found["metric"] else values.count()
        assert [found[name] for name in ("count", "total", "mean")] == pytest.approx(
            [count, values.sum(), values.sum() / count], rel=1e-9
        )
        if "/" not in found["metric"]:
            assert [found["median"], found["p95"]] == pytest.approx(
                values.quantile([0.5, 0.95]).tolist(), rel=0.01
            )


def test_metrics_do_not_depend_on_files_runs_or_the_interface(tmp_path):
    rows = sales()
    rows.to_csv(tmp_path / "all.csv", index=False)
    once = run(tmp_path / "all.csv", tmp_path / "once", *RECORDS, *OPTIONS)
    for number, part in enumerate((rows[:500], rows[500:])):
        part.sample(frac=1, random_state=0).to_parquet(tmp_path / f"{number}.parquet", index=False)
        parts = run(tmp_path / f"{number}.parquet", tmp_path / "parts", *RECORDS, *OPTIONS)
    assert placeless(parts) == placeless(once)
    model = catdrift.RecordClusterer(columns=RECORDS[-1], metric=METRICS)
    first = model.update(rows[:300]).metrics
    assert sorted(first.to_pylist(), key=repr) == sorted(
        once.metrics.select(first.column_names).to_pylist()[: len(first)], key=repr
    )


def test_a_misspelt_metric_is_refused_before_anything_is_saved(tmp_path):
    sales().to_csv(tmp_path / "a.csv", index=False)
    arguments = "run", tmp_path / "a.csv", "--output", tmp_path / "out", *DAILY
    assert "Did you mean 'amount'" in refusal(*arguments, "--metric", "amonut")
    assert "--metric amount" in command("inspect", tmp_path / "a.csv").out


def slow_log(tmp_path):
    """From the tenth day, `track` comes after 25 minutes and not 5."""
    log = events(days(*["ab"] * 13))
    for event in (e for e in log if e["step"] == "track" and e["time"] > "2024-03-10"):
        event["time"] = (datetime.fromisoformat(event["time"]) + timedelta(minutes=20)).isoformat()
    return save(tmp_path / "log.csv", log)


def test_a_slow_step_is_named(tmp_path):
    results = run(slow_log(tmp_path), tmp_path / "out", *LOG)
    assert alarms(results, "sequences") == [9]
    told = results.changes["sentence"][0].as_py()
    assert told == "the wait before track: the median rose from 5 min to 25 min (of 58 waits)"
    assert not alarms(
        run(slow_log(tmp_path), tmp_path / "muted", *LOG, "--mute", "wait", "--mute", "duration"),
        "sequences",
    )


def test_each_group_of_cases_has_its_duration_and_its_rate(tmp_path):
    source = slow_log(tmp_path)
    results = run(source, tmp_path / "out", *LOG, "--metric", "duration", "--metric", "step=pay")
    log = pd.read_csv(source, parse_dates=["time"]).groupby("case")
    totals = results.metrics.to_pandas().dropna(subset="cluster").groupby("metric")["total"].sum()
    assert totals["duration"] == (log["time"].max() - log["time"].min()).dt.total_seconds().sum()
    assert totals["step=pay"] == log["step"].agg(lambda steps: "pay" in set(steps)).sum()
    told = " ".join(command("explain", tmp_path / "out").out.split())
    assert "has 100%, against 0% in the rest" in told
    assert "median duration" in command("explain", tmp_path / "out", "--window", "2024-03-05").out
