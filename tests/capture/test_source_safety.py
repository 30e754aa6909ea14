"""Tailrace aborts no transaction, holds up no shutdown, and says what it cannot prevent."""

import contextlib
import subprocess
import time

import pytest

from tests.harness import ENGINES, SERVERS, Tailrace, repeating, series
from tools.mysql import FLAVOURS
from tools.postgres import Cluster
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int)"
ROWS = f"INSERT INTO t SELECT n, 0 FROM {series(1, 4)}"
BUSY = "the table is in use"


def triggers(run):
    query = "SELECT count(*) FROM information_schema.triggers WHERE trigger_schema = database()"
    return run.source.one(query if run.source.is_mysql else "SELECT count(*) FROM pg_trigger")


def write_while_tailrace_works(application, process, statement):
    """Writes as soon as Tailrace queues for the table's lock, or else once it has given up."""
    queued = (
        "SELECT 1 FROM information_schema.processlist WHERE state LIKE '%metadata lock%' AND db = database()"
    )
    wait_until(lambda: application(queued) or process(), "Tailrace to ask for the lock")
    application(statement, "COMMIT")


@pytest.mark.parametrize("engine", FLAVOURS)
def test_a_transaction_that_has_read_the_table_can_write_while_triggers_come_and_go(
    pipeline, database, engine
):
    run = pipeline("trigger", TABLE, ROWS, source=engine, target="sqlite")
    application = database(run.source.url)
    application("BEGIN", "SELECT * FROM t")
    with run.daemon():
        write_while_tailrace_works(application, lambda: BUSY in run.log.read_text(), "UPDATE t SET n = 1")
    run.sync()
    run.assert_equal()

    application("BEGIN", "SELECT * FROM t")
    with (
        open(run.log, "w") as log,
        subprocess.Popen(run.command("teardown", "--yes"), stderr=log) as teardown,
    ):
        write_while_tailrace_works(application, lambda: BUSY in run.log.read_text(), "UPDATE t SET n = 2")
    assert teardown.returncode == 0
    assert run.source.own_objects() == []


@pytest.mark.parametrize("engine", FLAVOURS)
def test_the_triggers_on_a_parent_abort_no_transaction(pipeline, database, engine):
    run = pipeline(
        "trigger",
        "CREATE TABLE parent (id int PRIMARY KEY) SELECT 1 AS id",
        "CREATE TABLE t (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)",
        source=engine,
    )
    application = database(run.source.url)
    application("BEGIN", "SELECT * FROM parent")
    with run.daemon():
        write_while_tailrace_works(
            application, lambda: BUSY in run.log.read_text(), "INSERT INTO parent VALUES (2)"
        )
    run.sync()
    assert triggers(run) == 4


@pytest.mark.parametrize("engine", SERVERS)
def test_triggers_get_onto_a_table_that_is_written_all_the_time(pipeline, database, engine):
    run = pipeline("trigger", TABLE, ROWS, source=engine, target="sqlite")

    def writer(key):
        session = database(run.source.url)
        return repeating(
            lambda number: session("BEGIN", f"UPDATE t SET n = {number} WHERE id = {key}", "COMMIT")
        )

    with contextlib.ExitStack() as writers:
        done = [writers.enter_context(writer(key)) for key in range(1, 5)]
        wait_until(lambda: all(done), "the writers")
        with run.daemon():
            wait_until(lambda: run.target.rows("t"), "the first load")
    run.sync()
    run.assert_equal()


@pytest.mark.parametrize("engine", FLAVOURS)
def test_transactions_that_read_and_then_write_all_the_time_are_never_aborted(pipeline, database, engine):
    run = pipeline("trigger", TABLE, ROWS, source=engine, target="sqlite")
    session = database(run.source.url)

    def read_and_write(number):
        session(
            "BEGIN", "SELECT * FROM t", f"UPDATE t SET n = {number} WHERE id = 1", "DO sleep(0.002)", "COMMIT"
        )

    with repeating(read_and_write) as done, run.daemon():
        wait_until(lambda: done and (run.target.rows("t") or BUSY in run.log.read_text()), "an attempt")
    run.sync()
    run.assert_equal()


def test_postgres_never_queues_the_application_behind_a_long_transaction(pipeline, database):
    run = pipeline("trigger", TABLE, ROWS, source="postgres", target="sqlite")
    slow, impatient = database(run.source.url), database(run.source.url)
    slow("BEGIN", "UPDATE t SET n = 1 WHERE id = 1")
    impatient("SET lock_timeout = '20ms'")
    with repeating(lambda number: impatient(f"UPDATE t SET n = {number} WHERE id = 2")), run.daemon():
        run.await_message(BUSY)
    slow("COMMIT")
    run.sync()
    run.assert_equal()


def test_postgres_holds_no_partition_while_it_waits_for_another(pipeline, database):
    run = pipeline(
        "trigger",
        TABLE + " PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (3)",
        "CREATE TABLE high PARTITION OF t DEFAULT",
        ROWS,
        source="postgres",
        target="sqlite",
    )
    application = database(run.source.url)
    application("SET deadlock_timeout = '10ms'", "BEGIN", "UPDATE high SET n = 1")
    with run.daemon():
        queued = "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'relation'"
        wait_until(lambda: run.source(queued) or BUSY in run.log.read_text(), "Tailrace to ask for the lock")
        application("UPDATE low SET n = 1", "COMMIT")
    run.sync()
    run.assert_equal()


def test_sqlite_lets_a_transaction_that_has_read_go_on_to_write(pipeline, database):
    run = pipeline("trigger", TABLE, ROWS)
    application = database(run.source.url)
    application("BEGIN", "SELECT * FROM t")
    with run.daemon():
        wait_until(lambda: (run.folder / "state/control.sock").exists(), "the daemon")
        time.sleep(0.5)  # The application takes its time between the two statements.
        application("UPDATE t SET n = 1", "COMMIT")
        run.await_equal()


def test_a_published_table_that_loses_its_key_is_unpublished(pipeline):
    run = pipeline("wal", TABLE, ROWS)
    run.sync()
    run.source("ALTER TABLE t DROP CONSTRAINT t_pkey")
    run.run("run", "--once", status=None)
    assert run.source("SELECT tablename FROM pg_publication_tables") == []
    run.source("UPDATE t SET n = 1", "DELETE FROM t WHERE id = 1")


def test_a_full_stream_lets_postgres_shut_down_and_loses_nothing(database, tmp_path):
    with Cluster() as server:
        run = Tailrace(tmp_path, database(server.create_database()), database("sqlite"))
        run.source("CREATE TABLE t (id int PRIMARY KEY, v text)")
        run.configure({"name": "t", "capture": "wal"}, top='max_size = "1MB"').sync()
        run.run("pause", "--sink", "dst")
        with run.daemon():
            run.source(f"INSERT INTO t SELECT n, repeat('x', 1000) FROM {series(1, 2000)}")
            wait_until(lambda: run.status("sources")["seq"] == 2000, "the rows")
            run.source("INSERT INTO t VALUES (0, 'sent, and not confirmed')")
            run.await_status("sources", state="full")
            # More than fits into our queue and the socket, so that we no longer read.
            for first in range(10_000, 50_000, 2000):
                run.source(f"INSERT INTO t SELECT n, repeat('x', 1000) FROM {series(first, first + 1999)}")
            stuck = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'WalSenderWriteData'"
            wait_until(lambda: run.source(stuck), "the server to wait for us")
            server.call("pg_ctl", "--mode=fast", "--timeout=20", "stop")
            server.start()
            run.source = database(run.source.url)
            run.run("resume", "--sink", "dst")
            wait_until(lambda: run.target.one("SELECT count(*) FROM t") == 42_001, "every row")
        assert run.status("tables")["healed"] == 0


def test_check_and_status_say_when_the_slot_can_fill_the_disk(pipeline):
    run = pipeline("wal", TABLE)
    assert "our slot can fill the source's disk" in run.run("check").stderr
    run.sync()
    (warning,) = run.status("sources")["warnings"]
    assert warning in run.run("status").stdout
    try:
        run.source(*warning.split("such as: ")[1].split("; "))
        wait_until(lambda: "can fill" not in run.run("check").stderr, "the limit")
        run.sync()
        assert run.status("sources")["warnings"] == []
    finally:
        run.source("ALTER SYSTEM RESET max_slot_wal_keep_size", "SELECT pg_reload_conf()")


@pytest.mark.parametrize("engine", ENGINES)
def test_check_and_status_name_the_mysql_user_who_must_stay(pipeline, engine):
    run = pipeline("trigger", TABLE, source=engine)
    said = run.run("check").stderr
    run.sync()
    warnings = run.status("sources")["warnings"]
    if not run.source.is_mysql:
        assert warnings == []
        return
    (warning,) = warnings
    assert f"run as {run.source.one('SELECT current_user()')}, so dropping" in warning
    assert warning in said
    run.run("teardown", "--yes")
    assert run.status("sources")["warnings"] == []
