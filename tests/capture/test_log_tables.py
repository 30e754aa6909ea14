"""capture = "log_table"."""

import pytest

from tests.harness import ENGINES, SERVERS, series
from tests.tracking import add_log, create_log
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text)"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')"

every_engine = pytest.mark.parametrize("engine", ENGINES)
every_server = pytest.mark.parametrize("engine", SERVERS)


@pytest.fixture
def logged(pipeline):
    """A loaded table with three entries in its log, and no sweep that could cover for a poll."""

    def make(engine):
        run = pipeline("log_table", TABLE, source=engine)
        log = add_log(run.source, "t", {"id": "int"})
        run.source(ROWS)
        assert run.configure({"name": "t", "capture": "log_table", "sweep_every": "never"} | log).sync() == {
            "new": 3
        }
        run.events()
        return run

    return make


def rename(id, name):
    return f"UPDATE t SET name = '{name}' WHERE id = {id}"


@every_engine
def test_the_log_is_only_read_and_each_entry_once(logged, engine):
    run = logged(engine)
    run.source(
        f"INSERT INTO t (id) SELECT n FROM {series(4, 6000)}", "INSERT INTO t_log (id) VALUES (NULL), (-1)"
    )
    entries = run.source.rows("t_log")
    assert run.sync() == {"new": 5997}
    wait_until(lambda: run.sync() == {}, "the ids to be final")
    assert run.source.rows("t_log") == entries
    assert run.source.own_objects() == []
    assert run.source.rows("_tailrace_marks") is None


@every_server
def test_an_id_that_commits_after_a_higher_one_is_found(logged, database, engine):
    run = logged(engine)
    late = database(run.source.url)
    late("BEGIN", rename(1, "late"))
    run.source(rename(2, "prompt"))
    for _ in range(3):
        run.sync()
    late("COMMIT")
    run.sync()
    assert run.changes() == [("changed", (2, "b"), (2, "prompt")), ("changed", (1, "a"), (1, "late"))]


@every_server
def test_an_id_that_was_rolled_back_is_not_waited_for(logged, engine):
    run = logged(engine)
    run.source("BEGIN", rename(1, "undone"), "ROLLBACK", rename(2, "kept"))
    assert run.sync() == {"changed": 1}
    wait_until(lambda: run.sync() == {}, "the ids to be final")
    assert [event["scan"] for event in run.events()] == [False]


@every_engine
def test_purging_what_was_read_causes_no_scan(logged, engine):
    run = logged(engine)
    run.source(rename(1, "z"), "DELETE FROM t_log WHERE entry <= 3")
    assert run.sync() == {"changed": 1}


@every_engine
def test_entries_that_were_purged_unread_are_made_up_for_by_a_scan(logged, engine):
    run = logged(engine)
    run.source(rename(1, "y"), rename(2, "z"), "DELETE FROM t_log WHERE entry <= 5")
    run.sync()
    assert run.changes() == [("changed", (1, "a"), (1, "y")), ("changed", (2, "b"), (2, "z"))]
    assert run.sync() == {}


@every_server
def test_a_late_entry_that_was_purged_unread_is_made_up_for_by_a_scan(logged, database, engine):
    run = logged(engine)
    late = database(run.source.url)
    late("BEGIN", rename(1, "late"))
    run.source(rename(2, "prompt"))
    run.sync()
    run.events()
    late("COMMIT", "DELETE FROM t_log")
    run.sync()
    assert run.changes() == [("changed", (1, "a"), (1, "late"))]


@every_engine
@pytest.mark.parametrize("count", [1, 3, 5])
def test_a_log_that_starts_its_ids_again_hides_no_change(logged, engine, count):
    run = logged(engine)
    emptying = {"postgres": "TRUNCATE t_log RESTART IDENTITY", "sqlite": "DELETE FROM t_log"}
    run.source(
        emptying.get(engine, "TRUNCATE t_log"), f"INSERT INTO t (id) SELECT n FROM {series(11, 10 + count)}"
    )
    assert run.source.one("SELECT min(entry) FROM t_log") == 1
    run.sync()
    assert run.changes() == [("new", None, (11 + at, None)) for at in range(count)]


@every_engine
def test_a_log_of_several_tables_may_keep_keys_as_text(pipeline, engine):
    run = pipeline("log_table", TABLE, ROWS, source=engine)
    log = create_log(run.source, "audit", "row_key varchar(40)") | {"key_columns": ["row_key"]}
    run.configure({"name": "t", "capture": "log_table", "log_table": log}).sync()
    run.events()
    run.source("UPDATE t SET name = 'z'", "DELETE FROM t WHERE id = 3")
    run.source("INSERT INTO audit (row_key) VALUES ('1'), ('2 words'), ('99999999999'), ('1e999'), ('3')")
    run.sync()
    assert run.changes() == [("changed", (1, "a"), (1, "z")), ("deleted", (3, "c"), None)]


def test_ids_of_the_application_may_repeat_and_come_late_within_the_overlap(pipeline):
    log = {"name": "changes", "id_column": "batch"}
    create = "CREATE TABLE changes (batch int, id int)"
    run = pipeline("log_table", TABLE, create, source="postgres", log_table=log, overlap="1h")
    assert "may be numbered by the application" in run.run("check").stderr
    run.sync()
    # One id has more entries than a page holds.
    run.source(
        f"INSERT INTO t (id) SELECT n FROM {series(1, 6000)}", "INSERT INTO changes SELECT 1, id FROM t"
    )
    assert run.sync()["new"] == 6000
    run.source("INSERT INTO t VALUES (0)", "INSERT INTO changes VALUES (1, 0)")
    assert run.sync()["new"] == 1
    run.assert_equal()


def test_check_names_a_cached_sequence(logged):
    run = logged("postgres")
    assert run.run("check").stderr == "no problems found\n"
    run.source("ALTER SEQUENCE t_log_entry_seq CACHE 10")
    assert "CACHE above 1" in run.run("check").stderr


@pytest.mark.parametrize(
    ("log", "complaint"),
    [
        ({"name": "chnages"}, 'did you mean "changes"?'),
        ({"id_column": "note"}, "and no integer"),
        ({"key_columns": ["id", "note"]}, "key_columns has 2 name(s), but the table's key is (id)"),
        ({"key_columns": ["code"]}, 'names "code", but there is no such column'),
    ],
)
def test_a_log_that_does_not_fit_is_refused(pipeline, log, complaint):
    create = "CREATE TABLE changes (entry INTEGER PRIMARY KEY, id int, note text)"
    run = pipeline("log_table", TABLE, create, log_table={"name": "changes", "id_column": "entry"} | log)
    assert complaint in run.run("check", status=2).stderr
