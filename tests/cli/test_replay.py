"""`checkpoints` and `replay`."""

import contextlib
import json

import pytest

from tests.harness import ENGINES, series

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text)"


def checkpoints(tailrace):
    return json.loads(tailrace.run("checkpoints", "--json").stdout)


def replay(tailrace, start, *words, status=0):
    return tailrace.run("replay", "--sink", "dst", "--from", start, *words, status=status)


def damaged(pipeline, capture="trigger", **options):
    """Three checkpoints, each with a row of t and of u."""
    tailrace = pipeline(capture, TABLE, TABLE.replace(" t ", " u "), **options)
    tailrace.configure({"name": "*", "capture": capture})
    tailrace.sync()
    for id in (1, 2, 3):
        tailrace.source(
            "BEGIN", f"INSERT INTO t VALUES ({id}, 'ok')", f"INSERT INTO u VALUES ({id}, 'ok')", "COMMIT"
        )
        tailrace.sync()
    tailrace.target("UPDATE t SET name = 'bad'", "UPDATE u SET name = 'bad'")
    return tailrace


def names(tailrace, table="t"):
    return [name for _, name in tailrace.target.rows(table)]


@pytest.mark.parametrize("by", ["seq", "time"])
@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("target", ENGINES)
def test_a_replay_loads_what_comes_after_the_point(pipeline, target, running, by):
    tailrace = damaged(pipeline, "wal", target=target)
    with tailrace.daemon() if running else contextlib.nullcontext():
        if running:
            tailrace.await_message("capturing")
        points = checkpoints(tailrace)
        assert [point["seq"] for point in points] == [2, 4, 6]
        assert [point["position"] for point in points] == [
            event["position"] for event in tailrace.events()[1::2]
        ]
        replay(tailrace, points[0][by], "--wait")
        assert names(tailrace) == names(tailrace, "u") == ["bad", "ok", "ok"]
        if running:
            tailrace.source("INSERT INTO t VALUES (4, 'later')")
            tailrace.await_rows([(1, "bad"), (2, "ok"), (3, "ok"), (4, "later")])


def test_replays_of_single_tables_add_up_and_leave_the_others_alone(pipeline):
    tailrace = damaged(pipeline, "wal")
    replay(tailrace, 2, "--table", "t")
    replay(tailrace, 4, "--table", "u")
    assert names(tailrace) == ["bad"] * 3
    tailrace.source("INSERT INTO u VALUES (4, 'later')")
    tailrace.sync()
    assert (names(tailrace), names(tailrace, "u")) == (["bad", "ok", "ok"], ["bad", "bad", "ok", "later"])


def test_a_dry_run_counts_and_changes_nothing(pipeline):
    tailrace = damaged(pipeline, "wal")
    (table,) = json.loads(replay(tailrace, 2, "--dry-run", "--table", "u", "--json").stdout)["tables"]
    assert (table["table"], table["new"]) == ("public.u", 2)
    tailrace.sync()
    assert names(tailrace, "u") == ["bad"] * 3


def test_a_replay_needs_neither_the_source_nor_its_password(pipeline):
    tailrace = damaged(pipeline)
    tailrace.file.write_text(
        tailrace.file.read_text().replace(tailrace.source.url, "postgresql://u:${UNSET}@127.0.0.1:1/gone")
    )
    replay(tailrace, 0, "--wait")
    assert names(tailrace) == ["ok"] * 3


@pytest.mark.parametrize(
    "spelling",
    ["2020-01-01T00:00:00Z", "2020-01-01 00:00:00+05:30", "2020-01-01t00:00:00.5z", "2020-01-01 00:00 UTC"],
)
def test_a_time_before_the_first_event_replays_everything(pipeline, spelling):
    tailrace = damaged(pipeline)
    replay(tailrace, spelling, "--wait")
    assert names(tailrace) == ["ok"] * 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["7"], "there is no event 7; the last is 6"),
        (["2020-01-01 00:00:00"], "names no time zone"),
        (["yesterday"], "neither an event's number nor a time"),
        (["0", "--table", "tt"], 'has no table "tt"'),
        (["0", "--source", "scr"], 'there is no source "scr"'),
    ],
)
def test_a_wrong_request_is_refused(pipeline, words, message):
    tailrace = damaged(pipeline)
    assert message in replay(tailrace, *words, status=2).stderr
    tailrace.sync()
    assert names(tailrace) == ["bad"] * 3


def test_a_point_that_is_no_longer_retained_is_refused(pipeline):
    tailrace = damaged(pipeline)
    first, *_, last = checkpoints(tailrace)
    tailrace.configure({"name": "*", "capture": "trigger"}, top='retain = "1ms"').sync()
    assert checkpoints(tailrace) == []
    for start in (first["seq"], first["time"]):
        assert f"the oldest point is seq 6, at {last['time']}" in replay(tailrace, start, status=1).stderr
    replay(tailrace, last["time"])


def test_the_events_of_a_requested_replay_are_retained_while_the_sink_is_down(pipeline):
    tailrace = damaged(pipeline)
    replay(tailrace, 0)
    working = tailrace.configure({"name": "*", "capture": "trigger"}, top='retain = "1ms"').file.read_text()
    tailrace.file.write_text(working.replace(tailrace.target.url, "sqlite:/no/such/folder.db"))
    tailrace.fails()
    tailrace.file.write_text(working)
    tailrace.sync()
    assert names(tailrace) == ["ok"] * 3


def test_a_failing_replay_says_why(pipeline):
    tailrace = damaged(pipeline)
    tailrace.target("CREATE TRIGGER no BEFORE UPDATE ON t BEGIN SELECT raise(ABORT, 'frozen'); END")
    with tailrace.daemon():
        tailrace.await_message("capturing")
        assert "frozen" in replay(tailrace, 0, "--wait", status=1).stderr
        tailrace.target("DROP TRIGGER no")
        tailrace.await_equal()


def test_json_lines_get_replayed_events_twice(pipeline, tmp_path):
    tailrace = pipeline("trigger", TABLE, "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    tailrace.configure({"name": "t", "capture": "trigger"}, more='[sinks.files]\nurl = "jsonl:out"').sync()
    tailrace.run("replay", "--sink", "files", "--from", 1, "--wait")
    (file,) = (tmp_path / "out").glob("*.jsonl")
    assert [json.loads(line)["seq"] for line in file.read_text().splitlines()] == [1, 2, 2]


def test_a_replay_from_within_a_reload_repeats_no_row_of_a_table_without_a_key(pipeline):
    tailrace = pipeline("reload", "CREATE TABLE t (n int)", f"INSERT INTO t SELECT n % 2 FROM {series(1, 5)}")
    tailrace.sync()
    replay(tailrace, 3, "--wait")
    tailrace.assert_equal()


def test_a_replay_across_a_new_key_keeps_what_only_the_target_has(pipeline):
    table = "CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL UNIQUE)"
    tailrace = pipeline("trigger", table, "INSERT INTO t VALUES (1, 'a')")
    tailrace.sync()
    tailrace.target("ALTER TABLE t ADD mine text", "UPDATE t SET mine = 'kept'")
    tailrace.configure({"name": "t", "capture": "trigger", "key": ["name"]}).sync()
    tailrace.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert tailrace.target.rows("t") == [(1, "a", "kept")]


def test_a_replay_after_a_repair_opens_no_second_version(pipeline):
    table = "CREATE TABLE t (id int PRIMARY KEY)"
    tailrace = pipeline("trigger", table, "INSERT INTO t VALUES (1), (2)", load="history")
    tailrace.sync()
    tailrace.target("DELETE FROM t WHERE id = 1")
    tailrace.run("verify", "--repair")
    tailrace.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert tailrace.target("SELECT id FROM t WHERE _valid_to IS NULL ORDER BY 1") == [(1,), (2,)]


@pytest.mark.parametrize("target", ["sqlite", "postgres", "mariadb"])
def test_a_replay_that_loads_a_rejected_version_ends_the_one_before(pipeline, target):
    run = pipeline("trigger", "CREATE TABLE t (id integer PRIMARY KEY, n int)", target=target)
    run.configure({"name": "t", "capture": "trigger", "load": "history"}, sink='on_error = "quarantine"')
    run.source("INSERT INTO t VALUES (1, 1), (2, 2)")
    run.sync()
    run.target("CREATE UNIQUE INDEX picky ON t (n)")
    run.source("UPDATE t SET n = 2 WHERE id = 1")
    run.sync()
    assert run.status("sinks")["quarantined"] == 1
    run.target("DROP INDEX picky" + (" ON t" if run.target.is_mysql else ""))
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert run.target("SELECT id, n FROM t WHERE _valid_to IS NULL ORDER BY id") == [(1, 2), (2, 2)]
    (_, end), (start, _) = run.target("SELECT _valid_from, _valid_to FROM t WHERE id = 1 ORDER BY _seq")
    assert end == start
    assert run.status("sinks")["quarantined"] == 0
