"""Under `wal`, each version of a row has the values of its generated columns, which the log may lack."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import Tailrace, series
from tools.postgres import Cluster
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, net int, gross int GENERATED ALWAYS AS (net * 2) STORED)"
ROW = "INSERT INTO t (id, net) VALUES (1, 1)"
LARGE = "(SELECT string_agg(md5((n + {})::text), '') FROM generate_series(1, 400) n)"


def loaded(pipeline, *statements, **options):
    run = pipeline("wal", *statements, **{"target": "sqlite"} | options)
    run.sync()
    run.events()
    return run


def afters(run):
    """The rows of the events that the log has caused."""
    return [after for _, _, after in run.changes()]


def test_each_version_in_a_backlog_has_its_own_value(pipeline):
    run = loaded(pipeline, TABLE, ROW, load="history")
    run.source(
        "UPDATE t SET net = 2",
        "UPDATE t SET net = NULL",
        "UPDATE t SET net = 4",
        "DELETE FROM t",
        f"INSERT INTO t (id, net) SELECT n, n FROM {series(10, 5009)}",
        "UPDATE t SET net = -net",
    )
    assert run.heal() == 0
    many = [(n, sign * n, sign * 2 * n) for sign in (1, -1) for n in range(10, 5010)]
    assert afters(run) == [(1, 2, 4), (1, None, None), (1, 4, 8), None, *many]
    assert run.target("SELECT gross FROM t WHERE id = 1 ORDER BY _seq")[:4] == [(2,), (4,), (None,), (8,)]


@pytest.mark.parametrize(
    "more",
    ["", ", s tsvector GENERATED ALWAYS AS (to_tsvector('english', \"a'b\")) STORED"],
    ids=["binary", "text"],
)
def test_computed_values_equal_those_that_a_scan_reads(pipeline, more):
    computed = {
        "text": 'upper("a\'b")',
        "text ": 'upper("a\'b" COLLATE "C")',
        "text  ": "upper(plain)",
        "char(9)": 'left("a\'b", 2)',
        "bool": "price > 1",
        "numeric(5, 1)": "price / 3",
        "price": "price * 2",
        "float8": "price / 7",
        "int": "cardinality(list) + length(raw)",
        "bytea": "raw || raw",
        "jsonb": "doc -> 'a'",
        "timestamptz": "(at + interval '1 day') AT TIME ZONE 'UTC'",
        "mood": "mood",
        "bigint": "7",
        "bigint ": "tableoid::bigint",
    }
    columns = ", ".join(
        f"g{at} {kind} GENERATED ALWAYS AS ({sql}) STORED" for at, (kind, sql) in enumerate(computed.items())
    )
    run = loaded(
        pipeline,
        "CREATE TYPE mood AS ENUM ('ok')",
        "CREATE DOMAIN price AS numeric(6, 2)",
        'CREATE TABLE t (id int PRIMARY KEY, "a\'b" varchar(30), plain text COLLATE "C", price price, '
        f"list int[], raw bytea, doc jsonb, at timestamp, mood mood, {columns}{more})",
        exclude="list",
        include="g8",
        target="postgres",
    )
    run.source(
        "INSERT INTO t VALUES (1, 'é cats', 'é', 1.25, '{1,2}', '\\x00ff', '{\"a\": [1]}', 'epoch', 'ok')",
        "INSERT INTO t VALUES (2, '', '', 0, '{}', '', '{\"a\": null}', 'infinity', NULL)",
        "INSERT INTO t (id) VALUES (3)",
        "INSERT INTO t (id, price) VALUES (4, 3); DELETE FROM t WHERE id = 4",
    )
    assert run.sync() == {"new": 4, "deleted": 1}
    assert run.verify() == {"identical": 3}


def test_a_migration_adds_one_in_a_backlog(pipeline):
    run = loaded(
        pipeline, "CREATE TABLE t (id int PRIMARY KEY, net int)", "INSERT INTO t VALUES (1, 1), (2, 2)"
    )
    run.source(
        "UPDATE t SET net = 0 WHERE id = 1",
        "UPDATE t SET net = 5 WHERE id = 1",
        "ALTER TABLE t ADD share int GENERATED ALWAYS AS (100 / net) STORED",
        "UPDATE t SET net = 10 WHERE id = 1",
        "ALTER TABLE t RENAME net TO parts",
        "UPDATE t SET parts = 20 WHERE id = 1",
    )
    run.sync()
    assert afters(run) == [(1, 0, None), (1, 5, 20), (1, 10, 10), (1, 20, 5), (2, 2, 50)]
    run.assert_equal()


def test_a_migration_adds_one_under_the_daemon(pipeline):
    run = loaded(pipeline, "CREATE TABLE t (id int PRIMARY KEY, net int)", ROW)
    with run.daemon():
        run.source("UPDATE t SET net = 2")
        run.await_equal()
        run.source(
            "ALTER TABLE t ADD gross int GENERATED ALWAYS AS (net * 2) STORED; UPDATE t SET net = 3",
            "UPDATE t SET net = 4",
        )
        run.await_equal()
    assert afters(run) == [(1, 2), (1, 3, 6), (1, 4, 8)]


@pytest.mark.parametrize(
    ("change", "last"), [("DROP gross", (1, 3)), ("ALTER gross DROP EXPRESSION", (1, 3, 4))]
)
def test_versions_from_before_its_end_have_their_values(pipeline, change, last):
    run = loaded(pipeline, TABLE, ROW)
    run.source("UPDATE t SET net = 2", f"ALTER TABLE t {change}", "UPDATE t SET net = 3")
    run.sync()
    assert afters(run) == [(1, 2, 4), last]


@pytest.mark.parametrize("first", ["DEFAULT 4", "GENERATED ALWAYS AS (net * 2) STORED"])
def test_it_replaces_a_column_of_the_same_name(pipeline, first):
    run = loaded(pipeline, f"CREATE TABLE t (id int PRIMARY KEY, net int, gross int {first})", ROW)
    run.source(
        "UPDATE t SET net = 2",
        "ALTER TABLE t DROP gross, ADD gross int GENERATED ALWAYS AS (net * 10) STORED",
        "UPDATE t SET net = 3",
        "UPDATE t SET net = 4",
    )
    run.sync()
    assert afters(run) == [(1, 2, 4), (1, 3, 30), (1, 4, 40)]
    assert run.target("SELECT id, net, gross FROM t") == [(1, 4, 40)]


def test_it_may_be_masked_and_its_input_hidden(pipeline):
    run = loaded(pipeline, TABLE, ROW, exclude="net", derive={"gross": "gross % 10"})
    run.source("UPDATE t SET net = 13", "UPDATE t SET net = 14")
    run.sync()
    assert afters(run) == [(1, 6), (1, 8)]


@pytest.mark.parametrize("options", [{}, {"where": "id > 0"}], ids=["plain", "transformed"])
def test_an_input_that_the_log_leaves_out_is_the_one_of_its_time(pipeline, options):
    run = loaded(
        pipeline,
        "CREATE TABLE t (id int PRIMARY KEY, title text, body text, "
        "head text GENERATED ALWAYS AS (left(body, 4)) STORED, "
        "line text GENERATED ALWAYS AS (title || left(body, 4)) STORED)",
        f"INSERT INTO t VALUES (1, 'a', 'old.' || {LARGE.format(0)})",
        **options,
    )
    run.source(
        "UPDATE t SET title = 'b'",
        "UPDATE t SET id = 2",
        "UPDATE t SET title = 'c'",
        f"UPDATE t SET body = 'new.' || {LARGE.format(1)}",
        "UPDATE t SET title = 'd'",
        f"UPDATE t SET body = 'end.' || {LARGE.format(2)}",
    )
    run.sync()
    assert [row[3:] for row in afters(run) if row] == [
        ("old.", "bold."),
        ("old.", "bold."),
        ("old.", "cold."),
        ("new.", "cnew."),
        ("new.", "dnew."),
        ("end.", "dend."),
    ]


def test_a_hidden_input_that_the_log_leaves_out_is_read_from_the_source(pipeline):
    run = loaded(
        pipeline,
        "CREATE TABLE t (id int PRIMARY KEY, title text, body text, "
        "line text GENERATED ALWAYS AS (title || left(body, 4)) STORED)",
        f"INSERT INTO t VALUES (1, 'a', 'old.' || {LARGE.format(0)})",
        exclude="body",
        include="line",
    )
    run.source("UPDATE t SET title = 'b'", "UPDATE t SET title = 'c'")
    run.sync()
    assert afters(run) == [(1, "b", "bold."), (1, "c", "cold.")]


def test_a_generated_key(pipeline):
    run = pipeline("wal", "CREATE TABLE t (net int, id int GENERATED ALWAYS AS (net * 2) STORED PRIMARY KEY)")
    if run.source.connection.server_version < 180000:
        assert "its key is generated" in run.fails()
        run.source("ALTER TABLE t REPLICA IDENTITY FULL")
    run.sync()
    run.source(
        "INSERT INTO t VALUES (1), (5)", "UPDATE t SET net = 2 WHERE net = 1", "DELETE FROM t WHERE net = 5"
    )
    assert run.heal() == 0
    assert afters(run) == [(1, 2), (5, 10), None, (2, 4), None]
    run.assert_equal()


def test_partitions_and_heirs_have_their_values(pipeline):
    run = pipeline(
        "wal",
        TABLE,
        "CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (t)",
        TABLE.replace(" t ", " p ") + " PARTITION BY RANGE (id)",
        "CREATE TABLE part (gross int GENERATED ALWAYS AS (net * 2) STORED, net int, id int NOT NULL)",
        "ALTER TABLE p ATTACH PARTITION part DEFAULT",
    ).configure(*({"name": name, "capture": "wal"} for name in "tp"))
    run.sync()
    for name in ("heir", "p"):
        run.source(f"INSERT INTO {name} (id, net) VALUES (1, 1)", f"UPDATE {name} SET net = 2")
    assert run.heal() == 0
    assert afters(run) == 2 * [(1, 1, 2), (1, 2, 4)]


def test_another_role_s_function_never_runs_with_our_privileges(pipeline):
    run = loaded(
        pipeline,
        "CREATE ROLE author",
        "CREATE FUNCTION who(int) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT current_user::text || $1'",
        "ALTER FUNCTION who OWNER TO author",
        "CREATE TABLE t (id int PRIMARY KEY, v text GENERATED ALWAYS AS (who(id)) STORED)",
        "GRANT ALL ON t TO author",
    )
    run.source("SET ROLE author", "INSERT INTO t VALUES (1)", "RESET ROLE")
    run.sync()
    assert run.target.rows("t") == [(1, "author1")]
    if run.source.connection.server_version < 180000:
        checked = run.run("check")
        assert "another role's code" in checked.stdout + checked.stderr


def test_an_expression_follows_the_renaming_of_what_it_uses(pipeline):
    run = loaded(
        pipeline,
        "CREATE TYPE mood AS ENUM ('ok', 'sad')",
        "CREATE FUNCTION scaled(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * $1'",
        "CREATE TABLE t (id int PRIMARY KEY, m mood, fine bool GENERATED ALWAYS AS (m = 'ok') STORED, "
        "n int GENERATED ALWAYS AS (scaled(id)) STORED)",
    )
    for key, migration in enumerate(
        [
            "ALTER FUNCTION scaled RENAME TO doubled; "
            "CREATE FUNCTION scaled(int) RETURNS int LANGUAGE sql AS 'SELECT -1'",
            "ALTER TYPE mood RENAME TO temper; CREATE TYPE mood AS ENUM ('other')",
            "ALTER TYPE temper RENAME VALUE 'ok' TO 'good'",
        ]
    ):
        run.source(migration, f"INSERT INTO t VALUES ({key}, 'sad')")
        run.sync()
        assert afters(run)[0] == (key, "sad", False, 2 * key)


def test_a_running_daemon_does_not_call_what_has_taken_a_function_s_name(pipeline):
    run = loaded(
        pipeline,
        "CREATE FUNCTION scaled(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * $1'",
        "CREATE TABLE t (id int PRIMARY KEY, n int GENERATED ALWAYS AS (scaled(id)) STORED)",
    )
    with run.daemon():
        run.source("INSERT INTO t VALUES (1)")
        run.await_rows([(1, 2)])
        run.source(
            "ALTER FUNCTION scaled RENAME TO doubled",
            "CREATE FUNCTION scaled(int) RETURNS int LANGUAGE sql AS 'SELECT -1'",
            "INSERT INTO t VALUES (2)",
        )
        run.await_rows([(1, 2), (2, 4)])
    assert afters(run) == [(1, 2), (2, 4)]


def test_a_migration_that_is_logged_before_the_catalog_shows_it(database, tmp_path):
    # Only the migration waits for a standby, which never comes.
    with Cluster(synchronous_standby_names="absent", synchronous_commit="local") as waiting:
        run = Tailrace(tmp_path, database(waiting.create_database()), database("sqlite"))
        run.source("CREATE TABLE t (id int PRIMARY KEY, net int)", ROW)
        run.configure({"name": "t", "capture": "wal"}).sync()
        run.events()
        writer = database(run.source.url)
        pid = writer.one("SELECT pg_backend_pid()")
        migration = "ALTER TABLE t ADD gross int GENERATED ALWAYS AS (net * 2) STORED; UPDATE t SET net = 3"
        has_looked = f"""SELECT 1 FROM pg_stat_activity ours, pg_stat_activity writer
            WHERE writer.pid = {pid} AND writer.wait_event = 'SyncRep' AND ours.application_name ~* 'tailrace'
              AND ours.backend_type = 'client backend' AND ours.query_start > writer.query_start"""
        with run.daemon(), ThreadPoolExecutor() as pool:
            run.await_message("capturing")
            commit = pool.submit(writer, "SET synchronous_commit = on", migration)
            try:
                wait_until(lambda: run.source(has_looked), "the daemon to look at the catalog")
            finally:
                run.source(f"SELECT pg_cancel_backend({pid})")
            commit.result()
            run.await_equal()
        assert afters(run) == [(1, 3, 6)]
