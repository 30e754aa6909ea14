"""What MySQL and MariaDB are sent ahead: how many round trips it takes, and what follows when it fails."""

import contextlib
import itertools

import pytest

from tests.harness import Database, Tailrace, series
from tools.mysql import FLAVOURS
from tools.process import wait_until
from tools.relay import Relay

each_flavour = pytest.mark.parametrize("flavour", FLAVOURS)

LOADS = ("upsert", "soft_delete", "history", "append")
CURRENT = {"upsert": "true", "soft_delete": "_deleted_at IS NULL", "history": "_valid_to IS NULL"}
TWO_STATEMENTS = "''; DO 1; -- \\"
NOTES = "CREATE TABLE t (id int PRIMARY KEY, n int, note text, seen timestamp)"


@contextlib.contextmanager
def far_target(run):
    with Relay(run.target.url, 0.002) as relay:
        near = run.file.read_text()
        run.file.write_text(near.replace(run.target.url, relay.url))
        yield relay
        run.file.write_text(near)


def trips_of(relay, change, has_arrived):
    """The second lowest of five: the first commit makes the writers, and any may meet a periodic check."""
    trips = []
    for number in range(100, 105):
        before = relay.round_trips
        change(number)
        wait_until(lambda number=number: has_arrived(number), "the commit")
        trips.append(relay.round_trips - before)
    return sorted(trips)[1]


@each_flavour
def test_a_commit_to_many_tables_takes_two_round_trips(database, tmp_path, flavour):
    run = Tailrace(tmp_path, database("postgres"), database(flavour))
    tables = {f"{load}{number}": load for load, number in itertools.product(LOADS, range(3))}
    for table in tables:
        run.source(
            f"CREATE TABLE {table} (id int PRIMARY KEY, email varchar(40), n int)",
            f"INSERT INTO {table} SELECT n, 'e' || n, 0 FROM {series(1, 9)}",
        )
    run.configure(*({"name": f"{load}*", "capture": "wal", "load": load} for load in LOADS)).sync()
    run.target("ALTER TABLE upsert1 ADD UNIQUE (email)", "ALTER TABLE soft_delete1 ADD UNIQUE (email)")
    script = "UPDATE {0} SET n = {1}; DELETE FROM {0} WHERE id > 9; INSERT INTO {0} VALUES ({1}, '{1}{2}', 0)"
    with far_target(run) as relay, run.daemon():
        trips = trips_of(
            relay,
            lambda number: run.source("; ".join(script.format(t, number, TWO_STATEMENTS) for t in tables)),
            lambda number: run.target(f"SELECT 1 FROM upsert0 WHERE id = {number}"),
        )
    assert trips <= 4
    for table, load in tables.items():
        select = f"SELECT id, email, n FROM {table}"
        if load in CURRENT:
            assert sorted(run.target(f"{select} WHERE {CURRENT[load]}")) == sorted(run.source(select))
    assert run.target.one("SELECT count(*) FROM append2 WHERE _label = 'changed' AND id < 10") == 5 * 9


@each_flavour
def test_empty_enums_are_queued_and_leave_the_session_strict(pipeline, flavour):
    create = "CREATE TABLE t (id int PRIMARY KEY, e enum('a'), u int, v varchar(9))"
    run = pipeline("binlog", create, "SET sql_mode = ''", target=flavour)
    run.target("CREATE TABLE t (id int PRIMARY KEY, e enum('a'), u int UNIQUE, v varchar(9) CHARSET latin1)")
    run.sync()
    with far_target(run) as relay, run.daemon():
        trips = trips_of(
            relay,
            lambda number: run.source(f"INSERT INTO t VALUES ({number}, 'none', {number}, '')"),
            lambda number: run.target(f"SELECT 1 FROM t WHERE id = {number}"),
        )
        run.source("UPDATE t SET u = 201 - u WHERE id <= 101")  # The queued statement fails.
        run.await_equal()
        run.source("INSERT INTO t VALUES (1, 'a', 1, 'ж')")
        run.await_message("key id = 1")
    assert trips <= 4
    assert run.target("SELECT * FROM t WHERE id = 1") == []


@each_flavour
def test_a_backlog_takes_few_round_trips(pipeline, flavour):
    run = pipeline("wal", NOTES, f"INSERT INTO t SELECT n FROM {series(1, 9)}", target=flavour)
    run.sync()
    rows = f"SELECT n, NULLIF(n % 3, 0), repeat('é', n % 200), '2024-01-01' FROM {series(10, 20_000)}"
    with far_target(run) as relay, run.daemon():
        run.source("UPDATE t SET n = 1")
        run.await_equal()
        before = relay.round_trips
        run.source(f"INSERT INTO t {rows}")
        wait_until(lambda: run.target.one("SELECT count(*) FROM t") == 20_000, "the rows")
        assert relay.round_trips - before <= 20
    run.assert_equal()


def test_what_was_sent_ahead_of_a_deadlock_is_not_committed(pipeline):
    rows = f"INSERT INTO t SELECT n, 0 FROM {series(1, 4000)}"
    run = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY, n int)", rows, target="mariadb")
    run.sync()
    other = Database(run.target.url)
    other("CREATE TABLE ballast (n int)", "BEGIN", "INSERT INTO ballast SELECT seq FROM seq_1_to_20000")
    other("SELECT * FROM t WHERE id = 500 FOR UPDATE")

    def counter(name):
        return int(run.target(f"SHOW GLOBAL STATUS LIKE 'Innodb_{name}'")[0][1])

    run.source("UPDATE t SET n = 1")
    with run.daemon():
        wait_until(lambda: counter("row_lock_current_waits"), "the write to wait")
        other("SELECT * FROM t WHERE id = 1 FOR UPDATE")  # The lighter transaction is rolled back.
        run.await_message("Deadlock")
        assert run.target.one("SELECT max(n) FROM t") == 0
        other("ROLLBACK")
        run.await_equal()


@pytest.mark.parametrize("width", [1, 4000])
def test_what_was_sent_ahead_does_not_wait_for_a_lock_again_and_again(pipeline, width):
    """The wide rows are more than the sockets can hold."""
    rows = f"INSERT INTO t SELECT n, 0 FROM {series(1, 2000)}"
    run = pipeline("wal", NOTES, rows, target="mariadb")
    run.sync()
    run.target(
        "CREATE SEQUENCE tried NOCACHE",
        "CREATE TRIGGER hurry BEFORE INSERT ON t FOR EACH ROW "
        "SET @tried = NEXTVAL(tried), SESSION innodb_lock_wait_timeout = 1",
    )
    other = Database(run.target.url)
    other("BEGIN", "SELECT count(*) FROM t FOR UPDATE")
    run.source(f"UPDATE t SET n = 1, note = repeat('x', {width}), seen = '2024-01-01'")
    with run.daemon():
        run.await_message("table public.t: Lock wait timeout")
        assert run.target.one("SELECT NEXTVAL(tried)") <= 8
        other("ROLLBACK")
        run.await_equal()


@each_flavour
def test_new_rows_that_the_target_has_already_are_overwritten(pipeline, flavour):
    run = pipeline("wal", NOTES, target=flavour)
    run.sync()
    run.target("INSERT INTO t VALUES (2000, 1, 'surplus', NULL)")
    run.source(f"INSERT INTO t SELECT n, n FROM {series(1, 3000)}")
    run.sync()
    run.assert_equal()


@pytest.fixture
def large_values(pipeline, flavour):
    rows = f"INSERT INTO t SELECT n, 0, repeat(md5(n::text), 1000), '2024-01-01' FROM {series(1, 20)}"
    run = pipeline("wal", NOTES, rows, target=flavour)
    run.sync()
    return run


@each_flavour
def test_large_values_are_not_sent_again_and_a_missing_row_is_mended(large_values):
    run = large_values
    run.target("ALTER TABLE t MODIFY seen datetime(6) ON UPDATE CURRENT_TIMESTAMP(6)")
    run.source("UPDATE t SET n = id")
    with far_target(run) as relay:
        run.sync()
    assert relay.bytes_to_server < 20 * 32_000 / 10
    run.assert_equal()
    run.target("DELETE FROM t WHERE id = 7")
    run.source("UPDATE t SET n = NULL")
    run.sync()
    run.assert_equal()


@each_flavour
def test_a_trigger_is_given_whole_rows(large_values):
    run = large_values
    run.target("CREATE TRIGGER mark BEFORE UPDATE ON t FOR EACH ROW SET NEW.note = concat(NEW.note, '!')")
    for number in (1, 2):
        run.source(f"UPDATE t SET n = {number}")
        run.sync()
    assert run.target("SELECT DISTINCT n, length(note) FROM t") == [(2, 32_001)]
