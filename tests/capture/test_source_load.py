"""What capture costs its source: rows read while idle, connections, and the pace of scans."""

import contextlib
import re
import select
import socket
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.harness import ENGINES, SERVERS, series
from tests.limits import SLACK
from tests.tracking import track
from tools.process import wait_until

ROWS = 10_000
FILLER = 1000


def rows_read(source):
    """From t and its log so far, by the server's own count."""
    if source.engine == "postgres":
        others = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tailrace'"
        wait_until(lambda: source.one(others) == 0, "connections to hand in their counts")
        source("SELECT pg_stat_force_next_flush()")
        return source.one(
            "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname LIKE 't%') "
            "+ (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname LIKE 't%')"
        )
    if source.engine == "mariadb":
        source("SET GLOBAL userstat = ON")
        counts = "sum(rows_read) FROM information_schema.table_statistics WHERE table_schema"
    elif source.engine == "mysql":
        counts = "sum(count_read) FROM performance_schema.table_io_waits_summary_by_table WHERE object_schema"
    else:
        # The kernel counts the bytes that we and our finished children have read.
        return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1]) // FILLER
    return source.one(f"SELECT {counts} = database()") or 0


def cost_of_a_run(run):
    before = rows_read(run.source)
    run.sync()
    return rows_read(run.source) - before


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("capture", ["trigger", "timestamp", "log_table"])
def test_polling_an_idle_table_reads_next_to_nothing(pipeline, capture, engine):
    run = pipeline(capture, "CREATE TABLE t (id integer PRIMARY KEY, filler text)", source=engine)
    entry = track(run.source, capture) | {"sweep_every": "1h", "exclude": ["filler"]}
    if capture == "timestamp":
        entry |= {"overlap": "0s", "exclude": ["filler", "stamp"]}
    run.source(f"INSERT INTO t (id, filler) SELECT n, '{'x' * FILLER}' FROM {series(1, ROWS)}")
    assert cost_of_a_run(run.configure(entry)) >= ROWS
    wait_until(lambda: run.sync() == {}, "the cursor to be final")
    # With SQLite, the count includes the state folder, and what a sanitizer reads.
    assert cost_of_a_run(run) < (ROWS / 10 * SLACK if engine == "sqlite" else 50)


@pytest.mark.parametrize("engine", SERVERS)
def test_a_stamp_that_may_be_null_costs_no_more(pipeline, engine):
    kind = "timestamp" if engine == "postgres" else "datetime"
    run = pipeline(
        "timestamp",
        f"CREATE TABLE t (id int PRIMARY KEY, stamp {kind})",
        "CREATE INDEX by_stamp ON t (stamp)",
        f"INSERT INTO t SELECT n, '2020-01-01' FROM {series(1, ROWS)}",
        "INSERT INTO t VALUES (0, NULL)",
        source=engine,
        timestamp_column="stamp",
        overlap="0s",
    )
    wait_until(lambda: run.sync() == {"identical": 1}, "the cursor to be final")
    assert cost_of_a_run(run) < 50
    run.source("ANALYZE t" if engine == "postgres" else "ANALYZE TABLE t")
    assert cost_of_a_run(run) < 50


class Turnstile:
    """Passes connections on to a server on loopback, and counts the most that were open at once."""

    def __init__(self, url):
        self.server_port = urlsplit(url).port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self.server_port}/", f":{self.listener.getsockname()[1]}/")
        self.peers, self.most, self.is_open = {}, 0, True

    def serve(self):
        while self.is_open:
            ready = select.select([self.listener, *self.peers], [], [], 0.05)[0]
            # A connection that was closed before another was opened must be seen to end first.
            if ready == [self.listener]:
                client = self.listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self.server_port))
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.peers |= {client: server, server: client}
                self.most = max(self.most, len(self.peers) // 2)
            for end in ready:
                if end in self.peers:
                    self.forward(end)

    def forward(self, end):
        with contextlib.suppress(ConnectionError):
            if data := end.recv(1 << 16):
                self.peers[end].sendall(data)
                return
        self.peers.pop(self.peers[end]).close()
        self.peers.pop(end).close()


@contextlib.contextmanager
def counting_connections(run):
    turnstile = Turnstile(run.source.url)
    run.file.write_text(run.file.read_text().replace(run.source.url, turnstile.url))
    serving = threading.Thread(target=turnstile.serve)
    serving.start()
    try:
        yield turnstile
    finally:
        turnstile.is_open = False
        serving.join()
        for each in (turnstile.listener, *turnstile.peers):
            each.close()


@pytest.mark.parametrize("engine", SERVERS)
def test_all_polling_strategies_share_one_connection(pipeline, engine):
    run, entries = pipeline("compare", source=engine, target="sqlite"), []
    for capture in ("trigger", "timestamp", "log_table", "compare", "reload"):
        run.source(f"CREATE TABLE by_{capture} (id int PRIMARY KEY)", f"INSERT INTO by_{capture} VALUES (1)")
        entries.append(track(run.source, capture, f"by_{capture}"))
    with counting_connections(run.configure(*entries, source="max_connections = 1")) as turnstile:
        run.run("check")
        assert run.sync()["new"] == 5
    assert turnstile.most == 1


@pytest.mark.parametrize("limit", [2, 3])
def test_wal_reads_a_value_again_within_max_connections(pipeline, limit):
    run = pipeline(
        "wal",
        "CREATE TABLE t (id int PRIMARY KEY, n int, body text)",
        "ALTER TABLE t ALTER body SET STORAGE EXTERNAL",
        "INSERT INTO t VALUES (1, 0, repeat('x', 10000))",
    )
    entry = {"name": "t", "capture": "wal", "remember": "fingerprints"}
    with counting_connections(run.configure(entry, source=f"max_connections = {limit}")) as turnstile:
        run.run("check")
        run.sync()
        run.source("UPDATE t SET n = 1")
        assert run.sync() == {"changed": 1}
    assert turnstile.most == limit
    run.assert_equal()


def test_too_few_connections_for_wal_are_refused(pipeline):
    run = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY)")
    run.configure({"name": "t", "capture": "wal"}, source="max_connections = 1")
    assert 'capture = "wal" needs 2 connections' in run.run("check", status=2).stderr


@pytest.mark.parametrize("capture", ["compare", "reload"])
def test_the_scans_of_a_source_share_scan_rows_per_second(pipeline, capture):
    run = pipeline(capture)
    for table in ("t", "u"):
        run.source(
            f"CREATE TABLE {table} (id int PRIMARY KEY)",
            f"INSERT INTO {table} SELECT n FROM {series(1, 1500)}",
        )
    run.configure({"name": "*", "capture": capture}, source="scan_rows_per_second = 2000")
    started = time.monotonic()
    assert run.sync() == {"new": 3000}
    # The last read, of up to a quarter of a second's rows, is not waited out.
    assert time.monotonic() - started >= 3000 / 2000 - 0.25
