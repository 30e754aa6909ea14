"""Targets that were made from the source's schema dump, with its partitions and generated columns."""

from collections import Counter

import pytest

PARTITIONED = [
    "CREATE TABLE t (a int, b text) PARTITION BY RANGE ((a / 10))",
    "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (1)",
    "CREATE TABLE rest PARTITION OF t DEFAULT",
]
GENERATED = "CREATE TABLE t (id int PRIMARY KEY, v int, g int GENERATED ALWAYS AS (v * 2) STORED)"


def assert_same(run, query="SELECT a, b FROM t"):
    assert Counter(run.target(query)) == Counter(run.source(query))


@pytest.mark.parametrize("first", ["compare", "reload"])
def test_partitions_without_a_key(pipeline, first):
    rows = "INSERT INTO t VALUES (1, 'x'), (1, 'x'), (20, 'y'), (NULL, 'z')"
    run = pipeline(first, *PARTITIONED, rows, source="postgres")
    run.target(*PARTITIONED)
    run.sync()
    run.configure({"name": "t", "capture": "compare"})
    run.source("UPDATE t SET a = 2 WHERE b = 'y'", "INSERT INTO t VALUES (1, 'x')")
    run.sync()
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert_same(run)
    run.source("TRUNCATE low")
    run.sync()
    assert run.target("SELECT a, b FROM t") == [(None, "z")]


def test_a_partitioned_target_that_cannot_take_row_ids_is_predicted(pipeline):
    run = pipeline("compare", "CREATE TABLE t (a int)", target="mariadb")
    run.target("CREATE TABLE t (a int) PARTITION BY HASH (a) PARTITIONS 2")
    assert "REMOVE PARTITIONING" in run.run("check", status=1).stderr


def test_a_missing_partition_is_named_as_the_remedy(pipeline):
    run = pipeline("compare", *PARTITIONED, "INSERT INTO t VALUES (20, 'y')", source="postgres")
    run.target(*PARTITIONED[:2])
    assert "a DEFAULT one" in run.fails()
    run.target(PARTITIONED[2])
    run.sync()
    assert_same(run)


def test_an_heir_without_a_key_has_the_row_id_from_its_parent(pipeline):
    tables = ["CREATE TABLE t (a int, b text)", "CREATE TABLE u () INHERITS (t)"]
    run = pipeline("compare", *tables, "INSERT INTO u VALUES (1, 'x'), (1, 'x')", source="postgres")
    run.target(*tables, "ALTER TABLE t ADD _tailrace_id bytea PRIMARY KEY")
    run.configure({"name": "*", "capture": "compare"}).sync()
    assert_same(run)


@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"])
def test_a_generated_column_that_the_source_replaces_is_loaded(pipeline, target):
    run = pipeline("compare", GENERATED, "INSERT INTO t VALUES (1, 1)", source="postgres", target=target)
    run.target(GENERATED, "CREATE VIEW report AS SELECT id, g FROM t")
    run.sync()
    run.source("ALTER TABLE t DROP g, ADD g int GENERATED ALWAYS AS (v * 3) STORED")
    run.source("INSERT INTO t VALUES (2, 2)")
    run.sync()
    assert run.target.rows("report") == [(1, 3), (2, 6)]


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_masked_column_is_not_computed_in_the_clear(pipeline, is_loaded):
    run = pipeline("compare", GENERATED, "INSERT INTO t VALUES (1, 7), (2, 5)", source="postgres")
    run.target(GENERATED)
    if is_loaded:
        run.sync()
    run.configure({"name": "t", "capture": "compare", "derive": {"g": "g - g % 10"}}).sync()
    assert run.target.rows("t") == [(1, 7, 10), (2, 5, 10)]
