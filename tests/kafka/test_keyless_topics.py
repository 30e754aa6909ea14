"""A table without a key, through a compacted topic."""

import pytest

from tests.kafka.test_loading import FORMATS
from tools.process import wait_until


@pytest.mark.parametrize("spelling", FORMATS)
def test_equal_rows_arrive_with_their_counts(publisher, loader, topics, database, spelling):
    run = publisher(
        "CREATE TABLE t (a int, b text)",
        "INSERT INTO t VALUES (1, NULL), (1, NULL), (2, 'x')",
        source="sqlite",
        sink=FORMATS[spelling],
        capture="compare",
    )
    topics.create(topics.name(), cleanup_policy="compact")
    load = loader(database("sqlite"))
    run.sync()
    run.source("DELETE FROM t WHERE rowid = 1", "INSERT INTO t VALUES (2, 'x'), (2, 'x')")
    run.sync()

    def has_arrived():
        load.sync()
        return load.target.rows("t") and load.target("SELECT a FROM t ORDER BY a") == [(1,), (2,), (2,), (2,)]

    wait_until(has_arrived, "the rows to arrive")
