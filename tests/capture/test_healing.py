"""Gaps that take a PostgreSQL server of their own. Those in the binary log are in test_binlog_server.py."""

import shutil

from tests.harness import Tailrace
from tools.postgres import Cluster
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')"
ENTRY = {"name": "t", "capture": "wal"}


def test_an_invalidated_slot_is_healed(database, tmp_path):
    with Cluster(max_slot_wal_keep_size="0") as server:
        run = Tailrace(tmp_path, database(server.create_database()), database("sqlite")).configure(ENTRY)
        run.source(TABLE, ROWS)
        assert run.heal() == 0
        run.events()

        def is_lost():
            run.source("UPDATE t SET v = 'z' WHERE id = 1", "SELECT pg_switch_wal()", "CHECKPOINT")
            return run.source.one("SELECT wal_status FROM pg_replication_slots") == "lost"

        wait_until(is_lost, "the slot to be invalidated")
        assert run.heal() == 1
        assert run.changes() == [("changed", (1, "a"), (1, "z"))]
        assert run.heal() == 0


def promote_standby(server):
    """The copy in the folder "standby" takes the server's place."""
    server.crash()
    shutil.rmtree(server.folder / "data")
    (server.folder / "standby").rename(server.folder / "data")
    server.start()
    server.call("pg_ctl", "promote")


def test_the_daemon_heals_after_a_standby_that_lags_is_promoted(database, tmp_path):
    with Cluster() as server:
        run = Tailrace(tmp_path, database(server.create_database()), database("sqlite")).configure(ENTRY)
        run.source(TABLE, ROWS)
        with run.daemon():
            run.await_equal()
            server.copy_as_standby(server.folder / "standby")
            run.source("DELETE FROM t WHERE id = 1")
            run.await_equal()
            run.events()
            promote_standby(server)
            run.source = database(run.source.url)
            run.source("DELETE FROM t WHERE id = 3")
            run.await_equal()
            run.await_message("changes may have been missed")
        assert sorted(run.changes()) == [("deleted", (3, "c"), None), ("new", None, (1, "a"))]


def test_a_slot_that_was_made_after_a_promotion_does_not_hide_the_gap(database, tmp_path):
    """The old primary's log went further, so the new slot is behind the stored position."""
    with Cluster() as server:
        run = Tailrace(tmp_path, database(server.create_database()), database("sqlite")).configure(ENTRY)
        run.source(TABLE, ROWS, "CREATE TABLE other (n int)")
        run.sync()
        slot = run.source.one("SELECT slot_name FROM pg_replication_slots")
        server.copy_as_standby(server.folder / "standby")
        run.source("SELECT pg_switch_wal()", "INSERT INTO other SELECT generate_series(1, 9999)")
        run.sync()
        end = run.source.one("SELECT pg_current_wal_lsn()")
        promote_standby(server)
        run.source = database(run.source.url)
        run.source("DELETE FROM t WHERE id = 3")
        run.source(f"SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')")
        while run.source.one(f"SELECT pg_current_wal_lsn() < '{end}'"):
            run.source("SELECT pg_switch_wal()", "INSERT INTO other VALUES (1)")
        assert run.heal() == 1
        run.assert_equal()
