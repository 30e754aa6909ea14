"""A large first load into PostgreSQL goes in without the target's key, which is built afterwards."""

import contextlib
import json

import pytest

from tests.harness import series
from tools.process import wait_until
from tools.relay import Relay

ROWS = 26_000
TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
FILL = f"INSERT INTO t SELECT n, 'a' FROM {series(1, ROWS)}"
KEYED = [("t_pkey", "PRIMARY KEY (id)")]
LIMIT_SORTS = """DO $$ BEGIN
    EXECUTE format('ALTER DATABASE %I SET temp_file_limit = 64', current_database());
    EXECUTE format('ALTER DATABASE %I SET maintenance_work_mem = 1024', current_database());
END $$"""

# It counts the keys that are dropped and built, and stops a build while a test has the lock 1.
WATCH = """
    CREATE TABLE steps (step text);
    GRANT ALL ON steps TO PUBLIC;
    CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
        IF tg_tag = 'COMMENT' THEN INSERT INTO steps VALUES ('dropped'); {after_drop} END IF;
        IF tg_tag = 'CREATE INDEX' AND current_query() LIKE '%deferred_key%' THEN
            SET LOCAL lock_timeout = 0;
            PERFORM pg_advisory_xact_lock_shared(1);
        END IF;
    END $$;
    CREATE EVENT TRIGGER note ON ddl_command_end EXECUTE FUNCTION note()"""


def watched(run, after_drop=""):
    run.target(WATCH.format(after_drop=after_drop))
    return run


def drops(run):
    return run.target.one("SELECT count(*) FROM steps")


def keys(run, table="t"):
    """Every constraint, and every index that belongs to none."""
    return run.target(
        f"""SELECT conname::text, pg_get_constraintdef(oid) FROM pg_constraint
            WHERE conrelid = '{table}'::regclass AND contype <> 'n'
            UNION ALL SELECT indexrelid::regclass::text, 'index' FROM pg_index
            WHERE indrelid = '{table}'::regclass AND NOT indisprimary ORDER BY 2"""
    )


def await_key(run):
    wait_until(lambda: keys(run) == KEYED, "the key")


def await_waiter(run):
    waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid < 3 AND NOT granted"
    wait_until(lambda: run.target(waiting), "Tailrace to wait for the test")


@contextlib.contextmanager
def locked(run, number=1):
    run.target(f"SELECT pg_advisory_lock({number})")
    yield
    run.target(f"SELECT pg_advisory_unlock({number})")


@pytest.mark.parametrize(
    ("capture", "columns", "options", "key"),
    [
        ("wal", "id int PRIMARY KEY, v text", {}, "id"),
        ("wal", 'id int, "V \'%" text, PRIMARY KEY ("V \'%", id)', {}, '"V \'%", id'),
        ("wal", "id int, v text", {"capture": "compare"}, "_tailrace_id"),
        ("trigger", "id integer PRIMARY KEY, v text", {"load": "soft_delete"}, "id"),
    ],
)
def test_a_single_run_ends_with_the_usual_key(pipeline, capture, columns, options, key):
    run = watched(pipeline(capture, f"CREATE TABLE t ({columns})", FILL, target="postgres"))
    run.configure({"name": "t", "capture": capture} | options)
    assert run.sync() == {"new": ROWS}
    assert drops(run) == 1
    assert keys(run) == [("t_pkey", f"PRIMARY KEY ({key})")]
    assert "warning" not in run.said
    run.source("DELETE FROM t WHERE id = 5")
    run.sync()
    assert run.verify() == {"identical": ROWS - 1}


@pytest.mark.parametrize(
    ("table", "rows", "in_target", "sink", "options"),
    [
        (TABLE, 500, "", "", {}),
        (TABLE, ROWS, TABLE, "", {}),
        (TABLE, ROWS, "CREATE PUBLICATION onward FOR ALL TABLES", "", {}),
        (TABLE, ROWS, LIMIT_SORTS, "", {}),
        (TABLE, ROWS, "", 'on_existing = "keep"', {}),
        (TABLE, ROWS, "", "", {"load": "history"}),
        (TABLE, ROWS, "", "", {"source_column": "shard"}),
        (TABLE.replace("int", "numeric"), ROWS, "", "", {}),
    ],
    ids=["small", "a user's", "published", "limited sorts", "kept", "history", "shard", "loose equality"],
)
def test_these_targets_keep_their_key(pipeline, table, rows, in_target, sink, options):
    run = watched(pipeline("wal", table, FILL.replace(str(ROWS), str(rows))))
    run.target(in_target or "SELECT")
    run.configure({"name": "t", "capture": "wal", **options}, sink=sink)
    run.sync()
    assert drops(run) == 0
    assert run.target.one("SELECT count(*) FROM t") == rows


def test_a_backfill_goes_in_without_the_key(pipeline):
    run = pipeline("wal", TABLE, FILL)
    run.sync()
    run.source("UPDATE t SET v = 'b' WHERE id = 1")
    run.sync()
    watched(run).target("DROP TABLE t")
    run.sync()
    assert (drops(run), keys(run)) == (1, KEYED)
    run.assert_equal()


def test_a_single_run_waits_for_a_slow_build_if_capture_ends_before_the_sink_is_open(pipeline):
    run = pipeline("trigger", TABLE, FILL, target="postgres")
    run.sync()
    run.target(
        "DROP TABLE t", WATCH.format(after_drop="").replace("advisory_xact_lock_shared(1)", "sleep(3)")
    )
    with Relay(run.target.url, 0.02) as relay:
        run.file.write_text(run.file.read_text().replace(run.target.url, relay.url))
        run.sync()
        assert (drops(run), keys(run)) == (1, KEYED)


def test_changes_during_the_load_wait_for_the_key(pipeline):
    run = watched(pipeline("wal", TABLE, FILL), "PERFORM pg_advisory_xact_lock_shared(2);")
    with contextlib.ExitStack() as stack:
        with locked(run, 2):
            stack.enter_context(run.daemon())
            await_waiter(run)
            run.source("UPDATE t SET v = 'b' WHERE id < 300", "DELETE FROM t WHERE id > 25000")
            run.source("INSERT INTO t VALUES (25500, 'again')")
            run.await_status("tables", deleted=1000)
        run.await_equal()
        await_key(run)
    assert "warning" not in run.log.read_text()


def test_a_long_build_holds_up_no_reader_and_no_other_table(pipeline):
    run = watched(pipeline("wal", TABLE, FILL, "CREATE TABLE u (id int PRIMARY KEY)"))
    run.configure({"name": "*", "capture": "wal"})
    with contextlib.ExitStack() as stack:
        with locked(run):
            stack.enter_context(run.daemon())
            await_waiter(run)
            run.await_equal()
            run.run("check")
            run.run("verify")
            run.source("UPDATE t SET v = 'b' WHERE id = 1", "INSERT INTO u VALUES (1)")
            run.await_rows([(1,)], "u")
            run.await_message("the key of target public.t is still being built")
        run.await_equal()
        await_key(run)


def test_a_long_reader_holds_up_no_change(pipeline, database):
    run = watched(pipeline("wal", TABLE, FILL))
    reader = database(run.target.url)
    with contextlib.ExitStack() as stack:
        with locked(run):
            stack.enter_context(run.daemon())
            await_waiter(run)
            reader("BEGIN", "SELECT count(*) FROM t")
        run.source("UPDATE t SET v = 'b' WHERE id = 1")
        run.await_equal()
        assert keys(run) != KEYED
        reader("COMMIT")
        await_key(run)


def stop_without_key(run):
    """Kills the daemon while it builds the key, and undoes that build."""
    with locked(run):
        with run.killed_afterwards():
            await_waiter(run)
        run.target("SELECT pg_terminate_backend(pid, 30000) FROM pg_locks WHERE NOT granted")
    assert [name[:22] for name, _ in keys(run)] == ["_tailrace_deferred_key"]


@pytest.mark.parametrize(
    ("in_source", "in_target", "expected"),
    [
        ("SELECT", "SELECT", KEYED),
        ("SELECT", "ALTER TABLE t ADD CONSTRAINT own PRIMARY KEY (id)", [("own", "PRIMARY KEY (id)")]),
        ("SELECT", "CREATE TABLE t_pkey ()", [("t_pkey1", "PRIMARY KEY (id)")]),
        ("SELECT", "INSERT INTO t VALUES (7, 'theirs'); UPDATE t SET v = 'a' WHERE id = 7", KEYED),
        ("SELECT", "DELETE FROM t WHERE id = 7; INSERT INTO t VALUES (7, 'x'), (7, 'y')", KEYED),
        ("ALTER TABLE t ALTER id TYPE bigint, ADD w int DEFAULT 1", "SELECT", KEYED),
        (
            "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v, id)",
            "SELECT",
            [("t_pkey", "PRIMARY KEY (v, id)")],
        ),
    ],
    ids=["plain", "key by hand", "name taken", "twin", "wrong twins", "migration", "new key"],
)
def test_the_key_still_comes_after_a_kill(pipeline, in_source, in_target, expected):
    run = watched(pipeline("wal", TABLE, FILL))
    stop_without_key(run)
    run.source(in_source, "UPDATE t SET v = 'b' WHERE id = 1")
    run.target(in_target)
    run.run("check")
    run.sync()
    assert keys(run) == expected
    run.assert_equal()


def test_a_table_that_has_left_the_configuration_gets_its_key(pipeline):
    run = watched(pipeline("wal", TABLE, FILL))
    stop_without_key(run)
    run.source("CREATE TABLE u (id int PRIMARY KEY)")
    run.configure({"name": "u", "capture": "wal"}).sync()
    assert keys(run) == KEYED


def test_a_key_that_is_too_long_for_the_index_is_quarantined(pipeline):
    run = watched(pipeline("trigger", TABLE.replace("int", "text"), FILL, target="postgres"))
    run.source("INSERT INTO t VALUES ('z' || hex(randomblob(9000)), 'long')")
    run.configure({"name": "t", "capture": "trigger"}, sink='on_error = "quarantine"')
    run.run("run", "--once", status=None)
    assert (drops(run), keys(run)) == (1, KEYED)
    assert run.target.one("SELECT count(*) FROM t") == ROWS
    assert len(json.loads(run.run("quarantine", "--json").stdout)) == 1


def test_a_role_with_one_connection_builds_the_key_on_that(pipeline):
    run = watched(pipeline("wal", TABLE, FILL))
    run.target("CREATE ROLE single LOGIN CONNECTION LIMIT 1", "GRANT ALL ON SCHEMA public TO single")
    run.file.write_text(run.file.read_text().replace(run.target.url, run.target.url + "?user=single"))
    run.sync()
    assert (drops(run), keys(run)) == (1, KEYED)
    assert run.target.one("SELECT relowner::regrole::text FROM pg_class WHERE relname = 't'") == "single"
    run.assert_equal()
