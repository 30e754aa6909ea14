"""More ways in which change capture is known to go wrong, beside those in test_pitfalls.py."""

import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.harness import Tailrace, series
from tests.proxy import Proxy
from tools.mysql import FLAVOURS, Server
from tools.postgres import Cluster
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
SLOT = "FROM pg_replication_slots WHERE database = current_database()"
WAL = {"name": "t", "capture": "wal"}

every_flavour = pytest.mark.parametrize("flavour", FLAVOURS)


@pytest.fixture(scope="module")
def mysql():
    """Without GTIDs, so that a file and an offset are all that a reader can go by."""
    with Server("mysql", gtid_mode="OFF") as started:
        yield started


def loaded(run):
    run.sync()
    run.events()
    return run


def test_a_value_is_not_read_again_before_its_commit_is_visible(database, tmp_path):
    # Only the writer waits for a standby, which never comes.
    with Cluster(synchronous_standby_names="absent", synchronous_commit="local") as waiting:
        run = Tailrace(tmp_path, database(waiting.create_database()), database("sqlite"))
        run.source(
            "CREATE TABLE t (id int PRIMARY KEY, body text)",
            "ALTER TABLE t ALTER body SET STORAGE EXTERNAL",
            "INSERT INTO t VALUES (1, repeat('x', 9000))",
        )
        loaded(run.configure(WAL | {"remember": "fingerprints"}))
        writer = database(run.source.url)
        pid = writer.one("SELECT pg_backend_pid()")
        is_held = f"SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = {pid}"
        with ThreadPoolExecutor() as pool, run.daemon():
            # The log leaves the body out, and a read that comes too early finds no row with the new key.
            commit = pool.submit(writer, "SET synchronous_commit = on", "UPDATE t SET id = 2")
            try:
                wait_until(lambda: run.source.one(is_held), "the commit to be logged")
                end = run.source.one("SELECT pg_current_wal_flush_lsn()")
                is_sent = f"SELECT 1 FROM pg_stat_replication WHERE sent_lsn >= '{end}'"
                wait_until(lambda: run.source(is_sent), "the commit to be sent")
                since = run.source.one("SELECT clock_timestamp()::text")
                has_asked = (
                    "SELECT 1 FROM pg_stat_activity WHERE backend_type = 'client backend' AND "
                    f"pid <> pg_backend_pid() AND query_start > '{since}'::timestamptz + '0.5 s'"
                )
                wait_until(lambda: run.source(has_asked), "the daemon to have had its chance to read")
                assert run.source("SELECT id FROM t") == run.target("SELECT id FROM t") == [(1,)]
            finally:
                run.source(f"SELECT pg_cancel_backend({pid})")
            commit.result()
            run.await_rows([(2, "x" * 9000)])
        assert [(event["label"], event["scan"]) for event in run.events()] == [
            ("deleted", False),
            ("new", False),
        ]


class SlowLink(Proxy):
    """Passes on at most 400 kB of answers per second. The server's calls for a status queue behind them."""

    def forward(self, source, sink, silenced, is_from_client=False):
        def send_slowly(data):
            time.sleep(len(data) / 400_000)
            sink.sendall(data)

        slow = SimpleNamespace(sendall=send_slowly, shutdown=sink.shutdown)
        super().forward(source, sink if is_from_client else slow, silenced, is_from_client)


def test_a_delete_that_outlasts_the_timeout_of_the_sender_is_read_over_one_connection(pipeline):
    rows = 2000  # Their old images take five seconds to arrive.
    run = pipeline(
        "wal",
        TABLE,
        "ALTER TABLE t REPLICA IDENTITY FULL",
        f"INSERT INTO t SELECT n, repeat('x', 1000) FROM {series(1, rows)}",
        target="sqlite",
    )
    loaded(run)
    wait_until(lambda: not run.source.one(f"SELECT active {SLOT}"), "the slot to be free")
    with SlowLink(run.source.url) as link:
        run.source.url = link.url + "?options=-cwal_sender_timeout%3D3s"
        with run.configure(WAL).daemon():
            wait_until(lambda: run.source.one(f"SELECT active {SLOT}"), "the reader")
            sender = run.source.one(f"SELECT active_pid {SLOT}")
            run.source("DELETE FROM t")
            run.await_rows([])
            assert run.source.one(f"SELECT active_pid {SLOT}") == sender
    assert [(event["label"], event["scan"]) for event in run.events()] == [("deleted", False)] * rows
    assert "trying again" not in run.log.read_text()


@pytest.mark.parametrize("capture", ["wal", "binlog"])
def test_a_log_that_goes_silent_is_unhealthy_though_queries_are_answered(pipeline, capture):
    run = loaded(pipeline(capture, TABLE, target="sqlite"))
    with Proxy(run.source.url) as proxy:
        run.source.url = proxy.url + ("?ssl-mode=DISABLED" if run.source.is_mysql else "?sslmode=disable")
        with run.configure({"name": "t", "capture": capture}).daemon():
            run.source("INSERT INTO t VALUES (1, 'a')")
            run.await_equal()
            wait_until(lambda: run.run("status", "--max-lag", "2s", status=None).returncode == 0, "health")
            proxy.forget_at(b"never-arrives")
            run.source("INSERT INTO t VALUES (2, 'never-arrives')")
            wait_until(lambda: run.run("status", "--max-lag", "3s", status=None).returncode == 1, "a lag")
            assert "lags by" in run.said
            assert run.target.rows("t") == [(1, "a")]
            proxy.cut(proxy.links[:])
            run.await_equal()
    assert run.changes() == [("new", None, (1, "a")), ("new", None, (2, "never-arrives"))]


@every_flavour
def test_a_new_column_whose_default_differs_by_row_is_read_from_the_table(pipeline, flavour):
    rows = "INSERT INTO t (id) VALUES (1), (2)"
    run = loaded(pipeline("binlog", TABLE, rows, source=flavour, target="sqlite"))
    # MySQL refuses to log a statement that fills a column with random values.
    default = "uuid()" if flavour == "mariadb" else "concat('row ', id)"
    run.source(f"ALTER TABLE t ADD token varchar(36) DEFAULT ({default})")
    assert run.sync() == {"changed": 2}
    run.assert_equal()
    assert run.target.one("SELECT count(DISTINCT token) FROM t") == 2


@every_flavour
def test_a_binary_key_that_ends_in_zeros_is_found_by_updates_and_deletes(pipeline, flavour):
    keys = [b"k" * 15 + b"\0", b"k" + b"\0" * 15, b"\0" * 16, b"k" * 15 + b" "]
    rows = "INSERT INTO t VALUES " + ", ".join(f"(x'{key.hex()}', 0)" for key in keys)
    table = "CREATE TABLE t (id binary(16) PRIMARY KEY, n int)"
    run = loaded(pipeline("binlog", table, rows, source=flavour, target="sqlite"))
    run.source("UPDATE t SET n = 1")
    assert run.sync() == {"changed": 4}
    assert run.target("SELECT * FROM t ORDER BY id") == [(key, 1) for key in sorted(keys)]
    run.source("DELETE FROM t")
    assert run.sync() == {"deleted": 4}
    assert run.target.rows("t") == []
    assert not any(event["scan"] for event in run.events())


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_a_kill_between_the_rows_of_a_statement_loses_none_without_gtids(pipeline, flavour):
    rows = 20_000  # More than a batch, so some are spooled by the time of the kill.
    run = loaded(pipeline("binlog", TABLE, source=flavour, target="sqlite"))
    value = f"if(n = {rows}, 'cut-here', repeat('x', 1000))"
    run.source("INSERT INTO t VALUES (0, 'earlier')")
    run.source(f"INSERT INTO t SELECT n, {value} FROM {series(1, rows)}")
    direct = run.file.read_text()
    with Proxy(run.source.url) as proxy:
        proxy.forget_at(b"cut-here")
        run.file.write_text(direct.replace(run.source.url, proxy.url + "?ssl-mode=DISABLED"))
        with run.killed_afterwards():
            wait_until(lambda: proxy.stop_word is None, "the cut")
            run.await_rows([(0, "earlier")])
    run.file.write_text(direct)
    assert run.sync() == {"new": rows}
    assert [(event["key"]["id"], event["scan"]) for event in run.events()] == [
        (key, False) for key in range(rows + 1)
    ]
    run.assert_equal()


def erase_inner_ends(server, source):
    """Closes the newest file and makes it as MariaDB 11.4 writes it. Returns how many events changed."""
    name = source("SHOW BINARY LOGS")[-1][0]
    inner = [
        (start, end)
        for _, start, kind, _, end, _ in source(f"SHOW BINLOG EVENTS IN '{name}'")
        if kind == "Table_map" or "_rows" in kind
    ]
    source("FLUSH BINARY LOGS")
    with open(server.folder / "data" / name, "r+b") as file:
        for start, end in inner:
            file.seek(start)
            event = bytearray(file.read(end - start - 4))
            struct.pack_into("<I", event, 13, 0)
            file.seek(start)
            file.write(event + struct.pack("<I", zlib.crc32(event)))
    return len(inner)


def test_rows_whose_events_tell_no_end_position_are_read_once(pipeline, mariadb):
    run = pipeline("binlog", TABLE, "FLUSH BINARY LOGS", target="sqlite")
    loaded(run)
    run.source("BEGIN", "INSERT INTO t VALUES (1, 'a'), (2, 'b')", "UPDATE t SET v = 'z' WHERE id = 1")
    run.source("COMMIT", "DELETE FROM t WHERE id = 2")
    assert erase_inner_ends(mariadb, run.source) >= 6
    assert run.sync() == {"new": 2, "changed": 1, "deleted": 1}
    run.source("INSERT INTO t VALUES (3, 'c')")
    assert run.sync() == {"new": 1}
    assert not any(event["scan"] for event in run.events())
    run.assert_equal()


@pytest.mark.parametrize("key", ["integer PRIMARY KEY", "int PRIMARY KEY"])
def test_a_row_that_is_replaced_without_its_delete_trigger_is_changed(pipeline, key):
    run = loaded(pipeline("trigger", f"CREATE TABLE t (id {key}, v text)", "INSERT INTO t VALUES (1, 'a')"))
    run.source("PRAGMA recursive_triggers = OFF", "INSERT OR REPLACE INTO t VALUES (1, 'b')")
    assert run.sync() == {"changed": 1}
    assert run.changes() == [("changed", (1, "a"), (1, "b"))]
    run.assert_equal()
