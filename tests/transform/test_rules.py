"""Rules, values that cannot be computed, and keys that are."""

import json
import random
import time
import urllib.request

import pytest

from tests.harness import Tailrace, repeating, series
from tools.process import free_port, wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v varchar(40))"
CAPTURES = ["wal", "binlog", "trigger", "compare"]
BY_WORD = {"derive": {"word": "lower(v)"}, "target_key": ["word"], "on_bad_value": "quarantine"}


def long_enough(action):
    return [{"name": "long", "check": "length(v) > 1", "on_fail": action}]


def held(run):
    return [
        (each["key"]["id"], *each["rules"]) for each in json.loads(run.run("quarantine", "--json").stdout)
    ]


@pytest.mark.parametrize("capture", CAPTURES)
def test_a_held_row_keeps_its_last_good_version_until_it_is_mended(pipeline, capture):
    run = pipeline(capture, TABLE, rules=long_enough("quarantine"))
    run.source("INSERT INTO t VALUES (1, 'good'), (2, 'x'), (3, 'y'), (4, NULL)")
    run.sync()
    run.source("UPDATE t SET v = 'z' WHERE id = 1")
    run.sync()
    run.run("resync", "--table", "t")
    assert run.target.rows("t") == [(1, "good"), (4, None)]
    assert held(run) == [(1, "long"), (2, "long"), (3, "long")]
    assert run.status("tables")["rule_failures"] == {"long": 3}
    assert run.verify() == {"identical": 2}
    run.source("UPDATE t SET v = 'mended' WHERE id = 2", "DELETE FROM t WHERE id IN (1, 3)")
    run.sync()
    run.assert_equal()
    assert (held(run), run.status("tables")["quarantined"]) == ([], 0)


def test_held_rows_go_with_a_truncate_or_with_their_rule(pipeline):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 'x')", rules=long_enough("quarantine"))
    run.sync()
    run.source("TRUNCATE t", "INSERT INTO t VALUES (2, 'y'), (3, 'z')", "UPDATE t SET id = 4 WHERE id = 3")
    run.sync()
    assert held(run) == [(2, "long"), (4, "long")]
    run.configure({"name": "t", "capture": "wal"}).sync()
    run.assert_equal()
    assert held(run) == []


def test_with_fingerprints_a_held_row_leaves_the_target(pipeline):
    run = pipeline(
        "trigger",
        TABLE,
        "INSERT INTO t VALUES (1, 'good')",
        rules=long_enough("quarantine"),
        remember="fingerprints",
    )
    run.sync()
    run.source("UPDATE t SET v = 'x'")
    assert run.sync() == {"deleted": 1}
    assert held(run) == [(1, "long")]


def test_retry_looks_again_and_drop_forgets(pipeline):
    rules = [{"name": "past", "check": "to_timestamp(due) < now()", "on_fail": "quarantine"}]
    run = pipeline("trigger", "CREATE TABLE t (id int PRIMARY KEY, due int)", rules=rules)
    run.source(f"INSERT INTO t VALUES (1, {int(time.time()) + 5}), (2, 9000000000), (3, 9000000000)")
    with run.daemon():
        run.await_status("tables", quarantined=3)
        wait_until(
            lambda: "1 held row(s) released, 2 left" in run.run("quarantine", "retry", status=1).stderr,
            "the first row to be due",
        )
        assert run.target("SELECT id FROM t") == [(1,)]
        run.run("quarantine", "drop", "--key", '{"id": 2}')
        assert held(run) == [(3, "past")]


def test_a_warning_is_counted_once_and_the_row_goes_on(pipeline):
    port = free_port()
    run = pipeline("compare", TABLE, "INSERT INTO t VALUES (1, 'x'), (2, '12'), (3, 'yy')")
    entry = {"derive": {"n": "cast(v as int)"}, "on_bad_value": "warn", "rules": long_enough("warn")}
    run.configure({"name": "t", "capture": "compare"} | entry, more=f"[http]\nport = {port}")
    run.sync()
    assert '"long" has failed for 1 row(s)' in run.said
    run.sync()
    assert run.target.rows("t") == [(1, "x", None), (2, "12", 12), (3, "yy", None)]
    assert '"derive.n" has failed for 2 row(s)' in run.run("status").stdout
    with run.daemon():
        run.await_status("tables", state="running")
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
            assert (
                'table_rule_failures_total{source="src",table="t",rule="long"} 1\n' in answer.read().decode()
            )


@pytest.mark.parametrize("capture", [*CAPTURES, "reload"])
def test_a_row_stops_its_table_alone_and_nothing_is_lost(pipeline, capture):
    run = pipeline(
        capture, TABLE, "CREATE TABLE other (id int PRIMARY KEY)", "INSERT INTO t VALUES (1, '1'), (5, '5')"
    )
    run.configure(
        {"name": "t", "capture": capture, "types": {"v": "int"}}, {"name": "other", "capture": capture}
    )
    run.sync()
    for statement in ("INSERT INTO t VALUES (2, 'two'), (3, '3')", "DELETE FROM t WHERE id = 5"):
        run.source(statement, f"INSERT INTO other VALUES ({len(statement)})")
        assert "the row id = 2: types.v: a value is no bigint" in run.fails()
        assert "two" not in run.said
        assert run.target.rows("t") == [(1, 1), (5, 5)]
        run.assert_equal("other")
    run.source("UPDATE t SET v = '2' WHERE id = 2")
    run.sync()
    assert run.target.rows("t") == [(1, 1), (2, 2), (3, 3)]


def test_a_daemon_goes_on_once_the_row_is_mended(pipeline):
    run = pipeline("wal", TABLE, rules=[{"name": "long", "check": "length(v) > 1"}])
    run.source(f"INSERT INTO t SELECT n, CASE n WHEN 1500 THEN 'x' ELSE 'ok' END FROM {series(1, 3000)}")
    with run.daemon():
        run.await_status("tables", state="error")
        assert 'id = 1500: rule "long" is broken' in run.status("tables")["last_error"]
        run.source("DELETE FROM t WHERE id IN (1, 1500)")
        run.await_equal()
        run.await_status("tables", state="running")


def test_a_sqlite_value_against_its_type_fails_only_where_it_is_used(pipeline):
    table = "CREATE TABLE t (id int PRIMARY KEY, n int, m int)"
    run = pipeline("trigger", table, derive={"copy": "m", "next": "n + 1"}, on_bad_value="quarantine")
    run.source("INSERT INTO t VALUES (1, 1, 'n/a'), (2, 1.5, 0)")
    run.sync()
    assert run.target.rows("t") == [(1, 1, "n/a", "n/a", 2)]
    assert held(run) == [(2, "derive.next")]


@pytest.mark.parametrize("capture", CAPTURES)
def test_a_computed_key_has_one_owner_at_a_time(pipeline, capture):
    run = pipeline(capture, TABLE, "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'A'), (4, NULL)", **BY_WORD)
    for statement, rows, waiting in [
        ("SELECT 1", [(1, "a"), (2, "b")], [3, 4]),
        ("DELETE FROM t WHERE id IN (1, 4)", [(2, "b"), (3, "a")], []),
        ("UPDATE t SET v = CASE id WHEN 2 THEN 'a' ELSE 'b' END", [(2, "a"), (3, "b")], []),
        ("UPDATE t SET v = 'a' WHERE id = 3", [(2, "a")], [3]),
        ("UPDATE t SET v = 'c' WHERE id = 2", [(2, "c"), (3, "a")], []),
        ("UPDATE t SET id = 9 WHERE id = 2", [(3, "a"), (9, "c")], []),
    ]:
        run.source(statement)
        run.sync()
        assert run.target("SELECT id, word FROM t ORDER BY id") == rows
        assert held(run) == [(each, "target_key") for each in waiting]
        assert run.verify() == {"identical": len(rows)}


def test_a_surrogate_key_outlasts_a_replay_and_the_state_folder(pipeline, tmp_path):
    options = {"derive": {"k": "surrogate_key(v)"}, "target_key": "k", "exclude": ["id"]}
    run = pipeline("trigger", TABLE, "INSERT INTO t VALUES (1, 'a'), (2, 'b')", **options)
    run.sync()
    rows = run.target.rows("t")
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    (tmp_path / "state").rename(tmp_path / "lost")
    run.run("resync", "--all")
    assert run.target.rows("t") == rows
    run.source("DELETE FROM t WHERE id = 1")
    run.sync()
    assert run.target.rows("t") == rows[1:]


@pytest.mark.parametrize("capture", ["wal", "compare"])
def test_kills_leave_every_key_with_a_row_that_has_it(database, tmp_path, capture):
    run = Tailrace(tmp_path, database("postgres"), database("sqlite"))
    run.source(TABLE, "CREATE TABLE words (n int PRIMARY KEY, word text)")
    run.source(f"INSERT INTO words SELECT n, 'w' || n FROM {series(0, 29)}")
    entry = {
        "name": "t",
        "capture": capture,
        "where": "v <> '0'",
        "lookups": [{"name": "w", "table": "words", "on": {"n": "cast(v as int)"}, "every": "100ms"}],
        "derive": {"word": "w.word"},
        "target_key": "word",
        "on_bad_value": "quarantine",
    }
    run.configure(entry | ({"every": "50ms"} if capture == "compare" else {}))
    run.sync()
    dice, writer = random.Random(9), database(run.source.url)

    def write(number):
        key, value = dice.randrange(40), dice.randrange(30)
        writer(f"INSERT INTO t VALUES ({key}, {value}) ON CONFLICT (id) DO UPDATE SET v = excluded.v")
        writer(f"DELETE FROM t WHERE id = {dice.randrange(120)}")
        if number % 50 == 0:
            writer(f"UPDATE words SET word = 'w' || {dice.randrange(40)} WHERE n = {value}")

    with repeating(write):
        for _ in range(6):
            with run.killed_afterwards():
                goal = run.status("sources")["seq"] + 40
                wait_until(lambda goal=goal: run.status("sources")["seq"] > goal, "more events")
    run.sync()
    wanted = set(run.source("SELECT id, v, word FROM t JOIN words ON n = v::int WHERE v <> '0'"))
    found = set(run.target.rows("t"))
    assert found <= wanted
    assert {word for _, _, word in found} == {word for _, _, word in wanted}
    assert {key for key, _ in held(run)} == {key for key, _, _ in wanted - found}
    rows = {}
    for event in run.events():
        assert rows.pop(event["key"]["word"], None) == event["before"]
        rows |= {event["key"]["word"]: event["after"]}
    assert run.verify() == {"identical": len(found)}


def test_retry_needs_no_daemon(pipeline):
    run = pipeline("compare", TABLE, "INSERT INTO t VALUES (1, 'x')", rules=long_enough("quarantine"))
    run.sync()
    run.source("UPDATE t SET v = 'mended'")
    run.run("quarantine", "retry")
    run.assert_equal()


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_a_new_warning_is_counted_for_the_rows_that_are_there(pipeline, remember):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 'x'), (2, 'y')", remember=remember, exclude="v")
    run.sync()
    run.configure(
        {"name": "t", "capture": "wal", "remember": remember, "exclude": "v", "rules": long_enough("warn")}
    )
    assert run.sync() == {"identical": 2}
    run.run("resync", "--table", "t")
    assert run.status("tables")["rule_failures"] == {"long": 2}
    run.source("UPDATE t SET v = 'z' WHERE id = 1")
    run.sync()
    assert run.status("tables")["rule_failures"] == {"long": 3}


def test_a_row_that_would_be_too_large_is_held(pipeline):
    derive = dict.fromkeys("abc", "big")
    run = pipeline(
        "trigger",
        TABLE,
        "INSERT INTO t VALUES (1, '100000000'), (2, '1')",
        on_bad_value="quarantine",
        derive={"big": "lpad('', cast(v as int))"} | derive,
    )
    run.sync()
    assert held(run) == [(1, "derive")]
    assert run.target("SELECT id FROM t") == [(2,)]
