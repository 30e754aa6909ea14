"""Scans read on connections of their own, while the source's other changes go on."""

import contextlib
import os
from pathlib import Path

import pytest

from tests.harness import repeating, series
from tools.process import wait_until
from tools.relay import Relay

OTHER = "CREATE TABLE u (id int PRIMARY KEY)"
LOGS = {"postgres": "wal", "mariadb": "binlog", "sqlite": "trigger"}
SLOW_SCANS = [{"capture": "compare", "key": ["id"]}, {"capture": "compare"}, {"capture": "reload"}]
# A read of the view v waits at the row with id 3000, for as long as another session holds the gate.
GATES = {
    "postgres": (
        "pg_advisory_xact_lock_shared(1)::text = ''",
        "SELECT pg_advisory_lock(1)",
        "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND database = "
        "(SELECT oid FROM pg_database WHERE datname = current_database())",
    ),
    "mariadb": (
        "GET_LOCK(database(), 600) AND RELEASE_LOCK(database())",
        "SELECT GET_LOCK(database(), 0)",
        "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND state = 'User lock'",
    ),
}
SESSIONS = (
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name = 'tailrace'"
)


def gated(run, database, views=("v",)):
    """Makes the views. Returns the session that blocks them, and a query that counts blocked reads."""
    passes, closes, blocked = GATES[run.source.engine]
    run.source(
        "CREATE TABLE t (id int PRIMARY KEY, body text)",
        *(["SET max_recursive_iterations = 5000"] if run.source.is_mysql else []),
        f"INSERT INTO t SELECT n, repeat('secret', 100) FROM {series(1, 3000)}",
        *(
            f"CREATE VIEW {v} AS SELECT * FROM t WHERE CASE WHEN id < 3000 THEN true ELSE {passes} END"
            for v in views
        ),
    )
    gate = database(run.source.url)
    gate(closes)
    return gate, blocked


@contextlib.contextmanager
def far_source(run, seconds):
    with Relay(run.source.url, seconds) as relay:
        run.file.write_text(run.file.read_text().replace(run.source.url, relay.url))
        yield relay


@pytest.mark.parametrize("engine", GATES)
def test_blocked_reads_hold_up_no_other_table(pipeline, database, engine):
    run = pipeline(LOGS[engine], OTHER, "CREATE TABLE w (id int PRIMARY KEY)", source=engine)
    views = [f"v{number}" for number in range(6)]
    gate, blocked = gated(run, database, views)
    slow = [{"name": view, **SLOW_SCANS[number % 3]} for number, view in enumerate(views)]
    run.configure(
        *slow, {"name": "u", "capture": LOGS[engine]}, {"name": "w", "capture": "compare", "every": "50ms"}
    )
    with run.daemon():
        wait_until(lambda: run.source.one(blocked) == len(views), "every read to be blocked")
        run.source("INSERT INTO u VALUES (1)", "INSERT INTO w VALUES (2)")
        run.await_rows([(1,)], "u")
        run.await_rows([(2,)], "w")
        assert not any(run.target.rows(view) for view in views[1::3] + views[2::3])
        gate.connection.close()
        for view in views:
            wait_until(lambda view=view: len(run.target.rows(view) or []) == 3000, f"the rows of {view}")


@pytest.mark.parametrize("scan", SLOW_SCANS)
def test_an_endless_read_holds_up_neither_another_table_nor_a_stop(pipeline, scan):
    endless = (
        "WITH RECURSIVE s (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM s) SELECT id FROM s WHERE id < 3"
    )
    run = pipeline("trigger", OTHER, f"CREATE VIEW v AS {endless}")
    with run.configure({"name": "v", **scan}, {"name": "u", "capture": "trigger", "every": "50ms"}).daemon():
        for rows in ([(1,)], [(1,), (2,)]):
            run.source(f"INSERT INTO u VALUES ({len(rows)})")
            run.await_rows(rows, "u")


def test_a_read_is_cancelled_by_a_stop_and_leaves_no_clear_value_on_disk(pipeline, database):
    run = pipeline("reload", source="postgres")
    _gate, blocked = gated(run, database)

    def scratch_files(process):
        found = []
        for link in Path(f"/proc/{process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if "scratch-" in os.readlink(link):
                    found.append(link.read_bytes())
        return b"".join(found)

    with run.configure(
        {"name": "v", "capture": "reload", "derive": {"body": "length(body)"}}
    ).daemon() as process:
        wait_until(
            lambda: run.source.one(blocked) and len(scratch_files(process)) >= 1 << 20, "a block on disk"
        )
        assert b"secret" not in scratch_files(process)
    wait_until(lambda: run.source.one(blocked) == 0, "the read to end")


def test_a_poll_during_a_read_is_not_taken_back(pipeline, database):
    run = pipeline("timestamp", source="postgres")
    passes, closes, blocked = GATES["postgres"]
    run.source(
        "CREATE TABLE t (id int PRIMARY KEY, n int, updated_at timestamptz DEFAULT now())",
        "INSERT INTO t VALUES (1, 0, '2020-01-01'), (2, 0, '2020-01-01'), (3, 0, now())",
        # Only the scan reads the old row 2.
        "CREATE FUNCTION gate(int) RETURNS bool STABLE LANGUAGE plpgsql AS "
        f"$$ BEGIN IF $1 = 2 THEN RETURN {passes}; END IF; RETURN true; END $$",
        "CREATE VIEW v AS SELECT t.*, gate(id) AS passed FROM t",
    )
    gate = database(run.source.url)
    gate(closes)
    with run.configure(
        {
            "name": "v",
            "capture": "timestamp",
            "key": ["id"],
            "timestamp_column": "updated_at",
            "every": "50ms",
        }
    ).daemon():
        wait_until(lambda: run.source.one(blocked), "the read to be blocked")
        run.source("UPDATE t SET n = 1, updated_at = now() WHERE id = 1")
        wait_until(lambda: (1, 1) in [row[:2] for row in run.target.rows("v") or []], "the update")
        gate.connection.close()
        run.await_equal("v")
    assert [event["after"]["n"] for event in run.events() if event["after"]["id"] == 1] == [1]


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_ranges_of_a_far_table_are_read_at_once_and_take_no_row_back(pipeline, database, engine):
    rows, step = 32_000, 1201
    run = pipeline(LOGS[engine], "CREATE TABLE t (id int PRIMARY KEY, n int, body text)", target="sqlite")
    if run.source.is_mysql:
        run.source("SET max_recursive_iterations = 50000")
    run.source(f"INSERT INTO t SELECT 2 * n, 0, repeat('x', 1200) FROM {series(1, rows)}")
    writer, sessions = database(run.source.url), []
    # The workers' sessions. MariaDB's log connection has no database, and the test has two of its own.
    listed = "SELECT count(*) - 3 FROM information_schema.processlist WHERE db = database()"
    count = f"SELECT ({SESSIONS}) - 2" if engine == "postgres" else listed

    def write(number):
        key = 2 * (number * step % rows)
        writer(f"UPDATE t SET n = {number} WHERE id = {2 * step * (1 + number % 19)}")
        if number % 10 == 0:
            writer(
                f"DELETE FROM t WHERE id = {key + 2}",
                f"INSERT INTO t VALUES ({2 * (number * 7 % rows) + 1}, 0, '')",
            )
            sessions.append(writer.one(count))

    with far_source(run, 0.1), run.daemon():
        with repeating(write):
            run.await_message("first load read")
        totals = "SELECT count(*), sum(id), sum(n) FROM t"
        wait_until(
            lambda: run.target.rows("t") and run.target(totals) == run.source(totals), "the last change"
        )
    run.assert_equal()
    assert max(sessions) >= 2
    newest = {}
    for after in filter(None, (event["after"] for event in run.events())):
        assert after["n"] >= newest.get(after["id"], 0)
        newest[after["id"]] = after["n"]


def many_tables(run, count):
    for number in range(count):
        run.source(f"CREATE TABLE t{number} (id int PRIMARY KEY)", f"INSERT INTO t{number} VALUES ({number})")


def test_far_tables_share_their_round_trips(pipeline):
    run = pipeline("compare", source="postgres", target="sqlite")
    many_tables(run, 60)
    with far_source(run.configure({"name": "*", "capture": "compare"}), 0.02) as relay:
        assert run.sync() == {"new": 60}
    assert relay.round_trips < 3 * 60


@pytest.mark.parametrize(
    ("role_limit", "option", "workers"), [(1, "", 0), (8, "", 2), (-1, "max_connections = 5", 1)]
)
def test_workers_leave_connections_free_and_end_when_idle(pipeline, database, role_limit, option, workers):
    run = pipeline("compare", source="postgres", target="sqlite")
    views = ["v1", "v2", "v3", "v4"]
    gate, blocked = gated(run, database, views)
    role = run.source.one("SELECT current_database()") + "_reader"
    run.source(
        f"CREATE ROLE {role} LOGIN PASSWORD 'p' CONNECTION LIMIT {role_limit} IN ROLE pg_read_all_data"
    )
    run.configure(*({"name": view, "capture": "reload"} for view in views), source=option)
    url = f"postgresql://{role}:p@{run.source.url.rpartition('@')[2]}"
    run.file.write_text(run.file.read_text().replace(run.source.url, url))
    watcher, sessions = database(run.source.url), []
    with run.daemon(), repeating(lambda _: sessions.append(watcher.one(SESSIONS))):
        wait_until(lambda: run.source.one(blocked) == max(1, workers), "the reads to be blocked")
        gate.connection.close()
        for view in views:
            run.await_equal(view)
        if role_limit == 8:
            wait_until(lambda: sessions[-1] == 1, "the workers to end")
    assert max(sessions) == 1 + workers
