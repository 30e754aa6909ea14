"""`compare`, `reload`, and the scanner behind them."""

import threading

import pytest

from tests.harness import ENGINES, SERVERS, series
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text)"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')"
MANY = f"INSERT INTO t (id) SELECT n FROM {series(1, 3000)}"

every_engine = pytest.mark.parametrize("engine", ENGINES)


@every_engine
def test_a_mass_delete_waits_for_permission(pipeline, engine):
    run = pipeline("compare", TABLE, MANY, source=engine)
    run.sync()
    run.source("DELETE FROM t WHERE id > 1000", "UPDATE t SET name = 'goes on' WHERE id = 1")
    assert "2000 of 3000 rows gone" in run.fails()
    assert run.target("SELECT count(*), count(name) FROM t") == [(3000, 1)]
    assert run.configure({"name": "t", "capture": "compare", "max_deletes": "100%"}).sync()["deleted"] == 2000
    run.assert_equal()


@every_engine
@pytest.mark.parametrize("capture", ["compare", "reload"])
@pytest.mark.parametrize(
    ("value", "complaint"), [("1000", "several rows have (1000)"), ("NULL", "NULL in its key (code)")]
)
def test_a_bad_key_is_refused_until_it_is_mended(pipeline, engine, capture, value, complaint):
    # 1000 is the last key of the first chunk, where its twin could slip through.
    rows = f"INSERT INTO t SELECT n, 0 FROM {series(1, 1500)}"
    twin = f"INSERT INTO t VALUES ({value}, 1)"
    run = pipeline(capture, "CREATE TABLE t (code int, bad int)", rows, twin, source=engine, key=["code"])
    assert complaint in run.fails()
    run.source("DELETE FROM t WHERE bad = 1")
    assert run.sync() == {"new": 1500}


def test_new_rows_do_not_make_a_mass_delete_look_small(pipeline):
    run = pipeline("compare", TABLE, MANY)
    run.sync()
    run.source("DELETE FROM t", f"INSERT INTO t (id) SELECT n FROM {series(5001, 9000)}")
    for _ in range(2):
        assert "3000 of 3000 rows gone" in run.fails()


@pytest.mark.parametrize("engine", SERVERS)
def test_a_locked_table_holds_up_no_other(pipeline, database, engine):
    run = pipeline("compare", TABLE, ROWS, "CREATE TABLE u (id int PRIMARY KEY)", source=engine)
    run.configure({"name": "*", "capture": "compare", "every": "50ms"}).sync()
    migration = database(run.source.url)
    migration(*(["LOCK TABLES t WRITE"] if migration.is_mysql else ["BEGIN", "LOCK t"]), "DELETE FROM t")
    with run.daemon():
        run.await_message("waits for a lock")
        run.source("INSERT INTO u VALUES (1)")
        run.await_equal("u")
        migration("UNLOCK TABLES" if migration.is_mysql else "COMMIT")
        run.await_equal()


@every_engine
def test_compare_follows_a_view(pipeline, engine):
    view = "CREATE VIEW v AS SELECT t.id, name, size FROM t JOIN sizes ON sizes.id = t.id WHERE size > 0"
    sizes = ["CREATE TABLE sizes (id int, size int)", "INSERT INTO sizes VALUES (1, 10), (2, 20), (3, 0)"]
    run = pipeline("compare", TABLE, ROWS, *sizes, view, source=engine, name="v")
    assert run.sync() == {"new": 2}
    assert run.target("SELECT id, size FROM v ORDER BY id") == [(1, 10), (2, 20)]
    assert run.configure({"name": "v", "capture": "compare", "key": ["id"]}).sync() == {"new": 2}
    run.events()
    run.source("UPDATE sizes SET size = id - 1")
    run.sync()
    assert run.changes() == [
        ("changed", (2, "b", 20), (2, "b", 1)),
        ("new", None, (3, "c", 2)),
        ("deleted", (1, "a", 10), None),
    ]
    assert run.target("SELECT id, name, size FROM v ORDER BY id") == [(2, "b", 1), (3, "c", 2)]


@every_engine
def test_a_reload_needs_no_key_and_is_a_reset_and_then_its_rows(pipeline, engine):
    twins = "INSERT INTO t VALUES (1, 'a'), (1, 'a'), (NULL, NULL)"
    run = pipeline("reload", "CREATE TABLE t (n int, name text)", twins, source=engine)
    for rows in ([(1, "a"), (1, "a"), (None, None)], [(None, None)], []):
        run.sync()
        events = run.events()
        assert [(each["label"], each["key"], each["before"], each["after"]) for each in events] == [
            ("reset", None, None, None),
            *(("new", None, None, {"n": n, "name": name}) for n, name in rows),
        ]
        assert run.target.rows("t") == rows
        run.source("DELETE FROM t WHERE n = 1" if len(rows) > 1 else "DELETE FROM t")


@every_engine
def test_no_reader_sees_a_reload_half_done(pipeline, database, engine):
    # More than one batch of capture, of the log and of a sink.
    count = 24_000
    fill = f"INSERT INTO t SELECT 0, hex(randomblob(500)) FROM {series(1, count)}"
    run = pipeline("reload", "CREATE TABLE t (version int, filler text)", fill, target=engine)
    run.sync()
    run.source("UPDATE t SET version = 1")
    reader, seen = database(run.target.url), set()
    reloading = threading.Thread(target=run.sync)

    def has_ended():
        ended = not reloading.is_alive()
        seen.update(reader("SELECT count(*), min(version), max(version) FROM t"))
        return ended

    seen.update(reader("SELECT count(*), min(version), max(version) FROM t"))
    reloading.start()
    wait_until(has_ended, "the reload")
    assert seen == {(count, 0, 0), (count, 1, 1)}


@pytest.mark.parametrize("create", [TABLE, "CREATE TABLE t (id int, name text)"])
def test_a_reload_that_would_lose_most_rows_changes_nothing(pipeline, create):
    # The rows that are left fill more than a batch, so some have been spooled when the loss shows.
    run = pipeline("reload", create, MANY)
    run.sync()
    run.events()
    run.source("DELETE FROM t WHERE id > 1000", "UPDATE t SET name = hex(randomblob(5000))")
    assert "2000 of 3000 rows gone" in run.fails()
    assert run.events() == []
    assert run.target("SELECT count(*), count(name) FROM t") == [(3000, 0)]
    assert run.configure({"name": "t", "capture": "reload", "max_deletes": "100%"}).sync() == {"new": 1000}
    run.assert_equal()
