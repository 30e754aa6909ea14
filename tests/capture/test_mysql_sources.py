"""Sources in MySQL and MariaDB: their kinds of table, their commits, and their replicas."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import Tailrace, series
from tests.proxy import Proxy
from tools.mysql import FLAVOURS, Server, run_sql
from tools.process import wait_until
from tools.replica import point_at

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
COLUMNS = "(id int NOT NULL, v varchar(20) NOT NULL{})"
KEYED = COLUMNS.format(", PRIMARY KEY (id)")

INNODB = {
    "compressed": KEYED + " ROW_FORMAT = COMPRESSED",
    "redundant": KEYED + " ROW_FORMAT = REDUNDANT",
    "descending": COLUMNS.format(", PRIMARY KEY (id DESC)"),
    "prefixed": COLUMNS.format(", PRIMARY KEY (v(1), id)"),
    "searched": COLUMNS.format(", UNIQUE (id), FULLTEXT (v)"),
    "subdivided": KEYED + " PARTITION BY RANGE (id) SUBPARTITION BY HASH (id) SUBPARTITIONS 2 "
    "(PARTITION a VALUES LESS THAN (3), PARTITION b VALUES LESS THAN MAXVALUE)",
    "folded": COLUMNS.format(", PRIMARY KEY (v, id)") + " COLLATE latin1_german2_ci",
}
OTHER_ENGINES = {"myisam": KEYED + " ENGINE = MyISAM", "heap": KEYED + " ENGINE = MEMORY"}
VERSIONED = {
    "versioned": KEYED + " WITH SYSTEM VERSIONING",
    "dated": COLUMNS.format(
        ", since timestamp(6) AS ROW START INVISIBLE, until timestamp(6) AS ROW END INVISIBLE, "
        "PERIOD FOR SYSTEM_TIME (since, until), PRIMARY KEY (id)"
    )
    + " WITH SYSTEM VERSIONING",
}


@pytest.fixture(params=FLAVOURS)
def server(request):
    return request.getfixturevalue(request.param)


def counter(database, name):
    return int(database(f"SHOW GLOBAL STATUS LIKE '{name}'")[0][1])


@pytest.mark.parametrize("capture", ["binlog", "trigger", "compare"])
def test_every_kind_of_table(pipeline, server, capture):
    is_mariadb = server.flavour == "mariadb"
    tables = dict(INNODB)
    if capture != "trigger":
        tables |= OTHER_ENGINES | ({"aria": KEYED + " ENGINE = Aria"} if is_mariadb else {})
    if is_mariadb:
        tables["hashed"] = COLUMNS.format(", UNIQUE (id, v) USING HASH")
        tables |= VERSIONED if capture != "binlog" else {}
    run = pipeline(capture, source=server.flavour, target="sqlite")
    run.configure({"name": "*", "capture": capture})

    def apply(*statements):
        for table in tables:
            run.source(*(each.format(table) for each in statements))
        run.sync()
        for table in tables:
            rows = f"SELECT id, v FROM {table} ORDER BY id"
            assert run.target(rows) == run.source(rows), table

    run.source(*(f"CREATE TABLE {table} {definition}" for table, definition in tables.items()))
    apply("INSERT INTO {} (id, v) VALUES (1, 'ä'), (2, 'ae'), (3, 'c'), (4, 'd')")
    run.events()
    apply(
        "UPDATE {} SET id = 9, v = 'AE' WHERE id = 1",
        "DELETE FROM {} WHERE id = 2",
        "REPLACE INTO {} (id, v) VALUES (3, 'C')",
        "INSERT INTO {} (id, v) VALUES (4, 'd'), (5, 'e') ON DUPLICATE KEY UPDATE v = 'dd'",
    )
    assert {event["scan"] for event in run.events()} == {capture == "compare"}
    apply("DELETE FROM {}")


def test_a_portion_of_time_and_a_sequence(pipeline):
    run = pipeline(
        "binlog",
        "CREATE SEQUENCE numbers NOCACHE",
        "CREATE TABLE t (id int, v int DEFAULT NEXTVAL(numbers), since date, until date, "
        "PERIOD FOR valid (since, until), PRIMARY KEY (id, valid WITHOUT OVERLAPS))",
        "INSERT INTO t (id, since, until) VALUES (1, '2020-01-01', '2030-01-01')",
    )
    run.configure({"name": "*", "capture": "binlog"}).sync()
    run.source(
        "UPDATE t FOR PORTION OF valid FROM '2022-01-01' TO '2024-01-01' SET v = NEXTVAL(numbers)",
        "DELETE FROM t FOR PORTION OF valid FROM '2026-01-01' TO '2027-01-01'",
    )
    assert run.sync() == {"new": 5, "deleted": 2}
    run.assert_equal()


def test_a_versioned_table_is_read_as_it_is_now(pipeline):
    run = pipeline("compare", TABLE + " WITH SYSTEM VERSIONING", source="mariadb", target="sqlite")
    run.source("INSERT INTO t VALUES (1, 'a')", "SET GLOBAL system_versioning_asof = '2020-01-01'")
    try:
        assert run.sync() == {"new": 1}
    finally:
        run.source("SET GLOBAL system_versioning_asof = DEFAULT")


def test_a_table_without_transactions_gets_no_triggers(pipeline, server):
    """They would lose what is rolled back, and with MySQL's GTIDs fail the application's write."""
    run = pipeline("trigger", TABLE + " ENGINE = MyISAM", source=server.flavour, target="sqlite")
    said = run.fails()
    assert "uses MyISAM, which has no transactions" in said
    run.source("INSERT INTO t VALUES (1, 'a')", said.split("hint: ")[1].splitlines()[0])
    assert run.sync() == {"new": 1}


def test_a_table_in_memory_is_emptied_by_a_restart(pipeline, database, server):
    run = pipeline(
        "binlog", f"CREATE TABLE t {KEYED} ENGINE = MEMORY", source=server.flavour, target="sqlite"
    )
    run.source("INSERT INTO t VALUES (1, 'a')")
    run.sync()
    server.crash()
    server.start()
    run.source = database(run.source.url)
    assert run.source.rows("t") == []  # The server logs the loss when it first opens the table.
    assert run.sync() == {"deleted": 1}


def test_a_view_that_no_longer_works_is_named(pipeline, server):
    run = pipeline("compare", TABLE, "CREATE VIEW w AS SELECT * FROM t", source=server.flavour)
    run.source("ALTER TABLE t DROP v")
    run.configure({"name": "w", "capture": "compare", "key": ["id"]})
    assert "references invalid table(s) or column(s)" in run.fails()


def test_a_key_that_is_partly_hidden_from_the_user_is_no_key(pipeline, server):
    run = pipeline(
        "compare",
        "CREATE TABLE t (a int, b int, c int, PRIMARY KEY (a, b), UNIQUE (b, c))",
        "INSERT INTO t VALUES (1, 1, 1), (1, 2, 2)",
        "CREATE USER partial@'127.0.0.1'",
        "GRANT SELECT (a, c) ON t TO partial@'127.0.0.1'",
        source=server.flavour,
    )
    run.source.url = run.source.url.replace("root@", "partial@")
    assert "there is no primary key" in run.configure(
        {"name": "*", "capture": "compare", "without_key": "error"}
    ).fails(2)


def test_a_first_load_takes_no_lock_and_waits_for_no_query_or_writer(pipeline, database, server):
    run = pipeline("binlog", TABLE, "INSERT INTO t VALUES (1, 'a')", source=server.flavour, target="sqlite")
    writer, reader = database(run.source.url), database(run.source.url)
    writer("BEGIN", "INSERT INTO t VALUES (2, 'late')")
    before = [counter(run.source, name) for name in ("Com_flush", "Com_lock_tables")]
    run.source("DO GET_LOCK('gate', 600)")
    with ThreadPoolExecutor() as pool:
        pool.submit(reader, "SELECT GET_LOCK('gate', 600), RELEASE_LOCK('gate'), v FROM t")
        try:
            waiting = "SELECT 1 FROM information_schema.PROCESSLIST WHERE state = 'User lock'"
            wait_until(lambda: run.source(waiting), "the long query")
            assert run.sync() == {"new": 1}
        finally:
            run.source("DO RELEASE_LOCK('gate')")
    assert [counter(run.source, name) for name in ("Com_flush", "Com_lock_tables")] == before
    writer("COMMIT")
    assert run.sync() == {"new": 1}
    run.assert_equal()


@contextlib.contextmanager
def logged_but_invisible(admin, session, statement):
    """The commit waits for a semi-synchronous replica that does not exist."""
    prefix = "SET GLOBAL rpl_semi_sync_" + ("master" if admin.engine == "mariadb" else "source")
    if not admin("SHOW VARIABLES LIKE 'rpl_semi_sync%'"):
        admin("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
    admin(f"{prefix}_wait_point = AFTER_SYNC", f"{prefix}_timeout = 600000", f"{prefix}_enabled = ON")
    with ThreadPoolExecutor() as pool:
        committing = pool.submit(session, statement)
        try:
            waiting = "SELECT 1 FROM information_schema.PROCESSLIST WHERE state LIKE '%semi-sync ACK%'"
            wait_until(lambda: admin(waiting), "the commit to wait")
            yield
        finally:
            admin(f"{prefix}_enabled = OFF")
        committing.result()


@pytest.mark.parametrize("is_first_load", [True, False])
def test_a_commit_that_is_logged_but_not_visible_is_neither_missed_nor_undone_by_a_scan(
    pipeline, database, server, is_first_load
):
    run = pipeline("binlog", TABLE, "INSERT INTO t VALUES (1, 'old')", source=server.flavour, target="sqlite")
    if not is_first_load:
        run.sync()
        run.source("ALTER TABLE t FORCE")
    with contextlib.ExitStack() as stack:
        with logged_but_invisible(run.source, database(run.source.url), "UPDATE t SET v = 'new'"):
            goal = counter(run.source, "Questions") + 600
            stack.enter_context(run.daemon())
            wait_until(lambda: counter(run.source, "Questions") > goal, "the daemon to ask again and again")
        run.await_rows([(1, "new")])
    run.sync()
    assert [after for _, _, after in run.changes()] == [(1, "old"), (1, "new")][is_first_load:]


def test_a_kill_in_the_middle_of_a_transaction_loses_none_of_it(pipeline, server):
    rows = 20_000  # Most are spooled by the time of the kill.
    run = pipeline("binlog", TABLE, source=server.flavour, target="sqlite")
    run.sync()
    run.source(
        "INSERT INTO t VALUES (0, 'earlier')",
        "BEGIN",
        f"INSERT INTO t SELECT n, repeat('x', 1000) FROM {series(1, rows)}",
        "UPDATE t SET v = repeat('cut-here', 9) WHERE id = 1",
        "COMMIT",
    )
    direct = run.file.read_text()
    with Proxy(run.source.url) as proxy:
        proxy.forget_at(b"cut-here")
        run.file.write_text(direct.replace(run.source.url, proxy.url + "?ssl-mode=DISABLED"))
        with run.killed_afterwards():
            wait_until(lambda: proxy.stop_word is None, "the cut")
            run.await_rows([(0, "earlier")])
    run.file.write_text(direct)
    assert run.sync() == {"new": rows, "changed": 1}
    run.assert_equal()


def test_a_row_of_several_packets_is_read_past_max_allowed_packet(pipeline, server):
    table = "CREATE TABLE t (id int PRIMARY KEY, v longblob)"
    run = pipeline("binlog", table, source=server.flavour, target="sqlite")
    run.sync()
    run.source("INSERT INTO t VALUES (1, repeat('x', 17000000))", "SET GLOBAL max_allowed_packet = 1048576")
    try:
        assert run.sync() == {"new": 1}
        assert run.configure({"name": "t", "capture": "compare"}).sync() == {"identical": 1}
    finally:
        run.source("SET GLOBAL max_allowed_packet = 268435456")
    assert run.target.one("SELECT length(v) FROM t") == 17_000_000


def test_an_encrypted_log_folded_names_and_the_triggers_of_a_replica(database, mariadb, tmp_path):
    (tmp_path / "keys").write_text("1;" + "ab" * 32)
    settings = {
        "plugin_load_add": "file_key_management",
        "file_key_management_filename": str(tmp_path / "keys"),
        "encrypt_binlog": "ON",
        "lower_case_table_names": "1",
        "binlog_alter_two_phase": "ON",
        "log_slave_updates": "ON",
    }
    with Server("mariadb", **settings) as server:
        run_sql(server.url(), "CREATE DATABASE Shop", "CREATE DATABASE Copy")
        run = Tailrace(tmp_path, database(server.url("Shop")), database(server.url("Copy")))
        run.source(TABLE.replace(" t ", " T "), "INSERT INTO T VALUES (1, 'a')")
        run.configure({"name": "t", "capture": "binlog", "target": "T"}).sync()
        run.source("TRUNCATE SHOP.T", "FLUSH BINARY LOGS", "INSERT INTO T VALUES (2, 'b')")
        assert run.sync() == {"deleted": 1, "new": 1}
        run.source("ALTER TABLE T ADD n int DEFAULT 7, ALGORITHM = COPY")
        run.sync()
        run.assert_equal()

        run.configure({"name": "t", "capture": "trigger", "target": "T"})
        assert "replica" not in run.run("check").stderr
        point_at(server, mariadb)
        position = database(mariadb.url()).one("SELECT @@gtid_binlog_pos")
        run.source(f"SET GLOBAL gtid_slave_pos = '{position}'", "START REPLICA")
        wait_until(lambda: counter(run.source, "Slaves_running"), "the replica")
        assert "replicated rows fire no trigger" in run.run("check").stderr
