"""Sources and targets behind PgBouncer, where each transaction may get another session."""

import contextlib
import re
import subprocess

import psycopg2
import pytest

from tests.proxy import Proxy
from tools.postgres import run_sql
from tools.process import free_port, wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, at timestamptz, span interval)"
ROW = "INSERT INTO t VALUES ({}, '2024-01-02 03:04:05+00', '1 day')"
# A language adds its settings to a session that has used it.
SESSION = "SELECT name, setting, pg_backend_pid() FROM pg_settings WHERE name !~ '^plpgsql'"


def accepts(url):
    with contextlib.suppress(psycopg2.OperationalError):
        return run_sql(url, "SELECT 1")


@pytest.fixture
def pooled(cluster):
    """pooled(url) goes through a pool that has one session for each database."""
    port, folder = free_port(), cluster.folder
    (folder / "users").write_text('"admin" ""\n')
    (folder / "pool.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={cluster.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = {folder}/users\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )

    def through_pool(url):
        return url.replace(f":{cluster.port}/", f":{port}/")

    with subprocess.Popen(["/usr/sbin/pgbouncer", "-q", folder / "pool.ini"], user=cluster.owner) as process:
        try:
            wait_until(lambda: accepts(through_pool(cluster.url())), "the pooler")
            yield through_pool
        finally:
            process.terminate()


def test_the_next_client_of_a_pool_has_none_of_our_settings(pipeline, pooled):
    run = pipeline("trigger", TABLE, ROW.format(1), source="postgres")
    urls = []
    for side in (run.source, run.target):
        side(f"ALTER DATABASE {side.one('SELECT current_database()')} SET statement_timeout = '30s'")
        side.url = pooled(side.url)
        urls.append(side.url + "?application_name=shop")
    before = [set(run_sql(url, SESSION)) for url in urls]
    run.configure({"name": "t", "capture": "trigger"}).sync()
    run.source(ROW.format(2), "ALTER TABLE t ADD note text")
    run.sync()
    assert run.verify() == {"identical": 2}
    assert run.target("SELECT id, at, span::text FROM t ORDER BY 1") == run.source(
        "SELECT id, at, span::text FROM t ORDER BY 1"
    )
    assert [set(run_sql(url, SESSION)) - was for url, was in zip(urls, before, strict=True)] == [set(), set()]
    assert run.target("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'") == []


class Renumbered:
    """A server's socket whose BackendKeyData names another process, as a pooler's does."""

    def __init__(self, server):
        self.server = server

    def recv(self, size):
        return re.sub(rb"(?s)(K\0\0\0\x0c)....(....Z)", rb"\1\0\0\0\001\2", self.server.recv(size))


class RenumberingProxy(Proxy):
    def forward(self, source, sink, silenced, is_from_client=False):
        super().forward(source if is_from_client else Renumbered(source), sink, silenced, is_from_client)


def test_a_log_that_comes_through_a_pooler_is_spelt_with_our_settings(pipeline):
    run = pipeline("wal", TABLE, ROW.format(1), target="sqlite")
    name = run.source.one("SELECT current_database()")
    run.source(f"ALTER DATABASE {name} SET IntervalStyle = iso_8601")
    with RenumberingProxy(run.source.url) as proxy:
        run.source.url = proxy.url + "?sslmode=disable"
        run.configure({"name": "t", "capture": "wal"}).sync()
        run.source(ROW.format(2))
        run.sync()
    assert run.target("SELECT id, span FROM t ORDER BY 1") == [(1, "1 day"), (2, "1 day")]
