"""Ways in which change capture is known to go wrong, where no test of one strategy covers them."""

import contextlib
import time

import pytest

from tests.harness import repeating, series
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
SLOT = "FROM pg_replication_slots WHERE database = current_database()"
WAL = {"name": "t", "capture": "wal"}


def test_a_slot_that_is_made_again_under_its_name_is_a_gap(pipeline):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 'a')", target="sqlite")
    run.sync()
    run.events()
    wait_until(lambda: not run.source.one(f"SELECT active {SLOT}"), "the slot to be free")
    name = run.source.one(f"SELECT slot_name {SLOT}")
    run.source(
        "UPDATE t SET v = 'unlogged'",
        f"SELECT pg_drop_replication_slot('{name}')",
        f"SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')",
    )
    assert run.heal() == 1
    assert run.changes() == [("changed", (1, "a"), (1, "unlogged"))]


def test_a_savepoint_in_a_transaction_that_the_server_spills_undoes_only_its_rows(pipeline):
    run = pipeline("wal", TABLE, target="sqlite")
    run.source.url += "?options=-clogical_decoding_work_mem%3D64kB"
    run.configure(WAL).sync()
    kept, undone, last = (f"INSERT INTO t SELECT n FROM {series(at, at + 1999)}" for at in (1, 5001, 2001))
    run.source("BEGIN", kept, "SAVEPOINT s", undone, "DELETE FROM t", "ROLLBACK TO s", last, "COMMIT")
    assert run.sync() == {"new": 4000}
    run.assert_equal()
    spills = f"SELECT spill_txns FROM pg_stat_replication_slots WHERE slot_name = (SELECT slot_name {SLOT})"
    wait_until(lambda: run.source.one(spills), "the server to count its spill")


def test_a_reader_that_is_held_back_keeps_its_connection_and_confirms_only_what_is_stored(pipeline):
    run = pipeline("wal", TABLE, target="sqlite")
    run.source.url += "?options=-cwal_sender_timeout%3D3s"
    run.configure(WAL, top='max_size = "1MB"').sync()
    run.run("pause")
    with run.daemon():
        run.source(f"INSERT INTO t SELECT n, repeat(md5(n::text), 30) FROM {series(1, 3000)}")
        wait_until(lambda: run.status("sinks")["waiting"] > 0, "events")
        before = run.source.one("SELECT pg_current_wal_insert_lsn()")
        for first in range(10_000, 60_000, 10_000):
            run.source(f"INSERT INTO t SELECT n, repeat('x', 1000) FROM {series(first, first + 9999)}")
        after = run.source.one("SELECT pg_current_wal_lsn()")
        run.await_status("sources", state="full")
        sender, due = run.source.one(f"SELECT active_pid {SLOT}"), time.monotonic() + 4
        wait_until(lambda: time.monotonic() > due, "the server's timeout to pass")
        assert run.source.one(f"SELECT active_pid {SLOT}") == sender is not None
        assert run.status("sinks")["waiting"] == 3000
        assert run.source.one(
            f"SELECT confirmed_flush_lsn - '{before}' < ('{after}'::pg_lsn - '{before}') / 6 {SLOT}"
        )
        run.run("resume")
        wait_until(lambda: run.target.one("SELECT count(*) FROM t") == 53_000, "the rows")
    assert "trying again" not in run.log.read_text()


def test_a_table_without_a_key_stays_writable_beside_published_ones(pipeline):
    run = pipeline("wal", TABLE, "CREATE TABLE keyless AS SELECT 1 AS n", target="sqlite", name="*")
    assert "REPLICA IDENTITY FULL" in run.fails()
    assert run.source("SELECT tablename FROM pg_publication_tables") == [("t",)]
    assert run.source("UPDATE keyless SET n = 2 RETURNING n") == [(2,)]


def test_a_large_value_that_is_inserted_and_then_left_out_arrives_with_a_volatile_default(pipeline):
    run = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY, seen bool, body text)")
    run.sync()
    large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"
    run.source(f"INSERT INTO t SELECT n, false, {large} FROM {series(1, 2)}; UPDATE t SET seen = true")
    assert run.sync() == {"new": 2, "changed": 2}
    run.assert_equal()
    run.source("ALTER TABLE t ADD token uuid DEFAULT gen_random_uuid()")
    assert run.sync() == {"changed": 2}
    run.assert_equal()


def test_a_row_that_changes_behind_a_first_load_is_not_passed_by_the_cursor(pipeline):
    run = pipeline(
        "timestamp",
        "CREATE TABLE t (id int PRIMARY KEY, stamp int)",
        f"INSERT INTO t SELECT n, 1600000000 FROM {series(1, 3000)}",
        source="postgres",
        target="sqlite",
    )
    entry = {"name": "t", "capture": "timestamp", "timestamp_column": "stamp", "overlap": "0s"}
    entry |= {"sweep_every": "never", "every": "1h"}
    with run.configure(entry, source="scan_rows_per_second = 20").daemon():
        wait_until(lambda: run.target.rows("t"), "the first chunk")
        run.source(
            "UPDATE t SET stamp = 1600001000 WHERE id = 1", "UPDATE t SET stamp = 1600002000 WHERE id = 3000"
        )
        assert run.status("tables")["state"] == "loading"
    run.configure(entry).sync()
    run.assert_equal()


def test_many_writers_at_once_lose_no_row_to_the_purge(pipeline, database):
    run = pipeline("trigger", TABLE, source="postgres", target="sqlite", every="5ms")
    run.sync()

    def writer(place):
        connection = database(run.source.url)
        return lambda n: connection("BEGIN", f"INSERT INTO t VALUES ({10 * n + place})", "COMMIT")

    with run.daemon():
        run.await_message("capturing")
        with contextlib.ExitStack() as stack:
            done = [stack.enter_context(repeating(writer(place))) for place in range(10)]
            wait_until(lambda: min(map(len, done)) > 200, "the writers")
        run.await_equal()
    assert [(event["label"], event["scan"]) for event in run.events()] == [("new", False)] * sum(
        map(len, done)
    )


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_changes_that_a_weak_hash_would_hide_are_found(pipeline, remember):
    run = pipeline(
        "compare",
        "CREATE TABLE t (id integer PRIMARY KEY, a text, b text)",
        f"INSERT INTO t SELECT n, '2020-01-01 10:00:00', '' FROM {series(1, 4)}",
        "INSERT INTO t VALUES (5, NULL, ''), (6, 'k0', 'm'), (7, NULL, 'x'), (8, '', NULL), "
        "(9, 'p', ''), (10, 'q', '')",
        remember=remember,
    )
    run.sync()
    changes = [
        "UPDATE t SET a = '2020-01-01 10:10:00' WHERE id < 5",
        "UPDATE t SET a = 'NULL' WHERE id = 5",
        "UPDATE t SET a = 'k', b = '0m' WHERE id = 6",
        "UPDATE t SET a = b, b = a WHERE id IN (7, 8)",
        "UPDATE t SET a = iif(id = 9, 'q', 'p') WHERE id > 8",
    ]
    run.target(*changes)
    assert run.verify(status=3) == {"changed": 10}
    run.source(*changes)
    assert run.sync() == {"changed": 10}


def test_a_row_is_deleted_once_and_comes_back_as_new_with_the_same_values(pipeline):
    rows = "INSERT OR IGNORE INTO t VALUES (1, 'a'), (2, 'b')"
    run = pipeline("compare", TABLE, rows, remember="fingerprints", load="history")
    run.sync()
    run.source("DELETE FROM t WHERE id = 1")
    assert [run.sync(), run.sync()] == [{"identical": 1, "deleted": 1}, {"identical": 1}]
    run.source(rows)
    assert run.sync() == {"identical": 1, "new": 1}
    assert run.target("SELECT _valid_to IS NULL FROM t WHERE id = 1 ORDER BY _seq") == [(0,), (1,)]


def test_a_reload_that_reads_no_rows_does_not_empty_its_target(pipeline):
    run = pipeline("reload", TABLE, f"INSERT INTO t (id) SELECT n FROM {series(1, 3000)}")
    run.sync()
    run.source("DELETE FROM t")
    assert "3000 of 3000 rows gone" in run.fails()
    assert run.target.one("SELECT count(*) FROM t") == 3000
