"""Generated columns on newer servers: changed expressions, virtual columns, and published values."""

import pytest

from tools.postgres import run_sql

TABLE = "CREATE TABLE t (id int PRIMARY KEY, net int, gross int GENERATED ALWAYS AS (net * 2) {})"
ROWS = "INSERT INTO t VALUES (1, 1), (2, 1)"
FULL = "ALTER TABLE t REPLICA IDENTITY FULL"


def afters(run):
    return [after for _, _, after in run.changes()]


@pytest.mark.since(postgres=18)
@pytest.mark.parametrize("kind", ["STORED", "unpublished", "VIRTUAL"])
def test_each_version_has_the_expression_of_its_time(pipeline, kind):
    run = pipeline("wal", TABLE.format(kind.replace("unpublished", "STORED")), ROWS)
    run.sync()
    change = "ALTER gross SET EXPRESSION AS (net * 10)"
    if kind == "VIRTUAL":  # The server allows no other way in a published table.
        change = "DROP gross, ADD gross int GENERATED ALWAYS AS (net * 10) VIRTUAL"
    if kind == "unpublished":
        name = run.source.one("SELECT pubname FROM pg_publication")
        run.source(f"ALTER PUBLICATION {name} SET (publish_generated_columns = none)")
        run.sync()
    run.events()
    run.source(
        "UPDATE t SET net = 2 WHERE id = 1",
        f"ALTER TABLE t {change}",
        "UPDATE t SET net = 3 WHERE id = 1",
        "UPDATE t SET net = 4 WHERE id = 1",
    )
    run.sync()
    assert afters(run) == [(1, 2, 4), (1, 3, 30), (1, 4, 40), (2, 1, 10)]


@pytest.mark.since(postgres=18)
def test_a_virtual_column_with_a_full_identity_is_never_published(pipeline):
    run = pipeline("wal", TABLE.format("VIRTUAL"), ROWS, FULL)
    assert 'has the generated column "gross"' in run.fails()
    run.source("UPDATE t SET net = 2")


@pytest.mark.since(postgres=18)
@pytest.mark.parametrize("is_provided", [False, True])
def test_an_older_publication_gets_generated_columns_before_updates_need_them(pipeline, is_provided):
    run = pipeline("wal", "CREATE TABLE u (id int PRIMARY KEY)", name="*")
    run.sync()
    name = run.source.one("SELECT pubname FROM pg_publication")
    run.source(
        f"ALTER PUBLICATION {name} SET (publish_generated_columns = none)", TABLE.format("STORED"), FULL, ROWS
    )
    if is_provided:
        run.configure({"name": "*", "capture": "wal"}, source="create_objects = false").fails()
        run_sql(run.source.url, run.run("check", "--sql").stdout)
    run.sync()
    run.source("UPDATE t SET net = 2")
    assert run.sync() == {"changed": 2}
    run.assert_equal()


@pytest.mark.since(postgres=18)
def test_a_partition_with_its_own_expression(pipeline):
    run = pipeline(
        "wal",
        TABLE.format("VIRTUAL") + " PARTITION BY LIST (id)",
        "CREATE TABLE one PARTITION OF t FOR VALUES IN (1)",
        "CREATE TABLE two PARTITION OF t (gross GENERATED ALWAYS AS (-net) VIRTUAL) DEFAULT",
    )
    run.sync()
    run.source(ROWS)
    run.sync()
    run.assert_equal()
