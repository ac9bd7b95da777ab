"""Groups are few, last, and are what their names say."""

import random
from collections import defaultdict

import numpy as np
import pytest
from made_up import orders, save
from running import DAILY, placeless, run

import catdrift

KINDS = "vwxyz"


def records(count, kinds, seed):
    chance = random.Random(seed)
    return [
        {f"c{j}": kind if chance.random() < 0.85 else chance.choice(KINDS) for j in range(6)}
        for kind in chance.choices(kinds, k=count)
    ]


def sequences(count, kinds, seed):
    chance = random.Random(seed)
    return [
        [
            "start",
            *(f"{kind}{i}" for i in range(6) if chance.random() < 0.9),
            f"n{chance.randrange(9)}",
            "end",
        ]
        for kind in chance.choices(kinds, k=count)
    ]


BRANCHES = [(catdrift.RecordClusterer, records), (catdrift.SequenceClusterer, sequences)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("first", ["v", KINDS])
@pytest.mark.parametrize(("clusterer", "rows"), BRANCHES)
def test_a_small_first_window_does_not_decide_k(clusterer, rows, first, seed):
    model = clusterer()
    model.update(rows(25, first, seed))
    results = [model.update(rows(400, KINDS, 10 * seed + i)) for i in range(1, 7)]
    assert 4 <= len(set(results[-1].labels)) <= results[-1].k <= 8


@pytest.mark.parametrize(("clusterer", "rows"), BRANCHES)
def test_a_restless_stream_of_a_few_kinds_keeps_a_few_ids_and_names(clusterer, rows):
    model, names, chance = clusterer(), defaultdict(set), random.Random(0)
    for week in range(40):
        kinds = "".join(kind * chance.choice([1, 1, 3, 9]) for kind in KINDS)
        clusters = model.update(rows(300, kinds, week)).clusters.to_pylist()
        assert len({each["name"] for each in clusters}) == len(clusters)
        for each in clusters:
            names[each["cluster"]].add(each["name"])
    assert len(names) <= 8
    assert max(map(len, names.values())) <= 3


def test_a_group_whose_kind_has_gone_does_not_lend_its_name_to_others():
    model, rows, labels, names = catdrift.RecordClusterer(3), [], [], {}
    for day in range(30):
        rows += (window := orders(300, "abc" if day < 2 else "ab", day, noise=0.3))
        result = model.update(window)
        labels += result.labels.tolist()
        names |= {each["cluster"]: each["name"] for each in result.clusters.to_pylist()}
    for cluster, name in names.items():
        members = [row for row, label in zip(rows, labels, strict=True) if label == cluster]
        for column, value in (claim.split(" = ") for claim in name.split(", ")):
            assert np.mean([row[column] == value for row in members]) >= 0.5


def test_a_sequence_group_is_named_by_a_path_with_its_rare_step():
    usual = ["open", "check", "approve", "pay", "close"]
    rows = [usual] * 200 + [[*usual[:2], "fraud", "review", *usual[2:]]] * 30
    result = catdrift.SequenceClusterer(2).update(rows)
    names = {each["cluster"]: each["name"] for each in result.clusters.to_pylist()}
    for row in (0, -1):
        assert names[result.labels[row]] in " → ".join(rows[row])
    assert "fraud" in names[result.labels[-1]]


def test_a_sequence_group_splits_when_there_is_evidence_and_the_others_keep_their_ids():
    def rows(count, seed):
        halves = sequences(count, "vvxy", seed)
        return [row if "v" in row[1] + row[2] else [*row, *"abcd"] for row in halves]

    model = catdrift.SequenceClusterer()
    first = model.update(rows(20, 0))
    results = [model.update(rows(20, seed)) for seed in range(1, 25)]
    probe = rows(20, 0)
    kept = model.label(probe) == first.labels
    assert results[-1].k >= 3
    assert kept.mean() > 0.6
    assert not any(result.alarm for result in results)


def aged(count, youngest, oldest, day):
    chance = random.Random(day)
    extra = (
        {"time": f"2024-03-0{day}", "age": chance.randint(youngest, oldest)} for _ in range(count)
    )
    return [row | more for row, more in zip(orders(count, seed=day), extra, strict=True)]


def test_a_small_start_does_not_decide_the_bins(tmp_path):
    windows = [aged(25, 18, 24, 1), aged(400, 18, 90, 2), aged(400, 18, 90, 3)]
    model = catdrift.RecordClusterer()
    results = [model.update(window) for window in windows]
    assert " to <" in " ".join(results[-1].clusters["example"].to_pylist())

    save(tmp_path / "in" / "1.csv", windows[0])
    run(tmp_path / "in", tmp_path / "out", *DAILY)
    save(tmp_path / "in" / "2.csv", windows[1] + windows[2])
    resumed = run(tmp_path / "in", tmp_path / "out")
    assert placeless(resumed) == placeless(run(tmp_path / "in", tmp_path / "once", *DAILY))
