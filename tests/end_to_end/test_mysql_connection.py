"""A MySQL or MariaDB connection that is cut, blocked or lost."""

import contextlib
import signal
import subprocess

import pytest

from tests.harness import series
from tools.mysql import FLAVOURS, connect, run_sql
from tools.process import wait_until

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
            server.process.send_signal(signal.SIGSTOP)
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
