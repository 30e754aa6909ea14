"""A new row inherits nothing from an earlier one with its key."""

import pytest

from tests.harness import ENGINES


@pytest.mark.parametrize(
    ("load", "syncs_between"), [("upsert", False), ("soft_delete", False), ("soft_delete", True)]
)
@pytest.mark.parametrize("engine", ENGINES)
def test_a_key_that_returns_has_no_value_in_a_dropped_column(pipeline, engine, load, syncs_between):
    table = "CREATE TABLE t (id int PRIMARY KEY, v int, gone int)"
    run = pipeline("wal", table, "INSERT INTO t VALUES (1, 1, 7), (2, 1, 7)", target=engine, load=load)
    run.sync()
    run.source("ALTER TABLE t DROP gone")
    run.sync()
    run.source("DELETE FROM t WHERE id = 1")
    if syncs_between:
        run.sync()
    run.source("INSERT INTO t VALUES (1, 2)", "UPDATE t SET v = 2 WHERE id = 2")
    run.sync()
    assert run.target("SELECT id, v, gone FROM t ORDER BY id") == [(1, 2, None), (2, 2, 7)]
