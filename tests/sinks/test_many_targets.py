"""Many targets are created and looked at together, and each still fails by itself."""

from types import SimpleNamespace

import pytest

from tests.harness import Tailrace
from tests.proxy import Proxy
from tools.process import wait_until
from tools.relay import Relay

TARGETS = ["postgres", "mariadb"]


def names(count):
    return [f"t{number:02}" for number in range(count)]


def with_tables(folder, database, engine, count, rows=2):
    folder.mkdir(exist_ok=True)
    tailrace = Tailrace(folder, database("sqlite"), database(engine))
    tailrace.source("BEGIN")
    for name in names(count):
        tailrace.source(f"CREATE TABLE {name} (id integer PRIMARY KEY, v text, secret text)")
        tailrace.source(*(f"INSERT INTO {name} VALUES ({key}, '{name}', 's')" for key in range(rows)))
    tailrace.source("COMMIT")
    return tailrace


def configure(tailrace, url=None, sink="", **options):
    target, tailrace.target = tailrace.target, SimpleNamespace(url=url or tailrace.target.url)
    tailrace.configure({"name": "t*", "capture": "compare", **options}, sink=sink)
    tailrace.target = target


def assert_loaded(tailrace, tables):
    for name in tables:
        select = f"SELECT id, v FROM {name}"
        assert tailrace.target(f"{select} ORDER BY 1") == tailrace.source(select)


def trips_of(relay, step):
    before = relay.round_trips
    step()
    return relay.round_trips - before


@pytest.mark.parametrize(
    ("engine", "options"),
    [
        ("postgres", {}),
        ("postgres", {"load": "history", "exclude": ["secret"]}),
        ("postgres", {"source_column": "origin", "source_value": "{table}", "target": "everything"}),
        ("mariadb", {}),
        ("mysql", {"load": "history", "exclude": ["secret"]}),
    ],
)
def test_round_trips_do_not_grow_with_the_tables(database, tmp_path, engine, options):
    def measure(count):
        tailrace = with_tables(tmp_path / str(count), database, engine, count, rows=0)
        with Relay(tailrace.target.url, 0.001) as relay:
            configure(tailrace, relay.url, **options)
            trips = {
                "first check": trips_of(relay, lambda: tailrace.run("check")),
                "creation": trips_of(relay, tailrace.sync),
            }
            tailrace.source(*(f"INSERT INTO {name} VALUES (1, '{name}', 's')" for name in names(count)))
            trips["restart"] = trips_of(relay, tailrace.sync)
            trips["idle restart"] = trips_of(relay, tailrace.sync)
            trips["check"] = trips_of(relay, lambda: tailrace.run("check"))
        if "target" in options:
            assert tailrace.target("SELECT v FROM everything ORDER BY 1") == [
                (name,) for name in names(count)
            ]
        else:
            assert_loaded(tailrace, names(count))
        return trips

    few, many = measure(3), measure(63)
    more = {step: many[step] - few[step] for step in few}
    assert more.pop("creation") <= 2 * 60, (few, many)
    # How the rows fall into commits is a matter of timing.
    assert max(more.values()) < 45, (few, many)


@pytest.mark.parametrize("engine", TARGETS)
def test_targets_that_a_person_has_made_are_adopted_together(database, tmp_path, engine):
    tailrace = with_tables(tmp_path, database, engine, 80, rows=0)
    tailrace.target("CREATE TABLE t00 (id bigint PRIMARY KEY, v text, secret text)")
    for name in names(80)[1:]:
        columns = (
            "id bigint PRIMARY KEY, v text, secret text, own bigint, FOREIGN KEY (own) REFERENCES t00 (id)"
        )
        tailrace.target(f"CREATE TABLE {name} ({columns})")
    with Relay(tailrace.target.url, 0.001) as relay:
        configure(tailrace, relay.url)
        assert trips_of(relay, tailrace.sync) < 2 * 80
        assert trips_of(relay, tailrace.sync) < 80
    tailrace.source("INSERT INTO t79 VALUES (1, 'a', NULL)")
    configure(tailrace)
    tailrace.sync()
    assert_loaded(tailrace, ["t79"])


@pytest.mark.parametrize("engine", TARGETS)
@pytest.mark.parametrize("last", ["t00", "t19"])
def test_a_kill_while_targets_are_created_loses_none(database, tmp_path, engine, last):
    tailrace = with_tables(tmp_path, database, engine, 20)
    with Proxy(tailrace.target.url) as proxy:
        configure(tailrace, proxy.url)
        word = f"{tailrace.target.quote(last)} (".encode()
        with proxy.holding_after(word), tailrace.killed_afterwards():
            wait_until(lambda: proxy.is_holding, f"{last} to be created")
    assert tailrace.target.rows(last) == []

    # We know that we have written nothing there, so these rows are another's.
    tailrace.target(f"INSERT INTO {last} VALUES (7, 'theirs', NULL)")
    configure(tailrace, sink='on_error = "hold_table"')
    assert f"target {last} already holds rows" in tailrace.fails()
    assert_loaded(tailrace, set(names(20)) - {last})
    assert tailrace.target.rows(last) == [(7, "theirs", None)]
    tailrace.target(f"DELETE FROM {last}")
    tailrace.sync()
    assert_loaded(tailrace, names(20))


def test_a_table_that_somebody_makes_after_the_first_look_stays_theirs(database, tmp_path):
    tailrace = with_tables(tmp_path, database, "postgres", 1)
    configure(tailrace)
    tailrace.sync()
    table = "CREATE TABLE t01 (id bigint PRIMARY KEY, v text)"
    tailrace.source(table, "INSERT INTO t01 VALUES (1, 'ours')")
    tailrace.target("SELECT pg_advisory_lock(hashtext('tailrace'))")
    with tailrace.daemon():
        waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        wait_until(lambda: tailrace.target(waiting), "t01 to be about to be created")
        tailrace.target(table, "INSERT INTO t01 VALUES (1, 'theirs')", "SELECT pg_advisory_unlock_all()")
        tailrace.await_message("target t01 already holds rows")
    assert tailrace.target.rows("t01") == [(1, "theirs")]


@pytest.mark.parametrize("engine", TARGETS)
def test_a_target_that_cannot_be_created_holds_only_its_table(database, tmp_path, engine):
    tailrace = with_tables(tmp_path, database, engine, 12)
    parts = ", ".join(f"k{number}" for number in range(33))  # One more than an index can have.
    columns = parts.replace(",", " int NOT NULL,") + " int NOT NULL"
    tailrace.source("DROP TABLE t05", f"CREATE TABLE t05 ({columns}, PRIMARY KEY ({parts}))")
    configure(tailrace, sink='on_error = "hold_table"')
    errors = [line for line in tailrace.fails().splitlines() if ": table t" in line and "sink" in line]
    assert errors
    assert all(": table t05: " in line for line in errors)
    assert_loaded(tailrace, set(names(12)) - {"t05"})
    tailrace.source("DROP TABLE t05", "CREATE TABLE t05 (id integer PRIMARY KEY, v text)")
    tailrace.source("INSERT INTO t05 VALUES (1, 'mended')")
    tailrace.sync()
    assert_loaded(tailrace, names(12))


@pytest.mark.parametrize("engine", TARGETS)
def test_emptied_targets_are_found_among_many(database, tmp_path, engine):
    tailrace = with_tables(tmp_path, database, engine, 12)
    configure(tailrace)
    tailrace.sync()
    tailrace.target("DELETE FROM t03", "DELETE FROM t11")
    tailrace.sync()
    assert tailrace.said.count("has lost its rows") == 2
    assert_loaded(tailrace, names(12))


def test_a_target_that_cannot_be_read_holds_only_its_table(database, tmp_path):
    tailrace = with_tables(tmp_path, database, "postgres", 12)
    configure(tailrace, sink='on_error = "hold_table"')
    tailrace.sync()
    tailrace.target(
        "ALTER TABLE t04 RENAME TO aside", "CREATE VIEW t04 AS SELECT * FROM aside WHERE id / 0 = 1"
    )
    tailrace.source(*(f"UPDATE {name} SET v = 'new'" for name in names(12)))
    assert "table t04: division by zero" in tailrace.fails()
    assert_loaded(tailrace, set(names(12)) - {"t04"})
    tailrace.target("DROP VIEW t04", "ALTER TABLE aside RENAME TO t04")
    tailrace.sync()
    assert_loaded(tailrace, names(12))
