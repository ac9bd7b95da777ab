"""Users' own files are left alone, and none of their input is passed over."""

import subprocess

import pytest
from made_up import days, save
from running import COMMAND, RECORDS, command, contents, placeless, refusal, run

from catdrift import limits

ROWS = days("ab", "ab", "abcc", "ab", rows=40)


@pytest.mark.parametrize(
    "name", ["report.html", "windows", "rejected/notes.txt", "state/work/thesis.txt", "state/lock"]
)
def test_a_first_run_refuses_a_folder_with_a_name_that_it_would_write(tmp_path, name):
    source, path = save(tmp_path / "rows.csv", ROWS), tmp_path / "out" / name
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    assert name in refusal("run", source, "--output", tmp_path / "out", *RECORDS)
    assert contents(tmp_path / "out") == {path: b"mine"}


@pytest.mark.parametrize("pattern", ["", "/", "/*.csv"])
def test_the_input_folder_is_refused_as_the_output(tmp_path, pattern):
    source = save(tmp_path / "rows.csv", ROWS)
    assert "their own" in refusal("run", f"{tmp_path}{pattern}", "--output", tmp_path, *RECORDS)
    assert list(tmp_path.iterdir()) == [source]


def test_the_output_may_hold_the_input_or_lie_within_it(tmp_path):
    for number, rows in enumerate([ROWS[:90], ROWS[90:]]):
        save(tmp_path / "a" / "in" / f"{number}.csv", rows)
        holding = run(tmp_path / "a" / "in", tmp_path / "a", *RECORDS)
        within = run(tmp_path / "a" / "in", tmp_path / "a" / "in" / "_out", *RECORDS)
    assert len(holding.assignments) == len(within.assignments) == len(ROWS)


def test_label_overwrites_neither_state_nor_input(tmp_path):
    source, new = save(tmp_path / "rows.csv", ROWS), save(tmp_path / "new.csv", ROWS[:9])
    results, before = run(source, tmp_path / "out", *RECORDS), contents(tmp_path)
    state = tmp_path / "out" / "state"
    for target in (
        source,
        new,
        state / "manifest.avro",
        *state.glob("*/*"),
        *results.paths("windows"),
    ):
        assert "another --output" in refusal(
            "label", new, "--model", tmp_path / "out", "--output", target
        )
    assert contents(tmp_path) == before


def test_a_linked_subfolder_is_read_and_a_broken_link_is_an_error(tmp_path):
    save(tmp_path / "in" / "a.csv", ROWS[:90])
    (tmp_path / "in" / "more").symlink_to(save(tmp_path / "other" / "b.csv", ROWS[90:]).parent)
    (tmp_path / "other" / "loop").symlink_to(tmp_path / "in")
    assert len(run(tmp_path / "in", tmp_path / "out", *RECORDS).assignments) == len(ROWS)
    (tmp_path / "in" / "gone").symlink_to(tmp_path / "unmounted")
    assert "gone cannot be read" in refusal("run", tmp_path / "in", "--output", tmp_path / "out")


@pytest.mark.parametrize("pattern", ["", "/*/*.csv"])
def test_a_subfolder_that_cannot_be_read_is_an_error(tmp_path, unshare, pattern):
    save(tmp_path / "in" / "open" / "a.csv", ROWS)
    (tmp_path / "in" / "shut").mkdir(0)
    # In a namespace without users, not even root may read it.
    arguments = ["run", f"{tmp_path}/in{pattern}", "--output", tmp_path / "out", *RECORDS]
    ended = subprocess.run(
        [unshare, "--user", *COMMAND, *arguments], capture_output=True, text=True
    )
    (tmp_path / "in" / "shut").rmdir()
    assert (ended.returncode, "shut" in ended.stderr) == (2, True)


@pytest.mark.parametrize("folder", ["windows", "clusters", "state/rows", "state/ledgers"])
def test_a_damaged_file_is_named_and_a_rebuild_replaces_it(tmp_path, folder):
    run(save(tmp_path / "in" / "a.csv", ROWS[:150]), tmp_path / "out", *RECORDS)
    paths = list((tmp_path / "out" / folder).iterdir())
    for path in paths:
        path.write_bytes(path.read_bytes()[:60] + bytes(40) + path.read_bytes()[100:-9])
    arguments = [
        "run",
        save(tmp_path / "in" / "b.csv", ROWS[::-1]).parent,
        "--output",
        tmp_path / "out",
    ]
    message = refusal(*arguments, status=1)
    assert any(path.name in message for path in paths)
    assert "--rebuild" in message
    rebuilt = run(tmp_path / "in", tmp_path / "out", "--rebuild")
    assert placeless(rebuilt) == placeless(
        run(tmp_path / "in" / "b.csv", tmp_path / "once", *RECORDS)
    )


def test_empty_windows_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WINDOWS", 3_000)
    arguments = ["run", save(tmp_path / "rows.csv", ROWS), "--output", tmp_path / "out"]
    ended = command(*arguments, *RECORDS[:3], "1m", *RECORDS[4:])
    assert (ended.status, "with the empty ones" in ended.error) == (2, True)
