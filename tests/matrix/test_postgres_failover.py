"""Reading from a PostgreSQL standby, and following a promotion."""

import contextlib
import shutil

import pytest

from tests.harness import Tailrace, repeating
from tools.postgres import Cluster, run_sql
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int)"
ENTRY = {"name": "t", "capture": "wal"}


@contextlib.contextmanager
def pair(**settings):
    """A primary that has the table, and a standby that follows it."""
    with Cluster() as primary:
        run_sql(
            primary.url(),
            TABLE,
            "INSERT INTO t VALUES (1, 0)",
            "SELECT pg_create_physical_replication_slot('standby')",
        )
        following = {
            "primary_conninfo": primary.url(),
            "primary_slot_name": "standby",
            "hot_standby_feedback": "on",
        }
        standby = Cluster(**following, **settings)
        shutil.move(standby.folder / "data/postgresql.conf", standby.folder)
        shutil.rmtree(standby.folder / "data")
        primary.copy_as_standby(standby.folder / "data")
        shutil.move(standby.folder / "postgresql.conf", standby.folder / "data/postgresql.conf")
        with standby:
            yield primary, standby


def await_replay(primary, standby):
    ((end,),) = run_sql(primary.url(), "SELECT pg_current_wal_flush_lsn()")
    wait_until(
        lambda: run_sql(standby.url(), f"SELECT pg_last_wal_replay_lsn() >= '{end}'")[0][0], "the replay"
    )


def update(server, *values):
    run_sql(server.url(), *(f"UPDATE t SET v = {value}" for value in values))


def versions(run):
    return [after[1] for _, _, after in run.changes()]


def logging_snapshots(primary):
    """An idle primary does not log what a new slot on its standby waits for."""
    return repeating(lambda _: run_sql(primary.url(), "SELECT pg_log_standby_snapshot(), pg_sleep(0.1)"))


def await_synced_slot(primary, standby, run):
    """The standby keeps its copy only once the primary's slot has caught up with it."""

    def is_synced():
        run_sql(primary.url(), "SELECT pg_current_xact_id()", "SELECT pg_log_standby_snapshot()")
        run.sync()
        await_replay(primary, standby)
        kept = "SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary"
        return run_sql(standby.url(), "SELECT pg_sync_replication_slots()", kept) == [(1,)]

    wait_until(is_synced, "the standby to have the slot")


@pytest.mark.since(postgres=16)
def test_a_standby_gives_every_version_also_after_its_promotion(database, tmp_path):
    with pair() as (primary, standby):
        run = Tailrace(tmp_path, database(standby.url()), database("sqlite")).configure(ENTRY)
        assert "on the primary" in run.run("check", status=1).stderr
        run_sql(primary.url(), run.run("check", "--sql").stdout)
        await_replay(primary, standby)
        run.run("check")
        with logging_snapshots(primary):
            assert run.sync() == {"new": 1}
        update(primary, 1, 2)
        await_replay(primary, standby)
        assert run.sync() == {"changed": 2}
        with run.daemon():
            update(primary, 3)
            run.await_rows([(1, 3)])
            assert run.verify() == {"identical": 1}
            primary.crash()
            standby.call("pg_ctl", "promote")
            update(standby, 4, 5)
            run.await_rows([(1, 5)])
        update(standby, 6, 7)
        assert run.heal() == 0
        assert versions(run) == list(range(8))


@pytest.mark.since(postgres=16)
def test_a_scan_of_a_standby_waits_for_a_write_from_before_the_publication(database, tmp_path):
    with pair() as (primary, standby):
        run = Tailrace(tmp_path, database(standby.url()), database("sqlite"))
        run_sql(primary.url(), "CREATE TABLE u (id int PRIMARY KEY)")
        run_sql(primary.url(), run.configure(ENTRY).run("check", "--sql").stdout)
        await_replay(primary, standby)
        with logging_snapshots(primary):
            run.sync()
        writer = database(primary.url())
        writer("BEGIN", "INSERT INTO u VALUES (1)")
        run.configure(ENTRY | {"name": "*"})
        run_sql(primary.url(), run.run("check", "--sql").stdout)
        await_replay(primary, standby)
        with run.daemon():
            run.await_message("waits for the open transaction")
            writer("COMMIT")
            run.await_rows([(1,)], "u")


@pytest.mark.since(postgres=16)
def test_a_hidden_column_stays_hidden_if_a_standbys_catalog_was_read_within_its_migration(database, tmp_path):
    with pair() as (primary, standby):
        writer, migration = database(primary.url()), database(primary.url())
        writer("CREATE TABLE u (id int PRIMARY KEY, name text, ssn text)")
        await_replay(primary, standby)
        run = Tailrace(tmp_path, database(standby.url()), database("sqlite"))
        run.configure(ENTRY, ENTRY | {"name": "u", "exclude": ["ssn"]})
        writer(run.run("check", "--sql").stdout)
        await_replay(primary, standby)
        with logging_snapshots(primary):
            run.sync()
        with run.daemon():
            run.await_status("sources", state="running")
            migration("BEGIN", "ALTER TABLE u DROP name", "ALTER TABLE u RENAME ssn TO name")
            migration("ALTER TABLE u ADD ssn text", "INSERT INTO u VALUES (1, 'secret')")
            update(primary, 1)
            run.await_rows([(1, 1)])
            migration("COMMIT")
            update(primary, 2)
            run.await_rows([(1, 2)])
            assert "secret" not in run.run("tail", "--from", 0).stdout
            run.await_message("may hold what was hidden")


@pytest.mark.since(postgres=16)
def test_a_standby_is_scanned_while_its_primary_is_written_to(database, tmp_path):
    with pair() as (primary, standby):
        writer = database(primary.url())
        writer("CREATE TABLE bag (v int)", "ALTER TABLE bag REPLICA IDENTITY FULL")
        writer("INSERT INTO t SELECT generate_series(2, 5000), 0", "INSERT INTO bag SELECT id % 50 FROM t")
        await_replay(primary, standby)
        run = Tailrace(tmp_path, database(standby.url()), database("sqlite")).configure(ENTRY | {"name": "*"})
        writer(run.run("check", "--sql").stdout)
        await_replay(primary, standby)

        def write(n):
            writer(f"UPDATE t SET v = {n} WHERE id = {n * 97 % 5000}; INSERT INTO bag VALUES ({n % 60})")

        with logging_snapshots(primary), repeating(write):
            run.sync()
        await_replay(primary, standby)
        assert run.heal() == 0
        run.assert_equal()
        assert run.target("SELECT v FROM bag ORDER BY v") == writer("SELECT v FROM bag ORDER BY v")


@pytest.mark.since(postgres=17)
def test_a_promotion_loses_no_version(database, tmp_path):
    with pair() as (primary, standby):
        run = Tailrace(tmp_path, database(primary.url()), database("sqlite")).configure(ENTRY)
        await_synced_slot(primary, standby, run)
        update(primary, 1)
        run.sync()
        update(primary, 2, 3)
        await_replay(primary, standby)
        primary.crash()
        run.source = database(standby.url())
        assert "a copy of the primary's" in run.configure(ENTRY).fails(status=None)
        standby.call("pg_ctl", "promote")
        update(standby, 4, 5)
        assert run.heal() == 0
        assert versions(run) == list(range(6))


@pytest.mark.since(postgres=17)
@pytest.mark.parametrize(("lost", "heals"), [("UPDATE t SET v = 9", 1), ("CREATE TABLE other ()", 0)])
def test_only_a_promotion_that_loses_our_rows_is_healed(database, tmp_path, lost, heals):
    with pair() as (primary, standby):
        run = Tailrace(tmp_path, database(primary.url()), database("sqlite")).configure(ENTRY)
        await_synced_slot(primary, standby, run)
        standby.call("pg_ctl", "promote")
        run.source(lost)
        run.sync()
        run.source = database(standby.url())
        run.source("INSERT INTO t VALUES (2, 0)", "CREATE TABLE filler AS SELECT generate_series(1, 9999)")
        assert run.configure(ENTRY).heal() == heals
        assert run.target.rows("t") == [(1, 0), (2, 0)]


@pytest.mark.since(postgres=17)
def test_a_url_with_several_hosts_follows_the_promotion(database, tmp_path):
    with pair() as (primary, standby):
        run = Tailrace(tmp_path, database(primary.url()), database("sqlite"))
        run.source.url = standby.url().replace("/postgres", f",127.0.0.1:{primary.port}/postgres")
        await_synced_slot(primary, standby, run.configure(ENTRY))
        with run.daemon():
            update(primary, 1, 2)
            run.await_rows([(1, 2)])
            await_replay(primary, standby)
            primary.crash()
            run.await_message("none of the url's hosts is a primary")
            standby.call("pg_ctl", "promote")
            update(standby, 3, 4)
            run.await_rows([(1, 4)])
        assert versions(run) == list(range(5))
        assert "may have been missed" not in run.log.read_text()


@pytest.mark.since(postgres=17)
def test_a_slot_of_ours_becomes_a_failover_slot(pipeline):
    run = pipeline("wal", TABLE)
    run.sync()
    ours = "FROM pg_replication_slots WHERE database = current_database()"
    wait_until(lambda: not run.source.one(f"SELECT active {ours}"), "the slot to be free")
    name = run.source.one(f"SELECT slot_name {ours}")
    run.source(
        f"SELECT pg_copy_logical_replication_slot('{name}', 'plain')",
        f"SELECT pg_drop_replication_slot('{name}')",
        f"SELECT pg_copy_logical_replication_slot('plain', '{name}')",
        "SELECT pg_drop_replication_slot('plain')",
    )
    assert not run.source.one(f"SELECT failover {ours}")
    assert run.heal() == 0
    assert run.source.one(f"SELECT failover {ours}")
