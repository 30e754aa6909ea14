"""A commit takes a constant number of round trips, and is right when its queued statements fail."""

import contextlib
import itertools

import pytest

from tests.harness import Tailrace, series
from tools.process import wait_until
from tools.relay import Relay

TABLES = [f"t{number}" for number in range(12)]
COLUMNS = "(id int PRIMARY KEY, email text, n int)"


@pytest.fixture
def loaded(database, tmp_path):
    """loaded() gives a pipeline whose tables have 40 rows each on both sides."""

    def make(sink="", **options):
        tailrace = Tailrace(tmp_path, database("postgres"), database("postgres"))
        for table in TABLES:
            tailrace.source(
                f"CREATE TABLE {table} {COLUMNS}",
                f"INSERT INTO {table} SELECT n, 'e' || n, 0 FROM {series(1, 40)}",
            )
        tailrace.reconfigure = lambda: tailrace.configure(
            {"name": "t*", "capture": "wal", **options}, sink=sink
        )
        tailrace.reconfigure().sync()
        return tailrace

    return make


class Commits:
    """Changes every table in one transaction of the source, and waits until the target has that."""

    def __init__(self, tailrace, relay):
        self.tailrace, self.relay, self.numbers = tailrace, relay, itertools.count(100)

    def make(self, *more):
        number, before = next(self.numbers), self.relay.round_trips
        statements = list(more)
        for table in TABLES:
            statements += [
                f"UPDATE {table} SET n = {number} WHERE id <= 40",
                f"DELETE FROM {table} WHERE id > 40",
                f"INSERT INTO {table} VALUES ({number}, 'new{number}', 0)",
            ]
        self.tailrace.source("; ".join(statements))
        arrived = f"SELECT 1 FROM {TABLES[-1]} WHERE id = {number}"
        wait_until(lambda: self.tailrace.target(arrived), "the commit")
        return self.relay.round_trips - before

    def fewest_trips(self):
        """The first commit also makes the writers, and any may meet one of the periodic checks."""
        return sorted(self.make() for _ in range(5))[1]


@contextlib.contextmanager
def far_daemon(tailrace):
    with Relay(tailrace.target.url, 0.002) as relay:
        tailrace.target.url = relay.url
        with tailrace.reconfigure().daemon():
            yield Commits(tailrace, relay)


def assert_all_equal(tailrace, condition="true"):
    for table in TABLES:
        select = f"SELECT id, email, n FROM {table}"
        assert sorted(tailrace.target(f"{select} WHERE {condition}")) == sorted(tailrace.source(select))


def count_writes(target, table):
    """The sequence also counts those that are rolled back."""
    target(
        "CREATE SEQUENCE tried",
        "CREATE TABLE kept (n int)",
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN INSERT INTO kept VALUES (nextval('tried')); RETURN NULL; END $$",
        f"CREATE TRIGGER note AFTER UPDATE ON {table} FOR EACH ROW WHEN (new.id = 1) EXECUTE FUNCTION note()",
    )
    return lambda: target("SELECT count(*), max(n) FROM kept")[0]


@pytest.mark.parametrize(
    ("load", "current"),
    [("upsert", "true"), ("soft_delete", "_deleted_at IS NULL"), ("history", "_valid_to IS NULL")],
)
def test_a_commit_takes_two_round_trips(loaded, load, current):
    tailrace = loaded(load=load)
    with far_daemon(tailrace) as commits:
        assert commits.fewest_trips() <= 4
    assert_all_equal(tailrace, current)


def test_appending_takes_two_round_trips(loaded):
    tailrace = loaded(load="append")
    with far_daemon(tailrace) as commits:
        assert commits.fewest_trips() <= 4
    assert tailrace.target.one("SELECT count(*) FROM t3 WHERE _label = 'changed'") == 5 * 40


@pytest.mark.parametrize(
    "change",
    [
        "ADD UNIQUE (email)",
        "ADD UNIQUE (email) DEFERRABLE",
        "DROP CONSTRAINT {table}_pkey, ADD PRIMARY KEY (id) DEFERRABLE",
        "ADD FOREIGN KEY (n) REFERENCES parent NOT VALID",
    ],
)
def test_constraints_cost_no_round_trips(loaded, change):
    tailrace = loaded()
    tailrace.target("CREATE TABLE parent (id int PRIMARY KEY)")
    for table in TABLES[1:]:
        tailrace.target(f"ALTER TABLE {table} {change.format(table=table)}")
    writes = count_writes(tailrace.target, "t0")
    with far_daemon(tailrace) as commits:
        assert commits.fewest_trips() <= 4
    assert_all_equal(tailrace)
    assert writes() == (5, 5)


def test_missing_and_surplus_rows_are_mended_without_waiting_for_each_table(loaded):
    tailrace = loaded()
    writes = count_writes(tailrace.target, "t0")
    with far_daemon(tailrace) as commits:
        commits.make()
        trips = []
        for _ in range(6):
            tailrace.target(*(f"DELETE FROM {table} WHERE id = 7" for table in TABLES))
            trips.append(commits.make())
        tailrace.target(*(f"INSERT INTO {table} VALUES (-5, 'surplus', 1)" for table in TABLES))
        rows = f"SELECT -n, 'm' || n, 0 FROM {series(1, 30)}"
        commits.make(*(f"INSERT INTO {table} {rows}" for table in TABLES))
    assert sorted(trips)[2] <= 4
    assert_all_equal(tailrace)
    kept, tried = writes()
    assert kept == 8
    assert 8 < tried <= 12


def test_a_table_that_always_collides_does_not_have_the_others_written_twice(loaded):
    tailrace = loaded()
    tailrace.target("ALTER TABLE t5 ADD UNIQUE (email)")
    writes = count_writes(tailrace.target, "t0")
    swap = "UPDATE t5 SET email = CASE email WHEN 'e1' THEN 'e2' ELSE 'e1' END WHERE id <= 2"
    with far_daemon(tailrace) as commits:
        for _ in range(12):
            commits.make("UPDATE t0 SET n = 1 WHERE id = 2", swap)
    assert_all_equal(tailrace)
    kept, tried = writes()
    assert kept == 12
    assert tried <= 12 + 6


def test_a_rejected_row_is_named_and_nothing_is_committed(loaded):
    tailrace = loaded()
    tailrace.target("ALTER TABLE t5 ADD CHECK (n < 33)")
    tailrace.source("; ".join(f"UPDATE {table} SET n = id WHERE id <= 33" for table in TABLES))
    assert "table public.t5: key id = 33" in tailrace.fails()
    assert tailrace.target.one("SELECT max(n) FROM t0") == 0


def test_prepared_statements_outlive_changes_to_the_target(loaded):
    tailrace = loaded()
    with far_daemon(tailrace) as commits:
        commits.make()
        tailrace.target(
            "ALTER TABLE t1 ALTER n TYPE bigint, ADD own int",
            "CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN EXECUTE 'DEALLOCATE ALL'; RETURN NULL; END $$",
            "CREATE TRIGGER forget AFTER UPDATE ON t2 EXECUTE FUNCTION forget()",
        )
        commits.make()
        tailrace.target("DROP TRIGGER forget ON t2")
        commits.make("ALTER TABLE t3 ALTER n TYPE numeric")
        assert commits.fewest_trips() <= 4
    assert_all_equal(tailrace)
    assert "SQLSTATE" not in tailrace.log.read_text()


def test_a_foreign_key_that_is_added_later_does_not_cascade(loaded):
    tailrace = loaded()
    with far_daemon(tailrace) as commits:
        commits.make()
        tailrace.target(
            "CREATE TABLE child (id int REFERENCES t4 ON DELETE CASCADE)", "INSERT INTO child VALUES (100)"
        )
        commits.make()
    assert_all_equal(tailrace)
    assert tailrace.target.rows("child") == [(100,)]
