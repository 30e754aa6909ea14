"""Targets whose key is WITHOUT OVERLAPS."""

import pytest

pytestmark = pytest.mark.since(postgres=18)

SCHEMA = (
    "CREATE EXTENSION btree_gist",
    "CREATE TABLE t (id int, valid int4range, price int, PRIMARY KEY (id, valid WITHOUT OVERLAPS))",
)


def test_a_target_with_a_temporal_key_follows_its_source(pipeline):
    run = pipeline("wal", *SCHEMA, "INSERT INTO t SELECT n, '[1,10)', n FROM generate_series(1, 300) n")
    run.target(*SCHEMA)
    run.run("check")
    run.sync()
    run.assert_equal()
    # A period is split, a price changes, and a boundary moves, so that new periods overlap old ones.
    for change in (
        "UPDATE t SET valid = '[1,5)' WHERE id < 3; INSERT INTO t VALUES (1, '[5,10)', 0), (2, '[5,10)', 0)",
        "UPDATE t SET price = price + 1",
        "UPDATE t SET valid = '[7,10)' WHERE valid = '[5,10)';"
        "UPDATE t SET valid = '[1,7)' WHERE valid = '[1,5)'",
    ):
        run.source(change)
        run.sync()
        run.assert_equal()
    assert run.verify() == {"identical": 302}


def test_a_row_that_overlaps_one_of_the_target_s_own_is_rejected(pipeline):
    run = pipeline("wal", *SCHEMA, "INSERT INTO t VALUES (1, '[1,10)', 1), (2, '[1,10)', 2)")
    run.target(*SCHEMA, "INSERT INTO t VALUES (2, '[5,20)', 0)")
    run.configure({"name": "t", "capture": "wal"}, sink='on_existing = "keep"')
    assert "key id = 2" in run.fails()
    run.target("DELETE FROM t WHERE price = 0")
    run.sync()
    run.assert_equal()
