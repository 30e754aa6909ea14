"""Partitions that leave, extensions' tables, and the objects that an administrator provides."""

import pytest

from tests.harness import series
from tools.postgres import run_sql

TABLE = "CREATE TABLE t (id int PRIMARY KEY)"
PARTITIONED = (
    TABLE + " PARTITION BY RANGE (id)",
    "CREATE TABLE old PARTITION OF t FOR VALUES FROM (0) TO (2000)",
    f"INSERT INTO t SELECT n FROM {series(1, 1500)}",
)
FRESH = "CREATE TABLE fresh PARTITION OF t FOR VALUES FROM (2000) TO (3000); INSERT INTO t VALUES (2000)"
PROVIDED = 'create_objects = false\nslot = "{0}"\npublication = "{0}"'


@pytest.mark.parametrize("capture", ["wal", "trigger", "compare"])
@pytest.mark.parametrize("removal", ["DROP TABLE old", "ALTER TABLE t DETACH PARTITION old CONCURRENTLY"])
def test_the_only_partition_leaves_without_a_person(pipeline, capture, removal):
    run = pipeline(capture, *PARTITIONED, source="postgres", target="sqlite")
    run.sync()
    run.source(removal, FRESH)
    run.sync()
    assert run.target.rows("t") == [(2000,)]


def test_a_table_that_is_made_again_with_other_partitions_passes_max_deletes(pipeline):
    run = pipeline("wal", *PARTITIONED, target="sqlite")
    run.sync()
    run.source("DROP TABLE t", PARTITIONED[0], FRESH)
    assert "max_deletes" in run.fails()


def test_a_wildcard_leaves_out_the_tables_of_extensions(pipeline):
    run = pipeline(
        "wal",
        TABLE,
        "CREATE EXTENSION citext",
        "CREATE TABLE its_own (id int PRIMARY KEY)",
        "ALTER EXTENSION citext ADD TABLE its_own",
        "INSERT INTO t VALUES (1); INSERT INTO its_own VALUES (1)",
        name="*",
    )
    assert run.sync() == {"new": 1}
    assert run.target.rows("its_own") is None
    run.configure({"name": "*", "capture": "wal"}, {"name": "its_own"}).sync()
    run.assert_equal("its_own")


def test_a_slot_with_two_phase_is_refused_with_the_sql(pipeline):
    run = pipeline(
        "wal",
        TABLE,
        "CREATE PUBLICATION prepared FOR TABLE t WITH (publish_via_partition_root)",
        "SELECT pg_create_logical_replication_slot('prepared', 'pgoutput', false, true)",
    ).configure({"name": "t", "capture": "wal"}, source=PROVIDED.format("prepared"))
    assert "has two_phase" in run.run("check", status=1).stderr
    script = run.run("check", "--sql").stdout
    run_sql(run.source.url, *(line for line in script.splitlines() if line and not line.startswith("--")))
    run.sync()
    run.source("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'a'", "COMMIT PREPARED 'a'")
    assert run.sync() == {"new": 1}


def test_a_provided_publication_of_a_schema(pipeline):
    run = pipeline("wal", TABLE, "CREATE SCHEMA aside")
    if run.source.connection.server_version < 150000:
        pytest.skip("PostgreSQL 14 cannot publish a schema")
    run.source(
        "CREATE PUBLICATION whole FOR TABLES IN SCHEMA public WITH (publish_via_partition_root)",
        "SELECT pg_create_logical_replication_slot('whole', 'pgoutput')",
    )
    run.configure({"name": "*", "capture": "wal"}, source=PROVIDED.format("whole")).sync()
    run.source(
        "INSERT INTO t VALUES (1)",
        "DELETE FROM t",
        "CREATE TABLE u AS SELECT 1 id",
        "ALTER TABLE u ADD PRIMARY KEY (id)",
    )
    assert run.sync() == {"new": 2, "deleted": 1}
    run.source(
        "ALTER TABLE t SET SCHEMA aside",
        "INSERT INTO aside.t VALUES (2)",
        "ALTER TABLE aside.t SET SCHEMA public",
    )
    assert run.heal() == 1
    run.assert_equal()


def test_the_daemon_heals_a_dropped_publication(pipeline):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1)")
    with run.daemon():
        run.await_equal()
        name = run.source.one("SELECT pubname FROM pg_publication")
        run.source(f"DROP PUBLICATION {name}", "INSERT INTO t VALUES (2)")
        run.await_equal()
        run.source("INSERT INTO t VALUES (3)")
        run.await_equal()


def test_a_wildcard_takes_a_table_once_it_has_a_column(pipeline):
    run = pipeline("wal", "CREATE TABLE t ()", "INSERT INTO t DEFAULT VALUES", "CREATE TABLE u (a int)")
    assert run.configure({"name": "*", "capture": "compare"}).sync() == {}
    run.source("ALTER TABLE t ADD a int DEFAULT 7")
    run.sync()
    assert run.target("SELECT a FROM t") == [(7,)]
