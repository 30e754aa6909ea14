"""Sources and targets behind PgBouncer, where each transaction may get another session."""

import contextlib
import re
import subprocess

import psycopg2
import pytest

from tests.flows.flow import Flow, step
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


@contextlib.contextmanager
def pooler(cluster, settings):
    """Yields a function that makes a url go through PgBouncer."""
    port, folder = free_port(), cluster.folder
    (folder / "users").write_text('"admin" ""\n')
    (folder / "pool.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={cluster.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = {folder}/users\n"
        f"{settings}\n"
    )

    def through_pool(url):
        return url.replace(f":{cluster.port}/", f":{port}/")

    with subprocess.Popen(["/usr/sbin/pgbouncer", "-q", folder / "pool.ini"], user=cluster.owner) as process:
        try:
            wait_until(lambda: accepts(through_pool(cluster.url())), "the pooler")
            yield through_pool
        finally:
            process.terminate()


@pytest.fixture
def pooled(cluster):
    """pooled(url) goes through a pool that has one session for each database."""
    with pooler(cluster, "pool_mode = transaction\ndefault_pool_size = 1") as through_pool:
        yield through_pool


def test_the_next_client_of_a_pool_has_none_of_our_settings(pipeline, pooled):
    run = pipeline("trigger", TABLE, ROW.format(1), source="postgres")
    urls = []
    for side in (run.source, run.target):
        side(f"ALTER DATABASE {side.one('SELECT current_database()')} SET statement_timeout = '30s'")
        side.url = pooled(side.url)
        urls.append(side.url)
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


def test_what_an_earlier_client_of_the_pool_has_set_does_not_apply_to_us(pipeline, pooled):
    run = pipeline("trigger", TABLE, ROW.format(1), source="postgres")
    urls = [pooled(side.url) for side in (run.source, run.target)]
    for side, url in zip((run.source, run.target), urls, strict=True):
        side("CREATE SCHEMA other", TABLE.replace(" t ", " other.t "))
        side.url = url
        run_sql(
            url,
            "SET search_path = other; SET session_replication_role = replica; SET transform_null_equals = on;"
            "SET default_transaction_read_only = on; SET default_transaction_isolation = serializable;"
            "SET gin_fuzzy_search_limit = 1; SET ROLE pg_monitor",
        )
    looks = [SESSION, "SELECT current_user"]
    before = [run_sql(url, look) for url in urls for look in looks]
    run.configure({"name": "t", "capture": "trigger", "target": "t"}).sync()
    run.target(
        "CREATE TABLE seen (name text)",
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO seen "
        "VALUES (current_user || current_setting('gin_fuzzy_search_limit')); RETURN NULL; END $$",
        "CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note()",
    )
    run.source(ROW.format(2))
    assert run.sync() == {"new": 1}
    assert run.verify() == {"identical": 2}
    assert run.target("SELECT id FROM public.t ORDER BY 1") == [(1,), (2,)]
    assert run.target.rows("other.t") == []
    assert run.target.rows("seen") == [("admin0",)]
    assert [run_sql(url, look) for url in urls for look in looks] == before


@pytest.mark.parametrize("ending", ["INSERT INTO t (id) SELECT id FROM work", "SELECT 1 / 0"])
def test_a_flow_s_own_sql_leaves_nothing_in_the_pool(database, pooled, tmp_path, ending):
    target, flow = database("postgres"), Flow(tmp_path)
    target(TABLE)
    target.url = pooled(target.url)
    before = run_sql(target.url, SESSION)
    sql = (
        "SET work_mem = '77MB'; SET shop.tenant = 'a'; CREATE TEMP TABLE work AS SELECT 5 AS id; "
        f"PREPARE mine AS SELECT 1; SELECT pg_advisory_lock(1); {ending}"
    )
    flow.connect(target)
    fails = "1 / 0" in ending
    flow.write(step("sql", connection="db", sql=sql)).call("run", status=int(fails))
    assert target("SELECT id FROM t") == ([] if fails else [(5,)])
    left = (
        "SELECT relname::text FROM pg_class WHERE relpersistence = 't' UNION ALL "
        "SELECT name FROM pg_prepared_statements UNION ALL "
        "SELECT locktype FROM pg_locks WHERE locktype = 'advisory' UNION ALL "
        "SELECT 'tenant' WHERE current_setting('shop.tenant', true) <> ''"
    )
    assert not run_sql(target.url, left)
    assert {row[:2] for row in run_sql(target.url, SESSION)} == {row[:2] for row in before}


def test_a_flow_leaves_the_pool_s_own_settings_and_role_in_place(database, pooled, tmp_path):
    """A connect_query sets them once for all clients."""
    target, flow = database("postgres"), Flow(tmp_path)
    target.url = pooled(target.url)
    run_sql(
        target.url,
        r"""SET search_path = "it's\", public; SET work_mem = '5MB'; SET statement_timeout = '1min';"""
        "SET default_transaction_read_only = on; SET ROLE pg_monitor",
    )
    looks = [SESSION, "SELECT current_user"]
    before = [run_sql(target.url, look) for look in looks]
    flow.connect(target)
    flow.write(step("sql", connection="db", sql=f"SET work_mem = '77MB'; {TABLE}")).call("run")
    assert [run_sql(target.url, look) for look in looks] == before


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_polled_tables_and_their_targets_follow_a_migration_through_a_pool(pipeline, cluster, mode):
    run = pipeline("compare", source="postgres")
    entries = [{"name": capture, "capture": capture} for capture in ("compare", "reload", "timestamp")]
    entries[2]["timestamp_column"] = "at"
    names = [entry["name"] for entry in entries]
    for name in names:
        run.source(
            f'CREATE TABLE "{name}" (id int PRIMARY KEY, at timestamptz DEFAULT now(), v int)',
            f'INSERT INTO "{name}" (id, v) SELECT n, n FROM generate_series(1, 300) n',
        )
    with pooler(cluster, f"pool_mode = {mode}") as through_pool:
        run.source.url, run.target.url = through_pool(run.source.url), through_pool(run.target.url)
        run.configure(*entries).sync()
        run.target("CREATE VIEW report AS SELECT id, v FROM compare")
        for name in names:
            run.source(f'ALTER TABLE "{name}" ALTER v TYPE text', f'INSERT INTO "{name}" (id) VALUES (0)')
        run.sync()
        run.run("check")
        run.run("verify")
    for name in names:
        rows = f'SELECT id, at, v FROM "{name}" ORDER BY id'
        assert run.target(rows) == run.source(rows)
    assert run.target.one("SELECT max(v) FROM report") == "99"


@pytest.mark.parametrize("ignored", ["", "replication"])
def test_the_log_is_refused_through_a_pooler_and_init_chooses_another_way(pipeline, cluster, ignored):
    run = pipeline("wal", TABLE, ROW.format(1), target="sqlite")
    settings = f"pool_mode = transaction\ndefault_pool_size = 1\nignore_startup_parameters = {ignored}"
    with pooler(cluster, settings) as through_pool:
        run.source.url = through_pool(run.source.url)
        before = run_sql(run.source.url, SESSION)
        run.configure({"name": "t", "capture": "wal"})
        for words in (["check"], ["run", "--once"]):
            assert "a connection pooler that does not pass on replication" in run.run(*words, status=1).stderr
        assert run_sql(run.source.url, SESSION) == before
        assert run.source("SELECT 1 FROM pg_publication") == []
        run.run("init", "--force", "--source", run.source.url, "--sink", run.target.url)
        assert run.sync() == {"new": 1}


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
