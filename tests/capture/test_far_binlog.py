"""A MySQL or MariaDB source that is far away."""

import pytest

from tests.harness import Tailrace
from tools.mysql import FLAVOURS
from tools.relay import Relay


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_a_restart_takes_no_round_trips_for_each_table(database, tmp_path, flavour):
    run = Tailrace(tmp_path, database(flavour), database("sqlite"))
    run.source("CREATE TABLE parent (id int PRIMARY KEY)", "INSERT INTO parent VALUES (1), (2)")
    run.configure({"name": "t*", "capture": "binlog"})

    def add_tables(numbers):
        key = "FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE"
        for number in numbers:
            run.source(
                f"CREATE TABLE t{number} (id int PRIMARY KEY, {key})",
                f"CREATE TABLE t{number}p (id int PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2",
                f"INSERT INTO t{number} VALUES (1), (2)",
            )
        run.sync()

    def restart():
        near = run.file.read_text()
        with Relay(run.source.url, 0.001) as relay:
            run.file.write_text(near.replace(run.source.url, relay.url))
            run.sync()
        run.file.write_text(near)
        return relay.round_trips

    add_tables(range(2))
    few = restart()
    add_tables(range(2, 14))
    assert restart() <= few + 10
    run.source("DELETE FROM parent WHERE id = 1")
    run.sync()
    assert run.target.rows("t13") == [(2,)]
