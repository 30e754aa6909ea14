"""A MySQL or MariaDB connection that is cut, blocked or lost."""

import contextlib
import signal
import subprocess

import pytest

from tests.harness import series
from tests.tracking import track
from tools.mysql import FLAVOURS, connect, run_sql
from tools.process import freeze, wait_until

pytestmark = pytest.mark.parametrize("flavour", FLAVOURS)

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
ROWS = f"INSERT INTO t SELECT n, repeat('x', 100) FROM {series(1, 900)}"


@pytest.fixture
def server(request, flavour):
    return request.getfixturevalue(flavour)


@contextlib.contextmanager
def defaults(server, **settings):
    """For the connections that are made meanwhile."""
    names = ", ".join(f"@@GLOBAL.{name}" for name in settings)
    (before,) = run_sql(server.url(), f"SELECT {names}")
    with connect(server.url()) as connection, connection.cursor() as cursor:
        assignments = "SET " + ", ".join(f"GLOBAL {name} = %s" for name in settings)
        cursor.execute(assignments, tuple(settings.values()))
        try:
            yield
        finally:
            cursor.execute(assignments, before)


def gated(pipeline, flavour, capture, gate):
    """Has loaded a view, which from now on runs `gate` once the server has sent most of its rows.

    Each row also raises a warning.
    """
    function = "CREATE FUNCTION gate(n int) RETURNS int DETERMINISTIC BEGIN {} RETURN 1; END"
    view = "CREATE VIEW w AS SELECT id, IF(v + 1 AND gate(id), v, NULL) AS v FROM t"
    run = pipeline(capture, TABLE, ROWS, function.format(""), view, source=flavour, target="sqlite")
    run.configure({"name": "w", "capture": capture, "key": ["id"], "every": "10ms"})
    run.sync()
    run.events()
    run.source("DROP FUNCTION gate", function.format(f"IF n > 800 THEN {gate}; END IF;"))
    return run


def waiting(database, state):
    """The id of the one connection that is in that state."""
    query = f"SELECT id FROM information_schema.PROCESSLIST WHERE db = DATABASE() AND state = '{state}'"
    wait_until(lambda: database(query), state)
    return database.one(query)


@pytest.mark.parametrize("capture", ["compare", "reload"])
@pytest.mark.parametrize("kill", ["QUERY", "CONNECTION"])
def test_a_killed_read_is_made_again_and_deletes_nothing(pipeline, flavour, capture, kill):
    run = gated(pipeline, flavour, capture, "DO GET_LOCK('gate', 600), RELEASE_LOCK('gate')")
    run.source("DO GET_LOCK('gate', 600)")
    with subprocess.Popen(run.command("run", "--once"), stderr=subprocess.PIPE, text=True) as process:
        try:
            first = waiting(run.source, "User lock")
            run.source(f"KILL {kill} {first}")
        finally:
            run.source("DO RELEASE_LOCK('gate')")
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 0, said
    assert "; trying again" in said
    assert run.target.rows("w") == run.source.rows("t")
    labels = [event["label"] for event in run.events()]
    assert labels == (["reset"] + ["new"] * 900 if capture == "reload" else [])


@pytest.mark.parametrize("capture", ["compare", "reload"])
@pytest.mark.parametrize("listed", [0, 64])
def test_an_error_in_the_middle_of_a_result_deletes_nothing(pipeline, server, flavour, capture, listed):
    """The server lists no error at all, or only the warnings that came before it."""
    run = gated(pipeline, flavour, capture, "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'out of order'")
    with defaults(server, max_error_count=listed):
        assert "out of order (error 1644)" in run.fails()
    assert run.events() == []
    assert run.target.rows("w") == run.source.rows("t")


def test_sigterm_ends_a_read_that_hangs(pipeline, flavour):
    run = gated(pipeline, flavour, "compare", "DO GET_LOCK('gate', 600), RELEASE_LOCK('gate')")
    run.source("DO GET_LOCK('gate', 600)")
    with run.daemon():
        waiting(run.source, "User lock")
    assert run.events() == []


def test_sigterm_ends_a_write_that_waits_and_nothing_is_lost(pipeline, flavour):
    run = pipeline("compare", TABLE, "INSERT INTO t VALUES (1, 'a')", target=flavour)
    run.sync()
    run.source("INSERT INTO t VALUES (2, 'b')")
    run.configure({"name": "t", "capture": "compare", "every": "10ms"})
    run.target("LOCK TABLES t READ")
    with run.daemon():
        waiting(run.target, "Waiting for table metadata lock")
    run.target("UNLOCK TABLES")
    assert run.target.rows("t") == [(1, "a")]
    run.sync()
    run.assert_equal()


def test_sigterm_ends_the_wait_for_a_frozen_server(pipeline, server, flavour):
    run = pipeline("compare", TABLE, ROWS, source=flavour, every="1ms")
    try:
        with run.daemon():
            run.await_equal()
            freeze(server.process)
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_a_server_s_defaults_change_no_value_and_hide_no_row(pipeline, server, flavour):
    run = pipeline(
        "compare",
        "CREATE TABLE t (id char(5) PRIMARY KEY, v text, at timestamp NULL)",
        r"""INSERT INTO t VALUES ('a', '', '2024-01-01'), ('b', '\\"''ü𝄞', NULL), ('c', NULL, NULL)""",
        source=flavour,
    )
    modes = "ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH"
    modes += ",ORACLE,EMPTY_STRING_IS_NULL" * (flavour == "mariadb")
    hostile = {"sql_select_limit": 1, "sql_safe_updates": 1, "max_join_size": 1, "autocommit": 0}
    with defaults(server, sql_mode=modes, completion_type="RELEASE", **hostile):
        assert run.sync() == {"new": 3}
        run.assert_equal()
        run.source("DELETE FROM t WHERE id = 'b'")
        assert run.sync() == {"identical": 2, "deleted": 1}
        run.assert_equal()


ODD_DEFAULTS = {
    "sql_buffer_result": 1,
    "big_tables": 1,
    "unique_checks": 0,
    "foreign_key_checks": 0,
    "explicit_defaults_for_timestamp": 0,
    "sql_auto_is_null": 1,
    "sql_quote_show_create": 0,
    "auto_increment_increment": 7,
    "default_storage_engine": "MyISAM",
    "innodb_default_row_format": "compact",
    "max_sort_length": 64,
    "group_concat_max_len": 4,
    "lc_messages": "ja_JP",
    "character_set_results": "latin1",
    "init_connect": "SET NAMES latin1, autocommit = 0, time_zone = '+03:00', sql_select_limit = 0; "
    "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; START TRANSACTION",
}
ODD_DEFAULTS_OF = {
    "mysql": {"max_execution_time": 1000, "sql_generate_invisible_primary_key": 1},
    "mariadb": {"max_statement_time": 1, "old_mode": "ZERO_DATE_TIME_CAST", "query_cache_size": 1 << 20},
}


def as_user(run, name):
    """A user without SUPER, for whom init_connect runs."""
    account = f"{name}@'127.0.0.1'"
    run.source(
        f"CREATE USER {account}",
        "GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, TRIGGER, PROCESS, REPLICATION SLAVE, "
        f"REPLICATION CLIENT ON *.* TO {account}",
    )
    for each in (run.source, run.target):
        each.url = each.url.replace("root@", f"{name}@")


def test_no_strategy_and_no_target_minds_a_server_s_defaults(pipeline, database, server, flavour):
    run = pipeline("compare", source=flavour)
    writer, captures = database(run.source.url), ["binlog", "trigger", "timestamp", "log_table", "reload"]
    columns = "id int, at timestamp(3) NULL, v text, f float, b bit(9), d date"
    entries = []
    for capture in captures:
        key = ", PRIMARY KEY (id)" * (capture != "reload")
        run.source(f"CREATE TABLE by_{capture} ({columns}{key})")
        entries.append(track(run.source, capture, f"by_{capture}"))
    as_user(run, "odd")
    run.configure(*entries)

    def apply(statement):
        for capture in captures:
            run.source(statement.format(f"by_{capture}"))
        run.sync()
        for capture in captures:
            rows = f"SELECT id, at, v, f, b, d FROM by_{capture} ORDER BY id"
            assert run.target(rows) == run.source(rows), capture

    with defaults(server, log_bin_trust_function_creators=1, **ODD_DEFAULTS, **ODD_DEFAULTS_OF[flavour]):
        apply("INSERT INTO {} (id, at, v, f, b, d) VALUES (0, '2024-01-01', 'ü𝄞', 0.1, 257, '2024-02-03')")
        apply("INSERT INTO {} (id) VALUES (1), (2)")
        writer("BEGIN", "INSERT INTO by_reload (id) VALUES (9)", "INSERT INTO by_trigger (id) VALUES (9)")
        apply("INSERT INTO {} (id) VALUES (3)")
        writer("ROLLBACK")
        apply("DELETE FROM {} WHERE id = 1")
        run.run("verify")


def test_a_server_s_defaults_let_no_row_past_a_target_s_index_and_hide_no_column(pipeline, server, flavour):
    rows = f"INSERT INTO t SELECT n, n % 899 FROM {series(1, 900)}"
    run = pipeline("compare", TABLE, rows, "INSERT INTO t VALUES (999, 'private')", target=flavour)
    run.target("CREATE TABLE t (id int PRIMARY KEY, v varchar(9) UNIQUE)")
    with defaults(server, unique_checks=0, lc_messages="ja_JP"):
        assert "key id = 900" in run.fails()
        run.source("DELETE FROM t WHERE id = 900")
        run.target("ALTER TABLE t MODIFY v varchar(3)")
        assert "'v'" in run.fails().replace('"', "'")
        assert "private" not in run.said


def test_a_server_s_limits_on_time_end_no_read(pipeline, server, flavour):
    run = gated(pipeline, flavour, "compare", "DO SLEEP(0.002)")
    limit = {"max_statement_time": 0.1} if flavour == "mariadb" else {"max_execution_time": 100}
    with defaults(server, **limit):
        assert run.sync() == {"identical": 900}


def test_an_administrator_s_script_makes_tables_with_transactions(pipeline, database, server, flavour):
    run = pipeline("trigger", TABLE, "INSERT INTO t VALUES (1, 'a')", source=flavour, target="sqlite")
    run.configure({"name": "t", "capture": "trigger"}, source="create_objects = false")
    client = ["mariadb", "--no-defaults", "--user=root", "--host=127.0.0.1", f"--port={server.port}"]
    with defaults(server, default_storage_engine="MyISAM"):
        subprocess.run(client, input=run.run("check", "--sql").stdout, text=True, check=True)
    run.sync()
    writer = database(run.source.url)
    writer("BEGIN", "UPDATE t SET v = 'b'")
    run.sync()
    writer("COMMIT")
    assert run.sync() == {"changed": 1}


def test_a_restart_of_source_and_target_is_survived(pipeline, database, server, flavour):
    run = pipeline("compare", TABLE, ROWS, source=flavour, every="50ms")
    with run.daemon():
        run.await_equal()
        server.crash()
        run.await_message("trying again")
        server.start()
        run.source, run.target = database(run.source.url), database(run.target.url)
        run.source("DELETE FROM t WHERE id = 1")
        run.await_equal()
    assert [event["label"] for event in run.events()] == ["new"] * 900 + ["deleted"]
