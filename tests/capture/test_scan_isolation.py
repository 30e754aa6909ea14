"""One table's scan neither stops the others nor keeps connections that it does not need."""

from tests.capture.test_scan_workers import SESSIONS, gated
from tests.harness import repeating, series
from tools.process import wait_until

READER = (
    "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory' "
    "AND query LIKE '%{}%'"
)


def test_a_read_that_the_server_cancels_takes_back_no_other(pipeline, database):
    run = pipeline("reload", source="postgres", target="sqlite")
    views = ["cancelled", "spared"]
    gate, blocked = gated(run, database, views)
    cancel = f"SELECT pg_cancel_backend(pid) FROM ({READER.format('cancelled')}) readers"
    with run.configure(*({"name": view, "capture": "reload"} for view in views)).daemon():
        wait_until(lambda: run.source.one(blocked) == 2, "both reads to be blocked")
        spared = run.source(READER.format("spared"))
        run.source(cancel)
        run.await_message("57014")
        wait_until(lambda: run.source.one(blocked) == 2, "another try")
        assert run.source(READER.format("spared")) == spared
        gate.connection.close()
        for view in views:
            run.await_equal(view)


def test_a_read_that_is_cancelled_each_time_fails_only_its_table(pipeline, database):
    run = pipeline("reload", source="postgres", target="sqlite")
    _gate, _blocked = gated(run, database, ["cancelled"])
    run.configure({"name": "cancelled", "capture": "reload"}, {"name": "t", "capture": "reload"})
    cancel = f"SELECT pg_cancel_backend(pid) FROM ({READER.format('cancelled')}) readers"
    with repeating(lambda _: run.source(cancel, "SELECT pg_sleep(0.02)")):
        assert "cancelled: canceling statement due to user request" in run.fails()
    run.assert_equal()


def test_one_frequent_scan_keeps_one_worker(pipeline, database):
    run = pipeline("compare", "CREATE TABLE u (id int PRIMARY KEY)", source="postgres", target="sqlite")
    views = ["v1", "v2", "v3"]
    gate, blocked = gated(run, database, views)
    reloads = ({"name": view, "capture": "reload"} for view in views)
    with run.configure(*reloads, {"name": "u", "capture": "compare", "every": "200ms"}).daemon():
        wait_until(lambda: run.source.one(blocked) == len(views), "the reads to be blocked")
        gate.connection.close()
        wait_until(lambda: run.source.one(SESSIONS) == 2, "the other workers to end")


def test_a_recount_goes_ahead_of_the_tables_that_wait_to_be_counted(pipeline, database):
    """Aria has no snapshots, so a change during a read is in doubt. Large tables are counted in turn."""
    tables = [f"t{number:02}" for number in range(20)]
    rows = f"SELECT n, repeat('x', 11000) FROM {series(1, 100)}"
    run = pipeline("binlog", source="mariadb", target="sqlite")
    for table in tables:
        run.source(f"CREATE TABLE {table} (a int, b text) ENGINE = Aria", f"INSERT INTO {table} {rows}")
    run.configure({"name": "*", "capture": "binlog", "derive": {"b": "length(b)"}})
    writer = database(run.source.url)
    with repeating(lambda n: writer(f"INSERT INTO {tables[n % 4]} VALUES ({n}, '')")):
        run.sync()
    assert run.heal() == 0
    for table in tables:
        totals = f"SELECT count(*), sum(a) FROM {table}"
        assert run.target(totals) == run.source(totals)
