"""`verify` and `verify --repair`."""

import json

import pytest

from tests.harness import ENGINES, repeating, series
from tests.tracking import track
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20))"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a')"
DRIFT = (
    "UPDATE t SET name = 'drift' WHERE id = 1",
    "DELETE FROM t WHERE id = 2",
    "INSERT INTO t VALUES (8, 'stray')",
)
ONE_OF_EACH = {"identical": 1, "changed": 1, "new": 1, "deleted": 1}


@pytest.mark.parametrize("target", ENGINES)
@pytest.mark.parametrize("source", ENGINES)
def test_drift_is_found_and_repaired(pipeline, source, target):
    tailrace = pipeline("trigger", TABLE, ROWS, source=source, target=target)
    tailrace.sync()
    assert tailrace.verify() == {"identical": 3}
    tailrace.target(*DRIFT)
    assert tailrace.verify(status=3) == ONE_OF_EACH
    assert "new (id = 2)" in tailrace.run("verify", status=3).stderr
    assert tailrace.verify("--repair") == ONE_OF_EACH
    tailrace.assert_equal()
    assert len(tailrace.events()) == 3


@pytest.mark.parametrize(
    "options",
    [{"remember": "fingerprints"}, {"capture": "reload"}, {"capture": "reload", "remember": "fingerprints"}],
)
def test_repair_needs_no_stored_rows(pipeline, options):
    tailrace = pipeline("trigger", TABLE, ROWS).configure({"name": "t", "capture": "trigger", **options})
    tailrace.sync()
    tailrace.target(*DRIFT)
    assert tailrace.verify("--repair") == ONE_OF_EACH
    tailrace.assert_equal()


@pytest.mark.parametrize("key", [{}, {"key": ["id"]}], ids=["keyless", "keyed"])
def test_a_reloaded_table_is_compared_with_its_source(pipeline, key):
    tailrace = pipeline(
        "reload", "CREATE TABLE t (id int, n int)", "INSERT INTO t VALUES (1, 0), (2, 0)", **key
    )
    tailrace.sync()
    tailrace.source(f"INSERT INTO t VALUES ({3 if key else 1}, 0)")
    assert tailrace.verify(status=3) == {"identical": 2, "new": 1}
    assert len(tailrace.target.rows("t")) == 2
    tailrace.target("UPDATE t SET id = 9 WHERE id = 2")
    assert tailrace.verify("--repair") == {"identical": 1, "new": 2, "deleted": 1}
    tailrace.assert_equal()


def passed_over(tailrace, status=0):
    """What the JSON lists. The text must not call it equal."""
    result = tailrace.run("verify", "--json", status=status)
    assert "equal" not in result.stderr
    return {(each["table"], each["sink"]): each["what"] for each in json.loads(result.stdout)["passed_over"]}


def test_targets_of_events_and_tables_with_problems_are_listed(pipeline):
    tailrace = pipeline("trigger", TABLE, ROWS, "CREATE TABLE u (id int PRIMARY KEY)")
    tables = [
        {"name": "t", "capture": "trigger"},
        {"name": "u", "capture": "trigger", "load": "append", "sinks": ["dst"]},
    ]
    tailrace.configure(*tables, more='[sinks.files]\nurl = "jsonl:files"').sync()
    assert set(passed_over(tailrace)) == {("t", "files"), ("u", "dst")}
    assert tailrace.said.count("passed over: the whole target") == 2
    tailrace.source("DROP TABLE u")
    assert "no such table" in passed_over(tailrace, status=2)["u", None]


def test_rows_in_quarantine_are_listed(pipeline):
    tailrace = pipeline(
        "trigger", TABLE, ROWS, rules=[{"name": "r", "check": "id < 3", "on_fail": "quarantine"}]
    )
    tailrace.sync()
    assert passed_over(tailrace) == {("t", "dst"): "1 row(s) that are in quarantine"}


@pytest.mark.parametrize("sink", ["", 'on_existing = "keep"'])
def test_held_deletes_are_a_difference(pipeline, sink):
    tailrace = pipeline("compare", TABLE, f"INSERT INTO t SELECT n, 'a' FROM {series(1, 2000)}")
    tailrace.configure({"name": "t", "capture": "compare"}, sink=sink).sync()
    tailrace.source("DELETE FROM t")
    tailrace.fails()
    assert tailrace.verify(status=3) == {"deleted": 2000}
    assert "--allow-deletes" in tailrace.said


def test_a_column_that_a_paused_target_lacks_is_a_difference(pipeline):
    tailrace = pipeline("trigger", TABLE, ROWS)
    tailrace.sync()
    tailrace.run("pause", "--sink", "dst")
    tailrace.source("ALTER TABLE t ADD empty int")
    (table,) = json.loads(tailrace.run("verify", "--json", status=3).stdout)["tables"]
    assert table["missing_columns"] == ["empty"]
    tailrace.run("resume", "--sink", "dst")
    assert tailrace.verify() == {"identical": 3}


def test_what_capture_has_missed_is_repaired_for_every_sink(pipeline, database):
    tailrace = pipeline("log_table", TABLE, ROWS)
    other = database("sqlite")
    tailrace.configure(track(tailrace.source, "log_table"), more=f'[sinks.other]\nurl = "{other.url}"').sync()
    tailrace.source('DROP TRIGGER "t log UPDATE"')
    tailrace.sync()
    tailrace.source(DRIFT[0])
    assert tailrace.verify("--sink", "dst", status=3) == {"identical": 2, "changed": 1}
    tailrace.run("verify", "--sink", "dst", "--repair")
    assert other.rows("t") == tailrace.target.rows("t") == tailrace.source.rows("t")


@pytest.mark.parametrize("capture", ["wal", "binlog", "trigger", "compare"])
def test_changes_in_flight_raise_no_alarm_and_hide_no_drift(pipeline, database, capture):
    tailrace = pipeline(capture, TABLE, f"INSERT INTO t SELECT n, 'a' FROM {series(1, 5000)}")
    tailrace.sync()
    writer = database(tailrace.source.url)

    def churn(n):
        writer(
            f"UPDATE t SET name = '{n}' WHERE id IN (10, {11 + n * 37 % 4000})",
            f"INSERT INTO t VALUES ({n + 9000}, 'brief')",
            f"DELETE FROM t WHERE id = {n + 8995}",
        )

    with tailrace.daemon(), repeating(churn) as done:
        tailrace.await_message("capturing")
        wait_until(lambda: len(done) > 20, "some traffic")
        for _ in range(3):
            assert set(tailrace.verify()) == {"identical"}
        tailrace.target("UPDATE t SET name = 'drift' WHERE id = 1")
        found = tailrace.verify("--repair")
        assert (found["changed"], set(found)) == (1, {"identical", "changed"})
    tailrace.sync()
    tailrace.assert_equal()


def test_changes_that_wait_for_a_stopped_daemon_raise_no_alarm(pipeline):
    tailrace = pipeline("wal", TABLE, ROWS)
    tailrace.sync()
    tailrace.source(*DRIFT, "ALTER TABLE t ADD n int DEFAULT 5")
    assert tailrace.verify() == {"identical": 3}


def test_a_sink_that_is_stuck_differs_and_the_reason_is_told(pipeline):
    tailrace = pipeline("trigger", TABLE, ROWS)
    tailrace.target("CREATE TABLE t (id int PRIMARY KEY, name text CHECK (name <> 'drift'))")
    tailrace.sync()
    tailrace.source(DRIFT[0])
    with tailrace.daemon():
        tailrace.await_message("CHECK constraint failed")
        result = tailrace.run("verify", "--repair", "--json", status=3)
    assert "CHECK constraint failed" in result.stderr
    (table,) = json.loads(result.stdout)["tables"]
    assert (table["changed"], table["repaired"]) == (1, False)


def test_before_the_first_run_it_compares_and_loads_nothing(pipeline):
    tailrace = pipeline("trigger", TABLE, ROWS)
    assert tailrace.verify(status=3) == {"new": 3}
    assert tailrace.source.own_objects() == []
    assert tailrace.target.rows("t") is None
    assert 'no table "tt"' in tailrace.run("verify", "--table", "tt", status=2).stderr


def test_columns_outside_compare_are_not_compared(pipeline):
    tailrace = pipeline(
        "compare",
        "CREATE TABLE t (id int PRIMARY KEY, a int, seen int)",
        "INSERT INTO t VALUES (1, 1, 1)",
        compare=["a"],
    )
    tailrace.sync()
    tailrace.source("UPDATE t SET seen = 2")
    assert tailrace.verify() == {"identical": 1}
    assert passed_over(tailrace) == {("t", "dst"): "the columns outside `compare` (seen)"}


@pytest.mark.parametrize(
    ("target", "types"),
    [
        ("postgres", "id numeric(9, 2), n text, f numeric, j jsonb, c char(9), u text, at text"),
        *[
            (
                "mysql",
                "id varchar(9), n decimal(9, 3), f double, j json, c char(9), u char(36), at timestamp(6)",
            )
        ]
        * ("mysql" in ENGINES),
        ("sqlite", "id real, n numeric, f text, j text, c text, u text, at datetime"),
    ],
)
def test_a_target_with_other_types_is_equal_where_it_holds_the_values(pipeline, target, types):
    tailrace = pipeline(
        "wal",
        "CREATE TABLE t (id int PRIMARY KEY, n numeric(5, 2), f real, j json, c text, u uuid, "
        "at timestamptz)",
        """INSERT INTO t SELECT n, 1.5, 0.1, '{"b": 1.0, "a": [ "\\u00fc" ]}', 'pad', gen_random_uuid(), """
        """now() FROM generate_series(1, 3) n""",
        target=target,
    )
    tailrace.target(f"CREATE TABLE t ({types}, PRIMARY KEY (id))")
    tailrace.sync()
    assert tailrace.verify() == {"identical": 3}
    tailrace.target(
        "UPDATE t SET n = '1.51' WHERE id = 1",
        """UPDATE t SET j = '{"b": 2}' WHERE id = 2""",
        "UPDATE t SET id = 4 WHERE id = 3",
    )
    assert tailrace.verify("--repair") == {"changed": 2, "new": 1, "deleted": 1}


def test_changes_that_a_stuck_sink_cannot_load_are_not_in_flight(pipeline, database):
    tailrace = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 0)")
    tailrace.target("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n = 0))")
    tailrace.sync()
    writer = database(tailrace.source.url)
    writer("UPDATE t SET n = -1")
    with repeating(lambda n: writer(f"UPDATE t SET n = {n}")):
        assert tailrace.verify(status=3) == {"changed": 1}
