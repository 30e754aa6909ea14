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
            server.crash()
            shutil.rmtree(server.folder / "data")
            (server.folder / "standby").rename(server.folder / "data")
            server.start()
            server.call("pg_ctl", "promote")
            run.source = database(run.source.url)
            run.source("DELETE FROM t WHERE id = 3")
            run.await_equal()
            run.await_message("changes may have been missed")
        assert sorted(run.changes()) == [("deleted", (3, "c"), None), ("new", None, (1, "a"))]
