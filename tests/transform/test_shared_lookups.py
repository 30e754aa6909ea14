"""Tables with the same lookup share its rows."""

import pytest

from tests.harness import Tailrace
from tools.process import wait_until

TABLES = [f"t{number}" for number in range(8)]
BY_CITY = {
    "lookups": [{"name": "c", "table": "city", "on": {"id": "city_id"}, "every": "1h"}],
    "derive": {"city": "c.name"},
    "exclude": ["city_id"],
}


@pytest.fixture
def run(database, tmp_path):
    """Each reading of the view `city` takes a number from the sequence `reads`."""
    made = Tailrace(tmp_path, database("postgres"), database("sqlite"))
    made.source(
        "CREATE TABLE places (id int, name text); INSERT INTO places VALUES (1, 'Oslo'), (2, 'Rome')",
        "CREATE SEQUENCE reads",
        "CREATE VIEW city AS SELECT * FROM places WHERE (SELECT nextval('reads')) > 0",
    )
    for table in TABLES:
        made.source(
            f"CREATE TABLE {table} (id int PRIMARY KEY, city_id int)",
            f"INSERT INTO {table} VALUES (1, 1), (2, 3)",
        )
    return made.configure({"name": "t*", "capture": "wal", **BY_CITY})


def reads_during(run, work):
    before = run.source.one("SELECT nextval('reads')")
    work()
    return run.source.one("SELECT nextval('reads')") - before - 1


def test_a_wildcard_reads_its_lookup_as_often_as_one_table_would(run):
    assert 1 <= reads_during(run, lambda: run.run("check")) <= 2
    assert 1 <= reads_during(run, run.sync) <= 4
    run.source("UPDATE places SET name = 'Kristiania' WHERE id = 1")
    assert 1 <= reads_during(run, run.sync) <= 4
    for table in TABLES:
        assert run.target.rows(table) == [(1, "Kristiania"), (2, None)]


def test_a_lookup_that_fails_is_not_read_again_for_each_table(run):
    run.source("INSERT INTO places VALUES (1, 'Bergen')")
    assert 1 <= reads_during(run, run.fails) <= 4
    for table in TABLES:
        assert f'{table}: lookup "c": table public.city has several rows for one key' in run.said


def test_rows_that_one_table_has_read_again_reach_the_others(run):
    run.sync()
    with run.daemon():
        run.source("INSERT INTO t0 VALUES (3, 2)")
        run.await_rows([(1, "Oslo"), (2, None), (3, "Rome")], "t0")
        run.source("INSERT INTO places VALUES (3, 'Bern')")
        moves = iter(range(4, 10**6))

        def has_followed():
            run.source(f"INSERT INTO t0 VALUES ({next(moves)}, 3)")
            return run.target.rows("t7") == [(1, "Oslo"), (2, "Bern")]

        wait_until(has_followed, "another table to be scanned")


def test_lookups_under_keys_of_other_types_stay_apart(run):
    run.source("ALTER TABLE t1 ALTER city_id TYPE numeric(5, 1)", "ALTER TABLE t2 ALTER city_id TYPE float8")
    run.sync()
    for table in TABLES:
        assert run.target.rows(table) == [(1, "Oslo"), (2, None)]
