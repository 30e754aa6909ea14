"""When tables are polled, `without_key` and `emit_identical`."""

import datetime

import pytest

from tests.harness import ENGINES
from tests.tracking import track

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text)"
ROWS = "INSERT INTO t (id, name) VALUES (1, 'a'), (2, 'b')"
CLOCK = {"name": "clock", "capture": "compare", "every": "10ms"}


def let_the_daemon_go_round(run):
    for _ in range(3):
        run.source("INSERT INTO clock SELECT count(*) FROM clock")
        run.await_equal("clock")


def in_twelve_hours():
    return f"0 {(datetime.datetime.now(datetime.UTC).hour + 12) % 24} * * *"


@pytest.mark.parametrize("capture", ["trigger", "timestamp", "log_table", "compare", "reload"])
@pytest.mark.parametrize(
    "when", [{"every": "1h"}, {"schedule": in_twelve_hours(), "timezone": "UTC"}], ids=min
)
def test_a_restart_causes_no_extra_poll(pipeline, capture, when):
    run = pipeline(capture, TABLE, ROWS, "CREATE TABLE clock (id int PRIMARY KEY)")
    run.configure(track(run.source, capture) | when, CLOCK).sync()
    with run.daemon():
        let_the_daemon_go_round(run)
    run.source("DELETE FROM t")
    with run.daemon():
        let_the_daemon_go_round(run)
    assert run.target.rows("t") == [(1, "a"), (2, "b")]
    run.sync()
    assert run.target.rows("t") == []


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"schedule": "61 * * * *"}, 'has "61" for the minute'),
        ({"schedule": "@daily", "timezone": "Mars/Olympus"}, 'there is no time zone "Mars/Olympus"'),
        ({"schedule": "@daily", "every": "1h"}, "every and schedule are both set"),
        ({"without_key": "skip"}, "without_key is only for a name with *"),
    ],
)
def test_a_bad_option_is_named_with_its_line(pipeline, options, complaint):
    said = pipeline("compare", TABLE, **options).run("check", status=2).stderr
    assert "tailrace.toml:" in said
    assert complaint in said


@pytest.mark.parametrize("engine", ENGINES)
def test_without_key_decides_on_the_tables_of_a_wildcard(pipeline, engine):
    heap = ["CREATE TABLE heap (n int UNIQUE)", "INSERT INTO heap VALUES (NULL), (NULL)"]
    run = pipeline("trigger", TABLE, ROWS, *heap, source=engine, name="*")
    assert 'fallback = "compare"' in run.fails(status=2)
    run.assert_equal()
    wildcard = {"name": "*", "capture": "trigger"}
    assert run.configure(wildcard | {"without_key": "skip"}).sync() == {}
    assert run.target.rows("heap") is None
    assert run.configure(wildcard | {"without_key": "reload"}).sync() == {"new": 2}
    run.assert_equal("heap")
    listed = [line.split()[2:4] for line in run.run("check").stdout.splitlines()[1:]]
    assert listed == [["reload", "-"], ["trigger", "id"]]
    # A table that is named is never skipped.
    assert "there is no primary key" in run.configure(
        wildcard | {"without_key": "skip"}, {"name": "heap"}
    ).fails(2)


@pytest.mark.parametrize("capture", ["wal", "trigger", "compare"])
def test_emit_identical_stores_what_is_otherwise_only_counted(pipeline, capture):
    run = pipeline(capture, TABLE, ROWS, emit_identical=True)
    run.sync()
    run.events()
    run.source("UPDATE t SET name = 'a'")
    assert run.sync() == {"identical": 1, "changed": 1}
    assert run.changes() == [("identical", (1, "a"), (1, "a")), ("changed", (2, "b"), (2, "a"))]
    run.assert_equal()
    run.configure({"name": "t", "capture": capture})
    run.source("UPDATE t SET name = 'a'")
    run.sync()
    assert run.changes() == []
