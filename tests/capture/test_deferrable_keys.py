"""Under `wal`, a key that several rows may have until their transaction commits."""

import random

import pytest

from tests.harness import series
from tools.postgres import run_sql

TABLE = "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v int)"
FULL = "ALTER TABLE t REPLICA IDENTITY FULL"


def loaded(pipeline, rows, **options):
    run = pipeline("wal", TABLE, FULL, f"INSERT INTO t SELECT n, 10 * n FROM {series(1, rows)}", **options)
    run.sync()
    run.events()
    return run


def test_it_is_published_only_with_the_identity_that_check_gives(pipeline):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 1)")
    assert FULL in run.fails()
    run.source("UPDATE t SET v = 2")
    script = run.run("check", "--sql").stdout
    assert script.index(FULL) < script.index("ADD TABLE")
    run_sql(run.source.url, *(line for line in script.splitlines() if line and not line.startswith("--")))
    assert run.sync() == {"new": 1}
    run.source("UPDATE t SET id = 2")
    assert run.sync() == {"deleted": 1, "new": 1}


def test_a_partitioned_table_is_refused(pipeline):
    run = pipeline("wal", TABLE + " PARTITION BY RANGE (id)")
    assert "a new partition would have no replica identity" in run.fails()


@pytest.mark.parametrize("options", [{}, {"where": "v > 0"}], ids=["plain", "transformed"])
def test_each_commit_gives_its_net_changes(pipeline, options):
    run = loaded(pipeline, 3, **options)
    run.source("UPDATE t SET id = id + 1", "UPDATE t SET id = 5 - id WHERE id < 4")
    run.source("UPDATE t SET id = 2 WHERE v = 30; UPDATE t SET id = 4 WHERE v = 30")
    assert run.heal() == 0
    assert run.changes() == [
        ("deleted", (1, 10), None),
        ("changed", (2, 20), (2, 10)),
        ("changed", (3, 30), (3, 20)),
        ("new", None, (4, 30)),
        ("changed", (2, 10), (2, 20)),
        ("changed", (3, 20), (3, 10)),
    ]
    run.assert_equal()


def test_a_truncation_or_a_migration_in_the_same_transaction(pipeline):
    run = loaded(pipeline, 3)
    shift = "UPDATE t SET id = id + 1; SET CONSTRAINTS ALL IMMEDIATE"
    run.source(f"{shift}; TRUNCATE t; INSERT INTO t VALUES (4, 1), (5, 2)")
    run.source(f"{shift}; ALTER TABLE t ADD w int; {shift}")
    run.sync()
    assert run.target.rows("t") == [(6, 1, None), (7, 2, None)]


def test_random_transactions_with_equal_rows(pipeline):
    run, chance = loaded(pipeline, 8), random.Random(1)
    one = "ctid = (SELECT ctid FROM t ORDER BY id, v OFFSET {} LIMIT 1)"
    for _ in range(4):
        for _ in range(25):
            steps = [
                chance.choice(
                    [
                        f"UPDATE t SET id = {chance.randrange(8)} WHERE {one.format(chance.randrange(6))}",
                        f"INSERT INTO t VALUES ({chance.randrange(8)}, {chance.randrange(2)})",
                        "UPDATE t SET id = (id + 3) % 8",
                    ]
                )
                for _ in range(4)
            ]
            keep = chance.choice(["min", "max"])
            run.source(
                "; ".join(
                    [*steps, f"DELETE FROM t WHERE ctid NOT IN (SELECT {keep}(ctid) FROM t GROUP BY id)"]
                )
            )
        assert run.heal() == 0
        run.assert_equal()
