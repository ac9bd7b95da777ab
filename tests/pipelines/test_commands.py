"""The commands as a person meets them."""

import csv
import json
import os
import random
import shlex
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from made_up import days, events, save
from running import BOTH, COMMAND, DAILY, LOG, RECORDS, command, contents, refusal, run

import catdrift

ROWS = days("ab", "ab", "abcc", "ab", rows=60)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    ended = subprocess.run([*COMMAND, "demo"], cwd=folder, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout, catdrift.read(folder / "catdrift-demo-flights")


def test_the_demo_finds_the_blizzard_and_the_recovery(demo):
    told, results = demo
    windows = {f"{row['window_start']:%m-%d}": row for row in results.windows.to_pylist()}
    assert [day for day, row in windows.items() if row["alarm"]] == ["02-08"]
    assert windows["02-09"]["incident"] == windows["02-08"]["window_id"]
    assert results.changes.slice(0, 1).select(["field", "value"]).to_pylist() == [
        {"field": "status", "value": "cancelled"}
    ]
    ids = {
        day: {
            r["cluster"] for r in results.clusters.to_pylist() if r["window_id"] == w["window_id"]
        }
        for day, w in windows.items()
    }
    assert (windows["02-10"]["status"], ids["02-10"]) == ("recurring", ids["02-07"])
    assert (len(ids), min(map(len, ids.values())) >= 2) == (28, True)
    assert told.splitlines()[1:3] == [
        "On 8 February 2013, status = cancelled rose from 1% to 51% of rows (472, against 23 expected).",
        "On 10 February 2013, it was back to how it was on 7 February 2013, with the same groups.",
    ]


def test_the_sessions_demo_finds_the_new_behaviour_and_can_be_repeated(tmp_path):
    told = command("demo", "sessions", "--output", tmp_path).out
    assert "synthetic" in told
    assert told.splitlines()[1].startswith("On 12 March 2024, the step card_declined is new")
    assert command("demo", "sessions", "--output", tmp_path).out == told


def test_explain_gives_a_windows_reasons_and_groups(demo):
    folder = demo[1].folder
    told = command("explain", folder, "--window", "2013-02-08").out
    assert all(part in told for part in ("Fri 8 Feb 2013: drift", "51%", "New groups: ", "share"))
    assert "Still off since 8 February" in command("explain", folder, "--window", "2013-02-09").out
    calm = demo[1].windows.to_pylist()[10]
    told = command("explain", folder, "--window", calm["window_id"]).out
    assert f"Closest to an alarm: {calm['closest']}." in told
    assert " expected" in calm["closest"]
    assert "run from 21 January 2013 to 17 February 2013" in refusal(
        "explain", folder, "--window", "2020-01-01"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere.csv --window-rows 5", "nowhere.csv: no such file"),
        ("'*.avro' --window-rows 5", "file matches *.avro"),
        ("rows.csv --time Tme --window 1d", "rows.csv: no column 'Tme'. Did you mean 'time'?"),
        ("rows.csv --window-rows 5 --columns city,zzz", "no column 'zzz'. It has 'time', 'ref'"),
        ("rows.csv --windw 1d", "Did you mean"),
        ("rows.csv", "--window-rows N"),
        ("rows.csv --time time", "--time needs --window"),
        ("rows.csv --time time --window 1M", "--window must be a length of time"),
        ("rows.csv --time time --window 1d --timezone Europe/Pariss", "Europe/Paris,"),
        ("rows.csv --time time --window 1d --until whenever", "--until must be a time"),
        ("rows.csv --time time --window 1d --until 2142-01-01", "would make all later rows late"),
        ("rows.csv --time time --window 1d --time-format %d/%M/%Y", "a month for any day"),
        ("rows.csv --window-rows 5 --bin city=1", "'city' has none"),
        ("rows.csv --window-rows 5 --key city", "--window-rows cannot be used with --key"),
        ("rows.csv --window-rows 5 --k 1001", "--k must be auto or 1 to 1,000"),
        ("rows.csv --window-rows 5 --mute cty", "--mute: no column 'cty'. Did you mean 'city'?"),
        ("rows.csv --time time --window 1d --key city --mute city", "would mute every key"),
        ("rows.csv --window-rows 5 --threshold 1 --mute city", "the paper's rule alone"),
        ("rows.csv --window-rows 5 --sensitivity 3", "'low' or 'normal' or 'high'"),
        ("rows.csv --window-rows 5 --alpha 0", "--alpha must be a number above 0"),
        ("rows.csv --window-rows 5 --bin city=9,1", "rising edges"),
        ("rows.csv --window-rows 5 -- --runner=DataflowRunner", "Use a gs:// path"),
        ("rows.csv --window-rows 5 -- --runner=Nonesuch", "Nonesuch"),
        ("projects/my-shop/subscriptions/s --window 1m -- --runner=direct", "--columns"),
        (
            "projects/my-shop/subscriptions/s --window 1m --case a --event b -- --runner=direct",
            "--idle-gap",
        ),
        (
            "projects/p/subscriptions/s --window 1m --columns a -- --runner=direct",
            "Invalid PubSub project name",
        ),
        ("projects/p/subscriptions/s --window 1m --columns a", "--runner=DirectRunner"),
        ("kafka://localhost/orders --window 1m --columns a", "kafka://HOST:PORT/TOPIC"),
        ("kafka://localhost:9092/orders --window 1m --columns a", "templates/flink.sh"),
    ],
)
def test_a_mistake_gets_one_clear_line(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(save(tmp_path / "rows.csv", ROWS).parent)
    assert cause in refusal("run", "--output", "out", *shlex.split(arguments))


def test_an_error_in_a_worker_process_is_one_line_too(tmp_path):
    source = save(tmp_path / "rows.csv", [row | {"time": "never"} for row in ROWS[:50]] + ROWS)
    arguments = ["run", source, "--output", tmp_path / "out", *RECORDS, "--workers", "2"]
    ended = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
    assert "50 of 290 rows" in ended.stderr


def has_progress(output):
    return any(each.stat().st_size for each in output.glob("state/work/*/progress"))


def test_workers_listen_on_loopback_alone_and_die_with_their_run(tmp_path):
    rows = [row | {"shop": i % 300} for i, row in enumerate(days(*["ab"] * 20, rows=900))]
    source = save(tmp_path / "rows.csv", rows)
    arguments = ["run", source, "--output", tmp_path / "out", *RECORDS, "--key", "shop"]
    with psutil.Popen([*COMMAND, *arguments, "--workers", "2"]) as process:
        while not has_progress(tmp_path / "out"):
            assert process.poll() is None
            time.sleep(0.02)
        workers = process.children(recursive=True)
        sockets = [each for own in (process, *workers) for each in own.net_connections()]
        process.kill()
    listening = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    assert listening
    assert listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert len(workers) == 2
    alive = psutil.wait_procs(workers, timeout=3)[1]
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_worker_that_is_killed_fails_the_run_in_one_line(tmp_path, has_begun):
    rows = [row | {"shop": i % 300} for i, row in enumerate(days(*["ab"] * 20, rows=900))]
    source = save(tmp_path / "rows.csv", rows)
    arguments = ["run", source, "--output", tmp_path / "out", *RECORDS, "--key", "shop"]
    with psutil.Popen(
        [*COMMAND, *arguments, "--workers", "2"], stderr=subprocess.PIPE, text=True
    ) as process:
        while not process.children() or (has_begun and not has_progress(tmp_path / "out")):
            assert process.poll() is None
            time.sleep(0.02)
        process.children()[0].kill()
        try:
            (line,) = process.communicate(timeout=120)[1].splitlines()
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert "A worker process ended" in line
    assert not (tmp_path / "out/state/manifest.avro").exists()


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from catdrift.pipelines.cli import invoke; invoke(['run', '--help']); "
        "sys.exit(bool({'numpy', 'pyarrow', 'apache_beam'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([{"when; $(it's)": row["time"], "city": row["city"]} for row in ROWS], "--window"),
        ([{"city": row["city"], "device": row["device"]} for row in ROWS], "--window-rows"),
        (
            [
                {"time": e["time"], "Case ID": e["case"], "Activity": e["step"]}
                for e in events(ROWS)
            ],
            "--case",
        ),
        (ROWS, "--sequence"),
    ],
    ids=["times", "no times", "event log", "sequences"],
)
def test_the_command_that_inspect_suggests_works_unedited(tmp_path, monkeypatch, rows, expected):
    monkeypatch.chdir(save(tmp_path / "my $file.csv", rows).parent)
    program, *arguments = shlex.split(command("inspect", "my $file.csv").out.splitlines()[-1])
    assert (program, expected in arguments, command(*arguments).status) == ("catdrift", True, 0)
    assert len(catdrift.read("catdrift-out").assignments) == len(ROWS)


def test_label_scores_rows_without_learning(tmp_path):
    results = run(
        save(tmp_path / "rows.csv", ROWS), tmp_path / "out", *BOTH, "--until", "2024-03-05"
    )
    before = contents(tmp_path / "out")
    new = [{"extra": i, **dict(reversed(row.items()))} for i, row in enumerate(ROWS[-60:])]
    assert (
        command(
            "label",
            save(tmp_path / "new.parquet", new),
            "--model",
            tmp_path / "out",
            "--output",
            tmp_path / "x.jsonl",
        ).status
        == 0
    )
    labelled = [json.loads(line) for line in (tmp_path / "x.jsonl").read_text().splitlines()]
    assigned = results.assignments["cluster"].to_pylist()
    assert [row["cluster"] for row in labelled] == assigned[180:240]
    assert [row["sequence_cluster"] for row in labelled] == assigned[-60:]
    assert [{name: row[name] for name in new[0]} for row in labelled] == new
    assert contents(tmp_path / "out") == before
    lacking = save(tmp_path / "lacking.csv", [{"city": "Oslo", "path": "a"}])
    assert "no column 'device'" in refusal(
        "label", lacking, "--model", tmp_path / "out", "--output", tmp_path / "x.csv"
    )


def test_label_gives_each_event_its_cases_cluster_and_keeps_unusable_rows(tmp_path):
    source = save(tmp_path / "log.csv", events(ROWS[:60]))
    results = run(source, tmp_path / "out", *LOG)
    source.write_text(source.read_text() + "too,many,fields,here\n")
    assert (
        "1 lack a cluster"
        in command("label", source, "--model", tmp_path / "out", "--output", tmp_path / "x.csv").out
    )
    *labelled, last = csv.DictReader((tmp_path / "x.csv").open())
    assert {(r["case"], int(r["cluster"])) for r in labelled} == {
        (r["id"], r["cluster"]) for r in results.assignments.to_pylist()
    }
    assert (last["unparsed"], last["cluster"]) == ("too,many,fields,here", "")


def test_label_joins_cases_whose_events_are_scattered_over_many_batches(tmp_path, monkeypatch):
    rows = events(ROWS)
    run(save(tmp_path / "log.csv", rows), tmp_path / "out", *LOG)
    random.Random(0).shuffle(rows)
    rows[7] |= {"case": ""}
    source = save(tmp_path / "shuffled.csv", rows)

    def labelled(name):
        ended = command("label", source, "--model", tmp_path / "out", "--output", tmp_path / name)
        assert "1 lack a cluster" in ended.out
        return list(csv.DictReader((tmp_path / name).open()))

    at_once = labelled("at_once.csv")
    monkeypatch.setattr("catdrift.io.sources.file.BLOCK_BYTES", 500)
    monkeypatch.setattr("catdrift.rows.related_rows.GROUP_CELLS", 500)
    assert labelled("in_parts.csv") == at_once
    assert [row["case"] for row in at_once] == [str(row["case"]) for row in rows]
    assert len({row["cluster"] for row in at_once}) > 2


def test_workers_that_were_started_for_no_work_are_ended(tmp_path):
    source = save(tmp_path / "rows.csv", ROWS)
    run(source, tmp_path / "out", *RECORDS)
    before = set(psutil.Process().children())
    assert (
        "No new input" in command("run", source, "--output", tmp_path / "out", "--workers", 2).out
    )
    assert set(psutil.Process().children()) <= before


def test_users_values_stay_text_in_the_terminal_and_in_csv(tmp_path):
    value = "=1+1 [bold]\x1b[2J"
    rows = [
        row | {"city": value} if i >= 120 else row
        for i, row in enumerate(days("a", "a", "a", "a", rows=60))
    ]
    ended = command(
        "run",
        save(tmp_path / "rows.csv", rows),
        "--output",
        tmp_path / "out",
        *DAILY,
        "--format",
        "csv",
    )
    assert "city = =1+1 [bold]\\x1b[2J is new" in ended.out
    cells = {
        cell
        for path in (tmp_path / "out").glob("*/*.csv")
        for row in csv.reader(path.open())
        for cell in row
    }
    assert f"'{value}" in cells
    assert not any(cell.startswith("=") for cell in cells)
    assert catdrift.read(tmp_path / "out").changes["value"][0].as_py() == value


def test_a_terminal_gets_a_progress_bar_and_no_noise(tmp_path):
    import pty

    ours, theirs = pty.openpty()
    source = save(tmp_path / "rows.csv", days(*["ab"] * 150, rows=30))
    arguments = [*COMMAND, "run", source, "--output", tmp_path / "out", *BOTH]
    process = subprocess.Popen(
        arguments, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error.
        while chunk := os.read(ours, 65_536):
            shown += chunk
    assert process.wait() == 0
    assert b"Clustering 4,500 rows" in shown or b"Labelling 4,500 rows" in shown
    assert not any(noise in shown for noise in (b"Traceback", b"WARNING", b"apache_beam"))
