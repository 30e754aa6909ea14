"""A backlog is read in ranges, and a distant source costs no round trips for each table."""

import contextlib
import re
import shutil

import pytest

from tests.harness import Database, Tailrace
from tools.postgres import Cluster
from tools.process import wait_until
from tools.relay import Relay

SLOTS = "FROM pg_replication_slots WHERE database = current_database()"
STEPS = 300
ROWS = 20


@pytest.fixture(scope="module")
def logging_cluster():
    with Cluster(log_statement="all", log_line_prefix="%d ", max_replication_slots="20") as cluster:
        yield cluster


@pytest.fixture
def run(logging_cluster, database, tmp_path):
    source = Database(logging_cluster.create_database())
    source("CREATE TABLE t (id int PRIMARY KEY, v int)")
    tailrace = Tailrace(tmp_path, source, database("sqlite")).configure({"name": "t", "capture": "wal"})
    tailrace.sync()
    yield tailrace
    with contextlib.closing(source.connection):
        wait_until(lambda: not source(f"SELECT 1 {SLOTS} AND active"), "the slots to be released")
        source(f"SELECT pg_drop_replication_slot(slot_name) {SLOTS}")


def write_backlog(source, first=0):
    """Each transaction has some rows for us, and 100 KB that are not."""
    source(f"""DO $$ BEGIN FOR step IN {first} .. {first + STEPS - 1} LOOP
        INSERT INTO t (id, v) SELECT step * {ROWS} + n, step FROM generate_series(0, {ROWS - 1}) n;
        PERFORM pg_logical_emit_message(false, 'filler', repeat('x', 100000));
        COMMIT;
    END LOOP; END $$""")


def ranges_read(cluster, run):
    name = run.source.one("SELECT current_database()")
    log = "".join(path.read_text() for path in cluster.folder.glob("*log"))
    return len(
        re.findall(rf"^{name} LOG:  statement: \s*COPY \(SELECT data FROM pg_logical_slot_get", log, re.M)
    )


def inserted(run):
    return [after[0] for label, _, after in run.changes() if label == "new"]


def test_each_change_arrives_once_and_the_slot_moves_past_them(run, logging_cluster):
    late = Database(run.source.url)
    late("BEGIN", "INSERT INTO t VALUES (-1, 0)")  # It spans all ranges.
    write_backlog(run.source)
    late("COMMIT")
    end = run.source.one("SELECT pg_current_wal_lsn()")
    assert run.sync() == {"new": STEPS * ROWS + 1}
    assert ranges_read(logging_cluster, run) > 1
    assert inserted(run) == [*range(STEPS * ROWS), -1]
    slots = f"SELECT temporary, confirmed_flush_lsn >= '{end}' {SLOTS}"
    wait_until(lambda: run.source(slots) == [(False, True)], "one slot, at the end")
    run.source("UPDATE t SET v = -1 WHERE id = 0")
    assert run.sync() == {"changed": 1}


def test_a_daemon_streams_on_after_a_backlog_with_a_migration(run, logging_cluster):
    write_backlog(run.source)
    run.source("ALTER TABLE t ADD w int[] DEFAULT '{1}'")
    write_backlog(run.source, STEPS)
    with run.daemon():
        write_backlog(run.source, 2 * STEPS)
        wait_until(lambda: "w" in run.target.columns("t"), "the new column")
        wait_until(lambda: run.target.one("SELECT count(w) FROM t") == 3 * STEPS * ROWS, "all rows")
        assert run.source(f"SELECT temporary, active {SLOTS}") == [(False, True)]
    assert ranges_read(logging_cluster, run) > 1
    assert inserted(run) == list(range(3 * STEPS * ROWS))
    assert "error" not in run.log.read_text().lower()


def test_a_kill_within_a_backlog_loses_nothing(run, logging_cluster):
    write_backlog(run.source)
    write_backlog(run.source, STEPS)
    with run.killed_afterwards():
        wait_until(lambda: ranges_read(logging_cluster, run) > 1, "the second range")
    assert run.heal() == 0
    assert inserted(run) == list(range(2 * STEPS * ROWS))


@pytest.mark.parametrize("function", ["pg_logical_slot_get_binary_changes", "pg_replication_slot_advance"])
def test_a_range_that_the_server_refuses_is_streamed(run, function):
    run.source(f"ALTER FUNCTION {function} RENAME TO out_of_reach")
    write_backlog(run.source)
    assert run.sync() == {"new": STEPS * ROWS}
    assert "is streamed from" in run.said
    assert inserted(run) == list(range(STEPS * ROWS))


def test_a_range_is_given_up_while_capture_is_held_back(run, database, logging_cluster):
    run.source("ALTER TABLE t ADD pad bytea")
    run.target = database("postgres")
    run.configure({"name": "t", "capture": "wal"}, top='max_size = "1MB"')
    run.sync()
    run.source("""DO $$ BEGIN FOR step IN 0 .. 99 LOOP
        INSERT INTO t SELECT step * 1000 + n, step, convert_to(repeat(md5(n::text), 25), 'UTF8')
        FROM generate_series(0, 999) n;
        COMMIT;
    END LOOP; END $$""")
    blocker = Database(run.target.url)
    blocker("BEGIN", "LOCK t")
    with run.daemon():
        wait_until(lambda: ranges_read(logging_cluster, run) > 1, "the second range")
        wait_until(lambda: not run.source(f"SELECT 1 {SLOTS} AND temporary"), "the copy to be dropped")
        blocker("COMMIT")
        wait_until(lambda: run.target.one("SELECT count(*) FROM t") == 100_000, "all rows")
        run.await_status("tables", new=100_000, identical=0)


def hold_back(run, database, transactions):
    """The first range gets transactions with these numbers of large rows, and the target is locked."""
    run.source("ALTER TABLE t ADD pad text")
    run.target = database("postgres")
    run.configure({"name": "t", "capture": "wal"}, top='max_size = "1MB"').sync()
    for step, rows in enumerate(transactions):
        ids = f"generate_series({-1000 * step - rows}, {-1000 * step - 1}) id"
        run.source(f"INSERT INTO t SELECT id, 0, repeat('x', 100000) FROM {ids}")
    write_backlog(run.source)
    blocker = Database(run.target.url)
    blocker("BEGIN", "LOCK t")
    return blocker


def test_a_range_keeps_others_off_the_slot_and_is_streamed_once_it_breaks_off(
    run, database, logging_cluster, tmp_path_factory
):
    blocker = hold_back(run, database, [30, 30, 900])
    twin = Tailrace(tmp_path_factory.mktemp("twin"), run.source, run.target)
    shutil.copytree(run.folder, twin.folder, dirs_exist_ok=True)
    sender = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'ClientWrite'"
    with run.daemon():
        run.await_status("sources", state="full")
        with twin.killed_afterwards():
            twin.await_message("is still in use")
        wait_until(lambda: run.source(f"SELECT pg_terminate_backend(pid) {sender}"), "the range to stall")
        blocker("COMMIT")
        rows = 960 + STEPS * ROWS
        wait_until(lambda: run.target.one("SELECT count(*) FROM t") == rows, "all rows")
        run.await_status("tables", new=rows, identical=0)
    assert ranges_read(logging_cluster, run) == 1


def test_a_slot_that_is_moved_before_the_stream_begins_is_a_gap(run, database):
    blocker = hold_back(run, database, [20] * 40)
    idle = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle'"
    with run.daemon():
        run.await_status("sources", state="full")
        wait_until(lambda: not run.source(f"SELECT 1 {SLOTS} AND temporary"), "the copy to be dropped")
        wait_until(lambda: run.source(f"{idle} AND query LIKE '%slot_advance%'"), "the last acknowledgement")
        run.source(f"SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) {SLOTS}")
        blocker("COMMIT")
        run.await_message("changes may have been missed")
        wait_until(lambda: run.target.one("SELECT count(*) FROM t") == 800 + STEPS * ROWS, "all rows")


def test_the_last_free_slot_is_left_to_others(run, logging_cluster):
    run.source(
        "SELECT pg_create_physical_replication_slot('other' || n, false, true) FROM generate_series(1, 18) n"
    )
    write_backlog(run.source)
    assert run.sync() == {"new": STEPS * ROWS}
    assert ranges_read(logging_cluster, run) == 0
    run.source("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE temporary")


@pytest.mark.parametrize("options", [{}, {"exclude": ["secret"]}], ids=["plain", "hiding"])
def test_a_backlog_and_a_check_of_many_tables_cost_no_more_round_trips(database, tmp_path, options):
    def round_trips(tables):
        source, folder = database("postgres"), tmp_path / str(tables)
        folder.mkdir()
        names = [f"t{number}" for number in range(tables)]
        source(*(f"CREATE TABLE {name} (id int PRIMARY KEY, secret text)" for name in names))
        # For a target of another engine, `check` reads a sample of each table's rows.
        run = Tailrace(folder, source, database("postgres"))
        run.configure({"name": "t*", "capture": "wal", **options}).sync()
        source(*(f"INSERT INTO {name} VALUES (1, 'x')" for name in names))
        with Relay(source.url, 0.002) as relay:
            source.url = relay.url
            assert run.configure({"name": "t*", "capture": "wal", **options}).sync() == {"new": tables}
            run.run("check")
            return relay.round_trips

    assert round_trips(60) < round_trips(2) + 30


def test_a_locked_table_does_not_keep_the_others_out_of_the_publication(pipeline):
    run = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY)")
    run.sync()
    run.source(*(f"CREATE TABLE t{number} (id int PRIMARY KEY)" for number in range(9)))
    run.configure({"name": "t*", "capture": "wal"})
    migration = Database(run.source.url)
    migration("BEGIN", "LOCK t4 IN SHARE MODE")
    published = "SELECT count(*) FROM pg_publication_tables"
    with run.daemon():
        wait_until(lambda: run.source.one(published) == 9, "the other tables")
        migration("COMMIT")
    run.sync()
    assert run.source.one(published) == 10
