"""A table without a key, read from a PostgreSQL standby."""

from collections import Counter

import pytest

from tests.harness import Tailrace, repeating
from tests.matrix.test_postgres_failover import await_replay, logging_snapshots, pair


@pytest.mark.since(postgres=16)
def test_a_standbys_snapshot_counts_each_row_once(database, tmp_path):
    """Its snapshots do not list the transactions that are running."""
    with pair() as (primary, standby):
        application, writer = database(primary.url()), database(primary.url())
        application(
            "CREATE TABLE heap AS SELECT -n AS a FROM generate_series(1, 1000) n",
            "ALTER TABLE heap REPLICA IDENTITY FULL",
            "CREATE PUBLICATION feed FOR TABLE heap WITH (publish_via_partition_root)",
        )
        await_replay(primary, standby)
        run = Tailrace(tmp_path, database(standby.url()), database("sqlite"))
        source = 'create_objects = false\npublication = "feed"\nslot = "feed"\nscan_rows_per_second = 3000'
        run.configure({"name": "heap", "capture": "wal"}, source=source)
        with logging_snapshots(primary):
            run.source("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")

        def write(n):
            # A later transaction ends first, so each snapshot has a running one below its upper bound.
            writer("BEGIN", f"INSERT INTO heap VALUES ({n}), ({n})")
            application("SELECT pg_current_xact_id()", "SELECT pg_sleep(0.02)")
            writer("COMMIT")

        with repeating(write):
            run.sync()
        await_replay(primary, standby)
        assert run.heal() == 0
        assert Counter(run.target("SELECT a FROM heap")) == Counter(application("SELECT a FROM heap"))
