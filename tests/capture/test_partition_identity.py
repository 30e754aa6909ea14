"""MySQL names partitions and numbers no tables, so equal names must not pass for the same partitions."""

import pytest

from tools.mysql import FLAVOURS

ROWS = 1100
TABLE = (
    "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id) ({}PARTITION rest VALUES LESS THAN MAXVALUE)"
)


def load(pipeline, engine):
    rows = ", ".join(f"({key})" for key in range(1, ROWS + 1))
    table = TABLE.format(f"PARTITION early VALUES LESS THAN ({ROWS}), ")
    return pipeline("compare", table, f"INSERT INTO t VALUES {rows}", source=engine, target="sqlite")


@pytest.fixture(params=FLAVOURS)
def loaded(pipeline, request):
    run = load(pipeline, request.param)
    run.sync()
    return run


@pytest.fixture(params=FLAVOURS)
def read_only(pipeline, database, request):
    """Its user has no PROCESS, and so sees no ids of partitions. The tests' own statements run as root."""
    run = load(pipeline, request.param)
    admin, user = run.source, "reader@'127.0.0.1'"
    admin(f"CREATE USER IF NOT EXISTS {user}", f"GRANT SELECT ON * TO {user}")
    run.source = database(admin.url.replace("root@", "reader@"))
    run.configure({"name": "t", "capture": "compare"}).sync()
    run.source = admin
    return run


def test_a_table_that_is_made_again_with_fewer_partitions_passes_max_deletes(loaded):
    loaded.source("DROP TABLE t", TABLE.format(""))
    assert "max_deletes" in loaded.fails()
    assert loaded.target.one("SELECT count(*) FROM t") == ROWS


@pytest.mark.parametrize("verb", ["DROP", "TRUNCATE"])
def test_the_rows_of_one_partition_count_as_stated(loaded, verb):
    loaded.source(f"ALTER TABLE t {verb} PARTITION early")
    loaded.sync()
    assert loaded.target.rows("t") == [(ROWS,)]


def test_a_dropped_partition_counts_as_stated_without_process(read_only):
    read_only.source("ALTER TABLE t DROP PARTITION early")
    read_only.sync()
    assert read_only.target.rows("t") == [(ROWS,)]


def test_a_table_that_is_made_again_passes_max_deletes_without_process(read_only):
    read_only.source("DROP TABLE t", TABLE.format(""))
    assert "max_deletes" in read_only.fails()
