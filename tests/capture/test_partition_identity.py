"""MySQL names partitions and numbers no tables, so equal names must not pass for the same partitions."""

import pytest

ROWS = 1100
TABLE = (
    "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id) ({}PARTITION rest VALUES LESS THAN MAXVALUE)"
)


@pytest.fixture(params=["mariadb", "mysql"])
def loaded(pipeline, request):
    rows = ", ".join(f"({key})" for key in range(1, ROWS + 1))
    table = TABLE.format(f"PARTITION early VALUES LESS THAN ({ROWS}), ")
    run = pipeline("compare", table, f"INSERT INTO t VALUES {rows}", source=request.param, target="sqlite")
    run.sync()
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
