"""A loader's target follows the source's migrations in place."""

from tests.kafka.test_loading import load_all
from tools.process import wait_until


def test_a_view_follows_a_new_type_a_twin_and_rows_from_between_two_alters(publisher, loader, database):
    run = publisher(
        "CREATE TABLE t (id int PRIMARY KEY, v varchar(9))", "INSERT INTO t VALUES (1, '7'), (2, 'x')"
    )
    load = loader(database("postgres"))
    load_all(run, load)
    load.target("CREATE VIEW report AS SELECT id, v FROM t")
    run.source("ALTER TABLE t ALTER v TYPE int USING nullif(v, 'x')::int")
    load_all(run, load)
    run.source("ALTER TABLE t ADD twin bigint", "UPDATE t SET twin = v + 1")
    run.source("ALTER TABLE t DROP v", "ALTER TABLE t RENAME twin TO v", "ALTER TABLE t ADD w int DEFAULT 5")
    run.source("INSERT INTO t VALUES (3, 5000000000)")
    run.sync()
    rows = [(1, 8, 5), (2, None, 5), (3, 5000000000, 5)]

    def is_loaded():
        load.sync()
        return "w" in load.target.columns("t") and load.target("SELECT id, v, w FROM t ORDER BY id") == rows

    wait_until(is_loaded, "the new shape")
    assert load.target.rows("report") == [row[:2] for row in rows]
