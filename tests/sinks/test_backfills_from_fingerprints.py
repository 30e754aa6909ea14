"""A fill under `remember = "fingerprints"` reads the source, which may be ahead of the events."""

import pytest


@pytest.mark.parametrize("load", ["history", "append"])
def test_a_row_that_is_ahead_does_not_come_before_its_older_versions(pipeline, load):
    table = "CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 0), (2, 0)"
    run = pipeline("wal", *table, target="sqlite", load=load, remember="fingerprints")
    run.sync()
    run.source("UPDATE t SET v = 1 WHERE id = 1", "UPDATE t SET v = 2 WHERE id = 1")
    run.target("DROP TABLE t")
    run.sync()
    # The fill may stand before the updates, between them or after them.
    assert run.target("SELECT v FROM t WHERE id = 1 ORDER BY _seq") in ([(1,), (2,)], [(2,)])
    assert run.target("SELECT v FROM t WHERE id = 2") == [(0,)]


def test_a_table_that_cannot_be_read_for_a_fill_holds_up_no_other(pipeline):
    creates = [f"CREATE TABLE {name} (id int PRIMARY KEY, n int)" for name in "tu"]
    tailrace = pipeline("trigger", *creates, "INSERT INTO t VALUES (1, 1)")
    filtered = {"name": "t", "capture": "trigger", "remember": "fingerprints", "where": "n > 0"}
    tailrace.configure(filtered, {"name": "u", "capture": "trigger"}).sync()
    tailrace.source("ALTER TABLE t RENAME n TO m", "INSERT INTO u VALUES (1, 1)")
    tailrace.target("DROP TABLE t")
    assert 'there is no column "n"' in tailrace.fails(2)
    tailrace.assert_equal("u")
