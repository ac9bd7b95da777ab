"""What holds for every run, however it is fed and executed."""

import random
from collections import Counter

import duckdb
import pandas as pd
import pytest
from made_up import COLUMNS, days, events, save
from running import BOTH, DAILY, LOG, RECORDS, alarms, placeless, run, statuses, tables

import catdrift
from catdrift.io.sources import file_splits
from catdrift.model import summaries
from catdrift.rows import related_rows, samples
from catdrift.store import input_stats
from catdrift.transforms.batch import write

ROWS = days("ab", "ab", ("ab", 5), "ab", "abcc", "abcc", "ab", "ab")
OPTIONS = [*BOTH, "--id", "ref", "--until", "2024-03-09"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return save(tmp_path_factory.mktemp("plain") / "rows.csv", ROWS)


@pytest.fixture(scope="module")
def plain(source):
    return run(source, source.parent / "out", *OPTIONS)


@pytest.mark.parametrize("branch", ["records", "sequences"])
def test_a_change_and_its_end_are_found(plain, branch):
    expected = [
        "first",
        "stable",
        "too_small",
        "recurring",
        "drift",
        "stable",
        "recurring",
        "stable",
    ]
    assert statuses(plain, branch) == expected
    assert alarms(plain, branch) == [2, 4]


def test_cluster_counts_agree_with_assignments(plain):
    assigned = Counter(
        (r["branch"], r["window_id"], r["cluster"]) for r in plain.assignments.to_pylist()
    )
    assert assigned == {
        (r["branch"], r["window_id"], r["cluster"]): r["row_count"]
        for r in plain.clusters.to_pylist()
    }
    assert assigned.total() == 2 * len(ROWS)


def test_row_order_and_column_order_make_no_difference(plain, tmp_path):
    shuffled = [dict(reversed(row.items())) for row in random.Random(0).sample(ROWS, len(ROWS))]
    assert placeless(
        run(save(tmp_path / "rows.csv", shuffled), tmp_path / "out", *OPTIONS)
    ) == placeless(plain)


def test_two_workers_equal_one(plain, source, tmp_path):
    assert tables(run(source, tmp_path / "out", *OPTIONS, "--workers", 2)) == tables(plain)


def test_prism_equals_the_local_runner(plain, source, tmp_path, prism):
    assert tables(run(source, tmp_path / "out", *OPTIONS, "--", *prism)) == tables(plain)


@pytest.mark.parametrize("format", ["csv", "jsonl", "avro", "parquet"])
def test_the_format_in_and_out_makes_no_difference(plain, tmp_path, format):
    results = run(
        save(tmp_path / f"rows.{format}", ROWS), tmp_path / "out", *OPTIONS, "--format", format
    )
    assert tables(results, without=["source"]) == tables(plain, without=["source"])


def test_the_in_memory_classes_equal_the_pipeline(plain):
    models = {
        "records": catdrift.RecordClusterer(columns=COLUMNS),
        "sequences": catdrift.SequenceClusterer(),
    }
    for window in plain.windows.to_pylist():
        rows = [row for row in ROWS if row["time"][:10] == f"{window['window_start']:%F}"]
        result = models[window["branch"]].update(
            rows if window["branch"] == "records" else [r["path"] for r in rows],
            time=window["window_start"],
        )
        assigned = [
            r
            for r in plain.assignments.to_pylist()
            if (r["branch"], r["window_id"]) == (window["branch"], window["window_id"])
        ]
        assert [result.status, result.score, result.omega, result.summary] == [
            window[n] for n in ("status", "score", "omega", "summary")
        ]
        assert result.labels.tolist() == [row["cluster"] for row in assigned]
        assert result.distances.tolist() == [row["distance"] for row in assigned]


@pytest.mark.parametrize("shuffled", [False, True])
def test_sampled_windows_give_the_same_tables_however_they_are_cut_up(
    source, tmp_path, monkeypatch, shuffled
):
    monkeypatch.setattr(samples, "MOST_ROWS", 9)
    whole = run(source, tmp_path / "whole", *BOTH)
    monkeypatch.setattr(file_splits, "SPLIT_BYTES", 3_000)
    monkeypatch.setattr(related_rows, "GROUP_CELLS", 500)
    monkeypatch.setattr(input_stats, "SHARD_CELLS", 300)
    monkeypatch.setattr(input_stats, "_FRAGMENT_CELLS", 10**6 if shuffled else 0)
    monkeypatch.setattr(summaries, "_FEW_BYTES", 0)
    monkeypatch.setattr(write, "LEAST_FILE_BYTES", 0)
    cut_up = run(source, tmp_path / "cut", *BOTH)
    assert len(cut_up.paths("assignments")) > 3 * len(whole.paths("assignments"))
    assert tables(cut_up) == tables(whole)
    assert sum(cut_up.clusters["row_count"].to_pylist()) == 2 * len(ROWS)


def test_every_row_is_assigned_or_rejected_in_each_branch(tmp_path):
    rows = [dict(row) for row in ROWS]
    rows[3]["time"], rows[7]["path"] = "soon", " "
    results = run(save(tmp_path / "rows.csv", [*rows, rows[9]]), tmp_path / "out", *OPTIONS)
    rejected = [
        (r["row_index"], r["branch"], r["reason"][:12]) for r in results.rejected.to_pylist()
    ]
    assert sorted(rejected, key=repr) == sorted(
        [
            (3, None, "has no reada"),
            (7, "sequences", "the sequence"),
            (len(rows), "records", "duplicate"),
            (len(rows), "sequences", "duplicate"),
        ],
        key=repr,
    )
    assert Counter(results.assignments["branch"].to_pylist()) == {
        "records": len(rows) - 1,
        "sequences": len(rows) - 2,
    }


def test_each_key_has_its_own_model_and_tiny_keys_lose_no_row(tmp_path):
    big = [row | {"shop": "big"} for row in ROWS]
    tiny = [row | {"shop": f"../{i // 2}"} for i, row in enumerate(ROWS[:300])]
    keyed = run(
        save(tmp_path / "all.csv", big + tiny), tmp_path / "keyed", *RECORDS, "--key", "shop"
    )
    alone = run(save(tmp_path / "big.csv", big), tmp_path / "alone", *RECORDS)
    own = [row | {"key": ""} for row in keyed.windows.to_pylist() if row["key"] == "big"]
    assert own == alone.windows.to_pylist()
    assert len(keyed.assignments) == len(big) + 300
    assert len(set(keyed.assignments["key"].to_pylist())) == 151
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "all.csv",
        "alone",
        "big.csv",
        "keyed",
    ]


def test_an_event_log_gives_one_whole_sequence_for_each_case(tmp_path):
    log = [event | {"case": event["case"].replace("r0", "NA")} for event in events(ROWS)]
    results = run(save(tmp_path / "log.csv", log), tmp_path / "out", *LOG)
    cases = {
        row["id"]: (row["events"], f"{row['window_start']:%F}")
        for row in results.assignments.to_pylist()
    }
    counts, last_day = Counter(e["case"] for e in log), {e["case"]: e["time"][:10] for e in log}
    assert cases == {case: (counts[case], last_day[case]) for case in counts}
    assert "NA" in cases
    assert any(last_day[row["ref"]] != row["time"][:10] for row in ROWS[1:])


def test_only_the_idle_gap_cuts_a_case_and_ties_keep_file_order(tmp_path):
    steps = [("10:00", "z"), ("10:00", "a"), ("10:30", "m"), ("11:01", "b")]
    source = save(
        tmp_path / "log.csv",
        [{"time": f"2024-03-01 {t}", "case": "c", "step": s} for t, s in steps],
    )
    assert run(source, tmp_path / "whole", *LOG[:-2]).clusters["example"].to_pylist() == [
        "z → a → m → b"
    ]
    assert run(source, tmp_path / "cut", *LOG).assignments["events"].to_pylist() == [3, 1]


def test_count_windows_follow_file_order_across_files(tmp_path):
    save(tmp_path / "in" / "b.csv", ROWS[130:250])
    save(tmp_path / "in" / "a.jsonl", ROWS[:130])
    results = run(tmp_path / "in", tmp_path / "out", "--window-rows", 100, "--id", "ref")
    assert {r["id"]: r["window_id"] for r in results.assignments.to_pylist()} == {
        f"r{i}": i // 100 for i in range(250)
    }
    assert statuses(results) == ["first", "stable", "open"]
    assert results.windows["window_start"].null_count == 3


def test_small_and_empty_windows_are_judged_by_their_row_count_alone(tmp_path):
    source = save(tmp_path / "rows.csv", days(("ab", 200), ("ab", 1), ("ab", 0), ("ab", 200)))
    results = run(source, tmp_path / "out", *DAILY, "--until", "2024-03-06")
    assert statuses(results) == ["first", "too_small", "empty", "recurring", "empty"]
    assert alarms(results) == [1, 4]


def test_windows_that_the_data_only_partly_covers_raise_no_alarm(tmp_path):
    rows = [
        row | {"half": "pm" if row["time"][11:] >= "12" else "am"}
        for row in days(*["ab"] * 4, rows=400)
    ]
    results = run(save(tmp_path / "rows.csv", rows[200:-200]), tmp_path / "out", *DAILY)
    assert statuses(results) == ["first", "first", "stable", "open"]


def test_other_tools_read_the_tables_as_they_are(plain):
    for name in ("windows", "rejected", "lineage"):
        count = duckdb.sql(f"select count(*) from '{plain.folder}/{name}/*.parquet'").fetchall()[0][
            0
        ]
        assert count == len(pd.read_parquet(f"{plain.folder}/{name}")) == len(getattr(plain, name))
    keywords = {
        word
        for (word,) in duckdb.sql(
            "select keyword_name from duckdb_keywords() where keyword_category = 'reserved'"
        ).fetchall()
    }
    assert not keywords & {
        column for name in tables(plain) for column in getattr(plain, name).column_names
    }


def test_keys_and_ids_are_never_folded(tmp_path):
    names = ["Paris", "paris ", "PARIS", "caf\u00e9", "cafe\u0301", "007", "7"]
    rows = [ROWS[0] | {"shop": name, "ref": name} for name in names]
    results = run(
        save(tmp_path / "rows.csv", rows),
        tmp_path / "out",
        *RECORDS,
        "--key",
        "shop",
        "--id",
        "ref",
    )
    assert {(row["key"], row["id"]) for row in results.assignments.to_pylist()} == set(
        zip(names, names, strict=True)
    )
