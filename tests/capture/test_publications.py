"""A publication that someone has changed, so that the log leaves changes out."""

import pytest

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int)"
WHOLE = "SET TABLE t", "SET (publish = 'insert, update, delete, truncate')"
CHANGES = {
    "rows": "SET TABLE t WHERE (id < 10)",
    "columns": "SET TABLE t (id)",
    "actions": "SET (publish = 'delete')",
}


def alter_publication(run, *changes):
    name = run.source.one("SELECT pubname FROM pg_publication")
    run.source(*(f"ALTER PUBLICATION {name} {change}" for change in changes))


def loaded(pipeline, change):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 1)", target="sqlite")
    if change != "actions" and run.source.connection.server_version < 150000:
        pytest.skip("PostgreSQL 14 has no row filters or column lists")
    run.sync()
    return run


@pytest.mark.parametrize("is_undone", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_our_publication_is_taken_back_and_healed(pipeline, change, is_undone):
    run = loaded(pipeline, change)
    alter_publication(run, CHANGES[change])
    run.source("INSERT INTO t VALUES (20, 2)")
    if is_undone:
        alter_publication(run, *WHOLE)
    assert run.heal() > 0
    run.assert_equal()
    run.source("INSERT INTO t VALUES (30, 3)")
    assert run.sync() == {"new": 1}
    run.assert_equal()


def test_the_daemon_sets_the_actions_back(pipeline):
    run = loaded(pipeline, "actions")
    with run.daemon():
        run.await_message("capturing")
        alter_publication(run, CHANGES["actions"])
        run.source("INSERT INTO t VALUES (20, 2)")
        assert run.verify() == {"identical": 2}
        run.source("INSERT INTO t VALUES (30, 3)")
        run.await_equal()
    assert run.source.one("SELECT pubinsert FROM pg_publication")


def test_a_filter_on_a_provided_publication_is_refused_with_the_sql(pipeline):
    run = loaded(pipeline, "rows").configure({"name": "t", "capture": "wal"}, source="create_objects = false")
    alter_publication(run, CHANGES["rows"])
    run.source("INSERT INTO t VALUES (20, 2)")
    assert "row filter" in run.fails()
    assert "DROP TABLE ONLY public.t; ALTER PUBLICATION" in run.run("check", status=1).stderr
    run.source(run.run("check", "--sql").stdout)
    run.sync()
    run.assert_equal()
