"""A table without a key that gets the same row over and over while it is scanned."""

from tests.harness import repeating, series


def test_the_first_scan_of_a_myisam_table_ends_with_the_right_count(pipeline, database):
    table = "CREATE TABLE t (n int, page text) ENGINE = MyISAM"
    rows = f"INSERT INTO t SELECT n, 'other' FROM {series(1, 2000)}"
    run = pipeline("binlog", table, rows, target="sqlite")
    run.configure(
        {"name": "t", "capture": "binlog", "where": "page <> 'robots'"}, source="scan_rows_per_second = 4000"
    )
    writer = database(run.source.url)
    with repeating(lambda _: writer("INSERT INTO t VALUES (0, 'home'), (0, 'robots')")) as done:
        run.sync()
    assert run.heal() == 0
    counts = run.target("SELECT page, count(*) FROM t GROUP BY 1 ORDER BY 1")
    assert counts == [("home", len(done)), ("other", 2000)]
